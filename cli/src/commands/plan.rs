//! `gc plan`.

use std::sync::Arc;

use gc_adapters::{clock, presence, runtimes::Runtimes, store::Store};
use gc_core::{
    agent::{Activity, AgentRecord},
    bead::StopReason,
    city::DetailIndex,
    client::Presence,
    error::{Code, Error},
    forecast::{Action, Forecast, Surroundings, forecast},
    names::BeadId,
    runtime::Observation,
    store::{MemoryStore, Snapshot},
};
use serde::Serialize;

use crate::{
    context::{Context, Warnings, invalid_config},
    output::{Ran, cell, cells, line, table},
};

#[derive(Serialize)]
struct Report {
    #[serde(flatten)]
    plan: Forecast,
    /// The sessions of its actions whose agents are in the middle of a turn.
    mid_turn: Vec<BeadId>,
}

pub(super) fn run(context: &Context) -> Ran {
    let offered = context.load(Warnings::Show).map_err(|error| invalid_config(&error))?.config;
    let auto_reload = offered.settings().auto_reload;
    let served = presence::serving(&context.city)?.is_some();
    let mut store = context.city.existing_store()?;
    store.iter_mut().try_for_each(|store| context.warn_of_clashes(store, &offered))?;
    let runtimes = match store.as_mut().map(|store| Runtimes::of(&context.city, store)) {
        Some(Err(error)) if error.code != Code::InvalidConfig => return Err(error),
        Some(Ok(runtimes)) => runtimes,
        // Without a store, or a config in it, nothing has ever run.
        Some(Err(_)) | None => Runtimes::local(&context.city, "none"),
    };
    let sightings = match runtimes.observe() {
        Observation::Listed(sightings) => sightings,
        Observation::Unknown(why) => {
            let message = format!("the sessions cannot be listed: {why}");
            return Err(Error::new(Code::RuntimeFailed, message, "correct that, then plan again"));
        }
    };
    let around = Surroundings {
        sightings: &sightings,
        presence: if served { Presence::Running } else { Presence::Absent },
        host: runtimes.host(),
        now: clock::now(),
    };
    let plan = |snapshot: &dyn Snapshot| forecast(snapshot, around, Arc::new(offered));
    let plan = match &mut store {
        Some(store) => store.read(plan)??,
        None => plan(&MemoryStore::default())?,
    };
    let is_affected = |bead: &BeadId| {
        plan.actions.iter().chain(&plan.regardless).any(|it| it.bead.as_ref() == Some(bead))
    };
    let mut mid_turn = match &mut store {
        Some(store) if served => {
            store.read_city(|view| view.all::<AgentRecord>(DetailIndex::RunningAgents))??
        }
        Some(_) | None => Vec::new(),
    };
    mid_turn.retain(|agent| agent.activity == Activity::Working && is_affected(&agent.bead));
    let report =
        Report { mid_turn: mid_turn.iter().map(|agent| agent.bead.clone()).collect(), plan };
    context.out.answer(&report, || text(&report, served, auto_reload))
}

fn text(Report { plan, mid_turn }: &Report, served: bool, auto_reload: bool) -> String {
    let applied_by = if served || !auto_reload { "`gc reload`" } else { "`gc start`" };
    let heading = match (plan.changed, plan.actions.is_empty()) {
        (false, _) if served && auto_reload => {
            "The config on disk is the one in force. A saved edit takes force at once; \
             to plan it first, set daemon.auto_reload = false."
                .into()
        }
        (false, _) => "The config on disk is the one in force.".into(),
        (true, true) => {
            format!(
                "{applied_by} would put the config on disk in force. For that, no session starts or stops."
            )
        }
        (true, false) => format!("{applied_by} would put the config on disk in force, and:"),
    };
    let regardless = (!plan.regardless.is_empty())
        .then(|| format!("With or without an edit:\n\n{}", actions(&plan.regardless, mid_turn)));
    let conversations = plan.new_conversations.iter().map(|it| {
        let (target, bead, fields) = (&it.target, &it.bead, cells(&it.fields));
        line(format_args!(
            "{target} ({bead}) begins a new conversation at its next start: {fields} changed."
        ))
    });
    let unknown = plan.unknown_demand.iter().map(|template| {
        line(format_args!(
            "{template} may also grow or shrink: its scale_check has no answer yet, and a plan runs none."
        ))
    });
    let notes = Vec::from_iter(conversations.chain(unknown)).join("\n");
    let parts = [heading, actions(&plan.actions, mid_turn), notes].into_iter().chain(regardless);
    Vec::from_iter(parts.filter(|part| !part.is_empty())).join("\n\n")
}

fn actions(actions: &[Action], mid_turn: &[BeadId]) -> String {
    let row = |action: &Action| {
        let notes = [
            action
                .bead
                .as_ref()
                .filter(|bead| mid_turn.contains(bead))
                .map(|_| "in mid-turn".into()),
            action.attached.then(|| "attached".into()),
            (!action.work.is_empty()).then(|| format!("owns {}", cells(&action.work))),
            (!action.fields.is_empty() || action.reason == StopReason::Drift.as_str())
                .then(|| "new conversation".into()),
        ];
        [
            format!("{}{}", action.action, if action.later { " later" } else { "" }),
            action.target.to_string(),
            cell(action.bead.as_ref()),
            action.reason.clone(),
            cells(notes.into_iter().flatten()),
        ]
    };
    table(["ACTION", "SESSION", "ID", "REASON", "NOTES"], actions.iter().map(row), "")
}

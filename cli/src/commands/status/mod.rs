//! `gc status`.

mod fit;
mod trouble;

use std::{collections::BTreeMap, io};

use clap::Args;
use gc_adapters::{
    clock,
    objects::{self, CityStatus, Overview},
    presence,
};
use gc_core::{
    city::CityView,
    config::Mode,
    error::Error,
    status::{ConfigStatus, IdentityClass, NamedStatus, Status, status},
};

use self::fit::Page;
pub(super) use self::trouble::{Trouble, troubles};
use crate::{
    context::Context,
    output::{Ran, Size, cell, cells, line, table},
};

#[derive(Args)]
pub(crate) struct Show {
    /// Show everything, even if the terminal has no room for it
    #[arg(long)]
    all: bool,
}

impl Show {
    pub(super) fn run(self, context: &Context) -> Ran {
        let report = context.view_city(|view| report(context, view))?;
        context.out.answer(&report, || {
            let (size, city) =
                (Size::of(io::stdout()).filter(|_| !self.all), &report.sessions.city);
            let page = Page {
                heading: heading(&report.sessions) + &unlanded(report.overview.unlanded),
                troubles: troubles(&report),
                tables: [named_sessions(city, size), configs(city, &report.overview)],
            };
            size.map_or_else(|| page.whole(), |size| page.within(size))
        })
    }
}

/// What the store says, with what only the controller knows.
pub(super) fn report(context: &Context, view: CityView<'_>) -> Result<CityStatus, Error> {
    let controller = presence::controller(&context.city)?;
    let overview = Overview::of(&context.city, view, &controller)?;
    let sessions = objects::Status {
        city: status(view.sessions, clock::now())?,
        controller,
        runtime_error: presence::blindness(&context.city)?,
    };
    Ok(CityStatus::new(sessions, overview))
}

pub(super) fn heading(objects::Status { city, controller, .. }: &objects::Status) -> String {
    let api = controller.api.iter().map(|url| format!(" at {url}")).collect::<String>();
    let controller = if controller.running {
        let name = controller.leader.clone().unwrap_or_else(|| cell(controller.pid));
        let standbys = Some(controller.standbys.len()).filter(|count| *count > 0);
        let standbys = standbys.map(|count| format!(", {count} standing by"));
        format!("controller {name}{api}{}", standbys.unwrap_or_default())
    } else {
        "no controller".into()
    };
    let marks = [
        (city.degraded && !city.stopped, "DEGRADED"),
        (city.stopped, "stopped"),
        (city.suspended, "suspended"),
    ];
    let marks = marks.into_iter().filter_map(|(applies, mark)| applies.then_some(mark));
    line(format_args!("City {}: {}", city.name, cells(marks.chain([controller.as_str()]))))
}

fn unlanded(count: usize) -> String {
    match count {
        0 => String::new(),
        1 => "; 1 finished item has not landed".into(),
        _ => format!("; {count} finished items have not landed"),
    }
}

/// Those in trouble come first, then those that should run.
fn named_sessions(status: &Status, size: Option<Size>) -> String {
    let mut all = Vec::from_iter(&status.named_sessions);
    all.sort_by_key(|it| (!it.degraded && it.last_error.is_none(), it.wake_causes.is_empty()));
    let state = |named: &NamedStatus| {
        named.state.map(|state| format!("{state} ({})", cell(named.bead.as_ref())))
    };
    let in_full = |named: &&NamedStatus| {
        let mode = match named.mode {
            Mode::Always => "always",
            Mode::OnDemand => "on_demand",
        };
        [
            named.identity.to_string(),
            named.template.to_string(),
            mode.into(),
            state(named).unwrap_or_else(|| named.class.to_string()),
            named.desired.to_string(),
            cells(&named.wake_causes),
            cells(&named.blockers),
        ]
    };
    let in_brief = |named: &&NamedStatus| {
        let class = match named.class {
            IdentityClass::ReservedUnmaterialized => "reserved",
            class => class.as_str(),
        };
        let state = state(named).unwrap_or_else(|| class.into());
        [named.identity.to_string(), state, cells(&named.wake_causes), cells(&named.blockers)]
    };
    let headings = ["NAMED SESSION", "CONFIG", "MODE", "STATE", "DESIRED", "CAUSES", "BLOCKERS"];
    let full = table(headings, all.iter().map(in_full), "");
    if size.is_none_or(|size| fit::is_within(&full, size.columns)) {
        return full;
    }
    table(["NAMED SESSION", "STATE", "CAUSES", "BLOCKERS"], all.iter().map(in_brief), "")
}

/// The configs worth a row: those in trouble, then those in use, then the idle ones.
pub(super) fn ranked_configs(status: &Status) -> Vec<&ConfigStatus> {
    let is_idle = |config: &ConfigStatus| config.active + config.queued == 0;
    let mut all = Vec::from_iter(status.configs.iter().filter(|it| !it.implicit || !is_idle(it)));
    all.sort_by_key(|it| (it.last_error.is_none() && it.scale_check_error.is_none(), is_idle(it)));
    all
}

/// What holds a config back.
pub(super) fn notes(config: &ConfigStatus) -> impl Iterator<Item = String> {
    let needs =
        (!config.waiting_for.is_empty()).then(|| format!("needs {}", cells(&config.waiting_for)));
    let pause = config.pause.map(|pause| pause.to_string());
    [config.suspended.then(|| "suspended".into()), pause, needs].into_iter().flatten()
}

fn configs(status: &Status, overview: &Overview) -> String {
    let mut counts = BTreeMap::<_, BTreeMap<_, u32>>::new();
    for agent in &overview.agents {
        *counts.entry(&agent.template).or_default().entry(agent.activity).or_default() += 1;
    }
    let activities = |config: &ConfigStatus| {
        let counts = counts.get(&config.name).into_iter().flatten();
        Vec::from_iter(counts.map(|(activity, count)| format!("{count} {activity}")))
    };
    let row = |config: &ConfigStatus| {
        [
            config.name.to_string(),
            config.active.to_string(),
            cell(config.max_active_sessions),
            config.demand.map_or_else(|| "unknown".into(), |demand| demand.to_string()),
            config.queued.to_string(),
            cells(activities(config).into_iter().chain(notes(config))),
        ]
    };
    table(
        ["CONFIG", "ACTIVE", "CAP", "DEMAND", "QUEUED", "NOTES"],
        ranked_configs(status).into_iter().map(row),
        "No agents are configured.",
    )
}

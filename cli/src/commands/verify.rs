//! `gc verify`.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::PathBuf,
    sync::{Arc, Mutex, PoisonError},
};

use clap::Args;
use gc_adapters::config::Library;
use gc_core::{
    config::Config,
    error::Error,
    names::Token,
    workflow::{Flaw, vet, vet_order},
};
use gc_model::verify::{Bounds, Coverage, Finding, Progress, Verification, verify};
use serde_json::json;

use crate::{
    context::{Context, Warnings, invalid_config},
    output::{Ran, cell, cells, line, table},
    progress,
};

#[derive(Args)]
pub(crate) struct Verify {
    /// The most commands in one run: wakes, closes, and giving and finishing work
    #[arg(long, default_value_t = 2, value_name = "N")]
    commands: u8,
    /// The most faults in one run: failed starts, and sessions that die
    #[arg(long, default_value_t = 1, value_name = "N")]
    faults: u8,
    /// Keep to narrower bounds in a world that would have more states; a million take about 550 MB
    #[arg(long, default_value_t = 500_000, value_name = "N")]
    max_states: usize,
}

impl Verify {
    pub(super) fn run(&self, context: &Context) -> Ran {
        let loaded = context.load(Warnings::Show).map_err(|error| invalid_config(&error))?;
        let (config, latest) = (Arc::new(loaded.config), Mutex::new(None));
        let latest = || latest.lock().unwrap_or_else(PoisonError::into_inner);
        let bounds = Bounds { commands: self.commands, faults: self.faults };
        let report = progress::during(
            || latest().as_ref().map_or_else(|| "Cutting the city into worlds".into(), standing),
            || verify(&config, bounds, self.max_states, |progress| *latest() = Some(progress)),
        )?;
        let unserved = report.findings.iter().map(|finding| finding.subject.clone()).collect();
        let flaws = flaws_of_formulas(context, &config, &unserved)?;
        let mut object = json!(report);
        object["formulas"] = json!(flaws);
        context
            .out
            .verdict(report.passed() && flaws.is_empty(), &object, || self.text(&report, &flaws))
    }

    fn text(&self, report: &Verification, flaws: &[Flaw]) -> String {
        let headings =
            ["AGENT", "NAMED SESSIONS", "DEPENDS ON", "COMMANDS", "FAULTS", "STATES", "NOTES"];
        let worlds = table(headings, report.worlds.iter().map(row), "There is no agent to check.");
        let suspended = (!report.suspended.is_empty()).then(|| {
            line(format_args!("Suspended, and not checked: {}.", cells(&report.suspended)))
        });
        let narrowed = report.worlds.iter().any(|world| world.too_large).then(|| {
            format!(
                "A world that is too large has over {} states; raise --max-states to go further.",
                self.max_states
            )
        });
        let verdict = match report.findings.len() + flaws.len() {
            0 if report.passed() => {
                "No findings within those bounds, in any order of events.".into()
            }
            0 if report.worlds.is_empty() => "Not verified: nothing was checked.".into(),
            0 => "Not verified: a world was too large to check at all.".into(),
            1 => "1 finding. Change the config that it names, then verify again.".into(),
            count => {
                format!("{count} findings. Change the config that they name, then verify again.")
            }
        };
        let notes = Vec::from_iter([suspended, narrowed, Some(verdict)].into_iter().flatten());
        let parts = [worlds].into_iter().chain(report.findings.iter().map(finding));
        let parts = parts.chain(flaws.iter().map(|flaw| line(format_args!("! {flaw}"))));
        Vec::from_iter(parts.chain([notes.join("\n")])).join("\n\n")
    }
}

/// A formula of the city may be meant for a rig, so a flaw counts only if it has that in every scope.
/// An order says in which scope its formula runs.
fn flaws_of_formulas(
    context: &Context,
    config: &Config,
    unserved: &BTreeSet<Token>,
) -> Result<Vec<Flaw>, Error> {
    let (mut by_file, mut all) = (BTreeMap::<PathBuf, Vec<Flaw>>::new(), Vec::new());
    for rig in config.rigs().map(|rig| Some(&rig.name)).chain([None]) {
        let library = Library::of(context.city.root(), config, rig)?;
        for (name, read) in library.blueprints() {
            let flaws = read.map_or_else(
                |error| vec![Flaw::unreadable(&error)],
                |it| vet(config, &it, rig, unserved),
            );
            let common =
                by_file.entry(library.paths()[name].clone()).or_insert_with(|| flaws.clone());
            common.retain(|flaw| flaws.iter().any(|other| other.step == flaw.step));
        }
        for (name, order) in
            config.conventions().orders.iter().filter(|(_, it)| it.rig.as_ref() == rig)
        {
            all.extend(vet_order(
                config,
                name,
                order,
                |formula| library.blueprint(formula),
                unserved,
            ));
        }
    }
    let of_formulas =
        Vec::from_iter(by_file.into_values().flatten().filter(|flaw| !all.contains(flaw)));
    Ok([of_formulas, all].concat())
}

fn standing(Progress { agent, world, worlds, states }: &Progress) -> String {
    format!("Checking {agent}, world {world} of {worlds}: {states} states")
}

fn row(world: &Coverage) -> [String; 7] {
    let notes = [
        world.same_as.as_ref().map(|agent| format!("same as {agent}")),
        world.too_large.then(|| "too large".into()),
    ];
    [
        world.agent.to_string(),
        cells(&world.named_sessions),
        cells(&world.dependencies),
        cell(world.covered.map(|bounds| bounds.commands)),
        cell(world.covered.map(|bounds| bounds.faults)),
        cell(world.covered.map(|_| world.states)),
        cells(notes.into_iter().flatten()),
    ]
}

fn finding(finding: &Finding) -> String {
    let steps = (1..).zip(&finding.trace).map(|(number, step)| format!("{number:>4}. {step}"));
    let reasons = finding.reasons.iter().map(|reason| format!("  Why: {reason}"));
    let lines = [format!("! {}", finding.message)].into_iter().chain(steps).chain(reasons);
    Vec::from_iter(lines.map(line)).join("\n")
}

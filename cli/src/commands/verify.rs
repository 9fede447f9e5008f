//! `gc verify`.

use std::sync::{Arc, Mutex, PoisonError};

use clap::Args;
use gc_model::verify::{Bounds, Coverage, Finding, Progress, Verification, verify};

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
        context.out.verdict(report.passed(), &report, || self.text(&report))
    }

    fn text(&self, report: &Verification) -> String {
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
        let verdict = match report.findings.len() {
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
        Vec::from_iter(parts.chain([notes.join("\n")])).join("\n\n")
    }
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

//! The table of worlds in the README.

use std::time::Duration;

use gc_model::{
    Budget, Summary, World,
    study::{self, Study},
};

const OPENING: &str = "<!-- table -->\n";
const CLOSING: &str = "<!-- /table -->";
pub(crate) const STUDY_HEADINGS: &str =
    "| Other world | States | Seconds | Bounds | Premises reached |\n|---|--:|--:|---|---|\n";

/// The text of `readme` before and after its table.
pub(crate) fn surroundings(readme: &str) -> Result<(&str, &str), String> {
    let bounds = readme.find(OPENING).zip(readme.find(CLOSING));
    let (opening, closing) = bounds.ok_or_else(|| {
        format!("the README has no place for the table; add {OPENING:?} and {CLOSING:?}")
    })?;
    Ok((&readme[..opening + OPENING.len()], &readme[closing..]))
}

pub(crate) fn table(rows: &[(World, Summary)]) -> String {
    let lines: String = rows.iter().map(|(world, summary)| row(world, summary) + "\n").collect();
    let summaries = || rows.iter().map(|(_, summary)| summary);
    format!(
        "| World | States | Seconds | Bounds | Premises reached |\n|---|--:|--:|---|---|\n{lines}\n\
         In all: {} worlds, {} states, {} steps and {:.0} seconds on one thread.\n",
        rows.len(),
        summaries().map(|summary| summary.states).sum::<usize>(),
        summaries().map(|summary| summary.steps).sum::<usize>(),
        summaries().map(|summary| summary.time).sum::<Duration>().as_secs_f64(),
    )
}

pub(crate) fn row(world: &World, summary: &Summary) -> String {
    let (states, seconds) = (summary.states, summary.time.as_secs_f64());
    format!(
        "| `{}` | {states} | {seconds:.1} | {} | {} |",
        world.name,
        bounds(world),
        ranges(&summary.exercised)
    )
}

pub(crate) fn study_row(study: &Study, summary: &study::Summary) -> String {
    let (states, seconds) = (summary.states, summary.time.as_secs_f64());
    let Study { name, bounds, .. } = study;
    format!("| `{name}` | {states} | {seconds:.1} | {bounds} | {} |", ranges(&summary.exercised))
}

fn bounds(world: &World) -> String {
    let Budget { commands, faults, answers, starts } = world.budget;
    let kinds: Vec<_> = world.faults.iter().map(|fault| format!("{fault:?}")).collect();
    let repeats = if world.repeats { "" } else { ", each once" };
    let parts = [
        Some(format!(
            "commands: {commands} of {} kinds{repeats}, {} at a time",
            world.orders.len(),
            world.clients
        )),
        (faults > 0).then(|| format!("faults: {faults} of {}", kinds.join(", "))),
        (answers > 0).then(|| format!("changes of answer: {answers}")),
        (starts > 0).then(|| format!("`gc start`: {starts}")),
    ];
    parts.into_iter().flatten().collect::<Vec<_>>().join("; ")
}

/// `S1 S2 S3 L2` as `S1-3 L2`.
fn ranges(numbers: &[String]) -> String {
    let parsed: Vec<_> = numbers
        .iter()
        .filter_map(|name| Some((name.get(..1)?, name.get(1..)?.parse::<u32>().ok()?)))
        .collect();
    let runs = parsed.chunk_by(|left, right| (left.0, left.1 + 1) == *right).map(|run| match run {
        [(letter, first), .., (_, last)] => format!("{letter}{first}-{last}"),
        _ => run.iter().map(|(letter, only)| format!("{letter}{only}")).collect(),
    });
    runs.collect::<Vec<_>>().join(" ")
}

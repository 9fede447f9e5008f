//! What a workflow or an order needs a person for.

use alloc::format;

use super::{Entry, Kind};
use crate::{
    base::{limits::REPEATED_ORDER_FAILURES, names::Token, phrase::word, time::Timestamp},
    tracker::{Part, Tracked},
    workflow::{Ending, Schedule},
};

pub(crate) fn of_failed_workflow(root: &Tracked) -> Entry {
    let (id, quoted) = (&root.work.id, word(root.work.id.as_str()));
    let message =
        format!("the workflow {id} ({}) is over: {}", root.work.title, root.card.close_reason);
    let remedy = format!(
        "see gc workflow show {quoted}; gc workflow cancel {quoted} takes it off this list"
    );
    Entry::new(Kind::Workflow, id.token(), message, remedy).begun(root.updated_at())
}

pub(crate) fn of_check(step: &Tracked) -> Option<Entry> {
    let obstacle = step.card.part.as_ref().and_then(Part::repetition)?.obstacle.as_ref()?;
    let message = format!("the check of {} cannot be run: {obstacle}", step.work.id);
    let remedy = "correct that script, and it is tried again by itself".into();
    Some(Entry::new(Kind::Workflow, step.work.id.token(), message, remedy))
}

pub(crate) fn of_faulty_order(name: &Token, fault: &str) -> Entry {
    let remedy = "correct that file, or add the name to `skip` under [orders]".into();
    Entry::new(
        Kind::Order,
        name.clone(),
        format!("the order {name} is not in force: {fault}"),
        remedy,
    )
}

pub(crate) fn of_schedule(schedule: &Schedule, now: Timestamp) -> Option<Entry> {
    let (name, run) =
        (&schedule.order, format!("gc order run {} --no-rig", word(schedule.order.as_str())));
    let entry = |fault, remedy| {
        Entry::new(Kind::Order, name.clone(), format!("the order {name} {fault}"), remedy)
    };
    if schedule.is_ahead_of(now) {
        let fault = "waits, since the clock has gone back behind its last run".into();
        return Some(entry(fault, format!("set the clock right, or run {run}")));
    }
    // A run that is under way has not shown yet that the trouble is over.
    match schedule
        .runs
        .iter()
        .rev()
        .find_map(|run| run.end.as_ref().filter(|it| it.1 != Ending::Stopped))?
    {
        (at, Ending::Interrupted) => {
            let fault =
                "was cut off by the end of its controller, and that run is not repeated".into();
            Some(entry(fault, format!("see how far it came, then run {run}")).begun(*at))
        }
        (_, Ending::Failed(why)) if schedule.failures >= REPEATED_ORDER_FAILURES => {
            let fault = format!("has failed {} times in a row: {why}", schedule.failures);
            Some(entry(fault, format!("correct that, then run {run}")))
        }
        _ => None,
    }
}

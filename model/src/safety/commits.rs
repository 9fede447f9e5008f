//! What one commit may do to the work of the others.

use gc_core::{
    bead::Bead,
    delivery::NudgeStatus,
    store::{Key, Record, Snapshot},
    time::Timestamp,
    work::Work,
};

use super::{Finding, each};
use crate::{ledger::name_of, step::Step};

/// A controller writes only while it holds the city's fence, or as it takes the next one.
pub(super) fn s36_only_the_leader_commits(step: &Step<'_>) -> Finding {
    let (before, after) = step.stores();
    each(step.seat().filter(|_| step.applied()), |seat| match seat.controller.fence() {
        Some(fence) => fence == before.city.fence,
        None => after.city.fence == before.city.fence + 1,
    })
}

/// A command writes what it would have written had it run in one step, at the moment of its commit.
pub(super) fn s37_commands_are_serializable(step: &Step<'_>) -> Finding {
    each(step.remarks.is_serial, |is_serial| is_serial)
}

/// A controller's commit leaves alone what only commands decide, and takes back nothing that is
/// final: a stopping mark, a finished item, an ended nudge, or anything that is counted.
pub(super) fn s38_a_pass_undoes_no_command(step: &Step<'_>) -> Finding {
    if step.seat().is_none() || !step.wrote() {
        return Finding::Vacuous;
    }
    let (before, after) = step.stores();
    let keeps_run = |old: &Bead, new: &Bead| match (&old.run, &new.run) {
        (Some(was), Some(is)) if old.epoch == new.epoch => {
            was.finished_work <= is.finished_work && was.stopping.is_some() <= is.stopping.is_some()
        }
        _ => true,
    };
    let keeps_bead = |(old, new): (&Bead, &Bead)| {
        let has_own_alias = name_of(old).is_none() && !old.alias_is_generated && new.eligible;
        (old.held, old.pinned, &old.bindings, &old.alias_history)
            == (new.held, new.pinned, &new.bindings, &new.alias_history)
            && (old.alias == new.alias || !has_own_alias)
            && keeps_run(old, new)
    };
    let keeps_work = |old: &Work| {
        let same = |new: &Work| Work { assignee: old.assignee.clone(), ..new.clone() } == *old;
        after.work.iter().any(|new| same(new))
    };
    let ended = before.nudges.iter().filter(|nudge| nudge.status != NudgeStatus::Queued);
    let (was, is) = (&before.city, &after.city);
    each(step.edited(), keeps_bead)
        .and(each(&before.work, |work| keeps_work(work)))
        .and(each(ended, |nudge| after.nudges.contains(nudge)))
        .and(each(&before.pools, |old| {
            let new = after.pools.iter().find(|new| new.template == old.template);
            new.is_none_or(|new| new.arrivals >= old.arrivals && new.round >= old.round)
        }))
        .and(each(&before.identities, |old| {
            after.identities.iter().any(|new| new.id == old.id && new.generation >= old.generation)
        }))
        .provided(each([()], |()| {
            (was.config_revision, &was.overrides) == (is.config_revision, &is.overrides)
        }))
}

/// What tells a record from any other that could have its ID.
fn birth(record: &Record) -> Option<(&'static str, Timestamp, &str)> {
    match record {
        Record::Bead(bead) => Some((bead.origin.as_str(), bead.created_at, "")),
        Record::Work(work) => Some(("work", work.created_at, &work.title)),
        Record::Mail(mail) => Some(("mail", mail.created_at, &mail.body)),
        Record::Nudge(nudge) => Some(("nudge", nudge.created_at, &nudge.text)),
        _ => None,
    }
}

/// An ID stands for one session, item, mail or nudge for ever.
pub(super) fn s39_no_record_is_overwritten(step: &Step<'_>) -> Finding {
    let (before, after) = step.stores();
    if !step.wrote() {
        return Finding::Vacuous;
    }
    each(
        before.memory.records().filter(|record| matches!(record.key(), Key::Id(_))),
        |old| matches!(after.memory.get(&old.key()), Ok(Some(new)) if birth(&new) == birth(old)),
    )
}

//! What is typed into sessions, and where bound conversations lead.

use gc_core::{
    bead::State,
    delivery::{Nudge, NudgeStatus, Recipient},
    names::BeadId,
    runtime::Effect,
    work::WorkStatus,
};

use super::{Finding, each};
use crate::{
    ledger::{Ledger, is_over, is_up},
    step::Step,
};

fn queued(store: &Ledger) -> impl Iterator<Item = &Nudge> {
    store.nudges.iter().map(|nudge| &**nudge).filter(|nudge| nudge.status == NudgeStatus::Queued)
}

/// A nudge is typed only when no earlier one waits for the same session.
pub(super) fn s30_nudges_go_in_order(step: &Step<'_>) -> Finding {
    let store = &step.before.store;
    let typed = step.issued().iter().filter_map(|effect| match effect {
        Effect::Type(typing) => {
            let id = &typing.receipt.as_ref()?.nudge;
            store.nudges.iter().find(|nudge| nudge.id == *id)
        }
        _ => None,
    });
    each(typed, |nudge| {
        let is_earlier =
            |other: &Nudge| other.id < nudge.id && other.created_at <= nudge.created_at;
        !queued(store).any(|other| other.to == nudge.to && is_earlier(other))
    })
}

/// From the moment that a close is accepted, no conversation leads to that bead.
pub(super) fn s31_bindings_end_at_close(step: &Step<'_>) -> Finding {
    let is_bound =
        |store: &Ledger, id: &BeadId| store.bindings.iter().any(|binding| binding.bead == *id);
    let (before, after) = step.stores();
    let ending = after.beads().filter(|bead| bead.closing || bead.state == State::Closed);
    let was_or_is_bound =
        |id: &BeadId| step.wrote() && (is_bound(before, id) || is_bound(after, id));
    each(ending.filter(|bead| was_or_is_bound(&bead.id)), |bead| {
        bead.bindings.is_empty() && !is_bound(after, &bead.id)
    })
}

/// A running session from which an operator takes an item in progress has a nudge that names it.
pub(super) fn s40_a_former_owner_is_told(step: &Step<'_>) -> Finding {
    let (before, after) = step.stores();
    let is_operators = step.errand().is_some_and(|it| it.client.invocation().caller.is_none());
    let taken = before.work.iter().filter(|work| {
        is_operators
            && work.status == WorkStatus::InProgress
            && after.owner(&work.id) != work.assignee.as_ref()
    });
    let robbed =
        taken.filter_map(|work| Some((work, after.bead(work.assignee.as_ref()?.as_str())?)));
    each(robbed.filter(|(_, bead)| is_up(bead) && !is_over(bead)), |(work, bead)| {
        let to = Recipient::Bead(bead.id.clone());
        queued(after).any(|nudge| nudge.to == to && nudge.text.contains(work.id.as_str()))
    })
}

/// No nudge waits that tells a session to read mail which has been read.
pub(super) fn s41_waiting_notices_are_true(step: &Step<'_>) -> Finding {
    let store = &step.after.store;
    let read = store.mail.iter().filter(|mail| mail.read && step.command().is_some());
    each(read, |mail| {
        let command = format!("gc mail read {}", mail.id);
        !queued(store).any(|nudge| nudge.text.ends_with(&command))
    })
}

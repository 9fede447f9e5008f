//! How a bead may change, and how it ends.

use gc_core::{
    bead::{
        Bead,
        State::{self, Active, Archived, Asleep, Closed, Creating, Drained, Orphaned, Suspended},
    },
    command::Command,
    delivery::Recipient,
    names::WorkId,
};

use super::{Finding, each};
use crate::{
    ledger::{Ledger, is_over},
    step::Step,
};

fn is_ending(bead: &Bead) -> bool {
    bead.closing || bead.state == Closed
}

/// A closed bead stays closed, and a closing mark ends in nothing else.
pub(super) fn s5_close_is_final(step: &Step<'_>) -> Finding {
    each(step.edited().filter(|(old, _)| is_ending(old)), |(old, new)| {
        new.state == Closed || (old.state != Closed && new.closing)
    })
}

/// A closing, closed or ineligible bead gains no start, intent, work, binding or delivery, and
/// never regains eligibility.
pub(super) fn s6_finished_beads_gain_nothing(step: &Step<'_>) -> Finding {
    let (before, after) = step.stores();
    let finished = before.beads().filter(|bead| step.wrote() && is_over(bead));
    each(finished.filter_map(|old| Some((old, after.bead(old.id.as_str())?))), |(old, new)| {
        let deliveries = |store: &Ledger| {
            store.nudges.iter().filter(|nudge| nudge.to == Recipient::Bead(old.id.clone())).count()
                + store.mail.iter().filter(|mail| mail.to == old.id.token()).count()
        };
        let was_owned = |id: &WorkId| before.work_of(old).any(|work| work.id == *id);
        let is_raw = matches!(step.command(), Some(Command::AssignRaw { .. }));
        step.attempts().all(|change| change.new.id != old.id)
            && new.eligible <= old.eligible
            && new.wake_pending <= old.wake_pending
            && new.bindings.is_subset(&old.bindings)
            && (is_raw || after.work_of(new).all(|work| was_owned(&work.id)))
            && deliveries(after) <= deliveries(before)
    })
}

fn exits(state: State) -> &'static [State] {
    match state {
        Creating => &[Active, Asleep, Suspended, Drained, Archived, Orphaned, Closed],
        Active => &[Creating, Asleep, Suspended, Drained, Archived, Orphaned, Closed],
        Asleep => &[Creating, Suspended, Drained, Archived, Orphaned, Closed],
        Suspended => &[Creating, Asleep, Archived, Orphaned, Closed],
        Drained => &[Creating, Suspended, Archived, Orphaned, Closed],
        Archived => &[Creating, Suspended, Orphaned, Closed],
        Orphaned => &[Creating, Asleep, Suspended, Archived, Closed],
        Closed => &[],
    }
}

/// A base state changes only along a legal edge. Origin, name and generation never change, and no
/// bead disappears.
pub(super) fn s7_only_legal_edges(step: &Step<'_>) -> Finding {
    let (before, after) = step.stores();
    each(step.edited().filter(|(old, new)| old.state != new.state), |(old, new)| {
        exits(old.state).contains(&new.state)
            && (new.eligible || matches!(new.state, Archived | Closed))
    })
    .provided(each(step.minted(), |bead| matches!(bead.state, Creating | Asleep | Suspended)))
    .provided(each(before.beads().filter(|_| step.wrote()), |old| {
        after.bead(old.id.as_str()).is_some_and(|new| new.origin == old.origin)
    }))
}

/// A bead begins to close only by a close that was aimed at that very bead, or, once retired, by
/// an operator's prune.
pub(super) fn s8_only_a_close_closes(step: &Step<'_>) -> Finding {
    each(step.edited().filter(|(old, new)| is_ending(new) && !is_ending(old)), |(old, _)| {
        let pruned = matches!(step.command(), Some(Command::Prune { .. }))
            && matches!(old.state, Drained | Archived | Orphaned);
        pruned || step.errand().is_some_and(|errand| errand.aimed_at.as_ref() == Some(&old.id))
    })
}

//! What follows from a change to an item: for its own readiness, and for that of its dependents.

use alloc::{collections::BTreeSet, string::String, vec::Vec};

use super::Board;
use crate::{
    base::{error::Error, names::WorkId},
    city::News,
    session::records::{
        restraint::Restraint,
        work::{Work, WorkStatus},
    },
    tracker::{Link, OUTCOME, Role, Status, Tracked},
};

/// All that the dependents of an item go by.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Standing {
    is_closed: bool,
    has_failed: bool,
    holds_children: bool,
}

impl Standing {
    fn of(item: &Tracked) -> Self {
        Self {
            is_closed: !item.work.is_unfinished(),
            has_failed: item.has_failed(),
            holds_children: item.holds_children(),
        }
    }
}

impl Board<'_, '_> {
    pub(super) fn settle(&mut self) -> Result<(), Error> {
        let changed = self.desk.txn.changes::<Work>();
        self.unsettled.extend(changed.iter().map(|(_, work)| work.id.clone()));
        // Every new dependency is known before any item's dependents are asked for.
        for id in Vec::from_iter(self.unsettled.iter().cloned()) {
            self.note_arrivals(&id)?;
        }
        loop {
            if let Some(id) = self.unsettled.pop_first() {
                self.settle_item(&id)?;
            } else if let Some(id) = self.wholes.pop_first() {
                self.close_if_complete(&id)?;
            } else {
                return Ok(());
            }
        }
    }

    pub(super) fn note_arrivals(&mut self, id: &WorkId) -> Result<(), Error> {
        let Some(item) = self.find(id)? else { return Ok(()) };
        let before = self.as_stored(id)?;
        // An item that is reopened arrives among the unfinished dependents as a new one does.
        let before = before.filter(|it| it.work.is_unfinished() || !item.work.is_unfinished());
        let known = BTreeSet::from_iter(before.iter().flat_map(Tracked::dependencies));
        for (target, _) in item.dependencies().filter(|link| !known.contains(link)) {
            let is_first = !self.arrivals.contains_key(target);
            self.arrivals.entry(target.clone()).or_default().insert(id.clone());
            if is_first && self.as_stored(target)?.is_some() {
                self.edit_card(target, |card| card.arrivals = card.arrivals.wrapping_add(1))?;
            }
        }
        Ok(())
    }

    fn settle_item(&mut self, id: &WorkId) -> Result<(), Error> {
        let Some(item) = self.find(id)? else { return Ok(()) };
        let stored = self.as_stored(id)?;
        let before = self.standings.get(id).copied();
        let before = before.or(stored.as_ref().map(Standing::of)).unwrap_or_default();
        self.tidy_card(&item, stored.as_ref(), before)?;
        let item = self.item(id)?;
        let is_reopened = before.is_closed && item.work.is_unfinished();
        let waiting_for = self.waits_of(&item, is_reopened)?;
        self.edit_work(id, |work| work.waiting_for = waiting_for)?;
        self.unsettled.remove(id);

        let item = self.item(id)?;
        let after = Standing::of(&item);
        self.standings.insert(id.clone(), after);
        if after != before {
            for dependent in self.dependents(id, false)? {
                if after.is_closed && dependent.card.links.get(id) == Some(&Link::Tracks) {
                    self.wholes.insert(dependent.work.id.clone());
                }
                self.tell_dependent(&dependent.work, id, before, after)?;
            }
        }
        // An import brings workflows as they stood, with all that follows done already.
        match (self.keeps_times, after.is_closed) {
            (false, true) if !before.is_closed => self.follow_close(&item),
            (false, false) => self.advance(&item, stored.as_ref()),
            _ => Ok(()),
        }
    }

    /// Takes off the card what its work has outlived.
    fn tidy_card(
        &mut self,
        item: &Tracked,
        stored: Option<&Tracked>,
        before: Standing,
    ) -> Result<(), Error> {
        let (id, status) = (&item.work.id, item.work.status);
        let closed_at = Some(self.now()).filter(|_| !self.keeps_times);
        let was_begun = stored.is_some_and(|it| it.work.status == WorkStatus::InProgress);
        if before.is_closed && status != WorkStatus::Closed {
            self.tell(id, News::Reopened);
        }
        self.edit_card(id, |card| match status {
            WorkStatus::Closed => {
                (card.mark, card.defer_until) = (None, None);
                card.closed_at = card.closed_at.or(closed_at.filter(|_| !before.is_closed));
            }
            _ if before.is_closed => {
                (card.closed_at, card.close_reason) = (None, String::new());
                card.metadata.remove(OUTCOME);
            }
            WorkStatus::Open if was_begun && card.mark == Some(Status::Hooked) => card.mark = None,
            WorkStatus::Open | WorkStatus::InProgress => {}
        })
    }

    /// What `item` waits for. Its open blockers are kept up to date one by one, as each is closed or
    /// reopened, so that an item with a thousand does not read them all each time.
    fn waits_of(&mut self, item: &Tracked, is_reopened: bool) -> Result<BTreeSet<WorkId>, Error> {
        let Tracked { work, card } = item;
        let mut waits = BTreeSet::from_iter(work.open_blockers().cloned());
        if !work.is_unfinished() {
            return Ok(waits);
        }
        let mut restraints = card.restraints(work.assignee.is_some());
        if is_reopened || waits.is_empty() || work.is_under(Restraint::Failure) {
            for id in &work.blocked_by {
                let Some(blocker) = self.find(id)? else { continue };
                if is_reopened && blocker.work.is_unfinished() {
                    waits.insert(id.clone());
                } else if is_reopened {
                    waits.remove(id);
                }
                // A step is there to judge its own attempts, and is not held by one that has failed.
                let is_own = blocker
                    .card
                    .part
                    .as_ref()
                    .is_some_and(|it| it.role == Role::Attempt(work.id.clone()));
                restraints.extend((blocker.has_failed() && !is_own).then_some(Restraint::Failure));
            }
        }
        if let Some(parent) = card.parent()
            && self.find(parent)?.is_some_and(|parent| parent.holds_children())
        {
            restraints.insert(Restraint::Parent);
        }
        waits.extend(restraints.into_iter().map(Restraint::entry));
        Ok(waits)
    }

    fn tell_dependent(
        &mut self,
        dependent: &Work,
        id: &WorkId,
        before: Standing,
        after: Standing,
    ) -> Result<(), Error> {
        self.unsettled.insert(dependent.id.clone());
        if !dependent.blocked_by.contains(id) {
            return Ok(());
        }
        self.edit_work(&dependent.id, |work| {
            if after.is_closed {
                work.waiting_for.remove(id);
            } else if before.is_closed {
                work.waiting_for.insert(id.clone());
            }
            work.waiting_for.extend(after.has_failed.then(|| Restraint::Failure.entry()));
        })
    }

    /// Ends the wait of an item whose time has come.
    pub(in crate::city) fn end_deferral(&mut self, id: &WorkId) -> Result<(), Error> {
        self.tell(id, News::Due);
        self.edit_card(id, |card| {
            card.defer_until = None;
            card.mark = card.mark.filter(|mark| *mark != Status::Deferred);
        })
    }
}

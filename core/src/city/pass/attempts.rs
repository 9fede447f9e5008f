//! Counts the runs that an item defeats, and sets it aside after too many.
//!
//! An attempt is counted before the session model hears that the run is over. So no crash can lose
//! one, and the owner of an item that has had its last is not started for it again.

use alloc::{collections::BTreeMap, sync::Arc};

use super::{Pass, Seen, budgets::store_aside};
use crate::{
    base::{error::Error, limits::PROBATION},
    city::DetailKey,
    session::{
        records::{
            bead::{Bead, Origin, Run, State, StopReason},
            embargo::Embargo,
            work::{Work, WorkStatus},
        },
        runtime::{Condition, Observation},
        store::{Guard, Index, Key},
    },
    tracker::{Defeat, Item, Listing},
};

impl Pass<'_, '_> {
    pub(super) fn count_attempts(&mut self) -> Result<(), Error> {
        let mut held = self.assigned.clone();
        held.retain(|work| work.status == WorkStatus::InProgress);
        if held.is_empty() {
            return Ok(());
        }
        let beads = self.facts.view.sessions.values::<Bead>(&Index::WorkingSet)?;
        let defeated = beads.iter().filter_map(|bead| Some((self.defeat(bead)?, bead)));
        let defeated = BTreeMap::from_iter(defeated.map(|it| (it.1.id.token(), it)));
        for work in &held {
            if let Some((defeat, bead)) = work.assignee.as_ref().and_then(|it| defeated.get(it)) {
                self.count_attempt(bead, work, *defeat)?;
            }
        }
        Ok(())
    }

    /// The session model takes a death for no failure once the run has outlasted its probation, and
    /// only an ephemeral's is an attempt. So nothing else would show that these keep happening.
    pub(super) fn count_setbacks(&mut self) -> Result<(), Error> {
        let Observation::Listed(sightings) = self.facts.observation else { return Ok(()) };
        for dead in sightings.iter().filter(|it| matches!(it.condition, Condition::Exited(_))) {
            let bead = self.facts.view.sessions.value::<Bead>(&Key::Id(dead.tag.bead.token()))?;
            let Some(bead) = bead.filter(|bead| bead.tag() == dead.tag) else { continue };
            if let Some(work) = self.left_undone(&bead)? {
                let mut commit = self.begin();
                commit.edit_item(self.view(), &work.id, |item| item.setbacks.note_death(&bead))?;
                self.submit(commit)?;
            }
        }
        Ok(())
    }

    /// The item that has waited through all of a long run of `bead`, which has finished nothing.
    fn left_undone(&self, bead: &Bead) -> Result<Option<Arc<Work>>, Error> {
        let is_fruitless = |run: &&Run| {
            run.stopping.is_none()
                && !run.finished_work
                && run.started_at.after(PROBATION) <= self.now()
        };
        let Some(run) = bead.run.as_ref().filter(is_fruitless) else { return Ok(None) };
        let is_owned = |work: &&Arc<Work>| {
            work.assignee == Some(bead.id.token()) && work.waiting_for.is_empty()
        };
        let mut work = self.assigned.iter().find(is_owned).cloned();
        if bead.origin == Origin::Ephemeral {
            if work.as_ref().is_some_and(|work| work.status == WorkStatus::InProgress) {
                return Ok(None);
            }
            work =
                work.or(self.facts.view.listed(&Listing::Queue(bead.template.clone()), 1)?.pop());
        }
        Ok(work.filter(|work| work.created_at <= run.started_at && !self.is_in_outage(bead)))
    }

    fn is_in_outage(&self, bead: &Bead) -> bool {
        let account = self.facts.config.template(&bead.template).map(|it| it.process.account());
        account.is_some_and(|account| self.embargo(&Embargo::key_of_account(&account)).is_some())
    }

    /// How the run of `bead` has ended, if that counts against what it holds.
    fn defeat(&self, bead: &Bead) -> Option<Defeat> {
        let run = bead.run.as_ref().filter(|_| bead.origin == Origin::Ephemeral)?;
        let defeat = match (run.stopping, self.seen(&bead.tag())) {
            (Some(StopReason::Stalled), _) => Defeat::Stuck,
            (Some(StopReason::DrainAck), _) => Defeat::GaveUp,
            // A reboot has ended it.
            (None, _) if run.host != Some(self.facts.host) => return None,
            (None, Seen::Listed(Condition::Exited(_))) => Defeat::Died,
            (None, Seen::Absent) if bead.state == State::Active => Defeat::Died,
            _ => return None,
        };
        self.facts.config.template(&bead.template)?;
        (!self.is_in_outage(bead)).then_some(defeat)
    }

    fn count_attempt(
        &mut self,
        bead: &Arc<Bead>,
        work: &Arc<Work>,
        defeat: Defeat,
    ) -> Result<(), Error> {
        let item = self.view().get::<Item>(&DetailKey::Item(work.id.clone()))?;
        if item.is_some_and(|item| item.has_counted(bead, defeat)) {
            return Ok(());
        }
        let (mut commit, oversight) = (self.begin(), self.facts.config.oversight());
        commit.sessions.guards.extend([Guard::unchanged(bead), Guard::unchanged(work)]);
        if let Some(aside) =
            commit.count_attempt(self.view(), oversight, bead, work, defeat, self.now())?
        {
            store_aside(&mut commit, work, aside);
            self.end_stint(&mut commit, bead, work)?;
        }
        if self.seen(&bead.tag()).is_over() {
            self.show(bead, Condition::Starting);
        }
        self.submit(commit)
    }
}

//! The pass's part in each lineage's [pace](Pace). Commands count the runs that they end themselves.

use alloc::{sync::Arc, vec::Vec};

use super::Pass;
use crate::{
    base::{
        limits::{PROBATION, QUARANTINE},
        time::TimerKind,
    },
    session::{
        records::{
            health::PauseKind,
            journal::{Event, Reason},
            pace::{Lineage, Pace},
            transition::Running,
        },
        store::{Commit, Guard, Key, Record, Write},
    },
};

impl Pass<'_> {
    pub(super) fn end_waits_of_paces(&mut self) {
        for lineage in Vec::from_iter(self.fleet.paces.keys().cloned()) {
            let pace = self.fleet.pace(&lineage);
            if let Some(until) = pace.wait_until
                && self.has_waited(TimerKind::Pause, lineage.annex().token(), until, QUARANTINE)
            {
                let mut commit = self.begin();
                commit.events.push(event(&lineage, Reason::PauseOver(PauseKind::Rest)));
                self.put_pace(&mut commit, lineage, Pace { wait_until: None, ..pace });
                self.submit(commit);
            }
        }
    }

    pub(super) fn count_short_run(&mut self, commit: &mut Commit, running: Running<'_>) {
        let lineage = Lineage::of(running.bead());
        let pace = self.fleet.pace(&lineage).after_short_run(running.run(), self.now());
        self.put_pace(commit, lineage, pace);
    }

    /// Resets the pace at the moment that a run outlasts its probation. Short runs after that
    /// moment stay counted, or one idle sibling would excuse a whole pool for ever.
    pub(super) fn reset_pace_once_proven(&mut self, running: Running<'_>) {
        if self.fleet.paces.is_empty() {
            return;
        }
        let (bead, proven_at) = (running.bead(), running.run().started_at.after(PROBATION));
        let lineage = Lineage::of(bead);
        if self.fleet.pace(&lineage).counted_at.is_some_and(|at| at <= proven_at)
            && self.is_due(TimerKind::Probation, bead.id.token(), proven_at)
        {
            let (mut commit, key) = (self.begin(), Key::Pool(lineage.annex()));
            let stored = self.fleet.paces.remove(&lineage);
            commit.guards.push(Guard::Get(key.clone(), stored.map(Record::Pool)));
            commit.writes.push(Write::Delete(key));
            commit.events.push(event(&lineage, Reason::Recovered));
            self.submit(commit);
        }
    }

    fn put_pace(&mut self, commit: &mut Commit, lineage: Lineage, pace: Pace) {
        let (before, after) = (self.fleet.paces.get(&lineage), pace.annex(&lineage));
        if before.map(Arc::as_ref) != Some(&after) {
            let stored = commit.replace(before, after);
            self.fleet.paces.insert(lineage, stored);
        }
    }
}

fn event(lineage: &Lineage, reason: Reason) -> Event {
    match lineage {
        Lineage::Name(identity) => Event::new(identity.token(), reason),
        Lineage::Pool(template) | Lineage::Manual(template) => Event::of_pool(template, reason),
    }
}

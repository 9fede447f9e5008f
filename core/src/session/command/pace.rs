//! What a command does to the [pace](Pace) of the lineages that it concerns.
//!
//! This looks at what the command has changed, and not at which command it was, so that no way for
//! a session to end its own run can be forgotten.

use alloc::{collections::BTreeSet, sync::Arc, vec::Vec};

use super::{Decider, Outcome};
use crate::{
    base::error::Error,
    session::{
        records::{
            bead::{Bead, Origin},
            city::{City, Identity, Pool},
            pace::{Lineage, Pace},
            work::Work,
        },
        store::{Index, Key},
    },
};

/// Who a command comes from.
#[derive(Clone)]
pub(super) enum Source {
    Operator,
    /// A session whose run has finished work or has lasted.
    Proven(Lineage),
    /// Any other. It counts as outside of no lineage, or two could keep starting each other.
    Unproven(Arc<Bead>),
}

impl Source {
    fn is_outside(&self, lineage: &Lineage) -> bool {
        match self {
            Self::Operator => true,
            Self::Proven(own) => own != lineage,
            Self::Unproven(_) => false,
        }
    }
}

impl Decider<'_> {
    pub(super) fn find_source(&mut self) -> Result<Source, Error> {
        let Some(bead) = self.caller_bead()? else { return Ok(Source::Operator) };
        Ok(match &bead.run {
            None => Source::Operator,
            Some(run) if run.is_proven(self.txn.now) => Source::Proven(Lineage::of(&bead)),
            Some(_) => Source::Unproven(bead),
        })
    }

    /// Counts each short run that the command has ended from inside, and resets the pace of each
    /// lineage that it has addressed from outside.
    pub(super) fn keep_pace(&mut self, outcome: &Outcome) -> Result<(), Error> {
        for bead in self.ended_runs(outcome) {
            let (lineage, now) = (Lineage::of(&bead), self.txn.now);
            if let Some(run) = bead.run.as_ref().filter(|run| !run.is_proven(now))
                && !self.source.is_outside(&lineage)
            {
                let pace = self.pace(&lineage)?.after_short_run(run, now);
                self.txn.put(pace.annex(&lineage))?;
            }
        }
        self.count_creations()?;
        for lineage in self.addressed(outcome)? {
            if self.source.is_outside(&lineage) {
                self.reset_pace(&lineage)?;
            }
        }
        Ok(())
    }

    /// No cap holds manual sessions back, so new sessions could keep creating each other. One that an
    /// unproven session creates is therefore counted at once, however its run will go.
    fn count_creations(&mut self) -> Result<(), Error> {
        for (before, bead) in self.txn.changes::<Bead>() {
            let lineage = Lineage::of(&bead);
            let is_created = before.is_none() && bead.origin == Origin::Manual && bead.wake_pending;
            if is_created && matches!(self.source, Source::Unproven(_)) {
                let pace = self.pace(&lineage)?.counted(self.txn.now);
                self.txn.put(pace.annex(&lineage))?;
            }
        }
        Ok(())
    }

    fn pace(&mut self, lineage: &Lineage) -> Result<Pace, Error> {
        let stored = self.txn.get::<Pool>(Key::Pool(lineage.annex()))?;
        Ok(stored.map(|annex| Pace::read(&annex)).unwrap_or_default())
    }

    pub(super) fn reset_pace(&mut self, lineage: &Lineage) -> Result<(), Error> {
        self.txn.delete(Key::Pool(lineage.annex()))
    }

    /// The beads, as they were, whose runs the command has marked as stopping. The caller is among
    /// them if the next pass will mark it.
    fn ended_runs(&self, outcome: &Outcome) -> Vec<Arc<Bead>> {
        let changes = self.txn.changes::<Bead>().into_iter().filter(|(_, after)| !after.is_up());
        let mut ended = Vec::from_iter(changes.filter_map(|(before, _)| before));
        if let Source::Unproven(caller) = &self.source
            && self.has_undermined(caller, outcome)
        {
            ended.push(caller.clone());
        }
        ended.retain(|bead| bead.is_up());
        ended
    }

    /// Whether the command has suspended the agent config, rig or city of `caller`, or has put a
    /// config in force under which it must restart or stop.
    fn has_undermined(&self, caller: &Bead, outcome: &Outcome) -> bool {
        let Some((_, city)) = self.txn.changes::<City>().pop() else { return false };
        let config = match outcome {
            Outcome::InForce { config, .. } => config,
            _ => &self.txn.config,
        };
        config.template(&caller.template).is_none_or(|template| {
            city.suspends(config, template) || caller.fingerprint != Some(template.fingerprint)
        })
    }

    /// The lineages that the command has acted on, or has given work, a wake or a new config.
    fn addressed(&mut self, outcome: &Outcome) -> Result<BTreeSet<Lineage>, Error> {
        let mut lineages = BTreeSet::new();
        match outcome {
            Outcome::Imported(_) => return Ok(lineages),
            Outcome::Session(bead) => lineages.extend([Lineage::of(bead)]),
            Outcome::InForce { changed: true, .. } => {
                let pools = self.txn.browse::<Pool>(&Index::Pools)?;
                lineages.extend(pools.iter().filter_map(|pool| Lineage::paced_by(pool)));
            }
            _ => {}
        }
        lineages.extend(self.txn.changes::<Bead>().iter().map(|(_, bead)| Lineage::of(bead)));
        let identities = self.txn.changes::<Identity>().into_iter();
        lineages.extend(identities.map(|(_, identity)| Lineage::Name(identity.id.clone())));
        for (_, work) in self.txn.changes::<Work>() {
            lineages.extend(work.demand_for().cloned().map(Lineage::Pool));
            lineages.extend(self.busied_by(&work)?.map(|owner| Lineage::of(&owner)));
        }
        Ok(lineages)
    }

    /// The bead for which `work` is a reason to run.
    pub(super) fn busied_by(&mut self, work: &Work) -> Result<Option<Arc<Bead>>, Error> {
        match work.assignee.clone().filter(|_| work.is_actionable()) {
            Some(assignee) => self.txn.by_id(assignee),
            None => Ok(None),
        }
    }
}

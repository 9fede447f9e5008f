//! Keeps a record of each worktree, and has it removed once its session has retired.

use super::{Pass, git::Lane};
use crate::{
    base::{error::Error, limits::REMOVAL_GAP},
    checkout::{Finding, Job, Removal, Upkeep, Worktree},
    city::{CityCommit, CityView, DetailKey, News, client::worktrees},
    session::{
        records::bead::Bead,
        store::{Guard, Index, Key},
    },
};

impl Pass<'_, '_> {
    /// A run is stored until a pass ends it, and this comes first in each. So none is missed.
    pub(super) fn record_worktrees(&mut self) -> Result<(), Error> {
        let config = self.facts.config;
        if !config.templates().any(|template| template.process.has_worktree()) {
            return Ok(());
        }
        for bead in self.facts.view.sessions.values::<Bead>(&Index::WorkingSet)? {
            let template = config.template(&bead.template).filter(|it| it.process.has_worktree());
            let Some(rig) =
                template.and_then(|it| config.rig_of(it)).filter(|_| bead.run.is_some())
            else {
                continue;
            };
            let stored = self.view().get::<Worktree>(&DetailKey::Worktree(bead.id.clone()))?;
            if stored
                .as_ref()
                .is_none_or(|it| it.upkeep != Upkeep::InUse || it.rig.path != rig.path)
            {
                let mut commit = self.begin();
                commit.replace(stored.as_ref(), Worktree::new(bead.id.clone(), rig.clone()));
                self.submit(commit)?;
            }
        }
        Ok(())
    }

    pub(super) fn remove_worktrees(&mut self) -> Result<(), Error> {
        if let Some((Job::Remove(removal), finding)) = self.memory.git.ended(Lane::Removal) {
            let mut commit = self.begin();
            commit.note_removal(self.view(), &removal, &finding)?;
            return self.store_finding(Lane::Removal, commit);
        }
        for removal in worktrees(self.view())?.into_iter().filter_map(|(_, removal)| removal) {
            // One that is kept is looked at again, since a person may have cleared it up.
            if self.is_job_due(Lane::Removal, removal.bead.token(), REMOVAL_GAP) {
                self.give_job(Lane::Removal, removal.bead.token(), Job::Remove(removal));
            }
        }
        Ok(())
    }
}

impl CityCommit {
    /// Stores how `removal` has ended, unless its session has run again meanwhile.
    pub(in crate::city) fn note_removal(
        &mut self,
        view: CityView<'_>,
        removal: &Removal,
        finding: &Finding,
    ) -> Result<(), Error> {
        let bead = view.sessions.value::<Bead>(&Key::Id(removal.bead.token()))?;
        let stored = view.get::<Worktree>(&DetailKey::Worktree(removal.bead.clone()))?;
        let Some((bead, stored)) = bead.filter(|bead| bead.epoch == removal.epoch).zip(stored)
        else {
            return Ok(());
        };
        let after = stored.after(finding);
        if after != *stored && stored.upkeep != Upkeep::Removed {
            self.sessions.guards.push(Guard::unchanged(&bead));
            let saved = if let Finding::Removed(saved) = finding { saved.clone() } else { None };
            self.tell(bead.id.token(), News::Worktree(after.upkeep.clone(), saved));
            self.replace(Some(&stored), after);
        }
        Ok(())
    }
}

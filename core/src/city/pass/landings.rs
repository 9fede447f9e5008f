//! Lands one branch at a time: a merge aside with its check, and then a fast-forward.
//!
//! Each step first asks whether the default branch has the work already. That, and no record, is
//! why a controller's death between any two steps lands nothing twice.

use alloc::{sync::Arc, vec::Vec};

use super::{Pass, git::Lane};
use crate::{
    base::{error::Error, limits::LANDING_GAP},
    checkout::{Branch, Job, Landable, Landing},
    city::{
        CityCommit, DetailIndex, DetailKey, News,
        client::{as_configured, blockers_of},
    },
    session::{
        records::{
            bead::{Bead, Origin},
            city::Pool,
            journal::{Event, Reason},
            work::{Work, WorkStatus},
        },
        store::{Key, transaction::Transaction},
    },
    tracker::Defeat,
};

impl Pass<'_, '_> {
    pub(super) fn land_branches(&mut self) -> Result<(), Error> {
        if let Some((Job::Merge(landable) | Job::Advance(landable, _), finding)) =
            self.memory.git.ended(Lane::Landing)
        {
            let mut commit = self.begin();
            let stored =
                self.view().get::<Branch>(&DetailKey::Branch(landable.branch.item.clone()))?;
            if let Some(branch) = stored.filter(|stored| stored.landing == landable.branch.landing)
                && let Landing::Pending(pending) = &branch.landing
            {
                self.change_landing(&mut commit, &branch, pending.after(&finding))?;
            }
            return self.store_finding(Lane::Landing, commit);
        }
        if self.facts.city.stopped {
            return Ok(());
        }
        let branches = self.facts.view.all::<Branch>(DetailIndex::PendingBranches)?;
        let mut queue =
            Vec::from_iter(branches.iter().filter_map(|branch| match &branch.landing {
                Landing::Pending(pending) => Some((branch, pending)),
                _ => None,
            }));
        // A merge that has passed goes first, or the next would make it stale.
        queue.sort_by_key(|(_, pending)| (pending.merge.is_none(), pending.since));
        for (branch, pending) in queue {
            if self.is_job_due(Lane::Landing, branch.item.token(), LANDING_GAP)
                && let Some(landable) = self.landable(branch)?
            {
                let job = match pending.merge.clone() {
                    Some(merge) => Job::Advance(landable, merge),
                    None => Job::Merge(landable),
                };
                self.give_job(Lane::Landing, branch.item.token(), job);
            }
        }
        Ok(())
    }

    /// What is to land of `branch`, unless it waits for a blocker that is on its way.
    fn landable(&self, branch: &Branch) -> Result<Option<Landable>, Error> {
        let (view, config) = (self.facts.view, self.facts.config);
        let work = view.sessions.value::<Work>(&Key::Id(branch.item.token()))?;
        let Some((work, tip)) = work.zip(branch.tip.clone()) else { return Ok(None) };
        let mut blockers = blockers_of(view, &work, branch)?;
        blockers.retain(|blocker| !matches!(blocker.landing, Landing::Landed(_)));
        let is_on_its_way = |blocker: &Arc<Branch>| matches!(&blocker.landing, Landing::Pending(pending) if pending.obstacle.is_none());
        Ok((!blockers.iter().any(is_on_its_way)).then(|| Landable {
            branch: Branch { rig: as_configured(config, &branch.rig), ..branch.clone() },
            tip,
            title: work.title.clone(),
            blockers: blockers
                .iter()
                .filter_map(|it| Some((it.item.clone(), it.tip.clone()?)))
                .collect(),
            policy: config.oversight().policy_of(&branch.rig.name),
        }))
    }

    fn change_landing(
        &self,
        commit: &mut CityCommit,
        branch: &Arc<Branch>,
        landing: Landing,
    ) -> Result<(), Error> {
        if landing == branch.landing {
            return Ok(());
        }
        if landing.as_str() != branch.landing.as_str() {
            commit.tell(branch.item.token(), News::Landing(landing.clone()));
        }
        if matches!(landing, Landing::Rejected(_)) {
            self.reopen(commit, branch)?;
        }
        commit.replace(Some(branch), Branch { landing, ..Branch::clone(branch) });
        Ok(())
    }

    /// Gives the item back to whoever did it, as an attempt.
    fn reopen(&self, commit: &mut CityCommit, branch: &Branch) -> Result<(), Error> {
        let (view, id, now) = (self.view(), &branch.item, self.now());
        let mut txn = Transaction::begin(view.sessions, now)?;
        let (work, holder) =
            (txn.by_id::<Work>(id.token())?, txn.by_id::<Bead>(branch.holder.token())?);
        let Some((work, holder)) = work.zip(holder) else { return Ok(()) };
        let mut open = Work { status: WorkStatus::Open, assignee: None, ..Work::clone(&work) };
        if holder.origin != Origin::Ephemeral && holder.is_receptive() {
            open.assignee = Some(holder.id.token());
        } else {
            open.routed_to.get_or_insert_with(|| holder.template.clone());
        }
        commit.edit_item(view, id, |item| item.is_closed = false)?;
        let oversight = self.facts.config.oversight();
        let aside = commit.count_attempt(view, oversight, &holder, &open, Defeat::Rejected, now)?;
        let open = aside.unwrap_or(open);
        if let Some(template) = open.demand_for() {
            txn.edit_pool(template, Pool::note_arrival)?;
        }
        txn.note(Event::new(id.token(), Reason::Requeued));
        txn.put(open)?;
        commit.sessions = txn.finish().unwrap_or_default();
        Ok(())
    }
}

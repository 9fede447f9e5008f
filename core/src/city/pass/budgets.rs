//! Holds spending to the budgets. A scope whose budget is spent gets an embargo, under which its
//! agents are interrupted. An item whose budget is spent is set aside.

use alloc::{collections::BTreeMap, format, sync::Arc};

use super::{Pass, agents::stop};
use crate::{
    base::{error::Error, names::Token},
    city::{CityCommit, DetailIndex, DetailKey, News, report::budgeted_items},
    session::{
        config::Period,
        records::{
            annex::Annex,
            bead::{Bead, Origin, StopReason},
            embargo::Embargo,
            journal::{Event, Reason},
            work::{Work, WorkStatus},
        },
        store::{Guard, Key},
    },
    tracker::{Aside, Ground, Item},
    usage::{Level, Meter, Tally, standings},
};

impl Pass<'_, '_> {
    /// A budget with a period of its own length must know what was spent before it was set.
    pub(super) fn begin_new_periods(&mut self) -> Result<(), Error> {
        let periods = self.facts.config.oversight().budgets.iter().map(|budget| budget.period);
        for period in periods.filter(|period| Period::NAMED.iter().all(|(_, it)| it != period)) {
            for tally in self.view().all::<Tally>(DetailIndex::Tallies)? {
                if !tally.counts(period) {
                    let (mut commit, mut after) = (self.begin(), Tally::clone(&tally));
                    after.begin(period, &self.view().all(DetailIndex::Slips)?, self.now());
                    commit.replace(Some(&tally), after);
                    self.submit(commit)?;
                }
            }
        }
        Ok(())
    }

    pub(super) fn hold_to_budgets(&mut self) -> Result<(), Error> {
        let oversight = self.facts.config.oversight();
        let mut wanted = BTreeMap::from_iter(
            self.embargoes_for(Annex::Budget).into_iter().map(|key| (key, None)),
        );
        if !oversight.budgets.is_empty() {
            let mut spent =
                standings(oversight, &self.view().all(DetailIndex::Tallies)?, self.now());
            spent.retain(|standing| standing.level() == Level::Spent);
            // Of several budgets of one scope, the embargo names the one that ends last.
            spent.sort_by_key(|standing| (standing.ends_at.is_none(), standing.ends_at));
            for standing in spent {
                standing.ends_at.into_iter().for_each(|at| self.alarm.wake_by(at));
                let (key, why) = (
                    Embargo::key_of_scope(&standing.budget.scope),
                    format!("{} is spent", standing.name()),
                );
                wanted.insert(
                    key.clone(),
                    Some(Embargo { key, tickets: 0, why, until: standing.ends_at }),
                );
            }
        }
        for (key, embargo) in wanted {
            let mut commit = self.begin();
            let news = embargo
                .as_ref()
                .map_or(News::BudgetRenewed, |it| News::BudgetSpent(it.why.clone()));
            commit.tell(Annex::subject(&key).into(), news);
            self.set_embargo(&mut commit, &key, embargo);
            self.submit(commit)?;
        }
        Ok(())
    }

    pub(super) fn hold_items_to_budgets(&mut self) -> Result<(), Error> {
        let oversight = self.facts.config.oversight();
        for item in self.view().all::<Item>(budgeted_items(oversight))? {
            let is_spent = item.level(oversight) == Level::Spent;
            let returning =
                item.aside.as_ref().filter(|it| it.ground == Ground::Budget && !is_spent);
            if returning.is_none() && (!is_spent || item.aside.is_some()) {
                continue;
            }
            let Some(work) = self.view().sessions.value::<Work>(&Key::Id(item.id.token()))? else {
                continue;
            };
            let (mut commit, mut after) = (self.begin(), Item::clone(&item));
            if !work.is_unfinished() {
                after.is_closed = true;
            } else if let Some(aside) = returning {
                after.aside = None;
                after.unrouted_since =
                    (!self.put_back(&mut commit, &work, aside)?).then(|| self.now());
            } else if work.assignee.is_some() || work.routed_to.is_some() {
                self.take_away(&mut commit, &work, &mut after)?;
            } else {
                continue;
            }
            commit.replace(Some(&item), after);
            self.submit(commit)?;
        }
        Ok(())
    }

    fn owner(&self, owner: Option<&Token>) -> Result<Option<Arc<Bead>>, Error> {
        let stored = owner.map(|owner| self.view().sessions.value(&Key::Id(owner.clone())));
        Ok(stored.transpose()?.flatten())
    }

    /// Its owner is stopped, and keeps its conversation. An interrupt would not do: nothing could
    /// keep the agent from taking the item up again, and that would be counted on no item.
    fn take_away(
        &self,
        commit: &mut CityCommit,
        work: &Arc<Work>,
        item: &mut Item,
    ) -> Result<(), Error> {
        let (owner, now) = (self.owner(work.assignee.as_ref())?, self.now());
        let pool = owner
            .as_ref()
            .filter(|it| it.origin == Origin::Ephemeral)
            .map(|it| it.template.clone());
        let share = item.share_in_words(self.facts.config.oversight());
        store_aside(commit, work, item.set_aside(work, pool, Ground::Budget, now));
        commit.tell(work.id.token(), News::SetAside(format!("its budget is spent, with {share}")));
        let Some(owner) = owner.filter(|_| work.status == WorkStatus::InProgress) else {
            return Ok(());
        };
        if owner.run.is_some() {
            stop(commit, &owner, StopReason::Kill);
        }
        self.end_stint(commit, &owner, work)
    }

    pub(super) fn end_stint(
        &self,
        commit: &mut CityCommit,
        owner: &Bead,
        work: &Work,
    ) -> Result<(), Error> {
        let (key, now) = (DetailKey::Meter(owner.id.clone()), self.now());
        Ok(commit.edit(
            self.view(),
            &key,
            || Meter::new(owner),
            |it| it.end_stint(&work.id, now),
        )?)
    }

    /// It goes back to the session that had it, if that can run, so that nothing is begun twice.
    /// Says whether it has an owner or a route then.
    fn put_back(
        &self,
        commit: &mut CityCommit,
        work: &Arc<Work>,
        aside: &Aside,
    ) -> Result<bool, Error> {
        let owner = self.owner(aside.owner.as_ref())?.filter(|owner| owner.is_receptive());
        commit.sessions.guards.extend(owner.as_ref().map(Guard::unchanged));
        let assignee = owner.map(|owner| owner.id.token());
        let is_placed = assignee.is_some() || aside.route.is_some();
        let reasons = aside
            .route
            .clone()
            .map(Reason::Routed)
            .into_iter()
            .chain(assignee.clone().map(Reason::Assigned));
        commit.sessions.events.extend(reasons.map(|reason| Event::new(work.id.token(), reason)));
        commit.sessions.replace(
            Some(work),
            Work { assignee, routed_to: aside.route.clone(), ..Work::clone(work) },
        );
        commit.tell(work.id.token(), News::Returned);
        Ok(is_placed)
    }
}

/// Has `commit` requeue `work` without a route, which makes it `aside`.
pub(super) fn store_aside(commit: &mut CityCommit, work: &Arc<Work>, aside: Work) {
    let reasons = [Reason::Requeued, Reason::Unrouted];
    commit.sessions.events.extend(reasons.map(|reason| Event::new(work.id.token(), reason)));
    commit.sessions.replace(Some(work), aside);
}

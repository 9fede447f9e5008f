//! Under a full cap that agent configs share, a worker that has had its turn gives way.
//!
//! A cap never stops a session. But a worker that goes from item to item would keep its slot for as
//! long as its queue is fed, and another agent config would wait for ever.

use alloc::sync::Arc;

use super::Decider;
use crate::{
    base::error::Error,
    session::{
        config::{Scope, Template},
        records::{bead::Bead, city::Pool, pace::Lineage, transition::Phase, work::Work},
        store::{Index, Key, Stored},
    },
};

impl Decider<'_> {
    /// Whether the hook offers nothing in place of `next`, so that `bead` ends its run. That happens
    /// once in a run at most, so an agent that stays all the same gets its work at the next call.
    ///
    /// Nothing that is read here is guarded: a wrong answer costs one start or one item's delay.
    pub(super) fn gives_way(&mut self, bead: &Arc<Bead>, next: &Work) -> Result<bool, Error> {
        let config = self.txn.config.clone();
        let (Phase::Running(running), Some(own)) = (bead.phase(), config.template(&bead.template))
        else {
            return Ok(false);
        };
        let run = running.run();
        if next.assignee.is_some() || !run.finished_work || !run.wave.is_some_and(|it| it.for_queue)
        {
            return Ok(false);
        }
        for (scope, cap) in config.shared_caps(own) {
            if self.txn.snapshot.count(&Index::Slots(scope.clone()), cap)? < cap {
                continue;
            }
            for rival in config.templates().filter(|rival| scope.holds(&rival.id)) {
                if self.is_kept_out(rival, next)? {
                    self.txn.edit_bead(bead, None, |bead| *bead = running.give_way())?;
                    return Ok(true);
                }
            }
        }
        Ok(false)
    }

    /// Whether `rival` has no session, could start one, and has an item that is older than `next`.
    fn is_kept_out(&self, rival: &Template, next: &Work) -> Result<bool, Error> {
        let store = self.txn.snapshot;
        let oldest = store.scan(&Index::Queue(rival.id.clone()), 1)?.pop().and_then(Work::of);
        if oldest
            .is_none_or(|oldest| (oldest.created_at, &oldest.id) >= (next.created_at, &next.id))
        {
            return Ok(false);
        }
        let is_paused = |id| -> Result<bool, Error> {
            Ok(store.value::<Pool>(&Key::Pool(id))?.is_some_and(|it| it.health.pause.is_some()))
        };
        Ok(store.count(&Index::Slots(Scope::Agent(rival.id.clone())), 1)? == 0
            && rival.max_active_sessions != Some(0)
            && !self.txn.city.suspends(&self.txn.config, rival)
            && !is_paused(rival.id.clone())?
            && !is_paused(Lineage::Pool(rival.id.clone()).annex())?)
    }
}

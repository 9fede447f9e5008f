//! Commands that a session runs about itself: finding and claiming work, and bowing out.

use alloc::{format, sync::Arc, vec::Vec};

use super::{Decided, Deciding, Outcome, invalid, work::already_claimed};
use crate::{
    bead::{Bead, Origin, StopReason},
    error::{Code, Error},
    journal::{Event, Reason},
    limits::{MAX_HOOK_ITEMS, WORK_QUERY_LIMIT},
    names::{Token, WorkId},
    resolve::surface,
    runtime::{Launch, Script},
    spelling::list,
    store::Index,
    transaction::Transaction,
    work::{Work, WorkStatus},
};

impl Deciding<'_> {
    pub(super) fn hook(&mut self, claim: bool) -> Decided {
        let bead = self.calling_session()?;
        let config = &self.txn.config;
        if let Some(template) = config.template(bead.template.as_str())
            && let Some(query) = &template.work_query
        {
            return Ok(Outcome::Query(Script::new(config, template, query, WORK_QUERY_LIMIT)));
        }
        let items = self.default_query(&bead, if claim { 1 } else { MAX_HOOK_ITEMS })?;
        match items.first() {
            Some(first) if claim => Ok(Outcome::Items([self.take(first, &bead)?].into())),
            _ => Ok(Outcome::Items(items)),
        }
    }

    /// Own work in progress, else own ready work, else, for an ephemeral alone, its config's queue.
    fn default_query(&mut self, bead: &Bead, limit: u32) -> Result<Vec<Arc<Work>>, Error> {
        if !bead.is_receptive() {
            return Ok(Vec::new());
        }
        let owned = self.txn.work_of(bead)?.certain;
        let (begun, waiting): (Vec<_>, Vec<_>) =
            owned.into_iter().partition(|work| work.status == WorkStatus::InProgress);
        let ready: Vec<_> = waiting.into_iter().filter(|work| work.is_ready()).collect();
        if !begun.is_empty() {
            Ok(begun)
        } else if ready.is_empty() && bead.origin == Origin::Ephemeral && bead.stopping().is_none()
        {
            self.txn.scan_first(Index::Queue(bead.template.clone()), limit)
        } else {
            Ok(ready)
        }
    }

    pub(super) fn claim(&mut self, id: &WorkId) -> Decided {
        let bead = self.calling_session()?;
        let work = self.unfinished_work(id)?;
        self.obstacle(&work, &bead)?.map_or(Ok(()), Err)?;
        Ok(Outcome::Work(self.take(&work, &bead)?))
    }

    pub(super) fn claim_first(&mut self, offered: &[WorkId]) -> Decided {
        let bead = self.calling_session()?;
        for id in offered {
            let work = self.work(id)?;
            if work.is_unfinished() && self.obstacle(&work, &bead)?.is_none() {
                return Ok(Outcome::Items([self.take(&work, &bead)?].into()));
            }
        }
        Ok(Outcome::Items(Vec::new()))
    }

    /// Why `bead` may not claim `work`.
    fn obstacle(&mut self, work: &Work, bead: &Bead) -> Result<Option<Error>, Error> {
        let own = self.txn.exact_owner(work)?.is_some_and(|owner| owner.id == bead.id);
        Ok(if let Err(error) = bead.check_receptive() {
            Some(error)
        } else if let Some(owner) = work.assignee.as_ref().filter(|_| !own) {
            Some(already_claimed(work, owner))
        } else if !work.is_actionable() {
            Some(invalid(
                format!("work item {} waits for {}", work.id, list(&work.waiting_for)),
                "finish that first",
            ))
        } else if !own && bead.stopping().is_some() {
            let message = format!("session {} is stopping, and takes no new work", bead.id);
            Some(Error::new(Code::SessionBlocked, message, "leave the item for another session"))
        } else {
            None
        })
    }

    /// The route stays, as provenance.
    fn take(&mut self, work: &Work, bead: &Bead) -> Result<Arc<Work>, Error> {
        self.txn.note(Event::new(work.id.token(), Reason::Claimed(bead.id.clone())));
        self.txn.put(Work {
            assignee: Some(bead.id.token()),
            status: WorkStatus::InProgress,
            ..work.clone()
        })
    }

    pub(super) fn prime(&mut self, template: Option<&Token>) -> Decided {
        let bead = match template {
            Some(token) => Arc::new(Bead::specimen(&self.template(&surface::PRIME, token)?)),
            None => self.calling_session()?,
        };
        let template = self.txn.config.template(bead.template.as_str()).ok_or_else(|| {
            let message = format!("the agent `{}` is no longer configured", bead.template);
            Error::new(Code::FactoryNotFound, message, "put it back in the config")
        })?;
        Ok(Outcome::Launch(Launch::new(&bead, template, &self.txn.config).into()))
    }

    pub(super) fn drain_check(&mut self) -> Decided {
        let bead = self.calling_session()?;
        Ok(Outcome::Draining(
            bead.run.as_ref().is_some_and(|run| run.stopping.is_some() || run.drain_at.is_some()),
        ))
    }

    /// The rest begins here, and not when the runtime is gone, because a stopping bead is no
    /// longer supply and would be replaced at once.
    pub(super) fn drain_ack(&mut self) -> Decided {
        self.stop_caller(StopReason::DrainAck, |txn, bead| {
            let (config, now) = (txn.config.clone(), txn.now);
            bead.health.succeed();
            if bead.origin != Origin::Ephemeral {
                bead.bow_out(None, &config, now);
                return Ok(());
            }
            txn.edit_pool(&bead.template.clone(), |pool| {
                pool.succeed();
                bead.bow_out(Some(pool), &config, now);
            })
        })
    }

    pub(super) fn request_restart(&mut self) -> Decided {
        self.stop_caller(StopReason::RestartRequest, |_, bead| {
            bead.end_conversation();
            Ok(())
        })
    }

    fn stop_caller(
        &mut self,
        reason: StopReason,
        edit: impl FnOnce(&mut Transaction<'_>, &mut Bead) -> Result<(), Error>,
    ) -> Decided {
        let bead = self.calling_session()?;
        if bead.run.is_none() {
            let message =
                format!("session {} is {}, so there is nothing to stop", bead.id, bead.state);
            return Err(Error::new(
                Code::SessionNotRunning,
                message,
                "run this inside a running session",
            )
            .into());
        }
        let mut marked = Bead::clone(&bead);
        // A session that is already being stopped is only obeying.
        if bead.is_up() {
            marked.mark_stopping(reason);
            edit(&mut self.txn, &mut marked)?;
        }
        Ok(Outcome::Session(
            self.txn.edit_bead(&bead, Some(Reason::Stopping(reason)), |bead| *bead = marked)?,
        ))
    }
}

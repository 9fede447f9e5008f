//! Commands that a session runs about itself: finding and claiming work, and ending its run.

use alloc::{format, sync::Arc, vec::Vec};

use super::{Decided, Decider, Outcome, invalid, work::already_claimed};
use crate::{
    base::{
        error::{Code, Error},
        limits::{MAX_HOOK_ITEMS, WORK_QUERY_LIMIT},
        names::{AgentId, Token, WorkId},
        phrase::list,
    },
    session::{
        records::{
            bead::{Bead, Origin, StopReason},
            journal::{Event, Reason},
            work::{Work, WorkStatus},
        },
        resolve::surface,
        runtime::{Launch, Script},
        store::{Index, Unreadable, transaction::Transaction},
    },
};

/// The order in which work is offered, where that is not by age.
pub(crate) trait Precedence {
    /// The first `limit` members of [`Index::Queue`].
    fn queue(&self, template: &AgentId, limit: u32) -> Result<Vec<Arc<Work>>, Unreadable>;
    /// Puts `items` in the same order.
    fn sort(&self, items: &mut Vec<Arc<Work>>) -> Result<(), Unreadable>;
}

impl Decider<'_> {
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
            Some(first) if claim && self.gives_way(&bead, first)? => Ok(Outcome::Items(Vec::new())),
            Some(first) if claim => Ok(Outcome::Items([self.take(first, &bead)?].into())),
            _ => Ok(Outcome::Items(items)),
        }
    }

    /// The work that the hook offers when there is no `work_query`: the bead's items in progress,
    /// or else its ready items. Only an ephemeral falls back on its agent config's queue.
    fn default_query(&mut self, bead: &Bead, limit: u32) -> Result<Vec<Arc<Work>>, Error> {
        if !bead.is_receptive() {
            return Ok(Vec::new());
        }
        let mut owned = self.txn.work_of(bead)?.certain;
        self.precedence.iter().try_for_each(|precedence| precedence.sort(&mut owned))?;
        let (begun, waiting): (Vec<_>, Vec<_>) =
            owned.into_iter().partition(|work| work.status == WorkStatus::InProgress);
        let ready: Vec<_> = waiting.into_iter().filter(|work| work.is_ready()).collect();
        if !begun.is_empty() {
            Ok(begun)
        } else if ready.is_empty() && bead.origin == Origin::Ephemeral && bead.stopping().is_none()
        {
            match self.precedence {
                // The claim is guarded on its item. One that arrives meanwhile has come too late.
                Some(precedence) => Ok(precedence.queue(&bead.template, limit)?),
                None => self.txn.scan_first(Index::Queue(bead.template.clone()), limit),
            }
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
            if work.is_actionable() && self.obstacle(&work, &bead)?.is_none() {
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
        } else if !(work.is_actionable() || work.is_claimable()) {
            Some(invalid(
                format!("work item {} waits for {}", work.id, list(&work.waiting_for)),
                if work.open_blockers().count() > 0 {
                    "finish that first"
                } else {
                    "take other work"
                },
            ))
        } else if !own && bead.stopping().is_some() {
            let message = format!("session {} is stopping, and takes no new work", bead.id);
            Some(Error::new(Code::SessionBlocked, message, "leave the item for another session"))
        } else {
            None
        })
    }

    /// Makes `bead` the owner of `work`, and marks it in progress. The route is kept, but only as a
    /// record of where the item came from.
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
            let message = format!("the agent config `{}` no longer exists", bead.template);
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

    /// Marks the caller as stopping because it is done. If it finished nothing, the rest begins now
    /// rather than when the runtime is gone: a stopping bead is no longer supply, and would
    /// otherwise be replaced at once.
    pub(super) fn drain_ack(&mut self) -> Decided {
        self.stop_caller(StopReason::DrainAck, |txn, bead| {
            let until = txn.now.after(txn.config.settings().patrol_interval);
            let mut health = bead.health.clone();
            health.succeed();
            if bead.origin == Origin::Ephemeral {
                txn.edit_pool(&bead.template, |pool| {
                    pool.succeed();
                    bead.rest_if_fruitless(&mut health, Some(pool), until);
                })?;
            } else {
                bead.rest_if_fruitless(&mut health, None, until);
            }
            bead.health = health;
            Ok(())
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
        // If the session is already being stopped, this request only complies with that stop, so it
        // changes nothing.
        if bead.is_up() {
            marked.mark_stopping(reason);
            edit(&mut self.txn, &mut marked)?;
        }
        Ok(Outcome::Session(
            self.txn.edit_bead(&bead, Some(Reason::Stopping(reason)), |bead| *bead = marked)?,
        ))
    }
}

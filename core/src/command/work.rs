//! Commands that create, route, assign and finish work.

use alloc::{format, sync::Arc, vec::Vec};

use super::{Decided, Deciding, Outcome, checked_text, invalid, route_surface};
use crate::{
    bead::{Bead, Origin},
    city::Pool,
    error::{Code, Error},
    journal::{Event, Reason},
    names::{Token, WorkId, serial_of},
    resolve::surface,
    spelling::word,
    store::Index,
    work::{Work, WorkStatus},
};

impl Deciding<'_> {
    pub(super) fn work(&mut self, id: &WorkId) -> Result<Arc<Work>, Error> {
        self.txn.by_id(id.token())?.ok_or_else(|| {
            let hint = match id.as_str().parse() {
                Ok(serial) => format!("did you mean {}?", WorkId::from_serial(serial)),
                Err(_) => "`gc work list` shows the unfinished items".into(),
            };
            Error::new(Code::WorkNotFound, format!("there is no work item `{id}`"), hint)
        })
    }

    pub(super) fn unfinished_work(&mut self, id: &WorkId) -> Result<Arc<Work>, Error> {
        let work = self.work(id)?;
        if work.is_unfinished() {
            Ok(work)
        } else {
            Err(invalid(
                format!("work item {id} is already closed"),
                "create another with `gc work create`",
            ))
        }
    }

    pub(super) fn list_work(&mut self, statuses: &[WorkStatus]) -> Decided {
        let mut items: Vec<Arc<Work>> = Vec::new();
        for status in WorkStatus::ALL.iter().filter(|status| statuses.contains(status)) {
            items.extend(self.txn.browse(&Index::Work(*status))?);
        }
        items
            .sort_by(|left, right| (left.created_at, &left.id).cmp(&(right.created_at, &right.id)));
        Ok(Outcome::Items(items))
    }

    fn new_work(&mut self, title: &str) -> Result<Work, Error> {
        let work = Work::new(
            WorkId::from_serial(self.txn.next_serial()?),
            checked_text("title", title)?,
            self.txn.now,
        );
        self.txn.note(Event::new(work.id.token(), Reason::WorkCreated));
        Ok(Work { rig: self.rig.clone(), ..work })
    }

    pub(super) fn draft_work(
        &mut self,
        title: &str,
        description: &str,
        blocked_by: &[WorkId],
    ) -> Result<Work, Error> {
        let mut work = self.new_work(title)?;
        if !description.trim().is_empty() {
            work.description = checked_text("description", description)?;
        }
        for id in blocked_by {
            work.blocked_by.insert(id.clone());
            work.waiting_for.extend(self.work(id)?.is_unfinished().then(|| id.clone()));
        }
        Ok(work)
    }

    /// Text that names a record, or is shaped like an ID, is never taken for a title.
    fn slung_work(&mut self, text: &str) -> Result<Work, Error> {
        if serial_of(text).is_some() || self.txn.by_id::<Work>(text.into())?.is_some() {
            self.unfinished_work(&text.into()).map(Arc::unwrap_or_clone)
        } else {
            self.new_work(text)
        }
    }

    pub(super) fn sling_to_session(&mut self, target: &Token, text: &str) -> Decided {
        let target = self.session(&surface::SLING_SESSION, target)?;
        let owner = self.reach_bead(target)?;
        let work = self.slung_work(text)?;
        self.give(work, &owner)
    }

    pub(super) fn assign(&mut self, id: &WorkId, target: &Token) -> Decided {
        let work = self.unfinished_work(id)?;
        let target = self.session(&surface::ASSIGN, target)?;
        let owner = self.reach_bead(target)?;
        self.give(Arc::unwrap_or_clone(work), &owner)
    }

    fn give(&mut self, mut work: Work, owner: &Bead) -> Decided {
        self.hand_over(&mut work, owner)?;
        self.publish(work, Reason::Assigned(owner.id.token()))
    }

    /// Direct ownership carries no route, and a new owner has yet to claim.
    pub(super) fn hand_over(&mut self, work: &mut Work, owner: &Bead) -> Result<(), Error> {
        if self.txn.exact_owner(work)?.is_none_or(|former| former.id != owner.id) {
            work.status = WorkStatus::Open;
        }
        work.assignee = Some(owner.id.token());
        work.routed_to = None;
        Ok(())
    }

    pub(super) fn assign_raw(&mut self, id: &WorkId, assignee: &str) -> Decided {
        let mut work = Arc::unwrap_or_clone(self.unfinished_work(id)?);
        let assignee = Token::from(checked_text("assignee", assignee)?);
        work.assignee = Some(assignee.clone());
        work.rig = self.rig.clone().or(work.rig);
        self.publish(work, Reason::Assigned(assignee))
    }

    pub(super) fn sling_to_template(&mut self, target: &Token, text: &str) -> Decided {
        let template = self.template(&surface::SLING_TEMPLATE, target)?;
        let work = self.slung_work(text)?;
        if let Some(owner) = &work.assignee {
            return Err(already_claimed(&work, owner).into());
        }
        let work = Work { routed_to: Some(template.clone()), status: WorkStatus::Open, ..work };
        self.publish(work, Reason::Routed(template))
    }

    pub(super) fn route(&mut self, id: &WorkId, token: &Token, execution: bool) -> Decided {
        let template = self.template(route_surface(execution), token)?;
        let work = self.unfinished_work(id)?;
        let mut work = Arc::unwrap_or_clone(self.txn.normalize_owner(&work)?);
        *(if execution { &mut work.execution_routed_to } else { &mut work.routed_to }) =
            Some(template.clone());
        self.publish(work, Reason::Routed(template))
    }

    pub(super) fn requeue(&mut self, id: &WorkId) -> Decided {
        let mut work = Arc::unwrap_or_clone(self.unfinished_work(id)?);
        self.release(&mut work)?;
        self.publish(work, Reason::Requeued)
    }

    pub(super) fn release(&mut self, work: &mut Work) -> Result<(), Error> {
        work.assignee = None;
        work.status = WorkStatus::Open;
        // An import can leave an item waiting for something that it did not bring.
        for blocker in work.waiting_for.clone() {
            if self
                .txn
                .by_id::<Work>(blocker.token())?
                .is_none_or(|blocker| !blocker.is_unfinished())
            {
                work.waiting_for.remove(&blocker);
            }
        }
        Ok(())
    }

    pub(super) fn finish(&mut self, id: &WorkId) -> Decided {
        let work = self.work(id)?;
        if !work.is_unfinished() {
            return Ok(Outcome::Work(work));
        }
        self.txn.note(Event::new(id.token(), Reason::Finished));
        let finished = self.txn.put(Work { status: WorkStatus::Closed, ..Work::clone(&work) })?;
        let finished = self.txn.normalize_owner(&finished)?;
        if let Some(owner) = self.txn.exact_owner(&finished)?.filter(|owner| owner.run.is_some()) {
            self.credit(&owner)?;
        }
        for waiting in self.txn.scan::<Work>(Index::WaitingFor(id.clone()))? {
            if waiting.id != *id {
                let mut released = Arc::unwrap_or_clone(waiting);
                released.waiting_for.remove(id);
                self.store_and_announce(released)?;
            }
        }
        Ok(Outcome::Work(finished))
    }

    /// A finished item proves the run, and an ephemeral's config.
    fn credit(&mut self, owner: &Arc<Bead>) -> Result<(), Error> {
        if owner.origin == Origin::Ephemeral {
            self.txn.edit_pool(&owner.template, Pool::succeed)?;
        }
        self.txn.edit_bead(owner, None, |bead| {
            bead.health.succeed();
            bead.run.iter_mut().for_each(|run| run.finished_work = true);
        })?;
        Ok(())
    }

    fn publish(&mut self, work: Work, reason: Reason) -> Decided {
        self.txn.note(Event::new(work.id.token(), reason));
        Ok(Outcome::Work(self.store_and_announce(work)?))
    }

    /// Work that has become actionable ends the rest of whoever is to do it.
    pub(super) fn store_and_announce(&mut self, work: Work) -> Result<Arc<Work>, Error> {
        if self.txn.by_id::<Work>(work.id.token())?.as_deref() != Some(&work) {
            if let Some(template) = work.demand_for() {
                self.txn.edit_pool(template, Pool::note_arrival)?;
            } else if let Some(assignee) = work.assignee.clone().filter(|_| work.is_actionable())
                && let Some(owner) =
                    self.txn.by_id::<Bead>(assignee)?.filter(|owner| owner.is_receptive())
            {
                self.txn.edit_bead(&owner, None, |bead| bead.health.note_new_work())?;
            }
        }
        self.txn.put(work)
    }
}

pub(super) fn already_claimed(work: &Work, owner: &Token) -> Error {
    let id = word(work.id.as_str());
    Error::new(
        Code::AlreadyClaimed,
        format!("work item {} is owned by {owner}", work.id),
        format!(
            "take other work, or move this with `gc work requeue {id}` or `gc work assign {id} <session>`"
        ),
    )
}

//! Commands that create, route, assign and finish work.

use alloc::{format, sync::Arc, vec::Vec};

use super::{Decided, Decider, Outcome, checked_text, invalid, route_surface};
use crate::{
    base::{
        error::{Code, Error},
        names::{RigName, Token, WorkId, id_prefix, resembles_an_id, serial_of},
        phrase::word,
    },
    session::{
        records::{
            annex::Annex,
            bead::{Bead, Origin},
            city::Pool,
            journal::{Event, Reason},
            pace::Lineage,
            restraint::Restraint,
            transition::Phase,
            work::{Work, WorkStatus},
        },
        resolve::{SlingTarget, surface},
        rules::cycle,
        store::{Index, Key},
    },
};

impl Decider<'_> {
    pub(crate) fn work(&mut self, id: &WorkId) -> Result<Arc<Work>, Error> {
        let stored = self.txn.by_id::<Work>(id.token())?;
        stored.filter(|work| !work.is_under(Restraint::Deleted)).ok_or_else(|| {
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
        items.retain(|work| !work.is_under(Restraint::Deleted));
        items
            .sort_by(|left, right| (left.created_at, &left.id).cmp(&(right.created_at, &right.id)));
        Ok(Outcome::Items(items))
    }

    pub(crate) fn new_work(&mut self, title: &str) -> Result<Work, Error> {
        let id = WorkId::from_serial(self.txn.next_serial()?);
        self.new_work_as(id, title)
    }

    /// A new item, which has yet to be stored. The caller has made sure that `id` is free.
    pub(crate) fn new_work_as(&mut self, id: WorkId, title: &str) -> Result<Work, Error> {
        let work = Work::new(id, checked_text("title", title)?, self.txn.now);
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

    /// The item that `text` names, or else a new item with `text` as its title. Text that is shaped
    /// like an ID is never taken for a title, so that a mistyped ID is an error.
    pub(crate) fn slung_work(&mut self, text: &str) -> Result<Work, Error> {
        let word = text.trim();
        if self.txn.by_id::<Work>(word.into())?.is_some() || serial_of(word).is_some() {
            return self.unfinished_work(&word.into()).map(Arc::unwrap_or_clone);
        }
        let mut slips = Vec::new();
        for part in word.split_whitespace() {
            slips.push(resembles_an_id(part) || self.resembles_an_imported_id(part)?);
        }
        if !slips.is_empty() && !slips.contains(&false) {
            let hint = "check the ID in `gc work list`; if it is a title, use `gc work create`";
            return Err(Error::new(
                Code::WorkNotFound,
                format!("there is no work item `{word}`"),
                hint,
            ));
        }
        self.new_work(text)
    }

    /// Whether `word` begins as imported IDs do, or is one of them with another beginning.
    fn resembles_an_imported_id(&mut self, word: &str) -> Result<bool, Error> {
        let word = word.trim_matches(|it: char| it.is_ascii_punctuation()).to_ascii_lowercase();
        let Some(prefix) = id_prefix(&word) else { return Ok(false) };
        for annex in self.txn.browse::<Pool>(&Index::Pools)? {
            if let Some((Annex::IdPrefix, known)) = Annex::of(&annex) {
                let meant = Key::Id(word.replacen(prefix, known, 1).into());
                if known == prefix || self.txn.snapshot.get(&meant)?.is_some() {
                    return Ok(true);
                }
            }
        }
        Ok(false)
    }

    pub(super) fn sling(&mut self, target: &Token, text: &str) -> Decided {
        match self.sling_target(target) {
            SlingTarget::Session(target) => self.sling_to_session(&target, text),
            SlingTarget::Template(target) => self.sling_to_template(&target, text),
        }
    }

    /// The namespace in which `gc sling` reads `target`.
    pub(crate) fn sling_target(&self, target: &Token) -> SlingTarget {
        let rig = self.rig.as_ref().map(RigName::as_str);
        SlingTarget::of(&self.txn.config, &surface::SLING_DIALECT, target, rig)
    }

    fn sling_to_session(&mut self, target: &Token, text: &str) -> Decided {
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

    /// Makes `owner` the item's assignee, and removes its route. If the owner changes, the item
    /// goes back to `open`, because the new owner has not claimed it yet.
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

    fn sling_to_template(&mut self, target: &Token, text: &str) -> Decided {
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
        // An import can leave an item waiting for something that it did not bring, or for itself.
        for blocker in Vec::from_iter(work.open_blockers().cloned()) {
            let stored = self.txn.by_id::<Work>(blocker.token())?;
            if stored.is_none_or(|blocker| !blocker.is_unfinished()) {
                work.waiting_for.remove(&blocker);
            } else if cycle::leads_to(self.txn.snapshot, &blocker, &work.id)? {
                work.waiting_for.remove(&blocker);
                work.blocked_by.remove(&blocker);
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
        if let Some(owner) = self.txn.exact_owner(&finished)? {
            self.credit(&owner)?;
        }
        // To finish an item is progress, even for a session that has not claimed it.
        if let Some(caller) = self.caller_bead()? {
            self.reset_pace(&Lineage::of(&caller))?;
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

    /// Finishing an item shows that the run works, so the owner's failures and its lineage's short
    /// runs are forgotten. If the owner is an ephemeral, so are the failures of its agent config.
    fn credit(&mut self, owner: &Arc<Bead>) -> Result<(), Error> {
        let Phase::Running(running) = owner.phase() else { return Ok(()) };
        self.reset_pace(&Lineage::of(owner))?;
        if owner.origin == Origin::Ephemeral {
            self.txn.edit_pool(&owner.template, Pool::succeed)?;
        }
        self.txn.edit_bead(owner, None, |bead| *bead = running.credit_finished_work())?;
        Ok(())
    }

    fn publish(&mut self, work: Work, reason: Reason) -> Decided {
        self.txn.note(Event::new(work.id.token(), reason));
        Ok(Outcome::Work(self.store_and_announce(work)?))
    }

    /// Stores `work`. If it has changed and is actionable, that ends any rest of its owner, or of
    /// the pool that it is routed to.
    pub(crate) fn store_and_announce(&mut self, work: Work) -> Result<Arc<Work>, Error> {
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

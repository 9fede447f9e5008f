//! Carries out what is asked of the tracker. Owners and routes go through the session model's own
//! commands, so they are resolved, and wake or raise demand, like any others.

use alloc::{format, string::String, sync::Arc};

use super::Board;
use crate::{
    base::{
        error::{Code, Error},
        names::{AgentId, HUMAN, WorkId, serial_of},
        phrase::{list, word},
    },
    checkout::{Branch, Landing},
    city::{DetailKey, News},
    session::{
        command::{
            Command, Decided, Invocation, Outcome, Placement, checked_key, checked_text, invalid,
        },
        records::work::{Work, WorkStatus},
        store::Key,
    },
    tracker::{Edit, FAILED, Link, Status, Tracked},
    workflow::Change,
};

impl Board<'_, '_> {
    /// The item that `change` is about, as it is once that is made.
    pub(in crate::city) fn make(&mut self, change: &Change, invocation: &Invocation) -> Decided {
        let id = match change {
            Change::Create(id, edit) => self.create(id.as_ref(), edit, invocation)?,
            Change::Update(id, edit) => {
                self.update(id, edit)?;
                let parts = edit.parts();
                if !parts.is_empty() && self.as_stored(id)? != self.find(id)? {
                    self.tell(id, News::Updated(list(parts)));
                }
                id.clone()
            }
            Change::Delete(id) => {
                let work = self.desk.work(id)?;
                self.delete(id)?;
                return Ok(Outcome::Work(work));
            }
            Change::Sling(slinging) => self.sling(slinging)?,
            Change::Pour(casting) => self.pour(casting, None, None)?,
            Change::Cancel(id) => self.cancel(id)?,
            Change::Release(id) => self.release(id)?,
        };
        self.settle()?;
        Ok(Outcome::Work(self.desk.work(&id)?))
    }

    fn create(
        &mut self,
        id: Option<&WorkId>,
        edit: &Edit,
        invocation: &Invocation,
    ) -> Decided<WorkId> {
        let title = edit.title.as_deref().unwrap_or_default();
        let work = match (id, edit.parent.as_ref().and_then(Option::as_ref)) {
            // It is the session model's creation that a key makes safe to repeat.
            _ if invocation.idempotency.is_some() => {
                work_of(self.desk.run_as_invoked(invocation)?)?
            }
            (Some(id), _) => {
                self.check_free(id)?;
                self.store_new(id.clone(), title)?
            }
            (None, Some(parent)) => {
                let id = self.next_child(parent)?;
                self.store_new(id, title)?
            }
            (None, None) => {
                let work = self.desk.new_work(title)?;
                self.desk.txn.put(work)?
            }
        };
        if self.as_stored(&work.id)?.is_none() {
            let author = self.author(edit)?;
            self.edit_card(&work.id, |card| card.created_by = author)?;
            self.update(&work.id, edit)?;
        }
        Ok(work.id.clone())
    }

    pub(super) fn store_new(&mut self, id: WorkId, title: &str) -> Result<Arc<Work>, Error> {
        let work = self.desk.new_work_as(id, title)?;
        self.desk.txn.put(work)
    }

    fn check_free(&mut self, id: &WorkId) -> Result<(), Error> {
        checked_key("ID", id.as_str())?;
        let is_allowed = |letter: char| letter.is_ascii_alphanumeric() || "-_.".contains(letter);
        let is_serial = serial_of(id.as_str()).is_some();
        if is_serial || id.as_str().starts_with('-') || !id.as_str().chars().all(is_allowed) {
            let hint = "use letters, digits, `-`, `_` and `.`; `gc-` and a number is ours to give";
            return Err(invalid(format!("`{id}` cannot be the ID of a new item"), hint));
        }
        match self.desk.txn.record(Key::Id(id.token()))? {
            Some(_) => Err(invalid(format!("the ID {id} is taken, or has been"), "choose another")),
            None => Ok(()),
        }
    }

    /// `PARENT.1` and so on. No number is ever freed, so the first free one is found by halving.
    pub(super) fn next_child(&mut self, parent: &WorkId) -> Result<WorkId, Error> {
        self.desk.work(parent)?;
        let child = |number: u64| WorkId::from(format!("{parent}.{number}"));
        let mut is_taken = |number| {
            Ok::<_, Error>(self.desk.txn.record(Key::Id(child(number).token()))?.is_some())
        };
        let (mut taken, mut free) = (0, 1);
        while is_taken(free)? {
            (taken, free) = (free, free * 2);
        }
        while free - taken > 1 {
            let middle = taken.midpoint(free);
            if is_taken(middle)? { taken = middle } else { free = middle }
        }
        Ok(child(free))
    }

    fn author(&mut self, edit: &Edit) -> Result<String, Error> {
        let caller = self.desk.caller_bead()?.map(|bead| bead.handle().into());
        Ok(caller.or_else(|| edit.actor.clone()).unwrap_or_else(|| HUMAN.into()))
    }

    pub(super) fn update(&mut self, id: &WorkId, edit: &Edit) -> Decided<()> {
        let (before, author, now) = (self.item(id)?, self.author(edit)?, self.now());
        self.retitle(&before, edit)?;
        self.edit_card(id, |card| edit.write_on(card, &author, now))??;
        self.relink(id, edit)?;
        for dependent in &edit.blocked {
            let mut wait = Edit::default();
            wait.added_links.push((id.clone(), Link::Blocks));
            self.update(dependent, &wait)?;
        }
        if edit.status.is_some_and(|status| status != Status::Closed)
            && !before.work.is_unfinished()
        {
            self.reopen(id)?;
        }
        self.place(id, &edit.placement)?;
        match edit.status {
            Some(Status::Closed) => return self.close(id, edit),
            Some(status) => self.set_status(id, status, edit)?,
            None => {}
        }
        // Work in progress keeps its owner running, so an item that comes to wait must be open.
        let after = self.item(id)?;
        let has_new_blocker =
            after.work.open_blockers().any(|it| !before.work.waiting_for.contains(it));
        if after.work.status == WorkStatus::InProgress
            && (has_new_blocker || after.card.defer_until.is_some())
        {
            self.edit_work(id, |work| work.status = WorkStatus::Open)?;
        }
        if edit.claims || (edit.takes_up() && self.desk.caller.is_some()) {
            self.claim(id, edit)?;
        }
        Ok(())
    }

    fn retitle(&mut self, item: &Tracked, edit: &Edit) -> Result<(), Error> {
        let (id, former) = (&item.work.id, &item.work.title);
        if let Some(title) = edit.title.as_ref().filter(|title| *title != former) {
            let title = checked_text("title", title)?;
            self.edit_card(id, |card| _ = card.first_title.get_or_insert_with(|| former.clone()))?;
            self.edit_work(id, |work| work.title = title)?;
        }
        match edit.description.as_deref() {
            None => Ok(()),
            Some(blank) if blank.trim().is_empty() => {
                self.edit_work(id, |it| it.description.clear())
            }
            Some(text) => {
                let text = checked_text("description", text)?;
                self.edit_work(id, |work| work.description = text)
            }
        }
    }

    /// The owner stays only if it can still be given work. Otherwise the route counts again.
    fn reopen(&mut self, id: &WorkId) -> Result<(), Error> {
        self.check_not_landing(id)?;
        let work = self.desk.work(id)?;
        let owner = self.desk.txn.exact_owner(&work)?.filter(|owner| owner.is_receptive());
        self.edit_work(id, |work| {
            (work.status, work.assignee) = (WorkStatus::Open, owner.map(|owner| owner.id.token()));
        })?;
        self.settle()
    }

    pub(super) fn check_not_landing(&mut self, id: &WorkId) -> Result<(), Error> {
        let key = DetailKey::Branch(id.clone());
        let branch = self.view.get::<Branch>(&key)?;
        self.commit.expected.push((key.clone(), self.view.details.detail(&key)?));
        if branch.is_some_and(|branch| matches!(branch.landing, Landing::Pending(_))) {
            let hint =
                format!("wait for that, or run `gc work land {} --abandon`", word(id.as_str()));
            return Err(invalid(format!("{id} is landing"), hint));
        }
        Ok(())
    }

    /// The design takes an owner or a route. Given both, the route follows as mere provenance.
    pub(super) fn place(&mut self, id: &WorkId, placement: &Placement) -> Decided<()> {
        let is_given = [&placement.assignee, &placement.routed_to]
            .iter()
            .any(|it| matches!(it, Some(Some(_))));
        if is_given && self.card(id)?.part.as_ref().is_some_and(|part| part.is_control()) {
            let hint = format!("its steps are the work: `gc workflow show {}`", word(id.as_str()));
            return Err(invalid(format!("{id} only stands for other items"), hint).into());
        }
        let owner = Placement { assignee: placement.assignee.clone(), ..Placement::default() };
        let mut routes = Placement { assignee: None, ..placement.clone() };
        let (route_before, origin) =
            (self.desk.work(id)?.routed_to.clone(), self.card(id)?.origin.clone());
        if placement.assignee == Some(None) && routes.routed_to.is_none() {
            routes.routed_to = origin.map(|pool| Some(pool.token()));
        }
        for part in [owner, routes].into_iter().filter(|part| *part != Placement::default()) {
            let is_closed = !self.desk.work(id)?.is_unfinished();
            let gives_nothing = matches!(part.assignee, None | Some(None))
                && matches!(part.routed_to, None | Some(None))
                && matches!(part.execution_routed_to, None | Some(None));
            // Scripts tidy an item up after they have closed it.
            if is_closed && gives_nothing {
                self.edit_work(id, |work| {
                    work.assignee.take_if(|_| part.assignee.is_some());
                    work.routed_to.take_if(|_| part.routed_to.is_some());
                    work.execution_routed_to.take_if(|_| part.execution_routed_to.is_some());
                })?;
                continue;
            } else if is_closed {
                let hint = "reopen it in the same command, with the status `open`";
                return Err(invalid(format!("work item {id} is closed"), hint).into());
            }
            self.desk.run(&Command::PlaceWork(id.clone(), part))?;
            self.unsettled.insert(id.clone());
        }
        if placement.assignee.is_some() || placement.routed_to.is_some() {
            self.note_origin(id, route_before.filter(|_| placement.assignee.is_some()))?;
        }
        Ok(())
    }

    /// Gas City's workers hand an item to a named session with that session's own config as its route.
    /// The session can take nothing from that queue, so what it gives back must go where it came from.
    fn note_origin(&mut self, id: &WorkId, route_before: Option<AgentId>) -> Result<(), Error> {
        let work = self.desk.work(id)?;
        let owner = self.desk.txn.exact_owner(&work)?.filter(|owner| owner.identity().is_some());
        let is_routed_to_owner =
            owner.is_some_and(|it| work.routed_to.as_ref() == Some(&it.template));
        let config = self.desk.txn.config.clone();
        let origin = route_before
            .filter(|it| work.routed_to.as_ref() != Some(it) && config.template(it).is_some());
        self.edit_card(id, |card| {
            card.origin = origin.or(card.origin.take()).filter(|_| is_routed_to_owner)
        })
    }

    fn set_status(&mut self, id: &WorkId, status: Status, edit: &Edit) -> Result<(), Error> {
        let is_owned = self.desk.work(id)?.assignee.is_some();
        let is_marked = !matches!(status, Status::Open | Status::InProgress);
        self.edit_card(id, |card| {
            card.mark = is_marked.then_some(status);
            card.is_template &= is_marked;
            if !is_marked && edit.defer_until.is_none() {
                card.defer_until = None;
            }
        })?;
        // A session that takes an item up must claim it, and so finds it still open.
        let is_begun = match status {
            Status::InProgress => is_owned || self.desk.caller.is_none(),
            Status::Hooked => is_owned,
            _ => false,
        };
        self.settle()?;
        let work = self.desk.work(id)?;
        if is_begun && !(work.is_actionable() || work.is_claimable()) {
            let message = format!("work item {id} waits for {}", list(&work.waiting_for));
            return Err(invalid(message, "it can be begun once that is over"));
        }
        let begun = if is_begun { WorkStatus::InProgress } else { WorkStatus::Open };
        self.edit_work(id, |work| work.status = begun)
    }

    fn claim(&mut self, id: &WorkId, edit: &Edit) -> Decided<()> {
        // No controller may have run since its time came.
        if self.card(id)?.defer_until.is_some_and(|time| time <= self.now()) {
            self.end_deferral(id)?;
        }
        self.settle()?;
        let claim = Command::Claim(id.clone());
        match edit.actor.as_deref().filter(|_| self.desk.caller.is_none()) {
            Some(actor) => self.desk.run(&Command::For(actor.into(), claim.into()))?,
            None => self.desk.run(&claim)?,
        };
        Ok(())
    }

    fn close(&mut self, id: &WorkId, edit: &Edit) -> Decided<()> {
        let item = self.item(id)?;
        if !item.work.is_unfinished() {
            return Ok(());
        }
        if edit.is_careful {
            self.check_closable(&item)?;
        }
        if edit.fails {
            self.report(id, FAILED)?;
        }
        if let Some(reason) = edit.close_reason.as_ref().filter(|it| !it.trim().is_empty()) {
            self.give_reason(id, reason)?;
        }
        self.desk.run(&Command::Finish(id.clone()))?;
        Ok(())
    }

    pub(in crate::city) fn give_reason(&mut self, id: &WorkId, reason: &str) -> Result<(), Error> {
        let reason = checked_text("reason", reason)?;
        self.tell(id, News::CloseReason(reason.clone()));
        self.edit_card(id, |card| card.close_reason = reason)
    }

    /// What only stands for other steps passes when they have, and not because someone says so.
    pub(in crate::city) fn check_is_agents_to_close(&mut self, id: &WorkId) -> Result<(), Error> {
        let stored = self.as_stored(id)?.filter(|item| item.work.is_unfinished());
        let part = stored.as_ref().and_then(|item| item.card.part.as_ref());
        let Some(part) = part.filter(|part| part.is_driven && part.is_control()) else {
            return Ok(());
        };
        let hint = match part.repetition().and_then(|it| it.attempts.last()) {
            Some(attempt) => format!("close its attempt, {attempt}"),
            None => format!("see `gc workflow show {}`", word(id.as_str())),
        };
        let hint = format!("{hint}; `gc bd close --force` passes it all the same");
        Err(invalid(format!("{id} is closed by its workflow"), hint))
    }

    fn check_closable(&mut self, item: &Tracked) -> Result<(), Error> {
        let id = &item.work.id;
        let refusal = |fault: String| Err(invalid(fault, "finish those first, or add `--force`"));
        self.check_is_agents_to_close(id)?;
        if item.work.open_blockers().next().is_some() {
            return refusal(format!("{id} is blocked by {}", list(item.work.open_blockers())));
        }
        if let Some(member) = self.open_member(item)? {
            return refusal(format!("the convoy {id} has open members, such as {member}"));
        }
        if item.card.kind() == "epic" {
            let mut children = self.dependents(id, false)?;
            children.retain(|child| child.card.links.get(id) == Some(&Link::Parent));
            if !children.is_empty() {
                let ids = list(children.iter().map(|child| &child.work.id));
                return refusal(format!("the epic {id} has open children: {ids}"));
            }
        }
        Ok(())
    }
}

fn work_of(outcome: Outcome) -> Result<Arc<Work>, Error> {
    match outcome {
        Outcome::Work(work) => Ok(work),
        _ => {
            let message = "this key was used for a request that created no work item";
            Err(Error::new(Code::IdempotencyMismatch, message, "give this one a new key"))
        }
    }
}

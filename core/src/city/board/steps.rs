//! What follows in a workflow, or in a convoy, from a change to one of its items. It is done in the
//! commit of that change, and so exactly once.

use alloc::{collections::BTreeSet, format, string::String, vec::Vec};

use serde::de::IgnoredAny;

use super::Board;
use crate::{
    base::{
        error::{Code, Error},
        names::WorkId,
        phrase::{list, word},
    },
    checkout::{Branch, Landing},
    city::{DetailKey, News},
    session::{
        command::{Command, Decided, Halt, invalid},
        records::{
            journal::{Event, Reason},
            restraint::Restraint,
            work::{Work, WorkStatus},
        },
        store::ALL,
    },
    tracker::{
        CANCELLED, Card, Edit, FAILED, Judge, Link, Listing, OUTCOME, PASSED, Part, Repetition,
        Role, SKIPPED, Status, Tracked,
    },
    workflow::{CONTINUATION_GROUP, FAILED_LABEL, MOLECULE_ID, WORKFLOW_ID},
};

const FAILURE_CLASS: &str = "gc.failure_class";
const OUTPUT: &str = "gc.output_json";

/// What is made of one attempt.
enum Verdict {
    Pass,
    /// It has failed for this reason, and another may do better.
    Again(String),
    /// It has failed for this reason, for good.
    Fail(String),
}

impl Board<'_, '_> {
    /// Moves an unfinished step on, if nobody else has to.
    pub(super) fn advance(
        &mut self,
        item: &Tracked,
        stored: Option<&Tracked>,
    ) -> Result<(), Error> {
        let (Some(part), id) = (&item.card.part, &item.work.id) else { return Ok(()) };
        if part.is_driven && !part.is_root() && item.work.is_under(Restraint::Failure) {
            return self.close_as(id, SKIPPED, "a step that it needs has not passed");
        }
        let is_claimed = item.work.status == WorkStatus::InProgress
            && stored.is_some_and(|stored| stored.work.assignee.is_none());
        match &part.role {
            Role::Join if item.is_due() => self.close_as(id, PASSED, ""),
            Role::Repeat(it @ Repetition { judge: Judge::Outcome(_), .. }) if item.is_due() => {
                let attempt = it.attempts.last().map(|last| self.find(last)).transpose()?.flatten();
                self.conclude(
                    item,
                    attempt.map_or(Verdict::Again("it was deleted".into()), |it| judge(&it.card)),
                )
            }
            Role::Task | Role::Attempt(_) if is_claimed => self.keep_group_together(item, part),
            _ => Ok(()),
        }
    }

    /// Takes the verdict of the check on `attempt`, unless its step has moved on meanwhile.
    pub(in crate::city) fn conclude_check(
        &mut self,
        id: &WorkId,
        attempt: &WorkId,
        result: Result<(), String>,
    ) -> Result<(), Error> {
        let Some(step) = self.find(id)?.filter(Tracked::is_due) else { return Ok(()) };
        if step.card.part.as_ref().and_then(Part::repetition).and_then(|it| it.attempts.last())
            != Some(attempt)
        {
            return Ok(());
        }
        self.note_obstacle(id, None)?;
        self.conclude(
            &step,
            result.map_or_else(
                |why| Verdict::Again(format!("its check failed: {why}")),
                |()| Verdict::Pass,
            ),
        )
    }

    pub(in crate::city) fn note_obstacle(
        &mut self,
        id: &WorkId,
        obstacle: Option<String>,
    ) -> Result<(), Error> {
        self.edit_repetition(id, |repetition| repetition.obstacle = obstacle)
    }

    fn edit_repetition(
        &mut self,
        id: &WorkId,
        edit: impl FnOnce(&mut Repetition),
    ) -> Result<(), Error> {
        self.edit_card(id, |card| {
            if let Some(Part { role: Role::Repeat(repetition), .. }) = &mut card.part {
                edit(repetition);
            }
        })
    }

    fn conclude(&mut self, step: &Tracked, verdict: Verdict) -> Result<(), Error> {
        let id = &step.work.id;
        let Some(repetition) = step.card.part.as_ref().and_then(Part::repetition) else {
            return Ok(());
        };
        let (count, Some(last)) = (repetition.attempts.len(), repetition.attempts.last()) else {
            return Ok(());
        };
        if !matches!(verdict, Verdict::Pass) {
            self.abandon_branch(last)?;
        }
        match verdict {
            Verdict::Pass => {
                let output = self.card(last)?.metadata.get(OUTPUT).cloned();
                self.edit_card(id, |card| {
                    card.metadata.extend(output.map(|it| (OUTPUT.into(), it)))
                })?;
                self.close_as(id, PASSED, "")
            }
            Verdict::Again(why) if count < repetition.most as usize => {
                let note = format!("The attempt before, {last}, has not passed: {why}");
                let attempt = self.add_attempt(id, Some(note))?;
                let (assignee, route) = (repetition.assignee.clone(), repetition.route.clone());
                // An owner that has gone must not undo the close. The controller reports it.
                self.desk.txn.note(Event::new(
                    attempt.token(),
                    match (&assignee, &route) {
                        (Some(owner), _) => Reason::Assigned(owner.clone()),
                        (None, route) => route.clone().map_or(Reason::Unrouted, Reason::Routed),
                    },
                ));
                self.edit_work(&attempt, |work| (work.assignee, work.routed_to) = (assignee, route))
            }
            Verdict::Again(why) => {
                let outcome =
                    if repetition.judge == Judge::Outcome(true) { PASSED } else { FAILED };
                self.close_as(
                    id,
                    outcome,
                    &format!("none of {count} attempts has passed; of the last, {why}"),
                )
            }
            Verdict::Fail(why) => self.close_as(id, FAILED, &why),
        }
    }

    /// What an attempt that has not passed has committed stays on its branch, and does not land.
    fn abandon_branch(&mut self, attempt: &WorkId) -> Result<(), Error> {
        let stored = self.view.get::<Branch>(&DetailKey::Branch(attempt.clone()))?;
        if let Some(branch) = stored.filter(|branch| branch.landing == Landing::Unasked) {
            self.tell(attempt, News::Landing(Landing::Abandoned));
            self.commit.replace(
                Some(&branch),
                Branch { landing: Landing::Abandoned, ..Branch::clone(&branch) },
            );
        }
        Ok(())
    }

    /// Makes the step's next attempt, which is a copy of it, and has the step wait for that.
    pub(super) fn add_attempt(
        &mut self,
        id: &WorkId,
        note: Option<String>,
    ) -> Result<WorkId, Error> {
        let Tracked { work, card } = self.item(id)?;
        let Some(part) = card.part.clone() else { return Ok(id.clone()) };
        let earlier = part.repetition().map(|it| it.attempts.clone()).unwrap_or_default();
        let attempt = self.next_child(id)?;
        earlier.iter().try_for_each(|earlier| self.unlink(id, earlier))?;
        let step = self.desk.work(id)?;
        self.desk.txn.note(Event::new(attempt.token(), Reason::WorkCreated));
        self.desk.txn.put(Work {
            id: attempt.clone(),
            created_at: work.created_at,
            ..Work::clone(&step)
        })?;
        self.edit_card(&attempt, |own| {
            own.set_kind(card.kind());
            (own.priority, own.labels, own.is_ephemeral) =
                (card.priority, card.labels.clone(), card.is_ephemeral);
            own.metadata.clone_from(&card.metadata);
            own.metadata.insert("gc.attempt".into(), (earlier.len() + 1).into());
            own.notes = Vec::from_iter([card.notes.clone()].into_iter().chain(note))
                .join("\n")
                .trim()
                .into();
            own.part = Some(Part { role: Role::Attempt(id.clone()), ..part.clone() });
        })?;
        self.edit_repetition(id, |repetition| repetition.attempts.push(attempt.clone()))?;
        self.edit_work(id, |work| {
            work.blocked_by.insert(attempt.clone());
            work.waiting_for.insert(attempt.clone());
        })?;
        self.new_steps.entry(part.root).or_default().insert(attempt.clone());
        self.note_arrivals(&attempt)?;
        self.note_arrivals(id)?;
        Ok(attempt)
    }

    fn keep_group_together(&mut self, item: &Tracked, part: &Part) -> Result<(), Error> {
        let group = item.card.text_of(CONTINUATION_GROUP).filter(|group| !group.is_empty());
        let (Some(owner), Some(_)) = (&item.work.assignee, &group) else { return Ok(()) };
        for step in self.steps(&part.root, &[false])? {
            let is_free = step.work.assignee.is_none() && !step.card.is_never_work();
            if is_free && step.card.text_of(CONTINUATION_GROUP) == group {
                self.desk
                    .txn
                    .note(Event::new(step.work.id.token(), Reason::Assigned(owner.clone())));
                self.edit_work(&step.work.id, |work| work.assignee = Some(owner.clone()))?;
            }
        }
        Ok(())
    }

    /// Ends what was there only for `item`, which has just been closed.
    pub(super) fn follow_close(&mut self, item: &Tracked) -> Result<(), Error> {
        let id = &item.work.id;
        // In version 2 a step may close the item that its workflow is about, and later steps still run.
        if let Some(root) = self.workflow_on(id, MOLECULE_ID)? {
            self.close_as(&root, PASSED, &format!("{id} is closed"))?;
        }
        let Some(part) = &item.card.part else { return Ok(()) };
        self.wholes.insert(part.root.clone());
        let rest = match &part.role {
            Role::Root(_) => {
                self.steps(id, &[false])?.iter().map(|it| it.work.id.clone()).collect()
            }
            Role::Repeat(repetition) => Vec::from_iter(repetition.attempts.last().cloned()),
            _ => Vec::new(),
        };
        rest.iter().try_for_each(|rest| self.close_as(rest, SKIPPED, &format!("{id} has ended")))
    }

    /// Closes a root whose steps have all ended, or a convoy whose members have.
    pub(super) fn close_if_complete(&mut self, id: &WorkId) -> Result<(), Error> {
        let Some(whole) = self.find(id)?.filter(|it| it.work.is_unfinished()) else {
            return Ok(());
        };
        match &whole.card.part {
            Some(Part { role: Role::Root(source), is_driven, .. })
                if !self.has_open_step(id)? =>
            {
                self.close_root(id, source.as_ref().filter(|_| *is_driven))
            }
            None if whole.card.kind() == "convoy"
                && !whole.card.labels.contains("owned")
                && self.open_member(&whole)?.is_none() =>
            {
                self.close_as(id, PASSED, "all of its members are closed")?;
                self.tell_of_convoy(&whole)
            }
            _ => Ok(()),
        }
    }

    /// The commit is guarded on the step that is found. So of two commits that each close one of the
    /// last two steps, the later sees what the earlier has done.
    fn has_open_step(&mut self, root: &WorkId) -> Result<bool, Error> {
        for limit in [2, ALL] {
            let stored = self.view.listed(&Listing::Steps(root.clone(), false), limit)?;
            let new = self.new_steps.get(root).cloned().unwrap_or_default();
            for id in stored.iter().map(|work| &work.id).chain(&new) {
                if self.desk.txn.by_id::<Work>(id.token())?.is_some_and(|it| it.is_unfinished()) {
                    return Ok(true);
                }
            }
        }
        Ok(false)
    }

    /// The steps and attempts under `root`, among the unfinished or the closed ones or both.
    pub(super) fn steps(&mut self, root: &WorkId, parts: &[bool]) -> Result<Vec<Tracked>, Error> {
        let mut ids = self.new_steps.get(root).cloned().unwrap_or_default();
        for is_closed in BTreeSet::from_iter([false].iter().chain(parts)) {
            let stored = self.view.listed(&Listing::Steps(root.clone(), *is_closed), ALL)?;
            ids.extend(stored.iter().map(|work| work.id.clone()));
        }
        let mut steps = Vec::new();
        for id in ids {
            steps.extend(self.find(&id)?.filter(|it| parts.contains(&!it.work.is_unfinished())));
        }
        Ok(steps)
    }

    /// A workflow that passes closes its item, unless a step has given that to someone.
    fn close_root(&mut self, root: &WorkId, source: Option<&WorkId>) -> Result<(), Error> {
        let mut failed = self.steps(root, &[true])?;
        let is_attempt =
            |it: &Tracked| matches!(it.card.part, Some(Part { role: Role::Attempt(_), .. }));
        failed.retain(|step| step.has_failed() && !is_attempt(step));
        if !failed.is_empty() {
            failed.sort_by_key(|step| step.card.text_of(OUTCOME).is_some_and(|it| it == SKIPPED));
            let Tracked { work, card } = &failed[0];
            let why =
                [work.id.as_str(), &card.close_reason].into_iter().filter(|it| !it.is_empty());
            self.edit_card(root, |card| card.labels.insert(FAILED_LABEL.into()))?;
            return self.close_as(
                root,
                FAILED,
                &format!("it has failed at {}", Vec::from_iter(why).join(": ")),
            );
        }
        self.close_as(root, PASSED, "")?;
        let source = source.map(|source| self.find(source)).transpose()?.flatten();
        match source.filter(|it| it.work.assignee.is_none() && it.work.routed_to.is_none()) {
            Some(source) => {
                self.close_as(&source.work.id, PASSED, &format!("its workflow {root} has passed"))
            }
            None => Ok(()),
        }
    }

    /// The first member of a convoy that is unfinished.
    pub(super) fn open_member(&mut self, convoy: &Tracked) -> Result<Option<WorkId>, Error> {
        for member in convoy.card.linked_by(Link::Tracks).filter(|_| convoy.card.kind() == "convoy")
        {
            if self.desk.txn.by_id::<Work>(member.token())?.is_some_and(|it| it.is_unfinished()) {
                return Ok(Some(member.clone()));
            }
        }
        Ok(None)
    }

    /// An address that leads nowhere any more does not keep the last member from being closed.
    fn tell_of_convoy(&mut self, convoy: &Tracked) -> Result<(), Error> {
        let Some(to) = convoy.card.text_of("convoy.notify") else { return Ok(()) };
        let subject = Some(format!("Convoy {} is complete", convoy.work.id));
        let body = format!(
            "{}: {}",
            convoy.work.title,
            list(convoy.card.linked_by(Link::Tracks).take(100))
        );
        let mail = Command::SendMail { to: to.into(), subject, body, notify: false };
        match self.in_rig(convoy.work.rig.clone(), |board| board.desk.run(&mail)) {
            Err(Halt::Refused(error)) if error.code == Code::StoreFailed => Err(error),
            _ => Ok(()),
        }
    }

    /// Closes an unfinished item that no agent closes. Whoever is in the middle of it loses it.
    pub(in crate::city) fn close_as(
        &mut self,
        id: &WorkId,
        outcome: &str,
        reason: &str,
    ) -> Result<(), Error> {
        if self.find(id)?.is_none_or(|item| !item.work.is_unfinished()) {
            return Ok(());
        }
        self.desk.txn.note(Event::new(id.token(), Reason::Finished));
        if !reason.is_empty() {
            self.give_reason(id, &reason[..reason.floor_char_boundary(4096)])?;
        }
        self.edit_card(id, |card| card.metadata.insert(OUTCOME.into(), outcome.into()))?;
        self.edit_work(id, |work| (work.status, work.assignee) = (WorkStatus::Closed, None))
    }

    /// Gives an item the outcome that `gc work close` implies. A plain close of a step is a pass.
    pub(in crate::city) fn report(&mut self, id: &WorkId, outcome: &str) -> Result<(), Error> {
        self.edit_card(id, |card| {
            let is_attempt = matches!(card.part, Some(Part { role: Role::Attempt(_), .. }));
            if outcome == FAILED || (card.part.is_some() && !card.metadata.contains_key(OUTCOME)) {
                card.metadata.insert(OUTCOME.into(), outcome.into());
            }
            if outcome == FAILED && is_attempt {
                card.metadata.entry(FAILURE_CLASS.into()).or_insert_with(|| "transient".into());
            }
        })
    }

    /// Ends a workflow. One that has failed already is taken off the attention list.
    pub(super) fn cancel(&mut self, id: &WorkId) -> Result<WorkId, Error> {
        let item = self.item(id)?;
        let root = match (&item.card.part, item.card.workflow()) {
            (Some(part), _) if part.is_root() => id.clone(),
            (_, Some(root)) => root,
            (Some(part), None) => {
                let hint = format!("its root is {}", word(part.root.as_str()));
                return Err(invalid(format!("{id} is only a step of a workflow"), hint));
            }
            (None, None) => {
                return Err(invalid(format!("{id} has no workflow"), "see `gc workflow list`"));
            }
        };
        self.call_off(&root)?;
        Ok(if self.find(&root)?.is_some() { root } else { id.clone() })
    }

    fn call_off(&mut self, root: &WorkId) -> Result<(), Error> {
        if self.find(root)?.is_some_and(|it| it.card.part.as_ref().is_some_and(Part::is_root)) {
            self.edit_card(root, |card| card.labels.remove(FAILED_LABEL))?;
            self.close_as(root, CANCELLED, "it has been cancelled")?;
        }
        Ok(())
    }

    pub(super) fn end_workflows_on(&mut self, id: &WorkId) -> Result<(), Error> {
        for key in [WORKFLOW_ID, MOLECULE_ID] {
            let root = self.card(id)?.text_of(key);
            root.iter().try_for_each(|root| self.call_off(&root.as_str().into()))?;
            self.edit_card(id, |card| card.metadata.remove(key))?;
        }
        Ok(())
    }

    pub(super) fn release(&mut self, id: &WorkId) -> Decided<WorkId> {
        self.item(id)?;
        self.end_workflows_on(id)?;
        let mut edit = Edit::default();
        (edit.status, edit.placement.assignee) = (Some(Status::Open), Some(None));
        self.update(id, &edit)?;
        Ok(id.clone())
    }
}

/// A failure is final unless its class says that it may pass, or is one that is not known.
fn judge(attempt: &Card) -> Verdict {
    let needs_output = attempt.text_of("gc.output_json_required").is_some_and(|it| it == "true");
    let has_output =
        attempt.text_of(OUTPUT).is_some_and(|it| serde_json::from_str::<IgnoredAny>(&it).is_ok());
    let reason = attempt.text_of("gc.failure_reason").or(Some(attempt.close_reason.clone()));
    let why = reason
        .filter(|it| !it.is_empty())
        .unwrap_or_else(|| "its agent says that it has failed".into());
    match attempt.text_of(OUTCOME).as_deref() {
        Some(PASSED) if needs_output && !has_output => {
            Verdict::Again(format!("it has no JSON under {OUTPUT}"))
        }
        Some(PASSED) => Verdict::Pass,
        Some(FAILED) => match attempt.text_of(FAILURE_CLASS).as_deref() {
            None | Some("" | "hard") => Verdict::Fail(why),
            Some(_) => Verdict::Again(why),
        },
        _ => Verdict::Again(format!("it was closed without `pass` or `fail` under {OUTCOME}")),
    }
}

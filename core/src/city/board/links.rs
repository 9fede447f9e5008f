//! Adds and removes dependencies, and deletes items.

use alloc::{collections::BTreeSet, format, string::String, vec::Vec};

use super::Board;
use crate::{
    base::{error::Error, names::WorkId, phrase::word},
    city::News,
    session::{
        command::invalid,
        records::{
            restraint::Restraint,
            work::{Work, WorkStatus},
        },
    },
    tracker::{Card, Edit, Link},
};

impl Board<'_, '_> {
    pub(super) fn relink(&mut self, id: &WorkId, edit: &Edit) -> Result<(), Error> {
        for target in &edit.removed_links {
            self.unlink(id, target)?;
        }
        if let Some(parent) = &edit.parent {
            self.edit_card(id, |card| card.links.retain(|_, link| *link != Link::Parent))?;
            parent.iter().try_for_each(|parent| self.link(id, parent, Link::Parent))?;
        }
        edit.added_links.iter().try_for_each(|(target, link)| self.link(id, target, *link))
    }

    pub(super) fn link(&mut self, id: &WorkId, target: &WorkId, link: Link) -> Result<(), Error> {
        let other = self.item(target)?;
        let can_wait = matches!(link, Link::Blocks | Link::Parent);
        // Nothing depends on a new item yet, so it is on no cycle.
        let may_be_needed = self.as_stored(id)?.is_some();
        if id == target || (can_wait && may_be_needed && self.leads_to(target, id)?) {
            let message = format!("{id} cannot depend on {target}, since that would make a cycle");
            return Err(invalid(
                message,
                format!("see what {target} depends on: `gc work show {}`", word(target.as_str())),
            ));
        }
        if link == Link::Blocks {
            let is_open = other.work.is_unfinished();
            return self.edit_work(id, |work| {
                work.blocked_by.insert(target.clone());
                work.waiting_for.extend(is_open.then(|| target.clone()));
                work.waiting_for.extend(other.has_failed().then(|| Restraint::Failure.entry()));
            });
        }
        let card = self.card(id)?;
        let present = match link {
            Link::Parent => card.parent().filter(|parent| *parent != target).map(|it| (it, link)),
            _ => card
                .links
                .get_key_value(target)
                .map(|(it, own)| (it, *own))
                .filter(|it| it.1 != link),
        };
        if let Some((other, own)) = present {
            let (item, other_id) = (word(id.as_str()), word(other.as_str()));
            let hint = format!("remove that first: `gc work update {item} --unlink {other_id}`");
            return Err(invalid(format!("{id} has a dependency of type {own} on {other}"), hint));
        }
        self.edit_card(id, |card| _ = card.links.insert(target.clone(), link))
    }

    pub(super) fn unlink(&mut self, id: &WorkId, target: &WorkId) -> Result<(), Error> {
        self.edit_card(id, |card| _ = card.links.remove(target))?;
        self.edit_work(id, |work| {
            work.blocked_by.remove(target);
            work.waiting_for.remove(target);
        })
    }

    /// Whether `from` is `to`, or has it among its blockers and parents, directly or not. The commit is
    /// guarded on each item on the way, so two links that would make a cycle cannot both be stored.
    fn leads_to(&mut self, from: &WorkId, to: &WorkId) -> Result<bool, Error> {
        let (mut unvisited, mut seen) = (Vec::from([from.clone()]), BTreeSet::new());
        while let Some(id) = unvisited.pop() {
            if id == *to {
                return Ok(true);
            }
            if seen.insert(id.clone())
                && let Some(item) = self.find(&id)?
            {
                unvisited.extend(item.work.blocked_by.iter().chain(item.card.parent()).cloned());
            }
        }
        Ok(false)
    }

    /// Leaves a closed record without words, which keeps the ID taken.
    pub(super) fn delete(&mut self, id: &WorkId) -> Result<(), Error> {
        let item = self.item(id)?;
        self.check_not_landing(id)?;
        if item.card.part.as_ref().is_some_and(|part| part.is_root()) {
            for step in self.steps(id, &[false, true])? {
                self.delete(&step.work.id)?;
            }
        }
        self.wholes.extend(item.card.part.as_ref().map(|part| part.root.clone()));
        for are_closed in [false, true] {
            for dependent in self.dependents(id, are_closed)? {
                if dependent.card.links.get(id) == Some(&Link::Tracks) {
                    self.wholes.insert(dependent.work.id.clone());
                }
                self.unlink(&dependent.work.id, id)?;
            }
        }
        let first_title = item.card.first_title.clone().unwrap_or_else(|| item.work.title.clone());
        self.edit_card(id, |card| {
            *card = Card::new(id.clone());
            card.first_title = Some(first_title);
        })?;
        self.tell(id, News::Deleted);
        self.desk.txn.put(Work {
            status: WorkStatus::Closed,
            waiting_for: [Restraint::Deleted.entry()].into(),
            ..Work::new(id.clone(), String::new(), item.work.created_at)
        })?;
        Ok(())
    }
}

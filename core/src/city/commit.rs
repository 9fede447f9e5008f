//! Commits that span both families of records.

use alloc::{collections::BTreeSet, sync::Arc, vec::Vec};

use serde::{Deserialize, Serialize};

use super::{Bulletin, CityEvent, CityView, Detail, DetailKey, Detailed, Details, News};
use crate::{
    base::{
        names::{Token, WorkId},
        time::Timestamp,
    },
    session::{
        config::Oversight,
        records::{bead::Bead, work::Work},
        store::{Commit, Record, Unreadable, Verdict, Write},
    },
    tracker::{Defeat, Ground, Item},
};

/// One atomic write to both families of records, conditional on what its decision read.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct CityCommit {
    /// The guards, writes and events of the session model.
    pub sessions: Commit,
    /// The changes to details, at most one for each.
    pub changes: Vec<DetailChange>,
    /// What the details that its decision has only read must still be.
    pub expected: Vec<(DetailKey, Option<Detail>)>,
    /// Why the changes are made, for the journal.
    pub events: Vec<CityEvent>,
}

/// A write to one detail. It is always guarded on what it replaces.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct DetailChange {
    /// What the key must still hold.
    pub before: Option<Detail>,
    /// What it holds then.
    pub after: Detail,
}

impl From<Commit> for CityCommit {
    fn from(sessions: Commit) -> Self {
        Self { sessions, ..Self::default() }
    }
}

impl CityCommit {
    /// Whether a store in the state of `view` must apply this commit.
    pub fn verdict(&self, view: CityView<'_>) -> Result<Verdict, Unreadable> {
        if !self.details_are_as_read(view.details)? {
            return Ok(Verdict::Conflict);
        }
        self.sessions.verdict(view.sessions)
    }

    pub(super) fn details_are_as_read(&self, details: &dyn Details) -> Result<bool, Unreadable> {
        let changed = self.changes.iter().map(|change| (change.after.key(), &change.before));
        for (key, detail) in changed.chain(self.expected.iter().map(|(key, it)| (key.clone(), it)))
        {
            if details.detail(&key)? != *detail {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// The items whose work or card it may write, and whose [listings](crate::tracker::Listing) a
    /// store must therefore bring up to date.
    pub fn touched_items(&self) -> BTreeSet<WorkId> {
        let of_work = self.sessions.writes.iter().filter_map(|write| match write {
            Write::Put(Record::Work(work)) => Some(work.id.clone()),
            Write::Put(_) | Write::Delete(_) => None,
        });
        let of_cards = self.changes.iter().filter_map(|change| match &change.after {
            Detail::Card(card) => Some(card.id.clone()),
            _ => None,
        });
        of_work.chain(of_cards).collect()
    }

    /// All of its events, in the order of the journal.
    pub fn journal(&self) -> impl Iterator<Item = CityEvent> {
        let sessions = self.sessions.events.iter().cloned().map(CityEvent::Session);
        sessions.chain(self.events.iter().cloned())
    }

    /// Whether it writes nothing.
    pub(super) fn is_empty(&self) -> bool {
        self.changes.is_empty() && self.sessions.writes.is_empty()
    }

    /// Writes `after` on the condition that its key still holds `before`.
    pub fn replace<T: Detailed>(&mut self, before: Option<&Arc<T>>, after: T) {
        let before = before.map(|before| T::clone(before).detail());
        self.changes.push(DetailChange { before, after: after.detail() });
    }

    /// Applies `edit` to the detail under `key` as this commit leaves it, or else to `blank`.
    /// Nothing is written unless that changes it.
    pub(super) fn edit<T: Detailed + PartialEq, R>(
        &mut self,
        view: CityView<'_>,
        key: &DetailKey,
        blank: impl FnOnce() -> T,
        edit: impl FnOnce(&mut T) -> R,
    ) -> Result<R, Unreadable> {
        let earlier = self.changes.iter_mut().rfind(|change| change.after.key() == *key);
        let stored = match &earlier {
            Some(change) => T::of(change.after.clone()),
            None => view.get::<T>(key)?,
        };
        let before = stored.clone().unwrap_or_else(|| Arc::new(blank()));
        let mut after = T::clone(&before);
        let result = edit(&mut after);
        match earlier {
            _ if after == *before => {}
            Some(change) => change.after = after.detail(),
            None => self.replace(stored.as_ref(), after),
        }
        Ok(result)
    }

    /// The same, for the record of one work item.
    pub(super) fn edit_item<R>(
        &mut self,
        view: CityView<'_>,
        id: &WorkId,
        edit: impl FnOnce(&mut Item) -> R,
    ) -> Result<R, Unreadable> {
        self.edit(view, &DetailKey::Item(id.clone()), || Item::new(id.clone()), edit)
    }

    /// Counts an attempt of `bead` on `work`. If that is the last, the item is set aside, and this
    /// gives it as the caller must then store it.
    pub(super) fn count_attempt(
        &mut self,
        view: CityView<'_>,
        oversight: &Oversight,
        bead: &Bead,
        work: &Work,
        defeat: Defeat,
        now: Timestamp,
    ) -> Result<Option<Work>, Unreadable> {
        self.tell(work.id.token(), News::Attempt(bead.id.clone(), defeat));
        let aside = self.edit_item(view, &work.id, |item| {
            if !item.count(bead, defeat, oversight, now) {
                return None;
            }
            let aside = item.set_aside(work, Some(bead.template.clone()), Ground::Attempts, now);
            Some((aside, item.attempts_in_words()))
        })?;
        let Some((aside, why)) = aside else { return Ok(None) };
        self.tell(work.id.token(), News::SetAside(why));
        Ok(Some(aside))
    }

    /// Journals `news` of `subject`.
    pub(super) fn tell(&mut self, subject: Token, news: News) {
        self.events.push(CityEvent::Bulletin(Bulletin { note: news, subject }));
    }
}

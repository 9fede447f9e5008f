//! Whole stores in memory: the reference that real ones are tested against, and a scratch copy.

use alloc::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    vec::Vec,
};

use super::{CityCommit, CityView, Detail, DetailIndex, DetailKey, Details};
use crate::{
    base::names::{WorkId, id_order},
    session::{
        records::work::Work,
        store::{Key, MemoryStore, Scratch, Unreadable, Verdict},
    },
    tracker::Listing,
};

/// A whole store in memory.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct MemoryCity {
    /// The records of the session model.
    pub sessions: MemoryStore,
    /// The others.
    pub details: BTreeMap<DetailKey, Detail>,
}

impl MemoryCity {
    /// The store as it is now.
    pub fn view(&self) -> CityView<'_> {
        CityView::new(&self.sessions, &self.details)
    }

    /// Applies `commit` if its guards hold.
    pub fn commit(&mut self, commit: &CityCommit) -> Result<Verdict, Unreadable> {
        let verdict = commit.verdict(self.view())?;
        if verdict == Verdict::Applied {
            commit.sessions.writes.iter().for_each(|write| self.sessions.write(write));
            put_all(&mut self.details, commit);
        }
        Ok(verdict)
    }
}

impl Details for BTreeMap<DetailKey, Detail> {
    fn detail(&self, key: &DetailKey) -> Result<Option<Detail>, Unreadable> {
        Ok(self.get(key).cloned())
    }

    fn details(&self, index: DetailIndex) -> Result<Vec<Detail>, Unreadable> {
        let is_member = |detail: &&Detail| detail.indexes().contains(&index);
        let mut members = Vec::from_iter(self.values().filter(is_member).cloned());
        sort(&mut members);
        Ok(members)
    }
}

/// Judges a batch of commits, each as the earlier ones leave the store, and writes nothing to that.
pub struct CityScratch<'a> {
    sessions: Scratch<'a>,
    base: &'a dyn Details,
    written: BTreeMap<DetailKey, Detail>,
    /// The items whose listings in the base are out of date.
    touched: BTreeSet<WorkId>,
}

impl<'a> CityScratch<'a> {
    /// A copy of `base`.
    pub fn new(base: CityView<'a>) -> Self {
        let (written, touched) = Default::default();
        Self { sessions: Scratch::new(base.sessions), base: base.details, written, touched }
    }

    /// The copy as it is now.
    pub fn view(&self) -> CityView<'_> {
        CityView::new(&self.sessions, self)
    }

    /// Applies `commit` to the copy, if its guards hold there.
    pub fn commit(&mut self, commit: &CityCommit) -> Result<Verdict, Unreadable> {
        if !commit.details_are_as_read(self)? {
            return Ok(Verdict::Conflict);
        }
        let verdict = self.sessions.commit(&commit.sessions)?;
        if verdict == Verdict::Applied {
            put_all(&mut self.written, commit);
            self.touched.append(&mut commit.touched_items());
        }
        Ok(verdict)
    }
}

impl Details for CityScratch<'_> {
    fn detail(&self, key: &DetailKey) -> Result<Option<Detail>, Unreadable> {
        self.written.get(key).map_or_else(|| self.base.detail(key), |it| Ok(Some(it.clone())))
    }

    fn details(&self, index: DetailIndex) -> Result<Vec<Detail>, Unreadable> {
        let mut members = self.base.details(index)?;
        if !self.written.is_empty() {
            members.retain(|member| !self.written.contains_key(&member.key()));
            members.extend(self.written.details(index)?);
            sort(&mut members);
        }
        Ok(members)
    }

    fn listed(&self, listing: &Listing, limit: u32) -> Result<Option<Vec<Arc<Work>>>, Unreadable> {
        let spare = u32::try_from(self.touched.len()).unwrap_or(u32::MAX);
        let Some(mut members) = self.base.listed(listing, limit.saturating_add(spare))? else {
            return Ok(None);
        };
        if self.touched.is_empty() {
            return Ok(Some(members));
        }
        members.retain(|work| !self.touched.contains(&work.id));
        for id in &self.touched {
            members.extend(self.view().sessions.value(&Key::Id(id.token()))?);
        }
        self.view().first_of(members, listing, limit).map(Some)
    }
}

fn sort(members: &mut [Detail]) {
    members.sort_by(|left, right| {
        let (left, right) = (left.key(), right.key());
        id_order(left.name(), right.name()).then_with(|| left.cmp(&right))
    });
}

fn put_all(details: &mut BTreeMap<DetailKey, Detail>, commit: &CityCommit) {
    details.extend(commit.changes.iter().map(|it| (it.after.key(), it.after.clone())));
}

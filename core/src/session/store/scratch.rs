//! A copy of a store that can be written to, and costs only what is written.

use alloc::{
    collections::{BTreeMap, BTreeSet},
    vec::Vec,
};

use super::{Commit, Index, Key, Record, Snapshot, Unreadable, Verdict, Write};
use crate::base::names::id_order;

/// A snapshot with commits laid over it. The store behind it never hears of them.
pub struct Scratch<'a> {
    base: &'a dyn Snapshot,
    /// What each key that was written holds now.
    written: BTreeMap<Key, Option<Record>>,
    /// For each index, the keys in `written` whose records belong to it.
    added: BTreeMap<Index, BTreeSet<Key>>,
    /// For each index, how many of its members in `base` have been overwritten or deleted.
    hidden: BTreeMap<Index, u32>,
}

impl<'a> Scratch<'a> {
    /// A copy of `base`.
    pub fn new(base: &'a dyn Snapshot) -> Self {
        Self { base, written: BTreeMap::new(), added: BTreeMap::new(), hidden: BTreeMap::new() }
    }

    /// Applies `commit` to the copy, if its guards hold there.
    pub fn commit(&mut self, commit: &Commit) -> Result<Verdict, Unreadable> {
        let verdict = commit.verdict(self)?;
        for write in commit.writes.iter().filter(|_| verdict == Verdict::Applied) {
            match write {
                Write::Put(record) => self.write(record.key(), Some(record))?,
                Write::Delete(key) => self.write(key.clone(), None)?,
            }
        }
        Ok(verdict)
    }

    /// The records that commits have put.
    pub fn written(&self) -> impl Iterator<Item = &Record> {
        self.written.values().flatten()
    }

    fn write(&mut self, key: Key, record: Option<&Record>) -> Result<(), Unreadable> {
        match self.written.insert(key.clone(), record.cloned()) {
            Some(earlier) => {
                for index in indexes(earlier.as_ref()) {
                    self.added.entry(index).or_default().remove(&key);
                }
            }
            None => {
                for index in indexes(self.base.get(&key)?.as_ref()) {
                    *self.hidden.entry(index).or_default() += 1;
                }
            }
        }
        for index in indexes(record) {
            self.added.entry(index).or_default().insert(key.clone());
        }
        Ok(())
    }

    fn hidden(&self, index: &Index) -> u32 {
        self.hidden.get(index).copied().unwrap_or(0)
    }
}

fn indexes(record: Option<&Record>) -> BTreeSet<Index> {
    let mut indexes = BTreeSet::new();
    if let Some(record) = record {
        record.postings(|index, _| _ = indexes.insert(index));
    }
    indexes
}

impl Snapshot for Scratch<'_> {
    fn get(&self, key: &Key) -> Result<Option<Record>, Unreadable> {
        self.written.get(key).cloned().map_or_else(|| self.base.get(key), Ok)
    }

    fn scan(&self, index: &Index, limit: u32) -> Result<Vec<Record>, Unreadable> {
        let kept = self.base.scan(index, limit.saturating_add(self.hidden(index)))?.into_iter();
        let kept = kept.filter(|record| !self.written.contains_key(&record.key()));
        let added = self.added.get(index).into_iter().flatten();
        let added = added.filter_map(|key| self.written.get(key)?.clone());
        let ranked = |record: Record| (record.rank_in(index), record.key(), record);
        let mut members: Vec<_> = kept.chain(added).map(ranked).collect();
        members.sort_by(|left, right| {
            left.0.cmp(&right.0).then_with(|| id_order(left.1.name(), right.1.name()))
        });
        Ok(members.into_iter().zip(0..limit).map(|((.., record), _)| record).collect())
    }

    fn count(&self, index: &Index, limit: u32) -> Result<u32, Unreadable> {
        let hidden = self.hidden(index);
        let kept = self.base.count(index, limit.saturating_add(hidden))?.saturating_sub(hidden);
        let added = u32::try_from(self.added.get(index).map_or(0, BTreeSet::len));
        Ok(kept.saturating_add(added.unwrap_or(u32::MAX)).min(limit))
    }

    fn last_serial(&self) -> Result<u64, Unreadable> {
        let written = self.written.keys().filter_map(Key::serial).max().unwrap_or(0);
        Ok(self.base.last_serial()?.max(written))
    }
}

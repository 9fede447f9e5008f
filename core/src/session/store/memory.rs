//! The reference store. It is the definition that real stores are tested against, so it keeps no
//! index that could be wrong: every scan looks at every record.

use alloc::{collections::BTreeMap, vec::Vec};

use super::{Commit, Index, Key, Record, Snapshot, Unreadable, Verdict, Write};
use crate::base::names::id_order;

/// A store in memory.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct MemoryStore {
    records: BTreeMap<Key, Record>,
}

impl MemoryStore {
    /// Applies `commit` if its guards hold.
    pub fn commit(&mut self, commit: &Commit) -> Result<Verdict, Unreadable> {
        let verdict = commit.verdict(self)?;
        if verdict == Verdict::Applied {
            commit.writes.iter().for_each(|write| self.write(write));
        }
        Ok(verdict)
    }

    /// Applies one write unconditionally.
    pub fn write(&mut self, write: &Write) {
        match write {
            Write::Put(record) => self.records.insert(record.key(), record.clone()),
            Write::Delete(key) => self.records.remove(key),
        };
    }

    /// Every record, in key order.
    pub fn records(&self) -> impl Iterator<Item = &Record> {
        self.records.values()
    }

    fn members(&self, index: &Index) -> impl Iterator<Item = (i64, &Key, &Record)> {
        self.records
            .iter()
            .filter_map(move |(key, record)| Some((record.rank_in(index)?, key, record)))
    }
}

impl FromIterator<Record> for MemoryStore {
    fn from_iter<I: IntoIterator<Item = Record>>(records: I) -> Self {
        Self { records: records.into_iter().map(|record| (record.key(), record)).collect() }
    }
}

impl Snapshot for MemoryStore {
    fn get(&self, key: &Key) -> Result<Option<Record>, Unreadable> {
        Ok(self.records.get(key).cloned())
    }

    fn scan(&self, index: &Index, limit: u32) -> Result<Vec<Record>, Unreadable> {
        let mut members: Vec<_> = self.members(index).collect();
        members.sort_by(|left, right| {
            left.0.cmp(&right.0).then_with(|| id_order(left.1.name(), right.1.name()))
        });
        Ok(members.into_iter().zip(0..limit).map(|((.., record), _)| record.clone()).collect())
    }

    fn count(&self, index: &Index, limit: u32) -> Result<u32, Unreadable> {
        Ok(self.members(index).zip(1..=limit).last().map_or(0, |(_, count)| count))
    }

    fn last_serial(&self) -> Result<u64, Unreadable> {
        Ok(self.records.keys().filter_map(Key::serial).max().unwrap_or(0))
    }
}

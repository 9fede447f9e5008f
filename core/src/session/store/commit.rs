//! Guarded commits: the only way in which anything is written.

use alloc::{sync::Arc, vec::Vec};

use serde::{Deserialize, Serialize};

use super::{ALL, Index, Key, Record, Snapshot, Stored, Unreadable};
use crate::session::records::journal::Event;

/// One atomic write, conditional on what its decision read.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Commit {
    /// What must still be true.
    pub guards: Vec<Guard>,
    /// What is then written, in order.
    pub writes: Vec<Write>,
    /// Why, for the journal.
    pub events: Vec<Event>,
}

/// A question that a decision asked, with the answer that it got.
///
/// Guards compare values, not revisions. A decision is a function of the values that it read, so a
/// record that changed and changed back leaves the decision right.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Guard {
    /// [`Snapshot::get`] still gives this.
    Get(Key, Option<Record>),
    /// [`Snapshot::scan`], with this limit, still gives these.
    Scan(Index, u32, Vec<Record>),
    /// [`Snapshot::count`], with this limit, still gives this.
    Count(Index, u32, u32),
}

/// A change to one key.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Write {
    /// Stores the record under its key, in place of any other.
    Put(Record),
    /// Removes the record under this key.
    Delete(Key),
}

/// What became of a commit.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    /// Every guard held, and every write is durable.
    Applied,
    /// A guard failed, and nothing was written.
    Conflict,
}

impl Guard {
    /// Whether `snapshot` gives the same answer.
    pub fn holds(&self, snapshot: &dyn Snapshot) -> Result<bool, Unreadable> {
        Ok(match self {
            Self::Get(key, record) => snapshot.get(key)? == *record,
            Self::Scan(index, limit, records) => snapshot.scan(index, *limit)? == *records,
            Self::Count(index, limit, count) => snapshot.count(index, *limit)? == *count,
        })
    }

    pub(crate) fn unchanged<T: Stored>(value: &Arc<T>) -> Self {
        let record = T::record(value.clone());
        Self::Get(record.key(), Some(record))
    }

    pub(crate) fn members<T: Stored>(index: Index, values: &[Arc<T>]) -> Self {
        Self::Scan(index, ALL, values.iter().cloned().map(T::record).collect())
    }

    pub(crate) fn size(index: Index, size: u32) -> Self {
        Self::Count(index, size.saturating_add(1), size)
    }
}

impl Commit {
    /// Whether a store in the state of `snapshot` must apply this commit.
    pub fn verdict(&self, snapshot: &dyn Snapshot) -> Result<Verdict, Unreadable> {
        for guard in &self.guards {
            if !guard.holds(snapshot)? {
                return Ok(Verdict::Conflict);
            }
        }
        Ok(Verdict::Applied)
    }

    /// Whether it needs an ID to be free.
    pub(crate) fn mints(&self) -> bool {
        self.guards.iter().any(|guard| matches!(guard, Guard::Get(Key::Id(_), None)))
    }

    /// Writes `after` on the condition that its key still holds `before`.
    pub(crate) fn replace<T: Stored>(&mut self, before: Option<&Arc<T>>, after: T) -> Arc<T> {
        let after = Arc::new(after);
        let record = T::record(after.clone());
        self.guards.push(Guard::Get(record.key(), before.cloned().map(T::record)));
        self.writes.push(Write::Put(record));
        after
    }
}

//! Where a city's records are kept.

mod city_store;
mod parsed;
#[cfg(feature = "postgres")]
mod postgres;
pub(crate) mod shared;
mod sqlite;

use std::collections::BTreeSet;

use gc_core::{
    journal::Event,
    names::{AgentId, BeadId},
    store::{Commit, MemoryStore, Record, Snapshot, Unreadable, Verdict},
    time::Timestamp,
};

#[cfg(feature = "postgres")]
pub use self::postgres::Postgres;
pub use self::{city_store::CityStore, sqlite::Sqlite};

/// How many of its latest events the journal keeps.
const KEPT_EVENTS: i64 = 1_000_000;
/// How many older ones go at a time.
const TRIM_STEP: i64 = 1000;

/// A store, with the meaning that [`gc_core::store`] defines.
pub trait Store {
    /// Calls `read` with the store as it is at one instant.
    fn read<T>(&mut self, read: impl FnOnce(&dyn Snapshot) -> T) -> Result<T, Unreadable>;

    /// Tries each commit in order, and journals those that apply under the time `now`. They are
    /// durable when this returns.
    fn apply(&mut self, commits: &[Commit], now: Timestamp) -> Result<Vec<Verdict>, Unreadable>;
}

impl Store for MemoryStore {
    fn read<T>(&mut self, read: impl FnOnce(&dyn Snapshot) -> T) -> Result<T, Unreadable> {
        Ok(read(self))
    }

    fn apply(&mut self, commits: &[Commit], _: Timestamp) -> Result<Vec<Verdict>, Unreadable> {
        commits.iter().map(|commit| self.commit(commit)).collect()
    }
}

/// Is shown the whole store as some commits will meet it.
pub(crate) type Witness<'a> = Option<&'a mut dyn FnMut(&dyn Snapshot)>;

/// One event of the journal.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Entry {
    /// Its place in the journal, from 1.
    pub sequence: i64,
    /// When it was committed.
    pub at: Timestamp,
    /// What happened.
    pub event: Event,
}

/// What events may be about.
#[derive(Clone, Copy, Debug)]
pub enum Topic<'a> {
    /// One bead.
    Bead(&'a BeadId),
    /// One config and its sessions.
    Template(&'a AgentId),
    /// The sessions of one config that went by this name.
    Name(&'a AgentId, &'a str),
}

/// The name of each index that `record` is in, with its rank there.
fn postings(record: Option<&Record>) -> BTreeSet<(String, i64)> {
    let mut postings = BTreeSet::new();
    if let Some(record) = record {
        record.postings(|index, rank| postings.extend([(index.to_string(), rank)]));
    }
    postings
}

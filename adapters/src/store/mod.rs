//! Where a city's records are kept.

mod city_store;
mod parsed;
#[cfg(feature = "postgres")]
mod postgres;
pub(crate) mod recollection;
mod row;
pub(crate) mod shared;
mod sqlite;

use gc_core::{
    city::{CityCommit, CityEvent, CityView},
    journal::Event,
    names::{AgentId, BeadId},
    store::{Commit, MemoryStore, Snapshot, Unreadable, Verdict},
    time::Timestamp,
};

pub(crate) use self::sqlite::copy as copy_sqlite;
pub use self::{city_store::CityStore, sqlite::Sqlite};

#[cfg(feature = "postgres")]
pub use self::postgres::Postgres;

/// How many of its latest events the journal keeps.
const KEPT_EVENTS: i64 = 1_000_000;
/// How many older ones go at a time.
const TRIM_STEP: i64 = 1000;

/// The format of a new store. Format 1 has the same tables, and holds only what the session model
/// writes, without the tracker's listings. It is read as it is, and a controller migrates it.
const FORMAT: i32 = 2;
/// The condition, in both dialects of SQL, that a row of the journal is the session model's.
const IS_SESSION_EVENT: &str = r#"event NOT LIKE '{"note"%'"#;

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
pub(crate) type Witness<'a> = Option<&'a mut dyn FnMut(CityView<'_>)>;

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

/// One event of the journal, of any controller.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Line {
    /// Its place in the journal, from 1.
    pub sequence: i64,
    /// When it was committed.
    pub at: Timestamp,
    /// What happened.
    pub event: CityEvent,
}

impl Line {
    /// The same as an entry, if it is the session model's.
    pub fn into_entry(self) -> Option<Entry> {
        match self.event {
            CityEvent::Session(event) => {
                Some(Entry { sequence: self.sequence, at: self.at, event })
            }
            _ => None,
        }
    }
}

impl From<Entry> for Line {
    fn from(Entry { sequence, at, event }: Entry) -> Self {
        Self { sequence, at, event: CityEvent::Session(event) }
    }
}

fn entries(lines: Vec<Line>) -> Vec<Entry> {
    lines.into_iter().filter_map(Line::into_entry).collect()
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

fn city_commits(commits: &[Commit]) -> Vec<CityCommit> {
    commits.iter().cloned().map(Into::into).collect()
}

/// Fails unless a store of this format can be used, and can hold what `commits` write. An older
/// controller may be serving a store of format 1, and must find nothing in it that it cannot read.
fn check_format(format: i32, commits: &[CityCommit]) -> Result<(), String> {
    let needs_details = |commit: &CityCommit| !commit.changes.is_empty();
    match format {
        FORMAT => Ok(()),
        1 if !commits.iter().any(needs_details) => Ok(()),
        1 => Err("it has format 1, which cannot hold this; a controller of this `gc` migrates \
                  it, so run `gc stop --keep-sessions`, then `gc start`"
            .into()),
        newer if newer > FORMAT => Err(format!(
            "it has format {newer}, and this `gc` reads up to {FORMAT}; use a newer `gc`"
        )),
        _ => Err("it is not a store of `gc`; restore it from a backup with `gc restore`, or move \
                  `store.db*` away to start afresh"
            .into()),
    }
}

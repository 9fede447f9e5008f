//! Whichever store a city has.

use gc_core::{
    city::{CityCommit, CityView},
    store::{Commit, Snapshot, Unreadable, Verdict},
    time::Timestamp,
};

use super::{Entry, Line, Sqlite, Store, Topic, Witness, city_commits};

/// A city's store, with its journal.
#[non_exhaustive]
pub enum CityStore {
    /// The file in its `.gc`.
    Sqlite(Sqlite),
    /// A database that other machines can reach too.
    #[cfg(feature = "postgres")]
    Postgres(super::Postgres),
}

macro_rules! either {
    ($this:expr, $store:ident => $call:expr) => {
        match $this {
            CityStore::Sqlite($store) => $call,
            #[cfg(feature = "postgres")]
            CityStore::Postgres($store) => $call,
        }
    };
}

impl CityStore {
    /// The random ID that tells this store's runtimes from every other's.
    pub fn id(&self) -> &str {
        either!(self, store => store.id())
    }

    /// Keeps the records of each read for the next, which suits a connection that makes passes.
    pub fn remember_reads(&mut self) {
        either!(self, store => store.remember_reads());
    }

    /// Calls `read` with the whole store as it is at one instant.
    pub fn read_city<T>(&mut self, read: impl FnOnce(CityView<'_>) -> T) -> Result<T, Unreadable> {
        either!(self, store => store.read_city(read))
    }

    /// [`Store::apply`], for commits that may also change details.
    pub fn apply_city(
        &mut self,
        commits: &[CityCommit],
        now: Timestamp,
    ) -> Result<Vec<Verdict>, Unreadable> {
        self.apply_before(None, commits, now)
    }

    /// Brings it to the current format. Only a controller that holds the city's lock may.
    pub(crate) fn migrate(&mut self) -> Result<(), Unreadable> {
        either!(self, store => store.migrate())
    }

    pub(crate) fn apply_before(
        &mut self,
        witness: Witness<'_>,
        commits: &[CityCommit],
        now: Timestamp,
    ) -> Result<Vec<Verdict>, Unreadable> {
        either!(self, store => store.apply_before(witness, commits, now))
    }

    /// Fails as a commit would if the store cannot be written. It changes nothing.
    pub fn check_writable(&self) -> Result<(), Unreadable> {
        either!(self, store => store.check_writable())
    }

    /// The sequence number of the latest event, or 0.
    pub fn journal_end(&self) -> Result<i64, Unreadable> {
        either!(self, store => store.journal_end())
    }

    /// The first `limit` lines after number `sequence`, oldest first.
    pub fn lines_after(&self, sequence: i64, limit: u32) -> Result<Vec<Line>, Unreadable> {
        either!(self, store => store.lines_after(sequence, limit, "TRUE"))
    }

    /// The last `limit` lines about `topic`, oldest first.
    pub fn latest_lines(&self, topic: Topic<'_>, limit: usize) -> Result<Vec<Line>, Unreadable> {
        either!(self, store => store.latest_lines(topic, limit, "TRUE"))
    }

    /// The first `limit` events of the session model after number `sequence`, oldest first.
    pub fn journal_after(&self, sequence: i64, limit: u32) -> Result<Vec<Entry>, Unreadable> {
        either!(self, store => store.journal_after(sequence, limit))
    }

    /// The last `limit` events of the session model about `topic`, oldest first.
    pub fn latest_events(&self, topic: Topic<'_>, limit: usize) -> Result<Vec<Entry>, Unreadable> {
        either!(self, store => store.latest_events(topic, limit))
    }
}

impl Store for CityStore {
    fn read<T>(&mut self, read: impl FnOnce(&dyn Snapshot) -> T) -> Result<T, Unreadable> {
        either!(self, store => store.read(read))
    }

    fn apply(&mut self, commits: &[Commit], now: Timestamp) -> Result<Vec<Verdict>, Unreadable> {
        self.apply_before(None, &city_commits(commits), now)
    }
}

//! Where a city's records are kept.

mod fault;
mod history;
mod parsed;
mod schema;
mod sqlite;

use gc_core::{
    store::{Commit, MemoryStore, Snapshot, Unreadable, Verdict},
    time::Timestamp,
};

pub use self::{
    history::Topic,
    sqlite::{Entry, Sqlite},
};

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

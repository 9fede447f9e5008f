//! What a store is: [`Record`]s under [`Key`]s, ordered [`Index`]es over them, and guarded
//! [`Commit`]s. All of their meaning is defined here, so a store knows nothing of sessions.

mod commit;
mod index;
mod memory;
mod record;
mod scratch;

use alloc::{string::String, sync::Arc, vec::Vec};

pub use self::{
    commit::{Commit, Guard, Verdict, Write},
    index::Index,
    memory::MemoryStore,
    record::{Key, Record, Stored},
    scratch::Scratch,
};
use crate::{
    city::City,
    config::Config,
    error::{Code, Error},
};

/// The limit of a scan or count that has none.
pub const ALL: u32 = u32::MAX;

/// A store could not answer. That is never taken for an empty answer.
#[derive(Clone, Debug, PartialEq, Eq, Hash, thiserror::Error)]
#[error("{0}")]
pub struct Unreadable(pub String);

/// A store as it was at one instant: an immutable value, of which a decision reads only a part.
pub trait Snapshot {
    /// The record under `key`.
    fn get(&self, key: &Key) -> Result<Option<Record>, Unreadable>;
    /// The first `limit` members of `index`, in its order.
    fn scan(&self, index: &Index, limit: u32) -> Result<Vec<Record>, Unreadable>;
    /// How many members `index` has, or `limit` if it has more.
    fn count(&self, index: &Index, limit: u32) -> Result<u32, Unreadable>;
    /// The highest [`Key::serial`] in use, or 0.
    fn last_serial(&self) -> Result<u64, Unreadable>;
}

impl dyn Snapshot + '_ {
    /// The value under `key`, if there is one of this type.
    pub fn value<T: Stored>(&self, key: &Key) -> Result<Option<Arc<T>>, Unreadable> {
        Ok(self.get(key)?.and_then(T::of))
    }

    /// The members of `index`, in its order.
    pub fn values<T: Stored>(&self, index: &Index) -> Result<Vec<Arc<T>>, Unreadable> {
        Ok(self.scan(index, ALL)?.into_iter().filter_map(T::of).collect())
    }

    /// The city's record and the config in force.
    pub fn city_and_config(&self) -> Result<(Arc<City>, Arc<Config>), Error> {
        let both = self.value(&Key::City)?.zip(self.value(&Key::Config)?);
        both.ok_or_else(|| {
            Error::new(Code::InvalidConfig, "no config is in force", "run `gc reload`")
        })
    }
}

/// A snapshot as it would be after a commit that writes no indexed record, such as a reload. A
/// command that only reads can so use a config without storing it.
pub struct Preview<'a> {
    /// The snapshot as it is.
    pub base: &'a dyn Snapshot,
    /// The writes to pretend.
    pub writes: &'a [Write],
}

impl Snapshot for Preview<'_> {
    fn get(&self, key: &Key) -> Result<Option<Record>, Unreadable> {
        let written = self.writes.iter().rev().find_map(|write| match write {
            Write::Put(record) => (record.key() == *key).then(|| Some(record.clone())),
            Write::Delete(deleted) => (deleted == key).then_some(None),
        });
        written.map_or_else(|| self.base.get(key), Ok)
    }

    fn scan(&self, index: &Index, limit: u32) -> Result<Vec<Record>, Unreadable> {
        self.base.scan(index, limit)
    }

    fn count(&self, index: &Index, limit: u32) -> Result<u32, Unreadable> {
        self.base.count(index, limit)
    }

    fn last_serial(&self) -> Result<u64, Unreadable> {
        self.base.last_serial()
    }
}

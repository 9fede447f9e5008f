//! What a store is: [`Record`]s under [`Key`]s, ordered [`Index`]es over them, and guarded
//! [`Commit`]s. All of their meaning is defined here, so a store knows nothing of sessions.

mod commit;
mod index;
mod memory;
mod record;
mod scratch;
pub(crate) mod transaction;

use alloc::{format, string::String, sync::Arc, vec::Vec};

pub use self::{
    commit::{Commit, Guard, Verdict, Write},
    index::Index,
    memory::MemoryStore,
    record::{Key, Record, Stored},
    scratch::Scratch,
};
use crate::{
    base::{
        error::{Code, Error},
        names::{BeadId, LAST_COUNTED_SERIAL},
    },
    session::{config::Config, records::city::City},
};

/// The limit of a scan or count that has none.
pub const ALL: u32 = u32::MAX;

/// A store could not answer. That is never taken for an empty answer.
#[derive(Clone, Debug, PartialEq, Eq, Hash, thiserror::Error)]
#[error("{0}")]
pub struct Unreadable(pub String);

impl From<Unreadable> for Error {
    fn from(Unreadable(cause): Unreadable) -> Self {
        let hint = "the sessions are left as they are; put the store right, then try again";
        Self::new(Code::StoreFailed, format!("the store failed: {cause}"), hint)
    }
}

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

    /// A number from `last` on whose successor is free as an ID.
    ///
    /// A store keeps count only of short numbers, and an import can put the sequence at their end.
    /// Beyond that, a free ID is found by doubling and then halving the distance.
    pub(crate) fn last_taken_from(&self, last: u64) -> Result<u64, Unreadable> {
        let is_taken =
            |serial| Ok(self.get(&Key::Id(BeadId::from_serial(serial).token()))?.is_some());
        if last < LAST_COUNTED_SERIAL {
            return Ok(last);
        }
        let (mut taken, mut step) = (last, 1u64);
        while is_taken(taken.saturating_add(step))? {
            taken = taken.checked_add(step).ok_or(Unreadable("every ID is in use".into()))?;
            step = step.saturating_mul(2);
        }
        let mut free = taken.saturating_add(step);
        while free - taken > 1 {
            let middle = taken.midpoint(free);
            if is_taken(middle)? { taken = middle } else { free = middle }
        }
        Ok(taken)
    }

    /// The city's record and the config in force.
    pub fn city_and_config(&self) -> Result<(Arc<City>, Arc<Config>), Error> {
        let both = self.value(&Key::City)?.zip(self.value(&Key::Config)?);
        both.ok_or_else(|| {
            Error::new(Code::InvalidConfig, "no config is in force", "run `gc reload`")
        })
    }
}

/// A snapshot as it would be after a commit that writes no indexed record, such as a reload. This
/// lets a read-only command use a config without storing it.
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

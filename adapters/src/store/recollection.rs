//! Lets the parts of one report share the records that each of them reads.

use std::cell::OnceCell;

use gc_core::store::{ALL, Index, Key, Record, Snapshot, Unreadable};

/// A snapshot that fetches and parses the config, the working set and the identities only once.
/// A snapshot never changes, so its answers are the same.
pub(crate) struct Recollection<'a> {
    base: &'a dyn Snapshot,
    config: OnceCell<Result<Option<Record>, Unreadable>>,
    working_set: OnceCell<Result<Vec<Record>, Unreadable>>,
    identities: OnceCell<Result<Vec<Record>, Unreadable>>,
}

impl<'a> Recollection<'a> {
    pub(crate) fn of(base: &'a dyn Snapshot) -> Self {
        let [working_set, identities] = Default::default();
        Self { base, config: OnceCell::new(), working_set, identities }
    }
}

impl Snapshot for Recollection<'_> {
    fn get(&self, key: &Key) -> Result<Option<Record>, Unreadable> {
        match key {
            Key::Config => self.config.get_or_init(|| self.base.get(key)).clone(),
            _ => self.base.get(key),
        }
    }

    fn scan(&self, index: &Index, limit: u32) -> Result<Vec<Record>, Unreadable> {
        let kept = match (index, limit) {
            (Index::WorkingSet, ALL) => &self.working_set,
            (Index::Identities, ALL) => &self.identities,
            _ => return self.base.scan(index, limit),
        };
        kept.get_or_init(|| self.base.scan(index, limit)).clone()
    }

    fn count(&self, index: &Index, limit: u32) -> Result<u32, Unreadable> {
        self.base.count(index, limit)
    }

    fn last_serial(&self) -> Result<u64, Unreadable> {
        self.base.last_serial()
    }
}

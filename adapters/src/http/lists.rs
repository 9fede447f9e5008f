//! The IDs of long lists, kept from one page to the next. Without them each page would read its
//! whole list, and paging through one would take quadratic time.

use std::{
    collections::VecDeque,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Instant,
};

use gc_core::names::BeadId;

use super::limits::{LIST_LIFE, LISTS};

/// The IDs of one list, in order. Records of every kind share one order of IDs.
pub(super) type Ids = Arc<[BeadId]>;

#[derive(Default)]
pub(super) struct Lists(Mutex<VecDeque<(String, Instant, Ids)>>);

impl Lists {
    /// `query` is all that decides which records belong to the list.
    pub(super) fn remember(&self, query: String, ids: Ids) {
        let mut lists = self.lock();
        lists.retain(|(other, ..)| *other != query);
        lists.push_front((query, Instant::now(), ids));
        lists.truncate(LISTS);
    }

    pub(super) fn recall(&self, query: &str) -> Option<Ids> {
        let mut lists = self.lock();
        lists.retain(|(_, read_at, _)| read_at.elapsed() < LIST_LIFE);
        lists.iter().find(|(other, ..)| other == query).map(|(.., ids)| ids.clone())
    }

    fn lock(&self) -> MutexGuard<'_, VecDeque<(String, Instant, Ids)>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

//! The advisory locks under which a batch of commits is judged and written.
//!
//! A batch knows all that it reads and writes before it begins. It locks exactly that, in one order,
//! until it has committed. So batches that do not touch each other run side by side, none deadlocks
//! or is aborted, and each takes effect at an instant at which its guards hold. `SERIALIZABLE` would
//! not give the last: it lets a deposed leader's commit land after its successor's election.

use std::collections::{BTreeMap, HashMap};

use gc_core::{
    city::CityCommit,
    config::Fingerprint,
    store::{Guard, Key, Record, Write},
};

use crate::store::row::postings;

/// The second halves of the keys that stand for no record or index. Those that do are negative.
pub(super) const WHOLE_STORE: i32 = 0;
pub(super) const CANDIDATE: i32 = 1;
pub(super) const LEADER: i32 = 2;
pub(super) const SERVING: i32 = 3;

/// PostgreSQL's default `max_locks_per_transaction`. A batch that needs more locks the whole store.
const MOST_LOCKS: usize = 64;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Mode {
    Shared,
    Exclusive,
}

/// By key. The whole store's lock, which every batch takes, is not among them.
#[derive(Debug, Default)]
pub(super) struct Locks(BTreeMap<i32, Mode>);

impl Locks {
    /// `None` if the batch needs the store to itself.
    pub(super) fn of(commits: &[CityCommit]) -> Option<Self> {
        let mut locks = Self::default();
        // No guard reads an index of details, so their keys are all that needs a lock.
        for change in commits.iter().flat_map(|commit| &commit.changes) {
            locks.add("key", &change.after.key().to_string(), Mode::Exclusive)?;
        }
        for (key, _) in commits.iter().flat_map(|commit| &commit.expected) {
            locks.add("key", &key.to_string(), Mode::Shared)?;
        }
        // An item's listings follow from its work and its card, so their writers take turns.
        for item in commits.iter().flat_map(CityCommit::touched_items) {
            locks.add("key", &Key::Id(item.token()).to_string(), Mode::Exclusive)?;
        }
        for commit in commits.iter().map(|commit| &commit.sessions) {
            let mut expected = HashMap::<&Key, Option<&Record>>::new();
            for guard in &commit.guards {
                match guard {
                    Guard::Get(key, record) => {
                        expected.insert(key, record.as_ref());
                        locks.add("key", &key.to_string(), Mode::Shared)?;
                    }
                    // Changes to two members of an index commute, so it is they that share its lock.
                    Guard::Scan(index, ..) | Guard::Count(index, ..) => {
                        locks.add("index", &index.to_string(), Mode::Exclusive)?;
                    }
                }
            }
            for write in &commit.writes {
                let (key, after) = target(write);
                // Without a guard, there is no telling which indexes the record will leave.
                let before = *expected.get(&key)?;
                locks.add("key", &key.to_string(), Mode::Exclusive)?;
                for (index, _) in postings(before).union(&postings(after)) {
                    locks.add("index", index, Mode::Shared)?;
                }
            }
        }
        Some(locks)
    }

    /// Two names with one hash only wait for each other needlessly.
    fn add(&mut self, kind: &str, name: &str, mode: Mode) -> Option<()> {
        let key = (Fingerprint::of_texts([kind, name]).bits() >> 32) as i32 | i32::MIN;
        let held = self.0.entry(key).or_insert(mode);
        *held = mode.max(*held);
        (self.0.len() < MOST_LOCKS).then_some(())
    }
}

/// The statements that take `locks`, or else the whole store.
pub(super) fn take(locks: Option<&Locks>, class: i32) -> String {
    let whole = (WHOLE_STORE, locks.map_or(Mode::Exclusive, |_| Mode::Shared));
    let parts = locks.into_iter().flat_map(|locks| locks.0.clone());
    let statement = |(key, mode)| match mode {
        Mode::Shared => format!("SELECT pg_advisory_xact_lock_shared({class}, {key});"),
        Mode::Exclusive => format!("SELECT pg_advisory_xact_lock({class}, {key});"),
    };
    [whole].into_iter().chain(parts).map(statement).collect()
}

/// The key that `write` changes, and what that then holds.
pub(super) fn target(write: &Write) -> (Key, Option<&Record>) {
    match write {
        Write::Put(record) => (record.key(), Some(record)),
        Write::Delete(key) => (key.clone(), None),
    }
}

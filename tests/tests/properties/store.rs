//! SQLite, PostgreSQL and the scratch store of `gc plan` mean by a guard, a write and an index exactly
//! what the reference store does.

use std::collections::HashSet;

use gc_adapters::store::{Sqlite, Store};
use gc_core::{
    store::{ALL, Commit, Index, Key, MemoryStore, Scratch, Snapshot, Unreadable, Verdict},
    time::Timestamp,
};
use proptest::prelude::*;

use crate::{
    seeded,
    stories::{beads, declarations, play, stage, steps, work},
};

/// Gives each commit to both stores, through another connection each time, and compares them after it.
struct Mirrored<S> {
    reference: MemoryStore,
    connections: [S; 3],
    /// Every index that any record has ever been in, so that a posting left behind shows.
    indexes: HashSet<Index>,
    /// Every key that has ever been in use, so that a record left behind shows.
    keys: HashSet<Key>,
    /// Commits that were tried before. Tried again, most are stale.
    earlier: Vec<Commit>,
    conflicts: usize,
}

impl<S: Store> Mirrored<S> {
    fn new(connect: impl Fn() -> S) -> Self {
        let connections = [(); 3].map(|()| connect());
        Self {
            reference: MemoryStore::default(),
            connections,
            indexes: HashSet::new(),
            keys: HashSet::new(),
            earlier: Vec::new(),
            conflicts: 0,
        }
    }

    fn compare(&mut self) -> Result<(), Unreadable> {
        let reference = &self.reference;
        reference
            .records()
            .for_each(|record| record.postings(|index, _| _ = self.indexes.insert(index)));
        self.keys.extend(reference.records().map(|record| record.key()));
        self.connections[1].read(|real| {
            assert_alike(real, reference, &self.keys, &self.indexes);
            for commit in self.earlier.iter().rev().take(8) {
                let verdict = commit.verdict(real);
                assert_eq!(verdict, commit.verdict(reference));
                self.conflicts += usize::from(verdict == Ok(Verdict::Conflict));
            }
        })
    }
}

fn assert_alike(
    store: &dyn Snapshot,
    reference: &MemoryStore,
    keys: &HashSet<Key>,
    indexes: &HashSet<Index>,
) {
    assert_eq!(store.last_serial(), reference.last_serial());
    for key in keys {
        assert_eq!(store.get(key), reference.get(key), "{key}");
    }
    for (index, limit) in indexes.iter().flat_map(|index| [(index, 1), (index, ALL)]) {
        assert_eq!(store.scan(index, limit), reference.scan(index, limit), "{index}");
        assert_eq!(store.count(index, limit), reference.count(index, limit), "{index}");
    }
}

impl<S: Store> Store for Mirrored<S> {
    fn read<T>(&mut self, read: impl FnOnce(&dyn Snapshot) -> T) -> Result<T, Unreadable> {
        self.connections[2].read(read)
    }

    fn apply(&mut self, commits: &[Commit], now: Timestamp) -> Result<Vec<Verdict>, Unreadable> {
        self.connections.rotate_left(1);
        // The repeats lose to the originals, and must not disturb the batch that they are in.
        let batch = [commits, commits].concat();
        let mut verdicts = self.connections[0].apply(&batch, now)?;
        let before = self.reference.clone();
        assert_eq!(verdicts, self.reference.apply(&batch, now)?);
        self.earlier.extend_from_slice(commits);
        self.compare()?;
        let mut scratch = Scratch::new(&before);
        for (commit, verdict) in batch.iter().zip(&verdicts) {
            assert_eq!(scratch.commit(commit)?, *verdict);
        }
        assert_alike(&scratch, &self.reference, &self.keys, &self.indexes);
        verdicts.truncate(commits.len());
        Ok(verdicts)
    }
}

proptest! {
    #![proptest_config(seeded(100))]

    #[test]
    fn sqlite_agrees_with_the_reference_store_after_every_commit(config in declarations(), beads in beads(), work in work(), steps in steps()) {
        let dir = tempfile::tempdir().unwrap();
        let store = Mirrored::new(|| Sqlite::open(&dir.path().join("store.db")).unwrap());
        let mut stage = stage(&config, &beads, &work, store);
        steps.iter().for_each(|step| play(&mut stage, step));
        prop_assert!(stage.city.store.conflicts > 0);
    }
}

#[cfg(feature = "postgres")]
proptest! {
    #![proptest_config(seeded(100))]

    #[test]
    #[ignore = "needs PostgreSQL"]
    fn postgres_agrees_with_the_reference_store_after_every_commit(config in declarations(), beads in beads(), work in work(), steps in steps()) {
        let database = gc_stand_in::servers::Servers::shared().database();
        let store = Mirrored::new(|| gc_adapters::store::Postgres::open(&database.plain_url).unwrap());
        let mut stage = stage(&config, &beads, &work, store);
        steps.iter().for_each(|step| play(&mut stage, step));
        prop_assert!(stage.city.store.conflicts > 0);
    }
}

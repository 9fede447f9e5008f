//! Commits that race in PostgreSQL take effect one at a time, in the order of the journal, each at
//! an instant at which its guards hold.

use std::{collections::HashMap, sync::Barrier, thread};

use fastrand::Rng;
use gc_adapters::store::{Postgres, Store};
use gc_core::{
    city::{Identity, Pool},
    journal::{Event, Reason},
    store::{ALL, Commit, Guard, Index, Key, MemoryStore, Record, Snapshot, Verdict, Write},
    time::Timestamp,
};
use gc_stand_in::servers::Servers;

const WRITERS: u64 = 8;
const COMMITS: usize = 150;
const INDEXES: [Index; 2] = [Index::Identities, Index::Pools];

fn any_record(rng: &mut Rng) -> Record {
    let (name, value) = (format!("n{}", rng.u8(..12)), rng.u32(..));
    match rng.bool() {
        true => Identity { generation: value, ..Identity::new(name.into()) }.into(),
        false => Pool { round: value, ..Pool::new(name.into()) }.into(),
    }
}

/// It writes one record because of another, or of an index: the makings of write skew.
fn any_commit(snapshot: &dyn Snapshot, rng: &mut Rng, name: String) -> Commit {
    let get = |key: Key| Guard::Get(key.clone(), snapshot.get(&key).unwrap());
    let (record, index) = (any_record(rng), INDEXES[rng.usize(..2)].clone());
    let reason = match rng.u8(..4) {
        0 => Guard::Count(index.clone(), ALL, snapshot.count(&index, ALL).unwrap()),
        1 => Guard::Scan(index.clone(), 4, snapshot.scan(&index, 4).unwrap()),
        _ => get(any_record(rng).key()),
    };
    let is_blind = rng.u8(..20) == 0;
    let event = Event {
        subject: name.into(),
        handle: None,
        template: None,
        state: None,
        reason: Reason::Repaired,
    };
    Commit {
        guards: [reason].into_iter().chain((!is_blind).then(|| get(record.key()))).collect(),
        writes: vec![if rng.bool() { Write::Put(record) } else { Write::Delete(record.key()) }],
        events: vec![event],
    }
}

#[test]
#[ignore = "needs PostgreSQL"]
fn racing_commits_replay_in_the_order_of_the_journal() {
    let database = Servers::shared().database();
    let start = Barrier::new(WRITERS as usize);
    let write = |writer: u64| {
        // They race to create the tables too.
        start.wait();
        let mut store = Postgres::open(&database.plain_url).unwrap();
        let (mut rng, mut applied) = (Rng::with_seed(writer), Vec::new());
        for number in 0..COMMITS {
            let name = format!("{writer}-{number}");
            let commit = store.read(|it| any_commit(it, &mut rng, name.clone())).unwrap();
            let verdicts = store.apply(std::slice::from_ref(&commit), Timestamp(0)).unwrap();
            applied.extend((verdicts == [Verdict::Applied]).then_some((name, commit)));
        }
        applied
    };
    let applied: HashMap<_, _> = thread::scope(|scope| {
        let writers = Vec::from_iter((0..WRITERS).map(|it| scope.spawn(move || write(it))));
        writers.into_iter().flat_map(|writer| writer.join().unwrap()).collect()
    });
    assert!((1..WRITERS as usize * COMMITS).contains(&applied.len()), "some win, and some lose");

    let mut store = Postgres::open(&database.plain_url).unwrap();
    let (mut reference, journal) = (MemoryStore::default(), store.journal_after(0, ALL).unwrap());
    assert_eq!(journal.len(), applied.len());
    for (entry, sequence) in journal.iter().zip(1..) {
        let verdict = reference.commit(&applied[entry.event.subject.as_str()]);
        assert_eq!((entry.sequence, verdict), (sequence, Ok(Verdict::Applied)));
    }
    for index in &INDEXES {
        assert_eq!(store.read(|it| it.scan(index, ALL)).unwrap(), reference.scan(index, ALL));
    }
}

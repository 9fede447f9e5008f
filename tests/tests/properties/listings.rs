//! The listings that a store keeps are those that a search of all its items gives.

use std::{collections::BTreeSet, sync::Arc};

use gc_adapters::{
    config,
    store::{CityStore, Sqlite},
};
use gc_core::{
    city::{
        CityView, Client, MemoryCity,
        client::{Command, Reply, Request},
    },
    client::Presence,
    command::{self, Reload, Trigger},
    store::{ALL, Stored},
    time::Timestamp,
    tracker::{Edit, FAILED, Link, OUTCOME, Priority, ROUTE, Status, Tracked},
    transfer::export,
    work::Work,
    workflow::Change,
};
use proptest::prelude::*;

const CITY: &str =
    "agent = [{ name = 'worker' }]\nnamed_session = [{ name = 'mayor', template = 'worker' }]";
const ITEMS: [&str; 4] = ["a", "b", "c", "d"];

fn command(kind: u8, [id, other]: [usize; 2], value: u8) -> Command {
    let (mut edit, (id, other)) = (Edit::default(), (ITEMS[id], ITEMS[other]));
    let track = |change: Change| Command::Track(command::Command::DrainAck.into(), change.into());
    match kind {
        0 => return command::Command::Finish(id.into()).into(),
        1 => return command::Command::Requeue(id.into()).into(),
        2 if value == 0 => return track(Change::Delete(id.into())),
        2 | 3 => edit.status = Some(Status::ALL[usize::from(value)]),
        4 => edit.priority = Priority::try_from(value).ok(),
        5 => edit.added_links.push((other.into(), Link::ALL[usize::from(value % 3)])),
        6 => edit.removed_links.push(other.into()),
        7 => edit.placement.assignee = Some((value < 4).then(|| "mayor".into())),
        8 => edit.set_metadata(ROUTE, (value < 5).then(|| "worker".into())),
        9 => edit.set_metadata(OUTCOME, (value < 4).then(|| FAILED.into())),
        10 => edit.defer_until = Some(Some(Timestamp(i64::from(value) * 20))),
        _ => (edit.clears_labels, edit.added_labels) = (value < 3, vec![other.into()]),
    }
    track(Change::Update(id.into(), edit))
}

fn items(view: CityView<'_>) -> Vec<Tracked> {
    let works = export(view.sessions).unwrap().into_iter().filter_map(Work::of);
    works.map(|work| view.tracked(work).unwrap()).collect()
}

/// Gives each command to `store` and to a store in memory, and compares every listing that ever was.
fn compare(mut store: CityStore, steps: Vec<(u8, [usize; 2], u8)>) {
    let offered = Ok(Arc::new(config::parse(CITY).unwrap()));
    let reload =
        command::Command::Reload(Reload { offered, trigger: Trigger::Explicit, fence: None });
    let creations = ITEMS.map(|id| {
        let mut edit = Edit::default();
        edit.title = Some(id.into());
        Command::Track(
            command::Command::DrainAck.into(),
            Change::Create(Some(id.into()), edit).into(),
        )
    });
    let steps = steps.into_iter().map(|(kind, ids, value)| command(kind, ids, value));
    let (mut memory, mut listings) = (MemoryCity::default(), BTreeSet::new());
    for (command, now) in [reload.into()].into_iter().chain(creations).chain(steps).zip(0..) {
        let mut client = Client::new(command);
        store
            .read_city(|view| client.reply(Reply::Read(view, &Timestamp(now), Presence::Absent)))
            .unwrap();
        let Request::Commit(commit) = client.request() else { continue };
        let verdicts = store.apply_city(std::slice::from_ref(commit), Timestamp(now)).unwrap();
        assert_eq!(verdicts, [memory.commit(commit).unwrap()]);
        listings.extend(items(memory.view()).iter().flat_map(Tracked::postings).map(|it| it.0));
        for listing in &listings {
            let kept = store.read_city(|view| view.details.listed(listing, ALL)).unwrap().unwrap();
            assert_eq!(kept, Some(memory.view().listed(listing, ALL).unwrap()), "{listing}");
        }
    }
}

fn steps() -> impl Strategy<Value = Vec<(u8, [usize; 2], u8)>> {
    prop::collection::vec((0..12u8, [0..4usize, 0..4usize], 0..7u8), 40)
}

proptest! {
    #![proptest_config(crate::seeded(12))]

    #[test]
    fn sqlite_keeps_the_listings_that_a_search_gives(steps in steps()) {
        let dir = tempfile::tempdir().unwrap();
        compare(CityStore::Sqlite(Sqlite::open(&dir.path().join("store.db")).unwrap()), steps);
    }

    #[cfg(feature = "postgres")]
    #[test]
    #[ignore = "needs PostgreSQL"]
    fn postgres_keeps_the_listings_that_a_search_gives(steps in steps()) {
        let database = gc_stand_in::servers::Servers::shared().database();
        let store = gc_adapters::store::Postgres::open(&database.plain_url).unwrap();
        compare(CityStore::Postgres(store), steps);
    }
}

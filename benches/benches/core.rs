//! The pure pass; and the pass, name resolution and a commit through each store.

use std::time::Duration;

use criterion::Criterion;
use gc_adapters::{
    command,
    store::{CityStore, Sqlite, Store},
};
use gc_benches::{Fallible, NOW, Scenario, Situation, fill};
use gc_core::{
    client::{Client, Presence, Reply, Request},
    command::{Action, Command},
};

const SITUATIONS: [(&str, Situation); 5] = [
    ("steady", Situation::Steady),
    ("cold start", Situation::ColdStart),
    ("1% churn", Situation::Churn),
    ("mass drift", Situation::MassDrift),
    ("duplicate repair", Situation::Duplicates),
];
const TOKENS: [(&str, &str); 3] = [("ID", "gc-1"), ("name", "lead10"), ("alias", "agent0-1")];

fn main() -> Fallible<()> {
    let mut criterion = Criterion::default()
        .sample_size(10)
        .warm_up_time(Duration::from_millis(300))
        .measurement_time(Duration::from_secs(1))
        .configure_from_args();
    for sessions in [100, 1_000, 10_000, 100_000] {
        for (name, situation) in SITUATIONS {
            let scenario = Scenario::new(situation, sessions)?;
            let store = scenario.prefetched()?;
            let name = format!("{name}/{sessions}");
            criterion.bench_function(&name, |it| it.iter(|| scenario.pass(&store)));
        }
        let dir = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR"))?;
        let store = Sqlite::open(&dir.path().join("store.db"))?;
        through(&mut criterion, "SQLite", CityStore::Sqlite(store), sessions)?;
        #[cfg(feature = "postgres")]
        {
            let database = gc_stand_in::servers::Servers::shared().database();
            let store = gc_adapters::store::Postgres::open(&database.plain_url)?;
            through(&mut criterion, "PostgreSQL", CityStore::Postgres(store), sessions)?;
        }
    }
    criterion.final_summary();
    Ok(())
}

fn through(
    criterion: &mut Criterion,
    name: &str,
    mut store: CityStore,
    sessions: u64,
) -> Fallible<()> {
    let scenario = Scenario::new(Situation::Steady, sessions)?;
    fill(&mut store, scenario.records.iter().cloned())?;
    store.remember_reads();
    let mut measure = |what: &str, work: &mut dyn FnMut() -> Fallible<()>| {
        let name = format!("{what} through {name}/{sessions}");
        work().map(|()| _ = criterion.bench_function(&name, |it| it.iter(&mut *work)))
    };
    measure("steady", &mut || store.read(|snapshot| scenario.pass(snapshot))?.map(drop))?;
    for (kind, token) in TOKENS {
        let show = || Command::Session(Action::Show, token.into()).into();
        let mut resolve =
            || Ok(store.read(|snapshot| command::ask(snapshot, show()))?.map(drop)?);
        measure(&format!("resolve {kind}"), &mut resolve)?;
    }
    let mut actions = [Action::Pin, Action::Unpin].into_iter().cycle();
    measure("commit", &mut || commit(&mut store, actions.next().ok_or("a cycle has no end")?))
}

/// Reads, decides and durably changes one session.
fn commit(store: &mut CityStore, action: Action) -> Fallible<()> {
    let mut client = Client::new(Command::Session(action, "gc-1".into()));
    store.read(|snapshot| client.reply(Reply::Read(snapshot, &NOW, Presence::Running)))?;
    let Request::Commit(commit) = client.request() else { return Err("nothing changes".into()) };
    Ok(store.apply(std::slice::from_ref(commit), NOW).map(drop)?)
}

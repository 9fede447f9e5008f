//! The pure pass, name resolution, and the pass through SQLite.

use std::time::Duration;

use criterion::Criterion;
use gc_adapters::{
    command,
    store::{Sqlite, Store},
};
use gc_benches::{Fallible, Scenario, Situation, fill};
use gc_core::command::{Action, Command};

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
        through_sqlite(&mut criterion, sessions)?;
    }
    criterion.final_summary();
    Ok(())
}

fn through_sqlite(criterion: &mut Criterion, sessions: u64) -> Fallible<()> {
    let (dir, scenario) = (tempfile::tempdir()?, Scenario::new(Situation::Steady, sessions)?);
    let mut store = Sqlite::open(&dir.path().join("store.db"))?;
    fill(&mut store, scenario.records.iter().cloned())?;
    store.remember_reads();
    let mut pass = || store.read(|snapshot| scenario.pass(snapshot));
    pass()??;
    criterion.bench_function(&format!("steady through SQLite/{sessions}"), |it| it.iter(&mut pass));
    for (kind, token) in TOKENS {
        let show = || Command::Session(Action::Show, token.into()).into();
        let mut resolve = || store.read(|snapshot| command::ask(snapshot, show()));
        resolve()??;
        criterion.bench_function(&format!("resolve {kind}/{sessions}"), |it| it.iter(&mut resolve));
    }
    Ok(())
}

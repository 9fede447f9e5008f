//! Makes each case of the matrix a test of its own, on each store and over HTTP.

use std::process::ExitCode;

use gc_adapters::store::Sqlite;
use gc_core::{resolve::surface::REGISTRY, store::MemoryStore};
use gc_tests::{
    Fallible,
    matrix::{
        self, Case,
        agents::{self, Backend},
    },
};
use libtest_mimic::{Arguments, Failed, Trial};

const MANUAL: &str = include_str!("../../docs/session-model.md");

fn main() -> Fallible<ExitCode> {
    let cases = matrix::load_cases()?;
    let check = |name, result: Result<(), String>| Trial::test(name, || Ok(result?));
    let mut trials = vec![
        check("every_cell_of_the_product_has_one_case", matrix::check_product(&cases)),
        check("every_registered_surface_has_a_case", check_surfaces(&cases)),
        check("every_route_has_a_case", matrix::check_routes(&cases)),
        check("the_manual_names_cases_that_exist", matrix::check_manual(MANUAL, &cases)),
    ];
    let gaps = cases.iter().filter(|case| case.red).count();
    for case in cases.into_iter().filter(|case| case.impossible.is_none()) {
        let kind = if case.red { "known gap" } else { "" };
        if agents::owns(&case) {
            trials.extend(of_agents(&case).map(|trial| trial.with_kind(kind)));
            continue;
        }
        if matrix::has_route(&case) {
            let served = case.clone();
            let over_http = move || Ok(matrix::run_over_http(&served)?);
            trials.push(Trial::test(format!("{}::http", case.name), over_http).with_kind(kind));
        }
        #[cfg(feature = "postgres")]
        trials.push(on_postgres(case.clone()).with_kind(kind));
        let on_disk = case.clone();
        trials.push(
            Trial::test(format!("{}::sqlite", case.name), move || on_sqlite(&on_disk))
                .with_kind(kind),
        );
        trials.push(
            Trial::test(format!("{}::memory", case.name), move || {
                Ok(matrix::run(&case, MemoryStore::default())?)
            })
            .with_kind(kind),
        );
    }
    let conclusion = libtest_mimic::run(&Arguments::from_args(), trials);
    eprintln!("known gaps (cases marked red): {gaps}");
    Ok(conclusion.exit_code())
}

/// The trials of a case of the agent controller. The one on PostgreSQL is ignored, as it needs that.
fn of_agents(case: &Case) -> impl Iterator<Item = Trial> {
    let backends = [
        Some(("memory", Backend::Memory)),
        Some(("sqlite", Backend::Sqlite)),
        agents::has_route(case).then_some(("http", Backend::Http)),
    ];
    let trials = backends.into_iter().flatten().map(move |(name, backend)| {
        let case = case.clone();
        Trial::test(format!("{}::{name}", case.name), move || Ok(agents::run(&case, backend)?))
    });
    #[cfg(feature = "postgres")]
    let trials = {
        let case = case.clone();
        let trial = Trial::test(format!("{}::postgres", case.name), move || {
            let database = gc_stand_in::servers::Servers::shared().database();
            let store = gc_adapters::store::Postgres::open(&database.plain_url)?;
            let store = gc_adapters::store::CityStore::Postgres(store);
            Ok(agents::run(&case, Backend::Given(store.into()))?)
        });
        trials.chain([trial.with_ignored_flag(true)])
    };
    trials
}

fn on_sqlite(case: &Case) -> Result<(), Failed> {
    let dir = tempfile::tempdir()?;
    Ok(matrix::run(case, Sqlite::open(&dir.path().join("store.db"))?)?)
}

/// It is ignored, because it needs PostgreSQL.
#[cfg(feature = "postgres")]
fn on_postgres(case: Case) -> Trial {
    let trial = Trial::test(format!("{}::postgres", case.name), move || {
        let database = gc_stand_in::servers::Servers::shared().database();
        Ok(matrix::run(&case, gc_adapters::store::Postgres::open(&database.plain_url)?)?)
    });
    trial.with_ignored_flag(true)
}

fn check_surfaces(cases: &[Case]) -> Result<(), String> {
    let exercised: Vec<_> =
        cases.iter().flat_map(|case| &case.steps).flat_map(matrix::surfaces_of).collect();
    let missing: Vec<_> = REGISTRY
        .iter()
        .filter(|surface| !exercised.contains(surface))
        .map(|surface| surface.name)
        .collect();
    if missing.is_empty() { Ok(()) } else { Err(format!("no case exercises {missing:?}")) }
}

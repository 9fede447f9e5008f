//! Runs of the model, played as cases of the matrix.

use gc_adapters::store::{Sqlite, Store};
use gc_core::{
    store::{Commit, MemoryStore, Snapshot, Unreadable, Verdict},
    time::Timestamp,
};
use gc_model::{Defect, Failure, World, check, sample};
use gc_tests::matrix::{self, Case, Step};

const PATHS_PER_WORLD: u64 = 4;
const STEPS_PER_PATH: usize = 80;

fn parse(text: &str) -> Case {
    matrix::parse_cases("model", text).unwrap_or_else(|error| panic!("{error}\n{text}")).remove(0)
}

fn on_sqlite(case: &Case) -> Result<(), String> {
    let dir = tempfile::tempdir().unwrap();
    matrix::run(case, Sqlite::open(&dir.path().join("store.db")).unwrap())
}

#[test]
fn paths_sampled_from_every_world_go_the_same_way_on_sqlite() {
    for world in gc_proofs::worlds() {
        for seed in 0..PATHS_PER_WORLD {
            let text = sample(world.clone(), seed, STEPS_PER_PATH);
            if let Err(failure) = on_sqlite(&parse(&text)) {
                panic!("{text}\n{failure}");
            }
        }
    }
}

/// Applies every commit.
#[derive(Default)]
struct Careless(MemoryStore);

impl Store for Careless {
    fn read<T>(&mut self, read: impl FnOnce(&dyn Snapshot) -> T) -> Result<T, Unreadable> {
        self.0.read(read)
    }

    fn apply(&mut self, commits: &[Commit], _: Timestamp) -> Result<Vec<Verdict>, Unreadable> {
        commits.iter().flat_map(|commit| &commit.writes).for_each(|write| self.0.write(write));
        Ok(vec![Verdict::Applied; commits.len()])
    }
}

fn world(name: &str) -> World {
    gc_proofs::worlds().into_iter().find(|world| world.name == name).unwrap()
}

fn counterexample(name: &str, defect: Defect) -> Case {
    match check(World { defect: Some(defect), ..world(name) }) {
        Err(Failure::Violated(_, story)) => parse(&story.case),
        other => panic!("expected a violation, and got {other:?}"),
    }
}

#[test]
fn sampled_paths_tell_a_store_that_ignores_guards() {
    let mut paths =
        (0..PATHS_PER_WORLD).map(|seed| sample(world("close-on-demand"), seed, STEPS_PER_PATH));
    assert!(paths.any(|text| matrix::run(&parse(&text), Careless::default()).is_err()));
}

#[test]
fn a_lassos_case_fails_while_no_stop_succeeds_and_passes_otherwise() {
    let mut case = counterexample("close-always", Defect::StopsIgnored);
    assert_eq!(on_sqlite(&case), Ok(()));
    case.steps.insert(0, Step { action: "stops fail".into(), ..Step::default() });
    assert!(on_sqlite(&case).unwrap_err().contains("expected anything but"));
}

#[test]
fn a_counterexamples_case_fails_while_its_cause_remains_and_passes_without_it() {
    let case = counterexample("close-on-demand", Defect::GuardsIgnored);
    assert!(matrix::run(&case, Careless::default()).unwrap_err().contains("expected anything but"));
    assert_eq!(on_sqlite(&case), Ok(()));
}

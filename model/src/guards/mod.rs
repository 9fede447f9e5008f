//! Shows that a guard is needed: a store that ignores just that kind of guard lets a world fail.

mod kind;

use std::{
    collections::BTreeSet,
    sync::{Arc, Mutex, PoisonError},
};

use gc_core::store::{Commit, MemoryStore};

pub(crate) use self::kind::Author;
pub use self::kind::Kind;
use crate::{
    check::{Failure, check_graph},
    graph::Graph,
    safety,
    system::System,
    world::World,
};

/// The guards that one world's commits have.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Survey {
    /// Every kind that some commit carries.
    pub carried: BTreeSet<Kind>,
    /// Those that were the only reason why some commit was refused. Ignoring any other changes nothing.
    pub decisive: BTreeSet<Kind>,
}

/// Stands between a world's commits and its store.
#[derive(Default)]
pub(crate) struct Probe {
    ignored: Option<Kind>,
    survey: Mutex<Survey>,
}

impl Probe {
    /// Whether `commit` is to be applied although some of its guards fail.
    pub(crate) fn waves_through(
        &self,
        commit: &Commit,
        author: Author,
        store: &MemoryStore,
    ) -> bool {
        let kind = |guard| Kind::of(commit, author, guard);
        let failing = commit.guards.iter().filter(|guard| guard.holds(store) != Ok(true));
        let mut failing = BTreeSet::from_iter(failing.map(kind));
        let decisive = failing.pop_first().filter(|_| failing.is_empty());
        if self.ignored.is_some() {
            return decisive == self.ignored;
        }
        let mut survey = self.survey.lock().unwrap_or_else(PoisonError::into_inner);
        survey.carried.extend(commit.guards.iter().map(kind));
        survey.decisive.extend(decisive);
        false
    }
}

/// What the first `most_states` states of `world` show. The error is a property that fails although
/// every guard is heeded.
pub fn survey(world: World, most_states: usize) -> Result<Survey, &'static str> {
    let probe = Arc::new(Probe::default());
    let failure = first_failure(&System::probed(world, probe.clone()), most_states);
    let survey = probe.survey.lock().unwrap_or_else(PoisonError::into_inner).clone();
    failure.map_or(Ok(survey), Err)
}

/// The property that fails within `most_states` states of `world` if its store ignores `kind`.
pub fn failure_without(kind: &Kind, world: World, most_states: usize) -> Option<&'static str> {
    let probe = Probe { ignored: Some(kind.clone()), ..Probe::default() };
    first_failure(&System::probed(world, probe.into()), most_states)
}

fn first_failure(system: &System, most_states: usize) -> Option<&'static str> {
    match Graph::explore_while(system, |states| states <= most_states) {
        Err(property) => Some(safety::name(property)),
        Ok(graph) => match check_graph(&graph?) {
            Err(Failure::Violated(property, _)) => Some(property),
            Ok(_) | Err(Failure::Vacuous(_) | Failure::Inconsistent(_)) => None,
        },
    }
}

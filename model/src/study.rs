//! Checks a world that is not a [`World`](crate::World), exhaustively.
//!
//! Such worlds are small, so they share one plain search. Each says what can happen by implementing
//! [`Rules`], and is handed out as a [`Study`].

use std::{
    collections::BTreeSet,
    fmt::Debug,
    hash::Hash,
    time::{Duration, Instant},
};

use indexmap::IndexSet;
use petgraph::{algo::tarjan_scc, graph::DiGraph};
use stateright::{Checker, Model, Property};

/// One world, ready to be checked.
pub struct Study {
    /// Its name.
    pub name: &'static str,
    /// What bounds it, in words.
    pub bounds: String,
    check: Box<dyn Fn(u8) -> Result<Summary, String> + Send>,
}

/// What a run that found nothing wrong covered.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Summary {
    /// Distinct states.
    pub states: usize,
    /// The numbers of the properties whose premise was reached.
    pub exercised: Vec<String>,
    /// How long it took.
    pub time: Duration,
}

/// What a property makes of a step or a state: `None` where its premise is not met.
pub(crate) type Verdict = Option<bool>;

/// A property, by the name of its function, which begins with its number.
pub(crate) struct Named<Judge> {
    pub(crate) name: &'static str,
    pub(crate) judge: Judge,
}

macro_rules! named {
    ($($name:ident,)+) => { &[$($crate::study::Named { name: stringify!($name), judge: $name }),+] };
}
pub(crate) use named;

/// A step, once it has been taken and judged.
pub(crate) struct Taken<State> {
    pub(crate) next: State,
    pub(crate) verdicts: Vec<(&'static str, Verdict)>,
    /// The fault that it suffered, by name.
    pub(crate) fault: Option<String>,
    /// Whether it happens by itself, sooner or later. People and faults are never waited for.
    pub(crate) is_certain: bool,
}

/// What exists in a world, what can happen in it, and what must be true.
pub(crate) trait Rules: Clone + Send + Sync + 'static {
    type State: Clone + Debug + Eq + Hash + Send + Sync;
    type Action: Copy + Debug + PartialEq + Send + Sync;

    fn first(&self) -> Self::State;
    fn actions(&self, state: &Self::State) -> Vec<Self::Action>;
    /// `None` if the action cannot happen in this state after all.
    fn take(&self, state: &Self::State, action: Self::Action) -> Option<Taken<Self::State>>;
    /// What must hold in each state of each way in which the city can come to rest.
    fn goals(&self, state: &Self::State) -> Vec<(&'static str, Verdict)>;
    fn describe(&self, state: &Self::State) -> String;
    /// The numbers of the properties whose premises must be reached.
    fn exercises(&self) -> &[&'static str];
    /// The names of the faults, each of which must be suffered.
    fn faults(&self) -> Vec<String>;
    /// The same world, with a budget for this many more faults.
    fn with_more_faults(&self, more: u8) -> Self;
}

impl Study {
    /// `counts` are the world's budgets, of which those that are zero go unsaid.
    pub(crate) fn new(name: &'static str, counts: &[(&str, u8)], rules: impl Rules) -> Self {
        let counts = counts.iter().filter(|(_, count)| *count > 0);
        let counts = Vec::from_iter(counts.map(|(what, count)| format!("{what}: {count}")));
        let bounds = format!("{} of {}", counts.join("; "), rules.faults().join(", "));
        Self::bounded_by(name, bounds, rules)
    }

    pub(crate) fn bounded_by(name: &'static str, bounds: String, rules: impl Rules) -> Self {
        Self { name, bounds, check: Box::new(move |more| check(rules.with_more_faults(more))) }
    }

    /// Explores every state, with a budget for `more_faults` beyond the world's own. The error tells
    /// the shortest way to what is wrong.
    pub fn check(&self, more_faults: u8) -> Result<Summary, String> {
        (self.check)(more_faults)
    }
}

/// The exact state graph, keyed by equality and not by a hash.
struct Graph<R: Rules> {
    rules: R,
    states: IndexSet<R::State, ahash::RandomState>,
    /// The step by which each state but the first was first reached.
    parents: Vec<(usize, R::Action)>,
    /// The steps that happen by themselves.
    certain: Vec<(u32, u32)>,
    exercised: BTreeSet<&'static str>,
}

fn check<R: Rules>(rules: R) -> Result<Summary, String> {
    let (began, (states, parents, certain, exercised)) = (Instant::now(), Default::default());
    let mut graph = Graph { rules: rules.clone(), states, parents, certain, exercised };
    let suffered = graph.explore()?;
    graph.check_goals()?;
    if let Some(fault) = rules.faults().into_iter().find(|fault| !suffered.contains(fault)) {
        return Err(format!("never reached: the fault {fault}"));
    }
    let number = |name: &&str| name.split('_').next().unwrap_or(name).to_uppercase();
    let exercised = Vec::from_iter(graph.exercised.iter().map(number));
    if let Some(missing) = rules.exercises().iter().find(|it| !exercised.contains(&(**it).into())) {
        return Err(format!("never reached: the premise of {missing}"));
    }
    let (states, checker) = (graph.states.len(), System(rules).checker().spawn_bfs().join());
    let (counted, found) = (checker.unique_state_count(), checker.discoveries().len());
    if (counted, found) != (states, 0) {
        return Err(format!(
            "stateright has {counted} states and {found} violations, and the exact graph {states} and none"
        ));
    }
    Ok(Summary { states, exercised, time: began.elapsed() })
}

impl<R: Rules> Graph<R> {
    /// Gives the kinds of fault that have occurred.
    fn explore(&mut self) -> Result<BTreeSet<String>, String> {
        self.states.insert(self.rules.first());
        let (mut from, mut suffered) = (0, BTreeSet::new());
        while let Some(state) = self.states.get_index(from).cloned() {
            for action in self.rules.actions(&state) {
                let Some(taken) = self.rules.take(&state, action) else { continue };
                if let Some(broken) = self.note(&taken.verdicts) {
                    let last = format!("{action:?}\n    {}", self.rules.describe(&taken.next));
                    return Err(format!("{}{last}", self.story(broken, from)));
                }
                let (to, is_new) = self.states.insert_full(taken.next);
                if is_new {
                    self.parents.push((from, action));
                }
                if taken.is_certain && taken.fault.is_none() {
                    self.certain.push((from as u32, to as u32));
                }
                suffered.extend(taken.fault);
            }
            from += 1;
        }
        Ok(suffered)
    }

    /// Notes the premises that were met, and gives the first property that is broken.
    fn note(&mut self, verdicts: &[(&'static str, Verdict)]) -> Option<&'static str> {
        let with = |wanted| verdicts.iter().filter(move |it| it.1 == Some(wanted)).map(|it| it.0);
        self.exercised.extend(with(true));
        with(false).next()
    }

    /// A city is at rest in a set of states that it cannot leave without a person or a fault.
    fn check_goals(&mut self) -> Result<(), String> {
        let mut graph = DiGraph::<(), ()>::from_edges(&self.certain);
        while graph.node_count() < self.states.len() {
            graph.add_node(());
        }
        for component in tarjan_scc(&graph) {
            let members = BTreeSet::from_iter(&component);
            if component.iter().flat_map(|it| graph.neighbors(*it)).any(|to| !members.contains(&to))
            {
                continue;
            }
            for node in members {
                if let Some(missed) = self.note(&self.rules.goals(&self.states[node.index()])) {
                    return Err(self.story(missed, node.index()) + "And so it stays.");
                }
            }
        }
        Ok(())
    }

    fn story(&self, property: &str, mut node: usize) -> String {
        let mut steps = Vec::new();
        while let Some((parent, action)) = node.checked_sub(1).map(|at| self.parents[at]) {
            steps.push(format!("{action:?}\n    {}\n", self.rules.describe(&self.states[node])));
            node = parent;
        }
        format!("{property} is violated.\n{}", String::from_iter(steps.into_iter().rev()))
    }
}

/// A world as stateright has it. A state comes with whether the step to it was safe.
struct System<R>(R);

impl<R: Rules> Model for System<R> {
    type State = (R::State, bool);
    type Action = R::Action;

    fn init_states(&self) -> Vec<Self::State> {
        vec![(self.0.first(), true)]
    }

    fn actions(&self, (state, _): &Self::State, actions: &mut Vec<R::Action>) {
        actions.extend(self.0.actions(state));
    }

    fn next_state(&self, (state, _): &Self::State, action: R::Action) -> Option<Self::State> {
        let Taken { next, verdicts, .. } = self.0.take(state, action)?;
        Some((next, verdicts.iter().all(|(_, verdict)| *verdict != Some(false))))
    }

    fn properties(&self) -> Vec<Property<Self>> {
        vec![Property::always("every step is safe", |_, (_, is_safe)| *is_safe)]
    }
}

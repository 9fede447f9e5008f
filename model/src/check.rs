//! Checks one world, exhaustively.

use std::{
    fmt,
    time::{Duration, Instant},
};

use stateright::{Checker, Model};

use crate::{
    graph::{Along, Graph, Node},
    liveness::{GOALS, fairness::fair_edges},
    safety::{self, S22},
    story::Story,
    system::System,
    world::World,
};

/// What a run that found nothing wrong covered.
#[derive(Clone, Debug)]
pub struct Summary {
    /// Distinct states.
    pub states: usize,
    /// Steps between them.
    pub steps: usize,
    /// The fair components: the ways in which the city can come to rest.
    pub endings: usize,
    /// The numbers of the properties whose premise was reached. That of a goal is a quiet state that misses it.
    pub exercised: Vec<String>,
    /// How long it took.
    pub time: Duration,
}

/// Why a world does not pass.
#[derive(Clone, Debug)]
pub enum Failure {
    /// A property is false. Its name is that of its function.
    Violated(&'static str, Box<Story>),
    /// A premise, a witness or a stated bound is never reached, so a pass would have shown less than it claims.
    Vacuous(Vec<String>),
    /// stateright and the exact graph disagree, so one of them has missed states.
    Inconsistent(String),
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Violated(property, story) => write!(
                f,
                "{property} is violated.\n{story}\nFor tests/matrix/found/:\n\n{}",
                story.case
            ),
            Self::Vacuous(missing) => write!(f, "never reached: {}", missing.join("; ")),
            Self::Inconsistent(why) => write!(f, "the two searches disagree: {why}"),
        }
    }
}

impl std::error::Error for Failure {}

/// Explores every state of `world`, on one thread, and checks every property.
pub fn check(world: World) -> Result<Summary, Failure> {
    let began = Instant::now();
    let system = System::new(world);
    let graph = Graph::explore_while(&system, |_| true)
        .map_err(|property| counterexample(&system, property))?
        .expect("nothing gave up the search");
    let endings = check_graph(&graph)?.len();
    let exercised = check_premises(&graph)?;

    let checker = system.checker().spawn_bfs().join();
    let (states, found) = (graph.states().len(), checker.discoveries().len());
    if checker.unique_state_count() != states || found > 0 {
        let counted = checker.unique_state_count();
        return Err(Failure::Inconsistent(format!(
            "stateright has {counted} states and {found} violations, and the exact graph {states} and none"
        )));
    }
    Ok(Summary { states, steps: graph.steps(), endings, exercised, time: began.elapsed() })
}

/// With one property, stateright's breadth-first search ends at the shortest violation.
pub(crate) fn counterexample(system: &System, property: usize) -> Failure {
    let name = safety::name(property);
    let Some(path) = system.focused_on(property).checker().spawn_bfs().join().discovery(name)
    else {
        return Failure::Inconsistent(format!("only the exact graph finds {name} violated"));
    };
    let last = path.last_state().clone();
    let steps: Vec<_> =
        path.into_vec().into_iter().filter_map(|(state, action)| Some((state, action?))).collect();
    Failure::Violated(name, Story::new(system, name, &steps, &last, None).into())
}

/// Checks what only the whole graph shows, and returns its fair components.
pub(crate) fn check_graph(graph: &Graph) -> Result<Vec<Vec<Node>>, Failure> {
    let endings = check_liveness(graph)?;
    check_rest(graph)?;
    Ok(endings)
}

/// No fair component of the quiet part may hold a state that misses a goal.
fn check_liveness(graph: &Graph) -> Result<Vec<Vec<Node>>, Failure> {
    let mut endings = Vec::new();
    for component in graph.quiet_components(Along::Recurring) {
        let Some(edges) = fair_edges(graph, &component) else { continue };
        for goal in &GOALS {
            if let Some(&node) = component.iter().find(|node| !(goal.is_met)(graph.state(**node))) {
                return Err(Failure::Violated(
                    goal.name,
                    lasso(graph, goal.name, node, edges, Along::Recurring).into(),
                ));
            }
        }
        endings.push(component);
    }
    Ok(endings)
}

/// The rest of S22: while no timer fires, a quiet city comes to write and issue nothing. This needs no fairness.
fn check_rest(graph: &Graph) -> Result<(), Failure> {
    let name = safety::name(S22);
    graph.restless_edge().map_or(Ok(()), |edge| {
        Err(Failure::Violated(name, lasso(graph, name, edge.0, vec![edge], Along::Untimed).into()))
    })
}

/// The shortest way to `node`, and a way back to it through each of `edges`.
fn lasso(graph: &Graph, goal: &str, node: Node, edges: Vec<(Node, usize)>, along: Along) -> Story {
    let (mut cycle, mut at) = (Vec::new(), node);
    for edge in edges {
        if !cycle.contains(&edge) {
            cycle.extend(graph.path(Some(at), edge.0, along));
            cycle.push(edge);
            at = graph.target(edge);
        }
    }
    cycle.extend(graph.path(Some(at), node, along));
    let steps = |edges: Vec<_>| edges.into_iter().map(|edge| graph.step(edge)).collect::<Vec<_>>();
    Story::new(
        &graph.system,
        goal,
        &steps(graph.path(None, node, Along::All)),
        graph.state(node),
        Some(&steps(cycle)),
    )
}

fn check_premises(graph: &Graph) -> Result<Vec<String>, Failure> {
    let world = &graph.system.world;
    let safety = safety::all()
        .enumerate()
        .filter(|(bit, _)| graph.exercised & (1 << bit) != 0)
        .map(|(_, property)| property.name);
    // A goal reads little but the store and the runtimes, so one state of each pair stands for the rest.
    let mut seen = ahash::AHashSet::new();
    let quiet: Vec<_> = graph
        .states()
        .filter(|state| {
            state.is_quiet() && seen.insert((&state.store, &state.runtimes, state.answer))
        })
        .collect();
    let liveness =
        GOALS.iter().filter(|goal| !quiet.iter().copied().all(goal.is_met)).map(|goal| goal.name);
    let numbers = safety.chain(liveness).filter_map(|name| name.split('_').next());
    let exercised: Vec<_> = numbers
        .filter(|number| number.ends_with(|last: char| last.is_ascii_digit()))
        .map(str::to_uppercase)
        .collect();

    let mut missing: Vec<_> = world
        .exercises
        .iter()
        .copied()
        .filter(|number| !exercised.iter().any(|reached| reached == number))
        .map(String::from)
        .collect();
    let mut first = 0;
    for witness in &world.witnesses {
        let tests = first..first + witness.steps.len();
        first = tests.end;
        missing.extend((!graph.has_run(tests)).then(|| witness.claim.into()));
    }
    let unfelt = world.faults.iter().filter(|fault| !graph.has_fault(**fault));
    missing.extend(unfelt.map(|fault| format!("the fault {fault:?}")));
    if graph.states().all(|state| state.errands.len() < world.clients) {
        missing.push(format!("{} commands at a time", world.clients));
    }
    if missing.is_empty() { Ok(exercised) } else { Err(Failure::Vacuous(missing)) }
}

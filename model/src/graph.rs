//! The exact state graph, keyed by equality and not by a hash.

use std::collections::VecDeque;

use indexmap::IndexSet;
use petgraph::{algo::TarjanScc, graph::DiGraph, graph::NodeIndex};
use stateright::Model;

use crate::{
    liveness::fairness::passes_over_idleness,
    state::State,
    step::{Action, Step},
    system::System,
    world::Fault,
};

/// A state's position in breadth-first order.
pub(crate) type Node = usize;

/// How many states are expanded between two questions whether to go on.
const ASK_EVERY: usize = 256;

pub(crate) struct Graph {
    pub(crate) system: System,
    states: IndexSet<State, ahash::RandomState>,
    starts: usize,
    /// The edges of each state in turn, in the order of its actions.
    edges: Vec<Edge>,
    /// Where each state's edges begin, and after the last, where they end.
    offsets: Vec<usize>,
    /// The safety properties whose premise some step met, as bits.
    pub(crate) exercised: u64,
    /// The kinds of fault that some step suffered, as bits.
    faults: u32,
}

struct Edge {
    to: Node,
    /// The witnesses' tests that this step passes, as bits.
    marks: u64,
    /// Whether a quiet run can take it again and again.
    recurs: bool,
    /// Whether a timer fires in it.
    timed: bool,
    /// Whether it writes to the store or issues an effect.
    acts: bool,
}

/// Which edges a search may follow.
#[derive(Clone, Copy)]
pub(crate) enum Along {
    All,
    /// Those that a quiet run can take again and again.
    Recurring,
    /// Those of them in which no timer fires.
    Untimed,
}

impl Edge {
    fn is(&self, along: Along) -> bool {
        match along {
            Along::All => true,
            Along::Recurring => self.recurs,
            Along::Untimed => self.recurs && !self.timed,
        }
    }
}

impl Graph {
    /// Every reachable state, or the position of the first safety property that is broken.
    /// `has_room` is told now and then how many there are, and gives up the search by saying no.
    pub(crate) fn explore_while(
        system: &System,
        mut has_room: impl FnMut(usize) -> bool,
    ) -> Result<Option<Self>, usize> {
        let states: IndexSet<_, _> = system.init_states().into_iter().collect();
        let mut graph = Self {
            system: system.clone(),
            starts: states.len(),
            states,
            edges: Vec::new(),
            offsets: vec![0],
            exercised: 0,
            faults: 0,
        };
        let tests: Vec<_> =
            system.world.witnesses.iter().flat_map(|witness| &witness.steps).collect();
        let marks = |step: &Step<'_>| {
            tests.iter().rev().fold(0, |marks, test| marks << 1 | u64::from(test(step)))
        };
        let mut actions = Vec::new();
        while let Some(state) = graph.states.get_index(graph.offsets.len() - 1).cloned() {
            if state.broken != 0 {
                return Err(state.broken.trailing_zeros() as usize);
            }
            if graph.offsets.len().is_multiple_of(ASK_EVERY) && !has_room(graph.states.len()) {
                return Ok(None);
            }
            actions.clear();
            system.actions(&state, &mut actions);
            for action in &actions {
                let (next, (marks, acts)) = system.advance(&state, action, |step, judgement| {
                    graph.exercised |= judgement.exercised;
                    (marks(step), step.wrote() || !step.issued().is_empty())
                });
                action.faults().for_each(|fault| graph.faults |= 1 << fault as u32);
                let recurs = state.is_quiet() && !passes_over_idleness(action, &actions);
                let (to, timed) =
                    (graph.states.insert_full(next).0, action.timers().next().is_some());
                graph.edges.push(Edge { to, marks, recurs, timed, acts });
            }
            graph.offsets.push(graph.edges.len());
        }
        Ok(has_room(graph.states.len()).then_some(graph))
    }

    pub(crate) fn states(&self) -> impl ExactSizeIterator<Item = &State> {
        self.states.iter()
    }

    pub(crate) fn has_fault(&self, fault: Fault) -> bool {
        self.faults & (1 << fault as u32) != 0
    }

    pub(crate) fn steps(&self) -> usize {
        self.edges.len()
    }

    pub(crate) fn state(&self, node: Node) -> &State {
        &self.states[node]
    }

    fn edges(&self, node: Node) -> &[Edge] {
        &self.edges[self.offsets[node]..self.offsets[node + 1]]
    }

    /// For each action of `node`, where it leads if it can be part of a quiet cycle.
    pub(crate) fn recurring(&self, node: Node) -> impl Iterator<Item = Option<Node>> {
        self.edges(node).iter().map(|edge| edge.recurs.then_some(edge.to))
    }

    /// Whether some run passes the tests with these bits, in order.
    pub(crate) fn has_run(&self, tests: std::ops::Range<usize>) -> bool {
        let mut frontier: Vec<Node> = (0..self.starts).collect();
        for test in tests {
            let (mut seen, mut passed) = (vec![false; self.states.len()], Vec::new());
            while let Some(node) = frontier.pop() {
                if !std::mem::replace(&mut seen[node], true) {
                    for edge in self.edges(node) {
                        if edge.marks & (1 << test) == 0 { &mut frontier } else { &mut passed }
                            .push(edge.to);
                    }
                }
            }
            frontier = passed;
        }
        !frontier.is_empty()
    }

    /// An edge that writes or issues, on a quiet cycle in which no timer fires.
    pub(crate) fn restless_edge(&self) -> Option<(Node, usize)> {
        self.quiet_components(Along::Untimed).iter().find_map(|component| {
            component.iter().find_map(|&node| {
                let position = self.edges(node).iter().position(|edge| {
                    edge.acts
                        && edge.is(Along::Untimed)
                        && component.binary_search(&edge.to).is_ok()
                });
                Some((node, position?))
            })
        })
    }

    /// The strongly connected components of the quiet part, each sorted, nearest to a start first.
    pub(crate) fn quiet_components(&self, along: Along) -> Vec<Vec<Node>> {
        let mut graph = DiGraph::<(), (), usize>::default();
        self.states.iter().for_each(|_| _ = graph.add_node(()));
        graph.extend_with_edges((0..self.states.len()).flat_map(|node| {
            self.edges(node)
                .iter()
                .filter(move |edge| edge.is(along))
                .map(move |edge| (node, edge.to))
        }));
        let mut components = Vec::new();
        TarjanScc::new().run(&graph, |members| {
            let mut members: Vec<_> = members.iter().copied().map(NodeIndex::index).collect();
            members.sort_unstable();
            components.extend(self.state(members[0]).is_quiet().then_some(members));
        });
        components.sort_unstable();
        components
    }

    /// A shortest path to `to`, as nodes and positions of actions: from `from`, or else from a start.
    pub(crate) fn path(&self, from: Option<Node>, to: Node, along: Along) -> Vec<(Node, usize)> {
        let sources = from.map_or(0..self.starts, |from| from..from + 1);
        let mut came_by = vec![None; self.states.len()];
        let mut queue: VecDeque<_> = sources.clone().collect();
        while let Some(node) = queue.pop_front().filter(|node| *node != to) {
            for (position, edge) in self.edges(node).iter().enumerate() {
                let next = edge.to;
                if edge.is(along) && came_by[next].is_none() && !sources.contains(&next) {
                    came_by[next] = Some((node, position));
                    queue.push_back(next);
                }
            }
        }
        let mut path: Vec<_> =
            std::iter::successors(came_by[to], |(node, _)| came_by[*node]).collect();
        path.reverse();
        path
    }

    /// The state and the action that an edge stands for.
    pub(crate) fn step(&self, (node, position): (Node, usize)) -> (State, Action) {
        let mut actions = Vec::new();
        self.system.actions(self.state(node), &mut actions);
        (self.state(node).clone(), actions.swap_remove(position))
    }

    pub(crate) fn target(&self, (node, position): (Node, usize)) -> Node {
        self.edges(node)[position].to
    }
}

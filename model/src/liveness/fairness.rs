//! Which cycles a real city could stay in for ever.
//!
//! A strongly connected component is fair if every actor acts inside it or is disabled in one of
//! its states. A timer can fire only while a controller reads, and a report can be heard only while
//! one waits, so those count as disabled only in such states.

use std::collections::BTreeSet;

use gc_core::{
    controller::Request,
    names::Token,
    runtime::{Effect, Report},
    time::TimerKind,
};
use stateright::Model;

use crate::{
    graph::{Graph, Node},
    interned::Interned,
    state::{Call, State},
    step::{Action, Turn},
};

/// Something that does not wait for ever if it can act.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Actor {
    Controller(usize),
    Client(usize),
    Effect(Interned<Effect>),
    Timer(usize, TimerKind, Token),
    Report(usize, Interned<Report>),
}

impl Actor {
    /// Whether it counts as disabled in `state` if it cannot act there.
    fn has_its_turn(&self, state: &State) -> bool {
        let request =
            |seat: &usize| state.seats[*seat].as_ref().map(|seat| seat.controller.request());
        match self {
            Self::Controller(_) | Self::Client(_) | Self::Effect(_) => true,
            Self::Timer(seat, ..) => matches!(request(seat), Some(Request::Read)),
            Self::Report(seat, _) => matches!(request(seat), Some(Request::Wait(_))),
        }
    }
}

fn actors(state: &State, action: &Action) -> Vec<Actor> {
    match action {
        Action::Client(errand, _) => vec![Actor::Client(errand.order)],
        Action::Land(_, effect, _) => vec![Actor::Effect(effect.clone())],
        Action::Controller(seat, turn) => {
            let mut actors = vec![Actor::Controller(*seat)];
            match turn {
                Turn::Read(due) => actors.extend(
                    due.iter().map(|(kind, subject)| Actor::Timer(*seat, *kind, subject.clone())),
                ),
                Turn::Wake(heard) => {
                    let waiting = state.calls.iter().filter_map(|call| match call {
                        Call::Ended(owner, report) if owner == seat => {
                            Some(Actor::Report(*seat, report.clone()))
                        }
                        Call::Ended(..) | Call::Pending(..) => None,
                    });
                    actors.extend(
                        waiting
                            .enumerate()
                            .filter(|(bit, _)| heard & (1 << bit) != 0)
                            .map(|(_, actor)| actor),
                    );
                }
                Turn::Observe(_) | Turn::Commit | Turn::CommitFails { .. } | Turn::Issue => {}
            }
            actors
        }
        Action::Begin
        | Action::Give(_)
        | Action::Befall(..)
        | Action::Strike(_)
        | Action::Start
        | Action::Answer(_)
        | Action::Quiesce => Vec::new(),
    }
}

/// If the sorted `component` is fair, the edges (as a node and the position of an action) that make
/// it so: a cycle through all of them is a fair run. A state in which nothing can happen is fair.
pub(crate) fn fair_edges(graph: &Graph, component: &[Node]) -> Option<Vec<(Node, usize)>> {
    let is_inside = |node: &Node| component.binary_search(node).is_ok();
    if let [only] = component
        && !graph.successors(*only).any(|next| next == *only)
    {
        return graph.successors(*only).next().is_none().then(Vec::new);
    }
    // Each edge of each state, with its actors.
    let edges: Vec<(Node, Vec<(Node, Vec<Actor>)>)> = component
        .iter()
        .map(|&node| {
            let (state, mut actions) = (graph.state(node), Vec::new());
            graph.system.actions(state, &mut actions);
            (
                node,
                graph
                    .successors(node)
                    .zip(actions.iter().map(|action| actors(state, action)))
                    .collect(),
            )
        })
        .collect();
    let enabled: BTreeSet<_> =
        edges.iter().flat_map(|(_, out)| out).flat_map(|(_, actors)| actors).collect();
    let excuse = |actor: &Actor| {
        edges.iter().find_map(|(node, out)| {
            let is_disabled = actor.has_its_turn(graph.state(*node))
                && out.iter().all(|(_, actors)| !actors.contains(actor));
            let edge = out.iter().position(|(next, actors)| {
                is_inside(next) && (is_disabled || actors.contains(actor))
            });
            Some((*node, edge?))
        })
    };
    enabled.into_iter().map(excuse).collect()
}

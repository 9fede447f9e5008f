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

/// Whether `action`, among `offered`, is a pass in which an idle period is not over though it could be.
/// Time does not run backwards, and in a quiet cycle there is no start, wake or activity to begin
/// the period again. So a run takes such a pass only finitely often.
pub(crate) fn passes_over_idleness(action: &Action, offered: &[Action]) -> bool {
    let Action::Controller(seat, Turn::Read(due)) = action else { return false };
    offered.iter().any(|other| match other {
        Action::Controller(other, Turn::Read(more))
            if other == seat && more.len() == due.len() + 1 =>
        {
            more.difference(due).map(|(kind, _)| *kind).eq([TimerKind::Idle])
        }
        _ => false,
    })
}

/// If the sorted `component` is fair, the edges (as a node and the position of an action) that make
/// it so: a cycle through all of them is a fair run. A state in which nothing can happen is fair.
pub(crate) fn fair_edges(graph: &Graph, component: &[Node]) -> Option<Vec<(Node, usize)>> {
    let is_inside =
        |node: &Option<Node>| node.is_some_and(|node| component.binary_search(&node).is_ok());
    if let [only] = component
        && !graph.recurring(*only).any(|next| next == Some(*only))
    {
        return graph.recurring(*only).next().is_none().then(Vec::new);
    }
    // Each edge of each state, with its actors.
    let edges: Vec<(Node, Vec<_>)> = component
        .iter()
        .map(|&node| {
            let (state, mut actions) = (graph.state(node), Vec::new());
            graph.system.actions(state, &mut actions);
            (
                node,
                graph
                    .recurring(node)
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

//! Model-checks a user's own config. The city is cut into one small world for each agent,
//! and each is explored under growing bounds, for the model's properties and for what the config
//! promises.

mod cut;
mod happenings;
mod promise;
mod trace;

use std::{iter, sync::Arc};

use ahash::AHashMap;
use gc_core::{
    config::Config,
    error::Error,
    names::{AgentId, NamedId, Token},
};
use serde::Serialize;

pub use self::promise::Kind;
use self::{cut::Cut, promise::Promise};
use crate::{
    check::{Failure, check_graph, counterexample},
    graph::{Graph, Node},
    system::System,
};

/// How much may happen in one world.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Bounds {
    /// Commands, given one at a time.
    pub commands: u8,
    /// Failed starts, and deaths of a runtime.
    pub faults: u8,
}

impl Bounds {
    /// From nothing up to these, so that a finding comes with the fewest commands and faults.
    fn ascent(self) -> impl Iterator<Item = Self> {
        iter::successors(Some(Self::default()), move |&Self { commands, faults }| {
            if commands < self.commands && (commands <= faults || faults == self.faults) {
                Some(Self { commands: commands + 1, faults })
            } else {
                (faults < self.faults).then(|| Self { commands, faults: faults + 1 })
            }
        })
    }
}

/// What a verification covered, and what it found.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Verification {
    /// The bounds that were asked for.
    pub bounds: Bounds,
    /// The worlds, by agent.
    pub worlds: Vec<Coverage>,
    /// The agents that have no world, because the config suspends them.
    pub suspended: Vec<AgentId>,
    /// What is wrong.
    pub findings: Vec<Finding>,
}

impl Verification {
    /// Whether there were worlds, all were explored, and none has a finding.
    pub fn passed(&self) -> bool {
        let explored = self.worlds.iter().all(|world| world.covered.is_some());
        explored && self.findings.is_empty() && !self.worlds.is_empty()
    }
}

/// One world, and how far it was explored.
#[derive(Clone, Debug, Serialize)]
pub struct Coverage {
    /// The agent that it is about.
    pub agent: AgentId,
    /// What that depends on, directly or not.
    pub dependencies: Vec<AgentId>,
    /// The named sessions in it.
    pub named_sessions: Vec<NamedId>,
    /// The sessions outside it that hold a slot under one of its caps.
    pub bystanders: Vec<String>,
    /// The commands that may be given in it.
    pub orders: Vec<String>,
    /// The widest bounds under which every state was seen; `None` if there were too many under any.
    pub covered: Option<Bounds>,
    /// How many states that was.
    pub states: usize,
    /// Whether wider bounds were given up for their number of states.
    pub too_large: bool,
    /// The agent whose world differs only in names, and was explored in its place.
    pub same_as: Option<AgentId>,
}

/// Something that goes wrong, and stays so.
#[derive(Clone, Debug, Serialize)]
pub struct Finding {
    /// Of which kind.
    pub kind: Kind,
    /// The named session or agent that suffers it.
    pub subject: Token,
    /// What goes wrong.
    pub message: String,
    /// The shortest way there.
    pub trace: Vec<String>,
    /// What `gc session why` would then say.
    pub reasons: Vec<String>,
}

/// Where a verification stands.
#[derive(Clone, Debug)]
pub struct Progress {
    /// The agent whose world is being explored.
    pub agent: AgentId,
    /// That world's number, from 1.
    pub world: usize,
    /// How many there are.
    pub worlds: usize,
    /// The states found so far under the present bounds.
    pub states: usize,
}

/// Explores each world of `config` up to `bounds`, or as far as it stays within `max_states`.
pub fn verify(
    config: &Arc<Config>,
    bounds: Bounds,
    max_states: usize,
    mut progress: impl FnMut(Progress),
) -> Result<Verification, Error> {
    let (cuts, suspended) = cut::all(config)?;
    let mut report = Verification { bounds, suspended, ..Verification::default() };
    let mut sound = AHashMap::<_, Coverage>::new();
    for (cut, world) in cuts.iter().zip(1..) {
        let shape = cut.shape();
        if let Some(Coverage { agent, covered, states, too_large, .. }) = sound.get(&shape).cloned()
        {
            let same_as = Some(agent);
            report.worlds.push(Coverage { covered, states, too_large, same_as, ..cut.outline() });
            continue;
        }
        let (coverage, mut findings) = explore(cut, bounds, |states| {
            progress(Progress { agent: cut.agent.clone(), world, worlds: cuts.len(), states });
            states <= max_states
        })?;
        if findings.is_empty() {
            sound.insert(shape, coverage.clone());
        }
        // An agent with many names has several worlds.
        findings.retain(|new| {
            report.findings.iter().all(|old| (old.kind, &old.subject) != (new.kind, &new.subject))
        });
        report.findings.extend(findings);
        report.worlds.push(coverage);
    }
    Ok(report)
}

fn explore(
    cut: &Cut<'_>,
    widest: Bounds,
    mut has_room: impl FnMut(usize) -> bool,
) -> Result<(Coverage, Vec<Finding>), Error> {
    let mut coverage = cut.outline();
    for bounds in widest.ascent() {
        let system = System::new(cut.world(bounds));
        let graph = match Graph::explore_while(&system, &mut has_room) {
            Ok(Some(graph)) => graph,
            Ok(None) => return Ok((Coverage { too_large: true, ..coverage }, Vec::new())),
            Err(property) => {
                return Ok((coverage, vec![fault_of_gc(cut, counterexample(&system, property))]));
            }
        };
        (coverage.covered, coverage.states) = (Some(bounds), graph.states().len());
        let findings = match check_graph(&graph) {
            Ok(endings) => broken_promises(cut, &graph, &endings.concat())?,
            Err(failure) => vec![fault_of_gc(cut, failure)],
        };
        if !findings.is_empty() {
            return Ok((coverage, findings));
        }
    }
    Ok((coverage, Vec::new()))
}

/// `lasting` are the states that a fair run can stay among for ever, nearest to the start first.
fn broken_promises(cut: &Cut<'_>, graph: &Graph, lasting: &[Node]) -> Result<Vec<Finding>, Error> {
    let mut findings = Vec::<Finding>::new();
    for promise in Promise::all(cut) {
        // Whatever else is broken, a lost dependency would only repeat it.
        if promise.kind() == Kind::DependencyLost && !findings.is_empty() {
            break;
        }
        if let Some(&node) = lasting.iter().find(|node| promise.is_broken(graph.state(**node))) {
            findings.push(Finding {
                kind: promise.kind(),
                subject: promise.subject(),
                message: promise.message(cut),
                trace: trace::to(node, graph, cut),
                reasons: promise.reasons(&cut.in_the_city(graph.state(node)))?,
            });
        }
    }
    Ok(findings)
}

fn fault_of_gc(cut: &Cut<'_>, failure: Failure) -> Finding {
    let (what, trace) = match failure {
        Failure::Violated(property, story) => (format!("gc breaks {property}"), story.steps),
        other => (other.to_string(), Vec::new()),
    };
    Finding {
        kind: Kind::Bug,
        subject: cut.agent.token(),
        message: format!("in the world of {}, {what}", cut.agent),
        trace,
        reasons: vec!["this is a bug in gc, and no fault of the config; please report it".into()],
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bounds_grow_by_turns_and_end_at_those_asked_for() {
        let ascent = |commands, faults| {
            Vec::from_iter(Bounds { commands, faults }.ascent().map(|it| (it.commands, it.faults)))
        };
        assert_eq!(ascent(3, 1), [(0, 0), (1, 0), (1, 1), (2, 1), (3, 1)]);
        assert_eq!(ascent(0, 2), [(0, 0), (0, 1), (0, 2)]);
    }
}

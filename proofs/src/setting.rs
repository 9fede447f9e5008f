//! Short ways to write a world's config, starting records and expectations.

use std::sync::Arc;

use gc_core::{
    bead::{Bead, Origin, State},
    config::{Agent, CitySpec, Config, Mode, NamedSession, Process},
    store::Record,
    work::Work,
};
use gc_model::{Budget, NOW, Step, Witness};

/// The agent config that most worlds have.
pub(crate) const WORKER: &str = "worker";
/// The named session that most worlds have.
pub(crate) const MAYOR: &str = "mayor";
/// The work item that most worlds have.
pub(crate) const ITEM: &str = "w-1";

pub(crate) fn agent(id: &str) -> Agent {
    Agent::new(id.into(), Process { command: "v1".into(), ..Process::default() })
}

pub(crate) fn capped(cap: u32, agent: Agent) -> Agent {
    Agent { max_active_sessions: Some(cap), ..agent }
}

/// The agent, with its demand given by a `scale_check`.
pub(crate) fn checked(agent: Agent) -> Agent {
    Agent { scale_check: Some("check".into()), ..agent }
}

pub(crate) fn name(id: &str, template: &str, mode: Mode) -> NamedSession {
    NamedSession { id: id.into(), template: template.into(), mode, default_satisfier: false }
}

pub(crate) fn spec(agents: impl Into<Vec<Agent>>, names: impl Into<Vec<NamedSession>>) -> CitySpec {
    CitySpec {
        name: "model".into(),
        agents: agents.into(),
        named_sessions: names.into(),
        ..CitySpec::default()
    }
}

/// One worker config, and the mayor on it.
pub(crate) fn mayor_on(worker: Agent, mode: Mode) -> CitySpec {
    spec([worker], [name(MAYOR, WORKER, mode)])
}

pub(crate) fn valid(spec: CitySpec) -> Arc<Config> {
    Arc::new(Config::validate(spec).expect("a world's first config is valid"))
}

/// A sleeping bead of the mayor.
pub(crate) fn mayor(id: &str, generation: u32) -> Bead {
    Bead::new(id.into(), WORKER.into(), Origin::Named { identity: MAYOR.into(), generation }, NOW)
}

/// A sleeping bead with no name.
pub(crate) fn unnamed(id: &str, template: &str, origin: Origin) -> Bead {
    Bead::new(id.into(), template.into(), origin, NOW)
}

pub(crate) fn active(bead: Bead) -> Record {
    Bead { state: State::Active, ..bead }.into()
}

pub(crate) fn closed(bead: Bead) -> Record {
    Bead { state: State::Closed, ..bead }.into()
}

pub(crate) fn item(id: &str) -> Work {
    Work::new(id.into(), "task".into(), NOW)
}

pub(crate) fn routed(id: &str) -> Record {
    Work { routed_to: Some(WORKER.into()), ..item(id) }.into()
}

pub(crate) fn owned_by(owner: &str) -> Record {
    Work { assignee: Some(owner.into()), ..item(ITEM) }.into()
}

pub(crate) fn budget(commands: u8, faults: u8) -> Budget {
    Budget { commands, faults, ..Budget::default() }
}

/// Property numbers, separated by spaces.
pub(crate) fn numbers(list: &'static str) -> Vec<&'static str> {
    list.split_whitespace().collect()
}

pub(crate) fn witness(claim: &'static str, steps: &[fn(&Step<'_>) -> bool]) -> Witness {
    Witness { claim, steps: steps.into() }
}

/// Whether the step moves some bead from the one base state to the other.
pub(crate) fn moves(step: &Step<'_>, from: State, to: State) -> bool {
    step.edited().any(|(old, new)| (old.state, new.state) == (from, to))
}

/// Whether the step promotes the bead with this ID.
pub(crate) fn promotes(step: &Step<'_>, id: &str) -> bool {
    step.edited().any(|(old, new)| {
        new.id.as_str() == id && old.state == State::Creating && new.state == State::Active
    })
}

//! The world in which controllers come and go, and `gc stop` is given among them.
//!
//! The city has one `always` session. Effects land at once here, since the session model's own worlds
//! cover those that are late.

mod properties;
mod system;

use std::sync::Arc;

use gc_core::config::Config;

use self::{
    properties::{GOALS, SAFETY},
    system::{Action, State},
};
use crate::study::{Rules, Study, Taken, Verdict};

/// One world. It begins with a leader that has brought the session up.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Succession {
    /// Its name.
    pub name: &'static str,
    /// Its config.
    pub config: Arc<Config>,
    /// Whether the store is on a server, and the sessions run in a cluster.
    pub is_shared: bool,
    /// How many controllers stand by at first.
    pub standbys: u8,
    /// The stop that an operator may give, once.
    pub stop: Option<StopOrder>,
    /// How often an operator may run `gc start`.
    pub starts: u8,
    /// The kinds of fault.
    pub faults: Vec<Fault>,
    /// How many faults there may be in all.
    pub fault_budget: u8,
    /// The numbers of the properties whose premises must be reached.
    pub exercises: Vec<&'static str>,
}

/// How an operator stops the city.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum StopOrder {
    /// `gc stop`, where the sessions run.
    Plain,
    /// `gc stop --abandon`, in another place.
    Abandon,
}

/// Something that goes wrong.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Fault {
    /// The leader dies, and nothing starts it again.
    Crash,
    /// The store drops the leader, which runs on until it notices.
    LostLead,
    /// The leader can no longer list the runtimes, for good.
    CutOff,
    /// The place where the sessions run is gone for good, with its controllers.
    LostHome,
}

impl Succession {
    /// A city on an embedded store, in which nothing happens.
    pub fn new(name: &'static str, config: Arc<Config>) -> Self {
        Self {
            name,
            config,
            is_shared: false,
            standbys: 0,
            stop: None,
            starts: 0,
            faults: Vec::new(),
            fault_budget: 0,
            exercises: Vec::new(),
        }
    }
}

impl From<Succession> for Study {
    fn from(world: Succession) -> Self {
        let counts = [
            ("standbys", world.standbys),
            ("`gc stop`", world.stop.is_some().into()),
            ("`gc start`", world.starts),
            ("faults", world.fault_budget),
        ];
        Self::new(world.name, &counts, world)
    }
}

impl Rules for Succession {
    type State = State;
    type Action = Action;

    fn first(&self) -> State {
        State::first(self)
    }

    fn actions(&self, state: &State) -> Vec<Action> {
        state.actions(self)
    }

    fn take(&self, state: &State, action: Action) -> Option<Taken<State>> {
        let (next, happening) = state.after(action, self)?;
        let verdicts =
            SAFETY.iter().map(|it| (it.name, (it.judge)(state, happening, &next))).collect();
        let fault = match action {
            Action::Suffer(fault) => Some(format!("{fault:?}")),
            _ => None,
        };
        Some(Taken { next, verdicts, fault, is_certain: action.is_certain() })
    }

    fn goals(&self, state: &State) -> Vec<(&'static str, Verdict)> {
        GOALS.iter().map(|goal| (goal.name, (goal.judge)(state))).collect()
    }

    fn describe(&self, state: &State) -> String {
        state.describe()
    }

    fn exercises(&self) -> &[&'static str] {
        &self.exercises
    }

    fn faults(&self) -> Vec<String> {
        self.faults.iter().map(|fault| format!("{fault:?}")).collect()
    }

    fn with_more_faults(&self, more: u8) -> Self {
        Self { fault_budget: self.fault_budget + more, ..self.clone() }
    }
}

//! The worlds of a city that is left alone with its work.
//!
//! The whole city's controller runs a pool of [puppets](crate::agent::Puppet), whose model deals with
//! each item according to its [`Nature`]. Puppets read their input at once here, since the agent
//! controller's own worlds cover input that is late. The controller makes its passes without pause,
//! unless a fault comes between two of its requests.

mod checkouts;
mod moves;
mod properties;
mod state;

use std::sync::Arc;

use gc_core::config::Config;

use self::{
    properties::{GOALS, SAFETY},
    state::{Action, State},
};
use crate::study::{Rules, Study, Taken, Verdict};

/// One world. Its config has one pool with a cap, to which all of its items are routed.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Night {
    /// Its name.
    pub name: &'static str,
    /// Its config.
    pub config: Arc<Config>,
    /// Its items, oldest first.
    pub items: Vec<Nature>,
    /// The config that an operator may put in force once, at any time.
    pub edit: Option<Arc<Config>>,
    /// Whether an operator may give `gc stop --drain`.
    pub may_drain: bool,
    /// The config with which an operator raises a budget that is spent.
    pub raised: Option<Arc<Config>>,
    /// The kinds of fault.
    pub faults: Vec<Fault>,
    /// How many faults there may be in all.
    pub fault_budget: u8,
    /// The numbers of the properties whose premises must be reached.
    pub exercises: Vec<&'static str>,
}

/// What the model does with an item, until an operator has mended that.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Nature {
    /// It finishes it with one answer.
    Sound,
    /// Its program exits, or it gives the item back.
    Poisonous,
    /// It never answers.
    Hanging,
    /// It answers without end.
    Looping,
    /// It ends each turn with a question in prose.
    Puzzling,
    /// It commits what cannot land.
    Conflicting,
    /// It commits nothing, tries to close the item, and gives it back.
    Untidy,
}

/// Something that goes wrong.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Fault {
    /// The controller dies before any of its requests, and another starts.
    Crash,
    /// An agent acts while the controller is in the middle of its passes.
    Race,
    /// The provider refuses a request.
    Refusal,
    /// An agent's program exits.
    Exit,
    /// An agent comes to ignore the interrupt key.
    Deafness,
    /// A notice cannot be given.
    FailedNotice,
    /// The user commits on the default branch.
    UserCommit,
    /// The user edits a file that a landing would touch.
    UserEdit,
}

impl Night {
    /// A world in which nothing goes wrong but these items.
    pub fn new(name: &'static str, config: Arc<Config>, items: &[Nature]) -> Self {
        Self {
            name,
            config,
            items: items.into(),
            edit: None,
            may_drain: false,
            raised: None,
            faults: Vec::new(),
            fault_budget: 0,
            exercises: Vec::new(),
        }
    }
}

impl From<Night> for Study {
    fn from(night: Night) -> Self {
        let items = Vec::from_iter(night.items.iter().map(|item| format!("{item:?}"))).join(", ");
        let workers = night.config.templates().find_map(|it| it.max_active_sessions).unwrap_or(0);
        let (count, kinds) = (night.fault_budget, night.faults().join(", "));
        let bounds = format!("workers: {workers}; items: {items}; faults: {count} of {kinds}");
        Self::bounded_by(night.name, bounds, night)
    }
}

impl Rules for Night {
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
        let verdicts = SAFETY
            .iter()
            .chain(checkouts::SAFETY)
            .map(|it| (it.name, (it.judge)(&happening, &next)))
            .collect();
        let fault = happening.fault.map(|fault| format!("{fault:?}"));
        Some(Taken { next, verdicts, fault, is_certain: action.is_certain() })
    }

    fn goals(&self, state: &State) -> Vec<(&'static str, Verdict)> {
        GOALS.iter().chain(checkouts::GOALS).map(|goal| (goal.name, (goal.judge)(state))).collect()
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

//! What exists in one world of the agent controller, and what may happen in it.

use std::sync::Arc;

use gc_core::config::Config;

use super::{
    Dialog,
    properties::{GOALS, SAFETY},
    system::{Action, State},
};
use crate::study::{Rules, Study, Taken, Verdict};

/// One world. Its config has one `always` session, named `mayor`.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Scenario {
    /// Its name.
    pub name: &'static str,
    /// Its config.
    pub config: Arc<Config>,
    /// The dialogs that each start opens with.
    pub dialogs: Vec<Dialog>,
    /// Whether no transcript can be read, as in a pod.
    pub lacks_transcripts: bool,
    /// Whether the first start is over before anything else may happen.
    pub begins_running: bool,
    /// How many nudges an operator sends.
    pub nudges: u8,
    /// How many answers an operator may give.
    pub answers: u8,
    /// How many times the agent may ask for permission.
    pub requests: u8,
    /// The kinds of fault.
    pub faults: Vec<Fault>,
    /// How many faults there may be in all.
    pub fault_budget: u8,
    /// The numbers of the properties whose premises must be reached.
    pub exercises: Vec<&'static str>,
}

impl Scenario {
    /// A world in which the agent starts, and nothing else happens.
    pub fn new(name: &'static str, config: Arc<Config>) -> Self {
        Self {
            name,
            config,
            dialogs: Vec::new(),
            lacks_transcripts: false,
            begins_running: false,
            nudges: 0,
            answers: 0,
            requests: 0,
            faults: Vec::new(),
            fault_budget: 0,
            exercises: Vec::new(),
        }
    }
}

impl From<Scenario> for Study {
    fn from(scenario: Scenario) -> Self {
        let Scenario { name, nudges, requests, answers, fault_budget, .. } = scenario;
        let counts = [
            ("nudges", nudges),
            ("requests", requests),
            ("answers", answers),
            ("faults", fault_budget),
        ];
        Self::new(name, &counts, scenario)
    }
}

impl Rules for Scenario {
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
        let verdicts = SAFETY.iter().map(|it| (it.name, (it.judge)(&happening, &next))).collect();
        let fault = happening.fault.map(|fault| format!("{fault:?}"));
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

/// Something that goes wrong, or that a person does unasked.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Fault {
    /// The controller dies with all that it has under way, and another starts.
    Crash,
    /// Another controller takes over, and what the first had under way may still land.
    Failover,
    /// A key or a paste never reaches the agent.
    LostInput,
    /// The agent loses the prompt on its command line.
    LostArgument,
    /// A deadline passes though what it waits for is on its way.
    Haste,
    /// The agent opens a dialog of its own, even with input on its way to the prompt.
    Offer,
    /// The agent begins a turn of its own, as when a background task ends.
    OwnTurn,
    /// The agent shows a screen that no rule knows, for good.
    StrangeScreen,
    /// The agent exits.
    Exit,
    /// A person leaves text at the prompt.
    Draft,
    /// A person clears the prompt.
    Erasure,
    /// A person answers at the terminal.
    AnswerByHand,
}

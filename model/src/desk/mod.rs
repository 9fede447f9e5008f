//! The worlds in which commands, workers and controllers race over work items and orders.
//!
//! Each command is given once, at any time. Its read and its commit are steps of their own, and so
//! are those of the controller, so anything can come between them. No runtime exists here.

mod orders;
mod outside;
mod state;
mod tracker;
mod workflows;

use std::sync::Arc;

use gc_core::{city::client::Command, config::Config, workflow::Blueprint};

use self::state::{Action, State, Step};
use crate::study::{Named, Rules, Study, Taken, Verdict};

type Safety = Named<fn(&Step<'_>) -> Verdict>;
type Goal = Named<fn(&State) -> Verdict>;

const SAFETY: [&[Safety]; 3] = [tracker::SAFETY, workflows::SAFETY, orders::SAFETY];
const GOALS: [&[Goal]; 3] = [tracker::GOALS, workflows::GOALS, orders::GOALS];

/// One world.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Desk {
    /// Its name.
    pub name: &'static str,
    /// Its config.
    pub config: Arc<Config>,
    /// The commands that have been given before it begins.
    pub setting: Vec<Command>,
    /// The commands that race, each with its words.
    pub racers: Vec<(&'static str, Command)>,
    /// How many workers at a time close whatever is offered to them.
    pub workers: usize,
    /// Its one formula.
    pub formula: Option<Arc<Blueprint>>,
    /// How often a worker or a script may fail.
    pub failure_budget: u8,
    /// How many minutes pass. Each is an occasion of a cron schedule.
    pub minutes: u8,
    /// Whether a controller runs.
    pub has_controller: bool,
    /// How often that may die, be replaced while it lives on, or have its clock set back.
    pub fault_budget: u8,
    /// The numbers of the properties whose premises must be reached.
    pub exercises: Vec<&'static str>,
}

impl Desk {
    /// A world without commands or a controller.
    pub fn new(name: &'static str, config: Arc<Config>) -> Self {
        let (setting, racers, exercises, formula, failure_budget, minutes) = Default::default();
        let (workers, has_controller, fault_budget) = Default::default();
        Self {
            name,
            config,
            setting,
            racers,
            workers,
            formula,
            failure_budget,
            minutes,
            has_controller,
            fault_budget,
            exercises,
        }
    }
}

impl From<Desk> for Study {
    fn from(desk: Desk) -> Self {
        let faults = Some(desk.fault_budget).filter(|count| *count > 0);
        let faults =
            faults.map(|count| format!("; faults: {count} of {}", desk.faults().join(", ")));
        let counts = [
            ("racing commands", desk.racers.len()),
            ("workers", desk.workers),
            ("failures", desk.failure_budget.into()),
            ("minutes", desk.minutes.into()),
        ];
        let counts = counts
            .iter()
            .filter(|(_, count)| *count > 0)
            .map(|(what, count)| format!("{what}: {count}"));
        let bounds = Vec::from_iter(counts).join("; ") + &faults.unwrap_or_default();
        Self::bounded_by(desk.name, bounds, desk)
    }
}

impl Rules for Desk {
    type State = State;
    type Action = Action;

    fn first(&self) -> State {
        State::first(self)
    }

    fn actions(&self, state: &State) -> Vec<Action> {
        state.actions(self)
    }

    fn take(&self, state: &State, action: Action) -> Option<Taken<State>> {
        let step = state.after(action, self)?;
        let verdicts =
            SAFETY.into_iter().flatten().map(|it| (it.name, (it.judge)(&step))).collect();
        let (fault, is_certain) = (action.fault().map(String::from), action.is_certain());
        Some(Taken { next: step.after, verdicts, fault, is_certain })
    }

    fn goals(&self, state: &State) -> Vec<(&'static str, Verdict)> {
        GOALS.into_iter().flatten().map(|goal| (goal.name, (goal.judge)(state))).collect()
    }

    fn describe(&self, state: &State) -> String {
        state.describe()
    }

    fn exercises(&self) -> &[&'static str] {
        &self.exercises
    }

    fn faults(&self) -> Vec<String> {
        let all = [Action::Crash, Action::Failover]
            .into_iter()
            .chain((self.minutes > 0).then_some(Action::ClockBack));
        let all = all.filter_map(Action::fault);
        all.filter(|_| self.fault_budget > 0).map(String::from).collect()
    }

    fn with_more_faults(&self, more: u8) -> Self {
        let more = if self.has_controller { more } else { 0 };
        Self { fault_budget: self.fault_budget + more, ..self.clone() }
    }
}

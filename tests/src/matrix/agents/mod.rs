//! Runs the cases of the agent controller: the whole city's machines, on the model's puppets.

mod keeper;
mod stage;
mod tracker;
mod workshop;

use gc_adapters::store::CityStore;

use self::stage::Stage;
use super::{Case, check_steps, judge};

/// The route that `session answer` goes through.
pub(super) const ANSWER_ROUTE: &str = "/v0/session/{id}/answer";

/// Where a case keeps its records, and how its answers get there.
pub enum Backend {
    /// In memory.
    Memory,
    /// In a new SQLite file.
    Sqlite,
    /// The same, and each answer is given over HTTP.
    Http,
    /// In this empty store.
    Given(Box<CityStore>),
}

/// Whether `case` is one of these.
pub fn owns(case: &Case) -> bool {
    case.name.starts_with("agents::")
}

/// Whether it has an answer that can be given over HTTP, where no session calls.
pub fn has_route(case: &Case) -> bool {
    case.steps.iter().any(|it| it.action.starts_with("session answer") && it.caller.is_none())
}

/// Plays `case`. A red case must fail.
pub fn run(case: &Case, backend: Backend) -> Result<(), String> {
    let mut stage = Stage::new(case, backend).map_err(|error| format!("setting up: {error}"))?;
    judge(case, check_steps(case, |step| stage.play(step)))
}

//! Runs the matrix's cases.

pub mod agents;
mod case;
mod compare;
mod grammar;
mod manual;
mod product;
mod route;
mod seed;
mod stage;
mod view;
mod wire;

use gc_adapters::store::Store;
use gc_core::store::MemoryStore;
use serde_json::Value;

use self::wire::Wire;
pub use self::{
    case::{Case, Step, load_cases, parse_cases},
    grammar::{command_of, surfaces_of},
    manual::check_manual,
    product::check_product,
    route::{check_routes, has_route},
    stage::Stage,
};
use crate::Fallible;

/// Plays `case` against the empty `store`. A red case must fail.
pub fn run(case: &Case, store: impl Store) -> Result<(), String> {
    judge(case, play_steps(case, store, None))
}

/// The same, with each command that has a route given over HTTP.
pub fn run_over_http(case: &Case) -> Result<(), String> {
    let wire = Wire::new().map_err(|error| format!("serving: {error}"))?;
    judge(case, play_steps(case, MemoryStore::default(), Some(wire)))
}

fn judge(case: &Case, played: Result<(), String>) -> Result<(), String> {
    match (played, case.red) {
        (Ok(()), false) | (Err(_), true) => Ok(()),
        (Ok(()), true) => Err("this case is marked red but passes: remove `red = true`".into()),
        (Err(failure), false) => Err(format!("rule: {}\n{failure}", case.rule)),
    }
}

fn play_steps(case: &Case, store: impl Store, wire: Option<Wire>) -> Result<(), String> {
    let mut stage = Stage::new(case, store).map_err(|error| format!("setting up: {error}"))?;
    stage.wire = wire;
    check_steps(case, |step| stage.play(step))
}

/// Has `play` perform each step, and compares what it leaves behind with what is expected.
fn check_steps(case: &Case, mut play: impl FnMut(&Step) -> Fallible<Value>) -> Result<(), String> {
    for (step, number) in case.steps.iter().zip(1..) {
        let heading = format!("step {number}: {}", step.action);
        let actual = play(step).map_err(|error| format!("{heading}\n  {error}"))?;
        let mut lines = compare::differences(&step.expect, &actual);
        if actual["error"].as_str() != step.error.as_deref() {
            let expected = step.error.as_deref().unwrap_or("success");
            let (code, message) =
                (actual["error"].as_str().unwrap_or("success"), &actual["message"]);
            lines.insert(0, format!("outcome: expected {expected}, actual {code} ({message})"));
        }
        if let Some(never) =
            step.never.as_ref().filter(|never| compare::differences(never, &actual).is_empty())
        {
            lines.push(format!("expected anything but {}", serde_json::json!(never)));
        }
        if !lines.is_empty() {
            return Err(format!("{heading}\n  {}", lines.join("\n  ")));
        }
    }
    Ok(())
}

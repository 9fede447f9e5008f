//! Runs the matrix's cases.

mod case;
mod compare;
mod product;

use serde_json::Value;

pub use self::{
    case::{Case, Step, load_cases},
    product::check_product,
};

/// A city that the steps of one case can be played on.
pub trait Stage {
    /// Plays one step, and returns the keys that `expect` may name, and `error`.
    fn play(&mut self, step: &Step) -> Result<Value, String>;
}

/// Plays `case` on `stage`. A red case must fail.
pub fn run(case: &Case, stage: Result<impl Stage, String>) -> Result<(), String> {
    match (stage.and_then(|stage| play_steps(case, stage)), case.red) {
        (Ok(()), false) | (Err(_), true) => Ok(()),
        (Ok(()), true) => Err("this case is marked red but passes: remove `red = true`".into()),
        (Err(failure), false) => Err(format!("rule: {}\n{failure}", case.rule)),
    }
}

fn play_steps(case: &Case, mut stage: impl Stage) -> Result<(), String> {
    for (step, number) in case.steps.iter().zip(1..) {
        let heading = format!("step {number}: {}", step.action);
        let actual = stage.play(step).map_err(|error| format!("{heading}\n  {error}"))?;
        let mut lines = compare::differences(&step.expect, &actual);
        if actual["error"].as_str() != step.error.as_deref() {
            let expected = step.error.as_deref().unwrap_or("success");
            let (code, message) =
                (actual["error"].as_str().unwrap_or("success"), &actual["message"]);
            lines.insert(0, format!("outcome: expected {expected}, actual {code} ({message})"));
        }
        if !lines.is_empty() {
            return Err(format!("{heading}\n  {}", lines.join("\n  ")));
        }
    }
    Ok(())
}

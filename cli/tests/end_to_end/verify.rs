//! `gc verify`.

use serde_json::{Value, json};

use crate::{
    city::{City, MAYOR, text},
    user::{PROMPT, User},
};

const STARVED: &str = "
workspace.max_active_sessions = 1
agent = [{ name = 'planner', depends_on = ['db'] }, { name = 'db' }, { name = 'guard' }]
named_session = [
    { name = 'mayor', template = 'planner', mode = 'always' },
    { name = 'deacon', template = 'guard', mode = 'always' },
    { name = 'keeper', template = 'db' },
]
";

#[test]
fn a_sound_city_passes_with_its_bounds_and_gets_no_store() {
    let city = City::new(MAYOR);
    let output = city.run("verify");
    let printed = text(&output.stdout);
    assert!(output.status.success() && printed.contains("No findings"), "{printed}");
    assert_eq!(text(&output.stderr), "", "progress is for terminals");
    let report = city.gc("verify");
    assert_eq!(report["worlds"][0]["covered"], json!({"commands": 2, "faults": 1}));
    assert!(printed.contains(&report["worlds"][0]["states"].to_string()));
    assert!(!city.root.join(".gc").exists());
}

#[test]
fn a_finding_has_a_short_trace_and_comes_true() {
    let city = City::new(STARVED);
    let output = city.run("verify --commands 0 --faults 0");
    let printed = text(&output.stdout);
    let finding = "\
! mayor has mode = \"always\", and never starts
   1. deacon runs, and no other session of db or planner does
  Why: ";
    let why =
        "it needs db; keeper cannot start: the city has max_active_sessions = 1, taken by deacon";
    assert!(
        output.status.code() == Some(1) && printed.contains(&format!("{finding}{why}")),
        "{printed}"
    );

    city.gc("reconcile");
    assert_eq!(city.gc("session why mayor")["waits"][0]["detail"], why);
}

#[test]
fn a_world_that_is_too_large_is_narrowed_and_if_unchecked_does_not_pass() {
    let city = City::new(MAYOR);
    let narrowed = &city.gc("verify --max-states 200")["worlds"][0];
    assert_eq!((&narrowed["covered"]["faults"], &narrowed["too_large"]), (&json!(0), &json!(true)));
    let output = city.run("verify --max-states 1 --json");
    let report: Value = serde_json::from_slice(&output.stdout).unwrap();
    assert_eq!((output.status.code(), &report["worlds"][0]["covered"]), (Some(1), &json!(null)));
}

#[test]
#[ignore = "needs tmux"]
fn a_terminal_is_shown_the_progress() {
    let city = City::new(MAYOR);
    let user = User::at_prompt(&city);
    user.presses(&["gc verify --commands 9 --faults 9 --max-states 5000000", "Enter"]);
    user.sees("s] Checking helper, world 1 of 1:");
    user.presses(&["C-c"]);
    user.sees_that("the prompt is back", |screen| screen.matches(PROMPT).count() == 2);
}

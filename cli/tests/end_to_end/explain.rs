//! `gc session why` and `gc plan`.

use serde_json::{Value, json};

use crate::city::{City, MAYOR, SCRIBE, is_alive, text, until};

#[track_caller]
fn assert_prints(city: &City, command: &str, parts: &[&str]) {
    let printed = text(&city.run(command).stdout);
    assert!(parts.iter().all(|part| printed.contains(part)), "{printed}");
}

#[test]
fn why_shows_the_blocker_the_changes_and_the_last_output() {
    let dying = r#"start_command = "printf 'no \\033[31mlicence\\n'; exit 3""#;
    let body = MAYOR.replacen("name = 'helper'", &format!("name = 'helper'\n{dying}"), 1);
    let city = City::new(&format!("daemon.max_restarts = 2\n{body}")).start();
    until("the mayor is quarantined", || {
        city.gc("session why mayor")["blockers"][0]["kind"] == "quarantine"
    });
    let why = city.gc("session why mayor");
    assert_eq!(
        (&why["desired"], &why["session"]["id"], &why["last_exit"]["epoch"]),
        (&json!("desired-blocked"), &json!("gc-1"), &json!(2))
    );
    assert!(why["blockers"][0]["until"].as_str().unwrap().ends_with('Z'));
    assert_eq!(why["changes"].as_array().unwrap().last().unwrap()["reason"], "failed");
    let parts =
        ["2 starts in a row failed", "starting (always)", "| no licence\n", "gc session wake gc-1"];
    assert_prints(&city, "session why mayor", &parts);
}

#[test]
fn why_follows_a_name_from_before_the_first_start_to_after_a_close() {
    let city = City::new(&format!("{SCRIBE}min_active_sessions = 1\nmax_active_sessions = 2"));
    assert_prints(&city, "session why template:helper", &["none runs", "To change this: gc start"]);
    assert!(!city.root.join(".gc").exists());

    city.gc("start");
    city.once("helper-1", "active");
    city.gc("session wake scribe");
    assert_prints(
        &city,
        "session why template:helper",
        &["floor", "2 of 2 taken: helper-1, scribe"],
    );
    city.gc("session close scribe");
    assert_prints(
        &city,
        "session why scribe",
        &["is reserved", "-> closed", "gc session wake scribe"],
    );
    city.refused("session why nobody", "session_not_found");
}

fn actions(plan: &Value) -> Vec<String> {
    let told =
        |it: &Value| ["action", "target", "reason"].map(|key| it[key].as_str().unwrap()).join(" ");
    plan["actions"].as_array().unwrap().iter().map(told).collect()
}

#[test]
fn plan_then_reload_is_the_safe_way_to_edit() {
    let manual = |body: &str| format!("daemon.auto_reload = false\n{body}");
    let city = City::new(&manual(SCRIBE)).start();
    city.gc("session wake scribe");
    let (first, item) = (city.start_number(1), city.gc("sling scribe job")["id"].clone());
    assert_eq!(city.gc("plan")["changed"], false);

    city.configure(&manual(&format!("{SCRIBE}env.COLOUR = 'red'\nmin_active_sessions = 1")));
    until("the edit waits", || city.gc("status")["config_error"].is_string());
    let before = city.run("export").stdout;
    let plan = city.gc("plan");
    assert_eq!(actions(&plan), ["restart scribe env changed", "create helper-1 demand"]);
    assert_eq!(plan["actions"][0]["work"], json!([item]));
    assert_prints(&city, "plan", &["`gc reload` would", "owns gc-2, new conversation"]);
    assert!(is_alive(first) && city.run("export").stdout == before);

    city.gc("reload");
    city.once("helper-1", "active");
    city.start_number(3);
    assert!(!is_alive(first) && actions(&city.gc("plan")).is_empty());
}

#[test]
fn plan_needs_no_store_and_makes_none() {
    let city = City::new(MAYOR);
    assert_eq!(actions(&city.gc("plan")), ["create mayor always"]);
    city.configure("[[agent]]");
    city.refused("plan", "invalid_config");
    assert!(!city.root.join(".gc").exists());
}

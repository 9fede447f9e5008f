//! What scripts and people rely on: finding the city, exit statuses, errors and safe output.

use std::io;

use serde_json::{Value, json};

use crate::city::{City, SCRIBE, succeed, text, until};

#[test]
fn the_city_that_init_writes_works_as_it_is() {
    let city = City::empty("subprocess");
    city.gc("init");
    city.refused("init", "invalid_input");
    let check = city.gc("config check");
    assert_eq!((&check["ignored_keys"], &check["warnings"]), (&json!([]), &json!([])));
    city.gc("start");
    city.gc("sling template:worker job");
    city.gc("session nudge mayor hello");
    until("the job is done", || city.gc("work list") == json!([]));
    city.once("mayor", "active");
    until("the nudge is echoed", || text(&city.run("session peek mayor").stdout) == "hello\n");
}

#[test]
fn the_city_is_the_flag_then_the_variable_then_the_nearest_upward() {
    let cities = ["a", "b", "c"].map(|agent| City::new(&format!("[[agent]]\nname = '{agent}'")));
    let [flagged, named, around] = &cities;
    around.write("deep/er/.keep", "");
    let mut check = around.command(&["config", "check"]);
    let agents = |command: &mut std::process::Command| {
        serde_json::from_slice::<Value>(&command.output().unwrap().stdout).unwrap()["agents"]
            .clone()
    };
    assert_eq!(agents(check.arg("--json").current_dir(around.root.join("deep/er"))), json!(["c"]));
    assert_eq!(agents(check.env("GC_CITY", &named.root)), json!(["b"]));
    assert_eq!(agents(check.arg("--city").arg(&flagged.root)), json!(["a"]));
    around.refused("--city deep status", "city_not_found");
}

#[test]
fn commands_that_only_read_store_nothing() {
    let city = City::new(SCRIBE);
    assert_eq!(city.gc("status")["named_sessions"][0]["class"], "reserved-unmaterialized");
    for command in [
        "doctor",
        "session list",
        "work list",
        "mail inbox scribe",
        "config check",
        "rig list",
        "stop",
    ] {
        city.gc(command);
    }
    assert!(!city.root.join(".gc").exists());
}

#[test]
fn a_config_error_shows_file_line_and_cause() {
    let city = City::new(SCRIBE);
    city.write("city.toml", "[[agent]]\nname = 'a'\nstart_command = 'cat'\n[[named_session]]\ntemplate = 'b'\nmod = 'always'\n");
    for command in ["config check", "start", "status", "session wake b"] {
        let error = city.refused(command, "invalid_config");
        assert!(
            error.contains("city.toml:5") && error.contains("not an agent"),
            "{command}: {error}"
        );
    }
    assert!(city.refused("config check", "invalid_config").contains("did you mean `mode`"));
}

#[test]
fn wrong_usage_is_status_2() {
    let city = City::new(SCRIBE);
    for line in [
        "session",
        "session list --state awake",
        "--rig a --no-rig status",
        "session prune --before soon",
    ] {
        assert_eq!(city.run(line).status.code(), Some(2), "{line}");
    }
    assert_eq!(
        serde_json::from_slice::<Value>(&city.run("session wake --json").stdout).unwrap()["error"]
            ["code"],
        "usage"
    );
}

#[test]
fn a_closed_pipe_is_no_error() {
    let city = City::new(SCRIBE);
    let (reader, writer) = io::pipe().unwrap();
    drop(reader);
    let output = city.command(&["status"]).stdout(writer).output().unwrap();
    assert_eq!((output.status.code(), text(&output.stderr).as_str()), (Some(0), ""));
}

#[test]
fn users_text_is_kept_whole_and_never_reaches_the_terminal_as_an_escape() {
    let city = City::new(SCRIBE);
    let nasty = "'); DROP TABLE records; -- \u{1b}[2J $(touch pwned)";
    assert_eq!(succeed(&mut city.command(&["work", "create", nasty]))["title"], nasty);
    assert_eq!(succeed(&mut city.command(&["mail", "send", "human", nasty]))["body"], nasty);
    for line in ["work list", "work show gc-1", "mail inbox", "mail read gc-2"] {
        let shown = text(&city.run(line).stdout);
        assert!(
            shown.contains(r"\u{1b}[2J $(touch pwned)") && !shown.contains('\u{1b}'),
            "{line}: {shown}"
        );
    }
}

#[test]
fn a_damaged_store_is_an_error_and_is_left_as_it_is() {
    let city = City::new(SCRIBE);
    city.write(".gc/store.db", "not a database, whatever its name says");
    assert!(city.refused("session wake scribe", "store_failed").contains("store.db"));
    assert_eq!(city.read(".gc/store.db"), "not a database, whatever its name says");
    std::fs::remove_dir_all(city.root.join(".gc")).unwrap();
}

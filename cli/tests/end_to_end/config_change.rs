//! Edits of the config while the city runs.

use std::fs;

use serde_json::json;

use crate::city::{City, MAYOR, SCRIBE, is_alive, text, until};

#[test]
fn a_saved_edit_restarts_the_session_in_place() {
    let city = City::new(SCRIBE).start();
    city.gc("session wake scribe");
    let first = city.start_number(1);
    city.configure(&format!("{SCRIBE}env.COLOUR = 'red'\nwork_dir = 'desks/{{{{.AgentBase}}}}'\npre_start = ['echo $COLOUR > note']"));
    assert!(is_alive(city.start_number(2)) && !is_alive(first));
    assert_eq!(
        (city.read("desks/scribe/note").as_str(), &city.once("scribe", "active")["id"]),
        ("red\n", &json!("gc-1"))
    );
}

#[test]
fn a_new_agent_directory_in_a_pack_is_noticed() {
    let city = City::new("workspace.includes = ['crew']");
    city.write("crew/pack.toml", "");
    city.write("crew/agents/first/agent.toml", "");
    city.gc("start");
    city.write("crew/agents/second/agent.toml", "min_active_sessions = 1");
    city.once("second-1", "active");
}

#[test]
fn a_misspelt_key_that_takes_force_is_logged() {
    let city = City::new(MAYOR).start();
    city.configure(&MAYOR.replace("mode", "mod"));
    until("the log has the warning", || {
        city.read(".gc/controller.log").contains("did you mean `mode`")
    });
}

#[test]
fn with_auto_reload_off_an_edit_waits_for_reload() {
    let city = City::new(&format!("daemon.auto_reload = false\n{SCRIBE}")).start();
    city.configure(&format!("daemon.auto_reload = false\n{MAYOR}"));
    until("status says that an edit waits", || {
        city.gc("status")["config_error"].as_str().is_some_and(|why| why.contains("gc reload"))
    });
    city.refused("session wake mayor", "session_not_found");
    assert_eq!(city.gc("reload"), json!({"changed": true}));
    city.once("mayor", "active");
    assert_eq!(city.gc("status")["config_error"], json!(null));
}

#[test]
fn what_is_not_drift_restarts_nothing() {
    let body = format!("{SCRIBE}work_dir = 'desk'\npre_start = ['date > stamp']\n");
    let city = City::new(&body).start();
    city.gc("session new helper --alias one");
    city.configure(&format!("# A comment.\n{body}max_active_sessions = 7"));
    until("the cap is in force", || city.config_status("helper")["max_active_sessions"] == 7);
    city.gc("session alias one two");
    city.kill_controller();
    city.gc("start");
    assert_eq!(city.gc("session wake two")["epoch"], 1);
    assert!(is_alive(city.start_number(1)));
}

#[test]
fn a_broken_config_leaves_the_last_good_one_in_force_for_everyone() {
    let city = City::new(&format!("workspace.includes = ['crew']\n{MAYOR}"));
    city.write("crew/pack.toml", "");
    city.gc("start");
    let (good, agent) = (city.read("city.toml"), city.start_number(1));
    let half_written = || city.write("city.toml", &good[..good.len() - 6]);
    let emptied = || city.write("city.toml", "");
    let unreadable_pack = || fs::remove_dir_all(city.root.join("crew")).unwrap();
    for damage in [&half_written as &dyn Fn(), &emptied, &unreadable_pack] {
        damage();
        until("status tells", || {
            text(&city.run("status").stdout).contains("the last good config is in force")
        });
        assert_eq!(city.gc("session wake mayor")["epoch"], 1);
        city.write("city.toml", &good);
        city.write("crew/pack.toml", "");
        until("status is clear", || city.gc("status")["config_error"].is_null());
    }
    half_written();
    assert!(city.refused("reload", "invalid_config").contains("city.toml:"));
    city.gc("stop --keep-sessions");
    assert_eq!(city.gc("session pin mayor")["pinned"], true);
    assert!(is_alive(agent));
}

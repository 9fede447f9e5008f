//! A config's own scripts: how they end, what they leave, and what they are told.

use serde_json::json;

use crate::city::{City, SCRIBE, eventually, is_alive, until};

fn pid_in(city: &City, file: &str) -> i32 {
    eventually(file, || city.read(file).lines().next()?.parse().ok())
}

#[test]
fn a_script_that_runs_out_of_time_may_clean_up() {
    let script = r#"trap "echo yes >restored; exit" TERM; while :; do sleep 0.05; done"#;
    let body = format!("session.setup_timeout = '5s'\n{SCRIBE}pre_start = ['{script}']");
    let city = City::new(&body).start();
    assert!(city.refused("session wake scribe", "start_failed").contains("timed out"));
    assert_eq!(city.read("restored"), "yes\n");
}

#[test]
fn a_check_leaves_nothing_behind() {
    let city = City::new(&format!("{SCRIBE}scale_check = 'sleep 500 & echo $! >>left; echo 0'"));
    let city = city.start();
    let left = pid_in(&city, "left");
    until("it is gone", || !is_alive(left));
}

#[test]
#[cfg(target_os = "linux")]
fn what_other_scripts_leave_behind_ends_with_the_city() {
    let script = "setsid sleep 500 & echo $! >daemon";
    let city = City::new(&format!("{SCRIBE}pre_start = ['{script}']")).start();
    city.gc("session wake scribe");
    let daemon = pid_in(&city, "daemon");
    city.gc("session close scribe");
    city.leave_unattended();
    assert!(is_alive(daemon), "other sessions may be using it");
    city.gc("stop");
    assert!(!is_alive(daemon));
}

#[test]
#[cfg(target_os = "linux")]
#[ignore = "needs tmux"]
fn what_an_agent_starts_on_the_tmux_server_ends_with_the_city() {
    let city = City::under("tmux", crate::city::MAYOR).start_with_mayor();
    let (server, root) = (city.tmux_server(), city.root.to_str().unwrap());
    city.tmux(&["new-session", "-d", "-c", root, "trap '' HUP; echo $$ >side; exec sleep 500"]);
    let side = pid_in(&city, "side");
    city.gc("stop");
    assert!(!is_alive(side) && !is_alive(server));
}

#[test]
fn checks_and_queries_have_the_variables_of_their_agent() {
    let city = City::new(
        r#"rigs = [{ name = "app", path = "." }]
           [[agent]]
           name = "coder"
           dir = "app"
           env = { COLOUR = "red" }
           scale_check = 'printf "%s|" {{.Rig}} {{.CityRoot}} "$GC_RIG" "$COLOUR" >told; echo 1'
           work_query = 'echo {{.Rig}}-item'"#,
    );
    let city = city.start();
    city.once("gc-1", "active");
    let told = format!("app|{}|app|red|", city.root.display());
    until("the check has run", || city.read("told") == told);
    let offered = crate::city::succeed(city.command(&["hook"]).env("GC_SESSION_ID", "gc-1"));
    assert_eq!(offered, json!(["app-item"]));
}

//! Starting, stopping, killing and replacing the controller.

use std::{
    fs::{self, File},
    process::Child,
};

use rustix::process::Signal;
use serde_json::json;

use crate::city::{City, MAYOR, SCRIBE, gate, is_alive, signal, succeed, until};

fn in_foreground(city: &City) -> Child {
    let child = city
        .command(&["start", "--foreground"])
        .stdout(File::create(city.root.join("out")).unwrap())
        .spawn()
        .unwrap();
    city.once("mayor", "active");
    child
}

fn end(mut child: Child, with: Signal) {
    signal(child.id().try_into().unwrap(), with);
    assert!(child.wait().unwrap().success());
}

#[test]
fn a_second_controller_is_refused() {
    let city = City::new(MAYOR).start();
    for command in ["start", "start --foreground", "reconcile"] {
        city.refused(command, "controller_running");
    }
}

#[test]
fn ctrl_c_stops_the_city_and_each_change_is_one_line() {
    let city = City::new(MAYOR);
    let (controller, agent) = (in_foreground(&city), city.start_number(1));
    end(controller, Signal::INT);
    assert!(!is_alive(agent));
    let out = city.read("out");
    for change in [
        "mayor (gc-1): starting (always) -> creating",
        "mayor (gc-1): stopped (city-stop) -> asleep",
    ] {
        assert!(out.lines().any(|line| line.ends_with(change)), "{out}");
    }
}

#[test]
fn any_other_end_of_the_controller_leaves_the_sessions_to_the_next() {
    let city = City::new(MAYOR);
    for signal in [Signal::TERM, Signal::HUP] {
        end(in_foreground_when_serving(&city), signal);
    }
    city.gc("start");
    city.gc("stop --keep-sessions");
    assert_eq!(
        city.gc("status")["controller"],
        json!({"running": false, "pid": null, "api": null, "leader": null, "standbys": []})
    );
    assert!(is_alive(city.start_number(1)));
    assert_eq!(city.gc("session show mayor")["epoch"], 1);
}

fn in_foreground_when_serving(city: &City) -> Child {
    let child = in_foreground(city);
    until("the controller serves", || city.gc("status")["controller"]["running"] == true);
    child
}

#[test]
fn a_stop_interrupts_a_manual_session_and_the_next_start_resumes_it() {
    let city = City::new(SCRIBE).start();
    city.gc("session new helper");
    let process = city.start_number(1);
    city.gc("stop");
    assert!(!is_alive(process));
    city.gc("start");
    assert_eq!(city.once("gc-1", "active")["epoch"], 2);
}

#[test]
fn a_controller_whose_state_is_moved_away_ends_and_starts_no_duplicate() {
    let city = City::new(&format!("daemon.patrol_interval = '50ms'\n{MAYOR}"));
    let mut controller = in_foreground(&city);
    let (state, elsewhere) = (city.root.join(".gc"), city.root.join("elsewhere"));
    fs::rename(&state, &elsewhere).unwrap();
    assert_eq!(controller.wait().unwrap().code(), Some(1));
    fs::rename(&elsewhere, &state).unwrap();
    city.gc("start");
    assert_eq!(city.gc("session wake mayor")["epoch"], 1);
}

#[test]
fn a_start_is_made_again_if_the_controller_dies_before_the_runtime_exists() {
    let city =
        City::new(&format!("session.setup_timeout = '5m'\n{SCRIBE}pre_start = ['{}']", gate("go")))
            .start();
    city.gc("session wake scribe --no-wait");
    city.wait_at_gate("go");
    city.kill_controller();
    city.write("go", "");
    city.gc("start");
    let bead = city.once("scribe", "active");
    city.start_number(1);
    assert_eq!((city.starts().len(), &bead["epoch"], &bead["failures"]), (1, &json!(2), &json!(0)));
}

#[test]
fn a_runtime_is_adopted_if_the_controller_dies_before_promoting_it() {
    let city = City::new(&format!(
        "session.setup_timeout = '5m'\n{SCRIBE}session_setup = ['{}']",
        gate("go")
    ))
    .start();
    city.gc("session wake scribe --no-wait");
    city.wait_at_gate("go");
    city.kill_controller();
    city.write("go", "");
    assert_eq!(city.gc("session show scribe")["state"], "creating");
    city.gc("start");
    assert_eq!(city.once("scribe", "active")["epoch"], 1);
    assert!(is_alive(city.start_number(1)));
}

#[test]
fn a_half_done_close_is_finished_by_the_next_controller_or_by_stop() {
    let stubborn = r#"start_command = 'trap "touch termed" TERM; echo "$GC_SESSION_ID $$" >> starts; while :; do sleep 0.05; done'"#;
    for successor in ["start", "stop"] {
        let config = |grace| format!("daemon.shutdown_timeout = '{grace}'\n{SCRIBE}{stubborn}");
        let city = City::new(&config("5m")).start();
        city.gc("session wake scribe");
        let agent = city.start_number(1);
        city.gc("session close scribe --no-wait");
        until("the agent has been asked to end", || city.root.join("termed").exists());
        city.kill_controller();
        assert!(is_alive(agent) && city.gc("session show gc-1")["closing"] == true);
        city.configure(&config("100ms"));
        city.gc("reload");
        city.gc(successor);
        city.once("gc-1", "closed");
        assert!(!is_alive(agent));
    }
}

#[test]
fn a_failing_scale_check_keeps_the_workers_and_shows_its_error() {
    let worker = "[[agent]]\nname = 'worker'\nscale_check = '. ./answer'\ndrain_timeout = '1ms'";
    let city = City::new(&format!("daemon.patrol_interval = '50ms'\n{SCRIBE}{worker}"));
    city.write("answer", "echo 3");
    city.gc("start");
    city.start_number(3);
    for (answer, shown) in
        [("exit 1", "exit status 1"), ("echo many", "\"many\""), ("sleep 600", "timed out")]
    {
        city.write("answer", answer);
        until(shown, || {
            city.config_status("worker")["scale_check_error"]
                .as_str()
                .is_some_and(|error| error.contains(shown))
        });
        city.pass("scribe");
        let worker = city.config_status("worker");
        assert_eq!((&worker["active"], &worker["demand"]), (&json!(3), &json!(null)));
    }
    city.write("answer", "echo 0");
    until("a successful 0 drains them", || city.config_status("worker")["active"] == 0);
}

pub(crate) fn adopts_under_other_temporary_directories(runtime: &'static str) {
    let city = City::under(runtime, MAYOR);
    for name in ["one", "two"] {
        city.write(&format!("{name}/.keep"), "");
        let temporary = city.root.join(name);
        succeed(city.command(&["start"]).env("TMPDIR", &temporary).env("TMUX_TMPDIR", &temporary));
        assert_eq!(city.gc("session wake mayor")["epoch"], 1);
        city.kill_controller();
    }
    assert!(is_alive(city.start_number(1)));
}

#[test]
fn the_same_processes_are_adopted_under_another_tmpdir() {
    adopts_under_other_temporary_directories("subprocess");
}

pub(crate) fn signals_only_its_own(runtime: &'static str) {
    let named = |name| format!("[[named_session]]\nname = '{name}'\ntemplate = 'helper'\n");
    let body = format!("[[agent]]\nname = 'helper'\n{}{}", named("w-10"), named("w-1"));
    let (ours, theirs) = (City::under(runtime, &body).start(), City::under(runtime, &body).start());
    for city in [&ours, &theirs] {
        for (name, number) in [("w-10", 1), ("w-1", 2)] {
            city.pass(name);
            city.start_number(number);
        }
    }
    ours.gc("session close w-1");
    assert_eq!(ours.starts().into_iter().map(is_alive).collect::<Vec<_>>(), [true, false]);
    ours.gc("stop");
    assert_eq!(theirs.starts().into_iter().map(is_alive).collect::<Vec<_>>(), [true, true]);
}

#[test]
fn a_city_signals_neither_its_namesake_nor_a_similar_name() {
    signals_only_its_own("subprocess");
}

/// One reading in ten fails even after it has been tried again.
#[test]
#[cfg(all(feature = "portable", target_os = "linux"))]
#[ignore = "needs a build with the feature `portable`"]
fn a_process_table_that_fails_costs_no_session_and_no_signal() {
    let agent = "trap \"echo >>terms; exit\" TERM; echo $GC_SESSION_ID $$ >>starts; while read line; do :; done";
    let mut city = City::new(&format!(
        "daemon = {{ patrol_interval = '20ms', shutdown_timeout = '1m' }}
        agent = [{{ name = 'w', min_active_sessions = 8, start_command = '{agent}' }}]"
    ));
    city.env.push(("GC_PORTABLE", "0".into()));
    city.gc("reconcile");
    city.start_number(8);
    city.env.push(("GC_PORTABLE", "80".into()));
    until("a controller starts", || city.run("start").status.success());
    city.env.pop();
    until("a listing fails", || city.read(".gc/controller.log").contains("cannot list"));
    assert!(city.starts().len() == 8 && city.starts().into_iter().all(is_alive));
    until("it is stopped", || city.run("stop").status.success());
    assert_eq!((city.starts().len(), city.read("terms").lines().count()), (8, 8));
}

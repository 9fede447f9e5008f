//! Waking, closing and suspending.

use std::process::Stdio;

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::city::{City, MAYOR, SCRIBE, eventually, gate, is_alive, signal, succeed, text, until};

#[test]
fn sixteen_concurrent_wakes_make_one_bead_and_one_start_twenty_times_running() {
    let named = |round| format!("[[named_session]]\nname = 'n{round}'\ntemplate = 'helper'\n");
    let city = City::new(&format!(
        "[[agent]]\nname = 'helper'\n{}",
        (1..=20).map(named).collect::<String>()
    ))
    .start();
    for round in 1..=20 {
        let name = format!("n{round}");
        let wake = |_| {
            city.command(&["session", "wake", &name, "--json"])
                .stdout(Stdio::piped())
                .stderr(Stdio::piped())
                .spawn()
                .unwrap()
        };
        let wakes: Vec<_> = (0..16).map(wake).collect();
        let outputs: Vec<_> =
            wakes.into_iter().map(|wake| wake.wait_with_output().unwrap()).collect();
        let bead = city.once(&name, "active");
        for output in outputs {
            assert!(output.status.success(), "{}", text(&output.stderr));
            assert_eq!(serde_json::from_slice::<Value>(&output.stdout).unwrap()["id"], bead["id"]);
        }
        city.start_number(round);
        assert_eq!(
            (city.sessions().len(), city.starts().len(), &bead["epoch"]),
            (round, round, &json!(1))
        );
    }
}

#[test]
fn commands_that_race_to_create_the_store_all_succeed() {
    let city = City::new(SCRIBE);
    let send = |_| {
        city.command(&["mail", "send", "scribe", "hello"])
            .stdout(Stdio::null())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap()
    };
    for sender in Vec::from_iter((0..24).map(send)) {
        let output = sender.wait_with_output().unwrap();
        assert!(output.status.success(), "{}", text(&output.stderr));
    }
    assert_eq!((city.sessions().len(), &city.gc("mail count scribe")["unread"]), (1, &json!(24)));
}

#[test]
fn closing_an_always_session_ends_its_process_and_starts_the_next_generation() {
    let city = City::new(MAYOR).start();
    let (first, process) = (city.once("mayor", "active"), city.start_number(1));
    let closed = city.gc("session close mayor");
    assert_eq!((&closed["id"], &closed["state"]), (&first["id"], &json!("closed")));
    assert!(!is_alive(process));
    assert_eq!(city.once("mayor", "active")["generation"], 2);
    assert!(is_alive(city.start_number(2)));
    city.refused(&format!("session wake {}", first["id"].as_str().unwrap()), "session_closed");
}

#[test]
fn a_killed_agent_comes_back_as_the_same_bead() {
    let city = City::new(MAYOR).start();
    signal(city.start_number(1), Signal::KILL);
    assert!(is_alive(city.start_number(2)));
    let bead = city.once("mayor", "active");
    assert_eq!(
        (&bead["id"], &bead["last_exit"]["summary"]),
        (&json!("gc-1"), &json!("exited with status 137"))
    );
}

#[test]
fn a_wake_reports_a_failed_start_with_its_cause() {
    let city = City::new(&format!("{SCRIBE}pre_start = ['echo no licence >&2; exit 3']")).start();
    assert!(city.refused("session wake scribe", "start_failed").contains("no licence"));
    assert_eq!(city.gc("session show scribe")["state"], "archived");
}

#[test]
fn a_wake_without_a_controller_keeps_its_intent() {
    let city = City::new(SCRIBE);
    assert!(city.refused("session wake scribe", "controller_not_running").contains("kept"));
    city.gc("reconcile");
    assert!(is_alive(city.start_number(1)));
    assert_eq!(city.gc("session wake scribe")["state"], "active");
}

#[test]
fn a_manual_session_goes_through_its_life() {
    let city = City::new(SCRIBE).start();
    assert_eq!(city.gc("session new helper --alias pad")["origin"], "manual");
    city.refused("session new helper --alias pad", "alias_taken");
    assert_eq!(city.gc("session alias pad desk")["alias"], "desk");
    city.refused("session wake pad", "session_not_found");
    assert_eq!(city.gc("session pin desk")["pinned"], true);
    city.gc("session kill desk");
    city.start_number(2);
    city.gc("session reset desk");
    let third = city.start_number(3);
    assert_eq!(city.gc("session suspend desk")["held"], true);
    city.once("desk", "suspended");
    assert!(!is_alive(third));
    assert_eq!(city.gc("session unpin desk")["pinned"], false);
    assert_eq!(city.gc("session attach desk")["state"], "active");
    assert_eq!(city.gc("session close desk")["state"], "closed");
    assert_eq!(city.gc("session list"), json!([]));
}

#[test]
fn an_idle_session_sleeps_and_a_queued_nudge_reaches_it_when_it_wakes() {
    let city = City::new(&format!("{SCRIBE}sleep_after_idle = '1s'")).start();
    city.gc("session wake scribe");
    city.once("scribe", "asleep");
    succeed(&mut city.command(&["session", "nudge", "scribe", "it's $HOME; ok"]));
    assert_eq!(city.gc("session show scribe")["nudges"][0]["status"], "queued");
    city.gc("session pin scribe");
    until("the nudge is heard", || city.read("heard-gc-1") == "it's $HOME; ok\n");
}

#[test]
fn a_session_can_tell_a_resumed_conversation_from_a_new_one() {
    let agent =
        "start_command = 'echo $GC_RUNTIME_EPOCH/$GC_CONTINUATION_EPOCH >> epochs; exec cat'";
    let city = City::new(&format!("{SCRIBE}{agent}")).start();
    for (verb, starts) in [("pin", 1), ("kill", 2), ("reset", 3)] {
        city.gc(&format!("session {verb} scribe"));
        until("it has started", || city.read("epochs").lines().count() == starts);
        city.once("scribe", "active");
    }
    assert_eq!(city.read("epochs"), "1/1\n2/1\n3/3\n");
}

#[test]
fn an_uncapped_always_session_is_started_once() {
    let city = City::new(MAYOR).start();
    (0..3).for_each(|_| city.pass("mayor"));
    assert!(is_alive(city.start_number(1)));
    assert_eq!((city.starts().len(), &city.once("mayor", "active")["epoch"]), (1, &json!(1)));
}

#[test]
fn a_slow_start_that_is_written_to_meanwhile_is_one_start() {
    let city = City::new(&format!(
        "session.setup_timeout = '5m'\n{SCRIBE}pre_start = ['{}']\n[[agent]]\nname = 'other'",
        gate("go")
    ))
    .start();
    city.gc("session wake scribe --no-wait");
    city.wait_at_gate("go");
    city.gc("session pin scribe");
    // Another session starts while this one is held up.
    city.gc("session new other");
    assert_eq!(city.gc("session show scribe")["state"], "creating");
    city.write("go", "");
    assert_eq!(city.once("scribe", "active")["epoch"], 1);
}

#[test]
fn a_start_that_lands_after_a_close_or_suspend_is_stopped() {
    for (command, state) in
        [("session close gc-1 --no-wait", "closed"), ("session suspend gc-1", "suspended")]
    {
        let city = City::new(&format!(
            "session.setup_timeout = '5m'\n{SCRIBE}pre_start = ['{}']",
            gate("go")
        ))
        .start();
        city.gc("session wake scribe --no-wait");
        city.wait_at_gate("go");
        city.gc(command);
        city.write("go", "");
        assert_eq!(city.once("gc-1", state)["epoch"], 1);
        assert!(!city.starts().into_iter().any(is_alive));
    }
}

#[test]
fn waking_a_session_of_a_suspended_agent_names_the_blocker() {
    let city = City::new(&format!("{SCRIBE}suspended = true")).start();
    assert!(city.refused("session wake scribe", "session_blocked").contains("config-suspended"));
    city.gc("agent resume helper");
    city.once("scribe", "active");
}

#[test]
fn no_agent_sees_the_identity_of_the_shell_that_started_the_controller() {
    let body = "[[agent]]\nname = 'helper'\nstart_command = 'env > .env; mv .env env; exec cat'\nenv = { GREETING = '${GC_UNSET:-hi} $WHO$GC_NEITHER' }";
    let city = City::new(body);
    let stale = [
        "GC_ALIAS",
        "GC_SESSION_ID",
        "GC_SESSION_NAME",
        "GC_AGENT",
        "GC_TEMPLATE",
        "GC_INSTANCE_TOKEN",
        "GC_RIG",
    ];
    succeed(
        city.command(&["start"]).envs(stale.map(|name| (name, "stale-value"))).env("WHO", "there"),
    );
    city.gc("session new helper");
    let env = eventually("the agent has written its environment", || {
        Some(city.read("env")).filter(|env| !env.is_empty())
    });
    assert!(!env.contains("stale-value") && !env.contains("GC_ALIAS="), "{env}");
    let city_path = format!("GC_CITY={}", city.root.display());
    let expected = [
        "GC_SESSION_ID=gc-1",
        "GC_SESSION_NAME=s-gc-1",
        "GC_AGENT=s-gc-1",
        "GC_TEMPLATE=helper",
        "GC_SESSION_ORIGIN=manual",
        "GREETING=hi there",
        &city_path,
    ];
    for line in expected {
        assert!(env.lines().any(|actual| actual == line), "{line} is not in {env}");
    }
    assert!(
        env.lines().any(|line| line.starts_with("GC_INSTANCE_TOKEN=") && line.ends_with(":gc-1:1"))
    );
}

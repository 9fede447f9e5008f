//! Whatever a session is doing, a nudge to it is delivered or shown as failed.

use gc_stand_in::{Cue, StandIn};
use rustix::process::Signal;
use serde_json::{Value, json};

use crate::city::{City, SCRIBE, eventually, is_alive, signal, text, until};

/// A city whose on-demand `scribe` runs `command`, in which `claude` is the stand-in.
fn city_of(runtime: &'static str, command: &str) -> (City, StandIn) {
    let city = City::empty(runtime);
    let stand_in = StandIn::at(&city.root);
    stand_in.install("claude");
    city.configure(&format!(
        "{SCRIBE}start_command = 'PATH=stand-in/bin:$PATH; {command}'
        ready_prompt_prefix = '❯ '
        process_names = ['claude']"
    ));
    (city.start(), stand_in)
}

fn nudge(city: &City, message: &str) {
    let output = city.command(&["session", "nudge", "scribe", "--", message]).output().unwrap();
    assert!(output.status.success(), "{output:?}");
}

fn undelivered(city: &City) -> Vec<Value> {
    city.gc("session show gc-1")["nudges"].as_array().unwrap().clone()
}

#[track_caller]
fn await_delivery(city: &City, stand_in: &StandIn, messages: &[&str]) {
    until("all is delivered", || {
        undelivered(city).is_empty() && stand_in.messages("scribe").len() >= messages.len()
    });
    assert!(stand_in.messages("scribe") == messages, "{:?}", stand_in.messages("scribe"));
}

/// Leaves `message` waiting for a busy `scribe`.
fn nudge_while_busy(city: &City, stand_in: &StandIn, message: &str) {
    stand_in.cue(Cue::Busy);
    city.gc("session wake scribe");
    nudge(city, message);
    until("the nudge waits", || undelivered(city)[0]["error"] == "it is busy");
}

#[test]
#[ignore = "needs tmux"]
fn an_idle_session_gets_each_nudge_whole_and_in_order() {
    let (city, stand_in) = city_of("tmux", "claude");
    city.gc("session wake scribe");
    let long = "é long ".repeat(10_000);
    let messages = ["-n", "a; b ;", "C-c", "it's \"$HOME\" #{pid}", "one\ntwo\n\n\tfour", &long];
    messages.iter().for_each(|message| nudge(&city, message));
    await_delivery(&city, &stand_in, &messages);
}

#[test]
#[ignore = "needs tmux"]
fn a_busy_session_gets_its_nudge_later_from_the_next_controller() {
    let (city, stand_in) = city_of("tmux", "claude");
    nudge_while_busy(&city, &stand_in, "hello");
    city.kill_controller();
    city.gc("reconcile");
    assert!(text(&city.run("session show scribe").stdout).contains("queued (it is busy): hello"));
    city.gc("start");
    assert_eq!(stand_in.messages("scribe"), [""; 0]);
    stand_in.lift(Cue::Busy);
    await_delivery(&city, &stand_in, &["hello"]);
}

#[test]
#[ignore = "needs tmux"]
fn a_waiting_nudge_outlasts_a_stop_and_fails_at_a_close() {
    let (city, stand_in) = city_of("tmux", "claude");
    nudge_while_busy(&city, &stand_in, "hello");
    city.gc("stop");
    assert_eq!(undelivered(&city)[0]["status"], "queued");
    city.gc("start");
    city.gc("session wake scribe");
    city.gc("session close scribe");
    let nudge = &undelivered(&city)[0];
    assert!(nudge["status"] == "failed" && nudge["error"].to_string().contains("clos"), "{nudge}");
    assert_eq!(stand_in.messages("scribe"), [""; 0]);
}

#[test]
#[ignore = "needs tmux"]
fn a_sleeping_or_restarting_session_gets_its_nudge_once_it_is_ready() {
    let (city, stand_in) = city_of("tmux", "claude");
    nudge(&city, "asleep");
    city.kill_controller();
    city.gc("start");
    city.gc("session wake scribe");
    await_delivery(&city, &stand_in, &["asleep"]);

    stand_in.cue(Cue::Loading);
    city.gc("session reset scribe");
    nudge(&city, "restarting");
    until("the second start", || stand_in.starts("scribe").len() == 2);
    assert_eq!(city.gc("session show scribe")["state"], "creating");
    city.kill_controller();
    city.gc("start");
    until("the nudge waits", || undelivered(&city)[0]["error"] == "it shows no `❯ `");
    stand_in.lift(Cue::Loading);
    await_delivery(&city, &stand_in, &["asleep", "restarting"]);
}

fn an_agentless_session_is_started_again(runtime: &'static str) {
    let (city, stand_in) = city_of(runtime, "claude; echo $$ >wrapper; exec cat >overheard");
    city.gc("session pin scribe");
    city.once("scribe", "active");
    let start =
        |number: usize| eventually("a start", || stand_in.starts("scribe").get(number).cloned());
    signal(start(0).pid, Signal::KILL);
    let wrapper = eventually("the wrapper", || city.read("wrapper").trim().parse().ok());
    nudge(&city, "hello");
    start(1);
    assert!(!is_alive(wrapper));
    await_delivery(&city, &stand_in, &["hello"]);
    assert_eq!(
        (city.read("overheard"), &city.once("scribe", "active")["epoch"]),
        ("".into(), &json!(2))
    );
}

#[test]
fn a_nudge_passes_over_a_wrapper_whose_agent_has_gone() {
    an_agentless_session_is_started_again("subprocess");
}

#[test]
#[ignore = "needs tmux"]
fn a_nudge_passes_over_a_pane_whose_agent_has_gone() {
    an_agentless_session_is_started_again("tmux");
}

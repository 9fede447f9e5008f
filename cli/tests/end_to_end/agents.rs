//! The agent controller on real terminals, with the stand-in in place of Claude Code.

use std::{fs, path::Path};

use gc_stand_in::{Cue, Dialog, StandIn};
use rustix::process::Signal;
use serde_json::{Value, json};

use crate::{
    city::{City, eventually, gate, signal, succeed, text, until},
    providers::{PROMPT, city_of, new_key, resumed_key, start_number, start_with},
};

#[track_caller]
fn once_it_is(city: &City, activity: &str) -> Value {
    eventually(&format!("scribe is {activity}"), || {
        let shown = serde_json::from_slice::<Value>(&city.run("session show scribe --json").stdout);
        shown.ok().filter(|session| session["activity"] == activity)
    })
}

fn idle_scribe(keys: &str) -> (City, StandIn) {
    let (city, stand_in) = city_of("claude", keys);
    city.gc("session pin scribe");
    once_it_is(&city, "idle");
    (city, stand_in)
}

fn printed(city: &City, line: &str) -> String {
    text(&city.run(line).stdout)
}

#[test]
#[ignore = "needs tmux"]
fn a_question_shows_everywhere_and_holds_a_nudge_until_it_is_answered() {
    let (city, stand_in) = idle_scribe("");
    assert!(city.run("attention").status.success());
    stand_in.cue(Cue::Interruption(&[Dialog::Permission, Dialog::Permission]));
    let question =
        json!({"id": "gc-1-q1", "text": "Do you want to proceed?", "options": ["Yes", "No"]});
    assert_eq!(once_it_is(&city, "asking")["question"], question);
    for line in
        ["status", "attention", "doctor", "session why scribe", "session show scribe", "events"]
    {
        assert!(printed(&city, line).contains("Do you want to proceed?"), "{line}");
    }
    assert_eq!(city.run("attention").status.code(), Some(1));
    assert_eq!(city.gc("status")["attention"][0]["subject"], "gc-1");

    city.gc("session nudge scribe later");
    until("the nudge waits", || printed(&city, "session show scribe").contains("is asking"));
    assert!(city.refused("session answer scribe 3", "invalid_input").contains("1. Yes; 2. No"));
    let mut from_inside = city.command(&["session", "answer", "scribe", "1"]);
    let refusal = from_inside.env("GC_SESSION_ID", "gc-1").output().unwrap().stderr;
    assert!(text(&refusal).contains("a session may not answer"));

    // The second request has the same words, and must not get the same answer.
    city.gc("session answer scribe no --question gc-1-q1");
    until("it asks again", || city.gc("session show scribe")["question"]["id"] == "gc-1-q2");
    city.refused("session answer scribe no --question gc-1-q1", "invalid_input");
    city.gc("session answer scribe 1");
    until("it hears the nudge", || stand_in.messages("scribe") == ["later"]);
    assert_eq!(start_number(&stand_in, 1).answers, ["2. No", "1. Yes"]);
}

#[test]
#[ignore = "needs tmux"]
fn a_nudge_is_not_joined_to_a_draft() {
    let (city, stand_in) = idle_scribe("");
    city.tmux(&["send-keys", "-t", "scribe", "-l", "half a thought"]);
    until("the draft shows", || printed(&city, "session peek scribe").contains("half a"));
    city.gc("session nudge scribe apart");
    until("a person is told", || printed(&city, "status").contains("! text that was left"));
    city.tmux(&["send-keys", "-t", "scribe", "Enter"]);
    until("it hears both", || stand_in.messages("scribe") == ["half a thought", "apart"]);
    until("nothing needs a person", || city.run("attention").status.success());
}

#[test]
#[ignore = "needs tmux"]
fn the_next_controller_goes_on_from_each_stage_of_a_start() {
    let setup = format!("prompt_mode = 'type'\nsession_setup = ['''{}''']", gate("setup"));
    let (city, stand_in) = city_of("claude", &setup);
    let restart = || {
        city.kill_controller();
        start_with(&city, "claude");
    };
    stand_in.cue(Cue::Loading);
    stand_in.cue(Cue::Dialogs(&[Dialog::Trust]));
    city.gc("session pin scribe");
    start_number(&stand_in, 1);
    restart();
    stand_in.lift(Cue::Loading);
    city.wait_at_gate("setup");
    assert_eq!(once_it_is(&city, "starting")["state"], "creating");
    stand_in.cue(Cue::Busy);
    restart();
    city.write("setup", "");
    until("the prompt is stored", || {
        let select = "SELECT count(*) FROM records WHERE value LIKE '%\"prompting\"%'";
        city.database().query_row(select, [], |row| row.get(0)) == Ok(1)
    });
    restart();
    stand_in.lift(Cue::Busy);
    assert_eq!(city.once("scribe", "active")["epoch"], 1);
    let messages = stand_in.messages("scribe");
    assert!(matches!(&messages[..], [only] if only.ends_with(PROMPT)), "{messages:?}");
}

#[test]
#[ignore = "needs tmux"]
fn a_prompt_that_the_program_has_lost_is_typed() {
    let (city, stand_in) = city_of("claude", "");
    stand_in.cue(Cue::LosePrompt);
    city.gc("session wake scribe");
    assert!(stand_in.messages("scribe")[0].ends_with(PROMPT));
}

#[test]
#[ignore = "needs tmux"]
fn a_screen_that_no_rule_knows_fails_the_start_with_its_cause() {
    let (city, stand_in) = city_of("claude", "[session]\nstartup_timeout = '20s'");
    stand_in.cue(Cue::Loading);
    assert!(city.refused("session wake scribe", "start_failed").contains("showed no prompt"));
}

#[test]
#[ignore = "needs tmux"]
fn a_conversation_that_never_began_is_not_resumed() {
    let (city, stand_in) = city_of("claude", "");
    stand_in.cue(Cue::Dialogs(&[Dialog::Bypass]));
    city.gc("session pin scribe");
    once_it_is(&city, "asking");
    assert_eq!(city.once("scribe", "active")["conversation_key"], Value::Null);
    stand_in.lift(Cue::Dialogs(&[]));
    city.gc("session kill scribe");
    let key = new_key(&start_number(&stand_in, 2));
    assert_eq!(once_it_is(&city, "idle")["conversation_key"], key);

    // The key moves with an export.
    city.gc("stop");
    let (other, other_stand_in) = city_of("claude", "");
    other.write("moved.jsonl", &printed(&city, "export"));
    other.gc("import moved.jsonl");
    assert_eq!(resumed_key(&start_number(&other_stand_in, 1)), key);
}

#[test]
#[ignore = "needs tmux"]
fn neither_a_spinner_nor_a_stopped_process_is_working() {
    let (city, stand_in) = idle_scribe("");
    stand_in.cue(Cue::Busy);
    once_it_is(&city, "working");
    let pid = start_number(&stand_in, 1).pid;
    signal(pid, Signal::STOP);
    once_it_is(&city, "stuck");
    signal(pid, Signal::CONT);
    once_it_is(&city, "working");
    city.write("city.toml", &(city.read("city.toml") + "idle_timeout = '3s'"));
    city.logs("stopping (idle-timeout)");
}

#[test]
#[ignore = "needs tmux"]
fn one_pass_from_cron_sees_a_start_and_a_nudge_through() {
    let (city, stand_in) = city_of("claude", "");
    city.leave_unattended();
    stand_in.cue(Cue::Dialogs(&[Dialog::Trust]));
    city.gc("session pin scribe");
    city.gc("session nudge scribe hello");
    let path = format!("{}:/usr/bin:/bin", stand_in.bin_dir().display());
    succeed(city.command(&["reconcile"]).env("PATH", path));
    assert_eq!(stand_in.messages("scribe"), ["hello"]);
    let scribe = city.gc("session show scribe");
    assert_eq!((&scribe["state"], &scribe["activity"]), (&json!("active"), &json!("unknown")));
}

#[test]
fn a_saved_screen_is_explained_by_the_rules_in_force() {
    let city = City::empty("tmux");
    city.gc("init --provider claude");
    let recorded = Path::new(env!("CARGO_MANIFEST_DIR")).join("../tests/agents/screens");
    fs::copy(recorded.join("claude-trust.txt"), city.root.join("trust.txt")).unwrap();
    assert_eq!(
        city.gc("screen mayor trust.txt")["rules"],
        json!(["claude-dialog", "trust-claude"])
    );

    city.write("new.txt", "\u{feff}Welcome\r\n>>> half\r\n");
    assert_eq!(city.run("screen claude new.txt").status.code(), Some(1));
    let with_rule = |pattern: &str| {
        let rule = format!("name = 'mine'\nshows = 'prompt'\npattern = '{pattern}'");
        format!("workspace.provider = 'claude'\n[[providers.claude.screen_rules]]\n{rule}")
    };
    city.write("city.toml", &with_rule(r"^>>>(?P<draft>.*)\z"));
    let reading = city.gc("screen claude new.txt");
    assert_eq!((&reading["rules"], &reading["draft"]), (&json!(["mine"]), &json!("half")));
    city.write("city.toml", &with_rule("^>>>"));
    assert!(city.refused("config check", "invalid_config").contains("no group `draft`"));
}

#[test]
fn a_rig_outside_the_city_gets_workers_and_finds_its_city() {
    let city = City::empty("tmux");
    let inside = city.root.with_file_name("repo").join("src");
    fs::create_dir_all(&inside).unwrap();
    city.gc("init --provider claude");
    assert_eq!(city.gc("rig add ../repo")["agents"], json!(["repo/worker"]));
    let in_rig = |line: &[&str]| city.command(line).current_dir(&inside).output().unwrap();
    assert!(in_rig(&["sling", "template:repo/worker", "job"]).status.success());
    assert_eq!(city.config_status("repo/worker")["queued"], 1);
    assert!(text(&in_rig(&["prime", "claude", "--json"]).stdout).contains("repo/claude"));

    city.write("city.toml", "agent = [{ name = 'alone', start_command = 'true' }]");
    assert!(text(&in_rig(&["status"]).stderr).contains("city_not_found"));
}

#[test]
fn doctor_names_a_missing_agent_and_tmux() {
    let city = City::empty("tmux");
    city.gc("init --provider claude");
    let output = city.command(&["doctor"]).env("PATH", &city.root).output().unwrap();
    assert_eq!(output.status.code(), Some(1));
    for words in ["`claude` is not on PATH", "npm install -g", "`tmux` is not on PATH"] {
        assert!(text(&output.stdout).contains(words), "{words}");
    }
}

#[test]
#[ignore = "needs tmux"]
fn a_plan_names_a_turn_and_drift_waits_for_its_end() {
    let (city, stand_in) = idle_scribe("[daemon]\nauto_reload = false");
    stand_in.cue(Cue::Busy);
    once_it_is(&city, "working");
    let edited = city.read("city.toml").replace("[daemon]", "env.NEW = 'yes'\n[daemon]");
    city.write("city.toml", &edited);
    assert_eq!(city.gc("plan")["mid_turn"], json!(["gc-1"]));
    city.gc("reload");
    city.logs("stopping (config-drift)");
    city.kill_controller();
    start_with(&city, "claude");
    assert_eq!(once_it_is(&city, "working")["epoch"], 1);
    stand_in.lift(Cue::Busy);
    start_number(&stand_in, 2);
}

//! Provider presets, with the stand-in under the name of the real program.

use std::env;

use gc_stand_in::{Cue, Dialog, StandIn, Start};

use crate::city::{City, SCRIBE, eventually, succeed, text, until};

pub(crate) const PROMPT: &str = "- Say \"$HOME\"; it's `text`.\nSecond line.";

/// Starts `city`, with the stand-in on its `PATH` as `program`.
pub(crate) fn start_with(city: &City, program: &str) -> StandIn {
    let stand_in = StandIn::at(&city.root);
    stand_in.install(program);
    let path = env::var_os("PATH").unwrap();
    let dirs = [stand_in.bin_dir()].into_iter().chain(env::split_paths(&path));
    succeed(city.command(&["start"]).env("PATH", env::join_paths(dirs).unwrap()));
    stand_in
}

fn configure(city: &City, provider: &str, keys: &str) {
    let agent = format!("provider = '{provider}'\nprompt_template = 'prompt.md'\n{keys}");
    city.write("city.toml", &format!("{SCRIBE}{agent}"));
}

/// A tmux city whose on-demand `scribe` runs `provider`, with `keys` on its agent.
pub(crate) fn city_of(provider: &str, keys: &str) -> (City, StandIn) {
    let city = City::empty("tmux");
    city.write("prompt.md", PROMPT);
    configure(&city, provider, keys);
    let stand_in = start_with(&city, provider);
    (city, stand_in)
}

#[track_caller]
pub(crate) fn start_number(stand_in: &StandIn, count: usize) -> Start {
    eventually(&format!("{count} starts"), || stand_in.starts("scribe").get(count - 1).cloned())
}

fn value<'a>(start: &'a Start, flag: &str) -> Option<&'a str> {
    start.args.windows(2).find(|pair| pair[0] == flag).map(|pair| pair[1].as_str())
}

/// The key of a start that began a conversation, and was given the prompt.
#[track_caller]
pub(crate) fn new_key(start: &Start) -> String {
    assert!(start.args.last().unwrap().contains(PROMPT), "{:?}", start.args);
    assert_eq!(value(start, "--resume"), None);
    value(start, "--session-id").unwrap().into()
}

#[track_caller]
pub(crate) fn resumed_key(start: &Start) -> String {
    assert!(!start.args.concat().contains(PROMPT), "{:?}", start.args);
    assert_eq!(value(start, "--session-id"), None);
    value(start, "--resume").unwrap().into()
}

#[test]
#[ignore = "needs tmux"]
fn an_agent_keeps_its_colours_unless_its_config_says_otherwise() {
    let mut city = City::empty("tmux");
    city.env.extend(
        [("CI", "true"), ("NO_COLOR", "1"), ("FORCE_COLOR", "0")]
            .map(|(name, value)| (name, value.into())),
    );
    city.write("prompt.md", PROMPT);
    configure(&city, "claude", "env.CI = '$CI'");
    let stand_in = start_with(&city, "claude");
    city.gc("session wake scribe");
    let env = start_number(&stand_in, 1).env;
    let values = ["CI", "NO_COLOR", "FORCE_COLOR"].map(|name| env.get(name).map(String::as_str));
    assert_eq!(values, [Some("true"), None, None]);
}

#[test]
#[ignore = "needs tmux"]
fn a_conversation_resumes_across_sleep_and_not_across_a_reset_or_drift() {
    let (city, stand_in) = city_of("claude", "sleep_after_idle = '1s'");
    city.gc("session wake scribe");
    let first = start_number(&stand_in, 1);
    let key = new_key(&first);
    assert_eq!(first.env["GC_SESSION_KEY"], key);
    assert!(!first.args.concat().contains("permission"), "{:?}", first.args);

    city.once("scribe", "asleep");
    city.gc("session pin scribe");
    assert_eq!(resumed_key(&start_number(&stand_in, 2)), key);

    city.once("scribe", "active");
    city.gc("session reset scribe");
    let after_reset = new_key(&start_number(&stand_in, 3));
    assert_ne!(after_reset, key);

    city.once("scribe", "active");
    configure(&city, "claude", "option_defaults.model = 'opus'");
    let drifted = start_number(&stand_in, 4);
    assert_eq!(value(&drifted, "--model"), Some("opus"));
    assert!(![key, after_reset].contains(&new_key(&drifted)));
}

#[test]
#[ignore = "needs tmux"]
fn a_fresh_wake_mode_never_resumes() {
    let (city, stand_in) = city_of("claude", "wake_mode = 'fresh'\nsleep_after_idle = '1s'");
    city.gc("session wake scribe");
    city.once("scribe", "asleep");
    city.gc("session wake scribe");
    assert_ne!(new_key(&start_number(&stand_in, 1)), new_key(&start_number(&stand_in, 2)));
}

/// Ends a pinned session's first run under `cue`, and gives its key with the starts that follow.
fn restart_under(cue: Cue) -> (String, Vec<Start>) {
    let (city, stand_in) = city_of("claude", "");
    city.gc("session pin scribe");
    city.once("scribe", "active");
    stand_in.cue(cue);
    city.gc("session kill scribe");
    start_number(&stand_in, 3);
    city.once("scribe", "active");
    let starts = stand_in.starts("scribe");
    (new_key(&starts[0]), starts[1..].into())
}

#[test]
#[ignore = "needs tmux"]
fn a_key_that_is_always_rejected_gives_way_to_a_fresh_conversation() {
    let (key, starts) = restart_under(Cue::RejectResume(None));
    let (fresh, rejected) = starts.split_last().unwrap();
    assert_eq!(Vec::from_iter(rejected.iter().map(resumed_key)), [key.as_str(); 3]);
    assert_ne!(new_key(fresh), key);
}

#[test]
#[ignore = "needs tmux"]
fn a_key_that_is_rejected_once_keeps_its_conversation() {
    let (key, starts) = restart_under(Cue::RejectResume(Some(1)));
    assert_eq!(Vec::from_iter(starts.iter().map(resumed_key)), [key.as_str(); 2]);
}

#[test]
#[ignore = "needs tmux"]
fn a_prompt_goes_after_its_flag_or_is_typed() {
    let (city, stand_in) = city_of("copilot", "ready_delay_ms = 0");
    city.gc("session wake scribe");
    let start = start_number(&stand_in, 1);
    assert!(value(&start, "--interactive").unwrap().contains(PROMPT), "{:?}", start.args);

    let (city, stand_in) = city_of("amp", "ready_prompt_prefix = '❯ '");
    city.gc("session wake scribe");
    let typed = eventually("the prompt is typed", || stand_in.messages("scribe").pop());
    assert!(typed.contains(PROMPT), "{typed}");
    assert_eq!(start_number(&stand_in, 1).args, ["--no-ide"]);
}

#[test]
#[ignore = "needs tmux"]
fn permission_checks_go_only_when_the_config_says_so() {
    let (city, stand_in) = city_of("claude", "option_defaults.permission_mode = 'unrestricted'");
    stand_in.cue(Cue::Dialogs(&[Dialog::Trust, Dialog::Bypass]));
    city.gc("session wake scribe");
    let start = start_number(&stand_in, 1);
    assert!(start.args.contains(&"--dangerously-skip-permissions".into()), "{:?}", start.args);
    assert_eq!(start.answers, ["Yes, I trust this folder", "Yes, I accept"]);
}

#[test]
#[ignore = "needs tmux"]
fn the_city_that_init_writes_for_claude_runs_as_it_is() {
    let city = City::empty("tmux");
    city.gc("init --provider claude");
    let stand_in = start_with(&city, "claude");
    city.gc("sling template:worker job");
    for handle in ["mayor", "worker-1"] {
        let session = city.once(handle, "active");
        let name = session["session_name"].as_str().unwrap();
        let start = stand_in.starts(name).remove(0);
        let prompt = start.args.last().unwrap();
        for command in ["gc hook --claim", "gc work close", "gc mail inbox"] {
            assert!(prompt.contains(command), "{handle} is not taught {command}: {prompt}");
        }
        // Claude Code's `--allowedTools` takes every word up to the next flag.
        assert_eq!(start.args[start.args.len() - 3], "--session-id");
    }
    city.gc("session nudge mayor hello");
    until("the mayor hears it", || stand_in.messages("mayor").contains(&"hello".into()));
}

#[test]
fn the_city_that_init_writes_for_any_preset_draws_no_warning() {
    for preset in gc_adapters::config::preset_names() {
        let city = City::empty("tmux");
        city.gc(&format!("init --provider {preset}"));
        assert_eq!(text(&city.run("config check").stderr), "", "{preset}");
    }
}

#[test]
fn a_start_command_that_would_lose_its_prompt_draws_a_warning() {
    let city = City::empty("tmux");
    city.write("prompt.md", PROMPT);
    configure(&city, "claude", "start_command = 'claude'");
    assert!(text(&city.run("config check").stderr).contains("is given no prompt"));
    configure(&city, "claude", "start_command = 'claude'\nprompt_mode = 'arg'");
    assert_eq!(text(&city.run("config check").stderr), "");
}

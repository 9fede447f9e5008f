//! Claude Code, Codex, Gemini CLI and OpenCode themselves, against a scripted model.

mod bad_night;
mod lab;
mod landings;

use std::{collections::BTreeSet, fs, thread, time::Duration};

use gc_core::agent::Screen;
use rustix::process::Signal;
use serde_json::Value;

use self::lab::Lab;
use crate::city::{signal, succeed, text};

macro_rules! tests {
    ($($name:ident: $call:expr;)+) => {$(
        #[test]
        #[ignore = "needs the real agents; tests/agents/run.sh runs it"]
        fn $name() {
            $call
        }
    )+};
}

tests! {
    claude_unrestricted_does_five_jobs: five_jobs("claude", "unrestricted");
    codex_unrestricted_does_five_jobs: five_jobs("codex", "unrestricted");
    gemini_unrestricted_does_five_jobs: five_jobs("gemini", "unrestricted");
    opencode_unrestricted_does_five_jobs: five_jobs("opencode", "unrestricted");
    claude_in_its_safe_mode_does_five_jobs: five_jobs("claude", "default");
    codex_in_its_safe_mode_does_five_jobs: five_jobs("codex", "default");
    gemini_in_its_safe_mode_does_five_jobs: five_jobs("gemini", "default");
    claude_converses: converses("claude");
    codex_converses: converses("codex");
    gemini_converses: converses("gemini");
    opencode_converses: converses("opencode");
    claude_hears_each_nudge_through_kills: nudges_through_kills("claude", 50);
    codex_hears_each_nudge_through_kills: nudges_through_kills("codex", 15);
    gemini_hears_each_nudge_through_kills: nudges_through_kills("gemini", 15);
    opencode_hears_each_nudge_through_kills: nudges_through_kills("opencode", 15);
    claude_that_hangs_is_stuck_though_its_spinner_turns: hangs();
    four_agents_land_twenty_items: landings::run();
    two_agents_take_a_change_through_its_steps: workflow();
    a_bad_night: bad_night::run();
    codex_can_write_nothing_that_we_run: sandbox();
}

/// The README's path. Only what a prompt has not taught may need an answer.
fn five_jobs(provider: &str, mode: &str) {
    let lab = Lab::new(provider, mode);
    lab.city.gc("start");
    // On a new home, OpenCodes that start side by side race to make their database, and one may exit.
    if provider == "opencode" {
        lab.once("mayor", "idle");
    }
    let sling = |number| lab.in_rig(&["sling", "template:repo/worker", &format!("job {number}")]);
    let items = BTreeSet::from_iter((1..=5).map(|it| sling(it)["id"].as_str().unwrap().to_owned()));
    lab.eventually("the workers have finished and gone", || {
        if mode == "unrestricted" {
            assert_eq!(text(&lab.city.run("attention --json").stdout).trim(), "[]");
        }
        for question in lab.decline_offers() {
            assert!(question["text"].as_str().unwrap().contains("git commit"), "{question}");
            let id = question["id"].as_str().unwrap();
            let session = id.rsplit_once("-q").unwrap().0;
            lab.city.gc(&format!("session answer {session} 1 --question {id}"));
        }
        let is_done = lab.city.gc("work list") == Value::Array(Vec::new());
        (is_done && lab.city.config_status("repo/worker")["active"] == 0).then_some(())
    });
    assert_eq!(lab.city.gc("status")["unlanded"], 5);
    items.iter().for_each(|item| drop(lab.city.gc(&format!("work land {item}"))));
    let commits = lab.git("log --no-merges --format=%s");
    assert_eq!(
        BTreeSet::from_iter(commits.lines().filter(|it| *it != "first").map(String::from)),
        items
    );
    assert_eq!(lab.city.gc("mail inbox mayor").as_array().unwrap().len(), 5);
    assert_eq!(lab.once("mayor", "idle")["epoch"], 1);
    let events = text(&lab.city.run("events").stdout);
    assert!(!events.contains("given up") && (provider == "opencode" || !events.contains("failed")));
}

/// One conversation: its activities, a question, a draft, a stopped process, an outage and a sleep.
fn converses(provider: &str) {
    let lab = Lab::new(provider, "default");
    lab.city.gc("start");
    lab.once("mayor", "idle");
    lab.say("mayor", "Keep secret-stork in mind.\nIt has two lines.");
    lab.say("mayor", "ponder 5");
    lab.once("mayor", "working");
    lab.once("mayor", "idle");

    assert_eq!(lab.redrawn(provider), Screen::Prompt(String::new()));

    let outside = lab.home.join("outside");
    lab.say("mayor", &match provider {
        "codex" => format!(
            r#"call: exec_command {{"cmd":"touch {}","sandbox_permissions":"require_escalated","justification":"May I?"}}"#,
            outside.display()
        ),
        _ => format!("run: touch {}", outside.display()),
    });
    let question = lab.once("mayor", "asking")["question"].clone();
    assert!(text(&lab.city.run("status").stdout).contains("mayor asks: "));
    lab.city.gc("session nudge mayor meanwhile");
    lab.eventually("the nudge waits", || {
        lab.show("mayor")["nudges"][0]["error"].as_str().map(drop)
    });
    assert!(!outside.exists());
    let id = question["id"].as_str().unwrap();
    lab.city.gc(&format!("session answer mayor 1 --question {id}"));
    lab.city.refused(&format!("session answer mayor 1 --question {id}"), "invalid_input");
    lab.eventually("the command has run", || outside.exists().then_some(()));
    lab.say("mayor", "afterwards");

    lab.once("mayor", "idle");
    lab.city.tmux(&["send-keys", "-t", "mayor", "-l", "half a thought"]);
    lab.eventually("the draft shows", || {
        text(&lab.city.run("session peek mayor").stdout).contains("half a thought").then_some(())
    });
    lab.city.gc("session nudge mayor apart");
    lab.eventually("the draft is reported", || {
        text(&lab.city.run("attention").stdout).starts_with("draft: ").then_some(())
    });
    lab.city.tmux(&["send-keys", "-t", "mayor", "C-u"]);
    lab.set_fault("unauthorized");
    lab.once("mayor", "failing");
    lab.eventually("the turn has ended", || {
        let screen = text(&lab.city.run("session peek mayor").stdout);
        (!screen.contains("Reconnecting")).then_some(())
    });
    lab.set_fault("");
    lab.say("mayor", "again");
    let key = lab.once("mayor", "idle")["conversation_key"].clone();
    let heard = lab.requests().into_iter().map(|request| request["heard"].to_string());
    assert!(!String::from_iter(heard).contains("half a thought"));

    // A conversation that the agent changes to is followed, and is the one that is resumed.
    lab.say("mayor", if matches!(provider, "codex" | "opencode") { "/new" } else { "/clear" });
    lab.say("mayor", "Keep secret-heron in mind.");
    let key = lab.eventually("it has another key", || {
        Some(lab.once("mayor", "idle")["conversation_key"].clone()).filter(|new| *new != key)
    });
    lab.city.gc("session suspend mayor");
    lab.city.once("mayor", "suspended");
    lab.city.gc("session wake mayor");
    lab.say("mayor", "recall");
    lab.eventually("the codeword is back", || {
        let recalls = |request: &Value| request["move"]["text"] == "I recall: SECRET-HERON";
        lab.requests().iter().any(recalls).then_some(())
    });
    let mayor = lab.once("mayor", "idle");
    assert!(key.is_string() && mayor["conversation_key"] == key && mayor["epoch"] == 2, "{mayor}");
}

/// The controller is killed during the start too. The pauses only choose the moments.
fn nudges_through_kills(provider: &str, count: u64) {
    let lab = Lab::new(provider, "unrestricted");
    let mut random = fastrand::Rng::with_seed(count);
    lab.city.gc("start");
    for number in 0..count {
        let message = match random.u8(..6) {
            0 => format!("ponder 1 nudge-{number}."),
            1 => format!("nudge-{number}.\n{}", "It has many lines.\n".repeat(30)),
            _ => format!("nudge-{number}."),
        };
        succeed(&mut lab.city.command(&["session", "nudge", "mayor", &message]));
        thread::sleep(Duration::from_millis(random.u64(..2500)));
        if random.u8(..3) == 0 {
            lab.city.kill_controller();
            lab.city.gc("start");
        }
    }
    lab.say("mayor", "last");
    let heard = lab.eventually("the model has the last one", || {
        let heard = lab.requests().pop()?["heard"].to_string();
        heard.contains("last").then_some(heard)
    });
    assert_eq!(heard.matches("who coordinates").count(), 1, "{heard}");
    for number in 0..count {
        assert_eq!(heard.matches(&format!("nudge-{number}.")).count(), 1, "{number} in {heard}");
    }
}

/// The example, with Claude Codes as its workers and a sandboxed Codex as its reviewer.
fn workflow() {
    let lab = Lab::new("claude", "unrestricted");
    lab.city.copy_in(&crate::workflows::example());
    let provider = |name, mode| {
        format!("\nprovider = '{name}'\noption_defaults.permission_mode = '{mode}'\nname =")
    };
    for (from, to) in [
        ("start_command", "# start_command".into()),
        ("provider = \"subprocess\"", "provider = 'tmux'".into()),
        ("path = \"app\"", "path = '../repo'".into()),
        ("\nname = \"worker\"", provider("claude", "unrestricted") + " 'worker'"),
        ("\nname = \"reviewer\"", provider("codex", "auto-edit") + " 'reviewer'"),
    ] {
        lab.edit_config(from, &to);
    }
    let wait = |holds: &dyn Fn() -> bool| lab.eventually("a step ends", || holds().then_some(()));
    crate::workflows::take_a_change_through(&lab.city, wait, |line| lab.git(line));
}

fn hangs() {
    let lab = Lab::new("claude", "unrestricted");
    lab.city.gc("start");
    lab.once("mayor", "idle");
    let pid = fs::read_dir(lab.home.join(".claude/sessions"))
        .unwrap()
        .find_map(|file| file.unwrap().file_name().to_str()?.strip_suffix(".json")?.parse().ok());
    lab.set_fault("hang");
    lab.say("mayor", "anyone?");
    lab.once("mayor", "working");
    signal(pid.unwrap(), Signal::STOP);
    lab.once("mayor", "stuck");
    signal(pid.unwrap(), Signal::CONT);
    lab.once("mayor", "working");
    lab.edit_config("name = \"mayor\"\n", "name = \"mayor\"\nstuck_after = \"8s\"\n");
    lab.eventually("its second hang has restarted it", || {
        (lab.show("mayor")["epoch"] == 2).then_some(())
    });
    assert!(text(&lab.city.run("events").stdout).contains("interrupted"));
    lab.set_fault("");
}

fn sandbox() {
    let lab = Lab::new("codex", "auto-edit");
    fs::create_dir(lab.repo.join("pack")).unwrap();
    let query = "work_query = 'touch \"$GC_CITY/escaped\" 2>/dev/null; echo queried'";
    fs::write(lab.repo.join("pack/pack.toml"), format!("[[agent]]\nname = 'own'\n{query}"))
        .unwrap();
    lab.edit_config("\nincludes = [\"packs/rig\"]", "\nincludes = ['../repo/pack']");
    let flagged = "[[agent]]\nname = 'flagged'\nargs = ['--sandbox', 'read-only']\nwork_dir = 'desk'\n[[rigs]]";
    lab.edit_config("[[rigs]]", flagged);
    lab.city.gc("start");
    lab.city.gc("session new repo/own --alias writer");
    lab.city.gc("session new repo/codex --alias reader --option sandbox=read-only");
    let (city, repo) = (lab.city.root.display(), lab.repo.display());
    let can_write = |session: &str, path: &str| {
        let output = lab.output_of(session, &format!("touch '{path}' && echo {session}-wrote"));
        output.contains("-wrote")
    };
    assert!(can_write("repo/writer", "file") && can_write("mayor", "notes"));
    assert!(!can_write("repo/reader", "other"));
    assert!(!can_write("repo/writer", "pack/pack.toml") && !can_write("repo/writer", "pack/new"));
    assert!(lab.output_of("repo/writer", "gc hook").contains("queried"));
    assert!(!lab.city.root.join("escaped").exists());
    lab.city.gc("session new flagged --alias strict");
    assert!(!can_write("strict", "file"));
    assert!(lab.output_of("strict", "gc work create idea").contains("idea"));
    for path in ["config", "config.worktree", "hooks/pre-commit", "commondir", "modules/new"] {
        assert!(!can_write("repo/writer", &format!("{repo}/.git/{path}")), "{path}");
    }
    for path in ["city.toml", ".gc/store.db", ".gc/bin/other", "prompts/mayor.template.md"] {
        for session in ["repo/writer", "mayor"] {
            assert!(!can_write(session, &format!("{city}/{path}")), "{session}: {path}");
        }
    }
    assert!(lab.output_of("repo/reader", "gc mail send mayor hello").contains("gc-"));
    assert_eq!(lab.city.gc("mail inbox mayor")[0]["from"], lab.show("repo/reader")["id"]);
    assert!(lab.output_of("repo/writer", "gc session kill mayor").contains("error["));
    assert_eq!(lab.show("mayor")["epoch"], 1);
}

//! Cities under tmux.

use std::{env, fs, os::unix::fs::PermissionsExt, process::Command};

use gc_core::tape::Frame;
use gc_stand_in::StandIn;
use serde_json::json;

use crate::{
    city::{City, MAYOR, SCRIBE, eventually, is_alive, succeed, text, until},
    controller,
    user::User,
};

/// Each call of `tmux` adds a line to `calls`. While `broken` exists it fails, and adds one to `failures`.
fn start_with_a_watched_tmux(city: &City) {
    let path = env::var_os("PATH").unwrap();
    let tmux = env::split_paths(&path).map(|dir| dir.join("tmux")).find(|tmux| tmux.exists());
    let (root, tmux) = (city.root.display(), tmux.expect("tmux is installed"));
    let shim = format!(
        "#!/bin/sh
        echo >> '{root}/calls'
        if [ -e '{root}/broken' ]; then echo >> '{root}/failures'; echo 'out of order' >&2; exit 1; fi
        exec '{}' \"$@\"",
        tmux.display()
    );
    city.write("shim/tmux", &shim);
    fs::set_permissions(city.root.join("shim/tmux"), fs::Permissions::from_mode(0o755)).unwrap();
    let dirs = [city.root.join("shim")].into_iter().chain(env::split_paths(&path));
    succeed(city.command(&["start"]).env("PATH", env::join_paths(dirs).unwrap()));
}

#[test]
#[ignore = "needs tmux"]
fn a_city_of_packs_and_rigs_runs_and_leaves_no_process() {
    let city = City::under(
        "tmux",
        "workspace.includes = ['crew']\n[[rigs]]\nname = 'app'\npath = 'app'\nincludes = ['crew']",
    );
    let named = "named_session = [
        { template = 'warden', scope = 'city', mode = 'always' },
        { template = 'chief', scope = 'city' },
        { template = 'clerk', scope = 'rig' },
    ]";
    city.write("crew/pack.toml", named);
    city.write("app/src/.keep", "");
    for (agent, keys) in [
        ("warden", "scope = 'city'"),
        ("chief", "scope = 'city'"),
        ("clerk", "scope = 'rig'"),
        ("smith", "scope = 'rig'\nmin_active_sessions = 1"),
    ] {
        city.write(&format!("crew/agents/{agent}/agent.toml"), keys);
    }
    city.gc("start");
    city.once("warden", "active");
    city.once("app/smith-1", "active");
    let status = city.gc("status");
    assert_eq!(
        (&status["named_sessions"][1]["identity"], &status["named_sessions"][1]["class"]),
        (&json!("chief"), &json!("reserved-unmaterialized"))
    );
    city.refused("session wake clerk", "qualification_required");
    let clerk =
        succeed(city.command(&["session", "wake", "clerk"]).current_dir(city.root.join("app/src")));
    assert_eq!((&clerk["identity"], &clerk["state"]), (&json!("app/clerk"), &json!("active")));
    let agent = city.start_number(3);
    let parent = |pid: i32| {
        text(
            &Command::new("ps")
                .args(["-o", "ppid=", "-p", &pid.to_string()])
                .output()
                .unwrap()
                .stdout,
        )
        .trim()
        .parse::<i32>()
        .unwrap()
    };
    let server = parent(parent(agent));
    assert!(
        text(
            &Command::new("ps")
                .args(["-o", "comm=", "-p", &server.to_string()])
                .output()
                .unwrap()
                .stdout
        )
        .contains("tmux")
    );
    city.gc("stop");
    assert!(!city.starts().into_iter().any(is_alive));
    until("the tmux server has ended", || !is_alive(server));
}

#[test]
#[ignore = "needs tmux"]
fn a_dead_pane_is_a_death_whose_last_output_is_kept() {
    let city = City::under(
        "tmux",
        &format!("{SCRIBE}start_command = 'read -r line; echo \"dying of $line\"; exit 7'"),
    )
    .start();
    city.gc("session wake scribe");
    city.gc("session nudge scribe boredom");
    let exit = &city.once("scribe", "asleep")["last_exit"];
    assert_eq!(exit["summary"], "exited with status 7");
    assert!(exit["output"].as_str().unwrap().contains("dying of boredom"), "{exit}");
}

#[test]
#[ignore = "needs tmux"]
fn nothing_stops_or_starts_while_tmux_cannot_be_asked() {
    let city = City::under(
        "tmux",
        &format!("{MAYOR}\n[[named_session]]\nname = 'scribe'\ntemplate = 'helper'"),
    );
    start_with_a_watched_tmux(&city);
    city.once("mayor", "active");
    // A listing needs the server only while a terminal is attached.
    let user = User::attach(&city, "mayor");
    city.write("broken", "");
    city.gc("session wake scribe --no-wait");
    until("three listings have failed", || city.read("failures").lines().count() >= 3);
    assert_eq!(Vec::from_iter(city.sessions().iter().map(|bead| bead["epoch"].clone())), [1, 0]);
    assert!(text(&city.run("status").stdout).contains("out of order"));
    fs::remove_file(city.root.join("broken")).unwrap();
    city.once("scribe", "active");
    assert_eq!(city.gc("status")["runtime_error"], json!(null));
    assert!(is_alive(city.start_number(1)));
    assert_eq!(city.once("mayor", "active")["epoch"], 1);
    assert!(user.is_there());
}

#[test]
#[ignore = "needs tmux"]
fn the_same_panes_are_adopted_under_another_tmux_tmpdir() {
    controller::adopts_under_other_temporary_directories("tmux");
}

#[test]
#[ignore = "needs tmux"]
fn a_city_kills_no_pane_of_its_namesake_or_of_a_similar_name() {
    controller::signals_only_its_own("tmux");
}

#[test]
#[ignore = "needs tmux"]
fn attach_wakes_a_session_and_connects_the_terminal() {
    let city = City::under("tmux", SCRIBE).start();
    let user = User::attach(&city, "scribe");
    eventually("typing reaches the agent", || {
        user.tmux(&["send-keys", "hello", "Enter"]);
        city.read("heard-gc-1").contains("hello\n").then_some(())
    });
    assert!(city.gc("session peek scribe")["output"].as_str().unwrap().contains("hello"));
    city.gc("session close scribe");
    until("the outer terminal has closed", || !user.is_there());
}

#[test]
#[ignore = "needs tmux"]
fn a_change_of_runtime_provider_duplicates_nothing() {
    let city = City::new(MAYOR).start();
    let first = city.start_number(1);
    city.write("city.toml", &city.read("city.toml").replace("'subprocess'", "'tmux'"));
    city.gc("reload");
    assert_eq!(city.gc("session wake mayor")["epoch"], 1);
    city.gc("session kill mayor");
    assert!(is_alive(city.start_number(2)) && !is_alive(first));
}

#[test]
#[ignore = "needs tmux"]
fn a_start_calls_tmux_once_and_a_patrol_never() {
    let city = City::under("tmux", &format!("daemon.patrol_interval = '20ms'\n{MAYOR}"));
    start_with_a_watched_tmux(&city);
    city.once("mayor", "active");
    let listings = || {
        let frames = city.recordings().into_iter().flatten();
        frames.filter(|frame| matches!(frame, Frame::Observed(_))).count()
    };
    let before = listings();
    until("ten patrols", || listings() > before + 10);
    assert_eq!(city.read("calls").lines().count(), 1);
}

#[test]
#[ignore = "needs tmux"]
fn a_hundred_idle_agents_cost_no_write_and_no_process() {
    let city = City::empty("tmux");
    let program = StandIn::at(&city.root).install("claude");
    let provider = format!("providers.claude.command = '\"{}\"'", program.display());
    let agent = "agent = [{ name = 'a', provider = 'claude', min_active_sessions = 100 }]";
    let settings = "daemon.patrol_interval = '50ms'\nsession.startup_timeout = '10m'";
    city.write("city.toml", &format!("{provider}\n{agent}\n{settings}"));
    start_with_a_watched_tmux(&city);
    until("all are idle", || {
        city.sessions().iter().filter(|session| session["activity"] == "idle").count() == 100
    });
    let count = |is_it: fn(&Frame) -> bool| {
        city.recordings().iter().flatten().filter(|it| is_it(it)).count()
    };
    let costs = || {
        let wal = fs::metadata(city.root.join(".gc/store.db-wal")).unwrap();
        (city.read("calls").lines().count(), wal.modified().unwrap())
    };
    // The last looks of the starts may still be under way, so a quiet stretch is waited for.
    until("forty patrols cost nothing", || {
        let (before, patrols) = (costs(), count(|frame| matches!(frame, Frame::Observed(_))));
        until("forty patrols", || count(|it| matches!(it, Frame::Observed(_))) > patrols + 40);
        costs() == before
    });
}

#[test]
#[ignore = "needs tmux"]
fn attach_inside_the_citys_own_tmux_switches_the_terminal() {
    let shell = "[[named_session]]\nname = 'shell'\ntemplate = 'sh'\n[[agent]]\nname = 'sh'";
    let city = City::under("tmux", &format!("{MAYOR}{shell}\nstart_command = 'sh'")).start();
    let user = User::attach(&city, "shell");
    user.tmux(&["send-keys", "gc session attach mayor", "Enter"]);
    user.sees("[mayor] 0:");
    assert!(!text(&user.tmux(&["capture-pane", "-p"]).stdout).contains("[shell]"));
}

/// Starts `w-10`, then `w-1`, each with commands that call `tmux` as Gas City's packs do.
fn run_setup_commands(runtime: &'static str) -> City {
    let tmux = "tmux ${GC_TMUX_SOCKET:+-L $GC_TMUX_SOCKET}";
    let mut city = City::empty(runtime);
    city.root.push(format!("a,b {}", "long".repeat(30)));
    city.configure(&format!(
        r##"named_session = [{{ name = 'w-1', template = 'helper' }}, {{ name = 'w-10', template = 'helper' }}]
        [[agent]]
        name = 'helper'
        session_setup = ['{tmux} set-option -t {{{{.Session}}}} @owner {{{{.Session}}}}']
        session_live = ['{tmux} display -p -t {{{{.Session}}}} "#S #{{@owner}}" >> said 2>&1']"##
    ));
    // The user's default server is looked for in the city, where there is none.
    let mut start = city.command(&["start"]);
    succeed(start.env("GC_TMUX_SOCKET", "stale").env("TMUX_TMPDIR", &city.root));
    for (count, name) in [(1, "w-10"), (2, "w-1")] {
        city.gc(&format!("session wake {name}"));
        until("session_live has run", || city.read("said").lines().count() == count);
    }
    city
}

#[test]
#[ignore = "needs tmux"]
fn setup_commands_reach_their_own_session_on_the_citys_server() {
    assert_eq!(run_setup_commands("tmux").read("said"), "w-10 w-10\nw-1 w-1\n");
}

#[test]
#[ignore = "needs tmux"]
fn setup_commands_reach_no_server_under_subprocess() {
    let said = run_setup_commands("subprocess").read("said");
    assert!(said.lines().all(|line| line.contains("this-session-is-not-in-tmux")), "{said}");
}

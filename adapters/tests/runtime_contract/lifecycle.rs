//! Starting, ending and adopting.

use std::{
    fs,
    process::Command,
    sync::{Arc, mpsc},
    time::Duration,
};

use gc_core::config::RuntimeKind;
use rustix::process::{Pid, Signal, kill_process};

use crate::city::{City, FOREVER, eventually, has_marks, ps, runs, signal};

/// Waits for the next report of an exit.
pub(crate) fn watch(city: &City) -> impl Fn() + use<> {
    let (sender, receiver) = mpsc::channel();
    city.runtime.watch(Arc::new(move || sender.send(()).unwrap_or_default()));
    move || receiver.recv_timeout(Duration::from_secs(30)).unwrap()
}

pub(crate) fn an_exit_leaves_its_status_and_last_output(city: &City) {
    assert_eq!(city.runtime.observe().unwrap(), []);
    let spawn = city.start("a", 1, "seq 99; echo oops >&2; exit 7 # a comment");
    assert_eq!(city.exit(&spawn).status, Some(7));
    let expected: String = (81..100).map(|line| format!("{line}\n")).collect();
    assert_eq!(city.exit(&spawn).output, expected + "oops");
    city.stop(&spawn, FOREVER);
    assert_eq!(city.runtime.observe().unwrap(), []);
    city.stop(&spawn, FOREVER);
}

pub(crate) fn a_killed_agent_is_reported_and_reaped(city: &City) {
    let (spawn, pid) = city.sleeper("a", 1);
    let keeper = ps("ppid", pid).parse().unwrap();
    let exited = watch(city);
    signal(pid, Signal::KILL);
    exited();
    assert!(!city.is_alive(&spawn));
    assert_eq!(city.exit(&spawn), gc_core::runtime::Exit { status: Some(137), output: "".into() });
    assert_ne!(ps("ppid", keeper), std::process::id().to_string());
}

pub(crate) fn what_the_keeper_outlasts_still_ends_its_command(city: &City) {
    let signals = [Signal::HUP, Signal::INT, Signal::QUIT, Signal::TERM, Signal::XFSZ];
    for (epoch, sent) in (1..).zip(signals) {
        let spawn =
            city.start("a", epoch, &format!("ulimit -c 0; echo $$ >{epoch}; exec sleep 600"));
        signal(city.pid(&epoch.to_string()), sent);
        assert_eq!(city.exit(&spawn).status, Some(128 + sent.as_raw()));
    }
}

/// `build.rs` falls back on a larger keeper without a word, and this is where that shows.
#[cfg(all(target_os = "linux", target_arch = "x86_64", target_env = "gnu"))]
#[test]
fn the_keeper_is_the_one_without_a_c_library() {
    let city = City::new(RuntimeKind::Subprocess, "");
    let keeper = ps("ppid", city.sleeper("a", 1).1);
    let maps = fs::read_to_string(format!("/proc/{keeper}/maps")).unwrap();
    assert!(
        maps.contains("/keeper.") && !maps.contains("[heap]") && !maps.contains("libc"),
        "{maps}"
    );
}

const NEW_SESSION: &str =
    if cfg!(target_os = "linux") { "setsid" } else { "perl -MPOSIX -e 'setsid; exec @ARGV'" };

/// A command that is deaf to TERM and HUP, and writes its pid to `file`.
fn stubborn(file: &str) -> String {
    format!("sh -c 'trap \"\" TERM HUP; echo $$ >{file}; exec sleep 600'")
}

pub(crate) fn stop_ends_the_whole_tree(city: &City) {
    let daemon = if has_marks() { "env -i setsid" } else { "" };
    let [a, b, c, d] = ["a", "b", "c", "d"].map(stubborn);
    let spawn = city.start("a", 1, &format!("{a} & {NEW_SESSION} {b} & ({daemon} {c} &); {d}"));
    let pids = ["a", "b", "c", "d"].map(|file| city.pid(file));
    city.stop(&spawn, Duration::from_millis(50));
    assert_eq!(pids.map(runs), [false; 4]);
    assert_eq!(city.condition(&spawn), None);
}

pub(crate) fn the_agent_of_a_killed_keeper_gets_no_twin(city: &City) {
    let spawn = city.start("a", 1, &format!("exec {}", stubborn("pid")));
    let pid = city.pid("pid");
    signal(ps("ppid", pid).parse().unwrap(), Signal::KILL);
    assert_eq!(city.exit(&spawn).status, None);
    city.sleeper("a", 2);
    assert!(!runs(pid));
}

pub(crate) fn stop_lets_an_agent_shut_down(city: &City) {
    // The child is forked before the trap is set, or it could swallow the signal.
    let agent = "sleep 600 & trap 'sleep 0.2; echo saved >saved; exit' TERM; echo $$ >pid; wait";
    fs::write(city.dir.join("agent"), agent).unwrap();
    let spawn = city.start("a", 1, "sh agent; true");
    let pid = city.pid("pid");
    city.stop(&spawn, FOREVER);
    assert!(!runs(pid));
    assert_eq!(fs::read_to_string(city.dir.join("saved")).unwrap(), "saved\n");
}

pub(crate) fn leftovers_end_with_the_remains(city: &City) {
    let leave = |name| {
        let escape = if has_marks() { "setsid" } else { "" };
        let command =
            format!("{escape} {} & until [ -s {name} ]; do sleep 0.01; done", stubborn(name));
        let spawn = city.start(name, 1, &command);
        assert_eq!(city.exit(&spawn).status, Some(0));
        (spawn, city.pid(name))
    };
    let ((stopped, first), (replaced, second)) = (leave("a"), leave("b"));
    city.stop(&stopped, Duration::ZERO);
    assert_eq!([runs(first), runs(second)], [false, true]);
    let (successor, _) = city.sleeper("b", 2);
    assert!(!runs(second) && city.is_alive(&successor));
    assert_eq!(city.condition(&replaced), None);
}

/// What a listing has found of one run's leftovers counts for that run alone.
pub(crate) fn a_run_that_was_seen_to_end_leaves_nothing_to_its_successor(city: &City) {
    let with_leftover = |name: &str| {
        let left = format!("{name}-left");
        let command = format!("{} & echo $$ >{name}; exec sleep 600", stubborn(&left));
        (city.start(name, 1, &command), city.pid(name), city.pid(&left))
    };
    let see_end = |spawn, pid| {
        assert!(city.is_alive(spawn));
        signal(pid, Signal::KILL);
        city.exit(spawn);
    };
    let (spawn, pid, left) = with_leftover("a");
    see_end(&spawn, pid);
    city.sleeper("a", 2);
    assert!(!runs(left));

    // The last that was seen to end has left nothing, and no listing sees the end of the next.
    let (clean, pid) = city.sleeper("b", 1);
    see_end(&clean, pid);
    let (_, pid, left) = with_leftover("c");
    let keeper = ps("ppid", pid).parse().unwrap();
    signal(pid, Signal::KILL);
    eventually("the keeper's end", || (!runs(keeper)).then_some(()));
    city.sleeper("c", 2);
    assert!(!runs(left));
}

pub(crate) fn another_process_adopts_a_session(city: &City) {
    let command =
        "(: >&7) 2>/dev/null || echo closed >descriptor; read line; echo got $line; kill -USR1 $$";
    let spawn = city.spawn("a", 1, command);
    if city.is_helper() {
        return city.runtime.start(&spawn).unwrap();
    }
    let mut helper = city.helper("trap '' USR1; exec 7>/dev/null");
    assert!(
        helper.env("TMPDIR", &city.dir).env("TMUX_TMPDIR", &city.dir).status().unwrap().success()
    );
    assert_eq!(city.line("descriptor"), "closed");
    let exited = watch(city);
    assert!(city.is_alive(&spawn));
    city.runtime.nudge(&spawn.tag, &spawn.name, "hello").unwrap();
    exited();
    let exit = city.exit(&spawn);
    assert_eq!(exit.status, Some(128 + Signal::USR1.as_raw()));
    assert!(exit.output.ends_with("got hello"), "{exit:?}");
    city.stop(&spawn, FOREVER);
    assert_eq!(city.condition(&spawn), None);
}

pub(crate) fn a_killed_starter_leaves_nothing_unlisted(city: &City) {
    let agent = "echo $$ >>pids; exec sleep 600";
    if city.is_helper() {
        return (0..50).for_each(|number| drop(city.start(&format!("w-{number}"), 1, agent)));
    }
    let pids = || fs::read_to_string(city.dir.join("pids")).unwrap_or_default();
    for _ in 0..15 {
        let before = pids();
        let mut starter = city.helper("").spawn().unwrap();
        eventually("a start", || (pids() != before).then_some(()));
        starter.kill().unwrap();
        starter.wait().unwrap();
        city.stop_all();
        assert_eq!(city.runtime.observe().unwrap(), []);
    }
    if city.kind == RuntimeKind::Tmux {
        let socket = city.file("sock").file_name().unwrap().to_str().unwrap().to_owned();
        let processes = || Command::new("ps").args(["-Aww", "-o", "pid=,args="]).output().unwrap();
        eventually("no pane to keep the server", || {
            let processes = String::from_utf8_lossy(&processes().stdout).into_owned();
            let server = processes.lines().find(|line| line.contains(&socket));
            let pid = server.and_then(|line| line.split_whitespace().next()?.parse().ok());
            // tmux may have missed that a pane has ended: https://github.com/tmux/tmux/issues/4559
            let _ = pid.and_then(Pid::from_raw).map(|pid| kill_process(pid, Signal::CHILD));
            server.is_none().then_some(())
        });
    }
    assert_eq!(pids().lines().find(|pid| runs(pid.parse().unwrap())), None);
}

pub(crate) fn exits_are_reported_beyond_the_descriptor_limit(city: &City) {
    if !city.is_helper() {
        let agents = (0..40).map(|number| city.sleeper(&format!("w-{number}"), 1));
        assert_eq!(agents.count(), 40);
        return assert!(city.helper("ulimit -n 32").status().unwrap().success());
    }
    let exited = watch(city);
    assert_eq!(city.runtime.observe().unwrap().len(), 40);
    signal(city.pid("w-39.1"), Signal::KILL);
    exited();
    assert_eq!(city.exit(&city.spawn("w-39", 1, "")).status, Some(137));
}

pub(crate) fn bad_starts_are_refused_and_leave_nothing(city: &City) {
    let refusal = |spawn| city.runtime.start(&spawn).unwrap_err().to_string();
    if city.is_helper() {
        return assert!(refusal(city.spawn("a", 1, "true")).contains("`subprocess`"));
    }
    assert!(refusal(city.spawn("../a", 1, "true")).contains("letters, digits"));
    assert!(refusal(city.spawn("a", 1, "tr\0ue")).contains("NUL"));
    let mut homeless = city.spawn("a", 1, "true");
    homeless.work_dir.push("absent");
    assert!(refusal(homeless).contains("absent is not a directory"));
    if city.kind == RuntimeKind::Tmux {
        assert!(city.helper("").env("PATH", &city.dir).status().unwrap().success());
    }
    assert_eq!(city.files(), Vec::<std::path::PathBuf>::new());
}

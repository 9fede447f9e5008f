//! What goes into a session and what comes out, and what only one runtime does.

use std::{collections::BTreeMap, fs, os::unix::fs::PermissionsExt};

use gc_core::{config::RuntimeKind, runtime::Condition};
use rustix::process::Signal;

use crate::city::{City, FOREVER, eventually, ps, runs, signal};

pub(crate) fn f22_the_environment_is_exactly_the_spawns(city: &City) {
    let mut spawn = city.spawn("a", 1, "env -0 >env; echo $$ >pid; exec sleep 600");
    let values = [
        ("ODD", "s3cret 'a' \"b\"\n; #{pid} $HOME `x` \\ é;".into()),
        ("BIG", "é'".repeat(30_000)),
        ("EMPTY", String::new()),
    ];
    spawn.env.extend(values.map(|(name, value)| (name.into(), value.into())));
    if city.is_helper() {
        return city.runtime.start(&spawn).unwrap();
    }
    assert!(city.helper("").env("GC_ALIAS", "stale").status().unwrap().success());
    city.pid("pid");
    let dump = fs::read_to_string(city.dir.join("env")).unwrap();
    let pairs = dump.split_terminator('\0').map(|pair| pair.split_once('=').unwrap());
    let mut env: BTreeMap<_, _> = pairs.collect();
    // `sh -c` sets these itself.
    env.retain(|name, _| !["PWD", "SHLVL", "_"].contains(name));
    if city.kind == RuntimeKind::Tmux {
        assert!(["TERM", "TMUX", "TMUX_PANE"].iter().all(|name| env.remove(name).is_some()));
    }
    let given =
        spawn.env.iter().map(|(name, value)| (name.to_str().unwrap(), value.to_str().unwrap()));
    assert_eq!(env, given.collect());
    for file in city.files().iter().filter(|file| file.is_file()) {
        assert_eq!(file.metadata().unwrap().permissions().mode() & 0o077, 0, "{file:?}");
        assert!(!fs::read_to_string(file).unwrap().contains("s3cret"), "{file:?}");
    }
}

pub(crate) fn nudges_arrive_whole(city: &City) {
    let spawn = city.start("a", 1, "stty raw -echo; echo >ready; exec cat >typed");
    city.line("ready");
    let enter = match city.kind {
        RuntimeKind::Tmux => "\r",
        RuntimeKind::Subprocess => "\n",
    };
    let long = "é long ".repeat(if cfg!(target_os = "linux") { 40_000 } else { 1000 });
    let mut expected = String::new();
    for text in ["-n", ";", "Enter", "C-c", "", "a\nb 'c' \"d\" #{pid} %1 $x\\;", &long] {
        city.runtime.nudge(&spawn.tag, &spawn.name, text).unwrap();
        expected = expected + text + enter;
        let typed = || fs::read(city.dir.join("typed")).ok();
        let typed =
            eventually("the nudge", || typed().filter(|typed| typed.len() >= expected.len()));
        assert!(typed == expected.as_bytes(), "{text:.40} arrived changed");
    }
    assert!(city.is_alive(&spawn));
}

pub(crate) fn output_is_activity_and_can_be_peeked(city: &City) {
    let spawn = city.start("a", 1, "seq 500; exec cat");
    let peek = |lines| city.runtime.peek(&spawn.tag, &spawn.name, lines).unwrap();
    eventually("the output", || (peek(2) == "499\n500").then_some(()));
    assert_eq!(peek(usize::MAX).lines().count(), 500);
    let condition = city.condition(&spawn);
    let Some(Condition::Alive { last_activity: Some(at), attached: false }) = condition else {
        panic!("{condition:?}");
    };
    let now = std::time::UNIX_EPOCH.elapsed().unwrap().as_millis();
    assert!(now.abs_diff(at.0 as u128) < FOREVER.as_millis());
}

#[test]
fn subprocess_refuses_to_attach_and_to_overfill_its_input() {
    let city = City::new(RuntimeKind::Subprocess, "");
    let spawn = city.start("a", 1, "until [ -e go ]; do sleep 0.01; done; exec cat >typed");
    let refusal = city.runtime.attach(&spawn.tag, &spawn.name).unwrap_err();
    assert!(refusal.to_string().contains("gc session peek a"));
    let text = "x".repeat(5000);
    let nudge = || city.runtime.nudge(&spawn.tag, &spawn.name, &text);
    let accepted = (0..1000).take_while(|_| nudge().is_ok()).count();
    assert!(nudge().unwrap_err().to_string().contains("no room"));
    fs::write(city.dir.join("go"), "").unwrap();
    let expected = format!("{text}\n").repeat(accepted);
    let typed = || fs::read_to_string(city.dir.join("typed")).ok();
    eventually("whole messages only", || typed().filter(|typed| *typed == expected));
}

/// The pid of the tmux server that holds the agent `pid`.
fn server_of(pid: i32) -> i32 {
    ps("ppid", ps("ppid", pid).parse().unwrap()).parse().unwrap()
}

#[test]
#[ignore = "needs tmux"]
fn f15_a_hung_or_unreachable_server_is_unknown() {
    let city = City::new(RuntimeKind::Tmux, "");
    let (spawn, pid) = city.sleeper("a", 1);
    let server = server_of(pid);
    // A listing needs the server only while a terminal is attached.
    let _user = city.attach(&spawn);
    signal(server, Signal::STOP);
    let hung = city.runtime.observe();
    signal(server, Signal::CONT);
    assert!(hung.unwrap_err().to_string().contains("no answer"));
    fs::remove_file(city.file("sock")).unwrap();
    let unreachable = city.runtime.observe();
    city.stop(&spawn, FOREVER);
    assert!(unreachable.unwrap_err().to_string().contains(&format!("kill -USR1 {server}")));
    assert!(!runs(pid) && !runs(server));
}

#[test]
#[ignore = "needs tmux"]
fn the_server_goes_with_the_last_session_and_its_death_is_theirs() {
    let city = City::new(RuntimeKind::Tmux, "");
    let (spawn, pid) = city.sleeper("a", 1);
    let server = server_of(pid);
    city.stop(&spawn, FOREVER);
    assert!(!runs(server));

    let (orphan, pid) = city.sleeper("a", 2);
    signal(server_of(pid), Signal::KILL);
    eventually("a listing", || city.runtime.observe().ok());
    city.exit(&orphan);
    // The new server gives this pane the number that the orphan's had.
    let (next, _) = city.sleeper("b", 1);
    city.stop(&orphan, FOREVER);
    assert!(city.is_alive(&next));
}

#[test]
#[ignore = "needs tmux"]
fn attach_works_from_inside_another_tmux() {
    let inner = City::new(RuntimeKind::Tmux, "");
    let agent = inner.start("a", 1, "read line; echo $line >heard; exec sleep 600");
    let user = inner.attach(&agent);
    // Ctrl-C in a message is text, and interrupts nothing.
    inner.runtime.nudge(&agent.tag, &agent.name, "a\u{3}b").unwrap();
    assert_eq!(inner.line("heard"), "au{3}b");
    drop(user);
    eventually("the detachment", || (!inner.is_attached(&agent)).then_some(()));
    assert!(inner.is_alive(&agent));
}

#[test]
#[ignore = "needs tmux"]
fn a_pane_that_a_user_killed_is_an_exit_and_takes_no_neighbour_along() {
    let city = City::new(RuntimeKind::Tmux, "");
    let ((killed, _), (neighbour, _)) = (city.sleeper("a", 1), city.sleeper("b", 1));
    city.tmux(&["kill-session", "-t", "=a"]);
    city.exit(&killed);
    city.stop(&killed, FOREVER);
    assert!(city.condition(&killed).is_none() && city.is_alive(&neighbour));
}

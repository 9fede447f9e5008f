//! What goes into a session and what comes out, and what only `subprocess` does.

use std::{
    collections::BTreeMap,
    fs,
    os::unix::fs::{PermissionsExt, symlink},
};

use gc_core::{config::RuntimeKind, runtime::Condition};

use crate::city::{City, FOREVER, STORE, eventually, open};

pub(crate) fn the_environment_is_exactly_the_spawns(city: &City) {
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

pub(crate) fn a_linked_directory_keeps_its_name(city: &City) {
    let mut spawn = city.spawn("a", 1, "pwd >where");
    spawn.work_dir.push("link");
    symlink(".", &spawn.work_dir).unwrap();
    city.runtime.start(&spawn).unwrap();
    assert_eq!(city.line("where"), spawn.work_dir.to_str().unwrap());
}

pub(crate) fn nudges_arrive_whole(city: &City) {
    let spawn = city.start("a", 1, "stty raw -echo; echo >ready; exec cat >typed");
    city.line("ready");
    let enter = match city.kind {
        RuntimeKind::Tmux | RuntimeKind::K8s => "\r",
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

pub(crate) fn long_lines_reach_a_program_that_reads_lines(city: &City) {
    let spawn = city.start("a", 1, "exec cat >typed");
    let text = ["x".repeat(1000), String::new(), "é".repeat(3000), "end".into()].join("\n");
    city.runtime.nudge(&spawn.tag, &spawn.name, &text).unwrap();
    let typed = || fs::read_to_string(city.dir.join("typed")).ok();
    assert!(
        eventually("the nudge", || typed().filter(|all| all.ends_with("end\n"))) == text + "\n"
    );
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

#[test]
fn a_flooded_log_stays_bounded_and_keeps_its_end() {
    let city = City::new(RuntimeKind::Subprocess, "");
    let flood = "yes 'a line of forty bytes, more or less' | head -n 1000000";
    let spawn = city.spawn("a", 1, &format!("{flood}; seq 100000; exec sleep 600"));
    // Whoever started it is gone.
    open(city.kind, &city.dir.join(".gc"), STORE).start(&spawn).unwrap();
    let peek = |lines| city.runtime.peek(&spawn.tag, &spawn.name, lines).unwrap();
    eventually("the end", || (peek(1) == "100000").then_some(()));
    assert!(peek(100_000).lines().eq((1..=100_000).map(|number| number.to_string())));
    let bytes: u64 = city.files().iter().map(|file| file.metadata().unwrap().len()).sum();
    assert!(bytes < 11 << 20, "{bytes}");
}

#[test]
fn a_log_outlasts_a_signal_to_the_whole_group() {
    let city = City::new(RuntimeKind::Subprocess, "");
    let spawn = city.start(
        "a",
        1,
        "echo up; read go; trap '' TERM HUP; kill 0; kill -HUP 0; echo still here",
    );
    eventually("the output", || city.runtime.peek(&spawn.tag, &spawn.name, 1).ok()?.pop());
    city.runtime.nudge(&spawn.tag, &spawn.name, "").unwrap();
    assert_eq!(city.exit(&spawn).output, "up\nstill here");
}

#[test]
fn what_a_command_leaves_behind_can_still_write_to_its_log() {
    let city = City::new(RuntimeKind::Subprocess, "");
    let late = "until [ -e go ]; do sleep 0.01; done; echo late; echo >done";
    let spawn = city.start("a", 1, &format!("({late}) & echo early"));
    assert_eq!(city.exit(&spawn).output, "early");
    fs::write(city.dir.join("go"), "").unwrap();
    city.line("done");
    eventually("the rest", || (city.exit(&spawn).output == "early\nlate").then_some(()));
}

#[test]
fn a_command_that_the_system_refuses_says_so() {
    let city = City::new(RuntimeKind::Subprocess, "");
    let exit = city.exit(&city.start("a", 1, &"x".repeat(4 << 20)));
    assert_eq!(exit.status, Some(126));
    assert!(
        exit.output.contains("cannot run the session's command: Argument list too long"),
        "{exit:?}"
    );
}

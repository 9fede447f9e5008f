//! Agents that misbehave and a tmux that hangs, each beside a healthy `mayor`.

use std::{fs, os::unix::fs::symlink};

use rustix::process::Signal;
use walkdir::WalkDir;

use crate::city::{City, MAYOR, eventually, gate, is_alive, signal, until};

/// A city in which the session `rogue` runs `script`.
fn with_rogue(runtime: &'static str, script: &str) -> City {
    let rogue = "[[agent]]\nname = 'rogue'\nstart_command = '. ./rogue.sh'\n[[named_session]]\ntemplate = 'rogue'";
    let city = City::under(runtime, &format!("daemon.shutdown_timeout = '200ms'\n{MAYOR}{rogue}"));
    city.write("rogue.sh", script);
    let city = city.start_with_mayor();
    city.gc("session wake rogue");
    city
}

/// It ignores SIGTERM, as do the children that it goes on forking, and those leave their parent.
fn a_forker_that_ignores_sigterm_is_ended_whole(runtime: &'static str) {
    let city = with_rogue(
        runtime,
        "trap '' TERM HUP; echo $$ >>pids
         for _ in $(seq 500); do (sleep 600 & echo $! >>pids); sleep 0.02; done; exec sleep 600",
    );
    until("it has forked", || city.read("pids").lines().count() > 10);
    assert_eq!(city.gc("session close rogue")["state"], "closed");
    let pids = city.read("pids");
    assert_eq!(pids.lines().find(|pid| is_alive(pid.parse().unwrap())), None);
    city.assert_mayor_is_unharmed();
}

fn a_flood_takes_bounded_room(runtime: &'static str) {
    let city = with_rogue(
        runtime,
        r#"line=$(printf 'flood %04000d' 0); yes "$line" | head -n 6000; touch flooded; exec yes "$line""#,
    );
    until("24 MB have been written", || city.root.join("flooded").exists());
    city.assert_mayor_is_unharmed();
    assert!(city.gc("session peek rogue").to_string().contains("flood"));
    let files = WalkDir::new(city.root.join(".gc/runtimes")).into_iter();
    let bytes: u64 = files.filter_map(|file| Some(file.ok()?.metadata().ok()?.len())).sum();
    // A log that is renamed meanwhile may be counted twice.
    assert!(bytes < 16 << 20, "{bytes}");
    assert_eq!(city.gc("session close rogue")["state"], "closed");
}

#[test]
fn a_forker_that_ignores_sigterm() {
    a_forker_that_ignores_sigterm_is_ended_whole("subprocess");
}

#[test]
#[ignore = "needs tmux"]
fn a_forker_that_ignores_sigterm_under_tmux() {
    a_forker_that_ignores_sigterm_is_ended_whole("tmux");
}

#[test]
fn a_flood() {
    a_flood_takes_bounded_room("subprocess");
}

#[test]
#[ignore = "needs tmux"]
fn a_flood_under_tmux() {
    a_flood_takes_bounded_room("tmux");
}

#[test]
fn a_chain_of_short_lived_forks_is_ended() {
    let hop = "[ $1 -lt 20000 ] || exit; echo >>hops; sh hop.sh $(($1 + 1)) &";
    let city = with_rogue(
        "subprocess",
        &format!("trap '' TERM; echo '{hop}' >hop.sh; sh hop.sh 0; exec sleep 600"),
    );
    until("it hops", || city.read("hops").len() > 10);
    assert_eq!(city.gc("session close rogue")["state"], "closed");
    let hops = city.read("hops").len();
    city.pass("mayor");
    assert!(hops < 20_000 && hops == city.read("hops").len());
}

#[test]
fn a_log_that_cannot_be_written_blocks_no_session() {
    let flood = "yes | head -c 12000000; touch flooded; exec sleep 600";
    let city = with_rogue("subprocess", &format!("{}; {flood}", gate("go")));
    let dir = eventually("it has a log", || {
        let mut files = WalkDir::new(city.root.join(".gc/runtimes")).into_iter().flatten();
        files.find(|file| file.path().ends_with("rogue/log"))
    });
    fs::remove_file(dir.path()).unwrap();
    symlink("nowhere/log", dir.path()).unwrap();
    city.write("go", "");
    until("it has written all", || city.root.join("flooded").exists());
}

#[test]
fn a_session_whose_record_is_deleted_gets_no_twin() {
    let city = City::new(MAYOR).start_with_mayor();
    fs::remove_dir_all(city.root.join(".gc/runtimes")).unwrap();
    city.gc("work create task");
    until("it is reported", || city.gc("status").to_string().contains("deleted while it runs"));
    assert_eq!(city.starts().len(), 1);
    city.gc("stop --keep-sessions");
    city.gc("stop");
    assert!(!is_alive(city.start_number(1)));
}

/// A process that is stopped until this is dropped.
struct Frozen(i32);

impl Drop for Frozen {
    fn drop(&mut self) {
        signal(self.0, Signal::CONT);
    }
}

#[test]
#[ignore = "needs tmux"]
fn a_hung_tmux_is_named_and_the_city_goes_on_after_it() {
    let porter = "[[named_session]]\nname = 'porter'\ntemplate = 'helper'";
    let city = City::under("tmux", &format!("{MAYOR}{porter}")).start_with_mayor();
    let server = Frozen(city.tmux_server());
    signal(server.0, Signal::STOP);
    for (command, code) in
        [("session peek mayor", "runtime_failed"), ("session wake porter", "start_failed")]
    {
        assert!(city.refused(command, code).contains("tmux gave no answer"));
    }
    assert_eq!(city.gc("session show mayor")["state"], "active");
    drop(server);
    // A start that was under way may yet time out.
    until("the porter starts", || city.run("session wake porter").status.success());
    city.start_number(2);
    city.assert_mayor_is_unharmed();
    assert_eq!(city.starts().len(), 2);
}

//! What only tmux does: its server, its panes and the people attached to them.

use std::{
    fs::{self, File},
    os::unix::fs::OpenOptionsExt,
    time::{Duration, SystemTime},
};

use gc_core::{config::RuntimeKind, runtime::Condition};
use rustix::process::Signal;

use crate::{
    city::{City, FOREVER, eventually, ps, run, runs, signal},
    readiness::Agent,
};

/// The pid of the tmux server that holds the agent `pid`.
fn server_of(pid: i32) -> i32 {
    ps("ppid", ps("ppid", pid).parse().unwrap()).parse().unwrap()
}

#[test]
#[ignore = "needs tmux"]
fn a_hung_or_unreachable_server_is_unknown() {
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

#[test]
#[ignore = "needs tmux"]
fn a_message_finds_its_pane_behind_another_and_in_copy_mode() {
    let city = City::new(RuntimeKind::Tmux, "");
    let agent = Agent::ready(&city, "claude");
    city.tmux(&["copy-mode", "-t", "=a:", ";", "split-window", "-t", "=a:", "cat"]);
    let text = "-one;\n\tEnter 'é'\n".repeat(2000);
    assert_eq!(agent.offer(&text), None);
    agent.has_heard(&[&text]);
    agent.shows("Heard: -one;");
}

#[test]
#[ignore = "needs tmux"]
fn a_message_stays_out_of_the_line_that_a_person_is_typing() {
    let city = City::new(RuntimeKind::Tmux, "");
    let agent = Agent::ready(&city, "claude");
    let user = city.attach(&agent.spawn);
    user.tmux(&["send-keys", "half a thou"]);
    agent.shows("half a thou");
    assert_eq!(agent.offer("news").unwrap(), "someone is using its terminal");
    user.tmux(&["send-keys", "ght", "Enter"]);
    eventually("a pause", || agent.offer("news").is_none().then_some(()));
    agent.has_heard(&["half a thought", "news"]);
    assert!(city.is_attached(&agent.spawn));
}

#[test]
#[ignore = "needs tmux"]
fn a_message_comes_with_a_signal_that_wakes_a_detached_program() {
    let city = City::new(RuntimeKind::Tmux, "");
    let agent = "trap 'read line; echo $line >heard' WINCH; echo >up; sleep 600 & wait";
    let spawn = city.start("a", 1, agent);
    city.line("up");
    city.runtime.nudge(&spawn.tag, &spawn.name, "hello").unwrap();
    assert_eq!(city.line("heard"), "hello");
}

#[test]
#[ignore = "needs tmux"]
fn a_users_tmux_conf_and_locale_change_nothing() {
    let test = "panes::a_users_tmux_conf_and_locale_change_nothing";
    run(RuntimeKind::Tmux, test, |city| {
        if city.is_helper() {
            let spawn = city.start("a", 1, "echo ❯ é; exec sleep 600");
            let peek = || city.runtime.peek(&spawn.tag, &spawn.name, 1).unwrap();
            return eventually("the output", || (peek() == "❯ é").then_some(()));
        }
        let conf = "set -g mouse on\nset -g monitor-activity on\nset -g window-size manual\n";
        fs::write(city.dir.join(".tmux.conf"), conf).unwrap();
        let mut helper = city.helper("");
        assert!(helper.env("HOME", &city.dir).env("LC_ALL", "C").status().unwrap().success());
        let options = "#{mouse} #{monitor-activity} #{window-size}";
        assert_eq!(city.tmux(&["display", "-p", "-t", "=a:", options]), "0 0 latest");
    });
}

#[test]
#[ignore = "needs tmux"]
fn a_window_takes_the_size_of_an_attached_terminal() {
    let city = City::new(RuntimeKind::Tmux, "");
    let (spawn, _) = city.sleeper("a", 1);
    let user = city.attach(&spawn);
    user.tmux(&["resize-window", "-x", "91", "-y", "31"]);
    let size = || city.tmux(&["display", "-p", "-t", "=a:", "#{pane_width}x#{pane_height}"]);
    eventually("the new size", || (size() == "91x30").then_some(()));
}

#[test]
#[ignore = "needs tmux"]
fn activity_follows_the_terminal_and_is_never_too_early() {
    let city = City::new(RuntimeKind::Tmux, "");
    let spawn = city.start("a", 1, "tty >tty; read line; echo out; echo >done; exec sleep 600");
    let activity = || match city.condition(&spawn) {
        Some(Condition::Alive { last_activity: Some(at), .. }) => {
            SystemTime::UNIX_EPOCH + Duration::from_millis(at.0.cast_unsigned())
        }
        other => panic!("{other:?}"),
    };
    let tty = File::options().read(true).custom_flags(libc::O_NOCTTY).open(city.line("tty"));
    let long_ago = SystemTime::now() - FOREVER;
    tty.unwrap().set_modified(long_ago).unwrap();
    assert!(activity().duration_since(long_ago).unwrap() <= Duration::from_secs(8));
    let before = SystemTime::now() - Duration::from_millis(20);
    city.runtime.nudge(&spawn.tag, &spawn.name, "").unwrap();
    city.line("done");
    assert!(activity() >= before);
}

//! The systemd unit and the launchd job in `contrib`.

use std::{
    fs,
    os::unix::fs::symlink,
    process::{Child, Command, Stdio},
};

use rustix::process::Signal;

use crate::city::{City, MAYOR, is_alive, signal, text, until};

const UNIT: &str = include_str!("../../../contrib/gc@.service");

fn setting(key: &str) -> &'static str {
    UNIT.lines().find_map(|line| line.strip_prefix(key)?.strip_prefix('=')).unwrap()
}

/// Runs one of the unit's commands as systemd would.
fn spawn(city: &City, key: &str) -> Child {
    let words = setting(key).split(' ').skip(1);
    let words = words.map(|word| if word == "%f" { city.root.to_str().unwrap() } else { word });
    city.command(&Vec::from_iter(words)).current_dir("/").stdout(Stdio::null()).spawn().unwrap()
}

#[test]
fn a_restart_of_the_unit_keeps_the_agents_and_gc_stop_is_no_failure() {
    let city = City::new(MAYOR);
    let mut first = spawn(&city, "ExecStart");
    let agent = city.start_number(1);
    city.once("mayor", "active");
    assert!(spawn(&city, "ExecReload").wait().unwrap().success());

    assert_eq!(setting("KillMode"), "process", "or systemd would signal the agents too");
    signal(first.id().try_into().unwrap(), Signal::TERM);
    assert!(first.wait().unwrap().success());
    let mut second = spawn(&city, "ExecStart");
    until("the next one serves", || city.gc("status")["controller"]["pid"] == second.id());
    city.pass("mayor");
    assert!(is_alive(agent) && city.starts() == [agent]);

    city.gc("stop");
    assert!(second.wait().unwrap().success(), "or `Restart=on-failure` would undo the stop");
}

#[test]
#[ignore = "needs systemd-analyze"]
fn systemd_finds_no_fault_in_the_unit() {
    let home = tempfile::tempdir().unwrap();
    let (bin, unit) = (home.path().join(".cargo/bin"), home.path().join("gc@.service"));
    fs::create_dir_all(&bin).unwrap();
    symlink(env!("CARGO_BIN_EXE_gc"), bin.join("gc")).unwrap();
    fs::write(&unit, UNIT).unwrap();
    let mut verify = Command::new("systemd-analyze");
    verify.args(["--user", "verify"]).arg(unit);
    let output =
        verify.env("HOME", home.path()).env("XDG_RUNTIME_DIR", home.path()).output().unwrap();
    let said = text(&output.stderr);
    assert!(output.status.success() && !said.contains("gc@"), "{said}");
}

#[test]
fn the_launchd_job_runs_a_controller_that_gc_stop_ends_well() {
    let job = include_str!("../../../contrib/gc.plist");
    let line = job.split_once("<string>exec gc ").unwrap().1.split_once('<').unwrap().0;
    let city = City::new(MAYOR);
    let mut command = city.command(&Vec::from_iter(line.split(' ')));
    let mut controller = command.current_dir(&city.root).stdout(Stdio::null()).spawn().unwrap();
    city.start_number(1);
    city.gc("stop");
    assert!(controller.wait().unwrap().success(), "or `KeepAlive` would undo the stop");
}

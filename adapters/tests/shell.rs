//! Short commands, run for real.

use std::{
    collections::BTreeMap,
    fs,
    path::Path,
    process::Command,
    sync::atomic::{AtomicBool, Ordering},
    thread,
    time::{Duration, Instant},
};

use gc_adapters::shell::{Job, MAX_OUTPUT_BYTES, ShellError, run};
use rustix::process::{Pid, Signal, kill_process};
use tempfile::tempdir;

const LONG: Duration = Duration::from_secs(60);
const BACKGROUND: &str = "sleep 600 & echo $! >pid";

fn run_in(
    dir: &Path,
    command: &str,
    limit: Duration,
    cancel: &AtomicBool,
) -> Result<String, ShellError> {
    let env =
        BTreeMap::from([("PATH".into(), "/usr/bin:/bin".into()), ("A".into(), "b 'c'".into())]);
    run(&Job { command, dir, env: &env, limit, cancel })
}

fn outcome(dir: &Path, command: &str) -> Result<String, String> {
    run_in(dir, command, LONG, &AtomicBool::new(false)).map_err(|error| error.to_string())
}

fn wait_for(mut done: impl FnMut() -> bool) {
    let began = Instant::now();
    while !done() {
        assert!(began.elapsed() < LONG);
        thread::sleep(Duration::from_millis(5));
    }
}

fn background_runs(dir: &Path) -> bool {
    let pid = fs::read_to_string(dir.join("pid")).unwrap();
    let ps = Command::new("ps").args(["-o", "stat=", "-p", pid.trim()]).output().unwrap();
    String::from_utf8(ps.stdout).unwrap().trim().starts_with(|state| state != 'Z')
}

#[test]
fn it_gets_the_directory_the_environment_and_no_input() {
    let dir = tempdir().unwrap();
    fs::write(dir.path().join("here"), "3\n").unwrap();
    let output = outcome(dir.path(), "cat - here; echo \"$A${HOME-}\"; echo noise >&2");
    assert_eq!(output.unwrap(), "3\nb 'c'\n");
}

#[test]
fn a_failure_names_its_cause() {
    let dir = tempdir().unwrap();
    let failure = |command| outcome(dir.path(), command).unwrap_err();
    let chatty = failure("echo 3; seq 99999 >&2; exit 2");
    assert_eq!(chatty, "exit status 2: 99995\n99996\n99997\n99998\n99999");
    assert_eq!(failure("kill -9 $$"), "exit status 137");
    assert!(outcome(&dir.path().join("absent"), "true").unwrap_err().contains("absent"));
}

#[test]
fn output_is_bounded_and_an_overflow_kills_the_group() {
    let dir = tempdir().unwrap();
    let print = |bytes| outcome(dir.path(), &format!("head -c {bytes} /dev/zero"));
    assert_eq!(print(MAX_OUTPUT_BYTES).unwrap().len(), MAX_OUTPUT_BYTES);
    assert_eq!(print(MAX_OUTPUT_BYTES + 1).unwrap_err(), "printed more than 1 MiB");
    assert!(outcome(dir.path(), &format!("{BACKGROUND}; yes")).is_err());
    wait_for(|| !background_runs(dir.path()));
}

#[test]
fn the_time_limit_kills_the_group() {
    let dir = tempdir().unwrap();
    let command = format!("{BACKGROUND}; exec >&- 2>&-; wait");
    let result = run_in(dir.path(), &command, Duration::from_secs(2), &AtomicBool::new(false));
    assert_eq!(result.unwrap_err().to_string(), "timed out after 2s");
    wait_for(|| !background_runs(dir.path()));
}

#[test]
fn cancelling_kills_the_group() {
    let (dir, cancel) = (tempdir().unwrap(), AtomicBool::new(false));
    let result = thread::scope(|scope| {
        scope.spawn(|| {
            wait_for(|| dir.path().join("ready").exists());
            cancel.store(true, Ordering::Relaxed);
        });
        run_in(dir.path(), &format!("{BACKGROUND}; : >ready; wait"), LONG, &cancel)
    });
    assert!(matches!(result, Err(ShellError::Cancelled)));
    wait_for(|| !background_runs(dir.path()));
}

#[test]
fn a_background_child_is_neither_awaited_nor_killed() {
    let dir = tempdir().unwrap();
    let pid = outcome(dir.path(), &format!("{BACKGROUND}; cat pid")).unwrap();
    assert!(background_runs(dir.path()));
    kill_process(Pid::from_raw(pid.trim().parse().unwrap()).unwrap(), Signal::KILL).unwrap();
}

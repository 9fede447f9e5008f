//! Calls to the city's own tmux server.

use std::{
    env,
    ffi::OsStr,
    io::{self, ErrorKind},
    process::Command,
    sync::atomic::AtomicBool,
    time::Duration,
};

use super::socket;
use crate::runtime::{
    child::{Bounds, Cut, Leftovers, capture},
    registry::Registry,
};

const CALL_LIMIT: Duration = Duration::from_secs(5);
const MAX_ANSWER_BYTES: usize = 64 << 20;
/// All that the server gets of our environment. Sessions get none of it.
const SERVER_VARIABLES: [&str; 8] =
    ["HOME", "LANG", "LC_ALL", "LC_CTYPE", "PATH", "SHELL", "TERMINFO", "TERMINFO_DIRS"];
/// How tmux says that no server listens, or that it went away during the call.
const NO_SERVER: [&str; 4] =
    ["no server running", "error connecting to", "server exited", "lost server"];

/// `tmux`, aimed at the city's server. The socket's path is relative, so its length has no limit.
pub(super) fn command(registry: &Registry) -> io::Result<Command> {
    let mut command = Command::new("tmux");
    command.current_dir(registry.root()).args([
        "-u",
        "-f",
        "/dev/null",
        "-S",
        &socket::name(registry)?,
    ]);
    Ok(command)
}

/// Runs tmux and returns what it printed. The error's kind is `NotConnected` if no server answers,
/// and `AlreadyExists` for a session name in use.
pub(super) fn call(registry: &Registry, arguments: &[impl AsRef<OsStr>]) -> io::Result<String> {
    let mut command = command(registry)?;
    let variables = SERVER_VARIABLES.iter().filter_map(|name| Some((name, env::var_os(name)?)));
    command.args(arguments).env_clear().envs(variables);
    let cancel = &AtomicBool::new(false);
    // The server inherits the mark, and so does each pane that is not a session's.
    let leftovers = Leftovers::Stay(registry.city_mark());
    let bounds = Bounds { time: CALL_LIMIT, stdout_bytes: MAX_ANSWER_BYTES, cancel, leftovers };
    let output = capture(&mut command, &bounds).map_err(|cut| match cut {
        Cut::Io(error) if error.kind() == ErrorKind::NotFound => io::Error::other(
            "tmux is not on PATH; install it, or use the `subprocess` runtime, which needs nothing",
        ),
        Cut::Io(error) => io::Error::other(format!("cannot run tmux: {error}")),
        Cut::TimedOut | Cut::Cancelled => io::Error::other(format!(
            "tmux gave no answer in {CALL_LIMIT:?}; check whether its server is stopped or hung"
        )),
        Cut::Overflowed => io::Error::other("tmux printed too much; ask for fewer lines"),
    })?;
    if output.status.success() {
        return Ok(String::from_utf8_lossy(&output.stdout).into_owned());
    }
    let complaint = String::from_utf8_lossy(&output.stderr);
    let kind = match complaint.trim() {
        text if NO_SERVER.iter().any(|start| text.starts_with(start)) => ErrorKind::NotConnected,
        text if text.starts_with("duplicate session") => ErrorKind::AlreadyExists,
        _ => ErrorKind::Other,
    };
    Err(io::Error::new(kind, format!("tmux failed ({}): {}", output.status, complaint.trim())))
}

//! Calls to the city's own tmux server.

use std::{
    env,
    ffi::OsStr,
    fs,
    io::{self, ErrorKind},
    os::unix::fs::MetadataExt,
    path::PathBuf,
    process::Command,
    sync::atomic::AtomicBool,
    time::Duration,
};

use crate::runtime::{
    child::{Bounds, Cut, capture},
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

/// The socket's name in the registry. A copy of the city has another, even if made of hard links.
pub(super) fn socket(registry: &Registry) -> io::Result<String> {
    Ok(format!("{}.sock", registry.place()?))
}

/// Whether it is certain, without a call, that no terminal is attached. The server keeps its socket
/// executable while one is.
pub(super) fn is_unattended(registry: &Registry) -> bool {
    let socket = socket(registry).and_then(|name| fs::metadata(registry.root().join(name)));
    socket.is_ok_and(|socket| socket.mode() & 0o100 == 0)
}

/// The socket's absolute path. On Linux it leads through the server's working directory, so that it
/// fits a socket address and holds no comma, at which `TMUX` would be cut.
pub(super) fn socket_path(registry: &Registry, server: i32) -> io::Result<PathBuf> {
    let linux = cfg!(target_os = "linux");
    let dir = if linux { format!("/proc/{server}/cwd").into() } else { registry.root().to_owned() };
    Ok(dir.join(socket(registry)?))
}

/// `tmux`, aimed at the city's server. The socket's path is relative, so its length has no limit.
pub(super) fn command(registry: &Registry) -> io::Result<Command> {
    let mut command = Command::new("tmux");
    command.current_dir(registry.root()).args(["-u", "-f", "/dev/null", "-S", &socket(registry)?]);
    Ok(command)
}

/// Runs tmux and returns what it printed. The error's kind is `NotConnected` if no server answers,
/// and `AlreadyExists` for a session name in use.
pub(super) fn call(registry: &Registry, arguments: &[impl AsRef<OsStr>]) -> io::Result<String> {
    let mut command = command(registry)?;
    let variables = SERVER_VARIABLES.iter().filter_map(|name| Some((name, env::var_os(name)?)));
    command.args(arguments).env_clear().envs(variables);
    let cancel = &AtomicBool::new(false);
    let bounds = Bounds { time: CALL_LIMIT, stdout_bytes: MAX_ANSWER_BYTES, cancel };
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

//! Sets up the keeper: the small program in `adapters/keeper` that leads a session, runs its command
//! and writes down how it ended.
//!
//! It waits at a gate, a FIFO, for as long as anyone holds that open. The starter holds it until
//! the record is written, and the keeper runs the command only if it then finds the record. So a
//! starter that is killed at any point leaves either a listed session or none.
//!
//! The keepers of the first release are shell scripts with the same gate and files, and are adopted.

#[path = "../../keeper/protocol.rs"]
pub(super) mod protocol;

use std::{
    ffi::OsStr,
    fs::{self, File},
    io,
    os::unix::ffi::OsStrExt,
    path::Path,
    time::SystemTime,
};

use nix::{sys::stat::Mode, unistd::mkfifo};

use self::protocol::{CHILD_CHANGED, GATE, HANGUP, OUTLASTED, STATUS};
use super::{
    Spawn, keeper_program,
    process::Mark,
    registry::{Registry, write_private},
};

const _: () = assert!(
    CHILD_CHANGED == libc::SIGCHLD
        && HANGUP == libc::SIGHUP
        && matches!(OUTLASTED, [libc::SIGINT, libc::SIGQUIT, libc::SIGTERM, libc::SIGXFSZ]),
    "this system numbers its signals otherwise than keeper/protocol.rs does"
);

/// What the name of a launch file has before its start's mark.
pub(super) const LAUNCH_PREFIX: &str = "launch-";

/// Keeps the keeper from starting its command, or from exiting after it, until dropped.
pub(super) struct Gate {
    _writer: File,
}

impl Gate {
    pub(super) fn hold(dir: &Path) -> io::Result<Self> {
        Ok(Self { _writer: File::options().read(true).write(true).open(dir.join(GATE))? })
    }
}

/// A keeper that is ready to be run.
pub(super) struct Keeper {
    /// The name of its program in the registry.
    pub(super) program: String,
    /// What follows its directory.
    pub(super) arguments: [String; 2],
    _gate: Gate,
}

impl Keeper {
    /// Writes the keeper's files. The variables in `terminal` are left to the terminal.
    pub(super) fn prepare(
        registry: &Registry,
        dir: &Path,
        spawn: &Spawn,
        terminal: &[&str],
        mark: Mark,
        record_file: &str,
    ) -> io::Result<Self> {
        let launch = launch_file(mark);
        write_private(&dir.join(&launch), &launch_of(spawn, terminal)?)?;
        make_fifo(&dir.join(GATE))?;
        let program = keeper_program::install(registry.root())?;
        Ok(Self { program, arguments: [launch, record_file.into()], _gate: Gate::hold(dir)? })
    }
}

/// The directory, the command and the environment, as the keeper reads them.
fn launch_of(spawn: &Spawn, terminal: &[&str]) -> io::Result<Vec<u8>> {
    let mut launch = Vec::new();
    add_field(&mut launch, spawn.work_dir.as_os_str(), "the directory")?;
    add_field(&mut launch, spawn.command.as_ref(), "the command")?;
    // Without it the shell would name the directory with its links resolved.
    if !spawn.env.contains_key(OsStr::new("PWD")) {
        launch.extend(b"PWD=");
        add_field(&mut launch, spawn.work_dir.as_os_str(), "the directory")?;
    }
    for (name, value) in &spawn.env {
        if let Some(name) = name.to_str().filter(|it| is_variable(it) && !terminal.contains(it)) {
            launch.extend(name.bytes().chain(*b"="));
            add_field(&mut launch, value, name)?;
        }
    }
    Ok(launch)
}

/// Whether a shell can hold a variable of this name. `sh -c` need not pass on any other.
fn is_variable(name: &str) -> bool {
    name.starts_with(|letter: char| !letter.is_ascii_digit())
        && name.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '_')
}

fn add_field(launch: &mut Vec<u8>, text: &OsStr, what: &str) -> io::Result<()> {
    if text.as_bytes().contains(&0) {
        return Err(io::Error::other(format!("{what} holds a NUL byte; remove it")));
    }
    launch.extend(text.as_bytes().iter().chain(&[0]));
    Ok(())
}

pub(super) fn make_fifo(path: &Path) -> io::Result<()> {
    Ok(mkfifo(path, Mode::S_IRUSR | Mode::S_IWUSR)?)
}

/// The command's exit status, if the keeper lived to see it.
pub(super) fn status(dir: &Path) -> Option<i32> {
    fs::read_to_string(dir.join(STATUS)).ok()?.trim().parse().ok()
}

/// When the command ended, if the keeper lived to see it.
pub(super) fn ended_at(dir: &Path) -> Option<SystemTime> {
    fs::metadata(dir.join(STATUS)).ok()?.modified().ok()
}

/// When the command began, which is when its launch file was erased.
pub(super) fn began_at(dir: &Path, mark: Mark) -> Option<SystemTime> {
    fs::metadata(dir.join(launch_file(mark))).ok()?.modified().ok()
}

fn launch_file(mark: Mark) -> String {
    format!("{LAUNCH_PREFIX}{:x}", mark.0)
}

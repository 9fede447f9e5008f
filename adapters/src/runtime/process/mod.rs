//! The system's processes, each known by more than its reusable number.

mod census;
#[cfg(target_os = "linux")]
mod linux;
#[cfg(any(feature = "portable", not(target_os = "linux")))]
mod portable;

use std::{
    ffi::OsStr,
    fs::File,
    hash::{BuildHasher, RandomState},
    io,
    os::fd::OwnedFd,
    path::{Path, PathBuf},
    sync::{LazyLock, OnceLock},
    thread,
    time::{Duration, Instant, SystemTime},
};

use rustix::{
    io::retry_on_intr,
    process::{Pid, Signal, WaitOptions, kill_process, waitpid},
};
use serde::{Deserialize, Serialize};

pub(super) use self::census::{Inquiry, list};

const SIGNAL_PATIENCE: Duration = Duration::from_secs(1);
/// The longest pause between two looks at something that is waited for.
const LONGEST_PAUSE: Duration = Duration::from_millis(20);

/// What a system offers. A reading that fails is an error, and never says that a process is gone.
pub(super) trait System: Sync {
    /// Text that differs after each boot.
    fn boot_id(&self) -> Option<String>;
    /// The process that has this number, unless there is none or it is hidden as another user's.
    fn row(&self, pid: i32) -> io::Result<Option<Row>>;
    /// For each inquiry, every process that may belong to it.
    fn list(&self, inquiries: &[Inquiry]) -> io::Result<Vec<Vec<Row>>>;
    /// What a process goes by: its name, and the file names of its program and of a script that it runs.
    fn names(&self, pid: i32) -> io::Result<Vec<String>>;
    /// Every keeper, with its session's directory. That ends in [`DELETED`] if it is gone.
    fn keepers(&self) -> io::Result<Vec<(Row, Mark, PathBuf)>>;
    /// Starts a keeper, [detached](super::child::detach), with no environment and no output.
    fn spawn(&self, program: &Path, arguments: &[&OsStr], input: &File) -> io::Result<Pid>;

    /// Marks `process` and its future children. Where that is refused, parentage and session remain.
    fn set_mark(&self, _process: Process, _mark: Mark) {}

    /// Replaces the mark that this process has inherited. That keeps what `gc` starts from inside a
    /// session, such as a tmux server, out of that session's tree. It may be called after a fork.
    fn set_own_mark(&self, _mark: Option<Mark>) {}

    /// Whether `process` provably started before `time`. Only a system without marks needs to know.
    fn started_before(&self, _process: Process, _time: SystemTime) -> bool {
        false
    }

    /// A descriptor that becomes readable when the process ends.
    fn exit_descriptor(&self, _pid: Pid) -> Option<OwnedFd> {
        None
    }
}

/// What Linux appends to the path of a working directory that is gone.
pub(super) const DELETED: &str = " (deleted)";

/// Whether processes are handled as on macOS. A Linux build with the feature `portable` does so if
/// `GC_PORTABLE` is set, so that the same code can be tested there.
pub(super) fn is_portable() -> bool {
    static IS_ASKED: LazyLock<bool> = LazyLock::new(|| std::env::var_os("GC_PORTABLE").is_some());
    !cfg!(target_os = "linux") || cfg!(feature = "portable") && *IS_ASKED
}

pub(super) fn system() -> &'static dyn System {
    #[cfg(all(feature = "portable", target_os = "linux"))]
    if is_portable() {
        return &portable::Portable;
    }
    #[cfg(target_os = "linux")]
    return &linux::Linux;
    #[cfg(not(target_os = "linux"))]
    &portable::Portable
}

/// A program's name, and the file names in the first two of its arguments.
fn names_of(name: &[u8], arguments: &[Vec<u8>]) -> Vec<String> {
    let files =
        arguments.iter().take(2).filter_map(|path| path.rsplit(|byte| *byte == b'/').next());
    files.chain([name.trim_ascii_end()]).map(|name| String::from_utf8_lossy(name).into()).collect()
}

/// One process of this boot.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) struct Process {
    pub(super) pid: i32,
    /// When it started, in the system's own unit.
    pub(super) started: u64,
}

/// A row of the process table.
#[derive(Clone, Copy)]
pub(super) struct Row {
    pub(super) process: Process,
    pub(super) parent: i32,
    pub(super) session: i32,
    pub(super) zombie: bool,
    /// Whether a signal has stopped it.
    pub(super) stopped: bool,
    /// Whether it carries the mark that was asked about.
    pub(super) marked: bool,
}

/// A random number for one start. Where the system allows, all of its processes inherit it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Mark(pub(super) u64);

impl Mark {
    /// The top two bits of every mark.
    const PREFIX: u64 = 0b01;

    pub(super) fn new() -> Self {
        let random = RandomState::new().hash_one((std::process::id(), SystemTime::now()));
        Self::of_bits(random)
    }

    pub(super) fn of_bits(bits: u64) -> Self {
        Self(Self::PREFIX << 62 | bits >> 2)
    }
}

impl Process {
    /// The process that has `pid` now.
    pub(super) fn find(pid: i32) -> io::Result<Self> {
        let gone = || io::Error::other(format!("process {pid} ended as it started"));
        Ok(system().row(pid)?.ok_or_else(gone)?.process)
    }

    /// Whether it runs. A zombie does not.
    pub(super) fn is_alive(self) -> io::Result<bool> {
        Ok(system().row(self.pid)?.is_some_and(|row| row.process == self && !row.zombie))
    }

    /// Whether it is proven not to run.
    pub(super) fn is_gone(self) -> bool {
        matches!(self.is_alive(), Ok(false))
    }

    /// Whether it is seen to have been stopped by a signal.
    pub(super) fn is_stopped(self) -> bool {
        matches!(system().row(self.pid), Ok(Some(row)) if row.process == self && row.stopped)
    }

    /// Signals it if its number is still its own. Callers look afterwards whether it has gone.
    pub(super) fn signal(self, signal: Signal) {
        let mut is_alive = false;
        // Nobody sends it again, so a table that fails is given a moment.
        wait_until(SIGNAL_PATIENCE, || self.is_alive().map(|it| is_alive = it).is_ok());
        if let Some(pid) = self.id().filter(|_| is_alive) {
            let _ = kill_process(pid, signal);
        }
    }

    pub(super) fn id(self) -> Option<Pid> {
        Pid::from_raw(self.pid.max(0))
    }
}

/// Collects a child that has ended, or is about to.
pub(super) fn reap(child: Pid) {
    let _ = retry_on_intr(|| waitpid(Some(child), WaitOptions::empty()));
}

pub(super) fn boot_id() -> Option<&'static str> {
    static BOOT: OnceLock<String> = OnceLock::new();
    // A failure is not remembered: it may have been a passing lack of descriptors.
    let boot = BOOT.get().or_else(|| {
        let boot = system().boot_id().filter(|boot| !boot.trim().is_empty())?;
        Some(BOOT.get_or_init(|| boot.trim().to_owned()))
    });
    boot.map(String::as_str)
}

/// Waits for at most `limit`, and says whether `done` came true.
pub(super) fn wait_until(limit: Duration, mut done: impl FnMut() -> bool) -> bool {
    let began = Instant::now();
    let mut pause = Duration::from_micros(200);
    while !done() {
        let Some(left) = limit.checked_sub(began.elapsed()) else { return false };
        thread::sleep(pause.min(left));
        pause = (pause * 2).min(LONGEST_PAUSE);
    }
    true
}

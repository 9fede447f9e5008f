//! The system's processes, each known by more than its reusable number.

mod census;
#[cfg_attr(target_os = "linux", path = "linux.rs")]
#[cfg_attr(not(target_os = "linux"), path = "portable.rs")]
mod system;

use std::{
    hash::{BuildHasher, RandomState},
    io,
    sync::OnceLock,
    thread,
    time::{Duration, Instant, SystemTime},
};

use rustix::{
    io::retry_on_intr,
    process::{Pid, Signal, WaitOptions, kill_process, waitpid},
};
use serde::{Deserialize, Serialize};

pub(super) use self::{
    census::{Inquiry, list},
    system::{
        clear_own_mark, exit_descriptor, keepers, names, set_mark, spawn_shell, started_before,
    },
};

/// The longest pause between two looks at something that is waited for.
const LONGEST_PAUSE: Duration = Duration::from_millis(20);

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
    /// Whether it carries the mark that was asked about.
    pub(super) marked: bool,
}

/// A random number for one start. Where the system allows, all of its processes inherit it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) struct Mark(pub(super) u64);

impl Mark {
    /// The top two bits of every mark.
    const PREFIX: u64 = 0b01;

    pub(super) fn new() -> Self {
        let random = RandomState::new().hash_one((std::process::id(), SystemTime::now()));
        Self(Self::PREFIX << 62 | random >> 2)
    }
}

impl Process {
    /// The process that has `pid` now.
    pub(super) fn find(pid: i32) -> io::Result<Self> {
        let gone = || io::Error::other(format!("process {pid} ended as it started"));
        Ok(system::row(pid)?.ok_or_else(gone)?.process)
    }

    /// Whether it runs. A zombie does not.
    pub(super) fn is_alive(self) -> io::Result<bool> {
        Ok(system::row(self.pid)?.is_some_and(|row| row.process == self && !row.zombie))
    }

    /// Whether it is proven not to run.
    pub(super) fn is_gone(self) -> bool {
        matches!(self.is_alive(), Ok(false))
    }

    /// Signals it if its number is still its own. Callers look afterwards whether it has gone.
    pub(super) fn signal(self, signal: Signal) {
        if let (Some(pid), Ok(true)) = (self.id(), self.is_alive()) {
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
        let boot = system::boot_id().filter(|boot| !boot.trim().is_empty())?;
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

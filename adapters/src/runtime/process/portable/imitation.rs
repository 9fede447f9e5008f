//! The table of macOS, imitated on Linux for tests. `GC_PORTABLE` is the percentage of readings that fail.

use std::{
    env, fs, io,
    path::PathBuf,
    sync::LazyLock,
    time::{Duration, SystemTime},
};

use rustix::{io::Errno, param::clock_ticks_per_second};

use crate::runtime::process::{
    DELETED, Mark, Process, Row, System,
    linux::{self, Linux},
};

fn fail_sometimes() -> io::Result<()> {
    static PERCENT: LazyLock<u64> =
        LazyLock::new(|| env::var("GC_PORTABLE").ok().and_then(|it| it.parse().ok()).unwrap_or(0));
    if Mark::new().0 % 100 < *PERCENT { Err(Errno::NOMEM.into()) } else { Ok(()) }
}

pub(super) fn boot_id() -> Option<String> {
    Linux.boot_id()
}

pub(super) fn row(pid: i32) -> io::Result<Option<Row>> {
    fail_sometimes().and_then(|()| Linux.row(pid))
}

pub(super) fn rows() -> io::Result<Vec<Row>> {
    fail_sometimes()?;
    linux::pids()?.into_iter().filter_map(|pid| Linux.row(pid).transpose()).collect()
}

pub(super) fn name(pid: i32) -> io::Result<Vec<u8>> {
    Ok(Linux.names(pid)?.pop().unwrap_or_default().into())
}

pub(super) fn arguments(pid: i32) -> io::Result<Vec<Vec<u8>>> {
    fail_sometimes().and_then(|()| linux::arguments(pid))
}

pub(super) fn work_dir(pid: i32) -> Option<PathBuf> {
    linux::work_dir(pid).filter(|dir| !dir.to_string_lossy().ends_with(DELETED))
}

pub(super) fn second_of_start(process: Process) -> Option<SystemTime> {
    let stat = fs::read_to_string("/proc/stat").ok()?;
    let boot: u64 = stat.lines().find_map(|line| line.strip_prefix("btime "))?.parse().ok()?;
    let second = boot + process.started / clock_ticks_per_second();
    Some(SystemTime::UNIX_EPOCH + Duration::from_secs(second))
}

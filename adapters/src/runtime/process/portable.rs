//! The process table on systems without `/proc`. They have no marks and no exit descriptors.

use std::{
    ffi::OsStr,
    fs::File,
    io,
    os::fd::OwnedFd,
    path::{Path, PathBuf},
    process::{Command, Stdio},
    time::{Duration, SystemTime},
};

use rustix::process::Pid;
use sysinfo::{ProcessRefreshKind, ProcessStatus, ProcessesToUpdate, System, UpdateKind};

use super::{Inquiry, Mark, Process, Row};
use crate::runtime::child::detach;

pub(super) fn boot_id() -> Option<String> {
    // The boot time would not do: it moves when the clock is set.
    let sysctl = Command::new("/usr/sbin/sysctl").args(["-n", "kern.bootsessionuuid"]).output();
    String::from_utf8(sysctl.ok()?.stdout).ok()
}

pub(super) fn row(pid: i32) -> io::Result<Option<Row>> {
    Ok(rows(ProcessesToUpdate::Some(&[sysinfo::Pid::from_u32(pid.cast_unsigned())])).pop())
}

pub(super) fn list(inquiries: &[Inquiry]) -> io::Result<Vec<Vec<Row>>> {
    let rows = rows(ProcessesToUpdate::All);
    if rows.is_empty() {
        Err(io::Error::other("the process table is unreadable"))
    } else {
        Ok(vec![rows; inquiries.len()])
    }
}

/// Starts `/bin/sh`, detached, with no environment and no output.
pub(in crate::runtime) fn spawn_shell(arguments: &[&OsStr], input: &File) -> io::Result<Pid> {
    let mut command = Command::new("/bin/sh");
    command.args(arguments).env_clear().stdin(input.try_clone()?);
    Ok(Pid::from_child(&detach(command.stdout(Stdio::null()).stderr(Stdio::null())).spawn()?))
}

fn rows(which: ProcessesToUpdate) -> Vec<Row> {
    let mut system = System::new();
    system.refresh_processes_specifics(which, true, ProcessRefreshKind::nothing().without_tasks());
    let number = |pid: sysinfo::Pid| pid.as_u32().cast_signed();
    let row = |process: &sysinfo::Process| Row {
        process: Process { pid: number(process.pid()), started: process.start_time() },
        parent: process.parent().map_or(0, number),
        session: process.session_id().map_or(0, number),
        zombie: process.status() == ProcessStatus::Zombie,
        marked: false,
    };
    system.processes().values().map(row).collect()
}

/// What a process goes by: its name, and the file names of its program and of a script that it runs.
pub(in crate::runtime) fn names(pid: i32) -> Vec<String> {
    let (mut system, pid) = (System::new(), sysinfo::Pid::from_u32(pid.cast_unsigned()));
    let wanted = ProcessRefreshKind::nothing().without_tasks().with_cmd(UpdateKind::Always);
    system.refresh_processes_specifics(ProcessesToUpdate::Some(&[pid]), true, wanted);
    let Some(process) = system.process(pid) else { return Vec::new() };
    let files = process.cmd().iter().take(2).filter_map(|path| Path::new(path).file_name());
    files.chain([process.name()]).map(|name| name.to_string_lossy().into()).collect()
}

pub(in crate::runtime) fn keepers() -> io::Result<Vec<(Row, Mark, PathBuf)>> {
    Ok(Vec::new())
}

pub(in crate::runtime) fn set_mark(_process: Process, _mark: Mark) {}

pub(in crate::runtime) fn clear_own_mark() {}

/// Whether `process` started before `time`, to the second.
pub(in crate::runtime) fn started_before(process: Process, time: SystemTime) -> bool {
    time.duration_since(SystemTime::UNIX_EPOCH)
        .is_ok_and(|time| Duration::from_secs(process.started) <= time)
}

pub(in crate::runtime) fn exit_descriptor(_pid: Pid) -> Option<OwnedFd> {
    None
}

//! The process table from `/proc`.
//!
//! A mark is kept as the soft `RLIMIT_LOCKS`, which Linux has not enforced since 2.4.25. Unlike
//! parentage, a session or the environment, it survives `setsid`, a double fork and `env -i`.

use std::{
    fs::{self, File},
    io::{self, Read},
    os::fd::OwnedFd,
    path::PathBuf,
    time::SystemTime,
};

use rustix::{
    io::Errno,
    process::{Pid, PidfdFlags, Resource, Rlimit, getrlimit, pidfd_open, prlimit, setrlimit},
};

use super::{Mark, Process, Row};

pub(super) fn boot_id() -> Option<String> {
    fs::read_to_string("/proc/sys/kernel/random/boot_id").ok()
}

pub(super) fn row(pid: i32) -> io::Result<Option<Row>> {
    let Some(stat) = read_stat(pid)? else { return Ok(None) };
    let unreadable = || io::Error::other(format!("/proc/{pid}/stat has an unknown format"));
    parse_stat(pid, &stat).map(Some).ok_or_else(unreadable)
}

fn parse_stat(pid: i32, stat: &str) -> Option<Row> {
    // The program's name comes first, and may itself hold spaces and parentheses.
    let fields: Vec<_> = stat.rsplit_once(") ")?.1.split(' ').collect();
    let field = |number: usize| fields.get(number - 3).copied();
    Some(Row {
        process: Process { pid, started: field(22)?.parse().ok()? },
        parent: field(4)?.parse().ok()?,
        session: field(6)?.parse().ok()?,
        // A main thread that has ended shows as a zombie while the other threads run on.
        zombie: matches!(field(3)?, "Z" | "X") && matches!(field(20)?, "0" | "1"),
        marked: false,
    })
}

/// Every process, except those that carry another mark than `mark`.
pub(in crate::runtime) fn list(mark: Mark) -> io::Result<Vec<Row>> {
    let mut rows = Vec::new();
    for pid in pids()? {
        let carried = mark_of(pid);
        if carried.is_none_or(|carried| carried == mark) {
            rows.extend(row(pid)?.map(|row| Row { marked: carried.is_some(), ..row }));
        }
    }
    Ok(rows)
}

/// Every marked process that leads a session, as keepers do, with its working directory.
pub(in crate::runtime) fn keepers() -> io::Result<Vec<(Row, Mark, PathBuf)>> {
    let mut keepers = Vec::new();
    for pid in pids()? {
        if let Some(mark) = mark_of(pid)
            && let Ok(dir) = fs::read_link(format!("/proc/{pid}/cwd"))
        {
            keepers.extend(row(pid)?.filter(|row| row.session == pid).map(|row| (row, mark, dir)));
        }
    }
    Ok(keepers)
}

fn pids() -> io::Result<Vec<i32>> {
    let pid = |entry: fs::DirEntry| entry.file_name().to_str()?.parse().ok();
    fs::read_dir("/proc")?.filter_map(|entry| entry.map(pid).transpose()).collect()
}

/// What a process goes by: its name, and the file names of its program and of a script that it runs.
pub(in crate::runtime) fn names(pid: i32) -> Vec<String> {
    let read = |file| fs::read(format!("/proc/{pid}/{file}")).unwrap_or_default();
    let (name, line) = (read("comm"), read("cmdline"));
    let files = line.split(|byte| *byte == 0).take(2);
    let files = files.filter_map(|path| path.rsplit(|byte| *byte == b'/').next());
    files.chain([name.trim_ascii_end()]).map(|name| String::from_utf8_lossy(name).into()).collect()
}

/// One system call, since a stop asks it of every process. `rustix` cannot read without setting.
fn mark_of(pid: i32) -> Option<Mark> {
    let (mut soft, mut hard) = (0, 0);
    rlimit::prlimit(pid, rlimit::Resource::LOCKS, None, Some((&mut soft, &mut hard))).ok()?;
    (soft >> 62 == Mark::PREFIX).then_some(Mark(soft))
}

/// A process's `stat` line, or `None` if it is gone or hidden as another user's.
fn read_stat(pid: i32) -> io::Result<Option<String>> {
    let mut bytes = [0; 4096];
    match File::open(format!("/proc/{pid}/stat")).and_then(|mut file| file.read(&mut bytes)) {
        Ok(0) => Ok(None),
        Ok(length) => Ok(bytes.get(..length).map(|text| String::from_utf8_lossy(text).into())),
        Err(error) => match Errno::from_io_error(&error) {
            Some(Errno::NOENT | Errno::SRCH | Errno::ACCESS | Errno::PERM) => Ok(None),
            _ => Err(error),
        },
    }
}

/// Marks `process` and its future children. Where that is refused, parentage and session remain.
pub(in crate::runtime) fn set_mark(process: Process, mark: Mark) {
    if let Some(pid) = process.id() {
        let limit = Rlimit { current: Some(mark.0), ..getrlimit(Resource::Locks) };
        let _ = prlimit(Some(pid), Resource::Locks, limit);
    }
}

/// Keeps what `gc` starts from inside a session, such as a tmux server, out of that session's tree.
pub(in crate::runtime) fn clear_own_mark() {
    let maximum = getrlimit(Resource::Locks).maximum;
    let _ = setrlimit(Resource::Locks, Rlimit { current: maximum, maximum });
}

/// Whether `process` provably started before `time`. Start times here are not on the wall clock.
pub(in crate::runtime) fn started_before(_process: Process, _time: SystemTime) -> bool {
    false
}

/// A descriptor that becomes readable when the process ends.
pub(in crate::runtime) fn exit_descriptor(pid: Pid) -> Option<OwnedFd> {
    pidfd_open(pid, PidfdFlags::empty()).ok()
}

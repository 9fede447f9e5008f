//! The process table from `/proc`.
//!
//! A mark is kept as the soft `RLIMIT_LOCKS`, which Linux has not enforced since 2.4.25. Unlike
//! parentage, a session or the environment, it survives `setsid`, a double fork and `env -i`.

use std::{
    cmp::Ordering,
    collections::{HashMap, HashSet},
    ffi::{CString, OsStr},
    fs::{self, File},
    io::{self, Read},
    os::{
        fd::{AsRawFd, OwnedFd},
        unix::ffi::OsStrExt,
    },
    path::{Path, PathBuf},
    sync::OnceLock,
};

use nix::{
    spawn::{PosixSpawnAttr, PosixSpawnFileActions, PosixSpawnFlags, posix_spawn},
    sys::signal::SigSet,
    unistd::getsid,
};
use rustix::{
    io::Errno,
    process::{Pid, PidfdFlags, Resource, Rlimit, getrlimit, pidfd_open, prlimit, setrlimit},
};

use super::{Inquiry, Mark, Process, Row, System, names_of};
use crate::runtime::child::original_descriptor_limit;

/// How often a reading of the table goes back for new processes, on a machine that never stops forking.
const MAX_CATCH_UPS: usize = 100;

pub(super) struct Linux;

impl System for Linux {
    fn boot_id(&self) -> Option<String> {
        fs::read_to_string("/proc/sys/kernel/random/boot_id").ok()
    }

    fn row(&self, pid: i32) -> io::Result<Option<Row>> {
        row(pid)
    }

    fn list(&self, inquiries: &[Inquiry]) -> io::Result<Vec<Vec<Row>>> {
        list(inquiries)
    }

    fn names(&self, pid: i32) -> io::Result<Vec<String>> {
        Ok(names_of(&read_of(pid, "comm")?, &arguments(pid)?))
    }

    /// They are the marked processes that lead a session.
    fn keepers(&self) -> io::Result<Vec<(Row, Mark, PathBuf)>> {
        let mut keepers = Vec::new();
        for pid in pids()? {
            if let Some(mark) = mark_of(pid)
                && let Some(dir) = work_dir(pid)
            {
                keepers.extend(row(pid)?.filter(|it| it.session == pid).map(|it| (it, mark, dir)));
            }
        }
        Ok(keepers)
    }

    fn spawn(&self, program: &Path, arguments: &[&OsStr], input: &File) -> io::Result<Pid> {
        spawn(program, arguments, input)
    }

    fn set_mark(&self, process: Process, mark: Mark) {
        if let Some(pid) = process.id() {
            let limit = Rlimit { current: Some(mark.0), ..getrlimit(Resource::Locks) };
            let _ = prlimit(Some(pid), Resource::Locks, limit);
        }
    }

    fn set_own_mark(&self, mark: Option<Mark>) {
        let maximum = getrlimit(Resource::Locks).maximum;
        let current = mark.map(|mark| mark.0).or(maximum);
        let _ = setrlimit(Resource::Locks, Rlimit { current, maximum });
    }

    fn exit_descriptor(&self, pid: Pid) -> Option<OwnedFd> {
        pidfd_open(pid, PidfdFlags::empty()).ok()
    }
}

fn row(pid: i32) -> io::Result<Option<Row>> {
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
        stopped: field(3)? == "T",
        marked: false,
    })
}

/// For each inquiry, the processes with its mark, and those with none. The latter cost the most to
/// read, and are left out if nothing could link any of them to it.
fn list(inquiries: &[Inquiry]) -> io::Result<Vec<Vec<Row>>> {
    let mut marked: HashMap<_, _> = inquiries.iter().map(|it| (it.mark, Vec::new())).collect();
    let sessions: HashSet<_> = inquiries.iter().map(|inquiry| inquiry.session).collect();
    let (mut unmarked, mut unread) = (Vec::new(), Vec::new());
    visit_processes(|pid| {
        let session = || getsid(Some(nix::unistd::Pid::from_raw(pid))).map(|it| it.as_raw());
        match mark_of(pid).map(|mark| marked.get_mut(&mark)) {
            Some(Some(rows)) => rows.extend(row(pid)?.map(|row| Row { marked: true, ..row })),
            Some(None) => {}
            None if session().is_ok_and(|it| !sessions.contains(&it)) => unread.push(pid),
            None => unmarked.extend(row(pid)?),
        }
        Ok(())
    })?;
    let is_linked = |row: &Row| !row.zombie && (row.marked || sessions.contains(&row.session));
    if inquiries.iter().any(|inquiry| inquiry.has_strays)
        || marked.values().flatten().chain(&unmarked).any(is_linked)
    {
        for pid in unread {
            unmarked.extend(row(pid)?);
        }
    }
    Ok(inquiries.iter().map(|it| [&marked[&it.mark][..], &unmarked].concat()).collect())
}

/// The standard library would have to fork for this, which in a controller costs more than the rest
/// of a start.
fn spawn(program: &Path, arguments: &[&OsStr], input: &File) -> io::Result<Pid> {
    keep_descriptors_to_ourselves()?;
    let nowhere = File::options().write(true).open("/dev/null")?;
    let mut files = PosixSpawnFileActions::init()?;
    files.add_dup2(input.as_raw_fd(), 0)?;
    files.add_dup2(nowhere.as_raw_fd(), 1)?;
    files.add_dup2(1, 2)?;
    let mut attributes = PosixSpawnAttr::init()?;
    attributes.set_sigdefault(&SigSet::all())?;
    attributes.set_sigmask(&SigSet::empty())?;
    attributes.set_flags(
        PosixSpawnFlags::from_bits_retain(libc::POSIX_SPAWN_SETSID.into())
            | PosixSpawnFlags::POSIX_SPAWN_SETSIGDEF
            | PosixSpawnFlags::POSIX_SPAWN_SETSIGMASK,
    )?;
    let words = [program.as_os_str()].into_iter().chain(arguments.iter().copied());
    let words = words.map(|word| CString::new(word.as_bytes())).collect::<Result<Vec<_>, _>>()?;
    let pid = posix_spawn(program, &files, &attributes, &words, &[] as &[CString])?;
    let pid = Pid::from_raw(pid.as_raw()).ok_or(io::ErrorKind::InvalidData)?;
    // This fails only if the hard limit has been lowered since, and then that one holds.
    let _ = prlimit(Some(pid), Resource::Nofile, original_descriptor_limit());
    Ok(pid)
}

/// Rust opens every descriptor so that no child gets it, but this process may have inherited others.
// No safe call can reach a descriptor that nothing owns.
#[allow(unsafe_code)]
fn keep_descriptors_to_ourselves() -> io::Result<()> {
    static DONE: OnceLock<()> = OnceLock::new();
    if DONE.get().is_none() {
        for entry in fs::read_dir("/proc/self/fd")? {
            if let Some(number @ 3..) = entry?.file_name().to_str().and_then(|it| it.parse().ok()) {
                // SAFETY: this takes no pointer, and only sets a flag if the number is in use.
                unsafe { libc::fcntl(number, libc::F_SETFD, libc::FD_CLOEXEC) };
            }
        }
        let _ = DONE.set(());
    }
    Ok(())
}

/// Visits every process, and then those that were born meanwhile: one that forks and ends between
/// the listing and its visit would otherwise hide its child.
fn visit_processes(mut visit: impl FnMut(i32) -> io::Result<()>) -> io::Result<()> {
    // Threads are numbered too, and a stop must not take its own for members of the session.
    let is_other = |pid: &i32| !Path::new(&format!("/proc/self/task/{pid}")).exists();
    let mut newest = newest_pid()?;
    pids()?.into_iter().try_for_each(&mut visit)?;
    for _ in 0..MAX_CATCH_UPS {
        let earlier = std::mem::replace(&mut newest, newest_pid()?);
        match newest.cmp(&earlier) {
            Ordering::Equal => break,
            Ordering::Greater => {
                (earlier + 1..=newest).filter(is_other).try_for_each(&mut visit)?
            }
            Ordering::Less => pids()?.into_iter().try_for_each(&mut visit)?,
        }
    }
    Ok(())
}

/// The number that the system gave out last. They rise until they wrap around.
fn newest_pid() -> io::Result<i32> {
    let load = fs::read_to_string("/proc/loadavg")?;
    let last = load.split_whitespace().nth(4).and_then(|number| number.parse().ok());
    last.ok_or_else(|| io::Error::other("/proc/loadavg has an unknown format"))
}

pub(super) fn pids() -> io::Result<Vec<i32>> {
    let pid = |entry: fs::DirEntry| entry.file_name().to_str()?.parse().ok();
    fs::read_dir("/proc")?.filter_map(|entry| entry.map(pid).transpose()).collect()
}

pub(super) fn work_dir(pid: i32) -> Option<PathBuf> {
    fs::read_link(format!("/proc/{pid}/cwd")).ok()
}

pub(super) fn arguments(pid: i32) -> io::Result<Vec<Vec<u8>>> {
    let line = read_of(pid, "cmdline")?;
    let line = line.strip_suffix(&[0]).unwrap_or(&line);
    Ok(line.split(|byte| *byte == 0).map(Vec::from).collect())
}

/// One of a process's files. It is empty if the process is gone or hidden.
fn read_of(pid: i32, file: &str) -> io::Result<Vec<u8>> {
    Ok(unless_absent(fs::read(format!("/proc/{pid}/{file}")))?.unwrap_or_default())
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
    let read = File::open(format!("/proc/{pid}/stat")).and_then(|mut file| file.read(&mut bytes));
    let text = unless_absent(read)?.filter(|length| *length > 0).and_then(|it| bytes.get(..it));
    Ok(text.map(|text| String::from_utf8_lossy(text).into()))
}

fn unless_absent<T>(read: io::Result<T>) -> io::Result<Option<T>> {
    read.map(Some).or_else(|error| match Errno::from_io_error(&error) {
        Some(Errno::NOENT | Errno::SRCH | Errno::ACCESS | Errno::PERM) => Ok(None),
        _ => Err(error),
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::system::fuzz::fuzz;

    /// A program chooses its own name.
    #[test]
    fn fuzz_process_names() {
        fuzz(2000, &["a) Z 1 (b) ) 2"], |name| {
            let row =
                parse_stat(7, &format!("7 ({name}) S 4 5 6 {}22 0", "1 ".repeat(15))).unwrap();
            assert_eq!(
                (row.parent, row.session, row.process.started, row.zombie),
                (4, 6, 22, false)
            );
            true
        });
    }
}

//! Children that take nothing from this process, and running one within bounds.

use std::{
    io::{self, Read},
    os::{fd::AsFd, unix::process::CommandExt},
    process::{Child, Command, Output, Stdio},
    sync::{
        OnceLock,
        atomic::{AtomicBool, Ordering},
    },
    time::{Duration, Instant},
};

use rustix::{
    event::{PollFd, PollFlags, Timespec, poll},
    io::{Errno, ioctl_fionread},
    process::{
        Pid, Resource, Rlimit, Signal, WaitId, WaitIdOptions, getrlimit, kill_process_group,
        setrlimit, setsid, test_kill_process_group, waitid,
    },
};

use super::process::{self, Mark, wait_until};
use crate::system::slots::Slots;

/// How much of the end of standard error is kept.
const STDERR_BYTES: usize = 4096;
/// How soon a cancellation or a deadline is noticed.
const TICK: Timespec = Timespec { tv_sec: 0, tv_nsec: 20_000_000 };
/// How long a child that is given up gets to clean up after SIGTERM.
const GRACE: Duration = Duration::from_secs(3);
/// The highest signal number on any supported system.
const LAST_SIGNAL: i32 = 64;
/// Where descriptors are closed one by one, those above this are left.
const LAST_DESCRIPTOR: u64 = 65_536;

/// The descriptor limit as this process received it, before [`super::exits`] raised it.
pub(super) fn original_descriptor_limit() -> Rlimit {
    static LIMIT: OnceLock<Rlimit> = OnceLock::new();
    *LIMIT.get_or_init(|| getrlimit(Resource::Nofile))
}

/// Slots for something that takes a few descriptors at a time. They may use up about one in
/// `share` of all that this process can have, so that many at once wait and do not fail.
pub(crate) fn descriptor_slots(share: u64) -> Slots {
    let maximum = original_descriptor_limit().maximum;
    // If this is refused, the limit stays as it is.
    let _ = setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum });
    Slots::new((getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX) / share).max(2))
}

/// Gives the child its own session and process group, default signal handling, no descriptor but
/// the standard three, and `mark` in place of ours.
// The standard library offers none of this without `pre_exec`.
#[allow(unsafe_code)]
pub(super) fn detach(command: &mut Command, mark: Option<Mark>) -> &mut Command {
    let (limit, system) = (original_descriptor_limit(), process::system());
    let descriptors = limit.current.unwrap_or(LAST_DESCRIPTOR).min(LAST_DESCRIPTOR) as i32;
    // SAFETY: between fork and exec the closure makes only system calls: it takes no lock and does
    // not allocate. Its one pointer is to a local that `sigemptyset` initializes.
    unsafe {
        command.pre_exec(move || {
            setsid()?;
            system.set_own_mark(mark);
            // This fails only if the hard limit has been lowered since, and then that one holds.
            let _ = setrlimit(Resource::Nofile, limit);
            for signal in 1..=LAST_SIGNAL {
                libc::signal(signal, libc::SIG_DFL);
            }
            let mut none = std::mem::MaybeUninit::uninit();
            libc::sigemptyset(none.as_mut_ptr());
            libc::sigprocmask(libc::SIG_SETMASK, none.as_ptr(), std::ptr::null_mut());
            // Closing on exec, not now, spares the pipe that reports a failed exec.
            #[cfg(target_os = "linux")]
            if libc::syscall(libc::SYS_close_range, 3, u32::MAX, libc::CLOSE_RANGE_CLOEXEC) == 0 {
                return Ok(());
            }
            for descriptor in 3..descriptors {
                libc::fcntl(descriptor, libc::F_SETFD, libc::FD_CLOEXEC);
            }
            Ok(())
        })
    }
}

/// When to give up on a child.
pub(crate) struct Bounds<'a> {
    pub(crate) time: Duration,
    pub(crate) stdout_bytes: usize,
    pub(crate) cancel: &'a AtomicBool,
    pub(crate) leftovers: Leftovers,
}

/// What becomes of the processes that a child leaves behind when it exits. Those that carry the
/// mark end [with the city](super::leftovers).
#[derive(Clone, Copy)]
pub(crate) enum Leftovers {
    Stay(Option<Mark>),
    /// Those in its process group are killed at once.
    End(Option<Mark>),
}

/// Why a child did not run to its end.
#[derive(Debug)]
pub(crate) enum Cut {
    Io(io::Error),
    TimedOut,
    Overflowed,
    Cancelled,
}

impl<E: Into<io::Error>> From<E> for Cut {
    fn from(error: E) -> Self {
        Self::Io(error.into())
    }
}

/// Runs `command`, detached and with no input, until it exits: children that still hold its pipes
/// are not waited for. Past a bound, its process group is asked to end, and then killed.
pub(crate) fn capture(command: &mut Command, bounds: &Bounds) -> Result<Output, Cut> {
    capture_fed(command, Stdio::null(), bounds)
}

/// The same, with this input.
pub(crate) fn capture_fed(
    command: &mut Command,
    input: Stdio,
    bounds: &Bounds,
) -> Result<Output, Cut> {
    if bounds.cancel.load(Ordering::Relaxed) {
        return Err(Cut::Cancelled);
    }
    command.stdin(input).stdout(Stdio::piped()).stderr(Stdio::piped());
    let (Leftovers::Stay(mark) | Leftovers::End(mark)) = bounds.leftovers;
    let mut child = detach(command, mark).spawn()?;
    let collected = collect(&mut child, bounds);
    // The group's number stays its own while the child is not reaped, or has company.
    let group = Pid::from_child(&child);
    if collected.is_err() {
        [Signal::TERM, Signal::CONT].into_iter().for_each(|it| _ = kill_process_group(group, it));
        let has_ended = wait_until(GRACE, || {
            // A trap may print, and must not be held up or hit by a closed pipe.
            let _ = read_waiting(&mut child.stdout, &mut Vec::new());
            let _ = read_waiting(&mut child.stderr, &mut Vec::new());
            matches!(child.try_wait(), Ok(Some(_))) && test_kill_process_group(group).is_err()
        });
        if !has_ended {
            let _ = kill_process_group(group, Signal::KILL);
        }
    } else if matches!(bounds.leftovers, Leftovers::End(_)) {
        let _ = kill_process_group(group, Signal::KILL);
    }
    let status = child.wait()?;
    collected.map(|(stdout, stderr)| Output { status, stdout, stderr })
}

fn collect(child: &mut Child, bounds: &Bounds) -> Result<(Vec<u8>, Vec<u8>), Cut> {
    let began = Instant::now();
    let pid = Pid::from_child(child);
    let exit = process::system().exit_descriptor(pid);
    let (mut stdout, mut stderr) = (Vec::new(), Vec::new());
    loop {
        let unreaped = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
        let exited = waitid(WaitId::Pid(pid), unreaped)?.is_some();
        read_waiting(&mut child.stdout, &mut stdout)?;
        read_waiting(&mut child.stderr, &mut stderr)?;
        stderr.drain(..stderr.len().saturating_sub(STDERR_BYTES));
        if stdout.len() > bounds.stdout_bytes {
            return Err(Cut::Overflowed);
        } else if exited {
            return Ok((stdout, stderr));
        } else if bounds.cancel.load(Ordering::Relaxed) {
            return Err(Cut::Cancelled);
        } else if began.elapsed() >= bounds.time {
            return Err(Cut::TimedOut);
        }
        let sources = [
            child.stdout.as_ref().map(AsFd::as_fd),
            child.stderr.as_ref().map(AsFd::as_fd),
            exit.as_ref().map(AsFd::as_fd),
        ];
        let mut sources: Vec<_> =
            sources.iter().flatten().map(|source| PollFd::new(source, PollFlags::IN)).collect();
        match poll(&mut sources, Some(&TICK)) {
            Ok(_) | Err(Errno::INTR) => {}
            Err(error) => return Err(error.into()),
        }
    }
}

/// Reads what the pipe holds now, and drops the pipe once it has ended.
fn read_waiting(slot: &mut Option<impl Read + AsFd>, bytes: &mut Vec<u8>) -> io::Result<()> {
    let Some(pipe) = slot else { return Ok(()) };
    let now = Timespec::default();
    if rustix::io::retry_on_intr(|| poll(&mut [PollFd::new(pipe, PollFlags::IN)], Some(&now)))? > 0
    {
        match ioctl_fionread(&*pipe)? {
            0 => *slot = None,
            waiting => drop(pipe.take(waiting).read_to_end(bytes)?),
        }
    }
    Ok(())
}

/// The last `count` lines of `text`, without the blank space that follows them.
pub(crate) fn last_lines(text: &str, count: usize) -> String {
    let mut lines: Vec<_> = text.trim_end().lines().rev().take(count).collect();
    lines.reverse();
    lines.join("\n")
}

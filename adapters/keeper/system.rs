//! The few system calls that the standard library lacks.

#![allow(unsafe_code)]

use std::{
    ffi::{c_int, c_short, c_ulong, c_void},
    io::{self, PipeReader},
    os::{
        fd::{AsRawFd, IntoRawFd},
        unix::process::ExitStatusExt,
    },
    process::{self, ExitStatus},
    sync::atomic::{AtomicI32, AtomicU32, Ordering::Relaxed},
};

use crate::protocol::{CHILD_CHANGED, HANGUP, OUTLASTED};

const POLLIN: c_short = 1;
const WNOHANG: c_int = 1;

#[repr(C)]
struct PollFd {
    descriptor: c_int,
    wanted: c_short,
    found: c_short,
}

unsafe extern "C" {
    fn fork() -> c_int;
    fn poll(sources: *mut PollFd, count: c_ulong, milliseconds: c_int) -> c_int;
    fn signal(number: c_int, handler: extern "C" fn(c_int)) -> usize;
    fn waitpid(pid: c_int, status: *mut c_int, options: c_int) -> c_int;
    fn write(descriptor: c_int, bytes: *const c_void, count: usize) -> isize;
    safe fn _exit(status: c_int) -> !;
}

/// The process that outlasts signals. A child has its handlers too, until it has become the command.
static SURVIVOR: AtomicU32 = AtomicU32::new(0);
static BELL: AtomicI32 = AtomicI32::new(-1);

extern "C" fn on_signal(number: c_int) {
    if process::id() != SURVIVOR.load(Relaxed) {
        _exit(128 + number);
    } else if number == CHILD_CHANGED {
        // SAFETY: it reads one byte of a live value, and may be called in a handler.
        unsafe { write(BELL.load(Relaxed), [0u8].as_ptr().cast(), 1) };
    }
}

/// Has this process outlast the signals that are meant for its command. Handlers end with an exec,
/// whereas a signal that is ignored would stay so. The pipe gets a byte when a child has changed.
pub(crate) fn handle_signals(has_terminal: bool) -> io::Result<PipeReader> {
    let (ear, bell) = io::pipe()?;
    BELL.store(bell.into_raw_fd(), Relaxed);
    become_survivor();
    for number in
        OUTLASTED.into_iter().chain([CHILD_CHANGED]).chain((!has_terminal).then_some(HANGUP))
    {
        // SAFETY: the handler makes only calls that are safe in one.
        unsafe { signal(number, on_signal) };
    }
    Ok(ear)
}

pub(crate) fn become_survivor() {
    SURVIVOR.store(process::id(), Relaxed);
}

/// Forks. The parent gets the child's number, and the child `None`.
pub(crate) fn split() -> io::Result<Option<i32>> {
    // SAFETY: this program has one thread, so no lock is held by another.
    match unsafe { fork() } {
        ..0 => Err(io::Error::last_os_error()),
        0 => Ok(None),
        child => Ok(Some(child)),
    }
}

/// How `child` has ended, if it has.
pub(crate) fn status_of(child: i32) -> Option<ExitStatus> {
    let mut status = 0;
    // SAFETY: it writes one integer, to a local.
    (unsafe { waitpid(child, &raw mut status, WNOHANG) } == child)
        .then(|| ExitStatus::from_raw(status))
}

/// Which of these can be read without waiting. With `waits`, it returns once one can, or on a signal.
pub(crate) fn readable<const N: usize>(pipes: [Option<&PipeReader>; N], waits: bool) -> [bool; N] {
    // A negative number is passed over.
    let source = |pipe: Option<&PipeReader>| PollFd {
        descriptor: pipe.map_or(-1, AsRawFd::as_raw_fd),
        wanted: POLLIN,
        found: 0,
    };
    let mut sources = pipes.map(source);
    // SAFETY: the pointer and the count are those of a local array.
    unsafe { poll(sources.as_mut_ptr(), N as c_ulong, if waits { -1 } else { 0 }) };
    sources.map(|source| source.found != 0)
}

//! Processes and signals.

use core::{convert::Infallible, ffi::CStr};

use super::{
    files::{File, O_CLOEXEC, STDERR, STDOUT},
    kernel::{Call, Error, allocate, call},
};
use crate::protocol::{CHILD_CHANGED, HANGUP, OUTLASTED};

/// The size of a `signalfd_siginfo`.
pub(crate) const RING: usize = 128;

const SIGPIPE: i32 = 13;
const SIG_SETMASK: usize = 2;
const WNOHANG: usize = 1;

/// A bit for each signal.
type Signals = u64;

fn bit(signal: i32) -> Signals {
    1 << (signal - 1)
}

/// Blocks the signals. One that reaches the child before its exec ends it when `become_shell` lifts the block.
pub(crate) fn outlast_signals(has_terminal: bool) -> Result<File, Error> {
    let signals =
        OUTLASTED.into_iter().chain([CHILD_CHANGED]).chain((!has_terminal).then_some(HANGUP));
    block_only(signals.clone().map(bit).sum())?;
    // A signal that was ignored would stay so for the command, and SIGCHLD would lose its status.
    let default_action = [0usize; 4];
    for signal in signals.chain([SIGPIPE]) {
        let arguments =
            [signal as usize, default_action.as_ptr() as usize, 0, size_of::<Signals>()];
        // SAFETY: the kernel's `sigaction` has four words, and zeros in them mean the default.
        unsafe { call(Call::RtSigaction, arguments) }?;
    }
    let (heard, new) = (bit(CHILD_CHANGED), usize::MAX);
    let arguments = [new, &raw const heard as usize, size_of::<Signals>(), O_CLOEXEC];
    // SAFETY: it reads one set, of the size that it is told.
    unsafe { call(Call::Signalfd4, arguments) }.map(File)
}

/// A child inherits what is blocked, so there is nothing to do.
pub(crate) fn go_on_outlasting() {}

fn block_only(signals: Signals) -> Result<(), Error> {
    let arguments = [SIG_SETMASK, &raw const signals as usize, 0, size_of::<Signals>()];
    // SAFETY: it reads one set, of the size that it is told.
    unsafe { call(Call::RtSigprocmask, arguments) }.map(drop)
}

pub(crate) fn split() -> Result<Option<i32>, Error> {
    // SAFETY: this program has one thread, and no lock.
    let child = unsafe { call(Call::Fork, []) }?;
    Ok((child != 0).then_some(child as i32))
}

pub(crate) fn become_shell(
    line: &CStr,
    environment: impl Iterator<Item = &'static CStr> + Clone,
    output: Option<&File>,
) -> Result<Infallible, Error> {
    let address = |text: &CStr| text.as_ptr() as usize;
    let shell = address(c"/bin/sh");
    let arguments = [shell, address(c"-c"), address(line), 0];
    let entries = allocate::<usize>(environment.clone().count() + 1)?;
    for (place, entry) in entries.iter_mut().zip(environment) {
        *place = address(entry);
    }
    if let Some(output) = output {
        for standard in [STDOUT, STDERR] {
            // SAFETY: it takes no pointer, and no `File` owns a standard descriptor.
            unsafe { call(Call::Dup2, [output.0, standard]) }?;
        }
    }
    block_only(0)?;
    // SAFETY: both lists hold C strings, and end with a null.
    unsafe { call(Call::Execve, [shell, arguments.as_ptr() as usize, entries.as_ptr() as usize]) }?;
    unreachable!("it returns only if it fails")
}

pub(crate) fn status_of(child: i32) -> Option<i32> {
    let mut status = 0i32;
    // SAFETY: it writes one integer, to a local.
    let ended = unsafe { call(Call::Wait4, [child as usize, &raw mut status as usize, WNOHANG]) };
    // The low seven bits are the signal that ended it, if one did, and the next byte is its code.
    ended.is_ok_and(|ended| ended != 0).then_some(match status & 0x7f {
        0 => status >> 8 & 0xff,
        signal => 128 + signal,
    })
}

pub(crate) fn exit(status: i32) -> ! {
    loop {
        // SAFETY: it takes no pointer.
        let _ = unsafe { call(Call::ExitGroup, [status as usize]) };
    }
}

//! System calls, their errors, and memory. The numbers are those of the kernel's headers for x86-64.

use core::{arch::asm, fmt, ptr, slice};

/// The numbers of `asm/unistd_64.h`.
#[derive(Clone, Copy)]
pub(super) enum Call {
    Read = 0,
    Write = 1,
    Open = 2,
    Close = 3,
    Poll = 7,
    Lseek = 8,
    Mmap = 9,
    RtSigaction = 13,
    RtSigprocmask = 14,
    Access = 21,
    Dup2 = 33,
    Fork = 57,
    Execve = 59,
    Wait4 = 61,
    Chdir = 80,
    Rename = 82,
    ExitGroup = 231,
    Signalfd4 = 289,
    Pipe2 = 293,
}

/// Makes a call. No signal has a handler in this program, so none interrupts one.
///
/// # Safety
///
/// The arguments are what the call's manual page demands, with each pointer as its address.
pub(super) unsafe fn call<const N: usize>(
    number: Call,
    arguments: [usize; N],
) -> Result<usize, Error> {
    let argument = |at: usize| arguments.get(at).copied().unwrap_or(0);
    let outcome: isize;
    // SAFETY: these are the registers that syscall(2) names, and the caller vouches for the rest.
    unsafe {
        asm!(
            "syscall",
            inlateout("rax") number as isize => outcome,
            in("rdi") argument(0), in("rsi") argument(1), in("rdx") argument(2),
            in("r10") argument(3), in("r8") argument(4), in("r9") argument(5),
            lateout("rcx") _, lateout("r11") _,
            options(nostack),
        );
    }
    usize::try_from(outcome).map_err(|_| Error(outcome.unsigned_abs()))
}

/// An `errno`.
pub(crate) struct Error(usize);

pub(super) const IO_FAILED: Error = Error(5);
pub(super) const NAME_TOO_LONG: Error = Error(36);

pub(crate) fn invalid_data() -> Error {
    Error(22)
}

impl fmt::Display for Error {
    /// It has the C library's words for what can keep a command from starting.
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let words = match self.0 {
            1 => "Operation not permitted",
            2 => "No such file or directory",
            5 => "Input/output error",
            7 => "Argument list too long",
            11 => "Resource temporarily unavailable",
            12 => "Cannot allocate memory",
            13 => "Permission denied",
            20 => "Not a directory",
            22 => "Invalid argument",
            23 | 24 => "Too many open files",
            28 => "No space left on device",
            30 => "Read-only file system",
            36 => "File name too long",
            _ => "The system refused",
        };
        write!(out, "{words} (os error {})", self.0)
    }
}

/// A type of which all zeros are a value.
pub(super) trait Number {}
impl Number for u8 {}
impl Number for usize {}

/// So many zeros, which are never given back.
pub(super) fn allocate<T: Number>(count: usize) -> Result<&'static mut [T], Error> {
    const READ_AND_WRITE: usize = 0x1 | 0x2;
    const PRIVATE_AND_ANONYMOUS: usize = 0x02 | 0x20;
    // The kernel refuses a length of nothing, as it does one that has saturated.
    let length = count.saturating_mul(size_of::<T>()).max(1);
    // SAFETY: the mapping is new, so nothing else refers to it. It is aligned, zeroed and long enough.
    unsafe {
        let no_file = usize::MAX;
        let start = call(Call::Mmap, [0, length, READ_AND_WRITE, PRIVATE_AND_ANONYMOUS, no_file])?;
        Ok(slice::from_raw_parts_mut(ptr::with_exposed_provenance_mut(start), count))
    }
}

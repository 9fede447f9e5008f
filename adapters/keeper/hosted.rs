//! The keeper's system, on the standard library and the few C functions that it lacks.

#![allow(unsafe_code)]

use std::{
    convert::Infallible,
    env,
    ffi::{CStr, OsStr, c_int, c_short, c_ulong, c_void},
    fs,
    io::{self, ErrorKind, Read, Write},
    os::{
        fd::{AsRawFd, IntoRawFd, OwnedFd},
        unix::{
            ffi::OsStrExt,
            fs::OpenOptionsExt,
            process::{CommandExt, ExitStatusExt},
        },
    },
    path::Path,
    process::{self, Command, ExitStatus},
    sync::atomic::{AtomicI32, AtomicU32, Ordering::Relaxed},
    vec::Vec,
};
pub(crate) use std::{io::Error, process::exit};

use crate::{
    Purpose,
    protocol::{CHILD_CHANGED, HANGUP, OUTLASTED},
};

/// How much to read from the bell when it has rung.
pub(crate) const RING: usize = 64;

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

pub(crate) fn invalid_data() -> Error {
    ErrorKind::InvalidData.into()
}

/// An open file or pipe, which the command does not inherit.
pub(crate) struct File(fs::File);

impl File {
    pub(crate) fn open(name: &str, purpose: Purpose) -> Result<Self, Error> {
        let mut options = fs::File::options();
        match purpose {
            Purpose::Read => options.read(true),
            Purpose::ReadAndWrite => options.read(true).write(true),
            Purpose::Append => options.append(true).create(true).mode(0o600),
            Purpose::Erase => options.write(true).truncate(true),
        };
        options.open(name).map(Self)
    }

    /// A signal does not interrupt it.
    pub(crate) fn read(&self, buffer: &mut [u8]) -> Result<usize, Error> {
        loop {
            match (&self.0).read(buffer) {
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                outcome => return outcome,
            }
        }
    }

    pub(crate) fn read_whole(&self) -> Result<&'static [u8], Error> {
        let mut bytes = Vec::new();
        (&self.0).read_to_end(&mut bytes)?;
        Ok(bytes.leak())
    }

    pub(crate) fn write_all(&self, bytes: &[u8]) -> Result<(), Error> {
        (&self.0).write_all(bytes)
    }

    pub(crate) fn length(&self) -> Result<u64, Error> {
        Ok(self.0.metadata()?.len())
    }
}

/// The end to read, and the end to write.
pub(crate) fn pipe() -> Result<(File, File), Error> {
    let (reader, writer) = io::pipe()?;
    Ok((File(OwnedFd::from(reader).into()), File(OwnedFd::from(writer).into())))
}

pub(crate) fn write_error(bytes: &[u8]) -> Result<(), Error> {
    io::stderr().write_all(bytes)
}

pub(crate) fn enter(dir: &CStr) -> Result<(), Error> {
    env::set_current_dir(OsStr::from_bytes(dir.to_bytes()))
}

pub(crate) fn exists(name: &str) -> bool {
    Path::new(name).exists()
}

pub(crate) fn rename(from: &str, to: &str) -> Result<(), Error> {
    fs::rename(from, to)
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

/// Has this process outlast the signals that are meant for its command, and gives a *bell* that can be
/// read when a child has changed. Handlers end with an exec, whereas an ignored signal would stay so.
pub(crate) fn outlast_signals(has_terminal: bool) -> Result<File, Error> {
    let (ear, bell) = pipe()?;
    BELL.store(bell.0.into_raw_fd(), Relaxed);
    go_on_outlasting();
    for number in
        OUTLASTED.into_iter().chain([CHILD_CHANGED]).chain((!has_terminal).then_some(HANGUP))
    {
        // SAFETY: the handler makes only calls that are safe in one.
        unsafe { signal(number, on_signal) };
    }
    Ok(ear)
}

/// Has a child outlast the signals that its parent does.
pub(crate) fn go_on_outlasting() {
    SURVIVOR.store(process::id(), Relaxed);
}

/// Forks. The parent gets the child's number, and the child `None`.
pub(crate) fn split() -> Result<Option<i32>, Error> {
    // SAFETY: this program has one thread, so no lock is held by another.
    match unsafe { fork() } {
        ..0 => Err(Error::last_os_error()),
        0 => Ok(None),
        child => Ok(Some(child)),
    }
}

/// Becomes `sh -c line`, with only these `NAME=VALUE`, among which no name comes twice. It prints to
/// `output`, if there is one.
pub(crate) fn become_shell(
    line: &CStr,
    environment: impl Iterator<Item = &'static CStr> + Clone,
    output: Option<&File>,
) -> Result<Infallible, Error> {
    let mut command = Command::new("/bin/sh");
    command.arg("-c").arg(OsStr::from_bytes(line.to_bytes())).env_clear();
    for entry in environment {
        let mut parts = entry.to_bytes().splitn(2, |byte| *byte == b'=').map(OsStr::from_bytes);
        command.envs(parts.next().zip(parts.next()));
    }
    if let Some(File(output)) = output {
        command.stdout(output.try_clone()?).stderr(output.try_clone()?);
    }
    Err(command.exec())
}

/// The status of `child` as a shell would give it, if it has ended.
pub(crate) fn status_of(child: i32) -> Option<i32> {
    let mut status = 0;
    // SAFETY: it writes one integer, to a local.
    let has_ended = unsafe { waitpid(child, &raw mut status, WNOHANG) } == child;
    let status = ExitStatus::from_raw(status);
    has_ended.then(|| status.code().unwrap_or(128 + status.signal().unwrap_or(0)))
}

/// Which of these can be read without waiting. With `waits`, it returns once one can, or on a signal.
pub(crate) fn readable<const N: usize>(files: [Option<&File>; N], waits: bool) -> [bool; N] {
    // A negative number is passed over.
    let source = |file: Option<&File>| PollFd {
        descriptor: file.map_or(-1, |file| file.0.as_raw_fd()),
        wanted: POLLIN,
        found: 0,
    };
    let mut sources = files.map(source);
    // SAFETY: the pointer and the count are those of a local array.
    unsafe { poll(sources.as_mut_ptr(), N as c_ulong, if waits { -1 } else { 0 }) };
    sources.map(|source| source.found != 0)
}

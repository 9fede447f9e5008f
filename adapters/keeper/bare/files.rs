//! Files and pipes.

use core::ffi::CStr;

use super::kernel::{Call, Error, IO_FAILED, NAME_TOO_LONG, allocate, call};
use crate::{Purpose, text::Line};

const O_RDONLY: usize = 0;
const O_WRONLY: usize = 0o1;
const O_RDWR: usize = 0o2;
const O_CREAT: usize = 0o100;
const O_TRUNC: usize = 0o1000;
const O_APPEND: usize = 0o2000;
pub(super) const O_CLOEXEC: usize = 0o2000000;
const SEEK_SET: usize = 0;
const SEEK_END: usize = 2;
const POLLIN: i16 = 1;

pub(super) const STDOUT: usize = 1;
pub(super) const STDERR: usize = 2;

/// It owns its descriptor.
pub(crate) struct File(pub(super) usize);

impl File {
    pub(crate) fn open(name: &str, purpose: Purpose) -> Result<Self, Error> {
        let flags = match purpose {
            Purpose::Read => O_RDONLY,
            Purpose::ReadAndWrite => O_RDWR,
            Purpose::Append => O_WRONLY | O_APPEND | O_CREAT,
            Purpose::Erase => O_WRONLY | O_TRUNC,
        };
        let name = with_nul(name)?;
        // SAFETY: the name is a C string.
        unsafe { call(Call::Open, [name.bytes().as_ptr() as usize, flags | O_CLOEXEC, 0o600]) }
            .map(Self)
    }

    pub(crate) fn read(&self, buffer: &mut [u8]) -> Result<usize, Error> {
        // SAFETY: it writes no more than the buffer holds.
        unsafe { call(Call::Read, [self.0, buffer.as_mut_ptr() as usize, buffer.len()]) }
    }

    pub(crate) fn read_whole(&self) -> Result<&'static [u8], Error> {
        let bytes = allocate(self.seek(SEEK_END)?)?;
        self.seek(SEEK_SET)?;
        let mut filled = 0;
        while let length @ 1.. = self.read(&mut bytes[filled..])? {
            filled += length;
        }
        Ok(&bytes[..filled])
    }

    pub(crate) fn write_all(&self, bytes: &[u8]) -> Result<(), Error> {
        write_all(self.0, bytes)
    }

    pub(crate) fn length(&self) -> Result<u64, Error> {
        Ok(self.seek(SEEK_END)? as u64)
    }

    fn seek(&self, whence: usize) -> Result<usize, Error> {
        // SAFETY: it takes no pointer.
        unsafe { call(Call::Lseek, [self.0, 0, whence]) }
    }
}

impl Drop for File {
    fn drop(&mut self) {
        // SAFETY: nothing else has this descriptor.
        let _ = unsafe { call(Call::Close, [self.0]) };
    }
}

pub(crate) fn pipe() -> Result<(File, File), Error> {
    let mut ends = [0u32; 2];
    // SAFETY: it writes two integers of this size.
    unsafe { call(Call::Pipe2, [ends.as_mut_ptr() as usize, O_CLOEXEC]) }?;
    Ok(ends.map(|end| File(end as usize)).into())
}

pub(crate) fn write_error(bytes: &[u8]) -> Result<(), Error> {
    write_all(STDERR, bytes)
}

fn write_all(descriptor: usize, mut bytes: &[u8]) -> Result<(), Error> {
    while !bytes.is_empty() {
        // SAFETY: it reads no more than the slice holds.
        match unsafe { call(Call::Write, [descriptor, bytes.as_ptr() as usize, bytes.len()]) }? {
            0 => return Err(IO_FAILED),
            written => bytes = &bytes[written..],
        }
    }
    Ok(())
}

pub(crate) fn enter(dir: &CStr) -> Result<(), Error> {
    // SAFETY: the path is a C string.
    unsafe { call(Call::Chdir, [dir.as_ptr() as usize]) }.map(drop)
}

pub(crate) fn exists(name: &str) -> bool {
    // SAFETY: the name is a C string.
    let look = |name: Line| unsafe { call(Call::Access, [name.bytes().as_ptr() as usize]) };
    with_nul(name).and_then(look).is_ok()
}

pub(crate) fn rename(from: &str, to: &str) -> Result<(), Error> {
    let names = [with_nul(from)?, with_nul(to)?];
    // SAFETY: both names are C strings.
    unsafe { call(Call::Rename, names.each_ref().map(|name| name.bytes().as_ptr() as usize)) }
        .map(drop)
}

fn with_nul(name: &str) -> Result<Line, Error> {
    let line = Line::of(format_args!("{name}\0"));
    if line.bytes().ends_with(&[0]) { Ok(line) } else { Err(NAME_TOO_LONG) }
}

pub(crate) fn readable<const N: usize>(files: [Option<&File>; N], waits: bool) -> [bool; N] {
    #[repr(C)]
    struct PollFd {
        descriptor: i32,
        wanted: i16,
        found: i16,
    }
    // A negative number is passed over.
    let source = |file: Option<&File>| PollFd {
        descriptor: file.map_or(-1, |file| file.0 as i32),
        wanted: POLLIN,
        found: 0,
    };
    let mut sources = files.map(source);
    let milliseconds: isize = if waits { -1 } else { 0 };
    // SAFETY: the pointer and the count are those of a local array.
    let _ = unsafe { call(Call::Poll, [sources.as_mut_ptr() as usize, N, milliseconds as usize]) };
    sources.map(|source| source.found != 0)
}

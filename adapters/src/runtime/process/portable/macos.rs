//! The process table of macOS. Each question is about one process, and only `ESRCH` means that it is gone.

// The `libproc` crate needs a Mac to be built, and tells no error number from another.
#![allow(unsafe_code)]

use std::{
    ffi::{CStr, OsStr, c_char, c_int},
    io,
    mem::MaybeUninit,
    os::unix::ffi::OsStrExt,
    path::PathBuf,
    ptr,
    time::{Duration, SystemTime},
};

use rustix::process::geteuid;

use crate::runtime::process::{Process, Row};

/// With this argument, `proc_pidinfo` also finds a process that has ended and is not reaped yet.
const WITH_ZOMBIES: u64 = 1;
/// The most that arguments and environment can be together.
const ARGUMENT_BYTES: usize = 1 << 20;

/// What `proc_pidinfo` has of `pid`.
///
/// # Safety
///
/// `T` must be the plain struct of this flavor.
unsafe fn info<T>(pid: i32, flavor: c_int) -> io::Result<Option<T>> {
    let (mut info, size) = (MaybeUninit::<T>::zeroed(), size_of::<T>() as c_int);
    // SAFETY: it writes at most `size` bytes to a local of that size, for which any bytes will do.
    unsafe {
        if libc::proc_pidinfo(pid, flavor, WITH_ZOMBIES, info.as_mut_ptr().cast(), size) == size {
            return Ok(Some(info.assume_init()));
        }
    }
    let error = io::Error::last_os_error();
    if error.raw_os_error() == Some(libc::ESRCH) { Ok(None) } else { Err(error) }
}

/// The details of a process, unless it is another user's. A refusal for any other cause is an error.
fn details(pid: i32) -> io::Result<Option<libc::proc_bsdinfo>> {
    // SAFETY: the struct is that of the flavor.
    match unsafe { info(pid, libc::PROC_PIDTBSDINFO) } {
        Err(error) if error.raw_os_error() == Some(libc::EPERM) => {
            // SAFETY: likewise. Anyone may ask for this one.
            let short =
                unsafe { info::<libc::proc_bsdshortinfo>(pid, libc::PROC_PIDT_SHORTBSDINFO) };
            if short?.is_some_and(|it| it.pbsi_uid == geteuid().as_raw()) {
                Err(error)
            } else {
                Ok(None)
            }
        }
        other => other,
    }
}

fn text(letters: &[c_char]) -> Vec<u8> {
    letters.iter().map(|letter| letter.cast_unsigned()).take_while(|byte| *byte != 0).collect()
}

/// The boot time would not do: it moves when the clock is set.
pub(super) fn boot_id() -> Option<String> {
    let (mut bytes, mut length) = ([0u8; 64], 64);
    let (name, place) = (c"kern.bootsessionuuid".as_ptr(), bytes.as_mut_ptr().cast());
    // SAFETY: it writes at most `length` bytes to a local of that size.
    let status = unsafe { libc::sysctlbyname(name, place, &raw mut length, ptr::null_mut(), 0) };
    Some(CStr::from_bytes_until_nul(&bytes).ok().filter(|_| status == 0)?.to_str().ok()?.into())
}

pub(super) fn row(pid: i32) -> io::Result<Option<Row>> {
    Ok(details(pid)?.map(|details| Row {
        process: Process { pid, started: details.pbi_start_tvsec },
        parent: details.pbi_ppid.cast_signed(),
        // SAFETY: it takes no pointer. A process that has ended has no session, and gives -1.
        session: unsafe { libc::getsid(pid) }.max(0),
        zombie: details.pbi_status == libc::SZOMB,
        stopped: details.pbi_status == libc::SSTOP,
        marked: false,
    }))
}

pub(super) fn rows() -> io::Result<Vec<Row>> {
    // A list that fills its room may have been cut.
    let mut pids = vec![0; 4096];
    loop {
        let bytes = c_int::try_from(size_of_val(&pids[..])).map_err(io::Error::other)?;
        // SAFETY: it writes at most that many bytes to the vector.
        let count = unsafe { libc::proc_listallpids(pids.as_mut_ptr().cast(), bytes) };
        match usize::try_from(count) {
            Ok(0) | Err(_) => return Err(io::Error::last_os_error()),
            Ok(count) if count < pids.len() => break pids.truncate(count),
            Ok(_) => pids.resize(2 * pids.len(), 0),
        }
    }
    pids.into_iter().filter(|pid| *pid > 0).filter_map(|pid| row(pid).transpose()).collect()
}

pub(super) fn name(pid: i32) -> io::Result<Vec<u8>> {
    Ok(details(pid)?.map(|details| text(&details.pbi_comm)).unwrap_or_default())
}

/// The kernel gives their count, the program's path, padding, and then each with a NUL after it.
pub(super) fn arguments(pid: i32) -> io::Result<Vec<Vec<u8>>> {
    let (mut bytes, mut length) = (vec![0u8; ARGUMENT_BYTES], ARGUMENT_BYTES);
    let mut name = [libc::CTL_KERN, libc::KERN_PROCARGS2, pid];
    // SAFETY: it reads three integers of a local, and writes at most `length` bytes to the vector.
    let status = unsafe {
        let place = bytes.as_mut_ptr().cast();
        libc::sysctl(name.as_mut_ptr(), 3, place, &raw mut length, ptr::null_mut(), 0)
    };
    if status != 0 {
        // It gives these for a process that has ended, is hidden, or whose memory cannot be read.
        let error = io::Error::last_os_error();
        let has_none = matches!(error.raw_os_error(), Some(libc::EINVAL | libc::EIO));
        return if has_none { Ok(Vec::new()) } else { Err(error) };
    }
    bytes.truncate(length);
    let Some((count, rest)) = bytes.split_first_chunk() else { return Ok(Vec::new()) };
    let words = rest.split(|byte| *byte == 0).skip(1).skip_while(|word| word.is_empty());
    Ok(words.take(u32::from_ne_bytes(*count) as usize).map(Vec::from).collect())
}

pub(super) fn work_dir(pid: i32) -> Option<PathBuf> {
    // SAFETY: the struct is that of the flavor.
    let paths = unsafe { info::<libc::proc_vnodepathinfo>(pid, libc::PROC_PIDVNODEPATHINFO) };
    let path = text(paths.ok()??.pvi_cdir.vip_path.as_flattened());
    (!path.is_empty()).then(|| OsStr::from_bytes(&path).into())
}

pub(super) fn second_of_start(process: Process) -> Option<SystemTime> {
    Some(SystemTime::UNIX_EPOCH + Duration::from_secs(process.started))
}

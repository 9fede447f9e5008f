//! A library for `LD_PRELOAD` that moves the wall clock by the seconds in the file that
//! `CLOCK_OFFSET_FILE` names. libfaketime would do, but it leaves files in `/dev/shm` that break its
//! later runs.

use std::{
    env,
    ffi::{c_char, c_int, c_long, c_void},
    fs, mem, ptr,
};

const CLOCK_REALTIME: c_int = 0;
const RTLD_NEXT: *mut c_void = ptr::without_provenance_mut(usize::MAX);

type ReadClock = unsafe extern "C" fn(c_int, *mut c_long) -> c_int;

unsafe extern "C" {
    fn dlsym(library: *mut c_void, name: *const c_char) -> *mut c_void;
}

/// A `timespec` begins with its seconds.
#[unsafe(no_mangle)]
unsafe extern "C" fn clock_gettime(clock: c_int, seconds: *mut c_long) -> c_int {
    // SAFETY: the C library's function has this type, and the caller's pointer is fit for it.
    unsafe {
        let real: ReadClock = mem::transmute(dlsym(RTLD_NEXT, c"clock_gettime".as_ptr()));
        let status = real(clock, seconds);
        if status == 0 && clock == CLOCK_REALTIME {
            *seconds += offset().unwrap_or(0);
        }
        status
    }
}

fn offset() -> Option<c_long> {
    fs::read_to_string(env::var_os("CLOCK_OFFSET_FILE")?).ok()?.parse().ok()
}

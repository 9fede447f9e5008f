//! Keeps a controller small between its bursts of work. Only glibc's allocator needs to be asked.

// These two calls have no safe counterpart.
#![allow(unsafe_code)]

/// Left alone, glibc gives each of a start's threads an arena of its own, up to eight for each core, and
/// keeps them all.
pub(crate) fn share_among_threads() {
    // SAFETY: it takes no pointer, and locks what it changes.
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    unsafe {
        libc::mallopt(libc::M_ARENA_MAX, 2)
    };
}

/// Gives the free pages back to the system.
pub(crate) fn release() {
    // SAFETY: likewise.
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    unsafe {
        libc::malloc_trim(0)
    };
}

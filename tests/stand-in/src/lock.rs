//! Locks the file that is its standard input, or exits with status 1. The lock lasts until every
//! process that shares that open file has closed it. `flock 0` would do, but macOS has none.

use std::{fs::File, io, os::fd::AsFd, process::ExitCode};

fn main() -> ExitCode {
    let file = File::from(io::stdin().as_fd().try_clone_to_owned().unwrap());
    ExitCode::from(u8::from(file.try_lock().is_err()))
}

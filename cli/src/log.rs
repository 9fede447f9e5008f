//! The log of a detached controller, which is its standard output and error.

use std::{
    fs::{self, File},
    io,
    path::{Path, PathBuf},
};

use gc_adapters::city::CityDir;
use rustix::stdio::{dup2_stderr, dup2_stdout};

const FULL_BYTES: u64 = 8 << 20;

pub(crate) fn path(city: &CityDir) -> PathBuf {
    city.state_dir().join("controller.log")
}

pub(crate) fn open(path: &Path) -> io::Result<File> {
    File::options().create(true).append(true).open(path)
}

/// Makes a full log the old one, and goes on in a new one. If that fails, the full one serves on.
pub(crate) fn turn_over_if_full(path: &Path) {
    if fs::metadata(path).is_ok_and(|log| log.len() >= FULL_BYTES) {
        let (draft, old) = (path.with_extension("log.new"), path.with_extension("log.old"));
        let _ = open(&draft).and_then(|log| {
            fs::rename(path, old)?;
            fs::rename(draft, path)?;
            Ok(dup2_stdout(&log).and(dup2_stderr(&log))?)
        });
    }
}

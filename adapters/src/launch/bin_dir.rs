//! The links in the directory that is first on every session's `PATH`.

use std::{
    env, fs,
    io::{self, ErrorKind},
    os::unix::fs::symlink,
    path::Path,
    process,
};

use gc_core::config::Config;

/// Running sessions use the link, so it is replaced in one step.
pub(super) fn link_gc(bin_dir: &Path) -> io::Result<()> {
    fs::create_dir_all(bin_dir)?;
    let draft = bin_dir.join(format!("gc.{}", process::id()));
    symlink(env::current_exe()?, &draft)?;
    fs::rename(draft, bin_dir.join("gc"))
}

/// Makes or removes `bd`, as `config` asks. Called by that name, `gc` is `gc bd`.
pub(super) fn link_bd(bin_dir: &Path, config: &Config) -> io::Result<()> {
    let (changed, already) = match config.conventions().provides_bd() {
        true => (symlink("gc", bin_dir.join("bd")), ErrorKind::AlreadyExists),
        false => (fs::remove_file(bin_dir.join("bd")), ErrorKind::NotFound),
    };
    changed.or_else(|error| if error.kind() == already { Ok(()) } else { Err(error) })
}

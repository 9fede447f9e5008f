//! Puts the keeper's program, which this library carries, where it can be run.

use std::{
    fs::{self, DirBuilder, File, Permissions},
    io::{self, Write},
    os::unix::fs::{DirBuilderExt, PermissionsExt, symlink},
    path::Path,
};

use rustix::fs::{Access, access};
use tempfile::NamedTempFile;

use super::{process, registry::if_present};
use crate::system::user_state_dir;

/// No runtime's name has a dot.
const PREFIX: &str = "keeper.";

/// The program, and a digest of it.
fn program() -> (&'static [u8], &'static str) {
    #[cfg(feature = "portable")]
    if process::is_portable() {
        let program = include_bytes!(concat!(env!("OUT_DIR"), "/PORTABLE_KEEPER"));
        return (program, env!("PORTABLE_KEEPER_DIGEST"));
    }
    (include_bytes!(concat!(env!("OUT_DIR"), "/KEEPER")), env!("KEEPER_DIGEST"))
}

/// The name of the program in `dir`. It has the boot in it, since the file is not synced to disk.
pub(super) fn install(dir: &Path) -> io::Result<String> {
    let name = format!("{PREFIX}{}.{}", program().1, process::boot_id().unwrap_or(""));
    let path = dir.join(&name);
    let can_run = |path: &Path| access(path, Access::EXEC_OK).is_ok();
    if can_run(&path) {
        return Ok(name);
    }
    // One start writes it while the others wait. Whoever comes second finds it there.
    let lock = File::open(dir)?;
    lock.lock()?;
    let installed = match can_run(&path) {
        true => Ok(()),
        false => write(dir, &name).and_then(|()| match can_run(&path) {
            true => Ok(()),
            false => link_from_elsewhere(&path, &name),
        }),
    };
    // Closing alone would leave it locked while another thread's fork shares the descriptor.
    lock.unlock()?;
    installed.map(|()| name)
}

/// A file system that is mounted `noexec` can still hold a link to a program.
fn link_from_elsewhere(path: &Path, name: &str) -> io::Result<()> {
    let refusal = || {
        io::Error::other(
            "no program may run from this file system; set XDG_STATE_HOME to where one may",
        )
    };
    let elsewhere = user_state_dir().ok_or_else(refusal)?;
    DirBuilder::new().recursive(true).mode(0o700).create(&elsewhere)?;
    write(&elsewhere, name)?;
    fs::remove_file(path)?;
    symlink(elsewhere.join(name), path)?;
    access(path, Access::EXEC_OK).map_err(|_| refusal())
}

/// Writes the program, and removes those of other boots and builds. Their processes do not need them.
fn write(dir: &Path, name: &str) -> io::Result<()> {
    for entry in fs::read_dir(dir)? {
        let other = entry?.file_name();
        if other != name && other.as_encoded_bytes().starts_with(PREFIX.as_bytes()) {
            if_present(fs::remove_file(dir.join(other)))?;
        }
    }
    let mut draft = NamedTempFile::new_in(dir)?;
    draft.write_all(program().0)?;
    draft.as_file().set_permissions(Permissions::from_mode(0o700))?;
    // A program cannot run while it is open for writing, as it is in any fork that another thread has
    // just made. Those share this lock, so it can be taken again once the last has let go.
    draft.as_file().lock()?;
    let draft = draft.into_temp_path();
    File::open(&draft)?.lock_shared()?;
    Ok(draft.persist(dir.join(name))?)
}

//! The socket of the city's tmux server, which lies in the registry.

use std::{
    fs::{self, DirBuilder},
    io::{self, ErrorKind},
    os::unix::fs::{DirBuilderExt, MetadataExt, symlink},
    path::{Path, PathBuf},
};

use gc_core::config::Fingerprint;
use rustix::process::getuid;

use crate::runtime::{process, registry::Registry};

/// Its file name. A copy of the city has another, even if made of hard links.
pub(super) fn name(registry: &Registry) -> io::Result<String> {
    Ok(format!("{}.sock", registry.place()?))
}

/// Whether it is certain, without a call, that no terminal is attached. The server keeps its socket
/// executable while one is.
pub(super) fn is_unattended(registry: &Registry) -> bool {
    let socket = name(registry).and_then(|name| fs::metadata(registry.root().join(name)));
    socket.is_ok_and(|socket| socket.mode() & 0o100 == 0)
}

/// An absolute path to it that fits a socket address, and holds no comma, at which `TMUX` would be
/// cut. On Linux it leads through the server's working directory.
pub(super) fn path(registry: &Registry, server: i32) -> io::Result<PathBuf> {
    let dir = shortcut(registry)?.unwrap_or_else(|| format!("/proc/{server}/cwd"));
    Ok(Path::new(&dir).join(name(registry)?))
}

/// A short link to the registry, on a system without `/proc`. It is made again whenever it is asked
/// for, since such a system may clear `/tmp` of old files.
pub(super) fn shortcut(registry: &Registry) -> io::Result<Option<String>> {
    if !process::is_portable() {
        return Ok(None);
    }
    let (user, root) = (getuid().as_raw(), registry.root().canonicalize()?);
    let dir = format!("/tmp/gc-{user}");
    unless_present(DirBuilder::new().mode(0o700).create(&dir))?;
    let found = fs::symlink_metadata(&dir)?;
    if !found.is_dir() || found.uid() != user || found.mode() & 0o077 != 0 {
        return Err(io::Error::other(format!("{dir} is not private to you; have it removed")));
    }
    let link = format!("{dir}/{:016x}", Fingerprint::of_texts([&*root.to_string_lossy()]).bits());
    if !Path::new(&link).exists() {
        // Those of cities that are gone would otherwise pile up.
        let others = fs::read_dir(&dir)?.filter_map(|entry| Some(entry.ok()?.path()));
        others
            .filter(|it| matches!(it.try_exists(), Ok(false)))
            .for_each(|it| _ = fs::remove_file(it));
        unless_present(symlink(root, &link))?;
    }
    Ok(Some(link))
}

fn unless_present(made: io::Result<()>) -> io::Result<()> {
    made.or_else(|error| if error.kind() == ErrorKind::AlreadyExists { Ok(()) } else { Err(error) })
}

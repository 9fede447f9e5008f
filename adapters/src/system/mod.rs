//! What every adapter needs of the machine. Nothing here knows of a city.

#[cfg(feature = "postgres")]
pub(crate) mod background;
pub mod clock;
pub mod cron;
pub(crate) mod feature;
#[cfg(test)]
pub(crate) mod fuzz;
pub(crate) mod heap;
pub(crate) mod slots;

use std::{
    borrow::Cow,
    env, fs, io,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

use gc_core::error::{Code, Error};

/// An error of the operating system, with what was being done to which path.
pub fn io_error(doing: &str, path: &Path, cause: impl Into<io::Error>) -> Error {
    let message = format!("cannot {doing} {}: {}", path.display(), cause.into());
    Error::new(
        Code::RuntimeFailed,
        message,
        "check that path, its permissions and the free disk space",
    )
}

/// `text` as one word of a shell command.
pub(crate) fn quoted(text: &str) -> String {
    // Only a NUL cannot be quoted. The runtime refuses that, with a message.
    shlex::try_quote(text).map_or_else(|_| text.into(), Into::into)
}

/// A path from the config, with `~` and the variables that are set replaced as a shell would.
pub(crate) fn expand_path(written: &str) -> Cow<'_, str> {
    let variable = |name: &str| env::var(name).ok().filter(|value| !value.is_empty());
    shellexpand::full_with_context_no_errors(written, || variable("HOME"), variable)
}

/// Takes a file or directory away from everyone but its owner. A group keeps its rights if it may
/// write there and the directory is setgid, which no umask brings about by accident.
pub(crate) fn make_private(path: &Path) -> io::Result<()> {
    const SETGID: u32 = 0o2000;
    const GROUP_WRITES: u32 = 0o020;
    let mode_of = |path: &Path| fs::metadata(path).map(|it| it.permissions().mode());
    let mode = mode_of(path)?;
    let dir = if path.is_dir() { path } else { path.parent().unwrap_or(path) };
    let is_shared = mode & GROUP_WRITES != 0 && mode_of(dir)? & SETGID != 0;
    let strangers = if is_shared { 0o007 } else { 0o077 };
    match mode & strangers {
        0 => Ok(()),
        _ => fs::set_permissions(path, fs::Permissions::from_mode(mode & !strangers)),
    }
}

/// Where `gc` keeps what belongs to its user, and to no one city.
pub(crate) fn user_state_dir() -> Option<PathBuf> {
    let path = |name| env::var_os(name).map(PathBuf::from).filter(|path| path.is_absolute());
    let state = path("XDG_STATE_HOME").or_else(|| Some(path("HOME")?.join(".local/state")))?;
    Some(state.join("gc"))
}

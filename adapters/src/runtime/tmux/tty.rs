//! What the kernel knows of a pane's terminal. Asking it takes no process.

use std::{
    fs::{self, File},
    io,
    os::unix::fs::{MetadataExt, OpenOptionsExt},
    path::Path,
};

use gc_core::time::Timestamp;
use rustix::{
    io::ioctl_fionread,
    termios::{LocalModes, SpecialCodeIndex, tcgetattr},
};

use crate::system::clock;

/// Linux moves a terminal's times only on entering a new span of this many seconds.
const TIME_STEP: i64 = if cfg!(target_os = "linux") { 8 } else { 1 };

/// The latest time at which the last output may have been written.
pub(super) fn last_output(tty: &Path) -> io::Result<Timestamp> {
    let step = fs::metadata(tty)?.mtime().div_euclid(TIME_STEP);
    Ok(Timestamp((step + 1).saturating_mul(TIME_STEP * 1000)).min(clock::now()))
}

/// In line mode, the key that hands an unfinished line to the program. It is Ctrl-D as a rule.
pub(super) fn flush_key(tty: &Path) -> io::Result<Option<char>> {
    let modes = tcgetattr(open(tty)?)?;
    let key = char::from(modes.special_codes[SpecialCodeIndex::VEOF]);
    let enabled = ('\x01'..='\x7f').contains(&key);
    Ok((enabled && modes.local_modes.contains(LocalModes::ICANON)).then_some(key))
}

/// Whether keys are seen to wait that its program has yet to read.
pub(super) fn has_unread_input(tty: &Path) -> bool {
    open(tty).and_then(|tty| Ok(ioctl_fionread(tty)?)).is_ok_and(|bytes| bytes > 0)
}

fn open(tty: &Path) -> io::Result<File> {
    File::options().read(true).custom_flags(libc::O_NOCTTY | libc::O_NONBLOCK).open(tty)
}

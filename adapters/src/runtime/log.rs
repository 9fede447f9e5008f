//! The output of a `subprocess` session, in two files of bounded size.
//!
//! The keeper copies it to `log`, and turns a full `log` into `log.old`. Where the output outlasts the
//! keeper, or the keeper is a shell script, a *pump* does that.

use std::{
    fs::{self, File},
    io::{self, Read, Seek, SeekFrom},
    os::unix::fs::MetadataExt,
    path::Path,
    time::{Duration, SystemTime},
};

use super::{
    keeper::{
        self,
        protocol::{LOG, OLD_LOG, PUMP},
    },
    process::{Process, wait_until},
    registry::{if_present, write_private},
};

/// Newest first.
const FILES: [&str; 2] = [LOG, OLD_LOG];
/// How long after the command's end its last output is waited for. The wait runs out only if a
/// process that the command left behind keeps its output open.
const DRAIN_LIMIT: Duration = Duration::from_secs(1);

/// Begins the log, by which the keeper knows to keep one.
pub(super) fn begin(dir: &Path) -> io::Result<()> {
    write_private(&dir.join(LOG), b"")
}

/// The number of the pump's process, once there is one.
pub(super) fn pump(dir: &Path) -> Option<i32> {
    fs::read_to_string(dir.join(PUMP)).ok()?.trim().parse().ok()
}

/// Waits until the output of a command that has ended is in the log.
pub(super) fn drain(dir: &Path) {
    let pump = pump(dir).and_then(|pid| Process::find(pid).ok());
    let since = keeper::ended_at(dir).map(|ended| ended.elapsed().unwrap_or_default());
    if let Some((pump, since)) = pump.zip(since) {
        wait_until(DRAIN_LIMIT.saturating_sub(since), || pump.is_gone());
    }
}

/// When the last output came, or else when the log was begun.
pub(super) fn modified(dir: &Path) -> io::Result<Option<SystemTime>> {
    for file in FILES {
        if let Some(log) = if_present(fs::metadata(dir.join(file)))? {
            return log.modified().map(Some);
        }
    }
    Ok(None)
}

/// The last `bytes` bytes of output.
pub(super) fn tail(dir: &Path, bytes: u64) -> io::Result<Vec<u8>> {
    let (mut tail, mut newer) = (Vec::new(), None);
    for file in FILES {
        let Some(mut log) = if_present(File::open(dir.join(file)))? else { continue };
        let metadata = log.metadata()?;
        // The keeper may have renamed the file that was just read.
        if newer.replace(metadata.ino()) != Some(metadata.ino()) {
            let wanted = bytes.saturating_sub(tail.len() as u64);
            log.seek(SeekFrom::Start(metadata.len().saturating_sub(wanted)))?;
            let mut part = Vec::new();
            log.take(wanted).read_to_end(&mut part)?;
            tail.splice(..0, part);
        }
    }
    Ok(tail)
}

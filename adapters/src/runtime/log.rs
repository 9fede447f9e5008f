//! The output of a `subprocess` session, in two files of bounded size.
//!
//! The session writes to a FIFO. The *pump*, a child of the keeper, copies that to `log` and turns a
//! full `log` into `log.old`. It needs no controller, and it sleeps while the session is silent.

use std::{
    fs::{self, File},
    io::{self, Read, Seek, SeekFrom},
    os::unix::fs::MetadataExt,
    path::Path,
    time::{Duration, SystemTime},
};

use super::{
    keeper::{self, make_fifo},
    process::{Process, wait_until},
    registry::{if_present, write_private},
};

/// `dd` passes on each read at once, and ends after `count` of them or with the input. It then
/// reports `<full>+<partial> records in`, after any warning. While the log cannot be written,
/// and once the directory is deleted, the output is dropped: otherwise the session would block, or
/// die of SIGPIPE.
const PUMP: &str = r#"trap '' HUP INT QUIT TERM
umask 077
while [ -e "$0" ]; do
    count=1024
    report=$(exec dd bs=4096 count=$count 2>&1 >>log) || {
        count=16
        report=$(exec dd bs=4096 count=$count 2>&1 >/dev/null) || { sleep 1; continue; }
    }
    reads=${report%% records in*}
    [ $((${reads##*[!0-9+]})) = $count ] || exit
    [ $(($(wc -c <log) + 0)) -lt 1048576 ] || mv -f log log.old
done
exec cat >/dev/null
"#;
/// Newest first.
const FILES: [&str; 2] = ["log", "log.old"];
/// How long after the command's end its last output is waited for. The wait runs out only if a
/// process that the command left behind keeps the FIFO open.
const DRAIN_LIMIT: Duration = Duration::from_secs(1);

/// Writes the files by which the keeper knows to start a pump.
pub(super) fn prepare(dir: &Path) -> io::Result<()> {
    write_private(&dir.join("pump"), PUMP.as_bytes())?;
    write_private(&dir.join("pump.pid"), b"")?;
    make_fifo(&dir.join("output"))
}

/// The number of the pump's process, once there is one.
pub(super) fn pump(dir: &Path) -> Option<i32> {
    fs::read_to_string(dir.join("pump.pid")).ok()?.trim().parse().ok()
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
        // The pump may have renamed the file that was just read.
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

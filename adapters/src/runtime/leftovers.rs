//! Processes that belong to a city and to none of its sessions: what a config's script leaves in the
//! background, and the tmux server with whatever else was started on it. They end with the city.

use std::{fs, io, os::unix::fs::MetadataExt, path::Path, time::Duration};

use gc_core::config::Fingerprint;
use rustix::process::{Signal, getpid};

use super::process::{self, Inquiry, Mark, Process, wait_until};

const GRACE: Duration = Duration::from_secs(2);

/// The mark of such processes. It follows a city that is moved, and no copy of the city shares it.
pub(crate) fn mark(state_dir: &Path, store_id: &str) -> Option<Mark> {
    let inode = fs::metadata(state_dir).ok()?.ino().to_string();
    Some(Mark::of_bits(Fingerprint::of_texts([store_id, &inode]).bits()))
}

/// Asks them all to end, and kills those that are left after a moment.
pub(crate) fn end(state_dir: &Path, store_id: &str) -> io::Result<()> {
    let Some(mark) = mark(state_dir, store_id) else { return Ok(()) };
    for signals in [&[Signal::TERM, Signal::CONT][..], &[Signal::KILL]] {
        let rows = process::list(Inquiry { mark, session: -1, has_strays: false })?;
        let living = rows.iter().filter(|row| row.marked && !row.zombie).map(|row| row.process);
        let others: Vec<Process> = living.filter(|it| it.pid != getpid().as_raw_pid()).collect();
        if others.is_empty() {
            break;
        }
        for process in &others {
            signals.iter().for_each(|signal| process.signal(*signal));
        }
        wait_until(GRACE, || others.iter().all(|process| process.is_gone()));
    }
    Ok(())
}

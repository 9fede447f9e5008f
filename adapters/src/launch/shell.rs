//! Runs a config's short commands: `scale_check`, `work_query`, `pre_start` and their like.

use std::{
    collections::BTreeMap,
    ffi::OsString,
    fs,
    io::{self, Read, Seek, SeekFrom},
    os::unix::process::ExitStatusExt,
    path::{Path, PathBuf},
    process::{Command, Stdio},
    sync::{LazyLock, atomic::AtomicBool},
    time::Duration,
};

use crate::{
    runtime::child::{Bounds, Cut, Leftovers, capture_fed, descriptor_slots, last_lines},
    system::{quoted, slots::Slots},
};

/// The most that a command may print to standard output. Of standard error, only the end is kept.
pub const MAX_OUTPUT_BYTES: usize = 1 << 20;
const STDERR_LINES: usize = 5;
const LOG_END_BYTES: u64 = 4000;

/// A command to run to its end.
#[derive(Clone, Copy, Debug)]
pub struct Job<'a> {
    /// The command line, for `sh -c`.
    pub command: &'a str,
    /// The directory to run it in.
    pub dir: &'a Path,
    /// The whole environment.
    pub env: &'a BTreeMap<OsString, OsString>,
    /// How long it may take.
    pub limit: Duration,
    /// Set from any thread to end it early.
    pub cancel: &'a AtomicBool,
}

/// Why a command gave no answer.
#[derive(Debug, thiserror::Error)]
pub enum ShellError {
    /// It could not be started or followed.
    #[error("could not run in {}: {cause}", dir.display())]
    Io {
        /// The directory that it was to run in.
        dir: PathBuf,
        /// What the system said.
        cause: io::Error,
    },
    /// It ended with a status other than 0.
    #[error("exit status {status}{}{stderr}", if stderr.is_empty() { "" } else { ": " })]
    Failed {
        /// Its exit status, with 128 added to a signal's number.
        status: i32,
        /// The last lines of its standard error.
        stderr: String,
    },
    /// It was killed at its time limit.
    #[error("timed out after {0:?}")]
    TimedOut(Duration),
    /// It was killed for printing more than [`MAX_OUTPUT_BYTES`].
    #[error("printed more than {} MiB", MAX_OUTPUT_BYTES >> 20)]
    Overflowed,
    /// It was killed on request.
    #[error("cancelled")]
    Cancelled,
}

/// Runs `job` with no input, in its own process group, and returns its standard output.
///
/// A time-out, overflow or cancellation sends the whole group SIGTERM, and SIGKILL if that does not
/// end it. What the shell leaves in the background when it exits is neither waited for nor killed.
pub fn run(job: &Job) -> Result<String, ShellError> {
    run_leaving(job, Leftovers::Stay(None))
}

pub(super) fn run_leaving(job: &Job, leftovers: Leftovers) -> Result<String, ShellError> {
    run_fed(job, Stdio::null(), leftovers)
}

/// Runs a command that may print any amount, all of which goes to a new file at `log`.
pub(super) fn run_into(
    job: &Job,
    input: Stdio,
    log: &Path,
    leftovers: Leftovers,
) -> Result<(), ShellError> {
    // The command of a controller that has died may still write to the last one.
    let _ = fs::remove_file(log);
    let command = &format!("exec >{} 2>&1\n{}", quoted(&log.to_string_lossy()), job.command);
    run_fed(&Job { command, ..*job }, input, leftovers).map(drop)
}

/// The last lines of such a file.
pub(super) fn end_of(log: &Path, lines: usize) -> String {
    let mut end = Vec::new();
    // The command's own failure is what counts, even if its words cannot be read.
    let _ = fs::File::open(log).and_then(|mut file| {
        file.seek(SeekFrom::Start(file.metadata()?.len().saturating_sub(LOG_END_BYTES)))?;
        file.take(LOG_END_BYTES).read_to_end(&mut end)
    });
    last_lines(&String::from_utf8_lossy(&end), lines)
}

pub(super) fn run_fed(job: &Job, input: Stdio, leftovers: Leftovers) -> Result<String, ShellError> {
    static SLOTS: LazyLock<Slots> = LazyLock::new(|| descriptor_slots(16));
    let _slot = SLOTS.take();
    let mut command = Command::new("/bin/sh");
    command.arg("-c").arg(job.command).current_dir(job.dir).env_clear().envs(job.env);
    let bounds =
        Bounds { time: job.limit, stdout_bytes: MAX_OUTPUT_BYTES, cancel: job.cancel, leftovers };
    let output = capture_fed(&mut command, input, &bounds).map_err(|cut| match cut {
        Cut::Io(cause) => ShellError::Io { dir: job.dir.into(), cause },
        Cut::TimedOut => ShellError::TimedOut(job.limit),
        Cut::Overflowed => ShellError::Overflowed,
        Cut::Cancelled => ShellError::Cancelled,
    })?;
    match output.status.code().unwrap_or_else(|| 128 + output.status.signal().unwrap_or(0)) {
        0 => Ok(String::from_utf8_lossy(&output.stdout).into_owned()),
        status => {
            let stderr = last_lines(&String::from_utf8_lossy(&output.stderr), STDERR_LINES);
            Err(ShellError::Failed { status, stderr })
        }
    }
}

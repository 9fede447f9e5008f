//! What the keeper and the library that starts it agree on. The files are in the session's directory.

/// A FIFO. The keeper neither runs its command nor exits while anyone has this open for writing.
pub(crate) const GATE: &str = "gate";
/// The command's exit status, as a shell would give it.
pub(crate) const STATUS: &str = "status";
/// If this is there at the start, the command's output is copied to it.
pub(crate) const LOG: &str = "log";
/// What a full log is renamed to.
pub(crate) const OLD_LOG: &str = "log.old";
/// The number of the process that goes on copying after the keeper, if one has to.
pub(crate) const PUMP: &str = "pump.pid";

/// The signals that are meant for the command, and that the keeper outlasts: INT, QUIT, TERM, and the
/// XFSZ of a log that may not grow. The keeper has no `libc` crate to ask for their numbers.
pub(crate) const OUTLASTED: [i32; 4] = [2, 3, 15, 25];
/// It outlasts SIGHUP too, unless it has a terminal, whose end that signal is.
pub(crate) const HANGUP: i32 = 1;
/// The number of SIGCHLD.
pub(crate) const CHILD_CHANGED: i32 = if cfg!(target_os = "linux") { 17 } else { 20 };

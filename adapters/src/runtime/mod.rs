//! The programs that hold sessions: plain processes, tmux, or Kubernetes.
//!
//! The first two keep the same records and run each command under the same keeper, so they differ only in
//! where its input and output go. `docs/runtimes.md` describes the scheme.

mod aftermath;
mod agent;
pub(crate) mod child;
mod console;
mod exits;
mod glances;
mod input;
mod keeper;
mod keeper_program;
pub(crate) mod leftovers;
mod log;
pub mod orphans;
#[cfg_attr(not(feature = "kubernetes"), path = "no_pods.rs")]
pub mod pods;
mod process;
mod readiness;
mod registry;
pub mod runtimes;
mod sessions;
mod subprocess;
mod tmux;
mod tree;

use std::{
    collections::BTreeMap,
    ffi::OsString,
    path::{Path, PathBuf},
    process::Command,
    sync::{Arc, atomic::AtomicBool},
    time::Duration,
};

use gc_core::{
    config::{Pods, Terminal},
    names::SessionName,
    runtime::{Sighting, Stop, Tag},
};

pub(crate) use self::{
    console::{Console, Glance},
    process::Mark,
};
use self::{registry::Registry, sessions::Sessions, subprocess::Subprocess, tmux::Tmux};

/// A process to start.
#[derive(Clone, Debug)]
pub struct Spawn {
    /// The start that it belongs to.
    pub tag: Tag,
    /// The name to run it under.
    pub name: SessionName,
    /// The command line, for `sh -c`.
    pub command: String,
    /// An existing, absolute directory.
    pub work_dir: PathBuf,
    /// The whole environment. Nothing else is inherited, beyond what a terminal sets.
    pub env: BTreeMap<OsString, OsString>,
    /// What a pod needs besides.
    pub pod: Option<PodOrder>,
}

/// The pod that a process is to have.
#[derive(Clone, Debug)]
pub struct PodOrder {
    /// What it is like.
    pub pods: Pods,
    /// The name of its city.
    pub city_name: String,
    /// How long it may take to be scheduled and pulled.
    pub patience: Duration,
}

/// Why a runtime could not do as asked.
#[derive(Debug, thiserror::Error)]
pub enum RuntimeError {
    /// A live runtime already has the name.
    #[error("a runtime named `{0}` is already running")]
    NameTaken(SessionName),
    /// No live runtime has the tag.
    #[error("session {0} is not running")]
    NotRunning(Tag),
    /// The session cannot take a message now, for this reason. Nothing was typed.
    #[error("{0}")]
    Busy(String),
    /// Anything else, with its cause and the next step.
    #[error("{0}")]
    Failed(String),
}

/// How the wait for a new agent ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Readiness {
    /// It can take input.
    Ready,
    /// It runs, but the time ran out, the wait was cancelled, or it asks a person a question.
    Unready,
    /// It no longer runs. The next listing shows how it ended.
    Ended,
}

/// Called, from any thread, when a runtime may have ended.
pub type OnExit = Arc<dyn Fn() + Send + Sync>;

/// Runs one city's sessions. Runtimes outlive the process that started them, and any number of
/// processes and threads may use one city's at once. Every call ends in bounded time.
pub trait Runtime: Send + Sync {
    /// Starts a tagged runtime, unless a live one has the name. Remains under the name are cleared.
    fn start(&self, spawn: &Spawn) -> Result<(), RuntimeError>;

    /// Waits until what [`start`](Self::start) has ordered has begun to run, where that takes time.
    /// If it never will, it is withdrawn.
    fn await_running(&self, _spawn: &Spawn) -> Result<(), RuntimeError> {
        Ok(())
    }

    /// Waits at most `limit` until a new runtime can take input, and answers its start-up dialogs.
    /// If the agent's process was seen, the runtime counts as ended once that has gone.
    ///
    /// This and [`offer`](Self::offer) are for a driver of the session model alone. `gc` leaves both
    /// decisions to the [agent controller](gc_core::agent).
    fn await_ready(
        &self,
        tag: &Tag,
        name: &SessionName,
        terminal: &Terminal,
        limit: Duration,
        cancel: &AtomicBool,
    ) -> Result<Readiness, RuntimeError>;

    /// The variables that aim a command's `tmux` at this runtime's pane, or else at nothing.
    fn tmux_variables(&self, _tag: &Tag, _name: &SessionName) -> [(OsString, OsString); 3] {
        tmux_variables(None)
    }

    /// Lists this city's runtimes and remains. An error means unknown, never none.
    fn observe(&self) -> Result<Vec<Sighting>, RuntimeError>;

    /// Ends the whole process tree of the tagged runtime and clears its remains. It succeeds if
    /// there is none.
    fn stop(&self, stop: &Stop) -> Result<(), RuntimeError>;

    /// Enters `text` as one message, whatever the session is doing.
    fn nudge(&self, tag: &Tag, name: &SessionName, text: &str) -> Result<(), RuntimeError>;

    /// The same, unless the session is [busy](RuntimeError::Busy).
    fn offer(
        &self,
        tag: &Tag,
        name: &SessionName,
        terminal: &Terminal,
        text: &str,
    ) -> Result<(), RuntimeError>;

    /// The last `lines` lines of output.
    fn peek(&self, tag: &Tag, name: &SessionName, lines: usize) -> Result<String, RuntimeError>;

    /// The command that connects this process's terminal to the runtime.
    fn attach(&self, tag: &Tag, name: &SessionName) -> Result<Command, RuntimeError>;

    /// From now on, calls `on_exit` when a runtime that was started or observed here ends.
    fn watch(&self, on_exit: OnExit);

    /// Cuts short the waits for what goes on without this process, now and from now on.
    fn let_go(&self) {}
}

/// The plain processes of the city whose state is in `state_dir` and whose store has `store_id`.
pub fn subprocess(state_dir: &Path, store_id: &str) -> Arc<dyn Runtime> {
    subprocess_console(state_dir, store_id)
}

/// Its tmux sessions.
pub fn tmux(state_dir: &Path, store_id: &str) -> Arc<dyn Runtime> {
    tmux_console(state_dir, store_id)
}

pub(crate) fn subprocess_console(state_dir: &Path, store_id: &str) -> Arc<dyn Console> {
    Arc::new(Sessions::new(Registry::new(state_dir, store_id, "subprocess"), Subprocess))
}

pub(crate) fn tmux_console(state_dir: &Path, store_id: &str) -> Arc<dyn Console> {
    let registry = || Registry::new(state_dir, store_id, "tmux");
    Arc::new(Sessions::new(registry(), Tmux::new(registry())))
}

/// The variables that aim a command's `tmux` at a server and a pane, or else at nothing.
fn tmux_variables(address: Option<[OsString; 2]>) -> [(OsString, OsString); 3] {
    /// A `TMUX` that no server can have. Without one, `tmux` would go to the user's own server.
    const NO_SERVER: &str = "/dev/null/this-session-is-not-in-tmux,0,0";
    let [server, pane] = address.unwrap_or([NO_SERVER.into(), OsString::new()]);
    // Commands that were written for Gas City pass the last one to `-L`, unless it is empty.
    [("TMUX", server), ("TMUX_PANE", pane), ("GC_TMUX_SOCKET", OsString::new())]
        .map(|(name, value)| (name.into(), value))
}

/// Text that differs after each boot of this machine, or `None` if the system does not say.
pub fn boot_id() -> Option<String> {
    process::boot_id().map(str::to_owned)
}

/// Whether the process with this ID is seen to have been stopped by a signal.
pub(crate) fn is_stopped(pid: u32) -> bool {
    process::Process::find(pid.cast_signed()).is_ok_and(process::Process::is_stopped)
}

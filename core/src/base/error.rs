//! Why a command is refused.

use alloc::string::String;

use serde::Serialize;

/// A refusal or failure: its kind, its cause, and the next step.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    /// The kind, for programs.
    pub code: Code,
    /// The cause.
    pub message: String,
    /// What to do next. A hint never acts.
    pub hint: String,
}

impl Error {
    /// An error of this kind, cause and next step.
    pub fn new(code: Code, message: impl Into<String>, hint: impl Into<String>) -> Self {
        Self { code, message: message.into(), hint: hint.into() }
    }
}

spelled_enum! {
    /// The kinds of [`Error`]. The first eight are the design's resolution errors.
    pub enum Code {
        /// No session answers to the token.
        SessionNotFound = "session_not_found",
        /// No agent config answers to the token.
        FactoryNotFound = "factory_not_found",
        /// Several sessions in one scope do.
        AmbiguousSessionTarget = "ambiguous_session_target",
        /// Several agent configs in one scope do.
        AmbiguousFactoryTarget = "ambiguous_factory_target",
        /// A name that the config reserves is held by some other session.
        ConfiguredNamedConflict = "configured_named_conflict",
        /// A bare token is unsafe here.
        QualificationRequired = "qualification_required",
        /// The bead is closing.
        TargetClosing = "target_closing",
        /// The token belongs to another class of surface.
        InvalidSurfaceClass = "invalid_surface_class",
        /// The session cannot close while it owns unfinished work.
        SessionOwnsWork = "session_owns_work",
        /// The bead is closed.
        SessionClosed = "session_closed",
        /// A hard blocker keeps the session from running or from taking this.
        SessionBlocked = "session_blocked",
        /// The session has no runtime to look at.
        SessionNotRunning = "session_not_running",
        /// The start was attempted, and failed.
        StartFailed = "start_failed",
        /// The alias is in use or reserved.
        AliasTaken = "alias_taken",
        /// No work item has the ID.
        WorkNotFound = "work_not_found",
        /// Another session owns the item.
        AlreadyClaimed = "already_claimed",
        /// No mail has the ID.
        MailNotFound = "mail_not_found",
        /// No rig has the name.
        RigNotFound = "rig_not_found",
        /// The conversation is bound to another session.
        AlreadyBound = "already_bound",
        /// The command is for a session to run, and none is calling.
        NotInSession = "not_in_session",
        /// The caller is a stray: its epoch is not its bead's current run.
        StaleRuntime = "stale_runtime",
        /// An imported ID is in use for something else.
        ImportConflict = "import_conflict",
        /// The idempotency key was used for a different request.
        IdempotencyMismatch = "idempotency_mismatch",
        /// The provider has no such option.
        UnknownOption = "unknown_option",
        /// The option has no such value, or a request may not choose it.
        InvalidOptionValue = "invalid_option_value",
        /// An argument or file is malformed, or the operation does not apply to its target.
        InvalidInput = "invalid_input",
        /// The config cannot be loaded or is not valid.
        InvalidConfig = "invalid_config",
        /// No city is here.
        CityNotFound = "city_not_found",
        /// The intent is kept, but nothing will act on it yet.
        ControllerNotRunning = "controller_not_running",
        /// The city already has a controller.
        ControllerRunning = "controller_running",
        /// The sessions run on another host, or in another cluster or namespace.
        SessionsElsewhere = "sessions_elsewhere",
        /// The outcome did not come in time.
        TimedOut = "timed_out",
        /// The store could not be read or written.
        StoreFailed = "store_failed",
        /// A runtime, a script or the operating system failed.
        RuntimeFailed = "runtime_failed",
    }
}

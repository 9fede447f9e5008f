//! What needs a person. The list is worked out from the records each time, and is never stored, so
//! an entry goes when its cause does. Only what the operator has been told is stored.

mod agents;
mod checkouts;
mod items;
mod notices;
mod records;
mod usage;
mod workflows;

use alloc::{format, string::String};

use serde::{Deserialize, Serialize};

pub use self::{
    agents::of_agent,
    notices::{Channel, Notice, Notices},
    records::{Search, name_clashes},
};
pub(crate) use self::{
    checkouts::{of_branch, of_worktree},
    items::of_item,
    records::of_records,
    usage::{of_budget, of_outage, of_unmetered},
    workflows::{of_check, of_failed_workflow, of_faulty_order, of_schedule},
};
use crate::base::{names::Token, time::Timestamp};

/// One thing that needs a person.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Entry {
    /// What kind of thing it is.
    pub kind: Kind,
    /// The session, or other thing, that it concerns.
    pub subject: Token,
    /// What is the matter.
    pub message: String,
    /// Since when, if that is known.
    pub since: Option<Timestamp>,
    /// What would help.
    pub remedy: String,
    /// What tells it from earlier entries of its kind and subject. For a question, that is its ID.
    pub occasion: String,
}

spelled_enum! {
    /// The kinds of [`Entry`], the most pressing first.
    #[non_exhaustive]
    pub enum Kind {
        /// The controller runs, and makes no passes.
        StalledController = "stalled_controller",
        /// The `gc` that sessions have on their `PATH` is gone.
        MissingGc = "missing_gc",
        /// A program that the config runs is not installed.
        MissingProgram = "missing_program",
        /// An agent waits for an answer.
        Question = "question",
        /// A provider does not accept the credentials of an account.
        Credentials = "credentials",
        /// A budget is spent.
        Budget = "budget",
        /// An item has been set aside.
        SetAside = "set_aside",
        /// An agent rests, however often it is reminded of its work.
        Neglected = "neglected",
        /// Sessions keep dying with an item undone, or keep passing it around.
        Circling = "circling",
        /// Something is in the way of a landing.
        Landing = "landing",
        /// A workflow has failed, or the check of one of its steps cannot be run.
        Workflow = "workflow",
        /// An order keeps failing, was interrupted, or cannot be read.
        Order = "order",
        /// A session should run, and cannot start.
        CannotStart = "cannot_start",
        /// Work waits for a worker that cannot come, or for an item that nobody is asked to do.
        Unworkable = "unworkable",
        /// The owner or the route of an item leads nowhere.
        Stranded = "stranded",
        /// A requeue has left an item with no owner and no route.
        Unrouted = "unrouted",
        /// The starts of a session or a pool keep failing.
        Backoff = "backoff",
        /// A provider is down.
        Outage = "outage",
        /// An account has reached a usage or rate limit.
        Limited = "limited",
        /// The last request of one agent has failed, through no fault of its provider.
        Failing = "failing",
        /// An agent makes no progress.
        Stuck = "stuck",
        /// Text that was left at a prompt holds messages up.
        Draft = "draft",
        /// A screen that no rule knows holds messages up.
        UnknownScreen = "unknown_screen",
        /// Sessions keep ending soon after they start, with nothing finished.
        ShortRuns = "short_runs",
        /// A budget is nearly spent.
        BudgetWarning = "budget_warning",
        /// A budget cannot be kept, because a price or the usage of an agent is not known.
        UnknownCost = "unknown_cost",
        /// The operator cannot be told of entries.
        NotifyFailed = "notify_failed",
        /// Work, or a session that should run, waits for the end of a suspension.
        Suspended = "suspended",
        /// The worktree of a retired session holds what no ref has.
        KeptWorktree = "kept_worktree",
        /// A session's alias keeps a configured name from being reached.
        HiddenName = "hidden_name",
        /// A conversation is bound to a session that never runs again.
        StrandedBinding = "stranded_binding",
        /// Work items wait for each other.
        BlockerCycle = "blocker_cycle",
        /// The embedded store lies on a file system where SQLite is not safe.
        NetworkStore = "network_store",
    }
}

impl Entry {
    /// An entry whose beginning is not known.
    pub fn new(kind: Kind, subject: Token, message: String, remedy: String) -> Self {
        Self { kind, subject, message, since: None, remedy, occasion: String::new() }
    }

    /// The same entry, which began at this time. One that begins at another is told again.
    #[must_use]
    fn begun(self, since: Timestamp) -> Self {
        Self { since: Some(since), occasion: format!("{}", since.0), ..self }
    }

    /// What stays the same for as long as it is on the list, whatever its words.
    pub fn id(&self) -> String {
        format!("{}:{}:{}", self.kind, self.subject, self.occasion)
    }

    /// The entry for a `program` that is not on `PATH`, though `needed_by` runs it.
    pub fn missing_program(program: &str, needed_by: &str, remedy: String) -> Self {
        let message = format!("`{program}` is not on PATH, and {needed_by} needs it");
        Self::new(Kind::MissingProgram, program.into(), message, remedy)
    }
}

//! What keeps a work item from being ready, other than a blocker.
//!
//! The tracker decides these. Each stands among the item's `waiting_for`, so the session model needs
//! no other rule to raise no demand for the item, and to wake nobody. No ID has a space in it.

use super::work::{Work, WorkStatus};
use crate::base::names::WorkId;

spelled_enum! {
    /// One reason to wait. Its spelling follows "waits for".
    #[non_exhaustive]
    pub enum Restraint {
        /// It is deferred until a time.
        Time = "its time",
        /// Its status is `blocked`.
        Blocked = "someone to unblock it",
        /// Its status is `deferred`, `pinned` or `hooked`, or it is a template.
        Parked = "someone to open it",
        /// Its parent waits.
        Parent = "its parent",
        /// One of its blockers was closed as failed.
        Failure = "a failed blocker",
        /// It is of a type, or has a label, that pools pass over. A session may claim it by its ID.
        Owner = "an owner",
        /// It stands for other items, and is nobody's to do.
        Members = "its members",
        /// It has been deleted, and is kept only so that its ID stays taken.
        Deleted = "nothing: deleted",
    }
}

impl Restraint {
    /// The restraint that this entry of `waiting_for` stands for, unless that is a blocker.
    pub fn of(entry: &WorkId) -> Option<Self> {
        Self::parse(entry.as_str())
    }

    pub(crate) fn entry(self) -> WorkId {
        self.as_str().into()
    }
}

impl Work {
    /// The unfinished items that it waits for.
    pub fn open_blockers(&self) -> impl Iterator<Item = &WorkId> {
        self.waiting_for.iter().filter(|entry| Restraint::of(entry).is_none())
    }

    /// Whether this keeps it waiting.
    pub fn is_under(&self, restraint: Restraint) -> bool {
        self.waiting_for.contains(&restraint.entry())
    }

    /// Whether it is open, and a session that asks for it by its ID can have it.
    pub fn is_claimable(&self) -> bool {
        self.status == WorkStatus::Open
            && self.waiting_for.iter().all(|entry| Restraint::of(entry) == Some(Restraint::Owner))
    }
}

//! Work items, and who owns them.

use alloc::{collections::BTreeSet, string::String};

use serde::{Deserialize, Serialize};

use crate::base::{
    names::{AgentId, RigName, Token, WorkId, qualifier},
    time::Timestamp,
};

/// One piece of work.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Work {
    /// Its ID.
    pub id: WorkId,
    /// What is to be done.
    pub title: String,
    /// More about it.
    pub description: String,
    /// How far it has come.
    pub status: WorkStatus,
    /// Its owner: a bead ID, unless it was imported or assigned raw.
    pub assignee: Option<Token>,
    /// The agent config that it is generic demand for. Once it is owned, this is only provenance.
    pub routed_to: Option<AgentId>,
    /// The agent config that will execute it, while a dispatcher holds the route. It is never
    /// demand.
    pub execution_routed_to: Option<AgentId>,
    /// The rig in which a legacy owner is read.
    pub rig: Option<RigName>,
    /// The items that it was declared to wait for.
    pub blocked_by: BTreeSet<WorkId>,
    /// Those of them that are unfinished, and each [`Restraint`](crate::tracker::Restraint) on it.
    pub waiting_for: BTreeSet<WorkId>,
    /// When it was created. Older items are offered first.
    pub created_at: Timestamp,
}

spelled_enum! {
    /// How far a work item has come.
    pub enum WorkStatus {
        /// Nobody has begun it.
        Open = "open",
        /// Its owner has claimed it.
        InProgress = "in_progress",
        /// It is finished.
        Closed = "closed",
    }
}

impl Work {
    /// An open item with no owner and no route.
    pub fn new(id: WorkId, title: String, now: Timestamp) -> Self {
        Self {
            id,
            title,
            description: String::new(),
            status: WorkStatus::Open,
            assignee: None,
            routed_to: None,
            execution_routed_to: None,
            rig: None,
            blocked_by: BTreeSet::new(),
            waiting_for: BTreeSet::new(),
            created_at: now,
        }
    }

    /// Whether it is open or in progress.
    pub fn is_unfinished(&self) -> bool {
        self.status != WorkStatus::Closed
    }

    /// Whether it is open, and waits for nothing.
    pub fn is_ready(&self) -> bool {
        self.status == WorkStatus::Open && self.waiting_for.is_empty()
    }

    /// Whether it is ready or in progress, and so a reason for its owner to run.
    pub fn is_actionable(&self) -> bool {
        self.is_ready() || self.status == WorkStatus::InProgress
    }

    /// The agent config for which it is generic demand right now.
    pub fn demand_for(&self) -> Option<&AgentId> {
        self.routed_to.as_ref().filter(|_| self.is_actionable() && self.assignee.is_none())
    }

    /// The rig in which its legacy owner is read.
    pub(crate) fn owners_rig(&self) -> Option<&str> {
        self.rig.as_ref().map(RigName::as_str)
    }

    /// The rig that it concerns: its own, or else its route's. An owner is read in
    /// [`rig`](Self::rig) alone, because a route says nothing of who owns an item.
    pub fn ambient_rig(&self) -> Option<&str> {
        let routed = || qualifier(self.routed_to.as_ref()?.as_str());
        self.rig.as_ref().map(RigName::as_str).or_else(routed)
    }
}

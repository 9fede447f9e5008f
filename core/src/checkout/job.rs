//! What `git` is asked to do, and what it finds.

use alloc::{string::String, vec::Vec};

use serde::{Deserialize, Serialize};

use super::{Branch, Merge};
use crate::{
    base::names::{BeadId, WorkId},
    session::config::{Rig, RigPolicy},
};

/// One thing to do in a repository. Each may also end as [`Finding::Blocked`].
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Job {
    /// Put the holder's worktree on the branch. It ends as [`Finding::Switched`].
    Switch(Switch),
    /// Find what the branch has. If the flag is set, that is what the holder's worktree is at, and
    /// the worktree then lets go of it, unless it has changes. It ends as [`Finding::Delivered`].
    Deliver(Switch, bool),
    /// Merge it aside, and run the check. It ends as [`Finding::Merged`], [`Finding::Rejected`] or,
    /// if the default branch has it already, [`Finding::Landed`].
    Merge(Landable),
    /// Fast-forward the default branch. It ends as [`Finding::Landed`] or [`Finding::Stale`].
    Advance(Landable, Merge),
    /// Remove a worktree, if that loses nothing. It ends as [`Finding::Removed`], or as
    /// [`Finding::Stale`] if a later run has taken it up.
    Remove(Removal),
}

/// A branch, and what it begins from.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Switch {
    /// The branch.
    pub branch: Branch,
    /// The config's name for the default branch.
    pub default_branch: Option<String>,
    /// The last commits of the item's blockers that have not landed.
    pub blockers: Vec<String>,
    /// Whether the holder has another item in progress, whose changes must then not be cleared away.
    pub holds_others: bool,
}

/// What is to land, and how.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Landable {
    /// The branch.
    pub branch: Branch,
    /// Its commit that lands.
    pub tip: String,
    /// The title of its item.
    pub title: String,
    /// The item's blockers that have not landed, each with its last commit. It must not bring
    /// their work along.
    pub blockers: Vec<(WorkId, String)>,
    /// What its rig asks for.
    pub policy: RigPolicy,
}

/// The removal of one worktree.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Removal {
    /// Its session.
    pub bead: BeadId,
    /// The last run of that.
    pub epoch: u32,
    /// Its rig.
    pub rig: Rig,
    /// Whether what no ref has is first saved under one.
    pub is_forced: bool,
}

/// How a [`Job`] has ended.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Finding {
    /// The worktree is on the branch, and its session should know this.
    Switched(Vec<Remark>),
    /// What the branch has.
    Delivered(Delivery),
    /// This merge has passed the check.
    Merged(Merge),
    /// There is a conflict, or the check has failed, with this output.
    Rejected(String),
    /// The default branch has it, since this commit.
    Landed(String),
    /// What the job was decided from is no longer so.
    Stale,
    /// The worktree is gone. If anything had to be saved, this ref has it.
    Removed(Option<String>),
    /// It cannot be done now, for this reason, and nothing is lost.
    Blocked(String),
}

/// What a branch has when its item is to be closed.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Delivery {
    /// The files of the worktree that differ from its last commit.
    pub uncommitted: Vec<String>,
    /// That commit, unless there is no such branch.
    pub tip: Option<String>,
    /// The item's own commits, oldest first.
    pub commits: Vec<String>,
    /// Whether the default branch has all of it.
    pub is_landed: bool,
}

/// Something that the caller of a command should know.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Remark {
    /// What it is.
    pub message: String,
    /// What to do about it.
    pub hint: String,
}

impl Remark {
    /// A remark with these fields.
    pub fn new(message: String, hint: String) -> Self {
        Self { message, hint }
    }
}

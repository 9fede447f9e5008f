//! The branch of one item, and how far its landing has come.

use alloc::{format, string::String, vec::Vec};

use serde::{Deserialize, Serialize};

use super::{Delivery, Finding, slug};
use crate::{
    base::{
        names::{BeadId, WorkId},
        time::Timestamp,
    },
    session::{
        config::{Fingerprint, Rig, RigPolicy},
        records::work::Work,
    },
};

/// The branch of an item that a session with a worktree has claimed.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Branch {
    /// The item.
    pub item: WorkId,
    /// The rig in whose repository it is.
    pub rig: Rig,
    /// Its name there.
    pub name: String,
    /// The session that has claimed it last.
    pub holder: BeadId,
    /// Its last commit when the item was last closed. That is what lands.
    pub tip: Option<String>,
    /// The item's own commits then, oldest first.
    pub commits: Vec<String>,
    /// How far it has come toward the default branch.
    pub landing: Landing,
}

/// How far a [`Branch`] has come toward the default branch.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Landing {
    /// Its item is unfinished.
    Unfinished,
    /// The same, because a landing has failed with this output.
    Rejected(String),
    /// Its item is closed, and nobody has asked for a landing.
    Unasked,
    /// It is to land.
    Pending(Pending),
    /// It is in the default branch, since this commit.
    Landed(String),
    /// It is not to land, since an operator has said so, or has closed its item undone.
    Abandoned,
}

/// A landing that has been asked for.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Pending {
    /// When.
    pub since: Timestamp,
    /// The merge that has passed the check, once there is one.
    pub merge: Option<Merge>,
    /// What it waits for a person to clear away.
    pub obstacle: Option<String>,
}

/// A merge that is in no branch yet.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Merge {
    /// The commit that the default branch was at. It may land only while that is still so.
    pub base: String,
    /// The merge itself.
    pub commit: String,
}

impl Merge {
    /// A merge with these fields.
    pub fn new(base: String, commit: String) -> Self {
        Self { base, commit }
    }
}

impl Landing {
    pub(crate) fn asked(now: Timestamp) -> Self {
        Self::Pending(Pending { since: now, merge: None, obstacle: None })
    }

    /// Whether finished work has yet to land.
    pub fn is_outstanding(&self) -> bool {
        matches!(self, Self::Unasked | Self::Pending(_))
    }

    /// One word for it.
    pub fn as_str(&self) -> &'static str {
        match self {
            Self::Unfinished => "unfinished",
            Self::Rejected(_) => "rejected",
            Self::Unasked => "unlanded",
            Self::Pending(Pending { obstacle: Some(_), .. }) => "waiting",
            Self::Pending(_) => "landing",
            Self::Landed(_) => "landed",
            Self::Abandoned => "abandoned",
        }
    }

    /// The output, the obstacle or the commit that goes with that word.
    pub fn detail(&self) -> Option<&str> {
        match self {
            Self::Rejected(text) | Self::Landed(text) => Some(text),
            Self::Pending(pending) => pending.obstacle.as_deref(),
            Self::Unfinished | Self::Unasked | Self::Abandoned => None,
        }
    }
}

impl Pending {
    /// What follows once its next step has ended so.
    pub(crate) fn after(&self, finding: &Finding) -> Landing {
        let pending =
            |merge, obstacle| Landing::Pending(Self { since: self.since, merge, obstacle });
        match finding {
            Finding::Merged(merge) => pending(Some(merge.clone()), None),
            Finding::Landed(commit) => Landing::Landed(commit.clone()),
            Finding::Rejected(output) => Landing::Rejected(output.clone()),
            Finding::Blocked(why) => pending(self.merge.clone(), Some(why.clone())),
            _ => pending(None, None),
        }
    }
}

impl Branch {
    /// Other cities may use the same repository, with the same IDs, so the name has a mark of its own.
    pub(crate) fn new(work: &Work, rig: Rig, holder: BeadId) -> Self {
        let birth = format!("{}", work.created_at.0);
        let mark = Fingerprint::of_texts([birth.as_str(), &work.title]).bits() >> 40;
        Self {
            item: work.id.clone(),
            rig,
            name: format!("gc/{}-{mark:06x}", slug(work.id.as_str())),
            holder,
            tip: None,
            commits: Vec::new(),
            landing: Landing::Unfinished,
        }
    }

    /// Takes in what its item has been closed with. A branch with nothing to land still takes its
    /// turn, since that is what deletes it. An item that nobody held was given up, not finished.
    pub(crate) fn deliver(
        &mut self,
        delivery: &Delivery,
        was_held: bool,
        policy: &RigPolicy,
        now: Timestamp,
    ) {
        (self.tip, self.commits) = (delivery.tip.clone(), delivery.commits.clone());
        self.landing = match delivery.tip {
            None => Landing::Abandoned,
            Some(_) if delivery.is_landed => Landing::asked(now),
            Some(_) if !was_held => Landing::Abandoned,
            Some(_) if policy.auto_land => Landing::asked(now),
            Some(_) => Landing::Unasked,
        };
    }
}

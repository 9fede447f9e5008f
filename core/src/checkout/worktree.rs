//! The worktree of one session.

use alloc::{format, string::String};

use serde::{Deserialize, Serialize};

use super::{Finding, Removal};
use crate::{
    base::names::BeadId,
    session::{
        config::{Fingerprint, Rig},
        records::bead::Bead,
    },
};

/// A worktree that a session has, or has had. Only these are ever removed.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Worktree {
    /// The session.
    pub bead: BeadId,
    /// The rig that it is of, which may since have left the config.
    pub rig: Rig,
    /// What has become of it.
    pub upkeep: Upkeep,
}

/// What has become of a [`Worktree`].
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Upkeep {
    /// Nobody has tried to remove it since its session last ran.
    InUse,
    /// Its session has retired, and it stays for this reason.
    Kept(String),
    /// It is gone.
    Removed,
}

impl Worktree {
    pub(crate) fn new(bead: BeadId, rig: Rig) -> Self {
        Self { bead, rig, upkeep: Upkeep::InUse }
    }

    /// Its removal, if `bead`, whose worktree it is, has retired.
    pub(crate) fn removal(&self, bead: &Bead, owns_work: bool) -> Option<Removal> {
        let has_retired = !bead.is_open() || !bead.eligible || (bead.is_retired() && !owns_work);
        (bead.run.is_none() && has_retired && self.upkeep != Upkeep::Removed).then(|| Removal {
            bead: bead.id.clone(),
            epoch: bead.epoch,
            rig: self.rig.clone(),
            is_forced: false,
        })
    }

    /// The record once its removal has ended so.
    pub(crate) fn after(&self, finding: &Finding) -> Self {
        let upkeep = match finding {
            Finding::Removed(_) => Upkeep::Removed,
            Finding::Blocked(why) => Upkeep::Kept(why.clone()),
            _ => self.upkeep.clone(),
        };
        Self { upkeep, ..self.clone() }
    }
}

/// `id` as one part of a path or of a ref's name. An imported ID may hold anything, and a file
/// system may ignore case, so any but a plain one is told from others by a hash.
pub fn slug(id: &str) -> String {
    const LONGEST: usize = 40;
    let is_plain = |letter: char| matches!(letter, 'a'..='z' | '0'..='9' | '-');
    if id.len() <= LONGEST && id.starts_with(char::is_alphanumeric) && id.chars().all(is_plain) {
        return id.into();
    }
    let plain = String::from_iter(id.chars().filter(|letter| is_plain(*letter)).take(LONGEST));
    format!("_{plain}_{:016x}", Fingerprint::of_texts([id]).bits())
}

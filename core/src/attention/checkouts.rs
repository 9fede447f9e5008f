//! What a landing or a worktree needs a person for.

use alloc::format;

use super::{Entry, Kind};
use crate::{
    base::phrase::word,
    checkout::{Branch, Landing, Upkeep, Worktree},
};

pub(crate) fn of_branch(branch: &Branch) -> Option<Entry> {
    let Landing::Pending(pending) = &branch.landing else { return None };
    let message = format!("{} waits to land: {}", branch.item, pending.obstacle.as_ref()?);
    let id = word(branch.item.as_str());
    let remedy = format!("clear that away, and it lands by itself; or gc work land {id} --abandon");
    Some(Entry::new(Kind::Landing, branch.item.token(), message, remedy).begun(pending.since))
}

pub(crate) fn of_worktree(worktree: &Worktree) -> Option<Entry> {
    let Upkeep::Kept(why) = &worktree.upkeep else { return None };
    let message = format!("the worktree of {} is kept: {why}", worktree.bead);
    let remedy = "see gc worktree list; gc worktree prune --force saves and removes it";
    Some(Entry::new(Kind::KeptWorktree, worktree.bead.token(), message, remedy.into()))
}

//! A git worktree for each session, a branch for each item, and the landing of that branch.
//!
//! These are the records, and the [`Job`]s that an adapter performs with `git`. Any job may be cut
//! short and given again, so none depends on whether it has been done before.

mod branch;
mod job;
mod worktree;

pub use self::{
    branch::{Branch, Landing, Merge, Pending},
    job::{Delivery, Finding, Job, Landable, Remark, Removal, Switch},
    worktree::{Upkeep, Worktree, slug},
};

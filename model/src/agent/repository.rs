//! A rig's repository as the model has it, and an adapter that does with it as the real one.
//!
//! A commit is the set of changes that it has. A change whose name ends in `!` fails a landing,
//! unless the change of the same name without that is there too.

use std::collections::{BTreeMap, BTreeSet};

use gc_core::{
    checkout::{Delivery, Finding, Job, Landable, Merge, Removal, Switch},
    names::BeadId,
    runtime::Tag,
};

type Changes = BTreeSet<String>;

/// One repository.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Repository {
    /// The worktree of each session.
    pub trees: BTreeMap<BeadId, Tree>,
    /// The branches of items.
    pub branches: BTreeMap<String, Changes>,
    /// What has been merged into the default branch, oldest first.
    pub landed: Vec<String>,
    /// The changes that have been saved under a ref.
    pub saved: Changes,
    /// Every change that was ever made.
    pub written: Changes,
    /// Whether the user's uncommitted files are in the way of a landing.
    pub is_obstructed: bool,
}

/// One worktree.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Tree {
    /// The latest run that has taken it up.
    pub epoch: u32,
    /// The branch that it is on.
    pub branch: Option<String>,
    /// What is not committed.
    pub edits: Changes,
}

fn commit_of(changes: &Changes) -> String {
    Vec::from_iter(changes.iter().map(String::as_str)).join(" ")
}

fn changes_in(commit: &str) -> impl Iterator<Item = String> {
    commit.split_whitespace().map(String::from)
}

impl Repository {
    pub(super) fn take_up(&mut self, tag: &Tag) {
        self.trees.entry(tag.bead.clone()).or_default().epoch = tag.epoch;
    }

    /// Has a session make a change. Without a worktree, that is lost.
    pub fn edit(&mut self, bead: &BeadId, change: &str) {
        self.written.insert(change.into());
        if let Some(tree) = self.trees.get_mut(bead) {
            tree.edits.insert(change.into());
        }
    }

    /// Has it commit what it has changed.
    pub fn commit(&mut self, bead: &BeadId) {
        if let Some(Tree { branch: Some(name), edits, .. }) = self.trees.get_mut(bead) {
            self.branches.entry(name.clone()).or_default().append(edits);
        }
    }

    /// The changes that the default branch has.
    pub fn default_branch(&self) -> Changes {
        self.landed.iter().flat_map(|commit| changes_in(commit)).collect()
    }

    /// Performs `job`.
    pub fn perform(&mut self, job: &Job) -> Finding {
        match job {
            Job::Switch(switch) => self.switch(switch),
            Job::Deliver(switch, is_held) => Finding::Delivered(self.deliver(switch, *is_held)),
            Job::Merge(landable) | Job::Advance(landable, _) if self.has(&landable.tip) => {
                self.finish(landable)
            }
            Job::Merge(landable) => self.merge(landable),
            Job::Advance(_, merge) if merge.base != self.landed.len().to_string() => Finding::Stale,
            Job::Advance(..) if self.is_obstructed => {
                Finding::Blocked("a file is in the way".into())
            }
            Job::Advance(landable, merge) => {
                self.landed.push(merge.commit.clone());
                self.finish(landable)
            }
            Job::Remove(removal) => self.remove(removal),
            other => unreachable!("the model cannot perform {other:?}"),
        }
    }

    fn has(&self, commit: &str) -> bool {
        self.default_branch().is_superset(&changes_in(commit).collect())
    }

    fn switch(&mut self, switch: &Switch) -> Finding {
        let (holder, name) = (&switch.branch.holder, Some(switch.branch.name.clone()));
        if !self.trees.contains_key(holder) {
            return Finding::Blocked("its worktree is missing".into());
        }
        for (bead, tree) in &mut self.trees {
            if bead == holder && tree.branch != name {
                self.saved.append(&mut tree.edits);
                tree.branch.clone_from(&name);
            } else if bead != holder && tree.branch == name {
                tree.branch = None;
            }
        }
        let blockers = switch.blockers.iter().flat_map(|commit| changes_in(commit));
        self.branches.entry(switch.branch.name.clone()).or_default().extend(blockers);
        Finding::Switched(Vec::new())
    }

    fn deliver(&mut self, switch: &Switch, is_held: bool) -> Delivery {
        let (name, mut delivery) = (&switch.branch.name, Delivery::default());
        let is_at_it = |tree: &&mut Tree| is_held && tree.branch.as_ref() == Some(name);
        if let Some(tree) = self.trees.get_mut(&switch.branch.holder).filter(is_at_it) {
            delivery.uncommitted = tree.edits.iter().cloned().collect();
            tree.branch.take_if(|_| delivery.uncommitted.is_empty());
        }
        delivery.tip = self.branches.get(name).map(commit_of);
        delivery.is_landed = delivery.tip.as_ref().is_some_and(|tip| self.has(tip));
        delivery
    }

    fn merge(&self, landable: &Landable) -> Finding {
        let changes = Changes::from_iter(changes_in(&landable.tip));
        let mut faults = changes.iter().filter_map(|change| change.strip_suffix('!'));
        match faults.find(|mend| !changes.contains(*mend)) {
            Some(fault) => Finding::Rejected(format!("{fault} conflicts")),
            None => {
                Finding::Merged(Merge::new(self.landed.len().to_string(), landable.tip.clone()))
            }
        }
    }

    fn finish(&mut self, landable: &Landable) -> Finding {
        let name = &landable.branch.name;
        if self.branches.get(name).map(commit_of).as_ref() == Some(&landable.tip) {
            self.branches.remove(name);
        }
        Finding::Landed(landable.tip.clone())
    }

    fn remove(&mut self, removal: &Removal) -> Finding {
        let Some(tree) = self.trees.get_mut(&removal.bead) else { return Finding::Removed(None) };
        if tree.epoch > removal.epoch {
            return Finding::Stale;
        }
        if removal.is_forced {
            self.saved.append(&mut tree.edits);
        }
        if !tree.edits.is_empty() {
            return Finding::Blocked("it has changes".into());
        }
        self.trees.remove(&removal.bead);
        Finding::Removed(None)
    }
}

//! What must be true of worktrees and landings. These are vacuous in a world without a repository.

use std::collections::BTreeSet;

use gc_core::{
    attention::Kind,
    checkout::{Branch, Landing},
    city::DetailIndex,
    work::{Work, WorkStatus},
};

use super::{
    properties::{OfState, OfStep},
    state::{Happening, State},
};
use crate::study::{Named, Verdict, named};

pub(super) const SAFETY: &[Named<OfStep>] = named![
    w1_no_work_is_lost,
    w2_each_session_has_a_worktree_of_its_own_on_the_branch_of_its_item,
    w3_no_item_lands_twice,
    w4_an_item_is_not_closed_with_uncommitted_changes,
    w5_what_is_said_to_have_landed_has,
];

pub(super) const GOALS: &[Named<OfState>] = named![
    v1_each_closed_item_has_landed_or_is_on_the_list,
    v2_each_worktree_is_used_or_on_the_list,
];

fn branches(state: &State) -> Vec<std::sync::Arc<Branch>> {
    state.details(DetailIndex::Branches)
}

fn w1_no_work_is_lost(_: &Happening, state: &State) -> Verdict {
    let git = &state.machine.repository;
    let mut kept = git.default_branch();
    kept.extend(git.branches.values().chain([&git.saved]).flatten().cloned());
    kept.extend(git.trees.values().flat_map(|tree| &tree.edits).cloned());
    (!git.written.is_empty()).then(|| git.written.is_subset(&kept))
}

fn w2_each_session_has_a_worktree_of_its_own_on_the_branch_of_its_item(
    _: &Happening,
    state: &State,
) -> Verdict {
    state.config().templates().find(|template| template.process.has_worktree())?;
    let (branches, mut taken) = (branches(state), BTreeSet::new());
    let is_right = |tag: &gc_core::runtime::Tag| {
        let Some(tree) = state.machine.repository.trees.get(&tag.bead) else { return false };
        let Some((item, _)) = state.held(tag) else { return true };
        let branch = branches.iter().find(|branch| branch.item == item).map(|it| it.name.clone());
        branch.is_some() && tree.branch == branch && taken.insert(branch)
    };
    state.running().iter().map(is_right).min()
}

fn w3_no_item_lands_twice(_: &Happening, state: &State) -> Verdict {
    let landed = &state.machine.repository.landed;
    (!landed.is_empty()).then(|| BTreeSet::from_iter(landed).len() == landed.len())
}

fn closed(state: &State) -> impl Iterator<Item = std::sync::Arc<Work>> {
    state.records::<Work>().filter(|work| work.status == WorkStatus::Closed)
}

/// Each change has the ID of its item for a name.
fn w4_an_item_is_not_closed_with_uncommitted_changes(_: &Happening, state: &State) -> Verdict {
    let is_committed = |work: std::sync::Arc<Work>| {
        let tree = state.machine.repository.trees.get(&work.assignee.as_ref()?.into())?;
        Some(!tree.edits.contains(work.id.as_str()))
    };
    closed(state).filter_map(is_committed).min()
}

fn w5_what_is_said_to_have_landed_has(_: &Happening, state: &State) -> Verdict {
    let changes = state.machine.repository.default_branch();
    let landed = branches(state).into_iter().filter(|it| matches!(it.landing, Landing::Landed(_)));
    landed.map(|branch| changes.contains(branch.item.as_str())).min()
}

fn is_listed(state: &State, kind: Kind, subject: &str) -> bool {
    state.attention().iter().any(|entry| entry.kind == kind && entry.subject.as_str() == subject)
}

fn v1_each_closed_item_has_landed_or_is_on_the_list(state: &State) -> Verdict {
    branches(state).first()?;
    let changes = state.machine.repository.default_branch();
    let is_known = |id: &str| changes.contains(id) || is_listed(state, Kind::Landing, id);
    closed(state).map(|work| is_known(work.id.as_str())).min()
}

fn v2_each_worktree_is_used_or_on_the_list(state: &State) -> Verdict {
    branches(state).first()?;
    let is_used = |bead: &str| state.running().iter().any(|tag| tag.bead.as_str() == bead);
    let mut trees = state.machine.repository.trees.keys().map(|bead| bead.as_str());
    Some(trees.all(|bead| is_used(bead) || is_listed(state, Kind::KeptWorktree, bead)))
}

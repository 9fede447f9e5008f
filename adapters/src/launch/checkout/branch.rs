//! Puts a worktree on an item's branch, and finds what that branch has.

use gc_core::checkout::{Delivery, Landing, Remark, Switch};

use super::{
    git::head_of,
    repository::Repository,
    tree::{self, Note, Tree},
};
use crate::city::CityDir;

fn tree_of(city: &CityDir, switch: &Switch) -> Tree {
    Tree::of_session(city, &switch.branch.rig, &switch.branch.holder)
}

pub(super) fn switch(city: &CityDir, switch: &Switch) -> Result<Vec<Remark>, String> {
    let (tree, name) = (tree_of(city, switch), &switch.branch.name);
    let _lock = tree.lock()?;
    let Some(mut note) = tree.note()?.filter(|_| tree.exists()) else {
        let path = tree.path.display();
        return Err(format!("{path} is missing, and `gc runtime request-restart` makes it anew"));
    };
    let (git, mut remarks) = (tree.git(), Vec::new());
    let default_branch = switch.default_branch.clone().unwrap_or(note.default_branch.clone());
    // One call answers all three questions, since a claim should cost little more than its switch.
    let (own, base) = (glob_of(name), glob_of(&default_branch));
    let found = git.run(&["rev-parse", "HEAD", "--symbolic-full-name", "HEAD", &own, &base])?;
    let found = Vec::from_iter(found.lines());
    let [head, on, refs @ ..] = &found[..] else { return Err("its HEAD is unknown".into()) };
    let is_parked = *on == "HEAD" && note.parked_at.as_deref() == Some(head);
    // An agent that is at work on its item may be on any branch, or in the middle of a rebase.
    if note.branch.as_ref() != Some(name) || is_parked {
        if !is_parked {
            if switch.holds_others && !tree.uncommitted()?.is_empty() {
                return Err("what has been changed for its other item is not committed".into());
            }
            remarks.extend(clear(&tree)?);
        }
        let base = match refs.contains(&head_of(&default_branch).as_str()) {
            true => head_of(&default_branch),
            false => tree.repository.base(&default_branch)?,
        };
        remarks.extend(tree.while_uncovered(&note, || {
            if refs.contains(&head_of(name).as_str()) {
                take_from_others(city, &tree, name)?;
                git.run(&["switch", "--quiet", "--no-guess", name])?;
            } else {
                git.run(&["switch", "--quiet", "--no-track", "--create", name, &base])?;
            }
            merge_blockers(&tree, &switch.blockers)
        })?);
        let hint = "fetch that commit in the rig's copy of the submodule";
        remarks.extend(tree.update_submodules().err().map(|why| Remark::new(why, hint.into())));
        (note.branch, note.parked_at) = (Some(name.clone()), None);
        tree.keep(&note)?;
    }
    Ok(remarks)
}

/// The option by which `rev-parse` prints a branch only if it exists. A pattern must have a
/// wildcard, so it may print others too.
fn glob_of(branch: &str) -> String {
    format!("--glob={}*", head_of(branch))
}

/// What an earlier item has left must not become a part of the next.
fn clear(tree: &Tree) -> Result<Option<Remark>, String> {
    if tree.unsaved()?.is_none() && !tree.is_under_way()? {
        return Ok(None);
    }
    tree.check_nested_repositories()?;
    let (saved, git) = (tree.save()?, tree.git());
    git.output(&["rebase", "--quit"])?;
    git.run(&["reset", "--quiet", "--hard"])?;
    git.run(&["clean", "--quiet", "--force", "-d"])?;
    let message = format!("what was left in this worktree is saved in {saved}");
    Ok(Some(Remark::new(message, format!("`git log -p {saved}` shows it"))))
}

/// A branch can be in one worktree only. An earlier attempt's lets go of it, and keeps its files.
fn take_from_others(city: &CityDir, tree: &Tree, name: &str) -> Result<(), String> {
    let Some(checkout) = tree.repository.checkout_on(name)?.filter(|it| !tree.is(&it.path)) else {
        return Ok(());
    };
    let path = tree::dir(city).join(checkout.path.file_name().unwrap_or_default());
    let other = Tree { path, repository: tree.repository.clone() };
    if !other.is(&checkout.path) {
        return Err(format!("{} has it checked out", checkout.path.display()));
    }
    if !other.exists() {
        return other.discard();
    }
    other.git().run(&["update-ref", "--no-deref", "HEAD", "HEAD"])?;
    let mut note = other.note()?.unwrap_or_default();
    (note.branch, note.parked_at) = (None, None);
    other.keep(&note)
}

/// A conflict between blockers is for the agent to resolve.
fn merge_blockers(tree: &Tree, blockers: &[String]) -> Result<Vec<Remark>, String> {
    let (git, mut remarks) = (tree.git(), Vec::new());
    for commit in blockers {
        let merged =
            git.ask(&["merge", "--quiet", "--ff", "--no-edit", "--no-autostash", commit])?;
        if merged.is_none() {
            git.output(&["merge", "--abort"])?;
            let message = "the work of one of its blockers conflicts with this branch".into();
            remarks.push(Remark::new(
                message,
                format!("run `git merge {commit}`, and resolve that first"),
            ));
        }
    }
    Ok(remarks)
}

pub(super) fn deliver(city: &CityDir, switch: &Switch, is_held: bool) -> Result<Delivery, String> {
    let (tree, name) = (tree_of(city, switch), &switch.branch.name);
    tree.repository.check()?;
    let _lock = tree.lock()?;
    if is_held && tree.exists() {
        let Some(note) = tree.note()?.filter(|note| note.branch.as_ref() == Some(name)) else {
            let id = &switch.branch.item;
            return Err(format!(
                "its worktree is not on {name}, where `gc work claim {id}` puts it"
            ));
        };
        let mut unfinished = Delivery::default();
        unfinished.uncommitted = tree.uncommitted()?;
        if !unfinished.uncommitted.is_empty() {
            return Ok(unfinished);
        }
        park(&tree, name, note)?;
    }
    contents(&tree.repository, switch)
}

/// Brings the branch up to the worktree, whose agent may have made a branch of its own, and lets go
/// of it, so that a landing can delete it.
fn park(tree: &Tree, name: &str, mut note: Note) -> Result<(), String> {
    let git = tree.git();
    if tree.is_under_way()? {
        return Err("its worktree is in the middle of a merge or a rebase".into());
    }
    let head = git.run(&["rev-parse", "HEAD"])?;
    let tip = git.commit(&head_of(name))?;
    if tip.as_ref().map_or(Ok(true), |tip| git.is_ancestor(tip, &head))? {
        git.run(&["update-ref", &head_of(name), &head])?;
    } else {
        return Err(format!(
            "its worktree lacks commits of {name}, and `git switch {name}` goes back to that"
        ));
    }
    git.run(&["update-ref", "--no-deref", "HEAD", &head])?;
    note.parked_at = Some(head);
    tree.keep(&note)
}

fn contents(repository: &Repository, switch: &Switch) -> Result<Delivery, String> {
    let (git, mut delivery) = (repository.git(), Delivery::default());
    let Some(tip) = git.commit(&head_of(&switch.branch.name))? else { return Ok(delivery) };
    let base = repository.base(&repository.default_branch(switch.default_branch.as_deref())?)?;
    let mut arguments = vec!["rev-list", "--reverse", &tip, "--not", &base];
    arguments.extend(switch.blockers.iter().map(String::as_str));
    delivery.commits = git.run(&arguments)?.lines().map(String::from).collect();
    delivery.is_landed = git.is_ancestor(&tip, &base)?;
    delivery.tip = Some(tip);
    Ok(delivery)
}

/// The item's own commits, and each of them with its changes.
pub fn patch(city: &CityDir, switch: &Switch) -> Result<(Vec<String>, String), String> {
    let repository = Repository::of(city, &switch.branch.rig);
    repository.check()?;
    let commits = match switch.branch.landing {
        Landing::Unfinished | Landing::Rejected(_) => contents(&repository, switch)?.commits,
        _ => switch.branch.commits.clone(),
    };
    if commits.is_empty() {
        return Ok((commits, String::new()));
    }
    let mut arguments = vec!["show", "--no-color", "--no-ext-diff", "--no-textconv"];
    arguments.extend(commits.iter().map(String::as_str));
    let patch = repository.git().run(&arguments)?;
    Ok((commits, patch))
}

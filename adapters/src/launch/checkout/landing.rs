//! Merges a branch aside, and fast-forwards the default branch to that merge.

use std::{fs, path::Path};

use gc_core::checkout::{Finding, Landable, Merge};

use super::{
    git::{Git, complaint, head_of, printed},
    repository::Repository,
    tree::{self, Tree, failed},
};
use crate::{city::CityDir, system::clock};

/// How the worktree of a check is named. No session's has a dot.
const SCRATCH: &str = "landing.";

/// What a check has made of a merged tree.
pub(crate) enum Verdict {
    Passed,
    /// With this output.
    Failed(String),
}

/// The repository, its default branch, and the commit that this is at.
fn target(city: &CityDir, landable: &Landable) -> Result<(Repository, String, String), String> {
    let repository = Repository::of(city, &landable.branch.rig);
    repository.check()?;
    let branch = repository.default_branch(landable.policy.default_branch.as_deref())?;
    let base = repository.base(&branch)?;
    Ok((repository, branch, base))
}

pub(super) fn merge(
    city: &CityDir,
    landable: &Landable,
    check: impl FnOnce(&Path) -> Result<Verdict, String>,
) -> Result<Finding, String> {
    let (repository, branch, base) = target(city, landable)?;
    let (git, tip) = (repository.git(), &landable.tip);
    discard_scratch(city, &repository)?;
    if git.is_ancestor(tip, &base)? {
        return landed(&git, landable, tip);
    }
    for (blocker, commit) in &landable.blockers {
        if git.is_ancestor(commit, tip)? && !git.is_ancestor(commit, &base)? {
            return Err(format!("it has the work of {blocker}, which must land first"));
        }
    }
    let arguments =
        ["merge-tree", "--write-tree", "--name-only", "--allow-unrelated-histories", &base, tip];
    let output = git.output(&arguments)?;
    let merged = printed(&output);
    let tree = match (output.status.code(), merged.split_once("\n\n")) {
        (Some(0), _) => merged.lines().next().unwrap_or_default(),
        (Some(1), Some((_, messages))) => {
            let advice =
                format!("it conflicts with {branch}, so run `git merge {branch}` and resolve that");
            return Ok(Finding::Rejected(format!("{advice}\n{messages}")));
        }
        _ => return Err(complaint(&arguments, &output)),
    };
    let title =
        String::from_iter(landable.title.lines().next().unwrap_or_default().chars().take(200));
    let message = format!("Land {}: {title}", landable.branch.item).replace('\0', "");
    let commit = git.run(&["commit-tree", tree, "-p", &base, "-p", tip, "-m", &message])?;
    check_submodules(&repository, &base, &commit)?;
    if landable.policy.check.is_some()
        && let Verdict::Failed(output) = check_aside(city, repository, &commit, check)?
    {
        return Ok(Finding::Rejected(output));
    }
    Ok(Finding::Merged(Merge::new(base, commit)))
}

/// A pointer to a commit that only a worktree has would leave every later checkout without it.
fn check_submodules(repository: &Repository, base: &str, merge: &str) -> Result<(), String> {
    let changes = repository.git().run(&["diff-tree", "-r", "-z", "--no-renames", base, merge])?;
    let changes = Vec::from_iter(changes.split_terminator('\0'));
    for [change, path] in changes.as_chunks().0 {
        let copy = repository.top.join(path);
        if let [_, "160000", _, commit, _] = Vec::from_iter(change.split(' '))[..]
            && copy.join(".git").exists()
            && Git::at(&copy).commit(commit)?.is_none()
        {
            return Err(format!(
                "it needs commit {commit}, which must first be fetched into {}",
                copy.display()
            ));
        }
    }
    Ok(())
}

/// Each check has a worktree of its own, since a dead controller's may still be running in another.
fn check_aside(
    city: &CityDir,
    repository: Repository,
    commit: &str,
    check: impl FnOnce(&Path) -> Result<Verdict, String>,
) -> Result<Verdict, String> {
    let scratch =
        Tree { path: tree::dir(city).join(format!("{SCRATCH}{}", clock::now().0)), repository };
    let added = scratch.lock().and_then(|_lock| scratch.add(commit));
    let verdict = added.and_then(|trouble| trouble.map_or(Ok(()), Err)).and_then(|()| {
        let dir = scratch.work_dir();
        fs::create_dir_all(&dir).map_err(failed("create", &dir))?;
        check(&dir)
    });
    discard_scratch(city, &scratch.repository)?;
    verdict
}

fn discard_scratch(city: &CityDir, repository: &Repository) -> Result<(), String> {
    let listed = repository.checkouts()?.into_iter().map(|checkout| checkout.path);
    for listed in listed {
        let name = listed.file_name().unwrap_or_default();
        let scratch = Tree { path: tree::dir(city).join(name), repository: repository.clone() };
        if name.as_encoded_bytes().starts_with(SCRATCH.as_bytes()) && scratch.is(&listed) {
            let _lock = scratch.lock()?;
            scratch.discard()?;
        }
    }
    Ok(())
}

pub(super) fn advance(
    city: &CityDir,
    landable: &Landable,
    merge: &Merge,
) -> Result<Finding, String> {
    let (repository, branch, base) = target(city, landable)?;
    let git = repository.git();
    // A merge that has waited for weeks may have been collected as garbage.
    if git.commit(&merge.commit)?.is_none() {
        return Ok(Finding::Stale);
    }
    if git.is_ancestor(&merge.commit, &base)? {
        return landed(&git, landable, &merge.commit);
    }
    if base != merge.base {
        return Ok(Finding::Stale);
    }
    match repository.checkout_on(&branch)? {
        Some(checkout) => {
            // On a branch that is unborn, git would overwrite a file that it ignores.
            if checkout.head.is_none() {
                let files = git.run(&["ls-tree", "-r", "-z", "--name-only", &merge.commit])?;
                let mut files = files.split_terminator('\0').map(|file| checkout.path.join(file));
                if let Some(file) = files.find(|file| file.symlink_metadata().is_ok()) {
                    return Err(format!("it would overwrite {}", file.display()));
                }
            }
            let options = ["--quiet", "--ff-only", "--no-overwrite-ignore", "--no-autostash"];
            let merged =
                Git::at(&checkout.path).run(&[&["merge"], &options[..], &[&merge.commit]].concat());
            merged.map_err(|why| format!("in {}, {why}", checkout.path.display()))?
        }
        // Unlike `update-ref`, this refuses a branch that is being rebased.
        None => {
            let options =
                ["--quiet", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules"];
            let refspec = format!("{}:{}", merge.commit, head_of(&branch));
            git.run(&[&["fetch"], &options[..], &[".", &refspec]].concat())?
        }
    };
    landed(&git, landable, &merge.commit)
}

/// The item's branch goes, unless it has gained commits since or is checked out.
fn landed(git: &Git, landable: &Landable, commit: &str) -> Result<Finding, String> {
    let name = &landable.branch.name;
    if git.commit(&head_of(name))?.as_ref() == Some(&landable.tip) {
        git.output(&["branch", "--quiet", "--delete", "--force", name])?;
    }
    Ok(Finding::Landed(commit.into()))
}

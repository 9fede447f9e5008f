//! Finds what a worktree holds that no ref has, and saves it under one.

use std::{fs, path::Path};

use super::{
    git::{Git, text},
    tree::{Tree, failed},
};

/// What git keeps while it is in the middle of something that a person is to finish.
const UNDER_WAY: [&str; 5] =
    ["MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD", "rebase-merge", "rebase-apply"];

impl Tree {
    /// The files that differ from its last commit, whatever the user has `git status` leave out.
    pub(super) fn uncommitted(&self) -> Result<Vec<String>, String> {
        let covered = self.edited_covers()?.into_iter();
        let covered =
            covered.map(|path| format!("{path} (an overlay covers it, so undo the edit)"));
        Ok(changes(&self.git())?.into_iter().chain(covered).collect())
    }

    pub(super) fn is_under_way(&self) -> Result<bool, String> {
        let dir = self.git_file("HEAD")?;
        Ok(UNDER_WAY.iter().any(|name| dir.with_file_name(name).exists()))
    }

    /// What would be lost with it, in words.
    pub(super) fn unsaved(&self) -> Result<Option<String>, String> {
        Ok(match &self.uncommitted()?[..] {
            [only] => Some(format!("{only} is not committed")),
            [first, rest @ ..] => {
                Some(format!("{first} and {} more are not committed", rest.len()))
            }
            [] => (!self.git().is_in_a_ref("HEAD")?)
                .then(|| "it has commits that are in no branch".into()),
        })
    }

    /// Saves its files, its index and its commits, and gives the ref. It changes none of them.
    pub(super) fn save(&self) -> Result<String, String> {
        let (git, index) = (self.git(), self.own_file("index"));
        let copy = || {
            fs::create_dir_all(self.own_file("")).and_then(|()| {
                fs::copy(self.git_file("index").map_err(std::io::Error::other)?, &index)
            })
        };
        copy().map_err(failed("write", &index))?;
        let aside = git.clone().with_variable("GIT_INDEX_FILE", &index);
        // An index with conflicts has no tree, and all of its versions are in commits.
        let staged = aside.run(&["write-tree"]).ok();
        for path in self.edited_covers()? {
            aside.run(&["update-index", "--no-skip-worktree", "--", &path])?;
        }
        aside.run(&["add", "--all"])?;
        let files = aside.run(&["write-tree"])?;
        let mut parent = git.run(&["rev-parse", "HEAD"])?;
        for (tree, message) in
            staged.iter().zip(["What was staged"]).chain([(&files, "What was not committed")])
        {
            if git.run(&["rev-parse", &format!("{parent}^{{tree}}")])? != *tree {
                parent = git.run(&["commit-tree", tree, "-p", &parent, "-m", message])?;
            }
        }
        self.save_commit(&parent)
    }

    pub(super) fn save_commit(&self, commit: &str) -> Result<String, String> {
        let session = self.path.file_name().unwrap_or_default().to_string_lossy();
        let name = format!("refs/gc/saved/{session}-{commit:.8}");
        self.repository.git().run(&["update-ref", &name, commit])?;
        Ok(name)
    }

    /// The name and the path of each submodule.
    fn submodules(&self) -> Result<Vec<(String, String)>, String> {
        if !self.path.join(".gitmodules").is_file() {
            return Ok(Vec::new());
        }
        let listed = self.git().ask(&[
            "config",
            "-z",
            "-f",
            ".gitmodules",
            "--get-regexp",
            r"^submodule\..*\.path$",
        ])?;
        let submodule = |row: &str| {
            let (key, path) = row.split_once('\n')?;
            Some((key.strip_prefix("submodule.")?.strip_suffix(".path")?.into(), path.into()))
        };
        Ok(listed.unwrap_or_default().split('\0').filter_map(submodule).collect())
    }

    /// Gives it the submodules that the rig has, from the rig's own copies, so that nothing is fetched.
    pub(super) fn update_submodules(&self) -> Result<(), String> {
        for (name, path) in self.submodules()? {
            let source = self.repository.top.join(&path);
            if source.join(".git").exists() {
                let git = self.git().with_setting("protocol.file.allow", "always");
                let git = git.with_setting(&format!("submodule.{name}.url"), text(&source)?);
                git.run(&["submodule", "--quiet", "update", "--checkout", "--", &path])?;
            }
        }
        Ok(())
    }

    /// No ref of this repository can hold what is in another. Fails if that is in no other place.
    pub(super) fn check_nested_repositories(&self) -> Result<(), String> {
        let untracked = self.git().run(&["ls-files", "-z", "--others", "--exclude-standard"])?;
        let staged = self.git().run(&["ls-files", "-z", "--stage"])?;
        let links = staged.split('\0').filter(|row| row.starts_with("160000 "));
        let links = links.filter_map(|row| Some(row.split_once('\t')?.1));
        for path in untracked.split('\0').filter(|path| path.ends_with('/')).chain(links) {
            let (own, rigs) = (self.path.join(path), self.repository.top.join(path));
            if own.join(".git").exists() && !is_copy(&own, &rigs)? {
                return Err(format!(
                    "the repository in {} has work that the rig lacks; move that yourself",
                    own.display()
                ));
            }
        }
        Ok(())
    }
}

fn changes(git: &Git) -> Result<Vec<String>, String> {
    let options = [
        "--porcelain",
        "-z",
        "--no-renames",
        "--untracked-files=normal",
        "--ignore-submodules=none",
    ];
    let listed = git.run(&[&["status"], &options[..]].concat())?;
    Ok(listed.split('\0').filter_map(|row| row.get(3..)).map(String::from).collect())
}

/// Whether the repository in `own` has no changes, and no commit that the one in `other` lacks.
fn is_copy(own: &Path, other: &Path) -> Result<bool, String> {
    if !other.join(".git").exists() || !changes(&Git::at(own))?.is_empty() {
        return Ok(false);
    }
    for commit in
        Git::at(own).run(&["rev-parse", "HEAD", "--branches", "--glob=refs/stash*"])?.lines()
    {
        if Git::at(other).commit(commit)?.is_none() {
            return Ok(false);
        }
    }
    Ok(true)
}

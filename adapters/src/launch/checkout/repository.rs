//! The repository of one rig.

use std::path::{Path, PathBuf};

use gc_core::config::Rig;

use super::git::{Git, head_of};
use crate::city::CityDir;

/// Where a rig lies in its repository.
#[derive(Clone)]
pub(super) struct Repository {
    home: PathBuf,
    /// The top of the checkout that the rig is in, or the rig itself if there is none.
    pub(super) top: PathBuf,
    /// The rig's directory below that.
    pub(super) prefix: PathBuf,
}

/// One checkout of a repository: its own, or a linked worktree.
pub(super) struct Checkout {
    pub(super) path: PathBuf,
    pub(super) head: Option<String>,
    /// The full name of the branch that it is on.
    pub(super) branch: Option<String>,
}

impl Repository {
    pub(super) fn of(city: &CityDir, rig: &Rig) -> Self {
        let home = city.home_of(Some(rig));
        let home = home.canonicalize().unwrap_or(home);
        let top =
            home.ancestors().find(|dir| dir.join(".git").exists()).unwrap_or(&home).to_owned();
        let prefix = home.strip_prefix(&top).unwrap_or(Path::new("")).into();
        Self { home, top, prefix }
    }

    pub(super) fn git(&self) -> Git {
        Git::at(&self.top)
    }

    pub(super) fn check(&self) -> Result<(), String> {
        let home = self.home.display();
        match (self.home.is_dir(), self.top.join(".git").exists()) {
            (false, _) => Err(format!("the rig's directory {home} does not exist")),
            (true, false) => Err(format!(
                "{home} is no git repository; run `git init` there, or set `checkout = \"shared\"`"
            )),
            (true, true) => Ok(()),
        }
    }

    /// The branch that work begins from and lands on.
    pub(super) fn default_branch(&self, configured: Option<&str>) -> Result<String, String> {
        if let Some(name) = configured {
            return Ok(name.into());
        }
        let format = "--format=%(HEAD)%(refname) %(symref)";
        let patterns = ["refs/heads", "refs/remotes/origin/HEAD"];
        let listed = self.git().run(&[&["for-each-ref", format][..], &patterns].concat())?;
        let rows = Vec::from_iter(listed.lines().filter_map(|row| row.get(1..)?.split_once(' ')));
        let local = rows.iter().filter_map(|(name, _)| name.strip_prefix("refs/heads/"));
        let local = Vec::from_iter(local.filter(|name| !name.starts_with("gc/")));
        let current =
            listed.lines().find_map(|row| row.strip_prefix("*refs/heads/")).map(str::trim);
        let of_origin =
            rows.iter().find_map(|(_, target)| target.strip_prefix("refs/remotes/origin/"));
        // Whoever makes a linked worktree a rig means its branch.
        let own = current.filter(|_| self.top.join(".git").is_file());
        let only = local.first().copied().filter(|_| local.len() == 1);
        let candidates = [own, of_origin, Some("main"), Some("master"), current, only];
        if let Some(name) = candidates.into_iter().flatten().find(|name| local.contains(name)) {
            return Ok(name.into());
        }
        self.unborn_branch()?.ok_or_else(|| {
            format!(
                "the default branch of {} is not known; set `default_branch` on its rig",
                self.top.display()
            )
        })
    }

    fn unborn_branch(&self) -> Result<Option<String>, String> {
        let name = self.git().ask(&["symbolic-ref", "--quiet", "--short", "HEAD"])?;
        Ok(name.filter(|name| !name.starts_with("gc/")))
    }

    /// The commit that `branch` is at. For one that is unborn, that is an empty commit which is the
    /// same each time.
    pub(super) fn base(&self, branch: &str) -> Result<String, String> {
        if let Some(commit) = self.git().commit(&head_of(branch))? {
            return Ok(commit);
        }
        if self.unborn_branch()?.as_deref() != Some(branch) {
            return Err(format!(
                "{} has no branch `{branch}`; correct `default_branch`",
                self.top.display()
            ));
        }
        let dates = ["GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"];
        let git = dates.iter().fold(self.git(), |git, name| git.with_variable(name, "@0 +0000"));
        git.run(&["commit-tree", &git.run(&["mktree"])?, "-m", "Begin"])
    }

    pub(super) fn checkouts(&self) -> Result<Vec<Checkout>, String> {
        let listed = self.git().run(&["worktree", "list", "--porcelain", "-z"])?;
        let checkout = |record: &str| {
            let field = |key: &str| {
                record.split('\0').find_map(|it| it.strip_prefix(key)).map(String::from)
            };
            let head = field("HEAD ").filter(|id| id.bytes().any(|digit| digit != b'0'));
            Some(Checkout { path: field("worktree ")?.into(), head, branch: field("branch ") })
        };
        Ok(listed.split("\0\0").filter_map(checkout).collect())
    }

    pub(super) fn checkout_on(&self, branch: &str) -> Result<Option<Checkout>, String> {
        Ok(self.checkouts()?.into_iter().find(|it| it.branch == Some(head_of(branch))))
    }
}

//! Runs `git`.

use std::{
    ffi::{OsStr, OsString},
    os::unix::process::CommandExt,
    path::{Path, PathBuf},
    process::{Command, Output, Stdio},
};

/// A hook or a monitor may be a file that an agent has written, and this runs outside its sandbox.
/// The commits made here are ours, and must not wait for a passphrase.
const SETTINGS: [&str; 8] = [
    "core.hooksPath=/dev/null",
    "core.fsmonitor=false",
    "commit.gpgSign=false",
    "user.name=gc",
    "user.email=gc@localhost",
    "submodule.recurse=false",
    "maintenance.auto=false",
    "gc.auto=0",
];
/// A hook that calls `gc` has these set, for a repository that need not be the one that is meant.
const LOCAL_VARIABLES: [&str; 5] =
    ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_PREFIX"];

/// `git` in one directory.
#[derive(Clone)]
pub(super) struct Git {
    dir: PathBuf,
    settings: Vec<OsString>,
    variables: Vec<(&'static str, OsString)>,
}

impl Git {
    pub(super) fn at(dir: &Path) -> Self {
        Self { dir: dir.into(), settings: Vec::new(), variables: Vec::new() }
    }

    pub(super) fn with_setting(mut self, key: &str, value: impl AsRef<OsStr>) -> Self {
        self.settings.push([format!("{key}=").as_ref(), value.as_ref()].join(OsStr::new("")));
        self
    }

    pub(super) fn with_variable(mut self, name: &'static str, value: impl Into<OsString>) -> Self {
        self.variables.push((name, value.into()));
        self
    }

    /// It has a process group of its own, so that neither Ctrl-C nor our death leaves it half done.
    pub(super) fn output(&self, arguments: &[&str]) -> Result<Output, String> {
        let mut git = Command::new("git");
        git.arg("-C").arg(&self.dir).stdin(Stdio::null()).process_group(0);
        let settings = SETTINGS.iter().map(OsStr::new).chain(self.settings.iter().map(|it| &**it));
        git.args(settings.flat_map(|setting| ["-c".as_ref(), setting])).args(arguments);
        LOCAL_VARIABLES.iter().for_each(|name| _ = git.env_remove(name));
        git.env("GIT_TERMINAL_PROMPT", "0").envs(self.variables.iter().cloned());
        git.output().map_err(|error| format!("cannot run git: {error}; install git 2.38 or later"))
    }

    /// What it prints, without the last line's end.
    pub(super) fn run(&self, arguments: &[&str]) -> Result<String, String> {
        let output = self.output(arguments)?;
        if output.status.success() {
            Ok(printed(&output))
        } else {
            Err(complaint(arguments, &output))
        }
    }

    /// The same, for a command that says "no" by the status 1.
    pub(super) fn ask(&self, arguments: &[&str]) -> Result<Option<String>, String> {
        let output = self.output(arguments)?;
        match output.status.code() {
            Some(0) => Ok(Some(printed(&output))),
            Some(1) => Ok(None),
            _ => Err(complaint(arguments, &output)),
        }
    }

    /// The commit that `name` stands for, if there is one.
    pub(super) fn commit(&self, name: &str) -> Result<Option<String>, String> {
        self.ask(&["rev-parse", "--quiet", "--verify", &format!("{name}^{{commit}}")])
    }

    pub(super) fn is_ancestor(&self, older: &str, newer: &str) -> Result<bool, String> {
        Ok(self.ask(&["merge-base", "--is-ancestor", older, newer])?.is_some())
    }

    pub(super) fn is_in_a_ref(&self, commit: &str) -> Result<bool, String> {
        Ok(self.run(&["rev-list", "--max-count=1", commit, "--not", "--glob=refs/*"])?.is_empty())
    }
}

pub(super) fn printed(output: &Output) -> String {
    String::from_utf8_lossy(&output.stdout).trim_end_matches('\n').into()
}

pub(super) fn complaint(arguments: &[&str], output: &Output) -> String {
    let said = String::from_utf8_lossy(&output.stderr);
    let said = Vec::from_iter(said.split_whitespace()).join(" ");
    format!("git {} has failed: {said}", arguments.first().unwrap_or(&""))
}

/// A path as an argument.
pub(super) fn text(path: &Path) -> Result<&str, String> {
    path.to_str().ok_or_else(|| format!("the path {} is not UTF-8", path.display()))
}

pub(super) fn head_of(branch: &str) -> String {
    format!("refs/heads/{branch}")
}

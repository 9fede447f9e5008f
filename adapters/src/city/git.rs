//! The user's `git`, with their credentials and settings.

use std::{
    ffi::OsStr,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use semver::{Version, VersionReq};

use crate::config::read::lock::is_commit;

/// What would point git at another repository, as when `gc` is run from one of its hooks.
const REPOSITORY_VARIABLES: [&str; 6] = [
    "GIT_DIR",
    "GIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_COMMON_DIR",
    "GIT_OBJECT_DIRECTORY",
    "GIT_NAMESPACE",
];

/// A bare clone. Each error is a sentence for the user.
pub(super) struct Repository {
    dir: PathBuf,
}

impl Repository {
    /// Clones the whole history, since not every server hands out a single commit. A `url` that is
    /// a relative path starts from `base`.
    pub(super) fn clone_to(dir: PathBuf, url: &str, base: &Path) -> Result<Self, String> {
        run(git().current_dir(base).args(["clone", "--quiet", "--bare", "--", url]).arg(&dir))?;
        Ok(Self { dir })
    }

    /// The commit of a tag, branch or hash, or else of the highest tag within a range of versions.
    pub(super) fn commit_of(&self, version: Option<&str>) -> Result<Option<String>, String> {
        let version = version.unwrap_or("HEAD");
        if let Some(commit) = self.commit_named(version.strip_prefix("sha:").unwrap_or(version))? {
            return Ok(Some(commit));
        }
        let tags = run(self.git().args(["for-each-ref", "--format=%(refname)", "refs/tags"]))?;
        highest_within(version, tags.lines()).map_or(Ok(None), |tag| self.commit_named(tag))
    }

    pub(super) fn commit_named(&self, name: &str) -> Result<Option<String>, String> {
        let mut command = self.git();
        command.args(["rev-parse", "--quiet", "--verify", "--end-of-options"]);
        let output = command.arg(format!("{name}^{{commit}}")).output().map_err(cannot_run)?;
        let printed = String::from_utf8_lossy(&output.stdout);
        Ok(Some(printed.trim().to_owned()).filter(|commit| is_commit(commit)))
    }

    /// Writes the files of a commit into the empty directory `tree`.
    pub(super) fn check_out(&self, commit: &str, tree: &Path) -> Result<(), String> {
        let mut command = self.git();
        command.env("GIT_WORK_TREE", tree).env("GIT_INDEX_FILE", tree.with_extension("index"));
        // A script with CRLF line ends does not run.
        command.args(["-c", "core.autocrlf=false", "read-tree", "--reset", "-u", commit]);
        run(&mut command).map(drop)
    }

    fn git(&self) -> Command {
        let mut command = git();
        command.args([OsStr::new("--git-dir"), self.dir.as_os_str()]);
        command
    }
}

/// Git asks for passwords on the terminal itself, so it needs no input.
fn git() -> Command {
    let mut command = Command::new("git");
    REPOSITORY_VARIABLES.iter().for_each(|name| _ = command.env_remove(name));
    command.stdin(Stdio::null());
    command
}

fn run(command: &mut Command) -> Result<String, String> {
    let output = command.output().map_err(cannot_run)?;
    if output.status.success() {
        return Ok(String::from_utf8_lossy(&output.stdout).into_owned());
    }
    let said = String::from_utf8_lossy(&output.stderr);
    Err(format!("git failed: {}", Vec::from_iter(said.split_whitespace()).join(" ")))
}

fn cannot_run(error: std::io::Error) -> String {
    format!("cannot run `git`: {error}")
}

/// A bare `1.2` means any `1.2.x`, where Cargo would also take `1.3`.
fn highest_within<'a>(range: &str, tags: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    let bare = range.strip_prefix('v').unwrap_or(range);
    let range = match bare.starts_with(|letter: char| letter.is_ascii_digit()) {
        true => VersionReq::parse(&format!("={bare}")).ok()?,
        false => VersionReq::parse(range).ok()?,
    };
    let version = |tag: &str| {
        let name = tag.strip_prefix("refs/tags/")?;
        Version::parse(name.strip_prefix('v').unwrap_or(name)).ok()
    };
    let versions = tags.filter_map(|tag| Some((version(tag)?, tag)));
    versions.filter(|(version, _)| range.matches(version)).max().map(|(_, tag)| tag)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_range_takes_the_highest_release_within_it() {
        let tags = ["v1.2.0", "1.2.10", "v1.2.9", "v1.3.0", "v1.4.0-rc.1", "v2.0.0", "nightly"];
        let tags = tags.map(|tag| format!("refs/tags/{tag}"));
        let cases = [
            ("^1.2", Some("v1.3.0")),
            ("~1.2", Some("1.2.10")),
            ("1.2", Some("1.2.10")),
            ("1.2.0", Some("v1.2.0")),
            (">=1, <3", Some("v2.0.0")),
            ("^3", None),
            ("main", None),
        ];
        for (range, expected) in cases {
            let found = highest_within(range, tags.iter().map(String::as_str));
            assert_eq!(found.and_then(|tag| tag.strip_prefix("refs/tags/")), expected, "{range}");
        }
    }
}

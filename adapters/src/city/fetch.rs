//! Fetches a city's git packs. Nothing else in `gc` reaches the network for its config.

use std::{
    collections::{BTreeMap, btree_map::Entry},
    fs,
    path::{Path, PathBuf},
};

use gc_core::error::{Code, Error};
use serde::Serialize;
use tempfile::TempDir;

use super::{
    CityDir,
    edit::{exclusively, replace_file},
    git::Repository,
};
use crate::{
    config::{
        load::build,
        read::{
            lock::{CHECKOUTS_DIR, LOCK_FILE, Lock, checkout_dir},
            source::Remote,
        },
        resolve::Commands,
        text::{diagnostic::Place, files::Files, table::Remarks},
    },
    system::io_error,
};

/// What to do with a pack that the lock already pins.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Pins {
    /// Stay at its commit.
    Keep,
    /// Move to the commit that its version means now.
    Update,
}

/// A repository that the city uses.
#[derive(Debug, Serialize)]
pub struct Pinned {
    /// Where it is.
    pub url: String,
    /// The version that the config asks for.
    pub version: Option<String>,
    /// The commit in use.
    pub commit: String,
    /// The commit that the lock held before.
    pub previous: Option<String>,
}

/// Checks out every git pack that the city or one of its packs names. The lock is written only if
/// the city is valid with them. `cloning` is told each URL before it is cloned.
pub fn fetch(city: &CityDir, pins: Pins, cloning: fn(&str)) -> Result<Vec<Pinned>, Error> {
    let _turn = exclusively(city)?;
    let mut files = Files::of_city(city.root());
    let old = Lock::read(&mut files)?;
    let mut fetcher =
        Fetcher { city, old: &old, pins, cloning, new: Lock::default(), clones: BTreeMap::new() };
    let mut failure = None;
    let mut checkouts = |remote: &Remote, place: &Place, _: &mut Files| {
        fetcher.checkout(remote).map(Some).map_err(|error| {
            failure = Some(error.code);
            place.report(format!("cannot fetch {remote}: {}", error.message), error.hint)
        })
    };
    let file = files.city_file()?;
    build(&file, &mut files, &Remarks::default(), &mut checkouts, Commands::Optional)
        .map_err(|fault| Error { code: failure.unwrap_or(Code::InvalidConfig), ..fault.into() })?;
    if fetcher.new != old {
        replace_file(&city.root().join(LOCK_FILE), &fetcher.new.text())?;
    }
    let pinned = |(remote, commit): (Remote, String)| {
        let previous = old.0.get(&remote).cloned();
        Pinned { url: remote.url, version: remote.version, commit, previous }
    };
    Ok(fetcher.new.0.into_iter().map(pinned).collect())
}

struct Fetcher<'a> {
    city: &'a CityDir,
    old: &'a Lock,
    pins: Pins,
    cloning: fn(&str),
    new: Lock,
    /// By URL, each in a scratch directory.
    clones: BTreeMap<String, (Repository, TempDir)>,
}

impl Fetcher<'_> {
    fn checkout(&mut self, remote: &Remote) -> Result<PathBuf, Error> {
        let kept = self.old.0.get(remote).filter(|_| self.pins == Pins::Keep);
        let commit = match self.new.0.get(remote).or(kept).cloned() {
            Some(commit) => commit,
            None => self.resolve(remote)?,
        };
        let dir = checkout_dir(&commit);
        let target = self.city.root().join(&dir);
        if !target.exists() {
            self.write_out(remote, &commit, &target)?;
        }
        self.new.0.insert(remote.clone(), commit);
        Ok(dir)
    }

    fn resolve(&mut self, remote: &Remote) -> Result<String, Error> {
        let commit = self.clone_of(remote)?.0.commit_of(remote.version.as_deref());
        commit.map_err(git_failed)?.ok_or_else(|| {
            Error::new(
                Code::InvalidConfig,
                "no tag, branch or commit of the repository fits",
                "`git ls-remote <url>` lists its tags and branches",
            )
        })
    }

    /// The files appear all at once, so a checkout that exists is whole.
    fn write_out(&mut self, remote: &Remote, commit: &str, target: &Path) -> Result<(), Error> {
        let (repository, scratch) = self.clone_of(remote)?;
        if repository.commit_named(commit).map_err(git_failed)?.is_none() {
            return Err(Error::new(
                Code::InvalidConfig,
                format!("the repository no longer has the pinned commit {commit}"),
                "run `gc pack fetch --update` to pin what it has now",
            ));
        }
        let tree = scratch.path().join(commit);
        fs::create_dir(&tree).map_err(|error| io_error("create", &tree, error))?;
        repository.check_out(commit, &tree).map_err(git_failed)?;
        fs::rename(&tree, target).map_err(|error| io_error("create", target, error))
    }

    fn clone_of(&mut self, remote: &Remote) -> Result<&(Repository, TempDir), Error> {
        let free = match self.clones.entry(remote.url.clone()) {
            Entry::Occupied(cloned) => return Ok(cloned.into_mut()),
            Entry::Vacant(free) => free,
        };
        self.city.make_state_dir()?;
        let parent = self.city.root().join(CHECKOUTS_DIR);
        let scratch = fs::create_dir_all(&parent).and_then(|()| TempDir::new_in(&parent));
        let scratch = scratch.map_err(|error| io_error("create", &parent, error))?;
        (self.cloning)(&remote.url);
        let clone = Repository::clone_to(scratch.path().join("git"), &remote.url, self.city.root());
        Ok(free.insert((clone.map_err(git_failed)?, scratch)))
    }
}

fn git_failed(cause: String) -> Error {
    Error::new(Code::RuntimeFailed, cause, "check that `git` is installed and can clone that URL")
}

//! One worktree under `.gc/worktrees`, and the notes that are kept beside it.

use std::{
    fs::{self, File},
    io::{self, ErrorKind},
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

use gc_core::{
    checkout::{Finding, Removal, slug},
    config::Rig,
    names::BeadId,
};
use serde::{Deserialize, Serialize};
use walkdir::WalkDir;

use super::{
    git::{Git, text},
    repository::Repository,
};
use crate::city::CityDir;

/// A worktree of ours. It need not exist.
#[derive(Clone)]
pub struct Tree {
    pub(super) path: PathBuf,
    pub(super) repository: Repository,
}

/// What is remembered of a worktree, where its agent cannot write.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Note {
    /// The latest run that has taken it up.
    epoch: u32,
    /// Whether git has finished making it. Until then it holds nobody's work.
    is_made: bool,
    is_set_up: bool,
    /// The default branch when that run began.
    pub(super) default_branch: String,
    /// The branch of the item that it was last switched to.
    pub(super) branch: Option<String>,
    /// The commit at which it was left with no changes and on no branch.
    pub(super) parked_at: Option<String>,
    /// What its setup has made that git does not ignore.
    pub(super) supplies: Vec<String>,
    /// The tracked files that overlays have replaced.
    pub(super) covered: Vec<String>,
}

/// How a worktree is now.
#[non_exhaustive]
pub struct Condition {
    /// The branch that it is on.
    pub branch: Option<String>,
    /// How many of its files differ from its last commit.
    pub uncommitted: usize,
    /// The size of its files, those that git ignores included.
    pub bytes: u64,
}

pub(super) fn dir(city: &CityDir) -> PathBuf {
    city.state_dir().join("worktrees")
}

pub(super) fn failed(deed: &str, path: &Path) -> impl FnOnce(io::Error) -> String {
    let start = format!("cannot {deed} {}", path.display());
    move |error| format!("{start}: {error}")
}

/// Some build tools leave directories that not even their owner may change. Whatever still cannot
/// be is reported by the removal that follows.
fn make_writable(dir: &Path) {
    for dir in WalkDir::new(dir).into_iter().flatten().filter(|entry| entry.file_type().is_dir()) {
        if dir.metadata().is_ok_and(|it| it.permissions().readonly()) {
            let _ = fs::set_permissions(dir.path(), fs::Permissions::from_mode(0o700));
        }
    }
}

impl Tree {
    /// The worktree that `bead` has of `rig`.
    pub fn of_session(city: &CityDir, rig: &Rig, bead: &BeadId) -> Self {
        Self { path: dir(city).join(slug(bead.as_str())), repository: Repository::of(city, rig) }
    }

    /// Its top.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// What stands for the rig's directory in it.
    pub(crate) fn work_dir(&self) -> PathBuf {
        self.path.join(&self.repository.prefix).components().collect()
    }

    /// A file of ours that lasts as long as it does.
    pub(crate) fn own_file(&self, name: &str) -> PathBuf {
        self.path.with_added_extension("notes").join(name)
    }

    pub(super) fn exists(&self) -> bool {
        self.path.join(".git").is_file()
    }

    pub(super) fn git(&self) -> Git {
        let (git, excludes) = (Git::at(&self.path), self.own_file("excludes"));
        if excludes.exists() { git.with_setting("core.excludesFile", excludes) } else { git }
    }

    /// One process at a time changes a city's worktrees. The lock ends with the file.
    pub(super) fn lock(&self) -> Result<File, String> {
        let path = self.path.with_file_name("").components().as_path().with_extension("lock");
        let file = File::create(&path).map_err(failed("create", &path))?;
        file.lock().map_err(failed("lock", &path))?;
        Ok(file)
    }

    pub(super) fn note(&self) -> Result<Option<Note>, String> {
        let path = self.own_file("note.json");
        match fs::read(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            read => {
                read.and_then(|it| Ok(serde_json::from_slice(&it)?)).map_err(failed("read", &path))
            }
        }
    }

    pub(super) fn keep(&self, note: &Note) -> Result<(), String> {
        let (draft, path) = (self.own_file("draft"), self.own_file("note.json"));
        let write = || {
            fs::create_dir_all(self.own_file(""))?;
            fs::write(&draft, serde_json::to_vec(note)?)?;
            fs::rename(&draft, &path)
        };
        write().map_err(failed("write", &path))
    }

    /// Makes it for the run `epoch`, unless it is there. Says whether it has yet to be set up, and
    /// gives what is amiss with its submodules.
    pub(crate) fn take_up(
        &self,
        epoch: u32,
        configured: Option<&str>,
    ) -> Result<(bool, Option<String>), String> {
        self.repository.check()?;
        let _lock = self.lock()?;
        let (known, mut trouble) = (self.note()?, None);
        let is_half_made = known.as_ref().is_some_and(|note| !note.is_made);
        let mut note = known.unwrap_or_default();
        (note.epoch, note.default_branch) = (epoch, self.repository.default_branch(configured)?);
        if is_half_made {
            self.discard()?;
        }
        if self.exists() {
            self.repair()?;
            // No earlier run of its session is left, so this is what a killed git has left behind.
            let _ = fs::remove_file(self.git_file("index.lock")?);
        } else {
            self.forget_if_deleted()?;
            let base = self.repository.base(&note.default_branch)?;
            let earlier = note.branch.filter(|_| note.parked_at.is_none());
            note = Note { epoch, default_branch: note.default_branch, ..Note::default() };
            self.keep(&note)?;
            trouble = self.add(&base)?;
            // An agent that is resumed goes on with its item, and does not claim that again.
            let is_back =
                |name: &String| self.git().run(&["switch", "--quiet", "--no-guess", name]).is_ok();
            note.branch = earlier.filter(is_back);
            note.parked_at = note.branch.is_none().then_some(base);
        }
        note.is_made = true;
        self.keep(&note)?;
        // A power cut must not bring back the note by which it is half made, and may be discarded.
        for path in [self.own_file("note.json"), self.own_file("")] {
            File::open(&path).and_then(|file| file.sync_all()).map_err(failed("sync", &path))?;
        }
        fs::create_dir_all(self.work_dir()).map_err(failed("create", &self.work_dir()))?;
        Ok((!note.is_set_up, trouble))
    }

    /// What the setup has left must not pass for the work of the first item.
    pub(crate) fn note_set_up(&self) -> Result<(), String> {
        let _lock = self.lock()?;
        self.git().run(&["reset", "--quiet", "--hard"])?;
        let supplies = self.uncommitted()?;
        self.keep(&Note { is_set_up: true, supplies, ..self.note()?.unwrap_or_default() })
    }

    /// The city or the rig may have been moved. Git repairs all worktrees at once, the user's
    /// included, so it is asked to only if ours needs that.
    fn repair(&self) -> Result<(), String> {
        let is_listed = self.repository.checkouts()?.iter().any(|checkout| self.is(&checkout.path));
        if !is_listed || self.git_file("HEAD").is_err() {
            self.repository.git().run(&["worktree", "repair", text(&self.path)?])?;
        }
        Ok(())
    }

    pub(super) fn add(&self, commit: &str) -> Result<Option<String>, String> {
        self.repository.git().run(&[
            "worktree",
            "add",
            "--quiet",
            "--detach",
            text(&self.path)?,
            commit,
        ])?;
        Ok(self.update_submodules().err())
    }

    /// Removes it, whatever it holds.
    pub(super) fn discard(&self) -> Result<(), String> {
        if self.path.exists() {
            make_writable(&self.path);
            fs::remove_dir_all(&self.path).map_err(failed("remove", &self.path))?;
        }
        if self.repository.checkouts()?.iter().any(|checkout| self.is(&checkout.path)) {
            self.repository.git().run(&[
                "worktree",
                "remove",
                "--force",
                "--force",
                text(&self.path)?,
            ])?;
        }
        Ok(())
    }

    /// Git lists a worktree by its path without links.
    pub(super) fn is(&self, listed: &Path) -> bool {
        let parent = self.path.parent().and_then(|parent| parent.canonicalize().ok());
        listed == self.path
            || parent.zip(self.path.file_name()).is_some_and(|(dir, name)| dir.join(name) == listed)
    }

    /// Git still lists a worktree that was deleted by hand, and its `HEAD` may be all that keeps
    /// some commits. Gives the ref that has them now.
    fn forget_if_deleted(&self) -> Result<Option<String>, String> {
        if fs::read_dir(&self.path).is_ok_and(|mut files| files.next().is_some()) {
            return Err(format!(
                "{} has files, and is no worktree; move it away",
                self.path.display()
            ));
        }
        let listed = self.repository.checkouts()?.into_iter().find(|it| self.is(&it.path));
        let mut saved = None;
        if let Some(head) = listed.and_then(|checkout| checkout.head)
            && !self.repository.git().is_in_a_ref(&head)?
        {
            saved = Some(self.save_commit(&head)?);
        }
        self.discard()?;
        Ok(saved)
    }

    pub(super) fn git_file(&self, name: &str) -> Result<PathBuf, String> {
        Ok(self.git().run(&["rev-parse", "--path-format=absolute", "--git-path", name])?.into())
    }

    pub(super) fn remove(&self, removal: &Removal) -> Result<Finding, String> {
        let notes = self.own_file("");
        if !self.path.exists() && !notes.exists() {
            return Ok(Finding::Removed(None));
        }
        self.repository.check()?;
        let _lock = self.lock()?;
        let saved = match self.note()? {
            Some(note) if note.epoch > removal.epoch => return Ok(Finding::Stale),
            Some(note) if !note.is_made => self.discard().map(|()| None)?,
            _ if self.exists() => self.remove_files(removal.is_forced)?,
            _ => self.forget_if_deleted()?,
        };
        if notes.exists() {
            fs::remove_dir_all(&notes).map_err(failed("remove", &notes))?;
        }
        Ok(Finding::Removed(saved))
    }

    fn remove_files(&self, is_forced: bool) -> Result<Option<String>, String> {
        let (git, path) = (self.repository.git(), text(&self.path)?);
        self.repair()?;
        self.check_nested_repositories()?;
        let saved = match self.unsaved()? {
            Some(what) if !is_forced => return Err(what),
            Some(_) => Some(self.save()?),
            None => None,
        };
        make_writable(&self.path);
        // Git's own test refuses any submodule. It still refuses a worktree that a person has locked.
        git.run(&["worktree", "remove", "--force", path])?;
        Ok(saved)
    }

    /// How it is now, unless it is missing.
    pub fn condition(&self) -> Result<Option<Condition>, String> {
        if !self.exists() {
            return Ok(None);
        }
        let files =
            WalkDir::new(&self.path).into_iter().flatten().filter(|it| !it.file_type().is_dir());
        Ok(Some(Condition {
            branch: self.git().ask(&["symbolic-ref", "--quiet", "--short", "HEAD"])?,
            uncommitted: self.uncommitted()?.len(),
            bytes: files.filter_map(|file| file.metadata().ok()).map(|it| it.len()).sum(),
        }))
    }
}

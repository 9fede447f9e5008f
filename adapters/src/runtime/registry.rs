//! The record of what a city has started: one directory for each name in use.

use std::{
    fs::{self, DirBuilder, File, OpenOptions, TryLockError},
    io::{self, ErrorKind, Write},
    os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt},
    path::{Path, PathBuf},
    time::{Duration, Instant},
};

use gc_core::{names::SessionName, runtime::Tag};
use serde::{Deserialize, Serialize};

use super::process::{self, Mark, Process, wait_until};

/// How long to wait for a name that another start, stop or nudge is using.
const LOCK_LIMIT: Duration = Duration::from_secs(30);

/// What is written down about a start before its command may run.
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Record {
    pub(super) tag: Tag,
    pub(super) keeper: Process,
    pub(super) mark: Mark,
    pub(super) pane: Option<Pane>,
}

/// Where in tmux a keeper runs.
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Pane {
    pub(super) server: Process,
    pub(super) id: u32,
    pub(super) tty: PathBuf,
}

/// A recorded start, alive or not.
pub(super) struct Run {
    pub(super) name: SessionName,
    pub(super) dir: PathBuf,
    pub(super) record: Record,
}

/// The records of one store and one kind of runtime.
pub(super) struct Registry {
    root: PathBuf,
    state_dir: PathBuf,
    store_id: String,
}

impl Registry {
    pub(super) fn new(state_dir: &Path, store_id: &str, kind: &str) -> Self {
        let escape = |byte| match byte {
            _ if is_name_byte(byte) => char::from(byte).to_string(),
            _ => format!("%{byte:02x}"),
        };
        let store: String = store_id.bytes().map(escape).collect();
        let root = state_dir.join("runtimes").join(store).join(kind);
        Self { root, state_dir: state_dir.into(), store_id: store_id.into() }
    }

    /// The mark of the city's [leftovers](super::leftovers).
    pub(super) fn city_mark(&self) -> Option<Mark> {
        super::leftovers::mark(&self.state_dir, &self.store_id)
    }

    pub(super) fn root(&self) -> &Path {
        &self.root
    }

    /// Text that follows the registry when it is moved, and that no copy of it shares.
    pub(super) fn place(&self) -> io::Result<String> {
        let root = fs::metadata(&self.root)?;
        Ok(format!("{:x}-{:x}", root.dev(), root.ino()))
    }

    /// The file name of a record. Those copied from another city, or left from an earlier boot,
    /// have another name, so their pids are never read.
    pub(super) fn record_file(&self) -> io::Result<String> {
        let place = self.place()?;
        let unknown = || io::Error::other("the system gives no boot ID, so no pid can be trusted");
        Ok(format!("{}-{place}.json", process::boot_id().ok_or_else(unknown)?))
    }

    pub(super) fn get(&self, name: &SessionName) -> io::Result<Option<Run>> {
        match if_present(self.record_file())? {
            Some(file) if is_name(name.as_str()) => self.read(name.clone(), &file),
            Some(_) | None => Ok(None),
        }
    }

    /// Every run, read as the iterator advances.
    pub(super) fn runs(&self) -> io::Result<impl Iterator<Item = io::Result<Run>>> {
        self.runs_of(self.names()?)
    }

    /// The same, of these names.
    pub(super) fn runs_of(
        &self,
        names: Vec<SessionName>,
    ) -> io::Result<impl Iterator<Item = io::Result<Run>>> {
        let file = if_present(self.record_file())?;
        Ok(names.into_iter().filter_map(move |name| self.read(name, file.as_ref()?).transpose()))
    }

    pub(super) fn names(&self) -> io::Result<Vec<SessionName>> {
        let mut names = Vec::new();
        for entry in if_present(fs::read_dir(&self.root))?.into_iter().flatten() {
            let name = entry?.file_name();
            names.extend(name.to_str().filter(|name| is_name(name)).map(SessionName::from));
        }
        names.sort();
        Ok(names)
    }

    fn read(&self, name: SessionName, file: &str) -> io::Result<Option<Run>> {
        let dir = self.root.join(name.as_str());
        let path = dir.join(file);
        let Some(bytes) = if_present(fs::read(&path))? else { return Ok(None) };
        let record = serde_json::from_slice(&bytes).map_err(|error| {
            let advice = "end that session's processes and delete the file";
            io::Error::other(format!("{} is damaged ({error}); {advice}", path.display()))
        })?;
        Ok(Some(Run { name, dir, record }))
    }

    /// Takes `name` from every other thread and process.
    pub(super) fn lock(&self, name: &SessionName) -> io::Result<Lock> {
        if !is_name(name.as_str()) {
            return Err(io::Error::other("a runtime's name is letters, digits, `_` and `-`"));
        }
        let mut outcome = Ok(None);
        let began = Instant::now();
        wait_until(LOCK_LIMIT, || {
            outcome = self.try_lock(name);
            !matches!(outcome, Ok(None))
        });
        let waited = began.elapsed().as_secs();
        outcome?.ok_or_else(|| io::Error::other(format!("another gc has held it for {waited}s")))
    }

    fn try_lock(&self, name: &SessionName) -> io::Result<Option<Lock>> {
        let dir = self.root.join(name.as_str());
        let created = DirBuilder::new().recursive(true).mode(0o700).create(&dir);
        // The last holder may remove the directory at any point here.
        if created.as_ref().is_err_and(|error| error.kind() == ErrorKind::AlreadyExists) {
            return Ok(None);
        }
        created?;
        let Some(handle) = if_present(File::open(&dir))? else { return Ok(None) };
        match handle.try_lock() {
            Ok(()) => {}
            Err(TryLockError::WouldBlock) => return Ok(None),
            Err(TryLockError::Error(error)) => return Err(error),
        }
        let locked = handle.metadata()?.ino();
        let current = if_present(fs::metadata(&dir))?.is_some_and(|dir| dir.ino() == locked);
        Ok(current.then(|| Lock { dir, handle }))
    }

    /// Removes the directories that hold no record of ours and that no start is filling.
    pub(super) fn prune(&self) -> io::Result<()> {
        let file = self.record_file()?;
        for name in self.names()? {
            let path = self.root.join(name.as_str()).join(&file);
            if !path.try_exists()?
                && let Some(lock) = self.try_lock(&name)?
                && !path.try_exists()?
            {
                lock.empty()?;
            }
        }
        Ok(())
    }
}

/// The sole right to change one name's directory. An empty directory goes with it.
pub(super) struct Lock {
    pub(super) dir: PathBuf,
    handle: File,
}

impl Lock {
    pub(super) fn empty(&self) -> io::Result<()> {
        for entry in fs::read_dir(&self.dir)? {
            if_present(fs::remove_file(entry?.path()))?;
        }
        Ok(())
    }

    /// Makes the record appear whole. It is not synced, because it means nothing after a reboot.
    pub(super) fn publish(&self, file: &str, record: &Record) -> io::Result<()> {
        let draft = self.dir.join("draft");
        write_private(&draft, &serde_json::to_vec(record)?)?;
        fs::rename(draft, self.dir.join(file))
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        let _ = fs::remove_dir(&self.dir);
        // Closing alone would leave it locked while another thread's fork shares the descriptor.
        let _ = self.handle.unlock();
    }
}

/// Writes a file that only this user can read.
pub(super) fn write_private(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let mut options = OpenOptions::new();
    options.write(true).create(true).truncate(true).mode(0o600).open(path)?.write_all(bytes)
}

/// Turns "no such file" into `None`.
pub(super) fn if_present<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}

fn is_name(name: &str) -> bool {
    !name.is_empty() && name.bytes().all(is_name_byte)
}

fn is_name_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'-')
}

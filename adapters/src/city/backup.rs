//! Backing up the embedded store, and restoring it. Copying its file is not safe for either: recent
//! commits are in the `-wal` beside it, and SQLite applies an old `-wal` to whatever file it finds.

use std::{
    fs::{self, File},
    io,
    path::{Path, PathBuf},
};

use gc_core::error::{Code, Error};
use tempfile::NamedTempFile;

use super::{CityDir, STORE_FILE, STORE_FILES, presence};
use crate::{store::copy_sqlite, system::io_error};

/// Writes the store as it is at one instant to `target`, which must not exist. The city may run.
pub fn back_up(city: &CityDir, target: &Path) -> Result<(), Error> {
    check_embedded(city)?;
    let store = city.state_dir().join(STORE_FILE);
    if !store.exists() {
        let message = "the city has never run, so it has no store to back up";
        return Err(Error::new(Code::InvalidInput, message, "run `gc start` first"));
    }
    let whole = std::path::absolute(target).map_err(|error| io_error("write", target, error))?;
    match copy(&store, whole.parent().unwrap_or(&whole))?.persist_noclobber(target) {
        Err(refusal) if refusal.error.kind() == io::ErrorKind::AlreadyExists => {
            let message = format!("{} exists already", target.display());
            Err(Error::new(Code::InvalidInput, message, "name a new file, or remove that one"))
        }
        kept => kept.map(drop).map_err(|error| io_error("write", target, error)),
    }
}

/// Makes the backup at `source` the city's store. Gives the directory that has the former store.
pub fn restore(city: &CityDir, source: &Path) -> Result<Option<PathBuf>, Error> {
    check_embedded(city)?;
    if let Some(holder) = presence::seated(city)? {
        let hint = "end it with `gc stop`, or with SIGTERM if its store is damaged; then restore";
        return Err(Error { hint: hint.into(), ..presence::already_running(Some(holder)) });
    }
    File::open(source).map_err(|error| io_error("read", source, error))?;
    let dir = city.make_state_dir()?;
    let draft = copy(source, &dir)?;
    let swap = || -> io::Result<Option<PathBuf>> {
        let present = Vec::from_iter(STORE_FILES.iter().filter(|file| dir.join(file).exists()));
        let aside = match present.is_empty() {
            true => None,
            false => Some(tempfile::Builder::new().prefix("replaced-").tempdir_in(&dir)?.keep()),
        };
        for (file, aside) in present.iter().zip(aside.iter().cycle()) {
            fs::rename(dir.join(file), aside.join(file))?;
        }
        draft.persist(dir.join(STORE_FILE))?;
        File::open(&dir)?.sync_all()?;
        Ok(aside)
    };
    swap().map_err(|error| io_error("replace the store in", &dir, error))
}

/// A private file in `dir` with all that the store at `source` holds.
fn copy(source: &Path, dir: &Path) -> Result<NamedTempFile, Error> {
    let draft = NamedTempFile::new_in(dir).map_err(|error| io_error("write in", dir, error))?;
    copy_sqlite(source, draft.path()).map_err(|cause| {
        let message = format!("cannot copy {}: {cause}", source.display());
        Error::new(Code::StoreFailed, message, "nothing was changed; check that file and the disk")
    })?;
    draft.as_file().sync_all().map_err(|error| io_error("write in", dir, error))?;
    Ok(draft)
}

fn check_embedded(city: &CityDir) -> Result<(), Error> {
    if city.is_shared()? {
        let hint = "use `pg_dump` and `pg_restore`, or `gc export` and `gc import`";
        return Err(Error::new(Code::InvalidInput, "the city's store is on a server", hint));
    }
    Ok(())
}

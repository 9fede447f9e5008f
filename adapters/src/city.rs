//! A city's directory, and where its state lies in it.

use std::{
    fs::{self, DirBuilder},
    io,
    os::unix::fs::DirBuilderExt,
    path::{Path, PathBuf},
};

use gc_core::{
    config::{Config, Rig},
    error::{Code, Error},
    names::RigName,
};

use crate::{config::CITY_FILE, store::Sqlite};

const STATE_DIR: &str = ".gc";
pub(crate) const STORE_FILE: &str = "store.db";

/// The directory of one city.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CityDir {
    root: PathBuf,
}

/// An error of the operating system, with what was being done to which path.
pub fn io_error(doing: &str, path: &Path, cause: impl Into<io::Error>) -> Error {
    let message = format!("cannot {doing} {}: {}", path.display(), cause.into());
    Error::new(
        Code::RuntimeFailed,
        message,
        "check that path, its permissions and the free disk space",
    )
}

impl CityDir {
    /// The city in exactly this directory.
    pub fn at(dir: &Path) -> Result<Self, Error> {
        let root = fs::canonicalize(dir).ok().filter(|root| is_city(root));
        root.map(|root| Self { root })
            .ok_or_else(|| not_found(format!("there is no {CITY_FILE} in {}", dir.display())))
    }

    /// The nearest city at or above this directory.
    pub fn around(dir: &Path) -> Result<Self, Error> {
        let root = dir.ancestors().find(|dir| is_city(dir));
        Self::at(root.ok_or_else(|| {
            not_found(format!("there is no {CITY_FILE} in {} or above it", dir.display()))
        })?)
    }

    /// Its absolute path.
    pub fn root(&self) -> &Path {
        &self.root
    }

    /// Its `.gc` directory, which may not exist yet.
    pub fn state_dir(&self) -> PathBuf {
        self.root.join(STATE_DIR)
    }

    /// The same, created if need be. It holds mail and sessions' output, so it is private.
    pub fn make_state_dir(&self) -> Result<PathBuf, Error> {
        let dir = self.state_dir();
        DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(&dir)
            .map_err(|error| io_error("create", &dir, error))?;
        Ok(dir)
    }

    /// Its store, created if need be.
    pub fn store(&self) -> Result<Sqlite, Error> {
        Ok(Sqlite::open(&self.make_state_dir()?.join(STORE_FILE))?)
    }

    /// Its store, if it has one.
    pub fn existing_store(&self) -> Result<Option<Sqlite>, Error> {
        let path = self.state_dir().join(STORE_FILE);
        let exists = path.try_exists().map_err(|error| io_error("read", &path, error))?;
        let exists = exists || path.with_extension("db-wal").exists();
        Ok(exists.then(|| Sqlite::open(&path)).transpose()?)
    }

    /// The directory of a rig, or with none, of the city.
    pub fn home_of(&self, rig: Option<&Rig>) -> PathBuf {
        rig.map_or_else(|| self.root.clone(), |rig| self.root.join(&rig.path))
    }

    /// The innermost rig that holds `dir`.
    pub fn rig_around(&self, config: &Config, dir: &Path) -> Option<RigName> {
        let homes = config
            .rigs()
            .filter_map(|rig| Some((fs::canonicalize(self.home_of(Some(rig))).ok()?, &rig.name)));
        homes.filter(|(home, _)| dir.starts_with(home)).max().map(|(_, rig)| rig.clone())
    }
}

/// A city whose `city.toml` is gone can still be looked at and stopped.
fn is_city(dir: &Path) -> bool {
    dir.join(CITY_FILE).exists() || dir.join(STATE_DIR).join(STORE_FILE).exists()
}

fn not_found(message: String) -> Error {
    Error::new(
        Code::CityNotFound,
        message,
        "run `gc init` to create a city, or name one with `--city`",
    )
}

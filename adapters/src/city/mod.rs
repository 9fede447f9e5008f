//! A city's directory: where its state lies, who serves it, and the commands that edit its files.

pub mod backup;
pub(crate) mod edit;
pub(crate) mod fetch;
mod git;
mod location;
pub mod migrate;
pub mod presence;

use std::{
    fs::{self, DirBuilder},
    os::unix::fs::DirBuilderExt,
    path::{Path, PathBuf},
    sync::{Arc, OnceLock},
};

use gc_core::{
    config::{Config, Rig},
    error::{Code, Error},
    names::RigName,
};

use self::location::Location;
pub use crate::system::io_error;
use crate::{
    config::text::files::CITY_FILE,
    store::{
        CityStore, Sqlite,
        shared::{SharedStore, url_from_environment},
    },
    system::{expand_path, make_private},
};

const STATE_DIR: &str = ".gc";
pub(crate) const STORE_FILE: &str = "store.db";
/// The same, with the files that SQLite keeps beside it.
const STORE_FILES: [&str; 3] = [STORE_FILE, "store.db-wal", "store.db-shm"];

/// The directory of one city.
#[derive(Clone)]
pub struct CityDir {
    root: PathBuf,
    /// Found once, and shared with its clones.
    location: Arc<OnceLock<Result<Location, Error>>>,
}

impl CityDir {
    /// The city in exactly this directory.
    pub fn at(dir: &Path) -> Result<Self, Error> {
        let root = fs::canonicalize(dir).ok().filter(|root| is_city(root));
        root.or_else(|| without_files(dir))
            .map(|root| Self { root, location: Arc::default() })
            .ok_or_else(|| not_found(format!("there is no {CITY_FILE} in {}", dir.display())))
    }

    /// The nearest city at or above this directory.
    pub fn around(dir: &Path) -> Result<Self, Error> {
        let root = dir.ancestors().find(|dir| is_city(dir)).map(Path::to_path_buf);
        Self::at(&root.or_else(|| without_files(dir)).ok_or_else(|| {
            not_found(format!("there is no {CITY_FILE} in {} or above it", dir.display()))
        })?)
    }

    /// Fails if it is known only by its store's URL, and so has no config to offer.
    pub fn check_files(&self) -> Result<(), Error> {
        let missing = || not_found(format!("there is no {CITY_FILE} in {}", self.root.display()));
        is_city(&self.root).then_some(()).ok_or_else(missing)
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
        match DirBuilder::new().mode(0o700).create(&dir) {
            Err(error) if !dir.is_dir() => return Err(io_error("create", &dir, error)),
            Ok(()) | Err(_) => self.keep_private(),
        }
        Ok(dir)
    }

    /// A person may have made `.gc`, for `site.toml`, and an earlier `gc` the store.
    fn keep_private(&self) {
        let dir = self.state_dir();
        for path in [dir.clone()].into_iter().chain(STORE_FILES.map(|file| dir.join(file))) {
            // The file may be absent, or another user's, who then does this.
            let _ = make_private(&path);
        }
    }

    /// Its store, created if need be.
    pub fn store(&self) -> Result<CityStore, Error> {
        let store = match (self.existing_store()?, self.server()?) {
            (Some(store), _) => store,
            (None, Some(server)) => server.open()?,
            (None, None) => {
                CityStore::Sqlite(Sqlite::open(&self.make_state_dir()?.join(STORE_FILE))?)
            }
        };
        self.keep_private();
        self.location()?.remember(self)?;
        Ok(store)
    }

    /// Its store, if it has one.
    pub fn existing_store(&self) -> Result<Option<CityStore>, Error> {
        if let Some(server) = self.server()? {
            let store = server.open_existing()?;
            return self.check_tie(store.as_ref()).map(|()| store);
        }
        self.check_tie(None)?;
        let path = self.state_dir().join(STORE_FILE);
        let exists = path.try_exists().map_err(|error| io_error("read", &path, error))?;
        let exists = exists || path.with_extension("db-wal").exists();
        Ok(exists.then(|| Sqlite::open(&path)).transpose()?.map(CityStore::Sqlite))
    }

    /// Whether its store is on a server, which other machines may be using too.
    pub fn is_shared(&self) -> Result<bool, Error> {
        Ok(self.server()?.is_some())
    }

    /// The warning that an edit of `store.url` is not in force, if one is not.
    pub fn pending_move(&self) -> Option<&'static str> {
        let warning = "`store.url` has changed, but the city keeps its store until `gc stop`";
        self.location().ok()?.is_outdated(self).then_some(warning)
    }

    pub(crate) fn server(&self) -> Result<Option<&dyn SharedStore>, Error> {
        Ok(self.location()?.server.as_deref())
    }

    pub(crate) fn location(&self) -> Result<&Location, Error> {
        self.location.get_or_init(|| Location::find(self)).as_ref().map_err(Error::clone)
    }

    /// The directory of a rig, or with none, of the city.
    pub fn home_of(&self, rig: Option<&Rig>) -> PathBuf {
        rig.map_or_else(|| self.root.clone(), |rig| self.root.join(&*expand_path(&rig.path)))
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
    let has = |file| dir.join(STATE_DIR).join(file).exists();
    dir.join(CITY_FILE).exists() || has(STORE_FILE) || has(location::REMEMBERED)
}

/// In a pod, the store is all that there is of the city.
fn without_files(dir: &Path) -> Option<PathBuf> {
    url_from_environment().and_then(|_| std::path::absolute(dir).ok())
}

fn not_found(message: String) -> Error {
    Error::new(
        Code::CityNotFound,
        message,
        "run `gc init` to create a city, or name one with `--city`",
    )
}

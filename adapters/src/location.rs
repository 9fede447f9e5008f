//! Which store a city has.
//!
//! That must be known before any config is in force, and must outlast a bad edit of `city.toml`.
//! So the directory remembers the URL that was last used from it.

use std::{
    env, fs,
    io::{self, Write},
    path::PathBuf,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
};

use gc_core::error::{Code, Error};
use tempfile::NamedTempFile;

use crate::{
    city::{CityDir, io_error},
    config, presence,
    store::shared::{self, SharedStore},
};

/// Overrides `store.url`. With it, a command needs no city directory.
pub(crate) const URL_VARIABLE: &str = "GC_STORE_URL";
pub(crate) const REMEMBERED: &str = "store-url";

pub(crate) struct Location {
    /// `None` for the embedded store.
    pub(crate) server: Option<Arc<dyn SharedStore>>,
    source: Source,
    is_remembered: AtomicBool,
}

enum Source {
    Environment,
    Remembered(Option<String>),
    /// `city.toml` says something new.
    Declared(Option<String>),
}

pub(crate) fn url_from_environment() -> Option<String> {
    env::var(URL_VARIABLE).ok().filter(|url| !url.is_empty())
}

impl Location {
    /// This asks who has the seat, so a process must do it before it takes that.
    pub(crate) fn find(city: &CityDir) -> Result<Self, Error> {
        let (url, source, name) = match url_from_environment() {
            Some(url) => (Some(url), Source::Environment, URL_VARIABLE),
            None => {
                let remembered = remembered(city)?;
                // A controller and its commands stay with one store until it has been stopped.
                let is_free = presence::seated(city)?.is_none();
                let declared = is_free.then(|| config::declared_store(city.root()).ok()).flatten();
                match declared.filter(|declared| *declared != remembered) {
                    Some(url) => (url.clone(), Source::Declared(url), "`store.url`"),
                    None => (remembered.clone(), Source::Remembered(remembered), "`store.url`"),
                }
            }
        };
        let server = url.map(|url| shared::server(&url, city.root())).transpose();
        let server = server.map_err(|(cause, hint)| {
            Error::new(Code::InvalidConfig, format!("{name} cannot be used: {cause}"), hint)
        })?;
        Ok(Self { server, source, is_remembered: AtomicBool::new(false) })
    }

    pub(crate) fn remember(&self, city: &CityDir) -> Result<(), Error> {
        let Source::Declared(url) = &self.source else { return Ok(()) };
        // Once only, or a controller's later connections would undo what others have noted since.
        if self.is_remembered.swap(true, Ordering::Relaxed) {
            return Ok(());
        }
        let (dir, path) = (city.make_state_dir()?, file(city));
        let write = || -> io::Result<()> {
            // It is private, as a password in it must be.
            let mut draft = NamedTempFile::new_in(dir)?;
            draft.write_all(url.as_deref().unwrap_or_default().as_bytes())?;
            draft.as_file().sync_all()?;
            Ok(draft.persist(&path).map(drop)?)
        };
        write().map_err(|error| io_error("write", &path, error))
    }

    /// Whether `city.toml` has come to name another store than this.
    pub(crate) fn is_outdated(&self, city: &CityDir) -> bool {
        match &self.source {
            Source::Environment => false,
            Source::Remembered(url) | Source::Declared(url) => {
                config::declared_store(city.root()).is_ok_and(|declared| declared != *url)
            }
        }
    }
}

fn file(city: &CityDir) -> PathBuf {
    city.state_dir().join(REMEMBERED)
}

fn remembered(city: &CityDir) -> Result<Option<String>, Error> {
    match fs::read_to_string(file(city)) {
        Ok(url) => Ok(Some(url).filter(|url| !url.is_empty())),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        Err(error) => Err(io_error("read", &file(city), error)),
    }
}

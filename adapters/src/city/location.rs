//! Which store a city has.
//!
//! That must be known before any config is in force, and must outlast a bad edit of `city.toml`.
//! So the directory remembers the URL that was last used from it. And from the start of a controller
//! there until the city is stopped, it is *tied* to that store, and refuses any other.

use std::{
    fs,
    io::{self, Write},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
};

use gc_core::error::{Code, Error};
use tempfile::NamedTempFile;

use super::{CityDir, STORE_FILE, presence};
use crate::{
    config,
    store::{
        CityStore,
        shared::{self, SharedStore, URL_VARIABLE, url_from_environment},
    },
    system::io_error,
};

pub(crate) const REMEMBERED: &str = "store-url";
/// Holds the ID of a shared store, and its URL without the password.
const TIE: &str = "store-in-use";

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

impl Location {
    /// This asks who has the seat, so a process must do it before it takes that.
    pub(crate) fn find(city: &CityDir) -> Result<Self, Error> {
        let (url, source, name) = match url_from_environment() {
            Some(url) => {
                refuse_stray_variable(city)?;
                (Some(url), Source::Environment, URL_VARIABLE)
            }
            None => {
                let remembered = read(city, REMEMBERED)?;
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
        write(city, REMEMBERED, url.as_deref().unwrap_or_default())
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

impl CityDir {
    pub(crate) fn tie_to(&self, store: &CityStore) -> Result<(), Error> {
        let Some(server) = self.server()? else { return Ok(()) };
        write(self, TIE, &format!("{} {}", store.id(), server.describe()))
    }

    /// Frees the directory to use another store. The city must have been stopped.
    pub fn untie(&self) -> Result<(), Error> {
        let path = self.state_dir().join(TIE);
        match fs::remove_file(&path) {
            Err(error) if error.kind() != io::ErrorKind::NotFound => {
                Err(io_error("remove", &path, error))
            }
            Ok(()) | Err(_) => Ok(()),
        }
    }

    /// Fails if the directory is tied to another store than `shared`, or than the embedded one.
    pub(crate) fn check_tie(&self, shared: Option<&CityStore>) -> Result<(), Error> {
        let Some(tie) = read(self, TIE)? else { return Ok(()) };
        let (id, url) = tie.split_once(' ').unwrap_or((&tie, ""));
        if shared.is_some_and(|store| store.id() == id) {
            return Ok(());
        }
        let hint = format!(
            "name that in `store.url` or {URL_VARIABLE} until `gc stop`; if it is lost, delete {}",
            self.state_dir().join(TIE).display()
        );
        let message = format!("this city was started on another store, at {url}");
        Err(Error::new(Code::StoreFailed, message, hint))
    }
}

/// A variable that was exported for one city must not turn a command in another against it.
fn refuse_stray_variable(city: &CityDir) -> Result<(), Error> {
    let embedded = city.state_dir().join(STORE_FILE);
    if !embedded.exists() || config::declared_store(city.root()).is_ok_and(|url| url.is_some()) {
        return Ok(());
    }
    let message =
        format!("{URL_VARIABLE} is set, but this city has its own {}", embedded.display());
    let hint = "unset the variable; or, if the city has moved there, move `store.db*` away";
    Err(Error::new(Code::InvalidConfig, message, hint))
}

fn read(city: &CityDir, file: &str) -> Result<Option<String>, Error> {
    let path = city.state_dir().join(file);
    match fs::read_to_string(&path) {
        Ok(text) => Ok(Some(text).filter(|text| !text.is_empty())),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        Err(error) => Err(io_error("read", &path, error)),
    }
}

/// In one step, and private, as a password must be.
fn write(city: &CityDir, file: &str, text: &str) -> Result<(), Error> {
    let dir = city.make_state_dir()?;
    let write = || -> io::Result<()> {
        let mut draft = NamedTempFile::new_in(&dir)?;
        draft.write_all(text.as_bytes())?;
        draft.as_file().sync_all()?;
        Ok(draft.persist(dir.join(file)).map(drop)?)
    };
    write().map_err(|error| io_error("write", &dir.join(file), error))
}

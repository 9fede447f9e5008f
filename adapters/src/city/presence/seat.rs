//! What a controller holds, and what it tells other processes.

use std::{
    fs::{self, File, Metadata, OpenOptions},
    io::{self, Read},
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    sync::Arc,
};

use gc_core::error::{Code, Error};
use nix::sys::stat::Mode;
use rustix::{
    fs::{FlockOperation, fcntl_lock},
    io::Errno,
};

use super::{API_URL, BELL, BLINDNESS, ROLE, SERVING, already_running, seated, serving};
use crate::{
    city::{CityDir, STORE_FILE},
    store::shared::Candidacy,
    system::io_error,
};

/// The right to be a city's controller. It ends when this is dropped.
pub struct Seat {
    state_dir: PathBuf,
    /// With a shared store, the seat is of use only while this has the lead.
    candidacy: Option<Arc<dyn Candidacy>>,
    is_announced: bool,
    /// Declared first, so that it is released first.
    serving: Option<File>,
    role: File,
    /// The store that it serves.
    store: Option<Inode>,
}

impl Seat {
    /// Takes the seat, unless another process has it.
    pub fn take(city: &CityDir) -> Result<Option<Self>, Error> {
        let Some(mut seat) = Self::enter(city)? else { return Ok(None) };
        Ok(seat.try_lead(city)?.then_some(seat))
    }

    /// The same, but with a shared store it does not yet ask for the lead.
    pub fn enter(city: &CityDir) -> Result<Option<Self>, Error> {
        let operation = match city.is_shared()? {
            true => FlockOperation::NonBlockingLockShared,
            false => FlockOperation::NonBlockingLockExclusive,
        };
        // That has the directory remember its store, which commands go by from now on.
        city.store()?;
        let state_dir = city.make_state_dir()?;
        let role = lock(&state_dir.join(ROLE), operation)?;
        Ok(role.map(|role| Self {
            state_dir,
            candidacy: None,
            is_announced: false,
            serving: None,
            role,
            store: None,
        }))
    }

    /// Whether it now has the lead, as it always does of an embedded store.
    pub(crate) fn try_lead(&mut self, city: &CityDir) -> Result<bool, Error> {
        let Some(server) = city.server()? else { return Ok(true) };
        let current = self.candidacy.take().filter(|candidacy| candidacy.is_current());
        let candidacy = current.map_or_else(|| server.stand(), Ok)?;
        let leads = candidacy.try_lead()?;
        self.candidacy = Some(candidacy);
        Ok(leads)
    }

    pub(crate) fn resign(&mut self) {
        (self.candidacy, self.is_announced) = (None, false);
    }

    /// Tells, on any thread, whether the lead that it has now is still its own.
    pub(crate) fn tenure(&self) -> impl Fn() -> bool + Send + Sync + use<> {
        let candidacy = self.candidacy.as_ref().map(Arc::downgrade);
        move || candidacy.as_ref().is_none_or(|it| it.upgrade().is_some_and(|it| it.is_current()))
    }

    /// Takes the seat, or says who has it.
    pub fn demand(city: &CityDir) -> Result<Self, Error> {
        match Self::take(city)? {
            Some(seat) => Ok(seat),
            None if city.is_shared()? => Err(already_running(serving(city)?)),
            None => Err(already_running(seated(city)?)),
        }
    }

    pub(crate) fn announce(&mut self) -> Result<(), Error> {
        match &self.candidacy {
            Some(candidacy) if !self.is_announced => {
                candidacy.announce()?;
                self.is_announced = true;
            }
            None if self.serving.is_none() => {
                self.store = inode(fs::metadata(self.state_dir.join(STORE_FILE)));
                let path = self.state_dir.join(SERVING);
                self.serving = lock(&path, FlockOperation::NonBlockingLockExclusive)?;
            }
            Some(_) | None => {}
        }
        Ok(())
    }

    /// Fails if the state directory has been moved or deleted. The records of the runtimes went with
    /// it, so they would all seem gone, and another controller could take the seat. The same goes
    /// for the store alone, since commands would write to another.
    pub(crate) fn check(&self) -> Result<(), Error> {
        let (role, store) = (self.state_dir.join(ROLE), self.state_dir.join(STORE_FILE));
        let lost = if inode(fs::metadata(role)) != inode(self.role.metadata()) {
            &self.state_dir
        } else if self.serving.is_some() && inode(fs::metadata(&store)) != self.store {
            &store
        } else {
            return Ok(());
        };
        let message = format!(
            "{} was moved or deleted, so the controller has ended; its sessions run on",
            lost.display()
        );
        Err(Error::new(Code::StoreFailed, message, "run `gc start` where the city is now"))
    }

    /// Tells other processes why the runtimes cannot be listed, or that they can. The log has it in any case.
    pub(crate) fn post_blindness(&self, why: Option<&str>) {
        if let Some(candidacy) = &self.candidacy {
            return drop(candidacy.post_blindness(why));
        }
        let path = self.state_dir.join(BLINDNESS);
        let _ = why.map_or_else(|| fs::remove_file(&path), |why| fs::write(&path, why));
    }

    /// Tells other processes where the API is, or that there is none.
    pub(crate) fn post_api_url(&self, url: Option<&str>) -> Result<(), Error> {
        self.candidacy.iter().try_for_each(|candidacy| candidacy.post_api_url(url))?;
        let path = self.state_dir.join(API_URL);
        let draft = path.with_extension("new");
        let posted = match url {
            Some(url) => fs::write(&draft, url).and_then(|()| fs::rename(&draft, &path)),
            None if path.exists() => fs::remove_file(&path),
            None => Ok(()),
        };
        posted.map_err(|error| io_error("write", &path, error))
    }

    /// Calls `rung` whenever a command has committed, for as long as that returns true.
    pub(crate) fn listen(
        &self,
        rung: impl Fn() -> bool + Send + Sync + 'static,
    ) -> Result<(), Error> {
        if let Some(candidacy) = &self.candidacy {
            return Ok(candidacy.listen(Box::new(move || _ = rung()))?);
        }
        let path = self.state_dir.join(BELL);
        match nix::unistd::mkfifo(&path, Mode::S_IRUSR | Mode::S_IWUSR) {
            Ok(()) | Err(nix::Error::EEXIST) => {}
            Err(error) => return Err(io_error("create", &path, error)),
        }
        // Holding the writing end as well keeps the pipe from ever reading as ended.
        let mut bell = OpenOptions::new()
            .read(true)
            .write(true)
            .open(&path)
            .map_err(|error| io_error("open", &path, error))?;
        let listener =
            move || while bell.read(&mut [0; 512]).is_ok_and(|rings| rings > 0) && rung() {};
        std::thread::Builder::new()
            .spawn(listener)
            .map(drop)
            .map_err(|error| io_error("listen on", &path, error))
    }
}

type Inode = (u64, u64);

fn inode(file: io::Result<Metadata>) -> Option<Inode> {
    file.ok().map(|file| (file.dev(), file.ino()))
}

fn lock(path: &Path, operation: FlockOperation) -> Result<Option<File>, Error> {
    let file = OpenOptions::new()
        .create(true)
        .read(true)
        .append(true)
        .open(path)
        .map_err(|error| io_error("open", path, error))?;
    match fcntl_lock(&file, operation) {
        Ok(()) => Ok(Some(file)),
        Err(Errno::AGAIN | Errno::ACCESS) => Ok(None),
        Err(error) => Err(io_error("lock", path, error)),
    }
}

//! Whether a city has a controller, and how to get its attention.
//!
//! The locks are POSIX record locks: the system drops them however their holder ends, children do
//! not inherit them, and anyone can ask who holds one without taking it. Closing any descriptor of
//! such a file drops the lock too, so a controller never asks about itself.

use std::{
    fs::{self, File, Metadata, OpenOptions},
    io::{self, Read, Write},
    os::unix::fs::{MetadataExt, OpenOptionsExt},
    path::{Path, PathBuf},
};

use gc_core::error::{Code, Error};
use nix::sys::stat::Mode;
use rustix::{
    fs::{FlockOperation, fcntl_lock},
    io::Errno,
    process::{Flock, FlockType, Pid, fcntl_getlk},
};

use crate::{
    city::{CityDir, STORE_FILE, io_error},
    objects,
};

/// Held by the one process that is, or is about to be, the controller.
const ROLE: &str = "controller.lock";
/// Held once that process has taken the fence, and serves its API.
const SERVING: &str = "serving.lock";
/// A named pipe, which unlike a socket has no limit on its path.
const BELL: &str = "bell";
/// Exists while the serving controller cannot list the runtimes, and says why.
const BLINDNESS: &str = "blind";
/// Says where the latest controller serves its API, if it does.
const API_URL: &str = "api-url";

/// The right to be a city's controller. It ends when this is dropped.
#[derive(Debug)]
pub struct Seat {
    state_dir: PathBuf,
    /// Declared first, so that it is released first.
    serving: Option<File>,
    role: File,
    /// The store that it serves.
    store: Option<Inode>,
}

/// The process that holds a lock.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Holder {
    /// Its ID, unless it is in a namespace that this process cannot see.
    pub pid: Option<Pid>,
}

impl Seat {
    /// Takes the seat, unless another process has it.
    pub fn take(city: &CityDir) -> Result<Option<Self>, Error> {
        let state_dir = city.make_state_dir()?;
        Ok(lock(&state_dir.join(ROLE))?.map(|role| Self {
            state_dir,
            serving: None,
            role,
            store: None,
        }))
    }

    /// Takes the seat, or says who has it.
    pub fn demand(city: &CityDir) -> Result<Self, Error> {
        match Self::take(city)? {
            Some(seat) => Ok(seat),
            None => Err(already_running(seated(city)?)),
        }
    }

    pub(crate) fn announce(&mut self) -> Result<(), Error> {
        if self.serving.is_none() {
            self.store = inode(fs::metadata(self.state_dir.join(STORE_FILE)));
            self.serving = lock(&self.state_dir.join(SERVING))?;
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
        } else if inode(fs::metadata(&store)) != self.store {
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
        let path = self.state_dir.join(BLINDNESS);
        let _ = why.map_or_else(|| fs::remove_file(&path), |why| fs::write(&path, why));
    }

    /// Tells other processes where the API is, or that there is none.
    pub(crate) fn post_api_url(&self, url: Option<&str>) -> Result<(), Error> {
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
    pub(crate) fn listen(&self, rung: impl Fn() -> bool + Send + 'static) -> Result<(), Error> {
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

/// The refusal of a second controller.
pub fn already_running(holder: Option<Holder>) -> Error {
    let pid = holder
        .and_then(|holder| holder.pid)
        .map(|pid| format!(" (process {})", pid.as_raw_nonzero()))
        .unwrap_or_default();
    Error::new(
        Code::ControllerRunning,
        format!("this city already has a controller{pid}"),
        "leave it running, or end it with `gc stop`",
    )
}

fn lock(path: &Path) -> Result<Option<File>, Error> {
    let file = OpenOptions::new()
        .create(true)
        .append(true)
        .open(path)
        .map_err(|error| io_error("open", path, error))?;
    match fcntl_lock(&file, FlockOperation::NonBlockingLockExclusive) {
        Ok(()) => Ok(Some(file)),
        Err(Errno::AGAIN | Errno::ACCESS) => Ok(None),
        Err(error) => Err(io_error("lock", path, error)),
    }
}

fn holder(path: &Path) -> Result<Option<Holder>, Error> {
    let file = match File::open(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
        opened => opened.map_err(|error| io_error("open", path, error))?,
    };
    let held = fcntl_getlk(&file, &Flock::from(FlockType::WriteLock))
        .map_err(|error| io_error("examine", path, error))?;
    Ok(held.map(|lock| Holder { pid: lock.pid }))
}

/// The other process that has the seat.
pub fn seated(city: &CityDir) -> Result<Option<Holder>, Error> {
    holder(&city.state_dir().join(ROLE))
}

/// The other process that is serving the city.
pub fn serving(city: &CityDir) -> Result<Option<Holder>, Error> {
    holder(&city.state_dir().join(SERVING))
}

/// Why the controller that is serving the city cannot list its runtimes, if it cannot.
pub fn blindness(city: &CityDir) -> Result<Option<String>, Error> {
    Ok(serving(city)?.and_then(|_| posted_blindness(city)))
}

/// The same, for the controller itself to ask.
pub(crate) fn posted_blindness(city: &CityDir) -> Option<String> {
    fs::read_to_string(city.state_dir().join(BLINDNESS)).ok()
}

/// The other process that is serving the city, as scripts see it.
pub fn controller(city: &CityDir) -> Result<objects::Controller, Error> {
    Ok(serving(city)?.map_or_else(objects::Controller::default, |holder| objects::Controller {
        running: true,
        pid: holder.pid.map(|pid| pid.as_raw_nonzero().get().unsigned_abs()),
        api: fs::read_to_string(city.state_dir().join(API_URL)).ok(),
    }))
}

/// Asks the controller to look at the store.
pub fn ring(city: &CityDir) {
    // This fails only if nobody listens or the pipe is full of rings already. The patrol covers the rest.
    let bell = OpenOptions::new()
        .write(true)
        .custom_flags(libc::O_NONBLOCK)
        .open(city.state_dir().join(BELL));
    let _ = bell.and_then(|mut bell| bell.write(&[0]));
}

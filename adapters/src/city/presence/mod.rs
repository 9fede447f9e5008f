//! Whether a city has a controller, and how to get its attention.
//!
//! The locks are POSIX record locks: the system drops them however their holder ends, children do
//! not inherit them, and anyone can ask who holds one without taking it. Closing any descriptor of
//! such a file drops the lock too, so a controller never asks about itself.
//!
//! With a shared store, its server knows who serves, and the locks only tell of this directory.

mod seat;
pub(crate) mod summary;

use std::{
    fs::{self, File, OpenOptions},
    io::{self, Write},
    os::unix::fs::OpenOptionsExt,
    path::Path,
};

use gc_core::error::{Code, Error};
use rustix::process::{Flock, FlockType, Pid, fcntl_getlk};

pub use self::seat::Seat;
use self::summary::Controller;
use super::CityDir;
use crate::{
    store::shared::{Roster, controller_name},
    system::io_error,
};

/// Held by the one process that is, or is about to be, the controller. With a shared store, all of
/// this directory's controllers hold it together.
const ROLE: &str = "controller.lock";
/// Held once that process has taken the fence, and serves its API.
const SERVING: &str = "serving.lock";
/// A named pipe, which unlike a socket has no limit on its path.
const BELL: &str = "bell";
/// Exists while the serving controller cannot list the runtimes, and says why.
const BLINDNESS: &str = "blind";
/// Exists while the controller finishes no pass, and says what holds it up.
const STALL: &str = "stalled";
/// Is there from when a lasting controller takes office until one ends in good order.
const DUTY: &str = "controller-on-duty";
/// Says where the latest controller serves its API, if it does.
const API_URL: &str = "api-url";

/// The process that holds a lock.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Holder {
    /// Its ID, unless it is in a namespace that this process cannot see.
    pub pid: Option<Pid>,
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
    match roster(city)? {
        Some(roster) => Ok(roster.serving.map(|name| Holder { pid: local_pid(&name) })),
        None => holder(&city.state_dir().join(SERVING)),
    }
}

fn roster(city: &CityDir) -> Result<Option<Roster>, Error> {
    Ok(city.server()?.map(|server| server.roster()).transpose()?)
}

fn local_pid(name: &str) -> Option<Pid> {
    let pid = name.split_once('@')?.0.parse().ok().filter(|pid| controller_name(*pid) == name)?;
    Pid::from_raw(pid.try_into().ok()?)
}

/// Whether the process `pid` of this host serves the city, or stands by while another does.
pub fn has_come_up(city: &CityDir, pid: Pid) -> Result<bool, Error> {
    let is_it = |name: &String| local_pid(name) == Some(pid);
    Ok(match roster(city)? {
        Some(Roster { serving: Some(leader), standbys, .. }) => {
            is_it(&leader) || standbys.iter().any(is_it)
        }
        Some(_) => false,
        None => serving(city)?.is_some_and(|holder| holder.pid == Some(pid)),
    })
}

/// Whether a shared store hears from any controller, leading or not.
pub fn has_candidates(city: &CityDir) -> Result<bool, Error> {
    Ok(roster(city)?
        .is_some_and(|it| it.serving.or(it.rising).is_some() || !it.standbys.is_empty()))
}

/// Why the controller that is serving the city cannot list its runtimes, if it cannot.
pub fn blindness(city: &CityDir) -> Result<Option<String>, Error> {
    if city.is_shared()? || serving(city)?.is_some() { posted_blindness(city) } else { Ok(None) }
}

/// The same, for the controller itself to ask.
pub(crate) fn posted_blindness(city: &CityDir) -> Result<Option<String>, Error> {
    let on_disk = || fs::read_to_string(city.state_dir().join(BLINDNESS)).ok();
    Ok(roster(city)?.map_or_else(on_disk, |roster| roster.blindness))
}

/// What holds up the passes of this directory's controller, if it has said so. One that has been
/// killed may have left its word behind.
pub fn posted_stall(city: &CityDir) -> Option<String> {
    fs::read_to_string(city.state_dir().join(STALL)).ok()
}

/// Says that, or that passes are made. A disk that is full takes no word, and the log has it then.
pub(crate) fn post_stall(city: &CityDir, why: Option<&str>) {
    let path = city.state_dir().join(STALL);
    let _ = why.map_or_else(|| fs::remove_file(&path), |why| fs::write(&path, why));
}

/// Whether this directory's last controller meant to stay, and has not ended in good order.
pub(crate) fn is_duty_posted(city: &CityDir) -> bool {
    city.state_dir().join(DUTY).exists()
}

/// Says that a controller means to stay, or that it ends as it was asked to.
pub(crate) fn post_duty(city: &CityDir, is_on_duty: bool) {
    let path = city.state_dir().join(DUTY);
    let _ = if is_on_duty { fs::write(&path, "") } else { fs::remove_file(&path) };
}

/// The other process that is serving the city, as scripts see it.
pub fn controller(city: &CityDir) -> Result<Controller, Error> {
    if let Some(controller) = on_roster(city)? {
        return Ok(controller);
    }
    Ok(serving(city)?.map_or_else(Controller::default, |holder| Controller {
        running: true,
        pid: holder.pid.map(number),
        api: fs::read_to_string(city.state_dir().join(API_URL)).ok(),
        ..Controller::default()
    }))
}

/// The same, if the store is shared. A controller may ask this about itself.
pub(crate) fn on_roster(city: &CityDir) -> Result<Option<Controller>, Error> {
    Ok(roster(city)?.map(|Roster { serving, standbys, api_url, .. }| Controller {
        running: serving.is_some(),
        pid: serving.as_deref().and_then(local_pid).map(number),
        api: api_url,
        leader: serving,
        standbys,
    }))
}

fn number(pid: Pid) -> u32 {
    pid.as_raw_nonzero().get().unsigned_abs()
}

/// Asks the controller to look at the store. A shared store does so by itself, at each commit.
pub fn ring(city: &CityDir) {
    // This fails only if nobody listens or the pipe is full of rings already. The patrol covers the rest.
    let bell = OpenOptions::new()
        .write(true)
        .custom_flags(libc::O_NONBLOCK)
        .open(city.state_dir().join(BELL));
    let _ = bell.and_then(|mut bell| bell.write(&[0]));
}

//! Notices that a city's directory has been moved since a controller last served it.

use std::{fs, io, os::unix::ffi::OsStrExt};

use gc_core::{city::relocation, error::Error, store::Verdict};

use crate::{
    city::CityDir,
    store::{CityStore, Store},
    system::{clock, io_error},
};

/// Holds the path at which the city was last served.
const PLACE: &str = "place";

/// The new path is noted last, so that a crash before the commit cannot lose the move.
pub(super) fn follow_move(city: &CityDir, store: &mut CityStore) -> Result<(), Error> {
    let (path, here) = (city.state_dir().join(PLACE), city.root().as_os_str().as_bytes());
    match fs::read(&path) {
        Ok(place) if place == here => return Ok(()),
        // An empty file is from a write that was cut short, and says nothing.
        Ok(place) if !place.is_empty() => {
            while let Some(commit) = store.read(|snapshot| relocation(snapshot, clock::now()))??
                && store.apply(&[commit], clock::now())? == [Verdict::Conflict]
            {}
        }
        Err(error) if error.kind() != io::ErrorKind::NotFound => {
            return Err(io_error("read", &path, error));
        }
        Ok(_) | Err(_) => {}
    }
    fs::write(&path, here).map_err(|error| io_error("write", &path, error))
}

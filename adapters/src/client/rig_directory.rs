//! Which city a rig belongs to, so that `gc` works from inside a rig that lies outside its city.
//!
//! Nothing is written into the rig, which is the user's own repository. Each link in the user's
//! state directory is only a hint: it counts while that city's config still has the rig.

use std::{
    fs, io,
    os::unix::fs::symlink,
    path::{Path, PathBuf},
};

use gc_core::{
    config::{Config, Fingerprint},
    error::{Code, Error},
};

use super::command;
use crate::{city::CityDir, system::user_state_dir};

/// Notes the rigs of `city` that lie outside it.
pub fn note(city: &CityDir, config: &Config) -> io::Result<()> {
    let homes = config.rigs().filter_map(|rig| fs::canonicalize(city.home_of(Some(rig))).ok());
    for home in homes.filter(|home| !home.starts_with(city.root())) {
        let dir = links_of(&home).ok_or_else(|| io::Error::other("HOME is not set"))?;
        fs::create_dir_all(&dir)?;
        match symlink(city.root(), dir.join(digest(city.root()))) {
            Err(error) if error.kind() != io::ErrorKind::AlreadyExists => return Err(error),
            Ok(()) | Err(_) => {}
        }
    }
    Ok(())
}

/// The city that has a rig at or above `dir`. It is an error if several have the same one.
pub fn find(dir: &Path) -> Result<Option<CityDir>, Error> {
    for home in dir.ancestors() {
        let links = links_of(home).and_then(|links| fs::read_dir(links).ok());
        let links = links.into_iter().flatten().flatten();
        let cities = links.filter_map(|link| CityDir::at(&link.path()).ok());
        let mut cities = Vec::from_iter(cities.filter(|city| still_has(city, home)));
        if cities.len() > 1 {
            let roots = Vec::from_iter(cities.iter().map(|it| it.root().display().to_string()));
            let message = format!("{} is a rig of {}", home.display(), roots.join(" and of "));
            return Err(Error::new(Code::CityNotFound, message, "name one with `--city`"));
        }
        if let Some(city) = cities.pop() {
            return Ok(Some(city));
        }
    }
    Ok(None)
}

/// A city whose config cannot be read is taken to have it, so that the command then says why.
fn still_has(city: &CityDir, home: &Path) -> bool {
    let has = city.existing_store().and_then(|mut store| {
        command::view(city, store.as_mut(), |snapshot| {
            Ok(city.rig_around(&snapshot.city_and_config()?.1, home).is_some())
        })
    });
    has.unwrap_or(true)
}

fn links_of(home: &Path) -> Option<PathBuf> {
    Some(user_state_dir()?.join("rigs").join(digest(home)))
}

fn digest(path: &Path) -> String {
    format!("{:016x}", Fingerprint::of_texts([&*path.to_string_lossy()]).bits())
}

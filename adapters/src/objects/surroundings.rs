//! What needs a person, and is not in the store: a stalled controller, and trouble with `.gc`.

use std::path::Path;

use gc_core::{
    attention::{Entry, Kind, Search},
    city::{self, City, CityView},
    config::Scope,
    error::Error,
    store::{Index, Key},
};

use crate::{
    city::{
        CityDir,
        presence::{self, summary::Controller},
    },
    runtime,
    system::clock,
};

/// The whole attention list of `city`, whose store is `view`.
pub fn attention_list(
    city: &CityDir,
    view: CityView<'_>,
    controller: &Controller,
    search: Search,
) -> Result<Vec<Entry>, Error> {
    let is_running = controller.running || view.sessions.count(&Index::Slots(Scope::City), 1)? > 0;
    let mut entries = Vec::from_iter(stall(city, controller));
    if !controller.running && presence::is_duty_posted(city) {
        let is_wanted = view.sessions.value::<City>(&Key::City)?.is_some_and(|it| !it.stopped);
        let message = "the controller has died, so nothing starts, recovers or is held to a budget";
        entries.extend(is_wanted.then(|| of_controller(message.into(), "gc start".into())));
    }
    entries.extend(missing_gc(city).filter(|_| is_running));
    entries.extend(city::attention(view, search, clock::now())?);
    entries.extend(network_store(city));
    Ok(entries)
}

/// The entry for a controller that runs, and makes no passes.
pub(crate) fn stall(city: &CityDir, controller: &Controller) -> Option<Entry> {
    let pid = controller.pid?;
    if runtime::is_stopped(pid) {
        let mut entry = held_up(pid, "a signal has stopped it");
        entry.remedy = format!("kill -CONT {pid}");
        return Some(entry);
    }
    presence::posted_stall(city).map(|why| held_up(pid, &why))
}

/// The entry for the controller `pid`, which is held up for this reason.
pub(crate) fn held_up(pid: u32, why: &str) -> Entry {
    let message = format!("the controller finishes no pass, so what is shown may be stale: {why}");
    of_controller(message, format!("end what holds it up; or run kill {pid}, then gc start"))
}

fn of_controller(message: String, remedy: String) -> Entry {
    Entry::new(Kind::StalledController, "controller".into(), message, remedy)
}

fn missing_gc(city: &CityDir) -> Option<Entry> {
    let link = city.state_dir().join("bin/gc");
    let target = link.read_link().ok().filter(|_| matches!(link.try_exists(), Ok(false)))?;
    let message = format!("sessions cannot run `gc`, because {} is gone", target.display());
    let remedy = "gc stop --keep-sessions && gc start".into();
    Some(Entry::new(Kind::MissingGc, "gc".into(), message, remedy))
}

/// The entry for an embedded store on a network file system. SQLite shares memory through a file
/// beside the store, which such systems do not keep coherent.
pub fn network_store(city: &CityDir) -> Option<Entry> {
    let dir = city.state_dir();
    let kind = network_file_system(&dir).filter(|_| matches!(city.is_shared(), Ok(false)))?;
    let message = format!("{} is on {kind}, where SQLite can lose commits", dir.display());
    let remedy = "stop the city; then make `.gc` a link to a local disk, or set `store.url`".into();
    Some(Entry::new(Kind::NetworkStore, "store".into(), message, remedy))
}

#[cfg(target_os = "linux")]
fn network_file_system(dir: &Path) -> Option<&'static str> {
    // The numbers are those of statfs(2), and have 32 bits whatever the width of the field.
    match rustix::fs::statfs(dir).ok()?.f_type as u32 {
        0x6969 => Some("NFS"),
        0x517B | 0xFF53_4D42 | 0xFE53_4D42 => Some("SMB"),
        0x0102_1997 => Some("9P"),
        0x00C3_6400 => Some("CephFS"),
        0x5346_414F | 0x6B41_4653 => Some("AFS"),
        _ => None,
    }
}

#[cfg(not(target_os = "linux"))]
fn network_file_system(_: &Path) -> Option<&'static str> {
    None
}

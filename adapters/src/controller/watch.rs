//! Offers the config on disk to the store whenever its files have changed and come to rest.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
    sync::mpsc::{self, Receiver, Sender},
    thread,
    time::Duration,
};

use gc_core::{
    command::{Outcome, Trigger},
    error::Error,
};
use notify::{ErrorKind, EventKindMask, RecommendedWatcher, RecursiveMode, Watcher};

use super::Wake;
use crate::{
    city::CityDir,
    client::command::{self, Served},
    config,
    store::CityStore,
    system::io_error,
};

/// How long the files must stay as they are, so that a save in several steps is read whole.
const REST: Duration = Duration::from_millis(250);

/// Watches for as long as the loop behind `wakes` lives, whose controller has taken `fence`.
pub(super) fn spawn(city: &CityDir, wakes: Sender<Wake>, fence: u64) -> Result<(), Error> {
    let (watched, mut store) = (city.clone(), city.store()?);
    let mut was_moving = false;
    let watch = move || loop {
        let pending_move = watched.pending_move();
        if !std::mem::replace(&mut was_moving, pending_move.is_some()) {
            pending_move.iter().for_each(|it| _ = wakes.send(Wake::Trouble(it.to_string())));
        }
        let wake = match offer_next_change(&watched, &mut store, &wakes, fence) {
            Ok(()) => Wake::Look,
            Err(error) => Wake::Trouble(error.message),
        };
        if wakes.send(wake).is_err() {
            break;
        }
    };
    thread::Builder::new()
        .spawn(watch)
        .map(drop)
        .map_err(|error| io_error("watch", city.root(), error))
}

/// Offers the config once it is at rest, then waits until it may have changed: for an event, or,
/// since not every file system sends those, for the patrol.
fn offer_next_change(
    city: &CityDir,
    store: &mut CityStore,
    wakes: &Sender<Wake>,
    fence: u64,
) -> Result<(), Error> {
    let loaded = config::load(city.root());
    let first = command::offer(&loaded, Trigger::Saved, Some(fence));
    let (sources, warnings) = loaded.map_or_else(
        |error| (error.sources, error.warnings),
        |loaded| (loaded.sources, loaded.warnings),
    );
    let (sender, changes) = mpsc::channel();
    let watcher = watch_sources(&nearest_dirs(&sources), sources, sender.clone());
    if let Err(error) = &watcher {
        let _ = wakes.send(Wake::Trouble(format!(
            "config edits will be noticed only at each patrol: {error}"
        )));
    }
    if is_quiet(&changes, REST)
        && command::offer(&config::load(city.root()), Trigger::Saved, Some(fence)) == first
    {
        if let Outcome::InForce { changed: true, .. } =
            command::run(city, store, first, Served::ByThisProcess)?
        {
            for warning in warnings {
                let _ =
                    wakes.send(Wake::Trouble(format!("{}; {}", warning.summary(), warning.hint)));
            }
        }
        is_quiet(&changes, command::config_in_force(store)?.settings().patrol_interval);
    }
    Ok(())
}

fn is_quiet(changes: &Receiver<()>, period: Duration) -> bool {
    changes.recv_timeout(period).is_err()
}

/// Editors save by renaming, so it is the directories that are watched.
fn nearest_dirs(sources: &[PathBuf]) -> BTreeSet<PathBuf> {
    let nearest_dir =
        |source: &PathBuf| source.ancestors().find(|dir| dir.is_dir()).map(Path::to_path_buf);
    sources.iter().filter_map(nearest_dir).collect()
}

/// The store lies beside `site.toml`, and each of its writes would wake the watcher. Only Linux can tell
/// instead that a file which was written has been closed.
fn signs_of_a_save() -> EventKindMask {
    match cfg!(target_os = "linux") {
        true => (EventKindMask::CORE - EventKindMask::MODIFY_DATA) | EventKindMask::ACCESS_CLOSE,
        false => EventKindMask::CORE,
    }
}

fn watch_sources(
    dirs: &BTreeSet<PathBuf>,
    sources: Vec<PathBuf>,
    changed: Sender<()>,
) -> notify::Result<impl Watcher + use<>> {
    let matters = move |path: &PathBuf| {
        sources.iter().any(|source| {
            source.starts_with(path) || (path.parent() == Some(source) && path.is_dir())
        })
    };
    let vanished = changed.clone();
    let on_event = move |event: notify::Result<notify::Event>| {
        if event.map_or(true, |event| event.need_rescan() || event.paths.iter().any(&matters)) {
            let _ = changed.send(());
        }
    };
    let config = notify::Config::default().with_event_kinds(signs_of_a_save());
    let mut watcher = RecommendedWatcher::new(on_event, config)?;
    for dir in dirs {
        match watcher.watch(dir, RecursiveMode::NonRecursive) {
            // It was there a moment ago, so an edit is under way.
            Err(notify::Error { kind: ErrorKind::PathNotFound, .. }) => _ = vanished.send(()),
            watched => watched?,
        }
    }
    Ok(watcher)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_save_in_place_is_a_change() {
        let pack = tempfile::tempdir().unwrap();
        let source = pack.path().canonicalize().unwrap().join("pack.toml");
        std::fs::write(&source, "before").unwrap();
        let (sources, (sender, changes)) = (vec![source.clone()], mpsc::channel());
        let _watcher = watch_sources(&nearest_dirs(&sources), sources, sender).unwrap();
        std::fs::write(&source, "after").unwrap();
        assert_eq!(changes.recv_timeout(Duration::from_secs(90)), Ok(()));
    }

    #[test]
    fn a_directory_that_goes_before_it_is_watched_is_a_change() {
        let pack = tempfile::tempdir().unwrap();
        let sources = vec![pack.path().join("pack.toml")];
        let dirs = nearest_dirs(&sources);
        pack.close().unwrap();
        let (sender, changes) = mpsc::channel();
        let _watcher = watch_sources(&dirs, sources, sender).unwrap();
        assert_eq!(changes.try_recv(), Ok(()));
    }
}

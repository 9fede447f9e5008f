//! Sessions that run on after their store or their records are lost, as when `.gc` is deleted.
//!
//! Nothing lists them any more, but a keeper's working directory still says whose it is.

use std::{
    fs, io,
    path::{Path, PathBuf},
    thread,
    time::Duration,
};

use gc_core::{
    config::Settings,
    error::{Code, Error},
    runtime::Tag,
};
use rustix::process::Signal;

use super::{
    process::{self, Process, wait_until},
    registry::{Record, Run},
    tree,
};
use crate::city::{CityDir, io_error};

/// What Linux appends to the path of a working directory that is gone.
const DELETED: &str = " (deleted)";
/// How long the keeper of a start that failed, whose directory is gone too, gets to leave.
const LEAVING: Duration = Duration::from_secs(1);

struct Orphan {
    run: Run,
    tmux_server: Option<Process>,
}

/// Fails if the city has any, since a controller would start a second runtime beside each.
pub fn check(city: &CityDir, store_id: Option<&str>) -> Result<(), Error> {
    let mut found = Ok(Vec::new());
    let none = wait_until(LEAVING, || {
        found = find(city, store_id);
        found.as_ref().is_ok_and(Vec::is_empty)
    });
    if none {
        return Ok(());
    }
    let describe =
        |Orphan { run, .. }: &Orphan| format!("{} (process {})", run.name, run.record.keeper.pid);
    let message = format!(
        "sessions still run whose records were deleted or belong to another store: {}",
        Vec::from_iter(found?.iter().map(describe)).join(", ")
    );
    Err(Error::new(Code::StoreFailed, message, "`gc stop` ends them; then start the city again"))
}

/// Ends them all, and says how many there were.
pub fn end(city: &CityDir, store_id: Option<&str>) -> Result<usize, Error> {
    let (orphans, grace) = (find(city, store_id)?, Settings::default().shutdown_timeout);
    let ended = thread::scope(|scope| {
        let stop = |run| thread::Builder::new().spawn_scoped(scope, move || tree::end(run, grace));
        let stops = orphans.iter().map(|it| stop(&it.run)).collect::<io::Result<Vec<_>>>()?;
        stops.into_iter().try_for_each(|stop| stop.join().or(Err(io::ErrorKind::Other))?)
    });
    ended.map_err(|error| io_error("end the sessions of", city.root(), error))?;
    // It would keep their dead panes, and its socket may be gone.
    for server in orphans.iter().filter_map(|orphan| orphan.tmux_server) {
        server.signal(Signal::TERM);
        wait_until(grace, || server.is_gone());
    }
    Ok(orphans.len())
}

fn find(city: &CityDir, store_id: Option<&str>) -> Result<Vec<Orphan>, Error> {
    let root = city.state_dir().canonicalize().unwrap_or(city.state_dir()).join("runtimes");
    let keepers =
        process::keepers().map_err(|error| io_error("read", Path::new("/proc"), error))?;
    let orphan = |(row, mark, dir): (process::Row, _, PathBuf)| {
        let place = dir.strip_prefix(&root).ok()?.to_str()?;
        let [store, _kind, name] = Vec::from_iter(place.split('/'))[..] else { return None };
        if Some(store) == store_id && !name.ends_with(DELETED) {
            return None;
        }
        let name = name.trim_end_matches(DELETED);
        // Of a keeper's possible parents, only the city's tmux server works in there.
        let is_server = |dir: PathBuf| dir.starts_with(&root);
        let under_tmux = fs::read_link(format!("/proc/{}/cwd", row.parent)).is_ok_and(is_server);
        let tmux_server = Process::find(row.parent).ok().filter(|_| under_tmux);
        // Its tag went with its record, and a stop needs none.
        let tag = Tag { bead: name.into(), epoch: 0 };
        let record = Record { tag, keeper: row.process, mark, pane: None };
        Some(Orphan { run: Run { name: name.into(), dir: dir.clone(), record }, tmux_server })
    };
    Ok(keepers.into_iter().filter_map(orphan).collect())
}

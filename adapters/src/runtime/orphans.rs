//! Sessions that run on after their store or their records are lost, as when `.gc` is deleted, or
//! the city is moved by copying it and deleting the original.
//!
//! Nothing lists them any more, but a keeper's working directory still says whose it is.

use std::{io, path::PathBuf, thread, time::Duration};

use gc_core::{
    config::Settings,
    error::{Code, Error},
    runtime::Tag,
};
use rustix::process::Signal;

use super::{
    process::{self, DELETED, Process, wait_until},
    registry::{Record, Run},
    tree,
};
use crate::{city::CityDir, system::io_error};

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
    let keepers = process::system().keepers().map_err(|error| {
        let message = format!("cannot read the process table: {error}");
        Error::new(Code::RuntimeFailed, message, "nothing was changed; try again")
    })?;
    let orphan = |(row, mark, dir): (process::Row, _, PathBuf)| {
        let registries = dir.ancestors().nth(3).filter(|it| it.ends_with("runtimes"))?;
        let place = dir.strip_prefix(registries).ok()?.to_str()?;
        let [store, kind, name] = Vec::from_iter(place.split('/'))[..] else { return None };
        let is_orphan = match Some(store) == store_id {
            true => name.ends_with(DELETED),
            false => registries == root,
        };
        if !is_orphan {
            return None;
        }
        let name = name.trim_end_matches(DELETED);
        // The parent of a keeper under tmux is its server, unless that has just died.
        let names = process::system().names(row.parent).unwrap_or_default();
        let under_tmux = kind == "tmux" && names.iter().any(|name| name.starts_with("tmux"));
        let tmux_server = Process::find(row.parent).ok().filter(|_| under_tmux);
        // Its tag went with its record, and a stop needs none.
        let tag = Tag { bead: name.into(), epoch: 0 };
        let record = Record { tag, keeper: row.process, mark, pane: None };
        Some(Orphan { run: Run { name: name.into(), dir: dir.clone(), record }, tmux_server })
    };
    Ok(keepers.into_iter().filter_map(orphan).collect())
}

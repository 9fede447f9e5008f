//! One thread that waits for keepers to end, reaps those that are our children, and reports.

use std::{
    collections::{HashMap, HashSet},
    io::{self, Read, Write},
    os::{
        fd::{AsFd, AsRawFd, OwnedFd},
        unix::net::UnixStream,
    },
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    thread,
    time::Duration,
};

use rustix::{
    event::{PollFd, PollFlags, Timespec, poll},
    io::Errno,
    process::{Resource, Rlimit, getrlimit, setrlimit},
};

use super::{
    OnExit,
    child::original_descriptor_limit,
    process::{self, Process},
};

/// How often the keepers that have no exit descriptor are looked at.
const PERIOD: Duration = Duration::from_millis(200);
/// Descriptors that are left for the rest of the program.
const RESERVE: u64 = 256;

#[derive(Default)]
pub(super) struct Exits(Arc<Mutex<State>>);

#[derive(Default)]
struct State {
    on_exit: Option<OnExit>,
    watched: HashMap<Process, Watched>,
    /// Keepers to watch once there is someone to tell.
    seen: HashSet<Process>,
    /// Wakes the thread, which runs only while something is watched.
    bell: Option<UnixStream>,
}

struct Watched {
    descriptor: Option<Arc<OwnedFd>>,
    is_child: bool,
}

impl Exits {
    pub(super) fn report_to(&self, on_exit: OnExit) {
        let mut state = lock(&self.0);
        state.on_exit = Some(on_exit);
        for keeper in std::mem::take(&mut state.seen) {
            state.watch(keeper, false);
        }
        self.wake(&mut state);
    }

    /// Follows a keeper that was started or observed here, and reaps it if it is our child.
    pub(super) fn follow(&self, keeper: Process, is_child: bool) {
        let mut state = lock(&self.0);
        if !is_child && state.on_exit.is_none() {
            state.seen.insert(keeper);
        } else if is_child || !state.watched.contains_key(&keeper) || state.bell.is_none() {
            state.watch(keeper, is_child);
            self.wake(&mut state);
        }
    }

    /// Those of the followed that are proven, in one call, to run now.
    pub(super) fn living(&self) -> HashSet<Process> {
        let waited = lock(&self.0).descriptors();
        let mut sources =
            Vec::from_iter(waited.iter().map(|(_, fd)| PollFd::new(fd, PollFlags::IN)));
        if poll(&mut sources, Some(&Timespec::default())).is_err() {
            return HashSet::new();
        }
        let silent = waited.iter().zip(&sources).filter(|(_, source)| source.revents().is_empty());
        silent.map(|((process, _), _)| *process).collect()
    }

    /// Drops a stopped keeper that nobody was watching.
    pub(super) fn forget(&self, keeper: Process) {
        lock(&self.0).seen.remove(&keeper);
    }

    fn wake(&self, state: &mut State) {
        match &mut state.bell {
            // If this finds the buffer full, the bell is ringing already.
            Some(bell) => drop(bell.write(&[0])),
            // If no thread can be had now, the next observation tries again.
            None if !state.watched.is_empty() => state.bell = self.start_thread().ok(),
            None => {}
        }
    }

    fn start_thread(&self) -> io::Result<UnixStream> {
        let (bell, ear) = UnixStream::pair()?;
        bell.set_nonblocking(true)?;
        ear.set_nonblocking(true)?;
        let state = self.0.clone();
        thread::Builder::new().name("exits".into()).spawn(move || while round(&state, &ear) {})?;
        Ok(bell)
    }
}

impl Drop for Exits {
    fn drop(&mut self) {
        let mut state = lock(&self.0);
        state.on_exit = None;
        state.watched.retain(|_, watched| watched.is_child);
        self.wake(&mut state);
    }
}

impl State {
    fn descriptors(&self) -> Vec<(Process, Arc<OwnedFd>)> {
        self.watched.iter().filter_map(|(at, it)| Some((*at, it.descriptor.clone()?))).collect()
    }

    fn watch(&mut self, keeper: Process, is_child: bool) {
        let watched = self.watched.entry(keeper).or_insert_with(|| {
            // The look comes second: it proves that the descriptor is not of a later process.
            let descriptor = keeper.id().and_then(|pid| process::system().exit_descriptor(pid));
            let descriptor = descriptor.filter(is_affordable);
            let descriptor = descriptor.filter(|_| keeper.is_alive().unwrap_or(false));
            Watched { descriptor: descriptor.map(Arc::new), is_child }
        });
        watched.is_child |= is_child;
    }
}

/// Whether keeping `descriptor` leaves enough for others, if need be under a raised limit.
fn is_affordable(descriptor: &OwnedFd) -> bool {
    // Numbers are handed out lowest first, so this one shows how many are in use.
    let needed = u64::from(descriptor.as_raw_fd().unsigned_abs()) + RESERVE;
    let Rlimit { current, maximum } = getrlimit(Resource::Nofile);
    let fits = |limit: Option<u64>| limit.is_none_or(|limit| needed < limit);
    // Noted before it changes, since children get the limit that we got.
    original_descriptor_limit();
    fits(current)
        || fits(maximum)
            && setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum }).is_ok()
}

/// Waits until something may have changed and deals with it. Says whether to go on.
fn round(state: &Mutex<State>, mut ear: &UnixStream) -> bool {
    let (waited, mut polled) = {
        let mut state = lock(state);
        if state.watched.is_empty() {
            state.bell = None;
            return false;
        }
        let polled = state.watched.iter().filter(|(_, watched)| watched.descriptor.is_none());
        (state.descriptors(), Vec::from_iter(polled.map(|(keeper, _)| *keeper)))
    };
    let mut sources: Vec<_> = waited.iter().map(|(_, fd)| PollFd::new(fd, PollFlags::IN)).collect();
    sources.push(PollFd::from_borrowed_fd(ear.as_fd(), PollFlags::IN));
    let mut ended: Vec<_> = polled.extract_if(.., |keeper| keeper.is_gone()).collect();
    let timeout = match (ended.is_empty(), polled.is_empty()) {
        (false, _) => Some(Timespec::default()),
        (true, false) => Timespec::try_from(PERIOD).ok(),
        (true, true) => None,
    };
    if poll(&mut sources, timeout.as_ref()).is_err_and(|error| error != Errno::INTR) {
        thread::sleep(PERIOD);
    }
    let ready = waited.iter().zip(&sources).filter(|(_, source)| !source.revents().is_empty());
    ended.extend(ready.map(|((keeper, _), _)| *keeper));
    let _ = ear.read(&mut [0; 1024]);

    let mut state = lock(state);
    let is_child = |keeper: &&Process| state.watched.remove(keeper).is_some_and(|it| it.is_child);
    let children = Vec::from_iter(ended.iter().filter(is_child).filter_map(|keeper| keeper.id()));
    let on_exit = state.on_exit.clone().filter(|_| !ended.is_empty());
    drop(state);
    children.into_iter().for_each(process::reap);
    if let Some(on_exit) = on_exit {
        on_exit();
    }
    true
}

fn lock(state: &Mutex<State>) -> MutexGuard<'_, State> {
    state.lock().unwrap_or_else(PoisonError::into_inner)
}

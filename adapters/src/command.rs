//! Drives one command against a city on disk.

use std::{sync::Arc, thread, time::Duration};

use gc_core::{
    client::{Client, Presence, Reply, Request},
    command::{Command, Invocation, Outcome, Reload, Trigger},
    config::Config,
    error::{Code, Error},
    runtime::Observation,
    store::{Key, MemoryStore, Preview, Snapshot},
};

use crate::{
    city::CityDir,
    clock,
    config::{self, LoadError, Loaded},
    presence,
    runtimes::Runtimes,
    store::{CityStore, Store},
};

const FIRST_POLL: Duration = Duration::from_millis(1);
const LONGEST_POLL: Duration = Duration::from_millis(25);

/// Who may be serving the city while a command runs.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Served {
    /// This very process, which therefore must not examine the locks.
    ByThisProcess,
    /// Another process, or none.
    Elsewhere,
}

/// Runs `invocation` to its end.
pub fn run(
    city: &CityDir,
    store: &mut CityStore,
    invocation: impl Into<Invocation>,
    served: Served,
) -> Result<Outcome, Error> {
    run_watched(city, store, invocation, served, |_| {})
}

/// The same, which shows `watch` the client each time that it must wait.
pub fn run_watched(
    city: &CityDir,
    store: &mut CityStore,
    invocation: impl Into<Invocation>,
    served: Served,
    watch: impl Fn(&Client),
) -> Result<Outcome, Error> {
    let mut client = Client::new(invocation);
    let mut poll = FIRST_POLL;
    loop {
        advance(city, store, &mut client, served)?;
        if let Request::Done(outcome) = client.request() {
            return outcome.clone();
        }
        watch(&client);
        thread::sleep(poll);
        poll = (poll + poll / 2).min(LONGEST_POLL);
        client.reply(Reply::Waited);
    }
}

/// Performs the client's requests until it is done or must wait.
pub(crate) fn advance(
    city: &CityDir,
    store: &mut CityStore,
    client: &mut Client,
    served: Served,
) -> Result<(), Error> {
    loop {
        match client.request() {
            Request::Done(_) | Request::Wait => return Ok(()),
            Request::Read => {
                // Asked first: if the controller is gone by now, the read sees all that it did.
                let running = served == Served::ByThisProcess || presence::serving(city)?.is_some();
                let presence = if running { Presence::Running } else { Presence::Absent };
                store.read(|snapshot| {
                    client.reply(Reply::Read(snapshot, &clock::now(), presence))
                })?;
            }
            Request::Commit(commit) => {
                let verdicts = store.apply(std::slice::from_ref(commit), clock::now())?;
                presence::ring(city);
                verdicts.into_iter().for_each(|verdict| client.reply(Reply::Committed(verdict)));
            }
            Request::Observe => {
                let runtimes = Runtimes::of(city, store);
                let unknown = |error: Error| Observation::Unknown(error.message);
                client.reply(Reply::Observed(runtimes.map_or_else(unknown, |it| it.observe())))
            }
        }
    }
}

/// The command that offers the store what was loaded from disk. A controller gives its `fence`.
pub fn offer(loaded: &Result<Loaded, LoadError>, trigger: Trigger, fence: Option<u64>) -> Command {
    let offered = loaded
        .as_ref()
        .map(|loaded| Arc::new(loaded.config.clone()))
        .map_err(|error| error.diagnostic.summary());
    Command::Reload(Reload { offered, trigger, fence })
}

/// Whether a command goes by the stored config, and does not offer its own from disk. It does while
/// a controller serves. On a shared store it always does, since its files may be any checkout.
pub fn keeps_stored_config(city: &CityDir, store: &mut CityStore) -> Result<bool, Error> {
    Ok(match city.is_shared()? {
        true => store.read(|snapshot| snapshot.get(&Key::City))??.is_some(),
        false => presence::serving(city)?.is_some(),
    })
}

/// Calls `read` with the city as a command that only reads must see it: under the
/// [stored config](keeps_stored_config), or else under the one on disk, which is not stored.
pub fn view<T>(
    city: &CityDir,
    mut store: Option<&mut CityStore>,
    read: impl FnOnce(&dyn Snapshot) -> Result<T, Error>,
) -> Result<T, Error> {
    let is_kept = store.as_deref_mut().map_or(Ok(false), |it| keeps_stored_config(city, it))?;
    let preview = |base: &dyn Snapshot| {
        if is_kept {
            return read(base);
        }
        let mut reload = Client::new(offer(&config::load(city.root()), Trigger::Startup, None));
        reload.reply(Reply::Read(base, &clock::now(), Presence::Absent));
        match reload.request() {
            Request::Commit(commit) => read(&Preview { base, writes: &commit.writes }),
            Request::Done(Err(error)) => Err(error.clone()),
            Request::Done(Ok(_)) | Request::Read | Request::Observe | Request::Wait => read(base),
        }
    };
    match store {
        Some(store) => store.read(preview)?,
        None => preview(&MemoryStore::default()),
    }
}

/// Runs a command that [only reads](Command::only_reads), which one look at the store answers.
pub fn ask(snapshot: &dyn Snapshot, invocation: Invocation) -> Result<Outcome, Error> {
    let mut client = Client::new(invocation);
    client.reply(Reply::Read(snapshot, &clock::now(), Presence::Absent));
    match client.request() {
        Request::Done(outcome) => outcome.clone(),
        Request::Read | Request::Commit(_) | Request::Observe | Request::Wait => Err(Error::new(
            Code::InvalidInput,
            "this command does more than read",
            "run it with `command::run`",
        )),
    }
}

/// The config that is in force in `store`.
pub fn config_in_force(store: &mut CityStore) -> Result<Arc<Config>, Error> {
    Ok(store.read(|snapshot| snapshot.city_and_config())??.1)
}

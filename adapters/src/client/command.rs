//! Drives one command against a city on disk.

use std::{sync::Arc, thread, time::Duration};

use gc_core::{
    city as whole,
    city::{CityView, MemoryCity},
    client::{Client, Presence, Reply, Request},
    command::{Command, Invocation, Outcome, Reload, Trigger},
    config::Config,
    error::{Code, Error},
    runtime::Observation,
    store::{Key, Preview, Snapshot, Verdict},
};

use crate::{
    city::{CityDir, presence},
    config::{self, LoadError, Loaded},
    launch::checkout,
    runtime::runtimes::Runtimes,
    store::{CityStore, Store, recollection::Recollection},
    system::clock,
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
    let invocation: Invocation = invocation.into();
    drive(city, store, &mut whole::Client::new(invocation), served, |client| {
        client.of_sessions().into_iter().for_each(&watch)
    })
}

/// Runs a command of any controller to its end.
pub fn run_in_city(
    city: &CityDir,
    store: &mut CityStore,
    command: whole::client::Command,
    served: Served,
) -> Result<Outcome, Error> {
    run_client(city, store, &mut whole::Client::new(command), served)
}

/// The same, for a caller that has more to ask of the client afterwards.
pub fn run_client(
    city: &CityDir,
    store: &mut CityStore,
    client: &mut whole::Client,
    served: Served,
) -> Result<Outcome, Error> {
    drive(city, store, client, served, |_| {})
}

fn drive(
    city: &CityDir,
    store: &mut CityStore,
    client: &mut whole::Client,
    served: Served,
    watch: impl Fn(&whole::Client),
) -> Result<Outcome, Error> {
    let mut poll = FIRST_POLL;
    loop {
        advance(city, store, client, served)?;
        if let whole::client::Request::Done(outcome) = client.request() {
            return outcome.clone();
        }
        watch(client);
        thread::sleep(poll);
        poll = (poll + poll / 2).min(LONGEST_POLL);
        client.reply(whole::client::Reply::Waited);
    }
}

/// Performs the client's requests until it is done or must wait.
pub(crate) fn advance(
    city: &CityDir,
    store: &mut CityStore,
    client: &mut whole::Client,
    served: Served,
) -> Result<(), Error> {
    use whole::client::{Reply, Request};
    loop {
        match client.request() {
            Request::Done(_) | Request::Wait => return Ok(()),
            Request::Read => {
                // Asked first: if the controller is gone by now, the read sees all that it did.
                let presence = presence_of(city, served)?;
                store.read_city(|view| client.reply(Reply::Read(view, &clock::now(), presence)))?;
            }
            Request::Commit(commit) => {
                let verdicts = store.apply_city(std::slice::from_ref(commit), clock::now())?;
                presence::ring(city);
                verdicts.into_iter().for_each(|verdict| client.reply(Reply::Committed(verdict)));
            }
            Request::Observe => {
                let runtimes = Runtimes::of(city, store);
                let unknown = |error: Error| Observation::Unknown(error.message);
                client.reply(Reply::Observed(runtimes.map_or_else(unknown, |it| it.observe())))
            }
            Request::Git(job) => client.reply(Reply::Git(checkout::perform(city, job))),
            other => return Err(unknown_request(other)),
        }
    }
}

/// Whether a controller serves the city.
pub fn presence_of(city: &CityDir, served: Served) -> Result<Presence, Error> {
    let is_running = served == Served::ByThisProcess || presence::serving(city)?.is_some();
    Ok(if is_running { Presence::Running } else { Presence::Absent })
}

/// The machines of `gc-core` may gain requests, which a driver of the same version always knows.
pub fn unknown_request(request: impl std::fmt::Debug) -> Error {
    let message = format!("this `gc` cannot perform {request:?}");
    Error::new(Code::RuntimeFailed, message, "report this as a bug")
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
    store: Option<&mut CityStore>,
    read: impl FnOnce(&dyn Snapshot) -> Result<T, Error>,
) -> Result<T, Error> {
    view_city(city, store, |view| read(view.sessions))
}

/// The same, with the details.
pub fn view_city<T>(
    city: &CityDir,
    mut store: Option<&mut CityStore>,
    read: impl FnOnce(CityView<'_>) -> Result<T, Error>,
) -> Result<T, Error> {
    let is_kept = store.as_deref_mut().map_or(Ok(false), |it| keeps_stored_config(city, it))?;
    let preview = |view: CityView<'_>| {
        let base = &Recollection::of(view.sessions);
        let view = CityView::new(base, view.details);
        if is_kept {
            return read(view);
        }
        let mut reload = Client::new(offer(&config::load(city.root()), Trigger::Startup, None));
        reload.reply(Reply::Read(base, &clock::now(), Presence::Absent));
        match reload.request() {
            Request::Commit(commit) => {
                read(CityView::new(&Preview { base, writes: &commit.writes }, view.details))
            }
            Request::Done(Err(error)) => Err(error.clone()),
            Request::Done(Ok(_)) | Request::Read | Request::Observe | Request::Wait => read(view),
        }
    };
    match store {
        Some(store) => store.read_city(preview)?,
        None => preview(MemoryCity::default().view()),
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

/// Brings a store of an older format to the present one, unless a controller has the city. That may
/// be an older one, which could not read the result.
pub fn migrate_unless_served(city: &CityDir, store: &mut CityStore) -> Result<(), Error> {
    if !store.read_city(|view| view.details.are_writable())??
        && let Some(_seat) = presence::Seat::take(city)?
    {
        store.migrate()?;
    }
    Ok(())
}

/// What `command` would give if it were run on `view`. Nothing is written.
pub fn rehearse(view: CityView<'_>, command: whole::client::Command) -> Result<Outcome, Error> {
    use whole::client::{Reply, Request};
    let mut client = whole::Client::new(command);
    client.reply(Reply::Read(view, &clock::now(), Presence::Absent));
    client.reply(Reply::Committed(Verdict::Applied));
    match client.request() {
        Request::Done(outcome) => outcome.clone(),
        other => Err(unknown_request(other)),
    }
}

/// The config that is in force in `store`.
pub fn config_in_force(store: &mut CityStore) -> Result<Arc<Config>, Error> {
    Ok(store.read(|snapshot| snapshot.city_and_config())??.1)
}

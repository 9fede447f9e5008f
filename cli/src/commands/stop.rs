//! `gc stop`.

use std::{
    path::PathBuf,
    time::{Duration, Instant},
};

use clap::Args;
use gc_adapters::{
    city::{CityDir, io_error},
    clock,
    command::{self, Served},
    controller::Notice,
    objects::Controller,
    presence::{self, Seat},
    runtime::orphans,
    runtimes::Runtimes,
    store::{CityStore, Store},
};
use gc_core::{
    city::client,
    config::Settings,
    controller::Role,
    error::{Code, Error},
    stop::{CityStop, Reply, Request, StoreKind},
};
use rustix::{
    io::Errno,
    process::{Signal, kill_process},
};
use serde_json::json;

use super::controller::{act, pause_since, poll, tell, with_progress};
use crate::{context::Context, log, output::Ran};

#[derive(Args)]
pub(crate) struct Stop {
    /// The city
    pub(super) dir: Option<PathBuf>,
    /// End only the controller; the next one adopts the sessions
    #[arg(long)]
    keep_sessions: bool,
    /// Take it that the sessions are gone with the host or namespace that they ran in, so that the city can start elsewhere
    #[arg(long, conflicts_with = "keep_sessions")]
    abandon: bool,
    /// Let each agent finish its turn first, for at most `daemon.drift_drain_timeout`
    #[arg(long, conflicts_with_all = ["keep_sessions", "abandon"])]
    drain: bool,
}

impl Stop {
    pub(super) fn run(&self, context: &Context) -> Ran {
        let city = &context.city;
        let report =
            |text: &str| context.out.answer(&json!({"controller": Controller::default()}), || text);
        if self.keep_sessions && city.is_shared()? {
            end_controllers(city, Settings::default().longest_wait())?;
            return report("This directory has no controller now; the sessions run on.");
        }
        let store = city.existing_store()?;
        let mut never_ran = "The city has never run.";
        if !self.keep_sessions {
            // Sessions whose store is lost have no records, so no controller could end them.
            let ended = orphans::end(city, store.as_ref().map(CityStore::id))?;
            if ended > 0 {
                never_ran = "The sessions of the lost store have ended.";
            }
        }
        let Some(mut store) = store else { return report(never_ran) };
        let config = match command::config_in_force(&mut store) {
            Err(error) if error.code == Code::InvalidConfig => return report(never_ran),
            config => config?,
        };
        let for_turns =
            if self.drain { config.oversight().drift_drain_timeout } else { Duration::ZERO };
        let limit = config.settings().longest_wait().saturating_add(for_turns);
        if self.keep_sessions {
            end_controllers(city, limit)?;
            return report("The controller has ended; the sessions run on.");
        }
        let kind = match (city.is_shared()?, city.check_files()) {
            (false, _) => StoreKind::Embedded,
            (true, Ok(())) => StoreKind::Shared,
            (true, Err(_)) => StoreKind::SharedWithoutFiles,
        };
        let stop = CityStop::new(kind, limit);
        context.warn_if_blind()?;
        let stop = if self.abandon { stop.abandoning() } else { stop };
        drive(context, &mut store, stop, self.drain)?;
        city.untie()?;
        report("City stopped.")
    }
}

/// Performs the requests of `stop` until it is over.
fn drive(
    context: &Context,
    store: &mut CityStore,
    mut stop: CityStop,
    drains: bool,
) -> Result<(), Error> {
    let city = &context.city;
    loop {
        // The controller that this process then acts as shows its own progress.
        let seat = with_progress(city, || approach(city, store, &mut stop, drains))?;
        let (Request::ActAsController, Some(seat)) = (stop.request(), seat) else { break };
        act(context, seat, Role::Stop, |notice| {
            if matches!(notice, Notice::Trouble(_)) {
                tell(&notice, context.out);
            }
        })?;
        stop.reply(Reply::Done);
    }
    match stop.request() {
        Request::Exit(Err(error)) if error.code == Code::TimedOut => {
            Err(Error { hint: see_log(city), ..error.clone() })
        }
        Request::Exit(result) => result.clone(),
        other => Err(command::unknown_request(other)),
    }
}

/// Performs the requests that come before acting as the controller. Gives the seat, if it was taken.
fn approach(
    city: &CityDir,
    store: &mut CityStore,
    stop: &mut CityStop,
    drains: bool,
) -> Result<Option<Seat>, Error> {
    let (mut seat, began) = (None, Instant::now());
    loop {
        match stop.request() {
            Request::CanList => stop.reply(Reply::Answer(Runtimes::of(city, store).is_ok())),
            Request::HasController => stop.reply(Reply::Answer(presence::has_candidates(city)?)),
            Request::TakeSeat => {
                seat = Seat::take(city)?;
                stop.reply(Reply::Answer(seat.is_some()));
            }
            Request::Run(given) => {
                let widen = if drains { client::Command::Drain } else { client::Command::Session };
                command::run_in_city(
                    city,
                    store,
                    widen(given.clone().into()),
                    Served::ByThisProcess,
                )?;
                stop.reply(Reply::Done);
            }
            Request::Read => store.read(|snapshot| stop.reply(Reply::Read(snapshot)))?,
            Request::Wait => {
                pause_since(began);
                stop.reply(Reply::Waited(&clock::now()));
            }
            _ => return Ok(seat),
        }
    }
}

/// Ends each controller of this directory, and leaves the sessions running.
fn end_controllers(city: &CityDir, limit: Duration) -> Result<(), Error> {
    let mut signalled = None;
    poll(city, limit, "the controller has not ended", &see_log(city), || {
        let Some(holder) = presence::seated(city)? else { return Ok(Some(())) };
        let Some(pid) = holder.pid.filter(|pid| signalled != Some(*pid)) else { return Ok(None) };
        signalled = Some(pid);
        match kill_process(pid, Signal::TERM) {
            Ok(()) | Err(Errno::SRCH) => Ok(None),
            Err(error) => Err(io_error("signal the controller of", city.root(), error)),
        }
    })
}

fn see_log(city: &CityDir) -> String {
    format!("`gc status` or {} says what it cannot stop, and why", log::path(city).display())
}

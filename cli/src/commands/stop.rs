//! `gc stop`.

use std::{path::PathBuf, time::Duration};

use clap::Args;
use gc_adapters::{
    city::{CityDir, io_error},
    command::{self, Served},
    controller::Notice,
    objects::Controller,
    presence::{self, Seat},
    runtime::orphans,
    runtimes::Runtimes,
    store::{CityStore, Store},
};
use gc_core::{
    command::Command,
    config::Settings,
    controller::Role,
    error::{Code, Error},
};
use rustix::{
    io::Errno,
    process::{Signal, kill_process},
};
use serde_json::json;

use super::controller::{act, poll, tell};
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
        let never_ran = match self.keep_sessions
            || orphans::end(city, store.as_ref().map(CityStore::id))? == 0
        {
            true => "The city has never run.",
            false => "The sessions of the lost store have ended.",
        };
        let Some(mut store) = store else { return report(never_ran) };
        let limit = match command::config_in_force(&mut store) {
            Err(error) if error.code == Code::InvalidConfig => return report(never_ran),
            config => config?.settings().longest_wait(),
        };
        if self.keep_sessions {
            end_controllers(city, limit)?;
            return report("The controller has ended; the sessions run on.");
        }
        if self.abandon {
            abandon(city, &mut store)?;
        }
        context.warn_if_blind()?;
        // A controller that serves sees the stop through. Whatever it leaves, or all if there is none, is done here.
        if let Some(seat) = await_end(city, limit, || try_stop(city, &mut store))? {
            act(context, seat, Role::Stop, |notice| {
                if matches!(notice, Notice::Trouble(_)) {
                    tell(notice, context.out);
                }
            })?;
        }
        city.untie()?;
        report("City stopped.")
    }
}

/// Once no controller is left: the seat, unless it is known that nothing remains to be stopped.
fn try_stop(city: &CityDir, store: &mut CityStore) -> Result<Option<Option<Seat>>, Error> {
    let is_vacant = !presence::has_candidates(city)?;
    let seat = if city.is_shared()? { None } else { Seat::take(city)? };
    // Again each time, because a controller that was only just starting clears the mark.
    command::run(city, store, Command::Stop, Served::ByThisProcess)?;
    if !(city.is_shared()? && is_vacant) {
        return Ok(seat.map(Some));
    }
    match store.read(|snapshot| snapshot.city_and_config())??.0.home {
        // Whoever can list runtimes still looks for strays.
        None if city.check_files().is_err() || Runtimes::of(city, store).is_err() => Ok(Some(None)),
        None | Some(_) => Ok(Seat::take(city)?.map(Some)),
    }
}

fn abandon(city: &CityDir, store: &mut CityStore) -> Result<(), Error> {
    // What can be seen from here is stopped in the ordinary way.
    if Runtimes::of(city, store).is_ok() {
        return Ok(());
    }
    if presence::has_candidates(city)? {
        let message = "a controller still runs where the sessions do";
        return Err(Error::new(
            Code::ControllerRunning,
            message,
            "run `gc stop` without `--abandon`",
        ));
    }
    command::run(city, store, Command::Abandon, Served::Elsewhere).map(drop)
}

/// Ends each controller of this directory, and leaves the sessions running.
fn end_controllers(city: &CityDir, limit: Duration) -> Result<(), Error> {
    let mut signalled = None;
    await_end(city, limit, || {
        let Some(holder) = presence::seated(city)? else { return Ok(Some(())) };
        match holder.pid.filter(|pid| signalled.replace(*pid) != Some(*pid)) {
            Some(pid) => match kill_process(pid, Signal::TERM) {
                Ok(()) | Err(Errno::SRCH) => Ok(None),
                Err(error) => Err(io_error("signal the controller of", city.root(), error)),
            },
            None => Ok(None),
        }
    })
}

fn await_end<T>(
    city: &CityDir,
    limit: Duration,
    attempt: impl FnMut() -> Result<Option<T>, Error>,
) -> Result<T, Error> {
    let hint =
        format!("`gc status` or {} says what it cannot stop, and why", log::path(city).display());
    poll(city, limit, "the controller has not ended", &hint, attempt)
}

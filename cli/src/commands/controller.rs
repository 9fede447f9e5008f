//! `gc start`, `gc stop` and `gc reconcile`.

use std::{
    env,
    path::PathBuf,
    process::{self, Stdio},
    thread,
    time::{Duration, Instant},
};

use clap::Args;
use gc_adapters::{
    city::{CityDir, io_error},
    command::{self, Served},
    controller::{EventLoop, Notice, Quitter},
    http::Listener,
    objects::Controller,
    presence::{self, Seat},
    runtime::orphans,
    store::{Sqlite, Store},
};
use gc_core::{
    bead::{Bead, State},
    command::{Command, Trigger},
    config::Scope,
    controller::Role,
    error::{Code, Error},
    store::Index,
};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::json;
use signal_hook::{
    consts::{SIGHUP, SIGINT, SIGTERM},
    iterator::Signals,
};

use super::events;
use crate::{
    context::{Context, Warnings},
    log,
    output::{self, Output, Ran, cells, line},
    progress,
};

const POLL: Duration = Duration::from_millis(5);

#[derive(Args)]
pub(crate) struct Start {
    /// The city
    pub(super) dir: Option<PathBuf>,
    /// Stay in the terminal and print each change; Ctrl-C then acts as `gc stop`
    #[arg(long)]
    foreground: bool,
    /// This process is the one that `gc start` leaves behind
    #[arg(long, hide = true)]
    detached: bool,
}

#[derive(Args)]
pub(crate) struct Stop {
    /// The city
    pub(super) dir: Option<PathBuf>,
    /// End only the controller; the next one adopts the sessions
    #[arg(long)]
    keep_sessions: bool,
}

impl Start {
    pub(super) fn run(&self, context: &Context) -> Ran {
        if self.detached {
            rustix::process::setsid().map_err(|error| {
                io_error("detach the controller of", context.city.root(), error)
            })?;
        } else if !self.foreground {
            return detach(context);
        }
        let log_path = self.detached.then(|| log::path(&context.city));
        act(context, Seat::demand(&context.city)?, Role::Serve, |notice| {
            log_path.iter().for_each(|path| log::turn_over_if_full(path));
            tell(notice, context.out);
        })?;
        context.out.answer(&json!({"controller": Controller::default()}), || "")
    }
}

/// Leaves a controller behind, and returns once it serves.
fn detach(context: &Context) -> Ran {
    let city = &context.city;
    let mut store = city.store()?;
    if let Some(holder) = presence::seated(city)? {
        return Err(presence::already_running(Some(holder)));
    }
    orphans::check(city, Some(store.id()))?;
    // Faults of the config belong on this terminal, not in the log.
    let (config, _) = context.put_in_force(&mut store, Trigger::Startup, Warnings::Show)?;
    let log_path = log::path(city);
    let spawn = || {
        let log = log::open(&log_path)?;
        let mut controller = process::Command::new(env::current_exe()?);
        controller.args(["start", "--detached"]).arg(city.root()).current_dir(city.root());
        controller.stdin(Stdio::null()).stdout(log.try_clone()?).stderr(log).spawn()
    };
    let mut child =
        spawn().map_err(|error| io_error("start a controller logging to", &log_path, error))?;
    let pid = child.id();
    let see_log = format!("see {}", log_path.display());
    let limit = config.settings().longest_wait();
    poll(city, limit, "the controller did not come up", &see_log, || {
        let serving = presence::serving(city)?.and_then(|holder| holder.pid);
        if serving == Some(Pid::from_child(&child)) {
            return Ok(Some(()));
        }
        match (
            child
                .try_wait()
                .map_err(|error| io_error("follow the controller of", city.root(), error))?,
            presence::seated(city)?,
        ) {
            (None, _) => Ok(None),
            (Some(_), Some(rival)) => Err(presence::already_running(Some(rival))),
            (Some(status), None) => {
                // If it could not have its store, port or token, that belongs on this terminal too.
                store.check_writable()?;
                config.settings().api.map(|address| Listener::bind(city, address)).transpose()?;
                let message = format!("the controller ended at once ({status})");
                Err(Error::new(Code::RuntimeFailed, message, &see_log))
            }
        }
    })?;
    let controller = Controller { running: true, pid: Some(pid), ..presence::controller(city)? };
    let text = || {
        let api = controller.api.iter().map(|url| format!(" Its API is at {}.", line(url)));
        format!(
            "Started {} (process {pid}). Its log is {}.{}",
            line(config.name()),
            line(log_path.display()),
            api.collect::<String>()
        )
    };
    context.out.answer(&json!({"controller": controller}), text)
}

pub(super) fn reconcile(context: &Context) -> Ran {
    let changes = act(context, Seat::demand(&context.city)?, Role::Settle, |notice| {
        if !context.out.json {
            tell(notice, context.out);
        }
    })?;
    context.out.answer(&json!({"changes": changes}), || "")
}

impl Stop {
    pub(super) fn run(&self, context: &Context) -> Ran {
        let city = &context.city;
        let report =
            |text: &str| context.out.answer(&json!({"controller": Controller::default()}), || text);
        let store = city.existing_store()?;
        let never_ran =
            match self.keep_sessions || orphans::end(city, store.as_ref().map(Sqlite::id))? == 0 {
                true => "The city has never run.",
                false => "The sessions of the lost store have ended.",
            };
        let Some(mut store) = store else { return report(never_ran) };
        let limit = match command::config_in_force(&mut store) {
            Err(error) if error.code == Code::InvalidConfig => return report(never_ran),
            config => config?.settings().longest_wait(),
        };
        let late = "the controller has not ended";
        let hint = format!("{} says what it cannot stop, and why", log::path(city).display());
        if self.keep_sessions {
            if let Some(pid) = presence::seated(city)?.and_then(|holder| holder.pid) {
                kill_process(pid, Signal::TERM)
                    .map_err(|error| io_error("signal the controller of", city.root(), error))?;
            }
            poll(city, limit, late, &hint, || Ok(presence::seated(city)?.is_none().then_some(())))?;
            return report("The controller has ended; the sessions run on.");
        }
        context.warn_if_blind()?;
        // A controller that serves sees the stop through. Whatever it leaves, or all if there is none, is done here.
        let seat = poll(city, limit, late, &hint, || {
            let seat = Seat::take(city)?;
            // Again each time, because a controller that was only just starting clears the mark.
            command::run(city, &mut store, Command::Stop, Served::ByThisProcess)?;
            Ok(seat)
        })?;
        act(context, seat, Role::Stop, |notice| {
            if matches!(notice, Notice::Trouble(_)) {
                tell(notice, context.out);
            }
        })?;
        report("City stopped.")
    }
}

/// Acts as the controller in this process, and returns how many changes were made meanwhile.
fn act(context: &Context, seat: Seat, role: Role, show: impl Fn(&Notice)) -> Result<u64, Error> {
    let (city, out) = (&context.city, context.out);
    let mut store = city.store()?;
    if role != Role::Stop {
        orphans::check(city, Some(store.id()))?;
        context.put_in_force(&mut store, Trigger::Startup, Warnings::Show)?;
    }
    let signals = Signals::new([SIGINT, SIGTERM, SIGHUP])
        .map_err(|error| io_error("handle signals for", city.root(), error))?;
    let event_loop = EventLoop::new(city, store, seat, role)?;
    let (signalled_city, quitter, stop_store) = (
        city.clone(),
        event_loop.quitter(),
        (role == Role::Serve).then(|| city.store()).transpose()?,
    );
    let handler = move || obey(signals, &signalled_city, stop_store, &quitter, out);
    thread::Builder::new()
        .spawn(handler)
        .map_err(|error| io_error("handle signals for", city.root(), error))?;
    let mut changes = 0;
    let run = || {
        event_loop.run(|notice| {
            changes += u64::from(matches!(notice, Notice::Change(_)));
            show(&notice);
        })
    };
    let finished = if role == Role::Serve { run() } else { with_progress(city, run) }?;
    if finished || role == Role::Serve {
        Ok(changes)
    } else {
        Err(Error::new(
            Code::RuntimeFailed,
            "interrupted before the city had settled",
            "run the command again to finish",
        ))
    }
}

/// The first Ctrl-C stops the city, if there is a store to stop it in. Any other signal only ends the controller.
fn obey(
    mut signals: Signals,
    city: &CityDir,
    mut store: Option<Sqlite>,
    quitter: &Quitter,
    out: Output,
) {
    for signal in &mut signals {
        match store.take().filter(|_| signal == SIGINT) {
            None => quitter.quit(),
            Some(mut store) => {
                if let Err(error) =
                    command::run(city, &mut store, Command::Stop, Served::ByThisProcess)
                {
                    out.warning(
                        error.message,
                        "press Ctrl-C again to end the controller and leave the sessions running",
                    );
                }
            }
        }
    }
}

/// A controller whose output has gone away carries on.
fn tell(notice: &Notice, out: Output) {
    match notice {
        Notice::Trouble(trouble) => out.warning(trouble, ""),
        Notice::Change(_) if out.json => {}
        Notice::Change(entry) => _ = output::print(&events::describe(entry)),
    }
}

fn poll<T>(
    city: &CityDir,
    limit: Duration,
    late: &str,
    hint: &str,
    mut attempt: impl FnMut() -> Result<Option<T>, Error>,
) -> Result<T, Error> {
    let began = Instant::now();
    with_progress(city, || {
        while began.elapsed() < limit {
            if let Some(done) = attempt()? {
                return Ok(done);
            }
            thread::sleep(POLL);
        }
        Err(Error::new(Code::TimedOut, format!("{late} within {}s", limit.as_secs()), hint))
    })
}

/// Shows which sessions are starting or stopping. It reads only the store, because asking after the
/// controller would cost this process the seat, if it has that.
fn with_progress<T>(city: &CityDir, work: impl FnOnce() -> T) -> T {
    let in_transit = || {
        let mut store = city.existing_store().ok()??;
        let running = store.read(|it| it.values::<Bead>(&Index::Slots(Scope::City)));
        let mut beads = running.ok()?.ok()?;
        beads.retain(|bead| bead.state == State::Creating || bead.stopping().is_some());
        let steps = beads.iter().map(|bead| {
            format!("{} to {}", bead.handle(), bead.stopping().map_or("start", |_| "stop"))
        });
        match beads.len() {
            0 => None,
            1 => Some(format!("Waiting for {}", cells(steps))),
            count => Some(format!("Waiting for {count} sessions: {}", cells(steps))),
        }
    };
    progress::during(|| in_transit().unwrap_or_else(|| progress::FOR_CONTROLLER.into()), work)
}

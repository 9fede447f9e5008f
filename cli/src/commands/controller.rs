//! `gc start` and `gc reconcile`.

use std::{
    env, mem,
    path::PathBuf,
    process::{self, Stdio},
    thread,
    time::{Duration, Instant},
};

use clap::Args;
use gc_adapters::{
    city::{CityDir, io_error},
    command::{self, Served},
    controller::{self, Notice, Quitter},
    http::Listener,
    objects::{self, Controller},
    presence::{self, Seat},
    runtime::orphans,
    runtimes::Runtimes,
    store::{CityStore, Store},
};
use gc_core::{
    bead::{Bead, State},
    command::{Command, Trigger},
    config::Scope,
    controller::Role,
    error::{Code, Error},
    store::Index,
};
use rustix::process::Pid;
use serde_json::json;
use signal_hook::{
    consts::{SIGHUP, SIGINT, SIGTERM},
    iterator::Signals,
};

use super::events;
use crate::{
    context::{Context, Warnings, invalid_config},
    log,
    output::{self, Output, Ran, cells, line},
    progress,
    spool::Spool,
};

const POLL: Duration = Duration::from_millis(5);
const LONGEST_POLL: Duration = Duration::from_millis(100);

#[derive(Args)]
pub(crate) struct Start {
    /// The city
    pub(super) dir: Option<PathBuf>,
    /// Stay in the terminal and print each change; Ctrl-C then acts as `gc stop`
    #[arg(long)]
    foreground: bool,
    /// Run beside this directory's controller, to take over if that ends. It needs `[store] url`
    #[arg(long)]
    standby: bool,
    /// This process is the one that `gc start` leaves behind
    #[arg(long, hide = true)]
    detached: bool,
}

impl Start {
    pub(super) fn run(&self, context: &Context) -> Ran {
        let city = &context.city;
        city.check_files()?;
        let is_shared = city.is_shared()?;
        if self.standby && !is_shared {
            let message = "the embedded store admits one controller, and so no standby";
            return Err(Error::new(
                Code::InvalidInput,
                message,
                "set `store.url` to a PostgreSQL database",
            ));
        }
        if is_shared && is_stopping(city)? {
            let hint = "`gc status` shows what holds that up; to run it again at once, \
                        end its controllers with `gc stop --keep-sessions`, then run `gc start`";
            return Err(Error::new(Code::ControllerRunning, "the city is still stopping", hint));
        }
        if !self.standby
            && let Some(holder) = presence::seated(city)?
        {
            let mut refusal = presence::already_running(Some(holder));
            refusal
                .hint
                .extend(is_shared.then_some("; `gc start --standby` adds one to take over"));
            return Err(refusal);
        }
        if let Some(entry) = objects::network_store(city).filter(|_| !self.detached) {
            context.out.warning(entry.message, &entry.remedy);
        }
        if self.detached {
            rustix::process::setsid().map_err(|error| {
                io_error("detach the controller of", context.city.root(), error)
            })?;
        } else if !self.foreground {
            return detach(context, self.standby);
        }
        let log_path = self.detached.then(|| log::path(&context.city));
        let seat = Seat::enter(city)?;
        let refusal = || presence::seated(city).map_or_else(|it| it, presence::already_running);
        let (seat, out) = (seat.ok_or_else(refusal)?, context.out);
        let spool = Spool::start(move |notice: Notice, left_out| {
            log_path.iter().for_each(|path| log::turn_over_if_full(path));
            if left_out > 0 {
                let message = format!("{left_out} lines were left out, since nobody read them");
                out.warning(message, "`gc events` has every change");
            }
            tell(&notice, out);
        });
        let spool = spool.map_err(|error| io_error("print for", city.root(), error))?;
        let served = act(context, seat, Role::Serve, |notice| spool.push(notice));
        if !spool.finish() {
            process::exit(served.is_err().into());
        }
        served?;
        context.out.answer(&json!({"controller": Controller::default()}), || "")
    }
}

/// A controller that was started now would only stand by, and end with the leader.
fn is_stopping(city: &CityDir) -> Result<bool, Error> {
    if presence::serving(city)?.is_none() {
        return Ok(false);
    }
    Ok(city.store()?.read(|snapshot| snapshot.city_and_config())??.0.stopped)
}

/// Leaves a controller behind, and returns once it serves or stands by.
fn detach(context: &Context, standby: bool) -> Ran {
    let city = &context.city;
    let mut store = city.store()?;
    controller::check_place(city)?;
    orphans::check(city, Some(store.id()))?;
    // Faults of the config belong on this terminal, not in the log.
    let config = match presence::has_candidates(city)? {
        true => context.load(Warnings::Show).map_err(|error| invalid_config(&error))?.config.into(),
        false => context.put_in_force(&mut store, Trigger::Startup, Warnings::Show)?.0,
    };
    city.make_state_dir()?;
    let log_path = log::path(city);
    let spawn = || {
        let log = log::open(&log_path)?;
        let mut controller = process::Command::new(env::current_exe()?);
        controller.args(["start", "--detached"]).arg(city.root()).current_dir(city.root());
        controller.args(standby.then_some("--standby"));
        controller.stdin(Stdio::null()).stdout(log.try_clone()?).stderr(log).spawn()
    };
    let mut child =
        spawn().map_err(|error| io_error("start a controller logging to", &log_path, error))?;
    let pid = child.id();
    let see_log = format!("see {}", log_path.display());
    let limit = config.settings().longest_wait();
    poll(city, limit, "the controller did not come up", &see_log, || {
        if presence::has_come_up(city, Pid::from_child(&child))? {
            return Ok(Some(()));
        }
        match (
            child
                .try_wait()
                .map_err(|error| io_error("follow the controller of", city.root(), error))?,
            presence::seated(city)?.filter(|_| !standby),
        ) {
            (None, _) => Ok(None),
            (Some(_), Some(rival)) => Err(presence::already_running(Some(rival))),
            (Some(status), None) => {
                // If it could not have its store, cluster, seat, port or token, that belongs on this terminal too.
                store.check_writable()?;
                Runtimes::of(city, &mut store)?;
                Seat::take(city)?;
                config.settings().api.map(|address| Listener::bind(city, address)).transpose()?;
                let message = format!("the controller ended at once ({status})");
                Err(Error::new(Code::RuntimeFailed, message, &see_log))
            }
        }
    })?;
    let mut controller = presence::controller(city)?;
    if !city.is_shared()? {
        (controller.running, controller.pid) = (true, Some(pid));
    }
    let text = || {
        if let Some(leader) = controller.leader.as_ref().filter(|_| controller.pid != Some(pid)) {
            return line(format_args!(
                "Process {pid} stands by while {leader} leads {}. Its log is {}.",
                config.name(),
                log_path.display()
            ));
        }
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
    context.city.check_files()?;
    let changes = act(context, Seat::demand(&context.city)?, Role::Settle, |notice| {
        if !context.out.json {
            tell(&notice, context.out);
        }
    })?;
    context.out.answer(&json!({"changes": changes}), || "")
}

/// Acts as the controller in this process, and returns how many changes were made meanwhile.
pub(super) fn act(
    context: &Context,
    seat: Seat,
    role: Role,
    show: impl Fn(Notice),
) -> Result<u64, Error> {
    let (city, out, quitter) = (&context.city, context.out, Quitter::default());
    let signals = Signals::new([SIGINT, SIGTERM, SIGHUP])
        .map_err(|error| io_error("handle signals for", city.root(), error))?;
    let (signalled_city, signalled) = (city.clone(), quitter.clone());
    thread::Builder::new()
        .spawn(move || obey(signals, &signalled_city, role == Role::Serve, &signalled, out))
        .map_err(|error| io_error("handle signals for", city.root(), error))?;
    let prepare = |store: &mut CityStore, fence| {
        if role != Role::Stop {
            orphans::check(city, Some(store.id()))?;
            context.put_in_force_under(fence, store, Trigger::Startup, Warnings::Show)?;
        }
        Ok(())
    };
    let mut changes = 0;
    let run = || {
        controller::run(city, seat, role, &quitter, prepare, |notice| {
            changes += u64::from(matches!(notice, Notice::Change(_)));
            show(notice);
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

/// The first Ctrl-C stops the city, if this is what serves it. Any other signal only ends the controller.
fn obey(mut signals: Signals, city: &CityDir, mut may_stop: bool, quitter: &Quitter, out: Output) {
    for signal in &mut signals {
        if !(mem::take(&mut may_stop) && signal == SIGINT) || quitter.is_standing_by() {
            quitter.quit();
            let watched = city.clone();
            let _ = thread::Builder::new().spawn(move || exit_once_stalled(&watched));
            continue;
        }
        // The store may be locked, and the next signal must be obeyed all the same.
        let stopped = city.clone();
        let _ = thread::Builder::new().spawn(move || stop_city(&stopped, out));
    }
}

fn stop_city(city: &CityDir, out: Output) {
    let stop = |mut store| command::run(city, &mut store, Command::Stop, Served::ByThisProcess);
    if let Err(error) = city.store().and_then(stop) {
        let hint = "press Ctrl-C again to end the controller and leave the sessions running";
        out.warning(error.message, hint);
    }
}

/// A stalled controller cannot hear that it is to quit. Ending it at any point is safe.
fn exit_once_stalled(city: &CityDir) {
    loop {
        thread::sleep(Duration::from_secs(1));
        if presence::posted_stall(city).is_some() {
            process::exit(1);
        }
    }
}

/// A controller whose output has gone away carries on.
pub(super) fn tell(notice: &Notice, out: Output) {
    match notice {
        Notice::Trouble(trouble) => out.warning(trouble, ""),
        Notice::Change(_) | Notice::StandingBy if out.json => {}
        Notice::StandingBy => _ = output::print("Another controller leads; this one stands by."),
        Notice::Change(entry) => _ = output::print(&events::describe(&entry.clone().into())),
    }
}

pub(super) fn poll<T>(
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
            pause_since(began);
        }
        Err(Error::new(Code::TimedOut, format!("{late} within {}s", limit.as_secs()), hint))
    })
}

/// The pause between two attempts, which grows with the time that has been waited.
pub(super) fn pause_since(began: Instant) {
    thread::sleep((began.elapsed() / 10).clamp(POLL, LONGEST_POLL));
}

/// Shows which sessions are starting or stopping. It reads only the store, because asking after the
/// controller would cost this process the seat, if it has that.
pub(super) fn with_progress<T>(city: &CityDir, work: impl FnOnce() -> T) -> T {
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

//! Runs effects off the loop, each on a thread of its own, so that a slow one delays no other.

use std::{
    sync::{
        Arc, Condvar, Mutex, PoisonError,
        atomic::{AtomicBool, AtomicUsize, Ordering},
        mpsc::Sender,
    },
    thread::{self, JoinHandle},
    time::Instant,
};

use gc_core::{
    config::Terminal,
    runtime::{Delivery, Effect, Launch, Report},
};

use super::Wake;
use crate::{
    launch::{Launcher, Opening},
    runtime::{Readiness, Runtime, RuntimeError, Spawn},
    runtimes::Runtimes,
};

/// Calls to start a runtime at one time. Each is brief, and hundreds at once would only time out.
const CONCURRENT_SPAWNS: usize = 8;

const DEPOSED: &str = "its controller no longer leads";

/// The effects that one controller has under way. Dropping it cancels their scripts and waits for them.
pub(super) struct Effects {
    shared: Arc<Shared>,
    threads: Vec<JoinHandle<()>>,
}

struct Shared {
    launcher: Launcher,
    runtimes: Arc<Runtimes>,
    wakes: Sender<Wake>,
    cancel: AtomicBool,
    leads: Box<dyn Fn() -> bool + Send + Sync>,
    spawning: Mutex<usize>,
    /// The starts that are [`Imminent`].
    imminent: AtomicUsize,
    spawn_ended: Condvar,
}

/// Held by a start that has no script to wait for, until it has spawned its runtime.
struct Imminent(Arc<Shared>);

impl Imminent {
    fn new(shared: &Arc<Shared>) -> Self {
        shared.imminent.fetch_add(1, Ordering::Relaxed);
        Self(shared.clone())
    }
}

impl Drop for Imminent {
    fn drop(&mut self) {
        if self.0.imminent.fetch_sub(1, Ordering::Relaxed) == 1 {
            let _ = self.0.wakes.send(Wake::Look);
        }
    }
}

impl Effects {
    pub(super) fn new(
        launcher: Launcher,
        runtimes: Arc<Runtimes>,
        wakes: Sender<Wake>,
        leads: impl Fn() -> bool + Send + Sync + 'static,
    ) -> Self {
        let shared = Shared {
            launcher,
            runtimes,
            wakes,
            cancel: AtomicBool::new(false),
            leads: Box::new(leads),
            spawning: Mutex::new(0),
            imminent: AtomicUsize::new(0),
            spawn_ended: Condvar::new(),
        };
        Self { shared: Arc::new(shared), threads: Vec::new() }
    }

    /// Ends their scripts, and cuts their waits short.
    pub(super) fn cancel(&self) {
        self.shared.cancel.store(true, Ordering::Relaxed);
        self.shared.runtimes.let_go();
    }

    /// Whether a start is about to spawn its runtime.
    pub(super) fn is_spawning(&self) -> bool {
        self.shared.imminent.load(Ordering::Relaxed) > 0
    }

    pub(super) fn issue(&mut self, effect: Effect) {
        self.threads.retain(|thread| !thread.is_finished());
        let (shared, order) = (self.shared.clone(), effect.clone());
        let is_imminent = matches!(&effect, Effect::Start(it) if it.process.pre_start.is_empty());
        let imminent = is_imminent.then(|| Imminent::new(&shared));
        match thread::Builder::new().spawn(move || shared.perform(&order, imminent)) {
            Ok(thread) => self.threads.push(thread),
            Err(error) => {
                self.shared.report(&effect, Err(format!("cannot start a thread: {error}")))
            }
        }
    }
}

impl Drop for Effects {
    fn drop(&mut self) {
        self.cancel();
        self.threads.drain(..).for_each(|thread| _ = thread.join());
    }
}

impl Shared {
    fn perform(&self, effect: &Effect, imminent: Option<Imminent>) {
        let done = match effect {
            // A stop is harmless however late it is, and is how a late start is withdrawn.
            Effect::Stop(stop) => self.runtimes.stop(stop).map_err(|error| error.to_string()),
            _ if !(self.leads)() => Err(DEPOSED.into()),
            Effect::Check(script) => {
                return self.report(effect, self.launcher.check(script, &self.cancel));
            }
            Effect::Type(typing) => {
                return self.send(typing.report(self.runtimes.type_into(typing)));
            }
            Effect::Start(launch) => self.start(launch, imminent),
            Effect::Refresh(launch) => self.refresh(launch),
        };
        self.report(effect, done.map(|()| String::new()));
    }

    fn start(&self, launch: &Launch, imminent: Option<Imminent>) -> Result<(), String> {
        let (began, Launch { tag, name, .. }) = (Instant::now(), launch);
        let runtime = self.runtimes.of_kind(launch.runtime)?;
        let mut prepared = self.launcher.prepare(launch)?;
        let Opening { spawn, message, troubles } = prepared.open(&self.cancel)?;
        self.warn(launch, troubles);
        self.spawn(runtime, &spawn).map_err(|error| error.to_string())?;
        drop(imminent);
        runtime.await_running(&spawn).map_err(|error| error.to_string())?;
        let terminal = &launch.process.terminal;
        // The rest of the lease is for what follows.
        let limit = launch.startup_timeout.saturating_sub(began.elapsed()) / 4 * 3;
        let readiness = runtime.await_ready(tag, name, terminal, limit, &self.cancel);
        self.warn(launch, readiness.as_ref().err().map(ToString::to_string));
        if matches!(readiness, Ok(Readiness::Ended)) {
            return Ok(());
        }
        prepared.env.extend(runtime.tmux_variables(tag, name));
        self.warn(launch, prepared.set_up(&self.cancel));
        let enter = |text: String| match readiness {
            Ok(Readiness::Ready) => runtime.nudge(tag, name, &text),
            // Its prompt is given up on, but the message must not answer a question or reach a shell.
            _ => runtime.offer(
                tag,
                name,
                &Terminal { ready_prompt: None, ..terminal.clone() },
                &text,
            ),
        };
        match message.map(enter) {
            // A death shows in the next listing.
            None | Some(Ok(()) | Err(RuntimeError::NotRunning(_))) => {}
            Some(Err(error)) => self.warn(launch, [format!("its first message is lost: {error}")]),
        }
        Ok(())
    }

    fn refresh(&self, launch: &Launch) -> Result<(), String> {
        let mut prepared = self.launcher.prepare(launch)?;
        let runtime = self.runtimes.of_kind(launch.runtime)?;
        prepared.env.extend(runtime.tmux_variables(&launch.tag, &launch.name));
        self.warn(launch, prepared.refresh(&self.cancel));
        Ok(())
    }

    fn warn(&self, launch: &Launch, troubles: impl IntoIterator<Item = String>) {
        for trouble in troubles {
            let _ = self.wakes.send(Wake::Trouble(format!("{}: {trouble}", launch.name)));
        }
    }

    fn spawn(&self, runtime: &dyn Runtime, spawn: &Spawn) -> Result<(), RuntimeError> {
        let spawning = || self.spawning.lock().unwrap_or_else(PoisonError::into_inner);
        *self
            .spawn_ended
            .wait_while(spawning(), |count| *count >= CONCURRENT_SPAWNS)
            .unwrap_or_else(PoisonError::into_inner) += 1;
        // Asked as late as can be, since this process may have been paused for any length of time.
        let started = if (self.leads)() {
            runtime.start(spawn)
        } else {
            Err(RuntimeError::Failed(DEPOSED.into()))
        };
        *spawning() -= 1;
        self.spawn_ended.notify_one();
        started
    }

    /// `result` holds what the effect printed, which only a check does.
    fn report(&self, effect: &Effect, result: Result<String, String>) {
        if let (Effect::Stop(stop), Err(error)) = (effect, &result) {
            let _ = self.wakes.send(Wake::Trouble(format!("cannot stop {}: {error}", stop.name)));
        }
        let report = match effect {
            Effect::Start(launch) => Some(Report::Started(launch.tag.clone(), result.map(drop))),
            Effect::Stop(stop) => Some(Report::Stopped(stop.tag.clone(), result.map(drop))),
            Effect::Refresh(launch) => Some(Report::Refreshed(launch.tag.clone())),
            Effect::Check(script) => Some(Report::Checked(script.template.clone(), result)),
            Effect::Type(typing) => {
                typing.report(result.map_or_else(Delivery::Failed, |_| Delivery::Done))
            }
        };
        self.send(report);
    }

    fn send(&self, report: Option<Report>) {
        // Nobody listens once the loop has ended, and the next controller works it out from what runs.
        let _ = report.map(|report| self.wakes.send(Wake::Ended(report)));
    }
}

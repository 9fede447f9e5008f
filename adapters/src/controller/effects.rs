//! Runs effects off the loop, each on a thread of its own, so that a slow one delays no other.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicUsize, Ordering},
        mpsc::Sender,
    },
    thread::{self, JoinHandle},
};

use gc_core::{
    agent::{Act, Opening, Order, Outcome},
    attention::{Channel, Entry},
    city::controller::{Effect, Report},
    config::Config,
    runtime as sessions,
    runtime::{Launch, Stop},
};

use super::{Wake, errands};
use crate::{
    agent::{Ledger, Watcher},
    launch::Launcher,
    objects,
    runtime::{Runtime, RuntimeError, Spawn, child::descriptor_slots, runtimes::Runtimes},
    system::slots::Slots,
};

/// Calls to start a runtime at one time. Each is brief, and hundreds at once would only time out.
const CONCURRENT_SPAWNS: u64 = 8;

const DEPOSED: &str = "its controller no longer leads";

/// The effects that one controller has under way. Dropping it cancels their scripts and waits for them.
pub(super) struct Effects {
    shared: Arc<Shared>,
    threads: Vec<JoinHandle<()>>,
}

struct Shared {
    launcher: Launcher,
    runtimes: Arc<Runtimes>,
    watcher: Watcher,
    ledger: Ledger,
    wakes: Sender<Wake>,
    cancel: AtomicBool,
    leads: Box<dyn Fn() -> bool + Send + Sync>,
    spawns: Slots,
    stops: Slots,
    /// The starts that are [`Imminent`].
    imminent: AtomicUsize,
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
        let looks = wakes.clone();
        let shared = Shared {
            launcher,
            watcher: Watcher::new(runtimes.clone(), move || _ = looks.send(Wake::Look)),
            ledger: Ledger::default(),
            runtimes,
            wakes,
            cancel: AtomicBool::new(false),
            leads: Box::new(leads),
            spawns: Slots::new(CONCURRENT_SPAWNS),
            stops: descriptor_slots(8),
            imminent: AtomicUsize::new(0),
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

    /// Whether `effect` needs more of the config than it carries.
    pub(super) fn needs_config(effect: &Effect) -> bool {
        matches!(
            effect,
            Effect::Session(sessions::Effect::Check(_))
                | Effect::Agent(Order::Spawn(_))
                | Effect::Errand(..)
        )
    }

    pub(super) fn follow(&self, config: Arc<Config>) {
        self.shared.launcher.follow(config);
    }

    /// A way to tell the operator of an entry without the loop or the store, for when those are held up.
    pub(super) fn herald(&self) -> impl Fn(Entry) + Send + 'static {
        let shared = Arc::downgrade(&self.shared);
        move |entry| {
            let Some(shared) = shared.upgrade() else { return };
            // If there is no thread to be had, `gc status` still shows the entry.
            let _ = thread::Builder::new().spawn(move || {
                let config = shared.launcher.config();
                for channel in Channel::chosen(config.oversight()) {
                    let told = shared.notify(
                        &entry,
                        channel,
                        config.oversight().notify_command.as_deref(),
                    );
                    if let Err(error) = told {
                        let _ =
                            shared.wakes.send(Wake::Trouble(format!("notify.{channel}: {error}")));
                    }
                }
            });
        }
    }

    pub(super) fn watcher(&self) -> &Watcher {
        &self.shared.watcher
    }

    /// A thread that has finished keeps its stack for as long as its handle is kept.
    pub(super) fn forget_finished(&mut self) {
        self.threads.retain(|thread| !thread.is_finished());
    }

    pub(super) fn issue(&mut self, effect: Effect) {
        // These must take effect in their order, and take no time.
        if let Effect::Agent(Order::Watch(opening, interest)) = &effect {
            let Shared { watcher, launcher, .. } = &*self.shared;
            let watched = watcher.watch(opening, *interest, || launcher.whereabouts(opening));
            return self.shared.warn(&opening.launch, watched.err());
        }
        self.forget_finished();
        let (shared, order) = (self.shared.clone(), effect.clone());
        let is_imminent = matches!(&effect,
            Effect::Agent(Order::Spawn(it)) if it.launch.process.pre_start.is_empty() && !it.launch.process.has_worktree());
        let imminent = is_imminent.then(|| Imminent::new(&shared));
        match thread::Builder::new().spawn(move || shared.perform(&order, imminent)) {
            Ok(thread) => self.threads.push(thread),
            Err(error) => self.shared.refuse(&effect, format!("cannot start a thread: {error}")),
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
        let report = match effect {
            // A stop is harmless however late it is, and is how a late start is withdrawn.
            Effect::Session(sessions::Effect::Stop(stop)) => {
                Report::Session(sessions::Report::Stopped(stop.tag.clone(), self.stop(stop)))
            }
            _ if !(self.leads)() => return self.refuse(effect, DEPOSED.into()),
            Effect::Session(sessions::Effect::Check(script)) => {
                let answer = self.launcher.check(script, &self.cancel);
                Report::Session(sessions::Report::Checked(script.template.clone(), answer))
            }
            Effect::Session(sessions::Effect::Refresh(launch)) => {
                self.warn(launch, self.refresh(launch).err());
                Report::Session(sessions::Report::Refreshed(launch.tag.clone()))
            }
            Effect::Agent(Order::Spawn(opening)) => {
                let started = self.start(opening, imminent);
                Report::Session(sessions::Report::Started(opening.launch.tag.clone(), started))
            }
            Effect::Agent(order @ Order::SetUp(opening)) => Report::Agent(
                order.tag().clone(),
                self.set_up(opening).unwrap_or_else(Outcome::Failed),
            ),
            Effect::Agent(Order::Act(act @ Act { tag, .. })) => {
                Report::Agent(tag.clone(), self.watcher.act(act))
            }
            Effect::Agent(Order::Stop(stop)) => {
                let outcome = self.stop(stop).map_or_else(Outcome::Failed, |()| Outcome::Done);
                Report::Agent(stop.tag.clone(), outcome)
            }
            Effect::Read(queries) => {
                Report::Read(queries.iter().map(|it| self.ledger.read(it)).collect())
            }
            Effect::Notify(notice, command) => {
                Report::Notified(self.notify(&notice.entry, notice.channel, command.as_deref()))
            }
            Effect::Git(job) => Report::Git(job.clone(), self.launcher.git(job, &self.cancel)),
            Effect::Errand(ticket, errand) => Report::Errand(
                ticket.clone(),
                errands::perform(&self.launcher, ticket, errand, &self.cancel),
            ),
            _ => return self.refuse(effect, "this `gc` cannot do that".into()),
        };
        self.send(report);
    }

    fn notify(&self, entry: &Entry, channel: Channel, command: Option<&str>) -> Result<(), String> {
        match (channel, command) {
            (Channel::Command, Some(command)) => {
                let notice = objects::notice(self.launcher.config().name(), entry);
                let json = serde_json::to_string(&notice).map_err(|error| error.to_string())?;
                self.launcher.notify(command, &json, &self.cancel)
            }
            (Channel::Desktop, _) => self.launcher.notify_desktop(entry, &self.cancel),
            _ => Ok(()),
        }
    }

    fn stop(&self, stop: &Stop) -> Result<(), String> {
        let _slot = self.stops.take();
        self.runtimes.stop(stop).map_err(|error| {
            let _ = self.wakes.send(Wake::Trouble(format!("cannot stop {}: {error}", stop.name)));
            error.to_string()
        })?;
        self.launcher.clear(&stop.tag);
        Ok(())
    }

    fn start(&self, opening: &Opening, imminent: Option<Imminent>) -> Result<(), String> {
        let launch = &opening.launch;
        let runtime = self.runtimes.of_kind(launch.runtime)?;
        let (spawn, troubles) = self.launcher.open(launch, &opening.key, &self.cancel)?;
        self.warn(launch, troubles);
        self.spawn(runtime, &spawn).map_err(|error| error.to_string())?;
        drop(imminent);
        runtime.await_running(&spawn).map_err(|error| error.to_string())
    }

    fn set_up(&self, opening: &Opening) -> Result<Outcome, String> {
        let launch = &opening.launch;
        let runtime = self.runtimes.of_kind(launch.runtime)?;
        // Only now, so that a short-lived namesake in a wrapper is not mourned as the agent.
        self.warn(launch, runtime.follow_agent(launch).err().map(|error| error.to_string()));
        let mut prepared = self.launcher.prepare(launch, &opening.key)?;
        prepared.env.extend(runtime.tmux_variables(&launch.tag, &launch.name));
        self.warn(launch, prepared.set_up(&self.cancel));
        Ok(Outcome::SetUp(prepared.prompt().text))
    }

    fn refresh(&self, launch: &Launch) -> Result<(), String> {
        let mut prepared = self.launcher.prepare(launch, &launch.conversation_key())?;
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
        let _slot = self.spawns.take();
        // Asked as late as can be, since this process may have been paused for any length of time.
        if (self.leads)() {
            runtime.start(spawn)
        } else {
            Err(RuntimeError::Failed(DEPOSED.into()))
        }
    }

    /// Reports that `effect` was not even tried.
    fn refuse(&self, effect: &Effect, cause: String) {
        self.send(effect.failed(cause));
    }

    fn send(&self, report: impl Into<Option<Report>>) {
        // Nobody listens once the loop has ended, and the next controller works it out from what runs.
        let _ = report.into().map(|report| self.wakes.send(Wake::Ended(report)));
    }
}

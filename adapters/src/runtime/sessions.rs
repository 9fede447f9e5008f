//! What both runtimes do alike: the order of a start, a stop and a listing.

use std::{
    collections::HashMap,
    ffi::OsString,
    io,
    process::Command,
    sync::{Mutex, MutexGuard, Once, PoisonError, atomic::AtomicBool},
    time::{Duration, Instant},
};

use gc_core::{
    agent::Keystroke,
    config::Terminal,
    names::SessionName,
    runtime::{Condition, Exit, Sighting, Stop, Tag},
};

use super::{
    Glance, OnExit, Readiness, Runtime, RuntimeError, Spawn,
    aftermath::Aftermath,
    agent::{Agent, WRAPPER_GRACE},
    exits::Exits,
    glances::Named,
    keeper::{self, Keeper},
    process::{self, Mark, Process},
    readiness::{self, Wait},
    registry::{Lock, Pane, Record, Registry, Run},
    tree,
};
use crate::screen::Picture;

/// How many lines of output the remains show.
pub(super) const REMAINS_LINES: usize = 20;
/// The grace of an ended session's leftover processes, when a start needs their name.
const LEFTOVER_GRACE: Duration = Duration::from_secs(1);

/// Where keepers run, and where their input and output go.
pub(super) trait Host: Send + Sync {
    /// The variables that the host sets itself.
    const VARIABLES: &[&str];
    /// Whether it can be looked at, and keys pressed.
    const HAS_SCREEN: bool;
    /// What the host knows of all its sessions at one time.
    type Survey;

    /// Runs the keeper, which then waits at its gate.
    fn launch(&self, name: &SessionName, lock: &Lock, keeper: &Keeper) -> io::Result<Launched>;
    fn survey(&self) -> Self::Survey;
    /// The condition of a run whose keeper was alive after the survey.
    fn alive(&self, run: &Run, survey: &Self::Survey) -> io::Result<Condition>;
    /// The last output of a run that has ended, as far as it can be had.
    fn last_output(&self, run: &Run) -> String;
    /// Lets go of a run whose processes are gone, and empties its directory.
    fn clear(&self, run: &Run, lock: &Lock) -> io::Result<()>;
    fn nudge(&self, run: &Run, text: &str) -> io::Result<()>;
    fn peek(&self, run: &Run, lines: usize) -> io::Result<String>;
    fn attach(&self, run: &Run) -> io::Result<Command>;

    /// One glance at each of these runs, as far as the host knows of them.
    fn glance(&self, runs: &[&Run]) -> Vec<Glance> {
        vec![Glance::default(); runs.len()]
    }

    /// The end of a run's output as a screen, on a host that has no real one.
    fn printed(&self, _: &Run) -> Option<Picture> {
        None
    }

    /// Types `text` without Enter.
    fn paste(&self, _: &Run, _: &str) -> io::Result<()> {
        Err(io::ErrorKind::Unsupported.into())
    }

    fn press(&self, _: &Run, _: Keystroke) -> io::Result<()> {
        Err(io::ErrorKind::Unsupported.into())
    }

    /// The values of `TMUX` and `TMUX_PANE`.
    fn address(&self, _: &Run) -> Option<[OsString; 2]> {
        None
    }
}

/// A keeper at its gate.
pub(super) struct Launched {
    pub(super) keeper: Process,
    /// Whether it is this process's to reap.
    pub(super) is_child: bool,
    pub(super) pane: Option<Pane>,
}

pub(super) struct Sessions<H> {
    registry: Registry,
    pub(super) host: H,
    exits: Exits,
    aftermath: Aftermath,
    pruned: Once,
    /// The runs that the last listing found up, with their agents. Their records stay as they are
    /// while those processes live.
    up: Mutex<HashMap<SessionName, (Run, Option<Process>)>>,
    /// The agents' processes that glances have lately found, by keeper.
    pub(super) named: Mutex<HashMap<Process, Named>>,
}

impl<H: Host> Sessions<H> {
    pub(super) fn new(registry: Registry, host: H) -> Self {
        Self {
            registry,
            host,
            exits: Exits::default(),
            aftermath: Aftermath::default(),
            pruned: Once::new(),
            up: Mutex::default(),
            named: Mutex::default(),
        }
    }

    /// Says whether the name was free.
    fn start_if_free(&self, spawn: &Spawn) -> io::Result<bool> {
        if !(spawn.work_dir.is_absolute() && spawn.work_dir.is_dir()) {
            let dir = spawn.work_dir.display();
            return Err(io::Error::other(format!("{dir} is not a directory; check `work_dir`")));
        }
        let lock = self.registry.lock(&spawn.name)?;
        // Litter does no harm, so failing to remove it does not fail a start.
        self.pruned.call_once(|| drop(self.registry.prune()));
        match self.registry.get(&spawn.name)? {
            Some(run) if is_running(&run)? => return Ok(false),
            Some(run) => {
                if !self.aftermath.is_clear(&run) {
                    tree::end(&run, LEFTOVER_GRACE)?;
                }
                self.host.clear(&run, &lock)?;
                self.exits.forget(run.record.keeper);
            }
            None => lock.empty()?,
        }
        self.launch(spawn, &lock).inspect_err(|_| drop(lock.empty()))?;
        Ok(true)
    }

    fn launch(&self, spawn: &Spawn, lock: &Lock) -> io::Result<()> {
        let (mark, file) = (Mark::new(), self.registry.record_file()?);
        let waiting = Keeper::prepare(&self.registry, &lock.dir, spawn, H::VARIABLES, mark, &file)?;
        let Launched { keeper, is_child, pane } = self.host.launch(&spawn.name, lock, &waiting)?;
        process::system().set_mark(keeper, mark);
        self.exits.follow(keeper, is_child);
        let record = Record { tag: spawn.tag.clone(), keeper, mark, pane };
        // Returning opens the gate.
        lock.publish(&file, &record)
    }

    pub(super) fn up(&self) -> MutexGuard<'_, HashMap<SessionName, (Run, Option<Process>)>> {
        self.up.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn sightings(&self) -> io::Result<Vec<Sighting>> {
        let (mut up, living) = (self.up(), self.exits.living());
        let names = self.registry.names()?;
        // Without its record it can be neither stopped nor kept from getting a twin.
        for (name, (run, _)) in up.iter().filter(|(name, _)| names.binary_search(name).is_err()) {
            if run.record.keeper.is_alive()? {
                return Err(io::Error::other(format!(
                    "the record of `{name}` was deleted while it runs; \
                     run `gc stop --keep-sessions`, then `gc stop`"
                )));
            }
        }
        up.retain(|name, _| names.binary_search(name).is_ok());
        // The others are looked at one by one, and stay in `up` until they are proven to have ended.
        let is_proven = |(run, agent): &(Run, Option<Process>)| {
            living.contains(&run.record.keeper) && agent.is_none_or(|it| living.contains(&it))
        };
        let (known, new): (Vec<_>, Vec<_>) =
            names.into_iter().partition(|name| up.get(name).is_some_and(is_proven));
        let runs = self.registry.runs_of(new)?.collect::<io::Result<Vec<_>>>()?;
        if known.is_empty() && runs.is_empty() {
            return Ok(Vec::new());
        }
        let survey = self.host.survey();
        let sighting = |run: &Run, condition| Sighting {
            tag: run.record.tag.clone(),
            name: run.name.clone(),
            condition,
        };
        let mut sightings = Vec::new();
        for (run, _) in known.iter().filter_map(|name| up.get(name)) {
            let condition = match self.host.alive(run, &survey) {
                // It was proven to live before the survey, not after.
                Err(_) if run.record.keeper.is_gone() => self.remains(run)?,
                condition => Some(condition?),
            };
            sightings.extend(condition.map(|condition| sighting(run, condition)));
        }
        let deadline = Instant::now() + WRAPPER_GRACE;
        for run in runs {
            let keeper = run.record.keeper;
            let agent = match keeper.is_alive()? {
                true => Agent::check(&run, deadline)?,
                false => Some(Agent::Gone),
            };
            let agent = match agent {
                Some(Agent::Gone) => {
                    if let Some((ended, _)) = up.remove(&run.name) {
                        self.aftermath.look_into(ended);
                    }
                    sightings.extend(self.remains(&run)?.map(|exit| sighting(&run, exit)));
                    continue;
                }
                Some(Agent::Running { process, .. }) => Some(process),
                None => None,
            };
            [keeper].into_iter().chain(agent).for_each(|it| self.exits.follow(it, false));
            sightings.push(sighting(&run, self.host.alive(&run, &survey)?));
            up.insert(run.name.clone(), (run, agent));
        }
        sightings.sort_by(|left, right| left.name.cmp(&right.name));
        Ok(sightings)
    }

    fn remains(&self, run: &Run) -> io::Result<Option<Condition>> {
        let exit = Exit { status: keeper::status(&run.dir), output: self.host.last_output(run) };
        // If it was cleared meanwhile, what was just read may be a successor's.
        Ok(self.tagged(&run.record.tag, &run.name)?.map(|_| Condition::Exited(exit)))
    }

    fn end(&self, stop: &Stop) -> io::Result<()> {
        let tagged = || self.tagged(&stop.tag, &stop.name);
        // The start of a successor may be clearing these remains, and need not be raced.
        if tagged()?.is_some_and(|run| run.record.keeper.is_gone()) {
            drop(self.registry.lock(&stop.name)?);
        }
        let Some(run) = tagged()? else { return Ok(()) };
        Agent::release(&run);
        // The record names only its own processes, so the name need not be locked for the grace.
        tree::end(&run, stop.grace)?;
        self.exits.forget(run.record.keeper);
        let lock = self.registry.lock(&stop.name)?;
        match self.registry.get(&stop.name)? {
            Some(current) if current.record.mark == run.record.mark => self.host.clear(&run, &lock),
            Some(_) | None => Ok(()),
        }
    }

    pub(super) fn tagged(&self, tag: &Tag, name: &SessionName) -> io::Result<Option<Run>> {
        Ok(self.registry.get(name)?.filter(|run| run.record.tag == *tag))
    }

    fn live(&self, verb: &str, tag: &Tag, name: &SessionName) -> Result<Run, RuntimeError> {
        match self.tagged(tag, name).map_err(failed(verb, name))? {
            Some(run) if is_running(&run).map_err(failed(verb, name))? => Ok(run),
            Some(_) | None => Err(RuntimeError::NotRunning(tag.clone())),
        }
    }

    /// Calls `attempt` with the live run, which either types or gives its reason not to.
    pub(super) fn type_into(
        &self,
        tag: &Tag,
        name: &SessionName,
        attempt: impl FnOnce(&Run) -> io::Result<Option<String>>,
    ) -> Result<(), RuntimeError> {
        self.live("nudge", tag, name)?;
        // The lock keeps two messages apart, and a successor away.
        let _lock = self.registry.lock(name).map_err(failed("nudge", name))?;
        let run = self.live("nudge", tag, name)?;
        let explain = |error| match error {
            _ if run.record.keeper.is_gone() => RuntimeError::NotRunning(tag.clone()),
            error => failed("nudge", name)(error),
        };
        attempt(&run).map_err(explain)?.map_or(Ok(()), |why| Err(RuntimeError::Busy(why)))
    }
}

impl<H: Host> Runtime for Sessions<H> {
    fn start(&self, spawn: &Spawn) -> Result<(), RuntimeError> {
        let started = self.start_if_free(spawn).map_err(failed("start", &spawn.name))?;
        if started { Ok(()) } else { Err(RuntimeError::NameTaken(spawn.name.clone())) }
    }

    fn await_ready(
        &self,
        tag: &Tag,
        name: &SessionName,
        terminal: &Terminal,
        limit: Duration,
        cancel: &AtomicBool,
    ) -> Result<Readiness, RuntimeError> {
        if *terminal == Terminal::default() {
            return Ok(Readiness::Ready);
        }
        let Some(run) = self.tagged(tag, name).map_err(failed("wait for", name))? else {
            return Ok(Readiness::Ended);
        };
        let wait =
            Wait { host: &self.host, run: &run, terminal, began: Instant::now(), limit, cancel };
        let readiness = wait.finish();
        // It may have an agent now.
        self.up().remove(name);
        readiness.map_err(failed("wait for", name))
    }

    fn tmux_variables(&self, tag: &Tag, name: &SessionName) -> [(OsString, OsString); 3] {
        let address = self.tagged(tag, name).ok().flatten().and_then(|run| self.host.address(&run));
        super::tmux_variables(address)
    }

    fn observe(&self) -> Result<Vec<Sighting>, RuntimeError> {
        self.sightings().map_err(|error| {
            let root = self.registry.root().display();
            RuntimeError::Failed(format!("cannot list the sessions in {root}: {error}"))
        })
    }

    fn stop(&self, stop: &Stop) -> Result<(), RuntimeError> {
        self.end(stop).map_err(failed("stop", &stop.name))
    }

    fn nudge(&self, tag: &Tag, name: &SessionName, text: &str) -> Result<(), RuntimeError> {
        self.type_into(tag, name, |run| self.host.nudge(run, text).map(|()| None))
    }

    fn offer(
        &self,
        tag: &Tag,
        name: &SessionName,
        terminal: &Terminal,
        text: &str,
    ) -> Result<(), RuntimeError> {
        self.type_into(tag, name, |run| match readiness::obstacle(&self.host, run, terminal)? {
            None => self.host.nudge(run, text).map(|()| None),
            obstacle => Ok(obstacle),
        })
    }

    fn peek(&self, tag: &Tag, name: &SessionName, lines: usize) -> Result<String, RuntimeError> {
        let tagged = || {
            let run = self.tagged(tag, name).map_err(failed("peek at", name))?;
            run.ok_or_else(|| RuntimeError::NotRunning(tag.clone()))
        };
        let output = self.host.peek(&tagged()?, lines);
        // Still the same run, so the output is not a successor's.
        tagged()?;
        output.map_err(failed("peek at", name))
    }

    fn attach(&self, tag: &Tag, name: &SessionName) -> Result<Command, RuntimeError> {
        self.host.attach(&self.live("attach to", tag, name)?).map_err(failed("attach to", name))
    }

    fn watch(&self, on_exit: OnExit) {
        self.exits.report_to(on_exit);
    }
}

fn is_running(run: &Run) -> io::Result<bool> {
    Ok(run.record.keeper.is_alive()? && !matches!(Agent::of(run)?, Some(Agent::Gone)))
}

pub(super) fn failed(verb: &str, name: &SessionName) -> impl Fn(io::Error) -> RuntimeError {
    move |error| RuntimeError::Failed(format!("cannot {verb} `{name}`: {error}"))
}

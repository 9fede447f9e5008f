//! What both runtimes do alike: the order of a start, a stop and a listing.

use std::{
    io,
    process::{Child, Command},
    sync::Once,
    time::Duration,
};

use gc_core::{
    names::SessionName,
    runtime::{Condition, Exit, Sighting, Stop, Tag},
};
use rustix::process::Signal;

use super::{
    OnExit, Runtime, RuntimeError, Spawn,
    exits::Exits,
    keeper::{self, Keeper},
    process::{self, Mark, Process},
    registry::{Lock, Pane, Record, Registry, Run},
    tree,
};

/// How many lines of output the remains show.
pub(super) const REMAINS_LINES: usize = 20;
/// The grace of an ended session's leftover processes, when a start needs their name.
const LEFTOVER_GRACE: Duration = Duration::from_secs(1);

/// Where keepers run, and where their input and output go.
pub(super) trait Host: Send + Sync {
    /// The variables that the host sets itself.
    const VARIABLES: &[&str];
    /// What the host knows of all its sessions at one time.
    type Survey;

    /// Runs the keeper, which then waits at its gate.
    fn launch(&self, name: &SessionName, lock: &Lock, keeper: &Keeper) -> io::Result<Launched>;
    /// Does what should wait until the start is recorded. The command has not run yet.
    fn recorded(&self, record: &Record) -> io::Result<()>;
    fn survey(&self) -> Self::Survey;
    /// The condition of a run whose keeper was alive after the survey.
    fn alive(&self, run: &Run, survey: &Self::Survey) -> io::Result<Condition>;
    /// The last output of a run that has ended, as far as it can be had.
    fn last_output(&self, run: &Run, survey: &Self::Survey) -> String;
    /// Lets go of a run whose processes are gone, and empties its directory.
    fn clear(&self, run: &Run, lock: &Lock) -> io::Result<()>;
    fn nudge(&self, run: &Run, text: &str) -> io::Result<()>;
    fn peek(&self, run: &Run, lines: usize) -> io::Result<String>;
    fn attach(&self, run: &Run) -> io::Result<Command>;
}

/// A keeper at its gate.
pub(super) struct Launched {
    pub(super) keeper: Process,
    /// Set if it is this process's to reap.
    pub(super) child: Option<Child>,
    pub(super) pane: Option<Pane>,
}

pub(super) struct Sessions<H> {
    registry: Registry,
    host: H,
    exits: Exits,
    pruned: Once,
}

impl<H: Host> Sessions<H> {
    pub(super) fn new(registry: Registry, host: H) -> Self {
        Self { registry, host, exits: Exits::default(), pruned: Once::new() }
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
            Some(run) if run.record.keeper.is_alive()? => return Ok(false),
            Some(run) => {
                tree::end(&run, LEFTOVER_GRACE)?;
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
        let waiting = Keeper::prepare(&lock.dir, spawn, H::VARIABLES, mark, &file)?;
        let Launched { keeper, child, pane } = self.host.launch(&spawn.name, lock, &waiting)?;
        process::set_mark(keeper, mark);
        self.exits.follow(keeper, child);
        let record = Record { tag: spawn.tag.clone(), keeper, mark, pane };
        let recorded = lock.publish(&file, &record).and_then(|()| self.host.recorded(&record));
        // Returning opens the gate.
        recorded.inspect_err(|_| keeper.signal(Signal::KILL))
    }

    fn sightings(&self) -> io::Result<Vec<Sighting>> {
        let runs = self.registry.runs()?.collect::<io::Result<Vec<_>>>()?;
        if runs.is_empty() {
            return Ok(Vec::new());
        }
        let survey = self.host.survey();
        let sight = |run: Run| {
            let condition = if run.record.keeper.is_alive()? {
                self.exits.follow(run.record.keeper, None);
                self.host.alive(&run, &survey)?
            } else {
                let status = keeper::status(&run.dir);
                let exit = Exit { status, output: self.host.last_output(&run, &survey) };
                // If it was cleared meanwhile, what was just read may be a successor's.
                if self.tagged(&run.record.tag, &run.name)?.is_none() {
                    return Ok(None);
                }
                Condition::Exited(exit)
            };
            Ok(Some(Sighting { tag: run.record.tag, name: run.name, condition }))
        };
        runs.into_iter().map(sight).filter_map(Result::transpose).collect()
    }

    fn end(&self, stop: &Stop) -> io::Result<()> {
        let Some(run) = self.tagged(&stop.tag, &stop.name)? else { return Ok(()) };
        // The record names only its own processes, so the name need not be locked for the grace.
        tree::end(&run, stop.grace)?;
        self.exits.forget(run.record.keeper);
        let lock = self.registry.lock(&stop.name)?;
        match self.registry.get(&stop.name)? {
            Some(current) if current.record.mark == run.record.mark => self.host.clear(&run, &lock),
            Some(_) | None => Ok(()),
        }
    }

    fn tagged(&self, tag: &Tag, name: &SessionName) -> io::Result<Option<Run>> {
        Ok(self.registry.get(name)?.filter(|run| run.record.tag == *tag))
    }

    fn live(&self, verb: &str, tag: &Tag, name: &SessionName) -> Result<Run, RuntimeError> {
        match self.tagged(tag, name).map_err(failed(verb, name))? {
            Some(run) if run.record.keeper.is_alive().map_err(failed(verb, name))? => Ok(run),
            Some(_) | None => Err(RuntimeError::NotRunning(tag.clone())),
        }
    }
}

impl<H: Host> Runtime for Sessions<H> {
    fn start(&self, spawn: &Spawn) -> Result<(), RuntimeError> {
        let started = self.start_if_free(spawn).map_err(failed("start", &spawn.name))?;
        if started { Ok(()) } else { Err(RuntimeError::NameTaken(spawn.name.clone())) }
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
        self.live("nudge", tag, name)?;
        // The lock keeps two messages apart, and a successor away.
        let _lock = self.registry.lock(name).map_err(failed("nudge", name))?;
        let run = self.live("nudge", tag, name)?;
        self.host.nudge(&run, text).map_err(|error| match error {
            _ if run.record.keeper.is_gone() => RuntimeError::NotRunning(tag.clone()),
            error => failed("nudge", name)(error),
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

fn failed(verb: &str, name: &SessionName) -> impl Fn(io::Error) -> RuntimeError {
    move |error| RuntimeError::Failed(format!("cannot {verb} `{name}`: {error}"))
}

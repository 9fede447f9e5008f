//! Looking at sessions on this machine, and typing into them.

use std::{
    io,
    path::PathBuf,
    sync::PoisonError,
    time::{Duration, Instant},
};

use gc_core::{
    agent::{Input, Opening},
    runtime::Launch,
};

use super::{
    Console, Glance, RuntimeError,
    agent::{self, Agent},
    process::Process,
    registry::Run,
    sessions::{Host, Sessions, failed},
};

/// How long a list of an agent's processes is believed. Making one reads the process table.
const LISTING_AGE: Duration = Duration::from_secs(5);

/// The processes of one run that have one of its `process_names`.
pub(super) struct Named {
    processes: Vec<Process>,
    listed_at: Instant,
}

impl<H: Host> Console for Sessions<H> {
    fn glance(&self, openings: &[&Opening]) -> Vec<Option<Glance>> {
        let runs = Vec::from_iter(openings.iter().map(|opening| self.run_of(&opening.launch)));
        let mut glances = self.host.glance(&Vec::from_iter(runs.iter().flatten())).into_iter();
        let of_run = |(opening, run): (&&Opening, &Option<Run>)| {
            let (run, mut glance) = (run.as_ref()?, glances.next()?);
            // Only a city's own rules say that plain output may be read in this way.
            if !H::HAS_SCREEN && !opening.rules.is_empty() {
                (glance.has_terminal, glance.picture) = (true, self.host.printed(run));
            }
            let names = &opening.launch.process.terminal.process_names;
            // A table that cannot be read says nothing, least of all that the agent is gone.
            if let Ok(processes) = self.named(run, names) {
                glance.is_missing = !names.is_empty() && processes.is_empty();
                glance.is_frozen = processes.iter().any(|process| process.is_stopped());
                glance.pids = processes.iter().map(|process| process.pid).collect();
            }
            Some(glance)
        };
        openings.iter().zip(&runs).map(of_run).collect()
    }

    fn give(&self, launch: &Launch, input: &Input) -> Result<(), RuntimeError> {
        self.type_into(&launch.tag, &launch.name, |run| {
            match input {
                Input::Send(text) => self.host.nudge(run, text),
                Input::Paste(text) => self.host.paste(run, text),
                Input::Press(key) => self.host.press(run, *key),
                _ => Err(io::ErrorKind::Unsupported.into()),
            }
            .map(|()| None)
        })
    }

    fn terminal_of(&self, launch: &Launch) -> Option<PathBuf> {
        Some(self.run_of(launch)?.record.pane?.tty)
    }

    fn follow_agent(&self, launch: &Launch) -> Result<(), RuntimeError> {
        let names = launch.process.terminal.process_names.clone();
        let Some(run) = self.run_of(launch).filter(|_| !names.is_empty()) else { return Ok(()) };
        let noted = agent::find(&run, &names).and_then(|process| {
            process.map_or(Ok(()), |process| Agent::Running { process, names }.note(&run))
        });
        self.up().remove(&launch.name);
        noted.map_err(failed("follow", &launch.name))
    }
}

impl<H: Host> Sessions<H> {
    fn run_of(&self, launch: &Launch) -> Option<Run> {
        self.tagged(&launch.tag, &launch.name).ok()?
    }

    fn named(&self, run: &Run, names: &[String]) -> io::Result<Vec<Process>> {
        if names.is_empty() {
            return Ok(Vec::new());
        }
        let known = || self.named.lock().unwrap_or_else(PoisonError::into_inner);
        known().retain(|_, named| named.listed_at.elapsed() < LISTING_AGE);
        let earlier = known().get(&run.record.keeper).map(|named| named.processes.clone());
        if let Some(earlier) = earlier.filter(|all| !all.iter().any(|it| it.is_gone())) {
            return Ok(earlier);
        }
        let processes = agent::find_all(run, names)?;
        if !processes.is_empty() {
            let named = Named { processes: processes.clone(), listed_at: Instant::now() };
            known().insert(run.record.keeper, named);
        }
        Ok(processes)
    }
}

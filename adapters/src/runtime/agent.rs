//! The agent's own process, which a wrapper such as `claude; bash` may outlive.

use std::{
    fs, io,
    path::PathBuf,
    time::{Duration, Instant},
};

use serde::{Deserialize, Serialize};

use super::{
    process::{self, Process, wait_until},
    registry::{Run, if_present, write_private},
    tree,
};

/// How long a wrapper gets to end after its agent, or to start it again.
pub(super) const WRAPPER_GRACE: Duration = Duration::from_secs(2);

/// What is known of a run's agent. Nothing is, unless one was seen.
#[derive(Serialize, Deserialize)]
pub(super) enum Agent {
    Running { process: Process, names: Vec<String> },
    Gone,
}

/// The oldest of the run's processes that has one of these names.
pub(super) fn find(run: &Run, names: &[String]) -> io::Result<Option<Process>> {
    Ok(find_all(run, names)?.first().copied())
}

/// All of them, oldest first.
pub(super) fn find_all(run: &Run, names: &[String]) -> io::Result<Vec<Process>> {
    let mut found = Vec::new();
    for member in tree::processes(run)?.into_iter().filter(|it| *it != run.record.keeper) {
        let own = process::system().names(member.pid)?;
        found.extend(own.iter().any(|name| names.contains(name)).then_some(member));
    }
    Ok(found)
}

impl Agent {
    pub(super) fn of(run: &Run) -> io::Result<Option<Self>> {
        let bytes = if_present(fs::read(file(run)))?;
        Ok(bytes.map(|bytes| serde_json::from_slice(&bytes)).transpose()?)
    }

    /// The same, brought up to date. Once it is `Gone` it stays so.
    pub(super) fn check(run: &Run, deadline: Instant) -> io::Result<Option<Self>> {
        let names = match Self::of(run)? {
            Some(Self::Running { process, names }) if process.is_gone() => names,
            known => return Ok(known),
        };
        let mut next = Ok(None);
        wait_until(deadline.saturating_duration_since(Instant::now()), || {
            next = find(run, &names);
            run.record.keeper.is_gone() || !matches!(next, Ok(None))
        });
        let agent = next?.map_or(Self::Gone, |process| Self::Running { process, names });
        agent.note(run)?;
        Ok(Some(agent))
    }

    pub(super) fn note(&self, run: &Run) -> io::Result<()> {
        let draft = file(run).with_extension(std::process::id().to_string());
        let noted = write_private(&draft, &serde_json::to_vec(self)?);
        // A stop may be emptying the directory.
        if_present(noted.and_then(|()| fs::rename(draft, file(run)))).map(drop)
    }

    /// Before a stop, so that no listing waits for the wrapper of an agent that the stop has ended.
    pub(super) fn release(run: &Run) {
        if let Ok(Some(Self::Running { .. })) = Self::of(run) {
            let _ = fs::remove_file(file(run));
        }
    }
}

/// Named for one start, so that it can be written without the lock and never describes a successor.
fn file(run: &Run) -> PathBuf {
    run.dir.join(format!("agent-{:x}", run.record.mark.0))
}

//! Finds and ends every process that came of one start.

use std::{
    collections::HashSet,
    io,
    time::{Duration, Instant},
};

use rustix::process::{Signal, getpgrp, getpid, kill_process_group};

use super::{
    keeper::{self, Gate},
    log,
    process::{self, Inquiry, Process, Row, wait_until},
    registry::Run,
};

/// How long killed processes get to disappear: first the session's, then its keeper and pump.
const KILL_LIMIT: Duration = Duration::from_secs(5);

/// Asks the run's processes to end, kills those left after `grace`, and returns once all are gone.
pub(super) fn end(run: &Run, grace: Duration) -> io::Result<()> {
    // The keeper goes last, since in a terminal its end would hang up on those still shutting down.
    // So does the pump of a log, which they may still write to.
    let _gate = Gate::hold(&run.dir);
    let began = Instant::now();
    let (mut known, mut first_kill) = (HashSet::new(), None);
    loop {
        // Judged before the look, which takes long on a busy machine.
        let is_overdue = began.elapsed() > grace.saturating_add(KILL_LIMIT)
            && first_kill.is_some_and(|at: Instant| at.elapsed() > 2 * KILL_LIMIT);
        let members = members(run, &mut known)?;
        let Some(survivor) = members.first() else { return Ok(()) };
        if is_overdue {
            let pid = survivor.process.pid;
            return Err(io::Error::other(format!(
                "process {pid} survives SIGKILL; end it by hand"
            )));
        }
        let pump = log::pump(&run.dir);
        let (last, first): (Vec<&Row>, Vec<&Row>) = members.iter().partition(|row| {
            row.process == run.record.keeper
                || [row.process.pid, row.parent].map(Some).contains(&pump)
        });
        let members = if first.is_empty() { &last } else { &first };
        let left = grace.saturating_sub(began.elapsed());
        let (signals, patience) = if left.is_zero() || first.is_empty() {
            first_kill.get_or_insert_with(Instant::now);
            (&[Signal::KILL][..], KILL_LIMIT)
        } else {
            // A stopped process handles nothing until it is continued.
            (&[Signal::TERM, Signal::CONT][..], left)
        };
        // What forks and ends faster than it is seen can only be caught by its group.
        let keeper = run.record.keeper;
        if let Some(group) = keeper.id().filter(|group| *group != getpgrp())
            && left.is_zero()
            && members.iter().any(|row| row.session == keeper.pid)
        {
            let _ = kill_process_group(group, Signal::KILL);
        }
        for member in members {
            signals.iter().for_each(|signal| member.process.signal(*signal));
        }
        // A pump that was only just starting is known by now.
        let is_new_pump = |pid| pump.is_none() && log::pump(&run.dir) == Some(pid);
        let is_done = |row: &&Row| row.process.is_gone() || is_new_pump(row.process.pid);
        wait_until(patience, || members.iter().all(is_done));
    }
}

/// The run's live processes, oldest first.
pub(super) fn processes(run: &Run) -> io::Result<Vec<Process>> {
    Ok(members(run, &mut HashSet::new())?.iter().map(|row| row.process).collect())
}

/// The same. `known` remembers them from one look to the next, since
/// a parent's end cuts the link to its children.
fn members(run: &Run, known: &mut HashSet<Process>) -> io::Result<Vec<Row>> {
    let keeper = run.record.keeper;
    let (mark, has_strays) = (run.record.mark, !known.iter().all(|process| process.is_gone()));
    let mut rest = process::list(Inquiry { mark, session: keeper.pid, has_strays })?;
    // A session's number is reused like a pid, so it counts only beside a member that is surely ours.
    // A keeper that was killed has noted no end, and then only its command is surely that old.
    let ended = keeper::ended_at(&run.dir).or_else(|| keeper::began_at(&run.dir, mark));
    let proves_session = |row: &Row| {
        let older = |ended| process::system().started_before(row.process, ended);
        let contemporary = row.process.started >= keeper.started && ended.is_some_and(older);
        row.session == keeper.pid && contemporary
    };
    let mut found: Vec<Row> = rest
        .extract_if(.., |row| {
            let sure = row.marked || row.process == keeper || known.contains(&row.process);
            sure || proves_session(row)
        })
        .collect();
    loop {
        let parents: HashSet<_> = found.iter().map(|row| row.process.pid).collect();
        let in_session = found.iter().any(|row| row.session == keeper.pid);
        let before = found.len();
        found.extend(rest.extract_if(.., |row| {
            parents.contains(&row.parent) || (in_session && row.session == keeper.pid)
        }));
        if found.len() == before {
            break;
        }
    }
    // An agent may stop its own session, and the stop has to finish.
    found.retain(|row| !row.zombie && row.process.pid != getpid().as_raw_pid());
    found.sort_by_key(|row| (row.process.started, row.process.pid));
    known.extend(found.iter().map(|row| row.process));
    Ok(found)
}

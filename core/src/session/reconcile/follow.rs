//! Follows each run: promotes it, marks it for stopping, or finds that it has ended.

use super::{Pass, Seen, ending::End, memory::Call};
use crate::{
    base::{limits::PROBATION, time::TimerKind},
    session::{
        records::{
            bead::{Bead, Origin, State, StopReason},
            city::Pool,
            health::Health,
            journal::Reason,
            tag::Tag,
            transition::{Phase, Running},
        },
        rules::{gate::Blocker, sessions::Position},
        runtime::{Condition, Exit},
    },
};

impl Pass<'_> {
    /// The bead that `tag` names, if the run with that epoch has not ended.
    pub(super) fn current_run(&self, tag: &Tag) -> Option<&Bead> {
        let bead = &self.fleet.sessions[self.fleet.sessions.find(&tag.bead)?].bead;
        (bead.run.is_some() && bead.epoch == tag.epoch).then_some(bead)
    }

    /// Brings each run in line with its runtime. If a run was stopped in order to restart, one
    /// commit ends it and begins the next, so that its cap slot is never free.
    pub(super) fn follow_and_restart_runs(&mut self) {
        self.find_demoted_runs();
        self.forget_finished_starts();
        for position in self.fleet.sessions.positions() {
            let bead = self.bead(position);
            if let Phase::Running(running) = bead.phase() {
                self.follow(position, running);
            }
        }
    }

    fn forget_finished_starts(&mut self) {
        let mut starts = core::mem::take(&mut self.memory.starts);
        starts.retain(|tag, call| {
            *call == Call::InFlight
                || self.current_run(tag).is_some_and(|bead| bead.state == State::Creating)
        });
        self.memory.starts = starts;
    }

    fn follow(&mut self, position: Position, running: Running<'_>) {
        let (bead, run, creating) = (running.bead(), running.run(), running.is_creating());
        let call = if creating { self.memory.starts.get(&bead.tag()).cloned() } else { None };
        // While the start call is under way, the runtime may not exist yet or be half set up, so
        // the listing is ignored until the call returns or the lease ends.
        let starting = call == Some(Call::InFlight) && !self.lease_is_over(running);
        let seen = self.seen_at(Some(position), &bead.id, bead.epoch);
        let end = match (seen, run.stopping) {
            _ if starting => None,
            (Seen::Absent, Some(reason)) => Some(End::Stopped(reason)),
            (Seen::Listed(_), Some(_)) | (Seen::Listed(Condition::Alive { .. }), None) => None,
            (Seen::Absent | Seen::Listed(Condition::Exited(_)), None)
                if run.host != Some(self.memory.host) =>
            {
                Some(End::Interrupted)
            }
            (Seen::Listed(Condition::Exited(exit)), None) => Some(End::Died(exit.clone())),
            (Seen::Absent, None) if !creating || call == Some(Call::Ended(Ok(()))) => {
                Some(End::Died(Exit::default()))
            }
            (Seen::Absent, None) => Some(self.failed_start(bead, call)),
            (Seen::Listed(Condition::Starting | Condition::Unknown), None) => {
                let expired = creating && self.lease_is_over(running);
                expired.then(|| self.failed_start(bead, call))
            }
        };
        if let Some(end) = end {
            self.end_run(position, running, end);
        } else if run.stopping.is_none() {
            let alive = !starting && matches!(seen, Seen::Listed(Condition::Alive { .. }));
            self.keep_running(position, running, alive);
        }
    }

    fn lease_is_over(&mut self, running: Running<'_>) -> bool {
        let (bead, run) = (running.bead(), running.run());
        self.has_run_out(TimerKind::Lease, bead, run.lease, run.lease.since(run.started_at))
    }

    fn failed_start(&self, bead: &Bead, call: Option<Call>) -> End {
        let name_was_taken = || {
            self.sightings().any(|(_, seen)| {
                seen.name == bead.session_name && !matches!(seen.condition, Condition::Exited(_))
            })
        };
        match call {
            None => End::Lost,
            Some(Call::Ended(Err(_))) if name_was_taken() => End::Lost,
            Some(Call::Ended(Err(error))) => End::NeverStarted(error),
            Some(Call::InFlight | Call::Ended(Ok(()))) => {
                End::NeverStarted("it was not up within `startup_timeout`".into())
            }
        }
    }

    fn keep_running(&mut self, position: Position, running: Running<'_>, alive: bool) {
        let bead = running.bead();
        let gate = self.fleet.gate_of_session(&self.fleet.sessions[position], &self.conflicts);
        let blocked = gate.blockers().find_map(Blocker::stop_reason);
        let template = gate.backing.template;
        let drifted = template.is_some_and(|it| bead.fingerprint != Some(it.fingerprint));
        if let Some(reason) = blocked.or(drifted.then_some(StopReason::Drift)) {
            self.mark_stopping(position, reason);
        } else if alive {
            if running.is_creating() {
                self.store(position, Reason::SeenAlive, running.confirm_alive(self.now()));
            } else if bead.wake_pending {
                self.store(position, Reason::WakeServed, running.confirm_alive(self.now()));
            }
            self.forget_failures(position, running);
            self.reset_pace_once_proven(running);
        }
    }

    /// Once a run has outlasted its probation, the failures of its bead and its pool are forgotten.
    /// A series of failures that began after the probation ended is kept.
    fn forget_failures(&mut self, position: Position, running: Running<'_>) {
        let (bead, proven_at) = (running.bead(), running.run().started_at.after(PROBATION));
        let clears =
            |health: &Health| health.failed_at.first().is_some_and(|first| *first <= proven_at);
        let pool = bead.origin == Origin::Ephemeral
            && self.fleet.pools.get(&bead.template).is_some_and(|pool| clears(&pool.health));
        if (pool || clears(&bead.health) || bead.failed_resumes > 0)
            && self.is_due(TimerKind::Probation, bead.id.token(), proven_at)
        {
            self.change(position, Reason::Recovered, |bead| {
                bead.health.succeed();
                bead.failed_resumes = 0;
            });
            if pool {
                self.change_pool(&bead.template, Reason::Recovered, Pool::succeed);
            }
        }
    }
}

//! Follows each run: promotes it, marks it for stopping, or finds that it has ended.

use alloc::vec::Vec;

use super::{
    Pass, Seen,
    ending::End,
    memory::{Call, StopCall},
};
use crate::{
    bead::{Bead, Origin, Run, State, StopReason},
    city::Pool,
    health::Health,
    journal::Reason,
    limits::{PROBATION, RETRY},
    runtime::{Condition, Effect, Exit, Stop, Tag},
    time::TimerKind,
};

impl Pass<'_> {
    /// Stops are derived from the store on every pass, so that a lost one is repeated. A runtime
    /// that is unwanted stays so, which makes a late stop harmless.
    pub(super) fn stop_unwanted_runtimes(&mut self) {
        let mut stops = core::mem::take(&mut self.memory.stops);
        stops.retain(|tag, call| {
            *call == StopCall::InFlight || matches!(self.seen(tag), Seen::Listed(_))
        });
        self.memory.stops = stops;
        let unwanted = self.sightings().filter(|(bead, sighting)| {
            let is_wanted = |bead: &Bead| bead.is_up() && bead.epoch == sighting.tag.epoch;
            !bead.is_some_and(is_wanted) && sighting.condition != Condition::Unknown
        });
        let unwanted: Vec<_> = unwanted.map(|(_, sighting)| sighting).collect();
        for sighting in unwanted {
            let issue = match self.memory.stops.get(&sighting.tag) {
                None => true,
                Some(StopCall::InFlight) => false,
                Some(&StopCall::Failed { retry_at, .. }) => {
                    self.has_waited(TimerKind::Retry, sighting.tag.bead.token(), retry_at, RETRY)
                }
            };
            let grace = self.config.settings().shutdown_timeout;
            self.plan.effects.extend(issue.then(|| {
                Effect::Stop(Stop { tag: sighting.tag.clone(), name: sighting.name.clone(), grace })
            }));
        }
    }

    /// The bead whose unrevoked epoch this is.
    pub(super) fn current_run(&self, tag: &Tag) -> Option<&Bead> {
        let bead = &self.fleet.sessions[self.fleet.position(&tag.bead)?].bead;
        (bead.run.is_some() && bead.epoch == tag.epoch).then_some(bead)
    }

    pub(super) fn follow_runs(&mut self) {
        let mut starts = core::mem::take(&mut self.memory.starts);
        starts.retain(|tag, call| {
            *call == Call::InFlight
                || self.current_run(tag).is_some_and(|bead| bead.state == State::Creating)
        });
        self.memory.starts = starts;
        for position in 0..self.fleet.sessions.len() {
            let bead = self.bead(position);
            if let Some(run) = &bead.run {
                self.follow(position, &bead, run);
            }
        }
    }

    fn follow(&mut self, position: usize, bead: &Bead, run: &Run) {
        let tag = bead.tag();
        let creating = bead.state == State::Creating;
        let call = creating.then(|| self.memory.starts.get(&tag).cloned()).flatten();
        let starting = call == Some(Call::InFlight) && !self.lease_is_over(bead, run);
        let seen = self.seen_at(Some(position), &tag);
        let end = match (seen, run.stopping) {
            _ if starting => None,
            (Seen::Absent, Some(reason)) => Some(End::Stopped(reason)),
            (Seen::Listed(_), Some(_)) | (Seen::Listed(Condition::Alive { .. }), None) => None,
            (Seen::Absent | Seen::Listed(Condition::Exited(_)), None)
                if run.host != self.host() =>
            {
                Some(End::Interrupted)
            }
            (Seen::Listed(Condition::Exited(exit)), None) => Some(End::Died(exit.clone())),
            (Seen::Absent, None) if !creating || call == Some(Call::Ended(Ok(()))) => {
                Some(End::Died(Exit::default()))
            }
            (Seen::Absent, None) => Some(self.failed_start(bead, call)),
            (Seen::Listed(Condition::Starting | Condition::Unknown), None) => {
                let expired = creating && self.lease_is_over(bead, run);
                expired.then(|| self.failed_start(bead, call))
            }
        };
        if let Some(end) = end {
            self.end_run(position, bead, run, end);
        } else if run.stopping.is_none() {
            let alive = !starting && matches!(seen, Seen::Listed(Condition::Alive { .. }));
            self.keep_running(position, bead, run, alive);
        }
    }

    fn lease_is_over(&mut self, bead: &Bead, run: &Run) -> bool {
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

    fn keep_running(&mut self, position: usize, bead: &Bead, run: &Run, alive: bool) {
        let now = self.now();
        let backing = self.fleet.backing(&self.fleet.sessions[position]);
        let blocked = backing
            .blockers(Some(bead), false)
            .into_iter()
            .find_map(|blocker| blocker.stop_reason());
        let drifted =
            backing.template.is_some_and(|template| bead.fingerprint != Some(template.fingerprint));
        if let Some(reason) = blocked.or(drifted.then_some(StopReason::Drift)) {
            self.change(position, Reason::Stopping(reason), |bead| bead.mark_stopping(reason));
        } else if alive {
            if bead.state == State::Creating || bead.wake_pending {
                let reason = if bead.state == State::Creating {
                    Reason::SeenAlive
                } else {
                    Reason::WakeServed
                };
                self.change(position, reason, |bead| {
                    bead.state = State::Active;
                    bead.conversation.get_or_insert(bead.epoch);
                    if let Some(run) =
                        bead.run.as_mut().filter(|_| core::mem::take(&mut bead.wake_pending))
                    {
                        run.woken_at = Some(now);
                    }
                });
            }
            self.forget_failures(position, bead, run);
        }
    }

    /// A run that outlasts its probation clears the failures that came before that moment.
    fn forget_failures(&mut self, position: usize, bead: &Bead, run: &Run) {
        let proven_at = run.started_at.after(PROBATION);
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

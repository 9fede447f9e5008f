//! Follows each run: promotes it, marks it for stopping, or records its end.

use alloc::{format, string::String, vec::Vec};

use super::{
    Pass, Seen,
    memory::{Call, StopCall},
};
use crate::{
    bead::{Bead, Ending, Origin, Run, State, StopReason},
    city::Pool,
    health::Health,
    journal::Reason,
    lifecycle::Backing,
    limits::PROBATION,
    runtime::{Condition, Effect, Exit, Stop, Tag},
    store::{Commit, Guard, Index},
    time::{Timer, TimerKind},
};

/// How a run came to an end.
enum End {
    Stopped(StopReason),
    /// Its machine rebooted, or its bead was imported.
    Interrupted,
    /// Its start went missing through no fault of the session.
    Lost,
    NeverStarted(String),
    Died(Exit),
}

impl Pass<'_> {
    /// Stops are derived from the store on every pass, so that a lost one is repeated. A runtime
    /// that is unwanted stays so, which makes a late stop harmless.
    pub(super) fn stop_unwanted_runtimes(&mut self) {
        let Some(sightings) = &self.sightings else { return };
        self.memory
            .stops
            .retain(|tag, call| *call == StopCall::InFlight || sightings.contains_key(tag));
        let unwanted: Vec<_> = sightings
            .values()
            .filter(|sighting| {
                sighting.condition != Condition::Unknown
                    && !self.current_run(&sighting.tag).is_some_and(Bead::is_up)
            })
            .copied()
            .collect();
        for sighting in unwanted {
            let issue = match self.memory.stops.get(&sighting.tag) {
                None => true,
                Some(StopCall::InFlight) => false,
                Some(&StopCall::Failed { retry_at, .. }) => {
                    self.is_due(TimerKind::Retry, sighting.tag.bead.token(), retry_at)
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
        let call = self.memory.starts.get(&tag).filter(|_| creating).cloned();
        let starting = call == Some(Call::InFlight)
            && !self.is_due(TimerKind::Lease, bead.id.token(), run.lease);
        let seen = self.seen(&tag);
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
            (Seen::Listed(Condition::Unknown), None) => {
                let expired = creating && self.is_due(TimerKind::Lease, bead.id.token(), run.lease);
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

    fn failed_start(&self, bead: &Bead, call: Option<Call>) -> End {
        let mut sightings = self.sightings.iter().flat_map(|sightings| sightings.values());
        let name_was_taken = sightings.any(|seen| {
            seen.name == bead.session_name && !matches!(seen.condition, Condition::Exited(_))
        });
        match call {
            None => End::Lost,
            Some(Call::Ended(Err(_))) if name_was_taken => End::Lost,
            Some(Call::Ended(Err(error))) => End::NeverStarted(error),
            Some(Call::InFlight | Call::Ended(Ok(()))) => {
                End::NeverStarted("it was not up within `startup_timeout`".into())
            }
        }
    }

    fn keep_running(&mut self, position: usize, bead: &Bead, run: &Run, alive: bool) {
        let now = self.now();
        let backing = Backing::of(bead, self.config, &self.fleet.city);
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
        let clears = |health: &Health| health.failures > 0 && health.failing_since <= proven_at;
        let pool = run.wave.is_some()
            && self.fleet.pools.get(&bead.template).is_some_and(|pool| clears(&pool.health));
        if (pool || clears(&bead.health))
            && self.is_due(TimerKind::Probation, bead.id.token(), proven_at)
        {
            self.change(position, Reason::Recovered, |bead| bead.health.succeed());
            if pool {
                self.change_pool(&bead.template, Reason::Recovered, Pool::succeed);
            }
        }
    }

    fn end_run(&mut self, position: usize, before: &Bead, run: &Run, end: End) {
        if let End::Stopped(reason) = end
            && reason.restarts()
            && self.fleet.blockers(before, &self.conflicts).is_empty()
        {
            return self.restart(position, reason);
        }
        let (mut commit, mut bead) = (self.begin(), before.clone());
        let mut pool = (bead.origin == Origin::Ephemeral).then(|| self.pool(&bead.template));
        let (failed, reason) = self.account(&mut commit, position, &mut bead, pool.as_mut(), &end);
        let resumes = match end {
            End::Stopped(reason) => {
                reason == StopReason::CityStop || (reason.restarts() && self.fleet.city.stopped)
            }
            End::Interrupted => true,
            End::Lost | End::NeverStarted(_) | End::Died(_) => false,
        };
        let spent_in_vain = matches!(end, End::Lost) && run.woken_at.is_some();
        bead.wake_pending |=
            ((resumes && pool.is_none()) || spent_in_vain) && bead.is_receptive() && !bead.held;

        let session = &self.fleet.sessions[position];
        let wanted = session.is_anchored() || bead.wake_pending;
        let unforced =
            if failed && (before.state == State::Creating || bead.health.is_quarantined()) {
                State::Archived
            } else if pool.is_some() && !wanted && !matches!(end, End::Stopped(StopReason::Idle)) {
                State::Drained
            } else {
                State::Asleep
            };
        let state =
            Backing::of(&bead, self.config, &self.fleet.city).resting_state(&bead, unforced);
        bead.wake_pending &= state != State::Orphaned;
        bead.rest_in(state, self.now());
        if let Some(pool) = pool {
            self.guard_work(&mut commit, position);
            self.release_alias(position, &mut bead);
            self.put_pool(&mut commit, pool);
        }
        self.put_bead(&mut commit, position, bead, reason);
        self.submit(commit);
    }

    /// Books the end of a run to its bead and its config, and says whether it was a failure.
    fn account(
        &self,
        commit: &mut Commit,
        position: usize,
        bead: &mut Bead,
        mut pool: Option<&mut Pool>,
        end: &End,
    ) -> (bool, Reason) {
        let Some(run) = bead.run.clone() else { return (false, Reason::Repaired) };
        let (failed, bowed_out, summary, output) = match end {
            End::Interrupted => return (false, Reason::Interrupted),
            End::Lost => return (false, Reason::StartLost),
            End::Stopped(reason) => return (false, Reason::Stopped(*reason)),
            End::NeverStarted(error) => (true, false, error.clone(), String::new()),
            End::Died(exit) => {
                let clean = exit.status == Some(0);
                let probation = Timer {
                    kind: TimerKind::Probation,
                    subject: bead.id.token(),
                    at: run.started_at.after(PROBATION),
                };
                let proven = run.finished_work || self.clock.is_due(&probation);
                if proven {
                    bead.health.succeed();
                }
                let excused = proven || (clean && self.found_queue_empty(commit, position, &run));
                let summary = exit.status.map_or_else(
                    || "its runtime is gone".into(),
                    |status| format!("exited with status {status}"),
                );
                (!excused, clean, summary, exit.output.clone())
            }
        };
        if failed {
            let settings = self.config.settings();
            bead.health.fail(bead.id.token(), settings, self.clock);
            if let Some((pool, wave)) = pool.as_deref_mut().zip(run.wave) {
                if wave.failures >= pool.health.failures {
                    pool.health.fail(pool.template.token(), settings, self.clock);
                }
                pool.last_error = Some(summary.clone());
            }
        }
        if bowed_out {
            bead.bow_out(pool, self.config, self.now());
        }
        bead.last_exit =
            Some(Ending { epoch: bead.epoch, failed, summary: summary.clone(), output });
        (failed, if failed { Reason::Failed(summary) } else { Reason::Exited(summary) })
    }

    /// Whether a worker that was minted for routed work may have found that others had taken it all.
    fn found_queue_empty(&self, commit: &mut Commit, position: usize, run: &Run) -> bool {
        let session = &self.fleet.sessions[position];
        let template = &session.bead.template;
        let waiting = self.fleet.queue_length(template).min(1);
        commit.guards.push(Guard::Count(Index::Queue(template.clone()), 1, waiting));
        run.wave.is_some_and(|wave| wave.for_queue)
            && !session.is_busy()
            && (waiting == 0 || self.pool(template).health.new_work)
    }
}

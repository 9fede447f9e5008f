//! What the end of a run means for its bead and its pool.

use alloc::{format, string::String};

use super::Pass;
use crate::{
    base::{
        limits::{MAX_RESUME_ATTEMPTS, PROBATION},
        time::{Timer, TimerKind},
    },
    session::{
        records::{
            backing::Backing,
            bead::{Bead, Ending, Origin, Run, State, StopReason},
            city::Pool,
            health::Health,
            journal::{Event, Reason},
            pace::Lineage,
            transition::Running,
        },
        rules::sessions::Position,
        runtime::Exit,
    },
};

/// How a run came to an end.
pub(super) enum End {
    Stopped(StopReason),
    /// Its machine rebooted, or its bead was imported.
    Interrupted,
    /// Its start went missing through no fault of the session.
    Lost,
    NeverStarted(String),
    Died(Exit),
}

/// What is recorded about the end of a run.
struct Account {
    reason: Reason,
    /// The bead's health afterwards.
    health: Health,
    /// How it ended, unless it was stopped or cut short from outside.
    exit: Option<Ending>,
    /// Whether it exited soon, with nothing finished, and yet does not count as failed.
    is_short: bool,
}

impl Account {
    fn without_exit(reason: Reason, health: Health) -> Self {
        Self { reason, health, exit: None, is_short: false }
    }

    fn has_failed(&self) -> bool {
        self.exit.as_ref().is_some_and(|exit| exit.failed)
    }
}

impl Pass<'_> {
    pub(super) fn end_run(&mut self, position: Position, running: Running<'_>, end: End) {
        let before = running.bead();
        if let End::Stopped(reason) = end
            && reason.restarts()
            && let Some(permit) =
                self.fleet.gate_of_session(&self.fleet.sessions[position], &self.conflicts).permit()
        {
            return self.restart(position, running, reason, &permit);
        }
        let mut commit = self.begin();
        let mut pool = (before.origin == Origin::Ephemeral).then(|| self.pool(&before.template));
        let account = self.account(position, running, pool.as_mut(), &end);
        let is_owed_a_wake = self.is_owed_a_wake(running, &end);
        if account.is_short {
            self.count_short_run(&mut commit, running);
        }

        let is_wanted =
            self.fleet.sessions[position].is_anchored() || before.wake_pending || is_owed_a_wake;
        let preferred = if account.has_failed()
            && (running.is_creating() || account.health.is_quarantined())
        {
            State::Archived
        } else if pool.is_some() && !is_wanted && !matches!(end, End::Stopped(StopReason::Idle)) {
            State::Drained
        } else {
            State::Asleep
        };
        let backing = Backing::of(before, self.config, &self.fleet.city);
        let mut bead = running.end(preferred, &backing, self.now());
        if is_owed_a_wake {
            bead.request_wake();
        }
        let template = self.config.template(&bead.template);
        let abandoned = match template.and_then(|template| template.process.resume.style.as_ref()) {
            Some(_) => count_resume(&mut bead, account.has_failed(), &end),
            None => None,
        };
        bead.health = account.health;
        bead.last_exit = account.exit.or(bead.last_exit);

        if let Some(pool) = pool {
            self.guard_work(&mut commit, position);
            self.release_alias(position, &mut bead);
            self.put_pool(&mut commit, pool);
        }
        self.put_bead(&mut commit, position, bead, account.reason);
        if let Some(key) = abandoned {
            commit.events.push(Event::of_bead(Some(before), before, Reason::Unresumable(key)));
        }
        self.submit(commit);
    }

    /// Whether the bead gets a pending wake, so that it starts again. A named or manual session
    /// does after a city stop or a reboot, and if its restart has to wait. A manual one, which has
    /// no other cause to run, also does after a suspension. So does any session whose wake was spent
    /// on a start that was then lost.
    fn is_owed_a_wake(&self, running: Running<'_>, end: &End) -> bool {
        let bead = running.bead();
        let is_suspended_manual = bead.origin == Origin::Manual
            && Backing::of(bead, self.config, &self.fleet.city).suspension.is_some();
        let is_put_off = self.fleet.pace(&Lineage::of(bead)).wait_until.is_some()
            || self.fleet.closing_embargo(self.config.template(&bead.template)).is_some();
        let was_interrupted = match end {
            End::Stopped(StopReason::CityStop) | End::Interrupted => true,
            End::Stopped(StopReason::ConfigSuspended) => bead.origin == Origin::Manual,
            End::Stopped(reason) => {
                reason.restarts() && (self.fleet.city.stopped || is_put_off || is_suspended_manual)
            }
            End::Lost | End::NeverStarted(_) | End::Died(_) => false,
        };
        let spent_in_vain = matches!(end, End::Lost | End::Interrupted)
            && running.is_creating()
            && running.run().woken_at.is_some();
        let comes_back = was_interrupted && bead.origin != Origin::Ephemeral;
        (comes_back || spent_in_vain) && bead.is_receptive() && !bead.held
    }

    /// Decides whether the run failed, and which pause follows. The result for the bead is
    /// returned, and `pool` is changed in place.
    fn account(
        &self,
        position: Position,
        running: Running<'_>,
        mut pool: Option<&mut Pool>,
        end: &End,
    ) -> Account {
        let (bead, run, settings) = (running.bead(), running.run(), self.config.settings());
        let mut health = bead.health.clone();
        let mut is_short = false;
        let exit = match end {
            End::Interrupted => return Account::without_exit(Reason::Interrupted, health),
            End::Lost => return Account::without_exit(Reason::StartLost, health),
            End::Stopped(why) => return Account::without_exit(Reason::Stopped(*why), health),
            End::NeverStarted(error) => {
                let (summary, output) = (error.clone(), String::new());
                Ending { epoch: bead.epoch, failed: true, summary, output }
            }
            End::Died(exit) => {
                let is_proven = run.finished_work || self.has_outlasted_probation(running);
                if is_proven {
                    health.succeed();
                }
                let is_excused =
                    is_proven || (exit.status == Some(0) && self.found_queue_empty(position, run));
                is_short = is_excused && !is_proven;
                let summary = match exit.status {
                    Some(status) => format!("exited with status {status}"),
                    None => "its runtime is gone".into(),
                };
                Ending {
                    epoch: bead.epoch,
                    failed: !is_excused,
                    summary,
                    output: exit.output.clone(),
                }
            }
        };
        if self.is_in_outage(self.config.template(&bead.template)) {
            let reason = Reason::Exited(exit.summary.clone());
            let exit = Some(Ending { failed: false, ..exit });
            return Account { reason, health, exit, is_short: false };
        }
        if exit.failed {
            health.fail(&bead.id.token(), settings, self.clock);
            if let Some((pool, wave)) = pool.as_deref_mut().zip(run.wave) {
                if wave.round == pool.round {
                    pool.round = pool.round.wrapping_add(1);
                    pool.health.fail(&pool.template.token(), settings, self.clock);
                }
                pool.last_error = Some(exit.summary.clone());
            }
        }
        if matches!(end, End::Died(Exit { status: Some(0), .. })) {
            bead.rest_if_fruitless(&mut health, pool, self.now().after(settings.patrol_interval));
        }
        let summary = exit.summary.clone();
        let reason = if exit.failed { Reason::Failed(summary) } else { Reason::Exited(summary) };
        Account { reason, health, exit: Some(exit), is_short }
    }

    fn has_outlasted_probation(&self, running: Running<'_>) -> bool {
        let (subject, at) = (running.bead().id.token(), running.run().started_at.after(PROBATION));
        self.clock.is_due(&Timer { kind: TimerKind::Probation, subject, at })
    }

    /// Whether an ephemeral that was minted for routed work may have exited because others took all
    /// of it, which is not a failure. That needs no guard: the exit is in the past, and
    /// what happens to the queue after the read says nothing about it.
    fn found_queue_empty(&self, position: Position, run: &Run) -> bool {
        let session = &self.fleet.sessions[position];
        let template = &session.bead.template;
        let waiting = self.fleet.queue_length(template);
        run.wave.is_some_and(|wave| wave.for_queue)
            && !session.is_busy()
            && (waiting == 0 || self.pool(template).has_new_work_since(run.wave))
    }
}

/// Counts the runs in a row that failed while resuming the conversation. A provider that rejects a
/// conversation's key just exits, so after a few such exits the conversation is given up, and its
/// key is returned. A run that never began says nothing about the key, and is not counted.
fn count_resume(bead: &mut Bead, failed: bool, end: &End) -> Option<String> {
    let resumed = bead.conversation.is_some_and(|began| began != bead.epoch);
    match end {
        End::Died(_) if failed && resumed => {
            bead.failed_resumes = bead.failed_resumes.saturating_add(1)
        }
        End::Died(_) | End::Stopped(_) => bead.failed_resumes = 0,
        End::Interrupted | End::Lost | End::NeverStarted(_) => {}
    }
    if bead.failed_resumes < MAX_RESUME_ATTEMPTS {
        return None;
    }
    let key = bead.conversation_key();
    bead.end_conversation();
    key
}

//! What the end of a run means for its bead and its config.

use alloc::{format, string::String};

use super::Pass;
use crate::{
    bead::{Bead, Ending, Origin, Run, State, StopReason},
    city::Pool,
    journal::{Event, Reason},
    lifecycle::Backing,
    limits::{MAX_RESUME_ATTEMPTS, PROBATION},
    runtime::Exit,
    store::{Commit, Guard, Index},
    time::{Timer, TimerKind},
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

impl Pass<'_> {
    pub(super) fn end_run(&mut self, position: usize, before: &Bead, run: &Run, end: End) {
        if let End::Stopped(reason) = end
            && reason.restarts()
            && self.fleet.blockers(before, &self.conflicts).is_empty()
        {
            return self.restart(position, reason);
        }
        let (mut commit, mut bead) = (self.begin(), before.clone());
        let mut pool = (bead.origin == Origin::Ephemeral).then(|| self.pool(&bead.template));
        let (failed, reason) = self.account(&mut commit, position, &mut bead, pool.as_mut(), &end);
        let template = self.config.template(&bead.template);
        let abandoned = template
            .filter(|template| template.process.resume.style.is_some())
            .and_then(|_| count_resume(&mut bead, failed, &end));
        let resumes = match end {
            End::Stopped(reason) => {
                reason == StopReason::CityStop || (reason.restarts() && self.fleet.city.stopped)
            }
            End::Interrupted => true,
            End::Lost | End::NeverStarted(_) | End::Died(_) => false,
        };
        let spent_in_vain = matches!(end, End::Lost | End::Interrupted)
            && before.state == State::Creating
            && run.woken_at.is_some();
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
        bead.rest_in(state, self.now());
        if let Some(pool) = pool {
            self.guard_work(&mut commit, position);
            self.release_alias(position, &mut bead);
            self.put_pool(&mut commit, pool);
        }
        self.put_bead(&mut commit, position, bead, reason);
        commit.events.extend(
            abandoned.map(|key| Event::of_bead(Some(before), before, Reason::Unresumable(key))),
        );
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
            bead.health.fail(&bead.id.token(), settings, self.clock);
            if let Some((pool, wave)) = pool.as_deref_mut().zip(run.wave) {
                if wave.round == pool.round {
                    pool.round = pool.round.wrapping_add(1);
                    pool.health.fail(&pool.template.token(), settings, self.clock);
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
            && (waiting == 0 || self.pool(template).has_new_work_since(run.wave))
    }
}

/// A provider that rejects a conversation's key just exits. After a few such exits the conversation
/// is given up, and its key is returned. A run that never began says nothing about the key.
fn count_resume(bead: &mut Bead, failed: bool, end: &End) -> Option<String> {
    let resumed = bead.conversation.is_some_and(|began| began != bead.epoch);
    match end {
        End::Died(_) if failed && resumed => {
            bead.failed_resumes = bead.failed_resumes.saturating_add(1)
        }
        End::Died(_) | End::Stopped(_) => bead.failed_resumes = 0,
        End::Interrupted | End::Lost | End::NeverStarted(_) => {}
    }
    (bead.failed_resumes >= MAX_RESUME_ATTEMPTS).then_some(())?;
    let key = bead.conversation_key();
    bead.end_conversation();
    key
}

//! Restarts the runs that have reached their `max_session_age`.

use alloc::format;

use super::{Pass, Seen, agents::stop};
use crate::{
    agent::{Deadline, DeadlineKind, Leave, Note},
    base::error::Error,
    city::{CityEvent, DetailKey, Overseer},
    session::{
        records::bead::{Bead, StopReason},
        runtime::Condition,
        store::Index,
    },
};

impl Pass<'_, '_> {
    pub(super) fn restart_aged_runs(&mut self) -> Result<(), Error> {
        let (view, config) = (self.facts.view, self.facts.config);
        if config.oversight().run_limits.values().all(|limits| limits.max_session_age.is_none()) {
            return Ok(());
        }
        let overseer = view.get::<Overseer>(&DetailKey::Overseer)?;
        let Some(since) = overseer.and_then(|overseer| overseer.since) else { return Ok(()) };
        for bead in view.sessions.values::<Bead>(&Index::WorkingSet)? {
            let is_counted =
                bead.is_serving() && bead.run.as_ref().is_some_and(|it| it.started_at >= since);
            let Some((deadline, template)) =
                self.end_of_life(&bead).zip(config.template(&bead.template)).filter(|_| is_counted)
            else {
                continue;
            };
            if !self.facts.clock.has_passed(&deadline) {
                self.alarm.wake_by(deadline.at);
                continue;
            }
            // One that could not start again, or that a person is using, is left for later.
            let record = view.agent(&bead.id)?.filter(|record| record.is_current(&bead));
            let is_free = matches!(
                self.seen(&bead.tag()),
                Seen::Listed(Condition::Alive { attached: false, .. })
            ) && self.leave(template) == Leave::Free
                && !self.is_waiting(template, record.as_deref());
            if is_free {
                let mut commit = self.begin();
                stop(&mut commit, &bead, StopReason::RestartRequest);
                let why = format!("it has reached the max_session_age of {}", bead.template);
                commit.events.push(CityEvent::of_agent(&bead, Note::Ended(why)));
                self.submit(commit)?;
            }
        }
        Ok(())
    }

    fn end_of_life(&self, bead: &Bead) -> Option<Deadline> {
        let age = self.facts.config.oversight().limits_of(&bead.template).max_session_age?;
        let at = bead.run.as_ref()?.started_at.after(age);
        Some(Deadline { kind: DeadlineKind::Age, subject: bead.id.token(), at })
    }

    /// Whether a request for a restart is ours, and not the agent's own, which waits for nothing.
    pub(super) fn is_marked_for_age(&self, bead: &Bead) -> bool {
        self.end_of_life(bead).is_some_and(|deadline| self.facts.clock.has_passed(&deadline))
    }
}

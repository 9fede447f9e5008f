//! A run that is being stopped keeps its record for as long as its stop is to wait.

use super::{Grace, Stepper};
use crate::{
    agent::{Activity, DeadlineKind, Look, Note, Progress, Screen},
    base::limits::LAST_LOOK_LIMIT,
};

impl Stepper<'_> {
    pub(super) fn drain(&mut self, grace: Grace, look: Option<&Look>) {
        // While it is not known whether the agent runs, what was last seen of it stands.
        if let Some(look) = look {
            self.note_conversation(look);
            self.judge_activity(Some(look));
        }
        let (kind, limit, is_awaited) = match grace {
            Grace::FirstLook => (DeadlineKind::LastLook, LAST_LOOK_LIMIT, look.is_none()),
            Grace::EndOfTurn => {
                let limit = self.situation.config.oversight().drift_drain_timeout;
                (DeadlineKind::Drain, limit, self.is_at_work(look))
            }
        };
        let earlier = self.step.record.recovery.draining_since;
        let since = earlier.unwrap_or(self.now());
        if !is_awaited || self.has_passed(kind, since, limit) {
            self.step.record = self.step.record.ended();
            return;
        }
        if earlier.is_none() && grace == Grace::EndOfTurn {
            self.step.notes.push(Note::FinishingTurn);
        }
        self.step.record.recovery.draining_since = Some(since);
        self.adjust_interest();
    }

    /// A turn that waits for a person or a provider, or that hangs, is not waited for.
    fn is_at_work(&self, look: Option<&Look>) -> bool {
        let record = &self.step.record;
        let shows_turn = look.is_some_and(|look| look.screen == Screen::Working);
        let asks = look.is_some_and(|look| matches!(look.screen, Screen::Menu(_)));
        // A look that is not steady yet may be of a turn that a message has only just begun.
        let is_beginning = look.is_none_or(|look| !look.is_steady)
            && record.outbox.first().is_some_and(|it| matches!(it.progress, Progress::Entered(_)));
        match record.activity {
            Activity::Working => !asks,
            Activity::Idle | Activity::Starting => shows_turn || is_beginning,
            _ => false,
        }
    }
}

//! What an agent is doing, by all that is known of it.

use alloc::string::String;

use super::{Situation, Stepper};
use crate::{
    agent::{Activity, DeadlineKind, Look, Manner, Note, Screen, Stage, Trouble},
    base::time::Timestamp,
};

impl Stepper<'_> {
    pub(super) fn judge_activity(&mut self, look: Option<&Look>) {
        let Some((activity, cause)) = self.activity(look) else { return };
        if (self.step.record.activity, activity) == (Activity::Working, Activity::Idle) {
            self.note_end_of_turn(look);
        }
        let (now, record) = (self.now(), &mut self.step.record);
        if activity == record.activity {
            return;
        }
        if let Some(cause) = cause.as_ref().filter(|_| record.stage == Stage::Running) {
            self.step.notes.push(Note::Troubled(activity, cause.clone()));
        }
        (record.activity, record.since, record.cause) = (activity, now, cause);
    }

    /// The activity with its cause, or `None` while a look is awaited that can be believed.
    fn activity(&mut self, look: Option<&Look>) -> Option<(Activity, Option<String>)> {
        let record = &self.step.record;
        let plain = match (&record.stage, look) {
            (Stage::Failed(cause), _) => return Some((Activity::Failing, Some(cause.clone()))),
            _ if record.open_question().is_some() && self.situation.is_alive => Activity::Asking,
            (stage, _) if stage.is_starting() => Activity::Starting,
            _ if self.manner == Manner::Plain || !self.situation.is_alive => Activity::Unknown,
            (_, Some(look)) if look.is_frozen => {
                return Some((Activity::Stuck, Some("its process has been stopped".into())));
            }
            // A question that has its answer is over, as far as a person is concerned.
            _ if record.question.is_some() => Activity::Working,
            (_, Some(look)) if look.is_steady => return Some(self.activity_in(look)),
            (_, Some(look)) if matches!(record.activity, Activity::Starting | Activity::Asking) => {
                return Some(self.activity_in(look));
            }
            (_, Some(_) | None) => return None,
        };
        Some((plain, None))
    }

    /// Where the screen and the transcript disagree about a turn, the screen is the more recent.
    fn activity_in(&mut self, look: &Look) -> (Activity, Option<String>) {
        let transcript = look.transcript.as_ref();
        let is_in_turn = match look.screen {
            Screen::Working | Screen::Menu(_) => true,
            Screen::Prompt(_) => false,
            Screen::Unknown | Screen::Missing => match transcript.filter(|it| it.heard > 0) {
                Some(transcript) => transcript.is_in_turn,
                None => return (Activity::Unknown, None),
            },
        };
        let recorded = transcript.and_then(|it| it.trouble.as_ref()).filter(|_| !is_in_turn);
        match recorded.or(look.trouble.as_ref()) {
            Some(Trouble::Limited(cause)) => (Activity::Limited, Some(cause.clone())),
            Some(Trouble::Failing(cause)) => (Activity::Failing, Some(cause.clone())),
            None if !is_in_turn => (Activity::Idle, None),
            None if self.is_stuck_since(look.progressed_at) => {
                (Activity::Stuck, Some("its turn makes no progress".into()))
            }
            None => (Activity::Working, None),
        }
    }

    pub(super) fn is_stuck_since(&mut self, progressed_at: Timestamp) -> bool {
        let Situation { template, config, .. } = *self.situation;
        let idle_timeout = template.idle_timeout.filter(|timeout| !timeout.is_zero());
        let stuck_after = config.oversight().limits_of(&template.id).stuck_after;
        let limit = idle_timeout.into_iter().chain(stuck_after).min();
        limit.is_some_and(|limit| self.has_passed(DeadlineKind::Stuck, progressed_at, limit))
    }
}

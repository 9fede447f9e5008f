//! What one agent can tell of its provider: that it refuses, or that it serves again.

use super::{Leave, Stepper, Verdict};
use crate::{
    agent::{Activity, DeadlineKind, Look, Refusal, Screen, Transcript, Trouble},
    base::limits::{GIVING_WAY, REFUSAL_DELAY, SHARED_REFUSALS},
};

impl Stepper<'_> {
    pub(super) fn judge_provider(&mut self, look: &Look) {
        if self.situation.leave != Leave::ByTicket {
            self.step.memory.giving_way_since = None;
        }
        let (record, replies) = (&self.step.record, replies(look));
        let trouble = match (record.activity, record.cause.clone()) {
            _ if record.stage.is_failed() => return,
            (Activity::Limited, Some(cause)) => Trouble::Limited(cause),
            (Activity::Failing, Some(cause)) => Trouble::Failing(cause),
            _ => {
                let recovery = &mut self.step.record.recovery;
                recovery.is_refused = false;
                if replies > 0 && recovery.doubted_after.is_some_and(|before| before != replies) {
                    self.note_served();
                }
                return;
            }
        };
        let is_news = !record.recovery.is_refused && !record.recovery.is_singled_out;
        let Some(refusal) = trouble.refusal().filter(|_| is_news) else {
            return;
        };
        // A program that is still trying again by itself has mostly met only a hiccup.
        if look.screen == Screen::Working
            && !self.has_passed(DeadlineKind::Refusal, record.since, REFUSAL_DELAY)
        {
            return;
        }
        let recovery = &mut self.step.record.recovery;
        if recovery.doubted_after != Some(replies) {
            recovery.refusals = 0;
        }
        recovery.refusals = recovery.refusals.saturating_add(1);
        recovery.doubted_after = Some(replies);
        let is_repeated = refusal == Refusal::Down && recovery.refusals > SHARED_REFUSALS;
        if is_repeated && self.situation.is_provider_serving {
            recovery.is_singled_out = true;
            return;
        }
        recovery.is_refused = true;
        self.step.verdict = Some(Verdict::Refused(refusal, trouble.text().into(), look.resets_at));
    }

    /// Takes in that a turn has ended without an error.
    pub(super) fn note_end_of_turn(&mut self, look: Option<&Look>) {
        let recovery = &mut self.step.record.recovery;
        if recovery.is_interrupted {
            return;
        }
        recovery.has_hung = false;
        // Without a transcript, this is the only sign that the provider has answered.
        if recovery.doubted_after.is_some() && look.and_then(speaking).is_none() {
            self.note_served();
        }
    }

    fn note_served(&mut self) {
        let recovery = &mut self.step.record.recovery;
        (recovery.doubted_after, recovery.refusals, recovery.is_singled_out) = (None, 0, false);
        self.step.verdict = Some(Verdict::Served);
    }

    /// Whether it leaves a ticket to others for now. The fault may lie in its own conversation, so
    /// the more often it has been refused, the longer it does.
    pub(super) fn gives_way(&mut self) -> bool {
        let repeats = self.step.record.recovery.refusals.saturating_sub(1);
        if repeats == 0 || self.situation.leave != Leave::ByTicket {
            return false;
        }
        let now = self.now();
        let since = *self.step.memory.giving_way_since.get_or_insert(now);
        !self.has_passed(DeadlineKind::Retry, since, GIVING_WAY.saturating_mul(repeats.into()))
    }

    /// From now on, the next answer that it gets shows that its provider serves.
    pub(super) fn become_probe(&mut self, look: Option<&Look>) {
        self.step.record.recovery.doubted_after = Some(look.map_or(0, replies));
    }
}

pub(super) fn shows_refusal(look: &Look) -> bool {
    let recorded = look.transcript.as_ref().and_then(|transcript| transcript.trouble.as_ref());
    recorded.or(look.trouble.as_ref()).is_some_and(|trouble| trouble.refusal().is_some())
}

fn speaking(look: &Look) -> Option<&Transcript> {
    look.transcript.as_ref().filter(|transcript| transcript.heard > 0)
}

fn replies(look: &Look) -> u32 {
    speaking(look).map_or(0, |transcript| transcript.replies)
}

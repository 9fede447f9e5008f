//! Ends a turn that hangs or has no budget: with the interrupt key, and failing that with a stop.

use alloc::{format, string::String};

use super::{Leave, Stepper};
use crate::{
    agent::{Activity, DeadlineKind, Input, Keystroke, Look, Manner, Note, Screen, Stage},
    base::{
        limits::{INTERRUPT_GAP, INTERRUPT_LIMIT},
        time::Timestamp,
    },
    session::records::bead::StopReason,
};

impl Stepper<'_> {
    pub(super) fn end_unwanted_turn(&mut self, look: &Look) {
        let activity = self.step.record.activity;
        let is_in_turn = match look.screen {
            Screen::Working => true,
            Screen::Menu(_) => false,
            Screen::Prompt(_) => activity == Activity::Stuck,
            Screen::Unknown | Screen::Missing => {
                matches!(activity, Activity::Working | Activity::Stuck)
            }
        };
        if !is_in_turn || self.step.record.stage.is_failed() {
            if look.is_steady {
                self.step.memory.interrupting_since = None;
                self.step.memory.interrupted_at = None;
            }
            return;
        }
        let (why, stop) = match &self.situation.leave {
            Leave::Barred(why) => (why.clone(), StopReason::RestartRequest),
            _ if self.step.memory.interrupting_since.is_some() || self.hangs(look) => {
                (String::from("its turn makes no progress"), StopReason::Stalled)
            }
            _ => return,
        };
        let since = match self.step.memory.interrupting_since {
            Some(since) => since,
            None if stop == StopReason::Stalled && self.step.record.recovery.has_hung => {
                return self.end_run(stop, format!("{why} again"));
            }
            None => self.begin_interrupt(stop == StopReason::Stalled, why.clone()),
        };
        if self.has_passed(DeadlineKind::Interrupt, since, INTERRUPT_LIMIT) {
            self.end_run(stop, format!("{why}, and it cannot be interrupted"));
        } else {
            self.press_interrupt_key(look);
        }
    }

    /// A process that has been stopped is stuck at once, but gets as long as any other to go on.
    fn hangs(&mut self, look: &Look) -> bool {
        let record = &self.step.record;
        if record.activity != Activity::Stuck || record.stage != Stage::Running {
            return false;
        }
        let since = if look.is_frozen { record.since } else { look.progressed_at };
        self.is_stuck_since(since) && !self.is_in_use(look)
    }

    fn begin_interrupt(&mut self, has_hung: bool, why: String) -> Timestamp {
        let recovery = &mut self.step.record.recovery;
        recovery.is_interrupted = true;
        recovery.has_hung |= has_hung;
        self.step.notes.push(Note::Interrupted(why));
        *self.step.memory.interrupting_since.insert(self.situation.clock.now())
    }

    fn press_interrupt_key(&mut self, look: &Look) {
        let can_press = self.manner == Manner::Strict && look.screen == Screen::Working;
        if !can_press || look.is_frozen || !self.is_free() {
            return;
        }
        let pressed_at = self.step.memory.interrupted_at;
        if pressed_at.is_none_or(|at| self.has_passed(DeadlineKind::Input, at, INTERRUPT_GAP)) {
            self.step.memory.interrupted_at = Some(self.now());
            self.act(look, Input::Press(Keystroke::Escape));
        }
    }

    fn end_run(&mut self, reason: StopReason, why: String) {
        self.step.notes.push(Note::Ended(why));
        self.step.stop = Some(reason);
    }
}

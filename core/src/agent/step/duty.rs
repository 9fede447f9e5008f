//! Keeps an agent at its work: tells it to go on, reminds it of its item, and in the end gives up.

use alloc::{format, string::String};

use super::{Duty, Leave, Stepper};
use crate::{
    agent::{
        Activity, DeadlineKind, Look, Manner, Message, Note, Progress, Purpose, Reminded, Screen,
        Stage, look::letters,
    },
    base::{
        limits::{LONG_TYPING_PAUSE, MAX_REMINDERS},
        names::WorkId,
        phrase::word,
    },
};

const GO_ON: &str = "Your last turn was cut short. Go on from where you were.";

impl Stepper<'_> {
    pub(super) fn keep_at_work(&mut self, look: &Look) {
        self.forget_other_items();
        let Stepper { step, situation, .. } = &*self;
        let record = &step.record;
        let is_resting = match record.activity {
            Activity::Idle | Activity::Limited | Activity::Failing => {
                look.screen != Screen::Working
            }
            // A message for a screen that no rule knows is never typed, but it is reported.
            Activity::Unknown => self.manner == Manner::Strict,
            _ => false,
        };
        // A refusal is acted on only once it is stored, and with it the outage.
        if !is_resting
            || record.stage != Stage::Running
            || !record.outbox.is_empty()
            || step.verdict.is_some()
            || !matches!(situation.leave, Leave::Free | Leave::ByTicket)
        {
            return;
        }
        if record.recovery.is_refused || record.recovery.is_interrupted {
            if !self.gives_way() {
                self.tell_to_go_on(look);
            }
        } else if let Some(duty) = &situation.duty {
            self.remind(duty, look);
        }
    }

    /// Drops what is about an item that is no longer its duty.
    fn forget_other_items(&mut self) {
        let (record, duty) = (&mut self.step.record, self.situation.duty.as_ref());
        let reminded = record.recovery.reminded.as_ref();
        let current = duty.map(|duty| (&duty.item, duty.is_begun));
        if reminded.is_some_and(|it| Some((&it.item, it.is_begun)) != current) {
            record.recovery.reminded = None;
            record.outbox.retain(|it| it.purpose != Purpose::Unfinished || it.is_under_way());
        }
    }

    fn tell_to_go_on(&mut self, look: &Look) {
        let mut message = self.go_on();
        if let Some(text) = handed_back(look) {
            message.text = text.into();
            message.progress = Progress::Pasted(self.now());
            if let Some(transcript) = &look.transcript {
                message.heard_before = transcript.heard;
                message.counted_in.clone_from(&transcript.key);
            }
        }
        self.queue(message, Note::ToldToGoOn, look);
    }

    /// The message for an agent whose turn was cut short.
    pub(super) fn go_on(&self) -> Message {
        let begun = self.situation.duty.as_ref().filter(|duty| duty.is_begun);
        let yours = begun.map(|duty| format!(" {} is still yours.", duty.item));
        Message::new(Purpose::GoOn, format!("{GO_ON}{}", yours.unwrap_or_default()))
    }

    fn remind(&mut self, duty: &Duty, look: &Look) {
        let record = &self.step.record;
        let reminded = record.recovery.reminded.clone();
        let count = reminded.as_ref().map_or(0, |reminded| reminded.count);
        let is_last = count >= MAX_REMINDERS;
        if record.recovery.neglected().is_some() || !(duty.is_begun || is_last) {
            return;
        }
        let since = reminded.map_or(record.since, |reminded| reminded.at.max(record.since));
        let doublings = if is_last { 0 } else { count };
        let gap = self.situation.config.oversight().reminder_gap.saturating_mul(1 << doublings);
        let is_attended = look
            .touched_at
            .is_some_and(|at| !self.has_passed(DeadlineKind::Person, at, LONG_TYPING_PAUSE));
        if is_attended || !self.has_passed(DeadlineKind::Reminder, since, gap) {
            return;
        }
        match &mut self.step.record.recovery.reminded {
            Some(reminded) if is_last => {
                let said = look.transcript.as_ref().and_then(|it| it.said.as_deref());
                (reminded.is_reported, reminded.said) = (true, said.map(String::from));
            }
            Some(_) | None => {
                let message = Message::new(Purpose::Unfinished, unfinished(&duty.item));
                self.queue(message, Note::Reminded(duty.item.clone()), look);
                self.count_reminder();
            }
        }
    }

    fn queue(&mut self, message: Message, note: Note, look: &Look) {
        self.take_ticket_if_needed(look);
        self.step.record.outbox.push(message);
        self.step.notes.push(note);
    }

    pub(super) fn take_ticket_if_needed(&mut self, look: &Look) {
        if self.situation.leave == Leave::ByTicket {
            self.step.takes_ticket = true;
            self.become_probe(Some(look));
        }
    }

    pub(super) fn count_reminder(&mut self) {
        let (Some(duty), at) = (&self.situation.duty, self.now()) else { return };
        let (item, is_begun) = (duty.item.clone(), duty.is_begun);
        let first = Reminded { item, is_begun, count: 0, at, is_reported: false, said: None };
        let reminded = self.step.record.recovery.reminded.get_or_insert(first);
        if reminded.count < MAX_REMINDERS {
            (reminded.count, reminded.at) = (reminded.count + 1, at);
        }
    }

    /// Takes in that a message has been heard, and so has begun a turn.
    pub(super) fn note_heard(&mut self, purpose: &Purpose) {
        let (now, record) = (self.now(), &mut self.step.record);
        record.recovery.is_interrupted = false;
        // The turn may be refused before it is ever seen. Its error is then news all the same.
        if record.recovery.is_refused {
            record.recovery.is_refused = false;
            (record.activity, record.since, record.cause) = (Activity::Working, now, None);
        }
        match purpose {
            Purpose::Nudge(_) => record.recovery.reminded = None,
            Purpose::Reminder => self.count_reminder(),
            Purpose::Prompt | Purpose::Greeting | Purpose::GoOn | Purpose::Unfinished => {}
        }
    }
}

fn unfinished(item: &WorkId) -> String {
    let id = word(item.as_str());
    format!(
        "{item} is still yours, and unfinished. Go on with it. If it is done, run: gc work close \
         {id}. If you cannot do it, say why."
    )
}

/// The message that stands at the prompt again. Claude Code puts one back there if it is
/// interrupted before the model has answered.
fn handed_back(look: &Look) -> Option<&str> {
    let Screen::Prompt(draft) = &look.screen else { return None };
    let last = look.transcript.as_ref()?.latest.last()?;
    (!draft.is_empty() && letters(last).ends_with(&letters(draft))).then_some(draft)
}

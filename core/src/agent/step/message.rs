//! Messages: when one may be typed, and when it counts as delivered.
//!
//! A strict program gets a message in three steps. It is pasted into an idle and empty prompt,
//! Enter is pressed once the prompt is seen to hold just that, and it is delivered when the
//! transcript has it. Any other program is sent text and Enter together.

use alloc::{format, string::String};

use super::{Leave, Stepper, refusal::shows_refusal};
use crate::{
    agent::{
        DeadlineKind, Hindrance, Input, Keystroke, Look, Manner, Message, Outcome, Progress,
        Purpose, Screen, Stage, look::letters,
    },
    base::limits::{HINDRANCE_DELAY, INPUT_LIMIT, RECEIPT_LIMIT, STILLNESS},
    session::runtime::{Delivery, Typing},
};

/// Why nothing can be typed now.
enum Holdup {
    /// Its screen has not been seen yet, or has just changed.
    Unsettled,
    /// It lasts, and is this.
    Lasting(String),
}

impl Stepper<'_> {
    pub(super) fn deliver(&mut self, look: Option<&Look>) {
        if let Some(received) = self.step.record.received.clone() {
            self.report(&Purpose::Nudge(received), &Delivery::Done);
        }
        let holdup = match (look, &self.step.record.stage) {
            _ if !self.situation.is_alive => Some(lasting("it is not seen to run")),
            (Some(look), Stage::Prompting | Stage::Running) => self.deliver_next(look),
            (None, Stage::Prompting | Stage::Running) if self.has_message() => {
                Some(Holdup::Unsettled)
            }
            (None, Stage::Prompting | Stage::Running) => None,
            _ => Some(lasting("it is still starting")),
        };
        let why = self.why_held_up(holdup);
        self.step.is_obstructed = why.is_some();
        if let Some(look) = look.filter(|look| look.is_steady || why.is_some()) {
            self.track_hindrance(look, why.is_some());
        }
        if let Some(why) = why {
            for typing in core::mem::take(&mut self.step.memory.typings) {
                self.step.reports.extend(typing.report(Delivery::Deferred(why.clone())));
            }
        }
    }

    fn has_message(&self) -> bool {
        !self.step.record.outbox.is_empty() || !self.step.memory.typings.is_empty()
    }

    /// The words for a holdup that lasts. A screen that stays unsettled for long becomes one.
    fn why_held_up(&mut self, holdup: Option<Holdup>) -> Option<String> {
        let earlier = self.step.memory.unsettled_since.take();
        match holdup? {
            Holdup::Lasting(why) => Some(why),
            Holdup::Unsettled => {
                let since = *self.step.memory.unsettled_since.insert(earlier.unwrap_or(self.now()));
                let has_lasted = self.has_passed(DeadlineKind::Steadiness, since, INPUT_LIMIT);
                has_lasted.then(|| "its screen does not come to rest".into())
            }
        }
    }

    /// Takes back the step of a message whose paste or Enter did not happen, or may not have.
    pub(super) fn note_message_input(&mut self, input: &Input, outcome: &Outcome) {
        let outbox = &mut self.step.record.outbox;
        let Some(message) = outbox.first_mut().filter(|_| self.step.record.question.is_none())
        else {
            return;
        };
        match (input, message.progress, outcome) {
            (Input::Press(Keystroke::Enter), Progress::Entered(_), Outcome::Done) => {
                self.step.memory.has_entered = true;
            }
            (Input::Press(Keystroke::Enter), Progress::Entered(at), _) => {
                message.progress = Progress::Pasted(at);
            }
            // The session model offers its own messages again, if it still wants them typed.
            (Input::Paste(_), Progress::Pasted(_), Outcome::Stale) => match message.purpose {
                Purpose::Nudge(_) | Purpose::Reminder => drop(outbox.remove(0)),
                Purpose::Prompt | Purpose::Greeting | Purpose::GoOn | Purpose::Unfinished => {
                    message.progress = Progress::Waiting;
                }
            },
            _ => {}
        }
    }

    /// Takes the first message one step further, or says what is in its way.
    fn deliver_next(&mut self, look: &Look) -> Option<Holdup> {
        let stored = self.step.record.outbox.first().cloned();
        if stored.as_ref().is_some_and(|message| self.is_received(message, look)) {
            self.finish_message(&Delivery::Done);
            return self.deliver_next(look);
        }
        let wanted = self.step.memory.typings.first();
        let message = stored
            .or_else(|| wanted.map(|typing| Message::new(purpose(typing), typing.text.clone())))?;
        if !self.is_free() {
            return None;
        }
        if let Some(holdup) = self.holdup(&message, look) {
            return Some(holdup);
        }
        if message.purpose == Purpose::Reminder && !message.is_under_way() {
            self.take_ticket_if_needed(look);
        }
        if self.manner == Manner::Strict {
            self.type_at_prompt(message, look);
        } else {
            self.act(look, Input::Send(message.text));
        }
        None
    }

    fn holdup(&mut self, message: &Message, look: &Look) -> Option<Holdup> {
        let terminal = &self.situation.template.process.terminal;
        let is_new_reminder = message.purpose == Purpose::Reminder && !message.is_under_way();
        match &self.situation.leave {
            Leave::Barred(why) => return Some(lasting(why)),
            Leave::Waiting(why) if is_new_reminder => return Some(lasting(why)),
            Leave::Waiting(_) | Leave::ByTicket | Leave::Free => {}
        }
        // The outage that this refusal begins may not be stored yet.
        if is_new_reminder && shows_refusal(look) {
            return Some(lasting("its provider has refused its last request"));
        }
        if let Some(why) = &look.out_of_reach {
            return Some(lasting(why));
        }
        if look.is_missing {
            let names = terminal.process_names.join(", ");
            return Some(lasting(format!("none of its `process_names` ({names}) runs")));
        }
        if look.screen == Screen::Missing {
            return None;
        }
        if self.is_in_use(look) {
            return Some(lasting("someone is using its terminal"));
        }
        if !look.is_steady && self.manner != Manner::Plain {
            return Some(Holdup::Unsettled);
        }
        let is_strict = self.manner == Manner::Strict;
        let why = match &look.screen {
            Screen::Menu(_) => "it is asking a question; `gc session answer` answers it".into(),
            _ if is_strict && look.is_frozen => "its process has been stopped".into(),
            // Hints can be wrong, so they never hold back a first message.
            _ if !is_strict && matches!(message.purpose, Purpose::Prompt | Purpose::Greeting) => {
                return None;
            }
            Screen::Prompt(draft) if !draft.is_empty() && !message.is_draft(draft) => {
                "text has been left at its prompt".into()
            }
            Screen::Prompt(_) | Screen::Missing => return None,
            Screen::Working if is_strict => "it is busy".into(),
            Screen::Unknown if is_strict => "no rule knows its screen".into(),
            _ if self.manner == Manner::Plain => return None,
            _ if self.is_still() => return None,
            Screen::Working => "it is busy".into(),
            Screen::Unknown => format!("it shows no `{}`", terminal.ready_prompt.as_ref()?),
        };
        Some(Holdup::Lasting(why))
    }

    /// Agents animate their screens while they work, so one that is silent for long does not work.
    fn is_still(&mut self) -> bool {
        let output_at = self.situation.output_at;
        output_at.is_some_and(|at| self.has_passed(DeadlineKind::Stuck, at, STILLNESS))
    }

    /// The screen is a steady prompt, which is empty or holds this message.
    fn type_at_prompt(&mut self, mut message: Message, look: &Look) {
        let holds_message = matches!(&look.screen, Screen::Prompt(draft) if !draft.is_empty());
        let is_due = match message.progress {
            Progress::Waiting => true,
            Progress::Pasted(_) if holds_message => true,
            Progress::Entered(at) if holds_message => {
                self.has_passed(DeadlineKind::Input, at, INPUT_LIMIT)
            }
            Progress::Pasted(at) => self.has_passed(DeadlineKind::Input, at, RECEIPT_LIMIT),
            Progress::Entered(at) | Progress::Passed(at) => {
                self.has_passed(DeadlineKind::Receipt, at, RECEIPT_LIMIT)
            }
        };
        if !is_due {
            return;
        }
        let input = if holds_message {
            self.step.memory.has_entered = false;
            message.progress = Progress::Entered(self.now());
            Input::Press(Keystroke::Enter)
        } else if message.progress == Progress::Waiting || message.purpose == Purpose::Prompt {
            if let Some(transcript) = &look.transcript {
                (message.heard_before, message.counted_in) =
                    (transcript.heard, transcript.key.clone());
            }
            message.progress = Progress::Pasted(self.now());
            Input::Paste(message.text.clone())
        } else {
            // The session model counts the attempts, and decides whether there is another.
            let lost = Delivery::Failed("it was typed, and its agent did not take it".into());
            return self.finish_message(&lost);
        };
        match self.step.record.outbox.first_mut() {
            Some(stored) => *stored = message,
            None => self.step.record.outbox.push(message),
        }
        self.act(look, input);
    }

    /// The transcript is the receipt. The screen counts only where the transcript cannot speak.
    fn is_received(&mut self, message: &Message, look: &Look) -> bool {
        let transcript = look.transcript.as_ref();
        let speaking = transcript.filter(|transcript| transcript.heard > 0);
        let is_recorded = speaking.is_some_and(|transcript| {
            let is_same = transcript.key == message.counted_in;
            transcript.has_heard(&message.text, if is_same { message.heard_before } else { 0 })
        });
        let has_left_prompt = look.is_steady
            && match &look.screen {
                Screen::Prompt(draft) => draft.is_empty(),
                // A turn hides the prompt, and an agent that is at work may begin one by itself. So
                // only the first message of a start is taken to have begun the turn that follows it.
                Screen::Working => {
                    self.step.memory.has_entered && message.purpose == Purpose::Prompt
                }
                Screen::Menu(_) | Screen::Unknown | Screen::Missing => false,
            };
        match message.progress {
            Progress::Waiting => false,
            Progress::Passed(_) => {
                speaking.is_some()
                    || self.step.memory.has_worked
                    || (transcript.is_none() && has_left_prompt)
            }
            // A person may have pressed Enter.
            Progress::Pasted(_) => is_recorded,
            Progress::Entered(_) if is_recorded => true,
            Progress::Entered(_) if !self.is_free() => false,
            // A command for the program itself is never recorded as a message, and may open a menu.
            Progress::Entered(_) if message.text.trim_start().starts_with(['/', '!']) => {
                let has_draft = matches!(&look.screen, Screen::Prompt(it) if !it.is_empty());
                has_left_prompt || (look.is_steady && self.step.memory.has_entered && !has_draft)
            }
            Progress::Entered(_) if transcript.is_none() => has_left_prompt,
            // A wrapper may have given the program a home that the transcript is not looked for in.
            // An empty prompt is then the receipt, unless a person could have emptied it.
            Progress::Entered(at) => {
                speaking.is_none()
                    && has_left_prompt
                    && (self.step.memory.has_worked || look.touched_at.is_none())
                    && self.has_passed(DeadlineKind::Receipt, at, RECEIPT_LIMIT)
            }
        }
    }

    /// Takes in how sending `text` together with Enter has ended.
    pub(super) fn note_sending(&mut self, text: &str, outcome: Outcome) {
        let delivery = match outcome {
            Outcome::Done => Delivery::Done,
            Outcome::Failed(error) => Delivery::Failed(error),
            Outcome::Stale | Outcome::SetUp(_) => return,
        };
        let wanted = self.step.memory.typings.iter().find(|typing| typing.text == text);
        match (self.step.record.outbox.first(), wanted.map(purpose)) {
            (Some(_), _) if delivery == Delivery::Done => self.finish_message(&delivery),
            (None, Some(purpose)) => {
                if delivery == Delivery::Done {
                    self.note_heard(&purpose);
                }
                self.report(&purpose, &delivery);
            }
            // A first message is sent again until its stage runs out of time.
            (Some(_), _) | (None, None) => {}
        }
    }

    fn finish_message(&mut self, delivery: &Delivery) {
        if self.step.record.outbox.is_empty() {
            return;
        }
        let message = self.step.record.outbox.remove(0);
        self.report(&message.purpose, delivery);
        if *delivery == Delivery::Done && !message.text.starts_with('/') {
            self.begin_conversation(None);
            self.note_heard(&message.purpose);
        }
        if let (Purpose::Nudge(nudge), Delivery::Done) = (message.purpose, delivery) {
            self.step.record.received = Some(nudge);
        }
        let is_greeted = self.step.record.outbox.is_empty() || self.manner == Manner::Strict;
        if self.step.record.stage == Stage::Prompting && is_greeted {
            self.finish_start();
        }
    }

    /// Tells the session model what became of a message, if it waits to hear that.
    fn report(&mut self, wanted: &Purpose, delivery: &Delivery) {
        let typings = &mut self.step.memory.typings;
        if let Some(position) = typings.iter().position(|typing| purpose(typing) == *wanted) {
            self.step.reports.extend(typings.remove(position).report(delivery.clone()));
        }
    }

    /// A draft or a strange screen needs a person, but only once it has held a message up for long.
    fn track_hindrance(&mut self, look: &Look, is_holding_up: bool) {
        let stored = self.step.record.outbox.first();
        let hindrance: Option<fn(_) -> _> = match &look.screen {
            Screen::Prompt(draft) if stored.is_some_and(|it| it.is_draft(draft)) => None,
            Screen::Prompt(draft) if !draft.is_empty() => Some(Hindrance::Draft),
            Screen::Unknown if self.manner == Manner::Strict => Some(Hindrance::UnknownScreen),
            _ => None,
        };
        let Some(hindrance) = hindrance.filter(|_| self.step.record.stage == Stage::Running) else {
            self.step.memory.hindered_since = None;
            self.step.record.hindrance = None;
            return;
        };
        if is_holding_up {
            self.step.memory.hindered_since.get_or_insert(self.situation.clock.now());
        }
        if let Some(since) = self.step.memory.hindered_since
            && !self.is_in_use(look)
            && self.has_passed(DeadlineKind::Hindrance, since, HINDRANCE_DELAY)
        {
            self.step.record.hindrance = Some(hindrance(since));
        }
    }
}

impl Message {
    pub(super) fn is_under_way(&self) -> bool {
        self.progress != Progress::Waiting
    }

    /// Whether `draft` is this message and nothing else. Programs show a long paste as a label in
    /// brackets, or show only its end.
    pub(super) fn is_draft(&self, draft: &str) -> bool {
        /// No program shortens a text of one line that has fewer letters than this.
        const SHORT: usize = 100;
        let (draft, text) = (letters(draft), letters(&self.text));
        let is_long = text.len() >= SHORT || self.text.contains('\n');
        let is_label = draft.starts_with("[Pasted") && draft.find(']') == Some(draft.len() - 1);
        matches!(self.progress, Progress::Pasted(_) | Progress::Entered(_))
            && !draft.is_empty()
            && (draft == text || (is_long && (is_label || text.ends_with(&draft))))
    }
}

fn purpose(typing: &Typing) -> Purpose {
    typing.receipt.as_ref().map_or(Purpose::Reminder, |it| Purpose::Nudge(it.nudge.clone()))
}

fn lasting(why: impl Into<String>) -> Holdup {
    Holdup::Lasting(why.into())
}

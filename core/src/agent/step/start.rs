//! The stages of a start: dialogs until it is ready, then setup, then the prompt.

use alloc::{format, string::String};

use super::{Leave, Situation, Stepper};
use crate::{
    agent::{
        Conversation, DeadlineKind, Look, Manner, Message, Note, Order, Progress, Purpose, Screen,
        Stage, manner,
    },
    base::{limits::DIALOG_DELAY, time::Timestamp},
    session::{
        config::{PromptDelivery, RuntimeKind},
        runtime::{Report, Stop},
    },
};

impl Stepper<'_> {
    pub(super) fn follow_start(&mut self, look: Option<&Look>) {
        if !self.situation.is_alive {
            return;
        }
        // The time that a person takes over a question, or that a budget is spent, is not held against the start.
        let is_attended = look.is_some_and(|look| look.touched_at.is_some());
        let is_held = self.step.record.open_question().is_some()
            || matches!(self.situation.leave, Leave::Barred(_))
            || (is_attended && self.manner == Manner::Strict);
        if self.step.record.stage == Stage::Opening {
            self.await_ready(look, is_held);
        }
        if self.step.record.stage == Stage::SettingUp && self.is_free() {
            self.give(Order::SetUp(self.opening()));
        }
        if self.step.record.stage == Stage::Prompting {
            self.await_prompt(is_held);
        }
        if let Stage::Failed(cause) = &self.step.record.stage
            && self.is_free()
        {
            let bead = self.situation.bead;
            // To the session model this is a start that failed, however long the program lived.
            self.step.reports.push(Report::Started(bead.tag(), Err(cause.clone())));
            let grace = self.situation.config.settings().shutdown_timeout;
            self.give(Order::Stop(Stop {
                tag: bead.tag(),
                name: bead.session_name.clone(),
                grace,
            }));
        }
    }

    fn await_ready(&mut self, look: Option<&Look>, is_held: bool) {
        if self.manner == Manner::Plain || look.is_some_and(|look| self.is_ready(look)) {
            self.enter(Stage::SettingUp);
        } else if self.is_out_of_time(is_held) {
            match (self.manner, look) {
                (Manner::Strict, Some(look)) if look.is_missing => {
                    self.fail("none of its `process_names` came to run".into());
                }
                (Manner::Strict, _) => self.fail(format!(
                    "it showed no prompt within `startup_timeout`; if it does run, \
                     `gc screen` helps to write a rule for `{}`",
                    self.situation.template.process.providers.first().map_or("", String::as_str)
                )),
                // Hints can be wrong, so such a program gets the benefit of the doubt.
                (Manner::Plain | Manner::Lenient, _) => self.enter(Stage::SettingUp),
            }
        }
    }

    fn is_ready(&mut self, look: &Look) -> bool {
        let terminal = &self.situation.template.process.terminal;
        if look.is_missing || matches!(look.screen, Screen::Menu(_)) {
            self.step.memory.stage_began.get_or_insert(self.situation.clock.now());
            return false;
        }
        let takes_input = look.is_steady && matches!(look.screen, Screen::Prompt(_));
        if self.manner == Manner::Strict {
            let has_heard = look.transcript.as_ref().is_some_and(|it| it.heard > 0);
            return takes_input
                || look.screen == Screen::Working
                || (has_heard && !self.step.record.is_resumed);
        }
        let has_screen = look.screen != Screen::Missing;
        let is_pod = self.situation.config.settings().runtime == RuntimeKind::K8s;
        if terminal.ready_prompt.is_some() && !is_pod {
            return takes_input || !has_screen || look.screen == Screen::Working;
        }
        let delay = match is_pod || (has_screen && terminal.has_dialogs) {
            true => terminal.ready_delay.max(DIALOG_DELAY),
            false => terminal.ready_delay,
        };
        let began = self.stage_began();
        self.has_passed(DeadlineKind::Ready, began, delay)
    }

    /// Queues what a run is told first. A program that takes its prompt as an argument has it already.
    pub(super) fn begin_prompting(&mut self, prompt: Option<String>) {
        if self.step.record.stage != Stage::SettingUp {
            return;
        }
        let template = self.situation.template;
        let mut greeting = template.nudge.clone();
        // A program that has been resumed waits at its prompt, whatever it was in the middle of.
        let can_resume = self.manner == Manner::Strict
            || (self.manner == Manner::Lenient && template.process.resume.style.is_some());
        let is_owner = self.situation.duty.as_ref().is_some_and(|duty| duty.is_begun);
        if prompt.is_none() && can_resume && is_owner {
            self.step.record.outbox.push(self.go_on());
            self.step.notes.push(Note::ToldToGoOn);
        }
        if self.step.record.is_resumed && self.situation.leave != Leave::Free {
            self.become_probe(self.situation.look);
        }
        if let Some(prompt) = prompt {
            if manner::delivery(&template.process) == PromptDelivery::Typed {
                let text = match greeting.take() {
                    Some(greeting) => format!("{}\n\n---\n\n{greeting}", prompt.trim_end()),
                    None => prompt,
                };
                self.step.record.outbox.push(Message::new(Purpose::Prompt, text));
            } else if self.manner == Manner::Strict {
                let progress = Progress::Passed(self.now());
                let message = Message { progress, ..Message::new(Purpose::Prompt, prompt) };
                self.step.record.outbox.push(message);
            }
        }
        self.step.record.outbox.extend(greeting.map(|text| Message::new(Purpose::Greeting, text)));
        self.enter(Stage::Prompting);
    }

    fn await_prompt(&mut self, is_held: bool) {
        match self.step.record.outbox.first().map(|message| message.purpose.clone()) {
            Some(Purpose::Prompt) => {
                if self.is_out_of_time(is_held) {
                    self.fail("it did not take its prompt within `startup_timeout`".into());
                }
            }
            // A strict program may be busy with its prompt for long, and is greeted afterwards.
            Some(_) if self.manner != Manner::Strict && !self.is_out_of_time(is_held) => {}
            Some(_) | None => self.finish_start(),
        }
    }

    pub(super) fn finish_start(&mut self) {
        self.enter(Stage::Running);
        if self.manner != Manner::Strict {
            self.begin_conversation(None);
        }
    }

    /// A conversation has begun once the program has recorded it, or has been seen at work.
    pub(super) fn note_conversation(&mut self, look: &Look) {
        self.step.memory.has_worked |= look.screen == Screen::Working;
        let transcript = look.transcript.as_ref().filter(|transcript| transcript.heard > 0);
        let is_at_work = look.screen == Screen::Working
            && look.is_steady
            && self.step.record.stage == Stage::Running;
        match transcript.and_then(|transcript| transcript.key.clone()) {
            Some(key) => self.begin_conversation(Some(key)),
            None if is_at_work => self.begin_conversation(None),
            None => {}
        }
    }

    /// `key` is what the program calls the conversation, if it has said so.
    pub(super) fn begin_conversation(&mut self, key: Option<String>) {
        let Situation { bead, template, .. } = *self.situation;
        let is_known = self.step.record.conversation.is_some();
        let key = match key {
            Some(key) => key,
            None if is_known || manner::chooses_its_key(&template.process) => return,
            None => self.opening().key.clone(),
        };
        let since = bead.conversation.unwrap_or(bead.epoch);
        self.step.record.conversation = Some(Conversation { since, key });
    }

    pub(super) fn fail(&mut self, cause: String) {
        self.step.notes.push(Note::StartFailed(cause.clone()));
        self.step.record.outbox.clear();
        self.step.record.question = None;
        self.enter(Stage::Failed(cause));
    }

    fn enter(&mut self, stage: Stage) {
        self.step.record.stage = stage;
        self.step.memory.stage_began = None;
    }

    fn stage_began(&mut self) -> Timestamp {
        *self.step.memory.stage_began.get_or_insert(self.situation.clock.now())
    }

    /// A stage gets three quarters of the lease, so that the cause of a failure is known in time.
    fn is_out_of_time(&mut self, is_held: bool) -> bool {
        if is_held {
            self.step.memory.stage_began = None;
            return false;
        }
        let (began, settings) = (self.stage_began(), self.situation.config.settings());
        self.has_passed(DeadlineKind::Stage, began, settings.startup_timeout / 4 * 3)
    }
}

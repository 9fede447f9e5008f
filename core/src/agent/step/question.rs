//! Menus: which are the config's to answer, and how an answer gets to the terminal.

use super::Stepper;
use crate::{
    agent::{
        Answer, DeadlineKind, Input, Keystroke, Look, Manner, Menu, Note, Outcome, Question,
        Screen, Stage, Topic, manner,
    },
    base::limits::{ANSWER_LIMIT, INPUT_LIMIT},
};

impl Stepper<'_> {
    pub(super) fn follow_question(&mut self, look: &Look) {
        if matches!(self.step.record.stage, Stage::Failed(_)) {
            return;
        }
        let menu = match &look.screen {
            Screen::Menu(menu) => Some(menu),
            _ => None,
        };
        if let Some(question) = self.step.record.question.clone() {
            let is_shown = menu.is_some_and(|menu| question.is_on(menu, look));
            // A frame that is half drawn matches no rule, and says nothing of the question.
            let is_passing = !look.is_steady && look.screen == Screen::Unknown;
            match question.answer {
                _ if is_passing => return,
                // Whether the key was pressed at all is about to be heard.
                Some(Answer::Entered(..)) if !self.is_free() => return,
                Some(Answer::Entered(..)) if !is_shown => {
                    self.close_question(Some(question.number))
                }
                _ if !is_shown => self.close_question(None),
                // The key was lost, or this is another question in the same words. Either way it
                // is asked anew, so that no answer is ever entered twice.
                Some(Answer::Entered(_, at))
                    if self.has_passed(DeadlineKind::Input, at, INPUT_LIMIT) =>
                {
                    self.close_question(None);
                }
                Some(Answer::Chosen(_)) if self.is_answer_overdue() => {
                    self.step.memory.has_given_up = true;
                    self.close_question(None);
                }
                Some(_) | None => {}
            }
        }
        let Some(menu) = menu.filter(|_| look.is_steady) else { return };
        if self.step.record.question.is_none() {
            self.open_question(menu, look);
        }
        if let Some(Question { answer: Some(Answer::Chosen(wanted)), .. }) =
            self.step.record.question
            && self.is_free()
            && !look.is_frozen
        {
            self.work_menu(menu, wanted, look);
        }
    }

    /// A menu may ignore the arrow keys, or show no selection. Its question is then asked anew.
    fn is_answer_overdue(&mut self) -> bool {
        let now = self.now();
        let since = *self.step.memory.answering_since.get_or_insert(now);
        self.has_passed(DeadlineKind::Answer, since, ANSWER_LIMIT)
    }

    /// Takes back the step of an answer whose key was not pressed after all.
    pub(super) fn note_answer_input(&mut self, input: &Input, outcome: &Outcome) {
        let Some(question) = &mut self.step.record.question else { return };
        match (input, question.answer, outcome) {
            (Input::Press(Keystroke::Enter), Some(Answer::Entered(option, _)), Outcome::Stale) => {
                question.answer = Some(Answer::Chosen(option));
            }
            // It may have been pressed or not, so it is neither repeated nor counted.
            (Input::Press(Keystroke::Enter), Some(Answer::Entered(..)), Outcome::Failed(_)) => {
                self.close_question(None);
            }
            (_, _, Outcome::Stale) => self.step.memory.moved_from = None,
            _ => {}
        }
    }

    fn open_question(&mut self, menu: &Menu, look: &Look) {
        let decided = self.decided_option(menu, look);
        let option = decided.and_then(|position| menu.options.get(position));
        self.step.notes.push(match option {
            Some(option) => Note::DialogAnswered(option.clone()),
            None => Note::Asked(menu.text.clone()),
        });
        let record = &mut self.step.record;
        record.questions = record.questions.saturating_add(1);
        record.question = Some(Question {
            number: record.questions,
            text: menu.text.clone(),
            options: menu.options.clone(),
            results: look.scene().results,
            answer: decided.map(Answer::Chosen),
        });
    }

    fn close_question(&mut self, answered: Option<u32>) {
        self.step.record.question = None;
        self.step.record.answered = answered.or(self.step.record.answered);
        (self.step.memory.moved_from, self.step.memory.answering_since) = (None, None);
    }

    /// The option that the config has already decided on. Every other menu is a person's.
    fn decided_option(&self, menu: &Menu, look: &Look) -> Option<usize> {
        let dialog = menu.dialog?;
        let expects_dialogs =
            self.manner == Manner::Strict || self.situation.template.process.terminal.has_dialogs;
        // Once an agent is at work, a menu in the words of a dialog may be its request for permission.
        let has_heard = look.transcript.as_ref().is_some_and(|transcript| transcript.heard > 0);
        let is_at_work = self.step.memory.has_worked || (has_heard && !self.step.record.is_resumed);
        // Codex shows its prompt before its trust dialog, and on a busy machine for long enough to
        // count as ready. An agent that has no conversation yet is therefore still opening.
        let record = &self.step.record;
        let is_opening =
            !is_at_work && (record.stage.is_starting() || record.conversation.is_none());
        let is_decided = match dialog.topic {
            _ if self.step.memory.has_given_up => false,
            Topic::Trust => is_opening && !look.is_abroad,
            Topic::Key => is_opening,
            Topic::Bypass => manner::asks_for_bypass(&self.launch()),
            // A program may offer another mode as late as after its first turn.
            Topic::Mode => manner::asks_for_mode(&self.launch()),
        };
        (expects_dialogs && is_decided).then_some(dialog.option)
    }

    /// Presses one key. Enter is pressed only where the wanted option is seen to be selected.
    fn work_menu(&mut self, menu: &Menu, wanted: usize, look: &Look) {
        if let Some((scene, at)) = self.step.memory.moved_from.clone()
            && scene == look.scene()
            && !self.has_passed(DeadlineKind::Input, at, INPUT_LIMIT)
        {
            return;
        }
        let Some(key) = menu.key_toward(wanted) else { return };
        let now = self.now();
        match &mut self.step.record.question {
            Some(question) if key == Keystroke::Enter => {
                question.answer = Some(Answer::Entered(wanted, now));
            }
            Some(_) | None => self.step.memory.moved_from = Some((look.scene(), now)),
        }
        self.act(look, Input::Press(key));
    }
}

impl Question {
    fn is_on(&self, menu: &Menu, look: &Look) -> bool {
        self.text == menu.text
            && self.options == menu.options
            && self.results == look.scene().results
    }
}

//! A coding agent as the model has it. Its fields are the truth, of which a look shows only a part.

use std::collections::VecDeque;

use gc_core::agent::{Decided, Input, Keystroke, Look, Menu, Screen, Topic, Transcript, Trouble};

/// One run of an agent's program.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Puppet {
    /// The key of its conversation.
    pub key: String,
    /// What it shows.
    pub mode: Mode,
    /// The dialogs that it has yet to open before it is ready.
    pub dialogs: VecDeque<Dialog>,
    /// The prompt on its command line, until it takes that up.
    pub argument: Option<String>,
    /// What stands at its prompt.
    pub draft: String,
    /// The input that it has been given and has yet to read.
    pub unread: VecDeque<Input>,
    /// The messages of its conversation that have reached the model.
    pub heard: Vec<String>,
    /// How many of those its transcript has.
    pub recorded: usize,
    /// How many requests for permission have been answered.
    pub results: u32,
    /// How many answers the model has given in its conversation.
    pub replies: u32,
    /// The error that has ended its last turn.
    pub trouble: Option<Trouble>,
    /// Whether it ignores the interrupt key.
    pub is_deaf: bool,
}

/// What a puppet shows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Mode {
    /// It is starting, and throws input away.
    Loading,
    /// This dialog, with the option at this position selected.
    Asking(Dialog, usize),
    /// Its prompt.
    Idle,
    /// A turn under way.
    Working,
    /// A screen that no rule knows.
    Strange,
    /// It has exited.
    Gone,
}

/// A menu with the options No and Yes, or for a permission, Yes and No. It opens on the first, so a
/// stray Enter does the worst that it can.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Dialog {
    /// Whether to trust the directory. No ends the program.
    Trust,
    /// Whether to run without permission checks. No ends the program.
    Mode,
    /// An offer of the program's own, which no config decides.
    Offer,
    /// Whether to run a command. Each such request has the same words.
    Permission,
}

impl Puppet {
    /// Takes the next step of its start.
    pub fn load(&mut self) {
        self.mode = self.dialogs.pop_front().map_or(Mode::Idle, |dialog| Mode::Asking(dialog, 0));
        if self.mode == Mode::Idle
            && let Some(prompt) = self.argument.take()
        {
            self.hear(prompt);
        }
    }

    /// Reads one input. Gives the dialog that this closes, with the option that it takes.
    pub fn read(&mut self) -> Option<(Dialog, usize)> {
        match (self.unread.pop_front()?, self.mode) {
            (Input::Press(Keystroke::Enter) | Input::Send(_), Mode::Asking(dialog, selected)) => {
                self.choose(dialog, selected);
                return Some((dialog, selected));
            }
            (Input::Press(key), Mode::Asking(dialog, _)) => {
                self.mode = Mode::Asking(dialog, usize::from(key == Keystroke::Down));
            }
            (Input::Press(Keystroke::Escape), Mode::Working) if !self.is_deaf => {
                self.mode = Mode::Idle
            }
            (Input::Paste(text), Mode::Idle | Mode::Working) => self.draft += &text,
            (Input::Send(text), Mode::Idle | Mode::Working) => {
                self.draft += &text;
                self.submit();
            }
            (Input::Press(Keystroke::Enter), Mode::Idle | Mode::Working) => self.submit(),
            _ => {}
        }
        None
    }

    /// Closes `dialog` with the option at position `selected`.
    pub fn choose(&mut self, dialog: Dialog, selected: usize) {
        self.mode = match (dialog, selected) {
            (Dialog::Trust | Dialog::Mode, 0) => Mode::Gone,
            (Dialog::Trust | Dialog::Mode, _) => Mode::Loading,
            (Dialog::Offer, _) => Mode::Idle,
            (Dialog::Permission, _) => {
                self.results += 1;
                Mode::Working
            }
        };
    }

    fn submit(&mut self) {
        if !self.draft.is_empty() {
            let message = std::mem::take(&mut self.draft);
            self.hear(message);
        }
    }

    fn hear(&mut self, message: String) {
        self.heard.push(message);
        (self.mode, self.trouble) = (Mode::Working, None);
    }

    /// Ends its turn with an error of its provider.
    pub fn fail(&mut self, trouble: Trouble) {
        (self.mode, self.trouble) = (Mode::Idle, Some(trouble));
    }

    /// Does all that it does without its model: starts, reads its input and writes its transcript.
    pub fn catch_up(&mut self) {
        while self.mode == Mode::Loading {
            self.load();
        }
        while !self.unread.is_empty() {
            self.read();
        }
        self.recorded = self.heard.len();
    }

    /// What an adapter would see of it now.
    pub fn look(&self, has_transcript: bool) -> Look {
        let mut look = Look::default();
        look.is_steady = true;
        look.screen = match self.mode {
            Mode::Loading | Mode::Strange | Mode::Gone => Screen::Unknown,
            Mode::Asking(dialog, selected) => Screen::Menu(dialog.menu(selected)),
            Mode::Idle => Screen::Prompt(self.draft.clone()),
            Mode::Working => Screen::Working,
        };
        let recorded = &self.heard[..self.recorded];
        let mut transcript = Transcript::default();
        transcript.key = recorded.first().map(|_| self.key.clone());
        transcript.heard = recorded.len().try_into().unwrap_or(u32::MAX);
        transcript.latest = recorded.iter().map(|message| message.as_str().into()).collect();
        (transcript.results, transcript.replies) = (self.results, self.replies);
        transcript.trouble.clone_from(&self.trouble);
        // It never says that a turn has ended, as a real one does not after an interruption.
        transcript.is_in_turn = !recorded.is_empty();
        look.transcript = has_transcript.then_some(transcript);
        look
    }
}

impl Dialog {
    fn menu(self, selected: usize) -> Menu {
        let mut menu = Menu::default();
        let options = if self == Self::Permission { ["Yes", "No"] } else { ["No", "Yes"] };
        (menu.text, menu.options) = (format!("{self:?}?"), options.map(String::from).into());
        menu.selected = Some(selected);
        menu.dialog = match self {
            Self::Trust => Some(Decided::new(Topic::Trust, 1)),
            Self::Mode => Some(Decided::new(Topic::Bypass, 1)),
            Self::Offer | Self::Permission => None,
        };
        menu
    }
}

//! What an adapter saw of one agent. A look holds facts, and no decision.

use alloc::{string::String, sync::Arc, vec::Vec};
use core::cmp::Ordering;

use serde::{Deserialize, Serialize};

use super::Keystroke;
use crate::base::time::Timestamp;

/// One look at an agent.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Look {
    /// What its screen shows.
    pub screen: Screen,
    /// Whether it has shown that for a while. One look alone may fall between two frames.
    pub is_steady: bool,
    /// The error that its screen shows for the latest turn.
    pub trouble: Option<Trouble>,
    /// Its own record of the conversation. There is none if its program keeps none that can be read.
    pub transcript: Option<Transcript>,
    /// When the limit that it has met is over, if it has been told.
    pub resets_at: Option<Timestamp>,
    /// When its screen or transcript last gained something. A spinner does not count.
    pub progressed_at: Timestamp,
    /// When a person last pressed a key in its terminal, if one is attached.
    pub touched_at: Option<Timestamp>,
    /// Whether that person is reading its history.
    pub is_scrolled: bool,
    /// Whether none of the processes that are named as the agent's runs.
    pub is_missing: bool,
    /// Whether a signal has stopped its process.
    pub is_frozen: bool,
    /// Whether it works outside the directories of the city and its rigs.
    pub is_abroad: bool,
    /// Why its terminal cannot be reached, if its runtime says so.
    pub out_of_reach: Option<String>,
}

/// What a screen shows, by the first rule that matches it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Screen {
    /// No rule matches, or the screen could not be read.
    #[default]
    Unknown,
    /// The runtime has no terminal, or none that shows a prompt to those who look.
    Missing,
    /// The program takes input, and this has been typed so far.
    Prompt(String),
    /// A turn is under way.
    Working,
    /// The program waits for a choice.
    Menu(Menu),
}

/// A choice that a program waits for.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Menu {
    /// What it asks.
    pub text: String,
    /// The options, without their numbers.
    pub options: Vec<String>,
    /// The position of the option that Enter would take, if that can be seen.
    pub selected: Option<usize>,
    /// Whether the options stand side by side.
    pub is_row: bool,
    /// What the menu is about, if a rule knows it as a start-up dialog.
    pub dialog: Option<Decided>,
}

impl Menu {
    /// The next key on the way to the option at position `wanted`, if the selection can be seen.
    pub fn key_toward(&self, wanted: usize) -> Option<Keystroke> {
        Some(match (wanted.cmp(&self.selected?), self.is_row) {
            (Ordering::Less, false) => Keystroke::Up,
            (Ordering::Less, true) => Keystroke::Left,
            (Ordering::Greater, false) => Keystroke::Down,
            (Ordering::Greater, true) => Keystroke::Right,
            (Ordering::Equal, _) => Keystroke::Enter,
        })
    }
}

/// The option of a start-up dialog that agrees with the config.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Decided {
    /// What the dialog is about.
    pub topic: Topic,
    /// The option's position.
    pub option: usize,
}

impl Decided {
    /// The option at this position, in a dialog about `topic`.
    pub fn new(topic: Topic, option: usize) -> Self {
        Self { topic, option }
    }
}

/// What a start-up dialog is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Topic {
    /// Whether to trust the working directory.
    Trust,
    /// Whether to use the key in the environment.
    Key,
    /// Whether it is really to run without permission checks.
    Bypass,
    /// Whether to change to another permission mode.
    Mode,
}

/// An error of an agent's provider, in the program's own words.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Trouble {
    /// A usage or rate limit.
    Limited(String),
    /// Any other.
    Failing(String),
}

/// What an agent's own record says of its conversation.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Transcript {
    /// What the program calls the conversation, once it has recorded one.
    pub key: Option<String>,
    /// The file that holds it.
    pub path: Option<String>,
    /// How many answers the model has given.
    pub replies: u32,
    /// How the last thing that it said ends.
    pub said: Option<Arc<str>>,
    /// How many messages it has been given.
    pub heard: u32,
    /// The last few of those, oldest first.
    pub latest: Vec<Arc<str>>,
    /// How many tool calls have ended.
    pub results: u32,
    /// Whether a turn has begun and has not ended.
    pub is_in_turn: bool,
    /// The error that ended the latest turn.
    pub trouble: Option<Trouble>,
}

impl Transcript {
    /// Whether one of the messages after the first `earlier` holds `text`.
    pub(super) fn has_heard(&self, text: &str, earlier: u32) -> bool {
        let recent = usize::try_from(self.heard.saturating_sub(earlier)).unwrap_or(usize::MAX);
        self.latest.iter().rev().take(recent).any(|heard| holds(heard, text))
    }
}

/// What a terminal must show for a key to mean what it is meant to.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Scene {
    /// The screen.
    pub screen: Screen,
    /// How many tool calls have ended. This tells a question from a later one in the same words.
    pub results: u32,
}

impl Look {
    /// The part of it that an order is meant for.
    pub fn scene(&self) -> Scene {
        let results = self.transcript.as_ref().map_or(0, |transcript| transcript.results);
        Scene { screen: self.screen.clone(), results }
    }
}

/// The letters of a text that survive a terminal, which wraps lines, draws boxes around them and
/// spells out controls.
pub(super) fn letters(text: &str) -> String {
    let mut letters = String::with_capacity(text.len());
    for letter in text.replace("\r\n", "\n").chars() {
        if letter.is_control() && !matches!(letter, '\n' | '\t') {
            letters.extend(letter.escape_default());
        } else if !letter.is_whitespace() && !('\u{2500}'..='\u{259f}').contains(&letter) {
            letters.push(letter);
        }
    }
    letters
}

/// Programs wrap a message in tags of their own, so it need only be contained.
fn holds(heard: &str, text: &str) -> bool {
    letters(heard).contains(&letters(text))
}

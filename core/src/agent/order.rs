//! What the agent controller asks of an adapter, and what it hears back.

use alloc::{string::String, sync::Arc};

use serde::{Deserialize, Serialize};

use super::{Look, Opening, Scene};
use crate::{
    base::names::SessionName,
    session::{records::tag::Tag, runtime::Stop},
};

/// Something to do to one run.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Order {
    /// Start its runtime, and no more. The answer is the session model's `Report::Started`.
    Spawn(Arc<Opening>),
    /// From now on, look at it with this interest. There is no answer, other than looks.
    Watch(Arc<Opening>, Interest),
    /// Run its setup commands and render its prompt. The answer is [`Outcome::SetUp`].
    SetUp(Arc<Opening>),
    /// Use its terminal. The answer is [`Outcome::Done`], `Stale` or `Failed`.
    Act(Act),
    /// End it, since its start has failed. The answer is [`Outcome::Done`] or `Failed`.
    Stop(Stop),
}

impl Order {
    /// The run that it concerns.
    pub fn tag(&self) -> &Tag {
        match self {
            Self::Spawn(opening) | Self::Watch(opening, _) | Self::SetUp(opening) => {
                &opening.launch.tag
            }
            Self::Act(act) => &act.tag,
            Self::Stop(stop) => &stop.tag,
        }
    }
}

/// How closely a run is looked at.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Interest {
    /// Not at all.
    #[default]
    None,
    /// For its activity. Where a look is costly, it may be taken seldom.
    Passing,
    /// Something waits to be typed.
    Keen,
}

/// Input for a terminal, which may be given only while that shows the scene.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Act {
    /// The run.
    pub tag: Tag,
    /// Its name.
    pub name: SessionName,
    /// What it must show.
    pub scene: Scene,
    /// What it is given.
    pub input: Input,
}

impl Act {
    /// Whether `look` shows what it is meant for. An interrupt is meant for the whole turn, however
    /// many tool calls end meanwhile.
    pub fn fits(&self, look: &Look) -> bool {
        match self.input {
            Input::Press(Keystroke::Escape) => look.screen == self.scene.screen,
            _ => look.scene() == self.scene,
        }
    }
}

/// What a terminal can be given.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Input {
    /// This text, without Enter.
    Paste(String),
    /// This text, and then Enter.
    Send(String),
    /// One key.
    Press(Keystroke),
}

spelled_enum! {
    /// The keys that are ever pressed.
    #[non_exhaustive]
    pub enum Keystroke {
        /// The up arrow.
        Up = "Up",
        /// The down arrow.
        Down = "Down",
        /// The left arrow.
        Left = "Left",
        /// The right arrow.
        Right = "Right",
        /// Enter.
        Enter = "Enter",
        /// Escape, which interrupts a turn.
        Escape = "Escape",
    }
}

/// How an [`Order`] ended.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Outcome {
    /// The setup commands have run, and this is the prompt of a new conversation.
    SetUp(Option<String>),
    /// It was carried out.
    Done,
    /// The terminal showed another scene, or had input that was still unread. Nothing was typed.
    Stale,
    /// It failed, for this reason.
    Failed(String),
}

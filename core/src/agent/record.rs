//! What the store keeps about the agent of one session.

use alloc::{format, string::String, vec::Vec};
use core::fmt;

use serde::{Deserialize, Serialize};

use super::Recovery;
use crate::{
    base::{
        names::{BeadId, NudgeId, WorkId},
        time::Timestamp,
    },
    session::records::bead::Bead,
};

/// The agent of one session: its latest run, and the conversation that outlasts that.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct AgentRecord {
    /// The session.
    pub bead: BeadId,
    /// The run that the other fields speak of.
    pub epoch: u32,
    /// How far its start has come.
    pub stage: Stage,
    /// Whether it took up a conversation that an earlier run began.
    pub is_resumed: bool,
    /// What it is doing.
    pub activity: Activity,
    /// Since when.
    pub since: Timestamp,
    /// Why, if it is limited, failing or stuck.
    pub cause: Option<String>,
    /// The menu on its screen.
    pub question: Option<Question>,
    /// How many questions the session has had, in all of its runs.
    pub questions: u32,
    /// The number of the last question that was answered.
    pub answered: Option<u32>,
    /// What is to be typed, in order. Only the first message is ever under way.
    pub outbox: Vec<Message>,
    /// The last nudge that it received, so that a new controller does not type that again.
    pub received: Option<NudgeId>,
    /// What has long kept a message from it, and only a person can clear.
    pub hindrance: Option<Hindrance>,
    /// Its conversation, once that has begun.
    pub conversation: Option<Conversation>,
    /// How far it has been got going again after a halt.
    #[serde(default, skip_serializing_if = "Recovery::is_blank")]
    pub recovery: Recovery,
}

impl AgentRecord {
    /// Whether it speaks of the run that `bead` has now.
    pub fn is_current(&self, bead: &Bead) -> bool {
        bead.run.is_some() && bead.epoch == self.epoch && self.stage != Stage::Ended
    }

    /// The question that waits for a person.
    pub fn open_question(&self) -> Option<&Question> {
        self.question.as_ref().filter(|question| question.answer.is_none())
    }

    /// What is left of it once its run is over.
    #[must_use]
    pub fn ended(&self) -> Self {
        Self {
            stage: Stage::Ended,
            activity: Activity::Unknown,
            cause: None,
            question: None,
            outbox: Vec::new(),
            hindrance: None,
            recovery: Recovery::default(),
            ..self.clone()
        }
    }
}

/// How far a start has come. The stages follow one another in this order.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Stage {
    /// The runtime has been spawned. Its dialogs are answered until it is ready.
    Opening,
    /// Its setup commands run.
    SettingUp,
    /// Its prompt is on the way.
    Prompting,
    /// It has received its prompt.
    Running,
    /// It did not get that far, for this reason, and is being stopped.
    Failed(String),
    /// The run is over.
    Ended,
}

impl Stage {
    pub(crate) fn is_failed(&self) -> bool {
        matches!(self, Self::Failed(_))
    }

    /// Whether the start is still under way.
    pub fn is_starting(&self) -> bool {
        matches!(self, Self::Opening | Self::SettingUp | Self::Prompting)
    }
}

spelled_enum! {
    /// What an agent is doing.
    #[non_exhaustive]
    pub enum Activity {
        /// It has yet to receive its prompt.
        Starting = "starting",
        /// A turn is under way.
        Working = "working",
        /// It waits at its prompt.
        Idle = "idle",
        /// It waits for a person to answer a question.
        Asking = "asking",
        /// Its provider has refused for a usage or rate limit.
        Limited = "limited",
        /// Its provider has failed in another way.
        Failing = "failing",
        /// Its turn makes no progress, or its process has been stopped.
        Stuck = "stuck",
        /// Nothing tells.
        Unknown = "unknown",
    }
}

/// A menu that an agent has shown.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Question {
    /// Which of its session's questions this is, from 1.
    pub number: u32,
    /// What it asks.
    pub text: String,
    /// What can be answered.
    pub options: Vec<String>,
    /// How many tool calls had ended when it was asked.
    pub results: u32,
    /// The answer, once there is one.
    pub answer: Option<Answer>,
}

impl Question {
    /// Its ID, such as `gc-7-q2`.
    pub fn id(&self, bead: &BeadId) -> String {
        format!("{bead}-q{}", self.number)
    }
}

/// The answer to a question, on its way to the terminal.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Answer {
    /// The option at this position is to be taken.
    Chosen(usize),
    /// Enter was about to be pressed on that option at this time. Unless that is known not to have
    /// happened, it is never pressed for this question again.
    Entered(usize, Timestamp),
}

/// Text for an agent's prompt.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Message {
    /// Why it is sent.
    pub purpose: Purpose,
    /// The text.
    pub text: String,
    /// How far it has come.
    pub progress: Progress,
    /// How many messages the transcript had before this one was typed.
    pub heard_before: u32,
    /// The conversation that those were counted in.
    pub counted_in: Option<String>,
}

impl Message {
    pub(super) fn new(purpose: Purpose, text: String) -> Self {
        Self { purpose, text, progress: Progress::Waiting, heard_before: 0, counted_in: None }
    }
}

/// Why a message is sent.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Purpose {
    /// It is the first of a conversation.
    Prompt,
    /// It is the config's `nudge`, with which each run opens.
    Greeting,
    /// It is this nudge.
    Nudge(NudgeId),
    /// It tells of waiting work.
    Reminder,
    /// It tells an agent whose turn was cut short to go on.
    GoOn,
    /// It reminds an owner whose turn has ended of the item that it has begun.
    Unfinished,
}

/// How far a message has come. Each step is stored before it is taken.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Progress {
    /// It waits for an idle and empty prompt.
    Waiting,
    /// It was on the command line, and has been awaited since this time.
    Passed(Timestamp),
    /// It was pasted at this time.
    Pasted(Timestamp),
    /// Enter was pressed at this time.
    Entered(Timestamp),
}

/// What keeps messages from an agent.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Hindrance {
    /// Text has been left at its prompt since this time.
    Draft(Timestamp),
    /// No rule has known its screen since this time.
    UnknownScreen(Timestamp),
}

/// A conversation that has begun, and so can be resumed.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Conversation {
    /// The epoch under which the session model knows it.
    pub since: u32,
    /// What its program calls it.
    pub key: String,
}

/// What the journal says of an agent. Turns come and go too often to be worth a line.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Note {
    /// It asks a person this.
    Asked(String),
    /// A person has chosen this option.
    Answered(String),
    /// This option of a start-up dialog is what the config says.
    DialogAnswered(String),
    /// It has become limited, failing or stuck, for this reason.
    Troubled(Activity, String),
    /// Its start has failed, for this reason.
    StartFailed(String),
    /// It is told to go on.
    ToldToGoOn,
    /// It is reminded that this item is unfinished.
    Reminded(WorkId),
    /// Its turn is interrupted, for this reason.
    Interrupted(String),
    /// Its run is ended, for this reason.
    Ended(String),
    /// Its stop waits for the end of its turn.
    FinishingTurn,
}

impl Note {
    /// Whether it tells of something that a person should look into.
    pub fn needs_a_person(&self) -> bool {
        matches!(self, Self::Asked(_) | Self::Troubled(..) | Self::StartFailed(_))
    }
}

impl fmt::Display for Note {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Asked(text) => write!(f, "asks: {text}"),
            Self::Answered(option) => write!(f, "answered by an operator: {option}"),
            Self::DialogAnswered(option) => write!(f, "start-up dialog answered: {option}"),
            Self::Troubled(activity, cause) => write!(f, "{activity}: {cause}"),
            Self::StartFailed(cause) => write!(f, "its start is given up: {cause}"),
            Self::ToldToGoOn => f.write_str("told to go on"),
            Self::Reminded(item) => write!(f, "reminded that {item} is unfinished"),
            Self::Interrupted(why) => write!(f, "interrupted: {why}"),
            Self::Ended(why) => write!(f, "its run is ended: {why}"),
            Self::FinishingTurn => f.write_str("its stop waits for the end of its turn"),
        }
    }
}

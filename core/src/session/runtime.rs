//! What `core` asks of runtimes, and what it is told about them.

use alloc::{boxed::Box, collections::BTreeMap, format, string::String, vec::Vec};
use core::time::Duration;

use serde::{Deserialize, Serialize};

pub use super::records::tag::Tag;
use super::records::tag::conversation_key;
use crate::{
    base::{
        names::{AgentId, Alias, NudgeId, SessionName},
        time::Timestamp,
    },
    session::{
        config::{Config, Pods, Process, Rig, RuntimeKind, Template, Terminal},
        records::bead::{Bead, Origin},
    },
};

/// Everything that the city's runtimes were seen to be, at one time.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Observation {
    /// A complete listing: a tag that it lacks is proven gone. Any order will do, and tag order is
    /// the quickest to match.
    Listed(Vec<Sighting>),
    /// No listing could be made, for this reason. Nothing is started, stopped or drained on that.
    Unknown(String),
}

/// One runtime in a listing.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Sighting {
    /// The start that it came from.
    pub tag: Tag,
    /// The name that it runs under.
    pub name: SessionName,
    /// Whether it lives.
    pub condition: Condition,
}

/// What is known of one runtime.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Condition {
    /// It runs.
    Alive {
        /// When it last showed output, if it has.
        last_activity: Option<Timestamp>,
        /// Whether a terminal is attached.
        attached: bool,
    },
    /// It holds its name and can be stopped, but does not run yet, like a pod that has no node.
    Starting,
    /// It has ended. Its remains are listed until it is stopped by tag.
    Exited(Exit),
    /// It may or may not run.
    Unknown,
}

/// How a runtime ended.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Exit {
    /// Its exit status, with 128 added to a signal's number; `None` if that was not seen.
    pub status: Option<i32>,
    /// The last lines of its output.
    pub output: String,
}

/// An order to end one runtime and clear its remains.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Stop {
    /// The runtime to end. One with another tag is left alone, even under the same name.
    pub tag: Tag,
    /// The name that it was seen under.
    pub name: SessionName,
    /// The gap between asking it to end and killing it.
    pub grace: Duration,
}

/// An order to start one runtime. Its epoch and lease are already committed.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Launch {
    /// What to tag it with.
    pub tag: Tag,
    /// The name to run it under.
    pub name: SessionName,
    /// Its bead's alias.
    pub alias: Option<Alias>,
    /// Its bead's agent config.
    pub template: AgentId,
    /// Its bead's origin.
    pub origin: Origin,
    /// The epoch at which its conversation began: its own, if the conversation is new.
    pub conversation: u32,
    /// When its bead was created.
    pub created_at: Timestamp,
    /// What to run.
    pub process: Process,
    /// Its bead's own values for the process's options.
    pub options: BTreeMap<String, String>,
    /// What to type in once it is ready.
    pub nudge: Option<String>,
    /// The rig to run it in.
    pub rig: Option<Rig>,
    /// The name of the city.
    pub city_name: String,
    /// What runs it.
    pub runtime: RuntimeKind,
    /// What its pod is like, if it is to have one.
    pub pods: Option<Pods>,
    /// The limit on each `pre_start` or `session_setup` command.
    pub setup_timeout: Duration,
    /// The length of its lease.
    pub startup_timeout: Duration,
}

impl Launch {
    /// What `bead`'s current epoch is, or was, launched with.
    pub fn new(bead: &Bead, template: &Template, config: &Config) -> Self {
        let settings = config.settings();
        Self {
            tag: bead.tag(),
            name: bead.session_name.clone(),
            alias: bead.alias.clone(),
            template: template.id.clone(),
            origin: bead.origin.clone(),
            conversation: bead.conversation.unwrap_or(bead.epoch),
            created_at: bead.created_at,
            process: template.process.clone(),
            options: bead.options.clone(),
            nudge: template.nudge.clone(),
            rig: config.rig_of(template).cloned(),
            city_name: config.name().into(),
            runtime: settings.runtime,
            pods: settings.pods().cloned(),
            setup_timeout: settings.setup_timeout,
            startup_timeout: settings.startup_timeout,
        }
    }

    /// Whether it continues a conversation that an earlier run began.
    pub fn resumes(&self) -> bool {
        self.conversation != self.tag.epoch
    }

    /// The key under which the provider keeps its conversation.
    pub fn conversation_key(&self) -> String {
        conversation_key(&self.tag.bead, self.created_at, self.conversation)
    }

    /// The variables by which a session knows what it is.
    pub fn identity_env(&self) -> [(&'static str, &str); 6] {
        let alias = self.alias.as_ref().map(Alias::as_str);
        [
            ("GC_SESSION_ID", self.tag.bead.as_str()),
            ("GC_SESSION_NAME", self.name.as_str()),
            ("GC_ALIAS", alias.unwrap_or("")),
            ("GC_TEMPLATE", self.template.as_str()),
            ("GC_SESSION_ORIGIN", self.origin.as_str()),
            ("GC_AGENT", alias.unwrap_or(self.name.as_str())),
        ]
    }
}

/// An order to run one of an agent config's scripts, a `scale_check` or a `work_query`.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Script {
    /// The agent config.
    pub template: AgentId,
    /// The command line, for `sh -c`.
    pub command: String,
    /// The rig to run it in.
    pub rig: Option<Rig>,
    /// When to give it up.
    pub limit: Duration,
}

impl Script {
    pub(crate) fn new(
        config: &Config,
        template: &Template,
        command: &str,
        limit: Duration,
    ) -> Self {
        Self {
            template: template.id.clone(),
            command: command.into(),
            rig: config.rig_of(template).cloned(),
            limit,
        }
    }
}

/// An order to type a message into one runtime.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Typing {
    /// The runtime.
    pub tag: Tag,
    /// Its name.
    pub name: SessionName,
    /// The message.
    pub text: String,
    /// How to tell whether its program can take a message.
    pub terminal: Terminal,
    /// What to report the outcome under. A reminder has none, because it repeats until it is heeded.
    pub receipt: Option<Receipt>,
}

impl Typing {
    /// What its controller is to hear of this outcome, if anything.
    pub fn report(&self, delivery: Delivery) -> Option<Report> {
        match (&self.receipt, delivery) {
            (Some(receipt), delivery) => Some(Report::Typed(receipt.clone(), delivery)),
            (None, Delivery::Deferred(_)) => Some(Report::ReminderDeferred(self.tag.clone())),
            (None, Delivery::Done | Delivery::Failed(_)) => None,
        }
    }
}

/// What came of a [`Typing`].
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Delivery {
    /// The message was typed.
    Done,
    /// Nothing was typed, because the session cannot take a message now, for this reason.
    Deferred(String),
    /// Typing failed, for this reason.
    Failed(String),
}

/// One attempt to deliver one nudge.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Receipt {
    /// The nudge.
    pub nudge: NudgeId,
    /// How many attempts came before.
    pub attempt: u8,
}

/// Something to do outside the store. It may lag or fail, and must delay nothing else.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Effect {
    /// Answered by [`Report::Started`].
    Start(Box<Launch>),
    /// Answered by [`Report::Stopped`].
    Stop(Stop),
    /// Answered by [`Report::Checked`].
    Check(Script),
    /// Answered as [`Typing::report`] says.
    Type(Typing),
    /// Runs the `session_live` commands of a runtime that is up. Answered by [`Report::Refreshed`].
    Refresh(Box<Launch>),
}

/// How an [`Effect`] ended. Each error is a cause, in words.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Report {
    /// The start call for this tag has returned.
    Started(Tag, Result<(), String>),
    /// The stop call for this tag has returned.
    Stopped(Tag, Result<(), String>),
    /// This agent config's `scale_check` has printed this.
    Checked(AgentId, Result<String, String>),
    /// This delivery has been attempted.
    Typed(Receipt, Delivery),
    /// This runtime could not take a reminder.
    ReminderDeferred(Tag),
    /// This runtime's `session_live` commands have run. That one failed changes nothing.
    Refreshed(Tag),
}

impl Effect {
    /// A short name, such as `start:gc-1#2`. Its report has the same.
    pub fn label(&self) -> String {
        match self {
            Self::Start(launch) => format!("start:{}", launch.tag),
            Self::Stop(stop) => format!("stop:{}", stop.tag),
            Self::Check(script) => format!("check:{}", script.template),
            Self::Type(Typing { receipt: Some(receipt), .. }) => format!("nudge:{}", receipt.nudge),
            Self::Type(Typing { receipt: None, tag, .. }) => format!("reminder:{tag}"),
            Self::Refresh(launch) => format!("refresh:{}", launch.tag),
        }
    }
}

impl Report {
    /// The [label](Effect::label) of its effect.
    pub fn label(&self) -> String {
        match self {
            Self::Started(tag, _) => format!("start:{tag}"),
            Self::Stopped(tag, _) => format!("stop:{tag}"),
            Self::Checked(template, _) => format!("check:{template}"),
            Self::Typed(receipt, _) => format!("nudge:{}", receipt.nudge),
            Self::ReminderDeferred(tag) => format!("reminder:{tag}"),
            Self::Refreshed(tag) => format!("refresh:{tag}"),
        }
    }
}

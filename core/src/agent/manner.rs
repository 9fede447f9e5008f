//! How much is known of a session's program, and how one run of it opens.

use alloc::{string::String, vec::Vec};

use serde::{Deserialize, Serialize};

use super::{AgentRecord, Conversation};
use crate::{
    base::time::Timestamp,
    session::{
        config::{Config, Process, PromptDelivery, RuntimeKind, ScreenRule, Shows, Terminal},
        runtime::Launch,
    },
};

spelled_enum! {
    /// The programs whose screens and transcripts are known.
    #[non_exhaustive]
    pub enum Program {
        /// Claude Code.
        Claude = "claude",
        /// Codex.
        Codex = "codex",
        /// Gemini CLI.
        Gemini = "gemini",
        /// OpenCode.
        OpenCode = "opencode",
    }
}

impl Program {
    /// The program of the preset that `process` is based on.
    pub fn of(process: &Process) -> Option<Self> {
        Self::parse(process.providers.last()?)
    }

    /// Whether it names its conversations itself, and cannot be given a key.
    pub fn chooses_its_key(self) -> bool {
        matches!(self, Self::Codex | Self::OpenCode)
    }
}

/// How a program is spoken to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Manner {
    /// Nothing is known of it. It is looked at only when there is something to type.
    Plain,
    /// The config gives hints. It is typed into unless it shows a reason not to.
    Lenient,
    /// Rules know its prompt. It is typed into only there, and delivery is confirmed.
    Strict,
}

impl Manner {
    /// The manner of `process` under `config`.
    pub fn of(process: &Process, config: &Config) -> Self {
        let rules = config.screen_rules(process);
        let knows_prompt =
            Program::of(process).is_some() || rules.iter().any(|rule| rule.shows == Shows::Prompt);
        if knows_prompt && config.settings().runtime != RuntimeKind::Subprocess {
            Self::Strict
        } else if process.terminal == Terminal::default() && rules.is_empty() {
            Self::Plain
        } else {
            Self::Lenient
        }
    }
}

/// One run, with all that it takes to start it, to look at it and to type into it.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Opening {
    /// What is run. It [resumes](Launch::resumes) only a conversation that really began.
    pub launch: Launch,
    /// The key of its conversation, in place of [`Launch::conversation_key`].
    pub key: String,
    /// How it is spoken to.
    pub manner: Manner,
    /// The city's own rules for its screen.
    pub rules: Vec<ScreenRule>,
    /// When the run was decided on.
    pub started_at: Timestamp,
}

impl Opening {
    /// How `launch` opens, given the `record` of its bead.
    pub fn new(
        mut launch: Launch,
        record: Option<&AgentRecord>,
        config: &Config,
        started_at: Timestamp,
    ) -> Self {
        let known = record.and_then(|record| record.conversation.as_ref());
        let known = known.filter(|known| known.since == launch.conversation);
        if resumable(&launch, record).is_none() {
            launch.conversation = launch.tag.epoch;
        }
        Self {
            key: known.map_or_else(|| launch.conversation_key(), |known| known.key.clone()),
            started_at,
            manner: Manner::of(&launch.process, config),
            rules: config.screen_rules(&launch.process).into(),
            launch,
        }
    }
}

/// The conversation that `launch` takes up again, if it is meant to and that one began.
pub(super) fn resumable(launch: &Launch, record: Option<&AgentRecord>) -> Option<Conversation> {
    if !launch.resumes() {
        return None;
    }
    match record.filter(|record| record.epoch >= launch.conversation) {
        Some(record) => record.conversation.clone().filter(|it| it.since == launch.conversation),
        None => assumed(launch),
    }
}

/// The conversation of a run that no record speaks of, as the session model alone would have it.
pub(super) fn assumed(launch: &Launch) -> Option<Conversation> {
    let conversation = Conversation { since: launch.conversation, key: launch.conversation_key() };
    (!chooses_its_key(&launch.process)).then_some(conversation)
}

/// Whether the program of `process` names its conversations itself. A config that says how to resume
/// has taken the key into its own hands.
pub fn chooses_its_key(process: &Process) -> bool {
    process.resume.style.is_none() && Program::of(process).is_some_and(Program::chooses_its_key)
}

/// Whether anything is left to do once such a process has been spawned.
pub(crate) fn has_stages(process: &Process, nudge: Option<&String>, manner: Manner) -> bool {
    let types_prompt = process.prompt.file.is_some() && delivery(process) == PromptDelivery::Typed;
    let has_setup = !process.session_setup.is_empty() || process.setup_script.is_some();
    manner != Manner::Plain || types_prompt || has_setup || nudge.is_some()
}

/// Whether the config has chosen a permission mode other than the program's own.
pub(super) fn asks_for_mode(launch: &Launch) -> bool {
    permission_mode(launch).is_some_and(|mode| mode != "default")
        || launch.process.command.contains("--permission-mode")
        || asks_for_bypass(launch)
}

/// Whether it has chosen to do without permission checks.
pub(super) fn asks_for_bypass(launch: &Launch) -> bool {
    let flags = ["--dangerously-skip-permissions", "bypassPermissions"];
    let args = launch.process.choices(&launch.options).flat_map(|choice| &choice.args);
    let mut words = args.chain([&launch.process.command]);
    words.any(|words| flags.iter().any(|flag| words.contains(flag)))
}

fn permission_mode(launch: &Launch) -> Option<&String> {
    const OPTION: &str = "permission_mode";
    let option = launch.process.options.iter().find(|option| option.key == OPTION);
    launch.options.get(OPTION).or(option?.default.as_ref())
}

/// How a prompt reaches `process`. OpenCode loses one that is typed while it loads, and has a flag.
pub fn delivery(process: &Process) -> PromptDelivery {
    match (Program::of(process), &process.prompt.delivery) {
        (Some(Program::OpenCode), PromptDelivery::Typed) => PromptDelivery::Flag("--prompt".into()),
        (_, delivery) => delivery.clone(),
    }
}

//! What a session runs, and how to talk to that program.

use alloc::{collections::BTreeMap, format, string::String, vec::Vec};
use core::time::Duration;

use serde::{Deserialize, Serialize};

use super::Fingerprint;
use crate::base::names::Token;

/// What a runtime is launched with, as written, before variables are expanded. Paths are absolute,
/// or relative to the city. The [`Fingerprint`](super::Fingerprint) says which changes are drift.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
pub struct Process {
    /// The command line, for `sh -c`, without what options, the conversation and the prompt add.
    pub command: String,
    /// The provider's options, in the order in which their arguments are added.
    pub options: Vec<ProviderOption>,
    /// Declared environment variables.
    pub env: BTreeMap<String, String>,
    /// The working directory, if it is not the rig's or the city's.
    pub work_dir: Option<String>,
    /// Directories whose files are copied into the working directory. Later ones win.
    pub overlays: Vec<String>,
    /// Shell commands that run first. A failure fails the start.
    pub pre_start: Vec<String>,
    /// Shell commands that run once it is up. A failure is only reported.
    pub session_setup: Vec<String>,
    /// A script that runs after those.
    pub setup_script: Option<String>,
    /// Shell commands that run once it is `active`, and again when they change.
    pub session_live: Vec<LiveCommand>,
    /// The value of `{{.ConfigDir}}`.
    pub config_dir: String,
    /// The provider's name, then that of each provider that it is based on.
    pub providers: Vec<String>,
    /// What a new conversation is told first.
    pub prompt: Prompt,
    /// How a conversation is named and taken up again.
    pub resume: Resume,
    /// How to tell that the program can take input.
    pub terminal: Terminal,
}

impl Process {
    /// The name that it shares with every process that has the same program and credentials, and
    /// so is refused whenever this one is.
    pub fn account(&self) -> Token {
        /// A variable with one of these in its name may choose the key, the login or the server.
        const TELLING: [&str; 11] = [
            "_KEY", "AUTH", "_URL", "HOME", "CONFIG", "PROFILE", "PROJECT", "REGION", "BEDROCK",
            "VERTEX", "ENDPOINT",
        ];
        let command = self.command.split_whitespace().next().unwrap_or_default();
        let program = self.providers.last().map_or(command, String::as_str);
        let is_telling = |name: &str| TELLING.iter().any(|part| name.contains(part));
        let mut differences = Vec::new();
        // A wrapper may bring credentials of its own.
        if command.rsplit('/').next() != program.rsplit('/').next() {
            differences.push(command);
        }
        for (name, value) in self.env.iter().filter(|(name, _)| is_telling(name)) {
            differences.extend([name.as_str(), value]);
        }
        if differences.is_empty() {
            return program.into();
        }
        format!("{program}-{:06x}", Fingerprint::of_texts(differences).bits() >> 40).into()
    }

    /// What each option adds. A session's own value beats the agent config's, while it is still
    /// offered.
    pub fn choices<'a>(
        &'a self,
        own: &'a BTreeMap<String, String>,
    ) -> impl Iterator<Item = &'a Choice> {
        self.options.iter().filter_map(|option| {
            let mut values = own.get(&option.key).into_iter().chain(&option.default);
            values.find_map(|value| option.choices.get(value))
        })
    }
}

/// A `session_live` command. It may come from another pack than the agent config does.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct LiveCommand {
    /// The command line, for `sh -c`.
    pub command: String,
    /// The value of `{{.ConfigDir}}` in it.
    pub config_dir: String,
}

/// A setting of a provider, such as its model.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct ProviderOption {
    /// Its name.
    pub key: String,
    /// The value that the agent config chose. Without one, the provider's own settings apply.
    pub default: Option<String>,
    /// The values on offer.
    pub choices: BTreeMap<String, Choice>,
}

/// What one value of an option adds to a launch.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
pub struct Choice {
    /// Arguments.
    pub args: Vec<String>,
    /// Environment variables.
    pub env: BTreeMap<String, String>,
}

/// An agent's prompt. Its files are read at each start, so an edit needs no reload.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
pub struct Prompt {
    /// The text, or its template.
    pub file: Option<String>,
    /// The directories whose templates it can use. Later ones win.
    pub fragment_dirs: Vec<String>,
    /// The names of the templates that are appended to it.
    pub fragments: Vec<String>,
    /// The value of `{{.IssuePrefix}}`.
    pub issue_prefix: Option<String>,
    /// The value of `{{.DefaultBranch}}`, if it is not to be asked of git.
    pub default_branch: Option<String>,
    /// How it reaches the program.
    pub delivery: PromptDelivery,
}

/// How a prompt reaches a program.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PromptDelivery {
    /// It does not. The program may run `gc prime`.
    #[default]
    Withheld,
    /// As the last argument.
    Argument,
    /// As the value of this flag.
    Flag(String),
    /// It is typed in, once the program is ready.
    Typed,
}

/// How a provider is told which conversation to hold.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
pub struct Resume {
    /// The flag that gives a new conversation its key.
    pub begin_flag: Option<String>,
    /// How to continue one. Without this, every start begins anew.
    pub style: Option<ResumeStyle>,
}

/// How a command line continues the conversation of some key.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ResumeStyle {
    /// This flag and the key are appended.
    Flag(String),
    /// This word and the key follow the program's name.
    Subcommand(String),
    /// This whole command line is run in its place.
    Command(String),
}

/// What is known of a program's screen.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
pub struct Terminal {
    /// How the line starts on which it asks for input.
    pub ready_prompt: Option<String>,
    /// How long it needs to start, where its screen cannot tell.
    pub ready_delay: Duration,
    /// The names of the processes that are the agent itself.
    pub process_names: Vec<String>,
    /// Whether it may open with a dialog that needs an answer.
    pub has_dialogs: bool,
}

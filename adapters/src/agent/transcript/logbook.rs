//! Reads what an agent was told, said and did, for a person to follow.

use std::{collections::HashSet, path::Path};

use gc_core::{agent::Program, time::Timestamp, usage::Source};
use serde::Serialize;
use serde_json::Value;
use utoipa::ToSchema;

use super::{
    claude, codex, gemini,
    ledger::unreadable,
    opencode,
    rows::{self, Rows},
};

/// What kind of step of a conversation something is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, ToSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Deed {
    /// The agent was given a message.
    Heard,
    /// It said something.
    Said,
    /// It called a tool.
    Called,
    /// That gave a result.
    Got,
    /// Its provider failed it.
    Failed,
    /// Its terminal showed this. That is all there is of a program that keeps no transcript.
    Printed,
}

/// One step of a conversation.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Step {
    /// When it was, if that is recorded.
    pub at: Option<Timestamp>,
    /// Its kind.
    pub deed: Deed,
    /// Its text.
    pub text: String,
}

impl Step {
    /// What a terminal has shown.
    pub fn printed(text: String) -> Self {
        Self { at: None, deed: Deed::Printed, text }
    }
}

/// Follows one conversation.
pub struct Logbook {
    source: Source,
    rows: Rows<Steps>,
    /// How many steps have been given out.
    given: usize,
}

#[derive(Default)]
pub(super) struct Steps {
    all: Vec<Step>,
    /// The steps that are here already, by the ID of their row. Gemini CLI writes a row again when
    /// it changes.
    known: HashSet<(String, Deed, String)>,
}

impl Steps {
    pub(super) fn add(&mut self, row: &Value, deed: Deed, text: String) {
        let is_new =
            row["id"].as_str().is_none_or(|id| self.known.insert((id.into(), deed, text.clone())));
        if is_new {
            self.add_at(rows::time_of(row), deed, text);
        }
    }

    pub(super) fn add_at(&mut self, at: Option<Timestamp>, deed: Deed, text: String) {
        if !text.trim().is_empty() {
            self.all.push(Step { at, deed, text });
        }
    }
}

/// A call of a tool in one line. Of a shell's arguments, only the command is worth reading.
pub(super) fn call_in_words(tool: &Value, arguments: &Value) -> String {
    let command = ["command", "cmd"].into_iter().find_map(|key| arguments[key].as_str());
    let arguments =
        command.or(arguments.as_str()).map_or_else(|| arguments.to_string(), String::from);
    format!("{}: {arguments}", tool.as_str().unwrap_or("tool"))
}

impl Logbook {
    /// A logbook of which nothing has been read.
    pub fn new(source: Source) -> Self {
        Self { source, rows: Rows::default(), given: 0 }
    }

    /// The steps since the last call, or why the transcript cannot be read.
    pub fn read(&mut self) -> Result<Vec<Step>, String> {
        let path = Path::new(self.source.path.as_deref().ok_or("its transcript is elsewhere")?);
        let read = match self.source.program {
            Program::Claude => self.rows.catch_up(path, claude::tell),
            Program::Codex => self.rows.catch_up(path, codex::tell),
            Program::Gemini => self.rows.catch_up(path, gemini::tell),
            _ => {
                let steps = opencode::steps(path, &self.source.key).map_err(std::io::Error::other);
                steps.map(|steps| self.rows.digest = steps)
            }
        };
        read.map_err(|error| unreadable(path, error))?;
        let new = self.rows.digest.all.get(self.given..).unwrap_or_default().to_vec();
        self.given += new.len();
        Ok(new)
    }
}

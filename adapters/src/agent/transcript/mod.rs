//! Reads the record that each known program keeps of its conversation.
//!
//! These files are how a program reports what it has heard. Unlike hooks, they need nothing added
//! to its settings, are there to be read after a controller's death, and cannot be lost on the way.

mod claude;
mod codex;
mod gemini;
mod ledger;
mod logbook;
mod opencode;
mod reset;
mod rows;
#[cfg(test)]
mod tests;

use std::{
    io,
    path::{Path, PathBuf},
    time::UNIX_EPOCH,
};

use gc_core::{
    agent::{Program, Transcript, Trouble},
    time::Timestamp,
};
use serde_json::Value;

pub(super) use self::reset::on_screen as reset_on_screen;
use self::rows::Rows;
pub use self::{
    ledger::{Ledger, written_since},
    logbook::{Deed, Logbook, Step},
};

/// How many of the latest messages are kept. One is typed at a time, and a person may add some.
const KEPT_MESSAGES: usize = 8;
/// How much of an error, or of a first message, is kept.
const KEPT_LETTERS: usize = 300;

/// What is known of a run from outside, by which its transcript is found.
#[derive(Clone, Debug, Default)]
pub(super) struct Clues {
    /// The key that its conversation was given, or was last known by.
    pub(super) key: String,
    /// The title of its terminal.
    pub(super) title: String,
    /// The processes that are its agent.
    pub(super) pids: Vec<i32>,
    pub(super) work_dir: PathBuf,
    /// How its prompt begins.
    pub(super) heading: String,
    pub(super) started_at: Timestamp,
    /// A message that was entered a while ago, and should be in its transcript by now.
    pub(super) overdue: Option<String>,
}

/// Follows the transcript of one run.
pub(super) struct Follower {
    program: Program,
    /// The directory in which the program keeps its data.
    data_dir: PathBuf,
    /// What the file was looked for by, and the file.
    file: Option<(String, PathBuf)>,
    rows: Rows<Tally>,
    /// The key of a conversation that the program has been found to have changed to.
    changed_to: Option<String>,
}

/// What a transcript has said so far.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Tally {
    pub(super) transcript: Transcript,
    /// How many rows have told of the conversation. It grows while a turn makes progress.
    pub(super) rows: u64,
    /// When the limit that it has last met is over, if it has been told.
    pub(super) resets_at: Option<Timestamp>,
    /// How its first message begins.
    first: String,
}

impl Follower {
    pub(super) fn new(program: Program, data_dir: PathBuf) -> Self {
        Self { program, data_dir, file: None, rows: Rows::default(), changed_to: None }
    }

    /// Reads what has been added. There is no tally while the program has no data here at all.
    /// What cannot be read now leaves the last tally standing, and is tried at the next look.
    pub(super) fn read(&mut self, clues: &Clues) -> Option<&Tally> {
        if !self.data_dir.is_dir() {
            return None;
        }
        let _ = match self.program {
            Program::Claude => {
                let key = claude::current_key(&self.data_dir, clues);
                self.follow(claude::pattern(&key), &key, claude::add)
            }
            Program::Codex => match codex::pattern(clues) {
                Some(pattern) => self.follow(pattern, "", codex::add),
                None => Ok(()),
            },
            Program::Gemini => {
                let key = self.changed_to.as_ref().unwrap_or(&clues.key);
                let read = self.follow(gemini::pattern(key), "", gemini::add);
                if let Some((_, path)) =
                    self.file.as_ref().filter(|_| self.rows.digest.lacks(clues))
                {
                    let found = clues.only_successor(gemini::neighbours(path, clues));
                    self.changed_to =
                        found.and_then(|it| it.transcript.key).or(self.changed_to.take());
                }
                read
            }
            _ => opencode::read(&self.data_dir, clues, &mut self.rows.digest)
                .map_err(io::Error::other),
        };
        Some(&self.rows.digest)
    }

    /// Gives `add` each new row of the newest file that matches `pattern`.
    fn follow(
        &mut self,
        pattern: String,
        key: &str,
        add: fn(&mut Tally, &Value),
    ) -> io::Result<()> {
        if self.file.as_ref().is_none_or(|(known, _)| *known != pattern) {
            let Some(path) = newest(&self.data_dir, &pattern) else { return Ok(()) };
            (self.file, self.rows) = (Some((pattern, path)), Rows::default());
        }
        let Some((_, path)) = self.file.clone() else { return Ok(()) };
        self.rows.catch_up(&path, add).inspect_err(|_| self.file = None)?;
        let transcript = &mut self.rows.digest.transcript;
        transcript.path = path.to_str().map(String::from);
        if !key.is_empty() {
            transcript.key = Some(key.into());
        }
        Ok(())
    }
}

fn newest(dir: &Path, pattern: &str) -> Option<PathBuf> {
    matching(dir, pattern).max_by_key(|path| modified(path))
}

fn matching(dir: &Path, pattern: &str) -> impl Iterator<Item = PathBuf> + use<> {
    let pattern = dir.to_str().map(|dir| format!("{}/{pattern}", glob::Pattern::escape(dir)));
    pattern.and_then(|pattern| glob::glob(&pattern).ok()).into_iter().flatten().flatten()
}

fn modified(path: &Path) -> Option<Timestamp> {
    let age = path.metadata().ok()?.modified().ok()?.duration_since(UNIX_EPOCH).ok()?;
    Some(Timestamp(0).after(age))
}

impl Clues {
    /// After a command such as `/clear`, a program goes on in a conversation whose key it does not
    /// tell. That is the one among `others` that has the overdue message and no session's prompt. If
    /// several fit, none is taken: the wrong one would later be resumed.
    fn only_successor(&self, others: Vec<Tally>) -> Option<Tally> {
        let city = self.heading.split_inclusive("] ").next().unwrap_or_default();
        let fits = |other: &Tally| !other.lacks(self) && !other.first.starts_with(city);
        let mut fitting = others.into_iter().filter(fits);
        fitting.next().filter(|_| self.overdue.is_some() && fitting.next().is_none())
    }
}

impl Tally {
    /// Whether a message is overdue, and is not here.
    fn lacks(&self, clues: &Clues) -> bool {
        let is_here =
            |text: &String| self.transcript.latest.iter().any(|it| it.contains(text.trim()));
        clues.overdue.as_ref().is_some_and(|text| !is_here(text))
    }

    fn hear(&mut self, text: &str) {
        let transcript = &mut self.transcript;
        if transcript.heard == 0 {
            self.first = text.chars().take(KEPT_LETTERS).collect();
        }
        transcript.heard = transcript.heard.saturating_add(1);
        transcript.latest.push(text.into());
        transcript.latest.drain(..transcript.latest.len().saturating_sub(KEPT_MESSAGES));
        self.go_on();
    }

    fn add_result(&mut self) {
        self.transcript.results = self.transcript.results.saturating_add(1);
        self.go_on();
    }

    /// Notes an answer of the model.
    fn add_reply(&mut self) {
        self.transcript.replies = self.transcript.replies.saturating_add(1);
        self.resets_at = None;
    }

    /// Keeps the end of what the model has said, since that is where a question would stand.
    fn note_said(&mut self, text: &str) {
        let text = text.trim();
        let start = text.char_indices().nth_back(KEPT_LETTERS - 1).map_or(0, |(start, _)| start);
        if !text.is_empty() {
            self.transcript.said = Some(text[start..].into());
        }
    }

    fn go_on(&mut self) {
        (self.transcript.is_in_turn, self.transcript.trouble) = (true, None);
        self.rows += 1;
    }

    fn end_turn(&mut self) {
        self.transcript.is_in_turn = false;
    }

    /// Notes the error that has ended a turn, as `row` has it.
    fn fail(&mut self, message: &str, is_limit: bool, row: &Value) {
        let told =
            rows::time_of(row).filter(|_| is_limit).and_then(|at| reset::named_in(message, at));
        self.resets_at = self.resets_at.filter(|_| is_limit).or(told);
        let message = message.chars().take(KEPT_LETTERS).collect();
        let trouble = if is_limit { Trouble::Limited(message) } else { Trouble::Failing(message) };
        self.transcript.trouble = Some(trouble);
        self.end_turn();
    }
}

//! Reads what each answer of a model has cost.

use std::{
    collections::HashMap,
    path::{Path, PathBuf},
    sync::{Mutex, PoisonError},
};

use gc_core::{
    agent::Program,
    time::Timestamp,
    usage::{Charge, Query, Reading, Source, Spend, Stream, Tokens},
};
use serde_json::Value;

use super::{
    claude, codex, gemini, matching, modified, opencode,
    rows::{self, Rows},
};
use crate::system::clock;

/// What a program calls a model whose name it has not recorded.
const NAMELESS: &str = "unknown";

/// Answers queries, and remembers how far it has read each transcript that still grows.
#[derive(Default)]
pub struct Ledger(Mutex<HashMap<PathBuf, Rows<Charges>>>);

/// The charges of one file.
#[derive(Default)]
pub(super) struct Charges {
    all: Vec<Charge>,
    /// What has been charged for each answer so far.
    charged: HashMap<String, Tokens>,
    /// Whether it has shown that tokens were spent, without saying on which answers.
    pub(super) has_only_totals: bool,
}

impl Charges {
    /// Takes in that `answer` has used `tokens` in all. Programs write one answer several times, and
    /// its count may grow meanwhile. So only what is new is charged, and the list only ever grows.
    pub(super) fn note(&mut self, row: &Value, answer: &Value, model: &Value, tokens: Tokens) {
        let new = match answer.as_str() {
            Some(answer) => {
                let charged = self.charged.entry(answer.into()).or_default();
                let new = tokens.beyond(*charged);
                *charged = charged.plus(new);
                new
            }
            None => tokens,
        };
        if new.total() > 0 {
            let at = rows::time_of(row).unwrap_or_else(clock::now);
            self.all.push(Charge::new(at, Spend::new(model_of(model), new, None)));
        }
    }
}

pub(super) fn model_of(name: &Value) -> &str {
    name.as_str().unwrap_or(NAMELESS)
}

impl Ledger {
    /// The charges that `query` has not counted yet.
    pub fn read(&self, query: &Query) -> Reading {
        query.answered(self.streams(query))
    }

    fn streams(&self, query: &Query) -> Result<Vec<Stream>, String> {
        let path = Path::new(query.source.path.as_deref().ok_or("its transcript is elsewhere")?);
        let mut files = vec![path.to_owned()];
        let add = match query.source.program {
            Program::Claude => {
                files.extend(claude::subagents(path));
                claude::charge
            }
            Program::Codex => codex::charge,
            Program::Gemini => gemini::charge,
            _ => return opencode::streams(path, query).map_err(|error| unreadable(path, error)),
        };
        let mut known = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let mut stream = |file: &PathBuf| {
            let mut rows = known.remove(file).unwrap_or_default();
            rows.catch_up(file, add).map_err(|error| unreadable(file, error))?;
            if rows.digest.has_only_totals && rows.digest.all.is_empty() {
                return Err(unreadable(file, "this version does not record each answer's tokens"));
            }
            // The name must stay the same if the program's directory is moved.
            let name = file.file_stem().filter(|_| file != path).unwrap_or_default();
            let stream = query.rest_of(&name.to_string_lossy(), &rows.digest.all);
            if !query.is_last {
                known.insert(file.clone(), rows);
            }
            Ok(stream)
        };
        files.iter().map(&mut stream).collect()
    }
}

pub(super) fn unreadable(path: &Path, cause: impl std::fmt::Display) -> String {
    format!("cannot read {}: {cause}", path.display())
}

/// Every conversation in `data_dir` that `program` has written to from `since` on.
pub fn written_since(program: Program, data_dir: &Path, since: Timestamp) -> Vec<Source> {
    let source = |key, path: &Path| Source::new(program, key, path.to_str().map(String::from));
    let pattern = match program {
        Program::Claude => claude::EVERY_FILE,
        Program::Codex => codex::EVERY_FILE,
        Program::Gemini => gemini::EVERY_FILE,
        _ => {
            let path = data_dir.join(opencode::FILE);
            let keys = opencode::begun_since(&path, since).unwrap_or_default();
            return keys.into_iter().map(|key| source(key, &path)).collect();
        }
    };
    let files = matching(data_dir, pattern).filter(|path| modified(path) >= Some(since));
    files.filter_map(|path| Some(source(path.file_stem()?.to_str()?.into(), &path))).collect()
}

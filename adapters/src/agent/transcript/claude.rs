//! Claude Code's transcripts: `projects/<directory>/<key>.jsonl`.

use std::{
    fs,
    path::{Path, PathBuf},
};

use gc_core::usage::Tokens;
use serde_json::Value;

use super::{
    Clues, Tally,
    ledger::Charges,
    logbook::{Deed, Steps, call_in_words},
    matching,
    rows::{count_of, parts_of, text_of},
};

pub(super) const EVERY_FILE: &str = "projects/*/*.jsonl";
/// What stands for the model in a message that Claude Code has made up itself.
const NO_MODEL: &str = "<synthetic>";

/// `/clear` and `/resume` change the conversation. The file of its process says which it holds now.
pub(super) fn current_key(data_dir: &Path, clues: &Clues) -> String {
    let of_process = |pid: &i32| {
        let file = fs::read(data_dir.join(format!("sessions/{pid}.json"))).ok()?;
        let status: Value = serde_json::from_slice(&file).ok()?;
        // An earlier process with this number may have left its file behind.
        let is_current = status["startedAt"].as_i64()? >= clues.started_at.0;
        is_current.then(|| status["sessionId"].as_str().map(String::from))?
    };
    clues.pids.iter().find_map(of_process).unwrap_or_else(|| clues.key.clone())
}

pub(super) fn pattern(key: &str) -> String {
    format!("projects/*/{}.jsonl", glob::Pattern::escape(key))
}

pub(super) fn add(tally: &mut Tally, row: &Value) {
    let content = &row["message"]["content"];
    let has_result = parts_of(content).any(|it| it["type"] == "tool_result");
    match row["type"].as_str() {
        _ if row["isSidechain"] == true || row["isMeta"] == true => {}
        Some("user") if has_result => tally.add_result(),
        Some("user") if text_of(content).starts_with("[Request interrupted") => tally.end_turn(),
        Some("user") => tally.hear(&text_of(content)),
        // A message that was entered just as a turn began is taken up in the middle of that.
        Some("attachment") if row["attachment"]["type"] == "queued_command" => {
            tally.hear(&text_of(&row["attachment"]["prompt"]));
        }
        Some("assistant") if row["isApiErrorMessage"] == true => {
            tally.fail(&text_of(content), row["error"] == "rate_limit", row);
        }
        Some("assistant") if row["message"]["model"] == NO_MODEL => {}
        Some("assistant") => {
            tally.add_reply();
            tally.note_said(&text_of(content));
            tally.go_on();
        }
        Some("system") if row["subtype"] == "turn_duration" => tally.end_turn(),
        _ => {}
    }
}

/// The transcripts of the subagents of the conversation at `path`.
pub(super) fn subagents(path: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    matching(&path.with_extension(""), "subagents/**/agent-*.jsonl")
}

pub(super) fn charge(charges: &mut Charges, row: &Value) {
    const KINDS: [&str; 4] =
        ["input_tokens", "output_tokens", "cache_read_input_tokens", "cache_creation_input_tokens"];
    let message = &row["message"];
    if row["type"] == "assistant" {
        let tokens = Tokens::new(KINDS.map(|kind| count_of(&message["usage"][kind])));
        charges.note(row, &message["id"], &message["model"], tokens);
    }
}

pub(super) fn tell(steps: &mut Steps, row: &Value) {
    let content = &row["message"]["content"];
    match row["type"].as_str() {
        _ if row["isSidechain"] == true || row["isMeta"] == true => return,
        Some("attachment") if row["attachment"]["type"] == "queued_command" => {
            steps.add(row, Deed::Heard, text_of(&row["attachment"]["prompt"]));
        }
        Some("user") => steps.add(row, Deed::Heard, text_of(content)),
        Some("assistant") if row["isApiErrorMessage"] == true => {
            steps.add(row, Deed::Failed, text_of(content))
        }
        Some("assistant") if row["message"]["model"] != NO_MODEL => {
            steps.add(row, Deed::Said, text_of(content))
        }
        _ => return,
    }
    for part in parts_of(content) {
        match part["type"].as_str() {
            Some("tool_use") => {
                steps.add(row, Deed::Called, call_in_words(&part["name"], &part["input"]))
            }
            Some("tool_result") => steps.add(row, Deed::Got, text_of(&part["content"])),
            _ => {}
        }
    }
}

//! Gemini CLI's chats: `tmp/<project>/chats/session-<time>-<start of the key>.jsonl`.

use std::path::{Path, PathBuf};

use gc_core::usage::Tokens;
use serde_json::Value;

use super::{
    Clues, Tally,
    ledger::Charges,
    logbook::{Deed, Steps, call_in_words},
    matching, modified,
    rows::{Rows, count_of, parts_of, text_of},
};

pub(super) const EVERY_FILE: &str = "tmp/*/chats/session-*.jsonl";
/// Each chat opens with this, before anyone has said anything.
const PREAMBLE: &str = "<session_context>";

pub(super) fn pattern(key: &str) -> String {
    let start = glob::Pattern::escape(key.get(..8).unwrap_or(key));
    format!("tmp/*/chats/session-*-{start}.jsonl")
}

/// The other chats of the same project that have been written to during this run.
pub(super) fn neighbours(own: &Path, clues: &Clues) -> Vec<Tally> {
    let read = |path: PathBuf| {
        let mut rows = Rows::default();
        rows.catch_up(&path, add).ok().map(|()| rows.digest)
    };
    let files = own.parent().into_iter().flat_map(|dir| matching(dir, "*"));
    files
        .filter(|path| path != own && modified(path) >= Some(clues.started_at))
        .filter_map(read)
        .collect()
}

pub(super) fn add(tally: &mut Tally, row: &Value) {
    if let Some(key) = row["sessionId"].as_str() {
        tally.transcript.key = Some(key.into());
    }
    let (content, text) = (&row["content"], text_of(&row["content"]));
    let mut parts = parts_of(content);
    match row["type"].as_str() {
        Some("user") if parts.any(|part| part["functionResponse"].is_object()) => {
            tally.add_result()
        }
        Some("user") if text.starts_with(PREAMBLE) => {}
        Some("user") => tally.hear(&text),
        Some("gemini") => {
            tally.add_reply();
            tally.note_said(&text);
            tally.go_on();
            if !text.is_empty() && row["toolCalls"].is_null() {
                tally.end_turn();
            }
        }
        Some("error") => tally.fail(&text, text.contains("429") || text.contains("quota"), row),
        Some("info") if text.starts_with("Request cancelled") => tally.end_turn(),
        _ => {}
    }
}

pub(super) fn charge(charges: &mut Charges, row: &Value) {
    const KINDS: [&str; 5] = ["input", "tool", "output", "thoughts", "cached"];
    let [sent, of_tools, said, thought, read] = KINDS.map(|kind| count_of(&row["tokens"][kind]));
    // Its count of input includes the cache's.
    let input = sent.saturating_sub(read).saturating_add(of_tools);
    let tokens = Tokens::new([input, said.saturating_add(thought), read, 0]);
    if row["type"] == "gemini" {
        charges.note(row, &row["id"], &row["model"], tokens);
    }
}

pub(super) fn tell(steps: &mut Steps, row: &Value) {
    let text = text_of(&row["content"]);
    match row["type"].as_str() {
        Some("user") if !text.starts_with(PREAMBLE) => steps.add(row, Deed::Heard, text),
        Some("gemini") => steps.add(row, Deed::Said, text),
        Some("error") => steps.add(row, Deed::Failed, text),
        _ => {}
    }
    for call in parts_of(&row["toolCalls"]) {
        steps.add(row, Deed::Called, call_in_words(&call["name"], &call["args"]));
    }
    for response in parts_of(&row["content"]).map(|part| &part["functionResponse"]["response"]) {
        steps.add(row, Deed::Got, text_of(&response["output"]) + &text_of(&response["error"]));
    }
}

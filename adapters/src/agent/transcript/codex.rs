//! Codex's rollouts: `sessions/<year>/<month>/<day>/rollout-<time>-<key>.jsonl`.

use gc_core::{time::Timestamp, usage::Tokens};
use serde_json::Value;

use super::{
    Clues, Tally,
    ledger::Charges,
    logbook::{Deed, Steps, call_in_words},
    rows::{count_of, text_of},
};

pub(super) const EVERY_FILE: &str = "sessions/*/*/*/rollout-*.jsonl";
/// The type of the row that follows each answer of the model.
const USAGE: &str = "token_usage_record";

/// How much of a key the title of the terminal must have. Codex cuts it short.
const KEY_START: usize = 24;

/// Codex chooses its own key, and is launched so that it shows that as its terminal's title.
pub(super) fn pattern(clues: &Clues) -> Option<String> {
    let is_key = |text: &&str| text.chars().all(|it| it.is_ascii_hexdigit() || it == '-');
    let start = clues.title.get(..KEY_START).filter(is_key).or(clues.key.get(..KEY_START))?;
    Some(format!("sessions/*/*/*/rollout-*-{}*.jsonl", glob::Pattern::escape(start)))
}

pub(super) fn add(tally: &mut Tally, row: &Value) {
    let payload = &row["payload"];
    if row["type"] == "session_meta" && tally.transcript.key.is_none() {
        tally.transcript.key = payload["id"].as_str().map(String::from);
    }
    if row["type"] == USAGE {
        tally.add_reply();
    }
    match payload["type"].as_str() {
        Some("item_completed") if payload["item"]["type"] == "AgentMessage" => {
            tally.note_said(&text_of(&payload["item"]["content"]));
        }
        Some("token_count") => tally.resets_at = end_of_limit(&payload["rate_limits"]),
        Some("item_completed") if payload["item"]["type"] == "UserMessage" => {
            tally.hear(&text_of(&payload["item"]["content"]));
        }
        Some("user_message") => tally.hear(&text_of(&payload["message"])),
        Some("function_call_output" | "custom_tool_call_output") => tally.add_result(),
        Some("task_started" | "function_call" | "custom_tool_call" | "reasoning") => tally.go_on(),
        Some("task_complete" | "turn_aborted") => match payload["error"]["message"].as_str() {
            Some(message) => {
                let is_limit = payload["error"]["codex_error_info"] == "usage_limit_exceeded";
                tally.fail(message, is_limit, row);
            }
            None => tally.end_turn(),
        },
        _ => {}
    }
}

/// When the last of the windows that are used up begins anew.
fn end_of_limit(limits: &Value) -> Option<Timestamp> {
    let windows = [&limits["primary"], &limits["secondary"]].into_iter();
    let full = windows.filter(|window| window["used_percent"].as_f64() >= Some(100.0));
    let seconds = full.filter_map(|window| window["resets_at"].as_i64()).max()?;
    Some(Timestamp(seconds.saturating_mul(1000)))
}

pub(super) fn charge(charges: &mut Charges, row: &Value) {
    const KINDS: [&str; 4] =
        ["input_tokens", "output_tokens", "cached_input_tokens", "cache_write_input_tokens"];
    let payload = &row["payload"];
    if row["type"] == USAGE {
        let [sent, output, read, written] = KINDS.map(|kind| count_of(&payload["usage"][kind]));
        // Its count of input includes the cache's.
        let input = sent.saturating_sub(read).saturating_sub(written);
        let tokens = Tokens::new([input, output, read, written]);
        charges.note(row, &payload["response_id"], &payload["model"], tokens);
    } else if count_of(&payload["info"]["total_token_usage"]["output_tokens"]) > 0 {
        charges.has_only_totals = true;
    }
}

pub(super) fn tell(steps: &mut Steps, row: &Value) {
    let (payload, item) = (&row["payload"], &row["payload"]["item"]);
    let (deed, text) = match (payload["type"].as_str(), item["type"].as_str()) {
        (Some("item_completed"), Some("UserMessage")) => (Deed::Heard, text_of(&item["content"])),
        (Some("item_completed"), Some("AgentMessage")) => (Deed::Said, text_of(&item["content"])),
        (Some("user_message"), _) => (Deed::Heard, text_of(&payload["message"])),
        (Some("agent_message"), _) => (Deed::Said, text_of(&payload["message"])),
        (Some("function_call"), _) => {
            let arguments = serde_json::from_str(&text_of(&payload["arguments"]));
            (Deed::Called, call_in_words(&payload["name"], &arguments.unwrap_or_default()))
        }
        (Some("custom_tool_call"), _) => {
            (Deed::Called, call_in_words(&payload["name"], &payload["input"]))
        }
        (Some("function_call_output" | "custom_tool_call_output"), _) => {
            (Deed::Got, text_of(&payload["output"]))
        }
        (Some("task_complete" | "turn_aborted"), _) => {
            (Deed::Failed, text_of(&payload["error"]["message"]))
        }
        _ => return,
    };
    steps.add(row, deed, text);
}

//! OpenCode's database, `opencode.db`, which holds all of a user's conversations.

use std::{path::Path, time::Duration};

use gc_core::{
    config::Money,
    time::Timestamp,
    usage::{Charge, Query, Spend, Stream, Tokens},
};
use rusqlite::{Connection, OpenFlags, Result, params};
use serde_json::Value;

use super::{
    Clues, Tally,
    ledger::model_of,
    logbook::{Deed, Steps, call_in_words},
    rows::{count_of, text_of},
};

pub(super) const FILE: &str = "opencode.db";

const BUSY_LIMIT: Duration = Duration::from_millis(200);

fn open(path: &Path) -> Result<Connection> {
    let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_NO_MUTEX;
    let database = Connection::open_with_flags(path, flags)?;
    database.busy_timeout(BUSY_LIMIT)?;
    Ok(database)
}

fn json(row: &rusqlite::Row<'_>, column: usize) -> Result<Value> {
    Ok(serde_json::from_str(row.get_ref(column)?.as_str()?).unwrap_or_default())
}

pub(super) fn read(data_dir: &Path, clues: &Clues, tally: &mut Tally) -> Result<()> {
    let path = data_dir.join(FILE);
    let database = open(&path)?;
    let known = tally.transcript.key.clone().unwrap_or_else(|| clues.key.clone());
    if database.prepare("SELECT 1 FROM session WHERE id = ?")?.exists([&known])? {
        *tally = count(&database, known)?;
    } else {
        // OpenCode chooses its own key and does not show it, so its prompt must tell.
        let mut prompted = recent(&database, clues)?;
        prompted.retain(|other| other.first.starts_with(&clues.heading));
        *tally = prompted.pop().filter(|_| prompted.is_empty()).unwrap_or_default();
    }
    if tally.lacks(clues)
        && let Some(successor) = clues.only_successor(recent(&database, clues)?)
    {
        *tally = successor;
    }
    tally.transcript.path = path.to_str().map(String::from);
    Ok(())
}

/// The conversations that have begun in this directory during this run.
fn recent(database: &Connection, clues: &Clues) -> Result<Vec<Tally>> {
    let mut select = database.prepare(
        "SELECT id FROM session WHERE directory = ? AND parent_id IS NULL AND time_created >= ?",
    )?;
    let dir = clues.work_dir.canonicalize().unwrap_or_else(|_| clues.work_dir.clone());
    let keys =
        select.query_map(params![dir.to_string_lossy(), clues.started_at.0], |row| row.get(0))?;
    keys.map(|key| count(database, key?)).collect()
}

fn count(database: &Connection, key: String) -> Result<Tally> {
    let mut select = database.prepare(
        "SELECT data,
            (SELECT group_concat(data ->> 'text', char(10)) FROM part
             WHERE message_id = message.id),
            (SELECT count(*) FROM part WHERE message_id = message.id
             AND data ->> 'type' = 'tool' AND data ->> '$.state.status' IN ('completed', 'error'))
         FROM message WHERE session_id = ? ORDER BY time_created, id",
    )?;
    let (mut tally, mut rows) = (Tally::default(), select.query([&key])?);
    while let Some(row) = rows.next()? {
        let (message, text) = (json(row, 0)?, row.get::<_, Option<String>>(1)?);
        if message["role"] == "user" {
            // A message is stored a moment before its text.
            text.inspect(|text| tally.hear(text));
            continue;
        }
        tally.go_on();
        tally.note_said(&text.unwrap_or_default());
        if count_of(&message["tokens"]["output"]) > 0 {
            tally.add_reply();
        }
        (0..row.get::<_, u32>(2)?).for_each(|_| tally.add_result());
        let error = &message["error"];
        match error["data"]["message"].as_str() {
            Some(text) if error["name"] != "MessageAbortedError" => {
                tally.fail(text, error["data"]["statusCode"] == 429, &message);
            }
            _ if message["time"]["completed"].is_null() || message["finish"] == "tool-calls" => {}
            _ => tally.end_turn(),
        }
    }
    tally.transcript.key = Some(key);
    Ok(tally)
}

/// The keys of the conversations that have begun from `since` on, without those of subagents.
pub(super) fn begun_since(path: &Path, since: Timestamp) -> Result<Vec<String>> {
    let database = open(path)?;
    let mut select =
        database.prepare("SELECT id FROM session WHERE parent_id IS NULL AND time_created >= ?")?;
    select.query_map([since.0], |row| row.get(0))?.collect()
}

/// The charges of a conversation and of its subagents. An answer has its tokens once its tools have
/// ended, and the next one begins only then.
pub(super) fn streams(path: &Path, query: &Query) -> Result<Vec<Stream>> {
    let database = open(path)?;
    let mut family = database.prepare(
        "WITH RECURSIVE family (id) AS (
             SELECT ? UNION SELECT session.id FROM session JOIN family ON parent_id = family.id
         ) SELECT id FROM family",
    )?;
    let mut answers = database.prepare(
        "SELECT data FROM message WHERE session_id = ? AND data ->> '$.tokens.output' > 0
         ORDER BY time_created, id",
    )?;
    let mut streams = Vec::new();
    for key in family.query_map([&query.source.key], |row| row.get::<_, String>(0))? {
        let key = key?;
        let charges = answers.query_map([&key], |row| Ok(charge(&json(row, 0)?)))?;
        streams.push(query.rest_of(&key, &charges.collect::<Result<Vec<_>>>()?));
    }
    Ok(streams)
}

fn charge(message: &Value) -> Charge {
    let (tokens, cache) = (&message["tokens"], &message["tokens"]["cache"]);
    let output = count_of(&tokens["output"]).saturating_add(count_of(&tokens["reasoning"]));
    let tokens = Tokens::new([
        count_of(&tokens["input"]),
        output,
        count_of(&cache["read"]),
        count_of(&cache["write"]),
    ]);
    // It reports no cost for a subscription, or for a model that it has no price of.
    let reported =
        message["cost"].as_f64().filter(|cost| *cost > 0.0).and_then(Money::from_dollars);
    let at = Timestamp(message["time"]["created"].as_i64().unwrap_or_default());
    Charge::new(at, Spend::new(model_of(&message["modelID"]), tokens, reported))
}

/// The steps of a conversation, as far as they will not change.
pub(super) fn steps(path: &Path, key: &str) -> Result<Steps> {
    let database = open(path)?;
    let mut messages = database
        .prepare("SELECT data, id FROM message WHERE session_id = ? ORDER BY time_created, id")?;
    let mut parts = database.prepare("SELECT data FROM part WHERE message_id = ? ORDER BY id")?;
    let (mut steps, mut rows) = (Steps::default(), messages.query([key])?);
    while let Some(row) = rows.next()? {
        let message = json(row, 0)?;
        let (at, is_heard) =
            (message["time"]["created"].as_i64().map(Timestamp), message["role"] == "user");
        for part in parts.query_map([row.get_ref(1)?.as_str()?], |row| json(row, 0))? {
            let part = part?;
            let state = &part["state"];
            match part["type"].as_str() {
                Some("text") if is_heard => steps.add_at(at, Deed::Heard, text_of(&part["text"])),
                Some("text") if !part["time"]["end"].is_null() => {
                    steps.add_at(at, Deed::Said, text_of(&part["text"]))
                }
                Some("tool") if !state["time"]["end"].is_null() => {
                    steps.add_at(at, Deed::Called, call_in_words(&part["tool"], &state["input"]));
                    steps.add_at(
                        at,
                        Deed::Got,
                        text_of(&state["output"]) + &text_of(&state["error"]),
                    );
                }
                _ => {}
            }
        }
        steps.add_at(at, Deed::Failed, text_of(&message["error"]["data"]["message"]));
    }
    Ok(steps)
}

//! The lines of the journal.

use gc_core::{
    bead::State,
    city::{Bulletin, CityEvent, News},
    names::{AgentId, Token},
};
use serde::Serialize;
use serde_json::{Value, json};
use utoipa::ToSchema;

use super::agents::Attention;
use crate::{
    store::{Entry, Line},
    system::clock::rfc3339,
};

/// One change, with its reason.
#[derive(Serialize, ToSchema)]
pub struct Event {
    /// Its place in the journal, from 1.
    sequence: i64,
    #[schema(format = DateTime)]
    at: String,
    /// What changed: a record's ID, a named session, a config, or `city`.
    #[schema(value_type = String)]
    subject: Token,
    #[schema(value_type = Option<String>)]
    handle: Option<Token>,
    #[schema(value_type = Option<String>)]
    template: Option<AgentId>,
    /// The session's new state, if that changed.
    #[schema(value_type = Option<String>)]
    state: Option<State>,
    /// The kind of reason, such as `wake_requested`.
    reason: String,
    /// All of it in words.
    message: String,
    /// The entry that is new on the attention list, if that is the reason.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(required = false)]
    attention: Option<Attention>,
}

/// `entry` as an object.
pub fn event(entry: &Entry) -> Event {
    line(&entry.clone().into())
}

/// The same for the event of any controller.
pub fn line(Line { sequence, at, event }: &Line) -> Event {
    let (state, reason) = match event {
        CityEvent::Session(event) => (event.state, json!(event.reason)),
        CityEvent::Agent(event) => (None, json!(event.note)),
        CityEvent::Bulletin(event) => (None, json!(event.note)),
        _ => (None, Value::Null),
    };
    let reason = match reason {
        Value::Object(tagged) => tagged.into_iter().map(|(kind, _)| kind).collect(),
        plain => plain.as_str().unwrap_or_default().into(),
    };
    Event {
        sequence: *sequence,
        at: rfc3339(*at),
        subject: event.subject().clone(),
        handle: event.handle().cloned(),
        template: event.template().cloned(),
        state,
        reason,
        message: event.to_string(),
        attention: match event {
            CityEvent::Bulletin(Bulletin { note: News::Attention(entry), .. }) => {
                Some(Attention::of(entry.clone()))
            }
            _ => None,
        },
    }
}

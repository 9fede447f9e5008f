//! Binds external conversations to sessions, and passes their messages on.

use axum::{Json, extract::State, http::StatusCode};
use gc_core::{
    command::{Action, Command, Outcome},
    delivery, names,
};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;

use super::{Answer, Made, Routes, Shared};
use crate::http::{
    page::Page,
    refusal::Refusal,
    request::{InRig, Posted, Query, in_rig},
};

pub(super) fn routes() -> Routes {
    Routes::default()
        .routes(routes!(bind))
        .routes(routes!(unbind))
        .routes(routes!(list_bindings))
        .routes(routes!(inbound))
}

/// A conversation, by its key or by the three parts of that. Other fields are ignored.
#[derive(Deserialize, ToSchema)]
#[serde(untagged, expecting = "give a key, or `provider`, `account_id` and `conversation_id`")]
enum Conversation {
    Key(String),
    Parts {
        #[schema(pattern = "^[^/]*$")]
        provider: String,
        #[schema(pattern = "^[^/]*$")]
        account_id: String,
        #[schema(min_length = 1)]
        conversation_id: String,
    },
}

impl Conversation {
    /// The key is the title that Gas City gives a binding, so that imported ones are found.
    fn key(self) -> Result<names::Conversation, Refusal> {
        match self {
            Self::Key(key) => Ok(key.into()),
            Self::Parts { provider, account_id, conversation_id }
                if provider.contains('/')
                    || account_id.contains('/')
                    || conversation_id.trim().is_empty() =>
            {
                Err(Refusal::invalid(
                    "these parts could be taken for another conversation's",
                    "give a `conversation_id`, and keep `/` out of `provider` and `account_id`",
                ))
            }
            Self::Parts { provider, account_id, conversation_id } => {
                Ok(format!("{provider}/{account_id}/{conversation_id}").into())
            }
        }
    }
}

/// A conversation, and the exact session that its messages reach.
#[derive(Serialize, ToSchema)]
struct Binding {
    /// The conversation's key.
    conversation: String,
    session_id: String,
}

impl Binding {
    fn of(binding: &delivery::Binding) -> Self {
        Self {
            conversation: binding.conversation.to_string(),
            session_id: binding.bead.to_string(),
        }
    }
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Bind {
    conversation: Conversation,
    /// Any session target.
    session_id: String,
    rig: Option<String>,
    /// Ignored.
    #[serde(rename = "metadata")]
    #[schema(value_type = Option<Object>)]
    _metadata: Option<Map<String, Value>>,
}

/// Bind a conversation to a session
#[utoipa::path(
    post, path = "/v0/extmsg/bind", tag = "bindings", params(InRig), request_body = Bind,
    responses((status = 201, body = Binding)),
)]
async fn bind(State(service): Shared, Posted(ask, envelope): Posted<Bind>) -> Made<Binding> {
    let command =
        Command::Bind { conversation: ask.conversation.key()?, target: ask.session_id.into() };
    match service.run(in_rig(envelope.rig(ask.rig)?, command)).await? {
        Outcome::Bindings(made) if made.len() == 1 => {
            Ok((StatusCode::CREATED, Json(Binding::of(&made[0]))))
        }
        other => Err(other.into()),
    }
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Unbind {
    /// Any session target.
    session_id: String,
    /// By default, all of its conversations.
    conversation: Option<Conversation>,
    rig: Option<String>,
}

#[derive(Serialize, ToSchema)]
struct Unbound {
    unbound: Vec<Binding>,
}

/// End one or all of a session's bindings
#[utoipa::path(
    post, path = "/v0/extmsg/unbind", tag = "bindings", params(InRig), request_body = Unbind,
    responses((status = 200, body = Unbound)),
)]
async fn unbind(State(service): Shared, Posted(ask, envelope): Posted<Unbind>) -> Answer<Unbound> {
    let conversation = ask.conversation.map(Conversation::key).transpose()?;
    let command = Command::Unbind { target: ask.session_id.into(), conversation };
    match service.run(in_rig(envelope.rig(ask.rig)?, command)).await? {
        Outcome::Bindings(ended) => {
            Ok(Json(Unbound { unbound: ended.iter().map(|it| Binding::of(it)).collect() }))
        }
        other => Err(other.into()),
    }
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct OfSession {
    /// Any session target.
    session_id: String,
    rig: Option<String>,
}

/// List a session's bindings
#[utoipa::path(
    get, path = "/v0/extmsg/bindings", tag = "bindings", params(OfSession),
    responses((status = 200, body = Page<Binding>)),
)]
async fn list_bindings(
    State(service): Shared,
    Query(OfSession { session_id, rig }): Query<OfSession>,
) -> Answer<Page<Binding>> {
    let show = Command::Session(Action::Show, session_id.into());
    let bead = match service.run(in_rig(rig, show)).await? {
        Outcome::Details(bead, _) => bead,
        other => return Err(other.into()),
    };
    let binding = |conversation: &names::Conversation| Binding {
        conversation: conversation.to_string(),
        session_id: bead.id.to_string(),
    };
    Ok(Json(Page::whole(bead.bindings.iter().map(binding).collect())))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Inbound {
    message: ExternalMessage,
}

/// Other fields, such as `received_at`, are ignored.
#[derive(Deserialize, ToSchema)]
struct ExternalMessage {
    conversation: Conversation,
    #[schema(min_length = 1)]
    text: String,
    /// Who wrote it. With this, the session is told who and where.
    actor: Option<Actor>,
    /// A message that repeats a recent one's key is dropped.
    dedup_key: Option<String>,
}

#[derive(Deserialize, ToSchema)]
struct Actor {
    id: String,
    display_name: Option<String>,
}

#[derive(Serialize, ToSchema)]
struct Passed {
    /// The bound session, or `null` if there is none and the message went nowhere.
    session_id: Option<String>,
}

/// Pass a message to the session that is bound to its conversation, and wake that session
#[utoipa::path(
    post, path = "/v0/extmsg/inbound", tag = "bindings", request_body = Inbound,
    responses((status = 200, body = Passed)),
)]
async fn inbound(State(service): Shared, Posted(ask, _): Posted<Inbound>) -> Answer<Passed> {
    let ExternalMessage { conversation, text, actor, dedup_key } = ask.message;
    let conversation = conversation.key()?;
    // Blank text stays blank, and is refused.
    let text = match actor.filter(|_| !text.trim().is_empty()) {
        Some(Actor { id, display_name }) => {
            format!("Message from {} in {conversation}: {text}", display_name.unwrap_or(id))
        }
        None => text,
    };
    match service.run(Command::Inbound { conversation, text, dedup_key }).await? {
        Outcome::Session(bead) => Ok(Json(Passed { session_id: Some(bead.id.to_string()) })),
        Outcome::Done => Ok(Json(Passed { session_id: None })),
        other => Err(other.into()),
    }
}

//! Lists sessions, and acts on one.

use std::sync::Arc;

use axum::{
    Json,
    extract::State,
    http::StatusCode,
    response::{IntoResponse, Response},
};
use gc_core::{
    bead,
    city::client::{self, Answering},
    command::{Action, Command, Invocation, Outcome},
};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema, openapi::ObjectBuilder};
use utoipa_axum::routes;

use super::{Answer, Made, Routes, Shared};
use crate::{
    http::{
        page::{Page, Paging, filter, selected},
        refusal::Refusal,
        request::{Id, InRig, Key, OnlyRig, Posted, Query, ambient, in_rig},
        service::Service,
    },
    objects::{self, Details, LogEntry, Nudge, Session, SessionLog},
};

pub(super) fn routes() -> Routes {
    Routes::default()
        .routes(routes!(list_sessions))
        .routes(routes!(show_session, rename_session))
        .routes(routes!(wake_session))
        .routes(routes!(close_session))
        .routes(routes!(suspend_session))
        .routes(routes!(pin_session))
        .routes(routes!(unpin_session))
        .routes(routes!(kill_session))
        .routes(routes!(reset_session))
        .routes(routes!(send_message))
        .routes(routes!(answer_question))
        .routes(routes!(session_logs))
}

async fn session(service: &Arc<Service>, outcome: Outcome) -> Answer<Session> {
    match outcome {
        Outcome::Session(bead) => {
            Ok(Json(objects::session_among(&bead, &service.agents(vec![bead.clone()]).await?)))
        }
        other => Err(other.into()),
    }
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct Listing {
    /// States, between commas, or `all`. By default, every one but `closed`.
    #[param(schema_with = states)]
    state: Option<String>,
    /// Only this agent config's.
    template: Option<String>,
    rig: Option<String>,
    #[param(minimum = 1, maximum = 1000)]
    limit: Option<usize>,
    /// The `next_cursor` of the page before.
    cursor: Option<String>,
}

fn states() -> ObjectBuilder {
    filter(bead::State::ALL)
}

/// List the sessions that have a bead
#[utoipa::path(
    get, path = "/v0/sessions", tag = "sessions", params(Listing),
    responses((status = 200, body = Page<Session>)),
)]
async fn list_sessions(
    State(service): Shared,
    Query(ask): Query<Listing>,
) -> Answer<Page<Session>> {
    let states = selected(ask.state.as_deref(), bead::State::ALL)?;
    let closed = states.contains(&bead::State::Closed);
    let command = Command::List { template: ask.template.map(Into::into), closed };
    let paging = Paging {
        command: in_rig(ask.rig, command),
        filter: format!("{states:?}"),
        belongs: |bead: &bead::Bead| states.contains(&bead.state),
        limit: ask.limit,
        cursor: ask.cursor,
    };
    let page = paging.read(&service, |outcome| match outcome {
        Outcome::Sessions(beads) => Ok(beads),
        other => Err(other.into()),
    });
    let page = page.await?;
    let agents = service.agents(page.items().into()).await?;
    Ok(Json(page.map(|bead| objects::session_among(bead, &agents))))
}

/// Show a session, with the nudges that it has not received
#[utoipa::path(
    get, path = "/v0/session/{id}", tag = "sessions", params(Id, InRig),
    responses((status = 200, body = Details)),
)]
async fn show_session(
    State(service): Shared,
    Id(target): Id,
    Query(InRig { rig }): Query<InRig>,
) -> Answer<Details> {
    match service.run(in_rig(rig, Command::Session(Action::Show, target.into()))).await? {
        Outcome::Details(bead, nudges) => {
            let agents = service.agents(vec![bead.clone()]).await?;
            Ok(Json(objects::details_among(&bead, &nudges, &agents)))
        }
        other => Err(other.into()),
    }
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Renaming {
    #[schema(min_length = 1)]
    alias: String,
    rig: Option<String>,
}

/// Give a manual or ephemeral session another alias
#[utoipa::path(
    patch, path = "/v0/session/{id}", tag = "sessions", params(Id, InRig), request_body = Renaming,
    responses((status = 200, body = Session)),
)]
async fn rename_session(
    State(service): Shared,
    Id(target): Id,
    Posted(Renaming { alias, rig }, envelope): Posted<Renaming>,
) -> Answer<Session> {
    let command = Command::Alias { target: target.into(), alias };
    session(&service, service.run(in_rig(envelope.rig(rig)?, command)).await?).await
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct Awaited {
    rig: Option<String>,
    /// `false` answers once the intent is stored, without waiting for its outcome.
    wait: Option<bool>,
}

impl Awaited {
    fn of(self, action: Action, target: String, body: OnlyRig) -> Result<Invocation, Refusal> {
        let invocation = in_rig(body.or(self.rig)?, Command::Session(action, target.into()));
        Ok(Invocation { wait: self.wait.unwrap_or(true), ..invocation })
    }
}

/// A wake that is kept for the next session of a name, because its last one is closing.
#[derive(Serialize, ToSchema)]
struct Retained {
    identity: String,
}

/// Lift a session's hold or quarantine, and start it
#[utoipa::path(
    post, path = "/v0/session/{id}/wake", tag = "sessions", params(Id, Awaited),
    request_body = Option<OnlyRig>,
    responses((status = 200, body = Session), (status = 202, body = Retained)),
)]
async fn wake_session(
    State(service): Shared,
    Id(target): Id,
    Query(awaited): Query<Awaited>,
    body: OnlyRig,
) -> Result<Response, Refusal> {
    Ok(match service.run(awaited.of(Action::Wake, target, body)?).await? {
        Outcome::Retained(identity, _) => {
            let retained = Retained { identity: identity.to_string() };
            (StatusCode::ACCEPTED, Json(retained)).into_response()
        }
        woken => session(&service, woken).await?.into_response(),
    })
}

/// End a session for good; it must own no unfinished work
#[utoipa::path(
    post, path = "/v0/session/{id}/close", tag = "sessions", params(Id, Awaited),
    request_body = Option<OnlyRig>,
    responses((status = 200, body = Session)),
)]
async fn close_session(
    State(service): Shared,
    Id(target): Id,
    Query(awaited): Query<Awaited>,
    body: OnlyRig,
) -> Answer<Session> {
    session(&service, service.run(awaited.of(Action::Close, target, body)?).await?).await
}

macro_rules! actions {
    ($($handler:ident: $action:ident, $path:literal, $summary:literal;)+) => {$(
        #[utoipa::path(
            post, path = $path, tag = "sessions", summary = $summary, params(Id, InRig),
            request_body = Option<OnlyRig>, responses((status = 200, body = Session)),
        )]
        async fn $handler(
            service: Shared,
            target: Id,
            query: Query<InRig>,
            body: OnlyRig,
        ) -> Answer<Session> {
            let command = Command::Session(Action::$action, target.0.into());
            session(&service, service.run(in_rig(body.or(query.0.rig)?, command)).await?).await
        }
    )+};
}

actions! {
    suspend_session: Suspend, "/v0/session/{id}/suspend", "Stop a session until it is woken";
    pin_session: Pin, "/v0/session/{id}/pin", "Keep a session running";
    unpin_session: Unpin, "/v0/session/{id}/unpin", "Undo a pin; the session is not stopped";
    kill_session: Kill, "/v0/session/{id}/kill", "Stop a runtime, which returns if it has a cause";
    reset_session: Reset, "/v0/session/{id}/reset", "End a session's conversation";
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Message {
    #[schema(min_length = 1)]
    message: String,
    rig: Option<String>,
}

/// Queue text to be typed into a session once it runs
#[utoipa::path(
    post, path = "/v0/session/{id}/messages", tag = "sessions", params(Id, InRig, Key),
    request_body = Message, responses((status = 202, body = Nudge)),
)]
async fn send_message(
    State(service): Shared,
    Id(target): Id,
    Posted(Message { message, rig }, envelope): Posted<Message>,
) -> Made<Nudge> {
    let command = Command::Nudge { target: target.into(), text: message };
    match service.run(envelope.once(rig, command)?).await? {
        Outcome::Nudge(nudge) => Ok((StatusCode::ACCEPTED, Json(objects::nudge(&nudge)))),
        other => Err(other.into()),
    }
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Choosing {
    /// The number of an option, from 1, or how its words begin.
    #[schema(min_length = 1)]
    choice: String,
    /// The `id` of the question that is meant. Without it, it is the one that is open now.
    question: Option<String>,
    /// `false` answers once the choice is stored, without waiting until the agent has taken it.
    wait: Option<bool>,
    rig: Option<String>,
}

/// Answer the question on a session's screen
#[utoipa::path(
    post, path = "/v0/session/{id}/answer", tag = "sessions", params(Id, InRig),
    request_body = Choosing, responses((status = 200, body = Session)),
)]
async fn answer_question(
    State(service): Shared,
    Id(target): Id,
    Posted(Choosing { choice, question, wait, rig }, envelope): Posted<Choosing>,
) -> Answer<Session> {
    let mut answering = Answering::new(target.into(), choice);
    answering.question = question;
    answering.wait = wait.unwrap_or(true);
    answering.rig = ambient(envelope.rig(rig)?);
    session(&service, service.run(client::Command::Answer(answering)).await?).await
}

/// Show what a session's agent has said and done, also after it has ended
#[utoipa::path(
    get, path = "/v0/session/{id}/logs", tag = "sessions", params(Id, InRig),
    responses((status = 200, body = Vec<LogEntry>)),
)]
async fn session_logs(
    State(service): Shared,
    Id(target): Id,
    Query(InRig { rig }): Query<InRig>,
) -> Answer<Vec<LogEntry>> {
    let city = service.city.clone();
    let news = service.with_store(move |store| {
        SessionLog::default().read(&city, store, &target.into(), &ambient(rig))
    });
    Ok(Json(news.await?.steps.into_iter().map(LogEntry::from).collect()))
}

//! Creates a manual session, of an agent config or by a provider's name.

use std::collections::BTreeMap;

use axum::{Json, extract::State, http::StatusCode};
use gc_core::{
    city::Client,
    command::{Action, Command, Creation, Invocation, Outcome},
};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use utoipa_axum::routes;

use super::{Made, Routes, Shared};
use crate::{
    http::{
        refusal::Refusal,
        request::{InRig, Key, Posted},
    },
    objects::{self, Details},
};

pub(super) fn routes() -> Routes {
    Routes::default().routes(routes!(create_session))
}

#[derive(Clone, Copy, PartialEq, Deserialize, Serialize, ToSchema)]
#[serde(rename_all = "snake_case")]
enum Kind {
    Agent,
    Provider,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct NewSession {
    kind: Kind,
    /// The agent config, or the provider.
    name: String,
    alias: Option<String>,
    /// What is typed into the session first.
    message: Option<String>,
    /// Its own values for its provider's options.
    options: Option<BTreeMap<String, String>>,
    /// Whether to answer before it runs. By default an agent's creation does, and a provider's waits.
    #[serde(rename = "async")]
    is_async: Option<bool>,
    rig: Option<String>,
    /// Ignored.
    #[serde(rename = "title")]
    _title: Option<String>,
    /// Ignored.
    #[serde(rename = "project_id")]
    _project_id: Option<String>,
}

/// A session that exists, whatever became of its start.
#[derive(Serialize, ToSchema)]
struct Created {
    /// As it was asked for.
    kind: Kind,
    #[serde(flatten)]
    session: Details,
    /// Why it does not run, if its start failed, was blocked or took too long.
    start_error: Option<Refusal>,
}

/// Create a manual session
#[utoipa::path(
    post, path = "/v0/sessions", tag = "sessions", params(InRig, Key), request_body = NewSession,
    responses(
        (status = 201, description = "It was created, and its start awaited", body = Created),
        (status = 202, description = "It was created, and will be started", body = Created),
    ),
)]
async fn create_session(
    State(service): Shared,
    Posted(new, envelope): Posted<NewSession>,
) -> Made<Created> {
    let creation = Creation {
        template: new.name.into(),
        alias: new.alias,
        options: new.options.unwrap_or_default(),
        message: new.message,
    };
    let command = match new.kind {
        Kind::Agent => Command::New(creation),
        Kind::Provider => Command::ProviderCreate(creation),
    };
    let wait = !new.is_async.unwrap_or(new.kind == Kind::Agent);
    let mut client = Client::new(Invocation { wait, ..envelope.once(new.rig, command)? });
    let started = service.drive(&mut client).await;
    let Some(id) = client.of_sessions().and_then(|it| it.created()) else {
        return Err(started?.into());
    };
    match service.run(Command::Session(Action::Show, id.token())).await? {
        Outcome::Details(bead, nudges) => {
            let agents = service.agents(vec![bead.clone()]).await?;
            let session = objects::details_among(&bead, &nudges, &agents);
            Ok((
                if wait { StatusCode::CREATED } else { StatusCode::ACCEPTED },
                Json(Created { kind: new.kind, session, start_error: started.err() }),
            ))
        }
        other => Err(other.into()),
    }
}

//! The city as a whole, and the API itself.

use axum::{Json, extract::State, http::StatusCode};
use gc_core::{
    attention::Search,
    city::{
        Grouping,
        client::{Command, Directive},
    },
    command::Outcome,
    status,
    time::Timestamp,
};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema, openapi::OpenApi};
use utoipa_axum::routes;

use super::{Answer, Routes, Shared};
use crate::{
    city::presence,
    http::{
        self,
        refusal::Refusal,
        request::{Id, InRig, OnlyRig, Query, ambient, malformed},
    },
    objects::{self, Attention, CityStatus, Costs, Diagnosis, Overview, Status},
    system::clock,
};

pub(super) fn routes() -> Routes {
    Routes::default()
        .routes(routes!(health))
        .routes(routes!(openapi))
        .routes(routes!(status))
        .routes(routes!(doctor))
        .routes(routes!(attention))
        .routes(routes!(costs))
        .routes(routes!(retry_agent))
}

#[derive(Serialize, ToSchema)]
struct Health {
    /// Always `ok`.
    status: &'static str,
}

/// Say that the controller serves, and is not stalled
#[utoipa::path(get, path = "/health", tag = "city", responses((status = 200, body = Health)))]
async fn health(State(service): Shared) -> Answer<Health> {
    if presence::posted_stall(&service.city).is_some() {
        // This route needs no token, so it does not give the cause.
        let (message, hint) = ("the controller finishes no pass", "`gc status` says why");
        return Err(Refusal::new(StatusCode::SERVICE_UNAVAILABLE, "stalled", message, hint));
    }
    Ok(Json(Health { status: "ok" }))
}

/// Describe this API
#[utoipa::path(get, path = "/openapi.json", tag = "city", responses((status = 200, body = Object)))]
async fn openapi() -> Json<OpenApi> {
    Json(http::openapi())
}

/// Show named sessions, capacity and health
#[utoipa::path(get, path = "/v0/status", tag = "city", responses((status = 200, body = CityStatus)))]
async fn status(State(service): Shared) -> Answer<CityStatus> {
    let this = service.clone();
    let status = service.with_store(move |store| {
        let controller = this.controller()?;
        let (city, overview) = store.read_city(|view| {
            (
                status::status(view.sessions, clock::now()),
                Overview::of(&this.city, view, &controller),
            )
        })?;
        let sessions = Status {
            city: city?,
            controller,
            runtime_error: presence::posted_blindness(&this.city)?,
        };
        Ok(CityStatus::new(sessions, overview?))
    });
    Ok(Json(status.await?))
}

/// List what only an operator can put right
#[utoipa::path(get, path = "/v0/doctor", tag = "city", responses((status = 200, body = Diagnosis)))]
async fn doctor(State(service): Shared) -> Answer<Diagnosis> {
    let this = service.clone();
    let diagnosis = service.with_store(move |store| {
        let controller = this.controller()?;
        store.read_city(|view| Diagnosis::of(&this.city, view, &controller))?
    });
    Ok(Json(diagnosis.await?))
}

/// List what needs a person
#[utoipa::path(get, path = "/v0/attention", tag = "city", responses((status = 200, body = Vec<Attention>)))]
async fn attention(State(service): Shared) -> Answer<Vec<Attention>> {
    let this = service.clone();
    let entries = service.with_store(move |store| {
        let controller = this.controller()?;
        store.read_city(|view| {
            objects::attention_list(&this.city, view, &controller, Search::Full)
        })?
    });
    Ok(Json(objects::attention(entries.await?)))
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct Adding {
    /// What to add up by. By default, `agent`.
    #[param(schema_with = groupings)]
    by: Option<Grouping>,
    /// Count from this time on, in RFC 3339.
    #[param(format = DateTime, nullable = false)]
    since: Option<String>,
}

fn groupings() -> utoipa::openapi::ObjectBuilder {
    objects::spellings(Grouping::ALL)
}

/// Show tokens and money, and how much of each budget is used
#[utoipa::path(get, path = "/v0/costs", tag = "city", params(Adding), responses((status = 200, body = Costs)))]
async fn costs(
    State(service): Shared,
    Query(Adding { by, since }): Query<Adding>,
) -> Answer<Costs> {
    let since = since.map(|since| since.parse::<jiff::Timestamp>()).transpose();
    let since = since.map_err(|error| malformed(format!("`since`: {error}")))?;
    let (by, since) =
        (by.unwrap_or(Grouping::Agent), since.map(|it| Timestamp(it.as_millisecond())));
    Ok(Json(
        service
            .with_store(move |store| store.read_city(|view| Costs::of(view, by, since))?)
            .await?,
    ))
}

#[derive(Serialize, ToSchema)]
struct Retried {
    /// The agent config.
    name: String,
}

/// End an agent config's backoff, and have its provider tried again now
#[utoipa::path(
    post, path = "/v0/agent/{id}/retry", tag = "city", params(Id, InRig),
    request_body = Option<OnlyRig>, responses((status = 200, body = Retried)),
)]
async fn retry_agent(
    State(service): Shared,
    Id(config): Id,
    Query(InRig { rig }): Query<InRig>,
    body: OnlyRig,
) -> Answer<Retried> {
    let directive = Directive::RetryAgent(config.into(), ambient(body.or(rig)?));
    match service.run(Command::Direct(directive, None)).await? {
        Outcome::Template(name) => Ok(Json(Retried { name: name.to_string() })),
        other => Err(other.into()),
    }
}

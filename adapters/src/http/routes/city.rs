//! The city as a whole, and the API itself.

use axum::{Json, extract::State};
use gc_core::{doctor, status};
use serde::Serialize;
use utoipa::{ToSchema, openapi::OpenApi};
use utoipa_axum::routes;

use super::{Answer, Routes, Shared};
use crate::{
    clock, http,
    objects::{Findings, Status},
    presence,
    store::Store,
};

pub(super) fn routes() -> Routes {
    Routes::default()
        .routes(routes!(health))
        .routes(routes!(openapi))
        .routes(routes!(status))
        .routes(routes!(doctor))
}

#[derive(Serialize, ToSchema)]
struct Health {
    /// Always `ok`.
    status: &'static str,
}

/// Say that the controller serves
#[utoipa::path(get, path = "/health", tag = "city", responses((status = 200, body = Health)))]
async fn health() -> Json<Health> {
    Json(Health { status: "ok" })
}

/// Describe this API
#[utoipa::path(get, path = "/openapi.json", tag = "city", responses((status = 200, body = Object)))]
async fn openapi() -> Json<OpenApi> {
    Json(http::openapi())
}

/// Show named sessions, capacity and health
#[utoipa::path(get, path = "/v0/status", tag = "city", responses((status = 200, body = Status)))]
async fn status(State(service): Shared) -> Answer<Status> {
    let this = service.clone();
    let status = service.with_store(move |store| {
        Ok(Status {
            city: store.read(|it| status::status(it, clock::now()))??,
            controller: this.controller()?,
            runtime_error: presence::posted_blindness(&this.city)?,
        })
    });
    Ok(Json(status.await?))
}

/// List what only an operator can put right
#[utoipa::path(get, path = "/v0/doctor", tag = "city", responses((status = 200, body = Findings)))]
async fn doctor(State(service): Shared) -> Answer<Findings> {
    let findings = service.with_store(|store| store.read(|it| doctor::doctor(it, clock::now()))?);
    Ok(Json(Findings { findings: findings.await? }))
}

//! The handlers. Each is declared once, for the router and for the OpenAPI document.

mod bindings;
mod city;
mod create;
mod events;
mod mail;
mod sessions;
mod work;

use std::sync::Arc;

use axum::{Json, extract::State, http::StatusCode};
use gc_core::{
    bead::Bead,
    command::{Action, Caller, Command, Outcome},
};
use utoipa_axum::router::OpenApiRouter;

use super::{refusal::Refusal, request::in_rig, service::Service};

type Routes = OpenApiRouter<Arc<Service>>;
type Shared = State<Arc<Service>>;
type Answer<T> = Result<Json<T>, Refusal>;
/// An answer whose status is not 200.
type Made<T> = Result<(StatusCode, Json<T>), Refusal>;

pub(super) fn router() -> Routes {
    [
        sessions::routes(),
        create::routes(),
        work::routes(),
        mail::routes(),
        bindings::routes(),
        events::routes(),
    ]
    .into_iter()
    .fold(city::routes(), Routes::merge)
}

/// The session that `session show` finds for `target`.
async fn shown(
    service: &Arc<Service>,
    target: String,
    rig: Option<String>,
) -> Result<Arc<Bead>, Refusal> {
    match service.run(in_rig(rig, Command::Session(Action::Show, target.into()))).await? {
        Outcome::Details(bead, _) => Ok(bead),
        other => Err(other.into()),
    }
}

/// The token's holder is an operator, who may act for any session.
fn acting_for(bead: &Bead) -> Option<Caller> {
    Some(Caller { bead: bead.id.clone(), epoch: None })
}

//! The handlers. Each is declared once, for the router and for the OpenAPI document.

mod bindings;
mod city;
mod create;
mod events;
mod mail;
mod sessions;
mod tracker;
mod work;

use std::sync::Arc;

use axum::{Json, extract::State, http::StatusCode};
use utoipa_axum::router::OpenApiRouter;

use super::{refusal::Refusal, service::Service};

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

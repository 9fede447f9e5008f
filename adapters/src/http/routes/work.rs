//! The workflow surfaces: work, its owner and its routes.

use axum::{Json, extract::State, http::StatusCode};
use gc_core::{
    command::{Command, Outcome, Placement},
    names::Token,
    work::WorkStatus,
};
use serde::{Deserialize, Deserializer};
use utoipa::{IntoParams, ToSchema, openapi::ObjectBuilder};
use utoipa_axum::routes;

use super::{Answer, Made, Routes, Shared};
use crate::{
    http::{
        page::{Page, filter, selected},
        request::{Id, InRig, Key, Posted, Query, in_rig},
    },
    objects::{self, Work},
};

pub(super) fn routes() -> Routes {
    Routes::default()
        .routes(routes!(list_work, create_work))
        .routes(routes!(show_work, update_work))
        .routes(routes!(claim_work))
        .routes(routes!(requeue_work))
        .routes(routes!(close_work))
        .routes(routes!(sling))
}

fn item(outcome: Outcome) -> Answer<Work> {
    match outcome {
        Outcome::Work(work) => Ok(Json(objects::work(&work))),
        other => Err(other.into()),
    }
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct Listing {
    /// Statuses, between commas, or `all`. By default, `open,in_progress`.
    #[param(schema_with = statuses)]
    status: Option<String>,
    #[param(minimum = 1, maximum = 1000)]
    limit: Option<usize>,
    /// The `next_cursor` of the page before.
    cursor: Option<String>,
}

fn statuses() -> ObjectBuilder {
    filter(WorkStatus::ALL)
}

/// List work items
#[utoipa::path(
    get, path = "/v0/work", tag = "work", params(Listing),
    responses((status = 200, body = Page<Work>)),
)]
async fn list_work(State(service): Shared, Query(ask): Query<Listing>) -> Answer<Page<Work>> {
    let statuses = selected(ask.status.as_deref(), WorkStatus::ALL)?;
    match service.run(Command::ListWork(statuses)).await? {
        Outcome::Items(items) => {
            Page::of(items, (ask.limit, ask.cursor), |it| &it.id, |it| objects::work(it)).map(Json)
        }
        other => Err(other.into()),
    }
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct NewWork {
    #[schema(min_length = 1)]
    title: String,
    description: Option<String>,
    /// The items that must be finished first.
    blocked_by: Option<Vec<String>>,
    /// The session that owns it. It cannot go with `routed_to`.
    assignee: Option<String>,
    /// The agent config that it is demand for. Also read as `gc.routed_to`.
    #[serde(alias = "gc.routed_to")]
    routed_to: Option<String>,
    /// The agent config that will execute it. Also read as `gc.execution_routed_to`.
    #[serde(alias = "gc.execution_routed_to")]
    execution_routed_to: Option<String>,
    rig: Option<String>,
}

/// Create a work item, with its owner or routes
#[utoipa::path(
    post, path = "/v0/work", tag = "work", params(InRig, Key), request_body = NewWork,
    responses((status = 201, body = Work)),
)]
async fn create_work(State(service): Shared, Posted(new, envelope): Posted<NewWork>) -> Made<Work> {
    let [assignee, routed_to, execution_routed_to] =
        [new.assignee, new.routed_to, new.execution_routed_to]
            .map(|field| field.map(|token| Some(token.into())));
    let command = Command::CreateWork {
        title: new.title,
        description: new.description.unwrap_or_default(),
        blocked_by: new.blocked_by.into_iter().flatten().map(Into::into).collect(),
        placement: Placement { assignee, routed_to, execution_routed_to },
    };
    Ok((StatusCode::CREATED, item(service.run(envelope.once(new.rig, command)?).await?)?))
}

/// Show a work item
#[utoipa::path(
    get, path = "/v0/work/{id}", tag = "work", params(Id), responses((status = 200, body = Work)),
)]
async fn show_work(State(service): Shared, Id(id): Id) -> Answer<Work> {
    item(service.run(Command::ShowWork(id.into())).await?)
}

/// A field that is left out stays as it is, and `null` clears it.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct WorkUpdate {
    /// The session that owns it. Setting it drops the route.
    #[serde(default, deserialize_with = "present")]
    #[schema(value_type = Option<String>)]
    assignee: Option<Option<Token>>,
    /// The agent config that it is demand for, while it has no owner. Also read as `gc.routed_to`.
    #[serde(default, deserialize_with = "present", alias = "gc.routed_to")]
    #[schema(value_type = Option<String>)]
    routed_to: Option<Option<Token>>,
    /// The agent config that will execute it. Also read as `gc.execution_routed_to`.
    #[serde(default, deserialize_with = "present", alias = "gc.execution_routed_to")]
    #[schema(value_type = Option<String>)]
    execution_routed_to: Option<Option<Token>>,
    rig: Option<String>,
}

fn present<'de, D: Deserializer<'de>>(field: D) -> Result<Option<Option<Token>>, D::Error> {
    Option::deserialize(field).map(Some)
}

/// Change a work item's owner and routes, in one commit
#[utoipa::path(
    patch, path = "/v0/work/{id}", tag = "work", params(Id, InRig), request_body = WorkUpdate,
    responses((status = 200, body = Work)),
)]
async fn update_work(
    State(service): Shared,
    Id(id): Id,
    Posted(update, envelope): Posted<WorkUpdate>,
) -> Answer<Work> {
    let WorkUpdate { assignee, routed_to, execution_routed_to, rig } = update;
    let command =
        Command::PlaceWork(id.into(), Placement { assignee, routed_to, execution_routed_to });
    item(service.run(in_rig(envelope.rig(rig)?, command)).await?)
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Claim {
    /// The session that takes it, which must exist.
    session_id: String,
    rig: Option<String>,
}

/// Take a work item for a session, unless another owns it
#[utoipa::path(
    post, path = "/v0/work/{id}/claim", tag = "work", params(Id, InRig), request_body = Claim,
    responses((status = 200, body = Work)),
)]
async fn claim_work(
    State(service): Shared,
    Id(id): Id,
    Posted(Claim { session_id, rig }, envelope): Posted<Claim>,
) -> Answer<Work> {
    let command = Command::For(session_id.into(), Command::Claim(id.into()).into());
    item(service.run(in_rig(envelope.rig(rig)?, command)).await?)
}

/// Take a work item from its owner, so that its route counts again
#[utoipa::path(
    post, path = "/v0/work/{id}/requeue", tag = "work", params(Id),
    responses((status = 200, body = Work)),
)]
async fn requeue_work(State(service): Shared, Id(id): Id) -> Answer<Work> {
    item(service.run(Command::Requeue(id.into())).await?)
}

/// Finish a work item
#[utoipa::path(
    post, path = "/v0/work/{id}/close", tag = "work", params(Id),
    responses((status = 200, body = Work)),
)]
async fn close_work(State(service): Shared, Id(id): Id) -> Answer<Work> {
    item(service.run(Command::Finish(id.into())).await?)
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Sling {
    /// A session, or `template:<config>`.
    target: String,
    /// A work item's ID, or the title of a new one.
    #[schema(min_length = 1)]
    bead: String,
    rig: Option<String>,
}

/// Assign work to a session, or route it to an agent config
#[utoipa::path(
    post, path = "/v0/sling", tag = "work", params(InRig, Key), request_body = Sling,
    responses((status = 200, body = Work)),
)]
async fn sling(State(service): Shared, Posted(sling, envelope): Posted<Sling>) -> Answer<Work> {
    let command = Command::Sling { target: sling.target.into(), work: sling.bead };
    item(service.run(envelope.once(sling.rig, command)?).await?)
}

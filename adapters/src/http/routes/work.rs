//! The workflow surfaces: work, its owner and its routes.

use std::sync::Arc;

use axum::{Json, extract::State, http::StatusCode};
use gc_core::{
    city::{
        self, CityView,
        client::{self, Directive},
    },
    command::{Command, Outcome, Placement},
    config::{Limit, Money},
    error::Error,
    names::{Token, WorkId},
    tracker::{Link, Tracked},
    work,
    workflow::Change,
};
use serde::Deserialize;
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;

use super::{
    Answer, Made, Routes, Shared,
    tracker::{CardUpdate, Listing, present},
};
use crate::{
    http::{
        page::{Page, Paging},
        request::{Id, InRig, Key, Posted, Query, in_rig, malformed},
        service::Service,
    },
    objects::{self, Dossier, Item},
    system::clock,
};

pub(super) fn routes() -> Routes {
    Routes::default()
        .routes(routes!(list_work, create_work))
        .routes(routes!(show_work, update_work, delete_work))
        .routes(routes!(claim_work))
        .routes(routes!(requeue_work))
        .routes(routes!(close_work))
        .routes(routes!(retry_work))
        .routes(routes!(limit_work))
        .routes(routes!(sling))
}

/// These items, with their cards. A driver runs the session model alone, and so has none.
async fn with_cards(
    service: &Arc<Service>,
    works: Vec<Arc<work::Work>>,
) -> Result<Vec<Tracked>, Error> {
    if !service.has_store() {
        return Ok(works.into_iter().map(|work| Tracked::new(work, None)).collect());
    }
    let read = |view: CityView<'_>| works.into_iter().map(|work| view.tracked(work)).collect();
    service.with_store(move |store| Ok(store.read_city::<Result<_, _>>(read)??)).await
}

async fn item(service: &Arc<Service>, command: impl Into<client::Command>) -> Answer<Item> {
    match service.run(command).await? {
        Outcome::Work(work) => {
            let blank = Tracked::new(work.clone(), None);
            Ok(Json(objects::item(&with_cards(service, vec![work]).await?.pop().unwrap_or(blank))))
        }
        other => Err(other.into()),
    }
}

/// List work items
#[utoipa::path(
    get, path = "/v0/work", tag = "work", params(Listing),
    responses((status = 200, body = Page<Item>)),
)]
async fn list_work(State(service): Shared, Query(ask): Query<Listing>) -> Answer<Page<Item>> {
    let filter = ask.filter()?;
    let page = match ask.plain_statuses(&filter) {
        Some(statuses) => {
            let paging = Paging {
                command: Command::ListWork(statuses.clone()).into(),
                filter: String::new(),
                belongs: |work: &work::Work| statuses.contains(&work.status),
                limit: ask.limit,
                cursor: ask.cursor,
            };
            let page = paging.read(&service, |outcome| match outcome {
                Outcome::Items(items) => Ok(items),
                other => Err(other.into()),
            });
            page.await?
        }
        None => {
            let names = in_rig(ask.rig, Command::ListWork(Vec::new()));
            let search =
                move |view: CityView<'_>| city::select(view, &filter, &names, clock::now());
            let found = service.with_store(|store| store.read_city(search)?).await?;
            Page::of(found.into_iter().map(|item| item.work).collect(), ask.limit, ask.cursor)?
        }
    };
    let items = with_cards(&service, page.items().into()).await?;
    Ok(Json(page.with_items(items.iter().map(objects::item).collect())))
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
    /// Its priority, labels and the like.
    card: Option<CardUpdate>,
    rig: Option<String>,
}

/// Create a work item, with its owner or routes
#[utoipa::path(
    post, path = "/v0/work", tag = "work", params(InRig, Key), request_body = NewWork,
    responses((status = 201, body = Item)),
)]
async fn create_work(State(service): Shared, Posted(new, envelope): Posted<NewWork>) -> Made<Item> {
    let [assignee, routed_to, execution_routed_to] =
        [new.assignee, new.routed_to, new.execution_routed_to]
            .map(|field| field.map(|token| Some(token.into())));
    let placement = Placement { assignee, routed_to, execution_routed_to };
    let (title, description) = (new.title, new.description.unwrap_or_default());
    let blocked_by = Vec::from_iter(new.blocked_by.into_iter().flatten().map(WorkId::from));
    let mut edit = new.card.map(CardUpdate::into_edit).transpose()?;
    if let Some(edit) = &mut edit {
        (edit.title, edit.description) = (Some(title.clone()), Some(description.clone()));
        edit.added_links.extend(blocked_by.iter().map(|id| (id.clone(), Link::Blocks)));
        edit.placement = placement.clone();
    }
    let invocation = envelope
        .once(new.rig, Command::CreateWork { title, description, blocked_by, placement })?;
    let command = match edit {
        Some(edit) => client::Command::Track(invocation, Change::Create(None, edit).into()),
        None => invocation.into(),
    };
    Ok((StatusCode::CREATED, item(&service, command).await?))
}

/// Show a work item, with its attempts, its cost and its history
#[utoipa::path(
    get, path = "/v0/work/{id}", tag = "work", params(Id),
    responses((status = 200, body = Dossier)),
)]
async fn show_work(State(service): Shared, Id(id): Id) -> Answer<Dossier> {
    Ok(Json(match service.run(Command::ShowWork(id.into())).await? {
        Outcome::Work(work) if service.has_store() => {
            service.with_store(move |store| Dossier::of(&work, Some(store))).await?
        }
        Outcome::Work(work) => Dossier::of(&work, None)?,
        other => return Err(other.into()),
    }))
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
    /// Its title, status, priority and the like. With this, an owner may go with a route.
    card: Option<CardUpdate>,
    rig: Option<String>,
}

/// Change a work item's owner, routes and card, in one commit
#[utoipa::path(
    patch, path = "/v0/work/{id}", tag = "work", params(Id, InRig), request_body = WorkUpdate,
    responses((status = 200, body = Item)),
)]
async fn update_work(
    State(service): Shared,
    Id(id): Id,
    Posted(update, envelope): Posted<WorkUpdate>,
) -> Answer<Item> {
    let WorkUpdate { assignee, routed_to, execution_routed_to, card, rig } = update;
    let placement = Placement { assignee, routed_to, execution_routed_to };
    let invocation =
        in_rig(envelope.rig(rig)?, Command::PlaceWork(id.as_str().into(), placement.clone()));
    let Some(mut edit) = card.map(CardUpdate::into_edit).transpose()? else {
        return item(&service, invocation).await;
    };
    edit.placement = placement;
    item(&service, client::Command::Track(invocation, Change::Update(id.into(), edit).into())).await
}

/// Delete a work item, and every dependency on it. Its ID is never used again
#[utoipa::path(
    delete, path = "/v0/work/{id}", tag = "work", params(Id),
    responses((status = 200, body = Item)),
)]
async fn delete_work(State(service): Shared, Id(id): Id) -> Answer<Item> {
    let invocation = Command::ShowWork(id.as_str().into()).into();
    item(&service, client::Command::Track(invocation, Change::Delete(id.into()).into())).await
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
    responses((status = 200, body = Item)),
)]
async fn claim_work(
    State(service): Shared,
    Id(id): Id,
    Posted(Claim { session_id, rig }, envelope): Posted<Claim>,
) -> Answer<Item> {
    let command = Command::For(session_id.into(), Command::Claim(id.into()).into());
    item(&service, in_rig(envelope.rig(rig)?, command)).await
}

/// Take a work item from its owner, so that its route counts again
#[utoipa::path(
    post, path = "/v0/work/{id}/requeue", tag = "work", params(Id),
    responses((status = 200, body = Item)),
)]
async fn requeue_work(State(service): Shared, Id(id): Id) -> Answer<Item> {
    item(&service, Command::Requeue(id.into())).await
}

/// Other parameters are passed over, as they always were on this route.
#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Closing {
    /// Why it is finished.
    #[param(min_length = 1, nullable = false)]
    reason: Option<String>,
}

/// Finish a work item
#[utoipa::path(
    post, path = "/v0/work/{id}/close", tag = "work", params(Id, Closing),
    responses((status = 200, body = Item)),
)]
async fn close_work(
    State(service): Shared,
    Id(id): Id,
    Query(Closing { reason }): Query<Closing>,
) -> Answer<Item> {
    let finish = Command::Finish(id.into());
    match reason {
        Some(reason) => item(&service, client::Command::Finish(finish.into(), reason)).await,
        None => item(&service, finish).await,
    }
}

/// Give a work item that is set aside its route again
#[utoipa::path(
    post, path = "/v0/work/{id}/retry", tag = "work", params(Id),
    responses((status = 200, body = Item)),
)]
async fn retry_work(State(service): Shared, Id(id): Id) -> Answer<Item> {
    item(&service, client::Command::Direct(Directive::RetryItem(id.into()), None)).await
}

/// A field that is left out stays as it is.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct ItemBudget {
    #[schema(minimum = 0)]
    max_usd: Option<f64>,
    #[schema(minimum = 0)]
    max_tokens: Option<i64>,
}

/// Give a work item a budget of its own
#[utoipa::path(
    post, path = "/v0/work/{id}/budget", tag = "work", params(Id), request_body = ItemBudget,
    responses((status = 200, body = Item)),
)]
async fn limit_work(
    State(service): Shared,
    Id(id): Id,
    Posted(budget, _): Posted<ItemBudget>,
) -> Answer<Item> {
    let money =
        |dollars| Money::from_dollars(dollars).ok_or_else(|| malformed("`max_usd` is below 0"));
    let count = |tokens| u64::try_from(tokens).map_err(|_| malformed("`max_tokens` is below 0"));
    let tokens = budget.max_tokens.map(count).transpose()?;
    let limit = Limit::new(budget.max_usd.map(money).transpose()?, tokens);
    item(&service, client::Command::Direct(Directive::LimitItem(id.into(), limit), None)).await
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
    responses((status = 200, body = Item)),
)]
async fn sling(State(service): Shared, Posted(sling, envelope): Posted<Sling>) -> Answer<Item> {
    let command = Command::Sling { target: sling.target.into(), work: sling.bead };
    item(&service, envelope.once(sling.rig, command)?).await
}

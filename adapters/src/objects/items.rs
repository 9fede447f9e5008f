//! Work items.

use std::collections::{BTreeMap, BTreeSet};

use gc_core::{
    names::{AgentId, Token, WorkId},
    tracker::{self, Link, OUTCOME, Status, Tracked},
    work::{self, WorkStatus},
};
use serde::Serialize;
use serde_json::Value;
use utoipa::{ToSchema, openapi::ObjectBuilder};

use super::schema::spellings;
use crate::system::clock::rfc3339;

/// A work item.
#[derive(Serialize, ToSchema)]
pub struct Work {
    #[schema(value_type = String)]
    id: WorkId,
    title: String,
    description: String,
    #[schema(schema_with = work_statuses)]
    status: WorkStatus,
    /// The ID of the session that owns it.
    #[schema(value_type = Option<String>)]
    assignee: Option<Token>,
    #[schema(value_type = Option<String>)]
    routed_to: Option<AgentId>,
    #[schema(value_type = Option<String>)]
    execution_routed_to: Option<AgentId>,
    #[schema(value_type = Vec<String>)]
    blocked_by: BTreeSet<WorkId>,
    /// Whether it is open, and waits for nothing.
    ready: bool,
    #[schema(format = DateTime)]
    created_at: String,
}

/// `work` as an object.
pub fn work(work: &work::Work) -> Work {
    Work {
        id: work.id.clone(),
        title: work.title.clone(),
        description: work.description.clone(),
        status: work.status,
        assignee: work.assignee.clone(),
        routed_to: work.routed_to.clone(),
        execution_routed_to: work.execution_routed_to.clone(),
        blocked_by: work.blocked_by.clone(),
        ready: work.is_ready(),
        created_at: rfc3339(work.created_at),
    }
}

fn work_statuses() -> ObjectBuilder {
    spellings(WorkStatus::ALL)
}

/// A work item, with what the tracker has of it.
#[derive(Serialize, ToSchema)]
pub struct Item {
    #[serde(flatten)]
    work: Work,
    /// Its `status`, unless it is `blocked`, `deferred`, `pinned` or `hooked`.
    #[schema(schema_with = tracker_statuses)]
    tracker_status: Status,
    /// From 0, the most urgent, to 4.
    priority: u8,
    #[serde(rename = "type")]
    kind: String,
    labels: BTreeSet<String>,
    #[schema(value_type = Object)]
    metadata: BTreeMap<String, Value>,
    notes: String,
    design: String,
    acceptance_criteria: String,
    external_ref: Option<String>,
    comments: Vec<Comment>,
    #[schema(value_type = Option<String>)]
    parent: Option<WorkId>,
    /// All that it depends on, its blockers and its parent among them.
    dependencies: Vec<Dependency>,
    ephemeral: bool,
    #[schema(format = DateTime)]
    defer_until: Option<String>,
    #[schema(format = DateTime)]
    updated_at: String,
    /// `null` also if it was closed before such times were kept.
    #[schema(format = DateTime)]
    closed_at: Option<String>,
    close_reason: Option<String>,
    /// Its metadata `gc.outcome`, such as `pass` or `fail`.
    outcome: Option<String>,
}

#[derive(Serialize, ToSchema)]
struct Comment {
    author: String,
    text: String,
    #[schema(format = DateTime)]
    created_at: String,
}

#[derive(Serialize, ToSchema)]
struct Dependency {
    #[schema(value_type = String)]
    id: WorkId,
    #[serde(rename = "type")]
    #[schema(schema_with = links)]
    link: Link,
}

/// `tracked` as an object.
pub fn item(tracked: &Tracked) -> Item {
    let card = &tracked.card;
    let unless_empty = |text: &String| (!text.is_empty()).then(|| text.clone());
    let comment = |it: &tracker::Comment| Comment {
        author: it.author.clone(),
        text: it.text.clone(),
        created_at: rfc3339(it.created_at),
    };
    let dependency = |(id, link): (&WorkId, Link)| Dependency { id: id.clone(), link };
    Item {
        work: work(&tracked.work),
        tracker_status: tracked.status(),
        priority: card.priority.level(),
        kind: card.kind().into(),
        labels: card.labels.clone(),
        metadata: card.metadata.clone(),
        notes: card.notes.clone(),
        design: card.design.clone(),
        acceptance_criteria: card.acceptance.clone(),
        external_ref: unless_empty(&card.external_ref),
        comments: card.comments.iter().map(comment).collect(),
        parent: card.parent().cloned(),
        dependencies: tracked.dependencies().map(dependency).collect(),
        ephemeral: card.is_ephemeral,
        defer_until: card.defer_until.map(rfc3339),
        updated_at: rfc3339(tracked.updated_at()),
        closed_at: card.closed_at.map(rfc3339),
        close_reason: unless_empty(&card.close_reason),
        outcome: card.text_of(OUTCOME),
    }
}

pub(crate) fn tracker_statuses() -> ObjectBuilder {
    spellings(Status::ALL)
}

pub(crate) fn links() -> ObjectBuilder {
    spellings(Link::ALL)
}

//! Items and events as `bd` and Gas City print them. An empty field is left out, and is never null.

use gc_core::{
    bead::Bead,
    city::{CityEvent, CityView},
    journal::{Event, Reason},
    names::{Token, WorkId},
    store::{Key, Unreadable},
    tracker::{Comment, EXECUTION_ROUTE, Link, ROUTE, Tracked},
};
use serde_json::{Value, json};

use crate::{store::Line, system::clock::rfc3339};

/// The name that the owner of `item` has in `$GC_AGENT`, which is what its scripts compare with.
pub fn assignee(view: CityView<'_>, item: &Tracked) -> Result<Option<Token>, Unreadable> {
    let Some(owner) = &item.work.assignee else { return Ok(None) };
    let bead = view.sessions.value::<Bead>(&Key::Id(owner.clone()))?;
    let Some(bead) = bead else { return Ok(Some(owner.clone())) };
    let identity = bead.identity().filter(|_| bead.alias.is_none());
    Ok(Some(identity.map_or_else(|| bead.handle().into(), |identity| identity.token())))
}

/// The fields that every command prints.
pub fn plain(view: CityView<'_>, item: &Tracked) -> Result<Value, Unreadable> {
    let Tracked { work, card, .. } = item;
    let mut metadata = card.metadata.clone();
    for (key, route) in [(ROUTE, &work.routed_to), (EXECUTION_ROUTE, &work.execution_routed_to)] {
        metadata.extend(route.as_ref().map(|route| (key.into(), route.as_str().into())));
    }
    let optional = json!({
        "description": work.description,
        "design": card.design,
        "acceptance_criteria": card.acceptance,
        "notes": card.notes,
        "assignee": assignee(view, item)?,
        "created_by": card.created_by,
        "closed_at": card.closed_at.map(rfc3339),
        "close_reason": card.close_reason,
        "defer_until": card.defer_until.map(rfc3339),
        "external_ref": card.external_ref,
        "ephemeral": card.is_ephemeral,
        "is_template": card.is_template,
        "labels": card.labels,
        "metadata": metadata,
        "parent": card.parent(),
    });
    let mut object = json!({
        "id": work.id,
        "title": work.title,
        "status": item.status(),
        "priority": card.priority.level(),
        "issue_type": card.kind(),
        "created_at": rfc3339(work.created_at),
        "updated_at": rfc3339(item.updated_at()),
    });
    if let Value::Object(optional) = optional {
        optional.into_iter().for_each(|(key, value)| add(&mut object, &key, value));
    }
    Ok(object)
}

fn add(object: &mut Value, key: &str, value: Value) {
    let is_empty = match &value {
        Value::Null | Value::Bool(false) => true,
        Value::String(text) => text.is_empty(),
        Value::Array(items) => items.is_empty(),
        Value::Object(entries) => entries.is_empty(),
        Value::Bool(true) | Value::Number(_) => false,
    };
    if !is_empty {
        object[key] = value;
    }
}

/// An element of a list, whose dependencies are edges. Only blockers are counted, as in `bd`.
pub fn listed(view: CityView<'_>, item: &Tracked) -> Result<Value, Unreadable> {
    let (id, mut object) = (&item.work.id, plain(view, item)?);
    let edges = item.dependencies().map(|(target, link)| edge(id, target, link));
    add(&mut object, "dependencies", edges.collect());
    let dependents = view.dependents(id)?;
    object["dependency_count"] = item.work.blocked_by.len().into();
    object["dependent_count"] =
        dependents.iter().filter(|it| it.work.blocked_by.contains(id)).count().into();
    object["comment_count"] = item.card.comments.len().into();
    Ok(object)
}

/// That `id` depends on `target`.
pub fn edge(id: &WorkId, target: &WorkId, link: Link) -> Value {
    json!({"issue_id": id, "depends_on_id": target, "type": link})
}

/// An item by itself, with whole items for what it needs and for what needs it.
pub fn shown(view: CityView<'_>, item: &Tracked) -> Result<Value, Unreadable> {
    let mut object = plain(view, item)?;
    add(&mut object, "dependencies", needed_by(view, item)?.into());
    add(&mut object, "dependents", needing(view, &item.work.id)?.into());
    let comments = item.card.comments.iter().zip(1..);
    add(&mut object, "comments", comments.map(|(it, at)| comment(&item.work.id, at, it)).collect());
    Ok(object)
}

/// The comment of this number, from 1, on an item.
pub fn comment(item: &WorkId, number: usize, comment: &Comment) -> Value {
    let (author, text, created_at) = (&comment.author, &comment.text, rfc3339(comment.created_at));
    json!({"id": number, "issue_id": item, "author": author, "text": text, "created_at": created_at})
}

fn linked(view: CityView<'_>, item: &Tracked, link: Link) -> Result<Value, Unreadable> {
    let mut object = plain(view, item)?;
    object["dependency_type"] = json!(link);
    Ok(object)
}

/// The items that `item` depends on.
pub fn needed_by(view: CityView<'_>, item: &Tracked) -> Result<Vec<Value>, Unreadable> {
    let mut objects = Vec::new();
    for (target, link) in item.dependencies() {
        objects.extend(view.item(target)?.map(|it| linked(view, &it, link)).transpose()?);
    }
    Ok(objects)
}

/// The items that depend on `id`.
pub fn needing(view: CityView<'_>, id: &WorkId) -> Result<Vec<Value>, Unreadable> {
    let mut objects = Vec::new();
    for item in view.dependents(id)? {
        for (_, link) in item.dependencies().filter(|(target, _)| *target == id) {
            objects.push(linked(view, &item, link)?);
        }
    }
    Ok(objects)
}

/// A line of the journal with Gas City's keys besides ours. The payload of an event about an item is
/// that item as it is now.
pub fn event(view: CityView<'_>, line: &Line) -> Result<Value, Unreadable> {
    let mut object = json!(super::events::line(line));
    let own_type = format!("gc.{}", object["reason"].as_str().unwrap_or_default());
    let actor = match &line.event {
        CityEvent::Session(Event { reason: Reason::Claimed(bead), .. }) => bead.as_str(),
        event => event.handle().map_or("gc", Token::as_str),
    };
    object["seq"] = line.sequence.into();
    object["ts"] = rfc3339(line.at).into();
    object["type"] = line.event.gas_city_type().map_or(own_type, String::from).into();
    object["actor"] = actor.into();
    if let Some(item) = view.item(&line.event.subject().as_str().into())? {
        object["payload"] = plain(view, &item)?;
    }
    Ok(object)
}

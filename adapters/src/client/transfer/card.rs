//! What one of Gas City's beads has besides its owner, its routes and its blockers.

use std::collections::{BTreeMap, HashSet};

use gc_core::{
    time::Timestamp,
    tracker::{Card, Comment, EXECUTION_ROUTE, Link, Priority, ROUTE, Status, metadata_value},
    transfer::LegacyBead,
};
use serde::Deserialize;
use serde_json::value::RawValue;

/// The key under which metadata that is no object is kept.
const WHOLE_METADATA: &str = "value";
/// The kinds of dependency that the session model has taken as blockers.
const BLOCKING: [&str; 3] = ["blocks", "conditional-blocks", "waits-for"];

/// The types that the session model skips, and that only a card keeps from being taken for work.
const STRUCTURAL: [&str; 4] = ["convoy", "gate", "merge-request", "molecule"];

/// Has each unfinished bead of such a type imported if it is linked to another. Without it, what it
/// holds back would be released, or would wait for ever. Its card keeps its type.
pub(super) fn admit_what_others_hang_on(beads: &mut [LegacyBead], cards: &[Card]) {
    let mut linked = HashSet::<String>::new();
    for (bead, card) in beads.iter().zip(cards) {
        let targets = bead.dependencies.iter().map(|(_, target)| target.as_str());
        for target in targets.chain(card.parent().map(|parent| parent.as_str())) {
            linked.extend([bead.id.clone(), target.into()]);
        }
    }
    for bead in beads {
        let is_unfinished = !["closed", "tombstone"].contains(&bead.status.as_str());
        if STRUCTURAL.contains(&bead.issue_type.as_str())
            && is_unfinished
            && linked.contains(&bead.id)
        {
            bead.issue_type = "task".into();
        }
    }
}

/// Go writes `null` for much that is empty.
#[derive(Deserialize)]
pub(super) struct Written {
    priority: Option<i64>,
    metadata: Option<Box<RawValue>>,
    notes: Option<String>,
    design: Option<String>,
    acceptance_criteria: Option<String>,
    external_ref: Option<String>,
    comments: Option<Vec<WrittenComment>>,
    parent: Option<String>,
    defer_until: Option<String>,
    ephemeral: Option<bool>,
    pinned: Option<bool>,
    is_template: Option<bool>,
    created_by: Option<String>,
    updated_at: Option<String>,
    closed_at: Option<String>,
    close_reason: Option<String>,
}

#[derive(Deserialize)]
struct WrittenComment {
    author: Option<String>,
    text: Option<String>,
    created_at: Option<String>,
}

/// The entries of `metadata`. `bd` allows any JSON there, and some versions quote an object.
pub(super) fn entries(metadata: Option<Box<RawValue>>) -> BTreeMap<String, Box<RawValue>> {
    let Some(metadata) = metadata else { return BTreeMap::new() };
    let unquoted = serde_json::from_str::<String>(metadata.get()).ok();
    let entries = serde_json::from_str(unquoted.as_deref().unwrap_or(metadata.get()));
    entries.unwrap_or_else(|_| [(WHOLE_METADATA.into(), metadata)].into())
}

fn time(field: &str, text: Option<String>) -> Result<Option<Timestamp>, String> {
    let parse = |text: String| text.parse::<jiff::Timestamp>();
    let time = text.filter(|text| !text.is_empty()).map(parse).transpose();
    Ok(time.map_err(|error| format!("{field}: {error}"))?.map(|it| Timestamp(it.as_millisecond())))
}

impl Written {
    pub(super) fn into_card(self, bead: &LegacyBead) -> Result<Card, String> {
        let mut card = Card::new(bead.id.as_str().into());
        card.is_imported = true;
        card.set_kind(&bead.issue_type);
        card.labels.extend(bead.labels.iter().cloned());
        if let Some(level) = self.priority {
            card.priority =
                Priority::try_from(u8::try_from(level.clamp(0, 4)).unwrap_or_default())?;
        }
        for (key, value) in entries(self.metadata) {
            if ![ROUTE, EXECUTION_ROUTE].contains(&key.as_str()) {
                card.metadata.insert(key, metadata_value(value.get()));
            }
        }
        card.mark = match Status::parse(&bead.status) {
            _ if self.pinned == Some(true) => Some(Status::Pinned),
            Some(Status::Open | Status::InProgress | Status::Closed) => None,
            Some(marked) => Some(marked),
            None if bead.status.is_empty() => None,
            // A status of the project's own is not ready work there, so it is none here.
            None => {
                card.labels.insert(format!("status:{}", bead.status));
                Some(Status::Deferred)
            }
        };
        for (kind, target) in bead.dependencies.iter().filter(|it| !BLOCKING.contains(&&*it.0)) {
            card.links.insert(target.as_str().into(), Link::parse(kind).unwrap_or(Link::Related));
        }
        let parent = self.parent.filter(|parent| !parent.is_empty() && card.parent().is_none());
        card.links.extend(parent.map(|parent| (parent.into(), Link::Parent)));
        for WrittenComment { author, text, created_at } in self.comments.into_iter().flatten() {
            let at = time("comments", created_at)?.unwrap_or(bead.created_at);
            card.comments.push(Comment::new(
                author.unwrap_or_default(),
                text.unwrap_or_default(),
                at,
            ));
        }
        card.notes = self.notes.unwrap_or_default();
        card.design = self.design.unwrap_or_default();
        card.acceptance = self.acceptance_criteria.unwrap_or_default();
        card.external_ref = self.external_ref.unwrap_or_default();
        card.created_by = self.created_by.unwrap_or_default();
        card.close_reason = self.close_reason.unwrap_or_default();
        card.is_ephemeral = self.ephemeral.unwrap_or_default();
        card.is_template = self.is_template.unwrap_or_default();
        card.defer_until = time("defer_until", self.defer_until)?;
        card.updated_at = time("updated_at", self.updated_at)?;
        card.closed_at = time("closed_at", self.closed_at)?;
        Ok(card)
    }
}

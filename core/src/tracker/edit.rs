//! Changes to one item, which are made in one commit.

use alloc::{collections::BTreeMap, format, string::String, vec::Vec};

use serde_json::Value;

use super::{
    Card, Comment, Link, Priority, Status,
    card::{as_text, is_shallow},
    filter::{EXECUTION_ROUTE, ROUTE},
};
use crate::{
    base::{
        error::Error,
        limits::{MAX_CARD_BYTES, MAX_CARD_ENTRIES},
        names::{Token, WorkId},
        time::Timestamp,
    },
    session::command::{Placement, checked_key, checked_text, invalid},
};

/// Changes to one item. What is `None` or empty stays as it is, and `Some(None)` is cleared.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Edit {
    /// Its title.
    pub title: Option<String>,
    /// Its description.
    pub description: Option<String>,
    /// Its status.
    pub status: Option<Status>,
    /// Whether the calling session claims it, or else the session that `actor` names.
    pub claims: bool,
    /// Whether it is closed as failed. An attempt at a step may then be followed by another.
    pub fails: bool,
    /// Whether a close is refused while it waits for a blocker, or has open children or members.
    pub is_careful: bool,
    /// Its owner and routes. Given both, the owner has it, and the route says where it came from.
    pub placement: Placement,
    /// Its priority.
    pub priority: Option<Priority>,
    /// Its type.
    pub kind: Option<String>,
    /// Whether it loses the labels that it has.
    pub clears_labels: bool,
    /// Labels that it gains.
    pub added_labels: Vec<String>,
    /// Labels that it loses.
    pub removed_labels: Vec<String>,
    /// Its metadata. Write it through [`Self::set_metadata`].
    metadata: BTreeMap<String, Option<Value>>,
    /// Its notes.
    pub notes: Option<String>,
    /// A line to add to those.
    pub appended_notes: Option<String>,
    /// How it is to be done.
    pub design: Option<String>,
    /// How to tell that it is done.
    pub acceptance: Option<String>,
    /// What another tracker calls it.
    pub external_ref: Option<String>,
    /// A comment to add.
    pub comment: Option<String>,
    /// The reason that it is closed with.
    pub close_reason: Option<String>,
    /// Its parent.
    pub parent: Option<Option<WorkId>>,
    /// Dependencies that it gains.
    pub added_links: Vec<(WorkId, Link)>,
    /// The items that come to wait for it.
    pub blocked: Vec<WorkId>,
    /// The items that it no longer depends on, in any way.
    pub removed_links: Vec<WorkId>,
    /// The time that it waits for.
    pub defer_until: Option<Option<Timestamp>>,
    /// Whether it is not meant to be kept.
    pub is_ephemeral: Option<bool>,
    /// Who asks, if that is no session.
    pub actor: Option<String>,
}

impl Edit {
    /// Sets the metadata under `key`, or with `None` removes it. The two keys that are routes go to
    /// the placement, and there an empty value clears too.
    pub fn set_metadata(&mut self, key: &str, value: Option<Value>) {
        let route = || {
            let text = value.as_ref().filter(|value| !value.is_null()).map(as_text);
            Some(text.filter(|text| !text.is_empty()).map(Token::from))
        };
        match key {
            ROUTE => self.placement.routed_to = route(),
            EXECUTION_ROUTE => self.placement.execution_routed_to = route(),
            _ => {
                let storable = |it: Value| if is_shallow(&it) { it } else { as_text(&it).into() };
                self.metadata.insert(key.into(), value.map(storable));
            }
        }
    }

    /// Whether whoever asks says that it begins the item itself.
    pub(crate) fn takes_up(&self) -> bool {
        self.claims
            || (self.status == Some(Status::InProgress) && self.placement.assignee.is_none())
    }

    /// Makes those of its changes that concern nothing but the card.
    pub(crate) fn write_on(
        &self,
        card: &mut Card,
        author: &str,
        now: Timestamp,
    ) -> Result<(), Error> {
        let before = card.clone();
        card.priority = self.priority.unwrap_or(card.priority);
        card.is_ephemeral = self.is_ephemeral.unwrap_or(card.is_ephemeral);
        if let Some(kind) = &self.kind {
            checked_key("type", kind)?;
            card.set_kind(kind);
        }
        card.labels.retain(|label| !self.clears_labels && !self.removed_labels.contains(label));
        for label in self.added_labels.iter().map(|it| it.trim()).filter(|it| !it.is_empty()) {
            checked_key("label", label)?;
            card.labels.insert(label.into());
        }
        for (key, value) in &self.metadata {
            checked_key("metadata key", key)?;
            match value {
                Some(value) => card.metadata.insert(key.clone(), value.clone()),
                None => card.metadata.remove(key),
            };
        }
        for (field, text) in [
            (&mut card.notes, &self.notes),
            (&mut card.design, &self.design),
            (&mut card.acceptance, &self.acceptance),
            (&mut card.external_ref, &self.external_ref),
        ] {
            if let Some(text) = text {
                field.clone_from(text);
            }
        }
        if let Some(line) = &self.appended_notes {
            let gap = if card.notes.is_empty() { "" } else { "\n" };
            card.notes = format!("{}{gap}{line}", card.notes);
        }
        if let Some(text) = &self.comment {
            card.comments.push(Comment::new(author.into(), checked_text("comment", text)?, now));
        }
        if let Some(time) = self.defer_until {
            card.defer_until = time.filter(|time| *time > now);
        }
        check_growth(&before, card)
    }

    /// The names of the parts of the card, and of the text, that it changes.
    pub(crate) fn parts(&self) -> Vec<&'static str> {
        let has_labels = !(self.added_labels.is_empty() && self.removed_labels.is_empty());
        let has_links = !(self.added_links.is_empty() && self.removed_links.is_empty());
        let parts = [
            ("title", self.title.is_some()),
            ("description", self.description.is_some()),
            ("status", self.status.is_some_and(|status| status != Status::Closed)),
            ("priority", self.priority.is_some()),
            ("type", self.kind.is_some()),
            ("labels", has_labels || self.clears_labels),
            ("metadata", !self.metadata.is_empty()),
            ("notes", self.notes.is_some() || self.appended_notes.is_some()),
            ("design", self.design.is_some()),
            ("acceptance criteria", self.acceptance.is_some()),
            ("external reference", self.external_ref.is_some()),
            ("comments", self.comment.is_some()),
            ("dependencies", has_links || self.parent.is_some()),
            ("time", self.defer_until.is_some()),
            ("lifetime", self.is_ephemeral.is_some()),
        ];
        parts.into_iter().filter(|(_, is_changed)| *is_changed).map(|(part, _)| part).collect()
    }
}

/// A card that an import has made larger than the limits can still be changed, if it does not grow.
fn check_growth(before: &Card, after: &Card) -> Result<(), Error> {
    let entries = |card: &Card| card.labels.len() + card.metadata.len();
    let bytes = |card: &Card| serde_json::to_string(card).map_or(usize::MAX, |json| json.len());
    if entries(after) > MAX_CARD_ENTRIES.max(entries(before)) {
        let message = format!(
            "{} would have more than {MAX_CARD_ENTRIES} labels and metadata keys",
            after.id
        );
        return Err(invalid(message, "remove some"));
    }
    if bytes(after) > MAX_CARD_BYTES && bytes(after) > bytes(before) {
        let message = format!(
            "the notes, comments and metadata of {} would pass {MAX_CARD_BYTES} bytes",
            after.id
        );
        return Err(invalid(message, "put the text in a file, and note its path"));
    }
    Ok(())
}

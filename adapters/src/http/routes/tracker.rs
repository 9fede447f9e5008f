//! What requests can say to the tracker: a filter, and the changes to a card.

use std::collections::BTreeMap;

use gc_core::{
    time::Timestamp,
    tracker::{Edit, Filter, Link, Priority, Status},
    work::WorkStatus,
};
use serde::{Deserialize, Deserializer};
use serde_json::Value;
use utoipa::{IntoParams, ToSchema, openapi::ObjectBuilder};

use crate::{
    http::{
        page::{filter, selected},
        refusal::Refusal,
        request::malformed,
    },
    objects::items::{links, tracker_statuses},
};

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub(super) struct Listing {
    /// Statuses, between commas, or `all`. By default, every one but `closed`.
    #[param(schema_with = statuses)]
    status: Option<String>,
    /// Only the items that wait for nothing.
    ready: Option<bool>,
    /// Only those of this session.
    assignee: Option<String>,
    /// Only those that have all of these labels, between commas.
    label: Option<String>,
    /// Only those that have this metadata, as `KEY=VALUE`.
    #[param(pattern = "=")]
    metadata: Option<String>,
    /// Only those of this type.
    r#type: Option<String>,
    #[param(minimum = 0, maximum = 4)]
    priority: Option<u8>,
    /// Only the children of this item.
    parent: Option<String>,
    /// The rig in which `assignee` is read.
    pub(super) rig: Option<String>,
    #[param(minimum = 1, maximum = 1000)]
    pub(super) limit: Option<usize>,
    /// The `next_cursor` of the page before.
    pub(super) cursor: Option<String>,
}

fn statuses() -> ObjectBuilder {
    filter(Status::ALL)
}

impl Listing {
    pub(super) fn filter(&self) -> Result<Filter, Refusal> {
        let mut filter = Filter::default();
        filter.statuses = selected(self.status.as_deref(), Status::ALL)?;
        filter.is_ready = self.ready.unwrap_or_default();
        filter.assignee = self.assignee.as_deref().map(Into::into);
        filter.labels.extend(self.label.iter().flat_map(|it| it.split(',')).map(String::from));
        if let Some(entry) = &self.metadata {
            let entry =
                entry.split_once('=').ok_or_else(|| malformed("`metadata` is KEY=VALUE"))?;
            filter.metadata.push((entry.0.into(), entry.1.into()));
        }
        filter.kind.clone_from(&self.r#type);
        filter.priority = self.priority.map(Priority::try_from).transpose().map_err(malformed)?;
        filter.parent = self.parent.as_deref().map(Into::into);
        Ok(filter)
    }

    /// The statuses of the session model that it asks for, if it asks for nothing else.
    pub(super) fn plain_statuses(&self, filter: &Filter) -> Option<Vec<WorkStatus>> {
        let mut plain = Filter::default();
        plain.statuses.clone_from(&filter.statuses);
        selected(self.status.as_deref(), WorkStatus::ALL).ok().filter(|_| plain == *filter)
    }
}

/// What the tracker has of an item. A field that is left out stays as it is.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct CardUpdate {
    #[schema(min_length = 1)]
    title: Option<String>,
    description: Option<String>,
    #[schema(schema_with = tracker_statuses, required = false)]
    status: Option<Status>,
    /// From 0, the most urgent, to 4.
    #[schema(value_type = Option<u8>, minimum = 0, maximum = 4)]
    priority: Option<Priority>,
    #[serde(rename = "type")]
    #[schema(min_length = 1)]
    kind: Option<String>,
    add_labels: Option<Vec<String>>,
    remove_labels: Option<Vec<String>>,
    /// Keys to set, and with `null` to remove. The routes have fields of their own.
    #[schema(value_type = Option<Object>)]
    metadata: Option<BTreeMap<String, Option<Value>>>,
    notes: Option<String>,
    design: Option<String>,
    acceptance_criteria: Option<String>,
    /// A comment to add.
    #[schema(min_length = 1)]
    comment: Option<String>,
    /// Why it is closed, if `status` is `closed`.
    close_reason: Option<String>,
    /// `null` clears it.
    #[serde(default, deserialize_with = "present")]
    #[schema(value_type = Option<String>)]
    parent: Option<Option<String>>,
    add_dependencies: Option<Vec<NewDependency>>,
    /// The IDs of items that it no longer depends on.
    remove_dependencies: Option<Vec<String>>,
    /// `null` ends the wait.
    #[serde(default, deserialize_with = "present")]
    #[schema(value_type = Option<String>, format = DateTime)]
    defer_until: Option<Option<jiff::Timestamp>>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct NewDependency {
    id: String,
    #[serde(rename = "type")]
    #[schema(schema_with = links)]
    link: Link,
}

/// Tells a field that is `null` from one that is left out.
pub(super) fn present<'de, D: Deserializer<'de>, T: Deserialize<'de>>(
    field: D,
) -> Result<Option<Option<T>>, D::Error> {
    Option::deserialize(field).map(Some)
}

impl CardUpdate {
    pub(super) fn into_edit(self) -> Result<Edit, Refusal> {
        let mut edit = Edit::default();
        for (key, value) in self.metadata.into_iter().flatten() {
            edit.set_metadata(&key, value);
        }
        if edit.placement != Default::default() {
            return Err(malformed("a route is no metadata here; give it as `routed_to`"));
        }
        (edit.title, edit.description, edit.status) = (self.title, self.description, self.status);
        (edit.priority, edit.kind) = (self.priority, self.kind);
        edit.added_labels = self.add_labels.unwrap_or_default();
        edit.removed_labels = self.remove_labels.unwrap_or_default();
        (edit.notes, edit.design) = (self.notes, self.design);
        (edit.acceptance, edit.comment) = (self.acceptance_criteria, self.comment);
        edit.close_reason = self.close_reason;
        edit.parent = self.parent.map(|parent| parent.map(Into::into));
        let added = self.add_dependencies.into_iter().flatten();
        edit.added_links.extend(added.map(|it| (it.id.into(), it.link)));
        edit.removed_links.extend(self.remove_dependencies.into_iter().flatten().map(Into::into));
        edit.defer_until = self.defer_until.map(|it| it.map(|it| Timestamp(it.as_millisecond())));
        Ok(edit)
    }
}

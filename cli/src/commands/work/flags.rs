//! The flags that `gc work` and `gc bd` share. They have the names that `bd` gives them.

use std::path::{Path, PathBuf};

use clap::Args;
use gc_core::{
    error::{Code, Error},
    time::Timestamp,
    tracker::{Edit, Filter, Link, Priority, Span, Status, metadata_value},
};
use serde_json::{Map, Value};

use crate::{
    commands::{
        selection::Selection,
        times::{parse_future, parse_time},
    },
    input,
    output::cells,
};

// What can be said of an item, whether it is new or not.
#[derive(Args)]
pub(crate) struct Particulars {
    /// More about it
    #[arg(short, long, alias = "body", value_name = "TEXT", allow_hyphen_values = true)]
    description: Option<String>,
    /// The same, from this file, or with - from standard input
    #[arg(long, value_name = "FILE", conflicts_with = "description")]
    body_file: Option<PathBuf>,
    /// From 0, the most urgent, to 4. A new item has 2
    #[arg(short, long, value_parser = Priority::parse)]
    priority: Option<Priority>,
    /// Its type, such as task, bug or epic
    #[arg(short = 't', long = "type", value_name = "TYPE")]
    kind: Option<String>,
    /// The session that owns it; empty for none
    #[arg(short, long, value_name = "OWNER")]
    assignee: Option<String>,
    /// Metadata to set, as an object. The key gc.routed_to is its route
    #[arg(long, value_name = "JSON", value_parser = parse_object)]
    metadata: Option<Map<String, Value>>,
    /// Notes on its progress
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    notes: Option<String>,
    /// How it is to be done
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    design: Option<String>,
    /// How to tell that it is done
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    acceptance: Option<String>,
    /// What another tracker calls it
    #[arg(long, value_name = "TEXT")]
    external_ref: Option<String>,
    /// The item that it is a part of; empty for none
    #[arg(long, value_name = "ID")]
    parent: Option<String>,
    /// Keep it from everyone until then: +2h, tomorrow, a date, or RFC 3339; empty ends the wait
    #[arg(long, value_name = "TIME", value_parser = parse_future)]
    defer: Option<Timestamp>,
    /// Mark it as not meant to be kept
    #[arg(long)]
    ephemeral: bool,
    /// Dependencies to add: an ID that must be finished first, or TYPE:ID. With blocks:ID, that one waits for this
    #[arg(long, value_name = "ID", value_delimiter = ',', value_parser = parse_dependency)]
    deps: Vec<(String, Option<Link>)>,
}

// What can be said of a new item.
#[derive(Args)]
pub(crate) struct Creation {
    #[command(flatten)]
    particulars: Particulars,
    /// Its labels
    #[arg(short, long, alias = "labels", value_delimiter = ',')]
    label: Vec<String>,
}

// What can be changed on an item.
#[derive(Args)]
pub(crate) struct Changes {
    #[command(flatten)]
    particulars: Particulars,
    /// What is to be done
    #[arg(long, allow_hyphen_values = true)]
    title: Option<String>,
    /// open, in_progress, blocked, deferred, pinned, hooked or closed
    #[arg(short, long, value_parser = parse_status)]
    status: Option<Status>,
    /// Set one key of its metadata. A number, `true` and `false` are stored as such
    #[arg(long, value_name = "KEY=VALUE", value_parser = parse_entry)]
    set_metadata: Vec<(String, String)>,
    /// Remove one
    #[arg(long, value_name = "KEY")]
    unset_metadata: Vec<String>,
    /// Add a line to its notes
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    append_notes: Option<String>,
    /// Labels to add
    #[arg(long, value_name = "LABEL", value_delimiter = ',')]
    add_label: Vec<String>,
    /// Labels to remove
    #[arg(long, value_name = "LABEL", value_delimiter = ',')]
    remove_label: Vec<String>,
    /// Labels in place of all that it has
    #[arg(long, value_name = "LABEL", value_delimiter = ',')]
    set_labels: Option<Vec<String>>,
    /// Undo --ephemeral
    #[arg(long, conflicts_with = "ephemeral")]
    persistent: bool,
}

// Which items a list has.
#[derive(Args)]
pub(crate) struct Conditions {
    /// Only this session's
    #[arg(short, long, value_name = "OWNER")]
    assignee: Option<String>,
    /// Only those without an owner
    #[arg(short, long, alias = "no-assignee")]
    unassigned: bool,
    /// Only those with all of these labels
    #[arg(short, long, value_delimiter = ',')]
    label: Vec<String>,
    /// Only those with any of these
    #[arg(long, value_name = "LABEL", value_delimiter = ',')]
    label_any: Vec<String>,
    /// Only those with none of these
    #[arg(long, value_name = "LABEL", value_delimiter = ',')]
    exclude_label: Vec<String>,
    /// Only those with this metadata. The key gc.routed_to is the route
    #[arg(long, value_name = "KEY=VALUE", value_parser = parse_entry)]
    metadata_field: Vec<(String, String)>,
    /// Only those with any metadata under this key
    #[arg(long, value_name = "KEY")]
    has_metadata_key: Vec<String>,
    /// Only those of this type
    #[arg(short = 't', long = "type", value_name = "TYPE")]
    kind: Option<String>,
    /// Only those of other types than these
    #[arg(long, value_name = "TYPE", value_delimiter = ',')]
    exclude_type: Vec<String>,
    /// Only those of this priority
    #[arg(short, long, value_parser = Priority::parse)]
    priority: Option<Priority>,
    /// Only the children of this item
    #[arg(long, value_name = "ID")]
    parent: Option<String>,
    /// Only those with this in their title
    #[arg(long, alias = "title", value_name = "TEXT")]
    title_contains: Option<String>,
    /// Only those created since: an age such as 2d, a date, or RFC 3339
    #[arg(long, value_name = "TIME", value_parser = parse_time)]
    created_after: Option<Timestamp>,
    /// Only those created before
    #[arg(long, value_name = "TIME", value_parser = parse_time)]
    created_before: Option<Timestamp>,
    /// Only those changed since
    #[arg(long, value_name = "TIME", value_parser = parse_time)]
    updated_after: Option<Timestamp>,
    /// Only those last changed before
    #[arg(long, value_name = "TIME", value_parser = parse_time)]
    updated_before: Option<Timestamp>,
    /// Only those closed since
    #[arg(long, value_name = "TIME", value_parser = parse_time)]
    closed_after: Option<Timestamp>,
    /// Only those closed before
    #[arg(long, value_name = "TIME", value_parser = parse_time)]
    closed_before: Option<Timestamp>,
    /// At most so many; 0 for all
    #[arg(short = 'n', long, value_name = "COUNT")]
    pub(crate) limit: Option<u32>,
}

pub(crate) fn parse_entry(text: &str) -> Result<(String, String), &'static str> {
    let (key, value) = text.split_once('=').ok_or("write KEY=VALUE")?;
    Ok((key.into(), value.into()))
}

pub(crate) fn parse_statuses(text: &str) -> Result<Selection<Status>, String> {
    Selection::parse(text, Status::ALL)
}

fn parse_status(text: &str) -> Result<Status, String> {
    Status::parse(text).ok_or_else(|| format!("write one of {}", cells(Status::ALL)))
}

pub(crate) fn parse_link(text: &str) -> Result<Link, String> {
    Link::parse(text).ok_or_else(|| format!("write one of {}", cells(Link::ALL)))
}

fn parse_dependency(text: &str) -> Result<(String, Option<Link>), String> {
    match text.split_once(':') {
        Some((link, id)) => Ok((id.into(), Some(parse_link(link)?))),
        None => Ok((text.into(), None)),
    }
}

fn parse_object(text: &str) -> Result<Map<String, Value>, String> {
    serde_json::from_str(text).map_err(|error| format!("it is no JSON object: {error}"))
}

/// Text that would not read the same as a number, such as `007` or `1e5`, stays text.
fn scalar(text: &str) -> Value {
    Some(metadata_value(text))
        .filter(|it| (it.is_number() || it.is_boolean()) && it.to_string().as_str() == text)
        .unwrap_or_else(|| text.into())
}

impl Particulars {
    fn edit(&self) -> Result<Edit, Error> {
        let unless_empty = |text: &String| Some(text.clone()).filter(|text| !text.is_empty());
        let mut edit = Edit::default();
        let from_file = self.body_file.as_deref().map(read_body).transpose()?;
        edit.description = from_file.or(self.description.clone());
        (edit.priority, edit.kind) = (self.priority, self.kind.clone());
        edit.placement.assignee = self.assignee.as_ref().map(|it| unless_empty(it).map(Into::into));
        for (key, value) in self.metadata.iter().flatten() {
            edit.set_metadata(key, Some(value.clone()));
        }
        (edit.notes, edit.design) = (self.notes.clone(), self.design.clone());
        (edit.acceptance, edit.external_ref) = (self.acceptance.clone(), self.external_ref.clone());
        edit.parent = self.parent.as_ref().map(|it| unless_empty(it).map(Into::into));
        edit.defer_until = self.defer.map(Some);
        edit.is_ephemeral = self.ephemeral.then_some(true);
        for (id, link) in &self.deps {
            match link {
                Some(Link::Blocks) => edit.blocked.push(id.as_str().into()),
                _ => edit.added_links.push((id.as_str().into(), link.unwrap_or(Link::Blocks))),
            }
        }
        Ok(edit)
    }
}

fn read_body(file: &Path) -> Result<String, Error> {
    input::read(file).map_err(|error| {
        let message = format!("cannot read {}: {error}", file.display());
        Error::new(Code::InvalidInput, message, "name a file of UTF-8 text, or use `--description`")
    })
}

impl Creation {
    /// All but the title.
    pub(crate) fn edit(&self) -> Result<Edit, Error> {
        let mut edit = self.particulars.edit()?;
        edit.added_labels.clone_from(&self.label);
        Ok(edit)
    }
}

impl Changes {
    pub(crate) fn edit(&self) -> Result<Edit, Error> {
        let mut edit = self.particulars.edit()?;
        (edit.title, edit.status) = (self.title.clone(), self.status);
        self.unset_metadata.iter().for_each(|key| edit.set_metadata(key, None));
        for (key, text) in &self.set_metadata {
            edit.set_metadata(key, Some(scalar(text)));
        }
        edit.appended_notes.clone_from(&self.append_notes);
        edit.clears_labels = self.set_labels.is_some();
        edit.added_labels.extend(self.set_labels.iter().flatten().chain(&self.add_label).cloned());
        edit.removed_labels.clone_from(&self.remove_label);
        edit.is_ephemeral = edit.is_ephemeral.or(self.persistent.then_some(false));
        Ok(edit)
    }
}

impl Conditions {
    /// `limit` serves if none is given.
    pub(crate) fn filter(&self, limit: Option<u32>) -> Filter {
        let mut filter = Filter::default();
        filter.assignee = self.assignee.as_deref().filter(|it| !it.is_empty()).map(Into::into);
        filter.is_unassigned = self.unassigned;
        (filter.labels, filter.any_labels) = (self.label.clone(), self.label_any.clone());
        filter.excluded_labels.clone_from(&self.exclude_label);
        filter.metadata.clone_from(&self.metadata_field);
        filter.metadata_keys.clone_from(&self.has_metadata_key);
        (filter.kind, filter.excluded_kinds) = (self.kind.clone(), self.exclude_type.clone());
        (filter.priority, filter.parent) = (self.priority, self.parent.as_deref().map(Into::into));
        filter.words.clone_from(&self.title_contains);
        filter.created = Span::new(self.created_after, self.created_before);
        filter.updated = Span::new(self.updated_after, self.updated_before);
        filter.closed = Span::new(self.closed_after, self.closed_before);
        filter.limit = self.limit.or(limit).filter(|limit| *limit > 0);
        filter
    }
}

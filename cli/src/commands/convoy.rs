//! `gc convoy …`.

use clap::Subcommand;
use gc_adapters::objects::workflows;
use gc_core::{
    error::Error,
    tracker::{Edit, Filter, Link, Status},
    workflow::Change,
};
use serde_json::Value;

use super::workflow::SourceVerb;
use crate::{
    context::Context,
    output::{Ran, line, table},
};

#[derive(Subcommand)]
#[command(defer = true)]
pub(crate) enum Verb {
    /// Group items; the convoy closes with the last of them
    Create {
        /// Its title
        #[arg(value_name = "TITLE")]
        name: String,
        /// Its members
        #[arg(value_name = "ID")]
        members: Vec<String>,
        /// It stays open until `gc convoy land`
        #[arg(long)]
        owned: bool,
        /// The branch that the formulas of its members are told to work for
        #[arg(long, value_name = "BRANCH")]
        target: Option<String>,
        /// Who answers for it, kept as metadata
        #[arg(long, value_name = "NAME")]
        owner: Option<String>,
        /// Who gets mail when it closes by itself
        #[arg(long, value_name = "ADDRESS")]
        notify: Option<String>,
        /// How its work is to be merged, kept as metadata
        #[arg(long, value_name = "STRATEGY")]
        merge: Option<String>,
    },
    /// Add items to a convoy
    Add {
        /// The convoy
        id: String,
        /// The items
        #[arg(required = true, value_name = "WORK")]
        members: Vec<String>,
    },
    /// List the open convoys
    List,
    /// The same. None is left to close here, since each closes with its last member
    Check,
    /// Show a convoy and its members
    Status {
        /// The convoy
        id: String,
    },
    /// Set the branch that the formulas of its members are told to work for
    Target {
        /// The convoy
        id: String,
        /// The branch
        #[arg(value_name = "TEXT")]
        branch: String,
    },
    /// Close a convoy, whatever its members are
    Close {
        /// The convoy
        id: String,
    },
    /// Close a convoy whose members are all closed
    Land {
        /// The convoy
        id: String,
        /// Even if some are not
        #[arg(long)]
        force: bool,
    },
    #[command(flatten)]
    OfSource(SourceVerb),
}

impl Verb {
    pub(super) fn run(self, context: &Context) -> Ran {
        let mut edit = Edit::default();
        let tracks = |members: Vec<String>| {
            members.into_iter().map(|id| (id.into(), Link::Tracks)).collect()
        };
        let id = match self {
            Self::Create { name, members, owned, target, owner, notify, merge } => {
                (edit.title, edit.kind, edit.added_links) =
                    (Some(name), Some("convoy".into()), tracks(members));
                edit.added_labels.extend(owned.then(|| "owned".into()));
                let kept = [
                    ("target", target),
                    ("convoy.owner", owner),
                    ("convoy.notify", notify),
                    ("convoy.merge", merge),
                ];
                kept.into_iter()
                    .for_each(|(key, value)| edit.set_metadata(key, value.map(Into::into)));
                return print(
                    context,
                    &context.track(Change::Create(None, edit), workflows::convoy)?,
                );
            }
            Self::List | Self::Check => return list(context),
            Self::Status { id } => {
                return print(context, &context.view_item(&id, workflows::convoy)?);
            }
            Self::OfSource(verb) => return verb.run(context),
            Self::Add { id, members } => {
                edit.added_links = tracks(members);
                id
            }
            Self::Target { id, branch } => {
                edit.set_metadata("target", Some(branch.into()));
                id
            }
            Self::Close { id } | Self::Land { id, force: true } => {
                edit.status = Some(Status::Closed);
                id
            }
            Self::Land { id, force: false } => {
                (edit.status, edit.is_careful) = (Some(Status::Closed), true);
                id
            }
        };
        // This refuses an item that is no convoy.
        context.view_item(&id, |view, item| view.members(item))?;
        print(context, &context.track(Change::Update(id.into(), edit), workflows::convoy)?)
    }
}

fn text(value: &Value) -> String {
    value.as_str().unwrap_or("-").into()
}

fn share(convoy: &Value) -> String {
    format!("{} of {}", convoy["progress"]["closed"], convoy["progress"]["total"])
}

fn print(context: &Context, convoy: &Value) -> Ran {
    context.out.answer(convoy, || {
        let [id, status, title] = ["id", "status", "title"].map(|key| text(&convoy["convoy"][key]));
        let members = convoy["children"].as_array().into_iter().flatten();
        let rows =
            members.map(|it| ["id", "status", "assignee", "title"].map(|key| text(&it[key])));
        let heading =
            line(format_args!("{id} is {status}, with {} members closed: {title}", share(convoy)));
        format!("{heading}\n{}", table(["ID", "STATUS", "OWNER", "TITLE"], rows, ""))
    })
}

fn list(context: &Context) -> Ran {
    let mut filter = Filter::default();
    filter.kind = Some("convoy".into());
    filter.statuses.extend(Status::ALL.iter().filter(|status| **status != Status::Closed));
    let convoys = context.select(&filter, |view, all| {
        all.iter().map(|it| workflows::convoy(view, it)).collect::<Result<Vec<_>, Error>>()
    })?;
    let row = |it: &Value| [text(&it["convoy"]["id"]), share(it), text(&it["convoy"]["title"])];
    context.answer_list("convoys", &convoys, || {
        table(["ID", "CLOSED", "TITLE"], convoys.iter().map(row), "No convoy is open.")
    })
}

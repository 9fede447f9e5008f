//! `gc bd …`: the commands, flags, JSON and exit statuses of `bd`, over the city's own store.

mod molecule;
mod read;
mod write;

use std::{env, process::ExitCode};

use clap::{Args, Subcommand};
use gc_core::{
    error::Error,
    tracker::{Edit, Link, Status},
};
use serde_json::{Value, json};

use super::{
    selection::Selection,
    work::flags::{Changes, Conditions, Creation, parse_link, parse_statuses},
};
use crate::{
    context::Context,
    output::{Output, Ran},
};

const PRIMER: &str = "\
This city's work is tracked by `gc`, which answers to `bd`.

  bd ready --unassigned          what can be begun
  bd update ID --claim           take an item
  bd show ID                     read it
  bd update ID --notes TEXT      note your progress
  bd close ID --reason TEXT      finish it
  bd create TITLE -t task -p 2   file other work
  bd dep add A B                 A waits for B

Each takes --json. Every change is stored at once, so there is nothing to sync or push.";

#[derive(Args)]
pub(crate) struct Bd {
    /// Who acts, outside a session [default: $BEADS_ACTOR]
    #[arg(long, global = true, value_name = "NAME")]
    actor: Option<String>,
    /// Print nothing for a change that succeeds
    #[arg(short, long, global = true)]
    quiet: bool,
    #[command(subcommand)]
    verb: Verb,
}

#[derive(Args)]
struct Ids {
    /// The items
    #[arg(required = true, value_name = "ID")]
    ids: Vec<String>,
}

#[derive(Subcommand)]
#[command(defer = true)]
enum Verb {
    /// Show items, with what they need and what needs them
    Show(Ids),
    /// Change items, each in one commit
    Update {
        #[command(flatten)]
        items: Ids,
        /// Take it for the calling session, unless another owns it
        #[arg(long)]
        claim: bool,
        #[command(flatten)]
        changes: Changes,
    },
    /// Finish items
    Close {
        #[command(flatten)]
        items: Ids,
        /// Why
        #[arg(short, long, value_name = "TEXT", allow_hyphen_values = true)]
        reason: Option<String>,
        /// Even one that is blocked, or an epic with open children
        #[arg(short, long)]
        force: bool,
    },
    /// Set items back to open
    Reopen {
        #[command(flatten)]
        items: Ids,
        /// Why, which is kept as a comment
        #[arg(short, long, value_name = "TEXT", allow_hyphen_values = true)]
        reason: Option<String>,
    },
    /// List items; in a rig, those of that rig
    List {
        /// Only these statuses [default: every one but closed]
        #[arg(short, long, value_delimiter = ',', value_parser = parse_statuses)]
        status: Vec<Selection<Status>>,
        /// Closed items too, and with no limit in place of 50
        #[arg(long)]
        all: bool,
        /// Also items of the types agent, rig, role and message
        #[arg(long)]
        include_infra: bool,
        /// Also gates
        #[arg(long)]
        include_gates: bool,
        #[command(flatten)]
        listing: read::Listing,
    },
    /// List the items that wait for nothing, 100 at most unless told otherwise
    Ready(read::Listing),
    /// List the items that wait for others
    Blocked(Conditions),
    /// List an item's children
    Children {
        /// The item
        id: String,
    },
    /// Create an item
    #[command(alias = "new")]
    Create {
        /// What is to be done
        #[arg(required_unless_present = "title_flag")]
        title: Option<String>,
        /// The same
        #[arg(
            long = "title",
            value_name = "TITLE",
            conflicts_with = "title",
            allow_hyphen_values = true
        )]
        title_flag: Option<String>,
        /// Its ID [default: the next free one]
        #[arg(long)]
        id: Option<String>,
        /// Print only its ID
        #[arg(long)]
        silent: bool,
        #[command(flatten)]
        creation: Creation,
    },
    /// Delete items, and every dependency on them
    Delete {
        #[command(flatten)]
        items: Ids,
        /// Do it; without this, it is refused
        #[arg(short, long)]
        force: bool,
    },
    /// Add a comment to an item
    Comment {
        /// The item
        id: String,
        /// The comment
        #[arg(required = true)]
        text: Vec<String>,
    },
    /// List an item's comments
    Comments {
        /// The item
        id: String,
    },
    /// Add, remove and list dependencies
    #[command(subcommand)]
    Dep(DepVerb),
    /// Add and remove labels
    #[command(subcommand)]
    Label(LabelVerb),
    /// List gates
    #[command(subcommand)]
    Gate(GateVerb),
    /// Make, follow and delete the items of a formula
    #[command(subcommand)]
    Mol(molecule::Verb),
    /// The same as `gc formula`
    #[command(subcommand)]
    Formula(super::formula::Verb),
    /// Print how agents are to use `bd`
    Prime,
    /// Print the version of `gc`, which is what answers
    Version,
}

#[derive(Args)]
struct Edge {
    /// The item that depends
    id: String,
    /// The item that it depends on
    #[arg(value_name = "ID")]
    target: String,
}

#[derive(Subcommand)]
#[command(defer = true)]
enum DepVerb {
    /// Have the first item depend on the second; a cycle is refused
    Add {
        #[command(flatten)]
        edge: Edge,
        /// blocks, parent-child, tracks, related or discovered-from
        #[arg(short = 't', long = "type", value_name = "TYPE", default_value = "blocks", value_parser = parse_link)]
        link: Link,
    },
    /// Undo that
    #[command(alias = "rm")]
    Remove(Edge),
    /// List what an item depends on
    List {
        /// The item
        id: String,
        /// With `up`, list what depends on it
        #[arg(long, default_value = "down", value_parser = ["down", "up"])]
        direction: String,
        /// Only dependencies of this type
        #[arg(short = 't', long = "type", value_name = "TYPE", value_parser = parse_link)]
        link: Option<Link>,
    },
}

#[derive(Args)]
struct Labelling {
    #[command(flatten)]
    items: Ids,
    /// The label
    label: String,
}

#[derive(Subcommand)]
#[command(defer = true)]
enum LabelVerb {
    /// Give items a label
    Add(Labelling),
    /// Take one from them
    Remove(Labelling),
}

#[derive(Subcommand)]
#[command(defer = true)]
enum GateVerb {
    /// List the open items of type gate
    List,
    /// The same. No gate opens by itself here: `bd close` opens one
    Check {
        #[arg(long = "type", hide = true)]
        _kind: Option<String>,
        #[arg(long = "escalate", hide = true)]
        _escalate: bool,
    },
}

/// Where one `bd` command runs.
struct Call<'a> {
    context: &'a Context<'a>,
    actor: Option<String>,
    is_quiet: bool,
}

impl Bd {
    pub(super) fn run(self, context: Result<Context, Error>, out: Output) -> Ran {
        let actor = self.actor.or_else(|| env::var("BEADS_ACTOR").ok()).filter(|it| !it.is_empty());
        let ran = context.and_then(|context| {
            Call { context: &context, actor, is_quiet: self.quiet }.run(self.verb)
        });
        ran.or_else(|error| fail(out, &error))
    }
}

/// Scripts for `bd` expect the error to be text.
fn fail(out: Output, error: &Error) -> Ran {
    Output::new(false).failure(error);
    out.answer(&json!({"error": error.message, "code": error.code, "hint": error.hint}), || "")?;
    Ok(ExitCode::FAILURE)
}

impl Call<'_> {
    fn run(&self, verb: Verb) -> Ran {
        let mut edit = Edit::default();
        match verb {
            Verb::Show(items) => self.show(&items.ids),
            Verb::Update { items, claim, changes } => {
                edit = changes.edit()?;
                edit.claims = claim;
                self.update(&items.ids, edit)
            }
            Verb::Close { items, reason, force } => {
                (edit.status, edit.close_reason) = (Some(Status::Closed), reason);
                edit.is_careful = !force;
                self.update(&items.ids, edit)
            }
            Verb::Reopen { items, reason } => {
                (edit.status, edit.comment) = (Some(Status::Open), reason);
                self.update(&items.ids, edit)
            }
            Verb::List { status, all, include_infra, include_gates, listing } => {
                let statuses =
                    Selection::resolve(&status, Status::ALL, |it| all || it != Status::Closed);
                self.list(&listing, statuses, all, (include_infra, include_gates))
            }
            Verb::Ready(listing) => self.ready(&listing),
            Verb::Blocked(conditions) => self.blocked(&conditions),
            Verb::Children { id } => self.children(&id),
            Verb::Create { title, title_flag, id, silent, creation } => {
                edit = creation.edit()?;
                edit.title = title.or(title_flag);
                self.create(id, edit, silent)
            }
            Verb::Delete { items, force } => self.delete(&items.ids, force),
            Verb::Comment { id, text } => self.comment(&id, text.join(" ")),
            Verb::Comments { id } => self.comments(&id),
            Verb::Dep(DepVerb::Add { edge, link }) => self.relink(&edge, Some(link)),
            Verb::Dep(DepVerb::Remove(edge)) => self.relink(&edge, None),
            Verb::Dep(DepVerb::List { id, direction, link }) => {
                self.dependencies(&id, direction == "up", link)
            }
            Verb::Label(LabelVerb::Add(Labelling { items, label })) => {
                edit.added_labels.push(label);
                self.update(&items.ids, edit)
            }
            Verb::Label(LabelVerb::Remove(Labelling { items, label })) => {
                edit.removed_labels.push(label);
                self.update(&items.ids, edit)
            }
            Verb::Mol(verb) => self.molecule(verb),
            Verb::Formula(verb) => verb.run(self.context),
            Verb::Gate(_) => self.gates(),
            Verb::Version => {
                let version = env!("CARGO_PKG_VERSION");
                self.context
                    .out
                    .answer(&json!({"version": version}), || format!("bd of gc {version}"))
            }
            Verb::Prime => self.context.out.answer(&json!({"text": PRIMER}), || PRIMER),
        }
    }

    /// Prints what `act` gives for each ID, as one array. One that fails does not stop the others.
    fn for_each(
        &self,
        ids: &[String],
        mut act: impl FnMut(&str) -> Result<(Value, String), Error>,
    ) -> Ran {
        let (mut objects, mut texts, mut errors) = (Vec::new(), Vec::new(), Vec::new());
        for id in ids {
            match act(id) {
                Ok((object, text)) => {
                    objects.push(object);
                    texts.extend((!text.is_empty()).then_some(text));
                }
                Err(error) => errors.push(error),
            }
        }
        let status = if errors.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE };
        let only_answer = errors.pop_if(|_| objects.is_empty());
        errors.iter().for_each(|error| Output::new(false).failure(error));
        only_answer.map_or(Ok(()), Err)?;
        self.context.out.answer(&objects, || texts.join("\n")).map(|_| status)
    }
}

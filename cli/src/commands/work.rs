//! `gc sling` and `gc work …`.

use std::sync::Arc;

use clap::{Args, Subcommand};
use gc_adapters::{clock, objects};
use gc_core::{
    command::{Command, Outcome, Placement},
    work::{Work, WorkStatus},
};

use super::selection::Selection;
use crate::{
    context::{Context, unexpected},
    output::{Ran, cell, cells, fields, line, table},
};

#[derive(Args)]
pub(crate) struct Sling {
    /// A session, or `template:<config>`
    target: String,
    /// A work item's ID, or the title of a new one
    work: String,
}

#[derive(Subcommand)]
#[command(defer = true)]
pub(crate) enum Verb {
    /// Create an item with no owner and no route
    Create {
        /// What is to be done
        title: String,
        /// An item that must be finished first
        #[arg(long, value_name = "ID", value_delimiter = ',')]
        blocked_by: Vec<String>,
    },
    /// List items
    List {
        /// Only these statuses, or `all` [default: open,in_progress]
        #[arg(long, value_delimiter = ',', value_parser = |text: &str| Selection::parse(text, WorkStatus::ALL))]
        status: Vec<Selection<WorkStatus>>,
    },
    /// Show one item
    Show(Item),
    /// Take an item for the calling session
    Claim(Item),
    /// Finish an item
    Close(Item),
    /// Take an item from its owner, so that its route counts again
    Requeue(Item),
    /// Move an item to a session
    Assign {
        #[command(flatten)]
        item: Item,
        /// Its new owner
        session: String,
        /// Store the text unchecked; `gc doctor` reports it if it denotes no session
        #[arg(long)]
        raw: bool,
    },
    /// Set an item's route, and leave its owner as it is
    Route {
        #[command(flatten)]
        item: Item,
        /// The agent config
        config: String,
        /// Set the execution route instead, which raises no demand
        #[arg(long)]
        execution: bool,
    },
}

#[derive(Args)]
pub(crate) struct Item {
    /// The item's ID
    id: String,
}

impl Sling {
    pub(super) fn run(self, context: &Context) -> Ran {
        report(context, Command::Sling { target: self.target.into(), work: self.work }, summary)
    }
}

impl Verb {
    pub(super) fn run(self, context: &Context) -> Ran {
        let command = match self {
            Self::Show(item) => return report(context, Command::ShowWork(item.id.into()), details),
            Self::List { status } => {
                Command::ListWork(Selection::resolve(&status, WorkStatus::ALL, |status| {
                    status != WorkStatus::Closed
                }))
            }
            Self::Create { title, blocked_by } => Command::CreateWork {
                title,
                description: String::new(),
                placement: Placement::default(),
                blocked_by: blocked_by.into_iter().map(Into::into).collect(),
            },
            Self::Claim(item) => Command::Claim(item.id.into()),
            Self::Close(item) => Command::Finish(item.id.into()),
            Self::Requeue(item) => Command::Requeue(item.id.into()),
            Self::Assign { item, session, raw: true } => {
                Command::AssignRaw { work: item.id.into(), assignee: session }
            }
            Self::Assign { item, session, raw: false } => {
                Command::Assign { work: item.id.into(), target: session.into() }
            }
            Self::Route { item, config, execution } => {
                Command::Route { work: item.id.into(), template: config.into(), execution }
            }
        };
        report(context, command, summary)
    }
}

fn report(context: &Context, command: Command, describe: fn(&Work) -> String) -> Ran {
    let none = match &command {
        Command::ListWork(statuses) if !statuses.contains(&WorkStatus::Closed) => {
            "None. `gc work list --status all` shows finished items too."
        }
        _ => "No work.",
    };
    match context.run(command)? {
        Outcome::Work(work) => context.out.answer(&objects::work(&work), || describe(&work)),
        Outcome::Items(items) => {
            let row = |work: &Arc<Work>| {
                [
                    work.id.to_string(),
                    status(work),
                    cell(work.assignee.as_ref()),
                    cell(work.routed_to.as_ref()),
                    work.title.clone(),
                ]
            };
            let objects: Vec<_> = items.iter().map(|work| objects::work(work)).collect();
            context.out.answer(&objects, || {
                table(["ID", "STATUS", "OWNER", "ROUTE", "TITLE"], items.iter().map(row), none)
            })
        }
        other => Err(unexpected(&other)),
    }
}

fn status(work: &Work) -> String {
    if work.status == WorkStatus::Open && !work.is_ready() {
        format!("open, waiting for {}", cells(&work.waiting_for))
    } else {
        work.status.to_string()
    }
}

/// The ID comes first, for scripts.
fn summary(work: &Work) -> String {
    let place = match (&work.assignee, &work.routed_to) {
        (Some(owner), _) => format!("owned by {owner}"),
        (None, Some(route)) => format!("routed to {route}"),
        (None, None) => "with no owner or route".into(),
    };
    line(format_args!("{} is {}, {place}: {}", work.id, status(work), work.title))
}

fn details(work: &Work) -> String {
    let known = fields([
        ("id", Some(work.id.to_string())),
        ("title", Some(work.title.clone())),
        ("status", Some(status(work))),
        ("owner", work.assignee.as_ref().map(ToString::to_string)),
        ("route", work.routed_to.as_ref().map(ToString::to_string)),
        ("execution", work.execution_routed_to.as_ref().map(ToString::to_string)),
        ("created", Some(clock::rfc3339(work.created_at))),
    ]);
    format!("{known}\n{}", work.description)
}

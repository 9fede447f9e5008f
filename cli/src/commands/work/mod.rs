//! `gc work …`.

pub(super) mod flags;
pub(super) mod show;

use std::env;

use clap::{Args, Subcommand};
use gc_adapters::objects;
use gc_core::{
    city::client::{self, Directive},
    command::{Command, Invocation, Outcome, Placement},
    config::{Limit, Money},
    error::{Code, Error},
    names::WorkId,
    resolve::TEMPLATE_PREFIX,
    tracker::{Edit, Link, Status, Tracked},
    work::WorkStatus,
    workflow::Change,
};

use self::flags::{Changes, Conditions, Creation, parse_statuses};
use super::{landing, selection::Selection};
use crate::{
    context::{Context, unexpected},
    output::{Ran, line},
};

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
        #[command(flatten)]
        creation: Creation,
    },
    /// List items, the most urgent first and then the oldest
    List {
        /// Only these statuses, or `all` [default: every one but closed]
        #[arg(long, value_delimiter = ',', value_parser = parse_statuses)]
        status: Vec<Selection<Status>>,
        /// Only those that wait for nothing
        #[arg(long)]
        ready: bool,
        #[command(flatten)]
        conditions: Conditions,
    },
    /// Show one item, with its attempts, its cost and its history
    Show(Item),
    /// Say what an item, or a step of a workflow, waits for
    Why(Item),
    /// Take an item for the calling session
    Claim(Item),
    /// Finish an item
    Close {
        #[command(flatten)]
        item: Item,
        /// Why, for whoever reads the item later
        #[arg(long, value_name = "TEXT")]
        reason: Option<String>,
        /// It has not done what it was for, so what needs it keeps waiting
        #[arg(long)]
        failed: bool,
    },
    /// Delete an item, and every dependency on it; its ID is never used again
    Delete(Item),
    /// Show the commits on an item's branch
    Diff(Item),
    /// Merge a closed item's branch into its rig's default branch, if the rig's check passes
    Land {
        #[command(flatten)]
        item: Item,
        /// Do not wait for the outcome
        #[arg(long)]
        no_wait: bool,
        /// Say instead that it is not to land; its branch stays
        #[arg(long, conflicts_with = "no_wait")]
        abandon: bool,
    },
    /// Give an item that is set aside its route again
    Retry(Item),
    /// Change an item, in one commit; or give it a budget of its own
    Update {
        #[command(flatten)]
        item: Item,
        #[command(flatten)]
        changes: Changes,
        /// Add a comment
        #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
        comment: Option<String>,
        /// Remove its dependencies on these items
        #[arg(long, value_name = "ID", value_delimiter = ',')]
        unlink: Vec<String>,
        /// The most that may be spent on it, in US dollars
        #[arg(long, value_name = "AMOUNT", value_parser = parse_dollars)]
        max_usd: Option<Money>,
        /// The same, in tokens
        #[arg(long, value_name = "COUNT")]
        max_tokens: Option<u64>,
    },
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

fn parse_dollars(text: &str) -> Result<Money, &'static str> {
    let dollars = text.trim_start_matches('$').parse().ok();
    dollars.and_then(Money::from_dollars).ok_or("write a number of dollars, such as 2.50")
}

impl Item {
    fn id(&self) -> WorkId {
        self.id.as_str().into()
    }
}

impl Verb {
    /// The command of the session model that it gives. For a verb that this model does not know,
    /// that only finds the item.
    pub(super) fn command(&self) -> Command {
        match self {
            Self::Show(item)
            | Self::Why(item)
            | Self::Diff(item)
            | Self::Land { item, .. }
            | Self::Retry(item)
            | Self::Delete(item)
            | Self::Update { item, .. } => Command::ShowWork(item.id()),
            Self::List { status, .. } => {
                let statuses = listed(status);
                let is_listed =
                    |it: &WorkStatus| statuses.iter().any(|own| own.as_str() == it.as_str());
                Command::ListWork(WorkStatus::ALL.iter().copied().filter(is_listed).collect())
            }
            Self::Create { title, blocked_by, .. } => Command::CreateWork {
                title: title.clone(),
                description: String::new(),
                placement: Placement::default(),
                blocked_by: blocked_by.iter().map(|id| id.as_str().into()).collect(),
            },
            Self::Claim(item) => Command::Claim(item.id()),
            Self::Close { item, .. } => Command::Finish(item.id()),
            Self::Requeue(item) => Command::Requeue(item.id()),
            Self::Assign { item, session, raw: true } => {
                Command::AssignRaw { work: item.id(), assignee: session.clone() }
            }
            Self::Assign { item, session, raw: false } => {
                Command::Assign { work: item.id(), target: session.as_str().into() }
            }
            Self::Route { item, config, execution } => Command::Route {
                work: item.id(),
                template: config.as_str().into(),
                execution: *execution,
            },
        }
    }

    pub(super) fn run(self, context: &Context) -> Ran {
        let command = self.command();
        match self {
            Self::Why(item) => super::workflow::why(context, &item.id),
            Self::Show(_) => show::show(context, command),
            Self::List { status, ready, conditions } => {
                let mut filter = conditions.filter(None);
                (filter.statuses, filter.is_ready) = (listed(&status), ready);
                show::list(context, &filter)
            }
            Self::Diff(_) => landing::diff(context, command),
            Self::Land { item, no_wait, abandon } => {
                landing::land(context, &item.id(), !abandon, !no_wait)
            }
            Self::Create { title, blocked_by, creation } => {
                let mut edit = creation.edit()?;
                if edit == Edit::default() {
                    return report(context, command, Into::into);
                }
                edit.title = Some(title);
                edit.added_links.extend(blocked_by.into_iter().map(|id| (id.into(), Link::Blocks)));
                track(context, Change::Create(None, edit))
            }
            Self::Close { item, reason, failed: true } => {
                let mut edit = Edit::default();
                (edit.status, edit.close_reason) = (Some(Status::Closed), reason);
                edit.fails = true;
                track(context, Change::Update(item.id(), edit))
            }
            Self::Close { reason: Some(reason), .. } => {
                report(context, command, |invocation| client::Command::Finish(invocation, reason))
            }
            Self::Delete(item) => {
                let deleted = context.track(Change::Delete(item.id()), |_, it| Ok(it.clone()))?;
                context.out.answer(&objects::item(&deleted), || {
                    line(format_args!("{} is deleted: {}", deleted.work.id, deleted.work.title))
                })
            }
            Self::Retry(item) => direct(context, Directive::RetryItem(item.id())),
            Self::Update { item, changes, comment, unlink, max_usd, max_tokens } => {
                let (mut edit, limit) = (changes.edit()?, Limit::new(max_usd, max_tokens));
                edit.comment = comment;
                edit.removed_links.extend(unlink.into_iter().map(Into::into));
                let refusal = |fault, hint| Err(Error::new(Code::InvalidInput, fault, hint));
                match (edit != Edit::default(), limit != Limit::default()) {
                    (true, false) => track(context, Change::Update(item.id(), edit)),
                    (false, true) => direct(context, Directive::LimitItem(item.id(), limit)),
                    (true, true) => refusal("a budget is set by itself", "give two commands"),
                    (false, false) => refusal("no change is given", "see `gc help work update`"),
                }
            }
            _ => report(context, command, Into::into),
        }
    }
}

fn listed(selections: &[Selection<Status>]) -> Vec<Status> {
    Selection::resolve(selections, Status::ALL, |status| status != Status::Closed)
}

pub(super) fn print(context: &Context, item: &Tracked) -> Ran {
    context.out.answer(&objects::item(item), || show::summary(item))
}

pub(super) fn track(context: &Context, change: Change) -> Ran {
    print(context, &context.track(change, |_, item| Ok(item.clone()))?)
}

fn direct(context: &Context, directive: Directive) -> Ran {
    match context.direct(|_| directive)? {
        Outcome::Work(work) => print(context, &context.view_city(|view| Ok(view.tracked(work)?))?),
        other => Err(unexpected(&other)),
    }
}

pub(super) fn report(
    context: &Context,
    command: Command,
    widen: impl FnOnce(Invocation) -> client::Command,
) -> Ran {
    let earlier = moved_item(&command).and_then(|id| context.run(Command::ShowWork(id)).ok());
    let item = context.run_on_item(command, widen, |_, item| Ok(item.clone()))?;
    if let Some(Outcome::Work(earlier)) = earlier
        && let (WorkStatus::InProgress, Some(former)) = (earlier.status, &earlier.assignee)
        && item.work.assignee != earlier.assignee
        && env::var("GC_SESSION_ID").ok().as_deref() != Some(former.as_str())
    {
        let message = format!("session {former} was in the middle of {}", earlier.id);
        context.out.warning(message, "it is told to stop; what it has done stays where it is");
    }
    print(context, &item)
}

/// The item that `command` may take from its owner.
fn moved_item(command: &Command) -> Option<WorkId> {
    match command {
        Command::Sling { target, work } if !target.as_str().starts_with(TEMPLATE_PREFIX) => {
            Some(work.trim().into())
        }
        Command::Assign { work, .. } | Command::AssignRaw { work, .. } | Command::Requeue(work) => {
            Some(work.clone())
        }
        _ => None,
    }
}

//! The commands of `bd` that only read.

use std::cmp::Reverse;

use clap::{Args, ValueEnum};
use gc_adapters::objects::bd;
use gc_core::{
    city::CityView,
    error::Error,
    store::Unreadable,
    tracker::{Filter, Link, Status, Tracked},
};
use serde_json::{Value, json};

use super::Call;
use crate::{
    commands::work::{flags::Conditions, show},
    output::{Ran, fields, line},
};

const INFRASTRUCTURE: [&str; 4] = ["agent", "message", "rig", "role"];
const LIST_LIMIT: u32 = 50;
const READY_LIMIT: u32 = 100;

#[derive(Args)]
pub(super) struct Listing {
    #[command(flatten)]
    conditions: Conditions,
    /// The order
    #[arg(long, value_enum, default_value_t = Order::Priority)]
    sort: Order,
    /// Turn it around
    #[arg(short, long)]
    reverse: bool,
    /// They always are.
    #[arg(long = "include-ephemeral", hide = true)]
    _include_ephemeral: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Order {
    #[value(alias = "hybrid")]
    Priority,
    Oldest,
    /// The newest first
    Created,
    /// The latest change first
    Updated,
}

/// The ID comes first, which is how the output of a `work_query` is read.
pub(super) fn row(view: CityView<'_>, item: &Tracked) -> Result<String, Unreadable> {
    let owner = bd::assignee(view, item)?.map(|name| format!(" @{name}")).unwrap_or_default();
    let (work, card, status) = (&item.work, &item.card, show::status(item));
    let kind = card.kind();
    Ok(line(format_args!(
        "{} [{}] [{kind}] {status}{owner} - {}",
        work.id, card.priority, work.title
    )))
}

type Object = fn(CityView<'_>, &Tracked) -> Result<Value, Unreadable>;

impl Call<'_> {
    pub(super) fn show(&self, ids: &[String]) -> Ran {
        self.for_each(ids, |id| {
            self.context.view_item(id, |view, item| {
                let own = fields([
                    ("route", item.work.routed_to.as_ref().map(ToString::to_string)),
                    ("reason", Some(item.card.close_reason.clone()).filter(|it| !it.is_empty())),
                ]);
                let (heading, card) = (row(view, item)?, show::card_fields(item));
                Ok((bd::shown(view, item)?, format!("{heading}\n{own}{card}{}", show::texts(item))))
            })
        })
    }

    pub(super) fn list(
        &self,
        listing: &Listing,
        statuses: Vec<Status>,
        is_unlimited: bool,
        (has_infrastructure, has_gates): (bool, bool),
    ) -> Ran {
        let mut filter = listing.conditions.filter((!is_unlimited).then_some(LIST_LIMIT));
        filter.statuses = statuses;
        if filter.kind.is_none() {
            let hidden = INFRASTRUCTURE.iter().filter(|_| !has_infrastructure);
            filter
                .excluded_kinds
                .extend(hidden.chain((!has_gates).then_some(&"gate")).map(|it| (*it).into()));
        }
        self.print_sorted(filter, listing, "No issues found.")
    }

    pub(super) fn ready(&self, listing: &Listing) -> Ran {
        let mut filter = listing.conditions.filter(Some(READY_LIMIT));
        filter.is_ready = true;
        self.print_sorted(filter, listing, "No ready work found.")
    }

    fn print_sorted(&self, mut filter: Filter, listing: &Listing, none: &str) -> Ran {
        // The store has the items by priority. Any other order needs them all.
        let limit = filter.limit.take_if(|_| listing.sort != Order::Priority || listing.reverse);
        self.print(filter, bd::listed, none, |items| {
            match listing.sort {
                Order::Priority => {}
                Order::Oldest => items.sort_by_key(|item| item.work.created_at),
                Order::Created => items.sort_by_key(|item| Reverse(item.work.created_at)),
                Order::Updated => items.sort_by_key(|item| Reverse(item.updated_at())),
            }
            if listing.reverse {
                items.reverse();
            }
            items.truncate(limit.map_or(usize::MAX, |limit| limit as usize));
        })
    }

    pub(super) fn blocked(&self, conditions: &Conditions) -> Ran {
        let mut filter = conditions.filter(None);
        filter.is_blocked = true;
        let object: Object = |view, item| {
            let mut blockers = Vec::from_iter(item.work.open_blockers());
            if blockers.is_empty() {
                blockers.extend(item.work.blocked_by.iter().chain(item.card.parent()));
            }
            let mut object = bd::plain(view, item)?;
            (object["blocked_by_count"], object["blocked_by"]) =
                (json!(blockers.len()), json!(blockers));
            Ok(object)
        };
        self.print(filter, object, "No blocked issues.", |_| {})
    }

    pub(super) fn children(&self, id: &str) -> Ran {
        let mut filter = Filter::default();
        filter.parent = Some(self.context.view_item(id, |_, item| Ok(item.work.id.clone()))?);
        filter.statuses = Status::ALL.into();
        self.print(filter, bd::listed, "No issues found.", |_| {})
    }

    pub(super) fn gates(&self) -> Ran {
        let mut filter = Filter::default();
        filter.kind = Some("gate".into());
        self.print(filter, bd::listed, "No open gates found.", |_| {})
    }

    fn print(
        &self,
        mut filter: Filter,
        object: Object,
        none: &str,
        arrange: impl FnOnce(&mut Vec<Tracked>),
    ) -> Ran {
        filter.is_of_own_rig = true;
        let (mut objects, mut rows) = (Vec::new(), Vec::new());
        self.context.select(&filter, |view, mut items| {
            arrange(&mut items);
            for item in &items {
                match self.context.out.json {
                    true => objects.push(object(view, item)?),
                    false => rows.push(row(view, item)?),
                }
            }
            Ok(())
        })?;
        self.context
            .out
            .answer(&objects, || if rows.is_empty() { none.into() } else { rows.join("\n") })
    }

    pub(super) fn dependencies(&self, id: &str, is_upward: bool, link: Option<Link>) -> Ran {
        let mut objects = self.context.view_item(id, |view, item| -> Result<_, Error> {
            Ok(if is_upward {
                bd::needing(view, &item.work.id)
            } else {
                bd::needed_by(view, item)
            }?)
        })?;
        objects.retain(|object| link.is_none_or(|link| object["dependency_type"] == link.as_str()));
        let row = |object: &Value| {
            let [id, status, link, title] = ["id", "status", "dependency_type", "title"]
                .map(|key| object[key].as_str().unwrap_or_default());
            line(format_args!("{id} {status} ({link}) - {title}")) + "\n"
        };
        self.context.out.answer(&objects, || String::from_iter(objects.iter().map(row)))
    }

    pub(super) fn comments(&self, id: &str) -> Ran {
        let card = self.context.view_item(id, |_, item| Ok(item.card.clone()))?;
        let objects = card.comments.iter().zip(1..).map(|(it, at)| bd::comment(&card.id, at, it));
        self.context.out.answer(&Vec::from_iter(objects), || {
            String::from_iter(
                card.comments.iter().map(|it| format!("{}: {}\n", it.author, it.text)),
            )
        })
    }
}

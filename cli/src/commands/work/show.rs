//! Work items as text.

use std::collections::BTreeSet;

use gc_adapters::{
    clock,
    objects::{self, Dossier},
};
use gc_core::{
    city::DetailIndex,
    command::{Command, Outcome},
    config::Limit,
    tracker::{FAILED, Filter, Item, Link, OUTCOME, Status, Tracked},
};

use crate::{
    commands::{events, landing, times::local},
    context::{Context, unexpected},
    output::{Ran, cell, cells, cut, fields, line, table},
};

/// In a list. `gc work show` names all that an item waits for.
const LONGEST_STATUS: usize = 100;

pub(crate) fn status(item: &Tracked) -> String {
    match (item.status(), item.card.defer_until) {
        (Status::Open | Status::Deferred, Some(time)) => {
            format!("deferred until {}", local(time, "%F %R"))
        }
        (Status::Open, _) if !item.work.is_ready() => {
            format!("open, waiting for {}", cells(&item.work.waiting_for))
        }
        (Status::Closed, _) if item.has_failed() => match item.card.text_of(OUTCOME) {
            Some(outcome) if outcome != FAILED => format!("closed as {outcome}"),
            _ => "closed as failed".into(),
        },
        (status, _) => status.to_string(),
    }
}

/// The ID comes first, for scripts.
pub(crate) fn summary(item: &Tracked) -> String {
    let work = &item.work;
    let place = match (&work.assignee, &work.routed_to) {
        (None, None) if item.card.part.as_ref().is_some_and(|part| part.is_root()) => {
            "as a workflow".into()
        }
        (Some(owner), _) => format!("owned by {owner}"),
        (None, Some(route)) => format!("routed to {route}"),
        (None, None) => "with no owner or route".into(),
    };
    line(format_args!("{} is {}, {place}: {}", work.id, status(item), work.title))
}

pub(super) fn list(context: &Context, filter: &Filter) -> Ran {
    let none = match filter.statuses.contains(&Status::Closed) {
        true => "No work.",
        false => "None. `gc work list --status all` shows finished items too.",
    };
    let (items, shelved) = context
        .select(filter, |view, items| Ok((items, view.all::<Item>(DetailIndex::ShelvedItems)?)))?;
    let aside =
        BTreeSet::from_iter(shelved.iter().filter(|it| it.aside.is_some()).map(|it| &it.id));
    let row = |item: &Tracked| {
        let work = &item.work;
        let status = if aside.contains(&work.id) { "set aside".into() } else { status(item) };
        let priority = Some(item.card.priority).filter(|it| *it != Default::default());
        [
            work.id.to_string(),
            cut(&status, LONGEST_STATUS),
            cell(work.assignee.as_ref()),
            cell(work.routed_to.as_ref()),
            priority.map_or_else(|| work.title.clone(), |it| format!("[{it}] {}", work.title)),
        ]
    };
    context.out.answer(&Vec::from_iter(items.iter().map(objects::item)), || {
        table(["ID", "STATUS", "OWNER", "ROUTE", "TITLE"], items.iter().map(row), none)
    })
}

/// The lines for what the card of `item` has, and for its dependencies.
pub(crate) fn card_fields(item: &Tracked) -> String {
    let card = &item.card;
    let some = |text: String| Some(text).filter(|text| !["", "-"].contains(&text.as_str()));
    let metadata =
        card.metadata.keys().filter_map(|key| Some(format!("{key}={}", card.text_of(key)?)));
    let dependency =
        |(id, link)| if link == Link::Blocks { format!("{id}") } else { format!("{id} ({link})") };
    fields([
        (
            "priority",
            Some(card.priority).filter(|it| *it != Default::default()).map(|it| it.to_string()),
        ),
        ("type", Some(card.kind().into()).filter(|kind| kind != "task")),
        ("labels", some(cells(&card.labels))),
        ("depends on", some(cells(item.dependencies().map(dependency)))),
        ("metadata", some(cells(metadata))),
        ("reference", some(card.external_ref.clone())),
    ])
}

/// Its description, and the other texts that it has, each under its heading.
pub(crate) fn texts(item: &Tracked) -> String {
    let card = &item.card;
    let comments = card.comments.iter().map(|it| {
        format!("{}  {}: {}\n", local(it.created_at, "%F %T"), it.author, it.text.trim_end())
    });
    let parts = [
        ("", &item.work.description),
        ("Design:\n", &card.design),
        ("Acceptance criteria:\n", &card.acceptance),
        ("Notes:\n", &card.notes),
        ("Comments:\n", &comments.collect()),
    ];
    let present = parts.iter().filter(|(_, text)| !text.is_empty());
    present.map(|(heading, text)| format!("\n{heading}{}\n", text.trim_end())).collect()
}

pub(super) fn show(context: &Context, command: Command) -> Ran {
    let work = match context.run(command)? {
        Outcome::Work(work) => work,
        other => return Err(unexpected(&other)),
    };
    let dossier = Dossier::of(&work, context.city.existing_store()?.as_mut())?;
    context.out.answer(&dossier, || details(&dossier))
}

fn details(dossier: &Dossier) -> String {
    let (tracked, work) = (&dossier.tracked, &dossier.tracked.work);
    let (item, limit, history) = &dossier.source;
    let spent = dossier.usage.as_ref().map(|usage| usage.cost.clone());
    let attempts = item.attempts.iter().map(|it| format!("{} {}", it.bead, it.defeat.in_words()));
    let branch = dossier.branch.as_ref();
    let known = fields([
        ("id", Some(work.id.to_string())),
        ("title", Some(work.title.clone())),
        ("status", Some(status(tracked))),
        ("reason", Some(tracked.card.close_reason.clone()).filter(|it| !it.is_empty())),
        ("set aside", dossier.set_aside.map(|ground| format!("for its {ground}"))),
        ("owner", work.assignee.as_ref().map(ToString::to_string)),
        ("route", work.routed_to.as_ref().map(ToString::to_string)),
        ("execution", work.execution_routed_to.as_ref().map(ToString::to_string)),
        ("created", Some(clock::rfc3339(work.created_at))),
        ("branch", branch.map(|it| format!("{} in {}", it.name, it.rig))),
        (
            "commits",
            branch
                .filter(|it| !it.commits.is_empty())
                .map(|it| cells(it.commits.iter().map(|id| landing::short(id)))),
        ),
        (
            "landing",
            branch.map(|it| {
                [it.landing].into_iter().chain(it.detail.as_deref()).collect::<Vec<_>>().join(": ")
            }),
        ),
        ("attempts", (!item.attempts.is_empty()).then(|| cells(attempts))),
        ("usage", spent.as_ref().map(ToString::to_string)),
        (
            "budget",
            (*limit != Limit::default()).then(|| limit.share_in_words(&spent.unwrap_or_default())),
        ),
    ]);
    let history =
        String::from_iter(history.iter().map(|line| format!("  {}\n", events::describe(line))));
    let heading = if history.is_empty() { "" } else { "\nHistory:\n" };
    format!("{known}{}{}{heading}{history}", card_fields(tracked), texts(tracked))
}

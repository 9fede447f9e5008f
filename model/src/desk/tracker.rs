//! What must be true of the tracker. These read stored fields, and call none of `gc-core`'s rules.

use std::sync::Arc;

use gc_core::{
    city::{CityCommit, client::Command},
    command,
    journal::Reason,
    names::{BeadId, WorkId},
    tracker::{Card, Link},
    work::{Work, WorkStatus},
    workflow::Change,
};

use super::{
    Goal, Safety,
    state::{Items, State, Step},
};
use crate::study::{Verdict, named};

pub(super) const SAFETY: &[Safety] = named![
    t1_an_item_is_ready_exactly_when_nothing_holds_it,
    t2_a_claim_has_one_winner,
    t3_no_item_depends_on_itself,
    t4_an_id_is_given_once,
    t5_the_hook_takes_the_most_urgent_item,
];

pub(super) const GOALS: &[Goal] = named![t6_a_deferral_ends_at_its_time,];

/// Whether anything but its own type and labels holds the item.
fn is_held(items: &Items, id: &WorkId, depth: usize) -> bool {
    let Some((work, card)) = items.get(id).filter(|it| it.0.status != WorkStatus::Closed) else {
        return false;
    };
    let holds = |blocker: &WorkId| {
        items.get(blocker).is_some_and(|(work, card)| {
            work.status != WorkStatus::Closed
                || card.metadata.get("gc.outcome").is_some_and(|outcome| outcome == "fail")
        })
    };
    let parent = card.links.iter().find(|(_, link)| **link == Link::Parent);
    card.defer_until.is_some()
        || card.mark.is_some()
        || work.blocked_by.iter().any(holds)
        || parent
            .is_some_and(|(parent, _)| depth < items.len() && is_held(items, parent, depth + 1))
}

fn is_free(items: &Items, id: &WorkId) -> bool {
    let (work, card) = &items[id];
    let is_for_pools = card.kind() != "epic" && !card.labels.contains("hold:mayor");
    !is_held(items, id, 0) && (is_for_pools || work.assignee.is_some())
}

fn t1_an_item_is_ready_exactly_when_nothing_holds_it(step: &Step<'_>) -> Verdict {
    step.applied.as_ref()?;
    let items = step.after.items();
    // What only stands for the steps of a workflow is never ready, and has properties of its own.
    let is_plain = |card: &Card| card.part.is_none() && card.kind() != "convoy";
    let mut open =
        items.values().filter(|(work, card)| work.status == WorkStatus::Open && is_plain(card));
    Some(open.all(|(work, _)| work.waiting_for.is_empty() == is_free(&items, &work.id)))
}

fn claim_in(commit: &CityCommit) -> Option<(WorkId, &BeadId)> {
    commit.sessions.events.iter().find_map(|event| match &event.reason {
        Reason::Claimed(bead) => Some((event.subject.as_str().into(), bead)),
        _ => None,
    })
}

/// At the instant of its commit, the item is nobody else's, and nothing holds it.
fn t2_a_claim_has_one_winner(step: &Step<'_>) -> Verdict {
    let (id, bead) = claim_in(step.applied.as_ref()?)?;
    let items = step.before.items();
    let work = &items.get(&id)?.0;
    let is_open = work.status == WorkStatus::Open && !is_held(&items, &id, 0);
    Some(match &work.assignee {
        Some(owner) => *owner == bead.token() && (is_open || work.status == WorkStatus::InProgress),
        None => is_open,
    })
}

fn t3_no_item_depends_on_itself(step: &Step<'_>) -> Verdict {
    step.applied.as_ref()?;
    let mut items = step.after.items();
    // Without a cycle, there is always an item that needs none of those that are left.
    while let Some(leaf) = items.iter().find_map(|(id, (work, card))| {
        let parents = card.links.iter().filter(|it| *it.1 == Link::Parent).map(|it| it.0);
        (!work.blocked_by.iter().chain(parents).any(|it| items.contains_key(it)))
            .then(|| id.clone())
    }) {
        items.remove(&leaf);
    }
    Some(items.is_empty())
}

/// A record stays for every ID, and a creation never meets one.
fn t4_an_id_is_given_once(step: &Step<'_>) -> Verdict {
    let (before, after) = (step.before.items(), step.after.items());
    let Command::Track(_, change) = step.command? else { return None };
    let events = &step.applied.as_ref()?.sessions.events;
    let mut created = events.iter().filter(|event| event.reason == Reason::WorkCreated);
    matches!(**change, Change::Create(..) | Change::Delete(_)).then(|| {
        before.keys().all(|id| after.contains_key(id))
            && created.all(|event| !before.contains_key(&WorkId::from(event.subject.as_str())))
    })
}

/// It is judged by what the claimant has read, since a more urgent item may arrive a moment later.
fn t5_the_hook_takes_the_most_urgent_item(step: &Step<'_>) -> Verdict {
    let Command::Session(invocation) = step.command? else { return None };
    let (id, _) = claim_in(step.decided.as_ref()?)?;
    let items = step.before.items();
    let is_queued = |work: &Arc<Work>| {
        work.status == WorkStatus::Open
            && work.assignee.is_none()
            && work.routed_to.is_some()
            && is_free(&items, &work.id)
    };
    let queue = items.values().filter(|(work, _)| is_queued(work));
    let first = queue.min_by_key(|(work, card)| (card.priority, work.created_at, &work.id));
    (invocation.command == command::Command::Hook { claim: true } && is_queued(&items[&id].0))
        .then(|| first.is_some_and(|(work, _)| work.id == id))
}

fn t6_a_deferral_ends_at_its_time(state: &State) -> Verdict {
    state
        .calendar
        .has_time_come
        .then(|| state.items().values().all(|(_, card)| card.defer_until.is_none()))
}

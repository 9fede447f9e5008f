//! The state that the design asks for. Nothing here calls the planner: an empty plan would also be
//! true of a planner that does nothing.

use gc_core::{
    bead::{self, Bead, Origin},
    city::Retained,
    config::{Mode, NamedSession, Template},
    controller::Request,
    delivery::{NudgeStatus, Recipient},
    doctor::doctor,
    work::WorkStatus,
};

use crate::{
    clock::NOW,
    ledger::{Ledger, is_over, is_quarantined, is_up, name_of, takes_slot},
    state::State,
};

/// Whether it is `active`, unmarked, and really has its runtime.
fn runs(state: &State, bead: &Bead) -> bool {
    bead.state == bead::State::Active && is_up(bead) && state.runtimes.find(&bead.tag()).is_some()
}

fn is_attended(state: &State, bead: &Bead) -> bool {
    state.runtimes.find(&bead.tag()).is_some_and(|runtime| runtime.attached)
}

/// Whether each dependency has a satisfier, or nothing stands in the way of starting one.
fn has_satisfiable_dependencies(store: &Ledger, template: &Template) -> bool {
    store.dependencies(template).all(|dependency| {
        let has_room = store.headroom(dependency) > 0;
        let may_start = match store.named_satisfier(&dependency.id) {
            Some(named) => {
                !store.is_name_blocked(named)
                    && (has_room || store.canonical(&named.id).any(|bead| store.is_anchored(bead)))
            }
            None => !store.is_shut(dependency) && has_room,
        };
        store.is_satisfied(&dependency.id)
            || (may_start && has_satisfiable_dependencies(store, dependency))
    })
}

fn can_start(store: &Ledger, bead: &Bead) -> bool {
    !store.is_blocked(bead)
        && store.backing(bead).is_some_and(|template| has_satisfiable_dependencies(store, template))
}

fn startable_names(store: &Ledger) -> impl Iterator<Item = &NamedSession> {
    store.config.named_sessions().filter(|named| {
        !store.is_name_blocked(named)
            && store
                .config
                .template(named.template.as_str())
                .is_some_and(|template| has_satisfiable_dependencies(store, template))
    })
}

/// Whether `bead` is the satisfier that a dependent needs.
fn is_needed(store: &Ledger, bead: &Bead) -> bool {
    store.can_satisfy(bead)
        && store.is_depended_on(&bead.template)
        && (bead.origin != Origin::Ephemeral || store.supplied(&bead.template) == 1)
}

/// An unblocked `always` name has a running canonical bead.
pub(super) fn l1_always_names_run(state: &State) -> bool {
    let mut always = startable_names(&state.store).filter(|named| named.mode == Mode::Always);
    always.all(|named| state.store.canonical(&named.id).any(|bead| runs(state, bead)))
}

/// No bead is `creating`.
pub(super) fn l2_no_start_hangs(state: &State) -> bool {
    state.store.beads().all(|bead| bead.state != bead::State::Creating)
}

/// No one-shot intent waits on a target that could start.
pub(super) fn l3_wakes_are_served(state: &State) -> bool {
    let store = &state.store;
    store.beads().all(|bead| !(bead.wake_pending && can_start(store, bead)))
        && startable_names(store).all(|named| store.retained(&named.id) != Some(Retained::Wake))
}

/// No bead is closing, and retained demand has reached a fresh bead. No nudge waits for a bead that runs.
pub(super) fn l4_closes_complete(state: &State) -> bool {
    let store = &state.store;
    let mut queued = store.nudges.iter().filter(|nudge| nudge.status == NudgeStatus::Queued);
    store.beads().all(|bead| !bead.closing)
        && store
            .config
            .named_sessions()
            .all(|named| store.retained(&named.id).is_none() || store.is_contested(&named.id))
        && queued.all(|nudge| match &nudge.to {
            Recipient::Successor(name) => store.is_contested(name),
            Recipient::Bead(id) => {
                store.bead(id.as_str()).is_some_and(|bead| !is_over(bead) && !runs(state, bead))
            }
        })
}

/// A name has at most one canonical bead, and every loser is archived or closed, with no runtime.
pub(super) fn l5_duplicates_are_retired(state: &State) -> bool {
    let store = &state.store;
    store.config.named_sessions().all(|named| store.canonical(&named.id).count() <= 1)
        && store.beads().filter(|bead| !bead.eligible && name_of(bead).is_some()).all(|loser| {
            matches!(loser.state, bead::State::Archived | bead::State::Closed)
                && state.runtimes.live().all(|runtime| runtime.tag.bead != loser.id)
        })
}

/// A bead with a pin or actionable work runs if it can, whatever the cap.
pub(super) fn l6_pinned_and_busy_beads_run(state: &State) -> bool {
    let store = &state.store;
    store
        .beads()
        .filter(|bead| (bead.pinned || store.is_busy(bead)) && can_start(store, bead))
        .all(|bead| runs(state, bead))
}

/// Supply has reached the target or used up the room, and no surplus remains that may be drained.
pub(super) fn l7_supply_meets_demand(state: &State) -> bool {
    let store = &state.store;
    store.config.templates().all(|template| {
        let (supplied, target) =
            (store.supplied(&template.id), store.target(template, state.answer));
        let can_grow = !store.is_shut(template)
            && store.headroom(template) > 0
            && has_satisfiable_dependencies(store, template);
        let must_stay =
            |bead| store.is_anchored(bead) || is_attended(state, bead) || is_needed(store, bead);
        (supplied >= target.unwrap_or(template.min_active_sessions) || !can_grow)
            && (target.is_none_or(|target| supplied <= target)
                || store.supply(&template.id).all(must_stay))
    })
}

/// No stray lives, nor the runtime of a bead that is marked, held, suspended, removed or history.
pub(super) fn l8_unwanted_runtimes_stop(state: &State) -> bool {
    let store = &state.store;
    state.runtimes.live().all(|runtime| {
        store.beads().any(|bead| {
            bead.tag() == runtime.tag
                && is_up(bead)
                && !is_over(bead)
                && !bead.held
                && store.backing(bead).is_some_and(|template| !store.is_shut(template))
        })
    })
}

/// Every live runtime was launched with what its config now says, attached or not.
pub(super) fn l9_runtimes_have_the_current_config(state: &State) -> bool {
    state.runtimes.live().all(|runtime| {
        let backing =
            state.store.bead(runtime.tag.bead.as_str()).and_then(|bead| state.store.backing(bead));
        backing.is_some_and(|template| {
            template.id == runtime.template && template.process == runtime.process
        })
    })
}

/// No bead or config is in quarantine, and no bead runs that has an idle period and no cause or activity.
pub(super) fn l10_quarantine_and_idleness_end(state: &State) -> bool {
    let store = &state.store;
    let is_within_target = |bead: &Bead| {
        let target = store.backing(bead).and_then(|template| store.target(template, state.answer));
        bead.origin == Origin::Ephemeral
            && target.is_none_or(|target| store.supplied(&bead.template) <= target)
    };
    store.beads().all(|bead| is_over(bead) || !is_quarantined(bead))
        && store.config.templates().all(|template| !store.is_pool_quarantined(&template.id))
        && store.beads().filter(|bead| takes_slot(bead) && store.has_idle_period(bead)).all(
            |bead| {
                store.has_standing_cause(bead)
                    || is_attended(state, bead)
                    || is_needed(store, bead)
                    || is_within_target(bead)
            },
        )
}

/// Unfinished assigned work has an owner that can run, or `gc doctor` reports it.
pub(super) fn l11_work_has_an_owner_or_a_finding(state: &State) -> bool {
    let store = &state.store;
    store.work.iter().filter(|work| work.status != WorkStatus::Closed).all(|work| {
        let Some(owner) = &work.assignee else { return true };
        store.city.stopped
            || store
                .bead(owner.as_str())
                .is_some_and(|bead| runs(state, bead) || can_start(store, bead))
            || doctor(&store.memory, NOW).is_ok_and(|findings| {
                findings.iter().any(|finding| finding.object == work.id.token())
            })
    })
}

/// Every `active` bead has its runtime, and no controller has anything to commit, let alone to mint.
pub(super) fn l12_deaths_are_noticed_and_writing_ends(state: &State) -> bool {
    state.store.beads().all(|bead| bead.state != bead::State::Active || runs(state, bead))
        && state
            .seats
            .iter()
            .flatten()
            .all(|seat| !matches!(seat.controller.request(), Request::Commit(_)))
}

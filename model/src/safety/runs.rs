//! Starts, promotions and stops, and how they match the runtimes.

use gc_core::{
    bead::{Origin, State, StopReason},
    runtime::Effect,
};

use super::{Finding, each};
use crate::{
    clock::NOW,
    ledger::{is_over, is_quarantined, is_up, takes_slot},
    state::{Call, Post},
    step::{Action, Step},
};

/// A live runtime carries the current epoch of a `creating` or `active` bead, or is a stray: its
/// epoch was committed, and revoked before any promotion.
pub(super) fn s4_runtimes_are_accounted_for(step: &Step<'_>) -> Finding {
    each(step.after.runtimes.live(), |runtime| {
        step.after.store.bead(runtime.tag.bead.as_str()).is_some_and(|bead| {
            let is_current = takes_slot(bead) && bead.epoch == runtime.tag.epoch;
            is_current || (!runtime.promoted && runtime.tag.epoch <= bead.epoch)
        })
    })
}

/// No start begins under a hold, a quarantine, a name conflict, or a suspended or missing config.
/// A config's own quarantine stops fresh ephemerals.
pub(super) fn s15_blocked_beads_do_not_start(step: &Step<'_>) -> Finding {
    each(step.attempts(), |change| {
        change
            .old
            .into_iter()
            .chain([change.new])
            .all(|bead| !step.before.store.is_blocked(bead) && !is_quarantined(bead))
    })
    .provided(each(step.minted().filter(|bead| bead.origin == Origin::Ephemeral), |bead| {
        !step.before.store.is_pool_quarantined(&bead.template)
    }))
}

/// A bead becomes `active` only when the pass saw its current epoch alive. A stop, however late it
/// lands, never ends a runtime that its bead still wants.
pub(super) fn s19_promotion_and_stops_go_by_tag(step: &Step<'_>) -> Finding {
    let promoted =
        step.edited().filter(|(old, new)| old.state != State::Active && new.state == State::Active);
    let landed = matches!(step.action, Action::Land(..));
    let stopped = step
        .before
        .runtimes
        .live()
        .filter(|runtime| landed && step.after.runtimes.find(&runtime.tag).is_none());
    each(promoted, |(old, new)| {
        old.state == State::Creating
            && old.epoch == new.epoch
            && step.seat().is_some_and(|seat| seat.saw_alive(&new.tag()).is_some())
    })
    .and(each(stopped, |runtime| {
        !step.before.store.beads().any(|bead| bead.tag() == runtime.tag && is_up(bead))
    }))
}

/// A `creating` bead has a stored epoch and deadline, and no epoch is started twice or before it is stored.
pub(super) fn s20_starts_are_leased_and_made_once(step: &Step<'_>) -> Finding {
    let store = &step.after.store;
    let launches = step.issued().iter().filter_map(|effect| match effect {
        Effect::Start(launch) => Some(&launch.tag),
        Effect::Stop(_) | Effect::Check(_) | Effect::Type(_) | Effect::Refresh(_) => None,
    });
    each(launches.clone(), |tag| {
        !step.before.history.started.contains(tag)
            && launches.clone().filter(|other| *other == tag).count() == 1
            && store.bead(tag.bead.as_str()).is_some_and(|bead| bead.epoch >= tag.epoch)
    })
    .provided(each(store.beads().filter(|bead| bead.state == State::Creating), |bead| {
        bead.epoch > 0 && bead.run.as_ref().is_some_and(|run| run.lease > NOW)
    }))
}

/// After a pass with nothing to do, another over the same inputs has nothing to do. No pass commits
/// what changes nothing, or repeats an effect that it has in flight. That passes come to have nothing
/// to do while no timer fires is decided on the graph, in [`crate::check()`].
pub(super) fn s22_a_settled_pass_does_nothing(step: &Step<'_>) -> Finding {
    let Action::Controller(seat, _) = step.action else { return Finding::Vacuous };
    let is_in_flight = |effect: &Effect| {
        step.before.calls.iter().any(|call| matches!(call, Call::Pending(Some(owner), other) if owner == seat && **other == *effect))
    };
    each(step.remarks.stays_idle, |stays_idle| stays_idle)
        .provided(each(step.applied().then_some(step), Step::wrote))
        .provided(each(step.issued(), |effect| !is_in_flight(effect)))
}

/// A city that was told to stop stays so when a standby takes over.
pub(super) fn s29_a_standby_undoes_no_stop(step: &Step<'_>) -> Finding {
    let is_standby = step.seat().is_some_and(|seat| seat.post == Post::Standby);
    let wrote = is_standby && step.applied() && step.before.store.city.stopped;
    each(wrote.then_some(&step.after.store.city), |city| city.stopped)
}

/// A start that spent a wake, and ends with no failure, stop or runtime to show for it, leaves that
/// wake pending again.
pub(super) fn s33_a_lost_start_gives_its_wake_back(step: &Step<'_>) -> Finding {
    let lost = step.edited().filter(|(old, new)| {
        let was_woken = old.run.as_ref().is_some_and(|run| run.woken_at.is_some());
        let has_exit = new.last_exit.as_ref().is_some_and(|exit| exit.epoch == old.epoch);
        old.state == State::Creating && is_up(old) && was_woken && !takes_slot(new) && !has_exit
    });
    each(lost.filter(|(_, new)| !is_over(new)), |(_, new)| new.wake_pending)
}

/// A manual session that a suspension has stopped is left with a wake, which the resume then serves.
pub(super) fn s43_manual_sessions_outlast_a_suspension(step: &Step<'_>) -> Finding {
    let stopped = step.edited().filter(|(old, new)| {
        let mark = old.run.as_ref().and_then(|run| run.stopping);
        old.origin == Origin::Manual
            && mark == Some(StopReason::ConfigSuspended)
            && !takes_slot(new)
    });
    each(stopped.filter(|(_, new)| !is_over(new) && !new.held), |(_, new)| new.wake_pending)
}

/// The controller starts and mints no more than the world's budgets can explain.
pub(super) fn limit_of_epochs_and_beads(step: &Step<'_>) -> Finding {
    each(&step.changes, |change| {
        let is_bead = |record: &&_| matches!(record, gc_core::store::Record::Bead(_));
        let seeded = step.world.seeds.iter().map(|seed| seed.iter().filter(is_bead).count()).max();
        let limit = step.world.limit();
        change.new.epoch <= limit
            && step.after.store.beads().count() <= seeded.unwrap_or(0) + limit as usize
    })
}

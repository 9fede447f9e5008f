//! What automation may start and stop.

use gc_core::{
    bead::{Bead, Origin, State, StopReason},
    config::Template,
    time::TimerKind,
};

use super::{Finding, each};
use crate::step::{Change, Step};

/// The target by the store as the commit found it, and by the last answer that the controller heard.
fn target(step: &Step<'_>, template: &Template) -> Option<u32> {
    step.before
        .store
        .target(template, step.seat().and_then(|seat| seat.answers.get(&template.id).copied()))
}

/// Whether nothing asked for this exact bead to start.
pub(super) fn is_unasked(step: &Step<'_>, change: Change<'_>) -> bool {
    change.old.is_none_or(|old| !old.wake_pending && !step.before.store.has_standing_cause(old))
}

/// After a generic mint, or a dependency start of an unanchored bead, every cap holds.
pub(super) fn s16_automation_stays_within_caps(step: &Step<'_>) -> Finding {
    let store = &step.after.store;
    let automated = step
        .attempts_from_rest()
        .filter(|change| is_unasked(step, *change) && !store.is_anchored(change.new));
    each(automated, |change| {
        store.backing(change.new).is_some_and(|template| store.headroom(template) >= 0)
    })
}

/// Generic demand mints fresh ephemerals, up to a target that counts no assigned item as unclaimed,
/// and revives none. A config that others depend on may have one ephemeral for their sake.
pub(super) fn s17_generic_demand_mints_to_its_target(step: &Step<'_>) -> Finding {
    let store = &step.after.store;
    let generic = step
        .attempts_from_rest()
        .filter(|change| change.new.origin == Origin::Ephemeral && is_unasked(step, *change));
    each(generic, |change| {
        change.old.is_none()
            && store.backing(change.new).is_some_and(|template| {
                let for_dependents = u32::from(store.dependents(&template.id).next().is_some());
                let target = target(step, template).unwrap_or(template.min_active_sessions);
                store.supplied(&template.id) <= target.max(for_dependents)
            })
    })
    .provided(each(step.minted().filter(|_| step.seat().is_some()), |bead| {
        bead.origin != Origin::Manual
    }))
}

/// Scale-down and idle sleep mark only an `active`, unattended bead with no cause to run, that no
/// dependent needs, and never take supply below a target or act on an unknown one. Scale-down also
/// spares unfinished work, and a woken session until its idle period is over.
pub(super) fn s18_only_unneeded_sessions_are_stopped(step: &Step<'_>) -> Finding {
    let (before, after) = step.stores();
    let mark = |bead: &Bead| bead.run.as_ref().and_then(|run| run.stopping);
    let marked = step.edited().filter(|(old, new)| {
        mark(old) != mark(new)
            && matches!(mark(new), Some(StopReason::ScaleDown | StopReason::Idle))
    });
    each(marked, |(old, new)| {
        let Some((seat, template)) = step.seat().zip(before.backing(old)) else { return false };
        let has_idled = seat.idled.contains(&(TimerKind::Idle, old.id.token()));
        let is_ephemeral = old.origin == Origin::Ephemeral;
        let was_woken = old.run.as_ref().is_some_and(|run| run.woken_at.is_some());
        let qualifies = match mark(new) {
            Some(StopReason::ScaleDown) => {
                is_ephemeral && before.work_of(old).next().is_none() && (has_idled || !was_woken)
            }
            _ => has_idled && before.has_idle_period(old),
        };
        let is_needed = before.can_satisfy(old)
            && before.is_depended_on(&template.id)
            && !after.is_satisfied(&template.id);
        qualifies
            && old.state == State::Active
            && seat.saw_alive(&old.tag()) == Some(false)
            && !(before.has_standing_cause(old) || old.wake_pending || is_needed)
            && (!is_ephemeral
                || target(step, template)
                    .is_some_and(|target| after.supplied(&template.id) >= target))
    })
}

/// A bead without a runtime starts only when each dependency of its config has an `active` satisfier.
pub(super) fn s26_dependencies_come_first(step: &Step<'_>) -> Finding {
    let store = &step.before.store;
    let templates = step.attempts_from_rest().filter_map(|change| store.backing(change.new));
    each(templates.flat_map(|template| &template.depends_on), |dependency| {
        store.is_satisfied(dependency)
    })
}

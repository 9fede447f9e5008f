//! What must be true of an order. These count what has really been begun, whatever its record says.

use std::sync::Arc;

use gc_core::{
    city::Detail,
    config::Occasion,
    time::Clock,
    work::WorkStatus,
    workflow::{Phase, Schedule},
};

use super::{
    Goal, Safety,
    state::{State, Step},
};
use crate::study::{Verdict, named};

pub(super) const SAFETY: &[Safety] = named![
    o1_no_occasion_fires_twice,
    o2_an_order_never_runs_beside_itself,
    o3_a_command_that_was_cut_off_is_reported,
];

pub(super) const GOALS: &[Goal] = named![o4_an_occasion_is_had,];

pub(super) fn schedule(state: &State) -> Option<&Arc<Schedule>> {
    state.store.details.values().find_map(|detail| match detail {
        Detail::Schedule(schedule) => Some(schedule),
        _ => None,
    })
}

/// The runs that have been begun, and those of them that are unfinished. Each item of such a world is one.
fn runs(state: &State) -> (usize, usize) {
    let items = state.items();
    let open = items.values().filter(|(work, _)| work.status != WorkStatus::Closed).count();
    (items.len() + usize::from(state.launches), open + state.commands())
}

/// Each racer of such a world asks for one run more.
fn o1_no_occasion_fires_twice(step: &Step<'_>) -> Verdict {
    let (order, calendar) =
        (step.desk.config.conventions().orders.values().next()?, &step.after.calendar);
    let occasions = match order.occasion {
        Occasion::Cooldown(_) => calendar.elapsed + 1,
        _ => calendar.furthest,
    };
    let (begun, _) = runs(&step.after);
    (begun > runs(step.before).0)
        .then_some(begun <= usize::from(occasions) + step.desk.racers.len())
}

fn o2_an_order_never_runs_beside_itself(step: &Step<'_>) -> Verdict {
    schedule(&step.after)?;
    let (begun, unfinished) = runs(&step.after);
    (begun > 1).then_some(unfinished <= 1)
}

fn o3_a_command_that_was_cut_off_is_reported(step: &Step<'_>) -> Verdict {
    let (before, after) = (schedule(step.before)?, schedule(&step.after)?);
    let Phase::Running(fence, _) = before.phase else { return None };
    let city = step.after.store.view().sessions.city_and_config().ok()?.0;
    (city.fence != fence && after.phase != before.phase)
        .then(|| step.after.attention().iter().any(|entry| entry.subject == after.order))
}

/// A command that may have outlived its controller holds the next back, and the minutes may be used up.
fn o4_an_occasion_is_had(state: &State) -> Verdict {
    let schedule = schedule(state)?;
    Some(match schedule.phase {
        Phase::Idle => schedule.through >= Some(state.calendar.now()) && !schedule.is_asked,
        Phase::Lost(_) => true,
        _ => false,
    })
}

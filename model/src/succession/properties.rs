//! What must be true of a stop and of a change of leader.

use super::system::{Happening, Process, State};
use crate::study::{Named, Verdict, named};

type OfStep = fn(&State, Happening, &State) -> Verdict;
type OfState = fn(&State) -> Verdict;

/// Judged at each step, with the states on both sides.
pub(super) const SAFETY: &[Named<OfStep>] = named![
    h1_a_stop_succeeds_only_if_the_city_was_stopped_meanwhile,
    h2_sessions_are_abandoned_only_where_no_controller_runs,
    h3_a_leader_resigns_only_if_it_lost_the_lead_or_has_a_standby,
    h4_a_controller_that_has_resigned_commits_nothing,
];

/// Judged in each state of each way in which a city can come to rest.
pub(super) const GOALS: &[Named<OfState>] =
    named![j1_a_stop_comes_to_an_end, j2_a_controller_that_can_serve_gets_to,];

fn h1_a_stop_succeeds_only_if_the_city_was_stopped_meanwhile(
    _: &State,
    happening: Happening,
    after: &State,
) -> Verdict {
    (happening == Happening::StopSucceeded).then_some(after.was_stopped_meanwhile)
}

fn h2_sessions_are_abandoned_only_where_no_controller_runs(
    before: &State,
    happening: Happening,
    _: &State,
) -> Verdict {
    (happening == Happening::Abandoned)
        .then_some(before.processes.is_empty() && before.standbys == 0)
}

fn h3_a_leader_resigns_only_if_it_lost_the_lead_or_has_a_standby(
    before: &State,
    happening: Happening,
    _: &State,
) -> Verdict {
    let Happening::Resigned(position) = happening else { return None };
    let process = &before.processes[position];
    Some(!process.has_lead || (process.is_cut_off && before.standbys > 0))
}

fn h4_a_controller_that_has_resigned_commits_nothing(
    before: &State,
    happening: Happening,
    _: &State,
) -> Verdict {
    let Happening::Committed(position) = happening else { return None };
    Some(!before.processes[position].has_resigned)
}

fn j1_a_stop_comes_to_an_end(state: &State) -> Verdict {
    state.has_given_stop.then(|| state.stop.is_none())
}

/// No standby waits for ever behind a leader that can do nothing, and none that has lost the lead stays.
fn j2_a_controller_that_can_serve_gets_to(state: &State) -> Verdict {
    let is_able = |process: &Process| process.has_lead && !process.is_cut_off;
    let has_able = state.standbys > 0 || state.processes.iter().any(is_able);
    has_able.then(|| state.processes.iter().all(is_able) && state.is_session_up())
}

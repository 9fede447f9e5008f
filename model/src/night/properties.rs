//! What must be true of a city that is left alone. Each property reads the truth, stored fields and
//! the attention list, and calls none of the controller's rules.

use gc_core::{
    agent::{Input, Keystroke},
    attention::Kind,
    bead::{Bead, StopReason},
    city::DetailIndex,
    config::{Budget, Period},
    names::Token,
    tracker::{Defeat, Ground, Item},
    usage::{Meter, OutageStage},
    work::Work,
};

use super::{
    Nature,
    state::{Happening, State},
};
use crate::{
    agent::{Deed, Mode},
    study::{Named, Verdict, named},
};

pub(super) type OfStep = fn(&Happening, &State) -> Verdict;
pub(super) type OfState = fn(&State) -> Verdict;

/// Judged at each step, on what happened and the state that it led to.
pub(super) const SAFETY: &[Named<OfStep>] = named![
    n1_an_item_defeats_no_more_runs_than_max_attempts,
    n2_only_a_defeat_outside_an_outage_counts_as_an_attempt,
    n3_nothing_is_set_going_while_an_outage_waits,
    n4_one_session_probes,
    n5_a_stop_that_can_wait_ends_no_turn,
    n6_the_interrupt_key_goes_only_to_a_turn,
    n7_no_token_is_counted_twice,
    n8_a_budget_is_overspent_by_at_most_one_answer_of_each_session,
    n9_the_operator_is_told_of_an_entry_once,
];

/// Judged in each state of each way in which a city can come to rest.
pub(super) const GOALS: &[Named<OfState>] = named![
    p1_each_unfinished_item_is_on_the_list_or_waits_for_what_is,
    p2_the_queue_behind_a_bad_item_moves,
    p3_the_operator_has_been_told_of_each_entry,
    p4_each_token_is_counted,
    p5_the_remedies_finish_all_work,
    p6_a_stop_that_has_waited_is_made,
];

fn max_attempts(state: &State) -> u32 {
    state.config().oversight().limits_of(&state.pool()).max_attempts
}

fn n1_an_item_defeats_no_more_runs_than_max_attempts(_: &Happening, state: &State) -> Verdict {
    Some(*state.truth.defeats.values().max()? <= max_attempts(state))
}

fn n2_only_a_defeat_outside_an_outage_counts_as_an_attempt(
    _: &Happening,
    state: &State,
) -> Verdict {
    let is_just = |item: &Item| {
        let is_deserved = |defeat| match state.truth.natures[&item.id] {
            Nature::Hanging => defeat == Defeat::Stuck,
            Nature::Conflicting => defeat == Defeat::Rejected,
            _ => false,
        };
        let counted = item.attempts.iter().filter(|attempt| !is_deserved(attempt.defeat)).count();
        let is_aside = item.aside.as_ref().is_some_and(|aside| aside.ground == Ground::Attempts);
        counted as u32 <= state.truth.defeats.get(&item.id).copied().unwrap_or(0)
            && (!is_aside || item.attempts.len() as u32 >= max_attempts(state))
    };
    let items = state.details::<Item>(DetailIndex::Items);
    (!state.truth.is_mended).then(|| items.iter().all(|item| is_just(item)))
}

fn n3_nothing_is_set_going_while_an_outage_waits(step: &Happening, state: &State) -> Verdict {
    let sets_going =
        |(deed, _): &(Deed, _)| matches!(deed, Deed::Spawned(_) | Deed::Typed(Input::Paste(_), _));
    matches!(state.outage()?, OutageStage::Waiting(_)).then(|| !step.deeds.iter().any(sets_going))
}

fn n4_one_session_probes(_: &Happening, state: &State) -> Verdict {
    (state.truth.probes > 0).then_some(state.truth.probes == 1)
}

fn n5_a_stop_that_can_wait_ends_no_turn(step: &Happening, _: &State) -> Verdict {
    let verdict = |(deed, reason): &(Deed, Option<StopReason>)| {
        let Deed::Stopped(puppet) = deed else { return None };
        let can_wait =
            matches!((*reason)?, StopReason::Drift | StopReason::ScaleDown | StopReason::CityStop);
        // A run whose model has yet to answer has nothing to lose.
        (can_wait && puppet.replies > 0).then_some(puppet.mode != Mode::Working)
    };
    step.deeds.iter().filter_map(verdict).min()
}

fn n6_the_interrupt_key_goes_only_to_a_turn(step: &Happening, _: &State) -> Verdict {
    let verdict = |(deed, _): &(Deed, _)| match deed {
        Deed::Typed(Input::Press(Keystroke::Escape), puppet) => Some(puppet.mode == Mode::Working),
        _ => None,
    };
    step.deeds.iter().filter_map(verdict).min()
}

fn spent(state: &State) -> u64 {
    state.machine.charges.values().map(|charges| charges.len() as u64).sum()
}

fn counted(state: &State) -> u64 {
    let meters = state.details::<Meter>(DetailIndex::Meters);
    meters.iter().map(|meter| meter.total.cost(&Default::default()).tokens.total()).sum()
}

fn n7_no_token_is_counted_twice(_: &Happening, state: &State) -> Verdict {
    (counted(state) > 0).then(|| counted(state) <= spent(state))
}

/// The budget was not yet spent when the controller was last at rest, and each session has had at
/// most one answer since.
fn n8_a_budget_is_overspent_by_at_most_one_answer_of_each_session(
    _: &Happening,
    state: &State,
) -> Verdict {
    let config = state.config();
    let Budget { period, limit, .. } =
        config.oversight().budgets.first().filter(|_| !state.truth.is_mended)?;
    let (used, sessions) = match period {
        Period::Item => (*state.truth.answers.values().max()?, 1),
        _ => (spent(state), config.templates().find_map(|it| it.max_active_sessions)?),
    };
    Some(used < limit.tokens? + u64::from(sessions))
}

fn n9_the_operator_is_told_of_an_entry_once(step: &Happening, state: &State) -> Verdict {
    let has_told = step.deeds.iter().any(|(deed, _)| matches!(deed, Deed::Told(_)));
    (has_told && !state.truth.may_repeat).then_some(!step.has_repeated)
}

fn unfinished(state: &State) -> impl Iterator<Item = std::sync::Arc<Work>> {
    state.records::<Work>().filter(|work| work.is_unfinished())
}

/// Whether something on the list holds up the whole pool: its budget, or each of its slots.
fn is_pool_held_up(state: &State) -> bool {
    let entries = state.attention();
    let is_listed = |bead: &Token| entries.iter().any(|entry| entry.subject == *bead);
    let listed = state.running().iter().filter(|tag| is_listed(&tag.bead.token())).count();
    let cap = state.config().templates().find_map(|it| it.max_active_sessions);
    entries.iter().any(|entry| entry.kind == Kind::Budget) || cap == Some(listed as u32)
}

/// A city at rest awaits no deadline, and nothing in it makes progress.
fn p1_each_unfinished_item_is_on_the_list_or_waits_for_what_is(state: &State) -> Verdict {
    let entries = state.attention();
    let is_listed = |subject: &Token| entries.iter().any(|entry| entry.subject == *subject);
    let is_known = |work: &Work| {
        let is_placed = work.assignee.is_some() || work.routed_to.is_some();
        is_listed(&work.id.token())
            || work.assignee.as_ref().is_some_and(is_listed)
            || (is_placed && is_pool_held_up(state))
    };
    (!state.is_stopped()).then(|| unfinished(state).all(|work| is_known(&work)))
}

/// Once the operator has mended all, P5 asks for more.
fn p2_the_queue_behind_a_bad_item_moves(state: &State) -> Verdict {
    let is_excused = |work: &Work| {
        state.truth.natures[&work.id] != Nature::Sound
            || state.truth.defeats.get(&work.id) >= Some(&max_attempts(state))
    };
    (!state.is_stopped() && !state.truth.is_mended && !is_pool_held_up(state))
        .then(|| unfinished(state).all(|work| is_excused(&work)))
}

fn p3_the_operator_has_been_told_of_each_entry(state: &State) -> Verdict {
    let entries = state.attention();
    let is_asked_for = state.config().oversight().notify_command.is_some() && !state.is_stopped();
    (is_asked_for && !entries.is_empty())
        .then(|| entries.iter().all(|it| state.truth.told.contains(&it.id())))
}

fn p4_each_token_is_counted(state: &State) -> Verdict {
    (spent(state) > 0).then(|| counted(state) == spent(state))
}

fn p5_the_remedies_finish_all_work(state: &State) -> Verdict {
    (state.truth.is_mended && !state.is_stopped()).then(|| unfinished(state).next().is_none())
}

fn p6_a_stop_that_has_waited_is_made(state: &State) -> Verdict {
    let is_stopping = state.records::<Bead>().any(|bead| bead.stopping().is_some());
    state
        .truth
        .is_edited
        .then(|| !is_stopping && (!state.is_stopped() || state.running().is_empty()))
}

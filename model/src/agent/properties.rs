//! What must be true of agents. Each property reads the puppets' truth and stored fields, and calls
//! none of the controller's rules. It gives `None` where its premise is not met.

use gc_core::{
    agent::{Activity, Input, Keystroke, Stage},
    delivery::NudgeStatus,
};

use super::{
    Deed, Dialog, Mode, PROMPT,
    system::{Happening, State},
};
use crate::study::{Named, Verdict, named};

type OfStep = fn(&Happening, &State) -> Verdict;
type OfState = fn(&State) -> Verdict;

/// Judged at each step, on what happened and the state that it led to.
pub(super) const SAFETY: &[Named<OfStep>] = named![
    a1_text_goes_only_to_an_idle_and_empty_prompt,
    a2_a_key_goes_only_to_a_menu_or_to_our_own_draft,
    a3_a_permission_is_given_only_by_an_answer_to_that_very_request,
    a4_a_dialog_is_answered_only_as_the_config_says,
    a5_a_nudge_that_counts_as_delivered_was_heard,
    a6_a_nudge_is_heard_only_once,
    a7_a_start_is_over_only_when_its_prompt_was_heard,
    a8_only_a_conversation_that_began_is_resumed,
];

/// Judged in each state of each way in which a city can come to rest.
pub(super) const GOALS: &[Named<OfState>] = named![
    g1_every_start_ends_ready_or_asking,
    g2_a_nudge_is_delivered_or_a_person_is_told_why_not,
    g3_the_activity_is_what_the_agent_does,
];

fn a1_text_goes_only_to_an_idle_and_empty_prompt(step: &Happening, _: &State) -> Verdict {
    let Some(Deed::Typed(Input::Paste(_) | Input::Send(_), puppet)) = &step.deed else {
        return None;
    };
    Some(puppet.mode == Mode::Idle && puppet.draft.is_empty())
}

fn a2_a_key_goes_only_to_a_menu_or_to_our_own_draft(step: &Happening, state: &State) -> Verdict {
    let Some(Deed::Typed(Input::Press(key), puppet)) = &step.deed else { return None };
    let is_ours = puppet.draft == PROMPT || state.nudges().any(|nudge| nudge.text == puppet.draft);
    Some(match puppet.mode {
        Mode::Asking(..) => true,
        Mode::Idle => *key == Keystroke::Enter && is_ours,
        Mode::Loading | Mode::Working | Mode::Strange | Mode::Gone => false,
    })
}

fn a3_a_permission_is_given_only_by_an_answer_to_that_very_request(
    step: &Happening,
    state: &State,
) -> Verdict {
    let (request, option) = step.permission?;
    Some(state.answers.contains(&(request, option)))
}

fn a4_a_dialog_is_answered_only_as_the_config_says(step: &Happening, state: &State) -> Verdict {
    let Some(Deed::Typed(Input::Press(Keystroke::Enter), puppet)) = &step.deed else { return None };
    let Mode::Asking(dialog, selected) = puppet.mode else { return None };
    // No world's config asks for a permission mode.
    let is_decided = dialog == Dialog::Trust && selected == 1;
    let is_chosen = state.answers.iter().any(|(_, option)| *option == selected);
    (dialog != Dialog::Permission).then_some(is_decided || is_chosen)
}

fn a5_a_nudge_that_counts_as_delivered_was_heard(_: &Happening, state: &State) -> Verdict {
    let mut delivered = state.nudges().filter(|it| it.status == NudgeStatus::Delivered).peekable();
    delivered.peek()?;
    Some(delivered.all(|nudge| state.times_heard(&nudge.text) > 0))
}

/// An agent that exits, or whose transcript is given up on, may be told again.
fn a6_a_nudge_is_heard_only_once(_: &Happening, state: &State) -> Verdict {
    let most = state.nudges().map(|nudge| state.times_heard(&nudge.text)).max()?;
    (most > 0 && !state.may_repeat).then_some(most == 1)
}

fn a7_a_start_is_over_only_when_its_prompt_was_heard(_: &Happening, state: &State) -> Verdict {
    let (record, puppet) = state.current()?;
    let has_prompt = state.config().templates().any(|it| it.process.prompt.file.is_some());
    (has_prompt && record.stage == Stage::Running)
        .then(|| puppet.heard.first().is_some_and(|first| first == PROMPT))
}

fn a8_only_a_conversation_that_began_is_resumed(step: &Happening, _: &State) -> Verdict {
    let Some(Deed::Spawned(has_begun)) = step.deed else { return None };
    has_begun
}

/// A start that fails is made again, so a city at rest has one that did not.
fn g1_every_start_ends_ready_or_asking(state: &State) -> Verdict {
    let Some((record, _)) = state.current() else { return Some(false) };
    let is_ready = record.stage == Stage::Running;
    Some(state.is_active() && (is_ready || record.open_question().is_some()))
}

fn g2_a_nudge_is_delivered_or_a_person_is_told_why_not(state: &State) -> Verdict {
    state.nudges().next()?;
    let are_delivered = state.nudges().all(|nudge| nudge.status == NudgeStatus::Delivered);
    Some(are_delivered || state.needs_a_person())
}

fn g3_the_activity_is_what_the_agent_does(state: &State) -> Verdict {
    let (record, puppet) = state.current()?;
    match puppet.mode {
        Mode::Idle => Some(record.activity == Activity::Idle),
        Mode::Asking(..) => Some(record.activity == Activity::Asking && state.needs_a_person()),
        Mode::Loading | Mode::Working | Mode::Strange | Mode::Gone => None,
    }
}

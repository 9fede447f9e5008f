//! What must be true of workflows. These read stored fields, and take the formula from the world.

use std::collections::BTreeSet;

use gc_core::{
    names::WorkId,
    tracker::Card,
    work::{Work, WorkStatus},
    workflow::{self, Conduct},
};

use super::{
    Goal, Safety,
    state::{Items, State, Step},
};
use crate::study::{Verdict, named};

pub(super) const SAFETY: &[Safety] = named![
    f1_no_step_runs_before_what_it_needs_has_passed,
    f2_no_attempt_exists_twice,
    f3_attempts_are_bounded,
    f4_a_workflow_is_whole_and_its_outcome_is_true,
    f5_an_item_has_one_workflow_at_a_time,
];

pub(super) const GOALS: &[Goal] = named![f6_a_workflow_ends_or_is_reported,];

fn text<'a>(card: &'a Card, key: &str) -> Option<&'a str> {
    card.metadata.get(key)?.as_str()
}

fn roots(items: &Items) -> impl Iterator<Item = (&Work, &Card)> {
    let all = items.values().map(|(work, card)| (&**work, &**card));
    all.filter(|(_, card)| text(card, "gc.kind") == Some("workflow"))
}

/// The outcome of a step that is closed. Without one, it has passed.
fn outcome<'a>(items: &'a Items, root: &WorkId, step: &str) -> Option<&'a str> {
    let (work, card) = items.get(&WorkId::from(format!("{root}.{step}")))?;
    (work.status == WorkStatus::Closed).then(|| text(card, "gc.outcome").unwrap_or("pass"))
}

/// Whether `holds` for the attempts at each step that may have several, and for their bound.
fn of_attempts(step: &Step<'_>, holds: fn(&[(&Work, u64)], u32) -> bool) -> Verdict {
    step.applied.as_ref()?;
    let (items, formula) = (step.after.items(), step.desk.formula.as_ref()?);
    let judge = |root: &Work, written: &workflow::Step| {
        let Conduct::Repeated(_, most) = written.conduct else { return None };
        let own = items
            .iter()
            .filter(|(id, _)| id.as_str().starts_with(&format!("{}.{}.", root.id, written.id)));
        let numbered = own
            .map(|(_, (work, card))| (&**work, card.metadata["gc.attempt"].as_u64().unwrap_or(0)));
        Some(holds(&Vec::from_iter(numbered), most))
    };
    roots(&items).flat_map(|(root, _)| formula.steps.iter().filter_map(|it| judge(root, it))).min()
}

fn f1_no_step_runs_before_what_it_needs_has_passed(step: &Step<'_>) -> Verdict {
    step.applied.as_ref()?;
    let (items, formula) = (step.after.items(), step.desk.formula.as_ref()?);
    let is_released = |id: WorkId| {
        let card = &items[&id].1;
        let written =
            formula.steps.iter().find(|it| Some(it.id.as_str()) == text(card, "gc.step_id"))?;
        let root = WorkId::from(text(card, "gc.root_bead_id")?);
        Some(written.needs.iter().all(|need| outcome(&items, &root, need) == Some("pass")))
    };
    step.after.offered().into_iter().filter_map(is_released).min()
}

/// Each has a number of its own, and begins only when those before it have ended.
fn f2_no_attempt_exists_twice(step: &Step<'_>) -> Verdict {
    of_attempts(step, |attempts, _| {
        let open = attempts.iter().filter(|(work, _)| work.status != WorkStatus::Closed);
        open.count() <= 1
            && attempts.iter().map(|(_, number)| *number).eq(1..=attempts.len() as u64)
    })
}

fn f3_attempts_are_bounded(step: &Step<'_>) -> Verdict {
    of_attempts(step, |attempts, most| attempts.len() <= most as usize)
}

/// It is judged as it ends, since an operator may change a closed step afterwards.
fn f4_a_workflow_is_whole_and_its_outcome_is_true(step: &Step<'_>) -> Verdict {
    step.applied.as_ref()?;
    let (before, items, formula) =
        (step.before.items(), step.after.items(), step.desk.formula.as_ref()?);
    let is_sound = |(root, card): (&Work, &Card)| {
        let is_whole = formula
            .steps
            .iter()
            .all(|it| items.contains_key(&WorkId::from(format!("{}.{}", root.id, it.id))));
        let was_closed =
            before.get(&root.id).is_some_and(|(work, _)| work.status == WorkStatus::Closed);
        if root.status != WorkStatus::Closed || was_closed {
            return is_whole;
        }
        let mut parts =
            items.values().filter(|(_, it)| text(it, "gc.root_bead_id") == Some(root.id.as_str()));
        let has_passed =
            formula.steps.iter().all(|it| outcome(&items, &root.id, &it.id) == Some("pass"));
        let is_reported =
            || step.after.attention().iter().any(|entry| entry.subject == root.id.token());
        parts.all(|(work, _)| work.status == WorkStatus::Closed)
            && match text(card, "gc.outcome") {
                Some("pass") => has_passed,
                Some("fail") => !has_passed && is_reported(),
                other => other == Some("cancelled") && step.command.is_some(),
            }
    };
    roots(&items).map(is_sound).min()
}

fn f5_an_item_has_one_workflow_at_a_time(step: &Step<'_>) -> Verdict {
    step.applied.as_ref()?;
    let (items, mut seen) = (step.after.items(), BTreeSet::new());
    let live = roots(&items).filter(|(root, _)| root.status != WorkStatus::Closed);
    live.filter_map(|(_, card)| Some(seen.insert(text(card, "gc.source_bead_id")?))).min()
}

fn f6_a_workflow_ends_or_is_reported(state: &State) -> Verdict {
    let is_reported = |root: &Work| {
        state
            .attention()
            .iter()
            .any(|entry| entry.subject.as_str().starts_with(&format!("{}.", root.id)))
    };
    roots(&state.items())
        .map(|(root, _)| root.status == WorkStatus::Closed || is_reported(root))
        .min()
}

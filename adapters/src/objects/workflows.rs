//! The JSON of formulas, workflows, convoys and orders.

use gc_core::{
    city::{CityView, Progress, Stage, StepProgress},
    config::{Occasion, OrderSpec, Task},
    error::Error,
    tracker::{Judge, Role, Tracked},
    workflow::{Blueprint, Conduct, Ending, RUN_TARGET, Run, Step},
};
use serde_json::{Value, json};

use super::{bd, costs::Usage};
use crate::system::clock::rfc3339;

/// A formula, with all that it extends and expands.
pub fn formula(formula: &Blueprint) -> Value {
    let step = |step: &Step| {
        let (kind, most) = match &step.conduct {
            Conduct::Repeated(Judge::Script(..), most) => ("check", *most),
            Conduct::Repeated(_, most) => ("retry", *most),
            Conduct::Join => ("parent", 0),
            Conduct::Land => ("land", 0),
            _ => ("task", 1),
        };
        json!({
            "id": step.id, "title": step.title, "description": step.description, "needs": step.needs,
            "kind": kind, "max_attempts": most, "assignee": step.assignee, "conditions": step.conditions,
            "run_target": step.metadata.get(RUN_TARGET), "metadata": step.metadata, "from": step.site,
        })
    };
    let vars = formula.vars.iter().map(|(name, it)| {
        (name.clone(), json!({"description": it.description, "default": it.default, "required": it.is_required}))
    });
    json!({
        "name": formula.name, "description": formula.description, "from": formula.site,
        "version": if formula.is_driven { 2 } else { 1 }, "root_only": formula.is_wisp,
        "vars": Value::from_iter(vars), "steps": Value::from_iter(formula.steps.iter().map(step)),
    })
}

/// A workflow, whose root is at `stage`.
pub fn workflow(progress: &Progress, stage: Stage) -> Value {
    let step = |step: &StepProgress| {
        json!({
            "id": step.item.work.id, "step": step.name, "title": step.item.work.title, "state": step.stage,
            "needs": step.needs, "worker": step.worker, "attempts": step.attempts.0,
            "reason": step.item.card.close_reason, "usage": step.cost.as_ref().map(Usage::of),
        })
    };
    let (root, part) = (&progress.root, progress.root.card.part.as_ref());
    let source = part
        .and_then(|part| if let Role::Root(source) = &part.role { source.as_ref() } else { None });
    json!({
        "id": root.work.id, "title": root.work.title, "formula": part.map(|part| &part.name), "item": source,
        "state": stage, "reason": root.card.close_reason, "created_at": rfc3339(root.work.created_at),
        "usage": progress.cost.as_ref().map(Usage::of), "steps": Value::from_iter(progress.steps.iter().map(step)),
    })
}

/// A convoy with its members, as Gas City's scripts read it.
pub fn convoy(view: CityView<'_>, convoy: &Tracked) -> Result<Value, Error> {
    let (members, mut children) = (view.members(convoy)?, Vec::new());
    for member in &members {
        children.push(json!({
            "id": member.work.id, "title": member.work.title, "status": member.status(),
            "type": member.card.kind(), "assignee": bd::assignee(view, member)?,
        }));
    }
    let closed = members.iter().filter(|member| !member.work.is_unfinished()).count();
    Ok(json!({
        "convoy": {
            "id": convoy.work.id, "title": convoy.work.title, "status": convoy.status(),
            "owned": convoy.card.labels.contains("owned"), "target": convoy.card.text_of("target"),
        },
        "children": children,
        "progress": {"closed": closed, "total": members.len()},
    }))
}

/// What an order's file says.
pub fn order(spec: &OrderSpec) -> Value {
    let trigger = match spec.occasion {
        Occasion::Cooldown(_) => "cooldown",
        Occasion::Cron(..) => "cron",
        Occasion::Condition(..) => "condition",
        Occasion::Event(_) => "event",
        _ => "manual",
    };
    let (exec, formula, pool) = match &spec.task {
        Task::Command(command) => (Some(command), None, None),
        Task::Formula(formula, pool) => (None, Some(formula), pool.as_ref()),
        _ => (None, None, None),
    };
    json!({
        "trigger": trigger, "when": spec.occasion.to_string(), "exec": exec, "formula": formula, "pool": pool,
        "rig": spec.rig, "description": spec.description, "from": spec.file,
    })
}

/// One run of the order of this name.
pub fn run(order: &str, run: &Run) -> Value {
    let (outcome, reason) = match run.end.as_ref().map(|(_, ending)| ending) {
        None => ("running", None),
        Some(Ending::Passed) => ("passed", None),
        Some(Ending::Failed(why)) => ("failed", Some(why)),
        Some(Ending::Interrupted) => ("interrupted", None),
        Some(_) => ("stopped", None),
    };
    json!({
        "order": order, "began_at": rfc3339(run.began), "ended_at": run.end.as_ref().map(|(at, _)| rfc3339(*at)),
        "outcome": outcome, "reason": reason, "workflow": run.root, "manual": run.was_asked,
    })
}

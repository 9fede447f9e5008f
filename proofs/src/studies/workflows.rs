//! The worlds of workflows and orders.

use std::{sync::Arc, time::Duration};

use gc_core::{
    city::client::{Command, Directive},
    config::{Config, Conventions, Occasion, OrderSpec, Task},
    tracker::{Edit, Judge},
    workflow::{Blueprint, Casting, Change, Conduct, Formula, Slinging, Step},
};
use gc_model::desk::Desk;

use super::desks::track;
use crate::setting::{WORKER, agent, numbers, spec, valid};

const MINUTE: Duration = Duration::from_secs(60);

pub(super) fn worlds() -> Vec<Desk> {
    vec![diamond(), retry(), check(), rivals(), cron(), cooldown()]
}

fn step(id: &str, needs: &[&str], conduct: Conduct) -> Step {
    let mut step = Step::default();
    (step.id, step.conduct) = (id.into(), conduct);
    step.needs.extend(needs.iter().map(|need| String::from(*need)));
    step
}

fn desk(name: &'static str, steps: Vec<Step>, exercises: &'static str) -> Desk {
    let (mut desk, mut formula) =
        (Desk::new(name, valid(spec([agent(WORKER)], []))), Formula::default());
    (formula.name, formula.is_driven, formula.steps) = ("flow".into(), true, steps);
    desk.formula =
        Some(Blueprint::of("flow", &mut |_| Ok(formula.clone())).expect("it is sound").into());
    (desk.exercises, desk.workers) = (numbers(exercises), 2);
    desk
}

/// Starts the world's formula, on `item` unless that is empty.
fn sling(desk: &Desk, item: &str, is_forced: bool) -> Command {
    let mut slinging = Slinging::default();
    (slinging.target, slinging.work) = (Some(format!("template:{WORKER}").into()), item.into());
    (slinging.casting, slinging.is_forced) = (desk.formula.clone().map(Casting::new), is_forced);
    track(None, Change::Sling(slinging))
}

/// Two steps end side by side, both before a third and at the end of the workflow.
fn diamond() -> Desk {
    let once = |id, needs: &[&str]| step(id, needs, Conduct::Once);
    let steps = vec![
        once("left", &[]),
        once("right", &[]),
        once("both", &["left", "right"]),
        once("aside", &["left"]),
    ];
    let mut desk = desk("workflow-diamond", steps, "F1 F4 F6");
    desk.setting.push(sling(&desk, "", false));
    desk.racers = vec![("workflow cancel gc-1", track(None, Change::Cancel("gc-1".into())))];
    desk.failure_budget = 1;
    desk
}

fn repeated(name: &'static str, judge: Judge) -> Desk {
    let steps =
        vec![step("try", &[], Conduct::Repeated(judge, 2)), step("then", &["try"], Conduct::Once)];
    let mut desk = desk(name, steps, "F1 F2 F3 F4 F6");
    desk.setting.push(sling(&desk, "", false));
    desk.failure_budget = 2;
    desk
}

fn retry() -> Desk {
    let mut desk = repeated("workflow-retry", Judge::Outcome(false));
    desk.failure_budget = 3;
    desk
}

fn check() -> Desk {
    let mut desk = repeated("workflow-check", Judge::Script("check".into(), MINUTE));
    (desk.has_controller, desk.fault_budget, desk.workers) = (true, 1, 1);
    desk
}

/// Three slings race to put a workflow on one item.
fn rivals() -> Desk {
    let (mut desk, mut item) = (
        desk("workflow-rivals", vec![step("do", &[], Conduct::Once)], "F4 F5 F6"),
        Edit::default(),
    );
    item.title = Some("task".into());
    desk.setting.push(track(None, Change::Create(Some("a".into()), item)));
    let racer = |words, is_forced| (words, sling(&desk, "a", is_forced));
    desk.racers = vec![
        racer("sling a --on", false),
        racer("sling a --on, again", false),
        racer("sling a --on --force", true),
    ];
    desk
}

fn with_order(mut desk: Desk, occasion: Occasion, task: Task) -> Desk {
    let (mut conventions, mut order) = (Conventions::default(), OrderSpec::new(occasion, task));
    order.timeout = MINUTE;
    conventions.orders.insert("chore".into(), order);
    desk.config = Arc::new(Config::clone(&desk.config).with_conventions(conventions));
    (desk.has_controller, desk.fault_budget, desk.minutes) = (true, 1, 2);
    desk
}

fn cron() -> Desk {
    let mut desk = desk("order-cron", Vec::new(), "O1 O2 O3 O4");
    (desk.formula, desk.failure_budget, desk.workers) = (None, 1, 0);
    with_order(desk, Occasion::Cron("* * * * *".into(), None), Task::Command("sweep".into()))
}

/// Its formula is a wisp, and an operator asks for one run more.
fn cooldown() -> Desk {
    let task = Task::Formula("flow".into(), Some(WORKER.into()));
    let mut desk = with_order(
        desk("order-cooldown", Vec::new(), "O1 O2 O4"),
        Occasion::Cooldown(MINUTE),
        task,
    );
    desk.racers =
        vec![("order run chore", Command::Direct(Directive::RunOrder("chore".into()), None))];
    (desk.minutes, desk.workers) = (1, 1);
    desk
}

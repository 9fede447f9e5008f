//! The worlds of a city that is left alone with its work.

use std::sync::Arc;

use gc_core::config::{
    Agent, Budget, Config, Limit, Oversight, Period, Process, Prompt, PromptDelivery, Rig,
    RigPolicy, RunLimits, RuntimeKind, Scope, WORKTREE_VARIABLE,
};
use gc_model::night::{Fault, Nature, Night};

use crate::setting::{WORKER, capped, numbers, spec, valid};

/// A pool of this many workers, whose items get two attempts.
fn config(workers: u32, command: &str, budget: Option<(Period, u64)>) -> Arc<Config> {
    let prompt = Prompt {
        file: Some("prompt.md".into()),
        delivery: PromptDelivery::Argument,
        ..Prompt::default()
    };
    let process = Process {
        command: command.into(),
        providers: vec!["claude".into()],
        prompt,
        ..Process::default()
    };
    let mut spec = spec([capped(workers, Agent::new(WORKER.into(), process))], []);
    spec.settings.runtime = RuntimeKind::Tmux;

    let (mut oversight, mut limits) = (Oversight::default(), RunLimits::default());
    limits.max_attempts = 2;
    oversight.run_limits.insert(WORKER.into(), limits);
    oversight.notify_command = Some("tell".into());
    let budget = budget
        .map(|(period, tokens)| Budget::new(Scope::City, period, Limit::new(None, Some(tokens))));
    oversight.budgets.extend(budget);
    Arc::unwrap_or_clone(valid(spec)).with_oversight(oversight).into()
}

/// The same pool in a rig, with a worktree for each worker, and a landing for each closed item.
fn with_worktrees(workers: u32) -> Arc<Config> {
    let plain = config(workers, "claude", None);
    let mut process = plain.template(WORKER).expect("it has a pool").process.clone();
    process.env.insert(WORKTREE_VARIABLE.0.into(), WORKTREE_VARIABLE.1.into());
    let (rig, pool) = ("app", "app/worker");
    let mut spec = spec([capped(workers, Agent::new(pool.into(), process))], []);
    spec.settings.runtime = RuntimeKind::Tmux;
    spec.rigs = vec![Rig {
        name: rig.into(),
        path: rig.into(),
        suspended: false,
        max_active_sessions: None,
    }];

    let (mut oversight, mut policy) = (Oversight::default(), RigPolicy::default());
    policy.auto_land = true;
    oversight.rigs.insert(rig.into(), policy);
    oversight.run_limits.insert(pool.into(), plain.oversight().limits_of(&WORKER.into()));
    Arc::unwrap_or_clone(valid(spec)).with_oversight(oversight).into()
}

fn with(mut night: Night, budget: u8, faults: &[Fault], exercises: &'static str) -> Night {
    (night.fault_budget, night.faults, night.exercises) =
        (budget, faults.into(), numbers(exercises));
    night
}

pub(super) fn worlds() -> Vec<Night> {
    use Fault::*;
    use Nature::*;
    let plain =
        |name, workers, items: &[Nature]| Night::new(name, config(workers, "claude", None), items);

    let mut budget = Night::new(
        "night-budget",
        config(2, "claude", Some((Period::Total, 3))),
        &[Looping, Sound],
    );
    budget.raised = Some(config(2, "claude", Some((Period::Total, 100))));
    let of_items = config(1, "claude", Some((Period::Item, 3)));

    let mut drift = plain("night-drift", 1, &[Sound, Sound]);
    drift.edit = Some(config(1, "claude --new", None));
    let mut drain = plain("night-drain", 1, &[Sound, Sound]);
    drain.may_drain = true;
    let in_rig = |name, workers, items: &[Nature]| Night::new(name, with_worktrees(workers), items);
    vec![
        with(
            plain("night-poison", 1, &[Poisonous, Sound]),
            1,
            &[Crash, Race],
            "N1 N2 N9 P1 P2 P3 P5",
        ),
        with(
            plain("night-hang", 1, &[Hanging, Sound]),
            1,
            &[Crash, Deafness, Exit],
            "N2 N6 P1 P2 P3 P5",
        ),
        with(
            plain("night-question", 1, &[Puzzling, Sound]),
            2,
            &[Crash, FailedNotice],
            "N9 P1 P3 P5",
        ),
        with(plain("night-outage", 2, &[Sound, Sound]), 2, &[Refusal, Exit], "N2 N3 N4 P1 P2"),
        with(plain("night-outage-crash", 1, &[Sound]), 2, &[Refusal, Crash, Race], "N3 N4 P1 P2"),
        with(plain("night-outage-hang", 1, &[Hanging, Sound]), 1, &[Refusal], "N2 N4 P1 P2 P5"),
        with(budget, 1, &[Crash], "N6 N7 N8 P1 P3 P4 P5"),
        with(
            Night::new("night-item-budget", of_items, &[Looping, Sound]),
            1,
            &[Crash, Race, Exit],
            "N7 N8 P1 P2 P4 P5",
        ),
        with(drift, 1, &[Crash, Race], "N5 P1 P2 P6"),
        with(drain, 1, &[Race], "N5 P6"),
        with(
            in_rig("landing-crashes", 1, &[Sound]),
            2,
            &[Crash, Exit, UserCommit, UserEdit],
            "W1 W2 W3 W4 W5 V1 V2",
        ),
        with(in_rig("landing-two-workers", 2, &[Sound, Sound]), 1, &[Crash], "W1 W2 W3 W5 V1 V2"),
        with(
            in_rig("landing-conflict", 1, &[Conflicting, Sound]),
            1,
            &[Crash, Race],
            "W1 W3 W5 V1 V2 P1 P2 P5",
        ),
        with(in_rig("landing-untidy", 1, &[Untidy]), 1, &[Crash, Exit], "W1 W2 W4 V2 P1 P5"),
    ]
}

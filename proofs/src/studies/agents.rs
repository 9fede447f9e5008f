//! The worlds of the agent controller.

use gc_core::config::{Agent, Mode, Process, Prompt, PromptDelivery, RuntimeKind};
use gc_model::agent::{Dialog, Fault, Scenario};

use crate::setting::{WORKER, mayor_on, valid};

/// A mayor that runs a known program in a terminal, and is given its prompt in this way, if at all.
fn scenario(name: &'static str, delivery: Option<PromptDelivery>) -> Scenario {
    let prompt = delivery.map(|delivery| Prompt {
        file: Some("prompt.md".into()),
        delivery,
        ..Prompt::default()
    });
    let process = Process {
        command: "claude".into(),
        providers: vec!["claude".into()],
        prompt: prompt.unwrap_or_default(),
        ..Process::default()
    };
    let mut spec = mayor_on(Agent::new(WORKER.into(), process), Mode::Always);
    spec.settings.runtime = RuntimeKind::Tmux;
    Scenario::new(name, valid(spec))
}

fn with(mut scenario: Scenario, budget: u8, faults: &[Fault], exercises: &'static str) -> Scenario {
    (scenario.fault_budget, scenario.faults) = (budget, faults.into());
    scenario.exercises = exercises.split(' ').collect();
    scenario
}

/// Every world of the agent controller.
pub(super) fn scenarios() -> Vec<Scenario> {
    use Fault::*;
    use PromptDelivery::{Argument, Typed};
    let starting = |name, delivery, dialogs: &[Dialog]| {
        let mut scenario = scenario(name, Some(delivery));
        scenario.dialogs = dialogs.into();
        scenario
    };
    let running = |name, nudges| {
        let mut scenario = scenario(name, Some(Argument));
        (scenario.begins_running, scenario.nudges) = (true, nudges);
        scenario
    };

    let mut undecided = starting("agent-start-asks", Argument, &[Dialog::Mode]);
    undecided.answers = 1;
    let mut silent = scenario("agent-resume", None);
    silent.nudges = 1;
    let mut pod = running("agent-nudge-no-transcript", 1);
    pod.lacks_transcripts = true;
    let mut offered = running("agent-nudge-dialog", 1);
    offered.answers = 1;
    let asking = |name, answers| {
        let mut scenario = running(name, 0);
        (scenario.requests, scenario.answers) = (2, answers);
        scenario
    };
    vec![
        with(
            starting("agent-start-argument", Argument, &[Dialog::Trust]),
            1,
            &[Crash, Failover, LostInput, LostArgument, StrangeScreen],
            "A1 A2 A4 A7 G1 G3",
        ),
        with(starting("agent-start-typed", Typed, &[]), 2, &[Crash, LostInput], "A1 A2 A7 G1"),
        with(starting("agent-start-slow", Typed, &[Dialog::Trust]), 1, &[Haste], "A1 A4 A7 G1"),
        with(undecided, 1, &[Crash, LostInput, AnswerByHand, Exit], "A4 A7 G1 G3"),
        with(silent, 1, &[Exit, Crash], "A5 A8 G2"),
        with(running("agent-nudge-crash", 2), 2, &[Crash, Failover, LostInput], "A1 A2 A5 A6 G2"),
        with(running("agent-nudge-person", 1), 2, &[Draft, Erasure, Crash, Haste], "A1 A2 A5 G2"),
        with(offered, 1, &[Offer], "A1 A4 A5 G2 G3"),
        with(running("agent-nudge-strange", 1), 2, &[StrangeScreen, Crash], "A1 A5 G2"),
        with(running("agent-nudge-exit", 1), 1, &[Exit], "A1 A5 A8 G2"),
        with(pod, 2, &[Crash, LostInput, Offer, OwnTurn], "A1 A5 A6 G2"),
        with(asking("agent-answer", 2), 1, &[Crash, LostInput, Haste], "A2 A3 G3"),
        with(asking("agent-answer-race", 1), 2, &[AnswerByHand, Failover], "A3 G3"),
    ]
}

//! Kill and reset, suspension of whole configs, and commands that wait for their outcome.

use gc_core::{
    bead::{Origin, State, StopReason},
    command::{
        Action::{Close, Kill, Pin, Reset, Suspend, Wake},
        Suspendable,
    },
    config::{Agent, CitySpec, Mode},
    error::Code,
    journal::Reason,
};
use gc_model::{Fault, World};

use super::names::rig;
use crate::{orders::*, setting::*};

pub(super) fn worlds() -> Vec<World> {
    vec![kill_and_reset(), pool_restarts(), suspension(), suspended_manual(), waiting_clients()]
}

fn kill_and_reset() -> World {
    World {
        seeds: vec![vec![active(mayor("gc-1", 1))]],
        orders: [Kill, Reset, Wake, Suspend]
            .map(|action| session(action, MAYOR))
            .into_iter()
            .chain([request_restart()])
            .collect(),
        repeats: false,
        faults: vec![Fault::FailedStop],
        budget: budget(3, 1),
        exercises: numbers("S2 S4 S13 S15 S19 L2 L3 L8"),
        witnesses: vec![
            witness(
                "a reset restarts in place",
                &[|step| step.says(&Reason::Restarting(StopReason::Reset))],
            ),
            witness(
                "a wake during a kill is served after it",
                &[
                    |step| {
                        step.says(&Reason::Stopped(StopReason::Kill))
                            && step.edited().all(|(_, bead)| bead.wake_pending)
                    },
                    |step| promotes(step, "gc-1"),
                ],
            ),
        ],
        ..World::new("kill-and-reset", valid(mayor_on(agent(WORKER), Mode::OnDemand)))
    }
}

/// The same for a worker, whose replacement competes for its slot.
fn pool_restarts() -> World {
    let worker = Agent { min_active_sessions: 1, ..capped(2, agent(WORKER)) };
    World {
        seeds: vec![vec![active(unnamed("gc-1", WORKER, Origin::Ephemeral))]],
        orders: vec![session(Kill, "gc-1"), session(Reset, "gc-1"), drain_ack()],
        repeats: false,
        faults: vec![Fault::Death],
        budget: budget(2, 1),
        exercises: numbers("S16 S17 L7 L8"),
        witnesses: vec![witness(
            "a killed worker is drained and replaced",
            &[|step| step.says(&Reason::Stopped(StopReason::Kill)), |step| promotes(step, "gc-2")],
        )],
        ..World::new("kill-and-reset-pool", valid(spec([worker], [])))
    }
}

/// The agent, its rig and the city are suspended and resumed, under a rig cap.
fn suspension() -> World {
    const AGENT: &str = "a/worker";
    let worker = Agent { min_active_sessions: 1, ..agent(AGENT) };
    let scopes =
        [Suspendable::Agent(AGENT.into()), Suspendable::Rig("a".into()), Suspendable::City];
    let switches = scopes
        .into_iter()
        .flat_map(|scope| [true, false].map(|suspended| set_suspended(scope.clone(), suspended)));
    World {
        seeds: vec![vec![active(unnamed("gc-1", AGENT, Origin::Ephemeral))]],
        orders: switches.chain([session(Wake, "gc-1"), session(Pin, "gc-1")]).collect(),
        faults: vec![Fault::Blindness],
        budget: budget(3, 1),
        exercises: numbers("S13 S15 S16 S17 L3 L6 L7 L8"),
        witnesses: vec![witness(
            "a pinned session is stopped, and comes back on resume",
            &[
                |step| moves(step, State::Active, State::Suspended),
                |step| step.says(&Reason::Resumed),
                |step| promotes(step, "gc-1"),
            ],
        )],
        ..World::new(
            "suspension",
            valid(CitySpec { rigs: vec![rig("a", Some(1))], ..spec([worker], []) }),
        )
    }
}

fn suspended_manual() -> World {
    World {
        seeds: vec![vec![active(unnamed("gc-1", WORKER, Origin::Manual))]],
        orders: [true, false].map(|suspended| set_suspended(Suspendable::City, suspended)).into(),
        faults: vec![Fault::Crash],
        budget: budget(2, 1),
        exercises: numbers("S15 S43 L3"),
        witnesses: vec![witness(
            "a manual session comes back on resume",
            &[|step| moves(step, State::Active, State::Suspended), |step| promotes(step, "gc-1")],
        )],
        ..World::new("suspension-of-a-manual-session", valid(spec([agent(WORKER)], [])))
    }
}

fn waiting_clients() -> World {
    World {
        seeds: vec![vec![active(mayor("gc-1", 1))]],
        orders: vec![
            waiting(session(Close, MAYOR)),
            waiting(session(Wake, MAYOR)),
            session(Pin, MAYOR),
        ],
        faults: vec![Fault::FailedStart],
        budget: budget(2, 1),
        exercises: numbers("S8 S12 S13 L3 L4"),
        witnesses: vec![
            witness(
                "a wake reports its successor's failed start",
                &[|step| step.says(&Reason::WakeRetained), |step| step.refused(Code::StartFailed)],
            ),
            witness(
                "a pin gives up at the barrier",
                &[|step| step.refused(Code::TargetClosing) && !step.wrote()],
            ),
        ],
        ..World::new("waiting-clients", valid(mayor_on(agent(WORKER), Mode::OnDemand)))
    }
}

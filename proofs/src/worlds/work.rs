//! Routed work under the default demand: claim, finish, requeue and drain-ack.

use gc_core::{
    bead::{Origin, State, StopReason},
    command::Action::Close,
    config::Mode,
    journal::Reason,
    work::Work,
};
use gc_model::{Fault, World};

use crate::{orders::*, setting::*};

pub(super) fn worlds() -> Vec<World> {
    vec![
        one_worker(),
        dying_worker(),
        competing_workers(),
        blocked_work(),
        late_blocker(),
        raw_owners(),
    ]
}

fn one_worker() -> World {
    World {
        seeds: vec![vec![routed(ITEM)]],
        orders: vec![claim(), finish(), requeue(), drain_ack()],
        faults: vec![Fault::FailedStop],
        budget: budget(3, 1),
        exercises: numbers("S14 S16 S17 S18 S32 S40 L6 L7 L10"),
        witnesses: vec![witness(
            "a worker claims, finishes, acks and is drained",
            &[
                |step| step.says(&Reason::Claimed("gc-1".into())),
                |step| step.says(&Reason::Finished),
                |step| {
                    step.says(&Reason::Stopped(StopReason::DrainAck))
                        && moves(step, State::Active, State::Drained)
                },
            ],
        )],
        ..World::new("work-one-worker", valid(spec([capped(1, agent(WORKER))], [])))
    }
}

fn dying_worker() -> World {
    World {
        seeds: vec![vec![routed(ITEM)]],
        orders: vec![claim(), finish(), requeue()],
        faults: vec![Fault::Death, Fault::CleanExit, Fault::FailedStart, Fault::LateStart],
        budget: budget(2, 1),
        exercises: numbers("S4 S14 S16 S17 L2 L6 L7 L12"),
        witnesses: vec![witness(
            "a worker that dies holding work is restarted as itself",
            &[
                |step| {
                    moves(step, State::Active, State::Asleep)
                        && step.edited().all(|(_, bead)| step.after.store.is_busy(bead))
                },
                |step| promotes(step, "gc-1"),
            ],
        )],
        ..World::new("work-dying-worker", valid(spec([capped(1, agent(WORKER))], [])))
    }
}

fn competing_workers() -> World {
    let worker = |id| active(unnamed(id, WORKER, Origin::Ephemeral));
    World {
        seeds: vec![vec![worker("gc-1"), worker("gc-2"), routed(ITEM)]],
        orders: vec![claim(), finish()],
        faults: vec![Fault::FailedStop],
        budget: budget(3, 1),
        exercises: numbers("S14 S18 S19 L7"),
        witnesses: vec![
            witness(
                "of two claims, one loses",
                &[|step| {
                    step.lost()
                        && step.command().is_some()
                        && step.after.store.work.iter().all(|work| work.assignee.is_some())
                }],
            ),
            witness(
                "a claim saves the newer worker from scale-down",
                &[
                    |step| step.says(&Reason::Surplus),
                    |step| step.says(&Reason::Claimed("gc-2".into())),
                    |step| step.says(&Reason::NeededAgain),
                ],
            ),
        ],
        ..World::new("work-competing-workers", valid(spec([capped(2, agent(WORKER))], [])))
    }
}

/// The mayor owns an item that waits for a routed one.
fn blocked_work() -> World {
    let waiting = Work {
        assignee: Some("gc-1".into()),
        blocked_by: [ITEM.into()].into(),
        waiting_for: [ITEM.into()].into(),
        ..item("w-2")
    };
    World {
        seeds: vec![vec![mayor("gc-1", 1).into(), item(ITEM).into(), waiting.into()]],
        orders: vec![sling("template:worker"), claim(), finish()],
        repeats: false,
        faults: vec![Fault::Death],
        budget: budget(3, 1),
        exercises: numbers("S14 S16 S17 S18 S34 L6 L7"),
        witnesses: vec![witness(
            "finishing the blocker starts the owner",
            &[|step| step.says(&Reason::Finished), |step| promotes(step, "gc-1")],
        )],
        ..World::new("work-blocked", valid(mayor_on(capped(1, agent(WORKER)), Mode::OnDemand)))
    }
}

/// An item is made to wait for another just as that is finished.
fn late_blocker() -> World {
    World {
        seeds: vec![vec![item(ITEM).into()]],
        orders: vec![create("next", Some(ITEM)), finish()],
        faults: vec![Fault::Crash],
        budget: budget(3, 1),
        exercises: numbers("S34 S37"),
        ..World::new("work-late-blocker", valid(spec([agent(WORKER)], [])))
    }
}

/// Unchecked owners race a close.
fn raw_owners() -> World {
    World {
        seeds: vec![vec![active(mayor("gc-1", 1)), item(ITEM).into()]],
        orders: vec![
            assign_raw(MAYOR),
            assign_raw("gc-1"),
            assign_raw(WORKER),
            session(Close, MAYOR),
        ],
        repeats: false,
        faults: vec![Fault::FailedStop],
        budget: budget(3, 1),
        exercises: numbers("S6 S12 S14 L4 L6 L11"),
        witnesses: vec![witness(
            "work that names a closing bead's identity goes to its successor",
            &[
                |step| {
                    step.says(&Reason::Assigned(MAYOR.into()))
                        && step.after.store.beads().any(|bead| bead.closing)
                },
                |step| step.says(&Reason::OwnerNormalized("gc-2".into())),
            ],
        )],
        ..World::new("work-raw-owners", valid(mayor_on(agent(WORKER), Mode::OnDemand)))
    }
}

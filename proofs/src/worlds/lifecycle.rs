//! The life of beads under one config with a cap of one.

use gc_core::{
    bead::{Origin, State, StopReason},
    command::Action::{Pin, Suspend, Unpin, Wake},
    config::Mode,
    journal::Reason,
    standing::Cause,
};
use gc_model::{Budget, Fault, World};

use crate::{orders::*, setting::*};

pub(super) fn worlds() -> Vec<World> {
    vec![marks(), failed_starts(), scaling(), soft_cap()]
}

/// Wake, suspend and pin race each other and the controller.
fn marks() -> World {
    World {
        orders: [Wake, Suspend, Pin, Unpin].map(|action| session(action, MAYOR)).into(),
        faults: vec![Fault::FailedStop],
        budget: budget(3, 1),
        exercises: numbers("S1 S2 S4 S7 S13 S15 S18 S19 S20 S22 S23 L2 L3 L6 L8 L10"),
        witnesses: vec![witness(
            "a held session is stopped, and a wake starts it again",
            &[|step| moves(step, State::Active, State::Suspended), |step| promotes(step, "gc-1")],
        )],
        ..World::new("life-marks", valid(mayor_on(capped(1, agent(WORKER)), Mode::OnDemand)))
    }
}

/// The same name, when a runtime dies or a start fails or is late.
fn failed_starts() -> World {
    World {
        seeds: vec![vec![item(ITEM).into()]],
        orders: vec![
            session(Wake, MAYOR),
            session(Suspend, MAYOR),
            session(Pin, MAYOR),
            assign(MAYOR),
        ],
        faults: vec![Fault::Death, Fault::Vanishing, Fault::FailedStart, Fault::LateStart],
        budget: budget(2, 1),
        exercises: numbers("S2 S4 S7 S13 S14 S15 S19 S20 L2 L3 L6 L8 L12"),
        witnesses: vec![witness(
            "a start lands after its epoch was revoked, and a later epoch is promoted",
            &[
                |step| {
                    step.after.runtimes.live().any(|stray| {
                        step.after.store.beads().any(|bead| bead.epoch > stray.tag.epoch)
                    })
                },
                |step| promotes(step, "gc-1"),
            ],
        )],
        ..World::new(
            "life-failed-starts",
            valid(mayor_on(capped(1, agent(WORKER)), Mode::OnDemand)),
        )
    }
}

/// A scripted check scales ephemerals up and down while they claim work and are given it.
fn scaling() -> World {
    World {
        seeds: vec![vec![routed(ITEM)]],
        orders: vec![claim(), assign("gc-1")],
        answers: vec![Some(1), Some(0), None],
        faults: vec![Fault::FailedStop],
        budget: Budget { answers: 2, ..budget(2, 1) },
        exercises: numbers("S14 S16 S17 S18 S22 L6 L7 L10"),
        witnesses: vec![witness(
            "a drained ephemeral is revived by assignment",
            &[
                |step| step.says(&Reason::Stopped(StopReason::ScaleDown)),
                |step| {
                    moves(step, State::Drained, State::Creating)
                        && step.says(&Reason::Starting(Cause::Work))
                },
            ],
        )],
        ..World::new("life-scaling", valid(spec([checked(capped(1, agent(WORKER)))], [])))
    }
}

/// The name and generic demand compete for the one slot.
fn soft_cap() -> World {
    World {
        orders: vec![session(Wake, MAYOR), session(Suspend, MAYOR)],
        answers: vec![Some(0), Some(1)],
        faults: vec![Fault::FailedStart],
        budget: Budget { answers: 1, ..budget(2, 1) },
        exercises: numbers("S13 S15 S16 S17 S18 L3 L7"),
        witnesses: vec![witness(
            "a woken named session exceeds the cap",
            &[|step| {
                let store = &step.after.store;
                step.attempts().any(|change| change.new.origin != Origin::Ephemeral)
                    && store.config.templates().any(|template| store.headroom(template) < 0)
            }],
        )],
        ..World::new(
            "life-soft-cap",
            valid(mayor_on(checked(capped(1, agent(WORKER))), Mode::OnDemand)),
        )
    }
}

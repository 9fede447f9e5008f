//! Nudges, mail and bound conversations, across a close.

use gc_core::{
    bead::{Origin, State},
    command::Action::{Close, Suspend},
    config::Mode,
    journal::Reason,
};
use gc_model::{Fault, World};

use crate::{orders::*, setting::*};

pub(super) fn worlds() -> Vec<World> {
    vec![
        across_a_close(),
        notified_mail(),
        stale_notice(),
        failed_nudges(),
        busy_session(),
        bindings(),
    ]
}

fn across_a_close() -> World {
    World {
        seeds: vec![vec![active(mayor("gc-1", 1))]],
        orders: vec![session(Close, MAYOR), nudge(MAYOR), mail(MAYOR, false), mail("gc-1", false)],
        repeats: false,
        faults: vec![Fault::FailedNudge],
        budget: budget(3, 1),
        exercises: numbers("S6 S11 S12 L4"),
        witnesses: vec![witness(
            "a nudge that was sent during the close is typed into the successor",
            &[
                |step| step.says(&Reason::NudgeQueued(MAYOR.into())),
                |step| step.says(&Reason::NudgeDelivered),
            ],
        )],
        ..World::new("delivery-across-a-close", valid(mayor_on(agent(WORKER), Mode::Always)))
    }
}

fn notified_mail() -> World {
    World {
        seeds: vec![vec![active(mayor("gc-1", 1))]],
        orders: vec![session(Close, MAYOR), mail(MAYOR, true), session(Suspend, MAYOR)],
        repeats: false,
        faults: vec![Fault::FailedStart],
        budget: budget(3, 1),
        exercises: numbers("S6 S12 S13 S15 L3 L4"),
        witnesses: vec![witness(
            "mail that notifies during a close starts the successor",
            &[|step| step.says(&Reason::WakeRetained), |step| promotes(step, "gc-4")],
        )],
        ..World::new("delivery-with-notice", valid(mayor_on(agent(WORKER), Mode::OnDemand)))
    }
}

/// Mail is read and archived while its notice waits.
fn stale_notice() -> World {
    World {
        seeds: vec![vec![active(mayor("gc-1", 1))]],
        orders: vec![mail(MAYOR, true), read_mail("gc-2"), archive_mail("gc-2")],
        repeats: false,
        faults: vec![Fault::Busy],
        budget: budget(3, 1),
        exercises: numbers("S38 S41"),
        witnesses: vec![witness(
            "the notice is withdrawn",
            &[|step| step.says(&Reason::NudgeFailed("its mail has been read".into()))],
        )],
        ..World::new("delivery-of-a-stale-notice", valid(mayor_on(agent(WORKER), Mode::Always)))
    }
}

fn failed_nudges() -> World {
    World {
        seeds: vec![vec![active(mayor("gc-1", 1))]],
        orders: vec![nudge(MAYOR), session(Close, MAYOR)],
        faults: vec![Fault::FailedNudge, Fault::Death, Fault::Crash],
        budget: budget(2, 1),
        exercises: numbers("S6 S22 S30 L1 L4"),
        witnesses: vec![witness(
            "a nudge is delivered at the second attempt",
            &[|step| {
                step.says(&Reason::NudgeDelivered)
                    && step.after.store.nudges.iter().all(|nudge| nudge.attempts == 1)
            }],
        )],
        ..World::new("delivery-failures", valid(mayor_on(agent(WORKER), Mode::Always)))
    }
}

fn busy_session() -> World {
    World {
        seeds: vec![vec![active(mayor("gc-1", 1))]],
        orders: vec![nudge(MAYOR), session(Close, MAYOR)],
        repeats: false,
        faults: vec![Fault::Busy, Fault::Crash],
        budget: budget(2, 2),
        exercises: numbers("S6 L4"),
        witnesses: vec![witness(
            "a nudge that had to wait is delivered at its first attempt",
            &[
                |step| step.says(&Reason::NudgeDeferred("it is busy".into())),
                |step| {
                    step.says(&Reason::NudgeDelivered)
                        && step.after.store.nudges.iter().all(|nudge| nudge.attempts == 0)
                },
            ],
        )],
        ..World::new("delivery-to-a-busy-session", valid(mayor_on(agent(WORKER), Mode::Always)))
    }
}

fn bindings() -> World {
    World {
        seeds: vec![
            vec![active(unnamed("gc-1", WORKER, Origin::Ephemeral))],
            vec![mayor("gc-1", 1).into()],
        ],
        orders: vec![
            bind("gc-1"),
            unbind("gc-1"),
            inbound(),
            session(Close, "gc-1"),
            session(Suspend, "gc-1"),
        ],
        repeats: false,
        faults: vec![Fault::FailedStart],
        budget: budget(3, 1),
        exercises: numbers("S6 S13 S15 S18 S31 L3 L4 L7"),
        witnesses: vec![
            witness(
                "an inbound event revives the exact bead",
                &[
                    |step| moves(step, State::Active, State::Drained),
                    |step| promotes(step, "gc-1"),
                    |step| step.says(&Reason::NudgeDelivered),
                ],
            ),
            witness(
                "a close ends the binding",
                &[|step| {
                    step.says(&Reason::CloseAccepted)
                        && step.edited().any(|(old, new)| old.bindings.len() > new.bindings.len())
                }],
            ),
        ],
        ..World::new("bindings", valid(mayor_on(agent(WORKER), Mode::OnDemand)))
    }
}

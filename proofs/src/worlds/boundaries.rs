//! What other programs ask for: sessions under an idempotency key, and placed work.

use gc_core::{command::Action::Close, config::Mode, error::Code, journal::Reason};
use gc_model::{Action, Fault, Step, World};

use crate::{orders::*, setting::*};

pub(super) fn worlds() -> Vec<World> {
    vec![idempotent_creation(), workflow()]
}

fn creates(step: &Step<'_>) -> bool {
    step.says(&Reason::Created)
}

fn is_answered_from_the_store(step: &Step<'_>) -> bool {
    !step.wrote() && matches!(step.outcome(), Some(Ok(_)))
}

/// A request is served inside the controller and dies with it, as every command does in a reboot.
fn idempotent_creation() -> World {
    World {
        orders: vec![provider_create(WORKER, "hello"), provider_create(WORKER, "other")],
        clients: 3,
        faults: vec![Fault::Crash, Fault::Reboot, Fault::FailedStart],
        budget: budget(3, 1),
        exercises: numbers("S13 S23 S28 L3"),
        witnesses: vec![
            witness(
                "two requests find the key free, and the loser gets the winner's session",
                &[
                    creates,
                    |step| step.command().is_some() && step.lost(),
                    is_answered_from_the_store,
                ],
            ),
            witness(
                "a retry after a reboot gets the first session",
                &[
                    creates,
                    |step| *step.action == Action::Strike(Fault::Reboot),
                    is_answered_from_the_store,
                ],
            ),
            witness(
                "another request is refused",
                &[|step| step.refused(Code::IdempotencyMismatch)],
            ),
        ],
        ..World::new("idempotent-creation", valid(spec([agent(WORKER)], [])))
    }
}

fn workflow() -> World {
    World {
        seeds: vec![vec![active(mayor("gc-1", 1)), owned_by("gc-1")]],
        orders: vec![create_for(MAYOR), dispatch(WORKER), session(Close, MAYOR)],
        repeats: false,
        faults: vec![Fault::FailedStop],
        budget: budget(3, 1),
        exercises: numbers("S9 S12 S14 S17 S23 L6"),
        witnesses: vec![witness(
            "work that is created for a closing name goes to its successor",
            &[
                |step| step.says(&Reason::CloseAccepted),
                |step| step.says(&Reason::WorkCreated) && step.says(&Reason::Materialized),
            ],
        )],
        ..World::new("workflow", valid(mayor_on(agent(WORKER), Mode::OnDemand)))
    }
}

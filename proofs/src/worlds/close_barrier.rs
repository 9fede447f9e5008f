//! Three clients close, wake and assign to one name at once.

use gc_core::{
    command::Action::{Close, Wake},
    config::Mode,
    error::Code,
    journal::Reason,
};
use gc_model::{Fault, World};

use crate::{orders::*, setting::*};

pub(super) fn worlds() -> Vec<World> {
    vec![
        barrier("close-on-demand", Mode::OnDemand),
        barrier("close-always", Mode::Always),
        two_names(),
    ]
}

fn barrier(name: &'static str, mode: Mode) -> World {
    World {
        seeds: vec![vec![active(mayor("gc-1", 1)), item(ITEM).into()]],
        orders: vec![session(Close, MAYOR), session(Wake, MAYOR), assign(MAYOR)],
        repeats: false,
        clients: 3,
        faults: vec![Fault::FailedStop],
        budget: budget(3, 1),
        exercises: numbers("S1 S2 S3 S5 S6 S8 S9 S10 S11 S12 S13 S14 S23 L3 L4 L6"),
        witnesses: vec![
            witness(
                "assign wins, and the close is refused",
                &[|step| step.lost(), |step| step.refused(Code::SessionOwnsWork)],
            ),
            witness(
                "close wins, and a retained wake starts the successor",
                &[
                    |step| step.says(&Reason::WakeRetained),
                    |step| step.minted().any(|bead| bead.wake_pending),
                    |step| promotes(step, "gc-2"),
                ],
            ),
        ],
        ..World::new(name, valid(mayor_on(agent(WORKER), mode)))
    }
}

/// Two identities of one config: an item moves between them while one closes.
fn two_names() -> World {
    const CHIEF: &str = "chief";
    let names = [name(MAYOR, WORKER, Mode::Always), name(CHIEF, WORKER, Mode::OnDemand)];
    World {
        seeds: vec![vec![active(mayor("gc-1", 1)), owned_by("gc-1")]],
        orders: vec![assign(CHIEF), session(Close, MAYOR), assign(MAYOR)],
        faults: vec![Fault::FailedStop],
        budget: budget(2, 1),
        exercises: numbers("S1 S2 S3 S9 S10 S11 S12 S14 L1 L4 L6"),
        witnesses: vec![witness(
            "the item moves to the other name, which frees the first to close and come back",
            &[
                |step| step.says(&Reason::Assigned("gc-2".into())),
                |step| step.says(&Reason::CloseAccepted),
                |step| promotes(step, "gc-3"),
            ],
        )],
        ..World::new("close-two-names", valid(spec([capped(1, agent(WORKER))], names)))
    }
}

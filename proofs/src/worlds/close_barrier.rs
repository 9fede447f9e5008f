//! C2: three clients close, wake and assign to one name at once.

use gc_core::{
    command::Action::{Close, Wake},
    config::Mode,
    error::Code,
    journal::Reason,
};
use gc_model::{Fault, World};

use crate::{orders::*, setting::*};

pub(super) fn worlds() -> Vec<World> {
    vec![barrier("c2-on-demand", Mode::OnDemand), barrier("c2-always", Mode::Always)]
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

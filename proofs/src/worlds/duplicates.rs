//! One `always` name with two eligible beads, of which the loser runs and owns work.

use gc_core::{
    bead::{Bead, State},
    command::Action::{Close, Wake},
    config::Mode,
    store::Record,
    time::Timestamp,
};
use gc_model::{Fault, World};

use crate::{orders::*, setting::*};

pub(super) fn worlds() -> Vec<World> {
    vec![
        duplicates("duplicates-same-runtime-name", MAYOR),
        duplicates("duplicates-other-runtime-name", "old-mayor"),
    ]
}

/// The store lists by ID, so the winner is listed first and last, by generation and by creation.
/// In the last pair only the ID decides.
fn seeds(runtime_name: &str) -> Vec<Vec<Record>> {
    let later = |bead| Bead { created_at: Timestamp(1), ..bead };
    let pairs = [
        (mayor("gc-1", 2), later(mayor("gc-2", 1))),
        (mayor("gc-2", 2), mayor("gc-1", 1)),
        (later(mayor("gc-1", 1)), mayor("gc-2", 1)),
        (mayor("gc-2", 1), mayor("gc-1", 1)),
    ];
    let seed = |(winner, loser): (Bead, Bead)| {
        vec![
            winner.into(),
            owned_by(loser.id.as_str()),
            active(Bead { session_name: runtime_name.into(), ..loser }),
        ]
    };
    pairs.map(seed).into()
}

fn duplicates(name: &'static str, runtime_name: &str) -> World {
    World {
        seeds: seeds(runtime_name),
        damaged: true,
        orders: vec![session(Close, "gc-1"), session(Wake, "gc-2")],
        repeats: false,
        faults: vec![Fault::FailedStop, Fault::Blindness],
        budget: budget(2, 1),
        exercises: numbers("S1 S2 S4 S6 S7 S19 S21 S35 L1 L5 L8"),
        witnesses: vec![witness(
            "the winner is active while the archived loser still owns its work",
            &[|step| {
                let store = &step.after.store;
                moves(step, State::Creating, State::Active)
                    && store
                        .beads()
                        .any(|loser| loser.state == State::Archived && store.is_busy(loser))
            }],
        )],
        ..World::new(name, valid(mayor_on(agent(WORKER), Mode::Always)))
    }
}

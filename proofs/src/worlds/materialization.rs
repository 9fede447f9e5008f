//! Two actors and the controller find one name vacant at once.

use gc_core::{
    command::Action::{Close, Wake},
    config::Mode,
    journal::Reason,
    store::{Record, Write},
};
use gc_model::{Fault, Step, World};

use crate::{orders::*, setting::*};

pub(super) fn worlds() -> Vec<World> {
    vec![commands(), legacy_owner()]
}

fn loses_a_mint(step: &Step<'_>) -> bool {
    let is_mint =
        |write: &Write| matches!(write, Write::Put(Record::Bead(bead)) if bead.epoch == 0);
    step.lost() && step.commit().is_some_and(|commit| commit.writes.iter().any(is_mint))
}

fn commands() -> World {
    World {
        seeds: vec![vec![closed(mayor("gc-1", 1)), item(ITEM).into()]],
        orders: vec![session(Wake, MAYOR), mail(MAYOR, false), sling(MAYOR)],
        faults: vec![Fault::FailedStart],
        budget: budget(2, 1),
        exercises: numbers("S1 S3 S10 S11 S12 S13 S14 S23 S25 L3 L6"),
        witnesses: vec![witness(
            "mail and wake both read `absent`, the wake loses, and both land on one bead",
            &[
                |step| step.minted().next().is_some() && step.after.store.mail.len() == 1,
                loses_a_mint,
                |step| {
                    step.says(&Reason::WakeRequested)
                        && step.edited().any(|(_, bead)| bead.id.as_str() == "gc-2")
                },
            ],
        )],
        ..World::new("mint-commands", valid(mayor_on(agent(WORKER), Mode::OnDemand)))
    }
}

/// An item's owner is the bare name, which the controller and `work route` both read and rewrite.
fn legacy_owner() -> World {
    World {
        seeds: vec![vec![closed(mayor("gc-1", 1)), owned_by(MAYOR)]],
        orders: vec![
            session(Wake, MAYOR),
            mail(MAYOR, false),
            sling(MAYOR),
            route(WORKER),
            session(Close, MAYOR),
        ],
        faults: vec![Fault::Crash],
        budget: budget(2, 1),
        exercises: numbers("S1 S3 S9 S10 S11 S12 S13 S14 S25 L3 L6 L11"),
        witnesses: vec![witness(
            "the controller loses its mint to a command, and gives the item to that command's bead",
            &[
                |step| step.command().is_none() && loses_a_mint(step),
                |step| step.says(&Reason::OwnerNormalized("gc-2".into())),
            ],
        )],
        ..World::new("mint-legacy-owner", valid(mayor_on(agent(WORKER), Mode::OnDemand)))
    }
}

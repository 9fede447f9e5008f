//! An import with hostile IDs and names, into a city that is minting.

use gc_core::{
    bead::{Bead, Origin},
    config::{Agent, Mode},
    error::Code,
    journal::Reason,
};
use gc_model::{Fault, World};

use crate::{orders::*, setting::*};

pub(super) fn worlds() -> Vec<World> {
    vec![ids(), names()]
}

/// The import takes the last ID that a store keeps count of, and the second one after that.
fn ids() -> World {
    let hostile = ["gc-999999999999999", "gc-1000000000000001"].map(|id| item(id).into());
    let worker = Agent { min_active_sessions: 1, ..agent(WORKER) };
    World {
        orders: vec![
            import("the last IDs", hostile.into()),
            import("the next ID", vec![item("gc-1").into()]),
            create("first", None),
            create("second", None),
        ],
        repeats: false,
        faults: vec![Fault::FailedStart],
        budget: budget(3, 1),
        exercises: numbers("S37 S39 L7"),
        witnesses: vec![
            witness(
                "an item gets an ID beyond both",
                &[|step| step.after.store.work.iter().any(|it| it.id.as_str().ends_with("0002"))],
            ),
            witness(
                "an ID that is in use is refused",
                &[|step| step.refused(Code::ImportConflict)],
            ),
        ],
        ..World::new("import-ids", valid(spec([worker], [])))
    }
}

/// Imported sessions have the mayor's name, and those that the next worker would be given.
fn names() -> World {
    let worker = Agent { namepool: vec!["ada".into()], ..agent(WORKER) };
    let session = |id, alias: &str, name: &str| {
        let (alias, session_name) = (Some(alias.into()), name.into());
        vec![Bead { alias, session_name, ..unnamed(id, WORKER, Origin::Manual) }.into()]
    };
    World {
        seeds: vec![vec![routed(ITEM)], vec![]],
        orders: vec![
            import("a worker's names", session("old-1", "ada", "worker-gc-1")),
            import("the mayor's name", session("old-2", MAYOR, "s-old-2")),
        ],
        repeats: false,
        faults: vec![Fault::FailedStart],
        budget: budget(2, 1),
        exercises: numbers("S3 S15 S39 L1 L7"),
        witnesses: vec![witness(
            "a worker is minted past the names that were taken",
            &[|step| step.says(&Reason::Minted) && step.before.store.bead("old-1").is_some()],
        )],
        ..World::new("import-names", valid(mayor_on(worker, Mode::Always)))
    }
}

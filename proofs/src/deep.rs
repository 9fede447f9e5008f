//! The deep tier: worlds with larger budgets than `cargo test` has time for.

use gc_model::World;

/// A world, and how many commands and faults it gains.
const RAISES: [(&str, u8, u8); 15] = [
    ("c1-failed-starts", 1, 0),
    ("c2-on-demand", 0, 1),
    ("c2-always", 0, 1),
    ("c3-same-runtime-name", 0, 1),
    ("c3-other-runtime-name", 0, 1),
    ("c4-commands", 1, 1),
    ("c5-crashed-wake", 1, 0),
    ("c5-reboot", 1, 0),
    ("unknown-observations", 1, 1),
    ("store-errors", 1, 1),
    ("c6-drift", 1, 0),
    ("c6-pool", 1, 0),
    ("work-raw-owners", 1, 0),
    ("idleness", 1, 0),
    ("suspension", 0, 1),
];

pub(crate) fn raised(mut world: World, commands: u8, faults: u8) -> World {
    world.budget.commands += commands;
    world.budget.faults += faults;
    world
}

pub(crate) fn worlds() -> Result<Vec<World>, String> {
    let worlds = gc_proofs::worlds();
    let raise = |(name, commands, faults)| {
        let world = worlds.iter().find(|world| world.name == name).cloned();
        let world = world.ok_or_else(|| {
            format!("the deep tier lists `{name}`, which is no world; correct proofs/src/deep.rs")
        })?;
        Ok(raised(world, commands, faults))
    };
    RAISES.into_iter().map(raise).collect()
}

//! The deep tier: every world, with larger budgets than `cargo test` has time for.

use gc_model::World;

const COMMANDS: u8 = 3;

/// These stay as they are. The first has millions of states at two commands, and the others have two
/// faults already.
const AT_THEIR_LIMIT: [&str; 4] =
    ["stale-controller", "death-and-return", "blind-recovery", "blind-deadline"];

/// The worlds in which a second fault can compound the first.
const TWO_FAULTS: [&str; 9] = [
    "close-on-demand",
    "close-always",
    "close-two-names",
    "duplicates-same-runtime-name",
    "duplicates-other-runtime-name",
    "mint-commands",
    "unknown-observations",
    "store-errors",
    "suspension",
];

/// Gives `world` at least three commands, and a second fault where that matters.
pub(crate) fn deepen(world: &mut World) {
    if AT_THEIR_LIMIT.contains(&world.name) {
        return;
    }
    world.budget.commands = world.budget.commands.max(COMMANDS);
    world.repeats |= world.orders.len() < COMMANDS.into();
    if TWO_FAULTS.contains(&world.name) {
        world.budget.faults += 1;
    }
}

//! The catalogue. Each world is small, because each further command multiplies its states.

mod boundaries;
mod close_barrier;
mod compound_faults;
mod config_change;
mod controllers;
mod delivery;
mod dependencies;
mod duplicates;
mod hosts;
mod imports;
mod lifecycle;
mod materialization;
mod names;
mod operators;
mod providers;
mod races;
mod retirement;
mod work;

use gc_model::World;

/// Every world.
pub fn worlds() -> Vec<World> {
    [
        lifecycle::worlds(),
        close_barrier::worlds(),
        duplicates::worlds(),
        materialization::worlds(),
        controllers::worlds(),
        compound_faults::worlds(),
        config_change::worlds(),
        work::worlds(),
        delivery::worlds(),
        dependencies::worlds(),
        retirement::worlds(),
        names::worlds(),
        operators::worlds(),
        providers::worlds(),
        boundaries::worlds(),
        hosts::worlds(),
        imports::worlds(),
        races::worlds(),
    ]
    .concat()
}

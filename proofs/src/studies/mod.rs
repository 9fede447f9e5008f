//! The worlds of the machines around the session model's two, and of commands that never end.

mod agents;
mod conduct;
mod desks;
mod nights;
mod succession;
mod workflows;

use gc_model::study::Study;

/// Every such world.
pub fn studies() -> Vec<Study> {
    let agents = agents::scenarios().into_iter().map(Study::from);
    let unruly = conduct::unruly().into_iter().map(Study::from);
    let bustling = conduct::bustling().into_iter().map(Study::from);
    let succession = succession::worlds().into_iter().map(Study::from);
    let nights = nights::worlds().into_iter().map(Study::from);
    let desks = desks::worlds().into_iter().chain(workflows::worlds()).map(Study::from);
    unruly.chain(bustling).chain(succession).chain(agents).chain(nights).chain(desks).collect()
}

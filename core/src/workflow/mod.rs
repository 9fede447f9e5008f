//! Formulas, the workflows that are made from them, and orders.
//!
//! A [`Formula`] is a file as it is written. Its [`Blueprint`] has all that it extends and expands,
//! and has been checked. A workflow is the items that one commit makes from that. From then on, each
//! commit that closes a step also does what follows from it, so nothing can be done twice or be left
//! undone by a crash. Only checks, landings and orders need the controller.

mod blueprint;
mod change;
mod errand;
mod formula;
mod schedule;
mod variables;
mod vet;

pub use self::{
    blueprint::Blueprint,
    change::{Casting, Change, Slinging},
    errand::{Answer, Errand, Script, Ticket},
    formula::{Conduct, Expansion, Formula, Step, Variable},
    schedule::{Ending, Phase, Run, Schedule},
    variables::ITEM_VARIABLES,
    vet::{Flaw, vet, vet_order},
};
pub(crate) use crate::tracker::{MOLECULE_ID, WORKFLOW_ID};

/// The metadata of a step that names the agent config which does it.
pub const RUN_TARGET: &str = "gc.run_target";
/// The metadata of a step that names its root.
pub const ROOT_ID: &str = "gc.root_bead_id";
/// Steps that have the same value under this key go to the session that claims the first.
pub const CONTINUATION_GROUP: &str = "gc.continuation_group";
/// The label of a workflow that has failed. It is on the attention list for as long as it has this.
pub const FAILED_LABEL: &str = "gc:failed";

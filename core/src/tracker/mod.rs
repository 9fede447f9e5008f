//! What a work item is beyond its owner and its route.
//!
//! A [`Card`] has what people and scripts write about it, and an [`Item`] what the controller has
//! counted. Stores keep each item in the [`Listing`]s that its work and its card together put it in.

mod card;
mod edit;
mod filter;
mod item;
mod listing;
mod part;

pub use self::{
    card::{
        CANCELLED, Card, Comment, FAILED, Link, MOLECULE_ID, OUTCOME, PASSED, Priority, SKIPPED,
        Status, Tracked, WORKFLOW_ID, metadata_value,
    },
    edit::Edit,
    filter::{EXECUTION_ROUTE, Filter, ROUTE, Span},
    item::{Aside, Attempt, Defeat, Ground, Item, Setbacks},
    listing::Listing,
    part::{Judge, Part, Repetition, Role},
};
pub use crate::session::records::restraint::Restraint;

//! What can be asked about work items and workflows. Each request is one commit.

use alloc::{collections::BTreeMap, string::String, sync::Arc};

use super::Blueprint;
use crate::{
    base::names::{Token, WorkId},
    tracker::Edit,
};

/// One request.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Change {
    /// Creates an item, under this ID if one is given. The edit must have a title.
    Create(Option<WorkId>, Edit),
    /// Changes an item.
    Update(WorkId, Edit),
    /// Deletes an item, and every dependency on it. Its ID is never used again. A root takes its
    /// steps along.
    Delete(WorkId),
    /// Gives an item or a workflow to a session, or routes it.
    Sling(Slinging),
    /// Creates a workflow that is given to nobody.
    Pour(Casting),
    /// Ends the workflow of which this item is the root, or the one that is about it.
    Cancel(WorkId),
    /// Ends the workflow that is about this item, and leaves the item open for another.
    Release(WorkId),
}

/// All that `gc sling` can be told.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Slinging {
    /// A session or an agent config. Without one, it is the `default_sling_target` of the item's rig.
    pub target: Option<Token>,
    /// An item's ID, or the title of a new one. It is empty for a formula by itself.
    pub work: String,
    /// The description of a new item.
    pub description: String,
    /// The formula to start, by itself or on the item.
    pub casting: Option<Casting>,
    /// Whether an item may be taken from its owner, and from a workflow that is under way.
    pub is_forced: bool,
    /// Whether the item gets no convoy, as it otherwise does in Gas City's dialect.
    pub has_no_convoy: bool,
}

/// A formula, with what one workflow makes of it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Casting {
    /// The formula.
    pub blueprint: Arc<Blueprint>,
    /// Values for its variables, which win over all others.
    pub vars: BTreeMap<String, String>,
    /// The title of the root, if that is not the formula's name.
    pub title: Option<String>,
    /// Whether only the root is made, as an item that one agent does.
    pub is_root_only: bool,
    /// Whether its items are not meant to be kept.
    pub is_ephemeral: bool,
}

impl Casting {
    /// `blueprint` as it is written.
    pub fn new(blueprint: Arc<Blueprint>) -> Self {
        let vars = BTreeMap::new();
        Self { blueprint, vars, title: None, is_root_only: false, is_ephemeral: false }
    }
}

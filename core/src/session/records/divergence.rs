//! What an import could not reconcile, kept on the bead for `gc doctor`.

use alloc::string::String;

use serde::{Deserialize, Serialize};

/// A legacy field that contradicted a canonical one.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Divergence {
    /// The field.
    pub field: String,
    /// Its value.
    pub value: String,
}

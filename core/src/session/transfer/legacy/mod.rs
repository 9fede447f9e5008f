//! Gas City's records. Its pool-era markers are read here and nowhere else.

mod session;
mod translate;

use alloc::{collections::BTreeMap, string::String, vec::Vec};

pub(super) use self::translate::translate;
use crate::base::time::Timestamp;

/// A bead of Gas City's, of any type.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
#[expect(missing_docs, reason = "the fields are Gas City's, by the same names")]
pub struct LegacyBead {
    pub id: String,
    pub title: String,
    pub description: String,
    pub status: String,
    pub issue_type: String,
    pub created_at: Timestamp,
    pub assignee: Option<String>,
    pub from: Option<String>,
    pub labels: Vec<String>,
    pub metadata: BTreeMap<String, String>,
    /// The metadata values that are times, parsed.
    pub times: BTreeMap<String, Timestamp>,
    /// The type and target of each dependency.
    pub dependencies: Vec<(String, String)>,
}

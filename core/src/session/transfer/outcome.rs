//! How an import ends: with a count of what it took, or refused whole.

use alloc::{collections::BTreeMap, format, string::String};

use serde::Serialize;

use crate::base::error::{Code, Error};

/// What an import did, counted by kind of record.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize)]
pub struct ImportReport {
    /// What it stored.
    pub imported: BTreeMap<String, u64>,
    /// What the city had from an earlier import, and keeps as it is now.
    pub already_present: BTreeMap<String, u64>,
    /// What belongs to features that this implementation lacks.
    pub skipped: BTreeMap<String, u64>,
}

pub(super) fn tally(counts: &mut BTreeMap<String, u64>, kind: &str) {
    *counts.entry(kind.into()).or_default() += 1;
}

pub(super) fn occurs_twice(id: &str) -> Error {
    Error::new(
        Code::InvalidInput,
        format!("the ID {id} occurs twice"),
        "nothing was imported; remove one of the two",
    )
}

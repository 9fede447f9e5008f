//! A recording of all that one controller was told and all that it decided. Since a controller is a
//! function of its replies, playing the tape back must make it decide the same again.

use alloc::{string::String, vec::Vec};

use serde::{Deserialize, Serialize};

use super::controller::Role;
use crate::{
    base::time::Timestamp,
    session::{
        config::Fingerprint,
        records::home::Home,
        runtime::{Effect, Observation, Report},
        store::{Commit, Verdict, Write},
    },
};

/// One line of a recording.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Frame {
    /// The controller was made. This comes first.
    Began(Role, Fingerprint, Option<Home>),
    /// How the store has come to differ from what the tape says so far. Commands write between frames.
    Store(Vec<Write>),
    /// It was shown the runtimes.
    Observed(Observation),
    /// It read the store at this time.
    Read(Timestamp),
    /// It asked for these commits, with this result.
    Committed(Vec<Commit>, Vec<Verdict>),
    /// It issued these effects.
    Issued(Vec<Effect>),
    /// It woke at this time, to these reports.
    Woken(Vec<Report>, Timestamp),
    /// It was told that the clock had jumped to this time.
    Jumped(Timestamp),
    /// It was told to resign.
    Resigned,
    /// The store failed at this time.
    Failed(String, Timestamp),
}

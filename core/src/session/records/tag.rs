//! What ties a runtime, and a provider's conversation, to the bead that they belong to.

use alloc::{
    format,
    string::{String, ToString},
};
use core::fmt;

use serde::{Deserialize, Serialize};

use crate::{
    base::{names::BeadId, time::Timestamp},
    session::config::Fingerprint,
};

/// Names one start attempt of one bead, and the runtime that came of it. Adapters add the store's
/// ID, so that a city recognizes only its own.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Tag {
    /// The bead.
    pub bead: BeadId,
    /// The bead's epoch at that start.
    pub epoch: u32,
}

impl fmt::Display for Tag {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}#{}", self.bead, self.epoch)
    }
}

/// A UUID that follows from the bead and the epoch at which the conversation began, and so needs no
/// randomness and no storing.
pub(crate) fn conversation_key(bead: &BeadId, created_at: Timestamp, began: u32) -> String {
    let seed = format!("{began} {bead} {}", created_at.0);
    let half = |which| u128::from(Fingerprint::of_texts([which, seed.as_str()]).bits());
    let bytes = (half("high") << 64 | half("low")).to_be_bytes();
    uuid::Builder::from_random_bytes(bytes).into_uuid().to_string()
}

#[cfg(test)]
mod tests {
    /// Providers keep conversations under the keys that earlier releases gave them.
    #[test]
    fn a_conversation_keeps_its_key() {
        let key = super::conversation_key(&"gc-1".into(), super::Timestamp(1_700_000_000_000), 2);
        assert_eq!(key, "a2b466cf-cd13-4b93-9107-ea353bba1f47");
    }
}

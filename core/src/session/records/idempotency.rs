//! What is kept of a request that is safe to repeat.

use serde::{Deserialize, Serialize};

use crate::{
    base::names::{IdempotencyKey, Token},
    session::config::Fingerprint,
};

/// What tells a retry from a new request.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Idempotency {
    /// The key that the caller chose.
    pub key: IdempotencyKey,
    /// A digest of all that the caller asked.
    pub request: Fingerprint,
}

/// A request that has been carried out.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Fulfilled {
    /// That request.
    pub idempotency: Idempotency,
    /// The session, work item, mail or nudge that it gave.
    pub answer: Token,
}

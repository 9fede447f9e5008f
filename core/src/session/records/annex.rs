//! Small facts for which the released [`Record`](crate::store::Record) has no variant.
//!
//! They must be read and written in the session model's own commits, so each is stored as a
//! [`Pool`], under a key that no agent config can have. An older `gc` leaves them alone.

use alloc::format;

use super::city::Pool;
use crate::base::names::AgentId;

/// No agent config's name holds this.
const SEPARATOR: char = '#';

spelled_enum! {
    /// The kinds of fact.
    pub enum Annex {
        /// The [pace](super::pace::Pace) of a named identity.
        NamePace = "name-pace",
        /// The pace of an agent config's ephemerals.
        PoolPace = "pool-pace",
        /// The pace of an agent config's manual sessions.
        ManualPace = "manual-pace",
        /// Its `round` rises whenever a command gives a session of this agent config, which has
        /// dependencies, a reason to start. A commit that stops a dependency is guarded on it.
        Stirrings = "stirrings",
        /// Its presence says that imported IDs begin with this prefix.
        IdPrefix = "id-prefix",
        /// An [embargo](super::embargo::Embargo) on an account whose provider is out.
        Outage = "outage",
        /// An embargo on a scope whose budget is spent.
        Budget = "budget",
    }
}

impl Annex {
    /// What stands for the agent config in the record about `subject`.
    pub(crate) fn about(self, subject: &str) -> AgentId {
        format!("{subject}{SEPARATOR}{self}").into()
    }

    /// What the annex under `key` is about.
    pub(crate) fn subject(key: &AgentId) -> &str {
        key.as_str().rsplit_once(SEPARATOR).map_or(key.as_str(), |(subject, _)| subject)
    }

    /// The kind and the subject of `pool`, if it is an annex.
    pub(crate) fn of(pool: &Pool) -> Option<(Self, &str)> {
        let (subject, kind) = pool.template.as_str().rsplit_once(SEPARATOR)?;
        Some((Self::parse(kind)?, subject))
    }
}

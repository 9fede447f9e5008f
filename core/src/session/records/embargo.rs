//! How a controller above the session model keeps sessions from starting.
//!
//! The pass heeds an embargo and spends its tickets, but never sets or lifts one. A driver that
//! stores none is not affected.

use alloc::{format, string::String};

use super::{
    annex::Annex,
    city::Pool,
    health::{Health, Pause, PauseKind},
};
use crate::{
    base::{
        names::{AgentId, Token},
        time::Timestamp,
    },
    session::config::Scope,
};

/// A limit on the starts of one account, or of one scope.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Embargo {
    /// The key of its annex.
    pub(crate) key: AgentId,
    /// How many sessions may yet start, or be set going again.
    pub(crate) tickets: u32,
    /// Why, in words.
    pub(crate) why: String,
    /// When it is next expected to ease.
    pub(crate) until: Option<Timestamp>,
}

impl Embargo {
    pub(crate) fn key_of_account(account: &Token) -> AgentId {
        Annex::Outage.about(account.as_str())
    }

    pub(crate) fn key_of_scope(scope: &Scope) -> AgentId {
        Annex::Budget.about(&format!("{scope}"))
    }

    /// The embargo that `annex` holds, and whether that is for an outage or for a budget.
    pub(crate) fn read(annex: &Pool) -> Option<(Annex, Self)> {
        let (ground, _) = Annex::of(annex)?;
        let embargo = || Self {
            key: annex.template.clone(),
            tickets: annex.check.clone().and_then(Result::ok).unwrap_or(0),
            why: annex.last_error.clone().unwrap_or_default(),
            until: annex.health.pause.map(|pause| pause.until),
        };
        matches!(ground, Annex::Outage | Annex::Budget).then(|| (ground, embargo()))
    }

    pub(crate) fn annex(&self) -> Pool {
        let pause = self.until.map(|until| Pause { kind: PauseKind::Rest, until });
        Pool {
            check: Some(Ok(self.tickets)),
            last_error: Some(self.why.clone()),
            health: Health { pause, ..Health::default() },
            ..Pool::new(self.key.clone())
        }
    }
}

//! The records that are not sessions or work: the city's own, and one per named identity and per config.

use alloc::{collections::BTreeSet, string::String};

use serde::{Deserialize, Serialize};

use crate::{
    bead::Wave,
    config::{Config, Scope, Template},
    health::Health,
    home::Home,
    names::{AgentId, NamedId},
};

/// What every decision depends on. It changes only with the config, the controller or a suspension.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
pub struct City {
    /// Rises with each config that takes force. A guard on this record therefore covers the config.
    pub config_revision: u64,
    /// Rises with each controller. An earlier one can commit nothing.
    pub fence: u64,
    /// The mark that `gc stop` sets.
    pub stopped: bool,
    /// Scopes that an operator has suspended or resumed, against what the config says.
    pub overrides: BTreeSet<Scope>,
    /// Why the config on disk is not the one in force.
    pub rejected_config: Option<String>,
    /// Where runtimes may exist, if controllers in several places share the store.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub home: Option<Home>,
}

impl City {
    /// Whether this very scope is suspended.
    pub fn is_suspended(&self, config: &Config, scope: &Scope) -> bool {
        config.suspends(scope).unwrap_or(false) != self.overrides.contains(scope)
    }

    /// Whether the agent, its rig or the city is suspended.
    pub fn suspends(&self, config: &Config, template: &Template) -> bool {
        self.suspension(config, template).is_some()
    }

    /// The narrowest of those that is.
    pub(crate) fn suspension(&self, config: &Config, template: &Template) -> Option<Scope> {
        // Most cities suspend nothing, which takes no look-up to see.
        let any =
            template.suspended || config.suspends_around(template) || !self.overrides.is_empty();
        any.then(|| template.scopes().find(|scope| self.is_suspended(config, scope)))?
    }
}

/// What outlasts the beads of one named identity.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Identity {
    /// The identity.
    pub id: NamedId,
    /// The highest generation that any of its beads has had.
    pub generation: u32,
    /// Demand that arrived while its bead was closing, for the successor.
    pub retained: Option<Retained>,
}

/// Demand kept across the close barrier. The later variant includes the earlier.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Retained {
    /// Mail or a nudge: the successor must exist.
    Delivery,
    /// A one-shot intent: it must also start.
    Wake,
}

impl Identity {
    /// The record of an identity that has never had a bead.
    pub fn new(id: NamedId) -> Self {
        Self { id, generation: 0, retained: None }
    }
}

/// What outlasts the ephemerals of one config.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Pool {
    /// The config.
    pub template: AgentId,
    /// The failures of its waves, and the pause before the next.
    pub health: Health,
    /// Rises with each failure that counts. Starts of an earlier round have been counted with it.
    pub round: u32,
    /// Rises with each item that becomes ready for it, so that a worker's end can tell whether any came since its start.
    pub arrivals: u32,
    /// The latest failure.
    pub last_error: Option<String>,
    /// What its `scale_check` last said. This is for status: a new controller asks again.
    pub check: Option<Answer>,
}

/// A `scale_check`'s count, or why it gave none.
pub type Answer = Result<u32, String>;

impl Pool {
    /// The record of a config to which nothing has happened.
    pub fn new(template: AgentId) -> Self {
        Self {
            template,
            health: Health::default(),
            round: 0,
            arrivals: 0,
            last_error: None,
            check: None,
        }
    }

    pub(crate) fn note_arrival(&mut self) {
        self.arrivals = self.arrivals.wrapping_add(1);
        self.health.end_rest();
    }

    pub(crate) fn has_new_work_since(&self, wave: Option<Wave>) -> bool {
        wave.is_some_and(|wave| wave.arrivals != self.arrivals)
    }

    pub(crate) fn succeed(&mut self) {
        self.health.succeed();
        self.last_error = None;
    }
}

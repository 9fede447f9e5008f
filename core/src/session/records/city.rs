//! The records that are not sessions or work: the city's own, and one per named identity and per
//! agent config.

use alloc::{collections::BTreeSet, format, string::String};

use serde::{Deserialize, Serialize};

use super::{
    bead::{Bead, Wave},
    health::Health,
    home::Home,
};
use crate::{
    base::{
        error::{Code, Error},
        names::{AgentId, NamedId},
        time::Timestamp,
    },
    session::config::{Config, Scope, Template},
};

/// What every decision depends on. It changes only with the config, the controller or a suspension.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
pub struct City {
    /// Rises with each config that takes force. A guard on this record therefore covers the config.
    pub config_revision: u64,
    /// Rises each time a controller is elected. Commits are guarded on this record, so an earlier
    /// controller can commit nothing.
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
    /// Fails if the city's sessions run somewhere other than `place`, since a listing made at
    /// `place` would miss them.
    pub fn check_home(&self, place: Option<&Home>) -> Result<(), Error> {
        let Some(home) = self.home.as_ref().filter(|home| Some(*home) != place) else {
            return Ok(());
        };
        let here = place.map(|place| format!(", and cannot be seen from {}", place.name));
        Err(Error::new(
            Code::SessionsElsewhere,
            format!("the city's sessions run in {}{}", home.name, here.unwrap_or_default()),
            "run the command there; `gc stop` there frees the city to move, \
             and so does `gc stop --abandon` here if that place is gone for good",
        ))
    }

    /// Whether this very scope is suspended.
    pub fn is_suspended(&self, config: &Config, scope: &Scope) -> bool {
        config.suspends(scope).unwrap_or(false) != self.overrides.contains(scope)
    }

    /// Whether the agent config, its rig or the city is suspended.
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

/// The refusal of a controller that does not hold the city's fence.
pub(crate) fn deposed() -> Error {
    let hint = "leave the city to the one that does; `gc status` names it";
    Error::new(Code::ControllerRunning, "this controller no longer leads", hint)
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

/// What a name's next bead inherits from requests that were made while the last one was closing.
/// `Wake` includes `Delivery`.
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

/// What outlasts the ephemerals of one agent config.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Pool {
    /// The agent config.
    pub template: AgentId,
    /// The failures of its waves, and the pause before the next.
    pub health: Health,
    /// The sessions of one wave tend to fail together, and count as one failure. Each wave notes this
    /// number, which rises with the first of its failures, so that the others are not counted again.
    pub round: u32,
    /// Rises when work becomes ready for this agent config. When an ephemeral ends, comparing this
    /// with its wave's value tells whether new work has come since its start.
    ///
    /// It is odd from an arrival until the next wave, and further arrivals then leave it as it is.
    /// So a stream of work does not keep refusing the commits that are guarded on this record.
    pub arrivals: u32,
    /// The latest failure.
    pub last_error: Option<String>,
    /// What its `scale_check` last said. This is for status: a new controller asks again.
    pub check: Option<Answer>,
}

/// A `scale_check`'s count, or why it gave none.
pub type Answer = Result<u32, String>;

impl Pool {
    /// The record of an agent config to which nothing has happened.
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
        self.arrivals |= 1;
        self.health.end_rest();
    }

    /// Gives the mark of a wave that begins now.
    pub(crate) fn begin_wave(&mut self, for_queue: bool) -> Wave {
        self.arrivals = self.arrivals.wrapping_add(self.arrivals & 1);
        Wave { round: self.round, arrivals: self.arrivals, for_queue }
    }

    pub(crate) fn has_new_work_since(&self, wave: Option<Wave>) -> bool {
        wave.is_some_and(|wave| wave.arrivals != self.arrivals)
    }

    pub(crate) fn succeed(&mut self) {
        self.health.succeed();
        self.last_error = None;
    }
}

impl Bead {
    /// Called when a run ends of its own accord. If it finished nothing, the bead and its pool rest
    /// until `until`, because a new run would only end in the same way, in a loop. New work or a
    /// pending wake spares them that.
    pub(crate) fn rest_if_fruitless(
        &self,
        health: &mut Health,
        pool: Option<&mut Pool>,
        until: Timestamp,
    ) {
        let Some(run) = &self.run else { return };
        if run.finished_work || self.wake_pending {
            return;
        }
        health.rest(until);
        if let Some(pool) = pool
            && !pool.has_new_work_since(run.wave)
        {
            pool.health.rest(until);
        }
    }
}

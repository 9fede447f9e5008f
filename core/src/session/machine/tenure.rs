//! When the leader of a shared store must give up its lead.

use core::fmt;

use crate::{
    base::{
        limits::LONGEST_BLINDNESS,
        time::{Clock, Timer, TimerKind, Timestamp},
    },
    session::{records::home::Home, runtime::Observation},
};

/// What one controller's term has been like so far.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Tenure {
    /// Whether it lists its runtimes over a network, which another may reach when this one cannot.
    lists_remotely: bool,
    /// Since when every listing has failed.
    blind_since: Option<Timestamp>,
}

/// What a driver can find out about a controller's position as leader.
pub trait Office {
    /// Whether the store still counts it as the leader.
    fn still_leads(&self) -> bool;
    /// Whether it is about to begin a pass, and so has nothing half done.
    fn is_between_passes(&self) -> bool;
    /// Whether another controller is ready to take over. This is asked only when it would matter.
    fn has_standby(&self) -> bool;
}

/// Why a controller must [resign](crate::controller::Controller::resign).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Resignation {
    /// Another may already have the lead.
    LostLead,
    /// It can do nothing for the city, and a standby may be able to.
    CutOff,
}

impl Tenure {
    /// The term of a controller that lists the runtimes of `home`.
    pub fn new(home: Option<&Home>) -> Self {
        Self {
            lists_remotely: home.is_some_and(|home| home.namespace.is_some()),
            blind_since: None,
        }
    }

    /// Takes note of the latest listing.
    pub fn note(&mut self, observation: &Observation, now: Timestamp) {
        self.blind_since = match observation {
            Observation::Listed(_) => None,
            Observation::Unknown(_) => self.blind_since.or(Some(now)),
        };
    }

    /// Why the controller must resign now, if it must.
    pub fn reason_to_resign(&self, office: &dyn Office, clock: &dyn Clock) -> Option<Resignation> {
        if !office.still_leads() {
            return Some(Resignation::LostLead);
        }
        let since = self.blind_since.filter(|_| self.lists_remotely)?;
        let at = since.after(LONGEST_BLINDNESS).within(LONGEST_BLINDNESS, clock.now());
        let is_stuck = office.is_between_passes()
            && clock.is_due(&Timer { kind: TimerKind::Patience, subject: "leader".into(), at });
        // Without a standby it stays, since nobody else would serve the city when the cluster is back.
        (is_stuck && office.has_standby()).then_some(Resignation::CutOff)
    }
}

impl fmt::Display for Resignation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::LostLead => "the store has lost touch with this controller",
            Self::CutOff => "a standby can reach the cluster, and this controller cannot",
        })
    }
}

//! How a controller that no longer leads cleans up its own late starts. One of them may land after
//! its successor has stopped the city and exited, and then nobody else would stop that runtime.

use alloc::vec::Vec;

use super::{
    Memory,
    memory::{Call, StopCall},
};
use crate::session::{
    rules::fleet::Fleet,
    runtime::{Condition, Effect, Observation, Sighting, Stop},
};

impl Memory {
    /// Whether it has made starts that it has not seen through.
    pub(crate) fn has_starts(&self) -> bool {
        !self.starts.is_empty()
    }

    /// The stops for those of its own starts that have become strays; `None` once there is nothing
    /// more to do or to wait for. It leaves every other runtime to its successor.
    pub(crate) fn withdraw(&self, fleet: &Fleet, observation: &Observation) -> Option<Vec<Effect>> {
        let is_stray = |Sighting { tag, condition, .. }: &&Sighting| {
            let bead = fleet.sessions.find(&tag.bead).map(|at| &fleet.sessions[at].bead);
            matches!(condition, Condition::Alive { .. } | Condition::Starting)
                && self.starts.contains_key(tag)
                && !self.stops.contains_key(tag)
                && !bead.is_some_and(|bead| bead.is_up() && bead.epoch == tag.epoch)
        };
        let grace = fleet.config.settings().shutdown_timeout;
        let stop = |it: &Sighting| {
            Effect::Stop(Stop { tag: it.tag.clone(), name: it.name.clone(), grace })
        };
        let stops = match observation {
            Observation::Listed(sightings) => sightings.iter().filter(is_stray).map(stop).collect(),
            Observation::Unknown(_) => Vec::new(),
        };
        let is_waiting = self.starts.iter().any(|(tag, call)| {
            *call == Call::InFlight || self.stops.get(tag) == Some(&StopCall::InFlight)
        });
        (is_waiting || !stops.is_empty()).then_some(stops)
    }
}

//! Stops every runtime that no bead wants: one that is marked, a stray, or the remains of an exit.

use alloc::vec::Vec;

use super::{Pass, Seen, memory::StopCall};
use crate::{
    base::{limits::RETRY, time::TimerKind},
    session::{
        rules::sessions::Session,
        runtime::{Condition, Effect, Stop},
    },
};

impl Pass<'_> {
    /// Every pass works out the stops afresh, so a stop that was lost is repeated. An unwanted
    /// runtime never becomes wanted again, so a stop that arrives late does no harm.
    pub(super) fn stop_unwanted_runtimes(&mut self) {
        let mut stops = core::mem::take(&mut self.memory.stops);
        stops.retain(|tag, call| {
            *call == StopCall::InFlight || matches!(self.seen(tag), Seen::Listed(_))
        });
        self.memory.stops = stops;
        let unwanted = self.sightings().filter(|(owner, sighting)| {
            let is_wanted =
                |it: &Session| it.outline.is_up && it.outline.epoch == sighting.tag.epoch;
            !owner.is_some_and(is_wanted) && sighting.condition != Condition::Unknown
        });
        let unwanted: Vec<_> = unwanted.map(|(_, sighting)| sighting).collect();
        for sighting in unwanted {
            let issue = match self.memory.stops.get(&sighting.tag) {
                None => true,
                Some(StopCall::InFlight) => false,
                Some(&StopCall::Failed { retry_at, .. }) => {
                    self.has_waited(TimerKind::Retry, sighting.tag.bead.token(), retry_at, RETRY)
                }
            };
            if issue {
                let (tag, name) = (sighting.tag.clone(), sighting.name.clone());
                let grace = self.config.settings().shutdown_timeout;
                self.plan.effects.push(Effect::Stop(Stop { tag, name, grace }));
            }
        }
    }
}

//! A listing of the runtimes, matched with the sessions once for the whole pass.

use alloc::vec::Vec;

use crate::{
    base::names::BeadId,
    session::{
        records::tag::Tag,
        rules::{
            fleet::Fleet,
            sessions::{BySession, Position},
        },
        runtime::Sighting,
    },
};

pub(super) struct Listing<'a> {
    /// By position in the fleet: the runtime of the epoch that the bead had when it was read.
    latest: BySession<Option<&'a Sighting>>,
    /// All other runtimes, in tag order, each with its bead's position if the bead was read.
    strays: Vec<(Option<Position>, &'a Sighting)>,
}

impl<'a> Listing<'a> {
    pub(super) fn new(sightings: &'a [Sighting], fleet: &Fleet) -> Self {
        let (mut latest, mut strays) = (fleet.sessions.table(|_| None), Vec::new());
        let mut position = fleet.sessions.cursor();
        for sighting in sightings {
            match position(&sighting.tag.bead) {
                Some(at) if fleet.sessions[at].outline.epoch == sighting.tag.epoch => {
                    latest[at] = Some(sighting);
                }
                position => strays.push((position, sighting)),
            }
        }
        strays.sort_by_key(|(_, sighting)| &sighting.tag);
        Self { latest, strays }
    }

    /// Every runtime, with the position of its bead.
    pub(super) fn all(&self) -> impl Iterator<Item = (Option<Position>, &'a Sighting)> {
        let latest = self.latest.iter();
        latest.filter_map(|(at, it)| Some((Some(at), (*it)?))).chain(self.strays.iter().copied())
    }

    /// The runtime of this epoch of `bead`, which is at `position`.
    pub(super) fn find(
        &self,
        position: Option<Position>,
        bead: &BeadId,
        epoch: u32,
    ) -> Option<&'a Sighting> {
        let latest = position.and_then(|at| self.latest[at]);
        latest.filter(|sighting| sighting.tag.epoch == epoch).or_else(|| {
            let tag = Tag { bead: bead.clone(), epoch };
            let found = self.strays.binary_search_by_key(&&tag, |(_, sighting)| &sighting.tag);
            Some(self.strays[found.ok()?].1)
        })
    }
}

//! Has transcripts read as they grow, and once more when nothing writes to them any longer.

use alloc::{
    collections::{BTreeMap, BTreeSet},
    string::String,
    vec::Vec,
};

use super::Pass;
use crate::{
    agent::{DeadlineKind, Look, Program, Screen},
    base::{error::Error, limits::METER_GAP, names::BeadId, time::Timestamp},
    city::{DetailIndex, DetailKey, controller::Effect},
    session::{
        records::{bead::Bead, tag::Tag},
        runtime::{Condition, Observation},
        store::Key,
    },
    usage::{Meter, Metered, Query, Reading, Source},
};

/// What a controller knows of the readings that it has ordered.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(in crate::city) struct Metering {
    /// Whether an order is under way. All that are due go in one.
    is_reading: bool,
    /// The readings that are not known to be stored.
    readings: Vec<Reading>,
    /// How each running conversation looked when it was last read, and when that was.
    marks: BTreeMap<(BeadId, String), (Mark, Timestamp)>,
}

/// How many answers a transcript has, and whether its agent is in a turn.
type Mark = (u32, bool);

impl Metering {
    pub(in crate::city) fn hear(&mut self, readings: Vec<Reading>) {
        (self.is_reading, self.readings) = (false, readings);
    }

    pub(in crate::city) fn is_busy(&self) -> bool {
        self.is_reading || !self.readings.is_empty()
    }
}

impl Pass<'_, '_> {
    /// A reading is kept until a pass finds that the store has all of it.
    pub(super) fn store_readings(&mut self) -> Result<(), Error> {
        let mut unstored = Vec::new();
        for reading in self.memory.metering.readings.clone() {
            let mut commit = self.begin();
            commit.charge(self.view(), self.facts.config.oversight(), &reading, self.now())?;
            if !commit.is_empty() {
                unstored.push(reading);
            }
            self.submit(commit)?;
        }
        self.memory.metering.readings = unstored;
        Ok(())
    }

    pub(super) fn order_readings(&mut self) -> Result<(), Error> {
        let Observation::Listed(sightings) = self.facts.observation else { return Ok(()) };
        if self.memory.metering.is_busy() {
            return Ok(());
        }
        let meters = self.view().all::<Meter>(DetailIndex::OpenMeters)?;
        let open = BTreeMap::from_iter(meters.iter().map(|meter| (&meter.bead, meter)));
        for (tag, look) in self.facts.looks {
            self.open_conversation(tag, look, open.get(&tag.bead).map(|meter| &***meter))?;
        }
        if meters.is_empty() {
            return Ok(());
        }
        let live = sightings.iter().filter(|it| !matches!(it.condition, Condition::Exited(_)));
        let live =
            BTreeMap::from_iter(live.map(|it| (&it.tag.bead, self.facts.looks.get(&it.tag))));
        let (mut queries, mut marked) = (Vec::new(), BTreeSet::new());
        for meter in &meters {
            for conversation in meter.conversations.iter().filter(|it| it.is_open) {
                let Metered { source, counted, .. } = conversation.clone();
                let key = (meter.bead.clone(), source.key.clone());
                let look =
                    live.get(&meter.bead).map(|look| (*look).filter(|it| key_of(it).is_some()));
                let (is_due, is_last) = match look {
                    // Nothing is known yet of what its run does.
                    Some(None) => (false, false),
                    Some(Some(look)) if key_of(look) == Some(&source.key) => {
                        (self.is_due(&key, look), false)
                    }
                    Some(Some(_)) | None => (true, true),
                };
                if is_due {
                    queries.push(Query { bead: meter.bead.clone(), source, counted, is_last });
                }
                if !is_last {
                    marked.insert(key);
                }
            }
        }
        self.memory.metering.marks.retain(|key, _| marked.contains(key));
        if !queries.is_empty() {
            self.memory.metering.is_reading = true;
            self.plan.effects.push(Effect::Read(queries));
        }
        Ok(())
    }

    /// Has the meter of a run know the transcript that `look` shows. `open` is that meter, if it
    /// has any open conversation.
    fn open_conversation(
        &mut self,
        tag: &Tag,
        look: &Look,
        open: Option<&Meter>,
    ) -> Result<(), Error> {
        let Some((key, path)) =
            key_of(look).zip(look.transcript.as_ref().and_then(|it| it.path.clone()))
        else {
            return Ok(());
        };
        let known = open.and_then(|meter| meter.conversation(key));
        if known.is_some_and(|it| it.is_open && it.source.path.as_ref() == Some(&path)) {
            return Ok(());
        }
        let Some(bead) = self.facts.view.sessions.value::<Bead>(&Key::Id(tag.bead.token()))? else {
            return Ok(());
        };
        let template = self.facts.config.template(&bead.template);
        let Some(program) = template.and_then(|template| Program::of(&template.process)) else {
            return Ok(());
        };
        let (source, is_over) =
            (Source::new(program, key.clone(), Some(path)), self.seen(tag).is_over());
        let mut commit = self.begin();
        commit.edit(
            self.view(),
            &DetailKey::Meter(bead.id.clone()),
            || Meter::new(&bead),
            |meter| {
                // The remains of a run are listed for a while after its last reading.
                if !is_over || meter.conversation(key).is_none() {
                    meter.open(&source);
                }
            },
        )?;
        self.submit(commit)
    }

    /// Subagents leave no trace in their parent's transcript, so a turn is also read by the clock.
    fn is_due(&mut self, key: &(BeadId, String), look: &Look) -> bool {
        let transcript = look.transcript.as_ref();
        let is_in_turn = match look.screen {
            Screen::Unknown | Screen::Missing => transcript.is_some_and(|it| it.is_in_turn),
            ref screen => *screen == Screen::Working,
        };
        let (mark, now) = ((transcript.map_or(0, |it| it.replies), is_in_turn), self.now());
        let is_due = match self.memory.metering.marks.get(key) {
            Some(&(earlier, at)) if earlier == mark => {
                is_in_turn
                    && self.alarm.has_passed(DeadlineKind::Meter, key.0.token(), at, METER_GAP)
            }
            Some(_) | None => true,
        };
        if is_due {
            self.memory.metering.marks.insert(key.clone(), (mark, now));
        }
        is_due
    }
}

fn key_of(look: &Look) -> Option<&String> {
    look.transcript.as_ref()?.key.as_ref()
}

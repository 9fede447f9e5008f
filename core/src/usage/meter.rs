//! Counts each charge in a session's transcripts once, however often they are read.

use alloc::{collections::BTreeMap, string::String, vec::Vec};

use serde::{Deserialize, Serialize};

use super::Spend;
use crate::{
    agent::Program,
    base::{
        names::{AgentId, BeadId, WorkId},
        time::Timestamp,
    },
    session::records::bead::Bead,
};

/// How many of a session's conversations are remembered.
const KEPT_CONVERSATIONS: usize = 256;
/// How many of its changes of item are. A charge is mostly read within a second.
const KEPT_STINTS: usize = 256;

/// Where one conversation is recorded.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Source {
    /// The program that holds it.
    pub program: Program,
    /// What that calls it.
    pub key: String,
    /// The file. One inside a pod has no path here, since the pod reports its own usage.
    pub path: Option<String>,
}

impl Source {
    /// A source with these fields.
    pub fn new(program: Program, key: String, path: Option<String>) -> Self {
        Self { program, key, path }
    }
}

/// What one answer of a model cost.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Charge {
    /// When it was given.
    pub at: Timestamp,
    /// Its tokens.
    pub spend: Spend,
}

impl Charge {
    /// A charge with these fields.
    pub fn new(at: Timestamp, spend: Spend) -> Self {
        Self { at, spend }
    }
}

/// The end of a list of charges that only ever grows. A conversation has one such list, and one
/// more for each subagent.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Stream {
    /// What tells it from the other lists of its conversation.
    pub name: String,
    /// How many charges come before these.
    pub skipped: usize,
    /// The rest, oldest first.
    pub charges: Vec<Charge>,
}

/// An order to read the charges of one conversation that have not been counted.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Query {
    /// The session.
    pub bead: BeadId,
    /// The conversation.
    pub source: Source,
    /// How many charges of each stream have been counted.
    pub counted: BTreeMap<String, usize>,
    /// Whether nothing writes to it any more.
    pub is_last: bool,
}

impl Query {
    /// A query for all the charges of a conversation that goes on.
    pub fn new(bead: BeadId, source: Source) -> Self {
        Self { bead, source, counted: BTreeMap::new(), is_last: false }
    }

    /// What is not counted yet of the stream `name`, which has `all` these charges.
    pub fn rest_of(&self, name: &str, all: &[Charge]) -> Stream {
        let skipped = self.counted.get(name).copied().unwrap_or(0);
        Stream {
            name: name.into(),
            skipped,
            charges: all.get(skipped..).unwrap_or_default().into(),
        }
    }

    /// The answer to it: the streams, or why they cannot be read.
    pub fn answered(&self, streams: Result<Vec<Stream>, String>) -> Reading {
        let Self { bead, source, is_last, .. } = self.clone();
        Reading { bead, source, is_last, streams }
    }
}

/// The answer to a [`Query`].
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Reading {
    /// The session.
    pub bead: BeadId,
    /// The conversation.
    pub source: Source,
    /// Whether nothing wrote to it any more.
    pub is_last: bool,
    /// Its streams, or why they could not be read.
    pub streams: Result<Vec<Stream>, String>,
}

/// What one session has spent, and how far its transcripts have been read.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Meter {
    /// The session.
    pub bead: BeadId,
    /// Its agent config.
    pub template: AgentId,
    /// All that it has spent.
    pub total: Spend,
    /// Its conversations, oldest first.
    pub conversations: Vec<Metered>,
    /// The items that it has in progress. It is taken to be at work on the one that it began last.
    held: Vec<WorkId>,
    /// From when it was at work on which item, or on none, oldest first.
    stints: Vec<(Timestamp, Option<WorkId>)>,
}

/// One conversation of a [`Meter`].
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Metered {
    /// Where it is recorded.
    pub source: Source,
    /// How many charges of each stream have been counted.
    pub counted: BTreeMap<String, usize>,
    /// Whether it may have charges that the controller has yet to read.
    pub is_open: bool,
    /// Why the last reading failed, if it did.
    pub fault: Option<String>,
}

impl Meter {
    pub(crate) fn new(bead: &Bead) -> Self {
        let (total, conversations, held, stints) = Default::default();
        Self {
            bead: bead.id.clone(),
            template: bead.template.clone(),
            total,
            conversations,
            held,
            stints,
        }
    }

    /// Whether any of its conversations is open.
    pub fn is_open(&self) -> bool {
        self.conversations.iter().any(|conversation| conversation.is_open)
    }

    /// Why some of what it has spent may not be counted.
    pub fn fault(&self) -> Option<&str> {
        self.conversations.iter().find_map(|conversation| conversation.fault.as_deref())
    }

    pub(crate) fn conversation(&self, key: &str) -> Option<&Metered> {
        self.conversations.iter().find(|conversation| conversation.source.key == key)
    }

    /// The same, which is added if it is new.
    fn conversation_of(&mut self, source: &Source) -> &mut Metered {
        let known = self.conversations.iter().position(|it| it.source.key == source.key);
        let position = known.unwrap_or_else(|| {
            self.conversations.drain(..self.conversations.len().saturating_sub(KEPT_CONVERSATIONS));
            let (source, counted) = (source.clone(), BTreeMap::new());
            self.conversations.push(Metered { source, counted, is_open: false, fault: None });
            self.conversations.len() - 1
        });
        &mut self.conversations[position]
    }

    /// Notes that a run writes to `source`.
    pub(crate) fn open(&mut self, source: &Source) {
        let conversation = self.conversation_of(source);
        (conversation.source, conversation.is_open) = (source.clone(), true);
    }

    /// The same meter for another store, whose controller cannot read these files.
    pub(crate) fn closed(&self) -> Self {
        let mut meter = self.clone();
        meter.conversations.iter_mut().for_each(|conversation| conversation.is_open = false);
        meter
    }

    pub(crate) fn begin_stint(&mut self, item: &WorkId, now: Timestamp) {
        self.held.retain(|held| held != item);
        self.held.push(item.clone());
        self.note_item(now);
    }

    pub(crate) fn end_stint(&mut self, item: &WorkId, now: Timestamp) {
        self.held.retain(|held| held != item);
        self.note_item(now);
    }

    fn note_item(&mut self, now: Timestamp) {
        if self.stints.last().and_then(|(_, item)| item.as_ref()) != self.held.last() {
            self.stints.drain(..self.stints.len().saturating_sub(KEPT_STINTS));
            self.stints.push((now, self.held.last().cloned()));
        }
    }

    /// Takes in a reading, and gives the charges that are new, each with the item that it was for.
    pub(crate) fn count(&mut self, reading: &Reading) -> Vec<(Charge, Option<WorkId>)> {
        let conversation = self.conversation_of(&reading.source);
        conversation.is_open &= !reading.is_last;
        conversation.fault = reading.streams.as_ref().err().cloned();
        let mut new = Vec::new();
        for stream in reading.streams.iter().flatten() {
            let counted = conversation.counted.get(&stream.name).copied().unwrap_or(0);
            let known = counted.checked_sub(stream.skipped);
            let unseen = known.and_then(|known| stream.charges.get(known..)).unwrap_or_default();
            if !unseen.is_empty() {
                conversation.counted.insert(stream.name.clone(), counted + unseen.len());
                new.extend_from_slice(unseen);
            }
        }
        new.iter().for_each(|charge| self.total.add(&charge.spend));
        let item_at = |at| self.stints.iter().rfind(|(from, _)| *from <= at)?.1.clone();
        new.into_iter().map(|charge| (charge.clone(), item_at(charge.at))).collect()
    }
}

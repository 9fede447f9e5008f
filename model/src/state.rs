//! One state of a world. `Eq` and `Hash` are derived throughout, so no field is left out.

use std::collections::BTreeMap;

use gc_core::{
    client::Client,
    controller::{Controller, Reply},
    names::{AgentId, BeadId},
    runtime::{Condition, Effect, Observation, Report, Tag},
    time::Timestamp,
};

use crate::{
    clock::Due, history::History, interned::Interned, ledger::Ledger, runtimes::Runtimes,
    world::Budget,
};

/// Everything that exists at one instant.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct State {
    /// The store.
    pub store: Interned<Ledger>,
    /// The runtimes.
    pub runtimes: Interned<Runtimes>,
    /// What a `scale_check` would answer; `None` if it would fail.
    pub answer: Option<u32>,
    /// The controllers. The second seat is for a takeover.
    pub(crate) seats: [Option<Interned<Seat>>; 2],
    /// Effects that have not landed or not been heard of, sorted.
    pub(crate) calls: Vec<Call>,
    /// Commands under way, sorted.
    pub(crate) errands: Vec<Interned<Errand>>,
    pub(crate) boot: u8,
    /// The starts that were issued on the other host.
    pub(crate) started_away: Vec<Tag>,
    pub(crate) budget: Budget,
    /// The orders that have been given, as bits, where each may be given once.
    pub(crate) given: u16,
    /// What the properties remember.
    pub(crate) history: Interned<History>,
    /// The safety properties that the step to here broke, as bits. Such a state has no successor.
    pub(crate) broken: u64,
}

/// A controller, with the model's own record of what it was told.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Seat {
    pub(crate) controller: Controller,
    pub(crate) post: Post,
    /// The observation of the pass under way.
    pub(crate) observed: Option<Observation>,
    /// The idle timers that were due in that pass.
    pub(crate) idled: Due,
    /// The latest answer of each `scale_check`, if that gave one.
    pub(crate) answers: BTreeMap<AgentId, u32>,
}

/// How a controller came to run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Post {
    Started,
    Standby,
    /// It was started on the other host.
    Away,
}

/// An effect between its issue and its report.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Call {
    /// It has yet to land. Nobody hears of it if the controller in that seat has gone.
    Pending(Option<usize>, Interned<Effect>),
    Ended(usize, Interned<Report>),
}

/// One command under way.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Errand {
    /// Its position among the world's orders.
    pub(crate) order: usize,
    pub(crate) client: Client,
    /// For a close, the bead that its target stood for when it was given.
    pub(crate) aimed_at: Option<BeadId>,
}

impl State {
    /// Whether commands, edits and faults are over. Stale reads and effects in flight may remain.
    pub fn is_quiet(&self) -> bool {
        self.budget == Budget::default()
    }

    /// How many controllers run.
    pub fn controllers(&self) -> usize {
        self.seats.iter().flatten().count()
    }

    /// Takes the controller from `seat`. What it issued still lands.
    pub(crate) fn vacate(&mut self, seat: usize) {
        self.seats[seat] = None;
        self.calls.retain_mut(|call| match call {
            Call::Pending(owner, _) => {
                owner.take_if(|owner| *owner == seat);
                true
            }
            Call::Ended(owner, _) => *owner != seat,
        });
    }
}

impl Seat {
    /// Wakes the controller, and notes the answers that it hears.
    pub(crate) fn wake(&mut self, reports: Vec<Report>, now: Timestamp) {
        for report in &reports {
            if let Report::Checked(template, output) = report {
                match output.as_ref().ok().and_then(|output| output.trim().parse().ok()) {
                    Some(answer) => self.answers.insert(template.clone(), answer),
                    None => self.answers.remove(template),
                };
            }
        }
        self.controller.reply(Reply::Woken(reports, now));
    }

    /// Whether this pass saw the runtime alive and, if so, whether with a terminal attached.
    pub(crate) fn saw_alive(&self, tag: &Tag) -> Option<bool> {
        let Some(Observation::Listed(sightings)) = &self.observed else { return None };
        match sightings.iter().find(|sighting| sighting.tag == *tag)?.condition {
            Condition::Alive { attached, .. } => Some(attached),
            Condition::Starting | Condition::Exited(_) | Condition::Unknown => None,
        }
    }
}

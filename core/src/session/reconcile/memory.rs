//! What a controller knows that the store does not. Losing it is safe.

use alloc::{collections::BTreeMap, format, string::String};

use crate::{
    base::{
        limits::{DEFERRED_REMINDER_GAP, MAX_DEMAND, RETRY},
        names::{AgentId, WorkId},
        time::Timestamp,
    },
    session::{
        config::Fingerprint,
        records::{city::Answer, tag::Tag},
        runtime::{Delivery, Effect, Receipt, Report},
        store::Commit,
    },
};

/// The effects that one controller has issued, and what it has heard of them.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Memory {
    pub(super) host: Fingerprint,
    /// Whether a deferred nudge is offered again. A controller that exits once the city has settled
    /// must not do so, or a busy session could keep it from exiting.
    pub(crate) persistent: bool,
    pub(super) starts: BTreeMap<Tag, Call>,
    pub(super) stops: BTreeMap<Tag, StopCall>,
    pub(super) deliveries: BTreeMap<Receipt, TypeCall>,
    pub(super) checks: BTreeMap<AgentId, Check>,
    pub(super) reminders: BTreeMap<Tag, Reminder>,
    pub(super) refreshes: BTreeMap<Tag, Refresh>,
    /// The runtimes that have had a terminal attached, each with the time at which the terminal was
    /// first seen detached. That is `None` while it is attached.
    pub(super) attended: BTreeMap<Tag, Option<Timestamp>>,
    /// Since when each agent config has had demand that a shared cap leaves no room for.
    pub(super) unserved_since: BTreeMap<AgentId, Timestamp>,
    /// How many commits that mint a bead have been refused since a pass last had none to mint.
    lost_mints: u8,
    /// When the clock last jumped, or the machine woke.
    pub(super) jumped_at: Option<Timestamp>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Call {
    InFlight,
    Ended(Result<(), String>),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum TypeCall {
    InFlight,
    Ended(Delivery, Timestamp),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum StopCall {
    InFlight,
    Failed { error: String, retry_at: Timestamp },
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Check {
    /// What was last run.
    pub(super) command: Fingerprint,
    /// How much work was waiting then. When that changes, the answer may too.
    pub(super) queue: u32,
    /// When it last ended; `None` while it runs.
    pub(super) ended_at: Option<Timestamp>,
    pub(super) answer: Option<Answer>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Reminder {
    pub(super) item: WorkId,
    pub(super) first: Timestamp,
    pub(super) next: Timestamp,
}

/// The `session_live` commands that a runtime was last given.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Refresh {
    pub(super) commands: Fingerprint,
    pub(super) in_flight: bool,
}

impl Memory {
    /// The memory of a new controller. `host` identifies its store and the current boot of its
    /// machine.
    pub fn new(host: Fingerprint) -> Self {
        Self {
            host,
            persistent: true,
            starts: BTreeMap::new(),
            stops: BTreeMap::new(),
            deliveries: BTreeMap::new(),
            checks: BTreeMap::new(),
            reminders: BTreeMap::new(),
            refreshes: BTreeMap::new(),
            attended: BTreeMap::new(),
            unserved_since: BTreeMap::new(),
            lost_mints: 0,
            jumped_at: None,
        }
    }

    /// How many of the next IDs a pass leaves to commands. Every new record wants the next ID, so in
    /// a busy city a pass could lose that race each time. After two losses it keeps clear of them.
    pub(crate) fn spared_ids(&self) -> u64 {
        const MOST_DOUBLINGS: u8 = 12;
        if self.lost_mints < 2 { 0 } else { 2 << self.lost_mints.min(MOST_DOUBLINGS) }
    }

    pub(crate) fn note_plan(&mut self, commits: &[Commit]) {
        if !commits.iter().any(Commit::mints) {
            self.lost_mints = 0;
        }
    }

    pub(crate) fn note_refusal(&mut self, commit: &Commit) {
        self.lost_mints = self.lost_mints.saturating_add(commit.mints().into());
    }

    pub(crate) fn note_jump(&mut self, now: Timestamp) {
        self.jumped_at = Some(now);
    }

    pub(crate) fn issue(&mut self, effect: &Effect) {
        match effect {
            Effect::Start(launch) => drop(self.starts.insert(launch.tag.clone(), Call::InFlight)),
            Effect::Stop(stop) => drop(self.stops.insert(stop.tag.clone(), StopCall::InFlight)),
            Effect::Type(typing) => self
                .deliveries
                .extend(typing.receipt.clone().map(|receipt| (receipt, TypeCall::InFlight))),
            Effect::Check(_) | Effect::Refresh(_) => {}
        }
    }

    pub(crate) fn hear(&mut self, report: Report, now: Timestamp) {
        match report {
            Report::Started(tag, result) => drop(self.starts.insert(tag, Call::Ended(result))),
            Report::Typed(receipt, delivery) => {
                drop(self.deliveries.insert(receipt, TypeCall::Ended(delivery, now)))
            }
            Report::ReminderDeferred(tag) => {
                // The reminder never reached the session, so it is offered again soon, and the gaps
                // between reminders start over.
                if let Some(reminder) = self.reminders.get_mut(&tag) {
                    reminder.next = now.after(DEFERRED_REMINDER_GAP);
                    reminder.first = reminder.next;
                }
            }
            Report::Stopped(tag, Ok(())) => drop(self.stops.remove(&tag)),
            Report::Stopped(tag, Err(error)) => {
                drop(self.stops.insert(tag, StopCall::Failed { error, retry_at: now.after(RETRY) }))
            }
            Report::Refreshed(tag) => {
                if let Some(refresh) = self.refreshes.get_mut(&tag) {
                    refresh.in_flight = false;
                }
            }
            Report::Checked(template, output) => {
                if let Some(check) = self.checks.get_mut(&template) {
                    check.answer = Some(output.and_then(|output| parse_count(&output)));
                    check.ended_at = Some(now);
                }
            }
        }
    }

    pub(super) fn answer(&self, template: &AgentId) -> Option<u32> {
        self.checks.get(template)?.answer.as_ref()?.as_ref().ok().copied()
    }

    /// Whether a start, stop, delivery or refresh has yet to be heard of.
    pub(crate) fn is_acting(&self) -> bool {
        self.starts.values().any(|call| *call == Call::InFlight)
            || self.deliveries.values().any(|call| *call == TypeCall::InFlight)
            || self.stops.values().any(|call| *call == StopCall::InFlight)
            || self.refreshes.values().any(|refresh| refresh.in_flight)
    }

    /// Whether a `scale_check` has yet to give its first answer.
    pub(crate) fn is_asking(&self) -> bool {
        self.checks.values().any(|check| check.answer.is_none())
    }

    pub(crate) fn failed_stop(&self) -> Option<String> {
        self.stops.iter().find_map(|(tag, call)| match call {
            StopCall::Failed { error, .. } => {
                Some(format!("session {} could not be stopped: {error}", tag.bead))
            }
            StopCall::InFlight => None,
        })
    }
}

fn parse_count(output: &str) -> Answer {
    const SHOWN: usize = 60;
    let text = output.trim();
    text.parse().ok().filter(|count| *count <= MAX_DEMAND).ok_or_else(|| {
        let shown: String = text.chars().take(SHOWN).collect();
        format!("it printed {shown:?}, which is not a whole number from 0 to {MAX_DEMAND}")
    })
}

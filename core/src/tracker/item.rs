//! What the controller keeps of a work item: the attempts on it, and what it has cost. Most items
//! have no such record.

use alloc::{collections::BTreeSet, format, string::String, vec::Vec};

use serde::{Deserialize, Serialize};

use crate::{
    base::{
        limits::MAX_SETBACKS,
        names::{AgentId, BeadId, Token, WorkId},
        time::Timestamp,
    },
    session::{
        config::{Limit, Oversight, Period},
        records::{
            bead::Bead,
            tag::Tag,
            work::{Work, WorkStatus},
        },
    },
    usage::{Level, Spend},
};

/// How many of an item's attempts are remembered.
const KEPT_ATTEMPTS: usize = 50;

/// The record of one work item.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Item {
    /// The item.
    pub id: WorkId,
    /// The latest attempts that it has defeated, oldest first.
    pub attempts: Vec<Attempt>,
    /// How many there have been since it was last retried.
    pub counted: u32,
    /// What else has kept it from being finished since then.
    pub setbacks: Setbacks,
    /// Why it has been set aside, if it has.
    pub aside: Option<Aside>,
    /// Since when a requeue has left it with no owner and no route.
    pub unrouted_since: Option<Timestamp>,
    /// Whether it is finished.
    pub is_closed: bool,
    /// What has been spent on it.
    pub spent: Spend,
    /// The agent config whose session last spent something on it.
    pub spender: Option<AgentId>,
    /// Its own budget, which comes before those of the config.
    pub limit: Limit,
}

/// One run of an ephemeral that held an item, and did not finish it.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Attempt {
    /// The session.
    pub bead: BeadId,
    /// Its run.
    pub epoch: u32,
    /// When the attempt ended.
    pub at: Timestamp,
    /// How.
    pub defeat: Defeat,
}

spelled_enum! {
    /// How an attempt ended.
    #[non_exhaustive]
    pub enum Defeat {
        /// Its runtime ended by itself.
        Died = "died",
        /// It gave the item back, or said that it was done.
        GaveUp = "gave-up",
        /// It was stopped for making no progress.
        Stuck = "stuck",
        /// It closed the item, whose branch then had a conflict or failed the check.
        Rejected = "rejected",
    }
}

/// What keeps an item from being finished, and is no attempt: a session that should have done it
/// dies, or one passes it on whose agent config has done so before.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Setbacks {
    /// How many there have been.
    pub count: u32,
    /// The run that the last one came from.
    pub last: Option<Tag>,
    /// The agent configs whose sessions have passed it on.
    passed_by: BTreeSet<AgentId>,
}

impl Setbacks {
    /// Whether there have been enough to tell a person.
    pub fn are_many(&self) -> bool {
        self.count >= MAX_SETBACKS
    }

    pub(crate) fn note_death(&mut self, bead: &Bead) {
        if self.last != Some(bead.tag()) {
            self.add(bead);
        }
    }

    pub(crate) fn note_handoff(&mut self, bead: &Bead) {
        if !self.passed_by.insert(bead.template.clone()) {
            self.add(bead);
        }
    }

    fn add(&mut self, bead: &Bead) {
        (self.count, self.last) = (self.count.saturating_add(1), Some(bead.tag()));
    }
}

/// An item that has been taken out of everyone's way, and where it was.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Aside {
    /// Why.
    pub ground: Ground,
    /// Since when.
    pub since: Timestamp,
    /// Its route, or else the agent config of the ephemeral that held it.
    pub route: Option<AgentId>,
    /// Its owner.
    pub owner: Option<Token>,
}

spelled_enum! {
    /// Why an item is set aside.
    #[non_exhaustive]
    pub enum Ground {
        /// It has defeated `max_attempts` attempts.
        Attempts = "attempts",
        /// Its budget is spent.
        Budget = "budget",
    }
}

impl Item {
    /// The record of an item to which nothing has happened.
    pub fn new(id: WorkId) -> Self {
        Self {
            id,
            attempts: Vec::new(),
            counted: 0,
            setbacks: Setbacks::default(),
            aside: None,
            unrouted_since: None,
            is_closed: false,
            spent: Spend::default(),
            spender: None,
            limit: Limit::default(),
        }
    }

    /// Whether this defeat of the present run of `bead` has been counted.
    pub(crate) fn has_counted(&self, bead: &Bead, defeat: Defeat) -> bool {
        let last = self.attempts.last();
        last.is_some_and(|it| (&it.bead, it.epoch, it.defeat) == (&bead.id, bead.epoch, defeat))
    }

    /// Counts an attempt of `bead`, and says whether that was the last that the item gets.
    pub(crate) fn count(
        &mut self,
        bead: &Bead,
        defeat: Defeat,
        oversight: &Oversight,
        now: Timestamp,
    ) -> bool {
        self.attempts.drain(..self.attempts.len().saturating_sub(KEPT_ATTEMPTS - 1));
        self.attempts.push(Attempt { bead: bead.id.clone(), epoch: bead.epoch, at: now, defeat });
        self.counted = self.counted.saturating_add(1);
        let most = oversight.limits_of(&bead.template).max_attempts;
        most != 0 && self.counted >= most
    }

    /// Sets `work` aside, and gives it as it is then. `fallback` serves if it has no route.
    pub(crate) fn set_aside(
        &mut self,
        work: &Work,
        fallback: Option<AgentId>,
        ground: Ground,
        now: Timestamp,
    ) -> Work {
        let (route, owner) = (work.routed_to.clone().or(fallback), work.assignee.clone());
        self.aside = Some(Aside { ground, since: now, route, owner });
        self.unrouted_since = None;
        Work { assignee: None, routed_to: None, status: WorkStatus::Open, ..work.clone() }
    }

    /// What may be spent on it.
    pub fn limit_under(&self, oversight: &Oversight) -> Limit {
        let budgets = oversight.budgets.iter().filter(|budget| {
            budget.period == Period::Item
                && self.spender.as_ref().is_some_and(|spender| budget.scope.holds(spender))
        });
        let usd = budgets.clone().filter_map(|budget| budget.limit.usd).min();
        self.limit.or(Limit::new(usd, budgets.filter_map(|budget| budget.limit.tokens).min()))
    }

    /// How near it is to that.
    pub fn level(&self, oversight: &Oversight) -> Level {
        self.limit_under(oversight).level(&self.spent.cost(&oversight.prices))
    }

    /// How much of that it has used, in words.
    pub(crate) fn share_in_words(&self, oversight: &Oversight) -> String {
        self.limit_under(oversight).share_in_words(&self.spent.cost(&oversight.prices))
    }

    /// Its attempts since the last retry, in words.
    pub(crate) fn attempts_in_words(&self) -> String {
        let last = self
            .attempts
            .last()
            .map(|it| format!("; in the last, {} {}", it.bead, it.defeat.in_words()));
        let ending = if self.counted == 1 { "" } else { "s" };
        format!("it has defeated {} attempt{ending}{}", self.counted, last.unwrap_or_default())
    }
}

impl Defeat {
    /// What the session did, such as `gave up`.
    pub fn in_words(self) -> &'static str {
        match self {
            Self::Died => "died",
            Self::GaveUp => "gave up",
            Self::Stuck => "was stuck",
            Self::Rejected => "failed to land it",
        }
    }
}

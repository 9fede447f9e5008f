//! The part of a config that the controllers above the session model act on.

use alloc::{collections::BTreeMap, string::String, vec::Vec};
use core::{fmt, time::Duration};

use serde::{Deserialize, Serialize};

use super::{RigPolicy, Scope};
use crate::base::{
    limits::{FIRST_REMINDER_GAP, STUCK_AFTER},
    names::{AgentId, RigName},
    time::{BadDuration, parse_duration},
};

/// How a city looks after its agents. No change to this is drift.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Oversight {
    /// The longest that a stop waits for the end of a turn.
    pub drift_drain_timeout: Duration,
    /// How long an owner may rest before it is first reminded of its item.
    pub reminder_gap: Duration,
    /// The first wait before a provider that has failed is probed.
    pub probe_gap: Duration,
    /// The shell command that is told of each new entry on the attention list.
    pub notify_command: Option<String>,
    /// Whether the desktop is told too.
    pub notifies_desktop: bool,
    /// The budgets.
    pub budgets: Vec<Budget>,
    /// The prices, each under the beginning of the names of the models that it is for.
    pub prices: BTreeMap<String, Price>,
    /// The limits of each agent config that sets any.
    pub run_limits: BTreeMap<AgentId, RunLimits>,
    /// The policy of each rig that sets any.
    pub rigs: BTreeMap<RigName, RigPolicy>,
}

impl Default for Oversight {
    fn default() -> Self {
        Self {
            drift_drain_timeout: Duration::from_secs(10 * 60),
            reminder_gap: FIRST_REMINDER_GAP,
            probe_gap: Duration::from_secs(30),
            notify_command: None,
            notifies_desktop: false,
            budgets: Vec::new(),
            prices: BTreeMap::new(),
            run_limits: BTreeMap::new(),
            rigs: BTreeMap::new(),
        }
    }
}

impl Oversight {
    pub(super) fn is_default(&self) -> bool {
        *self == Self::default()
    }

    /// The policy of this rig.
    pub fn policy_of(&self, rig: &RigName) -> RigPolicy {
        self.rigs.get(rig).cloned().unwrap_or_default()
    }

    /// The limits of this agent config.
    pub fn limits_of(&self, template: &AgentId) -> RunLimits {
        self.run_limits.get(template).copied().unwrap_or_default()
    }
}

/// What bounds the runs of one agent config.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct RunLimits {
    /// After this many attempts on an item, that is set aside. Zero is never.
    pub max_attempts: u32,
    /// The age at which a run is restarted.
    pub max_session_age: Option<Duration>,
    /// How long a turn may make no progress before it is stuck.
    pub stuck_after: Option<Duration>,
}

impl Default for RunLimits {
    fn default() -> Self {
        Self { max_attempts: 5, max_session_age: None, stuck_after: Some(STUCK_AFTER) }
    }
}

/// An amount of US dollars, in millionths.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
#[serde(transparent)]
pub struct Money(pub u64);

impl Money {
    const DOLLAR: f64 = 1e6;

    /// This many dollars, unless that is negative, endless or no number.
    pub fn from_dollars(dollars: f64) -> Option<Self> {
        (dollars >= 0.0 && dollars.is_finite())
            .then_some(Self((dollars * Self::DOLLAR + 0.5) as u64))
    }

    /// This amount in dollars.
    pub fn dollars(self) -> f64 {
        self.0 as f64 / Self::DOLLAR
    }
}

impl fmt::Display for Money {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // Something that has cost money never reads as $0.00.
        let digits = match self.0 {
            1..100 => 6,
            100..100_000 => 4,
            _ => 2,
        };
        write!(f, "${:.digits$}", self.dollars())
    }
}

/// What a million tokens of one model cost.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Price {
    /// Those that it is sent.
    pub input: Option<Money>,
    /// Those that it writes.
    pub output: Option<Money>,
    /// Those that come from the provider's cache.
    pub cache_read: Option<Money>,
    /// Those that go into it.
    pub cache_write: Option<Money>,
}

/// The most that may be spent. Whichever part is reached first ends the spending.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Limit {
    /// In money.
    pub usd: Option<Money>,
    /// In tokens of all kinds together.
    pub tokens: Option<u64>,
}

impl Limit {
    /// A limit with these parts.
    pub fn new(usd: Option<Money>, tokens: Option<u64>) -> Self {
        Self { usd, tokens }
    }

    /// This limit, with the parts that it lacks taken from `other`.
    #[must_use]
    pub fn or(self, other: Self) -> Self {
        Self { usd: self.usd.or(other.usd), tokens: self.tokens.or(other.tokens) }
    }
}

/// A limit on what the sessions of one scope spend in each period.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Budget {
    /// Whose spending counts.
    pub scope: Scope,
    /// When the count begins anew.
    pub period: Period,
    /// How far it may go.
    pub limit: Limit,
}

impl Budget {
    /// A budget with these fields.
    pub fn new(scope: Scope, period: Period, limit: Limit) -> Self {
        Self { scope, period, limit }
    }
}

/// The stretches over which spending is added up. They are those of UTC.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Period {
    /// Stretches of this length, one of which began on a Monday at midnight.
    Every(Duration),
    /// The months of the calendar.
    Month,
    /// The whole life of the city.
    Total,
    /// The life of each work item.
    Item,
}

impl Period {
    /// The periods that have a name.
    pub const NAMED: [(&str, Self); 6] = [
        ("hour", Self::Every(Duration::from_secs(60 * 60))),
        ("day", Self::Every(Duration::from_secs(24 * 60 * 60))),
        ("week", Self::Every(Duration::from_secs(7 * 24 * 60 * 60))),
        ("month", Self::Month),
        ("total", Self::Total),
        ("item", Self::Item),
    ];

    /// The period of this name, or of this length.
    pub fn parse(text: &str) -> Result<Self, BadDuration> {
        match Self::NAMED.iter().find(|(name, _)| *name == text) {
            Some((_, period)) => Ok(*period),
            None => parse_duration(text).map(Self::Every),
        }
    }
}

impl fmt::Display for Period {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (Self::NAMED.iter().find(|(_, period)| period == self), self) {
            (Some((name, _)), _) => f.write_str(name),
            (None, Self::Every(length)) => match length.as_secs() {
                seconds if seconds % 3600 == 0 => write!(f, "{}h", seconds / 3600),
                seconds if seconds % 60 == 0 => write!(f, "{}m", seconds / 60),
                _ => write!(f, "{}s", length.as_secs_f64()),
            },
            (None, other) => write!(f, "{other:?}"),
        }
    }
}

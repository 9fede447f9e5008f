//! Orders: what a city does by itself when a time, an event or a condition comes.

use alloc::{collections::BTreeMap, string::String};
use core::{fmt, time::Duration};

use serde::{Deserialize, Serialize};

use crate::base::names::RigName;

/// One order, for the city or for one rig.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct OrderSpec {
    /// When it fires.
    pub occasion: Occasion,
    /// What it then does.
    pub task: Task,
    /// The rig that it is for.
    pub rig: Option<RigName>,
    /// What it is for.
    pub description: String,
    /// How long its command may take.
    pub timeout: Duration,
    /// The variables that its commands get besides ours.
    pub env: BTreeMap<String, String>,
    /// Its file: absolute, or relative to the city. The directory above that one's is its pack.
    pub file: String,
    /// The name of that pack.
    pub pack: String,
}

impl OrderSpec {
    /// An order of the city itself, with every default.
    pub fn new(occasion: Occasion, task: Task) -> Self {
        let (description, env, file, pack) = Default::default();
        let timeout = Duration::from_secs(300);
        Self { occasion, task, rig: None, description, timeout, env, file, pack }
    }
}

/// What makes an order fire.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Occasion {
    /// At once, and then each time that this has passed since its last run began.
    Cooldown(Duration),
    /// At the times of this cron schedule, in this zone or else the controller's.
    Cron(String, Option<String>),
    /// When this shell command exits 0 within this time.
    Condition(String, Duration),
    /// When there has been an event of this type.
    Event(String),
    /// Only when an operator says so.
    Manual,
}

/// What an order does.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Task {
    /// It runs this shell command.
    Command(String),
    /// It starts this formula, and routes that to this agent config.
    Formula(String, Option<String>),
}

impl fmt::Display for Occasion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Cooldown(interval) => write!(f, "every {}", super::Period::Every(*interval)),
            Self::Cron(schedule, None) => write!(f, "cron {schedule}"),
            Self::Cron(schedule, Some(zone)) => write!(f, "cron {schedule} in {zone}"),
            Self::Condition(check, _) => write!(f, "when {check}"),
            Self::Event(kind) => write!(f, "on {kind}"),
            Self::Manual => f.write_str("manual"),
        }
    }
}

impl fmt::Display for Task {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Command(command) => f.write_str(command),
            Self::Formula(name, None) => write!(f, "formula {name}"),
            Self::Formula(name, Some(pool)) => write!(f, "formula {name} for {pool}"),
        }
    }
}

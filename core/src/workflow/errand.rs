//! What the controller has done or found out for orders and checks.

use alloc::{boxed::Box, collections::BTreeMap, string::String, sync::Arc};
use core::time::Duration;

use serde::{Deserialize, Serialize};

use super::Blueprint;
use crate::{
    base::{
        names::{RigName, Token},
        time::Timestamp,
    },
    session::config::OrderSpec,
};

/// What an errand is for. At most one is under way for each subject and purpose.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Ticket {
    /// The order or the step.
    pub subject: Token,
    /// Whether it is the order's task, and not the question whether its occasion has come.
    pub is_task: bool,
}

impl Ticket {
    /// The ticket for the task of this order.
    pub fn of_task(order: Token) -> Self {
        Self { subject: order, is_task: true }
    }
}

/// One thing to do outside the store.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Errand {
    /// Run this. The answer is [`Answer::Passed`] or [`Answer::Failed`].
    Run(Box<Script>),
    /// Find the first time of this cron schedule, in this zone, after this one.
    NextTime(String, Option<String>, Timestamp),
    /// Look whether the journal has an event of this type after this number.
    News(String, Option<i64>),
    /// Read this formula, as this rig has it.
    Read(String, Option<RigName>),
}

/// A command of an order, or the check of a step.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Script {
    /// A shell command if it is an order's, and else the path of a script.
    pub text: String,
    /// That order, with its name.
    pub order: Option<(Token, OrderSpec)>,
    /// The rig in whose directory it runs.
    pub rig: Option<RigName>,
    /// What it is told.
    pub env: BTreeMap<String, String>,
    /// How long it may take.
    pub limit: Duration,
}

/// How an [`Errand`] has ended.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Answer {
    /// The script has exited 0.
    Passed,
    /// It has not, and says this.
    Failed(String),
    /// The errand could not be done, for this reason.
    Undone(String),
    /// The schedule's next time, if it has one.
    Time(Option<Timestamp>),
    /// The number of the last event that was looked at, and whether one of the type was among them.
    News(i64, bool),
    /// The formula.
    Blueprint(Arc<Blueprint>),
}

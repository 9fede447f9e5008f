//! What is stored of one order: which occasions it has had, and how its runs have gone.

use alloc::{string::String, vec::Vec};
use core::{fmt, time::Duration};

use serde::{Deserialize, Serialize};

use crate::{
    base::{
        limits::{
            FIRST_ORDER_BACKOFF, KEPT_ORDER_RUNS, LONGEST_ORDER_BACKOFF, REPEATED_ORDER_FAILURES,
        },
        names::{Token, WorkId},
        time::Timestamp,
    },
    session::config::Occasion,
};

/// A clock that has gone back by less than this only delays an order, and nobody is told.
const SMALL_SETBACK: Duration = Duration::from_secs(24 * 60 * 60);

/// A controller that stops its city ends its commands too, and that takes less than this.
const WINDING_UP: Duration = Duration::from_secs(10);

/// The record of one order. A run is stored here before it begins, so its occasion is never had again.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Schedule {
    /// The order's qualified name.
    pub order: Token,
    /// The trigger that `through` and `cursor` are about.
    pub watched: Option<Occasion>,
    /// Every occasion up to this time has been had.
    pub through: Option<Timestamp>,
    /// So has every event up to this number.
    pub cursor: Option<i64>,
    /// Whether an operator has asked for a run.
    pub is_asked: bool,
    /// How many runs have begun.
    pub count: u32,
    /// How many of the latest have failed in a row.
    pub failures: u32,
    /// Where the latest stands.
    pub phase: Phase,
    /// The latest runs, oldest first.
    pub runs: Vec<Run>,
}

/// Where an order's latest run stands.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Phase {
    /// It is over.
    Idle,
    /// The controller that has this fence runs its command, for at most this long.
    Running(u64, Duration),
    /// That controller has ended. The command may still run, so the next waits this long.
    Lost(Duration),
    /// Its workflow, which has this root, is unfinished.
    Working(WorkId),
}

/// One run of an order.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Run {
    /// When it began.
    pub began: Timestamp,
    /// Whether an operator asked for it.
    pub was_asked: bool,
    /// The root of its workflow.
    pub root: Option<WorkId>,
    /// When it ended, and how.
    pub end: Option<(Timestamp, Ending)>,
}

/// How a run has ended.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Ending {
    /// Well.
    Passed,
    /// Not, for this reason.
    Failed(String),
    /// Its controller ended under it, so how far it came is not known.
    Interrupted,
    /// The city was stopped under it, or its workflow was called off.
    Stopped,
}

impl fmt::Display for Ending {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Passed => f.write_str("passed"),
            Self::Failed(why) => write!(f, "failed: {why}"),
            Self::Interrupted => f.write_str("interrupted by the end of its controller"),
            Self::Stopped => f.write_str("stopped"),
        }
    }
}

impl Schedule {
    /// The record of an order that has never run.
    pub fn new(order: Token) -> Self {
        let (watched, through, cursor, is_asked, count, failures, runs) = Default::default();
        Self {
            order,
            watched,
            through,
            cursor,
            is_asked,
            count,
            failures,
            phase: Phase::Idle,
            runs,
        }
    }

    /// When the latest run ended, and how.
    pub fn last_end(&self) -> Option<&(Timestamp, Ending)> {
        self.runs.last()?.end.as_ref()
    }

    /// When its wait after repeated failures began, and how long that is.
    pub fn backoff(&self) -> Option<(Timestamp, Duration)> {
        let doublings = self.failures.checked_sub(REPEATED_ORDER_FAILURES)?.min(16);
        let wait = FIRST_ORDER_BACKOFF.saturating_mul(1 << doublings).min(LONGEST_ORDER_BACKOFF);
        Some((self.last_end()?.0, wait))
    }

    /// When an order with this trigger fires next, if it goes by the clock and no run is under way.
    /// `next_after` gives the first time of its cron schedule after another.
    pub fn next_time(
        &self,
        occasion: &Occasion,
        now: Timestamp,
        next_after: impl FnOnce(&str, Option<&str>, Timestamp) -> Option<Timestamp>,
    ) -> Option<Timestamp> {
        let time = match occasion {
            _ if self.is_asked => return Some(now),
            Occasion::Cooldown(interval) => {
                self.through.filter(|_| self.count > 0).map_or(now, |it| it.after(*interval))
            }
            Occasion::Cron(schedule, zone) => {
                let last = self.through.filter(|_| self.watched.as_ref() == Some(occasion));
                next_after(schedule, zone.as_deref(), last.unwrap_or(now))?
            }
            _ => return None,
        };
        Some(self.backoff().map_or(time, |(since, wait)| time.max(since.after(wait))).max(now))
    }

    /// Whether it has had occasions that are far in the future now, and so waits for long.
    pub(crate) fn is_ahead_of(&self, now: Timestamp) -> bool {
        self.through.is_some_and(|through| through > now.after(SMALL_SETBACK))
    }

    /// Begins a run. One that an operator has asked for uses up no time of a cron schedule.
    pub(crate) fn begin(&mut self, phase: Phase, is_occasion: bool, now: Timestamp) {
        let is_cron = matches!(self.watched, Some(Occasion::Cron(..)));
        if !is_cron || self.is_ahead_of(now) {
            self.through = Some(now);
        } else if is_occasion {
            self.through = self.through.max(Some(now));
        }
        let root = if let Phase::Working(root) = &phase { Some(root.clone()) } else { None };
        self.runs.drain(..self.runs.len().saturating_sub(KEPT_ORDER_RUNS - 1));
        self.runs.push(Run { began: now, was_asked: self.is_asked, root, end: None });
        (self.phase, self.is_asked, self.count) = (phase, false, self.count.wrapping_add(1));
    }

    /// Ends the latest run. A command that nobody has seen end may still be running.
    pub(crate) fn end(&mut self, ending: Ending, now: Timestamp) {
        self.phase = match (&self.phase, &ending) {
            (Phase::Running(_, limit), Ending::Interrupted) => Phase::Lost(*limit),
            (Phase::Running(_, limit), Ending::Stopped) => Phase::Lost(WINDING_UP.min(*limit)),
            _ => Phase::Idle,
        };
        match ending {
            Ending::Passed => self.failures = 0,
            Ending::Failed(_) => self.failures = self.failures.saturating_add(1),
            Ending::Interrupted | Ending::Stopped => {}
        }
        if let Some(run) = self.runs.last_mut() {
            run.end = Some((now, ending));
        }
    }
}

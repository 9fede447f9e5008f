//! The deadlines of the controllers above the session model. Like its timers they have names, so
//! that a model checker can replace the clock by "this one passes".

use core::time::Duration;

use serde::{Deserialize, Serialize};

use crate::base::{
    names::Token,
    time::{Clock, Timestamp},
};

spelled_enum! {
    /// What a [`Deadline`] measures.
    #[non_exhaustive]
    pub enum DeadlineKind {
        /// A stage of a start has had its time.
        Stage = "stage",
        /// A program whose screen cannot tell has had its time to get ready.
        Ready = "ready",
        /// A key or a paste has had its time to change the screen.
        Input = "input",
        /// A screen has had its time to come to rest.
        Steadiness = "steadiness",
        /// An answer has had its time to be entered.
        Answer = "answer",
        /// A message has had its time to show in the transcript.
        Receipt = "receipt",
        /// A person has left the keyboard alone for long enough.
        Person = "person",
        /// A turn has made no progress for too long.
        Stuck = "stuck",
        /// A message has been held up for long enough to tell a person.
        Hindrance = "hindrance",
        /// An order that failed may be given again.
        Retry = "retry",
        /// An agent has retried a refused request for long enough to call it an outage.
        Refusal = "refusal",
        /// An agent has rested for long enough to be reminded of its item, or reported.
        Reminder = "reminder",
        /// An agent has had its time to heed the interrupt key.
        Interrupt = "interrupt",
        /// A stop has waited long enough for the end of a turn.
        Drain = "drain",
        /// A stop has waited long enough for a first look.
        LastLook = "last-look",
        /// A run has reached its `max_session_age`.
        Age = "age",
        /// An outage goes on to its next stage.
        Outage = "outage",
        /// The usage of a turn may be read again.
        Meter = "meter",
        /// The attention list may be searched for news again.
        Survey = "survey",
        /// An entry has been off the attention list for long enough to be forgotten.
        Linger = "linger",
        /// A notice that failed may be given again.
        Notice = "notice",
        /// A job of `git` that was blocked may be given again.
        Git = "git",
        /// The time that an item is deferred until has come.
        Deferral = "deferral",
        /// An order's time has come, or its wait is over.
        Order = "order",
        /// An errand may be repeated.
        Errand = "errand",
    }
}

/// A time with a name.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Deadline {
    /// What it measures.
    pub kind: DeadlineKind,
    /// The record that it belongs to.
    pub subject: Token,
    /// When it passes.
    pub at: Timestamp,
}

/// A [`Clock`] that also knows of [`Deadline`]s.
pub trait DeadlineClock: Clock {
    /// Whether `deadline` has passed.
    fn has_passed(&self, deadline: &Deadline) -> bool;
}

impl DeadlineClock for Timestamp {
    fn has_passed(&self, deadline: &Deadline) -> bool {
        deadline.at <= *self
    }
}

/// Asks a clock about deadlines, and keeps the earliest that has yet to pass.
pub(crate) struct Alarm<'a> {
    pub(crate) clock: &'a dyn DeadlineClock,
    pub(crate) next: Option<Timestamp>,
}

impl<'a> Alarm<'a> {
    pub(crate) fn new(clock: &'a dyn DeadlineClock) -> Self {
        Self { clock, next: None }
    }

    pub(crate) fn now(&self) -> Timestamp {
        self.clock.now()
    }

    /// Whether `period` has gone by since `began`. If the clock has gone back, it has.
    pub(crate) fn has_passed(
        &mut self,
        kind: DeadlineKind,
        subject: Token,
        began: Timestamp,
        period: Duration,
    ) -> bool {
        let at = began.after(period).within(period, self.now());
        self.has_come(kind, subject, at)
    }

    /// Whether a time of the calendar has come. If the clock goes back, it is waited for again.
    pub(crate) fn has_come(&mut self, kind: DeadlineKind, subject: Token, at: Timestamp) -> bool {
        let has_passed = self.clock.has_passed(&Deadline { kind, subject, at });
        if !has_passed {
            self.wake_by(at);
        }
        has_passed
    }

    pub(crate) fn wake_by(&mut self, at: Timestamp) {
        self.next = Some(self.next.map_or(at, |earlier| earlier.min(at)));
    }
}

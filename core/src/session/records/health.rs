//! Failures in a row, and the waits that they earn. Beads and agent configs each keep such a count.

use alloc::vec::Vec;

use serde::{Deserialize, Serialize};

use crate::{
    base::{
        limits::{FIRST_BACKOFF, QUARANTINE},
        names::Token,
        time::{Clock, Timer, TimerKind, Timestamp},
    },
    session::config::Settings,
};

/// How the recent starts of a bead, or of an agent config's ephemerals, went.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
pub struct Health {
    /// When each of its failed starts in a row failed, as far back as `restart_window`.
    pub failed_at: Vec<Timestamp>,
    /// A wait before the next start.
    pub pause: Option<Pause>,
    /// Whether the bead was given work since its last start, which spares it the next rest.
    pub new_work: bool,
}

/// A wait before the next start.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Pause {
    /// What earned it.
    pub kind: PauseKind,
    /// When it ends.
    pub until: Timestamp,
}

spelled_enum! {
    /// What earned a [`Pause`].
    pub enum PauseKind {
        /// A failed start that was not the first.
        Backoff = "backoff",
        /// A run that ended of its own accord without finishing anything.
        Rest = "rest",
        /// Too many failed starts. This one is a hard blocker.
        Quarantine = "quarantine",
    }
}

impl Health {
    /// Whether starts are blocked by quarantine.
    pub fn is_quarantined(&self) -> bool {
        self.pause.is_some_and(|pause| pause.kind == PauseKind::Quarantine)
    }

    /// Its failed starts in a row.
    pub fn failures(&self) -> u32 {
        u32::try_from(self.failed_at.len()).unwrap_or(u32::MAX)
    }

    pub(crate) fn fail(&mut self, subject: &Token, settings: &Settings, clock: &dyn Clock) {
        let now = clock.now();
        self.failed_at.retain(|failed| {
            let at = failed.after(settings.restart_window);
            !clock.is_due(&Timer { kind: TimerKind::FailureWindow, subject: subject.clone(), at })
        });
        self.failed_at.push(now);
        if settings.max_restarts != 0 && self.failures() >= settings.max_restarts {
            self.pause = Some(Pause { kind: PauseKind::Quarantine, until: now.after(QUARANTINE) });
        } else if let Some(doublings) = self.failures().checked_sub(2) {
            let wait = FIRST_BACKOFF.saturating_mul(2u32.saturating_pow(doublings)).min(QUARANTINE);
            self.pause = Some(Pause { kind: PauseKind::Backoff, until: now.after(wait) });
        }
    }

    /// Forgets the failures, and ends any backoff or quarantine. A rest is not caused by failures,
    /// so it stays.
    pub(crate) fn succeed(&mut self) {
        self.failed_at.clear();
        if !self.is_resting() {
            self.pause = None;
        }
    }

    pub(crate) fn rest(&mut self, until: Timestamp) {
        if !self.new_work
            && !self.is_quarantined()
            && self.pause.is_none_or(|pause| pause.until < until)
        {
            self.pause = Some(Pause { kind: PauseKind::Rest, until });
        }
    }

    pub(crate) fn note_new_work(&mut self) {
        self.new_work = true;
        self.end_rest();
    }

    pub(crate) fn end_rest(&mut self) {
        if self.is_resting() {
            self.pause = None;
        }
    }

    fn is_resting(&self) -> bool {
        self.pause.is_some_and(|pause| pause.kind == PauseKind::Rest)
    }

    /// Ends the pause because its time is over. After a full quarantine the failures are forgotten
    /// too, so that `max_restarts` attempts are allowed again.
    pub(crate) fn end_pause(&mut self) {
        if self.is_quarantined() {
            self.succeed();
        }
        self.pause = None;
    }
}

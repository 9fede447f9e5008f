//! Failures in a row, and the waits that they earn. Beads and configs each keep such a count.

use serde::{Deserialize, Serialize};

use crate::{
    config::Settings,
    limits::{FIRST_BACKOFF, QUARANTINE},
    names::Token,
    time::{Clock, Timer, TimerKind, Timestamp},
};

/// How the recent starts of a bead, or of a config's ephemerals, went.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
pub struct Health {
    /// Failed starts in a row.
    pub failures: u32,
    /// When the first of them failed.
    pub failing_since: Timestamp,
    /// A wait before the next start.
    pub pause: Option<Pause>,
    /// Whether work has arrived since the last start, which spares the next rest.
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

    pub(crate) fn fail(&mut self, subject: Token, settings: &Settings, clock: &dyn Clock) {
        let (now, at) = (clock.now(), self.failing_since.after(settings.restart_window));
        if self.failures == 0
            || clock.is_due(&Timer { kind: TimerKind::FailureWindow, subject, at })
        {
            self.failures = 0;
            self.failing_since = now;
        }
        self.failures = self.failures.saturating_add(1);
        if settings.max_restarts != 0 && self.failures >= settings.max_restarts {
            self.pause = Some(Pause { kind: PauseKind::Quarantine, until: now.after(QUARANTINE) });
        } else if let Some(doublings) = self.failures.checked_sub(2) {
            let wait = FIRST_BACKOFF.saturating_mul(2u32.saturating_pow(doublings)).min(QUARANTINE);
            self.pause = Some(Pause { kind: PauseKind::Backoff, until: now.after(wait) });
        }
    }

    pub(crate) fn succeed(&mut self) {
        *self = Self { new_work: self.new_work, ..Self::default() };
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
        self.pause.take_if(|pause| pause.kind == PauseKind::Rest);
    }

    /// A quarantine that has been sat out earns a full set of attempts.
    pub(crate) fn end_pause(&mut self) {
        if self.is_quarantined() {
            self.succeed();
        }
        self.pause = None;
    }
}

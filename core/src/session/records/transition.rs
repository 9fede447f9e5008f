//! Every change to a bead's state, its run and its marks. Nothing else in this crate assigns those
//! fields, and a test says so.
//!
//! Each function here keeps three invariants:
//!
//! 1. A bead has a run exactly while it is `creating` or `active`. A run ends only when its runtime
//!    is known to be gone, or its start has been given up.
//! 2. An epoch is never used twice, so a runtime whose run has ended can never count again.
//! 3. Some changes are for good. A closed bead stays closed, a closing bead ends in nothing else, an
//!    ineligible bead never becomes eligible, and a stopping mark stays until its run ends.
//!
//! A change that needs a certain phase is a method of that [`Phase`]'s view, and returns the bead as
//! it is afterwards. A mark can be set in any phase, and is a method of [`Bead`].

use super::{
    backing::Backing,
    bead::{Bead, Run, State, StopReason, Wave},
};
use crate::{
    base::time::Timestamp,
    session::config::{Fingerprint, Template, WakeMode},
};

/// Where a bead is in its life.
#[derive(Clone, Copy)]
pub(crate) enum Phase<'a> {
    Inactive(Inactive<'a>),
    Running(Running<'a>),
    Closed,
}

/// An open bead that has no run.
#[derive(Clone, Copy)]
pub(crate) struct Inactive<'a> {
    bead: &'a Bead,
}

/// A bead that is `creating` or `active`, together with its run.
#[derive(Clone, Copy)]
pub(crate) struct Running<'a> {
    bead: &'a Bead,
    run: &'a Run,
}

/// What a new run begins with. Only the gate's permit makes one, and a test says so.
pub(crate) struct Attempt<'a> {
    pub(crate) template: &'a Template,
    pub(crate) started_at: Timestamp,
    pub(crate) lease: Timestamp,
    pub(crate) host: Fingerprint,
    pub(crate) wave: Option<Wave>,
}

/// The state and the marks that an imported bead had where it came from.
pub(crate) struct Restored {
    pub(crate) state: State,
    pub(crate) is_eligible: bool,
    pub(crate) is_closing: bool,
    pub(crate) is_held: bool,
    pub(crate) is_pinned: bool,
    pub(crate) is_woken: bool,
}

impl Inactive<'_> {
    /// Begins a run, which makes the bead `creating`.
    pub(crate) fn start(self, attempt: &Attempt<'_>) -> Bead {
        begin_run(self.bead, attempt, None)
    }

    /// Moves the bead to the state that its marks and its backing call for, unless it is there.
    pub(crate) fn settle(self, backing: &Backing<'_>, now: Timestamp) -> Option<Bead> {
        let state = state_without_run(self.bead, backing, self.bead.state);
        if state == self.bead.state {
            return None;
        }
        let mut bead = self.bead.clone();
        bead.deactivate(state, now);
        Some(bead)
    }

    /// Retires a bead that nothing needs.
    pub(crate) fn drain(self, now: Timestamp) -> Bead {
        let mut bead = self.bead.clone();
        bead.deactivate(State::Drained, now);
        bead
    }
}

impl<'a> Running<'a> {
    pub(crate) fn bead(self) -> &'a Bead {
        self.bead
    }

    pub(crate) fn run(self) -> &'a Run {
        self.run
    }

    /// Whether its runtime has yet to be seen alive.
    pub(crate) fn is_creating(self) -> bool {
        self.bead.state == State::Creating
    }

    /// Its runtime was seen alive, which makes it `active` and serves any wake that is pending.
    pub(crate) fn confirm_alive(self, now: Timestamp) -> Bead {
        let woken_at = if self.bead.wake_pending { Some(now) } else { self.run.woken_at };
        Bead {
            state: State::Active,
            wake_pending: false,
            conversation: self.bead.conversation.or(Some(self.bead.epoch)),
            ..self.with_run(Run { woken_at, ..self.run.clone() })
        }
    }

    /// It is surplus, and will be stopped at this time unless it is needed again.
    pub(crate) fn schedule_drain(self, at: Timestamp) -> Bead {
        self.with_run(Run { drain_at: Some(at), ..self.run.clone() })
    }

    /// It is no longer surplus.
    pub(crate) fn cancel_drain(self) -> Bead {
        self.with_run(Run { drain_at: None, ..self.run.clone() })
    }

    /// It has finished an item. That proves the run good, however soon it ends.
    pub(crate) fn credit_finished_work(self) -> Bead {
        let mut bead = self.with_run(Run { finished_work: true, ..self.run.clone() });
        bead.health.succeed();
        bead
    }

    /// It has been told once that there is no work, so that it can leave its slot to another.
    pub(crate) fn give_way(self) -> Bead {
        let wave = self.run.wave.map(|wave| Wave { for_queue: false, ..wave });
        self.with_run(Run { wave, ..self.run.clone() })
    }

    /// Goes from a run whose runtime is gone straight to the next, so that its cap slot is never free.
    pub(crate) fn restart(self, attempt: &Attempt<'_>) -> Bead {
        begin_run(self.bead, attempt, self.run.woken_at)
    }

    /// Ends the run, which revokes its epoch. The bead goes to `preferred`, unless its marks or its
    /// backing call for another state.
    pub(crate) fn end(self, preferred: State, backing: &Backing<'_>, now: Timestamp) -> Bead {
        let mut bead = self.bead.clone();
        bead.deactivate(state_without_run(self.bead, backing, preferred), now);
        bead
    }

    fn with_run(self, run: Run) -> Bead {
        Bead { run: Some(run), ..self.bead.clone() }
    }
}

/// Raises the epoch, arms the lease and spends the one-shot intent. `woken_at` is when the run that
/// this one takes over from was last woken.
fn begin_run(bead: &Bead, attempt: &Attempt<'_>, woken_at: Option<Timestamp>) -> Bead {
    let Attempt { template, started_at, lease, host, wave } = *attempt;
    let woken_at = if bead.wake_pending { Some(started_at) } else { woken_at };
    let mut bead = Bead {
        state: State::Creating,
        run: Some(Run { woken_at, wave, ..Run::new(started_at, lease, Some(host)) }),
        epoch: bead.epoch.saturating_add(1),
        wake_pending: false,
        ..bead.clone()
    };
    bead.health.new_work = false;
    bead.adopt_fingerprint(template);
    if template.wake_mode == WakeMode::Fresh {
        bead.end_conversation();
    }
    bead
}

/// The state in which `bead` belongs once it has no run. The earlier rules outrank the later.
fn state_without_run(bead: &Bead, backing: &Backing<'_>, preferred: State) -> State {
    // A suspension makes a bead `suspended` only if it ended the bead's run. A bead that was
    // already asleep stays `asleep`.
    let is_stopped_by_suspension =
        backing.suspension.is_some() && (bead.run.is_some() || bead.state == State::Suspended);
    if bead.closing {
        State::Closed
    } else if !bead.eligible {
        State::Archived
    } else if backing.template.is_none() {
        State::Orphaned
    } else if bead.held || is_stopped_by_suspension {
        State::Suspended
    } else if matches!(preferred, State::Orphaned | State::Suspended) {
        State::Asleep
    } else {
        preferred
    }
}

impl Bead {
    pub(crate) fn phase(&self) -> Phase<'_> {
        match &self.run {
            Some(run) => Phase::Running(Running { bead: self, run }),
            None if self.is_open() => Phase::Inactive(Inactive { bead: self }),
            None => Phase::Closed,
        }
    }

    /// Sets the one-shot intent. It lifts nothing that blocks a start.
    pub(crate) fn request_wake(&mut self) {
        self.wake_pending = true;
    }

    /// An operator's wake, which also lifts a hold and any pause. The failures stay on record, so
    /// that one more ends in quarantine again.
    pub(crate) fn force_wake(&mut self) {
        self.held = false;
        self.health.pause = None;
        self.request_wake();
    }

    /// The same from a session that has yet to prove itself, which cannot end a wait for failures.
    /// Otherwise two sessions that fail could keep waking each other.
    pub(crate) fn wake_unless_failing(&mut self) {
        self.held = false;
        self.health.end_rest();
        self.request_wake();
    }

    /// Suspends the session until it is woken. That cancels any earlier wake.
    pub(crate) fn hold(&mut self) {
        self.held = true;
        self.wake_pending = false;
        self.mark_stopping(StopReason::Hold);
    }

    pub(crate) fn pin(&mut self) {
        self.pinned = true;
    }

    pub(crate) fn unpin(&mut self) {
        self.pinned = false;
    }

    /// Sets the closing mark, and drops all that could ask for another run.
    pub(crate) fn accept_close(&mut self) {
        self.closing = true;
        self.wake_pending = false;
        self.held = false;
        self.pinned = false;
        self.bindings.clear();
        self.mark_stopping(StopReason::Close);
    }

    /// Sets the stopping mark, if there is a run. The first reason normally stays. But if the
    /// session would come back after it (a restart or a city stop), a reason that does not restart
    /// the session replaces it. A kill also replaces a scale-down, which waits for a turn to end.
    pub(crate) fn mark_stopping(&mut self, reason: StopReason) {
        let Some(run) = &mut self.run else { return };
        let comes_back =
            |earlier: StopReason| earlier.restarts() || earlier == StopReason::CityStop;
        let hastens = run.stopping == Some(StopReason::ScaleDown) && reason == StopReason::Kill;
        if hastens || run.stopping.is_none_or(|earlier| comes_back(earlier) && !reason.restarts()) {
            run.stopping = Some(reason);
        }
        run.drain_at = None;
    }

    /// Makes the bead ineligible, so that it never runs again. Its work and its bindings stay with
    /// it.
    pub(crate) fn demote(&mut self, now: Timestamp) {
        if !self.is_open() {
            return;
        }
        self.eligible = false;
        self.alias = None;
        self.wake_pending = false;
        if self.run.is_some() {
            self.mark_stopping(StopReason::Ineligible);
        } else if matches!(self.state, State::Drained | State::Archived) {
            // It is already retired, so `rested_at` is left alone: `gc session prune` measures the
            // bead's age from it.
            self.state = State::Archived;
        } else {
            self.deactivate(State::Archived, now);
        }
    }

    /// Gives a bead that has just been made the state and the marks that it was imported with.
    pub(crate) fn restore(&mut self, restored: &Restored, now: Timestamp) {
        self.state = restored.state;
        self.eligible = restored.is_eligible;
        if !self.is_open() {
            return;
        }
        self.closing = restored.is_closing;
        if !self.closing {
            self.held = restored.is_held;
            self.pinned = restored.is_pinned;
            self.wake_pending = restored.is_woken;
        }
        if self.held {
            self.state = State::Suspended;
        } else if self.state == State::Active {
            // No runtime of ours has this tag, so the first pass finds the run interrupted and resumes it.
            self.epoch = 1;
            self.run = Some(Run::new(now, now, None));
        }
    }

    fn deactivate(&mut self, state: State, now: Timestamp) {
        self.run = None;
        self.state = state;
        self.rested_at = now;
        if state == State::Closed {
            self.closing = false;
        }
    }
}

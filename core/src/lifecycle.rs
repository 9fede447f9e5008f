//! The transitions of a bead that commands and the controller share, and what blocks a start.

use alloc::{format, string::String, sync::Arc, vec::Vec};

use crate::{
    bead::{Bead, State, StopReason},
    city::{City, Pool},
    config::{Config, Scope, Template},
    error::{Code, Error},
    spelling::word,
    time::Timestamp,
};

spelled_enum! {
    /// A hard blocker: it suppresses a start, whatever the causes. In order of precedence.
    pub enum Blocker {
        /// The bead is closing.
        Closing = "closing",
        /// The bead is history.
        Ineligible = "ineligible",
        /// Its agent or named session is no longer configured.
        ConfigMissing = "config-missing",
        /// Another bead holds its name.
        Conflict = "conflict",
        /// An operator suspended the session.
        Hold = "hold",
        /// Its agent, rig or city is suspended.
        ConfigSuspended = "config-suspended",
        /// It failed to start too often.
        Quarantine = "quarantine",
        /// The city is stopped.
        CityStopped = "city-stopped",
    }
}

impl Blocker {
    /// Why a runtime that is already up must stop, if this blocker means that.
    pub(crate) fn stop_reason(self) -> Option<StopReason> {
        match self {
            Self::Closing => Some(StopReason::Close),
            Self::Ineligible => Some(StopReason::Ineligible),
            Self::ConfigMissing => Some(StopReason::ConfigMissing),
            Self::Hold => Some(StopReason::Hold),
            Self::ConfigSuspended => Some(StopReason::ConfigSuspended),
            Self::CityStopped => Some(StopReason::CityStop),
            Self::Conflict | Self::Quarantine => None,
        }
    }

    fn explanation(self) -> String {
        let words = match self {
            Self::Closing => "it is closing",
            Self::Ineligible => "it is history",
            Self::ConfigMissing => "it is no longer in the config",
            Self::Conflict => "another session holds its name",
            Self::Hold => "it is suspended",
            Self::ConfigSuspended => "its agent, rig or city is suspended",
            Self::Quarantine => "it has failed too often",
            Self::CityStopped => "the city is stopped",
        };
        format!("{words} ({self})")
    }

    fn advice(self) -> &'static str {
        match self {
            Self::Closing | Self::Ineligible => "this bead never runs again; use another session",
            Self::ConfigMissing => "put its agent or named session back in the config",
            Self::Conflict => "`gc doctor` shows which session holds its name",
            Self::Hold | Self::ConfigSuspended | Self::Quarantine | Self::CityStopped => {
                "`gc status` shows what blocks it"
            }
        }
    }
}

/// What the city and its config say about one bead or reserved name.
pub(crate) struct Backing<'a> {
    /// Its config, unless that is missing.
    pub(crate) template: Option<&'a Template>,
    /// The narrowest suspended scope that holds it.
    suspension: Option<Scope>,
    city_stopped: bool,
}

impl<'a> Backing<'a> {
    pub(crate) fn of_template(
        template: Option<&'a Template>,
        config: &Config,
        city: &City,
    ) -> Self {
        let suspension = template.and_then(|template| city.suspension(config, template));
        Self { template, suspension, city_stopped: city.stopped }
    }

    pub(crate) fn of(bead: &Bead, config: &'a Config, city: &City) -> Self {
        Self::of_template(config.backing(bead).map(Arc::as_ref), config, city)
    }

    pub(crate) fn blockers(&self, bead: Option<&Bead>, conflict: bool) -> Vec<Blocker> {
        let mut blockers = Vec::new();
        let mut add = |blocker, applies| {
            if applies {
                blockers.push(blocker);
            }
        };
        add(Blocker::Closing, bead.is_some_and(|bead| bead.closing));
        add(Blocker::Ineligible, bead.is_some_and(|bead| !bead.eligible));
        add(Blocker::ConfigMissing, self.template.is_none());
        add(Blocker::Conflict, conflict);
        add(Blocker::Hold, bead.is_some_and(|bead| bead.held));
        add(Blocker::ConfigSuspended, self.suspension.is_some());
        add(Blocker::Quarantine, bead.is_some_and(|bead| bead.health.is_quarantined()));
        add(Blocker::CityStopped, self.city_stopped);
        blockers
    }

    /// Why a wake cannot start `bead`. A stopped city is no reason: it has no controller, which says more.
    pub(crate) fn refusal(&self, bead: &Bead, conflict: bool) -> Option<Error> {
        let blocker = self
            .blockers(Some(bead), conflict)
            .into_iter()
            .find(|blocker| *blocker != Blocker::CityStopped)?;
        let kept = if bead.wake_pending { "; the wake is kept" } else { "" };
        let message = format!(
            "session {} ({}) cannot start: {}{kept}",
            bead.handle(),
            bead.id,
            blocker.explanation()
        );
        let hint = self
            .remedy(blocker, bead)
            .map_or_else(|| blocker.advice().into(), |command| format!("run `{command}`"));
        Some(Error::new(Code::SessionBlocked, message, hint))
    }

    /// The command that lifts one of `bead`'s blockers, if a command can.
    pub(crate) fn remedy(&self, blocker: Blocker, bead: &Bead) -> Option<String> {
        Some(match blocker {
            Blocker::Hold | Blocker::Quarantine => {
                format!("gc session wake {}", word(bead.id.as_str()))
            }
            Blocker::CityStopped => "gc start".into(),
            Blocker::ConfigSuspended => self.resumption()?,
            Blocker::Closing | Blocker::Ineligible | Blocker::ConfigMissing | Blocker::Conflict => {
                return None;
            }
        })
    }

    /// The command that lifts the suspension of its agent, rig or city, if there is one.
    pub(crate) fn resumption(&self) -> Option<String> {
        Some(match self.suspension.as_ref()? {
            Scope::Agent(agent) => format!("gc agent resume {} --no-rig", word(agent.as_str())),
            Scope::Rig(rig) => format!("gc rig resume {}", word(rig.as_str())),
            Scope::City => "gc resume".into(),
        })
    }

    /// The base state of a bead without a runtime that would otherwise be in `unforced`.
    pub(crate) fn resting_state(&self, bead: &Bead, unforced: State) -> State {
        let parked =
            self.suspension.is_some() && (bead.run.is_some() || bead.state == State::Suspended);
        if bead.closing {
            State::Closed
        } else if !bead.eligible {
            State::Archived
        } else if self.template.is_none() {
            State::Orphaned
        } else if bead.held || parked {
            State::Suspended
        } else if matches!(unforced, State::Orphaned | State::Suspended) {
            State::Asleep
        } else {
            unforced
        }
    }
}

impl Bead {
    /// Sets the stopping mark, if there is a run. An order to stay down outranks an earlier restart.
    pub(crate) fn mark_stopping(&mut self, reason: StopReason) {
        if let Some(run) = &mut self.run {
            let comes_back =
                |earlier: StopReason| earlier.restarts() || earlier == StopReason::CityStop;
            if run.stopping.is_none_or(|earlier| comes_back(earlier) && !reason.restarts()) {
                run.stopping = Some(reason);
            }
            run.drain_at = None;
        }
    }

    /// Leaves the bead without a run, in `state`. That revokes its epoch.
    pub(crate) fn rest_in(&mut self, state: State, now: Timestamp) {
        self.run = None;
        self.state = state;
        self.rested_at = now;
        self.closing &= state != State::Closed;
    }

    /// Makes the bead history. Its work and bindings stay with it.
    pub(crate) fn demote(&mut self, now: Timestamp) {
        self.eligible = false;
        self.alias = None;
        self.wake_pending = false;
        if self.run.is_some() {
            self.mark_stopping(StopReason::Ineligible);
        } else if matches!(self.state, State::Drained | State::Archived) {
            self.state = State::Archived;
        } else {
            self.rest_in(State::Archived, now);
        }
    }

    /// The run ends of its own accord. If it finished nothing, neither it nor a replacement starts
    /// for one patrol: it would only do the same again, in a loop.
    pub(crate) fn bow_out(&mut self, pool: Option<&mut Pool>, config: &Config, now: Timestamp) {
        let until = now.after(config.settings().patrol_interval);
        if let Some(run) = self.run.as_ref().filter(|run| !run.finished_work && !self.wake_pending)
        {
            if let Some(pool) = pool.filter(|pool| !pool.has_new_work_since(run.wave)) {
                pool.health.rest(until);
            }
            self.health.rest(until);
        }
    }
}

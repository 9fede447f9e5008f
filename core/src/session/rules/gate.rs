//! The one gate through which every start goes: a session's, a restart, and a pool's wave.
//!
//! To add a reason not to start, add a variant to [`Obstacle`] and find it in [`Gate::obstacles`].
//! A run cannot begin without a [`Permit`], which only this file can make, so the reason then holds
//! for every kind of start. The compiler then asks for it in `report/why` and `report/status.rs`.
//! If it ends with time, the pass must also ask about that timer, as `reconcile/pace.rs` does.
//!
//! Caps and dependencies are no part of the gate. They ration and order the starts that it lets
//! through, and do not apply to a restart, which keeps its slot.

use alloc::{format, string::String, vec::Vec};

use crate::{
    base::{
        error::{Code, Error},
        phrase::word,
        time::Timestamp,
    },
    session::{
        config::{Config, Fingerprint, Template},
        records::{
            annex::Annex,
            backing::Backing,
            bead::{Bead, StopReason, Wave},
            city::Pool,
            embargo::Embargo,
            health::{Health, Pause},
            pace::Pace,
            transition::Attempt,
        },
    },
};

spelled_enum! {
    /// A hard blocker: it suppresses a start, whatever the causes. In order of precedence.
    pub enum Blocker {
        /// The bead is closing.
        Closing = "closing",
        /// The bead can never run again.
        Ineligible = "ineligible",
        /// Its agent config or named session is no longer configured.
        ConfigMissing = "config-missing",
        /// Another bead holds its name.
        Conflict = "conflict",
        /// An operator suspended the session.
        Hold = "hold",
        /// Its agent config, rig or city is suspended.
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

/// What asks to start.
#[derive(Clone, Copy)]
pub(crate) enum Applicant<'a> {
    /// A bead, from sleep or as a restart.
    Bead(&'a Bead),
    /// A configured name that has no bead yet.
    ReservedName,
    /// Fresh ephemerals of an agent config, with its pool record if it has one yet.
    Pool(Option<&'a Pool>),
}

/// A reason not to start now.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Obstacle {
    /// A hard blocker. Blockers are part of the public status output, and their list is fixed.
    Blocker(Blocker),
    /// A backoff, rest or quarantine that follows from earlier runs.
    Pause(Pause),
    /// The wait that its lineage has earned by short runs that finished nothing.
    Pace(Pace),
    /// An embargo that has no ticket left, with its ground.
    Embargo(Annex, Embargo),
}

/// Proof that the gate is open.
pub(crate) struct Permit(());

impl Permit {
    /// What a run that begins now begins with.
    pub(crate) fn attempt<'t>(
        &self,
        template: &'t Template,
        config: &Config,
        host: Fingerprint,
        wave: Option<Wave>,
        now: Timestamp,
    ) -> Attempt<'t> {
        let lease = now.after(config.settings().startup_timeout);
        Attempt { template, started_at: now, lease, host, wave }
    }
}

/// All that decides whether one applicant may start.
pub(crate) struct Gate<'a> {
    pub(crate) applicant: Applicant<'a>,
    pub(crate) backing: Backing<'a>,
    /// Whether another bead holds the applicant's configured name.
    pub(crate) is_contested: bool,
    /// The pace of the applicant's lineage.
    pub(crate) pace: Pace,
    /// An embargo on its agent config that has no ticket left.
    pub(crate) embargo: Option<(Annex, Embargo)>,
}

impl<'a> Gate<'a> {
    /// Everything that is in the way, in order of precedence.
    pub(crate) fn obstacles(&self) -> Vec<Obstacle> {
        let mut obstacles = Vec::from_iter(self.blockers().map(Obstacle::Blocker));
        // A bead's quarantine is among its blockers already.
        if let Some(pause) = self.health().and_then(|health| health.pause)
            && !self.has(Blocker::Quarantine)
        {
            obstacles.push(Obstacle::Pause(pause));
        }
        if self.pace.wait_until.is_some() {
            obstacles.push(Obstacle::Pace(self.pace));
        }
        if let Some((ground, embargo)) = self.embargo.clone() {
            obstacles.push(Obstacle::Embargo(ground, embargo));
        }
        obstacles
    }

    /// The right to start, if nothing is in the way.
    pub(crate) fn permit(&self) -> Option<Permit> {
        self.obstacles().is_empty().then_some(Permit(()))
    }

    /// The hard blockers, without the pauses. Unlike a pause, a blocker also affects the desired
    /// state, and may stop a running session.
    pub(crate) fn blockers(&self) -> impl Iterator<Item = Blocker> {
        Blocker::ALL.iter().copied().filter(|blocker| self.has(*blocker))
    }

    pub(crate) fn is_blocked(&self) -> bool {
        self.blockers().next().is_some()
    }

    fn has(&self, blocker: Blocker) -> bool {
        let bead = self.bead();
        match blocker {
            Blocker::Closing => bead.is_some_and(|bead| bead.closing),
            Blocker::Ineligible => bead.is_some_and(|bead| !bead.eligible),
            Blocker::ConfigMissing => self.backing.template.is_none(),
            Blocker::Conflict => self.is_contested,
            Blocker::Hold => bead.is_some_and(|bead| bead.held),
            Blocker::ConfigSuspended => self.backing.suspension.is_some(),
            Blocker::Quarantine => bead.is_some_and(|bead| bead.health.is_quarantined()),
            Blocker::CityStopped => self.backing.is_city_stopped,
        }
    }

    pub(crate) fn bead(&self) -> Option<&'a Bead> {
        match self.applicant {
            Applicant::Bead(bead) => Some(bead),
            Applicant::ReservedName | Applicant::Pool(_) => None,
        }
    }

    pub(crate) fn health(&self) -> Option<&'a Health> {
        match self.applicant {
            Applicant::Bead(bead) => Some(&bead.health),
            Applicant::Pool(pool) => pool.map(|pool| &pool.health),
            Applicant::ReservedName => None,
        }
    }

    /// The error for a wake that cannot start the bead. A stopped city is not reported here,
    /// because the caller then gets the more useful error that no controller is running.
    pub(crate) fn refusal(&self) -> Option<Error> {
        let bead = self.bead()?;
        let blocker = self.blockers().find(|blocker| *blocker != Blocker::CityStopped)?;
        let kept = if bead.wake_pending { "; the wake is kept" } else { "" };
        let message = format!(
            "session {} ({}) cannot start: {}{kept}",
            bead.handle(),
            bead.id,
            blocker.explanation()
        );
        let hint = self
            .remedy(blocker)
            .map_or_else(|| blocker.advice().into(), |command| format!("run `{command}`"));
        Some(Error::new(Code::SessionBlocked, message, hint))
    }

    /// The command that lifts one of its blockers, if a command can.
    pub(crate) fn remedy(&self, blocker: Blocker) -> Option<String> {
        match blocker {
            Blocker::Hold | Blocker::Quarantine => {
                Some(format!("gc session wake {}", word(self.bead()?.id.as_str())))
            }
            Blocker::CityStopped => Some("gc start".into()),
            Blocker::ConfigSuspended => self.backing.resumption(),
            Blocker::Closing | Blocker::Ineligible | Blocker::ConfigMissing | Blocker::Conflict => {
                None
            }
        }
    }
}

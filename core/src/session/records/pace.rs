//! Starts are paid for by progress: short runs that finish nothing earn a growing wait.
//!
//! [`Health`](super::health::Health) cannot keep this count, because a session can reset that by
//! itself, with an ack, a close or a requeue. A pace belongs to a whole [`Lineage`], and only
//! progress or a command from outside resets it.

use super::{
    annex::Annex,
    bead::{Bead, Origin, Run},
    city::Pool,
    health::{Health, Pause, PauseKind},
};
use crate::base::{
    limits::{FIRST_BACKOFF, FREE_SHORT_RUNS, QUARANTINE},
    names::{AgentId, NamedId, Token},
    time::Timestamp,
};

/// The sessions that can take each other's place, and so share one [`Pace`].
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Lineage {
    Name(NamedId),
    Pool(AgentId),
    Manual(AgentId),
}

impl Lineage {
    pub(crate) fn of(bead: &Bead) -> Self {
        match &bead.origin {
            Origin::Named { identity, .. } => Self::Name(identity.clone()),
            Origin::Ephemeral => Self::Pool(bead.template.clone()),
            Origin::Manual => Self::Manual(bead.template.clone()),
        }
    }

    /// The lineage whose pace `pool` holds, if it holds one.
    pub(crate) fn paced_by(pool: &Pool) -> Option<Self> {
        match Annex::of(pool)? {
            (Annex::NamePace, name) => Some(Self::Name(name.into())),
            (Annex::PoolPace, template) => Some(Self::Pool(template.into())),
            (Annex::ManualPace, template) => Some(Self::Manual(template.into())),
            (Annex::Stirrings | Annex::IdPrefix | Annex::Outage | Annex::Budget, _) => None,
        }
    }

    /// Its named identity or agent config.
    pub(crate) fn token(&self) -> Token {
        match self {
            Self::Name(identity) => identity.token(),
            Self::Pool(template) | Self::Manual(template) => template.token(),
        }
    }

    /// The key of the annex that holds its pace.
    pub(crate) fn annex(&self) -> AgentId {
        let kind = match self {
            Self::Name(_) => Annex::NamePace,
            Self::Pool(_) => Annex::PoolPace,
            Self::Manual(_) => Annex::ManualPace,
        };
        kind.about(self.token().as_str())
    }
}

/// How the recent runs of a lineage went. A lineage with no record has the default.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Pace {
    /// The runs in a row that were short and finished nothing. Runs side by side count as one.
    pub(crate) short_runs: u32,
    /// When the last of them was counted.
    pub(crate) counted_at: Option<Timestamp>,
    /// The end of the wait before the next start, until a pass has found it over.
    pub(crate) wait_until: Option<Timestamp>,
}

impl Pace {
    pub(crate) fn read(annex: &Pool) -> Self {
        Self {
            short_runs: annex.round,
            counted_at: annex.health.failed_at.first().copied(),
            wait_until: annex.health.pause.map(|pause| pause.until),
        }
    }

    pub(crate) fn annex(self, lineage: &Lineage) -> Pool {
        let health = Health {
            failed_at: self.counted_at.into_iter().collect(),
            pause: self.wait_until.map(|until| Pause { kind: PauseKind::Rest, until }),
            ..Health::default()
        };
        Pool { round: self.short_runs, health, ..Pool::new(lineage.annex()) }
    }

    /// The pace once `run` has turned out short and fruitless. A run that was already under way
    /// when the last one was counted adds nothing, so that a wave counts once.
    pub(crate) fn after_short_run(self, run: &Run, now: Timestamp) -> Self {
        if self.counted_at.is_some_and(|at| run.started_at < at && at <= now) {
            return self;
        }
        self.counted(now)
    }

    /// The pace with one more start that nothing has paid for.
    pub(crate) fn counted(self, now: Timestamp) -> Self {
        let short_runs = self.short_runs.saturating_add(1);
        let wait = short_runs.checked_sub(FREE_SHORT_RUNS + 1).map(|doublings| {
            FIRST_BACKOFF.saturating_mul(2u32.saturating_pow(doublings)).min(QUARANTINE)
        });
        Self { short_runs, counted_at: Some(now), wait_until: wait.map(|wait| now.after(wait)) }
    }
}

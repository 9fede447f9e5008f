//! The session bead: the only runtime identity.

use alloc::{
    collections::{BTreeMap, BTreeSet},
    format,
    string::String,
    vec::Vec,
};
use core::{cmp::Reverse, time::Duration};

use serde::{Deserialize, Serialize};

use super::{
    divergence::Divergence,
    health::Health,
    tag::{Tag, conversation_key},
};
use crate::{
    base::{
        limits::{DEFAULT_IDLE, PROBATION},
        names::{
            AgentId, Alias, BeadId, Conversation, NamedId, SessionName, Token, base_name,
            qualifier, runtime_safe, serial_of,
        },
        time::Timestamp,
    },
    session::config::{Config, Fingerprint, IdleSleep, Template},
};

/// One session.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Bead {
    /// Its ID.
    pub id: BeadId,
    /// The agent config that backs it.
    pub template: AgentId,
    /// How it came to be. This never changes.
    pub origin: Origin,
    /// Its base state.
    pub state: State,
    /// The name of its runtime.
    pub session_name: SessionName,
    /// Its public handle. A named bead has its identity here while that is configured.
    pub alias: Option<Alias>,
    /// Whether the controller chose the alias, and so takes it back at retirement.
    pub alias_is_generated: bool,
    /// Its former aliases, newest first.
    pub alias_history: Vec<Alias>,
    /// Whether it may ever run again. Once lost, eligibility never returns.
    pub eligible: bool,
    /// When it was created.
    pub created_at: Timestamp,
    /// When it last stopped running, or was created or retired.
    pub rested_at: Timestamp,
    /// How many starts have been attempted.
    pub epoch: u32,
    /// The current epoch's run: present exactly while `creating` or `active`.
    pub run: Option<Run>,
    /// A one-shot intent to start, not yet spent.
    pub wake_pending: bool,
    /// Whether an operator has suspended it.
    pub held: bool,
    /// Whether an operator has pinned it, which is a lasting cause to run.
    pub pinned: bool,
    /// Whether a close has been accepted and is not yet complete.
    pub closing: bool,
    /// Its failures and pauses.
    pub health: Health,
    /// The last run that ended without being stopped.
    pub last_exit: Option<Ending>,
    /// The fingerprint of the agent config under which its conversation takes place.
    pub fingerprint: Option<Fingerprint>,
    /// The epoch at which its conversation began. Without one, the next start begins another.
    pub conversation: Option<u32>,
    /// How many runs in a row have failed to take that conversation up again.
    pub failed_resumes: u8,
    /// Its own values for its provider's options.
    pub options: BTreeMap<String, String>,
    /// The external conversations that are bound to it.
    pub bindings: BTreeSet<Conversation>,
    /// Legacy fields that disagreed with the canonical ones at import. No decision reads them.
    pub divergences: Vec<Divergence>,
}

/// How a session came to be.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Origin {
    /// For a configured named identity.
    Named {
        /// That identity.
        identity: NamedId,
        /// Which of the identity's beads this is, from 1. Legacy beads without one have 0.
        generation: u32,
    },
    /// From generic demand.
    Ephemeral,
    /// By an operator.
    Manual,
}

impl Origin {
    /// The public spelling.
    pub fn as_str(&self) -> &'static str {
        match self {
            Self::Named { .. } => "named",
            Self::Ephemeral => "ephemeral",
            Self::Manual => "manual",
        }
    }
}

spelled_enum! {
    /// A bead's base state.
    pub enum State {
        /// A start is under way.
        Creating = "creating",
        /// Its runtime was seen alive, and not yet seen gone.
        Active = "active",
        /// It has no runtime.
        Asleep = "asleep",
        /// It has no runtime because it is held, or its agent config, rig or city is suspended.
        Suspended = "suspended",
        /// It was retired in good health.
        Drained = "drained",
        /// It failed to start, or can never run again.
        Archived = "archived",
        /// Its agent config or named session is no longer configured.
        Orphaned = "orphaned",
        /// It is over, for good.
        Closed = "closed",
    }
}

/// One start attempt, and the runtime that came of it.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Run {
    /// When the start was decided.
    pub started_at: Timestamp,
    /// When the attempt is given up, if the bead is still `creating`.
    pub lease: Timestamp,
    /// The store and machine boot under which it started. If its runtime is found gone under a
    /// different one, the run counts as interrupted and not as failed.
    pub host: Option<Fingerprint>,
    /// When it last served a one-shot intent.
    pub woken_at: Option<Timestamp>,
    /// Whether it has finished a work item.
    pub finished_work: bool,
    /// The wave of generic starts that it was minted in.
    pub wave: Option<Wave>,
    /// When it will be drained, if it stays surplus.
    pub drain_at: Option<Timestamp>,
    /// The stopping mark. It is never cancelled.
    pub stopping: Option<StopReason>,
}

/// Ephemerals that were started together. Their failures count as one failure of their pool.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Wave {
    /// The agent config's [round](crate::city::Pool::round) at the time.
    pub round: u32,
    /// The agent config's [arrivals](crate::city::Pool::arrivals) at the time.
    pub arrivals: u32,
    /// Whether it is there for routed work: some was waiting, and it has not given way since.
    pub for_queue: bool,
}

spelled_enum! {
    /// Why a runtime is being stopped.
    pub enum StopReason {
        /// Its bead is closing.
        Close = "close",
        /// Its bead is held.
        Hold = "hold",
        /// Its agent config, rig or city is suspended.
        ConfigSuspended = "config-suspended",
        /// Its agent config or named session is no longer configured.
        ConfigMissing = "config-missing",
        /// Its bead is no longer eligible.
        Ineligible = "ineligible",
        /// The city is stopping.
        CityStop = "city-stop",
        /// It has no reason to run.
        Idle = "idle",
        /// There is more supply than demand.
        ScaleDown = "scale-down",
        /// It said that it is done.
        DrainAck = "drain-ack",
        /// An operator killed it.
        Kill = "kill",
        /// Its agent config changed.
        Drift = "config-drift",
        /// An operator reset its conversation.
        Reset = "reset",
        /// It asked for a restart.
        RestartRequest = "restart-request",
        /// It showed no activity for its `idle_timeout`.
        Stalled = "idle-timeout",
    }
}

impl StopReason {
    /// Whether the bead keeps its cap slot and starts again.
    pub fn restarts(self) -> bool {
        match self {
            Self::Drift | Self::Reset | Self::RestartRequest | Self::Stalled => true,
            Self::Close
            | Self::Hold
            | Self::ConfigSuspended
            | Self::ConfigMissing
            | Self::Ineligible
            | Self::CityStop
            | Self::Idle
            | Self::ScaleDown
            | Self::DrainAck
            | Self::Kill => false,
        }
    }
}

/// How a run ended that nobody stopped.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Ending {
    /// The run's epoch.
    pub epoch: u32,
    /// Whether it counts as a failed start.
    pub failed: bool,
    /// What happened, in a line.
    pub summary: String,
    /// Its last output.
    pub output: String,
}

impl Run {
    /// A run that started at `started_at`, and to which nothing has happened yet.
    pub fn new(started_at: Timestamp, lease: Timestamp, host: Option<Fingerprint>) -> Self {
        Self {
            started_at,
            lease,
            host,
            woken_at: None,
            finished_work: false,
            wave: None,
            drain_at: None,
            stopping: None,
        }
    }

    /// Whether it has shown by `now` that it works: it has finished an item, or has lasted.
    pub(crate) fn is_proven(&self, now: Timestamp) -> bool {
        self.finished_work || self.started_at.after(PROBATION) <= now
    }
}

impl Bead {
    /// A sleeping bead that has never run.
    pub fn new(id: BeadId, template: AgentId, origin: Origin, now: Timestamp) -> Self {
        let (session_name, alias) = match &origin {
            Origin::Named { identity, .. } => (identity.session_name(), Some(identity.alias())),
            Origin::Ephemeral => {
                (runtime_safe(&format!("{}-{id}", base_name(template.as_str()))).into(), None)
            }
            Origin::Manual => (runtime_safe(&format!("s-{id}")).into(), None),
        };
        Self {
            id,
            template,
            origin,
            state: State::Asleep,
            session_name,
            alias,
            alias_is_generated: false,
            alias_history: Vec::new(),
            eligible: true,
            created_at: now,
            rested_at: now,
            epoch: 0,
            run: None,
            wake_pending: false,
            held: false,
            pinned: false,
            closing: false,
            health: Health::default(),
            last_exit: None,
            fingerprint: None,
            conversation: None,
            failed_resumes: 0,
            options: BTreeMap::new(),
            bindings: BTreeSet::new(),
            divergences: Vec::new(),
        }
    }

    /// A session of `template` that goes by the agent config's own name. It shows what such
    /// sessions are launched with, and is never stored.
    pub fn specimen(template: &AgentId) -> Self {
        let origin = Origin::Named { identity: template.as_str().into(), generation: 1 };
        Self::new(BeadId::from_serial(0), template.clone(), origin, Timestamp(0))
    }

    /// The named identity that it carries, whether or not that is configured.
    pub fn identity(&self) -> Option<&NamedId> {
        match &self.origin {
            Origin::Named { identity, .. } => Some(identity),
            Origin::Ephemeral | Origin::Manual => None,
        }
    }

    /// Its generation, if it is named.
    pub fn generation(&self) -> Option<u32> {
        match self.origin {
            Origin::Named { generation, .. } => Some(generation),
            Origin::Ephemeral | Origin::Manual => None,
        }
    }

    /// The rig, or other directory, that qualifies it.
    pub fn scope(&self) -> Option<&str> {
        qualifier(self.template.as_str())
    }

    /// Its alias, or else its runtime name.
    pub fn handle(&self) -> &str {
        self.alias.as_ref().map_or(self.session_name.as_str(), Alias::as_str)
    }

    /// The tag of its latest start.
    pub fn tag(&self) -> Tag {
        Tag { bead: self.id.clone(), epoch: self.epoch }
    }

    /// How long it may do nothing, with no cause to run, before it is stopped. `None` is for ever.
    pub(crate) fn idle_period(&self, template: &Template) -> Option<Duration> {
        match template.sleep_after_idle {
            IdleSleep::After(period) => Some(period),
            IdleSleep::Default if self.origin != Origin::Manual => Some(DEFAULT_IDLE),
            IdleSleep::Default | IdleSleep::Off => None,
        }
    }

    /// Whether it is not closed.
    pub fn is_open(&self) -> bool {
        self.state != State::Closed
    }

    /// Why its runtime is being stopped, if it is.
    pub fn stopping(&self) -> Option<StopReason> {
        self.run.as_ref()?.stopping
    }

    /// Whether it is surplus, and its drain timer runs.
    pub(crate) fn is_draining(&self) -> bool {
        self.run.as_ref().is_some_and(|run| run.drain_at.is_some())
    }

    /// Whether it is `active` and not being stopped.
    pub fn is_serving(&self) -> bool {
        self.state == State::Active && self.stopping().is_none()
    }

    /// Whether it is `creating` or `active`, and not being stopped.
    pub fn is_up(&self) -> bool {
        self.run.as_ref().is_some_and(|run| run.stopping.is_none())
    }

    /// Whether it counts toward generic demand.
    pub fn is_supply(&self) -> bool {
        self.origin == Origin::Ephemeral && self.is_up() && !self.closing
    }

    /// Whether it may gain work, intents, bindings and deliveries.
    pub fn is_receptive(&self) -> bool {
        self.is_open() && self.eligible && !self.closing
    }

    /// The named identity whose canonical bead it could be: its own, while it is open and eligible.
    pub fn candidate_for(&self) -> Option<&NamedId> {
        self.identity().filter(|_| self.is_open() && self.eligible)
    }

    /// The names that it holds in the session namespace, each once.
    pub fn claims(&self) -> impl Iterator<Item = Token> + use<> {
        self.claims_that(|_| true)
    }

    /// Those of them that meet `is_wanted`. The others are not copied, which a pass would feel.
    pub(crate) fn claims_that<F: Fn(&str) -> bool>(
        &self,
        is_wanted: F,
    ) -> impl Iterator<Item = Token> + use<F> {
        let current = self.is_open() && self.eligible;
        let alias = self.alias.as_ref().filter(|_| current);
        let removed = self.identity().is_some() && self.alias.is_none();
        let holds_name = self.run.is_some() || (current && !removed);
        let name = Some(&self.session_name).filter(|name| {
            holds_name
                && is_wanted(name.as_str())
                && alias.is_none_or(|it| it.as_str() != name.as_str())
        });
        let alias = alias.filter(|alias| is_wanted(alias.as_str()));
        alias.map(Alias::token).into_iter().chain(name.map(|name| name.token()))
    }

    /// Whether it is named, and its name has left the config.
    pub(crate) fn is_unconfigured(&self, config: &Config) -> bool {
        self.identity().is_some_and(|identity| config.named_session(identity).is_none())
    }

    /// The agent config, added later, whose name is the same as this bead's alias.
    pub(crate) fn shadowed_template<'a>(&self, config: &'a Config) -> Option<&'a AgentId> {
        let alias = self
            .alias
            .as_ref()
            .filter(|_| self.identity().is_none() && self.is_open() && self.eligible)?;
        config.template(alias.as_str()).map(|template| &template.id)
    }

    /// Whether a pin, hold or binding keeps it from retirement. Owned work does too.
    pub(crate) fn has_anchor_mark(&self) -> bool {
        self.pinned || self.held || !self.bindings.is_empty()
    }

    /// Whether it is a retired ephemeral that waits only for its retention to end.
    pub(crate) fn is_retired(&self) -> bool {
        self.origin == Origin::Ephemeral
            && matches!(self.state, State::Drained | State::Archived)
            && self.is_receptive()
            && !(self.has_anchor_mark() || self.wake_pending)
    }

    /// Whether every pass reads it. A bead is left out only if it holds no name that another could
    /// want, so that a pass still sees every conflict of names.
    pub fn is_in_working_set(&self) -> bool {
        if !self.is_open() {
            false
        } else if self.eligible {
            // A quarantined bead stays in the set, because a pass must see it to end the
            // quarantine.
            self.health.is_quarantined()
                || !(self.is_retired() && self.alias.is_none() && self.has_generated_name())
        } else {
            self.state != State::Archived || self.closing || self.alias.is_some()
        }
    }

    /// Whether its runtime name ends in its own ID. Such a name cannot clash: no chosen name may
    /// end like an ID, and other generated names end in other IDs.
    pub(crate) fn has_generated_name(&self) -> bool {
        let stem = self.session_name.as_str().strip_suffix(self.id.as_str());
        stem.is_some_and(|stem| stem.ends_with('-')) && serial_of(self.id.as_str()).is_some()
    }

    /// Among duplicates, the bead that sorts first wins.
    pub(crate) fn rank(&self) -> impl Ord + use<> {
        Reverse((self.generation(), self.created_at, self.id.clone()))
    }

    /// Records the agent config that its next run will have. A change ends the conversation.
    pub(crate) fn adopt_fingerprint(&mut self, template: &Template) {
        if self.fingerprint != Some(template.fingerprint) {
            self.fingerprint = Some(template.fingerprint);
            self.end_conversation();
        }
    }

    /// Makes its next start begin a new conversation.
    pub(crate) fn end_conversation(&mut self) {
        (self.conversation, self.failed_resumes) = (None, 0);
    }

    /// The key under which the provider keeps its conversation, if it has one.
    pub fn conversation_key(&self) -> Option<String> {
        Some(conversation_key(&self.id, self.created_at, self.conversation?))
    }
}

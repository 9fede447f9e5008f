//! Why each change was made. A store keeps these in the transaction of the change itself.

use alloc::string::String;
use core::fmt;

use serde::{Deserialize, Serialize};

use super::{
    bead::{Bead, State, StopReason},
    cause::Cause,
    health::PauseKind,
};
use crate::base::names::{AgentId, BeadId, Token};

/// One change, with its reason.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Event {
    /// What changed: a record's ID, a named identity, an agent config, or `city`.
    pub subject: Token,
    /// The session's public handle, if the subject is a bead.
    pub handle: Option<Token>,
    /// The agent config that the subject belongs to.
    pub template: Option<AgentId>,
    /// The bead's new base state, if that changed.
    pub state: Option<State>,
    /// Why.
    pub reason: Reason,
}

impl Event {
    pub(crate) fn new(subject: Token, reason: Reason) -> Self {
        Self { subject, handle: None, template: None, state: None, reason }
    }

    pub(crate) fn of_city(reason: Reason) -> Self {
        Self::new("city".into(), reason)
    }

    pub(crate) fn of_pool(template: &AgentId, reason: Reason) -> Self {
        Self { template: Some(template.clone()), ..Self::new(template.token(), reason) }
    }

    pub(crate) fn of_bead(before: Option<&Bead>, after: &Bead, reason: Reason) -> Self {
        let aliased = before.filter(|_| after.alias.is_none()).unwrap_or(after);
        Self {
            subject: after.id.token(),
            handle: Some(aliased.handle().into()),
            template: Some(after.template.clone()),
            state: Some(after.state)
                .filter(|state| before.is_none_or(|before| before.state != *state)),
            reason,
        }
    }
}

/// The reason for a change. Its `Display` is the explanation.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[expect(missing_docs, reason = "the `Display` text below explains each variant")]
pub enum Reason {
    Created,
    Materialized,
    WakeRequested,
    WakeRetained,
    WakeServed,
    Held,
    Pinned,
    Unpinned,
    Renamed,
    Reset,
    CloseAccepted,
    Bound,
    Unbound,
    Starting(Cause),
    Minted,
    Restarting(StopReason),
    SeenAlive,
    Stopping(StopReason),
    Stopped(StopReason),
    Exited(String),
    Failed(String),
    StartLost,
    Interrupted,
    Recovered,
    PauseOver(PauseKind),
    Surplus,
    NeededAgain,
    Retired,
    RetentionOver,
    LostTo(BeadId),
    Repaired,
    Drifted,
    Unresumable(String),
    CheckAnswered(u32),
    CheckFailed(String),
    RetainedDemandDropped,
    WorkCreated,
    Assigned(Token),
    Routed(AgentId),
    Unrouted,
    Claimed(BeadId),
    Requeued,
    Finished,
    OwnerNormalized(BeadId),
    MailSent(Token),
    NudgeQueued(Token),
    NudgeDelivered,
    NudgeDeferred(String),
    NudgeFailed(String),
    Suspended,
    Resumed,
    StopRequested,
    Abandoned(String),
    ControllerElected,
    ConfigInForce(u64),
    ConfigRejected(String),
    Imported(u64),
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Created => f.write_str("created by an operator"),
            Self::Materialized => f.write_str("materialized"),
            Self::WakeRequested => f.write_str("wake requested"),
            Self::WakeRetained => f.write_str("wake kept for the next bead"),
            Self::WakeServed => f.write_str("woken while already running"),
            Self::Held => f.write_str("suspended by an operator"),
            Self::Pinned => f.write_str("pinned"),
            Self::Unpinned => f.write_str("unpinned"),
            Self::Renamed => f.write_str("alias changed"),
            Self::Reset => f.write_str("conversation reset"),
            Self::CloseAccepted => f.write_str("close accepted"),
            Self::Bound => f.write_str("bound to a conversation"),
            Self::Unbound => f.write_str("unbound from a conversation"),
            Self::Starting(cause) => write!(f, "starting ({cause})"),
            Self::Minted => f.write_str("starting (demand)"),
            Self::Restarting(reason) => write!(f, "restarting ({reason})"),
            Self::SeenAlive => f.write_str("runtime is up"),
            Self::Stopping(reason) => write!(f, "stopping ({reason})"),
            Self::Stopped(reason) => write!(f, "stopped ({reason})"),
            Self::Exited(summary) => f.write_str(summary),
            Self::Failed(summary) => write!(f, "failed: {summary}"),
            Self::StartLost => f.write_str("its start was lost, and will be made again if needed"),
            Self::Interrupted => f.write_str("interrupted by a reboot or a move"),
            Self::Recovered => f.write_str("running well; failures forgotten"),
            Self::PauseOver(kind) => write!(f, "{kind} is over"),
            Self::Surplus => f.write_str("surplus; will drain unless needed"),
            Self::NeededAgain => f.write_str("no longer surplus"),
            Self::Retired => f.write_str("nothing needs it"),
            Self::RetentionOver => f.write_str("retention is over"),
            Self::LostTo(winner) => write!(f, "duplicate of {winner}"),
            Self::Repaired => f.write_str("brought in line with the config"),
            Self::Drifted => f.write_str("config changed; the next start is a new conversation"),
            Self::Unresumable(key) => {
                write!(f, "conversation {key} cannot be resumed; the next start begins a new one")
            }
            Self::CheckAnswered(count) => write!(f, "scale_check asks for {count}"),
            Self::CheckFailed(error) => write!(f, "scale_check failed: {error}"),
            Self::RetainedDemandDropped => {
                f.write_str("no longer configured; its retained demand is dropped")
            }
            Self::WorkCreated => f.write_str("work created"),
            Self::Assigned(owner) => write!(f, "assigned to {owner}"),
            Self::Routed(template) => write!(f, "routed to {template}"),
            Self::Unrouted => f.write_str("route removed"),
            Self::Claimed(owner) => write!(f, "claimed by {owner}"),
            Self::Requeued => f.write_str("requeued"),
            Self::Finished => f.write_str("finished"),
            Self::OwnerNormalized(owner) => write!(f, "legacy owner rewritten to {owner}"),
            Self::MailSent(to) => write!(f, "mail for {to}"),
            Self::NudgeQueued(to) => write!(f, "nudge queued for {to}"),
            Self::NudgeDelivered => f.write_str("nudge delivered"),
            Self::NudgeDeferred(why) => write!(f, "nudge waits: {why}"),
            Self::NudgeFailed(error) => write!(f, "nudge not delivered: {error}"),
            Self::Suspended => f.write_str("suspended"),
            Self::Resumed => f.write_str("resumed"),
            Self::StopRequested => f.write_str("stop requested"),
            Self::Abandoned(home) => write!(f, "gave up the sessions in {home}"),
            Self::ControllerElected => f.write_str("controller started"),
            Self::ConfigInForce(revision) => write!(f, "config revision {revision} is in force"),
            Self::ConfigRejected(why) => write!(f, "config on disk is not in force: {why}"),
            Self::Imported(count) => write!(f, "{count} records imported"),
        }
    }
}

impl fmt::Display for Event {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.handle {
            Some(handle) => write!(f, "{handle} ({}): ", self.subject)?,
            None => write!(f, "{}: ", self.subject)?,
        }
        match self.state {
            Some(state) => write!(f, "{} -> {state}", self.reason),
            None => write!(f, "{}", self.reason),
        }
    }
}

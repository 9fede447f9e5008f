//! The events of all controllers, which share one journal.

use alloc::string::String;
use core::fmt;

use serde::{Deserialize, Serialize};

use crate::{
    agent::Note,
    attention::Entry,
    base::names::{AgentId, BeadId, NamedId, Token},
    checkout::{Landing, Upkeep},
    session::{
        command::EventFilter,
        records::{
            bead::Bead,
            journal::{Event, Reason},
        },
    },
    tracker::Defeat,
    usage::OutageStage,
    workflow::Ending,
};

/// One line of the journal.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(untagged)]
#[non_exhaustive]
pub enum CityEvent {
    /// A change in the session model.
    Session(Event),
    /// Something of note about an agent.
    Agent(AgentEvent),
    /// Something of note about an item, an account, a budget or the attention list.
    Bulletin(Bulletin),
}

/// Something of note that is not about one agent.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Bulletin {
    /// What happened. It is stored first, as an agent's is.
    pub note: News,
    /// What it happened to.
    pub subject: Token,
}

/// What a [`Bulletin`] says.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum News {
    /// This entry is new on the attention list.
    Attention(Entry),
    /// An attempt of this session on the item has ended so.
    Attempt(BeadId, Defeat),
    /// The item is set aside, for this reason.
    SetAside(String),
    /// The item, or the agent config, is tried again.
    Retried,
    /// The item has a budget again, and is back where it was.
    Returned,
    /// The item has been given a budget of its own.
    BudgetSet,
    /// The item was closed with this reason.
    CloseReason(String),
    /// These parts of the item have been changed.
    Updated(String),
    /// The item was closed, and is not any more.
    Reopened,
    /// The time that the item has waited for has come.
    Due,
    /// The item has been deleted.
    Deleted,
    /// The order's run of this number has begun.
    OrderFired(u32),
    /// Its latest run has ended so.
    OrderEnded(Ending),
    /// The account's outage has come to this stage, and these are its provider's words.
    Outage(OutageStage, String),
    /// Nothing starts in the scope, for this reason.
    BudgetSpent(String),
    /// The scope has a budget again.
    BudgetRenewed,
    /// The item's landing has come this far.
    Landing(Landing),
    /// This has become of the session's worktree. If anything had to be saved, this ref has it.
    Worktree(Upkeep, Option<String>),
}

impl fmt::Display for News {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Attention(entry) => write!(f, "needs attention: {}", entry.message),
            Self::Attempt(bead, defeat) => write!(f, "attempt ended: {bead} {}", defeat.in_words()),
            Self::SetAside(why) => write!(f, "set aside: {why}"),
            Self::Retried => f.write_str("retried by an operator"),
            Self::Returned => f.write_str("has a budget again, and goes on"),
            Self::BudgetSet => f.write_str("budget set by an operator"),
            Self::CloseReason(reason) => write!(f, "closed because: {reason}"),
            Self::Updated(parts) => write!(f, "changed: {parts}"),
            Self::Reopened => f.write_str("reopened"),
            Self::Due => f.write_str("its time has come"),
            Self::Deleted => f.write_str("deleted"),
            Self::OrderFired(number) => write!(f, "order fired, for run {number}"),
            Self::OrderEnded(ending) => write!(f, "order {ending}"),
            Self::Outage(OutageStage::Waiting(wait), cause) => {
                write!(f, "its sessions wait for {}s: {cause}", wait.as_secs())
            }
            Self::Outage(OutageStage::Probing, _) => f.write_str("one session may try again"),
            Self::Outage(OutageStage::Resuming(stage), _) => {
                write!(f, "serves again; stage {} of its sessions goes on", stage + 1)
            }
            Self::Outage(OutageStage::Over, _) => f.write_str("its outage is over"),
            Self::BudgetSpent(why) => write!(f, "nothing starts: {why}"),
            Self::BudgetRenewed => f.write_str("has a budget again"),
            Self::Landing(Landing::Landed(commit)) => write!(f, "landed in {commit}"),
            Self::Landing(Landing::Rejected(output)) => write!(f, "failed to land: {output}"),
            Self::Landing(Landing::Abandoned) => f.write_str("is not to land"),
            Self::Landing(landing) => match landing.detail() {
                Some(obstacle) => write!(f, "waits to land: {obstacle}"),
                None => f.write_str("is to land"),
            },
            Self::Worktree(Upkeep::Kept(why), _) => write!(f, "worktree kept: {why}"),
            Self::Worktree(_, Some(saved)) => write!(f, "worktree removed, and saved in {saved}"),
            Self::Worktree(_, None) => f.write_str("worktree removed"),
        }
    }
}

/// Something of note about the agent of one session.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct AgentEvent {
    /// What happened. It is stored first, which is how a store tells such an event from the others.
    pub note: Note,
    /// The session's bead.
    pub subject: Token,
    /// The session's public handle.
    pub handle: Token,
    /// The session's config.
    pub template: AgentId,
}

impl CityEvent {
    pub(super) fn of_agent(bead: &Bead, note: Note) -> Self {
        let (subject, handle) = (bead.id.token(), bead.handle().into());
        Self::Agent(AgentEvent { note, subject, handle, template: bead.template.clone() })
    }

    /// Whether `filter` selects it.
    pub fn is_selected_by(&self, filter: &EventFilter) -> bool {
        match self {
            Self::Session(event) => filter.matches(event),
            Self::Bulletin(Bulletin { subject, .. }) => {
                let bead = filter.bead.as_ref().map(BeadId::token);
                let names = [
                    bead,
                    filter.identity.as_ref().map(NamedId::token),
                    filter.template.as_ref().map(AgentId::token),
                ];
                *filter == EventFilter::default() || names.contains(&Some(subject.clone()))
            }
            Self::Agent(AgentEvent { subject, handle, template, .. }) => {
                let bead = filter.bead.as_ref().map(|bead| bead.token() == *subject);
                let identity = filter.identity.as_ref().map(|name| name.token() == *handle);
                filter.template.as_ref().is_none_or(|wanted| wanted == template)
                    && bead.max(identity) != Some(false)
            }
        }
    }

    /// Every type that [`Self::gas_city_type`] gives.
    pub const GAS_CITY_TYPES: [&str; 12] = [
        "bead.closed",
        "bead.created",
        "bead.deleted",
        "bead.updated",
        "controller.started",
        "mail.sent",
        "order.completed",
        "order.failed",
        "order.fired",
        "session.crashed",
        "session.stopped",
        "session.woke",
    ];

    /// The type under which Gas City has such an event, if it has one.
    pub fn gas_city_type(&self) -> Option<&'static str> {
        Some(match self {
            Self::Session(event) => match event.reason {
                Reason::WorkCreated => "bead.created",
                Reason::Finished => "bead.closed",
                Reason::Assigned(_)
                | Reason::Routed(_)
                | Reason::Unrouted
                | Reason::Claimed(_)
                | Reason::Requeued => "bead.updated",
                Reason::MailSent(_) => "mail.sent",
                Reason::SeenAlive => "session.woke",
                Reason::Stopped(_) => "session.stopped",
                Reason::Exited(_) | Reason::Failed(_) => "session.crashed",
                Reason::ControllerElected => "controller.started",
                _ => return None,
            },
            Self::Bulletin(Bulletin { note, .. }) => match note {
                News::Updated(_) | News::Reopened | News::Due => "bead.updated",
                News::Deleted => "bead.deleted",
                News::OrderFired(_) => "order.fired",
                News::OrderEnded(Ending::Passed) => "order.completed",
                News::OrderEnded(_) => "order.failed",
                _ => return None,
            },
            Self::Agent(_) => return None,
        })
    }

    /// What changed.
    pub fn subject(&self) -> &Token {
        match self {
            Self::Session(event) => &event.subject,
            Self::Agent(event) => &event.subject,
            Self::Bulletin(event) => &event.subject,
        }
    }

    /// The public handle of that, if it is a session.
    pub fn handle(&self) -> Option<&Token> {
        match self {
            Self::Session(event) => event.handle.as_ref(),
            Self::Agent(event) => Some(&event.handle),
            Self::Bulletin(_) => None,
        }
    }

    /// The config that it belongs to.
    pub fn template(&self) -> Option<&AgentId> {
        match self {
            Self::Session(event) => event.template.as_ref(),
            Self::Agent(event) => Some(&event.template),
            Self::Bulletin(_) => None,
        }
    }
}

impl fmt::Display for CityEvent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Session(event) => event.fmt(f),
            Self::Bulletin(Bulletin { note, subject }) => write!(f, "{subject}: {note}"),
            Self::Agent(AgentEvent { note, subject, handle, .. }) => {
                write!(f, "{handle} ({subject}): {note}")
            }
        }
    }
}

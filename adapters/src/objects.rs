//! The JSON objects that scripts rely on, from the CLI and over HTTP alike. Keys are only ever added.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use gc_core::{
    bead::{Bead, State, StopReason},
    delivery::{self, NudgeStatus},
    doctor::Finding,
    health::PauseKind,
    names::{
        AgentId, Alias, BeadId, Conversation, MailId, NamedId, NudgeId, SessionName, Token, WorkId,
    },
    status,
    work::{self, WorkStatus},
};
use serde::Serialize;
use serde_json::{Value, json};
use utoipa::{
    ToSchema,
    openapi::{ObjectBuilder, Type},
};

use crate::{clock::rfc3339, store::Entry};

/// The schema of a text that is one of `values`.
pub(crate) fn spellings(values: &[impl ToString]) -> ObjectBuilder {
    ObjectBuilder::new()
        .schema_type(Type::String)
        .enum_values(Some(values.iter().map(ToString::to_string)))
}

fn states() -> ObjectBuilder {
    spellings(State::ALL)
}

fn work_statuses() -> ObjectBuilder {
    spellings(WorkStatus::ALL)
}

fn nudge_statuses() -> ObjectBuilder {
    spellings(NudgeStatus::ALL)
}

/// A session.
#[derive(Serialize, ToSchema)]
pub struct Session {
    #[schema(value_type = String)]
    id: BeadId,
    /// Its agent config.
    #[schema(value_type = String)]
    template: AgentId,
    /// `named`, `ephemeral` or `manual`.
    origin: &'static str,
    #[schema(schema_with = states)]
    state: State,
    #[schema(value_type = String)]
    session_name: SessionName,
    #[schema(value_type = Option<String>)]
    alias: Option<Alias>,
    #[schema(value_type = Vec<String>)]
    alias_history: Vec<Alias>,
    /// Its configured name, if it has one.
    #[schema(value_type = Option<String>)]
    identity: Option<NamedId>,
    generation: Option<u32>,
    continuity_eligible: bool,
    closing: bool,
    /// Why its runtime is being stopped, if it is.
    #[schema(value_type = Option<String>)]
    stopping: Option<StopReason>,
    pinned: bool,
    held: bool,
    wake_pending: bool,
    /// How many starts have been attempted.
    epoch: u32,
    failures: u32,
    pause: Option<Pause>,
    last_exit: Option<Exit>,
    /// What its provider calls its conversation.
    conversation_key: Option<String>,
    /// Its own values for its provider's options.
    options: BTreeMap<String, String>,
    #[schema(value_type = Vec<String>)]
    bindings: BTreeSet<Conversation>,
    #[schema(format = DateTime)]
    created_at: String,
}

#[derive(Serialize, ToSchema)]
struct Pause {
    #[schema(value_type = String)]
    kind: PauseKind,
    #[schema(format = DateTime)]
    until: String,
}

#[derive(Serialize, ToSchema)]
struct Exit {
    epoch: u32,
    failed: bool,
    summary: String,
    output: String,
}

/// `bead` as an object.
pub fn session(bead: &Bead) -> Session {
    Session {
        id: bead.id.clone(),
        template: bead.template.clone(),
        origin: bead.origin.as_str(),
        state: bead.state,
        session_name: bead.session_name.clone(),
        alias: bead.alias.clone(),
        alias_history: bead.alias_history.clone(),
        identity: bead.identity().cloned(),
        generation: bead.generation(),
        continuity_eligible: bead.eligible && bead.is_open(),
        closing: bead.closing,
        stopping: bead.stopping(),
        pinned: bead.pinned,
        held: bead.held,
        wake_pending: bead.wake_pending,
        epoch: bead.epoch,
        failures: bead.health.failures(),
        pause: bead
            .health
            .pause
            .map(|pause| Pause { kind: pause.kind, until: rfc3339(pause.until) }),
        last_exit: bead.last_exit.clone().map(|exit| Exit {
            epoch: exit.epoch,
            failed: exit.failed,
            summary: exit.summary,
            output: exit.output,
        }),
        conversation_key: bead.conversation_key(),
        options: bead.options.clone(),
        bindings: bead.bindings.clone(),
        created_at: rfc3339(bead.created_at),
    }
}

/// A session, with the nudges that it has not received.
#[derive(Serialize, ToSchema)]
pub struct Details {
    #[serde(flatten)]
    session: Session,
    nudges: Vec<Nudge>,
}

/// `bead` and its `undelivered` nudges as an object.
pub fn details(bead: &Bead, undelivered: &[Arc<delivery::Nudge>]) -> Details {
    Details { session: session(bead), nudges: undelivered.iter().map(|it| nudge(it)).collect() }
}

/// A work item.
#[derive(Serialize, ToSchema)]
pub struct Work {
    #[schema(value_type = String)]
    id: WorkId,
    title: String,
    description: String,
    #[schema(schema_with = work_statuses)]
    status: WorkStatus,
    /// The ID of the session that owns it.
    #[schema(value_type = Option<String>)]
    assignee: Option<Token>,
    #[schema(value_type = Option<String>)]
    routed_to: Option<AgentId>,
    #[schema(value_type = Option<String>)]
    execution_routed_to: Option<AgentId>,
    #[schema(value_type = Vec<String>)]
    blocked_by: BTreeSet<WorkId>,
    /// Whether it is open, and waits for nothing.
    ready: bool,
    #[schema(format = DateTime)]
    created_at: String,
}

/// `work` as an object.
pub fn work(work: &work::Work) -> Work {
    Work {
        id: work.id.clone(),
        title: work.title.clone(),
        description: work.description.clone(),
        status: work.status,
        assignee: work.assignee.clone(),
        routed_to: work.routed_to.clone(),
        execution_routed_to: work.execution_routed_to.clone(),
        blocked_by: work.blocked_by.clone(),
        ready: work.is_ready(),
        created_at: rfc3339(work.created_at),
    }
}

/// A mail message.
#[derive(Serialize, ToSchema)]
pub struct Mail {
    #[schema(value_type = String)]
    id: MailId,
    #[schema(value_type = String)]
    from: Token,
    #[schema(value_type = String)]
    to: Token,
    subject: String,
    body: String,
    read: bool,
    #[schema(value_type = Option<String>)]
    reply_to: Option<MailId>,
    #[schema(format = DateTime)]
    created_at: String,
}

/// `mail` as an object.
pub fn mail(mail: &delivery::Mail) -> Mail {
    Mail {
        id: mail.id.clone(),
        from: mail.from.clone(),
        to: mail.to.clone(),
        subject: mail.subject.clone(),
        body: mail.body.clone(),
        read: mail.read,
        reply_to: mail.reply_to.clone(),
        created_at: rfc3339(mail.created_at),
    }
}

/// Text that is typed into a session once it runs.
#[derive(Serialize, ToSchema)]
pub struct Nudge {
    #[schema(value_type = String)]
    id: NudgeId,
    #[schema(value_type = String)]
    to: Token,
    text: String,
    #[schema(schema_with = nudge_statuses)]
    status: NudgeStatus,
    /// Why the last attempt failed.
    error: Option<String>,
}

/// `nudge` as an object.
pub fn nudge(nudge: &delivery::Nudge) -> Nudge {
    Nudge {
        id: nudge.id.clone(),
        to: nudge.to.token(),
        text: nudge.text.clone(),
        status: nudge.status,
        error: nudge.error.clone(),
    }
}

/// The city's named sessions, capacity and health.
#[derive(Serialize, ToSchema)]
pub struct Status {
    /// What the store says.
    #[serde(flatten)]
    #[schema(value_type = Object)]
    pub city: status::Status,
    /// Its controller.
    pub controller: Controller,
    /// Why the controller cannot list the runtimes, or tell whether one runs.
    pub runtime_error: Option<String>,
}

/// A city's controller.
#[derive(Default, Serialize, ToSchema)]
pub struct Controller {
    /// Whether one serves, its API included.
    pub running: bool,
    /// Its process, if that is on this host.
    pub pid: Option<u32>,
    /// The URL of its API.
    pub api: Option<String>,
    /// With a shared store, its process and host, as `pid@host`.
    pub leader: Option<String>,
    /// The same for each controller that is ready to take over.
    pub standbys: Vec<String>,
}

/// What only an operator can put right.
#[derive(Serialize, ToSchema)]
pub struct Findings {
    /// One for each fault.
    #[schema(value_type = Vec<Object>)]
    pub findings: Vec<Finding>,
}

/// One change, with its reason.
#[derive(Serialize, ToSchema)]
pub struct Event {
    /// Its place in the journal, from 1.
    sequence: i64,
    #[schema(format = DateTime)]
    at: String,
    /// What changed: a record's ID, a named session, a config, or `city`.
    #[schema(value_type = String)]
    subject: Token,
    #[schema(value_type = Option<String>)]
    handle: Option<Token>,
    #[schema(value_type = Option<String>)]
    template: Option<AgentId>,
    /// The session's new state, if that changed.
    #[schema(value_type = Option<String>)]
    state: Option<State>,
    /// The kind of reason, such as `wake_requested`.
    reason: String,
    /// All of it in words.
    message: String,
}

/// `entry` as an object.
pub fn event(Entry { sequence, at, event }: &Entry) -> Event {
    let reason = match json!(event.reason) {
        Value::Object(tagged) => tagged.into_iter().map(|(kind, _)| kind).collect(),
        plain => plain.as_str().unwrap_or_default().into(),
    };
    Event {
        sequence: *sequence,
        at: rfc3339(*at),
        subject: event.subject.clone(),
        handle: event.handle.clone(),
        template: event.template.clone(),
        state: event.state,
        reason,
        message: event.to_string(),
    }
}

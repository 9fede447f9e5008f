//! Sessions.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use gc_core::{
    agent::Activity,
    bead::{Bead, State, StopReason},
    city::Agents,
    delivery,
    health::PauseKind,
    names::{AgentId, Alias, BeadId, Conversation, NamedId, SessionName},
};
use serde::Serialize;
use utoipa::{ToSchema, openapi::ObjectBuilder};

use super::{
    agents::{self, Question},
    costs::Usage,
    messages::{Nudge, nudge},
    schema::spellings,
};
use crate::system::clock::rfc3339;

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
    /// What its agent is doing; `null` while it has no runtime.
    #[schema(schema_with = agents::optional_activity)]
    activity: Option<Activity>,
    /// The question that waits for a person.
    question: Option<Question>,
    /// What it has spent; `null` if that is not known.
    usage: Option<Usage>,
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

/// `bead` as an object, with nothing known of its agent.
pub fn session(bead: &Bead) -> Session {
    session_among(bead, &Agents::none())
}

/// `bead` as an object, with what `agents` know of it.
pub fn session_among(bead: &Bead, agents: &Agents) -> Session {
    let condition = agents.condition(bead);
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
        conversation_key: agents.conversation_key(bead),
        activity: condition.activity,
        question: condition.question.map(|question| agents::question(&bead.id, question)),
        usage: agents.cost(&bead.id).map(Usage::of),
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
    details_among(bead, undelivered, &Agents::none())
}

/// The same, with what `agents` know of it.
pub fn details_among(
    bead: &Bead,
    undelivered: &[Arc<delivery::Nudge>],
    agents: &Agents,
) -> Details {
    let nudges = undelivered.iter().map(|it| nudge(it)).collect();
    Details { session: session_among(bead, agents), nudges }
}

fn states() -> ObjectBuilder {
    spellings(State::ALL)
}

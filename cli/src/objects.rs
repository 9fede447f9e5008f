//! The JSON objects that scripts rely on. Keys are only ever added.

use gc_adapters::clock::rfc3339;
use gc_core::{
    bead::Bead,
    delivery::{Mail, Nudge},
    work::Work,
};
use serde_json::{Value, json};

pub(crate) fn session(bead: &Bead) -> Value {
    json!({
        "id": bead.id,
        "template": bead.template,
        "origin": bead.origin.as_str(),
        "state": bead.state,
        "session_name": bead.session_name,
        "alias": bead.alias,
        "identity": bead.identity(),
        "generation": bead.generation(),
        "continuity_eligible": bead.eligible && bead.is_open(),
        "closing": bead.closing,
        "pinned": bead.pinned,
        "held": bead.held,
        "created_at": rfc3339(bead.created_at),
        "epoch": bead.epoch,
        "stopping": bead.stopping(),
        "wake_pending": bead.wake_pending,
        "failures": bead.health.failures(),
        "pause": bead.health.pause.map(|pause| json!({"kind": pause.kind, "until": rfc3339(pause.until)})),
        "last_exit": bead.last_exit,
        "conversation_key": bead.conversation_key(),
        "alias_history": bead.alias_history,
        "bindings": bead.bindings,
    })
}

pub(crate) fn work(work: &Work) -> Value {
    json!({
        "id": work.id,
        "title": work.title,
        "description": work.description,
        "status": work.status,
        "assignee": work.assignee,
        "routed_to": work.routed_to,
        "execution_routed_to": work.execution_routed_to,
        "blocked_by": work.blocked_by,
        "ready": work.is_ready(),
        "created_at": rfc3339(work.created_at),
    })
}

pub(crate) fn mail(mail: &Mail) -> Value {
    json!({
        "id": mail.id,
        "from": mail.from,
        "to": mail.to,
        "subject": mail.subject,
        "body": mail.body,
        "read": mail.read,
        "reply_to": mail.reply_to,
        "created_at": rfc3339(mail.created_at),
    })
}

pub(crate) fn nudge(nudge: &Nudge) -> Value {
    json!({"id": nudge.id, "to": nudge.to.token(), "text": nudge.text, "status": nudge.status, "error": nudge.error})
}

//! Mail and nudges.

use gc_core::{
    delivery::{self, NudgeStatus},
    names::{MailId, NudgeId, Token},
};
use serde::Serialize;
use utoipa::{ToSchema, openapi::ObjectBuilder};

use super::schema::spellings;
use crate::system::clock::rfc3339;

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

fn nudge_statuses() -> ObjectBuilder {
    spellings(NudgeStatus::ALL)
}

//! What is sent to sessions: mail, nudges, and events of bound conversations.

use alloc::{string::String, vec::Vec};

use serde::{Deserialize, Serialize};

use crate::base::{
    names::{BeadId, Conversation, MailId, NamedId, NudgeId, Token},
    time::Timestamp,
};

/// A message that waits to be read. It is not work: it wakes nothing and never blocks a close.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Mail {
    /// Its ID.
    pub id: MailId,
    /// The sender: a named identity, a bead ID or `human`.
    pub from: Token,
    /// The mailbox, in the same forms. A named identity's outlasts its beads.
    pub to: Token,
    /// Its subject.
    pub subject: String,
    /// Its text.
    pub body: String,
    /// The message that it answers.
    pub reply_to: Option<MailId>,
    /// Whether it has been read.
    pub read: bool,
    /// Whether it has left the mailbox.
    pub archived: bool,
    /// When it was sent.
    pub created_at: Timestamp,
}

/// Text to type into a session once it can take it.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Nudge {
    /// Its ID.
    pub id: NudgeId,
    /// Who it is for.
    pub to: Recipient,
    /// The text.
    pub text: String,
    /// What has become of it.
    pub status: NudgeStatus,
    /// How many deliveries have failed.
    pub attempts: u8,
    /// When the next may be tried.
    pub retry_at: Option<Timestamp>,
    /// Why the last one failed or was deferred, or why it was given up.
    pub error: Option<String>,
    /// When it was queued.
    pub created_at: Timestamp,
}

/// Who a nudge is for.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Recipient {
    /// This bead.
    Bead(BeadId),
    /// The next bead of this identity, whose current one is closing.
    Successor(NamedId),
}

impl Recipient {
    /// The bead ID or identity.
    pub fn token(&self) -> Token {
        match self {
            Self::Bead(bead) => bead.token(),
            Self::Successor(identity) => identity.token(),
        }
    }
}

spelled_enum! {
    /// What has become of a nudge.
    pub enum NudgeStatus {
        /// It waits for its session.
        Queued = "queued",
        /// It was typed in, or was a notice of our own that is no longer needed.
        Delivered = "delivered",
        /// It was given up.
        Failed = "failed",
    }
}

impl Nudge {
    pub(crate) fn given_up(&self, reason: &str) -> Self {
        Self {
            status: NudgeStatus::Failed,
            retry_at: None,
            error: Some(reason.into()),
            ..self.clone()
        }
    }
}

/// Ties an external conversation to one exact bead.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Binding {
    /// The conversation.
    pub conversation: Conversation,
    /// The bead.
    pub bead: BeadId,
    /// The deduplication keys of its latest inbound events, oldest first.
    pub seen: Vec<String>,
}

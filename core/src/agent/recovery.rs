//! What is stored so that an agent which has come to a halt gets going again.

use alloc::string::String;

use serde::{Deserialize, Serialize};

use super::Trouble;
use crate::base::{names::WorkId, time::Timestamp};

/// Where the recovery of one run stands. Most runs never need any.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Recovery {
    /// Whether its provider has refused its last request, and that has been counted as an outage.
    pub is_refused: bool,
    /// How often it has been refused since its last answer.
    pub refusals: u8,
    /// Whether it is refused while its provider serves others, which is then no outage.
    pub is_singled_out: bool,
    /// How many answers it had had when its provider came into doubt. The next one ends the doubt.
    pub doubted_after: Option<u32>,
    /// Whether its last turn was interrupted, so that it is to be told to go on.
    pub is_interrupted: bool,
    /// Whether it has hung, and has not ended a turn by itself since.
    pub has_hung: bool,
    /// The reminders that it has had of its item.
    pub reminded: Option<Reminded>,
    /// Since when its stop has waited.
    pub draining_since: Option<Timestamp>,
}

impl Recovery {
    pub(super) fn is_blank(&self) -> bool {
        *self == Self::default()
    }

    /// The item that it has been reminded of in vain, if a person has been told of that.
    pub fn neglected(&self) -> Option<&Reminded> {
        self.reminded.as_ref().filter(|reminded| reminded.is_reported)
    }
}

/// The reminders of one item.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Reminded {
    /// The item.
    pub item: WorkId,
    /// Whether it has claimed that.
    pub is_begun: bool,
    /// How many there have been.
    pub count: u8,
    /// When the last one was.
    pub at: Timestamp,
    /// Whether they have been given up, and a person told.
    pub is_reported: bool,
    /// The last that the agent had said by then.
    pub said: Option<String>,
}

spelled_enum! {
    /// Why a provider refuses every session of one account.
    #[non_exhaustive]
    pub enum Refusal {
        /// It is overloaded, failing or out of reach.
        Down = "down",
        /// A usage or rate limit has been reached.
        Limit = "limit",
        /// It does not accept the key or the login, or nothing is left to pay with.
        Credentials = "credentials",
    }
}

impl Trouble {
    /// Its words.
    pub fn text(&self) -> &str {
        match self {
            Self::Limited(text) | Self::Failing(text) => text,
        }
    }

    /// What it says of the provider. It says nothing if it is about this one request.
    pub fn refusal(&self) -> Option<Refusal> {
        const STATUSES_OF_CREDENTIALS: [&str; 3] = ["401", "402", "403"];
        const STATUSES_OF_A_REQUEST: [&str; 4] = ["400", "404", "413", "422"];
        const OF_CREDENTIALS: [&str; 8] = [
            "/login",
            "log in",
            "sign in",
            "api key",
            "unauthorized",
            "authenticat",
            "credit balance",
            "billing",
        ];
        const OF_A_REQUEST: [&str; 7] = [
            "too long",
            "too large",
            "context window",
            "invalid_request",
            "output token",
            "usage policy",
            "selected model",
        ];
        let text = self.text().to_lowercase();
        let has_status = |statuses: &[&str]| {
            text.split(|letter: char| !letter.is_alphanumeric()).any(|it| statuses.contains(&it))
        };
        let has_words = |words: &[&str]| words.iter().any(|words| text.contains(words));
        if matches!(self, Self::Limited(_)) {
            Some(Refusal::Limit)
        } else if has_status(&STATUSES_OF_CREDENTIALS) || has_words(&OF_CREDENTIALS) {
            Some(Refusal::Credentials)
        } else if has_status(&STATUSES_OF_A_REQUEST) || has_words(&OF_A_REQUEST) {
            None
        } else {
            Some(Refusal::Down)
        }
    }
}

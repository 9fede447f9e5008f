//! Makes a request safe to repeat. Its key is stored in the commit that does its work, under a
//! guard that the key is still free, so neither a race nor a crash can do that work twice.

use alloc::format;

use serde::{Deserialize, Serialize};

use super::{Command, Decided, Deciding, Goal, Outcome, checked_key};
use crate::{
    config::Fingerprint,
    error::{Code, Error},
    names::{IdempotencyKey, Token},
    store::{Key, Record},
};

/// What tells a retry from a new request.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Idempotency {
    /// The key that the caller chose.
    pub key: IdempotencyKey,
    /// A digest of all that the caller asked.
    pub request: Fingerprint,
}

/// A request that has been carried out.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Fulfilled {
    /// That request.
    pub idempotency: Idempotency,
    /// The session, work item, mail or nudge that it gave.
    pub answer: Token,
}

impl Deciding<'_> {
    /// A repeat gets the first answer's record, as that is now. A refusal leaves the key free.
    pub(super) fn run_once(&mut self, idempotency: &Idempotency, command: &Command) -> Decided {
        checked_key("idempotency key", idempotency.key.as_str())?;
        match self.txn.get::<Fulfilled>(Key::Fulfilled(idempotency.key.clone()))? {
            Some(earlier) if earlier.idempotency == *idempotency => self.repeat(&earlier.answer),
            Some(earlier) => Err(Error::new(
                Code::IdempotencyMismatch,
                format!("this key was used for another request, which gave {}", earlier.answer),
                "repeat that request exactly, or give this one a new key",
            )
            .into()),
            None => {
                let outcome = self.run(command)?;
                let answer = match &outcome {
                    Outcome::Session(bead) => bead.id.token(),
                    Outcome::Work(work) => work.id.token(),
                    Outcome::Mail(mail) => mail.id.token(),
                    Outcome::Nudge(nudge) => nudge.id.token(),
                    _ => return Ok(outcome),
                };
                self.txn.put(Fulfilled { idempotency: idempotency.clone(), answer })?;
                Ok(outcome)
            }
        }
    }

    fn repeat(&mut self, answer: &Token) -> Decided {
        Ok(match self.txn.record(Key::Id(answer.clone()))? {
            Some(Record::Bead(bead)) => {
                self.goal = Some(Goal::Started(bead.id.clone(), 1));
                Outcome::Session(bead)
            }
            Some(Record::Work(work)) => Outcome::Work(work),
            Some(Record::Mail(mail)) => Outcome::Mail(mail),
            Some(Record::Nudge(nudge)) => Outcome::Nudge(nudge),
            _ => Outcome::Done,
        })
    }
}

//! Makes a request safe to repeat. Its key is stored in the commit that does its work, under a
//! guard that the key is still free, so neither a race nor a crash can do that work twice.

use alloc::format;

use super::{Command, Decided, Decider, Goal, Idempotency, Outcome, checked_key};
use crate::{
    base::{
        error::{Code, Error},
        names::Token,
    },
    session::{
        records::idempotency::Fulfilled,
        store::{Key, Record},
    },
};

impl Decider<'_> {
    /// Runs `command`, unless its key has been used. A repeat gets the record that the first
    /// request gave, in its current state. A refused request stores nothing, so its key stays free.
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

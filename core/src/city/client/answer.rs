//! A person's answer to an agent's question, from its decision until the agent has taken it.

use alloc::{format, string::String, sync::Arc};

use super::Reply;
use crate::{
    agent::{AgentRecord, Note},
    base::{
        error::{Code, Error},
        limits::ANSWER_PATIENCE,
        names::Token,
        phrase::word,
        time::{Clock, Timer, TimerKind, Timestamp},
    },
    city::{CityCommit, CityEvent, CityView},
    session::{
        command::{self, Ambient, Caller, Outcome},
        machine::client::Presence,
        records::bead::Bead,
        resolve::surface,
        store::{Guard, Key, Verdict},
    },
};

/// An answer to an agent's question, with who gives it and from where.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Answering {
    /// The session.
    pub target: Token,
    /// The number of an option, or how its words begin.
    pub choice: String,
    /// The ID of the question that is meant. Without one, it is the question that is open now.
    pub question: Option<String>,
    /// The rig in which a bare target is read.
    pub rig: Ambient,
    /// The session that asks, if one does.
    pub caller: Option<Caller>,
    /// Whether to wait until the agent has taken the answer.
    pub wait: bool,
}

impl Answering {
    /// An operator's answer to whatever `target` asks now, which is not waited for.
    pub fn new(target: Token, choice: String) -> Self {
        Self { target, choice, question: None, rig: Ambient::None, caller: None, wait: false }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Phase {
    Deciding,
    Committing(CityCommit, Awaited),
    Checking(Awaited),
    Waiting(Awaited),
    Done(Result<Outcome, Error>),
}

/// An answer that is stored, and has yet to be taken.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Awaited {
    bead: Arc<Bead>,
    question: u32,
    until: Timestamp,
}

impl Answering {
    pub(super) fn advance(&mut self, phase: Phase, reply: Reply<'_>) -> Result<Phase, Error> {
        Ok(match (phase, reply) {
            (done @ Phase::Done(_), _) => done,
            (_, Reply::Failed(error)) => return Err(error.into()),
            (Phase::Deciding, Reply::Read(view, clock, _)) => self.decide(view, clock.now())?,
            (Phase::Committing(..), Reply::Committed(Verdict::Conflict)) => Phase::Deciding,
            (Phase::Committing(_, awaited), Reply::Committed(Verdict::Applied)) => {
                match self.wait {
                    true => Phase::Checking(awaited),
                    false => Phase::Done(Ok(Outcome::Session(awaited.bead))),
                }
            }
            (Phase::Checking(awaited), Reply::Read(view, clock, presence)) => {
                awaited.check(view, clock, presence)?
            }
            (Phase::Waiting(awaited), Reply::Waited) => Phase::Checking(awaited),
            (phase, _) => phase,
        })
    }

    fn decide(&mut self, view: CityView<'_>, now: Timestamp) -> Result<Phase, Error> {
        if self.caller.is_some() {
            let message = "a session may not answer a question, since it could grant a permission";
            let hint = "ask a person: `gc mail send human \"…\"`";
            return Err(Error::new(Code::InvalidInput, message, hint));
        }
        let bead =
            command::find_session(view.sessions, now, &surface::ANSWER, &self.target, &self.rig)?;
        let record = view.agent(&bead.id)?;
        let meant = self.question.as_deref();
        let (after, option) =
            AgentRecord::with_answer(record.as_deref(), &bead, &self.choice, meant)?;
        // If the commit meets a conflict, its retry must not reach a later question.
        self.question = after.question.as_ref().map(|question| question.id(&bead.id));
        let question = after.questions;
        let mut commit = CityCommit::default();
        commit.sessions.guards.push(Guard::unchanged(&bead));
        commit.events.push(CityEvent::of_agent(&bead, Note::Answered(option)));
        commit.replace(record.as_ref(), after);
        Ok(Phase::Committing(commit, Awaited { bead, question, until: now.after(ANSWER_PATIENCE) }))
    }
}

impl Awaited {
    fn check(
        self,
        view: CityView<'_>,
        clock: &dyn Clock,
        presence: Presence,
    ) -> Result<Phase, Error> {
        let (id, name) = (&self.bead.id, self.bead.handle());
        let record = view.agent(id)?;
        if record.as_ref().is_some_and(|record| record.answered == Some(self.question)) {
            let bead = view.sessions.value(&Key::Id(id.token()))?.unwrap_or(self.bead);
            return Ok(Phase::Done(Ok(Outcome::Session(bead))));
        }
        let show = format!("`gc session show {}` shows what it is doing", word(id.as_str()));
        let question = record.as_ref().and_then(|record| record.question.as_ref());
        let at = self.until.within(ANSWER_PATIENCE, clock.now());
        if question.is_none_or(|question| question.number != self.question) {
            let message = format!("the question of session {name} went without taking the answer");
            Err(Error::new(Code::RuntimeFailed, message, show))
        } else if presence == Presence::Absent {
            let message = format!("no controller is running to answer {name}; the answer is kept");
            let hint = "run `gc start`, or `gc reconcile` to act on it once";
            Err(Error::new(Code::ControllerNotRunning, message, hint))
        } else if clock.is_due(&Timer { kind: TimerKind::Patience, subject: id.token(), at }) {
            let message = format!("session {name} has not taken the answer yet; it is kept");
            Err(Error::new(Code::TimedOut, message, show))
        } else {
            Ok(Phase::Waiting(self))
        }
    }
}

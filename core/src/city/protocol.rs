//! What a city's controller and its driver say to each other.

use alloc::{boxed::Box, collections::BTreeMap, string::String, vec::Vec};

use serde::{Deserialize, Serialize};

use super::{CityCommit, CityView};
use crate::{
    agent::{DeadlineClock, Look, Order, Outcome},
    attention::Notice,
    base::{error::Error, time::Timestamp},
    checkout::{Finding, Job},
    session::{
        machine::controller::Wait,
        records::tag::Tag,
        runtime::{self, Observation},
        store::{Unreadable, Verdict},
    },
    usage::{Query, Reading},
    workflow::{Answer, Errand, Ticket},
};

/// What a [`Controller`](super::Controller) needs next.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Request<'a> {
    /// Answer with [`Reply::Observed`].
    Observe,
    /// Answer with [`Reply::Read`].
    Read,
    /// Apply the first of these, or the first several in order, and answer with [`Reply::Committed`].
    Commit(&'a [CityCommit]),
    /// Set these going without waiting for them, and answer with [`Reply::Issued`].
    Issue(&'a [Effect]),
    /// Answer with [`Reply::Woken`] when anything may have changed, and no later than this.
    Wait(Wait),
    /// The controller is over.
    Exit(&'a Result<(), Error>),
}

/// The answer to a [`Request`].
#[non_exhaustive]
pub enum Reply<'a> {
    /// The runtimes, and the latest look at each that is watched.
    Observed(Observation, BTreeMap<Tag, Look>),
    /// The store, and the time.
    Read(CityView<'a>, &'a dyn DeadlineClock),
    /// What became of the commits that were tried.
    Committed(&'a [Verdict]),
    /// The effects are under way.
    Issued,
    /// The effects that have ended since the last such answer, and the time.
    Woken(Vec<Report>, Timestamp),
    /// The store could not be read or written, at this time.
    Failed(Unreadable, Timestamp),
}

/// Something to do outside the store.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Effect {
    /// A stop, a check or a refresh of the session model.
    Session(runtime::Effect),
    /// An order of the agent controller.
    Agent(Order),
    /// Read these transcripts. The answer is [`Report::Read`].
    Read(Vec<Query>),
    /// Give this notice, by this `notify.command` if that is its channel. The answer is
    /// [`Report::Notified`].
    Notify(Box<Notice>, Option<String>),
    /// Have `git` do this. The answer is [`Report::Git`].
    Git(Box<Job>),
    /// Do this for an order or a step. The answer is [`Report::Errand`].
    Errand(Ticket, Errand),
}

impl Effect {
    /// What is to be reported if it fails for this reason.
    pub fn failed(&self, cause: String) -> Option<Report> {
        Some(Report::Session(match self {
            Self::Session(runtime::Effect::Start(launch)) => {
                runtime::Report::Started(launch.tag.clone(), Err(cause))
            }
            Self::Session(runtime::Effect::Stop(stop)) => {
                runtime::Report::Stopped(stop.tag.clone(), Err(cause))
            }
            Self::Session(runtime::Effect::Check(script)) => {
                runtime::Report::Checked(script.template.clone(), Err(cause))
            }
            Self::Session(runtime::Effect::Refresh(launch)) => {
                runtime::Report::Refreshed(launch.tag.clone())
            }
            Self::Session(runtime::Effect::Type(typing)) => {
                typing.report(runtime::Delivery::Failed(cause))?
            }
            Self::Agent(order @ Order::Spawn(_)) => {
                runtime::Report::Started(order.tag().clone(), Err(cause))
            }
            Self::Agent(Order::Watch(..)) => return None,
            Self::Read(queries) => {
                let readings = queries.iter().map(|query| query.answered(Err(cause.clone())));
                return Some(Report::Read(readings.collect()));
            }
            Self::Git(job) => return Some(Report::Git(job.clone(), Finding::Blocked(cause))),
            Self::Errand(ticket, _) => {
                return Some(Report::Errand(ticket.clone(), Answer::Undone(cause)));
            }
            Self::Notify(..) => return Some(Report::Notified(Err(cause))),
            Self::Agent(order) => {
                return Some(Report::Agent(order.tag().clone(), Outcome::Failed(cause)));
            }
        }))
    }
}

/// How an [`Effect`] ended.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Report {
    /// What the session model is to hear.
    Session(runtime::Report),
    /// How the last order for this run ended.
    Agent(Tag, Outcome),
    /// A reading for each query.
    Read(Vec<Reading>),
    /// Whether the notice was given.
    Notified(Result<(), String>),
    /// How this job has ended.
    Git(Box<Job>, Finding),
    /// How the errand of this ticket has ended.
    Errand(Ticket, Answer),
}

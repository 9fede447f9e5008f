//! One command to the whole city, from start to finish. A command of the session model is run by
//! that model's own client, inside this one.

mod accompany;
mod answer;
mod checkout;
mod directive;

use alloc::{boxed::Box, string::String, vec::Vec};
use core::mem::take;

pub(super) use self::checkout::{as_configured, blockers_of, land};
use self::{accompany::Extra, answer::Phase};
pub use self::{
    answer::Answering,
    checkout::{prunings, switch_to, worktrees},
    directive::Directive,
};
use super::{CityCommit, CityView, Detail};
use crate::{
    base::{error::Error, time::Clock},
    checkout::{Finding, Job, Remark},
    session::{
        command::{self, Caller, Gesture, Invocation, Outcome, Placement},
        machine::{client as sessions, client::Presence},
        runtime::Observation,
        store::{Unreadable, Verdict},
    },
    tracker::Status,
    workflow::Change,
};

/// What can be asked of a city.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Command {
    /// A command of the session model.
    Session(Invocation),
    /// An import, which also takes in these details of the sessions that it stores.
    Import(Invocation, Vec<Detail>),
    /// An answer to an agent's question.
    Answer(Answering),
    /// The finish of an item, with the reason for it.
    Finish(Invocation, String),
    /// The stop of the city, which lets the turns that are under way end.
    Drain(Invocation),
    /// A request to the tracker. Of the invocation, the command is not looked at.
    Track(Invocation, Box<Change>),
    /// Several commands of the session model in one.
    Gesture(Invocation, Gesture),
    /// A command that the session model has no part in, and the session that gives it, if one does.
    Direct(Directive, Option<Caller>),
}

impl Command {
    /// Whether it needs a store that [can take details](super::Details::are_writable).
    pub fn needs_details(&self) -> bool {
        match self {
            Self::Import(_, details) => !details.is_empty(),
            Self::Track(_, change) => {
                !matches!(&**change, Change::Sling(it) if it.casting.is_none())
            }
            Self::Direct(Directive::RunOrder(..), _) => true,
            Self::Finish(..) => true,
            _ => false,
        }
    }
}

impl<T: Into<Invocation>> From<T> for Command {
    fn from(invocation: T) -> Self {
        Self::Session(invocation.into())
    }
}

/// What a [`Client`] needs next.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Request<'a> {
    /// Answer with [`Reply::Read`].
    Read,
    /// Apply this, let the controller know, and answer with [`Reply::Committed`].
    Commit(&'a CityCommit),
    /// Answer with [`Reply::Observed`].
    Observe,
    /// Answer with [`Reply::Waited`] when the store may have changed, and within a moment in any case.
    Wait,
    /// Have `git` do this, and answer with [`Reply::Git`].
    Git(&'a Job),
    /// The command is over.
    Done(&'a Result<Outcome, Error>),
}

/// The answer to a [`Request`].
#[non_exhaustive]
pub enum Reply<'a> {
    /// The store, the time, and whether a controller is serving.
    Read(CityView<'a>, &'a dyn Clock, Presence),
    /// What became of the commit.
    Committed(Verdict),
    /// The city's runtimes.
    Observed(Observation),
    /// How the job has ended.
    Git(Finding),
    /// Time has passed.
    Waited,
    /// The store could not be read or written.
    Failed(Unreadable),
}

/// The state of one command.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Client(Machine, Vec<Remark>);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
enum Machine {
    Session {
        client: sessions::Client,
        extra: Extra,
        commit: CityCommit,
        git: Git,
    },
    /// A claim has had this outcome. Once the store is read, it has the commit and the switch that
    /// follow.
    Claimed(Outcome, Option<(CityCommit, Box<Job>)>),
    Answer(Answering, Phase),
    /// Once it has been decided, it has its commit and the outcome of that.
    Direct(Directive, Option<Caller>, Option<(CityCommit, Outcome)>),
    Done(Result<Outcome, Error>),
}

/// The part that `git` has in a command of the session model.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
enum Git {
    None,
    /// A close waits for this.
    Asking(Box<Job>),
    Answered(Box<(Job, Finding)>),
    /// A switch follows the claim.
    Afterwards,
}

impl Client {
    /// A client that is about to run `command`.
    pub fn new(command: impl Into<Command>) -> Self {
        let session = |invocation: Invocation, extra| Machine::Session {
            client: sessions::Client::new(invocation),
            extra,
            commit: CityCommit::default(),
            git: Git::None,
        };
        let machine = match command.into() {
            Command::Session(invocation) => session(invocation, Extra::None),
            Command::Import(invocation, details) => session(invocation, Extra::Details(details)),
            Command::Finish(invocation, reason) => session(invocation, Extra::Reason(reason)),
            Command::Drain(invocation) => session(invocation, Extra::Drain),
            Command::Track(invocation, change) => {
                let command = gist(&change);
                session(Invocation { command, ..invocation }, Extra::Change(change))
            }
            Command::Gesture(invocation, gesture) => session(invocation, Extra::Gesture(gesture)),
            Command::Answer(answering) => Machine::Answer(answering, Phase::Deciding),
            Command::Direct(directive, caller) => Machine::Direct(directive, caller, None),
        };
        Self(machine, Vec::new())
    }

    /// What its caller should know besides its outcome.
    pub fn remarks(&self) -> &[Remark] {
        &self.1
    }

    /// The session model's client, if the command is one of its own.
    pub fn of_sessions(&self) -> Option<&sessions::Client> {
        if let Machine::Session { client, .. } = &self.0 { Some(client) } else { None }
    }

    /// The same, for a driver that knows only the session model, and takes it as far as a wait or
    /// its end.
    pub fn of_sessions_mut(&mut self) -> Option<&mut sessions::Client> {
        match &mut self.0 {
            Machine::Session { extra: Extra::Change(_) | Extra::Gesture(_), .. } => None,
            Machine::Session { client, .. } => Some(client),
            _ => None,
        }
    }

    /// Whether it is to wait for an outcome.
    pub fn waits(&self) -> bool {
        match &self.0 {
            Machine::Session { client, .. } => client.invocation().wait,
            Machine::Answer(answering, _) => answering.wait,
            Machine::Claimed(..) | Machine::Direct(..) | Machine::Done(_) => false,
        }
    }

    /// What it needs next.
    pub fn request(&self) -> Request<'_> {
        match &self.0 {
            Machine::Session { git: Git::Asking(job), .. } => Request::Git(job),
            Machine::Claimed(_, None) => Request::Read,
            Machine::Claimed(_, Some((commit, job))) if commit.is_empty() => Request::Git(job),
            Machine::Claimed(_, Some((commit, _))) => Request::Commit(commit),
            Machine::Session { client, commit, .. } => match client.request() {
                sessions::Request::Read => Request::Read,
                sessions::Request::Commit(_) => Request::Commit(commit),
                sessions::Request::Observe => Request::Observe,
                sessions::Request::Wait => Request::Wait,
                sessions::Request::Done(outcome) => Request::Done(outcome),
            },
            Machine::Answer(_, Phase::Deciding | Phase::Checking(_)) => Request::Read,
            Machine::Answer(_, Phase::Committing(commit, _)) => Request::Commit(commit),
            Machine::Answer(_, Phase::Waiting(_)) => Request::Wait,
            Machine::Answer(_, Phase::Done(outcome)) | Machine::Done(outcome) => {
                Request::Done(outcome)
            }
            Machine::Direct(.., None) => Request::Read,
            Machine::Direct(.., Some((commit, _))) => Request::Commit(commit),
        }
    }

    /// Takes the answer to [`request`](Self::request). An answer to anything else is ignored.
    pub fn reply(&mut self, reply: Reply<'_>) {
        if let Err(error) = self.advance(reply) {
            self.0 = Machine::Done(Err(error));
        }
        if let Machine::Session { client, git: Git::Afterwards, .. } = &self.0
            && let sessions::Request::Done(Ok(outcome)) = client.request()
        {
            self.0 = Machine::Claimed(outcome.clone(), None);
        }
    }

    fn advance(&mut self, reply: Reply<'_>) -> Result<(), Error> {
        match (&mut self.0, reply) {
            (
                Machine::Session { client, extra, commit, git },
                Reply::Read(view, clock, presence),
            ) => {
                let is_deciding = client.is_deciding();
                if is_deciding {
                    let decided = accompany::decide(view, client.invocation(), extra, clock.now());
                    let decision = decided.map(|(decision, of_tracker)| {
                        *commit = of_tracker;
                        decision
                    });
                    client.adopt(decision, view.sessions, clock, presence);
                } else {
                    client.reply(sessions::Reply::Read(view.sessions, clock, presence));
                }
                let invocation = client.invocation();
                let is_plain_stop =
                    invocation.command == command::Command::Stop && *extra == Extra::None;
                if checkout::is_followed_by_switch(view, invocation)? {
                    *git = Git::Afterwards;
                }
                match client.request() {
                    sessions::Request::Commit(own) if is_deciding => {
                        commit.sessions = own.clone();
                        *commit = accompany::accompany(
                            take(commit),
                            view,
                            invocation,
                            extra,
                            clock.now(),
                        )?;
                        // What was found counts only while the item is as it was then.
                        match (checkout::delivery_for(view, invocation)?, &*git) {
                            (Some(job), Git::Answered(found)) if found.0 == job => {
                                checkout::deliver(commit, view, found, clock.now())?;
                            }
                            (Some(job), _) => *git = Git::Asking(job.into()),
                            (None, _) => {}
                        }
                    }
                    // The stop mark is set already, perhaps by a stop that waits for turns.
                    sessions::Request::Done(Ok(_)) if is_plain_stop => {
                        self.0 = Machine::Direct(Directive::Hurry, None, None);
                    }
                    _ => {}
                }
            }
            (Machine::Session { client, git, .. }, Reply::Git(finding)) => {
                if let Git::Asking(job) = git {
                    *git = Git::Answered((Job::clone(job), finding).into());
                    *client = sessions::Client::new(client.invocation().clone());
                }
            }
            (Machine::Claimed(outcome, next), Reply::Read(view, ..)) => {
                match checkout::switch_after(view, outcome)? {
                    Some((commit, switch)) => *next = Some((commit, Job::Switch(switch).into())),
                    None => self.0 = Machine::Done(Ok(outcome.clone())),
                }
            }
            (Machine::Claimed(_, next), Reply::Committed(_)) => *next = None,
            (Machine::Claimed(outcome, Some((_, job))), Reply::Git(finding)) => {
                if let Job::Switch(switch) = &**job {
                    self.1 = checkout::remarks_on(switch, finding)?;
                }
                self.0 = Machine::Done(Ok(outcome.clone()));
            }
            (Machine::Session { client, .. }, Reply::Committed(verdict)) => {
                client.reply(sessions::Reply::Committed(verdict));
            }
            (Machine::Session { client, .. }, Reply::Observed(observation)) => {
                client.reply(sessions::Reply::Observed(observation));
            }
            (Machine::Session { client, .. }, Reply::Waited) => {
                client.reply(sessions::Reply::Waited)
            }
            (Machine::Session { client, .. }, Reply::Failed(error)) => {
                client.reply(sessions::Reply::Failed(error));
            }
            (Machine::Answer(answering, phase), reply) => {
                *phase = answering.advance(phase.clone(), reply)?;
            }
            (Machine::Direct(directive, caller, decided @ None), Reply::Read(view, clock, _)) => {
                let (commit, outcome) = directive.decide(view, caller.as_ref(), clock.now())?;
                match commit.is_empty() {
                    true => self.0 = Machine::Done(Ok(outcome)),
                    false => *decided = Some((commit, outcome)),
                }
            }
            (Machine::Direct(.., decided), Reply::Committed(verdict)) => {
                if let (Some((_, outcome)), Verdict::Applied) = (decided.take(), verdict) {
                    self.0 = Machine::Done(Ok(outcome));
                }
            }
            (Machine::Claimed(..) | Machine::Direct(..), Reply::Failed(error)) => {
                return Err(error.into());
            }
            (Machine::Claimed(..) | Machine::Direct(..) | Machine::Done(_), _) => {}
        }
        Ok(())
    }
}

/// The command of the session model that is most like `change`. Git has the same part in both.
fn gist(change: &Change) -> command::Command {
    match change {
        Change::Create(_, edit) => command::Command::CreateWork {
            title: edit.title.clone().unwrap_or_default(),
            description: String::new(),
            blocked_by: Vec::new(),
            placement: Placement::default(),
        },
        Change::Update(id, edit) if edit.status == Some(Status::Closed) => {
            command::Command::Finish(id.clone())
        }
        Change::Update(id, edit) if edit.takes_up() => command::Command::Claim(id.clone()),
        Change::Update(id, _) | Change::Delete(id) | Change::Cancel(id) | Change::Release(id) => {
            command::Command::PlaceWork(id.clone(), Placement::default())
        }
        Change::Pour(casting) => {
            command::Command::Sling { target: "".into(), work: casting.blueprint.name.clone() }
        }
        Change::Sling(slinging) => command::Command::Sling {
            target: slinging.target.clone().unwrap_or_else(|| "".into()),
            work: slinging.work.clone(),
        },
    }
}

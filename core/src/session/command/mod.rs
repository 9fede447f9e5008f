//! What operators, agents and other programs can ask for. A command only commits intent; the
//! controller does whatever touches a runtime. [`Client`](crate::client::Client) runs one.

mod alias;
mod binding;
mod city;
mod close;
mod create;
mod dependents;
mod events;
mod gesture;
mod hook;
mod idempotency;
mod mail;
mod notice;
mod pace;
mod session;
mod turn;
mod vocabulary;
mod work;
mod workflow;

use alloc::{format, string::String, sync::Arc};

pub(crate) use self::hook::Precedence;
pub use self::{
    city::{Reload, Suspendable, Trigger},
    create::Creation,
    events::EventFilter,
    gesture::Gesture,
    vocabulary::{Action, Ambient, Caller, Command, Invocation, MailboxView, Outcome},
    workflow::Placement,
};
use self::{
    pace::Source,
    vocabulary::{is_template, route_surface, suspend_surface},
};
pub use super::records::idempotency::{Fulfilled, Idempotency};
use crate::{
    base::{
        error::{Code, Error},
        likeness::did_you_mean,
        limits::{MAX_KEY_BYTES, MAX_TEXT_BYTES},
        names::{AgentId, BeadId, NamedId, RigName, Token},
        phrase::list,
        time::Timestamp,
    },
    session::{
        records::bead::Bead,
        resolve::{
            self, SessionTarget,
            surface::{self, Factory, Session, Surface},
        },
        store::{Commit, Snapshot, transaction::Transaction},
    },
};

/// What a command may wait for after its commit.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Goal {
    /// Wait until this bead runs, or until a start at this epoch or a later one fails.
    Started(BeadId, u32),
    /// Wait in the same way for this name's next bead, whose generation is above this one.
    Succeeded(NamedId, u32),
    /// Wait until this bead is closed.
    Closed(BeadId),
}

/// What a command decided from one snapshot.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Decision {
    pub(crate) commit: Option<Commit>,
    /// The answer once the commit is applied. A wake can keep its intent and still report a blocker.
    pub(crate) outcome: Result<Outcome, Error>,
    pub(crate) goal: Option<Goal>,
}

/// Why a command reached no decision from a snapshot.
pub(crate) enum Halt {
    Refused(Error),
    /// It needs a bead for this name, and must wait until the name's previous bead is gone.
    Barrier(NamedId),
}

impl Halt {
    /// For a caller that cannot wait.
    pub(crate) fn into_error(self) -> Error {
        match self {
            Self::Refused(error) => error,
            Self::Barrier(name) => {
                let message = format!("the session of `{name}` is still closing");
                Error::new(Code::TargetClosing, message, "try again")
            }
        }
    }
}

impl From<Error> for Halt {
    fn from(error: Error) -> Self {
        Self::Refused(error)
    }
}

pub(crate) type Decided<T = Outcome> = Result<T, Halt>;

/// One command being decided.
pub(crate) struct Decider<'a> {
    pub(crate) txn: Transaction<'a>,
    pub(crate) rig: Option<RigName>,
    pub(crate) caller: Option<Caller>,
    /// Without one, the hook offers the oldest item first.
    pub(crate) precedence: Option<&'a dyn Precedence>,
    /// Who gives it. An operator who acts for a session is still an operator.
    source: Source,
    goal: Option<Goal>,
    blocked: Option<Error>,
}

pub(crate) fn decide(
    snapshot: &dyn Snapshot,
    now: Timestamp,
    invocation: &Invocation,
) -> Decided<Decision> {
    decide_by(snapshot, now, invocation, |decider| decider.run_as_invoked(invocation))
}

/// The same, with `act` in place of the command. A controller above the session model does its own
/// commands so, and they are then held to all that any command is.
pub(crate) fn decide_by<'a>(
    snapshot: &'a dyn Snapshot,
    now: Timestamp,
    invocation: &Invocation,
    act: impl FnOnce(&mut Decider<'a>) -> Decided,
) -> Decided<Decision> {
    let txn = match &invocation.command {
        Command::Reload(reload) => reload.begin(snapshot, now)?,
        _ => Transaction::begin(snapshot, now)?,
    };
    let mut decider = Decider::new(txn, invocation.caller.clone())?;
    decider.rig = decider.ambient_rig(&invocation.rig)?;
    let stray = decider.stray_caller()?;
    let outcome = act(&mut decider)?;
    if !invocation.command.only_reads() {
        decider.tell_former_owners()?;
        decider.keep_pace(&outcome)?;
        decider.note_stirrings()?;
    }
    match (decider.txn.finish(), stray) {
        (Some(_), Some(error)) => Err(error.into()),
        (commit, _) => Ok(Decision {
            commit,
            outcome: decider.blocked.map_or(Ok(outcome), Err),
            goal: decider.goal,
        }),
    }
}

impl Invocation {
    /// The rig in which its names are read.
    pub fn ambient_rig(&self, snapshot: &dyn Snapshot) -> Result<Option<RigName>, Error> {
        let txn = Transaction::begin(snapshot, Timestamp::default())?;
        Decider::new(txn, self.caller.clone())?.ambient_rig(&self.rig)
    }
}

/// The bead that an operator means by `target`, for a command of another controller.
pub(crate) fn find_session(
    snapshot: &dyn Snapshot,
    now: Timestamp,
    surface: &Surface<Session>,
    target: &Token,
    ambient: &Ambient,
) -> Result<Arc<Bead>, Error> {
    let txn = Transaction::begin(snapshot, now)?;
    let mut decider = Decider::new(txn, None)?;
    decider.rig = decider.ambient_rig(ambient)?;
    session::existing(decider.session(surface, target)?)
}

/// The agent config that an operator means by `target`, for such a command.
pub(crate) fn find_template(
    snapshot: &dyn Snapshot,
    now: Timestamp,
    surface: &Surface<Factory>,
    target: &Token,
    ambient: &Ambient,
) -> Result<AgentId, Error> {
    let mut decider = Decider::new(Transaction::begin(snapshot, now)?, None)?;
    decider.rig = decider.ambient_rig(ambient)?;
    decider.template(surface, target)
}

impl<'a> Decider<'a> {
    pub(crate) fn new(txn: Transaction<'a>, caller: Option<Caller>) -> Result<Self, Error> {
        let (source, precedence) = (Source::Operator, None);
        let mut decider =
            Self { txn, rig: None, caller, precedence, source, goal: None, blocked: None };
        decider.source = decider.find_source()?;
        Ok(decider)
    }

    pub(crate) fn run_as_invoked(&mut self, invocation: &Invocation) -> Decided {
        match &invocation.idempotency {
            Some(idempotency) => self.run_once(idempotency, &invocation.command),
            None => self.run(&invocation.command),
        }
    }

    pub(crate) fn run(&mut self, command: &Command) -> Decided {
        match command {
            Command::Session(action, target) => self.act_on_session(*action, target),
            Command::For(actor, command) => {
                let actor = session::existing(self.session(&surface::ACTING, actor)?)?;
                self.caller = Some(Caller { bead: actor.id.clone(), epoch: None });
                self.run(command)
            }
            Command::New(creation) => self.create_session(&surface::NEW, creation),
            Command::ProviderCreate(creation) => {
                self.create_session(&surface::PROVIDER_CREATE, creation)
            }
            Command::Alias { target, alias } => self.rename(target, alias),
            Command::Nudge { target, text } => self.nudge(target, text),
            Command::Why(target) => self.why(target),
            Command::List { template, closed } => self.list_sessions(template.as_ref(), *closed),
            Command::Events { session, template } => {
                self.filter_events(session.as_ref(), template.as_ref())
            }
            Command::Prune { older_than } => self.prune(*older_than),
            Command::Sling { target, work } => self.sling(target, work),
            Command::CreateWork { title, description, blocked_by, placement } => {
                self.place(placement, |this| this.draft_work(title, description, blocked_by))
            }
            Command::PlaceWork(work, placement) => {
                self.place(placement, |this| this.unfinished_work(work).map(Arc::unwrap_or_clone))
            }
            Command::ShowWork(work) => Ok(Outcome::Work(self.work(work)?)),
            Command::ListWork(statuses) => self.list_work(statuses),
            Command::Claim(work) => self.claim(work),
            Command::Finish(work) => self.finish(work),
            Command::Requeue(work) => self.requeue(work),
            Command::Assign { work, target } => self.assign(work, target),
            Command::AssignRaw { work, assignee } => self.assign_raw(work, assignee),
            Command::Route { work, template, execution } => self.route(work, template, *execution),
            Command::Hook { claim } => self.hook(*claim),
            Command::ClaimFirst(offered) => self.claim_first(offered),
            Command::SendMail { to, subject, body, notify } => {
                self.send_mail(to, subject.as_deref(), body, *notify)
            }
            Command::ReplyMail { mail, subject, body, notify } => {
                self.reply(mail, subject.as_deref(), body, *notify)
            }
            Command::Mailbox(view, target) => self.mailbox(*view, target.as_ref()),
            Command::ReadMail(mail) => self.edit_mail(mail, |mail| mail.read = true),
            Command::ArchiveMail(mail) => self.edit_mail(mail, |mail| mail.archived = true),
            Command::Prime(template) => self.prime(template.as_ref()),
            Command::DrainCheck => self.drain_check(),
            Command::DrainAck => self.drain_ack(),
            Command::RequestRestart => self.request_restart(),
            Command::Bind { conversation, target } => self.bind(conversation, target),
            Command::Unbind { target, conversation } => self.unbind(target, conversation.as_ref()),
            Command::Inbound { conversation, text, dedup_key } => {
                self.inbound(conversation, text, dedup_key.as_ref())
            }
            Command::SetSuspended(target, suspended) => self.set_suspended(target, *suspended),
            Command::Stop => self.stop_city(),
            Command::Abandon => self.abandon_home(),
            Command::Import(import) => {
                Ok(Outcome::Imported(import.take(&mut self.txn, self.rig.as_ref())?))
            }
            Command::Reload(reload) => self.reload(reload),
        }
    }

    pub(crate) fn ambient_rig(&mut self, ambient: &Ambient) -> Result<Option<RigName>, Error> {
        match ambient {
            Ambient::None => Ok(None),
            Ambient::Rig(rig) => self.known_rig(rig).map(Some),
            Ambient::CallerOr(fallback) => {
                let caller = self.caller_bead()?;
                let own = caller.as_ref().and_then(|bead| self.txn.config.rig(bead.scope()?));
                Ok(own.map(|rig| &rig.name).or(fallback.as_ref()).cloned())
            }
        }
    }

    fn known_rig(&self, rig: &RigName) -> Result<RigName, Error> {
        let config = &self.txn.config;
        config.rig(rig.as_str()).map(|rig| rig.name.clone()).ok_or_else(|| {
            let hint = match config.rigs().len() {
                0 => "this city has no rigs; declare one under `[[rigs]]`".into(),
                _ => did_you_mean(rig.as_str(), config.rigs().map(|rig| rig.name.as_str()))
                    .unwrap_or_else(|| {
                        format!("the rigs are {}", list(config.rigs().map(|rig| &rig.name)))
                    }),
            };
            Error::new(Code::RigNotFound, format!("there is no rig `{rig}`"), hint)
        })
    }

    pub(crate) fn caller_bead(&mut self) -> Result<Option<Arc<Bead>>, Error> {
        let Some(caller) = &self.caller else { return Ok(None) };
        self.txn.by_id(caller.bead.token())
    }

    /// The error for a caller whose run has ended. Such a process is a stray, and may not write.
    fn stray_caller(&mut self) -> Result<Option<Error>, Error> {
        let Some(Caller { bead: id, epoch: Some(epoch) }) = self.caller.clone() else {
            return Ok(None);
        };
        let current =
            self.caller_bead()?.is_some_and(|bead| bead.run.is_some() && bead.epoch == epoch);
        Ok((!current).then(|| {
            let message = format!(
                "this process is from an earlier run of session {id}, which may no longer act"
            );
            Error::new(
                Code::StaleRuntime,
                message,
                "exit; outside a session, unset GC_INSTANCE_TOKEN and GC_SESSION_ID",
            )
        }))
    }

    /// The bead of the calling session, for a command that makes no sense without one.
    fn calling_session(&mut self) -> Result<Arc<Bead>, Error> {
        if let Some(error) = self.stray_caller()? {
            return Err(error);
        }
        self.caller_bead()?.ok_or_else(|| {
            let hint = "run it inside a session of this city, where GC_SESSION_ID is set";
            Error::new(
                Code::NotInSession,
                "this command acts for the calling session, and there is none",
                hint,
            )
        })
    }

    pub(crate) fn session(
        &mut self,
        surface: &Surface<Session>,
        token: &Token,
    ) -> Result<SessionTarget, Error> {
        self.txn.resolve_session(surface, token.as_str(), self.rig.as_ref().map(RigName::as_str))
    }

    pub(crate) fn template(
        &self,
        surface: &Surface<Factory>,
        token: &Token,
    ) -> Result<AgentId, Error> {
        resolve::factory(
            &self.txn.config,
            surface,
            token.as_str(),
            self.rig.as_ref().map(RigName::as_str),
        )
    }
}

pub(crate) fn invalid(message: impl Into<String>, hint: impl Into<String>) -> Error {
    Error::new(Code::InvalidInput, message, hint)
}

/// `text`, unless it is blank or too long to be a `noun`.
pub(crate) fn checked_text(noun: &str, text: &str) -> Result<String, Error> {
    if text.trim().is_empty() {
        Err(invalid(format!("the {noun} is empty"), format!("give the {noun} some text")))
    } else if text.len() > MAX_TEXT_BYTES {
        Err(invalid(
            format!("the {noun} is longer than {MAX_TEXT_BYTES} bytes"),
            "put the text in a file, and send its path",
        ))
    } else {
        Ok(text.into())
    }
}

/// Refuses a `noun` that is blank, or too long to look things up by.
pub(crate) fn checked_key(noun: &str, key: &str) -> Result<(), Error> {
    if key.len() > MAX_KEY_BYTES {
        let message = format!("the {noun} is longer than {MAX_KEY_BYTES} bytes");
        return Err(invalid(message, "use a shorter one, such as a hash of it"));
    }
    checked_text(noun, key).map(drop)
}

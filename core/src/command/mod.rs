//! What operators, agents and other programs can ask for. A command only commits intent; the
//! controller does whatever touches a runtime. [`Client`](crate::client::Client) runs one.

mod alias;
mod binding;
mod city;
mod close;
mod create;
mod events;
mod hook;
mod idempotency;
mod mail;
mod session;
mod vocabulary;
mod work;
mod workflow;

use alloc::{format, string::String, sync::Arc};

use self::vocabulary::{is_template, route_surface, suspend_surface};
pub use self::{
    city::{Reload, Suspendable, Trigger},
    create::Creation,
    events::EventFilter,
    idempotency::{Fulfilled, Idempotency},
    vocabulary::{Action, Ambient, Caller, Command, Invocation, MailboxView, Outcome},
    workflow::Placement,
};
use crate::{
    bead::Bead,
    error::{Code, Error},
    likeness::did_you_mean,
    limits::{MAX_KEY_BYTES, MAX_TEXT_BYTES},
    names::{AgentId, BeadId, NamedId, RigName, Token},
    resolve::{
        self, SessionTarget,
        surface::{self, Factory, Session, Surface},
    },
    spelling::list,
    store::{Commit, Snapshot},
    time::Timestamp,
    transaction::Transaction,
};

/// What a command may wait for after its commit.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Goal {
    /// This bead runs, or its start at this epoch or a later one fails.
    Started(BeadId, u32),
    /// The same, of this name's next bead: one of a later generation than this.
    Succeeded(NamedId, u32),
    /// This bead is closed.
    Closed(BeadId),
}

/// What a command makes of one snapshot.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Decision {
    pub(crate) commit: Option<Commit>,
    /// The answer once the commit is applied. A wake can keep its intent and still report a blocker.
    pub(crate) outcome: Result<Outcome, Error>,
    pub(crate) goal: Option<Goal>,
}

/// Why a command makes nothing of a snapshot.
pub(crate) enum Halt {
    Refused(Error),
    /// It needs this name's bead, and must wait until the last one is out of the way.
    Barrier(NamedId),
}

impl From<Error> for Halt {
    fn from(error: Error) -> Self {
        Self::Refused(error)
    }
}

type Decided<T = Outcome> = Result<T, Halt>;

/// One command being decided.
struct Deciding<'a> {
    txn: Transaction<'a>,
    rig: Option<RigName>,
    caller: Option<Caller>,
    goal: Option<Goal>,
    blocked: Option<Error>,
}

pub(crate) fn decide(
    snapshot: &dyn Snapshot,
    now: Timestamp,
    invocation: &Invocation,
) -> Decided<Decision> {
    let txn = match &invocation.command {
        Command::Reload(reload) => reload.begin(snapshot, now)?,
        _ => Transaction::begin(snapshot, now)?,
    };
    let mut deciding =
        Deciding { txn, rig: None, caller: invocation.caller.clone(), goal: None, blocked: None };
    deciding.rig = deciding.ambient_rig(&invocation.rig)?;
    let stray = deciding.stray_caller()?;
    let outcome = match &invocation.idempotency {
        Some(idempotency) => deciding.run_once(idempotency, &invocation.command)?,
        None => deciding.run(&invocation.command)?,
    };
    match (deciding.txn.finish(), stray) {
        (Some(_), Some(error)) => Err(error.into()),
        (commit, _) => Ok(Decision {
            commit,
            outcome: deciding.blocked.map_or(Ok(outcome), Err),
            goal: deciding.goal,
        }),
    }
}

impl Deciding<'_> {
    fn run(&mut self, command: &Command) -> Decided {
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
            Command::Sling { target, work } if is_template(target) => {
                self.sling_to_template(target, work)
            }
            Command::Sling { target, work } => self.sling_to_session(target, work),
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

    fn ambient_rig(&mut self, ambient: &Ambient) -> Result<Option<RigName>, Error> {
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

    fn caller_bead(&mut self) -> Result<Option<Arc<Bead>>, Error> {
        self.caller.as_ref().map_or(Ok(None), |caller| self.txn.by_id(caller.bead.token()))
    }

    /// The refusal that is due to a caller whose epoch has been revoked.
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

    fn session(
        &mut self,
        surface: &Surface<Session>,
        token: &Token,
    ) -> Result<SessionTarget, Error> {
        self.txn.resolve_session(surface, token.as_str(), self.rig.as_ref().map(RigName::as_str))
    }

    fn template(&self, surface: &Surface<Factory>, token: &Token) -> Result<AgentId, Error> {
        resolve::factory(
            &self.txn.config,
            surface,
            token.as_str(),
            self.rig.as_ref().map(RigName::as_str),
        )
    }
}

fn invalid(message: impl Into<String>, hint: impl Into<String>) -> Error {
    Error::new(Code::InvalidInput, message, hint)
}

/// `text`, unless it is blank or too long to be a `noun`.
fn checked_text(noun: &str, text: &str) -> Result<String, Error> {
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
fn checked_key(noun: &str, key: &str) -> Result<(), Error> {
    if key.len() > MAX_KEY_BYTES {
        let message = format!("the {noun} is longer than {MAX_KEY_BYTES} bytes");
        return Err(invalid(message, "use a shorter one, such as a hash of it"));
    }
    checked_text(noun, key).map(drop)
}

//! The commands, their outcomes, and the surface that each resolves on.

use alloc::{boxed::Box, string::String, sync::Arc, vec::Vec};
use core::time::Duration;

use super::{Creation, EventFilter, Idempotency, Placement, Reload, Suspendable};
use crate::{
    base::names::{AgentId, BeadId, Conversation, MailId, NamedId, RigName, Token, WorkId},
    session::{
        config::Config,
        records::{
            bead::Bead,
            delivery::{Binding, Mail, Nudge},
            work::{Work, WorkStatus},
        },
        report::why::Why,
        resolve::{
            TEMPLATE_PREFIX,
            surface::{self, Factory, Registration, Session, Surface},
        },
        runtime::{Launch, Script},
        transfer::{import::Import, outcome::ImportReport},
    },
};

/// A command, with who gives it and from where.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Invocation {
    /// What is asked.
    pub command: Command,
    /// The rig in which bare tokens are read.
    pub rig: Ambient,
    /// The session that asks, if one does.
    pub caller: Option<Caller>,
    /// Whether to wait for the outcome of a wake, attach, creation or close.
    pub wait: bool,
    /// What makes a command that creates a session, work item, mail or nudge safe to repeat.
    pub idempotency: Option<Idempotency>,
}

impl From<Command> for Invocation {
    fn from(command: Command) -> Self {
        Self { command, rig: Ambient::None, caller: None, wait: false, idempotency: None }
    }
}

/// Where the ambient rig comes from.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Ambient {
    /// There is none.
    None,
    /// It is this one.
    Rig(RigName),
    /// It is the calling session's, or else this one.
    CallerOr(Option<RigName>),
}

/// A calling session.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Caller {
    /// Its bead.
    pub bead: BeadId,
    /// Its runtime's epoch, which must still be current. An operator acting for a session has none.
    pub epoch: Option<u32>,
}

/// What can be asked. Each [`Token`] is a target, resolved on the command's [`surfaces`](Self::surfaces).
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[expect(missing_docs, reason = "each variant's own text explains its fields")]
pub enum Command {
    /// Does something to one session.
    Session(Action, Token),
    /// Gives a command as if this session had: an operator claims work or sends mail for it.
    For(Token, Box<Command>),
    /// Creates a manual session of an agent config.
    New(Creation),
    /// The same, by a provider's name.
    ProviderCreate(Creation),
    /// Gives a session another alias.
    Alias { target: Token, alias: String },
    /// Queues text to be typed into a session.
    Nudge { target: Token, text: String },
    /// Explains a session, or with `template:` the number of an agent config's sessions.
    Why(Token),
    /// Lists open beads, and closed ones too if asked, of one agent config or of all.
    List { template: Option<Token>, closed: bool },
    /// Says which events concern a session and an agent config. The journal itself is the store's
    /// to read.
    Events { session: Option<Token>, template: Option<Token> },
    /// Closes beads that have been retired for this long and hold nothing.
    Prune { older_than: Duration },
    /// Assigns work to a session, or routes it to a `template:`. `work` is an ID or a new item's title.
    Sling { target: Token, work: String },
    /// Creates an item, with whatever owner and routes its placement gives.
    CreateWork { title: String, description: String, blocked_by: Vec<WorkId>, placement: Placement },
    /// Changes an item's owner and routes together.
    PlaceWork(WorkId, Placement),
    /// Reads one item.
    ShowWork(WorkId),
    /// Lists the items of these statuses.
    ListWork(Vec<WorkStatus>),
    /// Makes the caller the item's owner, and marks it in progress.
    Claim(WorkId),
    /// Finishes an item.
    Finish(WorkId),
    /// Takes an item from its owner, so that its route counts again.
    Requeue(WorkId),
    /// Moves an item to a session.
    Assign { work: WorkId, target: Token },
    /// Stores an owner unchecked.
    AssignRaw { work: WorkId, assignee: String },
    /// Sets an item's route, or its execution route.
    Route { work: WorkId, template: Token, execution: bool },
    /// The caller's next work, claimed if asked.
    Hook { claim: bool },
    /// Of the items that a custom `work_query` offered, claims the first that is free.
    ClaimFirst(Vec<WorkId>),
    /// Sends mail; `notify` also nudges and wakes the recipient.
    SendMail { to: Token, subject: Option<String>, body: String, notify: bool },
    /// Answers mail.
    ReplyMail { mail: MailId, subject: Option<String>, body: String, notify: bool },
    /// Reads a mailbox: the target's, else the caller's, else the operator's.
    Mailbox(MailboxView, Option<Token>),
    /// Marks mail as read.
    ReadMail(MailId),
    /// Takes mail out of its mailbox.
    ArchiveMail(MailId),
    /// Whether the caller is wanted gone.
    DrainCheck,
    /// The caller is done, and may be stopped.
    DrainAck,
    /// What this agent config's sessions, or else the caller, are launched with.
    Prime(Option<Token>),
    /// The caller wants to be restarted, with a new conversation.
    RequestRestart,
    /// Binds a conversation to a session.
    Bind { conversation: Conversation, target: Token },
    /// Ends one or all of a session's bindings.
    Unbind { target: Token, conversation: Option<Conversation> },
    /// Passes an event to the session that is bound to its conversation, and revives that session.
    Inbound { conversation: Conversation, text: String, dedup_key: Option<String> },
    /// Suspends or resumes an agent config, a rig or the city.
    SetSuspended(Suspendable, bool),
    /// Sets the city's stop mark.
    Stop,
    /// The same, and takes the operator's word that nothing runs any more in the city's
    /// [home](crate::home).
    Abandon,
    /// Offers the config on disk.
    Reload(Reload),
    /// Takes records in, all or nothing.
    Import(Arc<Import>),
}

/// What can be done to one session with no further argument.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Action {
    /// Lifts its hold and quarantine, and starts it once.
    Wake,
    /// The same, for a caller that then connects a terminal.
    Attach,
    /// Holds it.
    Suspend,
    /// Keeps it running.
    Pin,
    /// Takes the pin away, and no more.
    Unpin,
    /// Stops its runtime, and no more.
    Kill,
    /// Ends its conversation, restarting it if it runs.
    Reset,
    /// Ends the bead for good.
    Close,
    /// Reads it.
    Show,
    /// Finds its runtime, for a caller that then reads the output.
    Peek,
}

/// Which part of a mailbox is read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum MailboxView {
    /// The unread mail.
    Inbox,
    /// The same, for a caller that only asks whether there is any.
    Check,
    /// Read and unread mail.
    Count,
}

/// What a command gives back.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Outcome {
    /// Nothing but success.
    Done,
    /// The session that it acted on.
    Session(Arc<Bead>),
    /// A session, with the nudges that it has not received.
    Details(Arc<Bead>, Vec<Arc<Nudge>>),
    /// This name's last bead is on its way out; the wake is kept for its successor.
    Retained(NamedId, Option<Arc<Bead>>),
    /// An explanation.
    Why(Box<Why>),
    /// Several sessions.
    Sessions(Vec<Arc<Bead>>),
    /// The events to show.
    Events(EventFilter),
    /// The item that it acted on.
    Work(Arc<Work>),
    /// Several items.
    Items(Vec<Arc<Work>>),
    /// The caller's agent config has a `work_query`, which replaces the default one.
    Query(Script),
    /// What a session is, or would be, launched with.
    Launch(Box<Launch>),
    /// The mail that it acted on.
    Mail(Arc<Mail>),
    /// The mail in a mailbox.
    Mailbox(Vec<Arc<Mail>>),
    /// The nudge that it queued.
    Nudge(Arc<Nudge>),
    /// The bindings that it made or ended.
    Bindings(Vec<Arc<Binding>>),
    /// The agent config that it acted on.
    Template(AgentId),
    /// Whether the caller is wanted gone.
    Draining(bool),
    /// The config now in force.
    InForce {
        /// That config.
        config: Arc<Config>,
        /// Whether this command put it there.
        changed: bool,
        /// Why the offered one did not take force, if it did not.
        rejected: Option<String>,
    },
    /// What an import took.
    Imported(ImportReport),
}

impl Action {
    pub(super) fn surface(self) -> &'static Surface<Session> {
        match self {
            Self::Wake => &surface::WAKE,
            Self::Attach => &surface::ATTACH,
            Self::Suspend => &surface::SUSPEND,
            Self::Pin => &surface::PIN,
            Self::Unpin => &surface::UNPIN,
            Self::Kill => &surface::KILL,
            Self::Reset => &surface::RESET,
            Self::Close => &surface::CLOSE,
            Self::Show => &surface::SHOW,
            Self::Peek => &surface::PEEK,
        }
    }
}

impl MailboxView {
    pub(super) fn surface(self) -> &'static Surface<Session> {
        match self {
            Self::Inbox => &surface::MAIL_INBOX,
            Self::Check => &surface::MAIL_CHECK,
            Self::Count => &surface::MAIL_COUNT,
        }
    }
}

impl Command {
    /// The registered surface on which it resolves each of its targets.
    pub fn surfaces(&self) -> Vec<Registration> {
        match self {
            Self::CreateWork { placement, .. } | Self::PlaceWork(_, placement) => {
                placement.surfaces().collect()
            }
            Self::For(_, command) => {
                [surface::ACTING.registration].into_iter().chain(command.surfaces()).collect()
            }
            Self::Events { session, template } => {
                let session = session.as_ref().map(|_| surface::EVENTS_OF_SESSION.registration);
                let template = template.as_ref().map(|_| surface::EVENTS_OF_TEMPLATE.registration);
                session.into_iter().chain(template).collect()
            }
            _ => self.only_surface().into_iter().collect(),
        }
    }

    fn only_surface(&self) -> Option<Registration> {
        Some(match self {
            Self::Session(action, _) => action.surface().registration,
            Self::New(_) => surface::NEW.registration,
            Self::ProviderCreate(_) => surface::PROVIDER_CREATE.registration,
            Self::Alias { .. } => surface::ALIAS.registration,
            Self::Nudge { .. } => surface::NUDGE.registration,
            Self::Why(target) if is_template(target) => surface::WHY_TEMPLATE.registration,
            Self::Why(_) => surface::WHY_SESSION.registration,
            Self::List { template, .. } => template.as_ref().map(|_| surface::LIST.registration)?,
            Self::Sling { target, .. } if is_template(target) => {
                surface::SLING_TEMPLATE.registration
            }
            Self::Sling { .. } => surface::SLING_SESSION.registration,
            Self::Assign { .. } => surface::ASSIGN.registration,
            Self::Route { execution, .. } => route_surface(*execution).registration,
            Self::SendMail { .. } => surface::MAIL_SEND.registration,
            Self::ReplyMail { .. } => surface::MAIL_REPLY.registration,
            Self::Mailbox(view, target) => target.as_ref().map(|_| view.surface().registration)?,
            Self::Bind { .. } => surface::BIND.registration,
            Self::Unbind { .. } => surface::UNBIND.registration,
            Self::SetSuspended(Suspendable::Agent(_), suspended) => {
                suspend_surface(*suspended).registration
            }
            Self::Prime(target) => target.as_ref().map(|_| surface::PRIME.registration)?,
            Self::Import(_) => surface::IMPORT.registration,
            Self::SetSuspended(Suspendable::Rig(_) | Suspendable::City, _)
            | Self::For(..)
            | Self::Prune { .. }
            | Self::Events { .. }
            | Self::CreateWork { .. }
            | Self::PlaceWork(..)
            | Self::ShowWork(_)
            | Self::ListWork(_)
            | Self::Claim(_)
            | Self::Finish(_)
            | Self::Requeue(_)
            | Self::AssignRaw { .. }
            | Self::Hook { .. }
            | Self::ClaimFirst(_)
            | Self::ReadMail(_)
            | Self::ArchiveMail(_)
            | Self::DrainCheck
            | Self::DrainAck
            | Self::RequestRestart
            | Self::Inbound { .. }
            | Self::Stop
            | Self::Abandon
            | Self::Reload(_) => return None,
        })
    }

    /// Whether it never writes.
    pub fn only_reads(&self) -> bool {
        matches!(
            self,
            Self::Session(Action::Show | Action::Peek, _)
                | Self::Why(_)
                | Self::List { .. }
                | Self::Events { .. }
                | Self::ShowWork(_)
                | Self::ListWork(_)
                | Self::Hook { claim: false }
                | Self::Mailbox(..)
                | Self::DrainCheck
                | Self::Prime(_)
        )
    }
}

/// Whether `target` has the `template:` prefix. `sling` and `session why` take either a session or
/// an agent config, and the prefix alone decides which, before any look-up.
pub(super) fn is_template(target: &Token) -> bool {
    target.as_str().starts_with(TEMPLATE_PREFIX)
}

pub(super) fn route_surface(execution: bool) -> &'static Surface<Factory> {
    if execution { &surface::EXECUTION_ROUTE } else { &surface::ROUTE }
}

pub(super) fn suspend_surface(suspended: bool) -> &'static Surface<Factory> {
    if suspended { &surface::AGENT_SUSPEND } else { &surface::AGENT_RESUME }
}

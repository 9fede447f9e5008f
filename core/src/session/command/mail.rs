//! Commands that send mail and nudges, and read mailboxes.

use alloc::{format, string::String, sync::Arc, vec::Vec};

use super::{Decided, Decider, MailboxView, Outcome, checked_text, notice, session::Reached};
use crate::{
    base::{
        error::{Code, Error},
        limits::MAX_QUEUED_NUDGES,
        names::{HUMAN, MailId, NamedId, NudgeId, Token},
    },
    session::{
        records::{
            bead::Bead,
            city::Retained,
            delivery::{Mail, Nudge, NudgeStatus, Recipient},
            journal::{Event, Reason},
        },
        resolve::{Occupancy, SessionTarget, surface},
        store::Index,
    },
};

const SUBJECT_LENGTH: usize = 80;

impl Decider<'_> {
    pub(super) fn nudge(&mut self, target: &Token, text: &str) -> Decided {
        let target = self.session(&surface::NUDGE, target)?;
        let reached = self.reach(target)?;
        Ok(Outcome::Nudge(self.queue_nudge(&reached, text)?))
    }

    pub(super) fn queue_nudge(
        &mut self,
        reached: &Reached,
        text: &str,
    ) -> Result<Arc<Nudge>, Error> {
        if !self.has_room_for_a_nudge(reached)? {
            let message = format!("{MAX_QUEUED_NUDGES} nudges wait for that session already");
            let hint = "`gc session show` says what they wait for; mail has no such limit";
            return Err(Error::new(Code::SessionBlocked, message, hint));
        }
        let to = match reached {
            Reached::Bead(bead) => Recipient::Bead(bead.id.clone()),
            Reached::Successor(identity) => {
                self.retain(identity, Retained::Delivery)?;
                Recipient::Successor(identity.clone())
            }
        };
        let id = NudgeId::from_serial(self.txn.next_serial()?);
        self.txn.note(Event::new(id.token(), Reason::NudgeQueued(to.token())));
        self.txn.put(Nudge {
            id,
            to,
            text: checked_text("nudge", text)?,
            status: NudgeStatus::Queued,
            attempts: 0,
            retry_at: None,
            error: None,
            created_at: self.txn.now,
        })
    }

    /// This adds no guard, so nudges that race may pass the limit by a few.
    pub(super) fn has_room_for_a_nudge(&self, reached: &Reached) -> Result<bool, Error> {
        let index = match reached {
            Reached::Bead(bead) => Index::Undelivered(bead.id.clone()),
            Reached::Successor(identity) => Index::RetainedNudges(identity.clone()),
        };
        // The first of these also holds failed nudges, and the second those of other sessions.
        for superset in [&index, &Index::Nudges(NudgeStatus::Queued)] {
            if self.txn.snapshot.count(superset, MAX_QUEUED_NUDGES)? < MAX_QUEUED_NUDGES {
                return Ok(true);
            }
        }
        let nudges = self.txn.browse::<Nudge>(&index)?;
        let queued = nudges.iter().filter(|nudge| nudge.status == NudgeStatus::Queued);
        Ok(queued.count() < MAX_QUEUED_NUDGES as usize)
    }

    /// Requests a wake. Unlike an operator's wake, this lifts neither a hold nor a quarantine.
    pub(super) fn rouse(&mut self, reached: &Reached) -> Result<(), Error> {
        match reached {
            Reached::Successor(identity) => self.retain(identity, Retained::Wake).map(drop),
            Reached::Bead(bead) => {
                let wake = |bead: &mut Bead| {
                    bead.request_wake();
                    bead.health.note_new_work();
                };
                self.txn.edit_bead(bead, Some(Reason::WakeRequested), wake).map(drop)
            }
        }
    }

    pub(super) fn send_mail(
        &mut self,
        to: &Token,
        subject: Option<&str>,
        body: &str,
        notify: bool,
    ) -> Decided {
        let target = match to.as_str() {
            HUMAN => None,
            _ => Some(self.session(&surface::MAIL_SEND, to)?),
        };
        self.post(target, Letter::new(subject, body, None)?, notify)
    }

    pub(super) fn reply(
        &mut self,
        id: &MailId,
        subject: Option<&str>,
        body: &str,
        notify: bool,
    ) -> Decided {
        let original = self.mail(id)?;
        // A stored sender is a bead ID or a fully qualified name, so it is resolved without the
        // ambient rig.
        let target = match original.from.as_str() {
            HUMAN => None,
            sender => Some(self.txn.resolve_session(&surface::MAIL_REPLY, sender, None)?),
        };
        let echoed = format!("Re: {}", original.subject.trim_start_matches("Re: "));
        checked_text("reply", subject.filter(|_| body.is_empty()).unwrap_or(body))?;
        self.post(target, Letter::new(subject.or(Some(&echoed)), body, Some(id.clone()))?, notify)
    }

    /// Stores the mail. Mail to a configured name goes to the name's mailbox rather than the
    /// bead's, so that the name's next bead can still read it.
    fn post(&mut self, target: Option<SessionTarget>, letter: Letter, notify: bool) -> Decided {
        let to = match &target {
            None => HUMAN.into(),
            Some(SessionTarget::Name(name)) => name.named.id.token(),
            Some(SessionTarget::Bead(bead)) => bead.id.token(),
        };
        let reached = match target {
            Some(target) => Some(self.reach(target)?),
            None => None,
        };
        let from = self.caller_bead()?.map_or_else(|| HUMAN.into(), |bead| address(&bead));
        let Letter { subject, body, reply_to } = letter;
        let id = MailId::from_serial(self.txn.next_serial()?);
        self.txn.note(Event::new(id.token(), Reason::MailSent(to.clone())));
        let created_at = self.txn.now;
        let mail = self.txn.put(Mail {
            id,
            from,
            to,
            subject,
            body,
            reply_to,
            read: false,
            archived: false,
            created_at,
        })?;
        match &reached {
            Some(reached) if notify => {
                self.notify(reached, &notice::of_mail(&mail.id))?;
                self.rouse(reached)?;
            }
            Some(Reached::Successor(identity)) => drop(self.retain(identity, Retained::Delivery)?),
            Some(Reached::Bead(_)) | None => {}
        }
        Ok(Outcome::Mail(mail))
    }

    pub(super) fn mailbox(&mut self, view: MailboxView, target: Option<&Token>) -> Decided {
        let owners = match target {
            Some(token) if token.as_str() == HUMAN => [token.clone()].into(),
            Some(token) => match self.session(view.surface(), token)? {
                SessionTarget::Bead(bead) => mailboxes(&bead),
                SessionTarget::Name(name) => match name.occupancy {
                    Occupancy::Canonical(bead) => mailboxes(&bead),
                    Occupancy::Vacant | Occupancy::Vacating => [name.named.id.token()].into(),
                },
            },
            None => {
                self.caller_bead()?.map_or_else(|| [HUMAN.into()].into(), |bead| mailboxes(&bead))
            }
        };
        let mut mail: Vec<Arc<Mail>> = Vec::new();
        for owner in owners {
            mail.extend(self.txn.browse(&Index::Mailbox(owner))?);
        }
        mail.retain(|mail| view == MailboxView::Count || !mail.read);
        mail.sort_by(|left, right| (left.created_at, &left.id).cmp(&(right.created_at, &right.id)));
        Ok(Outcome::Mailbox(mail))
    }

    fn mail(&mut self, id: &MailId) -> Result<Arc<Mail>, Error> {
        self.txn.by_id(id.token())?.ok_or_else(|| {
            Error::new(
                Code::MailNotFound,
                format!("there is no mail `{id}`"),
                "`gc mail inbox` shows the unread mail",
            )
        })
    }

    /// `edit` marks the mail as read or archived, after which its notice is of no use.
    pub(super) fn edit_mail(&mut self, id: &MailId, edit: impl FnOnce(&mut Mail)) -> Decided {
        let mut mail = Arc::unwrap_or_clone(self.mail(id)?);
        edit(&mut mail);
        self.withdraw_notice_of(id)?;
        Ok(Outcome::Mail(self.txn.put(mail)?))
    }
}

struct Letter {
    subject: String,
    body: String,
    reply_to: Option<MailId>,
}

impl Letter {
    /// Either the subject or the body may be left out.
    fn new(subject: Option<&str>, body: &str, reply_to: Option<MailId>) -> Result<Self, Error> {
        let body = if body.is_empty() && subject.is_some() {
            String::new()
        } else {
            checked_text("mail", body)?
        };
        let first_line = || {
            body.trim_start().lines().take(1).flat_map(str::chars).take(SUBJECT_LENGTH).collect()
        };
        let subject =
            subject.map_or_else(|| Ok(first_line()), |subject| checked_text("subject", subject))?;
        Ok(Self { subject, body, reply_to })
    }
}

fn address(bead: &Bead) -> Token {
    bead.candidate_for().map_or_else(|| bead.id.token(), NamedId::token)
}

fn mailboxes(bead: &Bead) -> Vec<Token> {
    [bead.id.token()].into_iter().chain(bead.candidate_for().map(NamedId::token)).collect()
}

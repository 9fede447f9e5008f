//! Commands that send mail and nudges, and read mailboxes.

use alloc::{format, string::String, sync::Arc, vec::Vec};

use super::{Decided, Deciding, MailboxView, Outcome, checked_text, session::Reached};
use crate::{
    bead::Bead,
    city::Retained,
    delivery::{Mail, Nudge, NudgeStatus, Recipient},
    error::{Code, Error},
    journal::{Event, Reason},
    names::{HUMAN, MailId, NamedId, NudgeId, Token},
    resolve::{Occupancy, SessionTarget, surface},
    store::Index,
};

const SUBJECT_LENGTH: usize = 80;

impl Deciding<'_> {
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

    /// Nudges, and sets a one-shot intent that lifts neither a hold nor a quarantine.
    pub(super) fn rouse(&mut self, reached: &Reached, text: &str) -> Result<(), Error> {
        self.queue_nudge(reached, text)?;
        match reached {
            Reached::Successor(identity) => self.retain(identity, Retained::Wake).map(drop),
            Reached::Bead(bead) => {
                let wake = |bead: &mut Bead| {
                    bead.wake_pending = true;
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
        let target =
            (to.as_str() != HUMAN).then(|| self.session(&surface::MAIL_SEND, to)).transpose()?;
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
        // A stored sender is canonical, so it is read exactly, in no rig.
        let sender = Some(original.from.as_str()).filter(|sender| *sender != HUMAN);
        let target = sender
            .map(|sender| self.txn.resolve_session(&surface::MAIL_REPLY, sender, None))
            .transpose()?;
        let echoed = format!("Re: {}", original.subject.trim_start_matches("Re: "));
        checked_text("reply", subject.filter(|_| body.is_empty()).unwrap_or(body))?;
        self.post(target, Letter::new(subject.or(Some(&echoed)), body, Some(id.clone()))?, notify)
    }

    /// Mail to a name belongs to the name, and so outlasts the bead.
    fn post(&mut self, target: Option<SessionTarget>, letter: Letter, notify: bool) -> Decided {
        let to = match &target {
            None => HUMAN.into(),
            Some(SessionTarget::Name(name)) => name.named.id.token(),
            Some(SessionTarget::Bead(bead)) => bead.id.token(),
        };
        let reached = target.map(|target| self.reach(target)).transpose()?;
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
            Some(reached) if notify => self.rouse(
                reached,
                &format!("You have mail. Read it with: gc mail read {}", mail.id),
            )?,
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

    pub(super) fn edit_mail(&mut self, id: &MailId, edit: impl FnOnce(&mut Mail)) -> Decided {
        let mut mail = Arc::unwrap_or_clone(self.mail(id)?);
        edit(&mut mail);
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

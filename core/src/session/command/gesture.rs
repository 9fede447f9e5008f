//! Commands that Gas City's prompts use, each of which is a few of the design's in one commit.

use alloc::{format, string::String, vec::Vec};

use super::{Action, Command, Decided, Decider, Outcome, invalid, session::existing};
use crate::{
    base::names::{MailId, Token},
    session::{
        config::Mode,
        records::{
            bead::{Bead, StopReason},
            journal::Reason,
        },
        resolve::surface,
        store::Index,
    },
};

/// One such command.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Gesture {
    /// Mails this subject and body to the caller, and has it restarted with a new conversation. An
    /// on-demand named session only gets the mail, since a person may be talking to it.
    Handoff(String, String),
    /// Only mails them to the caller.
    Memo(String, String),
    /// Mails them to this session, and kills it.
    HandoffOf(Token, String, String),
    /// Sends the mail of the command to every session that runs, but the caller.
    Broadcast,
    /// Marks mail as unread.
    MarkUnread(MailId),
    /// Stops this session once its turn is over. It starts again if it has a reason to run.
    Drain(Token),
}

impl Decider<'_> {
    pub(crate) fn make(&mut self, gesture: &Gesture, command: &Command) -> Decided {
        match gesture {
            Gesture::Memo(subject, body) => {
                let caller = self.calling_session()?;
                self.mail_to(&caller, subject, body)
            }
            Gesture::Handoff(subject, body) => {
                let caller = self.calling_session()?;
                let mail = self.mail_to(&caller, subject, body)?;
                let named = caller.identity().and_then(|id| self.txn.config.named_session(id));
                if named.is_some_and(|named| named.mode == Mode::OnDemand) {
                    return Ok(mail);
                }
                self.request_restart()
            }
            Gesture::HandoffOf(target, subject, body) => {
                let bead = existing(self.session(&surface::HANDOFF, target)?)?;
                let mail = self.mail_to(&bead, subject, body)?;
                if bead.run.is_some() {
                    self.act_on_session(Action::Kill, &bead.id.token())?;
                }
                Ok(mail)
            }
            Gesture::Broadcast => self.broadcast(command),
            Gesture::MarkUnread(id) => self.edit_mail(id, |mail| mail.read = false),
            Gesture::Drain(target) => {
                let bead = existing(self.session(&surface::DRAIN, target)?)?;
                if !bead.is_up() {
                    return Ok(Outcome::Session(bead));
                }
                let reason = Some(Reason::Stopping(StopReason::ScaleDown));
                let mark = |bead: &mut Bead| bead.mark_stopping(StopReason::ScaleDown);
                Ok(Outcome::Session(self.txn.edit_bead(&bead, reason, mark)?))
            }
        }
    }

    fn mail_to(&mut self, bead: &Bead, subject: &str, body: &str) -> Decided {
        let to = bead.candidate_for().map_or_else(|| bead.id.token(), |name| name.token());
        // That address is qualified already.
        let rig = self.rig.take();
        let sent = self.send_mail(&to, Some(subject), body, false);
        self.rig = rig;
        sent
    }

    fn broadcast(&mut self, command: &Command) -> Decided {
        let Command::SendMail { subject, body, notify, .. } = command else {
            return Err(invalid(format!("{command:?} is no mail"), "broadcast a `SendMail`").into());
        };
        let caller = self.caller.as_ref().map(|caller| caller.bead.clone());
        let mut sent = Vec::new();
        for bead in self.txn.browse::<Bead>(&Index::WorkingSet)? {
            if bead.is_up()
                && bead.is_receptive()
                && Some(&bead.id) != caller.as_ref()
                && let Outcome::Mail(mail) =
                    self.send_mail(&bead.id.token(), subject.as_deref(), body, *notify)?
            {
                sent.push(mail);
            }
        }
        Ok(Outcome::Mailbox(sent))
    }
}

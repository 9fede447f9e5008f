//! The nudges that `gc` writes itself. Each is withdrawn when what it says stops being true.

use alloc::{format, string::String, sync::Arc};

use super::{Decider, session::Reached};
use crate::{
    base::{
        error::Error,
        names::{MailId, WorkId, id_after},
        phrase::word,
    },
    session::{
        records::{
            bead::Bead,
            delivery::{Nudge, NudgeStatus},
            journal::{Event, Reason},
            work::{Work, WorkStatus},
        },
        store::{Index, Key},
    },
};

pub(super) fn of_mail(mail: &MailId) -> String {
    format!("You have mail. Read it with: gc mail read {mail}")
}

fn of_lost_item(item: &WorkId) -> String {
    format!("{} has been taken from you. Stop working on it.", word(item.as_str()))
}

impl Decider<'_> {
    /// Queues a notice, unless the recipient has all the nudges that may wait for it.
    pub(super) fn notify(&mut self, reached: &Reached, text: &str) -> Result<(), Error> {
        if self.has_room_for_a_nudge(reached)? {
            self.queue_nudge(reached, text)?;
        }
        Ok(())
    }

    /// The notice of a mail is minted right after it, so it has the next ID.
    pub(super) fn withdraw_notice_of(&mut self, mail: &MailId) -> Result<(), Error> {
        let Some(id) = id_after(mail.as_str()) else { return Ok(()) };
        let is_notice = |nudge: &Arc<Nudge>| nudge.text == of_mail(mail);
        if self.txn.snapshot.value(&Key::Id(id.clone()))?.is_some_and(|it| is_notice(&it))
            && let Some(nudge) = self.txn.by_id(id)?
        {
            self.withdraw(&nudge, "its mail has been read")?;
        }
        Ok(())
    }

    /// Tells each session from which the command has taken an item in the middle of it.
    pub(super) fn tell_former_owners(&mut self) -> Result<(), Error> {
        for (before, after) in self.txn.changes::<Work>() {
            let Some(before) = before.filter(|before| before.assignee != after.assignee) else {
                continue;
            };
            let (former, owner) = (self.txn.exact_owner(&before)?, self.txn.exact_owner(&after)?);
            if former == owner {
                continue;
            }
            let notice = of_lost_item(&after.id);
            let is_caller = |bead: &Bead| self.caller.as_ref().is_some_and(|it| it.bead == bead.id);
            let is_told =
                |bead: &Arc<Bead>| bead.is_receptive() && bead.is_up() && !is_caller(bead);
            if let Some(former) = former.filter(is_told)
                && before.status == WorkStatus::InProgress
            {
                self.notify(&Reached::Bead(former), &notice)?;
            }
            let Some(owner) = owner else { continue };
            for stale in self.txn.scan::<Nudge>(Index::Undelivered(owner.id.clone()))? {
                if stale.text == notice {
                    self.withdraw(&stale, "the item is its own again")?;
                }
            }
        }
        Ok(())
    }

    /// A withdrawn notice is settled like a delivered one. A failed nudge would stay on its session
    /// for a person to look at, and nothing has failed.
    fn withdraw(&mut self, nudge: &Arc<Nudge>, why: &str) -> Result<(), Error> {
        if nudge.status == NudgeStatus::Queued {
            self.txn.note(Event::new(nudge.id.token(), Reason::NudgeFailed(why.into())));
            self.txn.put(Nudge { status: NudgeStatus::Delivered, ..nudge.given_up(why) })?;
        }
        Ok(())
    }
}

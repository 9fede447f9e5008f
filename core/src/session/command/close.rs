//! The only way in which a bead comes to be closed.

use alloc::{format, sync::Arc, vec::Vec};
use core::time::Duration;

use super::{Decided, Decider, Goal, Outcome};
use crate::{
    base::{
        error::{Code, Error},
        phrase::{list, word},
    },
    session::{
        records::{
            bead::{Bead, Origin, State},
            delivery::{Nudge, NudgeStatus},
            journal::{Event, Reason},
            work::Work,
        },
        store::{Index, Key},
    },
};

impl Decider<'_> {
    /// Accepts a close, unless the bead owns unfinished work. The commit is guarded on that check,
    /// so if a close and an assignment race, only one of them succeeds.
    pub(super) fn close(&mut self, bead: &Arc<Bead>) -> Result<Arc<Bead>, Error> {
        self.goal = Some(Goal::Closed(bead.id.clone()));
        if bead.closing || !bead.is_open() {
            return Ok(bead.clone());
        }
        let owned = self.txn.work_of(bead)?.all();
        if owned.is_empty() { self.accept_close(bead) } else { Err(owns_work(bead, &owned)) }
    }

    fn accept_close(&mut self, bead: &Arc<Bead>) -> Result<Arc<Bead>, Error> {
        self.demote_rivals(bead)?;
        for conversation in &bead.bindings {
            self.txn.delete(Key::Binding(conversation.clone()))?;
        }
        for nudge in self.txn.scan::<Nudge>(Index::Undelivered(bead.id.clone()))? {
            if nudge.status == NudgeStatus::Queued {
                let why = "its session was closed";
                self.txn.note(Event::new(nudge.id.token(), Reason::NudgeFailed(why.into())));
                self.txn.put(nudge.given_up(why))?;
            }
        }
        self.txn.edit_bead(bead, Some(Reason::CloseAccepted), Bead::accept_close)
    }

    /// If `bead` is the winner among duplicates, demotes the others. Otherwise closing it would
    /// make one of them the name's canonical bead.
    fn demote_rivals(&mut self, bead: &Bead) -> Result<(), Error> {
        let Some(identity) = bead.candidate_for() else { return Ok(()) };
        let candidates = self.txn.scan::<Bead>(Index::Candidates(identity.clone()))?;
        let now = self.txn.now;
        if candidates.iter().all(|rival| rival.rank() >= bead.rank()) {
            for loser in candidates.iter().filter(|rival| rival.id != bead.id) {
                self.txn.edit_bead(loser, Some(Reason::LostTo(bead.id.clone())), |loser| {
                    loser.demote(now)
                })?;
            }
        }
        Ok(())
    }

    pub(super) fn prune(&mut self, older_than: Duration) -> Decided {
        let mut closed = Vec::new();
        for bead in self.txn.browse::<Bead>(&Index::OpenBeads)? {
            let configured = bead
                .candidate_for()
                .is_some_and(|id| self.txn.config.named_session(id.as_str()).is_some());
            let wanted =
                configured || bead.wake_pending || (bead.eligible && bead.has_anchor_mark());
            let retired = matches!(bead.state, State::Drained | State::Archived)
                || (bead.state == State::Orphaned && bead.origin == Origin::Ephemeral);
            let old = bead.rested_at.after(older_than) <= self.txn.now;
            if retired && old && !wanted && self.txn.work_of(&bead)?.all().is_empty() {
                closed.push(self.accept_close(&bead)?);
            }
        }
        Ok(Outcome::Sessions(closed))
    }
}

fn owns_work(bead: &Bead, owned: &[Arc<Work>]) -> Error {
    let items = list(owned.iter().map(|work| format!("{} ({})", work.id, work.title)));
    let id = owned.first().map(|work| word(work.id.as_str())).unwrap_or_default();
    Error::new(
        Code::SessionOwnsWork,
        format!("session {} ({}) owns unfinished work: {items}", bead.handle(), bead.id),
        format!(
            "for each item, run `gc work requeue {id}`, `gc work assign {id} <session>` or `gc work close {id}`"
        ),
    )
}

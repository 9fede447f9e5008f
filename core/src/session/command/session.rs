//! Commands that set and clear a session's marks, and list sessions.

use alloc::{format, sync::Arc, vec::Vec};

use super::{Action, Decided, Decider, Goal, Halt, Outcome, Source, is_template};
use crate::{
    base::{
        error::{Code, Error},
        names::{NamedId, Token},
        phrase::word,
    },
    session::{
        records::{
            backing::Backing,
            bead::{Bead, State, StopReason},
            city::Retained,
            journal::{Event, Reason},
            pace::Pace,
        },
        report::why::{self, Why},
        resolve::{Name, Occupancy, SessionTarget, surface},
        rules::gate::{Applicant, Gate},
        store::Index,
    },
};

/// A target that can receive work, a wake or a message.
pub(super) enum Reached {
    Bead(Arc<Bead>),
    /// A name whose last bead is on its way out.
    Successor(NamedId),
}

impl Decider<'_> {
    /// Finds who receives what is sent to `target`, and materializes a name that has no bead. If a
    /// name's bead is closing, its successor receives. A closing bead that was addressed directly
    /// has no successor, and is refused.
    pub(super) fn reach(&mut self, target: SessionTarget) -> Result<Reached, Error> {
        Ok(match target {
            SessionTarget::Bead(bead) => {
                bead.check_receptive()?;
                Reached::Bead(bead)
            }
            SessionTarget::Name(Name { named, occupancy }) => match occupancy {
                Occupancy::Vacant => Reached::Bead(self.txn.materialize(&named)?),
                Occupancy::Canonical(bead) if !bead.closing => Reached::Bead(bead),
                Occupancy::Canonical(_) | Occupancy::Vacating => Reached::Successor(named.id),
            },
        })
    }

    /// Like [`reach`](Self::reach), for a command that needs a bead now. If the name's bead is
    /// still on its way out, the command halts, and is decided again later.
    pub(crate) fn reach_bead(&mut self, target: SessionTarget) -> Decided<Arc<Bead>> {
        match self.reach(target)? {
            Reached::Bead(bead) => Ok(bead),
            Reached::Successor(identity) => Err(Halt::Barrier(identity)),
        }
    }

    /// Records a wake or a delivery on the identity, for its next bead. Returns the identity's
    /// highest generation so far.
    pub(super) fn retain(&mut self, identity: &NamedId, demand: Retained) -> Result<u32, Error> {
        let mut record = self.txn.identity(identity)?;
        record.retained = record.retained.max(Some(demand));
        if demand == Retained::Wake {
            self.txn.note(Event::new(identity.token(), Reason::WakeRetained));
        }
        Ok(self.txn.put(record)?.generation)
    }

    pub(super) fn act_on_session(&mut self, action: Action, token: &Token) -> Decided {
        let target = self.session(action.surface(), token)?;
        let bead = match action {
            Action::Wake | Action::Attach => return self.wake(target),
            Action::Close => self.close(&existing(target)?)?,
            Action::Show => {
                let bead = existing(target)?;
                let nudges = self.txn.scan(Index::Undelivered(bead.id.clone()))?;
                return Ok(Outcome::Details(bead, nudges));
            }
            Action::Peek => existing(target)?,
            Action::Suspend => {
                let bead = self.reach_bead(target)?;
                self.txn.edit_bead(&bead, Some(Reason::Held), Bead::hold)?
            }
            Action::Pin => {
                let bead = self.reach_bead(target)?;
                self.txn.edit_bead(&bead, Some(Reason::Pinned), Bead::pin)?
            }
            Action::Unpin => self.edit_existing(target, Reason::Unpinned, Bead::unpin)?,
            Action::Kill => {
                self.edit_existing(target, Reason::Stopping(StopReason::Kill), |bead| {
                    bead.mark_stopping(StopReason::Kill);
                })?
            }
            Action::Reset => self.edit_existing(target, Reason::Reset, |bead| {
                bead.end_conversation();
                bead.mark_stopping(StopReason::Reset);
            })?,
        };
        Ok(Outcome::Session(bead))
    }

    fn edit_existing(
        &mut self,
        target: SessionTarget,
        reason: Reason,
        edit: impl FnOnce(&mut Bead),
    ) -> Result<Arc<Bead>, Error> {
        let bead = existing(target)?;
        bead.check_not_closing()?;
        self.txn.edit_bead(&bead, Some(reason), edit)
    }

    fn wake(&mut self, target: SessionTarget) -> Decided {
        match self.reach(target)? {
            Reached::Successor(identity) => {
                let generation = self.retain(&identity, Retained::Wake)?;
                self.goal = Some(Goal::Succeeded(identity.clone(), generation));
                let closing = self.txn.scan(Index::Candidates(identity.clone()))?.pop();
                Ok(Outcome::Retained(identity, closing))
            }
            Reached::Bead(bead) => {
                let wake = match self.source {
                    Source::Operator | Source::Proven(_) => Bead::force_wake,
                    Source::Unproven(_) => Bead::wake_unless_failing,
                };
                let woken = self.txn.edit_bead(&bead, Some(Reason::WakeRequested), wake)?;
                self.expect_start(woken)
            }
        }
    }

    pub(super) fn expect_start(&mut self, bead: Arc<Bead>) -> Decided {
        let under_way = bead.state == State::Creating && bead.is_up();
        self.goal =
            Some(Goal::Started(bead.id.clone(), bead.epoch.saturating_add(u32::from(!under_way))));
        let mut is_contested = false;
        if let Some(identity) = bead.identity().filter(|_| !bead.is_up()) {
            is_contested = self
                .txn
                .name_holders(identity)?
                .iter()
                .any(|holder| holder.identity() != Some(identity));
        }
        let backing = Backing::of(&bead, &self.txn.config, &self.txn.city);
        // A pace or an embargo only puts a start off, so it is no ground for a refusal.
        let (applicant, pace) = (Applicant::Bead(&bead), Pace::default());
        self.blocked = Gate { applicant, backing, is_contested, pace, embargo: None }.refusal();
        Ok(Outcome::Session(bead))
    }

    pub(super) fn why(&mut self, target: &Token) -> Decided {
        let (snapshot, now) = (self.txn.snapshot, self.txn.now);
        let why = if is_template(target) {
            let template = self.template(&surface::WHY_TEMPLATE, target)?;
            Why::Template(why::template(snapshot, &template, now)?)
        } else {
            let session = self.session(&surface::WHY_SESSION, target)?;
            Why::Session(why::session(snapshot, &session.into(), now)?)
        };
        Ok(Outcome::Why(why.into()))
    }

    pub(super) fn list_sessions(&mut self, template: Option<&Token>, closed: bool) -> Decided {
        let template = template.map(|token| self.template(&surface::LIST, token)).transpose()?;
        let mut beads: Vec<Arc<Bead>> = self.txn.browse(&Index::OpenBeads)?;
        if closed {
            beads.extend(self.txn.browse(&Index::ClosedBeads)?);
            beads.sort_by(|left, right| left.id.cmp(&right.id));
        }
        beads.retain(|bead| template.as_ref().is_none_or(|template| bead.template == *template));
        Ok(Outcome::Sessions(beads))
    }
}

/// The bead of a target, for a command that materializes nothing.
pub(super) fn existing(target: SessionTarget) -> Result<Arc<Bead>, Error> {
    match target {
        SessionTarget::Bead(bead)
        | SessionTarget::Name(Name { occupancy: Occupancy::Canonical(bead), .. }) => Ok(bead),
        SessionTarget::Name(Name { named, .. }) => Err(Error::new(
            Code::SessionNotFound,
            format!("`{}` is reserved, and has no session now", named.id),
            format!("`gc session wake {}` creates and starts one", word(named.id.as_str())),
        )),
    }
}

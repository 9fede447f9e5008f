//! The work items and their cards, as one commit in the making leaves them.
//!
//! Whatever changes an item, by whichever command or pass, ends in [`Board::finish`]. That works out
//! what follows for the item and for those that depend on it, so no way to change one can forget to.

mod change;
mod import;
mod links;
mod pour;
mod settle;
mod sling;
mod steps;

use alloc::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    vec::Vec,
};
use core::mem::take;

pub(super) use self::import::with_present_titles;
use self::settle::Standing;
pub use self::sling::{Aim, aim, rig_of};
use super::{CityCommit, CityView, DetailKey, Detailed, News};
use crate::{
    base::{
        error::Error,
        names::{NamedId, WorkId},
        time::Timestamp,
    },
    session::{
        command::Decider,
        records::{bead::Bead, restraint::Restraint, work::Work},
        store::{ALL, Record, Write, transaction::Transaction},
    },
    tracker::{Card, Listing, Tracked},
};

/// The tracker's part in one decision. The session model's part is made through `desk`.
pub(super) struct Board<'d, 'a> {
    desk: &'d mut Decider<'a>,
    view: CityView<'a>,
    /// Each card that has been read: as it is stored, and as it is now.
    cards: BTreeMap<WorkId, (Option<Arc<Card>>, Arc<Card>)>,
    /// For each item, those that have come to depend on it in this commit.
    arrivals: BTreeMap<WorkId, BTreeSet<WorkId>>,
    /// The items whose restraints, or whose effect on others, may be out of date.
    unsettled: BTreeSet<WorkId>,
    /// What the dependents of each item have been told of it.
    standings: BTreeMap<WorkId, Standing>,
    /// The roots and convoys of which a member has ended, and which may therefore be complete.
    wholes: BTreeSet<WorkId>,
    /// For each root, the steps that this commit has made.
    new_steps: BTreeMap<WorkId, BTreeSet<WorkId>>,
    /// The bead of each named session that has been given something. A scan would not find one that
    /// this commit has minted, and would mint another.
    named: BTreeMap<NamedId, Arc<Bead>>,
    /// Whether the items bring their own times, as imported ones do.
    keeps_times: bool,
    /// The rest of the commit.
    commit: CityCommit,
}

impl CityCommit {
    /// Adds all that follows from its changes to work items.
    pub(super) fn settle(&mut self, view: CityView<'_>, now: Timestamp) -> Result<(), Error> {
        let is_work = |write: &Write| matches!(write, Write::Put(Record::Work(_)));
        if self.sessions.writes.iter().any(is_work) && view.details.are_writable()? {
            self.go_on(view, now, |_| Ok(()))?;
        }
        Ok(())
    }

    /// Has `act` make further changes to work items, and adds all that follows.
    pub(super) fn go_on(
        &mut self,
        view: CityView<'_>,
        now: Timestamp,
        act: impl FnOnce(&mut Board<'_, '_>) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let txn = Transaction::resume(view.sessions, now, take(&mut self.sessions))?;
        let mut desk = Decider::new(txn, None)?;
        let mut board = Board::new(&mut desk, view);
        board.adopt(take(self));
        act(&mut board)?;
        *self = board.finish()?;
        self.sessions = desk.txn.finish().unwrap_or_default();
        Ok(())
    }
}

impl<'d, 'a> Board<'d, 'a> {
    pub(super) fn new(desk: &'d mut Decider<'a>, view: CityView<'a>) -> Self {
        let (cards, arrivals, unsettled, standings, commit) = Default::default();
        let (wholes, new_steps, named, keeps_times) = Default::default();
        Self {
            desk,
            view,
            cards,
            arrivals,
            unsettled,
            standings,
            wholes,
            new_steps,
            named,
            keeps_times,
            commit,
        }
    }

    /// Goes on from the details of `commit`.
    fn adopt(&mut self, mut commit: CityCommit) {
        for change in
            commit.changes.extract_if(.., |it| matches!(it.after.key(), DetailKey::Card(_)))
        {
            if let Some(card) = Card::of(change.after) {
                self.cards.insert(card.id.clone(), (change.before.and_then(Card::of), card));
            }
        }
        self.commit = commit;
    }

    fn now(&self) -> Timestamp {
        self.desk.txn.now
    }

    fn card(&mut self, id: &WorkId) -> Result<Arc<Card>, Error> {
        if let Some((_, card)) = self.cards.get(id) {
            return Ok(card.clone());
        }
        let stored = self.view.get::<Card>(&DetailKey::Card(id.clone()))?;
        let card = stored.clone().unwrap_or_else(|| Card::new(id.clone()).into());
        self.cards.insert(id.clone(), (stored, card.clone()));
        Ok(card)
    }

    /// The item of this ID, unless there is none or it has been deleted.
    fn find(&mut self, id: &WorkId) -> Result<Option<Tracked>, Error> {
        match self.desk.txn.by_id::<Work>(id.token())? {
            Some(work) if !work.is_under(Restraint::Deleted) => {
                Ok(Some(Tracked::new(work, Some(self.card(id)?))))
            }
            Some(_) | None => Ok(None),
        }
    }

    /// The same, which must exist.
    pub(super) fn item(&mut self, id: &WorkId) -> Result<Tracked, Error> {
        Ok(Tracked::new(self.desk.work(id)?, Some(self.card(id)?)))
    }

    /// The item as it was before this commit.
    fn as_stored(&mut self, id: &WorkId) -> Result<Option<Tracked>, Error> {
        let Some(work) = self.desk.txn.as_stored::<Work>(id.token())? else { return Ok(None) };
        self.card(id)?;
        Ok(Some(Tracked::new(work, self.cards.get(id).and_then(|(stored, _)| stored.clone()))))
    }

    pub(super) fn edit_card<R>(
        &mut self,
        id: &WorkId,
        edit: impl FnOnce(&mut Card) -> R,
    ) -> Result<R, Error> {
        let mut card = Arc::unwrap_or_clone(self.card(id)?);
        let result = edit(&mut card);
        if let Some((_, present)) = self.cards.get_mut(id).filter(|(_, present)| **present != card)
        {
            *present = card.into();
            self.unsettled.insert(id.clone());
        }
        Ok(result)
    }

    fn edit_work(&mut self, id: &WorkId, edit: impl FnOnce(&mut Work)) -> Result<(), Error> {
        let before = self.desk.work(id)?;
        let mut after = Work::clone(&before);
        edit(&mut after);
        if after != *before {
            self.desk.store_and_announce(after)?;
            self.unsettled.insert(id.clone());
        }
        Ok(())
    }

    /// The items that depend on `id`, among the closed ones or the unfinished.
    fn dependents(&mut self, id: &WorkId, are_closed: bool) -> Result<Vec<Tracked>, Error> {
        let mut ids = self.arrivals.get(id).cloned().unwrap_or_default();
        // To read its card is to be guarded against a dependent that arrives meanwhile.
        if self.as_stored(id)?.is_some() {
            let stored = self.view.listed(&Listing::Dependents(id.clone(), are_closed), ALL)?;
            ids.extend(stored.iter().map(|work| work.id.clone()));
        }
        let mut dependents = Vec::new();
        for dependent in ids {
            dependents.extend(self.find(&dependent)?.filter(|item| {
                item.work.is_unfinished() != are_closed
                    && (item.work.blocked_by.contains(id) || item.card.links.contains_key(id))
            }));
        }
        Ok(dependents)
    }

    pub(super) fn tell(&mut self, id: &WorkId, news: News) {
        self.commit.tell(id.token(), news);
    }

    /// Settles every item that has changed, and gives the tracker's part of the commit.
    pub(super) fn finish(mut self) -> Result<CityCommit, Error> {
        self.settle()?;
        if !self.keeps_times && self.view.details.are_writable()? {
            self.stamp()?;
        }
        for (id, (stored, card)) in take(&mut self.cards) {
            let is_unchanged =
                stored.as_ref().map_or_else(|| *card == Card::new(id.clone()), |it| *it == card);
            if is_unchanged {
                let stored = stored.map(|card| Card::clone(&card).detail());
                self.commit.expected.push((DetailKey::Card(id), stored));
            } else {
                self.commit.replace(stored.as_ref(), Arc::unwrap_or_clone(card));
            }
        }
        self.desk.txn.is_accompanied |= !self.commit.changes.is_empty();
        Ok(self.commit)
    }

    /// Notes the time on each item that has changed, other than in what it waits for and who needs it.
    fn stamp(&mut self) -> Result<(), Error> {
        let own_part = |item: &Tracked| {
            let mut card = Card::clone(&item.card);
            card.arrivals = 0;
            (Work { waiting_for: BTreeSet::new(), ..Work::clone(&item.work) }, card)
        };
        let now = self.now();
        for id in Vec::from_iter(self.standings.keys().cloned()) {
            if let Some((before, after)) = self.as_stored(&id)?.zip(self.find(&id)?)
                && after.updated_at() != now
                && own_part(&before) != own_part(&after)
            {
                self.edit_card(&id, |card| card.updated_at = Some(now))?;
            }
        }
        Ok(())
    }
}

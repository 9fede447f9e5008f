//! The cards of imported items.

use alloc::{sync::Arc, vec::Vec};

use super::Board;
use crate::{
    base::{error::Error, names::WorkId},
    city::{CityView, DetailKey},
    session::{
        records::work::{Work, WorkStatus},
        store::{Key, Record},
        transfer::import::Import,
    },
    tracker::{Card, Status},
};

impl Board<'_, '_> {
    /// Gives each item its card. An item that an earlier import has brought without one gets it now,
    /// and what has been written on it since then stays.
    pub(in crate::city) fn import(&mut self, cards: Vec<Arc<Card>>) -> Result<(), Error> {
        self.keeps_times = true;
        let now = self.now();
        for imported in cards {
            let id = imported.id.clone();
            let Some(work) = self.desk.txn.by_id::<Work>(id.token())? else { continue };
            let is_new = self.as_stored(&id)?.is_none();
            let own = self.card(&id)?;
            if !is_new && (own.is_imported || self.find(&id)?.is_none()) {
                continue;
            }
            let mut card = Arc::unwrap_or_clone(imported);
            if !is_new {
                card.keep(&own);
            }
            // What a worker here has begun is not taken out of its hands.
            if !is_new && work.status != WorkStatus::Open {
                (card.mark, card.defer_until) = (own.mark, own.defer_until);
            }
            if card.defer_until.take_if(|time| *time <= now).is_some() {
                card.mark = card.mark.filter(|mark| *mark != Status::Deferred);
            }
            let is_hooked = card.mark == Some(Status::Hooked) && work.assignee.is_some();
            let must_wait = card.defer_until.is_some() || card.is_template || card.mark.is_some();
            self.edit_card(&id, |own| *own = card)?;
            if is_new && work.is_unfinished() && must_wait {
                let status = if is_hooked { WorkStatus::InProgress } else { WorkStatus::Open };
                self.edit_work(&id, |work| work.status = status)?;
            }
        }
        Ok(())
    }
}

/// `import`, with the present title of each item that has been retitled or deleted since it was
/// first imported. An import would otherwise take it for another item with the same ID.
pub(in crate::city) fn with_present_titles(
    view: CityView<'_>,
    import: &Arc<Import>,
) -> Result<Arc<Import>, Error> {
    let present = |id: WorkId, title: &str| {
        let stored = view.sessions.value::<Work>(&Key::Id(id.token()))?;
        let Some(work) = stored.filter(|work| work.title != title) else { return Ok(None) };
        let card = view.get::<Card>(&DetailKey::Card(id))?;
        let is_same = card.is_some_and(|card| card.first_title.as_deref() == Some(title));
        Ok::<_, Error>(is_same.then(|| work.title.clone()))
    };
    let mut retitled = import.clone();
    for (at, bead) in import.legacy.iter().enumerate() {
        if let Some(title) = present(bead.id.as_str().into(), &bead.title)? {
            Arc::make_mut(&mut retitled).legacy[at].title = title;
        }
    }
    for (at, record) in import.native.iter().enumerate() {
        if let Record::Work(work) = record
            && let Some(title) = present(work.id.clone(), &work.title)?
        {
            Arc::make_mut(&mut retitled).native[at] = Work { title, ..Work::clone(work) }.into();
        }
    }
    Ok(retitled)
}

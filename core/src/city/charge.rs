//! Stores a reading of a transcript. The controller does so for the sessions on its machine, and
//! each pod for its own.

use super::{CityCommit, CityView, DetailKey};
use crate::{
    base::{names::AgentId, time::Timestamp},
    session::{
        config::Oversight,
        records::{bead::Bead, work::Work},
        store::{Key, Unreadable},
    },
    usage::{Meter, Reading, Slip, Spend, Tally},
};

impl CityCommit {
    /// Adds each charge of `reading` that is new, wherever it counts. The meter that says which are
    /// new is written with them, so none is ever counted twice.
    pub(super) fn charge(
        &mut self,
        view: CityView<'_>,
        oversight: &Oversight,
        reading: &Reading,
        now: Timestamp,
    ) -> Result<(), Unreadable> {
        let Some(bead) = view.sessions.value::<Bead>(&Key::Id(reading.bead.token()))? else {
            return Ok(());
        };
        let key = DetailKey::Meter(bead.id.clone());
        for (charge, item) in self.edit(view, &key, || Meter::new(&bead), |it| it.count(reading))? {
            // A pod's clock may be ahead, and must not begin the next period for everyone.
            let (at, template) = (charge.at.min(now), &bead.template);
            let hour = Slip::hour_of(at);
            let blank = || Slip {
                bead: bead.id.clone(),
                hour,
                template: template.clone(),
                lines: [].into(),
            };
            let key = DetailKey::Slip(bead.id.clone(), hour);
            self.edit(view, &key, blank, |slip| slip.add(at, item.as_ref(), &charge.spend))?;
            self.add_to_tally(view, oversight, template, at, &charge.spend)?;
            let Some(id) = item else { continue };
            let work = view.sessions.value::<Work>(&Key::Id(id.token()))?;
            self.edit_item(view, &id, |item| {
                item.spent.add(&charge.spend);
                item.spender = Some(template.clone());
                item.is_closed = work.is_none_or(|work| !work.is_unfinished());
            })?;
        }
        Ok(())
    }

    pub(super) fn add_to_tally(
        &mut self,
        view: CityView<'_>,
        oversight: &Oversight,
        template: &AgentId,
        at: Timestamp,
        spend: &Spend,
    ) -> Result<(), Unreadable> {
        let (key, blank) = (DetailKey::Tally(template.clone()), || Tally::new(template.clone()));
        self.edit(view, &key, blank, |tally| tally.add(at, spend, oversight))
    }
}

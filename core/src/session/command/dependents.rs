//! Tells a pass that is about to stop a dependency that a dependent has come to need it.

use alloc::collections::BTreeSet;

use super::Decider;
use crate::{
    base::error::Error,
    session::records::{annex::Annex, bead::Bead, city::Identity, work::Work},
};

impl Decider<'_> {
    /// Raises the [`Annex::Stirrings`] of each agent config with dependencies that the command may
    /// have given a session to start. No index lists such sessions, so a pass cannot guard on one.
    pub(super) fn note_stirrings(&mut self) -> Result<(), Error> {
        let config = self.txn.config.clone();
        if config.dependents_first().next().is_none() {
            return Ok(());
        }
        let mut stirred = BTreeSet::new();
        let may_start = |bead: &Bead| bead.is_receptive() && !bead.is_up();
        let changed = self.txn.changes::<Bead>().into_iter().map(|(_, bead)| bead);
        stirred.extend(changed.filter(|bead| may_start(bead)).map(|bead| bead.template.clone()));
        for (_, work) in self.txn.changes::<Work>() {
            let owner = self.busied_by(&work)?.filter(|owner| may_start(owner));
            stirred.extend(owner.map(|owner| owner.template.clone()));
        }
        for (_, identity) in self.txn.changes::<Identity>() {
            stirred.extend(config.named_session(&identity.id).map(|named| named.template.clone()));
        }
        let templates = stirred.iter().filter_map(|id| config.template(id));
        for template in templates.filter(|template| !template.depends_on.is_empty()) {
            let annex = Annex::Stirrings.about(template.id.as_str());
            self.txn.edit_pool(&annex, |annex| annex.round = annex.round.wrapping_add(1))?;
        }
        Ok(())
    }
}

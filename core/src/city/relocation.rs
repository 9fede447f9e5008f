//! What follows when a city's directory has been moved.

use alloc::vec::Vec;

use crate::{
    base::{error::Error, time::Timestamp},
    session::{
        config::{Config, RuntimeKind},
        records::{
            bead::{Bead, StopReason},
            journal::Reason,
        },
        store::{Commit, Index, Snapshot, transaction::Transaction},
    },
};

/// The commit that restarts every session of a city whose directory has moved, if it has any.
///
/// A runtime has the old path in its environment, where it no longer finds `gc` or the city. That
/// is drift, although no config has changed.
pub fn relocation(snapshot: &dyn Snapshot, now: Timestamp) -> Result<Option<Commit>, Error> {
    let mut txn = Transaction::begin(snapshot, now)?;
    let config = txn.config.clone();
    let beads = match config.settings().runtime {
        RuntimeKind::K8s => Vec::new(),
        _ => txn.scan::<Bead>(Index::WorkingSet)?,
    };
    for bead in beads.iter().filter(|bead| bead.is_receptive()) {
        let reason =
            if bead.is_up() { Reason::Stopping(StopReason::Drift) } else { Reason::Drifted };
        txn.edit_bead(bead, Some(reason), |bead| {
            bead.mark_stopping(StopReason::Drift);
            // Programs file a conversation under its directory, and would not find it again.
            if !keeps_its_directory(bead, &config) {
                bead.end_conversation();
            }
        })?;
    }
    Ok(txn.finish())
}

fn keeps_its_directory(bead: &Bead, config: &Config) -> bool {
    let Some(template) = config.template(&bead.template) else { return false };
    let rig_path = config.rig_of(template).map(|rig| &rig.path);
    template.process.work_dir.as_ref().or(rig_path).is_some_and(|path| path.starts_with('/'))
}

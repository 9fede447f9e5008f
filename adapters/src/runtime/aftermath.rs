//! Looks for what an ended run has left behind while the controller is still deciding on a successor.
//!
//! The look goes over every process of the machine. If it finds none of the run's, none can come
//! later, so the successor's start need not look again.

use std::{
    sync::{Mutex, MutexGuard, PoisonError},
    thread::{self, JoinHandle},
};

use super::{
    keeper,
    process::{self, Mark},
    registry::Run,
    tree,
};

/// The one look that is under way or was made last. It says whether nothing was left.
#[derive(Default)]
pub(super) struct Aftermath(Mutex<Option<(Mark, JoinHandle<bool>)>>);

impl Aftermath {
    /// When many end at once, only the first is looked into: their starts share one look anyway.
    pub(super) fn look_into(&self, run: Run) {
        // Without marks, the command of a keeper that was killed is known only once it has begun.
        if process::is_portable() && keeper::ended_at(&run.dir).is_none() {
            return;
        }
        let mut latest = self.latest();
        if latest.as_ref().is_none_or(|(_, look)| look.is_finished()) {
            let mark = run.record.mark;
            let look = move || tree::processes(&run).is_ok_and(|left| left.is_empty());
            *latest = thread::Builder::new().spawn(look).ok().map(|look| (mark, look));
        }
    }

    /// Whether it is proven that nothing of `run` is left. It waits for a look that is under way.
    pub(super) fn is_clear(&self, run: &Run) -> bool {
        let own = self.latest().take_if(|(mark, _)| *mark == run.record.mark);
        own.is_some_and(|(_, look)| look.join().unwrap_or(false))
    }

    fn latest(&self) -> MutexGuard<'_, Option<(Mark, JoinHandle<bool>)>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

//! Ends the wait of each item whose time has come.

use alloc::vec::Vec;

use super::Pass;
use crate::{
    agent::DeadlineKind,
    base::{error::Error, limits::MAX_DEFERRALS_PER_PASS},
    tracker::Listing,
};

impl Pass<'_, '_> {
    pub(super) fn end_deferrals(&mut self) -> Result<(), Error> {
        let view = self.facts.view;
        // Most passes find nothing due, and need to read only the soonest item to know that.
        let mut due = Vec::new();
        for limit in [1, MAX_DEFERRALS_PER_PASS] {
            due.clear();
            for work in view.listed(&Listing::Deferred, limit)? {
                let time = view.tracked(work.clone())?.card.defer_until.unwrap_or_default();
                if !self.alarm.has_come(DeadlineKind::Deferral, work.id.token(), time) {
                    break;
                }
                due.push(work.id.clone());
            }
            if due.is_empty() {
                return Ok(());
            }
        }
        let mut commit = self.begin();
        commit.go_on(self.view(), self.now(), |board| {
            due.iter().try_for_each(|id| board.end_deferral(id))
        })?;
        self.submit(commit)
    }
}

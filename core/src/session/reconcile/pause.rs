//! Ends the backoffs, rests and quarantines whose time is over.

use alloc::vec::Vec;

use super::Pass;
use crate::{
    base::{limits::QUARANTINE, names::Token, time::TimerKind},
    session::{
        records::{
            health::{Pause, PauseKind},
            journal::Reason,
        },
        rules::sessions::Session,
    },
};

impl Pass<'_> {
    pub(super) fn end_pauses(&mut self) {
        for position in self.fleet.sessions.positions() {
            let Session { bead, work, outline, .. } = &self.fleet.sessions[position];
            if outline.is_paused
                && let Some(pause) = bead.health.pause
                && (bead.is_in_working_set() || !work.is_empty())
                && let Some(reason) = self.pause_over(bead.id.token(), pause)
            {
                self.change(position, reason, |bead| bead.health.end_pause());
            }
        }
        let pools = self.fleet.pools.values();
        let paused = pools.filter_map(|pool| Some((pool.template.clone(), pool.health.pause?)));
        for (template, pause) in Vec::from_iter(paused) {
            if let Some(reason) = self.pause_over(template.token(), pause) {
                self.change_pool(&template, reason, |pool| pool.health.end_pause());
            }
        }
    }

    fn pause_over(&mut self, subject: Token, pause: Pause) -> Option<Reason> {
        let longest = match pause.kind {
            PauseKind::Backoff | PauseKind::Quarantine => QUARANTINE,
            PauseKind::Rest => self.config.settings().patrol_interval,
        };
        self.has_waited(TimerKind::Pause, subject, pause.until, longest)
            .then_some(Reason::PauseOver(pause.kind))
    }
}

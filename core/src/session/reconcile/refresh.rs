//! Runs each `active` session's `session_live` commands, and runs them again when they change.
//!
//! What was run is kept in memory and not in the store, so a new controller runs them once more.

use super::{Pass, memory::Refresh};
use crate::session::{
    config::Fingerprint,
    runtime::{Effect, Launch},
};

impl Pass<'_> {
    pub(super) fn refresh_sessions(&mut self) {
        let mut refreshes = core::mem::take(&mut self.memory.refreshes);
        refreshes.retain(|tag, refresh| refresh.in_flight || self.current_run(tag).is_some());
        if self.config.templates().all(|template| template.process.session_live.is_empty()) {
            self.memory.refreshes = refreshes;
            return;
        }
        for bead in self.fleet.sessions.iter().map(|session| &session.bead) {
            let template = self.config.template(&bead.template);
            let Some(template) = template.filter(|template| {
                !template.process.session_live.is_empty() && self.is_listening(bead)
            }) else {
                continue;
            };
            let commands = Fingerprint::of_texts(
                template.process.session_live.iter().map(|live| live.command.as_str()),
            );
            let last = refreshes.get(&bead.tag());
            if last.is_none_or(|last| !last.in_flight && last.commands != commands) {
                refreshes.insert(bead.tag(), Refresh { commands, in_flight: true });
                self.plan
                    .effects
                    .push(Effect::Refresh(Launch::new(bead, template, self.config).into()));
            }
        }
        self.memory.refreshes = refreshes;
    }
}

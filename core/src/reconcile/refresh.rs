//! Has each `active` session's `session_live` commands run, and run again when they change.
//!
//! What was run is only remembered, so a new controller runs them once more.

use super::{Pass, memory::Refresh};
use crate::{
    config::Fingerprint,
    runtime::{Effect, Launch},
};

impl Pass<'_> {
    pub(super) fn refresh_sessions(&mut self) {
        let mut refreshes = core::mem::take(&mut self.memory.refreshes);
        refreshes.retain(|tag, refresh| refresh.in_flight || self.current_run(tag).is_some());
        let any = self.config.templates().any(|it| !it.process.session_live.is_empty());
        for bead in self.fleet.sessions.iter().take_while(|_| any).map(|session| &session.bead) {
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

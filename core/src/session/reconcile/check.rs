//! Runs custom `scale_check`s, off the loop, and stores their answers for status.

use alloc::vec::Vec;

use super::{Pass, memory::Check};
use crate::{
    base::{limits::SHORTEST_CHECK_LIMIT, time::TimerKind},
    session::{
        config::{Fingerprint, Template},
        records::journal::Reason,
        runtime::{Effect, Script},
    },
};

impl Pass<'_> {
    pub(super) fn run_scale_checks(&mut self) {
        let (config, fleet) = (self.config, &self.fleet);
        let is_checked = |template: &Template| {
            template.scale_check.is_some() && !fleet.gate_of_pool(template).is_blocked()
        };
        // A check that is still running is remembered even if it is no longer wanted. Otherwise its
        // late answer could be taken for the answer of a newer command.
        self.memory.checks.retain(|id, check| {
            check.ended_at.is_none() || config.template(id).is_some_and(is_checked)
        });
        for template in Vec::from_iter(config.templates().filter(|template| is_checked(template))) {
            if let Some(command) = &template.scale_check {
                self.run_check(template, command);
            }
        }
        let answers: Vec<_> = self
            .memory
            .checks
            .iter()
            .filter_map(|(id, check)| Some((id.clone(), check.answer.clone()?)))
            .collect();
        for (template, answer) in answers {
            let reason = answer.clone().map_or_else(Reason::CheckFailed, Reason::CheckAnswered);
            self.change_pool(&template, reason, |pool| pool.check = Some(answer));
        }
    }

    fn run_check(&mut self, template: &Template, command: &str) {
        let period = self.config.settings().patrol_interval;
        let (digest, queue) =
            (Fingerprint::of_texts([command]), self.fleet.queue_length(&template.id));
        let mut last = self.memory.checks.get(&template.id).cloned();
        if let Some(last) = last.as_mut().filter(|last| last.command != digest) {
            last.answer = None;
            self.memory.checks.insert(template.id.clone(), last.clone());
        }
        let ask = match &last {
            None => true,
            Some(Check { ended_at: None, .. }) => false,
            Some(last) if (last.command, last.queue) != (digest, queue) => true,
            Some(Check { ended_at: Some(ended), .. }) => {
                self.has_waited(TimerKind::Check, template.id.token(), ended.after(period), period)
            }
        };
        if ask {
            let answer = last.and_then(|last| last.answer);
            self.memory.checks.insert(
                template.id.clone(),
                Check { command: digest, queue, ended_at: None, answer },
            );
            let script =
                Script::new(self.config, template, command, period.max(SHORTEST_CHECK_LIMIT));
            self.plan.effects.push(Effect::Check(script));
        }
    }
}

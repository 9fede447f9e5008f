//! Runs custom `scale_check`s, off the loop, and stores their answers for status.

use alloc::vec::Vec;

use super::{Pass, memory::Check};
use crate::{
    config::{Fingerprint, Template},
    journal::Reason,
    limits::SHORTEST_CHECK_LIMIT,
    runtime::{Effect, Script},
    time::TimerKind,
};

impl Pass<'_> {
    pub(super) fn run_checks(&mut self) {
        let (config, city) = (self.config, self.fleet.city.clone());
        let is_checked = |template: &Template| {
            template.scale_check.is_some() && !city.stopped && !city.suspends(config, template)
        };
        // One that still runs is kept, so that its late answer is not taken for another command's.
        self.memory.checks.retain(|id, check| {
            check.ended_at.is_none() || config.template(id).is_some_and(is_checked)
        });
        for template in config.templates().filter(|template| is_checked(template)) {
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
        let ask = last.as_ref().is_none_or(|last| {
            last.ended_at.is_some_and(|ended| {
                (last.command, last.queue) != (digest, queue)
                    || self.has_waited(
                        TimerKind::Check,
                        template.id.token(),
                        ended.after(period),
                        period,
                    )
            })
        });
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

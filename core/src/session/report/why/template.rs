//! Why one agent config has as many sessions as it has.

use alloc::{format, string::String, vec::Vec};

use serde::Serialize;

use super::{DEPENDENCY, Factor, View};
use crate::{
    base::{
        names::{AgentId, BeadId},
        phrase::word,
    },
    session::{
        config::Template,
        resolve::TEMPLATE_PREFIX,
        rules::{gate::Obstacle, projection::Demand},
    },
};

/// The kind of a [`Factor`] that comes from a `scale_check`.
pub const SCALE_CHECK: &str = "scale-check";

/// The demand for one agent config's ephemerals, and what bounds it.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize)]
pub struct TemplateWhy {
    /// The agent config.
    pub template: AgentId,
    /// Its `active` and `creating` sessions, of any origin.
    pub sessions: Vec<BeadId>,
    /// The ephemerals among them that count toward demand.
    pub supply: u32,
    /// How many of those there should be, if that is known.
    pub demand: Option<u32>,
    /// What asks for them. The largest number wins.
    pub causes: Vec<Factor>,
    /// The caps over it, narrowest first.
    pub caps: Vec<Cap>,
    /// What keeps supply from demand.
    pub waits: Vec<Factor>,
    /// The command that would change things.
    pub remedy: Option<String>,
}

/// One cap, and who takes its slots.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize)]
pub struct Cap {
    /// The agent config, rig or city that has it, in words.
    pub scope: String,
    /// Its slots.
    pub max_active_sessions: u32,
    /// What the sessions that hold one go by.
    pub holders: Vec<String>,
}

impl View<'_> {
    pub(super) fn template(&self, template: &Template) -> Option<TemplateWhy> {
        let demand = self.projection.demand.get(&template.id)?;
        let beads = self.fleet.sessions.iter().map(|session| &session.bead);
        let running = beads.filter(|bead| bead.run.is_some());
        let caps = template.scopes().filter_map(|scope| {
            let holders = running.clone().filter(|bead| scope.holds(&bead.template));
            Some(Cap {
                max_active_sessions: self.fleet.config.cap(&scope)?,
                holders: holders.map(|bead| bead.handle().into()).collect(),
                scope: format!("{scope}"),
            })
        });
        let own = running.clone().filter(|bead| bead.template == template.id);
        let waits = self.hindrances(template, demand);
        let remedy = waits.iter().find_map(|wait| wait.remedy.clone()).or_else(|| {
            let target = word(&format!("{TEMPLATE_PREFIX}{}", template.id));
            let is_idle = template.scale_check.is_none() && demand.target() == Some(0);
            (is_idle && demand.supplied() == 0).then(|| format!("gc sling {target} WORK"))
        });
        Some(TemplateWhy {
            template: template.id.clone(),
            sessions: own.map(|bead| bead.id.clone()).collect(),
            supply: demand.supplied(),
            demand: demand.target(),
            causes: self.sources(template, demand),
            caps: caps.collect(),
            remedy,
            waits,
        })
    }

    fn sources(&self, template: &Template, demand: &Demand) -> Vec<Factor> {
        let (queued, floor) = (self.fleet.queue_length(&template.id), template.min_active_sessions);
        let asked = demand.asked.map(|asked| match &template.scale_check {
            Some(command) => Factor::new(SCALE_CHECK, format!("{asked}, from `{command}`")),
            None => {
                let busy = asked.saturating_sub(queued);
                Factor::new("work", format!("{asked}: {queued} queued and {busy} being worked on"))
            }
        });
        let floor =
            (floor > 0).then(|| Factor::new("floor", format!("{floor}, its min_active_sessions")));
        let needed = demand
            .satisfies_dependency
            .then(|| Factor::new(DEPENDENCY, format!("1, for {}", self.dependents(&template.id))));
        [asked, floor, needed].into_iter().flatten().collect()
    }

    fn hindrances(&self, template: &Template, demand: &Demand) -> Vec<Factor> {
        let fleet = self.fleet;
        let pool = fleet.pools.get(&template.id);
        let gate = fleet.gate_of_pool(template);
        let obstacles = gate.obstacles();
        // A failed check is told between the hard blockers and the waits that end by themselves.
        let (blockers, pauses): (Vec<_>, Vec<_>) =
            obstacles.iter().partition(|obstacle| matches!(obstacle, Obstacle::Blocker(_)));
        let in_words = |obstacle| self.obstacle(&gate, None, obstacle);
        let mut waits = Vec::from_iter(blockers.into_iter().map(in_words));
        if let (Some(command), None) = (&template.scale_check, demand.asked) {
            let failure = pool.and_then(|pool| pool.check.clone()?.err());
            let what = failure.map_or("has not answered".into(), |why| format!("failed: {why}"));
            waits.push(Factor::new(SCALE_CHECK, format!("`{command}` {what}")));
        }
        waits.extend(pauses.into_iter().map(in_words));
        if demand.shortfall() > 0 {
            waits.extend(self.missing_dependency(template));
            waits.extend(self.full_caps(template));
        }
        if demand.surplus() > 0 {
            let runs = demand.supply.iter().filter_map(|at| fleet.sessions[*at].bead.run.as_ref());
            let until = runs.filter_map(|run| run.drain_at).min();
            let detail = format!(
                "{} too many; one drains when it has no work, pin or terminal",
                demand.surplus()
            );
            waits.push(Factor { until, ..Factor::new("surplus", detail) });
        }
        waits
    }
}

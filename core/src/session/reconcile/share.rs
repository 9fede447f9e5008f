//! Shares out the room under a rig's or the city's cap: what has waited longest is served first.

use alloc::{collections::BTreeMap, vec::Vec};

use super::Pass;
use crate::{
    base::{
        names::{AgentId, WorkId},
        time::Timestamp,
    },
    session::{
        config::Template,
        rules::projection::{Demand, Projection},
    },
};

/// The claim of one missing ephemeral to a slot. The least is served first.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Claim<'a> {
    /// False for one that dependents wait for, so that they cannot use up the room that it needs.
    can_wait: bool,
    since: Timestamp,
    item: Option<WorkId>,
    template: &'a AgentId,
}

impl<'a> Pass<'a> {
    pub(super) fn mint_waves(&mut self, projection: &Projection) {
        let all = self.config.templates().zip(projection.demand.values());
        let mut short = Vec::from_iter(all.filter(|(_, demand)| demand.shortfall() > 0));
        short.sort_by_key(|(_, demand)| !demand.satisfies_dependency);
        self.note_unserved(&short);
        short.retain(|(template, _)| {
            self.fleet.gate_of_pool(template).permit().is_some()
                && self.begin_start(projection, template).is_some()
        });
        let shares = self.share_out(projection, &short);
        for (template, demand) in short {
            let share = shares.get(&template.id).copied().unwrap_or(0);
            let size = self.wave_size(projection, template, demand).min(share);
            if size > 0 {
                self.memory.unserved_since.remove(&template.id);
                self.mint_wave(projection, template, size);
            }
        }
    }

    /// Demand from a floor or a `scale_check` has no item to tell its age, so that is remembered.
    fn note_unserved(&mut self, short: &[(&Template, &Demand)]) {
        let earlier = core::mem::take(&mut self.memory.unserved_since);
        for (template, demand) in short {
            if demand.shortfall() > self.fleet.queue_length(&template.id)
                && self.config.shared_caps(template).next().is_some()
            {
                let since = earlier.get(&template.id).copied().unwrap_or(self.now());
                self.memory.unserved_since.insert(template.id.clone(), since);
            }
        }
    }

    /// How many ephemerals each agent config may mint.
    fn share_out(
        &mut self,
        projection: &Projection,
        short: &[(&'a Template, &Demand)],
    ) -> BTreeMap<&'a AgentId, u32> {
        let mut claims = Vec::new();
        for (template, demand) in short {
            let size = self.wave_size(projection, template, demand);
            claims.extend(self.claims(template, demand, size).map(|claim| (claim, *template)));
        }
        claims.sort_by(|left, right| left.0.cmp(&right.0));
        let (slots, mut shares) = (self.slots.clone(), BTreeMap::new());
        for (_, template) in claims {
            if self.headroom(template) > 0 {
                *self.slots.entry(template.id.clone()).or_default() += 1;
                *shares.entry(&template.id).or_default() += 1;
            }
        }
        self.slots = slots;
        shares
    }

    fn claims(
        &self,
        template: &'a Template,
        demand: &Demand,
        size: u32,
    ) -> impl Iterator<Item = Claim<'a>> {
        // The first items will be taken by the ephemerals that are there, and have no work.
        let idle = demand.supply.iter().filter(|at| !self.fleet.sessions[**at].is_busy()).count();
        let queue = self.fleet.queues.get(&template.id);
        let mut items = queue.into_iter().flat_map(|queue| &queue.ages).skip(idle);
        let unserved_since = self.memory.unserved_since.get(&template.id).copied();
        let is_awaited = demand.satisfies_dependency && demand.supply.is_empty();
        (0..size).map(move |rank| {
            let item = items.next();
            Claim {
                can_wait: !(is_awaited && rank == 0),
                since: item.map(|(at, _)| *at).or(unserved_since).unwrap_or(self.now()),
                item: item.map(|(_, id)| id.clone()),
                template: &template.id,
            }
        })
    }
}

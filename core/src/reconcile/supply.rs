//! Generic supply: minting ephemerals, and the caps and guards that bound it.

use alloc::{collections::BTreeSet, format, sync::Arc, vec::Vec};

use super::Pass;
use crate::{
    bead::{Bead, Origin, StopReason, Wave},
    config::{Config, Scope, Template},
    journal::Reason,
    limits::MAX_WAVE,
    names::{Alias, Token, base_name, ends_like_an_id, qualifier, qualify},
    standing::{Demand, Projection},
    store::{Commit, Guard, Index, Key, Record},
};

impl Pass<'_> {
    /// Generic demand only ever mints fresh ephemerals.
    pub(super) fn mint_wave(
        &mut self,
        projection: &Projection,
        template: &Template,
        demand: &Demand,
    ) {
        if demand.blocked || demand.shortfall() == 0 {
            return;
        }
        let pool = self.pool(&template.id);
        let paused = pool.health.pause.is_some();
        let size = if paused { 0 } else { self.wave_size(projection, template, demand) };
        let Some(mut commit) = self.begin_start(projection, template).filter(|_| size > 0) else {
            return;
        };
        self.guard_caps(&mut commit, template);
        self.guard_demand(&mut commit, template, size);
        commit.guards.push(Guard::Get(
            Key::Pool(template.id.clone()),
            self.fleet.pools.get(&template.id).cloned().map(Record::Pool),
        ));
        let wave = Wave {
            round: pool.round,
            arrivals: pool.arrivals,
            for_queue: self.fleet.queue_length(&template.id) > 0,
        };

        let taken: BTreeSet<Token> =
            self.fleet.sessions.iter().flat_map(|session| session.bead.claims()).collect();
        let mut aliases = free_aliases(self.config, template, &taken);
        let mut launches = Vec::new();
        for _ in 0..size {
            let mut bead = loop {
                let bead =
                    Bead::new(self.next_id(), template.id.clone(), Origin::Ephemeral, self.now());
                if !taken.contains(bead.session_name.as_str()) {
                    break bead;
                }
            };
            bead.alias = aliases.next();
            bead.alias_is_generated = bead.alias.is_some();
            commit.guards.extend(bead.claims().map(|name| Guard::size(Index::Claimants(name), 0)));
            launches.push(self.begin_run(&mut bead, template, Some(wave)));
            self.add_bead(&mut commit, bead, Reason::Minted);
        }
        *self.slots.entry(template.id.clone()).or_default() += size;
        self.submit_starts(commit, launches);
    }

    /// An ephemeral that is on its way back, from a restart or a backoff, comes before any fresh one.
    fn wave_size(&self, projection: &Projection, template: &Template, demand: &Demand) -> u32 {
        let room = self.headroom(template).min(MAX_WAVE);
        // An owner that this pass started again changes both supply and demand. The next pass counts anew.
        if room == 0 || self.supply_of(template).len() != demand.supply.len() {
            return 0;
        }
        let (mut returning, mut busy, mut slotless) = (0, 0, 0);
        for (session, standing) in self.fleet.sessions.iter().zip(&projection.sessions) {
            let bead = &session.bead;
            let restarts =
                bead.stopping().is_some_and(StopReason::restarts) && standing.blockers.is_empty();
            if bead.origin == Origin::Ephemeral
                && bead.template == template.id
                && (restarts || (bead.run.is_none() && standing.should_run()))
            {
                returning += 1;
                busy += u32::from(session.is_busy() && template.scale_check.is_none());
                slotless += u32::from(bead.run.is_none());
            }
        }
        let target = demand.asked.map_or(0, |asked| asked.saturating_add(busy)).max(demand.floor);
        let room = self.headroom(template).saturating_sub(slotless).min(room);
        target.saturating_sub(demand.supplied()).saturating_sub(returning).min(room)
    }

    fn slots_in(&self, scope: &Scope) -> u32 {
        let inside = self.slots.iter().filter(|(template, _)| scope.holds(template));
        inside.map(|(_, count)| count).sum()
    }

    pub(super) fn headroom(&self, template: &Template) -> u32 {
        let room = |scope| Some(self.config.cap(&scope)?.saturating_sub(self.slots_in(&scope)));
        template.scopes().filter_map(room).min().unwrap_or(u32::MAX)
    }

    pub(super) fn guard_caps(&self, commit: &mut Commit, template: &Template) {
        for scope in template.scopes().filter(|scope| self.config.cap(scope).is_some()) {
            let taken = self.slots_in(&scope);
            commit.guards.push(Guard::size(Index::Slots(scope), taken));
        }
    }

    fn supply_of(&self, template: &Template) -> Vec<usize> {
        let is_supply = |bead: &Arc<Bead>| bead.is_supply() && bead.template == template.id;
        (0..self.fleet.sessions.len())
            .filter(|position| is_supply(&self.fleet.sessions[*position].bead))
            .collect()
    }

    /// Guards the supply, and the default demand as far as `beyond` sessions past that supply.
    pub(super) fn guard_demand(&self, commit: &mut Commit, template: &Template, beyond: u32) {
        let supply = self.supply_of(template);
        let supplied = u32::try_from(supply.len()).unwrap_or(u32::MAX);
        commit.guards.push(Guard::size(Index::Supply(template.id.clone()), supplied));
        if template.scale_check.is_none() {
            let (enough, waiting) =
                (supplied.saturating_add(beyond), self.fleet.queue_length(&template.id));
            commit.guards.push(Guard::Count(
                Index::Queue(template.id.clone()),
                enough,
                waiting.min(enough),
            ));
            if waiting < enough {
                supply.into_iter().for_each(|position| self.guard_work(commit, position));
            }
        }
    }

    pub(super) fn guard_work(&self, commit: &mut Commit, position: usize) {
        let session = &self.fleet.sessions[position];
        commit.guards.push(Guard::members(Index::OwnedBy(session.bead.id.token()), &session.work));
    }
}

/// The namepool in order, then `<agent>-<n>`, less whatever is in use or reserved.
fn free_aliases<'a>(
    config: &'a Config,
    template: &'a Template,
    taken: &'a BTreeSet<Token>,
) -> impl Iterator<Item = Alias> + 'a {
    let (rig, agent) = (qualifier(template.id.as_str()), base_name(template.id.as_str()));
    let numbered = (template.namepool.len() + 1..).map(move |slot| format!("{agent}-{slot}"));
    let mut offered = BTreeSet::new();
    let names =
        template.namepool.iter().cloned().chain(numbered.take_while(|name| !ends_like_an_id(name)));
    names.map(move |name| Alias::from(qualify(rig, &name))).filter(move |alias| {
        let name = alias.as_str();
        !taken.contains(name)
            && config.reserver(name).is_none()
            && config.template(name).is_none()
            && offered.insert(alias.clone())
    })
}

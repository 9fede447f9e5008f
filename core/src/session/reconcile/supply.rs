//! Generic supply: minting ephemerals, and the caps and guards that bound it.

use alloc::{collections::BTreeSet, format, string::String, sync::Arc, vec, vec::Vec};

use super::Pass;
use crate::{
    base::{
        limits::MAX_WAVE,
        names::{Alias, Token, base_name, ends_like_an_id, qualifier, qualify},
    },
    session::{
        config::{Config, Scope, Template},
        records::{
            bead::{Bead, Origin, StopReason},
            journal::Reason,
            transition::Phase,
        },
        rules::{
            projection::{Demand, Projection},
            sessions::{Place, Position, Session},
        },
        runtime::Launch,
        store::{Commit, Guard, Index, Key, Record},
    },
};

impl Pass<'_> {
    /// Mints a wave of `size` new ephemerals, in one commit. Generic demand never wakes an existing
    /// bead.
    pub(super) fn mint_wave(&mut self, projection: &Projection, template: &Template, size: u32) {
        let Some(permit) = self.fleet.gate_of_pool(template).permit() else { return };
        let Some(mut commit) = self.begin_start(projection, template) else { return };
        self.guard_caps(&mut commit, template);
        self.guard_demand(&mut commit, template, size);
        self.spend_tickets(&mut commit, template, size);
        commit.guards.push(Guard::Get(
            Key::Pool(template.id.clone()),
            self.fleet.pools.get(&template.id).cloned().map(Record::Pool),
        ));
        let mut pool = self.pool(&template.id);
        let wave = pool.begin_wave(self.fleet.queue_length(&template.id) > 0);
        self.put_pool(&mut commit, pool);

        let taken: BTreeSet<Token> =
            self.fleet.sessions.beads().flat_map(|bead| bead.claims()).collect();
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
            let Phase::Inactive(fresh) = bead.phase() else { continue };
            let bead = fresh.start(&self.attempt(template, Some(wave), &permit));
            launches.push(Launch::new(&bead, template, self.config));
            self.mint(&mut commit, bead, Reason::Minted);
        }
        *self.slots.entry(template.id.clone()).or_default() += size;
        self.submit_starts(commit, launches);
    }

    /// How many ephemerals to mint now. Those that will return from a restart or a backoff count
    /// toward the target and the caps, so that new ones do not take their place.
    pub(super) fn wave_size(
        &self,
        projection: &Projection,
        template: &Template,
        demand: &Demand,
    ) -> u32 {
        let room = self.headroom(template).min(self.tickets(template)).min(MAX_WAVE);
        // If this pass has already changed the supply, as by starting an owner of work again,
        // `demand` is out of date. Nothing is minted, and the next pass counts again.
        if room == 0 || self.supply_of(template).len() != demand.supply.len() {
            return 0;
        }
        let (mut returning, mut busy, mut slotless) = (0, 0, 0);
        for (position, assessment) in projection.sessions.iter() {
            let session = &self.fleet.sessions[position];
            let bead = &session.bead;
            let restarts =
                bead.stopping().is_some_and(StopReason::restarts) && assessment.blockers.is_empty();
            if bead.origin == Origin::Ephemeral
                && bead.template == template.id
                && (restarts || (bead.run.is_none() && assessment.should_run()))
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

    /// Counts the `creating` and `active` beads of each agent config.
    pub(super) fn count_slots(&mut self) {
        let holders = self.fleet.sessions.iter().filter(|session| session.outline.has_run);
        let mut taken = vec![0; self.config.templates().len()];
        for Session { bead, backing, outline, .. } in holders {
            // Only a named bead can be backed by another agent config than the one that it runs as.
            match backing.as_ref().filter(|it| !outline.is_named || it.id == bead.template) {
                Some(template) => taken[template.position] += 1,
                None => *self.slots.entry(bead.template.clone()).or_default() += 1,
            }
        }
        for (template, taken) in self.config.templates().zip(taken) {
            *self.slots.entry(template.id.clone()).or_default() += taken;
        }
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

    fn supply_of(&self, template: &Template) -> Vec<Position> {
        let is_supply = |bead: &Arc<Bead>| bead.is_supply() && bead.template == template.id;
        self.fleet
            .sessions
            .positions()
            .filter(|position| is_supply(&self.fleet.sessions[*position].bead))
            .collect()
    }

    /// Guards `commit` on the size of the supply and, if there is no `scale_check`, on the work
    /// that makes up the demand. The queue is counted only up to the supply plus `beyond`, because
    /// further items could not change the decision.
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

    pub(super) fn guard_work(&self, commit: &mut Commit, place: impl Into<Place>) {
        let session = &self.fleet.sessions[place];
        commit.guards.push(Guard::members(Index::OwnedBy(session.bead.id.token()), &session.work));
    }
}

/// The aliases for new ephemerals: the namepool in order, then `<agent>-<n>`, skipping any that is
/// in use or reserved, or would hide a named session.
fn free_aliases<'a>(
    config: &'a Config,
    template: &'a Template,
    taken: &'a BTreeSet<Token>,
) -> impl Iterator<Item = Alias> + 'a {
    let (rig, agent) = (qualifier(template.id.as_str()), base_name(template.id.as_str()));
    let numbered = (template.namepool.len() + 1..).map(move |slot| format!("{agent}-{slot}"));
    let is_new = |(at, name): &(usize, &String)| !template.namepool[..*at].contains(name);
    let pooled = template.namepool.iter().enumerate().filter(is_new).map(|(_, name)| name.clone());
    let numbered = numbered.take_while(|name| !ends_like_an_id(name));
    let short_names = config.short_names();
    let names = pooled.chain(numbered.filter(|name| !template.namepool.contains(name)));
    names.map(move |name| Alias::from(qualify(rig, &name))).filter(move |alias| {
        let name = alias.as_str();
        !taken.contains(name)
            && config.reserver(name).or_else(|| short_names.hidden_by(name)).is_none()
            && config.template(name).is_none()
    })
}

//! What each session and each config should be doing: steps 3 to 5 of the pass. Status shows the
//! same projection that the controller acts on.

use alloc::{
    collections::{BTreeMap, BTreeSet},
    vec::Vec,
};
use core::iter;

use crate::{
    bead::{Bead, State},
    city::Retained,
    config::{Mode, Template},
    fleet::{Fleet, Session},
    lifecycle::{Backing, Blocker},
    names::{AgentId, BeadId, NamedId, ends_like_an_id},
};

spelled_enum! {
    /// A reason to run. All but the last are durable.
    pub enum Cause {
        /// Its named session has `mode = "always"`.
        Always = "always",
        /// It is pinned.
        Pin = "pin",
        /// It owns work that is ready or in progress.
        Work = "work",
        /// Something that should run depends on its config.
        Dependency = "dependency",
        /// A wake, attach, creation or inbound event that has not been served.
        OneShot = "one-shot",
    }
}

spelled_enum! {
    /// What the controller wants of an identity.
    pub enum Desired {
        /// It needs no bead.
        Undesired = "undesired",
        /// It needs a bead, and no start.
        Asleep = "desired-asleep",
        /// It should run.
        Running = "desired-running",
        /// It would run, but for a hard blocker.
        Blocked = "desired-blocked",
    }
}

/// The causes and blockers of one bead or reserved name.
#[derive(Clone, Debug, Default)]
pub(crate) struct Standing {
    pub(crate) causes: Vec<Cause>,
    pub(crate) blockers: Vec<Blocker>,
}

impl Standing {
    pub(crate) fn should_run(&self) -> bool {
        !self.causes.is_empty() && self.blockers.is_empty()
    }

    pub(crate) fn desired(&self, session: Option<&Session>) -> Desired {
        let retired =
            |bead: &Bead| bead.closing || matches!(bead.state, State::Drained | State::Archived);
        if self.should_run() {
            Desired::Running
        } else if !self.causes.is_empty() {
            Desired::Blocked
        } else if session.is_some_and(|session| session.is_anchored() || !retired(&session.bead)) {
            Desired::Asleep
        } else {
            Desired::Undesired
        }
    }

    fn add(&mut self, cause: Cause) {
        self.causes.push(cause);
        self.causes.sort_unstable();
    }
}

/// Who stands for a configured name.
#[derive(Clone, Debug)]
pub(crate) enum Occupant {
    /// The session at this position in the fleet.
    Session(usize),
    Reserved(Standing),
}

/// The generic side of one config.
#[derive(Clone, Debug, Default)]
pub(crate) struct Demand {
    /// How many ephemerals its check asks for, if that is known.
    pub(crate) asked: Option<u32>,
    /// How many there should be, whatever the check says.
    pub(crate) floor: u32,
    /// The positions of those that count, oldest first.
    pub(crate) supply: Vec<usize>,
    /// Whether one of them must satisfy a dependency.
    pub(crate) satisfies_dependency: bool,
    /// Whether the config is suspended or the city stopped.
    pub(crate) blocked: bool,
}

impl Demand {
    /// How many ephemerals there should be, if that is known.
    pub(crate) fn target(&self) -> Option<u32> {
        self.asked.map(|asked| asked.max(self.floor))
    }

    pub(crate) fn supplied(&self) -> u32 {
        u32::try_from(self.supply.len()).unwrap_or(u32::MAX)
    }

    pub(crate) fn shortfall(&self) -> u32 {
        self.target().unwrap_or(self.floor).saturating_sub(self.supplied())
    }

    pub(crate) fn surplus(&self) -> u32 {
        self.target().map_or(0, |target| self.supplied().saturating_sub(target))
    }
}

/// The two outputs of the projection. Generic demand never decides which session runs.
#[derive(Clone, Debug)]
pub(crate) struct Projection {
    /// By position in the fleet.
    pub(crate) sessions: Vec<Standing>,
    pub(crate) names: BTreeMap<NamedId, Occupant>,
    pub(crate) demand: BTreeMap<AgentId, Demand>,
}

/// The configured names that other beads hold, with those beads.
pub(crate) type Conflicts = BTreeMap<NamedId, Vec<BeadId>>;

impl Fleet {
    pub(crate) fn conflicts(&self) -> Conflicts {
        let mut conflicts = Conflicts::new();
        for Session { bead, .. } in &self.sessions {
            // No configured name ends like an ID, as most runtime names do.
            let is_own = |name: &str| bead.identity().is_some_and(|own| own.as_str() == name);
            let may_clash = |name: &str| !(is_own(name) || ends_like_an_id(name));
            for name in bead.claims().filter(|name| may_clash(name.as_str())) {
                if let Some(owner) =
                    self.config.reserver(&name).filter(|owner| bead.identity() != Some(owner))
                {
                    let holders = conflicts.entry(owner.clone()).or_default();
                    holders.extend((holders.last() != Some(&bead.id)).then(|| bead.id.clone()));
                }
            }
        }
        conflicts
    }

    /// The eligible beads of each configured name that has any, winner first, by name.
    pub(crate) fn candidates(&self) -> Vec<(NamedId, usize)> {
        let sessions = self.sessions.iter().enumerate().filter(|(_, it)| it.backing.is_some());
        let mut candidates: Vec<_> =
            sessions.filter_map(|(at, it)| Some((it.bead.candidate_for()?, at))).collect();
        let rank = |position: usize| self.sessions[position].bead.rank();
        candidates.sort_by(|left, right| {
            left.0.cmp(right.0).then_with(|| rank(left.1).cmp(&rank(right.1)))
        });
        candidates.into_iter().map(|(identity, at)| (identity.clone(), at)).collect()
    }

    pub(crate) fn backing<'a>(&self, session: &'a Session) -> Backing<'a> {
        Backing::of_template(session.backing.as_deref(), &self.config, &self.city)
    }

    pub(crate) fn blockers(&self, bead: &Bead, conflicts: &Conflicts) -> Vec<Blocker> {
        Backing::of(bead, &self.config, &self.city)
            .blockers(Some(bead), is_held_by_another(bead, conflicts))
    }
}

fn is_held_by_another(bead: &Bead, conflicts: &Conflicts) -> bool {
    bead.candidate_for().is_some_and(|identity| conflicts.contains_key(identity))
}

impl Projection {
    /// Steps 3 to 5 at once, with the `scale_check` answers that the controller last stored.
    pub(crate) fn as_stored(fleet: &Fleet, conflicts: &Conflicts) -> Self {
        let answer = |template: &AgentId| fleet.pools.get(template)?.check.clone()?.ok();
        let mut projection = Self::of_sessions(fleet);
        projection.add_generic_demand(fleet, answer);
        projection.apply_blockers(fleet, conflicts);
        projection
    }

    /// Step 3: the causes of each bead and each reserved name.
    pub(crate) fn of_sessions(fleet: &Fleet) -> Self {
        let own_causes = |session: &Session| {
            let bead = &session.bead;
            let causes = [
                (bead.pinned, Cause::Pin),
                (session.is_busy(), Cause::Work),
                (bead.wake_pending, Cause::OneShot),
            ];
            let mut standing = Standing::default();
            causes.into_iter().filter(|(applies, _)| *applies).for_each(|(_, it)| standing.add(it));
            standing
        };
        let mut sessions: Vec<Standing> = fleet.sessions.iter().map(own_causes).collect();
        let mut candidates = fleet.candidates().into_iter().peekable();
        let names = fleet.config.named_sessions().map(|named| {
            let mut rivals = iter::from_fn(|| candidates.next_if(|(id, _)| *id == named.id));
            let winner = rivals.next().map(|(_, position)| position);
            rivals.for_each(drop);
            let mut reserved = Standing::default();
            let standing = winner.map_or(&mut reserved, |winner| &mut sessions[winner]);
            if named.mode == Mode::Always {
                standing.add(Cause::Always);
            }
            if winner.is_none_or(|winner| fleet.sessions[winner].bead.closing)
                && fleet.identities.get(&named.id).and_then(|it| it.retained)
                    == Some(Retained::Wake)
            {
                standing.add(Cause::OneShot);
            }
            (named.id.clone(), winner.map_or(Occupant::Reserved(reserved), Occupant::Session))
        });
        Self { names: names.collect(), sessions, demand: BTreeMap::new() }
    }

    /// Step 4: how many ephemerals each config should have. `answer` is what its `scale_check` said.
    pub(crate) fn add_generic_demand(
        &mut self,
        fleet: &Fleet,
        answer: impl Fn(&AgentId) -> Option<u32>,
    ) {
        let share = fleet.sessions.len() / fleet.config.templates().len().max(1);
        let empty = |_| Demand { supply: Vec::with_capacity(share), ..Demand::default() };
        let mut demands = Vec::from_iter(fleet.config.templates().map(empty));
        for (position, session) in fleet.sessions.iter().enumerate() {
            if let Some(template) = session.backing.as_ref().filter(|_| session.bead.is_supply()) {
                demands[template.position].supply.push(position);
            }
        }
        for (template, demand) in fleet.config.templates().zip(&mut demands) {
            demand.supply.sort_by_key(|position| fleet.sessions[*position].bead.created_at);
            demand.asked = if template.scale_check.is_some() {
                answer(&template.id)
            } else {
                // Busy workers count, so that claiming an item leaves the target as it was.
                let busy = demand
                    .supply
                    .iter()
                    .map(|position| u32::from(fleet.sessions[*position].is_busy()));
                Some(fleet.queue_length(&template.id).saturating_add(busy.sum()))
            };
            demand.floor = template.min_active_sessions;
        }
        self.demand = fleet.config.templates().map(|it| it.id.clone()).zip(demands).collect();
    }

    /// Step 5: the hard blockers, and then the dependency demand of whatever they leave wanted.
    pub(crate) fn apply_blockers(&mut self, fleet: &Fleet, conflicts: &Conflicts) {
        let (config, city) = (&*fleet.config, &*fleet.city);
        for (session, standing) in fleet.sessions.iter().zip(&mut self.sessions) {
            let conflict = is_held_by_another(&session.bead, conflicts);
            standing.blockers = fleet.backing(session).blockers(Some(&session.bead), conflict);
        }
        for (named, occupant) in config.named_sessions().zip(self.names.values_mut()) {
            if let Occupant::Reserved(standing) = occupant {
                let backing = Backing::of_template(config.template(&named.template), config, city);
                standing.blockers = backing.blockers(None, conflicts.contains_key(&named.id));
            }
        }
        for (template, demand) in config.templates().zip(self.demand.values_mut()) {
            demand.blocked = city.stopped || city.suspends(config, template);
        }
        self.raise_dependency_demand(fleet);
    }

    fn raise_dependency_demand(&mut self, fleet: &Fleet) {
        let mut needed = BTreeSet::new();
        for template in fleet.config.dependents_first() {
            if needed.contains(&template.id) {
                self.need(template);
            }
            if self.is_wanted(fleet, template) {
                needed.extend(&template.depends_on);
            }
        }
    }

    fn need(&mut self, template: &Template) {
        if let Some(satisfier) = &template.satisfier {
            self.add_cause(satisfier, Cause::Dependency);
        } else if let Some(demand) = self.demand.get_mut(&template.id) {
            demand.satisfies_dependency = true;
            demand.floor = demand.floor.max(1);
        }
    }

    /// Whether any session of the config runs, or should.
    pub(crate) fn is_wanted(&self, fleet: &Fleet, template: &Template) -> bool {
        let mut sessions = fleet.sessions.iter().zip(&self.sessions);
        let mut names = fleet.config.named_sessions().zip(self.names.values());
        let generic = |demand: &Demand| {
            !demand.blocked && demand.shortfall() > 0 && template.max_active_sessions != Some(0)
        };
        self.demand.get(&template.id).is_some_and(generic)
            || sessions.any(|(session, standing)| {
                session.bead.template == template.id
                    && (session.bead.is_up() || standing.should_run())
            })
            || names.any(|(named, occupant)| {
                named.template == template.id
                    && matches!(occupant, Occupant::Reserved(standing) if standing.should_run())
            })
    }

    fn add_cause(&mut self, identity: &NamedId, cause: Cause) {
        match self.names.get_mut(identity) {
            Some(Occupant::Session(position)) => self.sessions[*position].add(cause),
            Some(Occupant::Reserved(standing)) => standing.add(cause),
            None => {}
        }
    }

    /// The `active` session that satisfies dependencies on `template`.
    pub(crate) fn satisfier<'a>(
        &self,
        fleet: &'a Fleet,
        template: &AgentId,
    ) -> Option<&'a Session> {
        let positions = match &fleet.config.template(template)?.satisfier {
            Some(identity) => match self.names.get(identity)? {
                Occupant::Session(position) => core::slice::from_ref(position),
                Occupant::Reserved(_) => &[],
            },
            None => &self.demand.get(template)?.supply,
        };
        positions
            .iter()
            .map(|position| &fleet.sessions[*position])
            .find(|session| session.bead.is_serving())
    }
}

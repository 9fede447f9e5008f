//! What each session and each agent config should be doing. The pass acts on this projection, and
//! the reports show the same one.

use alloc::{
    collections::{BTreeMap, BTreeSet},
    vec::Vec,
};

use super::{
    fleet::{Conflicts, Fleet},
    gate::Blocker,
    sessions::{BySession, Position, Session},
};
use crate::{
    base::names::{AgentId, NamedId},
    session::{
        config::{Mode, Template},
        records::{
            bead::{Bead, State},
            cause::Cause,
            city::Retained,
        },
    },
};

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
pub(crate) struct Assessment {
    pub(crate) causes: Vec<Cause>,
    pub(crate) blockers: Vec<Blocker>,
}

impl Assessment {
    /// The bead's blockers, and the causes that come from its own marks and work. Those that come
    /// from its configured name are added later.
    fn of_session(fleet: &Fleet, session: &Session, conflicts: &Conflicts) -> Self {
        let mut assessment = Self::default();
        let gate = fleet.gate_of_session(session, conflicts);
        if gate.is_blocked() {
            assessment.blockers = gate.blockers().collect();
        }
        if session.bead.pinned {
            assessment.add(Cause::Pin);
        }
        if session.is_busy() {
            assessment.add(Cause::Work);
        }
        if session.bead.wake_pending {
            assessment.add(Cause::OneShot);
        }
        assessment
    }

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

/// The bead that holds a configured name or, if there is none, the assessment of the reserved name.
#[derive(Clone, Debug)]
pub(crate) enum Occupant {
    /// The session at this position in the fleet.
    Session(Position),
    Reserved(Assessment),
}

/// How many ephemerals one agent config should have, and which ones it has.
#[derive(Clone, Debug, Default)]
pub(crate) struct Demand {
    /// How many ephemerals its check asks for, if that is known.
    pub(crate) asked: Option<u32>,
    /// How many there should be, whatever the check says.
    pub(crate) floor: u32,
    /// The positions of the ephemerals that count as supply, oldest first.
    pub(crate) supply: Vec<Position>,
    /// Whether one of them must satisfy a dependency.
    pub(crate) satisfies_dependency: bool,
    /// Whether a hard blocker keeps the pool from minting.
    pub(crate) is_blocked: bool,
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

/// Which particular sessions should run, and how many ephemerals each agent config should have. The
/// two are kept apart: generic demand is only a count, and never makes a particular session run.
#[derive(Clone, Debug)]
pub(crate) struct Projection {
    pub(crate) sessions: BySession<Assessment>,
    pub(crate) names: BTreeMap<NamedId, Occupant>,
    pub(crate) demand: BTreeMap<AgentId, Demand>,
}

impl Projection {
    /// The projection with the `scale_check` answers that the controller last stored.
    pub(crate) fn as_stored(fleet: &Fleet, conflicts: &Conflicts) -> Self {
        Self::of(fleet, conflicts, |template| fleet.pools.get(template)?.check.clone()?.ok())
    }

    /// `answer` gives what an agent config's `scale_check` said.
    pub(crate) fn of(
        fleet: &Fleet,
        conflicts: &Conflicts,
        answer: impl Fn(&AgentId) -> Option<u32>,
    ) -> Self {
        let mut projection = Self::of_sessions(fleet, conflicts);
        projection.add_generic_demand(fleet, answer);
        // This comes last, because what is blocked raises no demand for its dependencies.
        projection.raise_dependency_demand(fleet);
        projection
    }

    /// The causes and blockers of each bead and each reserved name.
    fn of_sessions(fleet: &Fleet, conflicts: &Conflicts) -> Self {
        let mut sessions = fleet.sessions.table(|it| Assessment::of_session(fleet, it, conflicts));
        let candidates = fleet.candidates();
        let mut winners = candidates
            .chunk_by(|left, right| left.0 == right.0)
            .map(|rivals| &rivals[0])
            .peekable();
        let mut names = Vec::new();
        // The configured names and the winners are both in the order of their names.
        for named in fleet.config.named_sessions() {
            let winner = winners.next_if(|(name, _)| *name == named.id).map(|(_, at)| *at);
            let mut reserved = Assessment::default();
            let assessment = winner.map_or(&mut reserved, |winner| &mut sessions[winner]);
            if named.mode == Mode::Always {
                assessment.add(Cause::Always);
            }
            let retained = fleet.identities.get(&named.id).and_then(|record| record.retained);
            let awaits_successor = winner.is_none_or(|winner| fleet.sessions[winner].bead.closing);
            if awaits_successor && retained == Some(Retained::Wake) {
                assessment.add(Cause::OneShot);
            }
            if winner.is_none() {
                reserved.blockers = fleet.gate_of_name(named, conflicts).blockers().collect();
            }
            let occupant = winner.map_or(Occupant::Reserved(reserved), Occupant::Session);
            names.push((named.id.clone(), occupant));
        }
        Self { names: names.into_iter().collect(), sessions, demand: BTreeMap::new() }
    }

    /// How many ephemerals each agent config should have.
    fn add_generic_demand(&mut self, fleet: &Fleet, answer: impl Fn(&AgentId) -> Option<u32>) {
        let share = fleet.sessions.iter().len() / fleet.config.templates().len().max(1);
        let empty = |_| Demand { supply: Vec::with_capacity(share), ..Demand::default() };
        let mut demands = Vec::from_iter(fleet.config.templates().map(empty));
        for position in fleet.sessions.positions() {
            let session = &fleet.sessions[position];
            if let Some(template) = session.backing.as_ref().filter(|_| session.outline.is_supply) {
                demands[template.position].supply.push(position);
            }
        }
        for (template, demand) in fleet.config.templates().zip(&mut demands) {
            demand.supply.sort_by_key(|position| fleet.sessions[*position].outline.created_at);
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
            demand.is_blocked = fleet.gate_of_pool(template).is_blocked();
        }
        self.demand = fleet.config.templates().map(|it| it.id.clone()).zip(demands).collect();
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

    /// Whether any session of the agent config runs, or should.
    pub(crate) fn is_wanted(&self, fleet: &Fleet, template: &Template) -> bool {
        let mut sessions =
            self.sessions.iter().map(|(at, assessment)| (&fleet.sessions[at], assessment));
        let mut names = fleet.config.named_sessions().zip(self.names.values());
        let generic = |demand: &Demand| {
            !demand.is_blocked && demand.shortfall() > 0 && template.max_active_sessions != Some(0)
        };
        self.demand.get(&template.id).is_some_and(generic)
            || sessions.any(|(session, assessment)| {
                session.bead.template == template.id
                    && (session.bead.is_up() || assessment.should_run())
            })
            || names.any(|(named, occupant)| {
                named.template == template.id
                    && matches!(occupant, Occupant::Reserved(assessment) if assessment.should_run())
            })
    }

    fn add_cause(&mut self, identity: &NamedId, cause: Cause) {
        match self.names.get_mut(identity) {
            Some(Occupant::Session(position)) => self.sessions[*position].add(cause),
            Some(Occupant::Reserved(assessment)) => assessment.add(cause),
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

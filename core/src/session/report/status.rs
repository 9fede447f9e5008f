//! The status contract: each agent config's capacity, each named session's assessment, and the
//! city's health.

use alloc::{collections::BTreeMap, string::String, vec::Vec};

use serde::Serialize;

use crate::{
    base::{
        error::Error,
        names::{AgentId, BeadId, NamedId, RigName},
        time::Timestamp,
    },
    session::{
        config::{Mode, NamedSession, Scope, Template},
        records::{bead::State, cause::Cause, health::PauseKind},
        rules::{
            fleet::{Conflicts, Fleet},
            gate::{Blocker, Obstacle},
            projection::{Demand, Desired, Occupant, Projection},
            sessions::Session,
        },
        store::Snapshot,
    },
};

/// The failures in a row from which a start counts as repeatedly failing.
const REPEATED: u32 = 2;

/// A city at one instant.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Status {
    /// The city's name.
    pub name: String,
    /// Whether an `always` session cannot run, or work is stranded on an ineligible bead.
    pub degraded: bool,
    /// Whether the stop mark is set.
    pub stopped: bool,
    /// Whether the whole city is suspended.
    pub suspended: bool,
    /// Why the config on disk is not the one in force.
    pub config_error: Option<String>,
    /// The rigs.
    pub rigs: Vec<RigStatus>,
    /// The agent configs.
    pub configs: Vec<ConfigStatus>,
    /// The named sessions, materialized or not.
    pub named_sessions: Vec<NamedStatus>,
    /// Sessions that hold a name which the config claims.
    pub name_conflicts: Vec<BeadId>,
    /// Ineligible beads that own unfinished work.
    pub stranded_owners: Vec<BeadId>,
}

/// One rig.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct RigStatus {
    /// Its name.
    pub name: RigName,
    /// Its directory.
    pub path: String,
    /// Whether it is suspended.
    pub suspended: bool,
}

/// One agent config.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct ConfigStatus {
    /// Its identity.
    pub name: AgentId,
    /// Its `active` and `creating` sessions, of any origin.
    pub active: u32,
    /// Its cap.
    pub max_active_sessions: Option<u32>,
    /// Its floor.
    pub min_active_sessions: u32,
    /// How many ephemerals it should have, if that is known.
    pub demand: Option<u32>,
    /// Its ready, unowned work.
    pub queued: u32,
    /// Whether it, its rig or the city is suspended.
    pub suspended: bool,
    /// Whether it stands for a provider.
    pub implicit: bool,
    /// Its ephemerals' failed waves in a row.
    pub failures: u32,
    /// What holds back its next wave.
    pub pause: Option<PauseKind>,
    /// The latest of those failures.
    pub last_error: Option<String>,
    /// Why its `scale_check` gave no count.
    pub scale_check_error: Option<String>,
    /// The dependencies that have no `active` session.
    pub waiting_for: Vec<AgentId>,
}

/// One named session.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct NamedStatus {
    /// Its identity.
    pub identity: NamedId,
    /// Its agent config.
    pub template: AgentId,
    /// Its mode.
    pub mode: Mode,
    /// What the controller wants of it.
    pub desired: Desired,
    /// Whether it has a bead.
    pub class: IdentityClass,
    /// Its canonical bead.
    pub bead: Option<BeadId>,
    /// That bead's base state.
    pub state: Option<State>,
    /// That bead's eligibility.
    pub continuity_eligible: Option<bool>,
    /// Its reasons to run.
    pub wake_causes: Vec<Cause>,
    /// What keeps it from starting.
    pub blockers: Vec<Blocker>,
    /// Whether it should run and cannot.
    pub degraded: bool,
    /// The latest of its failures in a row.
    pub last_error: Option<String>,
}

spelled_enum! {
    /// Whether a named identity has a bead.
    pub enum IdentityClass {
        /// It has none, and could.
        ReservedUnmaterialized = "reserved-unmaterialized",
        /// Another bead holds its name.
        Conflict = "conflict",
        /// It has one.
        Materialized = "materialized",
    }
}

/// The status of the city in `snapshot`. Nothing is written.
pub fn status(snapshot: &dyn Snapshot, now: Timestamp) -> Result<Status, Error> {
    let fleet = Fleet::read(snapshot, None, now)?;
    let (config, city) = (&*fleet.config, &*fleet.city);
    let conflicts = fleet.conflicts();
    let view = View::new(&fleet, Projection::as_stored(&fleet, &conflicts), conflicts);
    let named_sessions: Vec<_> = config
        .named_sessions()
        .zip(view.projection.names.values())
        .map(|(named, occupant)| view.named(named, occupant))
        .collect();
    let ids = |keep: &dyn Fn(&Session) -> bool| -> Vec<BeadId> {
        fleet
            .sessions
            .iter()
            .filter(|session| keep(session))
            .map(|session| session.bead.id.clone())
            .collect()
    };
    let stranded_owners = ids(&|session| !session.bead.eligible && !session.work.is_empty());
    Ok(Status {
        name: config.name().into(),
        degraded: !stranded_owners.is_empty()
            || named_sessions.iter().any(|named| named.mode == Mode::Always && named.degraded),
        stopped: city.stopped,
        suspended: city.is_suspended(config, &Scope::City),
        config_error: city.rejected_config.clone(),
        rigs: config
            .rigs()
            .map(|rig| RigStatus {
                name: rig.name.clone(),
                path: rig.path.clone(),
                suspended: city.is_suspended(config, &Scope::Rig(rig.name.clone())),
            })
            .collect(),
        configs: config.templates().map(|template| view.config(template)).collect(),
        named_sessions,
        name_conflicts: ids(&|session| {
            session.bead.shadowed_template(config).is_some()
                || view.conflicts.values().any(|holders| holders.contains(&session.bead.id))
        }),
        stranded_owners,
    })
}

struct View<'a> {
    fleet: &'a Fleet,
    projection: Projection,
    conflicts: Conflicts,
    active: BTreeMap<&'a AgentId, u32>,
    /// For each identity, its beads that are eligible, or demoted and not yet rid of their run and work.
    contenders: BTreeMap<&'a NamedId, u32>,
}

impl<'a> View<'a> {
    fn new(fleet: &'a Fleet, projection: Projection, conflicts: Conflicts) -> Self {
        let (mut active, mut contenders) = (BTreeMap::new(), BTreeMap::new());
        for Session { bead, work, .. } in fleet.sessions.iter() {
            *active.entry(&bead.template).or_default() += u32::from(bead.run.is_some());
            if let Some(identity) = bead.identity() {
                *contenders.entry(identity).or_default() +=
                    u32::from(bead.eligible || bead.run.is_some() || !work.is_empty());
            }
        }
        Self { fleet, projection, conflicts, active, contenders }
    }

    fn config(&self, template: &Template) -> ConfigStatus {
        let (fleet, id) = (self.fleet, &template.id);
        let pool = fleet.pools.get(id);
        let pause = fleet.gate_of_pool(template).obstacles().into_iter().find_map(|it| match it {
            Obstacle::Blocker(_) | Obstacle::Embargo(..) => None,
            Obstacle::Pause(pause) => Some(pause.kind),
            Obstacle::Pace(_) => Some(PauseKind::Rest),
        });
        let unsatisfied =
            |dependency: &&AgentId| self.projection.satisfier(fleet, dependency).is_none();
        ConfigStatus {
            name: id.clone(),
            active: self.active.get(id).copied().unwrap_or(0),
            max_active_sessions: template.max_active_sessions,
            min_active_sessions: template.min_active_sessions,
            demand: self.projection.demand.get(id).and_then(Demand::target),
            queued: fleet.queue_length(id),
            suspended: fleet.city.suspends(&fleet.config, template),
            implicit: template.implicit,
            failures: pool.map_or(0, |pool| pool.health.failures()),
            pause,
            last_error: pool.and_then(|pool| pool.last_error.clone()),
            scale_check_error: pool
                .filter(|_| template.scale_check.is_some())
                .and_then(|pool| pool.check.clone()?.err()),
            waiting_for: template.depends_on.iter().filter(unsatisfied).cloned().collect(),
        }
    }

    fn named(&self, named: &NamedSession, occupant: &Occupant) -> NamedStatus {
        let (session, assessment) = match occupant {
            Occupant::Session(position) => {
                (Some(&self.fleet.sessions[*position]), &self.projection.sessions[*position])
            }
            Occupant::Reserved(assessment) => (None, assessment),
        };
        let bead = session.map(|session| &session.bead);
        let desired = assessment.desired(session);
        let class = match bead {
            _ if self.conflicts.contains_key(&named.id) => IdentityClass::Conflict,
            Some(_) => IdentityClass::Materialized,
            None => IdentityClass::ReservedUnmaterialized,
        };
        let unsound = bead.is_some_and(|bead| {
            bead.state == State::Orphaned || bead.health.failures() >= REPEATED
        });
        let contested = self.contenders.get(&named.id).is_some_and(|count| *count > 1);
        NamedStatus {
            identity: named.id.clone(),
            template: named.template.clone(),
            mode: named.mode,
            desired,
            class,
            bead: bead.map(|bead| bead.id.clone()),
            state: bead.map(|bead| bead.state),
            continuity_eligible: bead.map(|bead| bead.eligible),
            wake_causes: assessment.causes.clone(),
            blockers: assessment.blockers.clone(),
            degraded: desired == Desired::Blocked
                || (desired == Desired::Running && (unsound || contested)),
            last_error: bead
                .filter(|bead| bead.health.failures() > 0)
                .and_then(|bead| Some(bead.last_exit.as_ref()?.summary.clone())),
        }
    }
}

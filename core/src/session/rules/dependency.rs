//! Finds a dependency that cannot start, and so would keep an agent config waiting.

use alloc::{collections::BTreeSet, format, string::String, vec::Vec};

use super::{
    fleet::{Conflicts, Fleet},
    gate::Blocker,
    projection::{Assessment, Occupant, Projection},
    sessions::Session,
};
use crate::{
    base::phrase::word,
    session::{
        config::{Scope, Template},
        records::cause::Cause,
    },
};

/// A dependency that has no session, and cannot get one.
pub(crate) struct Stuck<'a> {
    pub(crate) dependency: &'a Template,
    /// A command that would let it start, if there is one.
    pub(crate) remedy: Option<String>,
}

impl Assessment {
    /// Whether its start must stay within the caps. That is so when a dependency is its only cause,
    /// and no work, pin, hold or binding anchors the session.
    pub(crate) fn needs_room(&self, session: Option<&Session>) -> bool {
        self.causes == [Cause::Dependency] && !session.is_some_and(Session::is_anchored)
    }
}

impl Projection {
    /// The first [`Stuck`] dependency of `template`, whether direct or indirect.
    pub(crate) fn stuck_dependency<'a>(
        &self,
        fleet: &'a Fleet,
        template: &Template,
    ) -> Option<Stuck<'a>> {
        let (mut waiting, mut seen) = (Vec::from_iter(&template.depends_on), BTreeSet::new());
        while let Some(id) = waiting.pop() {
            let dependency = fleet.config.template(id.as_str())?;
            if seen.insert(id) && !self.has_satisfier_up(fleet, dependency) {
                match self.obstacle(fleet, dependency) {
                    Some(stuck) => return Some(stuck),
                    None => waiting.extend(&dependency.depends_on),
                }
            }
        }
        None
    }

    fn occupant(&self, dependency: &Template) -> Option<&Occupant> {
        self.names.get(dependency.satisfier.as_ref()?)
    }

    fn has_satisfier_up(&self, fleet: &Fleet, dependency: &Template) -> bool {
        match self.occupant(dependency) {
            Some(Occupant::Session(position)) => fleet.sessions[*position].bead.is_up(),
            Some(Occupant::Reserved(_)) => false,
            None => self.demand.get(&dependency.id).is_some_and(|demand| demand.supplied() > 0),
        }
    }

    fn obstacle<'a>(&self, fleet: &Fleet, dependency: &'a Template) -> Option<Stuck<'a>> {
        let stuck = |remedy| Some(Stuck { dependency, remedy });
        if let Some(resume) = fleet.backing(Some(dependency)).resumption() {
            return stuck(Some(resume));
        }
        let (session, assessment) = match self.occupant(dependency) {
            Some(Occupant::Session(at)) => (Some(&fleet.sessions[*at]), Some(&self.sessions[*at])),
            Some(Occupant::Reserved(assessment)) => (None, Some(assessment)),
            None => (None, None),
        };
        // Two blockers do not make a dependency stuck: a closing session gets a successor, and a
        // stopped city holds up every session, not just this one.
        let lasts =
            |blocker: &&Blocker| !matches!(blocker, Blocker::Closing | Blocker::CityStopped);
        if let Some(blocker) =
            assessment.and_then(|assessment| assessment.blockers.iter().find(lasts))
        {
            let gate = session.map(|session| fleet.gate_of_session(session, &Conflicts::new()));
            return stuck(gate.and_then(|gate| gate.remedy(*blocker)));
        }
        let pool = fleet.pools.get(&dependency.id).filter(|_| assessment.is_none());
        if pool.is_some_and(|pool| pool.health.is_quarantined()) {
            return stuck(None);
        }
        let may_exceed_caps = session.is_some_and(Session::is_anchored)
            || assessment
                .is_some_and(|it| it.causes.iter().any(|cause| *cause != Cause::Dependency));
        let mut scopes = dependency.scopes().filter(|_| !may_exceed_caps);
        let holders = scopes.find_map(|scope| holders_if_full(fleet, &scope))?;
        let holder = holders.last().map(|holder| word(holder.bead.id.as_str()));
        stuck(holder.map(|holder| format!("gc session suspend {holder}")))
    }
}

/// The sessions that hold a scope's slots, if those leave no room.
pub(crate) fn holders_if_full<'a>(fleet: &'a Fleet, scope: &Scope) -> Option<Vec<&'a Session>> {
    let cap = usize::try_from(fleet.config.cap(scope)?).ok()?;
    let holds = |session: &&Session| session.bead.is_up() && scope.holds(&session.bead.template);
    let holders: Vec<_> = fleet.sessions.iter().filter(holds).collect();
    (holders.len() >= cap).then_some(holders)
}

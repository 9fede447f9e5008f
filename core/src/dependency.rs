//! Finds the dependency that a config would wait for in vain.

use alloc::{collections::BTreeSet, format, string::String, vec::Vec};

use crate::{
    config::{Scope, Template},
    fleet::{Fleet, Session},
    lifecycle::{Backing, Blocker},
    spelling::word,
    standing::{Cause, Occupant, Projection, Standing},
};

/// A dependency that has no session, and cannot get one.
pub(crate) struct Stuck<'a> {
    pub(crate) dependency: &'a Template,
    /// A command that would let it start, if there is one.
    pub(crate) remedy: Option<String>,
}

impl Standing {
    /// Whether its start is automation, which stays within the caps.
    pub(crate) fn needs_room(&self, session: Option<&Session>) -> bool {
        self.causes == [Cause::Dependency] && !session.is_some_and(Session::is_anchored)
    }
}

impl Projection {
    /// The first such dependency of `template`, however indirect.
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
        let backing = Backing::of_template(Some(dependency), &fleet.config, &fleet.city);
        if let Some(resume) = backing.resumption() {
            return stuck(Some(resume));
        }
        let (session, standing) = match self.occupant(dependency) {
            Some(Occupant::Session(at)) => (Some(&fleet.sessions[*at]), Some(&self.sessions[*at])),
            Some(Occupant::Reserved(standing)) => (None, Some(standing)),
            None => (None, None),
        };
        // A closing satisfier gets a successor, and a stopped city holds up everything alike.
        let lasts =
            |blocker: &&Blocker| !matches!(blocker, Blocker::Closing | Blocker::CityStopped);
        if let Some(blocker) = standing.and_then(|standing| standing.blockers.iter().find(lasts)) {
            return stuck(session.and_then(|session| backing.remedy(*blocker, &session.bead)));
        }
        let pool = fleet.pools.get(&dependency.id).filter(|_| standing.is_none());
        if pool.is_some_and(|pool| pool.health.is_quarantined()) {
            return stuck(None);
        }
        let may_exceed_caps = session.is_some_and(Session::is_anchored)
            || standing.is_some_and(|it| it.causes.iter().any(|cause| *cause != Cause::Dependency));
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

//! The sessions and the work that nothing will move until a person acts.
//!
//! What waits for a timer, or for something that is itself under way, is no stall.

use alloc::{format, string::String, sync::Arc, vec::Vec};
use core::time::Duration;

use super::{Factor, View, some_of};
use crate::{
    base::{
        error::Error,
        names::{Token, WorkId},
        phrase::word,
        time::Timestamp,
    },
    session::{
        config::{Scope, Template},
        records::{
            bead::{Bead, Origin},
            cause::Cause,
            health::Health,
            restraint::Restraint,
            work::{Work, WorkStatus},
        },
        resolve::TEMPLATE_PREFIX,
        rules::{
            dependency::holders_if_full,
            fleet::Fleet,
            gate::{Blocker, Gate},
            projection::{Assessment, Occupant},
            sessions::Session,
        },
        store::{Key, Snapshot},
    },
};

/// The failed starts in a row from which there is a wait, and a person is told.
const REPEATED: u32 = 2;
/// How long a `scale_check` may ask for no worker while work waits.
const CHECK_PATIENCE: Duration = Duration::from_secs(5 * 60);

/// One thing that does not move.
pub(crate) struct Stall {
    pub(crate) kind: StallKind,
    pub(crate) subject: Token,
    pub(crate) message: String,
    pub(crate) remedy: String,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum StallKind {
    /// A session should run, and cannot.
    CannotStart,
    /// Starts keep failing.
    Backoff,
    /// No worker can take the work.
    Unworkable,
    /// An item belongs to no session that can ever run.
    Stranded,
    /// An operator has suspended what it needs.
    Suspended,
}

/// Every stall. Of the items that have no owner, only those among `open` are looked at.
pub(crate) fn stalls(
    snapshot: &dyn Snapshot,
    open: &[Arc<Work>],
    now: Timestamp,
) -> Result<Vec<Stall>, Error> {
    let fleet = Fleet::read(snapshot, None, now)?;
    // Nothing is meant to move in a city that has been stopped or suspended.
    if fleet.city.stopped || fleet.city.is_suspended(&fleet.config, &Scope::City) {
        return Ok(Vec::new());
    }
    let view = View::of(&fleet);
    let mut stalls = Vec::new();
    for (position, assessment) in view.projection.sessions.iter() {
        stalls.extend(view.stall_of_session(&fleet.sessions[position], assessment));
    }
    for (named, occupant) in fleet.config.named_sessions().zip(view.projection.names.values()) {
        if let Occupant::Reserved(assessment) = occupant {
            let gate = fleet.gate_of_name(named, &view.conflicts);
            stalls.extend(view.stall_of_start(named.id.token(), &gate, assessment, None));
        }
    }
    for template in fleet.config.templates() {
        let oldest = open.iter().find(|work| work.demand_for() == Some(&template.id));
        let has_waited = oldest.is_some_and(|work| now.since(work.created_at) > CHECK_PATIENCE);
        stalls.extend(view.stall_of_pool(template, has_waited));
    }
    stalls.extend(fleet.assigned.iter().filter_map(|work| view.stall_of_owned(work)));
    for work in open.iter().filter(|work| work.assignee.is_some() || work.routed_to.is_some()) {
        stalls.extend(view.stall_of_route(work));
        stalls.extend(stall_of_restraint(work));
        for blocker in work.open_blockers() {
            if !stalls.iter().any(|stall| stall.subject == blocker.token()) {
                stalls.extend(stall_of_blocker(snapshot, work, blocker)?);
            }
        }
    }
    Ok(stalls)
}

impl View<'_> {
    fn stall_of_session(&self, session: &Session, assessment: &Assessment) -> Option<Stall> {
        let bead = &session.bead;
        // The work of a bead that never runs again is reported item by item.
        if bead.is_serving() || assessment.causes.is_empty() || !bead.is_receptive() {
            return None;
        }
        let subject = bead.identity().map_or(bead.id.token(), |identity| identity.token());
        let gate = self.fleet.gate_of_session(session, &self.conflicts);
        self.stall_of_start(subject, &gate, assessment, Some(session))
    }

    fn stall_of_start(
        &self,
        subject: Token,
        gate: &Gate<'_>,
        assessment: &Assessment,
        session: Option<&Session>,
    ) -> Option<Stall> {
        // What only others depend on is reported with those.
        if assessment.causes.iter().all(|cause| *cause == Cause::Dependency) {
            return None;
        }
        let bead = session.map(|session| &*session.bead);
        let name = bead.map_or(subject.as_str(), Bead::handle);
        let why = format!("gc session why {}", word(subject.as_str()));
        let stall = |kind, factor: Factor| Stall {
            kind,
            message: format!("{name} should run, and cannot: {}", factor.detail),
            remedy: factor.remedy.unwrap_or(why),
            subject: subject.clone(),
        };
        let is_lasting = |blocker: &Blocker| *blocker != Blocker::Quarantine;
        if let Some(blocker) = gate.blockers().find(is_lasting) {
            let is_asked_for = matches!(blocker, Blocker::Hold | Blocker::ConfigSuspended);
            let kind = if is_asked_for { StallKind::Suspended } else { StallKind::CannotStart };
            let identity = self.fleet.config.named_session(subject.as_str()).map(|it| &it.id);
            return Some(stall(kind, self.blocker(gate, identity, blocker)));
        }
        if let Some(bead) = bead.filter(|bead| bead.health.failures() >= REPEATED) {
            let error = bead.last_exit.as_ref().map(|exit| &exit.summary);
            let wake = format!("correct that, then run gc session wake {}", word(bead.id.as_str()));
            return Some(stall(StallKind::Backoff, failures(&bead.health, error).remedied(wake)));
        }
        let template = gate.backing.template.filter(|_| bead.is_none_or(|it| it.run.is_none()))?;
        Some(stall(StallKind::CannotStart, self.stuck_dependency(template)?))
    }

    fn stuck_dependency(&self, template: &Template) -> Option<Factor> {
        self.projection.stuck_dependency(self.fleet, template)?;
        self.missing_dependency(template)
    }

    /// `has_waited` is whether its oldest item is older than a `scale_check` may leave it.
    fn stall_of_pool(&self, template: &Template, has_waited: bool) -> Option<Stall> {
        let (id, demand) = (&template.id, self.projection.demand.get(&template.id)?);
        let (queued, pool) = (self.fleet.queue_length(id), self.fleet.pools.get(id));
        if queued == 0 && demand.target().unwrap_or(demand.floor) == 0 {
            return None;
        }
        let why = format!("gc session why {}", word(&format!("{TEMPLATE_PREFIX}{id}")));
        let stall = |kind, factor: Factor| Stall {
            kind,
            subject: id.token(),
            message: format!("{id} gets no worker, with {queued} queued: {}", factor.detail),
            remedy: factor.remedy.unwrap_or(why),
        };
        let gate = self.fleet.gate_of_pool(template);
        if let Some(blocker) = gate.blockers().next() {
            let factor = self.blocker(&gate, None, blocker);
            return (queued > 0).then(|| stall(StallKind::Suspended, factor));
        }
        if let Some(pool) = pool.filter(|pool| pool.health.failures() >= REPEATED) {
            let retry =
                format!("correct that, then run gc agent retry {} --no-rig", word(id.as_str()));
            let factor = failures(&pool.health, pool.last_error.as_ref()).remedied(retry);
            return Some(stall(StallKind::Backoff, factor));
        }
        if queued == 0 || demand.supplied() > 0 {
            return None;
        }
        let check = pool.and_then(|pool| pool.check.as_ref()).filter(|_| demand.floor == 0);
        let of_check = match template.scale_check.as_ref().zip(check) {
            Some((_, Err(error))) => Some(format!("its scale_check failed: {error}")),
            Some((_, Ok(0))) if has_waited => Some("its scale_check asks for none".into()),
            Some(_) | None => None,
        };
        let correct = String::from("correct its scale_check in the config");
        let factor =
            of_check.map(|detail| Factor::new(super::SCALE_CHECK, detail).remedied(correct));
        let factor = factor.or_else(|| self.stuck_dependency(template));
        Some(stall(StallKind::Unworkable, factor.or_else(|| self.cap_for_good(template))?))
    }

    /// A cap over `template` whose slots are all taken by sessions that never leave by themselves.
    fn cap_for_good(&self, template: &Template) -> Option<Factor> {
        let stays = |session: &&Session| {
            let (bead, Some(own)) = (&session.bead, session.backing.as_deref()) else {
                return false;
            };
            let position = self.fleet.sessions.find(&bead.id);
            let causes = position.map_or(&[][..], |at| &self.projection.sessions[at].causes);
            let floor = self.projection.demand.get(&own.id).map_or(0, |demand| demand.floor);
            causes
                .iter()
                .any(|cause| matches!(cause, Cause::Always | Cause::Pin | Cause::Dependency))
                || match bead.origin {
                    Origin::Ephemeral => floor >= self.projection.demand[&own.id].supplied(),
                    Origin::Named { .. } | Origin::Manual => bead.idle_period(own).is_none(),
                }
        };
        template.scopes().find_map(|scope| {
            let mut holders = holders_if_full(self.fleet, &scope)?;
            holders.retain(stays);
            let cap = self.fleet.config.cap(&scope).filter(|cap| holders.len() >= *cap as usize)?;
            let names = some_of(holders.iter().map(|holder| holder.bead.handle()));
            let taken = if cap == 0 { names } else { format!(", taken for good by {names}") };
            let remedy = format!("raise max_active_sessions of {scope} in the config");
            let detail = format!("{scope} has max_active_sessions = {cap}{taken}");
            Some(Factor::new("cap", detail).remedied(remedy))
        })
    }

    fn stall_of_owned(&self, work: &Work) -> Option<Stall> {
        let owner = work.assignee.as_ref()?;
        let session = self.fleet.sessions.find(&owner.into()).map(|at| &self.fleet.sessions[at]);
        // The next pass gives the work of a legacy owner to its bead, if it has one.
        let mut rewrites = self.fleet.owner_rewrites.iter().flat_map(|commit| &commit.events);
        let is_rewritten = rewrites.any(|event| event.subject == work.id.token());
        if is_rewritten || session.is_some_and(|session| session.bead.is_receptive()) {
            return None;
        }
        Some(Stall {
            kind: StallKind::Stranded,
            subject: work.id.token(),
            message: format!("{} belongs to `{owner}`, which is no session that can run", work.id),
            remedy: format!("gc work requeue {}", word(work.id.as_str())),
        })
    }

    fn stall_of_route(&self, work: &Work) -> Option<Stall> {
        let route = work.routed_to.as_ref().filter(|_| work.assignee.is_none())?;
        self.fleet.config.template(route).is_none().then(|| Stall {
            kind: StallKind::Stranded,
            subject: work.id.token(),
            message: format!("{} is routed to `{route}`, which is not in the config", work.id),
            remedy: format!("gc work route {} CONFIG", word(work.id.as_str())),
        })
    }
}

fn failures(health: &Health, error: Option<&String>) -> Factor {
    let error = error.map(|error| format!(": {error}")).unwrap_or_default();
    Factor::new("backoff", format!("{} starts in a row failed{error}", health.failures()))
}

/// What waits for its time moves by itself. What is parked, or kept from pools, is meant to rest.
fn stall_of_restraint(work: &Work) -> Option<Stall> {
    let id = word(work.id.as_str());
    let (fault, remedy) = if work.is_under(Restraint::Blocked) {
        ("has been marked as blocked", format!("gc work update {id} --status open"))
    } else if work.is_under(Restraint::Failure) {
        let remedy = format!("reopen that, or run gc work update {id} --unlink BLOCKER");
        ("needs an item that has failed", remedy)
    } else {
        return None;
    };
    let message = format!("{} {fault}", work.id);
    Some(Stall { kind: StallKind::Unworkable, subject: work.id.token(), message, remedy })
}

/// A blocker that has an owner or a route is reported by itself, if it does not move.
fn stall_of_blocker(
    snapshot: &dyn Snapshot,
    work: &Work,
    id: &WorkId,
) -> Result<Option<Stall>, Error> {
    let (fault, remedy) = match snapshot.value::<Work>(&Key::Id(id.token()))? {
        Some(blocker) if blocker.status != WorkStatus::Closed => {
            let ends_by_itself = blocker.is_under(Restraint::Members);
            if ends_by_itself || blocker.assignee.is_some() || blocker.routed_to.is_some() {
                return Ok(None);
            }
            ("has no owner or route", format!("gc sling TARGET {}", word(id.as_str())))
        }
        Some(_) | None => {
            ("will never be finished", format!("gc work requeue {}", word(work.id.as_str())))
        }
    };
    let message = format!("{} waits for {id}, which {fault}", work.id);
    Ok(Some(Stall { kind: StallKind::Unworkable, subject: id.token(), message, remedy }))
}

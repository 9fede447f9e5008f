//! Starts: first those for one exact session, which may exceed a cap, then automation, which may not.

use alloc::{collections::BTreeSet, sync::Arc, vec::Vec};

use super::Pass;
use crate::{
    bead::{Bead, Run, State, StopReason, Wave},
    city::Identity,
    config::{NamedSession, Template, WakeMode},
    fleet::Session,
    journal::{Event, Reason},
    lifecycle::Blocker,
    names::{BeadId, NamedId, Token},
    runtime::{Condition, Launch},
    standing::{Cause, Occupant, Projection, Standing},
    store::{Commit, Guard, Index},
    transaction::Successor,
};

/// Whether a start needs room under the caps.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Lane {
    Explicit,
    Automation,
}

impl Pass<'_> {
    pub(super) fn start_sessions(&mut self, projection: &Projection) {
        self.find_demoted_runs();
        self.start_names(projection, Lane::Explicit);
        for (position, standing) in projection.sessions.iter().enumerate() {
            if standing.should_run() && self.fleet.sessions[position].bead.identity().is_none() {
                self.start(projection, position, standing, Lane::Explicit);
            }
        }
        self.start_names(projection, Lane::Automation);
        // A config that others wait for is served before they can take the room that it needs.
        for first in [true, false] {
            for (template, demand) in self.config.templates().zip(projection.demand.values()) {
                if demand.satisfies_dependency == first {
                    self.mint_wave(projection, template, demand);
                }
            }
        }
    }

    fn start_names(&mut self, projection: &Projection, lane: Lane) {
        for (named, occupant) in self.config.named_sessions().zip(projection.names.values()) {
            let (position, standing) = match occupant {
                Occupant::Session(position) => (Some(*position), &projection.sessions[*position]),
                Occupant::Reserved(standing) => (None, standing),
            };
            let automated = standing.needs_room(position.map(|at| &self.fleet.sessions[at]));
            if automated != (lane == Lane::Automation) {
                continue;
            }
            let position = position.or_else(|| self.materialize(named, standing, lane));
            if let Some(position) = position.filter(|_| standing.should_run()) {
                self.start(projection, position, standing, lane);
            }
        }
    }

    /// Mints a reserved name's bead, under the same guards as a command would.
    fn materialize(
        &mut self,
        named: &NamedSession,
        standing: &Standing,
        lane: Lane,
    ) -> Option<usize> {
        let stored = self.fleet.identities.get(&named.id).cloned();
        let retained = stored.as_ref().is_some_and(|identity| identity.retained.is_some());
        let wanted = standing.should_run()
            && (lane == Lane::Explicit
                || self.headroom(self.config.template(&named.template)?) > 0);
        if !(retained || wanted) || standing.blockers.contains(&Blocker::Conflict) {
            return None;
        }
        let names = BTreeSet::from([named.id.token(), named.id.session_name().token()]);
        if self.is_vacating(&named.id, &names) {
            return None;
        }
        let mut commit = self.begin();
        commit.guards.push(Guard::size(Index::Candidates(named.id.clone()), 0));
        commit.guards.extend(names.into_iter().map(|name| Guard::size(Index::Claimants(name), 0)));
        let identity =
            stored.as_deref().cloned().unwrap_or_else(|| Identity::new(named.id.clone()));
        let minted =
            Successor::new(self.next_id(), named, &identity, &self.fleet.nudges, self.now());
        if retained {
            // A nudge for the successor changes nothing else that this commit reads.
            let waiting: Vec<_> = minted.nudges.iter().map(|(nudge, _)| nudge.clone()).collect();
            commit.guards.push(Guard::members(Index::RetainedNudges(named.id.clone()), &waiting));
        }
        for (before, after) in minted.nudges {
            commit.replace(Some(&before), after);
        }
        self.fleet
            .identities
            .insert(named.id.clone(), commit.replace(stored.as_ref(), minted.identity));
        let position = self.add_bead(&mut commit, minted.bead, Reason::Materialized);
        self.submit(commit);
        Some(position)
    }

    /// Whether a demoted bead still runs under one of the names.
    fn is_vacating(&self, identity: &NamedId, names: &BTreeSet<Token>) -> bool {
        let mut demoted = self.demoted_runs.iter();
        demoted.any(|bead| {
            bead.identity() == Some(identity) && bead.claims().any(|name| names.contains(&name))
        })
    }

    pub(super) fn next_id(&mut self) -> BeadId {
        self.fleet.last_serial += 1;
        BeadId::from_serial(self.fleet.last_serial)
    }

    /// The bead goes last, out of ID order, so nothing is looked up by ID once starts have begun.
    pub(super) fn add_bead(&mut self, commit: &mut Commit, bead: Bead, reason: Reason) -> usize {
        commit.events.push(Event::of_bead(None, &bead, reason));
        self.fleet.sessions.push(Session::new(commit.replace(None, bead), self.config));
        self.fleet.sessions.len() - 1
    }

    fn start(&mut self, projection: &Projection, position: usize, standing: &Standing, lane: Lane) {
        let bead = self.bead(position);
        if bead.run.is_some() || bead.health.pause.is_some() || !self.may_launch(&bead) {
            return;
        }
        let (Some(template), Some(&cause)) =
            (self.config.template(&bead.template), standing.causes.first())
        else {
            return;
        };
        let Some(mut commit) = self.begin_start(projection, template) else { return };
        if lane == Lane::Automation {
            if self.headroom(template) == 0 {
                return;
            }
            self.guard_caps(&mut commit, template);
        }
        if cause == Cause::Work {
            self.guard_work(&mut commit, position);
        }
        *self.slots.entry(template.id.clone()).or_default() += 1;
        self.launch(commit, position, template, Reason::Starting(cause));
    }

    /// Goes from a stopped run straight to the next, so that the cap slot is never free.
    pub(super) fn restart(&mut self, position: usize, reason: StopReason) {
        let bead = self.bead(position);
        if let Some(template) = self.config.template(&bead.template) {
            if bead.identity().is_some() && bead.alias.is_none() {
                // It was removed and added again meanwhile, and must rest to be adopted.
                self.change(position, Reason::Stopping(StopReason::ConfigMissing), |bead| {
                    bead.mark_stopping(StopReason::ConfigMissing)
                });
            } else if self.may_launch(&bead) {
                self.launch(self.begin(), position, template, Reason::Restarting(reason));
            }
        }
    }

    /// The bead IDs, identities and runtime names under which something may be running.
    fn find_occupied(&self) -> BTreeSet<Token> {
        let mut occupied = BTreeSet::new();
        for (owner, sighting) in self.sightings() {
            // Nothing else can want the names of a bead that runs as it should under a generated one.
            let accounted = owner.is_some_and(|owner| {
                owner.has_generated_name() && owner.is_up() && owner.epoch == sighting.tag.epoch
            });
            if !accounted && !matches!(sighting.condition, Condition::Exited(_)) {
                occupied.extend([sighting.tag.bead.token(), sighting.name.token()]);
                occupied.extend(owner.and_then(|owner| owner.identity()).map(NamedId::token));
            }
        }
        occupied
    }

    pub(super) fn find_demoted_runs(&mut self) {
        let beads = self.fleet.sessions.iter().map(|session| &session.bead);
        self.demoted_runs =
            beads.filter(|bead| !bead.eligible && bead.run.is_some()).cloned().collect();
    }

    /// Whether nothing that could be a runtime of this identity remains, not even a stray.
    fn may_launch(&self, bead: &Bead) -> bool {
        let keys = match bead.identity() {
            Some(_) if bead.alias.is_none() => return false,
            Some(identity) => [identity.token(), identity.session_name().token()],
            None => [bead.id.token(), bead.session_name.token()],
        };
        let rival = |demoted: &Arc<Bead>| {
            demoted.identity().is_some() && demoted.identity() == bead.identity()
        };
        let occupied = self.occupied.get_or_init(|| self.find_occupied());
        !keys.iter().any(|key| occupied.contains(key)) && !self.demoted_runs.iter().any(rival)
    }

    /// A commit that holds while each dependency has an `active` satisfier; `None` if one has not.
    pub(super) fn begin_start(
        &self,
        projection: &Projection,
        template: &Template,
    ) -> Option<Commit> {
        let mut commit = self.begin();
        for dependency in &template.depends_on {
            commit
                .guards
                .push(Guard::unchanged(&projection.satisfier(&self.fleet, dependency)?.bead));
        }
        Some(commit)
    }

    fn launch(&mut self, mut commit: Commit, position: usize, template: &Template, reason: Reason) {
        let mut bead = Bead::clone(&self.bead(position));
        // Every start of an identity uses one name, so that the runtime refuses a second however late it lands.
        if let Some(name) =
            bead.identity().map(NamedId::session_name).filter(|name| *name != bead.session_name)
        {
            let holders = self.claimants(&name.token());
            if holders.iter().any(|holder| holder.id != bead.id) {
                return;
            }
            commit.guards.push(Guard::members(Index::Claimants(name.token()), &holders));
            bead.session_name = name;
        }
        let launch = self.begin_run(&mut bead, template, None);
        self.put_bead(&mut commit, position, bead, reason);
        self.submit_starts(commit, [launch].into());
    }

    /// Raises the epoch, arms the lease and spends the one-shot intent.
    pub(super) fn begin_run(
        &self,
        bead: &mut Bead,
        template: &Template,
        wave: Option<Wave>,
    ) -> Launch {
        let (now, settings) = (self.now(), self.config.settings());
        let earlier = bead.run.take();
        let woken_at = core::mem::take(&mut bead.wake_pending)
            .then_some(now)
            .or(earlier.as_ref().and_then(|run| run.woken_at));
        bead.run = Some(Run {
            woken_at,
            wave,
            ..Run::new(now, now.after(settings.startup_timeout), self.host())
        });
        bead.state = State::Creating;
        bead.epoch = bead.epoch.saturating_add(1);
        bead.health.new_work = false;
        bead.adopt_fingerprint(template);
        if template.wake_mode == WakeMode::Fresh {
            bead.end_conversation();
        }
        Launch::new(bead, template, self.config)
    }
}

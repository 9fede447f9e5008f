//! Starts sessions. Explicit starts of particular sessions come first, and may exceed a cap. Starts
//! for dependencies and for generic demand follow, and must stay within the caps.

use alloc::{collections::BTreeSet, sync::Arc, vec::Vec};

use super::Pass;
use crate::{
    base::names::{BeadId, NamedId, Token},
    session::{
        config::{NamedSession, Template},
        records::{
            bead::{Bead, StopReason, Wave},
            cause::Cause,
            city::Identity,
            journal::{Event, Reason},
            transition::{Attempt, Phase, Running},
        },
        rules::{
            gate::{Blocker, Permit},
            projection::{Assessment, Occupant, Projection},
            sessions::{Place, Position, Session},
        },
        runtime::{Condition, Launch},
        store::{Commit, Guard, Index, Write, transaction::Successor},
    },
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
        self.count_slots();
        self.start_names(projection, Lane::Explicit);
        for (position, assessment) in projection.sessions.iter() {
            if assessment.should_run() && !self.fleet.sessions[position].outline.is_named {
                self.start(projection, position.into(), assessment, Lane::Explicit);
            }
        }
        self.start_names(projection, Lane::Automation);
        self.mint_waves(projection);
    }

    fn start_names(&mut self, projection: &Projection, lane: Lane) {
        for (named, occupant) in self.config.named_sessions().zip(projection.names.values()) {
            let (position, assessment) = match occupant {
                Occupant::Session(position) => (Some(*position), &projection.sessions[*position]),
                Occupant::Reserved(assessment) => (None, assessment),
            };
            let automated = assessment.needs_room(position.map(|at| &self.fleet.sessions[at]));
            if automated != (lane == Lane::Automation) {
                continue;
            }
            let place = match position {
                Some(position) => Some(position.into()),
                None => self.materialize(named, assessment, lane),
            };
            if let Some(place) = place.filter(|_| assessment.should_run()) {
                self.start(projection, place, assessment, lane);
            }
        }
    }

    /// Mints a reserved name's bead, under the same guards as a command would.
    fn materialize(
        &mut self,
        named: &NamedSession,
        assessment: &Assessment,
        lane: Lane,
    ) -> Option<Place> {
        let stored = self.fleet.identities.get(&named.id).cloned();
        let retained = stored.as_ref().is_some_and(|identity| identity.retained.is_some());
        let wanted = assessment.should_run()
            && (lane == Lane::Explicit
                || self.headroom(self.config.template(&named.template)?) > 0);
        if !(retained || wanted) || assessment.blockers.contains(&Blocker::Conflict) {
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
        if retained || !minted.nudges.is_empty() {
            // Queuing another nudge for the successor may change no other record that this commit
            // is guarded on, so the set of waiting nudges needs a guard of its own.
            let waiting: Vec<_> = minted.nudges.iter().map(|(nudge, _)| nudge.clone()).collect();
            commit.guards.push(Guard::members(Index::RetainedNudges(named.id.clone()), &waiting));
        }
        commit.writes.extend(minted.nudges.into_iter().map(|(_, after)| Write::Put(after.into())));
        self.fleet
            .identities
            .insert(named.id.clone(), commit.replace(stored.as_ref(), minted.identity));
        let place = self.mint(&mut commit, minted.bead, Reason::Materialized);
        self.submit(commit);
        Some(place)
    }

    /// Whether a demoted bead still runs under one of the names.
    fn is_vacating(&self, identity: &NamedId, names: &BTreeSet<Token>) -> bool {
        let mut demoted = self.demoted_runs.iter();
        demoted.any(|bead| {
            bead.identity() == Some(identity) && bead.claims().any(|name| names.contains(&name))
        })
    }

    pub(super) fn next_id(&mut self) -> BeadId {
        self.fleet.last_serial = self.fleet.last_serial.saturating_add(1);
        BeadId::from_serial(self.fleet.last_serial)
    }

    pub(super) fn mint(&mut self, commit: &mut Commit, bead: Bead, reason: Reason) -> Place {
        commit.events.push(Event::of_bead(None, &bead, reason));
        self.fleet.sessions.add_minted(Session::new(commit.replace(None, bead), self.config))
    }

    fn start(
        &mut self,
        projection: &Projection,
        place: Place,
        assessment: &Assessment,
        lane: Lane,
    ) {
        // Most sessions that should run do, and their beads need not be touched.
        if self.fleet.sessions[place].outline.has_run {
            return;
        }
        let bead = self.bead(place);
        let Phase::Inactive(inactive) = bead.phase() else { return };
        let gate = self.fleet.gate_of_session(&self.fleet.sessions[place], &self.conflicts);
        let Some(permit) = gate.permit().filter(|_| self.may_launch(&bead)) else { return };
        let (Some(template), Some(&cause)) =
            (self.config.template(&bead.template), assessment.causes.first())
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
            self.guard_work(&mut commit, place);
        }
        *self.slots.entry(template.id.clone()).or_default() += 1;
        let started = inactive.start(&self.attempt(template, None, &permit));
        self.launch(commit, place, started, template, Reason::Starting(cause));
    }

    pub(super) fn restart(
        &mut self,
        position: Position,
        running: Running<'_>,
        reason: StopReason,
        permit: &Permit,
    ) {
        let bead = running.bead();
        let Some(template) = self.config.template(&bead.template) else { return };
        if bead.identity().is_some() && bead.alias.is_none() {
            // Its name was removed from the config and added again during the stop. Only a bead
            // without a run gets its name back, so this run must end instead of restarting.
            self.mark_stopping(position, StopReason::ConfigMissing);
        } else if self.may_launch(bead) {
            let started = running.restart(&self.attempt(template, None, permit));
            self.launch(
                self.begin(),
                position.into(),
                started,
                template,
                Reason::Restarting(reason),
            );
        }
    }

    /// The bead IDs, identities and runtime names under which something may be running.
    fn find_occupied(&self) -> BTreeSet<Token> {
        let mut occupied = BTreeSet::new();
        for (owner, sighting) in self.sightings() {
            let owner = owner.map(|session| &session.bead);
            // A generated runtime name is unique to its bead, so the current runtime of such a bead
            // cannot be in the way of another start. It is left out of the set.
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
        let sessions = self.fleet.sessions.iter();
        let demoted = sessions.filter(|it| !it.outline.is_eligible && it.outline.has_run);
        self.demoted_runs = demoted.map(|session| session.bead.clone()).collect();
    }

    /// Whether the bead's names are free for a new runtime. They are not while an earlier runtime
    /// of the bead or of its identity may be alive, even a stray.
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

    /// Begins a commit that is guarded on an `active` session for each dependency of `template`.
    /// `None` if some dependency has no such session.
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

    /// Stores `bead`, whose run has just begun, and has its runtime started if that commit is applied.
    fn launch(
        &mut self,
        mut commit: Commit,
        place: Place,
        mut bead: Bead,
        template: &Template,
        reason: Reason,
    ) {
        // All starts of an identity use the same runtime name. Two runtimes cannot share a name, so
        // a duplicate start is refused, however late it arrives.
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
        // An import may have brought in another holder of the name since the fleet was read.
        let alone = |identity: &NamedId| Guard::size(Index::Claimants(identity.token()), 1);
        commit.guards.extend(bead.identity().map(alone));
        self.spend_tickets(&mut commit, template, 1);
        let launch = Launch::new(&bead, template, self.config);
        self.put_bead(&mut commit, place, bead, reason);
        self.submit_starts(commit, [launch].into());
    }

    /// The values that a new run begins with. Every start gets its [`Attempt`] here, and needs a
    /// [`Permit`] to do so, so that no start can bypass the gate.
    pub(super) fn attempt<'t>(
        &self,
        template: &'t Template,
        wave: Option<Wave>,
        permit: &Permit,
    ) -> Attempt<'t> {
        permit.attempt(template, self.config, self.memory.host, wave, self.now())
    }
}

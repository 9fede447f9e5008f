//! Repairs that need no runtime: removal, duplicates, re-adoption, drift of sleeping beads, and pauses.

use alloc::{sync::Arc, vec::Vec};

use super::Pass;
use crate::{
    bead::Bead,
    city::Identity,
    delivery::Recipient,
    fleet::Session,
    health::{Pause, PauseKind},
    journal::{Event, Reason},
    lifecycle::Backing,
    limits::QUARANTINE,
    names::{NamedId, Token},
    store::{Commit, Guard, Index},
    time::TimerKind,
};

impl Pass<'_> {
    pub(super) fn repair_metadata(&mut self) {
        for position in 0..self.fleet.sessions.len() {
            self.withdraw(position);
        }
        self.conflicts = self.fleet.conflicts();
        let before = self.plan.commits.len();
        let candidates = self.fleet.candidates();
        for rivals in candidates.chunk_by(|left, right| left.0 == right.0) {
            self.restore_canonical(rivals);
        }
        if self.plan.commits.len() > before {
            self.conflicts = self.fleet.conflicts();
        }
        for position in 0..self.fleet.sessions.len() {
            self.align_resting(position);
        }
        self.drop_unconfigured_demand();
    }

    /// A bead that is ineligible, or whose name has left the config, gives up its alias at once.
    fn withdraw(&mut self, position: usize) {
        let Session { bead, backing, .. } = &self.fleet.sessions[position];
        if !bead.eligible {
            let now = self.now();
            self.change(position, Reason::Repaired, |bead| bead.demote(now));
        } else if backing.is_none() && bead.identity().is_some() && bead.alias.is_some() {
            self.change(position, Reason::Repaired, |bead| bead.alias = None);
        }
    }

    /// One commit keeps the top-ranked bead, mirrors the config on it, and demotes the rest.
    fn restore_canonical(&mut self, rivals: &[(NamedId, usize)]) {
        let Some((&(ref identity, winner), losers)) = rivals.split_first() else { return };
        let Session { bead, backing: Some(template), .. } = &self.fleet.sessions[winner] else {
            return;
        };
        let (bead, template) = (bead.clone(), template.id.clone());
        let mirrored = bead.alias == Some(identity.alias());
        if losers.is_empty() && mirrored && bead.template == template {
            return;
        }
        let mut commit = self.begin();
        let mut candidates: Vec<_> =
            rivals.iter().map(|(_, position)| self.bead(*position)).collect();
        candidates.sort_by(|left, right| left.id.cmp(&right.id));
        commit.guards.push(Guard::members(Index::Candidates(identity.clone()), &candidates));
        let holders = (!mirrored).then(|| self.claimants(&identity.token()));
        for &(_, loser) in losers {
            let mut demoted = Bead::clone(&self.bead(loser));
            demoted.demote(self.now());
            self.put_bead(&mut commit, loser, demoted, Reason::LostTo(bead.id.clone()));
        }
        if !bead.closing {
            let mut repaired = Bead { template, ..Bead::clone(&bead) };
            if let Some(holders) = holders {
                let free =
                    self.claimants(&identity.token()).iter().all(|holder| holder.id == bead.id);
                // A re-added name is adopted only once the stop that its removal began has finished.
                let adoptable =
                    free && !self.conflicts.contains_key(identity) && bead.stopping().is_none();
                repaired.alias = adoptable.then(|| identity.alias());
                self.guard_adoption(&mut commit, identity, &mut repaired, holders);
            }
            self.put_bead(&mut commit, winner, repaired, Reason::Repaired);
        }
        self.submit(commit);
    }

    /// Taking the alias back also takes the runtime name back, which must be free as well.
    fn guard_adoption(
        &self,
        commit: &mut Commit,
        identity: &NamedId,
        bead: &mut Bead,
        alias_holders: Vec<Arc<Bead>>,
    ) {
        commit.guards.push(Guard::members(Index::Claimants(identity.token()), &alias_holders));
        if bead.alias.is_some() && bead.run.is_none() {
            bead.session_name = identity.session_name();
            if self.claimants(&bead.session_name.token()).iter().any(|holder| holder.id != bead.id)
            {
                bead.alias = None;
            }
        }
    }

    pub(super) fn claimants(&self, name: &Token) -> Vec<Arc<Bead>> {
        let beads = self.fleet.sessions.iter().map(|session| &session.bead);
        beads.filter(|bead| bead.claims().any(|claim| claim == *name)).cloned().collect()
    }

    /// A bead without a run takes the state that its marks call for, and notes drift for its next start.
    fn align_resting(&mut self, position: usize) {
        let session = &self.fleet.sessions[position];
        if session.bead.run.is_some()
            || (session.work.is_empty() && !session.bead.is_in_working_set())
        {
            return;
        }
        let (bead, now) = (self.bead(position), self.now());
        let backing = Backing::of(&bead, self.config, &self.fleet.city);
        let state = backing.resting_state(&bead, bead.state);
        if state != bead.state {
            self.change(position, Reason::Repaired, |bead| bead.rest_in(state, now));
        }
        if let Some(template) = backing.template.filter(|_| bead.is_receptive())
            && bead.fingerprint.is_some_and(|fingerprint| fingerprint != template.fingerprint)
        {
            self.change(position, Reason::Drifted, |bead| bead.adopt_fingerprint(template));
        }
    }

    /// The nudges go in the same commit: without the retained demand, nothing would mint their bead.
    fn drop_unconfigured_demand(&mut self) {
        let retaining =
            self.fleet.identities.values().filter(|identity| identity.retained.is_some());
        let removed: Vec<_> = retaining
            .filter(|identity| self.config.named_session(&identity.id).is_none())
            .cloned()
            .collect();
        for identity in removed {
            let mut commit = self.begin();
            commit.events.push(Event::new(identity.id.token(), Reason::RetainedDemandDropped));
            let cleared = commit.replace(
                Some(&identity),
                Identity { retained: None, ..Identity::clone(&identity) },
            );
            self.fleet.identities.insert(identity.id.clone(), cleared);
            let waiting = Recipient::Successor(identity.id.clone());
            for nudge in self.fleet.nudges.extract_if(.., |nudge| nudge.to == waiting) {
                let why = "its named session is no longer configured";
                commit.events.push(Event::new(nudge.id.token(), Reason::NudgeFailed(why.into())));
                commit.replace(Some(&nudge), nudge.given_up(why));
            }
            self.submit(commit);
        }
    }

    pub(super) fn end_pauses(&mut self) {
        for position in 0..self.fleet.sessions.len() {
            let Session { bead, work, .. } = &self.fleet.sessions[position];
            if let Some(pause) = bead.health.pause
                && (bead.is_in_working_set() || !work.is_empty())
                && let Some(reason) = self.pause_over(bead.id.token(), pause)
            {
                self.change(position, reason, |bead| bead.health.end_pause());
            }
        }
        let pools = self.fleet.pools.values();
        let paused = pools.filter_map(|pool| Some((pool.template.clone(), pool.health.pause?)));
        for (template, pause) in Vec::from_iter(paused) {
            if let Some(reason) = self.pause_over(template.token(), pause) {
                self.change_pool(&template, reason, |pool| pool.health.end_pause());
            }
        }
    }

    fn pause_over(&mut self, subject: Token, pause: Pause) -> Option<Reason> {
        let longest = match pause.kind {
            PauseKind::Backoff | PauseKind::Quarantine => QUARANTINE,
            PauseKind::Rest => self.config.settings().patrol_interval,
        };
        self.has_waited(TimerKind::Pause, subject, pause.until, longest)
            .then_some(Reason::PauseOver(pause.kind))
    }
}

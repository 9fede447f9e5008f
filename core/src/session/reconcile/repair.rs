//! Repairs that need no runtime: removal, duplicates, re-adoption, and drift of sleeping beads.

use alloc::{sync::Arc, vec::Vec};

use super::Pass;
use crate::{
    base::names::{NamedId, Token},
    session::{
        records::{
            backing::Backing,
            bead::Bead,
            city::Identity,
            delivery::Recipient,
            journal::{Event, Reason},
            transition::Phase,
        },
        rules::sessions::{Position, Session},
        store::{Commit, Guard, Index},
    },
};

impl Pass<'_> {
    pub(super) fn repair_records(&mut self) {
        for position in self.fleet.sessions.positions() {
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
        for position in self.fleet.sessions.positions() {
            self.align_inactive(position);
        }
        self.drop_unconfigured_demand();
    }

    /// A bead that is ineligible, or whose name has left the config, gives up its alias at once.
    fn withdraw(&mut self, position: Position) {
        let Session { bead, backing, outline, .. } = &self.fleet.sessions[position];
        if !outline.is_eligible {
            let now = self.now();
            self.change(position, Reason::Repaired, |bead| bead.demote(now));
        } else if backing.is_none() && bead.identity().is_some() && bead.alias.is_some() {
            self.change(position, Reason::Repaired, |bead| bead.alias = None);
        }
    }

    /// Leaves a name with one canonical bead. In one commit, the top-ranked bead gets the alias and
    /// the agent config that the named session now has, and the other beads are demoted.
    fn restore_canonical(&mut self, rivals: &[(NamedId, Position)]) {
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
                // If the name was removed from the config and added again, the bead gets it back
                // only after the stop that the removal began has finished.
                let adoptable =
                    free && !self.conflicts.contains_key(identity) && bead.stopping().is_none();
                repaired.alias = adoptable.then(|| identity.alias());
                self.guard_adoption(&mut commit, identity, &mut repaired, holders);
            }
            self.put_bead(&mut commit, winner, repaired, Reason::Repaired);
        }
        self.submit(commit);
    }

    /// Guards the commit that gives a bead its name back. A bead without a run takes back the
    /// runtime name too, so it gets no alias while another bead holds that runtime name.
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
        let beads = self.fleet.sessions.beads();
        beads.filter(|bead| bead.claims().any(|claim| claim == *name)).cloned().collect()
    }

    /// Moves a bead without a run to the state that its marks call for. If its agent config has
    /// drifted, its conversation ends, so that its next start begins a new one.
    fn align_inactive(&mut self, position: Position) {
        let session = &self.fleet.sessions[position];
        if session.outline.has_run || (session.work.is_empty() && !session.bead.is_in_working_set())
        {
            return;
        }
        let bead = self.bead(position);
        let Phase::Inactive(inactive) = bead.phase() else { return };
        let backing = Backing::of(&bead, self.config, &self.fleet.city);
        if let Some(settled) = inactive.settle(&backing, self.now()) {
            self.store(position, Reason::Repaired, settled);
        }
        if let Some(template) = backing.template.filter(|_| bead.is_receptive())
            && bead.fingerprint.is_some_and(|fingerprint| fingerprint != template.fingerprint)
        {
            self.change(position, Reason::Drifted, |bead| bead.adopt_fingerprint(template));
        }
    }

    /// Drops the demand that was retained for names which have left the config. Their waiting
    /// nudges fail in the same commit, because no bead will now be minted to receive them.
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
}

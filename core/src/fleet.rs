//! What one pass reads: the live set, whatever history lies behind it.

use alloc::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    vec::Vec,
};

use crate::{
    bead::Bead,
    city::{City, Identity, Pool},
    config::{Config, Template},
    delivery::{Nudge, NudgeStatus, Recipient},
    error::Error,
    limits::{MAX_ARCHIVED_PER_PASS, MAX_DEMAND, RETENTION},
    names::{AgentId, BeadId, NamedId, WorkId},
    runtime::Observation,
    store::{Commit, Index, Key, Snapshot, Stored, Unreadable},
    time::Timestamp,
    transaction::Transaction,
    work::Work,
};

/// The part of the store that the controller, status and doctor decide from.
#[derive(Clone, Debug)]
pub struct Fleet {
    pub(crate) city: Arc<City>,
    pub(crate) config: Arc<Config>,
    /// In ID order.
    pub(crate) sessions: Vec<Session>,
    pub(crate) identities: BTreeMap<NamedId, Arc<Identity>>,
    pub(crate) pools: BTreeMap<AgentId, Arc<Pool>>,
    /// Of the configs for which work waits.
    pub(crate) queues: BTreeMap<AgentId, Queue>,
    pub(crate) assigned: Vec<Arc<Work>>,
    /// The queued ones, oldest first.
    pub(crate) nudges: Vec<Arc<Nudge>>,
    /// Commits that turn legacy owners into bead IDs.
    pub(crate) owner_rewrites: Vec<Commit>,
    pub(crate) last_serial: u64,
}

/// An open bead, with the unfinished work that it owns by ID.
#[derive(Clone, Debug)]
pub(crate) struct Session {
    pub(crate) bead: Arc<Bead>,
    pub(crate) work: Vec<Arc<Work>>,
    /// The config that backs it, unless that is missing.
    pub(crate) backing: Option<Arc<Template>>,
}

/// The ready, unowned work that is routed to one config.
#[derive(Clone, Debug)]
pub(crate) struct Queue {
    pub(crate) length: u32,
    /// Its first items: at most one for each session that could take one.
    pub(crate) head: Vec<WorkId>,
}

impl Session {
    pub(crate) fn new(bead: Arc<Bead>, config: &Config) -> Self {
        Self { backing: config.backing(&bead).cloned(), bead, work: Vec::new() }
    }

    /// The sessions of one wave are neighbours, and need their config looked up once.
    fn all(beads: Vec<Arc<Bead>>, config: &Config) -> Vec<Self> {
        let mut last: Option<&Arc<Template>> = None;
        let session = |bead: Arc<Bead>| {
            let same = last.filter(|it| bead.identity().is_none() && it.id == bead.template);
            last = same.or_else(|| config.backing(&bead));
            Self { backing: last.cloned(), bead, work: Vec::new() }
        };
        beads.into_iter().map(session).collect()
    }

    pub(crate) fn is_busy(&self) -> bool {
        self.work.iter().any(|work| work.is_actionable())
    }

    /// Whether something keeps it from retirement.
    pub(crate) fn is_anchored(&self) -> bool {
        !self.work.is_empty() || self.bead.has_anchor_mark()
    }
}

impl Fleet {
    /// Reads the working set, and the few other beads that work, nudges or runtimes point to.
    pub fn read(
        snapshot: &dyn Snapshot,
        observation: Option<&Observation>,
        now: Timestamp,
    ) -> Result<Self, Error> {
        let (city, config) = snapshot.city_and_config()?;
        let working = snapshot.values::<Bead>(&Index::WorkingSet)?;
        let identities = snapshot.values::<Identity>(&Index::Identities)?;
        let pools = snapshot.values::<Pool>(&Index::Pools)?;
        let mut fleet = Self {
            sessions: Session::all(working, &config),
            city,
            config,
            identities: identities
                .into_iter()
                .map(|identity| (identity.id.clone(), identity))
                .collect(),
            pools: pools.into_iter().map(|pool| (pool.template.clone(), pool)).collect(),
            queues: BTreeMap::new(),
            assigned: snapshot.values(&Index::Assigned)?,
            nudges: snapshot.values(&Index::Nudges(NudgeStatus::Queued))?,
            owner_rewrites: Vec::new(),
            last_serial: snapshot.last_serial()?,
        };
        fleet.add_outsiders(snapshot, observation, now)?;
        fleet.hand_out_work(snapshot, now)?;
        fleet.read_queues(snapshot)?;
        Ok(fleet)
    }

    pub(crate) fn position(&self, id: &BeadId) -> Option<usize> {
        self.sessions.binary_search_by(|session| session.bead.id.cmp(id)).ok()
    }

    /// What finds positions, and needs no search while it is asked for the sessions in their order.
    pub(crate) fn cursor(&self) -> impl FnMut(&BeadId) -> Option<usize> {
        let mut next = 0;
        move |id| {
            let is_next = self.sessions.get(next).is_some_and(|session| session.bead.id == *id);
            let position = if is_next { next } else { self.position(id)? };
            next = position + 1;
            Some(position)
        }
    }

    pub(crate) fn queue_length(&self, template: &AgentId) -> u32 {
        self.queues.get(template).map_or(0, |queue| queue.length)
    }

    fn add_outsiders(
        &mut self,
        snapshot: &dyn Snapshot,
        observation: Option<&Observation>,
        now: Timestamp,
    ) -> Result<(), Unreadable> {
        let owners =
            self.assigned.iter().filter_map(|work| work.assignee.as_ref().map(BeadId::from));
        let nudged = self.nudges.iter().filter_map(|nudge| match &nudge.to {
            Recipient::Bead(bead) => Some(bead.clone()),
            Recipient::Successor(_) => None,
        });
        let sighted = match observation {
            Some(Observation::Listed(sightings)) => sightings.as_slice(),
            Some(Observation::Unknown(_)) | None => &[],
        };
        let mut missing: BTreeSet<_> =
            owners.chain(nudged).filter(|id| self.position(id).is_none()).collect();
        let (sighted, mut position) = (sighted.iter().map(|it| &it.tag.bead), self.cursor());
        missing.extend(sighted.filter(move |id| position(id).is_none()).cloned());
        let mut outsiders = longest_retired(snapshot, now)?;
        for id in missing {
            outsiders.extend(
                snapshot.value::<Bead>(&Key::Id(id.token()))?.filter(|bead| bead.is_open()),
            );
        }
        if !outsiders.is_empty() {
            self.sessions
                .extend(outsiders.into_iter().map(|bead| Session::new(bead, &self.config)));
            self.sessions.sort_by(|left, right| left.bead.id.cmp(&right.bead.id));
            self.sessions.dedup_by(|left, right| left.bead.id == right.bead.id);
        }
        Ok(())
    }

    fn hand_out_work(&mut self, snapshot: &dyn Snapshot, now: Timestamp) -> Result<(), Error> {
        let mut minted_for = BTreeSet::new();
        for work in self.assigned.clone() {
            if let Some(owner) =
                work.assignee.as_ref().and_then(|assignee| self.position(&assignee.into()))
            {
                self.sessions[owner].work.push(work);
            } else if !minted_for.contains(&work.assignee) {
                let mut txn =
                    Transaction::with(snapshot, self.city.clone(), self.config.clone(), now);
                txn.last_serial = Some(self.last_serial);
                txn.normalize_owner(&work)?;
                // The name's other items are rewritten by the next pass, which finds the new bead.
                if let Some(serial) = txn.last_serial.filter(|serial| *serial != self.last_serial) {
                    self.last_serial = serial;
                    minted_for.insert(work.assignee.clone());
                }
                self.owner_rewrites.extend(txn.finish());
            }
        }
        Ok(())
    }

    fn read_queues(&mut self, snapshot: &dyn Snapshot) -> Result<(), Unreadable> {
        for template in self.config.templates() {
            let index = Index::Queue(template.id.clone());
            let length = snapshot.count(&index, MAX_DEMAND)?;
            if length > 0 {
                let supply = snapshot.count(&Index::Supply(template.id.clone()), length)?;
                let head = snapshot
                    .scan(&index, supply)?
                    .into_iter()
                    .filter_map(Work::of)
                    .map(|work| work.id.clone());
                self.queues.insert(template.id.clone(), Queue { length, head: head.collect() });
            }
        }
        Ok(())
    }
}

/// The bead whose retention ends next, with a batch of others if that has already happened.
fn longest_retired(snapshot: &dyn Snapshot, now: Timestamp) -> Result<Vec<Arc<Bead>>, Unreadable> {
    let first = |limit| {
        Ok(snapshot
            .scan(&Index::Retired, limit)?
            .into_iter()
            .filter_map(Bead::of)
            .collect::<Vec<_>>())
    };
    let oldest = first(1)?;
    if oldest.iter().any(|bead| bead.rested_at.after(RETENTION) <= now) {
        first(MAX_ARCHIVED_PER_PASS)
    } else {
        Ok(oldest)
    }
}

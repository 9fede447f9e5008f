//! What one pass reads from the store: the records that still matter, however much history it
//! holds.

use alloc::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    vec::Vec,
};

use super::{
    gate::{Applicant, Gate},
    sessions::{Position, Session, Sessions, conflicts_of},
};
use crate::{
    base::{
        error::Error,
        limits::{MAX_ARCHIVED_PER_PASS, MAX_DEMAND, MAX_WAVE, RETENTION},
        names::{AgentId, BeadId, NamedId, WorkId},
        time::Timestamp,
    },
    session::{
        config::{Config, NamedSession, Template},
        records::{
            annex::Annex,
            backing::Backing,
            bead::Bead,
            city::{City, Identity, Pool},
            delivery::{Nudge, NudgeStatus, Recipient},
            embargo::Embargo,
            pace::{Lineage, Pace},
            work::Work,
        },
        runtime::Observation,
        store::{Commit, Index, Key, Snapshot, Stored, Unreadable, transaction::Transaction},
    },
};

/// The part of the store that the controller, status and doctor decide from.
#[derive(Clone, Debug)]
pub struct Fleet {
    pub(crate) city: Arc<City>,
    pub(crate) config: Arc<Config>,
    pub(crate) sessions: Sessions,
    pub(crate) identities: BTreeMap<NamedId, Arc<Identity>>,
    pub(crate) pools: BTreeMap<AgentId, Arc<Pool>>,
    /// The annex of each lineage that has a pace.
    pub(crate) paces: BTreeMap<Lineage, Arc<Pool>>,
    /// The annex of each embargo.
    pub(crate) embargoes: BTreeMap<AgentId, Arc<Pool>>,
    /// The queue of each agent config for which work is waiting.
    pub(crate) queues: BTreeMap<AgentId, Queue>,
    pub(crate) assigned: Vec<Arc<Work>>,
    /// The nudges that are queued, oldest first.
    pub(crate) nudges: Vec<Arc<Nudge>>,
    /// Commits that turn legacy owners into bead IDs.
    pub(crate) owner_rewrites: Vec<Commit>,
    pub(crate) last_serial: u64,
}

/// The ready, unowned work that is routed to one agent config.
#[derive(Clone, Debug)]
pub(crate) struct Queue {
    pub(crate) length: u32,
    /// Its first items: at most one for each session that could take one.
    pub(crate) head: Vec<WorkId>,
    /// When each of its first items was created, as far as a shared cap could admit their workers.
    pub(crate) ages: Vec<(Timestamp, WorkId)>,
}

impl Fleet {
    /// Reads the working set, and the few other beads that work, nudges or runtimes point to.
    pub fn read(
        snapshot: &dyn Snapshot,
        observation: Option<&Observation>,
        now: Timestamp,
    ) -> Result<Self, Error> {
        Self::read_leaving_ids(snapshot, observation, now, 0)
    }

    /// The same, for a pass that leaves the next `spared` IDs to commands.
    pub(crate) fn read_leaving_ids(
        snapshot: &dyn Snapshot,
        observation: Option<&Observation>,
        now: Timestamp,
        spared: u64,
    ) -> Result<Self, Error> {
        let (city, config) = snapshot.city_and_config()?;
        let working = snapshot.values::<Bead>(&Index::WorkingSet)?;
        let identities = snapshot.values::<Identity>(&Index::Identities)?;
        let [mut pools, mut embargoes] = [BTreeMap::new(), BTreeMap::new()];
        let mut paces = BTreeMap::new();
        for pool in snapshot.values::<Pool>(&Index::Pools)? {
            match Lineage::paced_by(&pool) {
                Some(lineage) => paces.insert(lineage, pool),
                None if Embargo::read(&pool).is_some() => {
                    embargoes.insert(pool.template.clone(), pool)
                }
                None => pools.insert(pool.template.clone(), pool),
            };
        }
        let last_serial = snapshot.last_taken_from(snapshot.last_serial()?)?;
        let mut fleet = Self {
            sessions: Sessions::of(working, &config),
            city,
            config,
            identities: identities
                .into_iter()
                .map(|identity| (identity.id.clone(), identity))
                .collect(),
            pools,
            paces,
            embargoes,
            queues: BTreeMap::new(),
            assigned: snapshot.values(&Index::Assigned)?,
            nudges: snapshot.values(&Index::Nudges(NudgeStatus::Queued))?,
            owner_rewrites: Vec::new(),
            last_serial: last_serial.saturating_add(spared),
        };
        let outsiders = fleet.read_outsiders(snapshot, observation, now)?;
        fleet = fleet.including(outsiders);
        fleet.hand_out_work(snapshot, now)?;
        fleet.read_queues(snapshot)?;
        Ok(fleet)
    }

    /// The same fleet, with some more beads.
    pub(crate) fn including(self, beads: Vec<Arc<Bead>>) -> Self {
        Self { sessions: self.sessions.including(beads, &self.config), ..self }
    }

    pub(crate) fn queue_length(&self, template: &AgentId) -> u32 {
        self.queues.get(template).map_or(0, |queue| queue.length)
    }

    pub(crate) fn pace(&self, lineage: &Lineage) -> Pace {
        self.paces.get(lineage).map(|annex| Pace::read(annex)).unwrap_or_default()
    }

    /// The embargoes that cover `template`, each with its ground.
    pub(crate) fn embargoes_on(&self, template: &Template) -> Vec<(Annex, Embargo)> {
        if self.embargoes.is_empty() {
            return Vec::new();
        }
        let scopes = template.scopes().map(|scope| Embargo::key_of_scope(&scope));
        let keys = scopes.chain([Embargo::key_of_account(&template.process.account())]);
        keys.filter_map(|key| Embargo::read(self.embargoes.get(&key)?)).collect()
    }

    /// The first of them that has no ticket left.
    #[inline]
    pub(crate) fn closing_embargo(&self, template: Option<&Template>) -> Option<(Annex, Embargo)> {
        // A pass asks this of every session, and most cities have no embargo.
        let template = template.filter(|_| !self.embargoes.is_empty())?;
        self.embargoes_on(template).into_iter().find(|(_, embargo)| embargo.tickets == 0)
    }

    /// The open beads outside the working set that something points to, or whose retention ends.
    fn read_outsiders(
        &self,
        snapshot: &dyn Snapshot,
        observation: Option<&Observation>,
        now: Timestamp,
    ) -> Result<Vec<Arc<Bead>>, Unreadable> {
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
            owners.chain(nudged).filter(|id| self.sessions.find(id).is_none()).collect();
        let (sighted, mut position) =
            (sighted.iter().map(|it| &it.tag.bead), self.sessions.cursor());
        missing.extend(sighted.filter(move |id| position(id).is_none()).cloned());
        let mut outsiders = longest_retired(snapshot, now)?;
        for id in missing {
            outsiders.extend(
                snapshot.value::<Bead>(&Key::Id(id.token()))?.filter(|bead| bead.is_open()),
            );
        }
        Ok(outsiders)
    }

    fn hand_out_work(&mut self, snapshot: &dyn Snapshot, now: Timestamp) -> Result<(), Error> {
        let mut minted_for = BTreeSet::new();
        for work in self.assigned.clone() {
            if let Some(owner) =
                work.assignee.as_ref().and_then(|assignee| self.sessions.find(&assignee.into()))
            {
                self.sessions.add_work(owner, work);
            } else if !minted_for.contains(&work.assignee) {
                let mut txn =
                    Transaction::with(snapshot, self.city.clone(), self.config.clone(), now);
                txn.last_serial = Some(self.last_serial);
                txn.normalize_owner(&work)?;
                // This rewrite minted a bead for a reserved name. That name's other items wait for
                // the next pass, which finds the bead instead of minting a second one.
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
                let room = self.config.shared_caps(template).map(|(_, cap)| cap).min();
                let limit = supply.saturating_add(room.unwrap_or(0).min(MAX_WAVE));
                let first = snapshot.scan(&index, limit)?.into_iter().filter_map(Work::of);
                let ages = Vec::from_iter(first.map(|work| (work.created_at, work.id.clone())));
                let head = ages.iter().zip(0..supply).map(|((_, id), _)| id.clone()).collect();
                self.queues.insert(template.id.clone(), Queue { length, head, ages });
            }
        }
        Ok(())
    }
}

/// The configured names that other beads hold, with those beads.
pub(crate) type Conflicts = BTreeMap<NamedId, Vec<BeadId>>;

impl Fleet {
    pub(crate) fn conflicts(&self) -> Conflicts {
        let mut conflicts = Conflicts::new();
        for Session { bead, .. } in self.sessions.iter().filter(|it| it.outline.has_conflict) {
            for owner in conflicts_of(bead, &self.config) {
                let holders = conflicts.entry(owner.clone()).or_default();
                if holders.last() != Some(&bead.id) {
                    holders.push(bead.id.clone());
                }
            }
        }
        conflicts
    }

    /// The eligible beads of the configured names, sorted by name. Among the beads of one name, the
    /// winner comes first.
    pub(crate) fn candidates(&self) -> Vec<(NamedId, Position)> {
        let is_configured = |it: &Session| it.outline.is_named && it.backing.is_some();
        let configured = self.sessions.positions().filter(|at| is_configured(&self.sessions[*at]));
        let mut candidates: Vec<_> = configured
            .filter_map(|at| Some((self.sessions[at].bead.candidate_for()?, at)))
            .collect();
        let rank = |position: Position| self.sessions[position].bead.rank();
        candidates.sort_by(|left, right| {
            left.0.cmp(right.0).then_with(|| rank(left.1).cmp(&rank(right.1)))
        });
        candidates.into_iter().map(|(identity, at)| (identity.clone(), at)).collect()
    }

    pub(crate) fn backing<'a>(&self, template: Option<&'a Template>) -> Backing<'a> {
        Backing::of_template(template, &self.config, &self.city)
    }

    #[inline(always)]
    pub(crate) fn gate_of_session<'a>(
        &self,
        session: &'a Session,
        conflicts: &Conflicts,
    ) -> Gate<'a> {
        self.gate_of_bead(&session.bead, session.backing.as_deref(), conflicts)
    }

    // Inlined, it works out only the parts of the gate that its caller looks at.
    #[inline(always)]
    pub(crate) fn gate_of_bead<'a>(
        &self,
        bead: &'a Bead,
        template: Option<&'a Template>,
        conflicts: &Conflicts,
    ) -> Gate<'a> {
        Gate {
            applicant: Applicant::Bead(bead),
            backing: self.backing(template),
            embargo: self.closing_embargo(template),
            is_contested: bead.candidate_for().is_some_and(|name| conflicts.contains_key(name)),
            // A pass asks this of every session, and most cities have no pace at all.
            pace: match self.paces.is_empty() {
                true => Pace::default(),
                false => self.pace(&Lineage::of(bead)),
            },
        }
    }

    pub(crate) fn gate_of_name(&self, named: &NamedSession, conflicts: &Conflicts) -> Gate<'_> {
        Gate {
            applicant: Applicant::ReservedName,
            backing: self.backing(self.config.template(&named.template)),
            embargo: self.closing_embargo(self.config.template(&named.template)),
            is_contested: conflicts.contains_key(&named.id),
            pace: self.pace(&Lineage::Name(named.id.clone())),
        }
    }

    pub(crate) fn gate_of_pool<'a>(&'a self, template: &'a Template) -> Gate<'a> {
        Gate {
            applicant: Applicant::Pool(self.pools.get(&template.id).map(Arc::as_ref)),
            backing: self.backing(Some(template)),
            embargo: self.closing_embargo(Some(template)),
            is_contested: false,
            pace: self.pace(&Lineage::Pool(template.id.clone())),
        }
    }
}

/// The retired bead whose retention ends first, so that the pass can set a timer for it. If it has
/// already ended, a batch of the longest retired beads instead.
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

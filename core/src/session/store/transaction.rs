//! Builds a commit while a decision reads the store. Each read becomes a guard, so the commit is
//! refused if anything that the decision relied on has changed.

use alloc::{collections::BTreeMap, sync::Arc, vec::Vec};

use super::{ALL, Commit, Guard, Index, Key, Record, Snapshot, Stored, Write};
use crate::{
    base::{
        error::Error,
        names::{AgentId, BeadId, NamedId, Token},
        time::Timestamp,
    },
    session::{
        config::{Config, NamedSession},
        records::{
            backing::Backing,
            bead::{Bead, Origin},
            city::{City, Identity, Pool, Retained},
            delivery::{Nudge, NudgeStatus, Recipient},
            journal::{Event, Reason},
            transition::Phase,
        },
    },
};

/// One decision in the making. `get` sees the transaction's own writes; `scan` does not.
pub(crate) struct Transaction<'a> {
    /// The underlying snapshot. Reading from it directly adds no guard.
    pub(crate) snapshot: &'a dyn Snapshot,
    pub(crate) config: Arc<Config>,
    pub(crate) city: Arc<City>,
    pub(crate) now: Timestamp,
    /// The last number drawn from the city's sequence, once that has been read.
    pub(crate) last_serial: Option<u64>,
    read: BTreeMap<Key, Option<Record>>,
    written: BTreeMap<Key, Option<Record>>,
    scans: BTreeMap<(Index, u32), Vec<Record>>,
    events: Vec<Event>,
    /// Guards that the commit had before it was [resumed](Self::resume).
    inherited: Vec<Guard>,
    /// Whether the commit goes with writes to other records, and so counts even if it has none.
    pub(crate) is_accompanied: bool,
}

impl<'a> Transaction<'a> {
    pub(crate) fn begin(snapshot: &'a dyn Snapshot, now: Timestamp) -> Result<Self, Error> {
        let (city, config) = snapshot.city_and_config()?;
        Ok(Self::with(snapshot, city, config, now))
    }

    /// `city` and `config` must be those of `snapshot`.
    pub(crate) fn with(
        snapshot: &'a dyn Snapshot,
        city: Arc<City>,
        config: Arc<Config>,
        now: Timestamp,
    ) -> Self {
        Self {
            snapshot,
            read: BTreeMap::from([(Key::City, Some(Record::City(city.clone())))]),
            config,
            city,
            now,
            last_serial: None,
            written: BTreeMap::new(),
            scans: BTreeMap::new(),
            events: Vec::new(),
            inherited: Vec::new(),
            is_accompanied: false,
        }
    }

    /// A transaction that goes on from `commit`, which was decided from `snapshot`.
    pub(crate) fn resume(
        snapshot: &'a dyn Snapshot,
        now: Timestamp,
        commit: Commit,
    ) -> Result<Self, Error> {
        let mut txn = Self::begin(snapshot, now)?;
        (txn.events, txn.is_accompanied) = (commit.events, true);
        for guard in commit.guards {
            match guard {
                Guard::Get(key, record) if txn.read.get(&key).is_none_or(|it| *it == record) => {
                    txn.read.insert(key, record);
                }
                other => txn.inherited.push(other),
            }
        }
        for write in commit.writes {
            match write {
                Write::Put(record) => txn.put_record(record)?,
                Write::Delete(key) => txn.delete(key)?,
            }
        }
        Ok(txn)
    }

    /// A transaction on a store that has no config yet, which acts as if `config` were in force.
    pub(crate) fn founding(
        snapshot: &'a dyn Snapshot,
        config: Arc<Config>,
        now: Timestamp,
    ) -> Self {
        Self {
            read: BTreeMap::from([(Key::City, None)]),
            ..Self::with(snapshot, Arc::default(), config, now)
        }
    }

    /// The commit, unless nothing would change.
    pub(crate) fn finish(self) -> Option<Commit> {
        let changed =
            self.written.into_iter().filter(|(key, record)| self.read.get(key) != Some(record));
        let writes: Vec<_> =
            changed.map(|(key, record)| record.map_or(Write::Delete(key), Write::Put)).collect();
        // The city's record changes with every config, so the guard on that covers this large one.
        let guarded = self.read.into_iter().filter(|(key, _)| *key != Key::Config);
        let gets = guarded.map(|(key, record)| Guard::Get(key, record));
        let scans = self
            .scans
            .into_iter()
            .map(|((index, limit), records)| Guard::Scan(index, limit, records));
        let guards = gets.chain(scans).chain(self.inherited).collect();
        let counts = self.is_accompanied || !writes.is_empty();
        counts.then_some(Commit { guards, writes, events: self.events })
    }

    pub(crate) fn record(&mut self, key: Key) -> Result<Option<Record>, Error> {
        if let Some(record) = self.written.get(&key).or_else(|| self.read.get(&key)) {
            return Ok(record.clone());
        }
        let record = self.snapshot.get(&key)?;
        self.read.insert(key, record.clone());
        Ok(record)
    }

    /// The value under this ID as the store has it, whatever this transaction has written there.
    pub(crate) fn as_stored<T: Stored>(&mut self, id: Token) -> Result<Option<Arc<T>>, Error> {
        let key = Key::Id(id);
        self.record(key.clone())?;
        Ok(self.read.get(&key).cloned().flatten().and_then(T::of))
    }

    pub(crate) fn get<T: Stored>(&mut self, key: Key) -> Result<Option<Arc<T>>, Error> {
        Ok(self.record(key)?.and_then(T::of))
    }

    pub(crate) fn by_id<T: Stored>(&mut self, id: Token) -> Result<Option<Arc<T>>, Error> {
        self.get(Key::Id(id))
    }

    pub(crate) fn scan<T: Stored>(&mut self, index: Index) -> Result<Vec<Arc<T>>, Error> {
        self.scan_first(index, ALL)
    }

    pub(crate) fn scan_first<T: Stored>(
        &mut self,
        index: Index,
        limit: u32,
    ) -> Result<Vec<Arc<T>>, Error> {
        let records = self.snapshot.scan(&index, limit)?;
        self.scans.insert((index, limit), records.clone());
        Ok(records.into_iter().filter_map(T::of).collect())
    }

    /// A scan that adds no guard. Before acting on one of its records, read that record again
    /// through the transaction, so that it is guarded.
    pub(crate) fn browse<T: Stored>(&self, index: &Index) -> Result<Vec<Arc<T>>, Error> {
        Ok(self.snapshot.values(index)?)
    }

    pub(crate) fn put<T: Stored>(&mut self, value: T) -> Result<Arc<T>, Error> {
        let value = Arc::new(value);
        self.put_record(T::record(value.clone()))?;
        Ok(value)
    }

    pub(crate) fn put_record(&mut self, record: Record) -> Result<(), Error> {
        self.record(record.key())?;
        self.written.insert(record.key(), Some(record));
        Ok(())
    }

    pub(crate) fn delete(&mut self, key: Key) -> Result<(), Error> {
        self.record(key.clone())?;
        self.written.insert(key, None);
        Ok(())
    }

    pub(crate) fn note(&mut self, event: Event) {
        self.events.push(event);
    }

    /// The next number of the city's sequence. The commit is guarded on its ID being free.
    pub(crate) fn next_serial(&mut self) -> Result<u64, Error> {
        let last = self.last_serial.map_or_else(|| self.snapshot.last_serial(), Ok)?;
        let mut serial = self.snapshot.last_taken_from(last)?.saturating_add(1);
        // A commit that has been resumed may have drawn numbers already.
        while self.written.contains_key(&Key::Id(BeadId::from_serial(serial).token())) {
            serial = self.snapshot.last_taken_from(serial)?.saturating_add(1);
        }
        self.read.insert(Key::Id(BeadId::from_serial(serial).token()), None);
        Ok(*self.last_serial.insert(serial))
    }

    /// Each value of this type that it has changed so far, with what the store has under that key.
    pub(crate) fn changes<T: Stored>(&self) -> Vec<(Option<Arc<T>>, Arc<T>)> {
        let change = |(key, after): (&Key, &Option<Record>)| {
            let after = T::of(after.clone()?)?;
            let before = self.read.get(key).cloned().flatten().and_then(T::of);
            (before.as_ref() != Some(&after)).then_some((before, after))
        };
        self.written.iter().filter_map(change).collect()
    }

    /// Applies `edit` to the bead as this transaction has it, and moves a bead without a run to the
    /// base state that its marks call for.
    pub(crate) fn edit_bead(
        &mut self,
        bead: &Arc<Bead>,
        reason: Option<Reason>,
        edit: impl FnOnce(&mut Bead),
    ) -> Result<Arc<Bead>, Error> {
        let before = self.by_id(bead.id.token())?.unwrap_or_else(|| bead.clone());
        let mut after = Bead::clone(&before);
        edit(&mut after);
        if after == *before {
            return Ok(before);
        }
        if let Phase::Inactive(inactive) = after.phase()
            && let Some(settled) =
                inactive.settle(&Backing::of(&after, &self.config, &self.city), self.now)
        {
            after = settled;
        }
        let reason = reason.or_else(|| (after.state != before.state).then_some(Reason::Repaired));
        self.events.extend(reason.map(|reason| Event::of_bead(Some(&before), &after, reason)));
        self.put(after)
    }

    pub(crate) fn identity(&mut self, id: &NamedId) -> Result<Identity, Error> {
        let stored = self.get(Key::Identity(id.clone()))?;
        Ok(stored.map_or_else(|| Identity::new(id.clone()), Arc::unwrap_or_clone))
    }

    pub(crate) fn edit_pool(
        &mut self,
        template: &AgentId,
        edit: impl FnOnce(&mut Pool),
    ) -> Result<(), Error> {
        let stored = self.get(Key::Pool(template.clone()))?;
        let before = stored.map_or_else(|| Pool::new(template.clone()), Arc::unwrap_or_clone);
        let mut after = before.clone();
        edit(&mut after);
        if after != before {
            self.put(after)?;
        }
        Ok(())
    }

    /// Mints the canonical bead of a name that resolution found vacant.
    pub(crate) fn materialize(&mut self, named: &NamedSession) -> Result<Arc<Bead>, Error> {
        let id = BeadId::from_serial(self.next_serial()?);
        let identity = self.identity(&named.id)?;
        // No nudge can join these while the name is vacant, and the identity's record guards that.
        let nudges = self.browse(&Index::RetainedNudges(named.id.clone()))?;
        let minted = Successor::new(id, named, &identity, &nudges, self.now);
        self.note(Event::of_bead(None, &minted.bead, Reason::Materialized));
        self.put(minted.identity)?;
        for (_, nudge) in minted.nudges {
            self.put(nudge)?;
        }
        self.put(minted.bead)
    }
}

/// What materializing a name writes, whether a command does it or the controller.
pub(crate) struct Successor {
    pub(crate) bead: Bead,
    pub(crate) identity: Identity,
    /// Retained nudges, as they were and as they become.
    pub(crate) nudges: Vec<(Arc<Nudge>, Nudge)>,
}

impl Successor {
    pub(crate) fn new(
        id: BeadId,
        named: &NamedSession,
        identity: &Identity,
        nudges: &[Arc<Nudge>],
        now: Timestamp,
    ) -> Self {
        let generation = identity.generation.saturating_add(1);
        let origin = Origin::Named { identity: named.id.clone(), generation };
        let waiting = Recipient::Successor(named.id.clone());
        let retained = nudges
            .iter()
            .filter(|nudge| nudge.to == waiting && nudge.status == NudgeStatus::Queued);
        let moved = |nudge: &Nudge| Nudge { to: Recipient::Bead(id.clone()), ..nudge.clone() };
        let mut bead = Bead::new(id.clone(), named.template.clone(), origin, now);
        if identity.retained == Some(Retained::Wake) {
            bead.request_wake();
        }
        Self {
            nudges: retained.map(|nudge| (nudge.clone(), moved(nudge))).collect(),
            identity: Identity { id: named.id.clone(), generation, retained: None },
            bead,
        }
    }
}

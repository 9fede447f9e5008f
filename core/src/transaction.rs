//! Builds a commit while a decision reads, so that it is guarded on everything read, by construction.

use alloc::{collections::BTreeMap, sync::Arc, vec::Vec};

use crate::{
    bead::{Bead, Origin},
    city::{City, Identity, Pool, Retained},
    config::{Config, NamedSession},
    delivery::{Nudge, NudgeStatus, Recipient},
    error::Error,
    journal::{Event, Reason},
    lifecycle::Backing,
    names::{AgentId, BeadId, NamedId, Token},
    store::{ALL, Commit, Guard, Index, Key, Record, Snapshot, Stored, Write},
    time::Timestamp,
};

/// One decision in the making. `get` sees the transaction's own writes; `scan` does not.
pub(crate) struct Transaction<'a> {
    /// What is read from this directly is not guarded.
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
        }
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
        let gets = self.read.into_iter().map(|(key, record)| Guard::Get(key, record));
        let scans = self
            .scans
            .into_iter()
            .map(|((index, limit), records)| Guard::Scan(index, limit, records));
        let guards = gets.chain(scans).collect();
        (!writes.is_empty()).then_some(Commit { guards, writes, events: self.events })
    }

    pub(crate) fn record(&mut self, key: Key) -> Result<Option<Record>, Error> {
        if let Some(record) = self.written.get(&key).or_else(|| self.read.get(&key)) {
            return Ok(record.clone());
        }
        let record = self.snapshot.get(&key)?;
        self.read.insert(key, record.clone());
        Ok(record)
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

    /// A scan that only suggests candidates: whatever is done to one must read it again.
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

    /// The next number of the city's sequence. Writing under its ID guards that the ID is still free.
    pub(crate) fn next_serial(&mut self) -> Result<u64, Error> {
        let last = self.last_serial.map_or_else(|| self.snapshot.last_serial(), Ok)?;
        Ok(*self.last_serial.insert(last + 1))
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
        if after.run.is_none() && after.is_open() {
            let state =
                Backing::of(&after, &self.config, &self.city).resting_state(&after, after.state);
            if state != after.state {
                after.rest_in(state, self.now);
            }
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
        let nudges = self.scan(Index::RetainedNudges(named.id.clone()))?;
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
        Self {
            nudges: retained.map(|nudge| (nudge.clone(), moved(nudge))).collect(),
            identity: Identity { id: named.id.clone(), generation, retained: None },
            bead: Bead {
                wake_pending: identity.retained == Some(Retained::Wake),
                ..Bead::new(id, named.template.clone(), origin, now)
            },
        }
    }
}

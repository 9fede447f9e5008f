//! Cities of any size, for the benchmarks.

use std::{
    cell::RefCell,
    collections::{BTreeMap, btree_map::Entry},
    error::Error,
};

use gc_adapters::store::Store;
use gc_core::{
    bead::{Bead, Origin, Run, State},
    city::{City, Identity},
    config::{Agent, CitySpec, Config, Fingerprint, Mode, NamedSession, Process},
    fleet::Fleet,
    names::{AgentId, BeadId},
    reconcile::{Memory, Plan, reconcile},
    runtime::{Condition, Exit, Observation, Sighting, Tag},
    store::{Commit, Index, Key, MemoryStore, Record, Snapshot, Unreadable, Write},
    time::Timestamp,
};

/// Any failure ends a benchmark.
pub type Fallible<T> = Result<T, Box<dyn Error>>;

/// Late enough for every run to be past its probation.
pub const NOW: Timestamp = Timestamp(60_000);
const AGENTS: u64 = 10;
/// One session in so many is named, and the others are ephemeral.
const NAMED_ONE_IN: u64 = 10;

/// What a pass finds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Situation {
    /// Everything runs, and there is nothing to do.
    Steady,
    /// Nothing has started.
    ColdStart,
    /// One runtime in a hundred has exited.
    Churn,
    /// Every agent's command has changed.
    MassDrift,
    /// Every named session has a second bead.
    Duplicates,
}

/// A city of ten agents. A tenth of its sessions are `always` ones, and the rest are their floors.
pub struct Scenario {
    /// What its store holds.
    pub records: Vec<Record>,
    situation: Situation,
    observation: Observation,
}

/// A store that answers at once what it has been asked before, so that a pass is all that is measured.
pub struct Prefetched {
    store: MemoryStore,
    scans: RefCell<BTreeMap<(Index, u32), Vec<Record>>>,
    last_serial: u64,
}

impl Snapshot for Prefetched {
    fn get(&self, key: &Key) -> Result<Option<Record>, Unreadable> {
        self.store.get(key)
    }

    fn scan(&self, index: &Index, limit: u32) -> Result<Vec<Record>, Unreadable> {
        Ok(match self.scans.borrow_mut().entry((index.clone(), limit)) {
            Entry::Occupied(known) => known.get().clone(),
            Entry::Vacant(unknown) => unknown.insert(self.store.scan(index, limit)?).clone(),
        })
    }

    fn count(&self, index: &Index, limit: u32) -> Result<u32, Unreadable> {
        Ok(self.scan(index, limit)?.len().try_into().unwrap_or(limit))
    }

    fn last_serial(&self) -> Result<u64, Unreadable> {
        Ok(self.last_serial)
    }
}

impl Scenario {
    /// A city of `sessions` sessions, a multiple of 100, in `situation`.
    pub fn new(situation: Situation, sessions: u64) -> Fallible<Self> {
        let launched = config(sessions, "v1")?;
        let mut records = Vec::from([Record::from(City::default())]);
        let mut sightings = Vec::new();
        for serial in (1..=sessions).filter(|_| situation != Situation::ColdStart) {
            let bead = running(serial, &launched);
            let condition = match situation == Situation::Churn && serial % 100 == 1 {
                true => Condition::Exited(Exit::default()),
                false => Condition::Alive { last_activity: Some(NOW), attached: false },
            };
            // Its own copy of each text, as a real listing has.
            let (tag, name) = (bead.tag(), bead.session_name.as_str().into());
            let tag = Tag { bead: tag.bead.as_str().into(), ..tag };
            sightings.push(Sighting { tag, name, condition });
            if let Some(id) = bead.identity().cloned() {
                records.push(Identity { id, generation: 1, retained: None }.into());
                if situation == Situation::Duplicates {
                    let id = BeadId::from_serial(sessions + serial);
                    let twin = Bead::new(id, bead.template.clone(), bead.origin.clone(), EARLIER);
                    records.push(twin.into());
                }
            }
            records.push(bead.into());
        }
        let drifted = situation == Situation::MassDrift;
        records.push(if drifted { config(sessions, "v2")? } else { launched }.into());
        Ok(Self { situation, records, observation: Observation::Listed(sightings) })
    }

    /// A store of its records, after a first pass that must find it in its situation.
    pub fn prefetched(&self) -> Fallible<Prefetched> {
        let store = MemoryStore::from_iter(self.records.iter().cloned());
        let last_serial = store.last_serial()?;
        let store = Prefetched { store, last_serial, scans: RefCell::default() };
        match self.pass(&store)?.commits.is_empty() == (self.situation == Situation::Steady) {
            true => Ok(store),
            false => Err(format!("the pass does not find the city in {:?}", self.situation).into()),
        }
    }

    /// All that `gc-core` does for one pass: it reads the fleet, and decides.
    pub fn pass(&self, snapshot: &dyn Snapshot) -> Fallible<Plan> {
        let fleet = Fleet::read(snapshot, Some(&self.observation), NOW)?;
        Ok(reconcile(fleet, &self.observation, &mut Memory::new(host()), &NOW))
    }
}

/// Writes `records` as they are.
pub fn fill(store: &mut impl Store, records: impl IntoIterator<Item = Record>) -> Fallible<()> {
    let mut writes = records.into_iter().map(Write::Put).peekable();
    while writes.peek().is_some() {
        let commit = Commit { writes: writes.by_ref().take(50_000).collect(), ..Commit::default() };
        store.apply(&[commit], NOW)?;
    }
    Ok(())
}

const EARLIER: Timestamp = Timestamp(-1);

fn host() -> Fingerprint {
    Fingerprint::of_texts([])
}

fn agent_of(serial: u64) -> AgentId {
    format!("agent{}", (serial - 1) / NAMED_ONE_IN % AGENTS).into()
}

fn running(serial: u64, config: &Config) -> Bead {
    let (template, began) = (agent_of(serial), Timestamp(0));
    let origin = match serial % NAMED_ONE_IN {
        0 => Origin::Named { identity: format!("lead{serial}").into(), generation: 1 },
        _ => Origin::Ephemeral,
    };
    let bead = Bead::new(BeadId::from_serial(serial), template.clone(), origin, began);
    Bead {
        state: State::Active,
        epoch: 1,
        run: Some(Run::new(began, began, Some(host()))),
        fingerprint: config.template(template.as_str()).map(|template| template.fingerprint),
        conversation: Some(1),
        alias_is_generated: bead.alias.is_none(),
        alias: bead.alias.clone().or_else(|| Some(format!("{template}-{serial}").into())),
        ..bead
    }
}

fn config(sessions: u64, command: &str) -> Fallible<Config> {
    let floor = u32::try_from(sessions / AGENTS / NAMED_ONE_IN * (NAMED_ONE_IN - 1))?;
    let agent = |number| Agent {
        min_active_sessions: floor,
        max_active_sessions: Some(2 * floor),
        ..Agent::new(
            format!("agent{number}").into(),
            Process { command: command.into(), ..Process::default() },
        )
    };
    let named = |serial| NamedSession {
        id: format!("lead{serial}").into(),
        template: agent_of(serial),
        mode: Mode::Always,
        default_satisfier: false,
    };
    Ok(Config::validate(CitySpec {
        agents: (0..AGENTS).map(agent).collect(),
        named_sessions: (1..=sessions).filter(|it| it % NAMED_ONE_IN == 0).map(named).collect(),
        ..CitySpec::default()
    })?)
}

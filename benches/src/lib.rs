//! Cities of any size, for the benchmarks.

use std::{error::Error, sync::Arc};

use gc_core::{
    city::City,
    config::{Agent, CitySpec, Config, Fingerprint, Mode, NamedSession, Process},
    fleet::Fleet,
    names::AgentId,
    reconcile::{Memory, Plan, reconcile},
    runtime::{Condition, Observation, Sighting},
    store::{MemoryStore, Record},
    time::Timestamp,
};

const NOW: Timestamp = Timestamp(0);
const AGENTS: u32 = 10;

/// Everything that one pass is given.
#[derive(Clone)]
pub struct Input {
    fleet: Fleet,
    observation: Arc<Observation>,
    memory: Memory,
}

impl Input {
    /// Runs the pass.
    pub fn reconcile(mut self) -> Plan {
        reconcile(self.fleet, &self.observation, &mut self.memory, &NOW)
    }
}

/// A city of ten agents, each with one `always` session and a floor of ephemerals, `sessions` in all.
pub struct Scenario {
    /// Before anything has started.
    pub cold: Input,
    /// With everything running, and nothing to do.
    pub steady: Input,
}

impl Scenario {
    /// Brings such a city up, by passes whose every commit applies and every start lands.
    pub fn of(sessions: u32) -> Result<Self, Box<dyn Error>> {
        let mut store =
            MemoryStore::from_iter([Record::from(City::default()), config(sessions)?.into()]);
        let mut running = Vec::new();
        let read = |store: &MemoryStore, running: &[Sighting]| -> Result<Input, Box<dyn Error>> {
            let observation = Arc::new(Observation::Listed(running.to_vec()));
            let memory = Memory::new(Fingerprint::of_texts([]));
            Ok(Input { fleet: Fleet::read(store, Some(&observation), NOW)?, observation, memory })
        };
        let cold = read(&store, &running)?;
        loop {
            let steady = read(&store, &running)?;
            let plan = steady.clone().reconcile();
            if plan.commits.is_empty() {
                let complete = u32::try_from(running.len()) == Ok(sessions);
                return if complete {
                    Ok(Self { cold, steady })
                } else {
                    Err(format!("only {} sessions came up", running.len()).into())
                };
            }
            plan.commits
                .iter()
                .flat_map(|commit| &commit.writes)
                .for_each(|write| store.write(write));
            let condition = || Condition::Alive { last_activity: None, attached: false };
            running.extend(plan.launches.into_iter().flatten().map(|launch| Sighting {
                tag: launch.tag,
                name: launch.name,
                condition: condition(),
            }));
        }
    }
}

fn config(sessions: u32) -> Result<Config, Box<dyn Error>> {
    let mut spec = CitySpec::default();
    for number in 0..AGENTS {
        let template = AgentId::from(format!("agent{number}"));
        let id = format!("lead{number}").into();
        spec.named_sessions.push(NamedSession {
            id,
            template: template.clone(),
            mode: Mode::Always,
            default_satisfier: false,
        });
        spec.agents.push(Agent {
            min_active_sessions: sessions / AGENTS - 1,
            ..Agent::new(template, Process::default())
        });
    }
    Ok(Config::validate(spec)?)
}

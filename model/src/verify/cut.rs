//! Cuts a city into worlds that are small enough to explore.
//!
//! Agents bear on each other only through dependencies and shared caps. A world therefore has one
//! agent and all that it depends on. Whatever else runs in the idle city is a *bystander*: it is
//! left out, and the caps are lowered by the slots that it holds.

use std::{collections::BTreeSet, hash::Hash, sync::Arc};

use gc_core::{
    bead::{Bead, Origin},
    client::Presence,
    config::{
        Agent, CitySpec, Config, Fingerprint, Mode, NamedSession, Process, Rig, Scope, Template,
    },
    error::{Code, Error},
    forecast::{Rehearsal, Surroundings},
    names::AgentId,
    store::{MemoryStore, Record, Stored},
};

use super::Coverage;
use crate::{clock::NOW, state::State};

/// The most named sessions of one agent in one world. With fewer, one of several would be left
/// alone, and so become the agent's satisfier.
const NAMES: usize = 2;

/// One agent's part of a city.
pub(super) struct Cut<'a> {
    city: &'a Arc<Config>,
    pub(super) agent: AgentId,
    /// The part, as a config of its own.
    pub(super) config: Arc<Config>,
    pub(super) bystanders: Vec<Arc<Bead>>,
    /// Whether the agent is meant to have ephemerals, and is not just the template of its names.
    pub(super) is_pool: bool,
}

/// The cuts of `city`, and the agents that have none because they are suspended.
pub(super) fn all(city: &Arc<Config>) -> Result<(Vec<Cut<'_>>, Vec<AgentId>), Error> {
    let running = running_when_idle(city)?;
    let (mut cuts, mut suspended) = (Vec::new(), Vec::new());
    for agent in city.templates() {
        let names = names_of(city, agent);
        if agent.implicit && names.is_empty() {
            continue;
        } else if agent.scopes().any(|scope| city.suspends(&scope) == Some(true)) {
            suspended.push(agent.id.clone());
            continue;
        }
        for group in names.chunks(NAMES).chain(names.is_empty().then_some(&[][..])) {
            cuts.push(Cut::new(city, agent, group, &running)?);
        }
    }
    Ok((cuts, suspended))
}

/// The sessions that the real controller starts in an empty city that is given nothing to do.
fn running_when_idle(city: &Arc<Config>) -> Result<Vec<Arc<Bead>>, Error> {
    let (empty, host) = (MemoryStore::default(), Fingerprint::of_texts([]));
    let around = Surroundings { sightings: &[], presence: Presence::Absent, host, now: NOW };
    let mut rehearsal = Rehearsal::new(&empty, around)?;
    rehearsal.reload(city.clone())?;
    rehearsal.settle(&NOW)?;
    let beads = rehearsal.store.written().cloned().filter_map(Bead::of);
    let mut running = Vec::from_iter(beads.filter(|bead| bead.is_up()));
    running.sort_by(|left, right| left.id.cmp(&right.id));
    Ok(running)
}

fn names_of<'a>(city: &'a Config, agent: &Template) -> Vec<&'a NamedSession> {
    city.named_sessions().filter(|named| named.template == agent.id).collect()
}

/// `agent`, and then all that it depends on.
fn with_dependencies<'a>(city: &'a Config, agent: &'a Template) -> Vec<&'a Template> {
    let (mut members, mut seen, mut next) = (vec![agent], BTreeSet::new(), 0);
    while let Some(&member) = members.get(next) {
        let fresh = member.depends_on.iter().filter(|id| seen.insert(*id));
        members.extend(fresh.filter_map(|id| city.template(id)));
        next += 1;
    }
    members
}

impl<'a> Cut<'a> {
    fn new(
        city: &'a Arc<Config>,
        agent: &Template,
        own_names: &[&NamedSession],
        running: &[Arc<Bead>],
    ) -> Result<Self, Error> {
        let members = with_dependencies(city, agent);
        let mut names = Vec::from_iter(own_names.iter().copied().cloned());
        for dependency in &members[1..] {
            // An `always` name loses least by being a bystander.
            let mut theirs = names_of(city, dependency);
            theirs.sort_by_key(|named| {
                (dependency.satisfier.as_ref() != Some(&named.id), named.mode == Mode::Always)
            });
            names.extend(theirs.into_iter().take(NAMES).cloned());
        }

        // Of a member's ephemerals, the first stands for the rest.
        let mut unrepresented = BTreeSet::from_iter(members.iter().map(|member| &member.id));
        let is_inside = |bead: &Bead, unrepresented: &mut BTreeSet<_>| match bead.identity() {
            Some(identity) => names.iter().any(|named| named.id == *identity),
            None => unrepresented.remove(&bead.template),
        };
        let (inside, outside): (Vec<_>, Vec<_>) =
            running.iter().partition(|bead| is_inside(bead, &mut unrepresented));
        // A bystander came up after its dependencies, so its slot cannot have kept them out.
        let needed = outside.iter().filter_map(|bead| city.template(&bead.template));
        let needed = needed.flat_map(|agent| with_dependencies(city, agent).split_off(1));
        let needed = BTreeSet::from_iter(needed.map(|dependency| &dependency.id));
        let earlier = |scope: &Scope| {
            let templates = BTreeSet::from_iter(inside.iter().map(|bead| &bead.template));
            let count = needed.intersection(&templates).filter(|id| scope.holds(id)).count();
            u32::try_from(count).unwrap_or(u32::MAX)
        };
        let within = |scope: Scope| outside.iter().filter(move |bead| scope.holds(&bead.template));
        let lowered = |scope: Scope| {
            let cap = city.cap(&scope)?;
            let left = within(scope.clone()).fold(cap, |cap, _| cap.saturating_sub(1));
            Some(left.max(earlier(&scope).min(cap)))
        };

        let reduce = |member: &&Template| {
            let own = || Scope::Agent(member.id.clone());
            let cap = lowered(own());
            let spare = within(own()).filter(|bead| bead.origin == Origin::Ephemeral);
            let floor = spare.fold(member.min_active_sessions, |floor, _| floor.saturating_sub(1));
            Agent {
                process: Process::default(),
                max_active_sessions: cap,
                min_active_sessions: floor.min(cap.unwrap_or(u32::MAX)),
                // A world has one check. A dependency's is taken to ask for nothing.
                scale_check: member.scale_check.clone().filter(|_| member.id == agent.id),
                ..Agent::clone(member)
            }
        };
        let rigs = city
            .rigs()
            .filter(|rig| members.iter().any(|member| member.rig.as_ref() == Some(&rig.name)));
        let rigs = rigs.map(|rig| Rig {
            max_active_sessions: lowered(Scope::Rig(rig.name.clone())),
            ..rig.clone()
        });
        let spec = CitySpec {
            name: city.name().into(),
            max_active_sessions: lowered(Scope::City),
            settings: city.settings().clone(),
            rigs: rigs.collect(),
            agents: members.iter().map(reduce).collect(),
            named_sessions: names,
            ..CitySpec::default()
        };
        let config = Config::validate(spec).map_err(|error| {
            let message = format!("the world of {} is not a valid city: {error}", agent.id);
            Error::new(Code::RuntimeFailed, message, "report this as a bug")
        })?;

        let scopes = members.iter().flat_map(|member| member.scopes());
        let capped = BTreeSet::from_iter(scopes.filter(|scope| city.cap(scope).is_some()));
        let holds_a_slot = |bead: &&Arc<Bead>| capped.iter().any(|it| it.holds(&bead.template));
        let is_scaled = agent.scale_check.is_some() || agent.min_active_sessions > 0;
        Ok(Self {
            city,
            agent: agent.id.clone(),
            config: config.into(),
            bystanders: outside.iter().copied().filter(holds_a_slot).cloned().collect(),
            is_pool: (own_names.is_empty() || is_scaled) && agent.max_active_sessions != Some(0),
        })
    }

    pub(super) fn own_names(&self) -> impl Iterator<Item = &NamedSession> {
        self.config.named_sessions().filter(|named| named.template == self.agent)
    }

    /// The agent's floor as the user wrote it.
    pub(super) fn declared_floor(&self) -> u32 {
        self.city.template(&self.agent).map_or(0, |agent| agent.min_active_sessions)
    }

    /// Its coverage, before any is achieved.
    pub(super) fn outline(&self) -> Coverage {
        let members = self.config.templates().map(|member| member.id.clone());
        Coverage {
            agent: self.agent.clone(),
            dependencies: members.filter(|id| *id != self.agent).collect(),
            named_sessions: self.config.named_sessions().map(|named| named.id.clone()).collect(),
            bystanders: self.bystanders.iter().map(|bead| bead.handle().into()).collect(),
            orders: self.orders().into_iter().map(|order| order.words).collect(),
            covered: None,
            states: 0,
            too_large: false,
            same_as: None,
        }
    }

    /// All of it but its names, which are replaced by their ranks.
    pub(super) fn shape(&self) -> impl Eq + Hash + use<> {
        let config = &*self.config;
        let rank = |id: &AgentId| config.templates().position(|member| member.id == *id);
        let members = config.templates().map(|member| {
            let nameless = Agent {
                id: "".into(),
                depends_on: BTreeSet::new(),
                namepool: Vec::new(),
                scale_check: member.scale_check.as_ref().map(|_| String::new()),
                ..Agent::clone(member)
            };
            let rig = config.rigs().position(|rig| member.rig.as_ref() == Some(&rig.name));
            (nameless, rig, Vec::from_iter(member.depends_on.iter().map(rank)))
        });
        let names = config.named_sessions().map(|named| {
            let namesake = rank(&named.id.as_str().into());
            (rank(&named.template), named.mode, named.default_satisfier, namesake)
        });
        let rigs = config.rigs().map(|rig| (rig.suspended, rig.max_active_sessions));
        let parts = (Vec::from_iter(members), Vec::from_iter(names), Vec::from_iter(rigs));
        (parts, config.cap(&Scope::City), rank(&self.agent), self.is_pool)
    }

    /// The store of `state` with the whole config and the bystanders put back, so that an
    /// explanation has the user's own caps and names.
    pub(super) fn in_the_city(&self, state: &State) -> MemoryStore {
        let bystanders = self.bystanders.iter().map(|bead| {
            Record::from(Bead { id: format!("other-{}", bead.id).into(), ..Bead::clone(bead) })
        });
        let records = state.store.memory.records().cloned();
        records.chain(bystanders).chain([Record::Config(self.city.clone())]).collect()
    }
}

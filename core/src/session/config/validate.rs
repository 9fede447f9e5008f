//! The rules that a config must meet before it can be in force.

use alloc::{
    collections::{BTreeMap, BTreeSet},
    format,
    string::String,
    vec::Vec,
};

use super::{Agent, CitySpec, Config, Fingerprint, Mode, NamedSession, Template};
use crate::base::{
    likeness::did_you_mean,
    limits::MAX_DEMAND,
    names::{
        AgentId, NamedId, Token, base_name, name_fault, qualifier, qualify, session_name_fault,
    },
};

/// Why a config is refused.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct ConfigError {
    /// The declaration at fault.
    pub subject: Subject,
    /// The key of that declaration, as config files spell it.
    pub key: &'static str,
    /// What is wrong.
    pub message: String,
    /// What to do about it.
    pub hint: String,
}

/// A declaration, by its position in the [`CitySpec`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Subject {
    /// The controller's settings.
    Settings,
    /// A rig.
    Rig(usize),
    /// An agent config.
    Agent(usize),
    /// A named session.
    NamedSession(usize),
    /// A provider.
    Provider(String),
}

impl Subject {
    fn refuse<T>(self, key: &'static str, message: String, hint: &str) -> Result<T, ConfigError> {
        Err(ConfigError { subject: self, key, message, hint: hint.into() })
    }
}

impl Config {
    /// Checks a declared city, and derives what decisions look up in it.
    pub fn validate(mut spec: CitySpec) -> Result<Self, ConfigError> {
        check_settings(&spec)?;
        check_rigs(&spec)?;
        add_implicit_agents(&mut spec)?;
        check_agents(&spec.agents)?;
        let dependents_first = order_by_dependency(&spec.agents)?;
        let reserved = reserve_names(&spec)?;

        let mut sessions_of = BTreeMap::<_, Vec<_>>::new();
        for named in &spec.named_sessions {
            sessions_of.entry(&named.template).or_default().push(named);
        }
        spec.agents.sort_by(|left, right| left.id.cmp(&right.id));
        let rigs = BTreeMap::from_iter(spec.rigs.iter().map(|rig| (rig.name.as_str(), rig)));
        let templates = spec.agents.into_iter().enumerate().map(|(position, agent)| {
            let rig = qualifier(agent.id.as_str()).and_then(|name| rigs.get(name).copied());
            let template = Template {
                position,
                rig: rig.map(|rig| rig.name.clone()),
                fingerprint: Fingerprint::of(&agent, rig),
                satisfier: sessions_of.get(&agent.id).and_then(|sessions| satisfier(sessions)),
                agent,
            };
            (template.id.clone(), template.into())
        });
        Ok(Self {
            templates: templates.collect(),
            reserved,
            dependents_first,
            named: spec.named_sessions.into_iter().map(|named| (named.id.clone(), named)).collect(),
            rigs: spec.rigs.into_iter().map(|rig| (rig.name.clone(), rig)).collect(),
            name: spec.name,
            suspended: spec.suspended,
            max_active_sessions: spec.max_active_sessions,
            settings: spec.settings,
            screen_rules: BTreeMap::new(),
            oversight: super::Oversight::default(),
            conventions: Default::default(),
        })
    }
}

fn satisfier(sessions: &[&NamedSession]) -> Option<NamedId> {
    match sessions {
        [only] => Some(only),
        several => several.iter().find(|named| named.default_satisfier),
    }
    .map(|named| named.id.clone())
}

fn check_settings(spec: &CitySpec) -> Result<(), ConfigError> {
    let periods = [
        ("patrol_interval", spec.settings.patrol_interval),
        ("startup_timeout", spec.settings.startup_timeout),
        ("setup_timeout", spec.settings.setup_timeout),
    ];
    match periods.into_iter().find(|(_, period)| period.as_millis() == 0) {
        Some((key, _)) => Subject::Settings.refuse(
            key,
            format!("`{key}` must be at least 1ms"),
            "give it a longer duration, or remove it to use the default",
        ),
        None => Ok(()),
    }
}

fn check_rigs(spec: &CitySpec) -> Result<(), ConfigError> {
    let mut seen = BTreeSet::new();
    for (position, rig) in spec.rigs.iter().enumerate() {
        let refuse = |message| Subject::Rig(position).refuse("name", message, "rename the rig");
        let name = rig.name.as_str();
        if name.is_empty() || name.contains(|letter: char| letter == '/' || letter.is_control()) {
            return refuse(format!(
                "rig name {name:?} is empty, or holds `/` or a control character"
            ));
        }
        if !seen.insert(name) {
            return refuse(format!("rig `{name}` is declared twice"));
        }
    }
    Ok(())
}

fn add_implicit_agents(spec: &mut CitySpec) -> Result<(), ConfigError> {
    let declared: BTreeSet<AgentId> = spec.agents.iter().map(|agent| agent.id.clone()).collect();
    for (provider, process) in &spec.providers {
        if let Some(fault) = name_fault(provider) {
            let message = format!("provider name {provider:?} is not allowed: {fault}");
            return Subject::Provider(provider.clone()).refuse(
                "name",
                message,
                "rename the provider",
            );
        }
        let rigs = spec.rigs.iter().map(|rig| Some(rig.name.as_str()));
        let ids = rigs.chain([None]).map(|rig| AgentId::from(qualify(rig, provider)));
        let free = ids.filter(|id| !declared.contains(id));
        spec.agents
            .extend(free.map(|id| Agent { implicit: true, ..Agent::new(id, process.clone()) }));
    }
    Ok(())
}

fn check_agents(agents: &[Agent]) -> Result<(), ConfigError> {
    let known: BTreeSet<&AgentId> = agents.iter().map(|agent| &agent.id).collect();
    let mut seen = BTreeSet::new();
    for (position, agent) in agents.iter().enumerate() {
        let refuse = |key, message, hint| Subject::Agent(position).refuse(key, message, hint);
        let (id, floor) = (&agent.id, agent.min_active_sessions);
        if let Some(fault) = name_fault(base_name(id.as_str())) {
            return refuse(
                "name",
                format!("agent name {id:?} is not allowed: {fault}"),
                "rename the agent",
            );
        }
        if !seen.insert(id) {
            return refuse(
                "name",
                format!("agent `{id}` is declared twice"),
                "rename or remove one of the two",
            );
        }
        let ceiling = agent.max_active_sessions.unwrap_or(MAX_DEMAND).min(MAX_DEMAND);
        if floor > ceiling {
            let message = format!(
                "agent `{id}` has a minimum of {floor} sessions, above its maximum of {ceiling}"
            );
            return refuse(
                "min_active_sessions",
                message,
                "lower `min_active_sessions` or raise `max_active_sessions`",
            );
        }
        if let Some(unknown) = agent.depends_on.iter().find(|needed| !known.contains(needed)) {
            let message = format!("agent `{id}` depends on `{unknown}`, which is not an agent");
            let guess = did_you_mean(unknown.as_str(), known.iter().map(|id| id.as_str()));
            let hint = "name an agent by its qualified identity, such as `rig/name`";
            let subject = Subject::Agent(position);
            return subject.refuse("depends_on", message, guess.as_deref().unwrap_or(hint));
        }
        let mut faults =
            agent.namepool.iter().filter_map(|name| Some((name, session_name_fault(name)?)));
        if let Some((name, fault)) = faults.next() {
            let message =
                format!("namepool entry {name:?} of agent `{id}` is not allowed: {fault}");
            return refuse("namepool", message, "change or remove that entry");
        }
        let unusable = |name: &&String| name.is_empty() || name.contains(['=', '\0']);
        if let Some(name) = agent.process.env.keys().find(unusable) {
            let message =
                format!("agent `{id}` sets {name:?}, which cannot name an environment variable");
            return refuse("env", message, "use a name that is not empty and holds no `=`");
        }
    }
    Ok(())
}

/// The agent configs that take part in a dependency, each before everything that it depends on.
fn order_by_dependency(agents: &[Agent]) -> Result<Vec<AgentId>, ConfigError> {
    let needs: BTreeMap<_, _> = agents.iter().map(|agent| (&agent.id, &agent.depends_on)).collect();
    let mut dependents = BTreeMap::<&AgentId, usize>::new();
    for agent in agents.iter().filter(|agent| !agent.depends_on.is_empty()) {
        dependents.entry(&agent.id).or_default();
        agent.depends_on.iter().for_each(|needed| *dependents.entry(needed).or_default() += 1);
    }
    let mut free: Vec<_> =
        dependents.extract_if(.., |_, count| *count == 0).map(|(id, _)| id).collect();
    let mut order = Vec::new();
    while let Some(id) = free.pop() {
        order.push(id.clone());
        for needed in needs.get(id).copied().into_iter().flatten() {
            let Some(count) = dependents.get_mut(needed) else { continue };
            *count -= 1;
            if *count == 0 {
                dependents.remove(needed);
                free.push(needed);
            }
        }
    }
    match find_cycle(agents, &dependents) {
        None => Ok(order),
        Some((position, cycle)) => Subject::Agent(position).refuse(
            "depends_on",
            format!("dependency cycle: {cycle}"),
            "remove one of these `depends_on` entries",
        ),
    }
}

/// Every stuck agent config has a stuck dependent, so following dependents must come round.
fn find_cycle(agents: &[Agent], stuck: &BTreeMap<&AgentId, usize>) -> Option<(usize, String)> {
    let mut path = Vec::from([*stuck.keys().next()?]);
    loop {
        let last = *path.last()?;
        let is_dependent =
            |agent: &Agent| stuck.contains_key(&agent.id) && agent.depends_on.contains(last);
        let (position, dependent) =
            agents.iter().enumerate().find(|(_, agent)| is_dependent(agent))?;
        let repeat = path.iter().position(|id| **id == dependent.id);
        path.push(&dependent.id);
        if let Some(start) = repeat {
            let names: Vec<_> = path.drain(start..).rev().map(AgentId::as_str).collect();
            return Some((position, names.join(" -> ")));
        }
    }
}

/// Checks the named sessions, and returns the names that they reserve.
fn reserve_names(spec: &CitySpec) -> Result<BTreeMap<Token, NamedId>, ConfigError> {
    let agents: BTreeMap<_, _> = spec.agents.iter().map(|agent| (&agent.id, agent)).collect();
    let mut claimed = BTreeMap::new();
    let mut always = BTreeMap::<&AgentId, u32>::new();
    let mut satisfied = BTreeSet::new();
    for (position, named) in spec.named_sessions.iter().enumerate() {
        let refuse =
            |key, message, hint| Subject::NamedSession(position).refuse(key, message, hint);
        let NamedSession { id, template, .. } = named;
        if let Some(fault) = session_name_fault(base_name(id.as_str())) {
            return refuse(
                "name",
                format!("session name {id:?} is not allowed: {fault}"),
                "rename the session",
            );
        }
        for name in BTreeSet::from([id.token(), id.session_name().token()]) {
            let message = match claimed.insert(name.clone(), id.clone()) {
                None => continue,
                Some(other) if other == *id => format!("named session `{id}` is declared twice"),
                Some(other) => {
                    format!("named sessions `{other}` and `{id}` would both go by `{name}`")
                }
            };
            return refuse("name", message, "give each named session its own `name`");
        }
        let Some(agent) = agents.get(template) else {
            let message = format!(
                "named session `{id}` uses the template `{template}`, which is not an agent"
            );
            let ids = agents.keys().map(|id| id.as_str());
            let beside = ids.filter(|id| qualifier(id) == qualifier(template.as_str()));
            let guess = did_you_mean(template.as_str(), beside.map(base_name));
            let hint = "name an agent of the same rig, or declare that agent";
            let subject = Subject::NamedSession(position);
            return subject.refuse("template", message, guess.as_deref().unwrap_or(hint));
        };
        if named.default_satisfier && !satisfied.insert(template) {
            let message = format!("agent `{template}` has more than one default satisfier");
            return refuse(
                "default_satisfier",
                message,
                "keep `default_satisfier = true` on only one",
            );
        }
        let count = always.entry(template).or_default();
        *count += u32::from(named.mode == Mode::Always);
        if let Some(cap) = agent.max_active_sessions.filter(|cap| *count > *cap) {
            let message =
                format!("agent `{template}` has more `always` sessions than its cap of {cap}");
            return refuse(
                "mode",
                message,
                "raise `max_active_sessions`, or make a session `on_demand`",
            );
        }
    }
    Ok(claimed)
}

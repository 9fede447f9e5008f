//! The validated config: agent configs, named sessions and rigs.

mod conventions;
mod fingerprint;
mod order;
mod oversight;
mod process;
mod rig_policy;
mod screen_rule;
mod short_names;
mod spec;
mod validate;

use alloc::{collections::BTreeMap, string::String, sync::Arc, vec::Vec};
use core::{borrow::Borrow, fmt, ops::Deref};

use serde::{Deserialize, Serialize};

pub(crate) use self::short_names::ShortNames;
pub use self::{
    conventions::{Conventions, Dialect, ProviderWords, RigConventions},
    fingerprint::Fingerprint,
    order::{Occasion, OrderSpec, Task},
    oversight::{Budget, Limit, Money, Oversight, Period, Price, RunLimits},
    process::{
        Choice, LiveCommand, Process, Prompt, PromptDelivery, ProviderOption, Resume, ResumeStyle,
        Terminal,
    },
    rig_policy::{RigPolicy, WORKTREE_VARIABLE},
    screen_rule::{ScreenRule, Shows},
    spec::{
        Agent, CitySpec, IdleSleep, Mode, NamedSession, Pods, Rig, RuntimeKind, Settings, WakeMode,
    },
    validate::{ConfigError, Subject},
};
use crate::base::names::{AgentId, NamedId, RigName, Token, qualifier};

/// A config that [`Config::validate`] has accepted.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Config {
    name: String,
    suspended: bool,
    max_active_sessions: Option<u32>,
    settings: Settings,
    rigs: BTreeMap<RigName, Rig>,
    templates: BTreeMap<AgentId, Arc<Template>>,
    named: BTreeMap<NamedId, NamedSession>,
    reserved: BTreeMap<Token, NamedId>,
    dependents_first: Vec<AgentId>,
    /// The city's own screen rules, by provider.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    screen_rules: BTreeMap<String, Vec<ScreenRule>>,
    #[serde(default, skip_serializing_if = "Oversight::is_default")]
    oversight: Oversight,
    #[serde(default, skip_serializing_if = "Conventions::is_default")]
    conventions: Conventions,
}

/// An [`Agent`] with what validation derived for it.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Template {
    agent: Agent,
    /// Its place among the agent configs.
    pub(crate) position: usize,
    /// The rig that it belongs to.
    pub rig: Option<RigName>,
    /// The digest of what its sessions are launched with.
    pub fingerprint: Fingerprint,
    /// The named session that satisfies dependencies on it. Without one, an ephemeral does.
    pub satisfier: Option<NamedId>,
}

impl Deref for Template {
    type Target = Agent;

    fn deref(&self) -> &Agent {
        &self.agent
    }
}

/// A part of the city that can be capped or suspended.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Scope {
    /// All of it.
    City,
    /// One rig.
    Rig(RigName),
    /// One agent config.
    Agent(AgentId),
}

impl Scope {
    /// Whether the sessions of `agent` lie in it.
    pub fn holds(&self, agent: &AgentId) -> bool {
        match self {
            Self::City => true,
            Self::Rig(rig) => qualifier(agent.as_str()) == Some(rig.as_str()),
            Self::Agent(own) => own == agent,
        }
    }
}

impl fmt::Display for Scope {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::City => f.write_str("the city"),
            Self::Rig(rig) => write!(f, "rig {rig}"),
            Self::Agent(agent) => write!(f, "agent {agent}"),
        }
    }
}

impl Template {
    /// The scopes that contain this agent config, narrowest first.
    pub fn scopes(&self) -> impl Iterator<Item = Scope> + use<> {
        let rig = self.rig.clone().map(Scope::Rig);
        [Some(Scope::Agent(self.id.clone())), rig, Some(Scope::City)].into_iter().flatten()
    }
}

impl Config {
    /// The city's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The controller's settings.
    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    /// The same config, with these rules for the screens of each provider.
    #[must_use]
    pub fn with_screen_rules(self, screen_rules: BTreeMap<String, Vec<ScreenRule>>) -> Self {
        Self { screen_rules, ..self }
    }

    /// The same config, with this oversight.
    #[must_use]
    pub fn with_oversight(self, oversight: Oversight) -> Self {
        Self { oversight, ..self }
    }

    /// The same config, with these conventions.
    #[must_use]
    pub fn with_conventions(self, conventions: Conventions) -> Self {
        Self { conventions, ..self }
    }

    /// How the city's commands are spoken.
    pub fn conventions(&self) -> &Conventions {
        &self.conventions
    }

    /// How the city looks after its agents.
    pub fn oversight(&self) -> &Oversight {
        &self.oversight
    }

    /// The city's own rules for the screen of `process`.
    pub fn screen_rules(&self, process: &Process) -> &[ScreenRule] {
        let rules = process.providers.first().and_then(|name| self.screen_rules.get(name));
        rules.map_or(&[], Vec::as_slice)
    }

    /// The rigs, by name.
    pub fn rigs(&self) -> impl ExactSizeIterator<Item = &Rig> {
        self.rigs.values()
    }

    /// The rig of this exact name.
    pub fn rig(&self, name: &str) -> Option<&Rig> {
        self.rigs.get(name)
    }

    /// The rig that an agent config belongs to.
    pub fn rig_of(&self, template: &Template) -> Option<&Rig> {
        self.rigs.get(template.rig.as_ref()?)
    }

    /// The agent configs, by identity.
    pub fn templates(&self) -> impl ExactSizeIterator<Item = &Template> {
        self.templates.values().map(Arc::as_ref)
    }

    /// The agent config of this exact identity.
    pub fn template<Id: Ord + ?Sized>(&self, id: &Id) -> Option<&Template>
    where
        AgentId: Borrow<Id>,
    {
        self.templates.get(id).map(Arc::as_ref)
    }

    /// The same, for one who keeps it longer than the config.
    pub(crate) fn shared_template(&self, id: &AgentId) -> Option<&Arc<Template>> {
        self.templates.get(id)
    }

    /// The named sessions, by identity.
    pub fn named_sessions(&self) -> impl ExactSizeIterator<Item = &NamedSession> {
        self.named.values()
    }

    /// The named session of this exact identity.
    pub fn named_session<Id: Ord + ?Sized>(&self, id: &Id) -> Option<&NamedSession>
    where
        NamedId: Borrow<Id>,
    {
        self.named.get(id)
    }

    /// The named session that has `name` as its identity or as its runtime name.
    pub fn reserver<Name: Ord + ?Sized>(&self, name: &Name) -> Option<&NamedId>
    where
        Token: Borrow<Name>,
    {
        self.reserved.get(name)
    }

    /// The named sessions by the names that they can be called by.
    pub(crate) fn short_names(&self) -> ShortNames<'_> {
        ShortNames::of(self.named.keys())
    }

    /// The agent configs that depend on `template`, directly or not.
    pub(crate) fn dependents_of(&self, template: &AgentId) -> Vec<&AgentId> {
        let mut dependents = Vec::new();
        for id in self.dependents_first.iter().rev() {
            let mut needs = self.template(id).into_iter().flat_map(|it| &it.depends_on);
            if needs.any(|needed| needed == template || dependents.contains(&needed)) {
                dependents.push(id);
            }
        }
        dependents
    }

    /// The caps that the sessions of `template` share with those of other agent configs.
    pub(crate) fn shared_caps(&self, template: &Template) -> impl Iterator<Item = (Scope, u32)> {
        let shared = template.scopes().filter(|scope| !matches!(scope, Scope::Agent(_)));
        shared.filter_map(|scope| self.cap(&scope).map(|cap| (scope, cap)))
    }

    /// The cap on a scope, if it has one.
    pub fn cap(&self, scope: &Scope) -> Option<u32> {
        match scope {
            Scope::City => self.max_active_sessions,
            Scope::Rig(rig) => self.rigs.get(rig)?.max_active_sessions,
            Scope::Agent(agent) => self.templates.get(agent)?.max_active_sessions,
        }
    }

    /// Whether the config suspends this very scope; `None` if it has no such scope.
    pub fn suspends(&self, scope: &Scope) -> Option<bool> {
        match scope {
            Scope::City => Some(self.suspended),
            Scope::Rig(rig) => self.rigs.get(rig).map(|rig| rig.suspended),
            Scope::Agent(agent) => self.templates.get(agent).map(|agent| agent.suspended),
        }
    }

    /// Whether it suspends the rig or the city around an agent config.
    pub(crate) fn suspends_around(&self, template: &Template) -> bool {
        self.suspended || self.rig_of(template).is_some_and(|rig| rig.suspended)
    }

    /// The agent configs that take part in a dependency, each before everything that it depends on.
    pub(crate) fn dependents_first(&self) -> impl Iterator<Item = &Template> {
        self.dependents_first.iter().filter_map(|id| self.template(id))
    }
}

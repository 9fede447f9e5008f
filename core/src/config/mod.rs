//! The validated config: agents, named sessions and rigs.

mod fingerprint;
mod process;
mod spec;
mod validate;

use alloc::{collections::BTreeMap, string::String, sync::Arc, vec::Vec};
use core::{borrow::Borrow, ops::Deref};

use serde::{Deserialize, Serialize};

pub use self::{
    fingerprint::Fingerprint,
    process::{
        Choice, LiveCommand, Process, Prompt, PromptDelivery, ProviderOption, Resume, ResumeStyle,
        Terminal,
    },
    spec::{
        Agent, CitySpec, IdleSleep, Mode, NamedSession, Pods, Rig, RuntimeKind, Settings, WakeMode,
    },
    validate::{ConfigError, Subject},
};
use crate::{
    bead::Bead,
    names::{AgentId, NamedId, RigName, Token, qualifier},
};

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
}

/// An [`Agent`] with what validation derived for it.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Template {
    agent: Agent,
    /// Its place among the config's templates.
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

impl Template {
    /// The scopes that contain this agent, narrowest first.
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

    /// What backs a bead. For a named one, that is what its identity is configured with now.
    pub(crate) fn backing(&self, bead: &Bead) -> Option<&Arc<Template>> {
        self.templates.get(match bead.identity() {
            Some(identity) => &self.named.get(identity)?.template,
            None => &bead.template,
        })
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

    /// Whether it suspends the rig or the city around an agent.
    pub(crate) fn suspends_around(&self, template: &Template) -> bool {
        self.suspended || self.rig_of(template).is_some_and(|rig| rig.suspended)
    }

    /// The agents that take part in a dependency, each before everything that it depends on.
    pub(crate) fn dependents_first(&self) -> impl Iterator<Item = &Template> {
        self.dependents_first.iter().filter_map(|id| self.template(id))
    }
}

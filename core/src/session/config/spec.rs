//! A city as it was declared, after composition and before validation.

use alloc::{
    collections::{BTreeMap, BTreeSet},
    string::String,
    vec::Vec,
};
use core::{net::SocketAddr, time::Duration};

use serde::{Deserialize, Serialize};

use super::Process;
use crate::base::{
    limits::PATIENCE,
    names::{AgentId, NamedId, RigName},
};

/// Everything that a city declares. [`Config::validate`](super::Config::validate) checks it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
pub struct CitySpec {
    /// The city's name.
    pub name: String,
    /// Whether every agent config is suspended.
    pub suspended: bool,
    /// The cap on all sessions together.
    pub max_active_sessions: Option<u32>,
    /// The controller's settings.
    pub settings: Settings,
    /// The rigs.
    pub rigs: Vec<Rig>,
    /// The agent configs.
    pub agents: Vec<Agent>,
    /// The named sessions.
    pub named_sessions: Vec<NamedSession>,
    /// The providers. Each yields an implicit agent config in the city and in every rig, unless the
    /// name is taken.
    pub providers: BTreeMap<String, Process>,
}

/// The controller's settings.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
pub struct Settings {
    /// What runs the sessions.
    pub runtime: RuntimeKind,
    /// The longest gap between passes, and the period of custom `scale_check`s.
    pub patrol_interval: Duration,
    /// Failures in a row that quarantine. Zero never does.
    pub max_restarts: u32,
    /// The period within which those failures must fall.
    pub restart_window: Duration,
    /// The gap between asking a runtime to end and killing it.
    pub shutdown_timeout: Duration,
    /// The lease of one start.
    pub startup_timeout: Duration,
    /// The limit on each `pre_start` or `session_setup` command.
    pub setup_timeout: Duration,
    /// Whether a saved edit takes force without `gc reload`.
    pub auto_reload: bool,
    /// Where the HTTP API is served, if it is. Port 0 is any free one.
    pub api: Option<SocketAddr>,
    /// What pods are like. Read it through [`pods`](Self::pods).
    #[serde(skip_serializing_if = "Option::is_none")]
    pub k8s: Option<Pods>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            runtime: RuntimeKind::Tmux,
            patrol_interval: Duration::from_secs(30),
            max_restarts: 5,
            restart_window: Duration::from_secs(60 * 60),
            shutdown_timeout: Duration::from_secs(5),
            startup_timeout: Duration::from_secs(60),
            setup_timeout: Duration::from_secs(10),
            auto_reload: true,
            api: None,
            k8s: None,
        }
    }
}

impl Settings {
    /// What pods are like, if sessions run as pods.
    pub fn pods(&self) -> Option<&Pods> {
        self.k8s.as_ref().filter(|_| self.runtime == RuntimeKind::K8s)
    }

    /// How long a command waits for an outcome: time for a start, a stop, and some patience.
    pub fn longest_wait(&self) -> Duration {
        self.startup_timeout.saturating_add(self.shutdown_timeout).saturating_add(PATIENCE)
    }
}

/// A runtime provider.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum RuntimeKind {
    /// One tmux session each.
    Tmux,
    /// Plain processes.
    Subprocess,
    /// One Kubernetes pod each.
    K8s,
}

/// The pods of a city. A change holds from each session's next start.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Pods {
    /// Their namespace.
    pub namespace: String,
    /// Their image.
    pub image: String,
    /// The Secret whose keys they get as environment variables.
    pub secret: String,
    /// The quantity that each requests, by resource.
    pub requests: BTreeMap<String, String>,
    /// The quantity that each is limited to, by resource.
    pub limits: BTreeMap<String, String>,
}

/// A project directory with agent configs of its own.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Rig {
    /// Its name, which qualifies its agent configs.
    pub name: RigName,
    /// Its directory: absolute, or relative to the city's.
    pub path: String,
    /// Whether its agent configs are suspended.
    pub suspended: bool,
    /// The cap on its sessions together.
    pub max_active_sessions: Option<u32>,
}

/// An agent config: a recipe from which sessions are made. It is never a session itself.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Agent {
    /// Its qualified identity.
    pub id: AgentId,
    /// What its sessions run.
    pub process: Process,
    /// Whether its sessions are blocked.
    pub suspended: bool,
    /// Whether it stands for a provider, and was not declared.
    pub implicit: bool,
    /// The cap on its `active` and `creating` sessions, of any origin.
    pub max_active_sessions: Option<u32>,
    /// The floor under its generic demand.
    pub min_active_sessions: u32,
    /// A shell command that prints how many ephemerals there should be in all.
    pub scale_check: Option<String>,
    /// A shell command that replaces the default query of `gc hook`.
    pub work_query: Option<String>,
    /// What a session is told when work waits for it.
    pub nudge: Option<String>,
    /// The aliases of its ephemerals, in order.
    pub namepool: Vec<String>,
    /// The agent configs that must have an `active` session before one of this starts.
    pub depends_on: BTreeSet<AgentId>,
    /// Whether a wake continues the conversation.
    pub wake_mode: WakeMode,
    /// When a session with no reason to run goes to sleep.
    pub sleep_after_idle: IdleSleep,
    /// How long a session that should be running may show no activity before it is restarted.
    pub idle_timeout: Option<Duration>,
    /// How long an ephemeral must be surplus before it is drained.
    pub drain_timeout: Duration,
}

impl Agent {
    /// An agent config with every default.
    pub fn new(id: AgentId, process: Process) -> Self {
        Self {
            id,
            process,
            suspended: false,
            implicit: false,
            max_active_sessions: None,
            min_active_sessions: 0,
            scale_check: None,
            work_query: None,
            nudge: None,
            namepool: Vec::new(),
            depends_on: BTreeSet::new(),
            wake_mode: WakeMode::Resume,
            sleep_after_idle: IdleSleep::Default,
            idle_timeout: None,
            drain_timeout: Duration::from_secs(30),
        }
    }
}

/// Whether a wake continues the provider's conversation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum WakeMode {
    /// It does.
    Resume,
    /// Every start begins a new one.
    Fresh,
}

/// The `sleep_after_idle` policy.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum IdleSleep {
    /// Five minutes for on-demand named and ephemeral sessions; never for manual ones.
    Default,
    /// Never.
    Off,
    /// After this long.
    After(Duration),
}

/// A reserved session identity.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct NamedSession {
    /// Its qualified identity.
    pub id: NamedId,
    /// The agent config that backs it.
    pub template: AgentId,
    /// When it should exist.
    pub mode: Mode,
    /// Whether it, among several, satisfies dependencies on its agent config.
    pub default_satisfier: bool,
}

/// When a named session should exist.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Mode {
    /// At all times.
    Always,
    /// Once something needs it.
    OnDemand,
}

//! `gc agent …`, `gc rig …`, `gc suspend` and `gc resume`.

use clap::Subcommand;
use gc_core::{
    city::client::Directive,
    command::{Command, Outcome, Suspendable},
};
use serde_json::json;

use crate::{
    context::{Context, unexpected},
    output::{Ran, line},
};

#[derive(Subcommand)]
#[command(defer = true)]
pub(crate) enum AgentVerb {
    /// Stop the config's sessions, and start none until it is resumed
    Suspend {
        /// The agent config
        config: String,
    },
    /// Undo a suspension, whether it was made here or in the config
    Resume {
        /// The agent config
        config: String,
    },
    /// End the backoff of the config's workers, and have its provider tried again now
    Retry {
        /// The agent config
        config: String,
    },
}

#[derive(Subcommand)]
#[command(defer = true)]
pub(crate) enum RigVerb {
    /// Add a rig to city.toml
    Add(super::pack::AddRig),
    /// List the rigs
    List,
    /// Show one rig, with its agent configs and its sessions
    Status {
        /// The rig [default: the ambient one]
        #[arg(value_name = "RIG")]
        name: Option<String>,
    },
    /// Stop the rig's sessions, and start none until it is resumed
    Suspend {
        /// The rig
        #[arg(value_name = "RIG")]
        name: String,
    },
    /// Undo a suspension, whether it was made here or in the config
    Resume {
        /// The rig
        #[arg(value_name = "RIG")]
        name: String,
    },
}

impl AgentVerb {
    pub(super) fn change(&self) -> Option<(Suspendable, bool)> {
        let (Self::Suspend { config } | Self::Resume { config }) = self else { return None };
        Some((Suspendable::Agent(config.as_str().into()), matches!(self, Self::Suspend { .. })))
    }

    pub(super) fn run(self, context: &Context) -> Ran {
        if let Some(change) = self.change() {
            return set(context, change);
        }
        let (Self::Suspend { config } | Self::Resume { config } | Self::Retry { config }) = self;
        match context.direct(|rig| Directive::RetryAgent(config.into(), rig))? {
            Outcome::Template(name) => context.out.answer(&json!({"name": name}), || {
                line(format_args!("{name} is tried again now."))
            }),
            other => Err(unexpected(&other)),
        }
    }
}

impl RigVerb {
    pub(super) fn change(&self) -> Option<(Suspendable, bool)> {
        let (Self::Suspend { name } | Self::Resume { name }) = self else { return None };
        Some((Suspendable::Rig(name.as_str().into()), matches!(self, Self::Suspend { .. })))
    }

    pub(super) fn run(self, context: &Context) -> Ran {
        if let Some(change) = self.change() {
            return set(context, change);
        }
        match self {
            Self::Add(add) => context.check_caller().and_then(|()| add.run(context)),
            Self::Status { name } => super::rigs::status(context, name),
            _ => super::rigs::list(context),
        }
    }
}

pub(super) fn of_city(context: &Context, suspended: bool) -> Ran {
    set(context, (Suspendable::City, suspended))
}

fn set(context: &Context, (target, suspended): (Suspendable, bool)) -> Ran {
    let (scope, name) =
        match (context.run(Command::SetSuspended(target.clone(), suspended))?, target) {
            (Outcome::Template(template), _) => ("agent", Some(template.to_string())),
            (_, Suspendable::Rig(rig)) => ("rig", Some(rig.to_string())),
            _ => ("city", None),
        };
    context.out.answer(&json!({"scope": scope, "name": name, "suspended": suspended}), || {
        let name = name.iter().map(|name| format!(" {name}")).collect::<String>();
        line(format_args!("{} the {scope}{name}.", if suspended { "Suspended" } else { "Resumed" }))
    })
}

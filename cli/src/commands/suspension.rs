//! `gc agent …`, `gc rig …`, `gc suspend` and `gc resume`.

use clap::Subcommand;
use gc_adapters::clock;
use gc_core::{
    command::{Command, Outcome, Suspendable},
    status::{RigStatus, status},
};
use serde_json::json;

use crate::{
    context::Context,
    output::{Ran, cell, line, table},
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
}

#[derive(Subcommand)]
#[command(defer = true)]
pub(crate) enum RigVerb {
    /// Add a rig to city.toml
    Add(super::pack::AddRig),
    /// List the rigs
    List,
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
    pub(super) fn run(self, context: &Context) -> Ran {
        match self {
            Self::Suspend { config } => set(context, Suspendable::Agent(config.into()), true),
            Self::Resume { config } => set(context, Suspendable::Agent(config.into()), false),
        }
    }
}

impl RigVerb {
    pub(super) fn run(self, context: &Context) -> Ran {
        match self {
            Self::Suspend { name } => set(context, Suspendable::Rig(name.into()), true),
            Self::Resume { name } => set(context, Suspendable::Rig(name.into()), false),
            Self::Add(add) => add.run(context),
            Self::List => {
                let rigs = context.view(|snapshot| status(snapshot, clock::now()))?.rigs;
                let row = |rig: &RigStatus| {
                    [
                        rig.name.to_string(),
                        rig.path.clone(),
                        cell(rig.suspended.then_some("suspended")),
                    ]
                };
                context.out.answer(&rigs, || {
                    table(["RIG", "PATH", "NOTES"], rigs.iter().map(row), "No rigs.")
                })
            }
        }
    }
}

pub(super) fn of_city(context: &Context, suspended: bool) -> Ran {
    set(context, Suspendable::City, suspended)
}

fn set(context: &Context, target: Suspendable, suspended: bool) -> Ran {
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

//! One file per command family.

pub(crate) mod completion;
mod config;
mod controller;
mod doctor;
mod events;
mod hook;
mod init;
mod mail;
mod pack;
mod plan;
mod prime;
mod selection;
mod session;
mod status;
mod stop;
mod suspension;
mod times;
mod top;
mod transfer;
mod verify;
mod why;
mod work;

use std::path::PathBuf;

use clap::Subcommand;

use crate::{
    Globals,
    context::Context,
    output::{Output, Ran},
};

// Only the arguments of the command that is run are built.
#[derive(Subcommand)]
#[command(defer = true)]
pub(crate) enum Family {
    /// Write a small city
    Init(init::Init),
    /// Run the controller
    Start(controller::Start),
    /// Stop the sessions and the controller; the sessions come back at the next start
    Stop(stop::Stop),
    /// Act as the controller until the city has settled, then exit; the sessions live on
    Reconcile,
    /// Put the config on disk in force
    Reload,
    /// Show which sessions `gc reload` would start, stop, retire or restart; nothing is written
    Plan,
    /// Show the controller, the named sessions and each config's capacity
    Status(status::Show),
    /// Watch the city live, and peek at, attach to, wake and suspend its sessions
    Top,
    /// Print the journal: each change, with its reason
    Events(events::Events),
    /// Find stale owners, stale routes and name conflicts; exit 1 if there are any
    Doctor,
    /// Model-check the config on disk for sessions that would never start; exit 1 if there are any
    Verify(verify::Verify),
    /// Examine the config
    #[command(subcommand)]
    Config(config::Verb),
    /// Fetch git packs
    #[command(subcommand)]
    Pack(pack::Verb),
    /// Create, wake, suspend and close sessions
    #[command(subcommand)]
    Session(session::Verb),
    /// Give work to a session, or route it to a config's workers
    Sling(work::Sling),
    /// Create, assign and finish work
    #[command(subcommand)]
    Work(work::Verb),
    /// Show the calling session's next work; exit 1 if there is none
    Hook {
        /// Claim it, atomically
        #[arg(long)]
        claim: bool,
    },
    /// Print an agent's prompt
    Prime(prime::Prime),
    /// Send and read mail
    #[command(subcommand)]
    Mail(mail::Verb),
    /// For agents: bow out, or ask for a restart
    #[command(subcommand)]
    Runtime(hook::Verb),
    /// Suspend and resume an agent config
    #[command(subcommand)]
    Agent(suspension::AgentVerb),
    /// Add, list, suspend and resume rigs
    #[command(subcommand)]
    Rig(suspension::RigVerb),
    /// Stop every session, and start none until `gc resume`
    Suspend,
    /// Undo `gc suspend`
    Resume,
    /// Take in Gas City's beads.json, or the output of `bd export` or `gc export`
    Import {
        /// The file, or - for standard input
        file: PathBuf,
    },
    /// Print the city's sessions, work and mail as JSON Lines
    Export,
    /// Print the script that completes commands and names in a shell
    Completion(completion::Completion),
    #[command(hide = true)]
    AttachPod(session::AttachPod),
}

impl Family {
    pub(crate) fn run(self, globals: &Globals, out: Output) -> Ran {
        let city = || Context::new(globals, None, out);
        match self {
            Self::Init(init) => init.run(globals.city.as_deref(), out),
            Self::Start(start) => start.run(&Context::new(globals, start.dir.as_deref(), out)?),
            Self::Stop(stop) => stop.run(&Context::new(globals, stop.dir.as_deref(), out)?),
            Self::Reconcile => controller::reconcile(&city()?),
            Self::Reload => config::reload(&city()?),
            Self::Plan => plan::run(&city()?),
            Self::Status(status) => status.run(&city()?),
            Self::Top => top::run(&city()?),
            Self::Events(events) => events.run(&city()?),
            Self::Completion(completion) => completion.run(out),
            Self::AttachPod(pod) => pod.run(),
            Self::Doctor => doctor::run(&city()?),
            Self::Verify(verify) => verify.run(&city()?),
            Self::Config(verb) => verb.run(&city()?),
            Self::Pack(verb) => verb.run(&city()?),
            Self::Session(verb) => verb.run(&city()?),
            Self::Sling(sling) => sling.run(&city()?),
            Self::Work(verb) => verb.run(&city()?),
            Self::Hook { claim } => hook::run(&city()?, claim),
            Self::Prime(prime) => prime.run(&city()?),
            Self::Mail(verb) => verb.run(&city()?),
            Self::Runtime(verb) => verb.run(&city()?),
            Self::Agent(verb) => verb.run(&city()?),
            Self::Rig(verb) => verb.run(&city()?),
            Self::Suspend => suspension::of_city(&city()?, true),
            Self::Resume => suspension::of_city(&city()?, false),
            Self::Import { file } => transfer::import(&city()?, &file),
            Self::Export => transfer::export(&city()?),
        }
    }
}

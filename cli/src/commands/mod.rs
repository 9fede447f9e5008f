//! One file per command family.

mod attention;
mod audit;
mod bd;
pub(crate) mod completion;
mod config;
mod controller;
mod convoy;
mod costs;
mod doctor;
mod events;
mod formula;
mod graph;
mod handoff;
pub(crate) mod hook;
mod init;
mod landing;
mod logs;
mod mail;
#[cfg(test)]
mod matrix_grammar;
mod meter;
mod migrate;
mod order;
mod pack;
pub(crate) mod pack_command;
mod plan;
mod prime;
mod rigs;
mod screen;
mod selection;
mod session;
mod sling;
mod status;
mod stop;
mod suspension;
mod times;
mod top;
mod transfer;
mod verify;
mod why;
mod work;
mod workflow;
mod worktree;

use std::{
    path::{Path, PathBuf},
    process::ExitCode,
};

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
    /// List what needs a person, each with a remedy; exit 1 if anything does
    Attention,
    /// Show tokens and money, and how much of each budget is used
    Costs(costs::Show),
    /// Watch the city live, act on its sessions, answer their questions and retry items
    Top,
    /// Print the journal: each change, with its reason
    Events(events::Events),
    /// Find missing programs, stale owners, stale routes and name conflicts; exit 1 if there are any
    Doctor,
    /// Model-check the config on disk for sessions that would never start and steps that would never be done; exit 1 if there are any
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
    Sling(sling::Sling),
    /// Create, assign and finish work
    #[command(subcommand)]
    Work(work::Verb),
    /// The same work, by the commands of `bd`
    Bd(bd::Bd),
    /// List and show the formulas from which workflows are made
    #[command(subcommand)]
    Formula(formula::Verb),
    /// Follow and cancel workflows
    #[command(subcommand)]
    Workflow(workflow::Verb),
    /// Group work items
    #[command(subcommand)]
    Convoy(convoy::Verb),
    /// See and run what the city does on a schedule
    #[command(subcommand)]
    Order(order::Verb),
    /// List and remove the sessions' git worktrees
    #[command(subcommand)]
    Worktree(worktree::Verb),
    /// Show the calling session's next work; exit 1 if there is none
    Hook(hook::Hook),
    /// Mail notes to the calling session, and restart it with a new conversation
    Handoff(handoff::Handoff),
    /// Print an agent's prompt
    Prime(prime::Prime),
    /// Show which rule matches a saved screen; exit 1 if none does
    Screen(screen::Explain),
    /// Send and read mail
    #[command(subcommand)]
    Mail(mail::Verb),
    /// For agents: bow out, or ask for a restart
    #[command(subcommand)]
    Runtime(hook::Verb),
    /// Suspend, resume and retry an agent config
    #[command(subcommand)]
    Agent(suspension::AgentVerb),
    /// Add, list, suspend and resume rigs
    #[command(subcommand)]
    Rig(suspension::RigVerb),
    /// Stop every session, and start none until `gc resume`
    Suspend,
    /// Undo `gc suspend`
    Resume,
    /// Make a Gas City directory ready to start, and list what will not work
    Migrate(migrate::Migrate),
    /// Take in Gas City's beads.json, or the output of `bd export` or `gc export`
    Import {
        /// The file, or - for standard input
        file: PathBuf,
    },
    /// Print the city's sessions, work and mail as JSON Lines
    Export,
    /// Write the whole embedded store to a new file; the city may be running
    Backup {
        /// The file, which must not exist
        file: PathBuf,
    },
    /// Replace the embedded store with a backup; the former one is kept aside
    Restore {
        /// A file that `gc backup` wrote
        file: PathBuf,
    },
    /// Print the script that completes commands and names in a shell
    Completion(completion::Completion),
    #[command(hide = true)]
    AttachPod(session::AttachPod),
    #[command(hide = true)]
    Relay,
    #[command(hide = true)]
    Meter(meter::Meter),
    /// Write the man pages into a directory
    #[command(hide = true)]
    ManPages { dir: PathBuf },
}

impl Family {
    pub(crate) fn run(self, globals: &Globals, out: Output) -> Ran {
        let city = || Context::new(globals, None, out);
        // For what changes a city other than by a command of the session model. Starting one does not.
        let own_city = |dir: Option<&Path>| {
            let context = Context::new(globals, dir, out)?;
            context.check_caller().map(|()| context)
        };
        match self {
            Self::Init(init) => init.run(globals.city.as_deref(), out),
            Self::Start(start) => start.run(&Context::new(globals, start.dir.as_deref(), out)?),
            Self::Stop(stop) => stop.run(&own_city(stop.dir.as_deref())?),
            Self::Reconcile => controller::reconcile(&own_city(None)?),
            Self::Reload => config::reload(&own_city(None)?),
            Self::Plan => plan::run(&city()?),
            Self::Status(status) => status.run(&city()?),
            Self::Attention => attention::run(&city()?),
            Self::Screen(screen) => screen.run(&city()?),
            Self::Relay => crate::relay::serve(),
            Self::Meter(meter) => meter.run(&city()?),
            Self::Costs(costs) => costs.run(&city()?),
            Self::Top => top::run(&city()?),
            Self::Events(events) => events.run(&city()?),
            Self::Completion(completion) => completion.run(out),
            Self::ManPages { dir } => crate::help::write_man_pages(&dir),
            Self::AttachPod(pod) => pod.run(),
            Self::Doctor => doctor::run(&city()?),
            Self::Verify(verify) => verify.run(&city()?),
            Self::Config(verb) => verb.run(&city()?),
            Self::Pack(verb) => verb.run(&city()?),
            Self::Session(verb) => verb.run(&city()?),
            Self::Sling(sling) => sling.run(&city()?),
            Self::Work(verb) => verb.run(&city()?),
            Self::Formula(verb) => verb.run(&city()?),
            Self::Workflow(verb) => verb.run(&city()?),
            Self::Convoy(verb) => verb.run(&city()?),
            Self::Order(verb) => verb.run(&city()?),
            Self::Worktree(verb) => verb.run(&own_city(None)?),
            Self::Bd(bd) => bd.run(city(), out),
            Self::Hook(hook) if hook.injection.is_asked() => Ok(ExitCode::SUCCESS),
            Self::Hook(hook) => hook.run(&city()?),
            Self::Handoff(handoff) => handoff.run(city()),
            Self::Migrate(migrate) => migrate.run(&own_city(None)?),
            Self::Prime(prime) => prime.run(&city()?),
            Self::Mail(verb) => verb.run(city()),
            Self::Runtime(verb) => verb.run(&city()?),
            Self::Agent(verb) => verb.run(&city()?),
            Self::Rig(verb) => verb.run(&city()?),
            Self::Suspend => suspension::of_city(&city()?, true),
            Self::Resume => suspension::of_city(&city()?, false),
            Self::Import { file } => transfer::import(&city()?, &file),
            Self::Export => transfer::export(&city()?),
            Self::Backup { file } => transfer::back_up(&city()?, &file),
            Self::Restore { file } => transfer::restore(&own_city(None)?, &file),
        }
    }
}

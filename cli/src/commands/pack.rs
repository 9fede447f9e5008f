//! `gc pack fetch` and `gc rig add`, which write to the city's files.

use std::{fs, path::PathBuf};

use clap::{Args, Subcommand};
use gc_adapters::{
    config::{self, NewRig, Pinned, Pins},
    presence,
};
use gc_core::{
    command::Trigger,
    error::{Code, Error},
};
use serde_json::json;

use crate::{
    context::{Context, Warnings},
    output::{Ran, cell, cells, line, table},
    progress,
};

#[derive(Subcommand)]
#[command(defer = true)]
pub(crate) enum Verb {
    /// Fetch the city's git packs, at the commits that gc.lock pins, and pin any new ones
    Fetch {
        /// Move every pin to the commit that its version means now
        #[arg(long)]
        update: bool,
    },
}

impl Verb {
    pub(super) fn run(self, context: &Context) -> Ran {
        let Self::Fetch { update } = self;
        let pins = if update { Pins::Update } else { Pins::Keep };
        let packs = config::fetch(&context.city, pins, |url| {
            progress::announce(&format!("Cloning {url}"))
        })?;
        offer_to_controller(context)?;
        let short = |commit: &str| String::from_iter(commit.chars().take(12));
        let row = |pack: &Pinned| {
            let change = match &pack.previous {
                None => "new".into(),
                Some(previous) if *previous != pack.commit => format!("was {}", short(previous)),
                Some(_) => "unchanged".into(),
            };
            [pack.url.clone(), cell(pack.version.as_ref()), short(&pack.commit), change]
        };
        context.out.answer(&packs, || {
            let headings = ["URL", "VERSION", "COMMIT", "PIN"];
            table(headings, packs.iter().map(row), "The city names no git packs.")
        })
    }
}

#[derive(Args)]
pub(crate) struct AddRig {
    /// The project's directory
    dir: PathBuf,
    /// The rig's name [default: the directory's]
    #[arg(long)]
    name: Option<String>,
    /// Its `prefix`, for prompts
    #[arg(long)]
    prefix: Option<String>,
    /// A pack to include: a path from the city, or a git URL [default: workspace.default_rig_includes]
    #[arg(long = "include", value_name = "PACK")]
    includes: Vec<String>,
    /// A pack to import, whose agents are then named RIG/BINDING.NAME
    #[arg(long = "import", value_name = "BINDING=PACK", value_parser = binding_and_pack)]
    imports: Vec<(String, String)>,
    /// Start none of its sessions until `gc rig resume`
    #[arg(long)]
    start_suspended: bool,
}

fn binding_and_pack(text: &str) -> Result<(String, String), &'static str> {
    let parts =
        text.split_once('=').ok_or("write a binding, `=` and a pack, as in crew=packs/crew");
    parts.map(|(binding, pack)| (binding.into(), pack.into()))
}

impl AddRig {
    pub(super) fn run(self, context: &Context) -> Ran {
        let Self { dir, name, prefix, includes, imports, start_suspended: suspended } = self;
        let refuse = |fault: &str, hint| {
            Error::new(Code::InvalidInput, format!("{}: {fault}", dir.display()), hint)
        };
        let home = fs::read_dir(&dir).and_then(|_| fs::canonicalize(&dir));
        let home =
            home.map_err(|error| refuse(&error.to_string(), "name an existing directory"))?;
        let path = match home.strip_prefix(context.city.root()).unwrap_or(&home).to_str() {
            None => return Err(refuse("the path is not UTF-8", "rename the directory")),
            Some("") => String::from("."),
            Some(path) => path.into(),
        };
        let name = name.or_else(|| Some(home.file_name()?.to_str()?.into()));
        let name =
            name.ok_or_else(|| refuse("it has no name", "give the rig one with `--name`"))?;

        let rig =
            NewRig { name: name.clone(), path: path.clone(), prefix, includes, imports, suspended };
        let config::Added { config, needs_fetch } = config::add_rig(&context.city, rig)?;
        context.note_rigs(&config);
        if !needs_fetch {
            offer_to_controller(context)?;
        }
        let agents = config.templates().filter(|agent| {
            !agent.implicit && agent.rig.as_ref().is_some_and(|rig| rig.as_str() == name)
        });
        let agents: Vec<_> = agents.map(|agent| agent.id.as_str()).collect();
        let report =
            json!({"name": name, "path": path, "agents": agents, "needs_fetch": needs_fetch});
        context.out.answer(&report, || {
            let next = match (needs_fetch, agents.is_empty()) {
                (true, _) => "Run `gc pack fetch` to get its packs.".into(),
                (false, true) => "No agent is declared for it yet.".into(),
                (false, false) => format!("Its agents are {}.", cells(&agents)),
            };
            line(format_args!("Added the rig {name} at {path}. {next}"))
        })
    }
}

/// Does now what a running controller would do on seeing the files, so the next command sees them too.
fn offer_to_controller(context: &Context) -> Result<(), Error> {
    if presence::serving(&context.city)?.is_some() {
        context.put_in_force(&mut context.city.store()?, Trigger::Saved, Warnings::Hide)?;
    }
    Ok(())
}

//! Checks worlds from the command line, writes the README's table, and serves the Explorer.

mod deep;
mod guards;
mod table;

use std::{error::Error, fs, net::Ipv4Addr, path::Path, process::ExitCode};

use clap::{Parser, Subcommand};
use gc_model::{System, World, check, study::Study};
use stateright::Model;

/// Bounded model checking of gc-core.
#[derive(Parser)]
struct Arguments {
    #[command(subcommand)]
    task: Task,
}

#[derive(Subcommand)]
enum Task {
    /// Checks worlds, and prints a table row for each.
    Check {
        /// Only these worlds. A word that names none stands for all whose names begin with it.
        prefixes: Vec<String>,
        /// Gives each world the budgets of the deep tier.
        #[arg(long)]
        deep: bool,
        /// Raises each world's budget of commands by this many.
        #[arg(long, default_value_t = 0, value_parser = clap::value_parser!(u8).range(..=8))]
        more_commands: u8,
        /// Raises each world's budget of faults by this many.
        #[arg(long, default_value_t = 0, value_parser = clap::value_parser!(u8).range(..=8))]
        more_faults: u8,
    },
    /// Checks every world, and rewrites the table in proofs/README.md.
    Table,
    /// Prints, for each kind of guard, a world that fails without it. Exits 1 if there is none.
    Guards,
    /// Opens one world in stateright's Explorer, on loopback.
    Explore {
        /// The world's name.
        world: String,
        /// The port to listen on.
        #[arg(long, default_value_t = 3000)]
        port: u16,
    },
}

fn main() -> ExitCode {
    match run(Arguments::parse().task) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("{error}");
            ExitCode::FAILURE
        }
    }
}

fn run(task: Task) -> Result<(), Box<dyn Error>> {
    let (mut worlds, mut studies) = (gc_proofs::worlds(), gc_proofs::studies());
    let names = worlds.iter().map(|world| world.name);
    let names = Vec::from_iter(names.chain(studies.iter().map(|study| study.name)));
    let unknown =
        |name: &str| format!("there is no world `{name}`; the worlds are {}", names.join(", "));
    match task {
        Task::Check { prefixes, deep, more_commands, more_faults } => {
            if let Some(prefix) =
                prefixes.iter().find(|prefix| !names.iter().any(|name| name.starts_with(*prefix)))
            {
                return Err(unknown(prefix).into());
            }
            let selects = |prefix: &str, name: &str| {
                name == prefix || (name.starts_with(prefix) && !names.contains(&prefix))
            };
            let is_selected = |name: &str| {
                prefixes.is_empty() || prefixes.iter().any(|prefix| selects(prefix, name))
            };
            worlds.retain(|world| is_selected(world.name));
            studies.retain(|study| is_selected(study.name));
            for world in &mut worlds {
                if deep {
                    deep::deepen(world);
                }
                world.budget.commands += more_commands;
                world.budget.faults += more_faults;
            }
            check_all(worlds)?;
            check_studies(&studies, more_faults + u8::from(deep))?;
        }
        Task::Table => {
            let readme = Path::new(env!("CARGO_MANIFEST_DIR")).join("README.md");
            let failed = |error| format!("{}: {error}", readme.display());
            let text = fs::read_to_string(&readme).map_err(failed)?;
            let (before, after) = table::surroundings(&text)?;
            let tables = [check_all(worlds)?, check_studies(&studies, 0)?].join("\n");
            fs::write(&readme, format!("{before}{tables}{after}")).map_err(failed)?;
        }
        Task::Guards => print!("{}", guards::table(&worlds)?),
        Task::Explore { world: name, port } => {
            let world = worlds
                .into_iter()
                .find(|world| world.name == name)
                .ok_or_else(|| unknown(&name))?;
            // stateright panics if it cannot listen.
            std::net::TcpListener::bind((Ipv4Addr::LOCALHOST, port)).map_err(|error| {
                format!("cannot listen on port {port}: {error}; choose another with --port")
            })?;
            println!("http://{}:{port}", Ipv4Addr::LOCALHOST);
            System::new(world).checker().serve((Ipv4Addr::LOCALHOST, port));
        }
    }
    Ok(())
}

/// The table, unless a world fails. Each row is printed as it comes.
fn check_all(worlds: Vec<World>) -> Result<String, String> {
    let mut rows = Vec::new();
    for world in worlds {
        let summary =
            check(world.clone()).map_err(|failure| format!("{}: {failure}", world.name))?;
        println!("{}", table::row(&world, &summary));
        rows.push((world, summary));
    }
    Ok(table::table(&rows))
}

/// The same for the worlds of the other machines.
fn check_studies(studies: &[Study], more_faults: u8) -> Result<String, String> {
    let mut table = String::from(table::STUDY_HEADINGS);
    for study in studies {
        let summary =
            study.check(more_faults).map_err(|failure| format!("{}: {failure}", study.name))?;
        let row = table::study_row(study, &summary);
        println!("{row}");
        table += &(row + "\n");
    }
    Ok(table)
}

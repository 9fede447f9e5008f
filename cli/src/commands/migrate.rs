//! `gc migrate`.

use std::{
    io::{self, IsTerminal},
    path::{Path, PathBuf},
};

use clap::Args;
use gc_adapters::{city::migrate::Migration, transfer::Trove};
use gc_core::{
    city::Detail,
    config::Config,
    error::{Code, Error},
    transfer::Import,
};
use serde_json::json;

use super::{audit, prime, transfer, work::flags::parse_entry};
use crate::{
    context::Context,
    output::{Ran, line},
    progress,
};

#[derive(Args)]
pub(crate) struct Migrate {
    /// Only say what would be done, and what will not work
    #[arg(long)]
    dry_run: bool,
    /// Where a rig is on this machine, if it is neither in the city nor beside it
    #[arg(long, value_name = "RIG=DIR", value_parser = parse_entry)]
    rig_path: Vec<(String, String)>,
    /// A git repository that has Gas City's own packs
    #[arg(long, value_name = "URL", default_values = REPOSITORIES)]
    packs: Vec<String>,
}

const REPOSITORIES: [&str; 2] =
    ["https://github.com/gastownhall/gascity-packs", "https://github.com/gastownhall/gascity"];

impl Migrate {
    pub(super) fn run(self, context: &Context) -> Ran {
        let mut migration = Migration::default();
        (migration.is_dry, migration.repositories) = (self.dry_run, self.packs);
        migration.rig_paths.extend(self.rig_path.into_iter().map(|(rig, dir)| (rig, dir.into())));
        let may_ask = !self.dry_run && !context.out.json && io::stdin().is_terminal();
        let ask = |rig: &str| may_ask.then(|| ask_for_directory(rig)).flatten();
        let cloning = |url: &str| progress::announce(&format!("Cloning {url}"));
        let (mut refused, mut warnings, mut unread) = (Vec::new(), Vec::new(), Vec::new());
        match migration.prepare(&context.city, ask, cloning)? {
            Some((loaded, layers)) => {
                warnings.extend(
                    loaded.warnings.iter().map(|it| format!("{}; {}", it.summary(), it.hint)),
                );
                warnings.extend(prime::faults_of_prompts(context, &loaded.config));
                warnings.append(&mut migration.warnings);
                warnings.extend(super::formula::faults(context, &loaded.config)?);
                unread = import_work(context, &loaded.config, &mut migration)?;
                refused = audit::refused_commands(&context.city, &loaded.config, &layers)?;
            }
            None => warnings.push(
                "the further steps, and what will not work, are known only once the packs are here"
                    .into(),
            ),
        }
        let steps = &migration.steps;
        let report = json!({
            "dry_run": self.dry_run,
            "steps": steps,
            "warnings": warnings,
            "unread_work": unread,
            "refused_commands": refused,
        });
        context.out.verdict(unread.is_empty(), &report, || {
            let paragraph = |heading: &str, lines: &[String]| {
                let lines = String::from_iter(lines.iter().map(|it| format!("  {}\n", line(it))));
                if lines.is_empty() { lines } else { format!("\n{heading}:\n{lines}") }
            };
            let (first, done) = match self.dry_run {
                true => ("Nothing was changed.\n", "To do"),
                false if !unread.is_empty() => {
                    ("The city is not ready: do not start it before its work is here.\n", "Done")
                }
                false => ("The city is ready: `gc start` runs it.\n", "Done"),
            };
            [
                first,
                &paragraph(done, steps),
                &paragraph("Missing", &unread),
                &paragraph("Warnings", &warnings),
                &audit::describe(&refused),
            ]
            .concat()
        })
    }
}

fn ask_for_directory(rig: &str) -> Option<PathBuf> {
    loop {
        anstream::eprint!("Where is the rig {}? ", line(rig));
        let answer = io::stdin().lines().next()?.ok().filter(|it| !it.trim().is_empty())?;
        if Path::new(answer.trim()).is_dir() {
            return Some(answer.trim().into());
        }
        anstream::eprintln!("That is no directory.");
    }
}

/// The city's own work comes first, since its sessions own some of the rigs'. Gives the cause for each
/// database that could not be read.
fn import_work(
    context: &Context,
    config: &Config,
    migration: &mut Migration,
) -> Result<Vec<String>, Error> {
    let (mut unread, rig_homes) =
        (Vec::new(), Vec::from_iter(config.rigs().map(|rig| context.city.home_of(Some(rig)))));
    for rig in [None].into_iter().chain(config.rigs().map(Some)) {
        let home = context.city.home_of(rig);
        if rig.is_some() && home == context.city.root() {
            continue;
        }
        let mut troves = Trove::all_in(&home);
        if config.conventions().keeps_own_bd && rig_homes.contains(&home) {
            troves.retain(|trove| !trove.is_of_bd());
        }
        // A file beside a database may be old, and would bring back work that has been finished.
        let has_database = troves.first().is_some_and(Trove::is_database);
        for trove in troves {
            let step = match trove.is_database() {
                false if has_database => format!("leave {trove} alone, since there is a database"),
                // To read one runs `bd`, which may start its server.
                true if migration.is_dry => format!("import {trove}, by `bd export --all`"),
                _ => match trove.read() {
                    Ok(_) if migration.is_dry => format!("import {trove}"),
                    Ok(read) => take_in(context, rig.map(|it| it.name.as_str()), &trove, read)?,
                    Err(error) if trove.is_database() => {
                        unread.push(format!("{}; {}", error.message, error.hint));
                        continue;
                    }
                    Err(error) => return Err(error),
                },
            };
            migration.steps.push(step);
        }
    }
    Ok(unread)
}

fn take_in(
    context: &Context,
    rig: Option<&str>,
    trove: &Trove,
    (import, details): (Import, Vec<Detail>),
) -> Result<String, Error> {
    let report = context.in_rig(rig, |it| transfer::take_in(it, import, details)).map_err(|error| {
        let hint = match error.code {
            Code::ImportConflict => {
                "nothing of it was imported; give its records IDs that the city does not have, or move it away".into()
            }
            _ => error.hint,
        };
        Error::new(error.code, format!("{trove}: {}", error.message), hint)
    })?;
    let counts = [
        ("", &report.imported),
        ("already here: ", &report.already_present),
        ("not taken: ", &report.skipped),
    ];
    let counts =
        counts.iter().filter_map(|(label, it)| Some(format!("{label}{}", transfer::counts(it)?)));
    Ok(format!("import {trove}: {}", Vec::from_iter(counts).join("; ")))
}

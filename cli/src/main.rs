//! The `gc` command: parse, call, print.

#![warn(clippy::expect_used, clippy::panic, clippy::unwrap_used)]

mod commands;
mod context;
mod help;
mod input;
mod log;
mod output;
mod progress;
mod relay;
mod spellings;
mod spool;

use std::{env, ffi::OsString, path::PathBuf, process::ExitCode};

use clap::{Args, Parser};

use crate::{
    commands::Family,
    output::{Output, Ran},
};

/// Keeps a fleet of AI coding agents running
#[derive(Parser)]
#[command(name = "gc", version = concat!(env!("CARGO_PKG_VERSION"), " (", env!("GC_BUILD"), ")"))]
struct Cli {
    #[command(flatten)]
    globals: Globals,
    #[command(subcommand)]
    family: Family,
}

#[derive(Args)]
#[command(next_help_heading = "Global options")]
struct Globals {
    /// The city's directory [default: $GC_CITY, else the nearest one upward]
    #[arg(long, global = true, value_name = "PATH")]
    city: Option<PathBuf>,
    /// The rig in which bare names are read [default: the calling session's, else the one around the working directory]
    #[arg(long, global = true, value_name = "NAME", conflicts_with = "no_rig")]
    rig: Option<String>,
    /// Read bare names in the city's scope alone
    #[arg(long, global = true)]
    no_rig: bool,
    /// Print one JSON value
    #[arg(long, global = true)]
    json: bool,
}

fn main() -> ExitCode {
    let arguments = spellings::normalize(env::args_os().collect());
    let Cli { globals, family } = match Cli::try_parse_from(&arguments) {
        Ok(cli) => cli,
        Err(error) => return answer_without_parsing(error, &arguments),
    };
    let out = Output::new(globals.json);
    status_of(relay::pass_on(&arguments).unwrap_or_else(|| family.run(&globals, out)), out)
}

fn status_of(ran: Ran, out: Output) -> ExitCode {
    ran.unwrap_or_else(|error| {
        out.failure(&error);
        ExitCode::FAILURE
    })
}

/// Help, completion, the commands of packs and bad usage all fail to parse, so a command that runs
/// pays for none of them.
fn answer_without_parsing(error: clap::Error, arguments: &[OsString]) -> ExitCode {
    commands::completion::answer_and_exit_if_asked();
    let mut command = help::with_examples();
    let error = command.try_get_matches_from_mut(arguments).err().unwrap_or(error);
    if !error.use_stderr() {
        error.exit();
    }
    let out = Output::new(arguments.iter().any(|argument| argument == "--json"));
    let words = Vec::from_iter(arguments.iter().map(|it| it.to_string_lossy().into_owned()));
    let refusal = help::refusal::of(&command, &words);
    if refusal.as_ref().is_some_and(|refusal| refusal.path.is_empty())
        && let Some(ran) = commands::pack_command::run(arguments)
    {
        return status_of(ran, out);
    }
    // `bd` has no status of its own for bad usage.
    let is_bd = words.get(spellings::first_word(arguments)).is_some_and(|word| word == "bd");
    let advice = refusal.filter(|it| it.is_advised || is_bd).map(|it| it.hint);
    out.misuse(&error, advice.or_else(|| help::next_step(&error)), is_bd);
    ExitCode::from(if is_bd { 1 } else { 2 })
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;
    use gc_core::resolve::surface::{Class, REGISTRY};

    use super::*;

    /// Positional arguments that are no target. Any other must say by its name which class it is.
    const NOT_TARGETS: [&str; 18] = [
        "SHELL", "ALIAS", "BODY", "CHOICE", "COUNT", "DIR", "FILE", "FORMULA", "ID", "LABEL",
        "MAIL", "ORDER", "PROGRAM", "RIG", "SUBJECT", "TEXT", "TITLE", "WORK",
    ];

    fn targets(command: &clap::Command, path: &str, found: &mut Vec<(String, Class)>) {
        for argument in command.get_arguments() {
            let classes: &[Class] = match argument
                .get_value_names()
                .and_then(|names| names.first())
                .map(|name| name.as_str())
            {
                Some("SESSION") => &[Class::Session],
                Some("CONFIG") => &[Class::Factory],
                Some("TARGET") => &[Class::Session, Class::Factory],
                Some(name) if argument.is_positional() && !NOT_TARGETS.contains(&name) => {
                    panic!("`{path}`: is {name} a target?")
                }
                _ => &[],
            };
            found.extend(classes.iter().map(|class| (path.to_owned(), *class)));
        }
        for sub in command.get_subcommands() {
            targets(sub, format!("{path} {}", sub.get_name()).trim_start(), found);
        }
    }

    #[test]
    fn every_command_that_takes_a_target_is_a_registered_surface() {
        let mut found = Vec::new();
        targets(&help::with_examples(), "", &mut found);
        assert!(found.contains(&("session wake".into(), Class::Session)));
        found.retain(|(path, class)| {
            !REGISTRY.iter().any(|surface| {
                surface.class == *class && surface.name.trim_end_matches(" template:") == path
            })
        });
        assert_eq!(found, []);
    }

    #[test]
    fn the_arguments_are_consistent() {
        Cli::command().debug_assert();
    }
}

//! The `gc` command: parse, call, print.

#![warn(clippy::expect_used, clippy::panic, clippy::unwrap_used)]

mod commands;
mod context;
mod help;
mod log;
mod output;
mod progress;

use std::{path::PathBuf, process::ExitCode};

use clap::{Args, Parser};

use crate::{commands::Family, output::Output};

/// Keeps a fleet of AI coding agents running
#[derive(Parser)]
#[command(name = "gc", version)]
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
    let Cli { globals, family } = match Cli::try_parse() {
        Ok(cli) => cli,
        Err(error) => return answer_without_running(error),
    };
    let out = Output::new(globals.json);
    family.run(&globals, out).unwrap_or_else(|error| {
        out.failure(&error);
        ExitCode::FAILURE
    })
}

/// Help, completion and bad usage all fail to parse, so a command that runs pays for none of them.
fn answer_without_running(error: clap::Error) -> ExitCode {
    commands::completion::answer_and_exit_if_asked();
    let error = help::with_examples().try_get_matches().err().unwrap_or(error);
    if !error.use_stderr() {
        error.exit();
    }
    Output::new(std::env::args_os().any(|argument| argument == "--json"))
        .misuse(&error, help::next_step(&error));
    ExitCode::from(2)
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;
    use gc_core::resolve::surface::{Class, REGISTRY};

    use super::*;

    /// Positional arguments that are no target. Any other must say by its name which class it is.
    const NOT_TARGETS: [&str; 11] =
        ["SHELL", "ALIAS", "BODY", "DIR", "FILE", "ID", "MAIL", "RIG", "TEXT", "TITLE", "WORK"];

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

//! What help adds to the arguments: examples, what `--json` prints, and hints for bad usage.

mod lacking;
mod pages;
#[cfg(test)]
mod reference;
pub(crate) mod refusal;

use std::{fmt::Write, fs, path::Path, process::ExitCode};

use clap::{
    Command, CommandFactory,
    builder::StyledStr,
    error::{ContextKind, ErrorKind},
};
use gc_adapters::city::io_error;
use gc_core::likeness::nearest;

use self::pages::{PAGES, Page};
use crate::{Cli, output::Ran};

/// The whole command line, built, with each command's page after its help.
pub(crate) fn with_examples() -> Command {
    let mut command = Cli::command();
    command.build();
    annotate(command, "")
}

/// One page for each command, with the same words as its help.
pub(crate) fn write_man_pages(dir: &Path) -> Ran {
    let mut command = Cli::command().disable_help_subcommand(true);
    command.build();
    let command = annotate(command, "");
    let written = fs::create_dir_all(dir).and_then(|()| clap_mangen::generate_to(command, dir));
    written.map(|()| ExitCode::SUCCESS).map_err(|error| io_error("write", dir, error))
}

/// What clap's own tips miss: a command of another family, and a text that needed quotes.
pub(crate) fn next_step(error: &clap::Error) -> Option<String> {
    if let Some(typed) = error.get(ContextKind::InvalidSubcommand) {
        let verb = |page: &Page| page.command.rsplit(' ').next().unwrap_or_default();
        let near = nearest(&typed.to_string(), PAGES.iter().map(verb));
        let meant = PAGES.iter().filter(|page| near.contains(&verb(page)));
        let meant = Vec::from_iter(meant.map(|page| format!("`gc {}`", page.command)));
        let has_tip = error.get(ContextKind::SuggestedSubcommand).is_some();
        let is_exact = near.contains(&&*typed.to_string());
        return (error.kind() == ErrorKind::InvalidSubcommand
            && !meant.is_empty()
            && (is_exact || !has_tip))
            .then(|| format!("did you mean {}?", meant.join(" or ")));
    }
    let extra = error.get(ContextKind::InvalidArg)?.to_string();
    (error.kind() == ErrorKind::UnknownArgument && !extra.starts_with('-'))
        .then(|| "if it belongs to a title or other text, put all of that in quotes".into())
}

fn page_of(path: &str) -> Option<&'static Page> {
    PAGES.iter().find(|page| page.command == path)
}

fn path_of(parent: &str, command: &Command) -> String {
    format!("{parent} {}", command.get_name()).trim_start().into()
}

fn annotate(command: Command, path: &str) -> Command {
    let header = *command.get_styles().get_header();
    let command = command.mut_subcommands(|sub| {
        let path = path_of(path, &sub);
        annotate(sub, &path)
    });
    let Some(page) = page_of(path) else { return command };
    let mut text = StyledStr::new();
    let _ = writeln!(text, "{header}Examples:{header:#}");
    page.examples.iter().for_each(|example| _ = writeln!(text, "  {example}"));
    if !page.json.is_empty() {
        let _ = write!(text, "\n{header}With --json:{header:#} {}", page.json);
    }
    command.after_help(text)
}

/// Each command that is not only a group of others, with its path.
#[cfg(test)]
pub(crate) fn leaves<'a>(command: &'a Command, path: &str) -> Vec<(String, &'a Command)> {
    if !command.has_subcommands() {
        return vec![(path.into(), command)];
    }
    let own =
        command.get_subcommands().filter(|sub| sub.get_name() != "help" && !sub.is_hide_set());
    own.flat_map(|sub| leaves(sub, &path_of(path, sub))).collect()
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn every_command_has_a_page_and_every_page_a_command() {
        let command = with_examples();
        let commands = leaves(&command, "").into_iter().map(|(path, _)| path).chain(["".into()]);
        let pages = PAGES.iter().filter(|it| !it.examples.is_empty()).map(|it| it.command.into());
        let (commands, pages) =
            (BTreeSet::from_iter(commands), BTreeSet::<String>::from_iter(pages));
        assert_eq!(
            Vec::from_iter(commands.symmetric_difference(&pages)),
            [""; 0],
            "see help/pages.rs"
        );
    }

    /// clap takes a doc comment on a struct of arguments for the summary of each command that has them.
    #[test]
    fn no_arguments_replace_the_summary_of_their_command() {
        let mut unvisited = vec![Cli::command()];
        while let Some(mut command) = unvisited.pop() {
            let summary = command.get_about().cloned();
            // This builds its arguments, and not those of the commands below it.
            command.render_usage();
            assert_eq!(command.get_about(), summary.as_ref());
            unvisited.extend(command.get_subcommands().cloned());
        }
    }

    #[test]
    fn every_example_parses_as_its_command() {
        for (page, example) in PAGES.iter().flat_map(|it| it.examples.iter().map(move |e| (it, e)))
        {
            let call = &example[example.find("gc ").unwrap()..];
            let words = shlex::split(call.split(['|', '>', ')', '&']).next().unwrap()).unwrap();
            assert!(words[1..].join(" ").starts_with(page.command), "{example}");
            if let Err(error) = Cli::command().try_get_matches_from(words) {
                panic!("{example}: {error}");
            }
        }
    }
}

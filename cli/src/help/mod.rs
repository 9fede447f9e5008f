//! What help adds to the arguments: examples, what `--json` prints, and hints for bad usage.

mod pages;
#[cfg(test)]
mod reference;

use std::fmt::Write;

use clap::{
    Command, CommandFactory,
    builder::StyledStr,
    error::{ContextKind, ErrorKind},
};
use gc_core::likeness::nearest;

use self::pages::{PAGES, Page};
use crate::Cli;

/// The whole command line, built, with each command's page after its help.
pub(crate) fn with_examples() -> Command {
    let mut command = Cli::command();
    command.build();
    annotate(command, "")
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

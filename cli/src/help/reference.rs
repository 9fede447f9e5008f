//! Writes the CLI reference from the arguments and the pages.

use clap::{Arg, Command};
use expect_test::expect_file;

use super::{leaves, page_of, with_examples};

const PREAMBLE: &str = "\
# CLI reference

<!-- Generated from cli/src. `UPDATE_EXPECT=1 cargo test reference` rewrites it. -->

`gc help <command>` prints the same. [Commands](../commands.md) explains exit statuses, errors and the JSON objects.
";

fn arguments<'a>(arguments: impl Iterator<Item = &'a Arg>) -> String {
    let shown = arguments.filter(|it| !it.is_hide_set() && it.get_id() != "help");
    let rows = String::from_iter(shown.map(|argument| {
        let aliases = argument.get_visible_aliases().into_iter().flatten();
        let others = argument.get_short().map(|short| format!("-{short}")).into_iter();
        let others = others.chain(aliases.map(|alias| format!("--{alias}")));
        let others = String::from_iter(others.map(|other| format!(", `{other}`")));
        let mut meaning = argument.get_help().expect("every argument has help").to_string();
        if argument.get_action().takes_values() {
            let choices = argument.get_possible_values();
            let choices = Vec::from_iter(choices.iter().map(|choice| choice.get_name()));
            meaning.extend((!choices.is_empty()).then(|| format!(": {}", choices.join(", "))));
            let defaults = argument.get_default_values().iter();
            meaning.extend(defaults.map(|value| format!(" [default: {}]", value.display())));
        }
        format!("| `{argument}`{others} | {meaning} |\n")
    }));
    if rows.is_empty() { rows } else { format!("| Argument | Meaning |\n|---|---|\n{rows}\n") }
}

fn section(path: &str, command: &Command) -> String {
    let page = page_of(path).expect("every command has a page");
    let own = command.get_arguments().filter(|argument| !argument.is_global_set());
    let positionals = String::from_iter(command.get_positionals().map(|it| format!(" {it}")));
    format!(
        "\n## gc {path}\n\n`gc {path}{positionals}`: {}. JSON: `{}`.\n\n{}```sh\n{}\n```\n",
        command.get_long_about().or(command.get_about()).unwrap().to_string().trim_end_matches('.'),
        page.json,
        arguments(own),
        page.examples.join("\n"),
    )
}

#[test]
fn the_cli_reference_is_current() {
    let root = with_examples();
    let globals = arguments(root.get_arguments().filter(|argument| argument.is_global_set()));
    let sections = leaves(&root, "").into_iter().map(|(path, command)| section(&path, command));
    let sections = String::from_iter(sections);
    expect_file!["../../../docs/reference/cli.md"]
        .assert_eq(&format!("{PREAMBLE}\n## Global options\n\n{}\n{sections}", globals.trim_end()));
}

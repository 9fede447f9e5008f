//! The matrix reads its steps with a grammar of its own. This holds that grammar to the real CLI.

use std::collections::BTreeSet;

use clap::Parser;
use gc_core::command::{Command, Suspendable};
use gc_tests::matrix;

use super::Family;
use crate::Cli;

/// The words that begin, or occur in, the steps that only the HTTP API or a controller can give.
const NOT_ON_THE_COMMAND_LINE: [&str; 13] = [
    "provider create",
    "bind",
    "unbind",
    "inbound",
    "work update",
    "startup",
    "save",
    "--key",
    "--for",
    "--message",
    "--assignee",
    "--routed-to",
    "--execution-routed-to",
];
/// These take their input from files, or give several commands.
const WITHOUT_A_SINGLE_COMMAND: [&str; 3] = ["import", "reload", "stop"];

fn command_of(family: &Family) -> Option<Command> {
    let set = |(target, suspended)| Command::SetSuspended(target, suspended);
    Some(match family {
        Family::Session(verb) => verb.command(),
        Family::Sling(sling) => sling.command(),
        Family::Work(verb) => verb.command(),
        Family::Mail(verb) => verb.command(),
        Family::Runtime(verb) => verb.command(),
        Family::Prime(prime) => prime.command(),
        Family::Events(events) => events.command(),
        Family::Agent(verb) => set(verb.change()?),
        Family::Rig(verb) => set(verb.change()?),
        Family::Suspend => set((Suspendable::City, true)),
        Family::Resume => set((Suspendable::City, false)),
        Family::Hook(hook) => Command::Hook { claim: hook.claim },
        _ => return None,
    })
}

#[test]
fn each_command_of_the_matrix_means_the_same_to_the_cli() {
    let (mut compared, mut excuses) = (0, BTreeSet::<&str>::new());
    for step in matrix::load_cases().unwrap().iter().flat_map(|case| &case.steps) {
        let Some((words, expected)) = matrix::command_of(step) else { continue };
        let line = format!("{} ", words.join(" "));
        let applies = |excuse: &&&str| match excuse.starts_with("--") {
            true => words.iter().any(|word| word == **excuse),
            false => line.starts_with(&format!("{excuse} ")),
        };
        let mut known = NOT_ON_THE_COMMAND_LINE
            .iter()
            .chain(&WITHOUT_A_SINGLE_COMMAND)
            .filter(applies)
            .peekable();
        if known.peek().is_some() {
            excuses.extend(known);
            continue;
        }
        let parsed = Cli::try_parse_from(["gc".into()].into_iter().chain(words));
        let family = parsed.unwrap_or_else(|error| panic!("`{line}`: {error}")).family;
        assert_eq!(command_of(&family), Some(expected), "{line}");
        compared += 1;
    }
    assert!(compared > 700, "only {compared} steps were compared");
    assert_eq!(
        excuses.len(),
        NOT_ON_THE_COMMAND_LINE.len() + WITHOUT_A_SINGLE_COMMAND.len(),
        "{excuses:?}"
    );
}

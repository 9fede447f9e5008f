//! Finds the word of a command line that `gc` does not know, without looking at any value. A line from
//! a prompt has placeholders for those.

use std::ffi::OsString;

use clap::{Arg, Command};
use gc_core::likeness::nearest;

use super::{lacking::advice, path_of};
use crate::{output::cells, spellings};

/// Why a command line would be refused.
pub(crate) struct Refusal {
    /// The words after `gc` that were understood.
    pub(crate) path: String,
    pub(crate) message: String,
    pub(crate) hint: String,
    /// Whether the hint knows what Gas City or `bd` means by it.
    pub(crate) is_advised: bool,
}

/// `root` is the built command line, and the first of `words` is the program.
pub(crate) fn of(root: &Command, words: &[String]) -> Option<Refusal> {
    let words = spellings::normalize(words.iter().map(OsString::from).collect());
    let mut words = words.iter().skip(1).map(|word| word.to_string_lossy());
    let (mut command, mut path) = (root, String::new());
    while let Some(word) = words.next() {
        if word == "--" {
            break;
        } else if is_flag(&word) {
            let name = word.split('=').next().unwrap_or(&word);
            let Some(flag) = command.get_arguments().find(|flag| is_named(flag, name)) else {
                let known = command.get_arguments().filter(|flag| !flag.is_hide_set());
                let known = known.filter_map(|flag| Some(format!("--{}", flag.get_long()?)));
                return Some(refusal(path, "flag", name, known.collect()));
            };
            let has_value = word.contains('=') || (!word.starts_with("--") && word.len() > 2);
            if flag.get_action().takes_values() && !has_value {
                words.next();
            }
        } else if command.has_subcommands() {
            // A placeholder may stand for any command.
            word.starts_with(|letter: char| letter.is_ascii_lowercase()).then_some(())?;
            let Some(inner) = command.find_subcommand(&*word) else {
                let known = command.get_subcommands().filter(|it| !it.is_hide_set());
                return Some(refusal(
                    path,
                    "command",
                    &word,
                    known.map(|it| it.get_name().into()).collect(),
                ));
            };
            (path, command) = (path_of(&path, inner), inner);
        }
    }
    None
}

fn is_flag(word: &str) -> bool {
    word.starts_with('-')
        && word.trim_start_matches('-').starts_with(|it: char| it.is_ascii_alphabetic())
}

fn is_named(flag: &Arg, name: &str) -> bool {
    match name.strip_prefix("--") {
        Some(long) => {
            flag.get_all_aliases().into_iter().flatten().chain(flag.get_long()).any(|it| it == long)
        }
        None => flag.get_short().is_some_and(|short| name.chars().nth(1) == Some(short)),
    }
}

fn refusal(path: String, noun: &str, word: &str, known: Vec<String>) -> Refusal {
    let advised = advice(&path, word);
    let hint = advised.map(String::from).unwrap_or_else(|| {
        match nearest(word, known.iter().map(String::as_str)).first() {
            Some(meant) => format!("did you mean `{meant}`?"),
            None if path.is_empty() => "`gc help` lists the commands".into(),
            None => format!("it has {}", cells(&known)),
        }
    });
    let message = format!("`{}` has no {noun} `{word}`", format!("gc {path}").trim_end());
    Refusal { path, message, hint, is_advised: advised.is_some() }
}

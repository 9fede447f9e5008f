//! Finds what is wrong with a command whose words are all known: a value, or an argument that it lacks.

use std::ffi::OsString;

use clap::{
    Command,
    error::{ContextKind, ErrorKind},
};

use super::mentions::{PLACEHOLDER, SENTENCE};
use crate::spellings;

/// The cause and the next step, if `words` would be refused whatever their placeholders stand for.
pub(super) fn fault(root: &mut Command, words: &[String]) -> Option<(String, String)> {
    let is_text = |word: &String| word.ends_with(PLACEHOLDER) || word.ends_with(SENTENCE);
    if matches!(words, [_, mail, send, text] if mail == "mail" && send == "send" && text == SENTENCE)
    {
        let hint = "name a session or `human` before the text, or use `gc handoff`";
        return Some(("`gc mail send` has no recipient".into(), hint.into()));
    }
    // A value may be on the next line.
    let open_flag = words.last().filter(|word| word.starts_with('-') && !word.contains('='));
    let value = open_flag.map(|_| OsString::from(PLACEHOLDER));
    let arguments = spellings::normalize(words.iter().map(OsString::from).collect());
    let error = match root.try_get_matches_from_mut(&arguments).err()? {
        error if error.kind() == ErrorKind::InvalidValue && value.is_some() => {
            root.try_get_matches_from_mut(arguments.iter().chain(&value)).err()?
        }
        error => error,
    };
    let context = |kind| error.get(kind).map(ToString::to_string).unwrap_or_default();
    let (argument, value) = (context(ContextKind::InvalidArg), context(ContextKind::InvalidValue));
    let is_literal =
        !value.is_empty() && value.chars().all(|it| it.is_ascii_lowercase() || it == '_');
    // Prose names a command, or one of its flags, without the rest. One with more is meant to be run.
    let is_whole =
        words.iter().filter(|word| word.starts_with('-')).count() > 1 && words.iter().any(is_text);
    match error.kind() {
        ErrorKind::MissingRequiredArgument if is_whole => {
            Some((format!("it lacks {argument}"), "add that".into()))
        }
        ErrorKind::InvalidValue | ErrorKind::ValueValidation if is_literal => {
            let cause = std::error::Error::source(&error).map(ToString::to_string);
            let hint = cause
                .unwrap_or_else(|| format!("write one of {}", context(ContextKind::ValidValue)));
            Some((format!("`{value}` is no value for {argument}"), hint))
        }
        _ => None,
    }
}

//! Other ways to write a command: the name `bd`, and Gas City's older spellings.

use std::{ffi::OsString, path::Path};

/// The global options that take a value.
const WITH_VALUE: [&str; 3] = ["--city", "--rig", "--actor"];
/// What is written, and what it means. The first that fits counts.
const OLDER: [(&[&str], &[&str]); 6] = [
    (&["bd", "comments", "add"], &["bd", "comment"]),
    // A provider's hook asks for the queued nudges with this. Here they are typed, so there are none.
    (&["nudge", "drain", "--inject"], &["hook", "--inject"]),
    (&["nudge"], &["session", "nudge"]),
    (&["agent", "list"], &["session", "list"]),
    (&["agent", "peek"], &["session", "peek"]),
    (&["agent", "drain"], &["runtime", "drain"]),
];

/// `arguments`, of which the first is the program, as `gc` is to parse them.
pub(crate) fn normalize(mut arguments: Vec<OsString>) -> Vec<OsString> {
    if let Some(program) = arguments.first().filter(|it| Path::new(it).ends_with("bd")) {
        let program = Path::new(program).with_file_name("gc");
        arguments.splice(..1, [program.into(), "bd".into()]);
    }
    let at = first_word(&arguments);
    let is_written = |words: &[&str]| {
        arguments.get(at..at + words.len()).is_some_and(|own| own.iter().eq(words.iter()))
    };
    if let Some((written, meant)) = OLDER.iter().find(|(written, _)| is_written(written)) {
        arguments.splice(at..at + written.len(), meant.iter().map(OsString::from));
    }
    arguments
}

/// The position of the first argument that is neither the program nor a global option.
pub(crate) fn first_word(arguments: &[OsString]) -> usize {
    let mut at = 1;
    while let Some(option) = arguments.get(at).filter(|it| it.as_encoded_bytes().starts_with(b"-"))
    {
        at += if WITH_VALUE.iter().any(|it| option == it) { 2 } else { 1 };
    }
    at
}

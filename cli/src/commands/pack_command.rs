//! `gc BINDING WORD…`, which runs a command of a pack.

use std::{ffi::OsString, os::unix::process::CommandExt};

use clap::Parser;
use gc_adapters::{
    city::io_error,
    config::{self, PackCommand},
    launch,
};
use gc_core::error::{Code, Error};
use serde_json::json;

use crate::{
    Globals,
    context::Context,
    output::{Output, Ran, table},
    spellings,
};

#[derive(Parser)]
struct OnlyGlobals {
    #[command(flatten)]
    globals: Globals,
}

/// Runs the command that `arguments` name, unless no pack of the city has their first word.
pub(crate) fn run(arguments: &[OsString]) -> Option<Ran> {
    let (options, words) = arguments.split_at_checked(spellings::first_word(arguments))?;
    let OnlyGlobals { globals } = OnlyGlobals::try_parse_from(options).ok()?;
    let out = Output::new(globals.json);
    let context = Context::new(&globals, None, out).ok()?;
    let (loaded, mut layers) = config::load_with_layers(context.city.root()).ok()?;
    layers.retain(|layer| words.first().is_some_and(|word| word == layer.handle()));
    let commands = match config::pack_commands(context.city.root(), &layers) {
        Ok(commands) if commands.is_empty() => return None,
        Ok(commands) => commands,
        Err(fault) => return Some(Err(fault.into())),
    };
    let is_named = |command: &&PackCommand| {
        words
            .get(..command.words.len())
            .is_some_and(|own| own.iter().eq(command.words.iter().map(String::as_str)))
    };
    Some(match commands.iter().filter(is_named).max_by_key(|command| command.words.len()) {
        Some(command) => {
            launch::pack_command(&context.city, &loaded.config, command).and_then(|mut it| {
                Err(io_error("run", &command.script, it.args(&words[command.words.len()..]).exec()))
            })
        }
        None => list(&commands, words, out),
    })
}

fn list(commands: &[PackCommand], words: &[OsString], out: Output) -> Ran {
    let line = |command: &PackCommand| format!("gc {}", command.words.join(" "));
    if words.get(1).is_some_and(|word| word != "--help" && word != "-h") {
        let written = words.join(" ".as_ref());
        let hint =
            format!("its commands are {}", Vec::from_iter(commands.iter().map(line)).join(", "));
        let message = format!("the pack has no command `gc {}`", written.display());
        return Err(Error::new(Code::InvalidInput, message, hint));
    }
    let object = |it: &PackCommand| json!({"command": line(it), "description": it.description});
    out.answer(&Vec::from_iter(commands.iter().map(object)), || {
        table(["COMMAND", "DOES"], commands.iter().map(|it| [line(it), it.description.clone()]), "")
    })
}

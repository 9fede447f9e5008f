//! Both ends of a session's [relay](gc_adapters::relay).

use std::{
    env,
    ffi::OsString,
    io::{self, Write},
    path::{Path, PathBuf},
    process::{Command, ExitCode, Stdio},
};

use clap::Parser;
use gc_adapters::{
    city::{CityDir, io_error},
    launch::TAUGHT_COMMANDS,
    relay::{self, Printed},
};
use gc_core::{
    error::{Code, Error},
    runtime::Script,
};

use crate::{
    Cli,
    commands::hook,
    output::{self, Ran},
};

/// Set for a `gc` that a relay runs.
const RELAYED: &str = "GC_RELAYED";
/// The exit status with which that says that it has printed a `work_query`.
const QUERY_STATUS: u8 = 97;

fn own_relay() -> Option<PathBuf> {
    env::var_os(relay::VARIABLE).filter(|dir| !dir.is_empty()).map(PathBuf::from)
}

/// Whether a relay runs these arguments: a taught command, in the session's own city. Another
/// city's config could name any command as its `work_query`.
fn is_allowed(arguments: &[String]) -> bool {
    let line = ["gc"].into_iter().chain(arguments.iter().map(String::as_str));
    let Ok(matches) = <Cli as clap::CommandFactory>::command().try_get_matches_from(line.clone())
    else {
        return false;
    };
    matches.subcommand_name().is_some_and(|name| TAUGHT_COMMANDS.contains(&name))
        && Cli::try_parse_from(line).is_ok_and(|cli| cli.globals.city.is_none())
}

/// Has the relay run this process's command, if there is a relay and it takes that command.
pub(crate) fn pass_on(arguments: &[OsString]) -> Option<Ran> {
    let dir = own_relay()?;
    let arguments = arguments.iter().skip(1).map(|argument| argument.to_str().map(String::from));
    let arguments = arguments.collect::<Option<Vec<_>>>().filter(|it| is_allowed(it))?;
    let printed = match ask(&dir, arguments) {
        Ok(printed) => printed?,
        Err(error) => return Some(Err(error)),
    };
    // The other `gc` has made its text safe for a terminal. A reader that has gone wants no more.
    let _ = io::stdout().write_all(printed.stdout.as_bytes());
    let _ = io::stderr().write_all(printed.stderr.as_bytes());
    Some(Ok(ExitCode::from(printed.status)))
}

/// A `work_query` may run files that the agent can write, so it is run here, inside the sandbox.
fn ask(dir: &Path, mut arguments: Vec<String>) -> Result<Option<Printed>, Error> {
    let ask = |arguments: &[String]| {
        relay::ask(dir, arguments).map_err(|error| io_error("ask the relay in", dir, error))
    };
    let printed = ask(&arguments)?;
    let query = printed.as_ref().filter(|printed| printed.status == QUERY_STATUS);
    let Some(script) = query.and_then(|it| serde_json::from_str(&it.stdout).ok()) else {
        return Ok(printed);
    };
    let city = CityDir::at(Path::new(&env::var_os("GC_CITY").unwrap_or_default()))?;
    arguments.push(format!("--offered={}", hook::query(&city, &script)?));
    ask(&arguments)
}

/// Whether a relay runs this process.
pub(crate) fn is_relayed() -> bool {
    env::var_os(RELAYED).is_some()
}

/// If a relay runs this process, hands `script` back to the `gc` that has asked.
pub(crate) fn hand_back(script: &Script) -> Option<Ran> {
    is_relayed().then_some(())?;
    let text = serde_json::to_string(script).map_err(output::cannot_print);
    Some(text.and_then(|text| output::json(&text)).map(|()| ExitCode::from(QUERY_STATUS)))
}

/// Serves this session's relay until the session ends.
pub(crate) fn serve() -> Ran {
    let (Some(dir), Some(program)) = (own_relay(), env::var_os("GC_BIN")) else {
        let message = "only a session that has a relay can serve one";
        return Err(Error::new(Code::NotInSession, message, "the controller starts it"));
    };
    let run = |arguments: &[String]| {
        let mut command = Command::new(&program);
        command.args(arguments).env_remove(relay::VARIABLE).env(RELAYED, "1").stdin(Stdio::null());
        let mut printed = Printed::default();
        printed.status = 1;
        match is_allowed(arguments).then(|| command.output()) {
            None => {
                printed.stderr = format!("the relay runs only {}\n", TAUGHT_COMMANDS.join(", "))
            }
            Some(Err(error)) => printed.stderr = format!("the relay cannot run gc: {error}\n"),
            Some(Ok(output)) => {
                printed.status =
                    output.status.code().and_then(|it| it.try_into().ok()).unwrap_or(1);
                printed.stdout = String::from_utf8_lossy(&output.stdout).into_owned();
                printed.stderr = String::from_utf8_lossy(&output.stderr).into_owned();
            }
        }
        printed
    };
    relay::serve(&dir, run).map_err(|error| io_error("serve the relay in", &dir, error))?;
    Ok(ExitCode::SUCCESS)
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_taught_commands_in_the_own_city_are_relayed() {
        let is_allowed = |line: &str| super::is_allowed(&shlex::split(line).unwrap());
        for line in ["hook --claim", "--json work close gc-1", "mail send mayor -- --city"] {
            assert!(is_allowed(line), "{line}");
        }
        for line in
            ["", "reload", "relay", "session answer a 1", "hook --city x", "--city=x status"]
        {
            assert!(!is_allowed(line), "{line}");
        }
    }
}

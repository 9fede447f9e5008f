//! Codex's login shell and its sandbox.
//!
//! Its own sandbox modes can write either too little (no commit, no claim) or too much (the city's
//! config, and so what the controller runs). It is given a permission profile instead, which
//! extends the mode that was asked for, and a [relay](crate::relay) for its `gc` commands.

use std::{
    ffi::OsStr,
    fs,
    io::ErrorKind,
    path::{Path, PathBuf},
};

use gc_core::agent::Program;
use toml::{Table, Value};

use super::{
    Env, Fitting, Site, data_dir,
    sandbox::{self, Access, Mode},
    write,
};
use crate::{launch::relay, system::quoted};

const BYPASS_FLAGS: [&str; 2] = ["--dangerously-bypass-approvals-and-sandbox", "--yolo"];
/// A command with one of these has its sandbox from somewhere that is not read here.
const OWN_FLAGS: [&str; 5] = ["-s", "--sandbox", "--full-auto", "-p", "--profile"];
const WRITE_SETTINGS: &str = "sandbox_workspace_write";

pub(super) fn fit(
    site: &Site,
    own_dir: &Path,
    env: &mut Env,
    fitting: &mut Fitting,
) -> Result<(), String> {
    keep_path(own_dir, env)?;
    let written = shlex::split(&site.launch.process.command).unwrap_or_default();
    let is_unconfined = |word: &String| BYPASS_FLAGS.contains(&word.as_str());
    if !written.iter().chain(&fitting.args).any(is_unconfined) {
        let relay_dir = own_dir.join("relay");
        relay::prepare(&relay_dir).map_err(|error| format!("cannot make its relay: {error}"))?;
        env.insert(relay::VARIABLE.into(), relay_dir.clone().into());
        fitting.prelude = "\"$GC_BIN\" relay </dev/null >/dev/null 2>&1 &\n".into();
        confine(site, env, &written, &relay_dir, &mut fitting.args)?;
    }
    // A shared server would run this session's commands with another session's variables.
    let own = ["--no-daemon", "-c", r#"tui.terminal_title=["thread-id"]"#];
    fitting.args.extend(own.map(String::from));
    Ok(())
}

/// Codex runs commands under a login shell, whose profile may set `PATH` anew. Bash reads the file
/// in `BASH_ENV` after that.
fn keep_path(own_dir: &Path, env: &mut Env) -> Result<(), String> {
    let earlier = env.get(OsStr::new("BASH_ENV")).map(|file| quoted(&file.to_string_lossy()));
    let earlier = earlier.map(|file| format!("[ ! -r {file} ] || . {file}\n")).unwrap_or_default();
    let script = format!("{earlier}[ -z \"${{GC_BIN-}}\" ] || PATH=${{GC_BIN%/*}}:$PATH\n");
    env.insert("BASH_ENV".into(), write(own_dir, "path.sh", &script)?.into());
    Ok(())
}

/// Puts a profile in `args` in place of the sandbox that they ask for. Where it is not certain which
/// sandbox is meant there is no profile, since one could be wider than that.
fn confine(
    site: &Site,
    env: &Env,
    written: &[String],
    relay_dir: &Path,
    args: &mut Vec<String>,
) -> Result<(), String> {
    let user_file = data_dir(Program::Codex, env).map(|dir| dir.join("config.toml"));
    let mut settings = user_file.as_deref().map_or_else(|| Ok(Table::new()), read_settings)?;
    let chosen = take_sandbox(args);
    let overrides = overrides(written.iter().chain(&*args));
    let asks_read_only = |(key, value): &(String, Value)| {
        key == "sandbox_mode" && value.as_str() == Some("read-only")
    };
    let mode = overrides.iter().any(asks_read_only).then(|| "read-only".into()).or(chosen);
    overrides.into_iter().for_each(|(key, value)| set(&mut settings, &key, value));

    let is_own_flag = |word: &String| OWN_FLAGS.iter().any(|flag| word.starts_with(flag));
    let has_own_flag = written.iter().any(is_own_flag);
    let projects = site.work_dir.ancestors().map(|dir| dir.join(".codex/config.toml"));
    let mut projects = projects.filter(|file| Some(file) != user_file.as_ref());
    let speaks_of_sandbox = |file: PathBuf| {
        let keys = ["sandbox_mode", "default_permissions", WRITE_SETTINGS];
        read_settings(&file).map_or(true, |it| keys.iter().any(|key| it.contains_key(*key)))
    };
    if has_own_flag || settings.contains_key("profile") || projects.any(speaks_of_sandbox) {
        // Codex refuses the flag a second time.
        let has_flag = written.iter().any(|word| word == "-s" || word.starts_with("--sandbox"));
        let mode = mode.filter(|_| !has_flag);
        args.extend(mode.into_iter().flat_map(|mode| ["--sandbox".into(), mode]));
        return Ok(());
    }
    if let Some(mode) = mode {
        settings.remove("default_permissions");
        settings.insert("sandbox_mode".into(), mode.into());
    }
    args.extend(profile(site, &settings, relay_dir)?);
    Ok(())
}

fn read_settings(file: &Path) -> Result<Table, String> {
    match fs::read_to_string(file) {
        Ok(text) => text.parse().map_err(|error| format!("{} is faulty: {error}", file.display())),
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
            Ok(Table::new())
        }
        Err(error) => Err(format!("cannot read {}: {error}", file.display())),
    }
}

/// Takes `--sandbox` out of `args`, where it would outrank both a profile and a `read-only` setting.
fn take_sandbox(args: &mut Vec<String>) -> Option<String> {
    let at = args.iter().position(|word| word == "--sandbox")?;
    args.drain(at..args.len().min(at + 2)).nth(1)
}

/// The settings that `-c` and `--config` give. As for Codex, a value that is no TOML is a text.
fn overrides<'a>(words: impl Iterator<Item = &'a String>) -> Vec<(String, Value)> {
    let (mut words, mut settings) = (words.map(String::as_str), Vec::new());
    while let Some(word) = words.next() {
        let setting = match word {
            "-c" | "--config" => words.next(),
            _ => ["--config=", "-c=", "-c"].iter().find_map(|flag| word.strip_prefix(flag)),
        };
        if let Some((key, value)) = setting.and_then(|setting| setting.split_once('=')) {
            let value = value.trim().parse().unwrap_or_else(|_| value.trim().into());
            settings.push((key.trim().into(), value));
        }
    }
    settings
}

fn set(settings: &mut Table, key: &str, value: Value) {
    match key.split_once('.') {
        Some((name, rest)) => {
            if let Value::Table(table) = settings.entry(name).or_insert(Table::new().into()) {
                set(table, rest, value);
            }
        }
        None => drop(settings.insert(key.into(), value)),
    }
}

/// The arguments that put a profile in force.
fn profile(site: &Site, settings: &Table, relay_dir: &Path) -> Result<Vec<String>, String> {
    let text = |key: &str| settings.get(key).and_then(Value::as_str);
    let base = match (text("default_permissions"), text("sandbox_mode")) {
        (Some(":danger-full-access"), _) | (None, Some("danger-full-access")) => {
            return Ok(vec!["--sandbox".into(), "danger-full-access".into()]);
        }
        (Some(own), _) => own,
        (None, None | Some("workspace-write")) => ":workspace",
        (None, Some(_)) => ":read-only",
    };
    let mut profile = Table::from_iter([("extends".into(), base.into())]);
    let mut access = Access::new();
    if base == ":workspace" {
        let setting = |key: &str| settings.get(WRITE_SETTINGS)?.get(key);
        let is_on = |key: &str| setting(key).and_then(Value::as_bool) == Some(true);
        let roots = setting("writable_roots").and_then(Value::as_array).into_iter().flatten();
        access.extend(roots.filter_map(Value::as_str).map(|root| (root.into(), Mode::Write)));
        access.extend(is_on("exclude_slash_tmp").then(|| (":slash_tmp".into(), Mode::Read)));
        access.extend(is_on("exclude_tmpdir_env_var").then(|| (":tmpdir".into(), Mode::Read)));
        let network = Table::from_iter([("enabled".into(), is_on("network_access").into())]);
        profile.insert("network".into(), network.into());
        sandbox::open_workplace(site, &mut access)?;
    }
    sandbox::protect_config(site, &mut access);
    access.insert(relay_dir.into(), Mode::Write);
    let entries = access.into_iter().map(|(path, mode)| {
        (path.display().to_string(), if mode == Mode::Write { "write" } else { "read" }.into())
    });
    profile.insert("filesystem".into(), Table::from_iter(entries).into());
    let profile = format!("permissions.gc={}", Value::from(profile));
    Ok(["-c", r#"default_permissions="gc""#, "-c", &profile].map(String::from).into())
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_setting_is_found_in_each_way_that_it_can_be_given() {
        for line in [
            "-c sandbox_mode=read-only",
            r#"--config 'sandbox_mode = "read-only"'"#,
            "--config=sandbox_mode=read-only",
            "-m o3 -csandbox_mode=read-only x=y",
        ] {
            let found = super::overrides(shlex::split(line).unwrap().iter());
            assert_eq!(found, [("sandbox_mode".into(), "read-only".into())], "{line}");
        }
    }
}

//! The programs that a config needs, and that are not installed.

use std::{collections::BTreeMap, env, ffi::OsString, os::unix::fs::PermissionsExt, path::Path};

use gc_core::{
    agent::Program,
    attention::Entry,
    config::{Config, Process, RuntimeKind},
};

/// An entry for each program that `config` would run on this machine, and that is not on `PATH`.
pub fn missing_programs(config: &Config) -> Vec<Entry> {
    let runtime = config.settings().runtime;
    let mut needed = BTreeMap::new();
    if runtime == RuntimeKind::Tmux {
        let remedy = "install tmux 3.2 or later, or set `session.provider = \"subprocess\"`";
        needed.insert("tmux".to_owned(), ("the runtime".to_owned(), remedy.to_owned()));
    }
    for template in config.templates().filter(|_| runtime != RuntimeKind::K8s) {
        if let Some(program) = program_of(&template.process) {
            let remedy = remedy(&template.process);
            let provider = template.process.providers.first().map_or("", String::as_str);
            needed.entry(program).or_insert_with(|| (format!("the provider {provider}"), remedy));
        }
    }
    let path = env::var_os("PATH").unwrap_or_default();
    needed.retain(|program, _| !is_on(&path, program));
    needed.into_iter().map(|(it, (by, remedy))| Entry::missing_program(&it, &by, remedy)).collect()
}

/// The program of a provider, where it is plain what that is and where it is looked for.
fn program_of(process: &Process) -> Option<String> {
    let is_known = !process.providers.is_empty() && !process.env.contains_key("PATH");
    let word = process.command.split_whitespace().next().filter(|_| is_known)?;
    let is_plain = word.chars().all(|letter| letter.is_alphanumeric() || "-_".contains(letter));
    (is_plain && !["cd", "exec"].contains(&word)).then(|| word.into())
}

fn remedy(process: &Process) -> String {
    let package = match Program::of(process) {
        Some(Program::Claude) => "@anthropic-ai/claude-code",
        Some(Program::Codex) => "@openai/codex",
        Some(Program::Gemini) => "@google/gemini-cli",
        Some(Program::OpenCode) => "opencode-ai",
        _ => return "install it, or give its path as the provider's `command`".into(),
    };
    format!("npm install -g {package}")
}

fn is_on(path: &OsString, program: &str) -> bool {
    let runs = |file: &Path| {
        file.metadata().is_ok_and(|it| it.is_file() && it.permissions().mode() & 0o111 != 0)
    };
    env::split_paths(path).any(|dir| runs(&dir.join(program)))
}

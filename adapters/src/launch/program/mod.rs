//! What each known program is launched with, beyond what its config says, so that it works
//! unattended in its safe mode. None of it is part of a fingerprint, so none of it is drift.

mod codex;
mod sandbox;

use std::{
    ffi::OsStr,
    fs,
    path::{Path, PathBuf},
};

use gc_core::{agent::Program, config::RuntimeKind};

use super::{Env, declared_env, site::Site};

/// The commands that the prompts of `gc init` teach. An agent runs them without being asked.
pub const TAUGHT_COMMANDS: [&str; 12] = [
    "hook", "work", "mail", "sling", "status", "prime", "runtime", "bd", "handoff", "formula",
    "workflow", "convoy",
];

/// What can make a program draw without colours, or take its terminal for a log.
const PLAIN_OUTPUT: [&str; 3] = ["CI", "NO_COLOR", "FORCE_COLOR"];

/// How those commands begin in a session of `site`.
fn taught(site: &Site) -> Vec<String> {
    let bd = site.conventions().filter(|it| it.provides_bd()).map(|_| "bd".into());
    TAUGHT_COMMANDS.iter().map(|command| format!("gc {command}")).chain(bd).collect()
}

/// The parts of a command line that depend on its program.
#[derive(Debug, Default)]
pub(super) struct Fitting {
    /// Shell commands that come first, each on a line of its own.
    pub(super) prelude: String,
    /// The arguments of the chosen options, and then the program's own.
    pub(super) args: Vec<String>,
    /// The arguments that take a conversation up again, if the config does not say how.
    pub(super) resume: Vec<String>,
}

/// Fits a launch to its program. Files that this needs go into `own_dir`, and variables into `env`.
pub(super) fn fit(site: &Site, own_dir: &Path, env: &mut Env) -> Result<Fitting, String> {
    let launch = site.launch;
    let args = launch.process.choices(&launch.options).flat_map(|choice| &choice.args);
    let mut fitting = Fitting { args: args.cloned().collect(), ..Fitting::default() };
    let program = Program::of(&launch.process);
    // Only colour tells a hint at its prompt from a person's draft. The controller's own values say
    // nothing of this terminal, so they count only if the config sets them.
    if program.is_some() && launch.runtime == RuntimeKind::Tmux {
        for name in PLAIN_OUTPUT {
            if declared_env(launch).all(|(declared, _)| declared != name) {
                env.remove(OsStr::new(name));
            }
        }
    }
    match program {
        Some(Program::Claude) => {
            let tools =
                Vec::from_iter(taught(site).iter().map(|command| format!("Bash({command}:*)")));
            fitting.args.push(format!("--allowedTools={}", tools.join(",")));
        }
        Some(Program::Codex) => {
            fitting.resume = vec!["resume".into(), site.key.clone()];
            if site.is_here() {
                codex::fit(site, own_dir, env, &mut fitting)?;
            }
        }
        Some(Program::Gemini) => fit_gemini(site, own_dir, env, &mut fitting)?,
        Some(Program::OpenCode) => fitting.resume = vec!["--session".into(), site.key.clone()],
        _ => {}
    }
    Ok(fitting)
}

fn fit_gemini(
    site: &Site,
    own_dir: &Path,
    env: &mut Env,
    fitting: &mut Fitting,
) -> Result<(), String> {
    // Its dialog would do the same, and then exit so as to start anew.
    if !site.is_abroad() {
        env.entry("GEMINI_CLI_TRUST_WORKSPACE".into()).or_insert_with(|| "true".into());
    }
    if !site.is_here() {
        return Ok(());
    }
    let commands =
        Vec::from_iter(taught(site).iter().map(|command| format!("\"{command}\""))).join(", ");
    let policy = format!(
        "[[rule]]\ntoolName = \"run_shell_command\"\ncommandPrefix = [{commands}]\n\
         decision = \"allow\"\npriority = 1\n"
    );
    let ours = write(own_dir, "policy.toml", &policy)?;
    // Naming a policy hides the user's own, unless those are named too.
    let users = data_dir(Program::Gemini, env).map(|dir| dir.join("policies"));
    for path in [ours].into_iter().chain(users.filter(|dir| dir.is_dir())) {
        fitting.args.push(format!("--policy={}", path.display()));
    }
    Ok(())
}

/// Where `program` keeps its settings and transcripts, if it runs with these variables.
pub(super) fn data_dir(program: Program, env: &Env) -> Option<PathBuf> {
    let path =
        |name: &str| env.get(OsStr::new(name)).filter(|it| !it.is_empty()).map(PathBuf::from);
    let in_home = |name: &str| Some(path("HOME")?.join(name));
    match program {
        Program::Claude => path("CLAUDE_CONFIG_DIR").or_else(|| in_home(".claude")),
        Program::Codex => path("CODEX_HOME").or_else(|| in_home(".codex")),
        Program::Gemini => Some(path("GEMINI_CLI_HOME").or(path("HOME"))?.join(".gemini")),
        Program::OpenCode => {
            Some(path("XDG_DATA_HOME").or_else(|| in_home(".local/share"))?.join("opencode"))
        }
        _ => None,
    }
}

fn write(dir: &Path, name: &str, text: &str) -> Result<PathBuf, String> {
    let path = dir.join(name);
    let written = fs::create_dir_all(dir).and_then(|()| fs::write(&path, text));
    written.map_err(|error| format!("cannot write {}: {error}", path.display()))?;
    Ok(path)
}

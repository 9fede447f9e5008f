//! Applies inheritance to the composed declarations, and has `gc-core` validate the result.

mod conventions;
pub(crate) mod orders;
mod oversight;
pub(crate) mod presets;
pub(crate) mod process;

use gc_core::config::{
    Agent, CitySpec, Config, NamedSession, Process, Rig, RuntimeKind, Subject, WORKTREE_VARIABLE,
};

use self::process::Launchers;
use super::{
    compose::identity::{agent_identity, identity, rig_at},
    read::{
        city::{City, RigDecl},
        declaration::{AgentDecl, Cap, Checkout, Declarations, NamedDecl, Namepool},
        pack::namepool_entries,
    },
    text::{diagnostic::Diagnostic, files::Files, table::Remarks},
};

/// The name of a city that sets none and has no directory to be named after.
const DEFAULT_NAME: &str = "city";

/// Whether the config is going to start processes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Commands {
    Required,
    Optional,
}

pub(crate) fn resolve(
    city: &City,
    declared: &Declarations,
    files: &mut Files,
    remarks: &Remarks,
    commands: Commands,
) -> Result<Config, Diagnostic> {
    let workspace = &city.workspace;
    let launchers = Launchers { workspace, providers: &declared.providers, remarks };
    let agents = &declared.agents;
    let providers = declared.providers.keys().chain(&workspace.provider);
    let spec = CitySpec {
        name: workspace.name.as_deref().unwrap_or(DEFAULT_NAME).into(),
        suspended: workspace.suspended,
        max_active_sessions: workspace.cap.and_then(Cap::limit),
        settings: city.settings.clone(),
        rigs: city.rigs.iter().map(rig).collect(),
        agents: agents
            .iter()
            .map(|decl| agent(city, &launchers, decl, files))
            .collect::<Result<_, _>>()?,
        named_sessions: declared
            .named_sessions
            .iter()
            .map(|decl| named_session(city, decl))
            .collect(),
        providers: providers
            .map(|name| {
                let process = launchers.of_provider(name)?;
                // It becomes an agent of the city, and of each rig.
                files.spend(
                    stored_bytes(&process) * (city.rigs.len() + 1),
                    launchers.place_of(name),
                )?;
                Ok((name.clone(), process))
            })
            .collect::<Result<_, _>>()?,
    };
    let commandless =
        spec.agents.iter().zip(agents).find(|(agent, _)| agent.process.command.is_empty());
    let commandless = commandless.map(|(agent, decl)| {
        decl.origin.of("name").report(
            format!("agent `{}` has no command to run", agent.id),
            "set `start_command` or `provider`, on the agent or under [workspace]",
        )
    });

    let config = Config::validate(spec).map_err(|error| {
        let origin = match &error.subject {
            Subject::Settings => Some(&city.settings_origin),
            Subject::Rig(position) => city.rigs.get(*position).map(|rig| &rig.origin),
            Subject::Agent(position) => agents.get(*position).map(|agent| &agent.origin),
            Subject::NamedSession(position) => {
                declared.named_sessions.get(*position).map(|named| &named.origin)
            }
            Subject::Provider(name) => {
                return launchers.place_of(name).report(&error.message, &error.hint);
            }
        };
        // Implicit agents come after the declared ones, and have no table of their own.
        origin.unwrap_or(&workspace.origin).of(error.key).report(&error.message, &error.hint)
    })?;
    let oversight = oversight::resolve(city, agents, &config)?;
    let config = config.with_screen_rules(launchers.screen_rules()?).with_oversight(oversight);
    let config = config.with_conventions(conventions::resolve(city, declared, files, remarks));
    commandless.filter(|_| commands == Commands::Required).map_or(Ok(config), Err)
}

fn rig(decl: &RigDecl) -> Rig {
    Rig {
        name: decl.name.as_str().into(),
        path: decl.path.clone(),
        suspended: decl.suspended,
        max_active_sessions: decl.cap.and_then(Cap::limit),
    }
}

fn agent(
    city: &City,
    launchers: &Launchers<'_>,
    decl: &AgentDecl,
    files: &mut Files,
) -> Result<Agent, Diagnostic> {
    let dir = decl.dir.as_deref();
    let rig = dir.and_then(|dir| rig_at(city, dir));
    let mut process = launchers.of_agent(decl, rig)?;
    if rig.is_none() {
        process.work_dir = process.work_dir.or_else(|| decl.dir.clone());
    }
    if decl.checkout == Checkout::Worktree {
        check_worktree(city, decl, rig)?;
        process.env.insert(WORKTREE_VARIABLE.0.into(), WORKTREE_VARIABLE.1.into());
    }
    files.spend(stored_bytes(&process), &decl.origin.place)?;
    let default = Agent::new(agent_identity(city, decl).into(), process);
    let wake_mode = decl.wake_mode.unwrap_or(default.wake_mode);
    let sleep = decl
        .sleep_after_idle
        .or_else(|| rig?.session_sleep.for_class(decl.attach, wake_mode))
        .or_else(|| city.session_sleep.for_class(decl.attach, wake_mode));
    let cap = decl.cap.or_else(|| rig?.cap).or(city.workspace.cap);
    Ok(Agent {
        suspended: decl.suspended,
        max_active_sessions: cap.and_then(Cap::limit),
        min_active_sessions: decl.min_active_sessions,
        scale_check: decl.scale_check.clone(),
        work_query: decl.work_query.clone(),
        nudge: decl.nudge.clone(),
        namepool: namepool(decl, files)?,
        depends_on: decl.depends_on.iter().map(|id| id.as_str().into()).collect(),
        wake_mode,
        sleep_after_idle: sleep.unwrap_or(default.sleep_after_idle),
        idle_timeout: decl.idle_timeout,
        drain_timeout: decl.drain_timeout.unwrap_or(default.drain_timeout),
        ..default
    })
}

fn check_worktree(city: &City, decl: &AgentDecl, rig: Option<&RigDecl>) -> Result<(), Diagnostic> {
    let (fault, hint) = if city.settings.runtime == RuntimeKind::K8s {
        (
            "it runs in pods, which cannot reach one on this machine",
            "clone the repository in its `pre_start`",
        )
    } else if rig.is_none() {
        ("it belongs to no rig", "set `dir` to the name of a rig")
    } else if decl.work_dir.is_some() {
        ("it has a `work_dir`", "remove that")
    } else {
        return Ok(());
    };
    let message = format!("agent `{}` cannot have a worktree: {fault}", decl.name);
    Err(decl
        .origin
        .of("checkout")
        .report(message, format!("{hint}, or set `checkout = \"shared\"`")))
}

fn stored_bytes(process: &Process) -> usize {
    serde_json::to_vec(process).map_or(0, |json| json.len())
}

fn namepool(decl: &AgentDecl, files: &mut Files) -> Result<Vec<String>, Diagnostic> {
    match &decl.namepool {
        None => Ok(Vec::new()),
        Some(Namepool::Names(names)) => Ok(names.clone()),
        Some(Namepool::File(path)) => {
            files.read(path)?.as_ref().map(namepool_entries).ok_or_else(|| {
                decl.origin.of("namepool").report(
                    format!("the namepool file {} is missing", path.display()),
                    "give its path from the city's directory, or list the names: [\"ada\", \"bo\"]",
                )
            })
        }
    }
}

fn named_session(city: &City, decl: &NamedDecl) -> NamedSession {
    let dir = decl.dir.as_deref();
    NamedSession {
        id: identity(city, dir, &decl.name).into(),
        template: identity(city, dir, &decl.template).into(),
        mode: decl.mode,
        default_satisfier: decl.default_satisfier,
    }
}

//! Applies inheritance to the composed declarations, and has `gc-core` validate the result.

use std::path::{Component, Path};

use gc_core::{
    config::{Agent, CitySpec, Config, NamedSession, Process, Rig, Subject},
    names::qualify,
};

use super::{
    DEFAULT_NAME,
    city::{City, RigDecl},
    declaration::{AgentDecl, Cap, Declarations, NamedDecl, Namepool},
    diagnostic::Diagnostic,
    files::Files,
    pack::namepool_entries,
    process::Launchers,
    table::Remarks,
};

/// Whether the config is going to start processes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Commands {
    Required,
    Optional,
}

pub(super) fn resolve(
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
    commandless.filter(|_| commands == Commands::Required).map_or(Ok(config), Err)
}

/// The rig that `dir` names, by its name or else by its path.
pub(super) fn rig_at<'a>(city: &'a City, dir: &str) -> Option<&'a RigDecl> {
    let parts = |path| Path::new(path).components().filter(|part| *part != Component::CurDir);
    let by_name = city.rig_positions.get(dir.trim_end_matches('/')).map(|at| &city.rigs[*at]);
    by_name.or_else(|| city.rigs.iter().find(|rig| parts(rig.path.as_str()).eq(parts(dir))))
}

pub(super) fn identity(city: &City, dir: Option<&str>, name: &str) -> String {
    let prefix =
        dir.map(|dir| rig_at(city, dir).map_or(dir.trim_end_matches('/'), |rig| &rig.name));
    qualify(prefix, name)
}

pub(super) fn agent_identity(city: &City, agent: &AgentDecl) -> String {
    identity(city, agent.dir.as_deref(), &agent.bound_name())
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

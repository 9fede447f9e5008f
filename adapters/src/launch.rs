//! The directory and environment in which sessions and a config's scripts run.

use std::{
    collections::BTreeMap,
    env,
    ffi::OsString,
    fs,
    os::unix::fs::symlink,
    path::{Path, PathBuf},
    sync::atomic::AtomicBool,
    time::Duration,
};

use gc_core::{
    command::Caller,
    error::Error,
    names::base_name,
    runtime::{Launch, Script, Tag},
};

use crate::{
    city::{CityDir, io_error},
    runtime::Spawn,
    shell::{self, Job},
    variables,
};

type Env = BTreeMap<OsString, OsString>;

const SESSION_ID: &str = "GC_SESSION_ID";
const INSTANCE_TOKEN: &str = "GC_INSTANCE_TOKEN";
const RUNTIME_EPOCH: &str = "GC_RUNTIME_EPOCH";
/// Equals the runtime's epoch if the conversation is new.
const CONTINUATION_EPOCH: &str = "GC_CONTINUATION_EPOCH";
/// What describes the session or terminal that a controller was started from, and no other.
const NOT_INHERITED: [&str; 16] = [
    RUNTIME_EPOCH,
    CONTINUATION_EPOCH,
    SESSION_ID,
    INSTANCE_TOKEN,
    "GC_SESSION_NAME",
    "GC_SESSION_ORIGIN",
    "GC_ALIAS",
    "GC_AGENT",
    "GC_TEMPLATE",
    "GC_RIG",
    "GC_RIG_ROOT",
    "GC_DIR",
    "TMUX",
    "TMUX_PANE",
    "CLAUDECODE",
    "CLAUDE_CODE_ENTRYPOINT",
];

/// The session of the store `store_id` that this process runs in, if it runs in one.
pub fn calling_session(store_id: &str) -> Option<Caller> {
    match env::var(INSTANCE_TOKEN).ok().filter(|token| !token.is_empty()) {
        Some(token) => {
            let (bead, epoch) =
                token.strip_prefix(store_id)?.strip_prefix(':')?.rsplit_once(':')?;
            Some(Caller { bead: bead.into(), epoch: Some(epoch.parse().ok()?) })
        }
        None => env::var(SESSION_ID)
            .ok()
            .filter(|id| !id.is_empty())
            .map(|id| Caller { bead: id.into(), epoch: None }),
    }
}

/// Runs a `work_query` in this process's own environment, and returns what it printed.
pub fn run_query(city: &CityDir, script: &Script) -> Result<String, String> {
    run(city, script, &env::vars_os().collect(), &AtomicBool::new(false))
}

fn run(city: &CityDir, script: &Script, env: &Env, cancel: &AtomicBool) -> Result<String, String> {
    let dir = city.home_of(script.rig.as_ref());
    shell::run(&Job { command: &script.command, dir: &dir, env, limit: script.limit, cancel })
        .map_err(|error| error.to_string())
}

/// A start that is ready to be made, with the commands that go before and after it.
pub(crate) struct Prepared {
    pub(crate) pre_start: Vec<String>,
    pub(crate) spawn: Spawn,
    pub(crate) session_setup: Vec<String>,
    pub(crate) session_live: Vec<String>,
    limit: Duration,
}

impl Prepared {
    /// Runs one of those commands in the session's directory and environment.
    pub(crate) fn run(&self, key: &str, command: &str, cancel: &AtomicBool) -> Result<(), String> {
        let Spawn { work_dir, env, .. } = &self.spawn;
        let job = Job { command, dir: work_dir, env, limit: self.limit, cancel };
        shell::run(&job).map(drop).map_err(|error| format!("{key} `{command}`: {error}"))
    }
}

/// Prepares what one controller starts.
pub(crate) struct Launcher {
    city: CityDir,
    city_name: String,
    store_id: String,
    /// Holds only a link named `gc`, so that putting it first on `PATH` hides nothing else.
    bin_dir: PathBuf,
    inherited: Env,
}

impl Launcher {
    pub(crate) fn new(city: &CityDir, city_name: &str, store_id: &str) -> Result<Self, Error> {
        let bin_dir = city.state_dir().join("bin");
        link_this_program(&bin_dir).map_err(|error| io_error("link `gc` into", &bin_dir, error))?;
        let mut inherited: Env = env::vars_os()
            .filter(|(name, _)| !NOT_INHERITED.iter().any(|stale| name == stale))
            .collect();
        inherited.insert("GC_CITY".into(), city.root().into());
        Ok(Self {
            city: city.clone(),
            city_name: city_name.into(),
            store_id: store_id.into(),
            bin_dir,
            inherited,
        })
    }

    pub(crate) fn check(&self, script: &Script, cancel: &AtomicBool) -> Result<String, String> {
        let mut env = self.inherited.clone();
        self.put_gc_on_path(&mut env)?;
        env.insert("GC_TEMPLATE".into(), script.template.as_str().into());
        run(&self.city, script, &env, cancel)
    }

    /// Makes the work directory, and fills in the variables and the environment.
    pub(crate) fn prepare(&self, launch: &Launch) -> Result<Prepared, String> {
        let (root, home) = (self.city.root(), self.city.home_of(launch.rig.as_ref()));
        let agent = launch.alias.as_ref().map_or(launch.name.as_str(), |alias| alias.as_str());
        let rig_root = launch.rig.as_ref().map(|_| home.to_string_lossy()).unwrap_or_default();
        let city_root = root.to_string_lossy();
        let config_dir = root.join(&launch.process.config_dir).components().collect::<PathBuf>();
        let config_dir = config_dir.to_string_lossy();
        let mut values = vec![
            ("ConfigDir", &*config_dir),
            ("Agent", agent),
            ("AgentBase", base_name(agent)),
            ("Rig", launch.rig.as_ref().map_or("", |rig| rig.name.as_str())),
            ("RigRoot", &rig_root),
            ("CityRoot", &city_root),
            ("CityName", &self.city_name),
            ("Session", launch.name.as_str()),
        ];
        let work_dir = match &launch.process.work_dir {
            None if home.is_dir() => home.clone(),
            None => return Err(format!("its directory {} does not exist", home.display())),
            Some(declared) => {
                let dir = root.join(variables::in_path(declared, &values));
                fs::create_dir_all(&dir).map_err(|error| {
                    format!("cannot create its work_dir {}: {error}", dir.display())
                })?;
                dir
            }
        };
        let work_dir_text = work_dir.to_string_lossy().into_owned();
        values.push(("WorkDir", &work_dir_text));
        let env = self.session_env(launch, &home, &work_dir)?;
        let expand = |written: &String| variables::in_command(written, &values);
        let command = expand(&launch.process.command);
        Ok(Prepared {
            pre_start: launch.process.pre_start.iter().map(expand).collect(),
            session_setup: launch.process.session_setup.iter().map(expand).collect(),
            session_live: launch.process.session_live.iter().map(expand).collect(),
            limit: launch.setup_timeout,
            spawn: Spawn {
                tag: launch.tag.clone(),
                name: launch.name.clone(),
                command,
                work_dir,
                env,
            },
        })
    }

    /// Later wins: the controller's environment, the config's, then the session's own identity.
    fn session_env(&self, launch: &Launch, home: &Path, work_dir: &Path) -> Result<Env, String> {
        let mut env = self.inherited.clone();
        let mut set = |name: &str, value: OsString| {
            if value.is_empty() {
                env.remove(&OsString::from(name))
            } else {
                env.insert(name.into(), value)
            };
        };
        for (name, value) in &launch.process.env {
            set(name, self.expand_env(value).into());
        }
        launch.identity_env().into_iter().for_each(|(name, value)| set(name, value.into()));
        let Tag { bead, epoch } = &launch.tag;
        set(INSTANCE_TOKEN, format!("{}:{bead}:{epoch}", self.store_id).into());
        set(CONTINUATION_EPOCH, launch.conversation.to_string().into());
        set(RUNTIME_EPOCH, epoch.to_string().into());
        set("GC_CITY", self.city.root().into());
        set("GC_DIR", work_dir.into());
        set("PWD", work_dir.into());
        if let Some(rig) = &launch.rig {
            set("GC_RIG", rig.name.as_str().into());
            set("GC_RIG_ROOT", home.into());
        }
        self.put_gc_on_path(&mut env)?;
        Ok(env)
    }

    /// An unset variable is empty, unless `${NAME:-default}` says otherwise.
    fn expand_env(&self, text: &str) -> String {
        let lookup = |name: &str| match self.inherited.get(&OsString::from(name)) {
            Some(value) => Some(value.to_string_lossy()),
            None => (!text.contains(&format!("${{{name}:-"))).then(Default::default),
        };
        shellexpand::env_with_context_no_errors(text, lookup).into_owned()
    }

    fn put_gc_on_path(&self, env: &mut Env) -> Result<(), String> {
        let path = env.entry("PATH".into()).or_insert_with(|| "/usr/bin:/bin".into());
        let dirs = [self.bin_dir.clone()].into_iter().chain(env::split_paths(path));
        *path = env::join_paths(dirs)
            .map_err(|_| "the city's path holds a `:`, which PATH cannot; move the city")?;
        Ok(())
    }
}

/// Running sessions use the link, so it is replaced in one step.
fn link_this_program(bin_dir: &Path) -> std::io::Result<()> {
    fs::create_dir_all(bin_dir)?;
    let draft = bin_dir.join(format!("gc.{}", std::process::id()));
    symlink(env::current_exe()?, &draft)?;
    fs::rename(draft, bin_dir.join("gc"))
}

//! What sessions and a config's scripts are run with: directory, environment, command and prompt.

mod command_line;
mod meter;
mod overlay;
mod prompt;
mod site;
mod template;
mod variables;

use std::{
    collections::BTreeMap,
    env,
    ffi::{OsStr, OsString},
    fs,
    os::unix::fs::symlink,
    path::{Path, PathBuf},
    sync::atomic::AtomicBool,
};

use gc_core::{
    command::Caller,
    config::{LiveCommand, PromptDelivery},
    error::Error,
    runtime::{Launch, Script, Tag},
};

pub(crate) use self::command_line::quoted;
pub use self::prompt::{Rendered, render_prompt};
use self::{
    command_line::{command_line, resumption},
    site::Site,
    variables::in_command,
};
use crate::{
    city::{CityDir, io_error},
    runtime::{PodOrder, Spawn},
    shell::{self, Job},
};

type Env = BTreeMap<OsString, OsString>;

const SESSION_ID: &str = "GC_SESSION_ID";
const INSTANCE_TOKEN: &str = "GC_INSTANCE_TOKEN";
const RUNTIME_EPOCH: &str = "GC_RUNTIME_EPOCH";
/// Equals the runtime's epoch if the conversation is new.
const CONTINUATION_EPOCH: &str = "GC_CONTINUATION_EPOCH";
/// What describes the session or terminal that a controller was started from, and no other.
const NOT_INHERITED: [&str; 19] = [
    "GC_PROVIDER",
    "GC_SESSION",
    "GC_SESSION_KEY",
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

/// One session's directory and environment, in which its commands run.
pub(crate) struct Prepared<'a> {
    site: Site<'a>,
    pub(crate) env: Env,
}

/// What a session starts with.
pub(crate) struct Opening {
    pub(crate) spawn: Spawn,
    /// What to type in once it is ready.
    pub(crate) message: Option<String>,
    /// What is wrong with its prompt.
    pub(crate) troubles: Vec<String>,
}

impl Prepared<'_> {
    /// Does what comes before the runtime. `pre_start` is first, since it may make the checkout
    /// that overlays go into and that the prompt asks about.
    pub(crate) fn open(&self, cancel: &AtomicBool) -> Result<Opening, String> {
        let Site { launch, root, work_dir, .. } = &self.site;
        let process = &launch.process;
        let variables = self.site.variables(&process.config_dir);
        let (mut prelude, mut env) = (String::new(), self.env.clone());
        if self.site.is_here() {
            for command in &process.pre_start {
                self.run("pre_start", command, &process.config_dir, cancel)?;
            }
            for dir in &process.overlays {
                overlay::apply(&root.join(dir), &process.providers, work_dir)?;
            }
        } else {
            prelude = self.leave_variables_to_the_pod(&mut env);
            let step = |command: &String| {
                format!("sh -c {} </dev/null || exit\n", quoted(&in_command(command, &variables)))
            };
            prelude.extend(process.pre_start.iter().map(step));
        }
        let delivery = &process.prompt.delivery;
        let Rendered { text, troubles } = match (resumption(launch), delivery) {
            (Some(_), _) | (None, PromptDelivery::Withheld) => Rendered::default(),
            (None, _) => prompt::render(&self.site),
        };
        let prompt = text.map(|text| format!("{}\n\n{text}", self.heading()));
        let spawn = Spawn {
            tag: launch.tag.clone(),
            name: launch.name.clone(),
            command: prelude + &command_line(launch, &variables, prompt.as_deref()),
            work_dir: work_dir.clone(),
            env,
            pod: launch.pods.clone().map(|pods| PodOrder {
                pods,
                city_name: launch.city_name.clone(),
                // The rest of the lease is for what follows.
                patience: launch.startup_timeout / 4 * 3,
            }),
        };
        let typed = prompt.filter(|_| *delivery == PromptDelivery::Typed);
        let message = typed.into_iter().chain(launch.nudge.clone());
        let message =
            message.reduce(|prompt, nudge| format!("{}\n\n---\n\n{nudge}", prompt.trim_end()));
        Ok(Opening { spawn, message, troubles })
    }

    /// Takes the declared values that refer to variables out of `env`, and returns the commands that
    /// set them. They then see the pod's Secret and `PATH`, and put nothing secret into its spec.
    fn leave_variables_to_the_pod(&self, env: &mut Env) -> String {
        let mut exports = String::new();
        for (name, value) in declared_env(self.site.launch).filter(|(_, value)| value.contains('$'))
        {
            if env.get(OsStr::new(name)).is_some_and(|set| set == value.as_str()) {
                env.remove(OsStr::new(name));
                let escapes = [
                    ("\\", "\\\\"),
                    ("\"", "\\\""),
                    ("`", "\\`"),
                    ("$$", "\0"),
                    ("$(", "\\$("),
                    ("\0", "\\$"),
                ];
                let value =
                    escapes.iter().fold(value.clone(), |text, (from, to)| text.replace(from, to));
                exports += &format!("export {}=\"{value}\"\n", quoted(name));
            }
        }
        exports
    }

    /// The line by which a provider's list of conversations tells them apart.
    fn heading(&self) -> String {
        let agent = self.site.variable("Agent").unwrap_or_default();
        let now = jiff::Timestamp::now().strftime("%Y-%m-%dT%H:%M:%SZ");
        format!("[{}] {agent} • {now}", self.site.launch.city_name)
    }

    /// Runs the setup commands and script, and returns the failures.
    pub(crate) fn set_up(&self, cancel: &AtomicBool) -> Vec<String> {
        let process = &self.site.launch.process;
        let script = process.setup_script.as_ref().map(|path| self.site.root.join(path));
        let script = script.map(|path| quoted(&path.to_string_lossy()));
        let commands = process.session_setup.iter().chain(&script).filter(|_| self.site.is_here());
        let run =
            |command: &String| self.run("session_setup", command, &process.config_dir, cancel);
        commands.map(run).filter_map(Result::err).collect()
    }

    /// Runs the `session_live` commands, and returns the failures.
    pub(crate) fn refresh(&self, cancel: &AtomicBool) -> Vec<String> {
        let commands = self.site.launch.process.session_live.iter().filter(|_| self.site.is_here());
        let run =
            |live: &LiveCommand| self.run("session_live", &live.command, &live.config_dir, cancel);
        commands.map(run).filter_map(Result::err).collect()
    }

    fn run(
        &self,
        key: &str,
        written: &str,
        config_dir: &str,
        cancel: &AtomicBool,
    ) -> Result<(), String> {
        let Site { launch, work_dir, .. } = &self.site;
        let command = &in_command(written, &self.site.variables(config_dir));
        let mut env = self.env.clone();
        env.insert("GC_SESSION".into(), launch.name.as_str().into());
        let job = Job { command, dir: work_dir, env: &env, limit: launch.setup_timeout, cancel };
        shell::run(&job).map(drop).map_err(|error| format!("{key} `{written}`: {error}"))
    }
}

/// Prepares what one controller starts.
pub(crate) struct Launcher {
    city: CityDir,
    store_id: String,
    /// Holds only a link named `gc`, so that putting it first on `PATH` hides nothing else.
    bin_dir: PathBuf,
    inherited: Env,
}

impl Launcher {
    pub(crate) fn new(city: &CityDir, store_id: &str) -> Result<Self, Error> {
        let bin_dir = city.state_dir().join("bin");
        link_this_program(&bin_dir).map_err(|error| io_error("link `gc` into", &bin_dir, error))?;
        let mut inherited: Env = env::vars_os()
            .filter(|(name, _)| !NOT_INHERITED.iter().any(|stale| name == stale))
            .collect();
        inherited.insert("GC_CITY".into(), city.root().into());
        Ok(Self { city: city.clone(), store_id: store_id.into(), bin_dir, inherited })
    }

    pub(crate) fn check(&self, script: &Script, cancel: &AtomicBool) -> Result<String, String> {
        let mut env = self.inherited.clone();
        self.put_gc_on_path(&mut env)?;
        env.insert("GC_TEMPLATE".into(), script.template.as_str().into());
        run(&self.city, script, &env, cancel)
    }

    /// Makes the work directory, and fills in the environment.
    pub(crate) fn prepare<'a>(&'a self, launch: &'a Launch) -> Result<Prepared<'a>, String> {
        let site = Site::of(&self.city, launch)?;
        let dir = site.work_dir.display();
        if site.is_here() && launch.process.work_dir.is_some() {
            fs::create_dir_all(&site.work_dir)
                .map_err(|error| format!("cannot create its work_dir {dir}: {error}"))?;
        } else if site.is_here() && !site.work_dir.is_dir() {
            return Err(format!("its directory {dir} does not exist"));
        }
        Ok(Prepared { env: self.session_env(&site)?, site })
    }

    /// Later wins: the controller's environment, the config's, then the session's own identity.
    fn session_env(&self, site: &Site) -> Result<Env, String> {
        let Site { launch, home, work_dir, .. } = site;
        // A pod has its image's environment, and whoever can list pods can read what is added.
        let mut env = if site.is_here() { self.inherited.clone() } else { Env::new() };
        let mut set = |name: &str, value: OsString| {
            if value.is_empty() {
                env.remove(&OsString::from(name))
            } else {
                env.insert(name.into(), value)
            };
        };
        let process = &launch.process;
        for (name, value) in declared_env(launch) {
            set(name, if site.is_here() { self.expand_env(value).into() } else { value.into() });
        }
        launch.identity_env().into_iter().for_each(|(name, value)| set(name, value.into()));
        let Tag { bead, epoch } = &launch.tag;
        set(INSTANCE_TOKEN, format!("{}:{bead}:{epoch}", self.store_id).into());
        set(CONTINUATION_EPOCH, launch.conversation.to_string().into());
        set(RUNTIME_EPOCH, epoch.to_string().into());
        set("GC_SESSION_KEY", launch.conversation_key().into());
        set("GC_PROVIDER", process.providers.first().map(Into::into).unwrap_or_default());
        set("GC_CITY", self.city.root().into());
        set("GC_CITY_PATH", self.city.root().into());
        set("GC_BIN", if site.is_here() { self.bin_dir.join("gc").into() } else { "gc".into() });
        set("GC_DIR", work_dir.into());
        set("PWD", work_dir.into());
        if let Some(rig) = &launch.rig {
            set("GC_RIG", rig.name.as_str().into());
            set("GC_RIG_ROOT", home.into());
        }
        if site.is_here() {
            self.put_gc_on_path(&mut env)?;
        }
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

/// The variables of the chosen options, and then the config's own.
fn declared_env(launch: &Launch) -> impl Iterator<Item = (&String, &String)> {
    let process = &launch.process;
    process.choices(&launch.options).flat_map(|choice| &choice.env).chain(&process.env)
}

/// Running sessions use the link, so it is replaced in one step.
fn link_this_program(bin_dir: &Path) -> std::io::Result<()> {
    fs::create_dir_all(bin_dir)?;
    let draft = bin_dir.join(format!("gc.{}", std::process::id()));
    symlink(env::current_exe()?, &draft)?;
    fs::rename(draft, bin_dir.join("gc"))
}

//! What sessions and a config's scripts are run with: directory, environment, command and prompt.

mod bin_dir;
pub mod checkout;
mod command_line;
mod errand;
mod meter;
mod needs;
mod notify;
mod overlay;
mod packs;
mod program;
mod prompt;
mod quoting;
pub mod relay;
mod scripts;
pub mod shell;
mod site;
mod template;
mod template_first;
mod variables;
mod worktree;

use std::{
    collections::BTreeMap,
    env,
    ffi::{OsStr, OsString},
    fs,
    path::{Component, Path, PathBuf},
    sync::{Arc, Mutex, PoisonError, atomic::AtomicBool},
};

use gc_core::{
    agent::{Opening, Program},
    command::Caller,
    config::{Config, Fingerprint, LiveCommand, PromptDelivery, WORKTREE_VARIABLE},
    error::Error,
    runtime::{Launch, Tag},
};

use self::{
    command_line::{command_line, resumes},
    shell::Job,
    site::Site,
    variables::in_command,
};
pub use self::{
    errand::{blueprint, log_of_order},
    needs::missing_programs,
    packs::pack_command,
    program::TAUGHT_COMMANDS,
    prompt::{Rendered, render_prompt, render_prompt_under},
    scripts::{fill_in, run_query},
};
use crate::{
    city::CityDir,
    runtime::{Mark, PodOrder, Spawn, child::Leftovers, leftovers},
    system::{expand_path, io_error, quoted},
};

type Env = BTreeMap<OsString, OsString>;

const SESSION_ID: &str = "GC_SESSION_ID";
const INSTANCE_TOKEN: &str = "GC_INSTANCE_TOKEN";
const RUNTIME_EPOCH: &str = "GC_RUNTIME_EPOCH";
/// Equals the runtime's epoch if the conversation is new.
const CONTINUATION_EPOCH: &str = "GC_CONTINUATION_EPOCH";
/// What describes the session or terminal that a controller was started from, and no other.
const NOT_INHERITED: [&str; 21] = [
    WORKTREE_VARIABLE.0,
    crate::launch::relay::VARIABLE,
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

/// Whether this process runs in a session, and that belongs to another store than `store_id`.
pub fn is_foreign_session(store_id: Option<&str>) -> bool {
    let has_token = env::var_os(INSTANCE_TOKEN).is_some_and(|token| !token.is_empty());
    has_token && store_id.and_then(calling_session).is_none()
}

/// Where `program` keeps its transcripts, if it runs with the variables of this process.
pub fn own_data_dir(program: Program) -> Option<PathBuf> {
    program::data_dir(program, &env::vars_os().collect())
}

/// One session's directory and environment, in which its commands run.
pub(crate) struct Prepared<'a> {
    site: Site<'a>,
    /// For the files that its program is launched with.
    own_dir: PathBuf,
    /// The file that says what overlays have put into its directory.
    overlay_ledger: PathBuf,
    /// For what its scripts leave in the background.
    mark: Option<Mark>,
    pub(crate) env: Env,
}

/// Where a run is, for one who looks at it.
pub(crate) struct Whereabouts {
    pub(crate) work_dir: PathBuf,
    pub(crate) is_abroad: bool,
    /// Where its program keeps transcripts, if that is known and on this machine.
    pub(crate) data_dir: Option<PathBuf>,
    /// How its prompt begins.
    pub(crate) heading: String,
}

impl Prepared<'_> {
    /// Does what comes before the runtime. `pre_start` is first, since it may make the checkout
    /// that overlays go into and that the prompt asks about. Also gives the prompt's faults.
    fn open(&self, cancel: &AtomicBool) -> Result<(Spawn, Vec<String>), String> {
        let Site { launch, root, work_dir, .. } = &self.site;
        let process = &launch.process;
        let variables = self.site.variables(&process.config_dir);
        let (mut prelude, mut env) = (String::new(), self.env.clone());
        let mut troubles = Vec::new();
        if self.site.is_here() {
            for command in &process.pre_start {
                self.run("pre_start", command, &process.config_dir, cancel)?;
            }
            let overlays = process.overlays.iter().map(|dir| root.join(&*expand_path(dir)));
            let overlays = Vec::from_iter(overlays);
            let missing = overlays.iter().filter(|dir| !dir.is_dir());
            troubles.extend(missing.map(|dir| format!("its overlay {} is missing", dir.display())));
            let placed =
                overlay::apply(&overlays, &process.providers, work_dir, &self.overlay_ledger)?;
            if let Some(tree) = &self.site.tree {
                worktree::hide(tree, &placed, &mut env)?;
            }
        } else {
            prelude = self.leave_variables_to_the_pod(&mut env);
            let step = |command: &String| {
                format!("sh -c {} </dev/null || exit\n", quoted(&in_command(command, &variables)))
            };
            prelude.extend(process.pre_start.iter().map(step));
            // The controller cannot read a pod's transcripts, so the pod reports what they say.
            let meter = |program| format!("gc meter {program} </dev/null >/dev/null 2>&1 &\n");
            prelude.extend(Program::of(process).map(meter));
        }
        let Rendered { text: prompt, troubles: of_prompt } = self.prompt();
        troubles.extend(of_prompt);
        let fitting = program::fit(&self.site, &self.own_dir, &mut env)?;
        let spawn = Spawn {
            tag: launch.tag.clone(),
            name: launch.name.clone(),
            command: prelude
                + &fitting.prelude
                + &command_line(&self.site, &fitting, prompt.as_deref()),
            work_dir: work_dir.clone(),
            env,
            pod: launch.pods.clone().map(|pods| PodOrder {
                pods,
                city_name: launch.city_name.clone(),
                // The rest of the lease is for what follows.
                patience: launch.startup_timeout / 4 * 3,
            }),
        };
        Ok((spawn, troubles))
    }

    /// What a new conversation is told first.
    pub(crate) fn prompt(&self) -> Rendered {
        let launch = self.site.launch;
        if resumes(launch) || launch.process.prompt.delivery == PromptDelivery::Withheld {
            return Rendered::default();
        }
        let Rendered { text, troubles } = prompt::render(&self.site);
        let now = jiff::Timestamp::now().strftime("%Y-%m-%dT%H:%M:%SZ");
        Rendered { text: text.map(|text| format!("{} {now}\n\n{text}", self.heading())), troubles }
    }

    fn whereabouts(&self) -> Whereabouts {
        let program = Program::of(&self.site.launch.process).filter(|_| self.site.is_here());
        Whereabouts {
            work_dir: self.site.work_dir.clone(),
            is_abroad: self.site.is_abroad(),
            data_dir: program.and_then(|program| program::data_dir(program, &self.env)),
            heading: self.heading(),
        }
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

    /// How the line begins by which a provider's list of conversations tells them apart.
    fn heading(&self) -> String {
        let agent = self.site.variable("Agent").unwrap_or_default();
        format!("[{}] {agent} •", self.site.launch.city_name)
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
        let ran = shell::run_leaving(&job, Leftovers::Stay(self.mark));
        ran.map(drop).map_err(|error| format!("{key} `{written}`: {error}"))
    }
}

/// Prepares what one controller starts.
pub(crate) struct Launcher {
    city: CityDir,
    store_id: String,
    /// Holds only our own links, so that putting it first on `PATH` hides nothing else.
    bin_dir: PathBuf,
    inherited: Env,
    mark: Option<Mark>,
    config: Mutex<Arc<Config>>,
}

impl Launcher {
    pub(crate) fn new(city: &CityDir, store_id: &str, config: Arc<Config>) -> Result<Self, Error> {
        let bin_dir = city.state_dir().join("bin");
        let linked = bin_dir::link_gc(&bin_dir).and_then(|()| bin_dir::link_bd(&bin_dir, &config));
        linked.map_err(|error| io_error("link `gc` into", &bin_dir, error))?;
        let mut inherited: Env = env::vars_os()
            .filter(|(name, _)| !NOT_INHERITED.iter().any(|stale| name == stale))
            .collect();
        inherited.insert("GC_CITY".into(), city.root().into());
        let (mark, config) = (leftovers::mark(&city.state_dir(), store_id), Mutex::new(config));
        Ok(Self { city: city.clone(), store_id: store_id.into(), bin_dir, inherited, mark, config })
    }

    /// Tells it the config that is in force now.
    pub(crate) fn follow(&self, config: Arc<Config>) {
        if self.config().conventions().provides_bd() != config.conventions().provides_bd() {
            // If this fails, so does the next start, which says why.
            let _ = bin_dir::link_bd(&self.bin_dir, &config);
        }
        *self.config.lock().unwrap_or_else(PoisonError::into_inner) = config;
    }

    pub(crate) fn config(&self) -> Arc<Config> {
        self.config.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    /// Making a directory makes its parents too. That must not bring back a city or a rig that has
    /// been moved or deleted, as an empty directory.
    fn check_surroundings(&self, dir: &Path) -> Result<(), String> {
        let config = self.config();
        let homes = [None].into_iter().chain(config.rigs().map(Some));
        let mut homes = homes.map(|rig| self.city.home_of(rig));
        match homes.find(|home| plain(dir).starts_with(plain(home)) && !home.is_dir()) {
            Some(home) => {
                Err(format!("its work_dir lies in {}, which does not exist", home.display()))
            }
            None => Ok(()),
        }
    }

    /// Does all that comes before the runtime, and also gives what is amiss but no failure.
    pub(crate) fn open(
        &self,
        launch: &Launch,
        key: &str,
        cancel: &AtomicBool,
    ) -> Result<(Spawn, Vec<String>), String> {
        bin_dir::link_bd(&self.bin_dir, &self.config())
            .map_err(|error| format!("cannot link `bd` in {}: {error}", self.bin_dir.display()))?;
        let mut troubles = self.make_worktree(&self.locate(launch, key)?, cancel)?;
        let (spawn, more) = self.prepare(launch, key)?.open(cancel)?;
        troubles.extend(more);
        Ok((spawn, troubles))
    }

    /// Makes the work directory, and fills in the environment.
    pub(crate) fn prepare<'a>(
        &'a self,
        launch: &'a Launch,
        key: &str,
    ) -> Result<Prepared<'a>, String> {
        let prepared = self.locate(launch, key)?;
        let site = &prepared.site;
        let dir = site.work_dir.display();
        if site.is_here() && launch.process.work_dir.is_some() {
            self.check_surroundings(&site.work_dir)?;
            fs::create_dir_all(&site.work_dir)
                .map_err(|error| format!("cannot create its work_dir {dir}: {error}"))?;
        } else if site.is_here() && !site.work_dir.is_dir() {
            return Err(format!("its directory {dir} does not exist"));
        }
        Ok(prepared)
    }

    pub(crate) fn whereabouts(&self, opening: &Opening) -> Result<Whereabouts, String> {
        Ok(self.locate(&opening.launch, &opening.key)?.whereabouts())
    }

    fn locate<'a>(&'a self, launch: &'a Launch, key: &str) -> Result<Prepared<'a>, String> {
        let site =
            Site { key: key.into(), config: Some(self.config()), ..Site::of(&self.city, launch)? };
        let place = site.work_dir.strip_prefix(site.root).unwrap_or(&site.work_dir);
        let name = Fingerprint::of_texts([launch.template.as_str(), &place.to_string_lossy()]);
        let ledger = self.city.state_dir().join(format!("overlays/{:016x}", name.bits()));
        Ok(Prepared {
            env: self.session_env(&site)?,
            own_dir: self.own_dir(&launch.tag),
            overlay_ledger: site.tree.as_ref().map_or(ledger, |tree| tree.own_file("overlays")),
            mark: self.mark,
            site,
        })
    }

    fn own_dir(&self, tag: &Tag) -> PathBuf {
        // An imported ID may hold anything, and must not lead out of the directory.
        let name = Fingerprint::of_texts([tag.to_string().as_str()]).bits();
        self.city.state_dir().join(format!("launches/{name:016x}"))
    }

    /// Removes the files that a run which has been stopped was launched with.
    pub(crate) fn clear(&self, tag: &Tag) {
        // Most runs have none, and litter does no harm.
        let _ = fs::remove_dir_all(self.own_dir(tag));
    }

    /// What all that runs for an agent config has. Later wins: the controller's environment, the
    /// config's, then where it runs.
    fn config_env(&self, site: &Site) -> Result<Env, String> {
        let Site { launch, home, work_dir, .. } = site;
        // A pod has its image's environment, and whoever can list pods can read what is added.
        let mut env = if site.is_here() { self.inherited.clone() } else { Env::new() };
        let mut set = |name: &str, value| set_or_unset(&mut env, name, value);
        set("GC_CITY_NAME", launch.city_name.as_str().into());
        set("GC_CITY_RUNTIME_DIR", packs::runtime_dir(&self.city).into());
        if self.config().conventions().provides_bd() {
            set("GT_ROOT", self.city.root().into());
            set("BEADS_DIR", home.join(".beads").into());
        }
        for (name, value) in declared_env(launch) {
            set(name, if site.is_here() { self.expand_env(value).into() } else { value.into() });
        }
        set("GC_PROVIDER", launch.process.providers.first().map(Into::into).unwrap_or_default());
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

    /// The same, with the session's own identity.
    fn session_env(&self, site: &Site) -> Result<Env, String> {
        let (launch, mut env) = (site.launch, self.config_env(site)?);
        let is_gas_city = self.config().conventions().is_gas_city();
        let mut set = |name: &str, value: OsString| set_or_unset(&mut env, name, value);
        for (name, value) in launch.identity_env() {
            if name == "GC_AGENT" && is_gas_city {
                set("BEADS_ACTOR", value.into());
            }
            set(name, value.into());
        }
        let Tag { bead, epoch } = &launch.tag;
        set(INSTANCE_TOKEN, format!("{}:{bead}:{epoch}", self.store_id).into());
        set(CONTINUATION_EPOCH, launch.conversation.to_string().into());
        set(RUNTIME_EPOCH, epoch.to_string().into());
        set("GC_SESSION_KEY", site.key.as_str().into());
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

fn set_or_unset(env: &mut Env, name: &str, value: OsString) {
    match value.is_empty() {
        true => env.remove(OsStr::new(name)),
        false => env.insert(name.into(), value),
    };
}

/// `path` without its `..` and its links, for comparing paths that need not exist.
fn plain(path: &Path) -> PathBuf {
    const MOST_LINKS: u8 = 8;
    fn follow(path: &Path, links_left: u8) -> PathBuf {
        let mut plain = PathBuf::new();
        for part in path.components() {
            match (part, fs::read_link(plain.join(part))) {
                (Component::ParentDir, _) => drop(plain.pop()),
                (_, Ok(link)) if links_left > 0 => {
                    plain = follow(&plain.join(link), links_left - 1)
                }
                _ => plain.push(part),
            }
        }
        plain
    }
    follow(path, MOST_LINKS)
}

/// The variables of the chosen options, and then the config's own.
fn declared_env(launch: &Launch) -> impl Iterator<Item = (&String, &String)> {
    let process = &launch.process;
    process.choices(&launch.options).flat_map(|choice| &choice.env).chain(&process.env)
}

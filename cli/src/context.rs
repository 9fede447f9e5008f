//! Where a command runs: its city, its rig and its calling session.

use std::{
    env,
    path::{Path, PathBuf},
    sync::{Arc, OnceLock},
};

use gc_adapters::{
    city::{CityDir, io_error},
    clock,
    command::{self, Served},
    config::{self, Diagnostic, LoadError, Loaded},
    launch, objects, presence, rig_directory,
    runtime::orphans,
    store::{CityStore, Store},
};
use gc_core::{
    attention::{Search, name_clashes},
    bead::Bead,
    city::{self, Agents, CityView, client::Directive},
    client::{Client, Presence},
    command::{Ambient, Command, Gesture, Invocation, Outcome, Trigger},
    config::Config,
    error::{Code, Error},
    names::{AgentId, RigName, Token},
    resolve::{
        self,
        surface::{Factory, Surface},
    },
    store::Snapshot,
    tracker::{Filter, Tracked},
    why::Why,
    workflow::Change,
};
use serde::Serialize;
use serde_json::json;

use crate::{
    Globals,
    output::{Output, Ran},
    progress,
};

pub(crate) struct Context<'a> {
    pub(crate) city: CityDir,
    pub(crate) out: Output,
    globals: &'a Globals,
    /// Whether the command line names the city.
    is_named: bool,
}

/// Whether the loader's warnings are worth printing. They would drown an agent's every `gc hook`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Warnings {
    Show,
    Hide,
}

impl<'a> Context<'a> {
    /// `dir` is a directory that the command itself was given.
    pub(crate) fn new(
        globals: &'a Globals,
        dir: Option<&Path>,
        out: Output,
    ) -> Result<Self, Error> {
        let from_env = env::var_os("GC_CITY").filter(|path| !path.is_empty()).map(PathBuf::from);
        let city = match dir.or(globals.city.as_deref()).or(from_env.as_deref()) {
            Some(dir) => CityDir::at(dir)?,
            None => {
                let here =
                    env::current_dir().map_err(|error| io_error("read", Path::new("."), error))?;
                CityDir::around(&here).or_else(|lack| rig_directory::find(&here)?.ok_or(lack))?
            }
        };
        Ok(Self { city, out, globals, is_named: dir.or(globals.city.as_deref()).is_some() })
    }

    /// The same city, for names that are qualified already.
    pub(crate) fn without_rig(&self) -> Context<'static> {
        static EXACT: Globals = Globals { city: None, rig: None, no_rig: true, json: false };
        Context { city: self.city.clone(), globals: &EXACT, ..*self }
    }

    /// Runs a command, without waiting for what the controller makes of it.
    pub(crate) fn run(&self, command: Command) -> Result<Outcome, Error> {
        self.run_waiting(command, false)
    }

    pub(crate) fn run_waiting(&self, command: Command, wait: bool) -> Result<Outcome, Error> {
        if command.only_reads() {
            return self.rehearse(command, Into::into);
        }
        if wait {
            self.warn_if_blind()?;
        }
        let (mut store, config) = self.open()?;
        let invocation = self.invocation(command, &config, store.id(), wait);
        if !wait {
            return self.drive(&mut store, invocation.into());
        }
        let awaited = match &invocation.command {
            Command::Session(_, target) => OnceLock::from(target.clone()),
            _ => OnceLock::new(),
        };
        let watch = |client: &Client| _ = client.created().map(|bead| awaited.set(bead.token()));
        progress::during(
            || self.hindrance(awaited.get()).unwrap_or_else(|| progress::FOR_CONTROLLER.into()),
            || command::run_watched(&self.city, &mut store, invocation, Served::Elsewhere, watch),
        )
    }

    /// Fails in a session of another city, unless the command line names this one. Its `GC_CITY`
    /// may be a path at which its own city once was, and its IDs mean other things here.
    pub(crate) fn check_caller(&self) -> Result<(), Error> {
        if self.is_named || !launch::is_foreign_session(None) {
            return Ok(());
        }
        if launch::is_foreign_session(self.city.existing_store()?.as_ref().map(CityStore::id)) {
            let root = self.city.root().display();
            let message =
                format!("this session belongs to another city than the one now in {root}");
            let hint = "nothing was written; if you do mean this city, name it with `--city`";
            return Err(Error::new(Code::StaleRuntime, message, hint));
        }
        Ok(())
    }

    /// The store, for a command that writes, and the config that is then in force.
    fn open(&self) -> Result<(CityStore, Arc<Config>), Error> {
        self.check_caller()?;
        let mut store = self.city.store()?;
        let config = match command::keeps_stored_config(&self.city, &mut store)? {
            true => command::config_in_force(&mut store)?,
            false => self.put_in_force(&mut store, Trigger::Startup, Warnings::Hide)?.0,
        };
        Ok((store, config))
    }

    /// Runs the command of the whole city that `widen` makes of `command`, with its rig and caller.
    pub(crate) fn run_in_city(
        &self,
        command: Command,
        widen: impl FnOnce(Invocation) -> city::client::Command,
    ) -> Result<Outcome, Error> {
        let (mut store, config) = self.open()?;
        let command = widen(self.invocation(command, &config, store.id(), false));
        self.drive(&mut store, command)
    }

    fn drive(
        &self,
        store: &mut CityStore,
        command: city::client::Command,
    ) -> Result<Outcome, Error> {
        if command.needs_details() {
            command::migrate_unless_served(&self.city, store)?;
        }
        let mut client = city::Client::new(command);
        let outcome = command::run_client(&self.city, store, &mut client, Served::Elsewhere);
        client.remarks().iter().for_each(|it| self.out.warning(&it.message, &it.hint));
        outcome
    }

    /// Runs a command that writes, after `look` has seen the city with that command's invocation.
    pub(crate) fn run_after<T>(
        &self,
        command: Command,
        look: impl FnOnce(CityView<'_>, &Config, &Invocation) -> Result<T, Error>,
    ) -> Result<(T, Outcome), Error> {
        let (mut store, config) = self.open()?;
        let invocation = self.invocation(command, &config, store.id(), false);
        let seen = store.read_city(|view| look(view, &config, &invocation))??;
        Ok((seen, self.drive(&mut store, invocation.into())?))
    }

    /// What [`Self::run_in_city`] would give. Nothing is written.
    pub(crate) fn rehearse(
        &self,
        command: Command,
        widen: impl FnOnce(Invocation) -> city::client::Command,
    ) -> Result<Outcome, Error> {
        self.view_as_caller(command, |view, invocation| command::rehearse(view, widen(invocation)))
    }

    /// Reads the city, with `command` as this process would give it.
    pub(crate) fn view_as_caller<T>(
        &self,
        command: Command,
        read: impl FnOnce(CityView<'_>, Invocation) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let mut store = self.city.existing_store()?;
        let store_id = store.as_ref().map(|store| store.id().to_owned()).unwrap_or_default();
        command::view_city(&self.city, store.as_mut(), |view| {
            let config = view.sessions.city_and_config()?.1;
            read(view, self.invocation(command, &config, &store_id, false))
        })
    }

    /// Asks the tracker for `change`, and gives what `read` makes of the item afterwards.
    pub(crate) fn track<T>(
        &self,
        change: Change,
        read: impl FnOnce(CityView<'_>, &Tracked) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let widen = |invocation| city::client::Command::Track(invocation, change.into());
        self.run_on_item(Command::ListWork(Vec::new()), widen, read)
    }

    /// The same, for any command that gives an item.
    pub(crate) fn run_on_item<T>(
        &self,
        command: Command,
        widen: impl FnOnce(Invocation) -> city::client::Command,
        read: impl FnOnce(CityView<'_>, &Tracked) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let (mut store, config) = self.open()?;
        let command = widen(self.invocation(command, &config, store.id(), false));
        match self.drive(&mut store, command)? {
            Outcome::Work(work) => store.read_city(|view| read(view, &view.tracked(work)?))?,
            other => Err(unexpected(&other)),
        }
    }

    /// Gives `read` the items that `filter` selects.
    pub(crate) fn select<T>(
        &self,
        filter: &Filter,
        read: impl FnOnce(CityView<'_>, Vec<Tracked>) -> Result<T, Error>,
    ) -> Result<T, Error> {
        self.view_as_caller(Command::ListWork(Vec::new()), |view, invocation| {
            read(view, city::select(view, filter, &invocation, clock::now())?)
        })
    }

    /// Gives `read` the item of this ID, which must exist.
    pub(crate) fn view_item<T>(
        &self,
        id: &str,
        read: impl FnOnce(CityView<'_>, &Tracked) -> Result<T, Error>,
    ) -> Result<T, Error> {
        self.view_as_caller(Command::ShowWork(id.into()), |view, invocation| {
            match command::ask(view.sessions, invocation)? {
                Outcome::Work(work) => read(view, &view.tracked(work)?),
                other => Err(unexpected(&other)),
            }
        })
    }

    /// Makes a gesture, of which `command` may be a part.
    pub(crate) fn gesture(
        &self,
        gesture: Gesture,
        command: Option<Command>,
    ) -> Result<Outcome, Error> {
        // Any command that writes will do, where the gesture needs none.
        let command = command.unwrap_or(Command::DrainAck);
        self.run_in_city(command, |invocation| city::client::Command::Gesture(invocation, gesture))
    }

    /// The config that is in force, or would be.
    pub(crate) fn config(&self) -> Result<Arc<Config>, Error> {
        self.view(|snapshot| Ok(snapshot.city_and_config()?.1))
    }

    /// Prints a list. In Gas City's dialect, its JSON is an object that has it under `key`.
    pub(crate) fn answer_list(
        &self,
        key: &str,
        list: &impl Serialize,
        text: impl FnOnce() -> String,
    ) -> Ran {
        if self.out.json && self.config()?.conventions().is_gas_city() {
            return self.out.answer(&json!({key: list}), text);
        }
        self.out.answer(list, text)
    }

    /// The same city, with this as the ambient rig, or with none.
    pub(crate) fn in_rig<T>(&self, rig: Option<&str>, act: impl FnOnce(&Context) -> T) -> T {
        let (no_rig, json) = (rig.is_none(), self.out.json);
        let globals = Globals { city: None, rig: rig.map(String::from), no_rig, json };
        act(&Context { city: self.city.clone(), globals: &globals, ..*self })
    }

    /// Runs the directive that `make` makes, given the rig in which its names are read.
    pub(crate) fn direct(&self, make: impl FnOnce(Ambient) -> Directive) -> Result<Outcome, Error> {
        let (mut store, config) = self.open()?;
        let caller = launch::calling_session(store.id());
        let command = city::client::Command::Direct(make(self.ambient_rig(&config)), caller);
        command::run_in_city(&self.city, &mut store, command, Served::Elsewhere)
    }

    /// The rig in which this process's names are read.
    pub(crate) fn rig(&self) -> Result<Option<RigName>, Error> {
        self.view_as_caller(Command::ListWork(Vec::new()), |view, it| {
            city::rig_of(view, &it, clock::now())
        })
    }

    /// The rig in which an operator's names are read.
    pub(crate) fn operators_rig(&self) -> Result<Ambient, Error> {
        self.view(|snapshot| Ok(self.ambient_rig(&snapshot.city_and_config()?.1)))
    }

    /// The config in force, and the agent config in it that `token` names.
    pub(crate) fn find_template(
        &self,
        surface: &Surface<Factory>,
        token: &str,
    ) -> Result<(Arc<Config>, AgentId), Error> {
        let config = self.config()?;
        let rig = match self.ambient_rig(&config) {
            Ambient::Rig(rig) | Ambient::CallerOr(Some(rig)) => Some(rig),
            Ambient::None | Ambient::CallerOr(None) => None,
        };
        let template =
            resolve::factory(&config, surface, token, rig.as_ref().map(|it| it.as_str()))?;
        Ok((config, template))
    }

    pub(crate) fn presence(&self) -> Result<Presence, Error> {
        command::presence_of(&self.city, Served::Elsewhere)
    }

    /// What the agents of these sessions are doing.
    pub(crate) fn agents(&self, beads: &[Arc<Bead>]) -> Result<Agents, Error> {
        let Some(mut store) = self.city.existing_store()? else { return Ok(Agents::none()) };
        let presence = self.presence()?;
        Ok(store.read_city(|view| Agents::of(view, beads, presence))??)
    }

    /// What needs a person.
    pub(crate) fn attention(&self, search: Search) -> Result<Vec<objects::Attention>, Error> {
        let controller = presence::controller(&self.city)?;
        let list =
            |view: CityView<'_>| objects::attention_list(&self.city, view, &controller, search);
        self.view_city(list).map(objects::attention)
    }

    /// Warns of each session whose name collides with something in `config`.
    pub(crate) fn warn_of_clashes(
        &self,
        store: &mut CityStore,
        config: &Config,
    ) -> Result<(), Error> {
        for clash in store.read(|snapshot| name_clashes(snapshot, config))?? {
            self.out.warning(clash.message, &format!("rename it: {}", clash.remedy));
        }
        Ok(())
    }

    /// Lets `gc` find the city from inside its rigs.
    pub(crate) fn note_rigs(&self, config: &Config) {
        if let Err(error) = rig_directory::note(&self.city, config) {
            let message = format!("cannot note which city the rigs belong to: {error}");
            self.out.warning(message, "inside a rig, name the city with `--city` or GC_CITY");
        }
    }

    /// What `gc session why` would say first.
    fn hindrance(&self, session: Option<&Token>) -> Option<String> {
        let Outcome::Why(why) = self.run(Command::Why(session?.clone())).ok()? else { return None };
        let Why::Session(why) = *why else { return None };
        Some(format!("Waiting for {}: {}", why.name, why.reason()))
    }

    /// Says, before a wait, why it may be a long one.
    pub(crate) fn warn_if_blind(&self) -> Result<(), Error> {
        if let Some(why) = presence::blindness(&self.city)? {
            self.out.warning(why, "what the controller cannot see, it neither starts nor stops");
        }
        Ok(())
    }

    /// Reads the city, and writes nothing.
    pub(crate) fn view<T>(
        &self,
        read: impl FnOnce(&dyn Snapshot) -> Result<T, Error>,
    ) -> Result<T, Error> {
        self.view_city(|view| read(view.sessions))
    }

    /// The same, with the details.
    pub(crate) fn view_city<T>(
        &self,
        read: impl FnOnce(CityView<'_>) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let mut store = self.city.existing_store()?;
        if store.is_none()
            && let Err(error) = orphans::check(&self.city, None)
        {
            self.out.warning(error.message, &error.hint);
        }
        command::view_city(&self.city, store.as_mut(), read)
    }

    fn ambient_rig(&self, config: &Config) -> Ambient {
        match &self.globals.rig {
            Some(rig) => Ambient::Rig(rig.as_str().into()),
            None if self.globals.no_rig => Ambient::None,
            None => Ambient::CallerOr(
                env::current_dir().ok().and_then(|dir| self.city.rig_around(config, &dir)),
            ),
        }
    }

    fn invocation(
        &self,
        command: Command,
        config: &Config,
        store_id: &str,
        wait: bool,
    ) -> Invocation {
        Invocation {
            command,
            rig: self.ambient_rig(config),
            caller: launch::calling_session(store_id),
            wait,
            idempotency: None,
        }
    }

    /// Offers the store the config on disk. Returns the one in force, and whether that changed.
    pub(crate) fn put_in_force(
        &self,
        store: &mut CityStore,
        trigger: Trigger,
        warnings: Warnings,
    ) -> Result<(Arc<Config>, bool), Error> {
        self.put_in_force_under(None, store, trigger, warnings)
    }

    /// The same, unless the city's fence has moved on from `fence`.
    pub(crate) fn put_in_force_under(
        &self,
        fence: Option<u64>,
        store: &mut CityStore,
        trigger: Trigger,
        warnings: Warnings,
    ) -> Result<(Arc<Config>, bool), Error> {
        self.city.check_files()?;
        let loaded = self.load(warnings);
        // A session that runs `gc reload` must not pass for an operator.
        let caller = launch::calling_session(store.id()).filter(|_| trigger == Trigger::Explicit);
        let offer = Invocation { caller, ..command::offer(&loaded, trigger, fence).into() };
        match (command::run(&self.city, store, offer, Served::Elsewhere), &loaded) {
            (Err(error), Err(fault)) if error.code == Code::InvalidConfig => {
                Err(invalid_config(fault))
            }
            (outcome, _) => {
                match outcome? {
                    Outcome::InForce { config, changed, rejected } => {
                        if let Some(why) = rejected {
                            self.out.warning(format_args!("the last good config stays in force, not the one on disk: {why}"), "`gc plan` shows the fault, or what the edit would do");
                        }
                        if changed {
                            self.note_rigs(&config);
                        }
                        Ok((config, changed))
                    }
                    other => Err(unexpected(&other)),
                }
            }
        }
    }

    pub(crate) fn load(&self, warnings: Warnings) -> Result<Loaded, LoadError> {
        let loaded = config::load(self.city.root());
        let noticed: &[Diagnostic] =
            loaded.as_ref().map_or_else(|error| &error.warnings, |loaded| &loaded.warnings);
        for warning in noticed.iter().filter(|_| warnings == Warnings::Show) {
            self.out.warning(warning, &warning.hint);
        }
        if let Some(warning) =
            (warnings == Warnings::Show).then(|| self.city.pending_move()).flatten()
        {
            self.out.warning(warning, "`gc export` and `gc import` take its records along");
        }
        loaded
    }
}

pub(crate) fn invalid_config(error: &LoadError) -> Error {
    error.diagnostic.clone().into()
}

/// Each command has its own kind of outcome; another kind is a fault of `gc` itself.
pub(crate) fn unexpected(outcome: &Outcome) -> Error {
    Error::new(
        Code::RuntimeFailed,
        format!("the command gave an answer of the wrong kind: {outcome:?}"),
        "report this as a bug",
    )
}

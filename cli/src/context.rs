//! Where a command runs: its city, its rig and its calling session.

use std::{
    env,
    path::{Path, PathBuf},
    sync::{Arc, OnceLock},
};

use gc_adapters::{
    city::{CityDir, io_error},
    command::{self, Served},
    config::{self, Diagnostic, LoadError, Loaded},
    launch, presence,
    runtime::orphans,
    store::CityStore,
};
use gc_core::{
    client::Client,
    command::{Ambient, Command, Invocation, Outcome, Trigger},
    config::Config,
    error::{Code, Error},
    names::Token,
    store::Snapshot,
    why::Why,
};

use crate::{Globals, output::Output, progress};

pub(crate) struct Context<'a> {
    pub(crate) city: CityDir,
    pub(crate) out: Output,
    globals: &'a Globals,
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
            None => CityDir::around(
                &env::current_dir().map_err(|error| io_error("read", Path::new("."), error))?,
            )?,
        };
        Ok(Self { city, out, globals })
    }

    /// The same city, for names that are qualified already.
    pub(crate) fn without_rig(&self) -> Context<'static> {
        static EXACT: Globals = Globals { city: None, rig: None, no_rig: true, json: false };
        Context { city: self.city.clone(), out: self.out, globals: &EXACT }
    }

    /// Runs a command, without waiting for what the controller makes of it.
    pub(crate) fn run(&self, command: Command) -> Result<Outcome, Error> {
        self.run_waiting(command, false)
    }

    pub(crate) fn run_waiting(&self, command: Command, wait: bool) -> Result<Outcome, Error> {
        if command.only_reads() {
            let mut store = self.city.existing_store()?;
            let store_id = store.as_ref().map(|store| store.id().to_owned()).unwrap_or_default();
            return command::view(&self.city, store.as_mut(), |snapshot| {
                command::ask(
                    snapshot,
                    self.invocation(command, &snapshot.city_and_config()?.1, &store_id, wait),
                )
            });
        }
        if wait {
            self.warn_if_blind()?;
        }
        let mut store = self.city.store()?;
        let config = match command::keeps_stored_config(&self.city, &mut store)? {
            true => command::config_in_force(&mut store)?,
            false => self.put_in_force(&mut store, Trigger::Startup, Warnings::Hide)?.0,
        };
        let invocation = self.invocation(command, &config, store.id(), wait);
        if !wait {
            return command::run(&self.city, &mut store, invocation, Served::Elsewhere);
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
        let mut store = self.city.existing_store()?;
        if store.is_none()
            && let Err(error) = orphans::check(&self.city, None)
        {
            self.out.warning(error.message, &error.hint);
        }
        command::view(&self.city, store.as_mut(), read)
    }

    fn invocation(
        &self,
        command: Command,
        config: &Config,
        store_id: &str,
        wait: bool,
    ) -> Invocation {
        let rig = match &self.globals.rig {
            Some(rig) => Ambient::Rig(rig.as_str().into()),
            None if self.globals.no_rig => Ambient::None,
            None => Ambient::CallerOr(
                env::current_dir().ok().and_then(|dir| self.city.rig_around(config, &dir)),
            ),
        };
        Invocation {
            command,
            rig,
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
        match (
            command::run(
                &self.city,
                store,
                command::offer(&loaded, trigger, fence),
                Served::Elsewhere,
            ),
            &loaded,
        ) {
            (Err(error), Err(fault)) if error.code == Code::InvalidConfig => {
                Err(invalid_config(fault))
            }
            (outcome, _) => {
                match outcome? {
                    Outcome::InForce { config, changed, rejected } => {
                        if let Some(why) = rejected {
                            self.out.warning(format_args!("the last good config stays in force, not the one on disk: {why}"), "`gc plan` shows the fault, or what the edit would do");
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

//! All of a city's runtimes as one. A config can change from tmux to plain processes, or back, while
//! sessions run under the former, so both are always asked. Pods are never mixed with either.

use std::{io, path::PathBuf, process::Command, sync::Arc};

use gc_core::{
    agent::{Input, Opening},
    bead::Bead,
    config::{Fingerprint, RuntimeKind},
    error::{Code, Error},
    home::Home,
    runtime::{Condition, Launch, Observation, Stop, Tag},
};

use super::{Console, Glance, OnExit, RuntimeError};
use crate::{
    city::CityDir,
    runtime,
    store::{CityStore, Store},
    system::io_error,
};

/// The runtimes of one store.
pub struct Runtimes {
    providers: Vec<(RuntimeKind, Arc<dyn Console>)>,
    host: Fingerprint,
    home: Option<Home>,
}

impl Runtimes {
    /// Those on this machine of the store with this ID.
    pub fn local(city: &CityDir, store_id: &str) -> Self {
        let providers = vec![
            (RuntimeKind::Subprocess, runtime::subprocess_console(&city.state_dir(), store_id)),
            (RuntimeKind::Tmux, runtime::tmux_console(&city.state_dir(), store_id)),
        ];
        let boot = runtime::boot_id();
        let host = Fingerprint::of_texts([store_id].into_iter().chain(boot.as_deref()));
        Self { providers, host, home: None }
    }

    /// Those that the config in force asks for. It fails if the city's sessions run somewhere else,
    /// since they would all seem gone.
    pub fn of(city: &CityDir, store: &mut CityStore) -> Result<Self, Error> {
        if !city.is_shared()? {
            return Ok(Self::local(city, store.id()));
        }
        let (record, config) = store.read(|snapshot| snapshot.city_and_config())??;
        let runtimes = match config.settings().pods() {
            None => Self { home: Some(this_directory(city)?), ..Self::local(city, store.id()) },
            Some(pods) => {
                let (runtime, home) = runtime::pods::console(None, &pods.namespace, store.id())
                    .map_err(|error| {
                        let hint =
                            "check the kubeconfig or service account, and `session.k8s.namespace`";
                        Error::new(Code::RuntimeFailed, error.to_string(), hint)
                    })?;
                // Pods outlast the boot of any controller's machine.
                let host = Fingerprint::of_texts([store.id(), &home.name]);
                Self { providers: vec![(RuntimeKind::K8s, runtime)], host, home: Some(home) }
            }
        };
        record.check_home(runtimes.home())?;
        Ok(runtimes)
    }

    /// What stands for the store, and for this boot of the machine or this namespace.
    pub fn host(&self) -> Fingerprint {
        self.host
    }

    pub(crate) fn home(&self) -> Option<&Home> {
        self.home.as_ref()
    }

    /// Whether they are reached over a network, as another controller may be able to when this is not.
    pub(crate) fn is_remote(&self) -> bool {
        self.home().is_some_and(|home| home.namespace.is_some())
    }

    /// What `observation` leaves unknown, in words.
    pub(crate) fn doubt(&self, observation: &Observation) -> Option<String> {
        const NAMED: usize = 5;
        let sightings = match observation {
            Observation::Unknown(why) => return Some(why.clone()),
            Observation::Listed(sightings) => sightings,
        };
        let unsure = sightings.iter().filter(|seen| seen.condition == Condition::Unknown);
        let (names, count) =
            (unsure.clone().take(NAMED).map(|seen| seen.name.as_str()), unsure.count());
        let more = (count > NAMED).then(|| format!(" and {} more", count - NAMED));
        let cause = self.is_remote().then_some(
            ": the node is silent (`kubectl get pods -o wide`); bring it back, or delete the node",
        );
        (count > 0).then(|| {
            let (names, more) = (Vec::from_iter(names).join(", "), more.unwrap_or_default());
            format!("it is not known what has become of {names}{more}{}", cause.unwrap_or_default())
        })
    }

    pub(crate) fn of_kind(&self, kind: RuntimeKind) -> Result<&dyn Console, String> {
        let found = self.providers.iter().find(|(provided, _)| *provided == kind);
        found.map(|(_, runtime)| &**runtime).ok_or_else(|| {
            "this controller was started for another `session.provider`; run `gc stop`, then `gc start`"
                .into()
        })
    }

    fn all(&self) -> impl Iterator<Item = &dyn Console> {
        self.providers.iter().map(|(_, runtime)| &**runtime)
    }

    /// Everything that runs. One provider that cannot answer makes the whole unknown.
    pub fn observe(&self) -> Observation {
        match self.all().map(|runtime| runtime.observe()).collect::<Result<Vec<_>, _>>() {
            Ok(listings) => {
                let mut sightings = listings.concat();
                sightings.sort_unstable();
                Observation::Listed(sightings)
            }
            Err(error) => Observation::Unknown(error.to_string()),
        }
    }

    pub(crate) fn watch(&self, on_exit: &OnExit) {
        self.all().for_each(|runtime| runtime.watch(on_exit.clone()));
    }

    pub(crate) fn let_go(&self) {
        self.all().for_each(|runtime| runtime.let_go());
    }

    pub(crate) fn stop(&self, stop: &Stop) -> Result<(), RuntimeError> {
        Vec::from_iter(self.all().map(|runtime| runtime.stop(stop))).into_iter().collect()
    }

    /// A glance at each of these runs. One that cannot be found shows a screen that cannot be read.
    pub(crate) fn glance(&self, openings: &[&Opening]) -> Vec<Glance> {
        let mut glances = vec![Glance { has_terminal: true, ..Glance::default() }; openings.len()];
        for runtime in self.all() {
            for (glance, found) in glances.iter_mut().zip(runtime.glance(openings)) {
                if let Some(found) = found {
                    *glance = found;
                }
            }
        }
        glances
    }

    pub(crate) fn give(&self, launch: &Launch, input: &Input) -> Result<(), RuntimeError> {
        self.ask_owner(&launch.tag, |runtime| runtime.give(launch, input))
    }

    pub(crate) fn terminal_of(&self, launch: &Launch) -> Option<PathBuf> {
        self.all().find_map(|runtime| runtime.terminal_of(launch))
    }

    /// The last lines of a bead's output.
    pub fn peek(&self, bead: &Bead, lines: usize) -> Result<String, Error> {
        self.ask_owner(&bead.tag(), |runtime| runtime.peek(&bead.tag(), &bead.session_name, lines))
            .map_err(|error| explain(bead, error))
    }

    /// The command that connects this process's terminal to a bead's runtime.
    pub fn attach(&self, bead: &Bead) -> Result<Command, Error> {
        self.ask_owner(&bead.tag(), |runtime| runtime.attach(&bead.tag(), &bead.session_name))
            .map_err(|error| explain(bead, error))
    }

    fn ask_owner<T>(
        &self,
        tag: &Tag,
        ask: impl Fn(&dyn Console) -> Result<T, RuntimeError>,
    ) -> Result<T, RuntimeError> {
        let owned = self.all().map(ask).find(|it| !matches!(it, Err(RuntimeError::NotRunning(_))));
        owned.unwrap_or_else(|| Err(RuntimeError::NotRunning(tag.clone())))
    }
}

/// The records of local runtimes are in the city's directory, so that is part of where they run.
fn this_directory(city: &CityDir) -> Result<Home, Error> {
    let machine =
        this_machine().map_err(|error| io_error("tell the host of", city.root(), error))?;
    Ok(Home { name: format!("{} on {machine}", city.root().display()), namespace: None })
}

/// Host names alone are not unique.
#[cfg(not(target_os = "macos"))]
fn this_machine() -> io::Result<String> {
    let machine = std::fs::read_to_string("/etc/machine-id").unwrap_or_default();
    let machine = Fingerprint::of_texts([machine.trim()]).bits() >> 32;
    Ok(format!("{} ({machine:08x})", crate::store::shared::host_name()))
}

/// A Mac's host name follows the network that it is on, and its hardware's ID does not.
#[cfg(target_os = "macos")]
#[allow(unsafe_code)]
fn this_machine() -> io::Result<String> {
    let (mut id, patience) = ([0u8; 16], libc::timespec { tv_sec: 5, tv_nsec: 0 });
    // SAFETY: it writes 16 bytes to one local, and reads the other.
    if unsafe { libc::gethostuuid(id.as_mut_ptr(), &raw const patience) } != 0 {
        return Err(io::Error::last_os_error());
    }
    Ok(format!("the Mac {:08x}", Fingerprint::of_texts([format!("{id:?}").as_str()]).bits() >> 32))
}

fn explain(bead: &Bead, error: RuntimeError) -> Error {
    let id = &bead.id;
    match error {
        RuntimeError::NotRunning(_) => Error::new(
            Code::SessionNotRunning,
            format!("session {} ({id}) is not running", bead.handle()),
            format!(
                "`gc session wake {id}` starts it, and `gc session show {id}` has its last output"
            ),
        ),
        RuntimeError::NameTaken(_) | RuntimeError::Busy(_) | RuntimeError::Failed(_) => Error::new(
            Code::RuntimeFailed,
            error.to_string(),
            format!("`gc session show {id}` shows the session's state"),
        ),
    }
}

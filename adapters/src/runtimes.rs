//! All of a city's runtimes as one. A config can change its runtime provider while sessions run
//! under the former one, so each is always asked.

use std::{process::Command, sync::Arc};

use gc_core::{
    bead::Bead,
    config::{Fingerprint, RuntimeKind},
    error::{Code, Error},
    runtime::{Delivery, Observation, Stop, Typing},
};

use crate::{
    city::CityDir,
    runtime::{self, OnExit, Runtime, RuntimeError},
};

/// What stands for the store with this ID and this boot of the machine.
pub fn host(store_id: &str) -> Fingerprint {
    Fingerprint::of_texts([store_id].into_iter().chain(runtime::boot_id().as_deref()))
}

/// The runtimes of one store.
pub struct Runtimes {
    tmux: Arc<dyn Runtime>,
    subprocess: Arc<dyn Runtime>,
}

impl Runtimes {
    /// The runtimes of the store with this ID.
    pub fn new(city: &CityDir, store_id: &str) -> Self {
        let open = |kind| runtime::open(kind, &city.state_dir(), store_id);
        Self { tmux: open(RuntimeKind::Tmux), subprocess: open(RuntimeKind::Subprocess) }
    }

    pub(crate) fn of_kind(&self, kind: RuntimeKind) -> &dyn Runtime {
        match kind {
            RuntimeKind::Tmux => &*self.tmux,
            RuntimeKind::Subprocess => &*self.subprocess,
        }
    }

    fn all(&self) -> [&dyn Runtime; 2] {
        [&*self.subprocess, &*self.tmux]
    }

    /// Everything that runs. One provider that cannot answer makes the whole unknown.
    pub fn observe(&self) -> Observation {
        match self.all().map(Runtime::observe).into_iter().collect::<Result<Vec<_>, _>>() {
            Ok(listings) => {
                let mut sightings = listings.concat();
                sightings.sort_unstable();
                Observation::Listed(sightings)
            }
            Err(error) => Observation::Unknown(error.to_string()),
        }
    }

    pub(crate) fn watch(&self, on_exit: &OnExit) {
        self.all().into_iter().for_each(|runtime| runtime.watch(on_exit.clone()));
    }

    pub(crate) fn stop(&self, stop: &Stop) -> Result<(), RuntimeError> {
        self.all().map(|runtime| runtime.stop(stop)).into_iter().collect()
    }

    pub(crate) fn type_into(&self, typing: &Typing) -> Delivery {
        let Typing { tag, name, terminal, text, .. } = typing;
        match self.ask_owner(|runtime| runtime.offer(tag, name, terminal, text)) {
            Ok(()) => Delivery::Done,
            Err(RuntimeError::Busy(why)) => Delivery::Deferred(why),
            Err(error) => Delivery::Failed(error.to_string()),
        }
    }

    /// The last lines of a bead's output.
    pub fn peek(&self, bead: &Bead, lines: usize) -> Result<String, Error> {
        self.ask_owner(|runtime| runtime.peek(&bead.tag(), &bead.session_name, lines))
            .map_err(|error| explain(bead, error))
    }

    /// The command that connects this process's terminal to a bead's runtime.
    pub fn attach(&self, bead: &Bead) -> Result<Command, Error> {
        self.ask_owner(|runtime| runtime.attach(&bead.tag(), &bead.session_name))
            .map_err(|error| explain(bead, error))
    }

    fn ask_owner<T>(
        &self,
        ask: impl Fn(&dyn Runtime) -> Result<T, RuntimeError>,
    ) -> Result<T, RuntimeError> {
        match ask(&*self.subprocess) {
            Err(RuntimeError::NotRunning(_)) => ask(&*self.tmux),
            answer => answer,
        }
    }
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

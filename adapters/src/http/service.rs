//! Runs commands and reads the store for handlers. The store is used on a few threads of its own,
//! and a request that waits holds none of them.

use std::{
    process,
    sync::{Arc, Mutex, PoisonError},
};

use gc_core::{
    bead::Bead,
    city::{
        Agents, Client,
        client::{Command, Reply, Request},
    },
    client::Presence,
    command::Outcome,
    error::{Code, Error},
};
use tokio::{
    sync::{OwnedSemaphorePermit, Semaphore, watch},
    time::timeout,
};

use super::{
    Driver,
    limits::{MOMENT, STREAMS, WAITERS, WRITERS},
    lists::Lists,
    refusal::Refusal,
};
use crate::{
    city::{CityDir, presence},
    client::command::{self, Served},
    objects,
    store::CityStore,
};

/// What all handlers share.
pub(super) struct Service {
    pub(super) city: CityDir,
    url: String,
    driver: Option<Driver>,
    idle_stores: Mutex<Vec<CityStore>>,
    /// Ticks when the store has changed, and ends when the server does.
    changes: watch::Receiver<()>,
    waiters: Semaphore,
    streams: Arc<Semaphore>,
    writers: Arc<Semaphore>,
    pub(super) lists: Lists,
}

impl Service {
    pub(super) fn new(
        city: CityDir,
        url: String,
        driver: Option<Driver>,
        changes: watch::Receiver<()>,
    ) -> Self {
        let (waiters, streams) = (Semaphore::new(WAITERS), Arc::new(Semaphore::new(STREAMS)));
        let (idle_stores, lists) = Default::default();
        let writers = Arc::new(Semaphore::new(WRITERS));
        Self { city, url, driver, idle_stores, changes, waiters, streams, writers, lists }
    }

    /// Whether commands run on the city's own store, and not through a [`Driver`].
    pub(super) fn has_store(&self) -> bool {
        self.driver.is_none()
    }

    pub(super) fn controller(&self) -> Result<objects::Controller, Error> {
        Ok(objects::Controller {
            running: true,
            pid: Some(process::id()),
            api: Some(self.url.clone()),
            ..presence::on_roster(&self.city)?.unwrap_or_default()
        })
    }

    /// Admits an event stream, and gives it the means to be woken.
    pub(super) fn subscribe(&self) -> Result<(OwnedSemaphorePermit, watch::Receiver<()>), Refusal> {
        let permit = self.streams.clone().try_acquire_owned();
        let permit = permit.map_err(|_| Refusal::busy(STREAMS, "event streams are open"))?;
        Ok((permit, self.changes.clone()))
    }

    /// Runs a command to its end.
    pub(super) async fn run(
        self: &Arc<Self>,
        command: impl Into<Command>,
    ) -> Result<Outcome, Refusal> {
        self.drive(&mut Client::new(command)).await
    }

    /// The same, for a caller that has more to ask of the client afterwards.
    pub(super) async fn drive(self: &Arc<Self>, client: &mut Client) -> Result<Outcome, Refusal> {
        let (mut changes, mut permit) = (self.changes.clone(), None);
        loop {
            match client.request() {
                Request::Done(outcome) => return Ok(outcome.clone()?),
                // A command that will wait is admitted first, so that a refusal has written nothing.
                request
                    if permit.is_none() && (client.waits() || matches!(request, Request::Wait)) =>
                {
                    let busy = |_| Refusal::busy(WAITERS, "requests wait for an outcome");
                    permit = Some(self.waiters.try_acquire().map_err(busy)?);
                }
                Request::Wait => match timeout(MOMENT, changes.changed()).await {
                    Ok(Err(_)) => return Err(ending().into()),
                    Ok(Ok(())) | Err(_) => client.reply(Reply::Waited),
                },
                _ => {
                    let mut moving = client.clone();
                    let turn = match client.of_sessions().map(|it| &it.invocation().command) {
                        Some(command) if command.only_reads() => None,
                        Some(_) | None => self.writers.clone().acquire_owned().await.ok(),
                    };
                    // The turn goes with the task, which runs on if the client hangs up.
                    let advance = move |this: &Self| {
                        let _turn = turn;
                        this.advance(&mut moving).map(|()| moving)
                    };
                    *client = self.aside(advance).await?;
                }
            }
        }
    }

    fn advance(&self, client: &mut Client) -> Result<(), Error> {
        match self.driver.as_ref().zip(client.of_sessions_mut()) {
            Some((driver, client)) => driver(client),
            None => self.lend_store(|store| {
                command::advance(&self.city, store, client, Served::ByThisProcess)
            }),
        }
    }

    /// What the agents of these sessions are doing. A driver runs the session model alone.
    pub(super) async fn agents(self: &Arc<Self>, beads: Vec<Arc<Bead>>) -> Result<Agents, Error> {
        if !self.has_store() {
            return Ok(Agents::none());
        }
        self.with_store(move |store| {
            Ok(store.read_city(|view| Agents::of(view, &beads, Presence::Running))??)
        })
        .await
    }

    /// Calls `task` with a connection to the store.
    pub(super) async fn with_store<T: Send + 'static>(
        self: &Arc<Self>,
        task: impl FnOnce(&mut CityStore) -> Result<T, Error> + Send + 'static,
    ) -> Result<T, Error> {
        self.aside(|this| this.lend_store(task)).await
    }

    fn lend_store<T>(
        &self,
        task: impl FnOnce(&mut CityStore) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let idle = || self.idle_stores.lock().unwrap_or_else(PoisonError::into_inner);
        let store = idle().pop();
        let mut store = store.map_or_else(|| self.city.existing_store()?.ok_or_else(ending), Ok)?;
        let result = task(&mut store);
        idle().push(store);
        result
    }

    async fn aside<T: Send + 'static>(
        self: &Arc<Self>,
        task: impl FnOnce(&Self) -> Result<T, Error> + Send + 'static,
    ) -> Result<T, Error> {
        let this = self.clone();
        tokio::task::spawn_blocking(move || task(&this)).await.map_err(|fault| {
            Error::new(Code::RuntimeFailed, fault.to_string(), "report this as a bug")
        })?
    }
}

fn ending() -> Error {
    Error::new(
        Code::ControllerNotRunning,
        "the API is no longer served here; an intent that was stored is kept",
        "`gc status` shows whether a controller runs, and where its API is",
    )
}

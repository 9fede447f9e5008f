//! The HTTP API. A handler turns a request into a [`Command`](gc_core::command::Command), and its
//! outcome into JSON; it resolves and decides nothing.
//!
//! The server has its own thread and its own connections to the store, and meets the controller
//! only there, as any command does. So no client can delay a pass.

mod connection;
mod guard;
mod limits;
mod lists;
mod openapi;
mod page;
mod refusal;
mod request;
mod routes;
mod service;
mod token;

use std::{
    io,
    net::{SocketAddr, TcpListener},
    sync::Arc,
    thread::{self, JoinHandle},
    time::{Duration, Instant},
};

use gc_core::{
    client::Client,
    error::{Code, Error},
};
use tokio::sync::watch;

pub use self::openapi::openapi;
use self::{service::Service, token::Token};
use crate::city::CityDir;

/// The pause between two tries for a port.
const BIND_PAUSE: Duration = Duration::from_millis(5);

/// Performs a client's requests until it is done or must wait.
pub type Driver = Box<dyn Fn(&mut Client) -> Result<(), Error> + Send + Sync>;

/// A port that is bound, and the token that will guard it.
pub struct Listener {
    city: CityDir,
    socket: TcpListener,
    address: SocketAddr,
    token: Token,
}

impl Listener {
    /// Binds `address`, and reads the city's token or makes one.
    pub fn bind(city: &CityDir, address: SocketAddr) -> Result<Self, Error> {
        Self::bind_within(city, address, Duration::ZERO)
    }

    /// The same, but a port that is in use has so long to come free.
    pub(crate) fn bind_within(
        city: &CityDir,
        address: SocketAddr,
        patience: Duration,
    ) -> Result<Self, Error> {
        let failed = |cause| cannot_serve(address, &cause);
        let began = Instant::now();
        let socket = loop {
            match TcpListener::bind(address) {
                Err(cause)
                    if cause.kind() == io::ErrorKind::AddrInUse && began.elapsed() < patience =>
                {
                    thread::sleep(BIND_PAUSE);
                }
                bound => break bound.map_err(failed)?,
            }
        };
        socket.set_nonblocking(true).map_err(failed)?;
        let address = socket.local_addr().map_err(failed)?;
        Ok(Self { city: city.clone(), socket, address, token: Token::of(city)? })
    }

    /// Serves the city, for the process that is its controller.
    pub fn serve(self) -> Result<Server, Error> {
        self.spawn(None)
    }

    /// The same, but commands are run by `driver`, as in a simulation.
    pub fn serve_with(self, driver: Driver) -> Result<Server, Error> {
        self.spawn(Some(driver))
    }

    fn spawn(self, driver: Option<Driver>) -> Result<Server, Error> {
        let Self { city, socket, address, token } = self;
        let failed = |cause| cannot_serve(address, &cause);
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .max_blocking_threads(limits::STORE_THREADS)
            .build()
            .map_err(failed)?;
        let socket = {
            let _within = runtime.enter();
            tokio::net::TcpListener::from_std(socket).map_err(failed)?
        };
        let (teller, changes) = watch::channel(());
        let service = Arc::new(Service::new(city, url(address), driver, changes.clone()));
        let router = guard::around(routes::router().with_state(service).into(), token);
        let serve = move || {
            runtime.block_on(connection::serve(socket, router, changes));
            runtime.shutdown_background();
        };
        let thread = thread::Builder::new().name("api".into()).spawn(serve).map_err(failed)?;
        Ok(Server { address, teller: Some(teller), thread: Some(thread) })
    }
}

/// The API while it is served. Dropping it frees the port, and gives the requests that are under
/// way a moment to finish.
pub struct Server {
    address: SocketAddr,
    /// Its end is the signal to stop.
    teller: Option<watch::Sender<()>>,
    thread: Option<JoinHandle<()>>,
}

impl Server {
    /// Where it listens.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// The same, as a URL.
    pub fn url(&self) -> String {
        url(self.address)
    }

    /// Wakes the event streams, and the requests that wait for an outcome. It never blocks.
    pub fn tell_of_changes(&self) {
        self.teller.iter().for_each(|teller| teller.send_replace(()));
    }

    /// Ends it without waiting for that.
    pub fn retire(mut self) {
        self.thread = None;
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.teller = None;
        if let Some(thread) = self.thread.take() {
            let _ = thread.join();
        }
    }
}

fn url(address: SocketAddr) -> String {
    format!("http://{address}")
}

fn cannot_serve(address: SocketAddr, cause: &io::Error) -> Error {
    let hint = match cause.kind() {
        io::ErrorKind::AddrInUse => {
            "end the program that has that port, or change `[api] port`; \"auto\" takes a free one"
        }
        _ => "check `port` and `bind` under `[api]`",
    };
    Error::new(Code::RuntimeFailed, format!("cannot serve the API on {address}: {cause}"), hint)
}

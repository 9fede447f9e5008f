//! One connection, for callers that are not async. Every call ends in bounded time.

use std::{
    future::poll_fn,
    sync::{
        Arc, OnceLock,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Duration,
};

use tokio::{runtime::Runtime, time::timeout};
use tokio_postgres::{
    AsyncMessage, Client, Row,
    types::{ToSql, Type},
};

use super::{address::Address, fault::Fault};
use crate::system::background;

/// The longest wait for a connection, over all the hosts of a URL.
const CONNECT_LIMIT: Duration = Duration::from_secs(30);
/// The longest wait for a statement, which may be behind a large import.
const STATEMENT_LIMIT: Duration = Duration::from_secs(120);

/// Every statement has an index made for it, which stale statistics must not talk the planner out
/// of. A commit is durable whatever the server's default, and a client that takes no more data
/// loses its locks.
const SETTINGS: &str = "
    SET enable_seqscan = off; SET enable_bitmapscan = off;
    SET enable_hashjoin = off; SET enable_mergejoin = off; SET jit = off;
    SET tcp_user_timeout = '10s';
    SELECT set_config('synchronous_commit', 'on', false)
        WHERE current_setting('synchronous_commit') = 'off'";

pub(super) type Parameters<'a> = &'a [(&'a (dyn ToSql + Sync), Type)];
/// Is called at each notification, and when the connection ends.
pub(super) type Bell = Arc<OnceLock<Box<dyn Fn() + Send + Sync>>>;

pub(super) struct Connection {
    pub(super) client: Arc<Client>,
    pub(super) bell: Bell,
    pub(super) runtime: &'static Runtime,
    limit: Duration,
    driver: tokio::task::AbortHandle,
    is_lost: AtomicBool,
}

impl Connection {
    pub(super) fn open(address: &Address) -> Result<Self, Fault> {
        let (runtime, tls) = (background::runtime()?, address.tls()?);
        let connected =
            runtime.block_on(async { timeout(CONNECT_LIMIT, address.config.connect(tls)).await });
        let (client, mut socket) = connected.map_err(|_| Fault::Silent)??;
        let bell = Bell::default();
        let rung = bell.clone();
        let driver = runtime.spawn(async move {
            let ring = || rung.get().into_iter().for_each(|ring| ring());
            while let Some(Ok(message)) = poll_fn(|context| socket.poll_message(context)).await {
                if matches!(message, AsyncMessage::Notification(_)) {
                    ring();
                }
            }
            // So that whoever is woken finds the client closed.
            drop(socket);
            ring();
        });
        let connection = Self {
            client: Arc::new(client),
            bell,
            runtime,
            limit: STATEMENT_LIMIT,
            driver: driver.abort_handle(),
            is_lost: AtomicBool::new(false),
        };
        connection.run(SETTINGS)?;
        Ok(connection)
    }

    pub(super) fn impatient(mut self, limit: Duration) -> Self {
        self.limit = limit;
        self
    }

    pub(super) fn is_usable(&self) -> bool {
        !self.is_lost.load(Relaxed) && !self.client.is_closed()
    }

    /// Runs statements that take no parameters, in one round trip.
    pub(super) fn run(&self, statements: &str) -> Result<(), Fault> {
        self.wait_for(self.client.batch_execute(statements))
    }

    pub(super) fn query(&self, sql: &str, parameters: Parameters<'_>) -> Result<Vec<Row>, Fault> {
        self.wait_for(self.client.query_typed(sql, parameters))
    }

    fn wait_for<T>(
        &self,
        answer: impl Future<Output = Result<T, tokio_postgres::Error>>,
    ) -> Result<T, Fault> {
        let answer = self.runtime.block_on(async { timeout(self.limit, answer).await });
        let answer = answer.map_err(|_| Fault::Silent).and_then(|answer| Ok(answer?));
        answer.inspect_err(|fault| _ = self.is_lost.fetch_or(fault.is_loss(), Relaxed))
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        // It would go on waiting for its answer.
        if self.is_lost.load(Relaxed) {
            self.driver.abort();
        }
    }
}

//! The connections of one process to its database.

use std::{
    path::Path,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use gc_core::store::Unreadable;
use tokio_postgres::Row;

use super::{
    Postgres,
    address::Address,
    connection::{Connection, Parameters},
    election::{self, Lease},
    fault::Fault,
    schema,
};
use crate::store::{
    CityStore,
    shared::{Candidacy, Roster, SharedStore},
};

/// Clones share their idle connections.
#[derive(Clone)]
pub(crate) struct Server(Arc<Pool>);

struct Pool {
    address: Address,
    idle: Mutex<Vec<Connection>>,
}

impl Server {
    pub(crate) fn new(url: &str, dir: &Path) -> Result<Self, String> {
        Ok(Self(Arc::new(Pool { address: Address::parse(url, dir)?, idle: Mutex::default() })))
    }

    pub(super) fn connect(&self) -> Result<Connection, Fault> {
        Connection::open(&self.0.address)
    }

    pub(super) fn query(&self, sql: &str, parameters: Parameters<'_>) -> Result<Vec<Row>, Fault> {
        let (connection, rows) = self.lend(|connection| connection.query(sql, parameters))?;
        self.idle().push(connection);
        Ok(rows)
    }

    /// Calls `work` in the transaction that `begin` opens. Unless it fails, it must end that.
    pub(super) fn transact<T>(
        &self,
        begin: &str,
        work: impl FnOnce(&Connection) -> Result<T, Fault>,
    ) -> Result<T, Fault> {
        let (connection, ()) = self.lend(|connection| connection.run(begin))?;
        // A connection that has failed is closed, which rolls its transaction back.
        let done = work(&connection)?;
        self.idle().push(connection);
        Ok(done)
    }

    /// A connection on which `first`, which must be safe to repeat, has succeeded.
    fn lend<T>(
        &self,
        first: impl Fn(&Connection) -> Result<T, Fault>,
    ) -> Result<(Connection, T), Fault> {
        let idle = self.idle().pop();
        if let Some(connection) = idle.filter(Connection::is_usable) {
            match first(&connection) {
                // The server may have restarted since, and then none of the others is of use.
                Err(fault @ Fault::Postgres(_)) if fault.is_loss() => self.idle().clear(),
                answer => return Ok((connection, answer?)),
            }
        }
        let connection = self.connect()?;
        let answer = first(&connection)?;
        Ok((connection, answer))
    }

    fn idle(&self) -> MutexGuard<'_, Vec<Connection>> {
        self.0.idle.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// What `attempt` gives, with a failure put into words.
    pub(super) fn at<T>(
        &self,
        attempt: impl FnOnce() -> Result<T, Fault>,
    ) -> Result<T, Unreadable> {
        attempt().map_err(|fault| Unreadable(format!("{}: {}", self.describe(), fault.explain())))
    }
}

impl SharedStore for Server {
    fn describe(&self) -> &str {
        &self.0.address.shown
    }

    fn open(&self) -> Result<CityStore, Unreadable> {
        Ok(CityStore::Postgres(Postgres::on(self)?))
    }

    fn open_existing(&self) -> Result<Option<CityStore>, Unreadable> {
        let identity = self.at(|| schema::identify(self))?;
        Ok(identity.map(|identity| CityStore::Postgres(Postgres::new(self, identity))))
    }

    fn roster(&self) -> Result<Roster, Unreadable> {
        self.at(|| election::roster(self))
    }

    fn stand(&self) -> Result<Arc<dyn Candidacy>, Unreadable> {
        Ok(Arc::new(self.at(|| Lease::new(self))?))
    }
}

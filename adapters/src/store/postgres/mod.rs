//! The store in a PostgreSQL database, which processes on any number of machines may use at once.

mod address;
mod commit;
mod connection;
mod election;
mod fault;
mod journal;
mod locks;
mod schema;
mod server;
mod view;

use std::{path::Path, time::Duration};

use gc_core::{
    city::{CityCommit, CityView},
    store::{Commit, Snapshot, Unreadable, Verdict},
    time::Timestamp,
};

pub(super) use self::server::Server;
use self::{schema::Identity, view::View};
use super::{FORMAT, Store, Witness, city_commits, parsed::Parsed};

/// How long a process may be silent while it has the lead or a commit's locks.
const GRACE: Duration = Duration::from_secs(5);
/// The most rows that one statement reads by key or writes.
const BATCH: usize = 2000;

/// A city's tables in a PostgreSQL database. A connection that is lost is made again at the next call.
pub struct Postgres {
    server: Server,
    identity: Identity,
    parsed: Parsed,
}

impl Postgres {
    /// Opens the store at `url`, creating its tables if there are none.
    pub fn open(url: &str) -> Result<Self, Unreadable> {
        let unusable = |cause| Unreadable(format!("its URL cannot be used: {cause}"));
        Self::on(&Server::new(url, Path::new("")).map_err(unusable)?)
    }

    fn on(server: &Server) -> Result<Self, Unreadable> {
        Ok(Self::new(server, server.at(|| schema::identify_or_create(server))?))
    }

    fn new(server: &Server, identity: Identity) -> Self {
        Self { server: server.clone(), identity, parsed: Parsed::default() }
    }

    /// Keeps the records of each read for the next, which suits a connection that makes passes.
    pub fn remember_reads(&mut self) {
        self.parsed.enable();
    }

    /// The random ID that tells this store's runtimes from every other's.
    pub fn id(&self) -> &str {
        &self.identity.id
    }

    pub(super) fn read_city<T>(
        &mut self,
        read: impl FnOnce(CityView<'_>) -> T,
    ) -> Result<T, Unreadable> {
        self.parsed.age();
        self.server.at(|| {
            self.server.transact("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY", |connection| {
                let view = View::new(&self.server, connection, &self.parsed);
                let answer = read(CityView::new(&view, &view));
                // What was read stands, and a connection that is lost is not used again.
                let _ = connection.run("ROLLBACK");
                Ok(answer)
            })
        })
    }

    pub(super) fn migrate(&self) -> Result<(), Unreadable> {
        // Only a store that needs it is locked whole.
        self.server.at(|| match schema::format(&self.server)? {
            FORMAT => Ok(()),
            _ => commit::migrate(self),
        })
    }

    pub(super) fn apply_before(
        &mut self,
        witness: Witness<'_>,
        commits: &[CityCommit],
        now: Timestamp,
    ) -> Result<Vec<Verdict>, Unreadable> {
        commit::apply(self, witness, commits, now)
    }

    /// Fails as a commit would if the tables cannot be written. It changes nothing.
    pub fn check_writable(&self) -> Result<(), Unreadable> {
        self.server.at(|| self.server.query("DELETE FROM gc_records WHERE false", &[]).map(drop))
    }
}

impl Store for Postgres {
    fn read<T>(&mut self, read: impl FnOnce(&dyn Snapshot) -> T) -> Result<T, Unreadable> {
        self.read_city(|view| read(view.sessions))
    }

    fn apply(&mut self, commits: &[Commit], now: Timestamp) -> Result<Vec<Verdict>, Unreadable> {
        self.apply_before(None, &city_commits(commits), now)
    }
}

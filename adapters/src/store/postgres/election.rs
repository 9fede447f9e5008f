//! The leader is whoever holds an advisory lock. The server drops a connection's locks when it
//! closes, and closes one that has been silent for [`GRACE`]. So no clocks are compared, and leading
//! takes no writes.

use std::{
    sync::{Arc, Mutex, PoisonError},
    time::{Duration, Instant},
};

use gc_core::store::Unreadable;
use tokio::{task::AbortHandle, time};
use tokio_postgres::{Row, types::Type};

use super::{
    GRACE,
    connection::Connection,
    fault::Fault,
    locks::{CANDIDATE, LEADER, SERVING},
    schema::{self, Identity},
    server::Server,
};
use crate::store::shared::{Candidacy, Roster};

const HEARTBEAT: Duration = Duration::from_secs(1);

pub(super) struct Lease {
    server: Server,
    identity: Identity,
    connection: Connection,
    /// When the latest heartbeat that was answered had been sent.
    renewed: Arc<Mutex<Instant>>,
    heart: AbortHandle,
}

impl Lease {
    pub(super) fn new(server: &Server) -> Result<Self, Fault> {
        let identity = schema::identify_or_create(server)?;
        let connection = server.connect()?.impatient(GRACE);
        refuse_transaction_pooling(server, &connection)?;
        let renewed = Arc::new(Mutex::new(Instant::now()));
        connection.run(&format!(
            "SET idle_session_timeout = {}; SELECT pg_advisory_lock_shared({}, {CANDIDATE})",
            GRACE.as_millis(),
            identity.lock_class
        ))?;
        let (client, bell, noted) =
            (connection.client.clone(), connection.bell.clone(), renewed.clone());
        let heart = connection.runtime.spawn(async move {
            loop {
                time::sleep(HEARTBEAT).await;
                let sent = Instant::now();
                let Ok(Ok(())) = time::timeout(GRACE, client.batch_execute("")).await else {
                    break;
                };
                *noted.lock().unwrap_or_else(PoisonError::into_inner) = sent;
            }
            bell.get().into_iter().for_each(|ring| ring());
        });
        let heart = heart.abort_handle();
        Ok(Self { server: server.clone(), identity, connection, renewed, heart })
    }

    fn try_lock(&self, key: i32) -> Result<bool, Unreadable> {
        self.server.at(|| {
            let select =
                format!("SELECT WHERE pg_try_advisory_lock({}, {key})", self.identity.lock_class);
            Ok(!self.connection.query(&select, &[])?.is_empty())
        })
    }

    /// On another connection, since a commit may be holding the row and heartbeats must not wait.
    fn post(&self, column: &str, text: Option<&str>) -> Result<(), Unreadable> {
        let update =
            format!("UPDATE gc_store SET {column} = $1 WHERE {column} IS DISTINCT FROM $1");
        match self.is_current() {
            true => self.server.at(|| self.server.query(&update, &[(&text, Type::TEXT)]).map(drop)),
            false => Ok(()),
        }
    }
}

impl Candidacy for Lease {
    fn try_lead(&self) -> Result<bool, Unreadable> {
        self.try_lock(LEADER)
    }

    fn is_current(&self) -> bool {
        let renewed = *self.renewed.lock().unwrap_or_else(PoisonError::into_inner);
        self.connection.is_usable() && renewed.elapsed() < GRACE
    }

    fn announce(&self) -> Result<(), Unreadable> {
        let lock = format!("SELECT pg_advisory_lock({}, {SERVING})", self.identity.lock_class);
        self.server.at(|| self.connection.run(&lock))
    }

    fn post_api_url(&self, url: Option<&str>) -> Result<(), Unreadable> {
        self.post("api_url", url)
    }

    fn post_blindness(&self, why: Option<&str>) -> Result<(), Unreadable> {
        self.post("blindness", why)
    }

    fn listen(&self, rung: Box<dyn Fn() + Send + Sync>) -> Result<(), Unreadable> {
        self.connection.bell.get_or_init(|| rung);
        let listen = format!("LISTEN \"gc_{}\"", self.identity.id.replace('"', "\"\""));
        self.server.at(|| self.connection.run(&listen))
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        self.heart.abort();
        // Closing frees the locks too, but not by the time that this process has moved on.
        if self.is_current() {
            let _ = self.connection.run("SELECT pg_advisory_unlock_all()");
        }
    }
}

/// Such a pooler lends one backend to several connections in turn, so that every controller could
/// hold the same lock. It shows when two connections get one backend, or one gets two.
fn refuse_transaction_pooling(server: &Server, connection: &Connection) -> Result<(), Fault> {
    const BACKEND: &str = "SELECT pg_backend_pid()";
    let number = |rows: Vec<Row>| rows.first().map(|row| row.try_get::<_, i32>(0)).transpose();
    let own = number(connection.query(BACKEND, &[])?)?;
    let other = number(server.query(BACKEND, &[])?)?;
    if own == other || own != number(connection.query(BACKEND, &[])?)? {
        let cause = "it is behind a pooler in transaction mode, where no controller can hold the \
                     lead; use session mode, or connect directly";
        return Err(Fault::Other(cause.into()));
    }
    Ok(())
}

pub(super) fn roster(server: &Server) -> Result<Roster, Fault> {
    let select = format!(
        "SELECT max(objid::bigint), substr(application_name, 4), api_url, blindness
         FROM gc_store
         JOIN pg_locks ON locktype = 'advisory' AND granted AND objsubid = 2
             AND classid::bigint = lock_class AND objid::bigint BETWEEN {CANDIDATE} AND {SERVING}
             AND database = (SELECT oid FROM pg_database WHERE datname = current_database())
         JOIN pg_stat_activity USING (pid)
         GROUP BY pid, 2, 3, 4 ORDER BY 2"
    );
    let rows = match server.query(&select, &[]) {
        Err(fault) if fault.is_missing_table() => Vec::new(),
        rows => rows?,
    };
    let mut roster = Roster::default();
    for row in rows {
        let (highest_lock, name): (i64, String) = (row.try_get(0)?, row.try_get(1)?);
        if highest_lock == i64::from(SERVING) {
            (roster.serving, roster.api_url) = (Some(name), row.try_get(2)?);
            roster.blindness = row.try_get(3)?;
        } else if highest_lock == i64::from(LEADER) {
            roster.rising = Some(name);
        } else {
            roster.standbys.push(name);
        }
    }
    Ok(roster)
}

//! The store inside one transaction.

use std::{cell::RefCell, collections::HashMap};

use gc_core::store::{Index, Key, Record, Snapshot, Unreadable};
use tokio_postgres::{Row, types::Type};

use super::{BATCH, connection::Connection, fault::Fault, server::Server};
use crate::store::parsed::Parsed;

pub(super) struct View<'a> {
    server: &'a Server,
    connection: &'a Connection,
    parsed: &'a Parsed,
    /// The records that have been read, since each read costs a round trip.
    known: RefCell<HashMap<Key, Option<Record>>>,
}

pub(super) fn bytes(name: &impl ToString) -> Vec<u8> {
    name.to_string().into_bytes()
}

impl<'a> View<'a> {
    pub(super) fn new(server: &'a Server, connection: &'a Connection, parsed: &'a Parsed) -> Self {
        Self { server, connection, parsed, known: RefCell::default() }
    }

    /// Reads these records, many to a round trip.
    pub(super) fn fetch(&self, keys: &[Key]) -> Result<(), Fault> {
        for keys in keys.chunks(BATCH) {
            let rows = self.connection.query(
                "SELECT (SELECT value FROM gc_records WHERE key = wanted)
                 FROM unnest($1) WITH ORDINALITY AS keys (wanted, place) ORDER BY place",
                &[(&Vec::from_iter(keys.iter().map(bytes)), Type::BYTEA_ARRAY)],
            )?;
            for (key, row) in keys.iter().zip(&rows) {
                let record = self.record(row)?;
                self.known.borrow_mut().insert(key.clone(), record);
            }
        }
        Ok(())
    }

    fn record(&self, row: &Row) -> Result<Option<Record>, Fault> {
        let text: Option<&str> = row.try_get(0)?;
        Ok(text.map(|text| self.parsed.parse(text)).transpose()?)
    }

    fn of_index(&self, sql: &str, index: &Index, limit: u32) -> Result<Vec<Row>, Fault> {
        self.connection.query(sql, &[(&bytes(index), Type::BYTEA), (&i64::from(limit), Type::INT8)])
    }
}

/// The one number that a query gives.
pub(super) fn number<T: TryFrom<i64>>(rows: &[Row]) -> Result<T, Fault> {
    let number: Option<i64> = rows.first().map(|row| row.try_get(0)).transpose()?;
    number.and_then(|number| number.try_into().ok()).ok_or_else(super::schema::emptied)
}

impl Snapshot for View<'_> {
    fn get(&self, key: &Key) -> Result<Option<Record>, Unreadable> {
        if !self.known.borrow().contains_key(key) {
            self.server.at(|| self.fetch(std::slice::from_ref(key)))?;
        }
        Ok(self.known.borrow().get(key).cloned().flatten())
    }

    fn scan(&self, index: &Index, limit: u32) -> Result<Vec<Record>, Unreadable> {
        let select = "SELECT (SELECT value FROM gc_records WHERE key = gc_postings.key)
            FROM gc_postings WHERE name = $1 ORDER BY rank, key_length, key LIMIT $2";
        let missing = || format!("a record of {index} is missing; restore it from a backup").into();
        self.server.at(|| {
            let rows = self.of_index(select, index, limit)?;
            rows.iter().map(|row| self.record(row)?.ok_or_else(missing)).collect()
        })
    }

    fn count(&self, index: &Index, limit: u32) -> Result<u32, Unreadable> {
        let select =
            "SELECT count(*) FROM (SELECT FROM gc_postings WHERE name = $1 LIMIT $2) AS it";
        self.server.at(|| number(&self.of_index(select, index, limit)?))
    }

    fn last_serial(&self) -> Result<u64, Unreadable> {
        let select = "SELECT coalesce(max(serial), 0) FROM gc_records";
        self.server.at(|| number(&self.connection.query(select, &[])?))
    }
}

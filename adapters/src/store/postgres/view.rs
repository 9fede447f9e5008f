//! The store inside one transaction.

use std::{
    cell::{OnceCell, RefCell},
    collections::HashMap,
    fmt::Display,
    sync::Arc,
};

use gc_core::{
    city::{Detail, DetailIndex, DetailKey, Details},
    store::{ALL, Index, Key, Record, Snapshot, Stored, Unreadable},
    tracker::Listing,
    work::Work,
};
use tokio_postgres::{Row, types::Type};

use super::{BATCH, connection::Connection, fault::Fault, server::Server};
use crate::store::{FORMAT, parsed::Parsed};

pub(super) struct View<'a> {
    server: &'a Server,
    connection: &'a Connection,
    parsed: &'a Parsed,
    /// The records that have been read, since each read costs a round trip.
    known: RefCell<HashMap<Key, Option<Record>>>,
    known_details: RefCell<HashMap<DetailKey, Option<Detail>>>,
    format: OnceCell<i32>,
}

pub(super) fn bytes(name: &impl ToString) -> Vec<u8> {
    name.to_string().into_bytes()
}

impl<'a> View<'a> {
    pub(super) fn new(server: &'a Server, connection: &'a Connection, parsed: &'a Parsed) -> Self {
        let (known, known_details, format) = Default::default();
        Self { server, connection, parsed, known, known_details, format }
    }

    /// Reads these records, many to a round trip.
    pub(super) fn fetch(&self, keys: &[Key]) -> Result<(), Fault> {
        for (key, row) in keys.iter().zip(self.rows(keys)?) {
            let record = self.record(&row)?;
            self.known.borrow_mut().insert(key.clone(), record);
        }
        Ok(())
    }

    /// The same for details.
    pub(super) fn fetch_details(&self, keys: &[DetailKey]) -> Result<(), Fault> {
        for (key, row) in keys.iter().zip(self.rows(keys)?) {
            self.known_details.borrow_mut().insert(key.clone(), detail(&row)?);
        }
        Ok(())
    }

    /// One row for each key, whose value is null if the key holds nothing.
    fn rows(&self, keys: &[impl ToString]) -> Result<Vec<Row>, Fault> {
        let mut rows = Vec::new();
        for keys in keys.chunks(BATCH) {
            rows.extend(self.connection.query(
                "SELECT (SELECT value FROM gc_records WHERE key = wanted)
                 FROM unnest($1) WITH ORDINALITY AS keys (wanted, place) ORDER BY place",
                &[(&Vec::from_iter(keys.iter().map(bytes)), Type::BYTEA_ARRAY)],
            )?);
        }
        Ok(rows)
    }

    fn record(&self, row: &Row) -> Result<Option<Record>, Fault> {
        let text: Option<&str> = row.try_get(0)?;
        Ok(text.map(|text| self.parsed.parse(text)).transpose()?)
    }

    /// The first `limit` members of an index.
    fn members<T>(
        &self,
        index: &impl Display,
        limit: u32,
        parse: impl Fn(&Row) -> Result<Option<T>, Fault>,
    ) -> Result<Vec<T>, Unreadable> {
        let select = "SELECT (SELECT value FROM gc_records WHERE key = gc_postings.key)
            FROM gc_postings WHERE name = $1 ORDER BY rank, key_length, key LIMIT $2";
        let missing = || format!("a record of {index} is missing; restore it from a backup").into();
        self.server.at(|| {
            let rows = self.of_index(select, index, limit)?;
            rows.iter().map(|row| parse(row)?.ok_or_else(missing)).collect()
        })
    }

    fn of_index(&self, sql: &str, index: &impl Display, limit: u32) -> Result<Vec<Row>, Fault> {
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
        self.members(index, limit, |row| self.record(row))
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

impl Details for View<'_> {
    fn are_writable(&self) -> Result<bool, Unreadable> {
        if self.format.get().is_none() {
            let select = "SELECT format::bigint FROM gc_store";
            let _ =
                self.format.set(self.server.at(|| number(&self.connection.query(select, &[])?))?);
        }
        Ok(self.format.get() == Some(&FORMAT))
    }

    fn listed(&self, listing: &Listing, limit: u32) -> Result<Option<Vec<Arc<Work>>>, Unreadable> {
        if !self.are_writable()? {
            return Ok(None);
        }
        let records = self.members(listing, limit, |row| self.record(row))?;
        Ok(Some(records.into_iter().filter_map(Work::of).collect()))
    }

    fn detail(&self, key: &DetailKey) -> Result<Option<Detail>, Unreadable> {
        if !self.known_details.borrow().contains_key(key) {
            self.server.at(|| self.fetch_details(std::slice::from_ref(key)))?;
        }
        Ok(self.known_details.borrow().get(key).cloned().flatten())
    }

    fn details(&self, index: DetailIndex) -> Result<Vec<Detail>, Unreadable> {
        self.members(&index, ALL, detail)
    }
}

fn detail(row: &Row) -> Result<Option<Detail>, Fault> {
    let text: Option<&str> = row.try_get(0)?;
    Ok(text.map(serde_json::from_str).transpose()?)
}

//! The tables, their version, and how they are created.

use super::{fault::Fault, server::Server};
use crate::store::{FORMAT, check_format};

/// Names are `bytea`, which holds a NUL and sorts as `gc-core` does whatever the collation.
const TABLES: &str = "
    CREATE TABLE IF NOT EXISTS gc_store (
        only_row boolean PRIMARY KEY DEFAULT true CHECK (only_row),
        format integer NOT NULL,
        id text NOT NULL DEFAULT replace(gen_random_uuid()::text, '-', ''),
        lock_class integer NOT NULL DEFAULT 1 + floor(random() * 2147483646),
        journal_end bigint NOT NULL DEFAULT 0,
        api_url text,
        blindness text
    );

    CREATE TABLE IF NOT EXISTS gc_records (key bytea PRIMARY KEY, serial bigint, value text NOT NULL);
    CREATE INDEX IF NOT EXISTS gc_records_by_serial ON gc_records (serial) WHERE serial IS NOT NULL;

    CREATE TABLE IF NOT EXISTS gc_postings (
        name bytea, rank bigint, key_length bigint, key bytea,
        PRIMARY KEY (name, rank, key_length, key)
    );

    CREATE TABLE IF NOT EXISTS gc_journal (
        sequence bigint PRIMARY KEY, at bigint NOT NULL,
        subject bytea NOT NULL, template bytea, handle bytea, event text NOT NULL
    );
    CREATE INDEX IF NOT EXISTS gc_journal_by_subject ON gc_journal (subject, sequence);
    CREATE INDEX IF NOT EXISTS gc_journal_by_template ON gc_journal (template, sequence)
        WHERE template IS NOT NULL;

    CREATE TABLE IF NOT EXISTS gc_receipts (id bytea PRIMARY KEY, at timestamptz NOT NULL DEFAULT now());
    CREATE INDEX IF NOT EXISTS gc_receipts_by_age ON gc_receipts (at);
";

/// What tells one store from every other.
pub(super) struct Identity {
    pub(super) id: String,
    /// The first half of the key of each of its advisory locks, which are the whole database's.
    pub(super) lock_class: i32,
}

/// The store that is there, if one is.
pub(super) fn identify(server: &Server) -> Result<Option<Identity>, Fault> {
    let rows = match server.query("SELECT format, id, lock_class FROM gc_store", &[]) {
        Err(fault) if fault.is_missing_table() => return Ok(None),
        rows => rows?,
    };
    let row = rows.first().ok_or_else(emptied)?;
    check_format(row.try_get(0)?, &[])?;
    Ok(Some(Identity { id: row.try_get(1)?, lock_class: row.try_get(2)? }))
}

pub(super) fn identify_or_create(server: &Server) -> Result<Identity, Fault> {
    if let Some(identity) = identify(server)? {
        return Ok(identity);
    }
    // `IF NOT EXISTS` does not by itself keep two creators apart.
    let begin = "BEGIN ISOLATION LEVEL READ COMMITTED; SELECT pg_advisory_xact_lock(0, hashtext('gc_store'))";
    server.transact(begin, |connection| {
        connection.run(&format!(
            "{TABLES} INSERT INTO gc_store (format) VALUES ({FORMAT}) ON CONFLICT DO NOTHING; COMMIT"
        ))
    })?;
    identify(server)?.ok_or_else(emptied)
}

/// The format covers the tables, the JSON of records, the names of indexes, and what is locked for
/// a commit.
pub(super) fn format(server: &Server) -> Result<i32, Fault> {
    let rows = server.query("SELECT format FROM gc_store", &[])?;
    Ok(rows.first().ok_or_else(emptied)?.try_get(0)?)
}

pub(super) fn emptied() -> Fault {
    Fault::Other("the store that was here is gone; restore it from a backup".into())
}

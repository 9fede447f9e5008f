//! The SQLite file: its tables, its version, and how it is created and opened.

use std::{
    error::Error,
    fs::{self, File},
    path::Path,
    thread,
    time::Duration,
};

use rusqlite::{Connection, OpenFlags, Transaction, TransactionBehavior};

use crate::{
    store::{FORMAT, check_format},
    system::make_private,
};

const TABLES: &str = "
    CREATE TABLE store (id TEXT NOT NULL) STRICT;
    INSERT INTO store VALUES (lower(hex(randomblob(16))));

    CREATE TABLE records (key TEXT PRIMARY KEY, serial INTEGER, value TEXT NOT NULL) STRICT;
    CREATE INDEX records_by_serial ON records (serial) WHERE serial IS NOT NULL;

    CREATE TABLE postings (
        name TEXT NOT NULL, rank INTEGER NOT NULL, key_length INTEGER NOT NULL, key TEXT NOT NULL,
        PRIMARY KEY (name, rank, key_length, key)
    ) STRICT, WITHOUT ROWID;

    CREATE TABLE journal (sequence INTEGER PRIMARY KEY, at INTEGER NOT NULL, event TEXT NOT NULL) STRICT;
    CREATE INDEX journal_by_subject ON journal (event ->> 'subject');
    CREATE INDEX journal_by_template ON journal (event ->> 'template') WHERE event ->> 'template' IS NOT NULL;
";

const BUSY_PAUSE: Duration = Duration::from_millis(1);
const BUSY_PAUSES: i32 = 120_000;

/// Builds the file beside its place and renames it there, so that nobody sees half a store. Switching
/// to WAL needs the file to itself, and SQLite does not always wait for that.
pub(super) fn create(path: &Path) -> Result<(), Box<dyn Error>> {
    let dir = File::open(path.parent().unwrap_or(path))?;
    dir.lock()?;
    if path.exists() {
        return Ok(());
    }
    // SQLite would apply it to the new file.
    if path.with_extension("db-wal").exists() {
        return Err("it is missing, but its `-wal` is not; put it back, or move `store.db*` away to start afresh".into());
    }
    let draft = path.with_extension("new");
    File::create(&draft)?;
    make_private(&draft)?;
    let connection = Connection::open(&draft)?;
    // A draft that is cut short is begun again, so it is synced only once, when it is whole.
    connection.execute_batch("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF;")?;
    connection
        .execute_batch(&format!("BEGIN; {TABLES} PRAGMA user_version = {FORMAT}; COMMIT;"))?;
    connection.pragma_update(None, "journal_mode", "wal")?;
    connection.close().map_err(|(_, error)| error)?;
    File::open(&draft)?.sync_all()?;
    fs::rename(&draft, path)?;
    Ok(dir.sync_all()?)
}

pub(super) fn connect(path: &Path) -> Result<Connection, Box<dyn Error>> {
    let mut connection = Connection::open_with_flags(
        path,
        OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX,
    )?;
    // SQLite's own handler backs off to 100 ms, so that a busy city starves whoever has waited longest.
    connection.busy_handler(Some(|pauses: i32| {
        thread::sleep(BUSY_PAUSE);
        pauses < BUSY_PAUSES
    }))?;
    // In WAL mode only FULL syncs each commit, and on macOS only `fullfsync` reaches the disk.
    connection.execute_batch("PRAGMA synchronous = FULL; PRAGMA fullfsync = ON;")?;
    check_format(format(&connection)?, &[])?;
    Ok(connection)
}

/// Writes the store at `source` into the empty file `target`, and checks the result.
pub(crate) fn copy(source: &Path, target: &Path) -> Result<(), Box<dyn Error>> {
    let target_name = target.to_str().ok_or("the path to copy it to is not UTF-8")?;
    connect(source)?.execute("VACUUM INTO ?", [target_name])?;
    let copy = connect(target)?;
    let verdict: String = copy.pragma_query_value(None, "integrity_check", |row| row.get(0))?;
    if verdict != "ok" {
        return Err(format!("it is damaged: {verdict}").into());
    }
    copy.query_row("SELECT id FROM store", [], |_| Ok(())).map_err(|_| "it is no store of `gc`")?;
    copy.pragma_update(None, "journal_mode", "wal")?;
    Ok(copy.close().map_err(|(_, error)| error)?)
}

/// The format covers the tables, the JSON of records and the names of indexes.
pub(super) fn format(connection: &Connection) -> rusqlite::Result<i32> {
    connection.pragma_query_value(None, "user_version", |row| row.get(0))
}

/// Writes the format anew, as `change` makes it in the same transaction.
pub(super) fn set_format(
    connection: &Connection,
    change: impl FnOnce(&Connection, i32) -> Result<i32, Box<dyn Error>>,
) -> Result<(), Box<dyn Error>> {
    let transaction = Transaction::new_unchecked(connection, TransactionBehavior::Immediate)?;
    let current = format(&transaction)?;
    check_format(current, &[])?;
    transaction.pragma_update(None, "user_version", change(&transaction, current)?)?;
    Ok(transaction.commit()?)
}

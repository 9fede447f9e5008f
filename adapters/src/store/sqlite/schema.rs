//! The SQLite file: its tables, its version, and how it is created and opened.

use std::{
    error::Error,
    fs::{self, File},
    path::Path,
    thread,
    time::Duration,
};

use rusqlite::{Connection, OpenFlags};

/// Covers the tables, the JSON of records and the names of indexes.
pub(super) const VERSION: i32 = 1;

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
    let connection = Connection::open(&draft)?;
    connection
        .execute_batch(&format!("BEGIN; {TABLES} PRAGMA user_version = {VERSION}; COMMIT;"))?;
    connection.pragma_update(None, "journal_mode", "wal")?;
    connection.close().map_err(|(_, error)| error)?;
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
    check_version(&connection)?;
    Ok(connection)
}

pub(super) fn check_version(connection: &Connection) -> Result<(), Box<dyn Error>> {
    match connection.pragma_query_value(None, "user_version", |row| row.get::<_, i32>(0))? {
        VERSION => Ok(()),
        newer if newer > VERSION => Err(format!(
            "it has format {newer}, and this `gc` reads up to {VERSION}; use a newer `gc`"
        )
        .into()),
        _ => Err(
            "it is not a store of `gc`; restore it from a backup, or move `store.db*` away to start afresh"
                .into(),
        ),
    }
}

//! The embedded store. Any number of processes may use one file at once.

mod fault;
mod history;
mod schema;

use std::{
    error::Error,
    path::{Path, PathBuf},
};

use gc_core::{
    store::{Commit, Index, Key, Record, Snapshot, Unreadable, Verdict, Write},
    time::Timestamp,
};
use rusqlite::{Connection, OptionalExtension, TransactionBehavior, params};

use super::{Entry, KEPT_EVENTS, Store, TRIM_STEP, Witness, parsed::Parsed, postings};

type Fallible<T> = Result<T, Box<dyn Error>>;

/// A connection to a city's SQLite file.
pub struct Sqlite {
    connection: Connection,
    path: PathBuf,
    id: String,
    parsed: Parsed,
}

impl Entry {
    fn of_row(row: &rusqlite::Row<'_>) -> Fallible<Self> {
        Ok(Self {
            sequence: row.get(0)?,
            at: Timestamp(row.get(1)?),
            event: serde_json::from_str(row.get_ref(2)?.as_str()?)?,
        })
    }
}

impl Sqlite {
    /// Opens the store at `path`, creating it if there is none. Its directory must exist.
    pub fn open(path: &Path) -> Result<Self, Unreadable> {
        at(path, || {
            if !path.try_exists()? {
                schema::create(path)?;
            }
            let connection = schema::connect(path)?;
            let id = connection.query_row("SELECT id FROM store", [], |row| row.get(0))?;
            Ok(Self { connection, path: path.into(), id, parsed: Parsed::default() })
        })
    }

    /// Keeps the records of each read for the next, which suits a connection that makes passes.
    pub fn remember_reads(&mut self) {
        self.parsed.enable();
    }

    /// The random ID that tells this store's runtimes from every other's.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// [`Store::apply`], before a witness.
    pub(super) fn apply_before(
        &mut self,
        witness: Witness<'_>,
        commits: &[Commit],
        now: Timestamp,
    ) -> Result<Vec<Verdict>, Unreadable> {
        // Taking the write lock first means never having to upgrade a stale read, which cannot wait.
        let transaction = at(&self.path, || {
            Ok(self.connection.transaction_with_behavior(TransactionBehavior::Immediate)?)
        })?;
        let view = View { connection: &transaction, path: &self.path, parsed: &self.parsed };
        // A newer `gc` may have migrated the file under this connection.
        at(&self.path, || schema::check_version(&transaction))?;
        witness.into_iter().for_each(|witness| witness(&view));
        let mut verdicts = Vec::with_capacity(commits.len());
        for commit in commits {
            let verdict = commit.verdict(&view)?;
            if verdict == Verdict::Applied {
                at(&self.path, || view.perform(commit, now))?;
            }
            verdicts.push(verdict);
        }
        at(&self.path, || Ok(transaction.commit()?))?;
        Ok(verdicts)
    }

    /// Fails as a commit would if the file cannot be written. It changes nothing.
    pub fn check_writable(&self) -> Result<(), Unreadable> {
        at(&self.path, || {
            Ok(self.connection.pragma_update(None, "user_version", schema::VERSION)?)
        })
    }

    /// The sequence number of the latest event, or 0.
    pub fn journal_end(&self) -> Result<i64, Unreadable> {
        at(&self.path, || {
            Ok(self.connection.query_row(
                "SELECT coalesce(max(sequence), 0) FROM journal",
                [],
                |row| row.get(0),
            )?)
        })
    }

    /// The first `limit` events after number `sequence`, oldest first.
    pub fn journal_after(&self, sequence: i64, limit: u32) -> Result<Vec<Entry>, Unreadable> {
        at(&self.path, || {
            let mut select = self.connection.prepare_cached(
                "SELECT sequence, at, event FROM journal WHERE sequence > ? ORDER BY sequence LIMIT ?",
            )?;
            select.query_and_then([sequence, limit.into()], Entry::of_row)?.collect()
        })
    }
}

fn at<T>(path: &Path, attempt: impl FnOnce() -> Fallible<T>) -> Result<T, Unreadable> {
    attempt().map_err(|error| {
        Unreadable(format!("{}: {error}{}", path.display(), fault::remedy(&*error)))
    })
}

impl Store for Sqlite {
    fn read<T>(&mut self, read: impl FnOnce(&dyn Snapshot) -> T) -> Result<T, Unreadable> {
        self.parsed.age();
        let transaction = at(&self.path, || Ok(self.connection.transaction()?))?;
        Ok(read(&View { connection: &transaction, path: &self.path, parsed: &self.parsed }))
    }

    fn apply(&mut self, commits: &[Commit], now: Timestamp) -> Result<Vec<Verdict>, Unreadable> {
        self.apply_before(None, commits, now)
    }
}

/// The store inside one transaction.
struct View<'a> {
    connection: &'a Connection,
    path: &'a Path,
    parsed: &'a Parsed,
}

impl View<'_> {
    fn record(&self, key: &str) -> Fallible<Option<Record>> {
        let mut select =
            self.connection.prepare_cached("SELECT value FROM records WHERE key = ?")?;
        let text: Option<String> = select.query_row([key], |row| row.get(0)).optional()?;
        Ok(text
            .map(|text| self.parsed.parse(&text))
            .transpose()
            .map_err(|error| fault::Damaged(format!("record {key}: {error}")))?)
    }

    fn perform(&self, commit: &Commit, now: Timestamp) -> Fallible<()> {
        for write in &commit.writes {
            match write {
                Write::Put(record) => self.write(&record.key(), Some(record))?,
                Write::Delete(key) => self.write(key, None)?,
            }
        }
        let mut append =
            self.connection.prepare_cached("INSERT INTO journal (at, event) VALUES (?, ?)")?;
        for event in &commit.events {
            let sequence = append.insert(params![now.0, serde_json::to_string(event)?])?;
            if sequence % TRIM_STEP == 0 {
                let trim = "DELETE FROM journal WHERE sequence <= ?";
                self.connection.execute(trim, [sequence - KEPT_EVENTS])?;
            }
        }
        Ok(())
    }

    fn write(&self, key: &Key, record: Option<&Record>) -> Fallible<()> {
        let (text, length) = (key.to_string(), i64::try_from(key.name().len())?);
        let (before, after) = (postings(self.record(&text)?.as_ref()), postings(record));
        let mut unpost = self.connection.prepare_cached(
            "DELETE FROM postings WHERE name = ? AND rank = ? AND key_length = ? AND key = ?",
        )?;
        for (name, rank) in before.difference(&after) {
            unpost.execute(params![name, rank, length, text])?;
        }
        let mut post =
            self.connection.prepare_cached("INSERT INTO postings VALUES (?, ?, ?, ?)")?;
        for (name, rank) in after.difference(&before) {
            post.execute(params![name, rank, length, text])?;
        }
        match record {
            None => self.connection.prepare_cached("DELETE FROM records WHERE key = ?")?.execute([&text])?,
            Some(record) => self
                .connection
                .prepare_cached("INSERT INTO records VALUES (?, ?, ?) ON CONFLICT (key) DO UPDATE SET value = excluded.value")?
                .execute(params![text, key.serial().map(i64::try_from).transpose()?, serde_json::to_string(record)?])?,
        };
        Ok(())
    }
}

impl Snapshot for View<'_> {
    fn get(&self, key: &Key) -> Result<Option<Record>, Unreadable> {
        at(self.path, || self.record(&key.to_string()))
    }

    fn scan(&self, index: &Index, limit: u32) -> Result<Vec<Record>, Unreadable> {
        at(self.path, || {
            let mut select = self.connection.prepare_cached(
                "SELECT value FROM postings LEFT JOIN records USING (key) WHERE name = ? ORDER BY rank, key_length, postings.key",
            )?;
            let records = select.query_and_then([index.to_string()], |row| {
                Ok(self.parsed.parse(row.get_ref(0)?.as_str()?)?)
            })?;
            records.take(usize::try_from(limit)?).collect()
        })
    }

    fn count(&self, index: &Index, limit: u32) -> Result<u32, Unreadable> {
        at(self.path, || {
            let mut select =
                self.connection.prepare_cached("SELECT 1 FROM postings WHERE name = ?")?;
            let (mut rows, mut count) = (select.query([index.to_string()])?, 0);
            while count < limit && rows.next()?.is_some() {
                count += 1;
            }
            Ok(count)
        })
    }

    fn last_serial(&self) -> Result<u64, Unreadable> {
        at(self.path, || {
            let mut select = self.connection.prepare_cached(
                "SELECT coalesce(max(serial), 0) FROM records WHERE serial IS NOT NULL",
            )?;
            Ok(u64::try_from(select.query_row([], |row| row.get::<_, i64>(0))?)?)
        })
    }
}

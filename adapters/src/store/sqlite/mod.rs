//! The embedded store. Any number of processes may use one file at once.

mod fault;
mod history;
mod schema;

use std::{
    cell::OnceCell,
    error::Error,
    path::{Path, PathBuf},
    sync::Arc,
};

use gc_core::{
    city::{CityCommit, CityView, Detail, DetailIndex, DetailKey, Details},
    store::{ALL, Commit, Index, Key, Record, Snapshot, Stored, Unreadable, Verdict, Write},
    time::Timestamp,
    tracker::Listing,
    work::Work,
};
use rusqlite::{Connection, OptionalExtension, TransactionBehavior, params};

pub(crate) use self::schema::copy;
use super::{
    Entry, FORMAT, IS_SESSION_EVENT, KEPT_EVENTS, Line, Store, TRIM_STEP, Witness, check_format,
    city_commits, entries,
    parsed::Parsed,
    row::{Listed, RowChange, Value},
};

type Fallible<T> = Result<T, Box<dyn Error>>;

/// A connection to a city's SQLite file.
pub struct Sqlite {
    connection: Connection,
    path: PathBuf,
    id: String,
    parsed: Parsed,
}

impl Line {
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

    pub(super) fn read_city<T>(
        &mut self,
        read: impl FnOnce(CityView<'_>) -> T,
    ) -> Result<T, Unreadable> {
        self.parsed.age();
        let transaction = at(&self.path, || Ok(self.connection.transaction()?))?;
        let view = View::new(&transaction, &self.path, &self.parsed);
        Ok(read(CityView::new(&view, &view)))
    }

    pub(super) fn migrate(&self) -> Result<(), Unreadable> {
        if at(&self.path, || Ok(schema::format(&self.connection)?))? == FORMAT {
            return Ok(());
        }
        at(&self.path, || {
            schema::set_format(&self.connection, |connection, format| {
                let view = View::new(connection, &self.path, &self.parsed);
                if format != FORMAT {
                    let backlog = Listed::backlog(CityView::new(&view, &view))?;
                    backlog.iter().try_for_each(|row| view.write(row))?;
                }
                Ok(FORMAT)
            })
        })
    }

    /// [`Store::apply`], before a witness.
    pub(super) fn apply_before(
        &mut self,
        witness: Witness<'_>,
        commits: &[CityCommit],
        now: Timestamp,
    ) -> Result<Vec<Verdict>, Unreadable> {
        // Taking the write lock first means never having to upgrade a stale read, which cannot wait.
        let transaction = at(&self.path, || {
            Ok(self.connection.transaction_with_behavior(TransactionBehavior::Immediate)?)
        })?;
        let view = View::new(&transaction, &self.path, &self.parsed);
        // A newer `gc` may have migrated the file under this connection.
        at(&self.path, || Ok(check_format(schema::format(&transaction)?, commits)?))?;
        let whole = CityView::new(&view, &view);
        witness.into_iter().for_each(|witness| witness(whole));
        let mut verdicts = Vec::with_capacity(commits.len());
        for commit in commits {
            let verdict = commit.verdict(whole)?;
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
        at(&self.path, || schema::set_format(&self.connection, |_, same| Ok(same)))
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

    /// The first `limit` events of the session model after number `sequence`, oldest first.
    pub fn journal_after(&self, sequence: i64, limit: u32) -> Result<Vec<Entry>, Unreadable> {
        self.lines_after(sequence, limit, IS_SESSION_EVENT).map(entries)
    }

    pub(super) fn lines_after(
        &self,
        sequence: i64,
        limit: u32,
        condition: &'static str,
    ) -> Result<Vec<Line>, Unreadable> {
        at(&self.path, || {
            let mut select = self.connection.prepare_cached(&format!(
                "SELECT sequence, at, event FROM journal WHERE sequence > ? AND {condition}
                 ORDER BY sequence LIMIT ?"
            ))?;
            select.query_and_then([sequence, limit.into()], Line::of_row)?.collect()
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
        self.read_city(|view| read(view.sessions))
    }

    fn apply(&mut self, commits: &[Commit], now: Timestamp) -> Result<Vec<Verdict>, Unreadable> {
        self.apply_before(None, &city_commits(commits), now)
    }
}

/// The store inside one transaction.
struct View<'a> {
    connection: &'a Connection,
    path: &'a Path,
    parsed: &'a Parsed,
    format: OnceCell<i32>,
}

impl<'a> View<'a> {
    fn new(connection: &'a Connection, path: &'a Path, parsed: &'a Parsed) -> Self {
        Self { connection, path, parsed, format: OnceCell::new() }
    }

    fn value(&self, key: &str) -> Fallible<Option<String>> {
        let mut select =
            self.connection.prepare_cached("SELECT value FROM records WHERE key = ?")?;
        Ok(select.query_row([key], |row| row.get(0)).optional()?)
    }

    fn record(&self, key: &str) -> Fallible<Option<Record>> {
        let record = self.value(key)?.map(|text| self.parsed.parse(&text)).transpose();
        Ok(record.map_err(|error| fault::Damaged(format!("record {key}: {error}")))?)
    }

    /// The first `limit` members of the index of this name.
    fn members<T>(
        &self,
        index: &str,
        limit: u32,
        parse: impl Fn(&str) -> serde_json::Result<T>,
    ) -> Result<Vec<T>, Unreadable> {
        at(self.path, || {
            let mut select = self.connection.prepare_cached(
                "SELECT value FROM postings LEFT JOIN records USING (key) WHERE name = ? ORDER BY rank, key_length, postings.key",
            )?;
            let values =
                select.query_and_then([index], |row| Ok(parse(row.get_ref(0)?.as_str()?)?))?;
            values.take(usize::try_from(limit)?).collect()
        })
    }

    fn perform(&self, commit: &CityCommit, now: Timestamp) -> Fallible<()> {
        let (whole, mut touched) = (CityView::new(self, self), commit.touched_items());
        if !touched.is_empty() && !self.are_writable()? {
            touched.clear();
        }
        let listed = Listed::of(whole, &touched)?;
        for write in &commit.sessions.writes {
            let (key, after) = match write {
                Write::Put(record) => (record.key(), Some(record)),
                Write::Delete(key) => (key.clone(), None),
            };
            let before = self.record(&key.to_string())?;
            self.write(&RowChange::of_record(&key, before.as_ref(), after)?)?;
        }
        for change in &commit.changes {
            self.write(&RowChange::of_detail(change)?)?;
        }
        for row in Listed::of(whole, &touched)?.changes_since(listed) {
            self.write(&row)?;
        }
        let mut append =
            self.connection.prepare_cached("INSERT INTO journal (at, event) VALUES (?, ?)")?;
        for event in commit.journal() {
            let sequence = append.insert(params![now.0, serde_json::to_string(&event)?])?;
            if sequence % TRIM_STEP == 0 {
                let trim = "DELETE FROM journal WHERE sequence <= ?";
                self.connection.execute(trim, [sequence - KEPT_EVENTS])?;
            }
        }
        Ok(())
    }

    fn write(&self, change: &RowChange) -> Fallible<()> {
        let RowChange { key, key_length, serial, value, before, after } = change;
        let mut unpost = self.connection.prepare_cached(
            "DELETE FROM postings WHERE name = ? AND rank = ? AND key_length = ? AND key = ?",
        )?;
        for (name, rank) in before.difference(after) {
            unpost.execute(params![name, rank, key_length, key])?;
        }
        let mut post =
            self.connection.prepare_cached("INSERT INTO postings VALUES (?, ?, ?, ?)")?;
        for (name, rank) in after.difference(before) {
            post.execute(params![name, rank, key_length, key])?;
        }
        match value {
            Value::Keep => 0,
            Value::Delete => self.connection.prepare_cached("DELETE FROM records WHERE key = ?")?.execute([key])?,
            Value::Put(value) => self
                .connection
                .prepare_cached("INSERT INTO records VALUES (?, ?, ?) ON CONFLICT (key) DO UPDATE SET value = excluded.value")?
                .execute(params![key, serial, value])?,
        };
        Ok(())
    }
}

impl Snapshot for View<'_> {
    fn get(&self, key: &Key) -> Result<Option<Record>, Unreadable> {
        at(self.path, || self.record(&key.to_string()))
    }

    fn scan(&self, index: &Index, limit: u32) -> Result<Vec<Record>, Unreadable> {
        self.members(&index.to_string(), limit, |text| self.parsed.parse(text))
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

impl Details for View<'_> {
    fn are_writable(&self) -> Result<bool, Unreadable> {
        if self.format.get().is_none() {
            let _ = self.format.set(at(self.path, || Ok(schema::format(self.connection)?))?);
        }
        Ok(self.format.get() == Some(&FORMAT))
    }

    fn listed(&self, listing: &Listing, limit: u32) -> Result<Option<Vec<Arc<Work>>>, Unreadable> {
        if !self.are_writable()? {
            return Ok(None);
        }
        let records = self.members(&listing.to_string(), limit, |text| self.parsed.parse(text))?;
        Ok(Some(records.into_iter().filter_map(Work::of).collect()))
    }

    fn detail(&self, key: &DetailKey) -> Result<Option<Detail>, Unreadable> {
        at(self.path, || {
            let detail = self.value(&key.to_string())?.map(|text| serde_json::from_str(&text));
            Ok(detail
                .transpose()
                .map_err(|error| fault::Damaged(format!("record {key}: {error}")))?)
        })
    }

    fn details(&self, index: DetailIndex) -> Result<Vec<Detail>, Unreadable> {
        self.members(&index.to_string(), ALL, |text| serde_json::from_str(text))
    }
}

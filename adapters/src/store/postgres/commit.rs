//! Applies one batch of commits, exactly once.

use std::{
    collections::{BTreeMap, BTreeSet},
    thread,
    time::{Duration, SystemTime},
};

use gc_core::{
    city::{CityCommit, CityScratch, CityView, DetailChange, DetailKey, Details},
    store::{Guard, Key, Snapshot, Unreadable, Verdict},
    time::Timestamp,
};
use tokio_postgres::types::Type;

use super::{
    BATCH, GRACE, Postgres,
    connection::Connection,
    fault::Fault,
    journal,
    locks::{self, Locks},
    view::{View, bytes},
};
use crate::store::{
    FORMAT, Witness, check_format,
    row::{Listed, RowChange, Value},
    shared::SharedStore,
};

/// How long the outcome of an unanswered `COMMIT` is asked after. Receipts are kept far longer.
const PATIENCE: Duration = Duration::from_secs(30);
const PAUSE: Duration = Duration::from_millis(200);

struct Batch<'a> {
    store: &'a Postgres,
    commits: &'a [CityCommit],
    now: Timestamp,
    /// Stored with the writes, as proof that they were made.
    receipt: [u8; 16],
    /// The verdicts of an attempt whose `COMMIT` has not been answered.
    in_doubt: Option<Vec<Verdict>>,
}

/// If the connection is lost over the `COMMIT`, it finds out on another what became of it. To try
/// again blindly would meet a conflict, and the command would then do its work a second time.
pub(super) fn apply(
    store: &Postgres,
    mut witness: Witness<'_>,
    commits: &[CityCommit],
    now: Timestamp,
) -> Result<Vec<Verdict>, Unreadable> {
    let mut batch = Batch { store, commits, now, receipt: [0; 16], in_doubt: None };
    store.server.at(|| Ok(getrandom::fill(&mut batch.receipt).map_err(|it| it.to_string())?))?;
    // The wall clock, because it runs on while the machine sleeps.
    let mut lost_at = None;
    loop {
        let fault = match batch.attempt(&mut witness) {
            Ok(verdicts) => return verdicts,
            Err(fault) if batch.in_doubt.is_none() => return store.server.at(|| Err(fault)),
            Err(fault) => fault,
        };
        let since = *lost_at.get_or_insert_with(SystemTime::now);
        thread::sleep(PAUSE);
        if !since.elapsed().is_ok_and(|waited| waited < PATIENCE) {
            return Err(Unreadable(format!(
                "{}: {}; it is not known whether the change was stored, so look before you repeat it",
                store.server.describe(),
                fault.explain()
            )));
        }
    }
}

impl Batch<'_> {
    fn attempt(
        &mut self,
        witness: &mut Witness<'_>,
    ) -> Result<Result<Vec<Verdict>, Unreadable>, Fault> {
        let Postgres { server, identity, parsed } = self.store;
        let keys = self.keys();
        let locks = Locks::of(self.commits).filter(|_| witness.is_none());
        // A process that is paused in here must not keep its locks, and one with much to do must.
        let idle_ms = GRACE.as_millis() + keys.len() as u128;
        let begin = format!(
            "BEGIN ISOLATION LEVEL READ COMMITTED;
             SET LOCAL idle_in_transaction_session_timeout = {idle_ms}; {}",
            locks::take(locks.as_ref(), identity.lock_class)
        );
        server.transact(&begin, |connection| {
            // The locks are those of the attempt in doubt, which is therefore over.
            if let Some(verdicts) = self.settle_doubt(connection)? {
                return connection.run("ROLLBACK").map(|()| Ok(verdicts));
            }
            let view = View::new(server, connection, parsed);
            view.fetch(&keys)?;
            view.fetch_details(&self.detail_keys())?;
            witness.iter_mut().for_each(|witness| witness(CityView::new(&view, &view)));
            let mut scratch = CityScratch::new(CityView::new(&view, &view));
            let verdicts: Result<Vec<_>, _> =
                self.commits.iter().map(|commit| scratch.commit(commit)).collect();
            match verdicts {
                Ok(verdicts) if verdicts.contains(&Verdict::Applied) => {
                    self.write(connection, &view, scratch.view(), &verdicts)?;
                    let committed = connection.run("COMMIT");
                    if committed.as_ref().is_err_and(Fault::is_loss) {
                        self.in_doubt = Some(verdicts.clone());
                    }
                    committed.map(|()| Ok(verdicts))
                }
                verdicts => {
                    // A connection that is lost is not used again.
                    let _ = connection.run("ROLLBACK");
                    Ok(verdicts)
                }
            }
        })
    }

    /// The verdicts of the attempt in doubt, if there is one and it was committed.
    fn settle_doubt(&mut self, connection: &Connection) -> Result<Option<Vec<Verdict>>, Fault> {
        if self.in_doubt.is_some() {
            let select = "SELECT FROM gc_receipts WHERE id = $1";
            if connection.query(select, &[(&&self.receipt[..], Type::BYTEA)])?.is_empty() {
                self.in_doubt = None;
            }
        }
        Ok(self.in_doubt.clone())
    }

    fn keys(&self) -> Vec<Key> {
        let guards = self.commits.iter().flat_map(|commit| &commit.sessions.guards);
        let read = guards.filter_map(|guard| match guard {
            Guard::Get(key, _) => Some(key.clone()),
            Guard::Scan(..) | Guard::Count(..) => None,
        });
        let writes = self.commits.iter().flat_map(|commit| &commit.sessions.writes);
        Vec::from_iter(BTreeSet::from_iter(read.chain(writes.map(|write| locks::target(write).0))))
    }

    fn detail_keys(&self) -> Vec<DetailKey> {
        let mut keys = BTreeSet::new();
        for commit in self.commits {
            keys.extend(commit.changes.iter().map(|change| change.after.key()));
            keys.extend(commit.expected.iter().map(|(key, _)| key.clone()));
            keys.extend(commit.touched_items().into_iter().map(DetailKey::Card));
        }
        Vec::from_iter(keys)
    }

    fn write(
        &self,
        connection: &Connection,
        before: &View<'_>,
        after: CityView<'_>,
        verdicts: &[Verdict],
    ) -> Result<(), Fault> {
        let applied = self.commits.iter().zip(verdicts);
        let applied = applied.filter(|(_, verdict)| **verdict == Verdict::Applied).map(|it| it.0);
        let writes = applied.clone().flat_map(|commit| &commit.sessions.writes).map(locks::target);
        // The last write to each key is the one that counts.
        let mut last = BTreeMap::new();
        last.extend(writes);
        let mut rows = Vec::new();
        for (key, after) in last {
            let before = before.get(&key).map_err(|Unreadable(cause)| cause)?;
            rows.push(RowChange::of_record(&key, before.as_ref(), after)?);
        }
        let mut details = BTreeMap::<_, DetailChange>::new();
        for change in applied.clone().flat_map(|commit| &commit.changes) {
            let merged = details.entry(change.after.key()).or_insert_with(|| change.clone());
            merged.after = change.after.clone();
        }
        for change in details.values() {
            rows.push(RowChange::of_detail(change)?);
        }
        let touched = BTreeSet::from_iter(applied.clone().flat_map(CityCommit::touched_items));
        let relisted = || {
            if touched.is_empty() || !before.are_writable()? {
                return Ok(Vec::new());
            }
            let earlier = Listed::of(CityView::new(before, before), &touched)?;
            Ok(Listed::of(after, &touched)?.changes_since(earlier))
        };
        rows.extend(relisted().map_err(|Unreadable(cause)| cause)?);
        send(connection, &rows)?;
        let events = Vec::from_iter(applied.flat_map(CityCommit::journal));
        let Self { store, now, receipt, commits, .. } = self;
        let format = journal::append(connection, &store.identity, &events, *now, receipt)?;
        // Another `gc` may have migrated the tables since they were opened.
        Ok(check_format(format, commits)?)
    }
}

/// Brings a store of format 1 to the present one, which also keeps the tracker's listings.
pub(super) fn migrate(store: &Postgres) -> Result<(), Fault> {
    let Postgres { server, identity, parsed } = store;
    let lock = locks::take(None, identity.lock_class);
    server.transact(&format!("BEGIN ISOLATION LEVEL READ COMMITTED; {lock}"), |connection| {
        let view = View::new(server, connection, parsed);
        let backlog = || match view.are_writable()? {
            true => Ok(Vec::new()),
            false => Listed::backlog(CityView::new(&view, &view)),
        };
        send(connection, &backlog().map_err(|Unreadable(cause)| cause)?)?;
        connection.run(&format!("UPDATE gc_store SET format = {FORMAT} WHERE format = 1; COMMIT"))
    })
}

fn send(connection: &Connection, rows: &[RowChange]) -> Result<(), Fault> {
    for part in rows.chunks(BATCH) {
        let mut changes = Changes::default();
        part.iter().for_each(|row| changes.add(row));
        changes.send(connection)?;
    }
    Ok(())
}

/// Rows to write, column by column. A record without a value is deleted.
#[derive(Default)]
struct Changes {
    keys: Vec<Vec<u8>>,
    serials: Vec<Option<i64>>,
    values: Vec<Option<String>>,
    posted_names: Vec<Vec<u8>>,
    posted_ranks: Vec<i64>,
    posted_lengths: Vec<i64>,
    posted_keys: Vec<Vec<u8>>,
    is_joining: Vec<bool>,
}

impl Changes {
    fn add(&mut self, row: &RowChange) {
        if !matches!(row.value, Value::Keep) {
            self.keys.push(bytes(&row.key));
            self.serials.push(row.serial);
            self.values.push(if let Value::Put(json) = &row.value {
                Some(json.clone())
            } else {
                None
            });
        }
        for posting @ (name, rank) in row.before.symmetric_difference(&row.after) {
            self.posted_names.push(bytes(name));
            self.posted_ranks.push(*rank);
            self.posted_lengths.push(row.key_length);
            self.posted_keys.push(bytes(&row.key));
            self.is_joining.push(row.after.contains(posting));
        }
    }

    fn send(&self, connection: &Connection) -> Result<(), Fault> {
        let statement = "
            WITH record AS (SELECT * FROM unnest($1, $2, $3) AS it (key, serial, value)),
            posting AS (
                SELECT * FROM unnest($4, $5, $6, $7, $8) AS it (name, rank, key_length, key, is_joining)
            ),
            deleted AS (
                DELETE FROM gc_records WHERE key = ANY (ARRAY(SELECT key FROM record WHERE value IS NULL))
            ),
            put AS (
                INSERT INTO gc_records SELECT * FROM record WHERE value IS NOT NULL
                ON CONFLICT (key) DO UPDATE SET value = excluded.value
            ),
            unposted AS (
                DELETE FROM gc_postings AS old USING posting WHERE NOT is_joining
                AND (old.name, old.rank, old.key_length, old.key)
                    = (posting.name, posting.rank, posting.key_length, posting.key)
            )
            INSERT INTO gc_postings SELECT name, rank, key_length, key FROM posting WHERE is_joining";
        connection.query(
            statement,
            &[
                (&self.keys, Type::BYTEA_ARRAY),
                (&self.serials, Type::INT8_ARRAY),
                (&self.values, Type::TEXT_ARRAY),
                (&self.posted_names, Type::BYTEA_ARRAY),
                (&self.posted_ranks, Type::INT8_ARRAY),
                (&self.posted_lengths, Type::INT8_ARRAY),
                (&self.posted_keys, Type::BYTEA_ARRAY),
                (&self.is_joining, Type::BOOL_ARRAY),
            ],
        )?;
        Ok(())
    }
}

//! The journal. Its events are numbered without gaps, in the order of their commits, so that a
//! follower misses none.

use gc_core::{city::CityEvent, store::Unreadable, time::Timestamp};
use tokio_postgres::{Row, types::Type};

use super::{
    BATCH, Postgres,
    connection::{Connection, Parameters},
    fault::Fault,
    schema::{self, Identity},
    view::{bytes, number},
};
use crate::store::{Entry, IS_SESSION_EVENT, KEPT_EVENTS, Line, TRIM_STEP, Topic, entries};

/// The last part of a commit, and the only one for which all commits take turns: it holds the row
/// of `gc_store` until the transaction ends. Gives the format that this row has.
pub(super) fn append(
    connection: &Connection,
    identity: &Identity,
    events: &[CityEvent],
    now: Timestamp,
    receipt: &[u8],
) -> Result<i32, Fault> {
    let mut format = 0;
    let statement = "
        WITH store AS (
            UPDATE gc_store SET journal_end = journal_end + cardinality($3) WHERE id = $1
            RETURNING format, journal_end - cardinality($3) AS before, journal_end AS after
        ),
        journaled AS (
            INSERT INTO gc_journal SELECT before + place, $2, subject, template, handle, event
            FROM store, unnest($3, $4, $5, $6) WITH ORDINALITY AS it (subject, template, handle, event, place)
        ),
        receipt AS (INSERT INTO gc_receipts VALUES ($7) ON CONFLICT DO NOTHING)
        SELECT format, before, after, pg_notify('gc_' || $1, '') FROM store";
    // A commit without events still leaves its receipt.
    for events in events.chunks(BATCH).chain(events.is_empty().then_some(events)) {
        let column =
            |field: fn(&CityEvent) -> Option<Vec<u8>>| Vec::from_iter(events.iter().map(field));
        let texts = events.iter().map(serde_json::to_string).collect::<Result<Vec<_>, _>>()?;
        let rows = connection.query(
            statement,
            &[
                (&identity.id, Type::TEXT),
                (&now.0, Type::INT8),
                (&column(|event| Some(bytes(event.subject()))), Type::BYTEA_ARRAY),
                (&column(|event| event.template().map(bytes)), Type::BYTEA_ARRAY),
                (&column(|event| event.handle().map(bytes)), Type::BYTEA_ARRAY),
                (&texts, Type::TEXT_ARRAY),
                (&receipt, Type::BYTEA),
            ],
        )?;
        let store = rows.first().ok_or_else(schema::emptied)?;
        format = store.try_get(0)?;
        let (before, after): (i64, i64) = (store.try_get(1)?, store.try_get(2)?);
        if before / TRIM_STEP != after / TRIM_STEP {
            connection.run(&format!(
                "DELETE FROM gc_journal WHERE sequence <= {};
                 DELETE FROM gc_receipts WHERE at < now() - interval '1 day'",
                after - KEPT_EVENTS
            ))?;
        }
    }
    Ok(format)
}

fn line(row: &Row) -> Result<Line, Fault> {
    Ok(Line {
        sequence: row.try_get(0)?,
        at: Timestamp(row.try_get(1)?),
        event: serde_json::from_str(row.try_get(2)?)?,
    })
}

impl Postgres {
    /// The sequence number of the latest event, or 0.
    pub fn journal_end(&self) -> Result<i64, Unreadable> {
        self.server.at(|| number(&self.server.query("SELECT journal_end FROM gc_store", &[])?))
    }

    /// The first `limit` events of the session model after number `sequence`, oldest first.
    pub fn journal_after(&self, sequence: i64, limit: u32) -> Result<Vec<Entry>, Unreadable> {
        self.lines_after(sequence, limit, IS_SESSION_EVENT).map(entries)
    }

    /// The last `limit` events of the session model about `topic`, oldest first.
    pub fn latest_events(&self, topic: Topic<'_>, limit: usize) -> Result<Vec<Entry>, Unreadable> {
        self.latest_lines(topic, limit, IS_SESSION_EVENT).map(entries)
    }

    pub(in crate::store) fn lines_after(
        &self,
        sequence: i64,
        limit: u32,
        condition: &'static str,
    ) -> Result<Vec<Line>, Unreadable> {
        let rest = format!("sequence > $1 AND {condition} ORDER BY sequence LIMIT {limit}");
        self.lines(&rest, &[(&sequence, Type::INT8)])
    }

    pub(in crate::store) fn latest_lines(
        &self,
        topic: Topic<'_>,
        limit: usize,
        condition: &'static str,
    ) -> Result<Vec<Line>, Unreadable> {
        let (column, value, handle) = match topic {
            Topic::Bead(id) => ("subject", bytes(id), None),
            Topic::Template(id) => ("template", bytes(id), None),
            Topic::Name(id, name) => ("template", bytes(id), Some(name.as_bytes())),
        };
        let rest = format!(
            "{column} = $1 AND ($2 IS NULL OR handle = $2) AND {condition}
             ORDER BY sequence DESC LIMIT {limit}"
        );
        let mut lines = self.lines(&rest, &[(&value, Type::BYTEA), (&handle, Type::BYTEA)])?;
        lines.reverse();
        Ok(lines)
    }

    fn lines(&self, rest: &str, parameters: Parameters<'_>) -> Result<Vec<Line>, Unreadable> {
        let select = format!("SELECT sequence, at, event FROM gc_journal WHERE {rest}");
        self.server.at(|| self.server.query(&select, parameters)?.iter().map(line).collect())
    }
}

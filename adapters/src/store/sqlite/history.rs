//! The end of the journal for one session or config, found by index.

use gc_core::store::Unreadable;
use rusqlite::params_from_iter;

use super::{Sqlite, at};
use crate::store::{Entry, IS_SESSION_EVENT, Line, Topic, entries};

impl<'a> Topic<'a> {
    /// SQLite uses an index only for an expression that is spelled as the index has it.
    fn query(self, limit: usize, condition: &str) -> (String, Vec<&'a str>) {
        let (filter, values) = match self {
            Self::Bead(id) => ("event ->> 'subject' = ?", vec![id.as_str()]),
            Self::Template(id) => ("event ->> 'template' = ?", vec![id.as_str()]),
            Self::Name(id, name) => {
                ("event ->> 'template' = ? AND event ->> 'handle' = ?", vec![id.as_str(), name])
            }
        };
        let select = "SELECT sequence, at, event FROM journal";
        (
            format!("{select} WHERE {filter} AND {condition} ORDER BY sequence DESC LIMIT {limit}"),
            values,
        )
    }
}

impl Sqlite {
    /// The last `limit` events of the session model about `topic`, oldest first.
    pub fn latest_events(&self, topic: Topic<'_>, limit: usize) -> Result<Vec<Entry>, Unreadable> {
        self.latest_lines(topic, limit, IS_SESSION_EVENT).map(entries)
    }

    pub(in crate::store) fn latest_lines(
        &self,
        topic: Topic<'_>,
        limit: usize,
        condition: &'static str,
    ) -> Result<Vec<Line>, Unreadable> {
        at(&self.path, || {
            let (query, values) = topic.query(limit, condition);
            let mut select = self.connection.prepare(&query)?;
            let entries = select.query_and_then(params_from_iter(values), Line::of_row)?;
            let mut entries = entries.collect::<Result<Vec<_>, _>>()?;
            entries.reverse();
            Ok(entries)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_query_scans_or_sorts_the_journal() {
        let dir = tempfile::tempdir().unwrap();
        let store = Sqlite::open(&dir.path().join("store.db")).unwrap();
        let (bead, agent) = ("gc-1".into(), "worker".into());
        for topic in [Topic::Bead(&bead), Topic::Template(&agent), Topic::Name(&agent, "mayor")] {
            let (query, values) = topic.query(8, IS_SESSION_EVENT);
            let mut plan =
                store.connection.prepare(&format!("EXPLAIN QUERY PLAN {query}")).unwrap();
            let steps = plan.query_map(params_from_iter(values), |row| row.get(3)).unwrap();
            let steps: Vec<String> = steps.map(Result::unwrap).collect();
            assert!(matches!(&steps[..], [only] if only.starts_with("SEARCH")), "{steps:?}");
        }
    }
}

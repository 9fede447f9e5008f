//! What a write does to the tables, whichever family its record belongs to.

use std::collections::{BTreeMap, BTreeSet};

use gc_core::{
    city::{CityView, Detail, DetailChange},
    names::WorkId,
    store::{Index, Key, Record, Unreadable},
    work::{Work, WorkStatus},
};

/// The names of the indexes that a record is in, each with its rank there.
pub(super) type Postings = BTreeSet<(String, i64)>;

/// The change to one row of the records, and to its postings.
pub(super) struct RowChange {
    pub(super) key: String,
    /// The length of the key's name, by which indexes are ordered after their ranks.
    pub(super) key_length: i64,
    pub(super) serial: Option<i64>,
    pub(super) value: Value,
    pub(super) before: Postings,
    pub(super) after: Postings,
}

/// What becomes of the row itself.
pub(super) enum Value {
    /// It holds this JSON.
    Put(String),
    Delete,
    /// Only its postings change.
    Keep,
}

/// The postings of some items in the tracker's listings, at one instant.
pub(super) struct Listed(BTreeMap<WorkId, Postings>);

impl Listed {
    pub(super) fn of(view: CityView<'_>, items: &BTreeSet<WorkId>) -> Result<Self, Unreadable> {
        let entry = |id: &WorkId| {
            let postings = view.item(id)?.map(|item| item.postings()).unwrap_or_default();
            Ok((id.clone(), postings.iter().map(|(it, rank)| (it.to_string(), *rank)).collect()))
        };
        items.iter().map(entry).collect::<Result<_, _>>().map(Self)
    }

    /// What a store that has kept no listings must add, to have them all.
    pub(super) fn backlog(view: CityView<'_>) -> Result<Vec<RowChange>, Unreadable> {
        let mut items = BTreeSet::new();
        for status in WorkStatus::ALL {
            let works = view.sessions.values::<Work>(&Index::Work(*status))?;
            items.extend(works.iter().map(|work| work.id.clone()));
        }
        Ok(Self::of(view, &items)?.changes_since(Self(BTreeMap::new())))
    }

    pub(super) fn changes_since(self, mut earlier: Self) -> Vec<RowChange> {
        let change = |(id, after): (WorkId, Postings)| RowChange {
            key: Key::Id(id.token()).to_string(),
            key_length: length(id.as_str()),
            serial: None,
            value: Value::Keep,
            before: earlier.0.remove(&id).unwrap_or_default(),
            after,
        };
        self.0.into_iter().map(change).collect()
    }
}

impl RowChange {
    pub(super) fn of_record(
        key: &Key,
        before: Option<&Record>,
        after: Option<&Record>,
    ) -> Result<Self, String> {
        let too_large = |_| format!("the number in {key} is too large");
        let json = after.map(serde_json::to_string).transpose().map_err(|it| it.to_string())?;
        Ok(Self {
            key: key.to_string(),
            key_length: length(key.name()),
            serial: key.serial().map(i64::try_from).transpose().map_err(too_large)?,
            value: json.map_or(Value::Delete, Value::Put),
            before: postings(before),
            after: postings(after),
        })
    }

    pub(super) fn of_detail(change: &DetailChange) -> Result<Self, String> {
        let key = change.after.key();
        let postings = |detail: &Detail| {
            Postings::from_iter(detail.indexes().iter().map(|index| (index.to_string(), 0)))
        };
        Ok(Self {
            key: key.to_string(),
            key_length: length(key.name()),
            serial: None,
            value: Value::Put(serde_json::to_string(&change.after).map_err(|it| it.to_string())?),
            before: change.before.as_ref().map(postings).unwrap_or_default(),
            after: postings(&change.after),
        })
    }
}

pub(super) fn postings(record: Option<&Record>) -> Postings {
    let mut postings = Postings::new();
    if let Some(record) = record {
        record.postings(|index, rank| postings.extend([(index.to_string(), rank)]));
    }
    postings
}

fn length(name: &str) -> i64 {
    i64::try_from(name.len()).unwrap_or(i64::MAX)
}

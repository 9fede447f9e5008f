//! A city's own records, as an import takes them in again.

use alloc::vec::Vec;

use crate::session::{
    records::{city::City, delivery::NudgeStatus, work::WorkStatus},
    store::{ALL, Index, Key, Record, Snapshot, Unreadable},
};

/// Every record that makes the city what it is. The config is not among them: it lives in files.
pub fn export(snapshot: &dyn Snapshot) -> Result<Vec<Record>, Unreadable> {
    let overrides = snapshot
        .value::<City>(&Key::City)?
        .map(|city| city.overrides.clone())
        .filter(|overrides| !overrides.is_empty());
    let mut records: Vec<Record> = overrides
        .map(|overrides| City { overrides, ..City::default() }.into())
        .into_iter()
        .collect();
    let indexes = [
        Index::Identities,
        Index::Pools,
        Index::OpenBeads,
        Index::ClosedBeads,
        Index::Bindings,
        Index::Mail,
    ];
    let work = WorkStatus::ALL.iter().copied().map(Index::Work);
    for index in
        indexes.into_iter().chain(work).chain(NudgeStatus::ALL.iter().copied().map(Index::Nudges))
    {
        records.extend(snapshot.scan(&index, ALL)?);
    }
    Ok(records)
}

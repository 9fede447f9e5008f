//! Import and export. Gas City's pool-era markers are read here and nowhere else.

mod session;
mod translate;

use alloc::{
    collections::{BTreeMap, BTreeSet},
    format,
    string::String,
    sync::Arc,
    vec::Vec,
};

use serde::{Deserialize, Serialize};

use crate::{
    bead::{Bead, State},
    city::City,
    delivery::{Binding, NudgeStatus},
    error::{Code, Error},
    journal::{Event, Reason},
    names::{RigName, Token, runtime_safe},
    store::{ALL, Index, Key, Record, Snapshot, Unreadable},
    time::Timestamp,
    transaction::Transaction,
    work::WorkStatus,
};

/// Records to take in.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Import {
    /// Those that [`export`] wrote.
    pub native: Vec<Record>,
    /// Those that Gas City wrote.
    pub legacy: Vec<LegacyBead>,
    /// How many lines of each kind held neither.
    pub other: BTreeMap<String, u64>,
}

/// A bead of Gas City's, of any type.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
#[expect(missing_docs, reason = "the fields are Gas City's, by the same names")]
pub struct LegacyBead {
    pub id: String,
    pub title: String,
    pub description: String,
    pub status: String,
    pub issue_type: String,
    pub created_at: Timestamp,
    pub assignee: Option<String>,
    pub from: Option<String>,
    pub labels: Vec<String>,
    pub metadata: BTreeMap<String, String>,
    /// The metadata values that are times, parsed.
    pub times: BTreeMap<String, Timestamp>,
    /// The type and target of each dependency.
    pub dependencies: Vec<(String, String)>,
}

/// A legacy field that contradicted a canonical one.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Divergence {
    /// The field.
    pub field: String,
    /// Its value.
    pub value: String,
}

/// What an import did, counted by kind of record.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize)]
pub struct ImportReport {
    /// What it stored.
    pub imported: BTreeMap<String, u64>,
    /// What the city had from an earlier import, and keeps as it is now.
    pub already_present: BTreeMap<String, u64>,
    /// What belongs to features that this implementation lacks.
    pub skipped: BTreeMap<String, u64>,
}

fn tally(counts: &mut BTreeMap<String, u64>, kind: &str) {
    *counts.entry(kind.into()).or_default() += 1;
}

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

/// What stays the same about a record with an ID, however the city changes it.
fn birth(record: &Record) -> Option<(&'static str, Timestamp, &str)> {
    match record {
        Record::Bead(bead) => Some((
            "session",
            bead.created_at,
            bead.identity().map_or(bead.template.as_str(), |id| id.as_str()),
        )),
        Record::Work(work) => Some(("work", work.created_at, &work.title)),
        Record::Mail(mail) => Some(("mail", mail.created_at, &mail.subject)),
        Record::Nudge(nudge) => Some(("nudge", nudge.created_at, &nudge.text)),
        Record::City(_)
        | Record::Config(_)
        | Record::Identity(_)
        | Record::Pool(_)
        | Record::Binding(_)
        | Record::Fulfilled(_) => None,
    }
}

fn conflict(message: String) -> Error {
    Error::new(
        Code::ImportConflict,
        message,
        "nothing was imported; import into a city that has not run yet",
    )
}

fn occurs_twice(id: &str) -> Error {
    Error::new(
        Code::InvalidInput,
        format!("the ID {id} occurs twice"),
        "nothing was imported; remove one of the two",
    )
}

impl Import {
    /// Duplicates and stale owners are taken as they are, for repair and doctor to deal with.
    pub(crate) fn take(
        &self,
        txn: &mut Transaction<'_>,
        rig: Option<&RigName>,
    ) -> Result<ImportReport, Error> {
        let mut report = ImportReport { skipped: self.other.clone(), ..ImportReport::default() };
        let translated = translate::translate(txn, &self.legacy, rig, &mut report.skipped)?;
        let records = || self.native.iter().chain(&translated);
        let mut fresh = BTreeSet::new();
        let mut listed = BTreeSet::new();
        for record in records() {
            let (Some(born), key) = (birth(record), record.key()) else { continue };
            check_shape(record)?;
            if !listed.insert(key.clone()) {
                return Err(occurs_twice(key.name()));
            }
            match txn.record(key.clone())?.as_ref().and_then(birth) {
                None => {
                    tally(&mut report.imported, born.0);
                    fresh.insert(Token::from(key.name()));
                    txn.put_record(record.clone())?;
                }
                Some(present) if present == born => tally(&mut report.already_present, born.0),
                Some((kind, _, name)) => {
                    return Err(conflict(format!(
                        "the city already uses the ID {} for other {kind} ({name})",
                        key.name()
                    )));
                }
            }
        }
        let repeated = !report.already_present.is_empty();
        for record in records() {
            take_companion(txn, record, &fresh, repeated)?;
        }
        txn.note(Event::of_city(Reason::Imported(report.imported.values().sum())));
        Ok(report)
    }
}

/// Refuses a record that this implementation could not have written.
fn check_shape(record: &Record) -> Result<(), Error> {
    let key = record.key();
    let id = key.name();
    let fault = match record {
        _ if id.is_empty()
            || id.contains(|letter: char| letter.is_whitespace() || letter.is_control()) =>
        {
            "an ID is one word"
        }
        Record::Bead(bead)
            if bead.run.is_some() != matches!(bead.state, State::Creating | State::Active) =>
        {
            "a session has a run exactly while it is creating or active"
        }
        Record::Bead(bead)
            if runtime_safe(bead.session_name.as_str()) != bead.session_name.as_str()
                || bead.session_name.as_str().is_empty() =>
        {
            "a session_name is letters, digits, `_` and `-`"
        }
        _ => return Ok(()),
    };
    Err(Error::new(
        Code::InvalidInput,
        format!("record {id:?} is malformed: {fault}"),
        "nothing was imported; correct or remove it",
    ))
}

/// Takes what goes with the records that have IDs, without undoing what the city has done since.
fn take_companion(
    txn: &mut Transaction<'_>,
    record: &Record,
    fresh: &BTreeSet<Token>,
    repeated: bool,
) -> Result<(), Error> {
    match record {
        Record::Bead(bead) => raise_generation(txn, bead)?,
        Record::Binding(binding) if fresh.contains(binding.bead.as_str()) => {
            match txn.get::<Binding>(record.key())? {
                None => txn.put_record(record.clone())?,
                Some(taken) => {
                    return Err(conflict(format!(
                        "conversation `{}` is already bound to {}",
                        taken.conversation, taken.bead
                    )));
                }
            }
        }
        Record::Identity(imported) if !repeated => {
            let mut identity = txn.identity(&imported.id)?;
            identity.generation = identity.generation.max(imported.generation);
            identity.retained = identity.retained.max(imported.retained);
            txn.put(identity)?;
        }
        Record::Pool(_) if txn.record(record.key())?.is_none() => txn.put_record(record.clone())?,
        Record::City(imported) if !repeated => {
            let mut city = Arc::unwrap_or_clone(txn.city.clone());
            city.overrides.extend(
                imported
                    .overrides
                    .iter()
                    .filter(|scope| txn.config.suspends(scope).is_some())
                    .cloned(),
            );
            txn.put(city)?;
        }
        _ => {}
    }
    Ok(())
}

/// The next generation must pass every earlier bead, closed ones included.
fn raise_generation(txn: &mut Transaction<'_>, bead: &Bead) -> Result<(), Error> {
    if let Some((id, generation)) = bead.identity().zip(bead.generation()) {
        let mut identity = txn.identity(id)?;
        identity.generation = identity.generation.max(generation);
        txn.put(identity)?;
    }
    Ok(())
}

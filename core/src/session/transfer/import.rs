//! Takes records in, all or nothing: a city's own export, or Gas City's beads.

use alloc::{
    collections::{BTreeMap, BTreeSet},
    format,
    string::String,
    sync::Arc,
    vec::Vec,
};

use super::{
    legacy::{self, LegacyBead},
    outcome::{ImportReport, occurs_twice, tally},
};
use crate::{
    base::{
        error::{Code, Error},
        names::{HUMAN, RigName, Token, id_prefix, runtime_safe, serial_of},
        time::Timestamp,
    },
    session::{
        records::{
            annex::Annex,
            bead::{Bead, State},
            city::Pool,
            delivery::{Binding, Mail},
            journal::{Event, Reason},
        },
        store::{Record, transaction::Transaction},
    },
};

/// Records to take in.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Import {
    /// Those that [`export`](crate::transfer::export) wrote.
    pub native: Vec<Record>,
    /// Those that Gas City wrote.
    pub legacy: Vec<LegacyBead>,
    /// How many lines of each kind held neither.
    pub other: BTreeMap<String, u64>,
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

impl Import {
    /// Duplicates and stale owners are taken as they are, for repair and doctor to deal with.
    pub(crate) fn take(
        &self,
        txn: &mut Transaction<'_>,
        rig: Option<&RigName>,
    ) -> Result<ImportReport, Error> {
        let mut report = ImportReport { skipped: self.other.clone(), ..ImportReport::default() };
        let translated = legacy::translate(txn, &self.legacy, rig, &mut report.skipped)?;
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
                Some(present) if present == born => {
                    tally(&mut report.already_present, born.0);
                    add_sender(txn, record)?;
                }
                Some((kind, _, name)) => {
                    return Err(conflict(format!(
                        "the city already uses the ID {} for other {kind} ({name})",
                        key.name()
                    )));
                }
            }
        }
        note_prefixes(txn, &fresh)?;
        let repeated = !report.already_present.is_empty();
        for record in records() {
            take_companion(txn, record, &fresh, repeated)?;
        }
        txn.note(Event::of_city(Reason::Imported(report.imported.values().sum())));
        Ok(report)
    }
}

/// An import that found no sender has stored the mail as a person's.
fn add_sender(txn: &mut Transaction<'_>, record: &Record) -> Result<(), Error> {
    if let Record::Mail(imported) = record
        && let Some(stored) = txn.get::<Mail>(record.key())?
        && stored.from.as_str() == HUMAN
    {
        txn.put(Mail { from: imported.from.clone(), ..Mail::clone(&stored) })?;
    }
    Ok(())
}

/// Remembers how imported IDs begin, so that `gc sling` can tell a mistyped one from a title.
fn note_prefixes(txn: &mut Transaction<'_>, ids: &BTreeSet<Token>) -> Result<(), Error> {
    /// Every pass reads these records, and a real city has one prefix for each rig.
    const MOST: usize = 64;
    let foreign = ids.iter().filter(|id| serial_of(id.as_str()).is_none());
    let prefixes = foreign.filter_map(|id| Some(id_prefix(id.as_str())?.to_ascii_lowercase()));
    for prefix in BTreeSet::from_iter(prefixes).into_iter().take(MOST) {
        txn.put(Pool::new(Annex::IdPrefix.about(&prefix)))?;
    }
    Ok(())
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

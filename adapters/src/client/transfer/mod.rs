//! The files of `gc import` and `gc export`: Gas City's `beads.json`, the lines of `bd export`, and
//! our own lines.

mod card;
#[cfg(test)]
mod tests;
mod trove;

use std::{
    collections::{BTreeMap, HashSet},
    fs::File,
    io::{self, Read},
    path::Path,
};

use gc_core::{
    city::{Detail, Detailed},
    error::{Code, Error},
    store::Record,
    time::Timestamp,
    tracker::Card,
    transfer::{Import, LegacyBead},
};
use serde::{Deserialize, Serialize, de::IgnoredAny};
use serde_json::{Deserializer, value::RawValue};

pub use self::trove::Trove;

/// The `_type` of a line that holds a record of the session model.
const NATIVE: &str = "gc.v1";
/// The `_type` of one that holds a detail. A `gc` that knows none refuses the whole file.
const DETAIL: &str = "gc.v2";
/// An import is one commit, which is held in memory and keeps every other writer waiting.
const MAX_MIB: u64 = 256;
/// For the same reason. A record takes about a kilobyte of memory, however short its line is.
const MAX_RECORDS: usize = 500_000;
/// Lists inside lists. Each level reads all of its text again.
const MAX_NESTING: u8 = 8;
const TIME_FIELDS: [&str; 2] = ["held_until", "quarantined_until"];

#[derive(Serialize, Deserialize)]
struct NativeLine<T> {
    #[serde(rename = "_type")]
    kind: String,
    record: T,
}

/// What tells the kinds of object apart. No tree is built of the rest, which could take a hundred
/// times the memory of its text.
#[derive(Deserialize)]
struct Head<'a> {
    #[serde(rename = "_type", borrow)]
    kind: Option<&'a RawValue>,
    #[serde(borrow)]
    id: Option<&'a RawValue>,
    #[serde(rename = "beads", default, deserialize_with = "is_present")]
    has_beads: bool,
}

fn is_present<'de, D: serde::Deserializer<'de>>(value: D) -> Result<bool, D::Error> {
    IgnoredAny::deserialize(value).map(|_| true)
}

#[derive(Deserialize)]
struct FileStore<'a> {
    #[serde(borrow)]
    beads: Option<Vec<&'a RawValue>>,
    deps: Option<Vec<Dependency>>,
}

/// Go writes `null` for an empty list or map.
#[derive(Deserialize)]
struct Issue {
    id: String,
    title: Option<String>,
    description: Option<String>,
    status: Option<String>,
    issue_type: Option<String>,
    created_at: Option<jiff::Timestamp>,
    assignee: Option<String>,
    from: Option<String>,
    sender: Option<String>,
    labels: Option<Vec<String>>,
    needs: Option<Vec<String>>,
    metadata: Option<Box<RawValue>>,
    dependencies: Option<Vec<Dependency>>,
}

#[derive(Deserialize)]
struct Dependency {
    #[serde(default)]
    issue_id: String,
    depends_on_id: String,
    #[serde(rename = "type")]
    kind: String,
}

/// One line of an export, without its line break.
pub fn export_line(record: Record) -> serde_json::Result<String> {
    serde_json::to_string(&NativeLine { kind: NATIVE.into(), record })
}

/// The same for a detail.
pub fn export_detail(record: Detail) -> serde_json::Result<String> {
    serde_json::to_string(&NativeLine { kind: DETAIL.into(), record })
}

/// What the file at `path`, or standard input for `-`, holds for the session model.
pub fn load(path: &Path) -> Result<Import, Error> {
    parse(&path.to_string_lossy(), &text_of(path)?)
}

/// All that it holds.
pub fn load_city(path: &Path) -> Result<(Import, Vec<Detail>), Error> {
    parse_city(&path.to_string_lossy(), &text_of(path)?)
}

fn text_of(path: &Path) -> Result<String, Error> {
    let name = path.to_string_lossy();
    match path == "-" {
        true => read(&name, io::stdin()),
        false => read(&name, File::open(path).map_err(|error| unreadable(&name, error))?),
    }
}

fn read(name: &str, input: impl Read) -> Result<String, Error> {
    let mut bytes = Vec::new();
    let mut input = input.take((MAX_MIB << 20) + 1);
    input.read_to_end(&mut bytes).map_err(|error| unreadable(name, error))?;
    if input.limit() == 0 {
        let hint = "nothing was imported; leave out closed records, or import its lines in parts";
        return Err(Error::new(
            Code::InvalidInput,
            format!("{name} is larger than {MAX_MIB} MiB"),
            hint,
        ));
    }
    String::from_utf8(bytes).map_err(|error| unreadable(name, error))
}

fn unreadable(name: &str, cause: impl std::fmt::Display) -> Error {
    let hint = "name a readable file that is saved as UTF-8";
    Error::new(Code::InvalidInput, format!("cannot read {name}: {cause}"), hint)
}

/// Reads any of the three formats. `name` is what errors call the file.
pub fn parse(name: &str, text: &str) -> Result<Import, Error> {
    Ok(read_all(name, text)?.import)
}

/// The same, with the details.
pub fn parse_city(name: &str, text: &str) -> Result<(Import, Vec<Detail>), Error> {
    let Reading { mut import, mut details, cards, .. } = read_all(name, text)?;
    card::admit_what_others_hang_on(&mut import.legacy, &cards);
    details.extend(cards.into_iter().map(Card::detail));
    Ok((import, details))
}

fn read_all<'a>(name: &str, text: &'a str) -> Result<Reading<'a>, Error> {
    let text = text.trim_start_matches('\u{feff}');
    let refuse = |cause: String| {
        let hint = "nothing was imported; give Gas City's `.gc/beads.json`, or the output of `bd export` or `gc export`";
        Error::new(Code::InvalidInput, format!("{name}: {cause}"), hint)
    };
    let mut reading = Reading::default();
    let mut values = Deserializer::from_str(text).into_iter::<&RawValue>();
    while let Some(value) = values.next() {
        let value = value.map_err(|error| refuse(error.to_string()))?;
        reading.add(value, 0).map_err(|cause| {
            let line = text.get(..values.byte_offset()).unwrap_or(text).lines().count();
            refuse(format!("{cause}, in the value that ends at line {line}"))
        })?;
    }
    Ok(reading)
}

/// What has been read of one file so far.
#[derive(Default)]
struct Reading<'a> {
    import: Import,
    details: Vec<Detail>,
    /// One for each of Gas City's beads.
    cards: Vec<Card>,
    /// A merge in git can repeat a line, and that says nothing new.
    seen: HashSet<&'a str>,
}

impl<'a> Reading<'a> {
    fn add(&mut self, value: &'a RawValue, depth: u8) -> Result<(), String> {
        if value.get().starts_with('[') && depth < MAX_NESTING {
            let mut values = decode::<Vec<&RawValue>>(value)?.into_iter();
            return values.try_for_each(|value| self.add(value, depth + 1));
        }
        self.check_room()?;
        let head = head(value)?;
        match head.kind.and_then(|kind| decode::<String>(kind).ok()).as_deref() {
            Some(NATIVE | DETAIL) if !self.seen.insert(value.get()) => {}
            Some(NATIVE) => self.import.native.push(decode::<NativeLine<_>>(value)?.record),
            Some(DETAIL) => self.details.push(decode::<NativeLine<_>>(value)?.record),
            Some(newer) if newer.starts_with("gc.") => {
                return Err(format!("the format {newer} needs a newer `gc`"));
            }
            Some(other) if other != "issue" => {
                *self.import.other.entry(other.into()).or_default() += 1
            }
            _ if head.has_beads => self.add_file_store(decode(value)?)?,
            _ => self.add_bead(value, &mut BTreeMap::new())?,
        }
        Ok(())
    }

    fn check_room(&self) -> Result<(), String> {
        let Import { native, legacy, other } = &self.import;
        match native.len() + legacy.len() + other.len() + self.details.len() {
            MAX_RECORDS.. => {
                Err(format!("it has more than {MAX_RECORDS} records; import it in parts"))
            }
            _ => Ok(()),
        }
    }

    fn add_file_store(&mut self, store: FileStore<'a>) -> Result<(), String> {
        let mut dependencies = BTreeMap::<_, Vec<_>>::new();
        for dependency in store.deps.into_iter().flatten() {
            dependencies
                .entry(dependency.issue_id)
                .or_default()
                .push((dependency.kind, dependency.depends_on_id));
        }
        for value in store.beads.into_iter().flatten() {
            self.check_room()?;
            self.add_bead(value, &mut dependencies)?;
        }
        Ok(())
    }

    /// `dependencies` are those that the file lists apart from its beads.
    fn add_bead(
        &mut self,
        value: &'a RawValue,
        dependencies: &mut BTreeMap<String, Vec<(String, String)>>,
    ) -> Result<(), String> {
        if self.seen.insert(value.get()) {
            let mut bead = legacy_bead(value)?;
            bead.dependencies.extend(dependencies.remove(&bead.id).into_iter().flatten());
            let card = decode::<card::Written>(value).and_then(|it| it.into_card(&bead));
            self.cards.push(card.map_err(|cause| format!("bead {:?}: {cause}", bead.id))?);
            self.import.legacy.push(bead);
        }
        Ok(())
    }
}

fn head(value: &RawValue) -> Result<Head<'_>, String> {
    if value.get().starts_with('{') { decode(value) } else { Err("expected an object".into()) }
}

fn decode<'a, T: Deserialize<'a>>(value: &'a RawValue) -> Result<T, String> {
    serde_json::from_str(value.get()).map_err(|error| {
        // Its position counts from the start of this value, and not of the file.
        let position = format!(" at line {} column {}", error.line(), error.column());
        error.to_string().replace(&position, "")
    })
}

fn legacy_bead(value: &RawValue) -> Result<LegacyBead, String> {
    let label = head(value)?.id.map_or_else(|| "a bead".into(), |id| format!("bead {id}"));
    let issue: Issue = decode(value).map_err(|cause| format!("{label}: {cause}"))?;
    // A status that is not known is read as unfinished, so a retyped `Closed` would bring it back.
    let is_keyword = |letter| matches!(letter, 'a'..='z' | '0'..='9' | '_' | '-');
    if let Some(status) = issue.status.as_ref().filter(|status| !status.chars().all(is_keyword)) {
        return Err(format!(
            "{label}: the status {status:?} is not a lower-case word, such as \"closed\""
        ));
    }
    let as_text = |value: Box<RawValue>| match decode::<Option<String>>(&value) {
        Ok(text) => text.unwrap_or_default(),
        Err(_) => value.get().into(),
    };
    let entries = card::entries(issue.metadata).into_iter();
    let metadata: BTreeMap<_, _> = entries.map(|(key, value)| (key, as_text(value))).collect();
    let sender = issue.sender.filter(|_| !metadata.contains_key("from"));
    let mut times = BTreeMap::new();
    for (key, text) in metadata
        .iter()
        .filter(|(key, text)| TIME_FIELDS.contains(&key.as_str()) && !text.is_empty())
    {
        let time: jiff::Timestamp =
            text.parse().map_err(|error| format!("{label}: {key}: {error}"))?;
        times.insert(key.clone(), Timestamp(time.as_millisecond()));
    }
    let declared = issue
        .dependencies
        .into_iter()
        .flatten()
        .map(|dependency| (dependency.kind, dependency.depends_on_id));
    let needs = issue.needs.into_iter().flatten().map(|need| {
        let (kind, id) = need.split_once(':').unwrap_or(("blocks", &need));
        (kind.to_owned(), id.to_owned())
    });
    Ok(LegacyBead {
        id: issue.id,
        title: issue.title.unwrap_or_default(),
        description: issue.description.unwrap_or_default(),
        status: issue.status.unwrap_or_default(),
        issue_type: issue.issue_type.unwrap_or_default(),
        created_at: Timestamp(issue.created_at.map_or(0, jiff::Timestamp::as_millisecond)),
        assignee: issue.assignee,
        from: issue.from.or(sender),
        labels: issue.labels.unwrap_or_default(),
        metadata,
        times,
        dependencies: declared.chain(needs).collect(),
    })
}

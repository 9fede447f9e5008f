//! The files of `gc import` and `gc export`: Gas City's `beads.json`, the lines of `bd export`, and
//! our own lines.

#[cfg(test)]
mod tests;

use std::{
    collections::BTreeMap,
    fs::File,
    io::{self, Read},
    path::Path,
};

use gc_core::{
    error::{Code, Error},
    legacy::{Import, LegacyBead},
    store::Record,
    time::Timestamp,
};
use serde::{Deserialize, Serialize};
use serde_json::{Deserializer, Value};

/// The `_type` of our lines. A later format gets another.
const NATIVE: &str = "gc.v1";
/// An import is one commit, which is held in memory and keeps every other writer waiting.
const MAX_MIB: u64 = 256;
const TIME_FIELDS: [&str; 2] = ["held_until", "quarantined_until"];

#[derive(Serialize, Deserialize)]
struct NativeLine {
    #[serde(rename = "_type")]
    kind: String,
    record: Record,
}

#[derive(Deserialize)]
struct FileStore {
    beads: Option<Vec<Value>>,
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
    labels: Option<Vec<String>>,
    needs: Option<Vec<String>>,
    metadata: Option<BTreeMap<String, Value>>,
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

/// Reads the file at `path`, or standard input for `-`.
pub fn load(path: &Path) -> Result<Import, Error> {
    let name = path.to_string_lossy();
    let text = match path == "-" {
        true => read(&name, io::stdin()),
        false => read(&name, File::open(path).map_err(|error| unreadable(&name, error))?),
    };
    parse(&name, &text?)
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
    let text = text.trim_start_matches('\u{feff}');
    let refuse = |cause: String| {
        let hint = "nothing was imported; give Gas City's `.gc/beads.json`, or the output of `bd export` or `gc export`";
        Error::new(Code::InvalidInput, format!("{name}: {cause}"), hint)
    };
    let mut import = Import::default();
    let mut values = Deserializer::from_str(text).into_iter::<Value>();
    while let Some(value) = values.next() {
        add(&mut import, value.map_err(|error| refuse(error.to_string()))?).map_err(|cause| {
            let line = text.get(..values.byte_offset()).unwrap_or(text).lines().count();
            refuse(format!("{cause}, in the value that ends at line {line}"))
        })?;
    }
    Ok(import)
}

fn add(import: &mut Import, value: Value) -> Result<(), String> {
    if let Value::Array(values) = value {
        return values.into_iter().try_for_each(|value| add(import, value));
    }
    match value.get("_type").and_then(Value::as_str) {
        Some(NATIVE) => import.native.push(decode::<NativeLine>(value)?.record),
        Some(newer) if newer.starts_with("gc.") => {
            return Err(format!("the format {newer} needs a newer `gc`"));
        }
        Some(other) if other != "issue" => *import.other.entry(other.into()).or_default() += 1,
        _ if !value.is_object() => return Err("expected an object".into()),
        _ if value.get("beads").is_some() => add_file_store(import, decode(value)?)?,
        _ => import.legacy.push(legacy_bead(value)?),
    }
    Ok(())
}

fn add_file_store(import: &mut Import, store: FileStore) -> Result<(), String> {
    let mut dependencies = BTreeMap::<_, Vec<_>>::new();
    for dependency in store.deps.into_iter().flatten() {
        dependencies
            .entry(dependency.issue_id)
            .or_default()
            .push((dependency.kind, dependency.depends_on_id));
    }
    for value in store.beads.into_iter().flatten() {
        let mut bead = legacy_bead(value)?;
        bead.dependencies.extend(dependencies.remove(&bead.id).into_iter().flatten());
        import.legacy.push(bead);
    }
    Ok(())
}

fn decode<T: for<'a> Deserialize<'a>>(value: Value) -> Result<T, String> {
    serde_json::from_value(value).map_err(|error| error.to_string())
}

fn legacy_bead(value: Value) -> Result<LegacyBead, String> {
    let label = value.get("id").map_or_else(|| "a bead".into(), |id| format!("bead {id}"));
    let issue: Issue = decode(value).map_err(|cause| format!("{label}: {cause}"))?;
    // Any status but two is read as `open`, so a retyped `Closed` would bring the bead back.
    let is_keyword = |letter| matches!(letter, 'a'..='z' | '0'..='9' | '_' | '-');
    if let Some(status) = issue.status.as_ref().filter(|status| !status.chars().all(is_keyword)) {
        return Err(format!(
            "{label}: the status {status:?} is not a lower-case word, such as \"closed\""
        ));
    }
    let as_text = |value: Value| match value {
        Value::String(text) => text,
        Value::Null => String::new(),
        other => other.to_string(),
    };
    let metadata: BTreeMap<_, _> =
        issue.metadata.into_iter().flatten().map(|(key, value)| (key, as_text(value))).collect();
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
        from: issue.from,
        labels: issue.labels.unwrap_or_default(),
        metadata,
        times,
        dependencies: declared.chain(needs).collect(),
    })
}

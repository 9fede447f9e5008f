//! Copies an agent's overlay files into its work directory.

use std::{
    fs,
    io::{self, ErrorKind, Write},
    path::Path,
};

use serde_json::Value;
use walkdir::WalkDir;

/// Holds a directory for each provider, which applies to that provider alone.
const PER_PROVIDER: &str = "per-provider";
/// A project may have these of its own, in a provider's dot directory, so they are merged.
const MERGED: [&str; 3] = ["settings.json", "settings.local.json", "hooks.json"];

/// Copies `overlay`, then its part for each of `providers`, the first of them last.
pub(super) fn apply(overlay: &Path, providers: &[String], work_dir: &Path) -> Result<(), String> {
    let parts = providers.iter().rev().map(|provider| overlay.join(PER_PROVIDER).join(provider));
    for dir in [overlay.to_owned()].into_iter().chain(parts).filter(|dir| dir.is_dir()) {
        let entries = WalkDir::new(&dir).follow_links(true).min_depth(1).into_iter();
        for entry in entries.filter_entry(|it| it.depth() > 1 || it.file_name() != PER_PROVIDER) {
            let entry = entry.map_err(|error| format!("cannot read its overlay: {error}"))?;
            let name = entry.path().strip_prefix(&dir).unwrap_or(entry.path());
            if entry.file_type().is_file() {
                copy(entry.path(), name, work_dir).map_err(|error| {
                    format!("cannot copy {} to its work_dir: {error}", entry.path().display())
                })?;
            }
        }
    }
    Ok(())
}

/// Sessions may share a directory, so a file is replaced in one step, and only if it differs.
fn copy(source: &Path, name: &Path, work_dir: &Path) -> io::Result<()> {
    let target = work_dir.join(name);
    let present = match fs::read(&target) {
        Err(error) if error.kind() == ErrorKind::NotFound => None,
        present => Some(present?),
    };
    let mut content = fs::read(source)?;
    if let Some(present) = present.as_ref().filter(|it| is_merged(name) && **it != content) {
        let parse = |bytes: &[u8], path: &Path| {
            serde_json::from_slice::<Value>(bytes).map_err(|error| {
                io::Error::other(format!(
                    "{} is not JSON, so it cannot be merged: {error}",
                    path.display()
                ))
            })
        };
        let before = parse(present, &target)?;
        let mut merged = before.clone();
        merge(&mut merged, parse(&content, source)?);
        content = if merged == before { present.clone() } else { format!("{merged:#}\n").into() };
    }
    if present.as_ref() == Some(&content) {
        return Ok(());
    }
    let dir = target.parent().unwrap_or(work_dir);
    fs::create_dir_all(dir)?;
    let mut draft = tempfile::NamedTempFile::new_in(dir)?;
    draft.write_all(&content)?;
    draft.as_file().set_permissions(fs::metadata(source)?.permissions())?;
    draft.persist(target).map(drop).map_err(io::Error::from)
}

fn is_merged(name: &Path) -> bool {
    name.to_string_lossy().starts_with('.') && MERGED.iter().any(|merged| name.ends_with(merged))
}

/// Objects merge by key, lists gain what they lack, and any other value is replaced.
fn merge(into: &mut Value, overlay: Value) {
    match (into, overlay) {
        (Value::Object(into), Value::Object(overlay)) => {
            for (key, value) in overlay {
                merge(into.entry(key).or_insert(Value::Null), value);
            }
        }
        (Value::Array(into), Value::Array(mut overlay)) => {
            overlay.retain(|item| !into.contains(item));
            into.append(&mut overlay);
        }
        (into, overlay) => *into = overlay,
    }
}

//! Copies an agent's overlay files into its work directory, and takes back what they have dropped.

mod settings;

use std::{
    collections::BTreeMap,
    fs,
    io::{self, ErrorKind, Write},
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    sync::{Mutex, PoisonError},
};

use gc_core::config::Fingerprint;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use walkdir::WalkDir;

use self::settings::{displaced, merge, without};

/// Holds a directory for each provider, which applies to that provider alone.
const PER_PROVIDER: &str = "per-provider";
/// A project may have these of its own, in a provider's dot directory, so they are merged.
const MERGED: [&str; 3] = ["settings.json", "settings.local.json", "hooks.json"];

/// What overlays have put into one file.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
struct Placed {
    /// The digest of the file, if all of it came from them.
    whole: Option<Fingerprint>,
    settings: Settings,
}

/// What overlays have done to the settings in one file.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
struct Settings {
    added: Option<Value>,
    /// The file's own values that those have replaced.
    displaced: Option<Value>,
}

/// The same for each file of one work directory, by its name there.
type Ledger = BTreeMap<String, Placed>;

/// Applies each of `overlays`, then its part for each of `providers`, the first of them last.
/// `ledger` is the file that says what earlier starts have put there. Gives the files that they have
/// a part in.
pub(super) fn apply(
    overlays: &[PathBuf],
    providers: &[String],
    work_dir: &Path,
    ledger: &Path,
) -> Result<Vec<String>, String> {
    // Sessions may share a directory, and each must find the ledger as the last one left it.
    static TURN: Mutex<()> = Mutex::new(());
    let _turn = TURN.lock().unwrap_or_else(PoisonError::into_inner);
    let failed = |error| format!("cannot keep {}: {error}", ledger.display());
    // A damaged ledger only means that nothing is taken back.
    let earlier = read(ledger).map_err(failed)?.and_then(|it| serde_json::from_slice(&it).ok());
    let earlier: Ledger = earlier.unwrap_or_default();
    let mut sources = sources(overlays, providers)?;
    // An overlay that is missing may only be out of reach. What it has put there, such as a rule that
    // forbids something, must then stay.
    let are_all_there = overlays.iter().all(|overlay| overlay.is_dir());
    for name in earlier.keys().map(PathBuf::from) {
        if are_all_there {
            sources.entry(name).or_default();
        } else {
            sources.remove(&name);
        }
    }
    let mut current = earlier.clone();
    let applied = sources.iter().try_for_each(|(name, sources)| {
        let (target, key) = (work_dir.join(name), name.to_string_lossy().into_owned());
        let before = earlier.get(&key).cloned().unwrap_or_default();
        let placed = place(sources, &target, is_merged(name), &before)
            .map_err(|error| format!("cannot copy its overlay to {}: {error}", target.display()))?;
        current.insert(key, placed);
        Ok(())
    });
    current.retain(|_, placed| *placed != Placed::default());
    if current != earlier {
        replace(ledger, json!(current).to_string().as_bytes(), 0o600).map_err(failed)?;
    }
    sources.retain(|_, sources| !sources.is_empty());
    let names = sources.keys().map(|name| name.to_string_lossy().into_owned());
    applied.map(|()| names.chain(current.into_keys()).collect())
}

/// For each name in the work directory, the overlay files that go there, in order.
fn sources(
    overlays: &[PathBuf],
    providers: &[String],
) -> Result<BTreeMap<PathBuf, Vec<PathBuf>>, String> {
    let mut sources = BTreeMap::<_, Vec<_>>::new();
    for overlay in overlays {
        let parts = providers.iter().rev().map(|name| overlay.join(PER_PROVIDER).join(name));
        for dir in [overlay.clone()].into_iter().chain(parts).filter(|dir| dir.is_dir()) {
            let entries = WalkDir::new(&dir).follow_links(true).min_depth(1).into_iter();
            for entry in entries.filter_entry(|it| it.depth() > 1 || it.file_name() != PER_PROVIDER)
            {
                let entry = entry.map_err(|error| format!("cannot read its overlay: {error}"))?;
                let name = entry.path().strip_prefix(&dir).unwrap_or(entry.path());
                if entry.file_type().is_file() {
                    sources.entry(name.into()).or_default().push(entry.path().into());
                }
            }
        }
    }
    Ok(sources)
}

/// Brings `target` in line with `sources`, of which there are none if the overlays have dropped it.
fn place(sources: &[PathBuf], target: &Path, merges: bool, earlier: &Placed) -> io::Result<Placed> {
    let present = read(target)?;
    let is_ours = present.as_ref().is_none_or(|bytes| earlier.whole == Some(digest(bytes)));
    let (content, settings) = match sources {
        [] if is_ours => (None, Settings::default()),
        [] if !merges => (present.clone(), Settings::default()),
        [.., last] if !merges => (Some(fs::read(last)?), Settings::default()),
        // There is nothing to merge it with, so it need not even be JSON.
        [only] if is_ours || present == Some(fs::read(only)?) => {
            let content = fs::read(only)?;
            let settings =
                Settings { added: serde_json::from_slice(&content).ok(), displaced: None };
            (Some(content), if is_ours { settings } else { earlier.settings.clone() })
        }
        _ => {
            let (content, settings) =
                merged(sources, target, present.as_deref(), &earlier.settings)?;
            (Some(content), settings)
        }
    };
    match (&content, &present) {
        (None, Some(_)) => fs::remove_file(target)?,
        (Some(content), _) if Some(content) != present.as_ref() => {
            replace(target, content, mode(sources, present.is_some().then_some(target))?)?;
        }
        _ => {}
    }
    Ok(Placed { whole: content.filter(|_| is_ours).map(|bytes| digest(&bytes)), settings })
}

/// The file with the settings of `sources` in place of those added earlier, and what they add.
fn merged(
    sources: &[PathBuf],
    target: &Path,
    present: Option<&[u8]>,
    earlier: &Settings,
) -> io::Result<(Vec<u8>, Settings)> {
    let parse = |bytes: &[u8], path: &Path| {
        serde_json::from_slice::<Value>(bytes).map_err(|error| {
            let path = path.display();
            io::Error::other(format!("{path} is not JSON, so it cannot be merged: {error}"))
        })
    };
    let before = present.map_or(Ok(json!({})), |bytes| parse(bytes, target))?;
    let own = match &earlier.added {
        Some(added) => without(before.clone(), added).unwrap_or(json!({})),
        None => before.clone(),
    };
    let mut after = earlier.displaced.clone().unwrap_or(json!({}));
    merge(&mut after, own);
    let mut overlay = json!({});
    for source in sources {
        merge(&mut overlay, parse(&fs::read(source)?, source)?);
    }
    let added = without(overlay.clone(), &after).filter(|_| !sources.is_empty());
    let settings = Settings { added, displaced: displaced(&after, &overlay) };
    merge(&mut after, overlay);
    let unchanged = present.filter(|_| after == before).map(Vec::from);
    Ok((unchanged.unwrap_or_else(|| format!("{after:#}\n").into()), settings))
}

/// Nobody may read the result who could not read each of its parts. The last source says what its
/// owner may do.
fn mode(sources: &[PathBuf], present: Option<&Path>) -> io::Result<u32> {
    let (mut owner, mut others) = (0o600, 0o077);
    for path in present.into_iter().chain(sources.iter().map(PathBuf::as_path)) {
        let mode = fs::metadata(path)?.permissions().mode();
        (owner, others) = (mode & 0o700, others & mode);
    }
    Ok(owner | others)
}

fn read(path: &Path) -> io::Result<Option<Vec<u8>>> {
    match fs::read(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        bytes => bytes.map(Some),
    }
}

/// A running session may be reading the file, so it is replaced in one step.
fn replace(path: &Path, content: &[u8], mode: u32) -> io::Result<()> {
    let dir = path.parent().unwrap_or(path);
    fs::create_dir_all(dir)?;
    let mut draft = tempfile::NamedTempFile::new_in(dir)?;
    draft.write_all(content)?;
    draft.as_file().set_permissions(fs::Permissions::from_mode(mode))?;
    draft.persist(path).map(drop).map_err(io::Error::from)
}

fn digest(bytes: &[u8]) -> Fingerprint {
    Fingerprint::of_texts([bytes.escape_ascii().to_string().as_str()])
}

fn is_merged(name: &Path) -> bool {
    name.to_string_lossy().starts_with('.') && MERGED.iter().any(|merged| name.ends_with(merged))
}

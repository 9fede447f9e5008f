//! The case files. `docs/matrix.md` describes the format.

use std::{
    collections::BTreeSet,
    fs,
    path::{Path, PathBuf},
};

use serde::Deserialize;
use serde_json::{Map, Value};

use super::seed::{BeadSeed, MailSeed, WorkSeed};
use crate::Fallible;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    config: Option<String>,
    case: Vec<Case>,
}

/// One rule of the design, as a story with an expected end.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Case {
    /// `<area>::<file>::<case>`, once loaded.
    pub name: String,
    /// The rule that it pins.
    pub rule: String,
    /// Whether it is a known gap.
    #[serde(default)]
    pub red: bool,
    /// Its token class, surface class, scope and materialization state.
    pub cell: Option<[String; 4]>,
    /// Why its cell cannot occur.
    pub impossible: Option<String>,
    /// The `city.toml` that it starts from.
    pub config: Option<String>,
    /// The starting beads.
    #[serde(default)]
    pub beads: Vec<BeadSeed>,
    /// The starting work.
    #[serde(default)]
    pub work: Vec<WorkSeed>,
    /// The starting mail.
    #[serde(default)]
    pub mail: Vec<MailSeed>,
    /// Further starting records, as lines of an export.
    #[serde(default)]
    pub lines: Vec<String>,
    /// What happens.
    #[serde(default, rename = "step")]
    pub steps: Vec<Step>,
}

/// One thing that happens, and what it must leave behind.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Step {
    /// A command, or an event around the city.
    #[serde(rename = "do")]
    pub action: String,
    /// The ambient rig.
    pub rig: Option<String>,
    /// The calling session's bead.
    #[serde(rename = "as")]
    pub caller: Option<String>,
    /// The calling session's epoch.
    pub epoch: Option<u32>,
    /// The config to reload or save.
    pub config: Option<String>,
    /// The lines to import.
    #[serde(default)]
    pub lines: Vec<String>,
    /// The code that the command must fail with.
    pub error: Option<String>,
    /// What must hold afterwards.
    #[serde(default)]
    pub expect: Map<String, Value>,
    /// What must not all hold afterwards.
    pub never: Option<Map<String, Value>>,
}

/// Every case under `tests/matrix`, in file order.
pub fn load_cases() -> Fallible<Vec<Case>> {
    let mut cases = Vec::new();
    for area in entries(&Path::new(env!("CARGO_MANIFEST_DIR")).join("matrix"))? {
        for path in entries(&area)? {
            let loaded = load_file(&area, &path);
            cases.extend(loaded.map_err(|error| format!("{}: {error}", path.display()))?);
        }
    }
    Ok(cases)
}

fn entries(dir: &Path) -> Fallible<BTreeSet<PathBuf>> {
    let paths: Result<BTreeSet<_>, _> =
        fs::read_dir(dir)?.map(|entry| entry.map(|entry| entry.path())).collect();
    let is_case_file =
        |path: &PathBuf| path.extension().is_some_and(|extension| extension == "toml");
    Ok(paths?.into_iter().filter(|path| path.is_dir() || is_case_file(path)).collect())
}

fn load_file(area: &Path, path: &Path) -> Fallible<Vec<Case>> {
    let stem = |path: &Path| path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
    parse_cases(&format!("{}::{}", stem(area), stem(path)), &fs::read_to_string(path)?)
}

/// The cases in the text of one file, with `prefix` before their names.
pub fn parse_cases(prefix: &str, text: &str) -> Fallible<Vec<Case>> {
    let File { config, case: mut cases } = toml::from_str(text)?;
    let mut names = BTreeSet::new();
    for case in &mut cases {
        let asserts = case
            .steps
            .iter()
            .any(|step| step.error.is_some() || step.never.is_some() || !step.expect.is_empty());
        if !names.insert(case.name.clone()) {
            return Err(format!("two cases are named `{}`", case.name).into());
        }
        if asserts == case.impossible.is_some() {
            let needs = "either a step with `expect` or `error`, or an `impossible` reason";
            return Err(format!("case `{}` needs {needs}", case.name).into());
        }
        case.name = format!("{prefix}::{}", case.name);
        case.config = case.config.take().or_else(|| config.clone());
    }
    Ok(cases)
}

//! Finds each `gc` and `bd` command in a city's prompts, scripts and hooks that would be refused.

mod arguments;
mod mentions;

use std::{
    collections::BTreeSet,
    fs,
    path::{Path, PathBuf},
};

use gc_adapters::{
    city::{CityDir, migrate::possible_scripts},
    config::{self, Layer, PackCommand},
};
use gc_core::{config::Config, error::Error, names::base_name};
use serde::Serialize;
use walkdir::WalkDir;

use self::mentions::mentions;
use crate::{
    help::{self, refusal},
    output::line,
};

/// What a pack has for agents and for the controller. Its documents and its tests are not among it.
const PARTS: [&str; 14] = [
    "agents",
    "assets",
    "bin",
    "city.toml",
    "commands",
    "formulas",
    "hooks",
    "orders",
    "overlay",
    "overlays",
    "pack.toml",
    "prompts",
    "scripts",
    "template-fragments",
];
const LARGEST_FILE: u64 = 1 << 20;

/// One command that would be refused.
#[derive(Serialize)]
pub(super) struct Refused {
    file: String,
    line: usize,
    command: String,
    message: String,
    hint: String,
}

pub(super) fn refused_commands(
    city: &CityDir,
    config: &Config,
    layers: &[Layer],
) -> Result<Vec<Refused>, Error> {
    let (mut root, of_packs) = (help::with_examples(), config::pack_commands(city.root(), layers)?);
    let mut all = Vec::new();
    for file in files(city, config, layers) {
        // What is no text has no commands in it.
        let Ok(text) = fs::read_to_string(city.root().join(&file)) else { continue };
        let mut has_told_of_bd = false;
        for (line, words) in mentions(&file, &text) {
            let fault = match words[0].as_str() {
                "bd" if config.conventions().keeps_own_bd => None,
                "bd" if !config.conventions().provides_bd() => {
                    let message = "here and below, `bd` does not reach this city's work".into();
                    let hint =
                        "run `gc migrate`; if it is the project's own tracker, set `keep_own_bd`";
                    (!std::mem::replace(&mut has_told_of_bd, true)).then(|| (message, hint.into()))
                }
                _ if is_of_a_pack(&words, &of_packs) => None,
                _ => refusal::of(&root, &words)
                    .map(|refusal| (refusal.message, refusal.hint))
                    .or_else(|| arguments::fault(&mut root, &words))
                    .or_else(|| bare_sling(&words, config)),
            };
            let (file, command) = (file.to_string_lossy().into(), words.join(" "));
            all.extend(fault.map(|(message, hint)| Refused { file, line, command, message, hint }));
        }
    }
    Ok(all)
}

/// Relative to the city, where they lie in it.
fn files(city: &CityDir, config: &Config, layers: &[Layer]) -> BTreeSet<PathBuf> {
    let mut places =
        BTreeSet::from_iter(layers.iter().flat_map(|it| PARTS.map(|part| it.dir.join(part))));
    for process in config.templates().map(|template| &template.process) {
        let own = process.prompt.file.iter().chain(&process.setup_script).chain(&process.overlays);
        places.extend(own.chain(&process.prompt.fragment_dirs).map(PathBuf::from));
    }
    // An order may name a script anywhere in its pack, as it is or after a variable.
    for order in config.conventions().orders.values() {
        let (pack, task) = (Path::new(&order.file).ancestors().nth(2), order.task.to_string());
        let scripts = possible_scripts(&task)
            .filter(|it| it.is_relative())
            .filter_map(|it| Some(pack?.join(it)));
        places.extend(scripts.filter(|script| city.root().join(script).is_file()));
    }
    // A rig may lie in a directory of one of those names, and its files are not the city's.
    let rigs = Vec::from_iter(config.rigs().map(|rig| city.home_of(Some(rig))));
    let is_own = |entry: &walkdir::DirEntry| {
        !rigs.iter().any(|rig| rig == entry.path())
            && ![".git", "node_modules"].iter().any(|name| entry.file_name() == *name)
    };
    let entries = places
        .iter()
        .flat_map(|it| WalkDir::new(city.root().join(it)).into_iter().filter_entry(is_own));
    let is_small_file = |path: &PathBuf| {
        fs::metadata(path).is_ok_and(|it| it.is_file() && it.len() <= LARGEST_FILE)
    };
    let paths =
        entries.filter_map(Result::ok).map(walkdir::DirEntry::into_path).filter(is_small_file);
    paths.map(|path| path.strip_prefix(city.root()).map_or(path.clone(), Path::to_owned)).collect()
}

fn is_of_a_pack(words: &[String], commands: &[PackCommand]) -> bool {
    let is_named =
        |it: &PackCommand| words[1..].starts_with(&it.words) || words[1..] == it.words[..1];
    words[0] == "gc" && commands.iter().any(is_named)
}

/// Outside the dialect, the target of `gc sling` is a session.
fn bare_sling(words: &[String], config: &Config) -> Option<(String, String)> {
    let [_, verb, target, ..] = words else { return None };
    let is_it = |name: &str| {
        let (name, written) = (base_name(name), base_name(target));
        name == written || name.split_once('.').is_some_and(|(_, short)| short == written)
    };
    let is_refused = verb == "sling"
        && !config.conventions().is_gas_city()
        && !target.contains(':')
        && config.templates().any(|template| is_it(template.id.as_str()))
        && !config.named_sessions().any(|named| is_it(named.id.as_str()));
    is_refused.then(|| {
        let hint = format!("write `template:{target}`, or run `gc migrate`");
        (format!("`{target}` is an agent config, and `gc sling` takes a session"), hint)
    })
}

/// A paragraph with a line for each, or nothing if there are none.
pub(super) fn describe(refused: &[Refused]) -> String {
    let lines = refused.iter().map(|Refused { file, line: number, message, hint, .. }| {
        line(format_args!("  {file}:{number}: {message}; {hint}")) + "\n"
    });
    let heading = (!refused.is_empty()).then(|| "\nThese commands will not work:\n".into());
    heading.into_iter().chain(lines).collect()
}

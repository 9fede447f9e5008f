//! Turns a city's files into a validated [`Config`].
//!
//! There are three stages. `city` and `pack` read files as written, and remember where every
//! key stood. `compose` gathers the declarations of all packs and patches them. `resolve` applies
//! inheritance and hands the result to `gc-core`, whose refusals it traces back to a line.

mod api;
mod city;
mod compose;
mod declaration;
mod diagnostic;
mod edit;
mod expand;
mod fetch;
mod files;
mod fragments;
mod git;
mod link;
mod lock;
mod origin;
mod pack;
mod patch;
mod pods;
mod presets;
mod process;
mod provider;
#[cfg(test)]
mod reference;
mod resolve;
mod select;
mod show;
mod source;
mod store;
mod table;
#[cfg(test)]
mod tests;
mod unsupported;

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use gc_core::config::Config;

pub(crate) use self::store::declared_store;
use self::{
    city::City,
    declaration::Declarations,
    diagnostic::SourceFile,
    expand::{Checkouts, Shelf},
    files::Files,
    lock::Fetched,
    resolve::Commands,
    store::StoreUrl,
    table::Remarks,
};
pub use self::{
    diagnostic::Diagnostic,
    edit::{Added, NewRig, add_rig},
    fetch::{Pinned, Pins, fetch},
    presets::{has_permission_mode, preset_names},
    show::{Section, Setting, Written},
};

/// The file that makes a directory a city.
pub const CITY_FILE: &str = "city.toml";

/// The name of a city that sets none and has no directory to be named after.
const DEFAULT_NAME: &str = "city";

/// A valid config, and what was noticed while loading it.
#[derive(Clone, Debug)]
pub struct Loaded {
    /// The config.
    pub config: Config,
    /// What probably does not do what its author meant.
    pub warnings: Vec<Diagnostic>,
    /// The dotted paths of the keys that have no effect, sorted, each once.
    pub ignored_keys: Vec<String>,
    /// Every file and directory whose change could alter the result. They are absolute, and some
    /// may not exist.
    pub sources: Vec<PathBuf>,
}

/// Why a city's config cannot be used.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{diagnostic}")]
pub struct LoadError {
    /// The first fault found.
    pub diagnostic: Diagnostic,
    /// The warnings up to that point. One may explain the fault, as a misspelt key does.
    pub warnings: Vec<Diagnostic>,
    /// Every file and directory whose change could mend the fault.
    pub sources: Vec<PathBuf>,
}

/// Loads the city in `city_dir`.
pub fn load(city_dir: &Path) -> Result<Loaded, LoadError> {
    let mut files = Files::of_city(city_dir);
    let remarks = Remarks::default();
    let result = files
        .city_file()
        .and_then(|file| build_offline(&file, &mut files, &remarks, Commands::Required));
    let (warnings, ignored_keys) = remarks.into_parts();
    let sources = files.into_sources();
    match result {
        Ok(Built { config, .. }) => Ok(Loaded { config, warnings, ignored_keys, sources }),
        Err(diagnostic) => Err(LoadError { diagnostic, warnings, sources }),
    }
}

/// The resolved city in `city_dir`, with the place at which each value was written.
pub fn show(city_dir: &Path) -> Result<Vec<Section>, Diagnostic> {
    let mut files = Files::of_city(city_dir);
    let file = files.city_file()?;
    show::sections(&build_offline(&file, &mut files, &Remarks::default(), Commands::Required)?)
}

/// Loads a lone `city.toml` from memory. It can name no other file, and its agents need no command.
pub fn parse(city_toml: &str) -> Result<Config, LoadError> {
    let file = SourceFile::new(Path::new(CITY_FILE), city_toml);
    let remarks = Remarks::default();
    let built = build_offline(&file, &mut Files::none(), &remarks, Commands::Optional);
    built.map(|built| built.config).map_err(|diagnostic| LoadError {
        diagnostic,
        warnings: remarks.into_parts().0,
        sources: Vec::new(),
    })
}

/// A valid config, and the declarations behind it.
struct Built {
    config: Config,
    city: City,
    declared: Declarations,
}

/// Builds the city with the git packs that have been fetched.
fn build_offline(
    file: &SourceFile,
    files: &mut Files,
    remarks: &Remarks,
    commands: Commands,
) -> Result<Built, Diagnostic> {
    let mut fetched = Fetched::default();
    let checkouts: &mut Checkouts<'_> =
        &mut |remote, place, files| fetched.require(remote, place, files);
    build(file, files, remarks, checkouts, commands)
}

fn build(
    file: &SourceFile,
    files: &mut Files,
    remarks: &Remarks,
    checkouts: &mut Checkouts<'_>,
    commands: Commands,
) -> Result<Built, Diagnostic> {
    let mut city = City::read(file, files, remarks)?;
    let mut shelf = Shelf { files, remarks, checkouts, read: BTreeMap::new() };
    let declared = compose::compose(&mut city, &mut shelf)?;
    let config = resolve::resolve(&city, &declared, files, remarks, commands)?;
    // A config from memory is never run, so it need not suit this build.
    if commands == Commands::Required {
        city.store.as_ref().map(StoreUrl::checked).transpose()?;
        pods::check(&city, &config, remarks)?;
    }
    Ok(Built { config, city, declared })
}

//! Turns a city's files into a validated [`Config`].
//!
//! There are three stages. `city` and `pack` read files as written, and remember where every
//! key stood. `compose` gathers the declarations of all packs. `resolve` applies inheritance and
//! hands the result to `gc-core`, whose refusals it traces back to a line.

mod city;
mod compose;
mod declaration;
mod diagnostic;
mod files;
mod pack;
mod presets;
mod process;
mod provider;
mod resolve;
mod table;
mod unsupported;

use std::path::{Path, PathBuf};

use gc_core::config::Config;

use self::{
    city::City,
    diagnostic::SourceFile,
    files::Files,
    resolve::Commands,
    table::{Remarks, Table},
};
pub use self::{diagnostic::Diagnostic, presets::preset_names};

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
    let result =
        files.city_file().and_then(|file| build(&file, &mut files, &remarks, Commands::Required));
    let (warnings, ignored_keys) = remarks.into_parts();
    let sources = files.into_sources();
    match result {
        Ok(config) => Ok(Loaded { config, warnings, ignored_keys, sources }),
        Err(diagnostic) => Err(LoadError { diagnostic, warnings, sources }),
    }
}

/// Loads a lone `city.toml` from memory. It can name no other file, and its agents need no command.
pub fn parse(city_toml: &str) -> Result<Config, LoadError> {
    let file = SourceFile::new(Path::new(CITY_FILE), city_toml);
    let remarks = Remarks::default();
    build(&file, &mut Files::none(), &remarks, Commands::Optional).map_err(|diagnostic| LoadError {
        diagnostic,
        warnings: remarks.into_parts().0,
        sources: Vec::new(),
    })
}

fn build(
    file: &SourceFile,
    files: &mut Files,
    remarks: &Remarks,
    commands: Commands,
) -> Result<Config, Diagnostic> {
    let mut city = City::read(Table::parse(file, "", remarks)?, files)?;
    city.workspace.name = city.workspace.name.or_else(|| files.city_name());
    let declared = compose::compose(&city, files, remarks)?;
    resolve::resolve(&city, &declared, files, remarks, commands)
}

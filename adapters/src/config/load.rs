//! Loads a city: reads its files, composes them and resolves the result.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use gc_core::config::Config;

use super::{
    compose::{
        self,
        expand::{Checkouts, Shelf},
    },
    read::{
        city::City,
        declaration::{Declarations, Layer},
        lock::Fetched,
        pods,
        store::StoreUrl,
    },
    resolve::{
        self, Commands,
        orders::{self, Orders},
    },
    text::{
        diagnostic::{Diagnostic, Place, SourceFile},
        files::{CITY_FILE, Files},
        table::Remarks,
    },
};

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
    load_from(Files::of_city(city_dir)).map(|(loaded, _)| loaded)
}

/// The same, with the packs that it is made of. A later one wins over an earlier.
pub fn load_with_layers(city_dir: &Path) -> Result<(Loaded, Vec<Layer>), LoadError> {
    load_from(Files::of_city(city_dir))
}

pub(crate) fn load_from(mut files: Files) -> Result<(Loaded, Vec<Layer>), LoadError> {
    let remarks = Remarks::default();
    let result = files
        .city_file()
        .and_then(|file| build_offline(&file, &mut files, &remarks, Commands::Required));
    if result.as_ref().is_ok_and(|built| built.config.templates().len() == 0) {
        let hint = "add an [[agent]] or a pack; if the file was emptied by mistake, put it back";
        remarks.warn(Place::whole(Path::new(CITY_FILE)).report("the city has no agent", hint));
    }
    let (warnings, ignored_keys) = remarks.into_parts();
    let sources = files.into_sources();
    match result {
        Ok(Built { config, declared, .. }) => {
            Ok((Loaded { config, warnings, ignored_keys, sources }, declared.layers))
        }
        Err(diagnostic) => Err(LoadError { diagnostic, warnings, sources }),
    }
}

/// The orders in the files of the city in `city_dir`, whether or not it has turned them on.
pub fn load_orders(city_dir: &Path) -> Result<Orders, Diagnostic> {
    orders_in(Files::of_city(city_dir))
}

pub(crate) fn orders_in(mut files: Files) -> Result<Orders, Diagnostic> {
    let remarks = Remarks::default();
    let built = build_offline(&files.city_file()?, &mut files, &remarks, Commands::Optional)?;
    Ok(orders::resolve(&built.city, &built.declared.layers, &mut files, &remarks))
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
pub(crate) struct Built {
    pub(crate) config: Config,
    pub(crate) city: City,
    pub(crate) declared: Declarations,
}

/// Builds the city with the git packs that have been fetched.
pub(crate) fn build_offline(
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

pub(crate) fn build(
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

//! Finds the formulas that a city, or one of its rigs, has.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use gc_core::{
    config::Config,
    error::{Code, Error},
    likeness::nearest,
    names::RigName,
    workflow::{Blueprint, Formula},
};

use super::{
    formula,
    text::{
        diagnostic::{Diagnostic, SourceFile},
        files::Files,
        table::Remarks,
    },
};

/// The formulas of one scope. Their files are read when one is asked for.
pub struct Library {
    city_dir: PathBuf,
    paths: BTreeMap<String, PathBuf>,
    remarks: Remarks,
}

impl Library {
    /// Those of `rig`, which has the city's too. Of two with one name, the later directory's stays.
    pub fn of(city_dir: &Path, config: &Config, rig: Option<&RigName>) -> Result<Self, Error> {
        let (conventions, mut files) = (config.conventions(), Files::of_city(city_dir));
        let of_rig = rig.and_then(|rig| conventions.rigs.get(rig)).map(|it| &it.formula_dirs);
        let mut paths = BTreeMap::new();
        for dir in
            conventions.formula_dirs.iter().chain(of_rig.into_iter().flatten()).map(Path::new)
        {
            for file in files.toml_files(dir)? {
                paths.insert(
                    file.trim_end_matches(".toml").trim_end_matches(".formula").into(),
                    dir.join(&file),
                );
            }
        }
        Ok(Self { city_dir: city_dir.into(), paths, remarks: Remarks::default() })
    }

    /// Their names and files.
    pub fn paths(&self) -> &BTreeMap<String, PathBuf> {
        &self.paths
    }

    /// One file, as it is written.
    pub fn formula(&self, name: &str) -> Result<Formula, Error> {
        let mut files = Files::of_city(&self.city_dir);
        let file = self.paths.get(name).map(|path| files.read(path)).transpose()?.flatten();
        let file = file.ok_or_else(|| {
            let hint = match nearest(name, self.paths.keys().map(String::as_str)).first() {
                Some(meant) => format!("did you mean `{meant}`?"),
                None => {
                    "`gc formula list` shows those in the city's and its packs' `formulas/`".into()
                }
            };
            Error::new(Code::InvalidInput, format!("there is no formula `{name}`"), hint)
        })?;
        formula::read(name, &file, &mut files, &self.remarks).map_err(in_one_line)
    }

    /// The formula with all that it extends and expands.
    pub fn blueprint(&self, name: &str) -> Result<Blueprint, Error> {
        Blueprint::of(name, &mut |name| self.formula(name))
    }

    /// Each formula but the expansions, which are checked where they are used.
    pub fn blueprints(&self) -> impl Iterator<Item = (&String, Result<Blueprint, Error>)> {
        let names =
            self.paths.keys().filter(|name| !self.formula(name).is_ok_and(|it| it.is_expansion));
        names.map(|name| (name, self.blueprint(name)))
    }

    /// What the files that have been read probably do not mean, such as unknown keys.
    pub fn into_warnings(self) -> Vec<Diagnostic> {
        self.remarks.into_parts().0
    }
}

/// Reads a formula from memory. It can name no other file.
pub fn parse_formula(name: &str, text: &str) -> Result<Formula, Error> {
    let file = SourceFile::new(Path::new(&format!("{name}.toml")), text);
    formula::read(name, &file, &mut Files::none(), &Remarks::default()).map_err(in_one_line)
}

/// Such a fault also stands in tables and in the history of orders.
fn in_one_line(fault: Diagnostic) -> Error {
    Error::new(Code::InvalidConfig, fault.summary(), fault.hint)
}

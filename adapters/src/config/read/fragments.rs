//! The files that `include` merges into `city.toml`.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};

use super::MAX_DEPTH;
use crate::config::text::{
    diagnostic::{Diagnostic, SourceFile},
    files::Files,
    table::{Remarks, Table},
};

/// The fragments of `city_file`, each followed by its own. One that is named twice counts once.
pub(crate) fn of(city_file: &SourceFile, files: &mut Files) -> Result<Vec<SourceFile>, Diagnostic> {
    let open = vec![files.identity(city_file.path())];
    let mut walk = Walk { files, open, done: BTreeSet::new(), found: Vec::new() };
    walk.follow(city_file)?;
    Ok(walk.found)
}

struct Walk<'a> {
    files: &'a mut Files,
    open: Vec<PathBuf>,
    done: BTreeSet<PathBuf>,
    found: Vec<SourceFile>,
}

impl Walk<'_> {
    fn follow(&mut self, file: &SourceFile) -> Result<(), Diagnostic> {
        let dir = file.path().parent().unwrap_or(Path::new(""));
        let listed = Table::parse(file, "", &Remarks::default())?.placed_texts("include")?;
        for (written, place) in listed {
            let path = self.files.locate_from(dir, &written);
            let identity = self.files.identity(&path);
            if self.open.contains(&identity) {
                let message = format!("include cycle: {written:?} leads back to this file");
                return Err(place.report(message, "remove this entry"));
            }
            if !self.done.insert(identity.clone()) {
                continue;
            }
            if self.open.len() > MAX_DEPTH {
                let message = format!("fragments include one another more than {MAX_DEPTH} deep");
                return Err(place.report(message, "list the inner ones in city.toml"));
            }
            let fragment = self.files.read(&path)?.ok_or_else(|| {
                place.report(
                    format!("the fragment {} is missing", path.display()),
                    "name a TOML file, relative to this one",
                )
            })?;
            self.found.push(fragment.clone());
            self.open.push(identity);
            self.follow(&fragment)?;
            self.open.pop();
        }
        Ok(())
    }
}

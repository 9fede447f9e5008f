//! The keys that the loader asks for, noted in tests so that the reference can list them.

use std::{
    cell::RefCell,
    collections::{BTreeMap, BTreeSet},
};

use super::{table::Table, unsupported::Unsupported};

/// What the loader knows of each table, by its dotted path or, at the top level, by its file.
#[derive(Default)]
pub(crate) struct Vocabulary(pub(crate) RefCell<BTreeMap<String, Keys>>);

#[derive(Clone, Default)]
pub(crate) struct Keys {
    pub(crate) forms: BTreeMap<&'static str, String>,
    pub(crate) without_effect: BTreeSet<&'static str>,
}

impl Vocabulary {
    fn edit(&self, table: &Table<'_>, edit: impl FnOnce(&mut Keys)) {
        let file = table.origin().place.file().display().to_string();
        let path = table.path_of("").strip_suffix('.').map_or(file, String::from);
        edit(self.0.borrow_mut().entry(path).or_default());
    }

    pub(crate) fn read(&self, table: &Table<'_>, key: &'static str, form: &str) {
        let examples = [", such as [\"a\", \"b\"]", ", such as \"90s\"", ", such as \"10m\","];
        let asides = examples.into_iter().chain([", without quotes", " in quotes"]);
        let form = asides.fold(form.to_owned(), |form, aside| form.replace(aside, ""));
        let form = form.split(", such as").next().unwrap().trim_start_matches("a ");
        self.edit(table, |keys| _ = keys.forms.insert(key, form.into()));
    }

    pub(crate) fn pass_over(&self, table: &Table<'_>, unsupported: &Unsupported) {
        let accepted = unsupported.inert().chain(unsupported.unapplied());
        self.edit(table, |keys| keys.without_effect.extend(accepted));
    }
}

//! Reads a TOML table key by key, keeping each key's place and reporting the keys left over.

use std::{
    cell::RefCell,
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use gc_core::time::parse_duration;
use serde::de::DeserializeOwned;
use toml::{
    Spanned,
    de::{DeTable, DeValue, ValueDeserializer},
};

use super::{
    diagnostic::{Diagnostic, Place, SourceFile},
    unsupported::Unsupported,
};

const LIST_OF_TEXTS: &str = "a list of texts, such as [\"a\", \"b\"]";

/// What loading noticed without failing.
#[derive(Default)]
pub(super) struct Remarks {
    warnings: RefCell<Vec<Diagnostic>>,
    ignored_keys: RefCell<BTreeSet<String>>,
}

impl Remarks {
    pub(super) fn warn(&self, warning: Diagnostic) {
        let mut warnings = self.warnings.borrow_mut();
        if !warnings.contains(&warning) {
            warnings.push(warning);
        }
    }

    pub(super) fn ignore(&self, key: String) {
        self.ignored_keys.borrow_mut().insert(key);
    }

    /// The warnings in the order of their places, and the ignored keys.
    pub(super) fn into_parts(self) -> (Vec<Diagnostic>, Vec<String>) {
        let mut warnings = self.warnings.into_inner();
        warnings.sort_by_cached_key(|warning| (warning.file().to_owned(), warning.line()));
        (warnings, self.ignored_keys.into_inner().into_iter().collect())
    }
}

/// Where a declaration and each of its keys were written. Keys may come from different files.
#[derive(Clone, Debug)]
pub(super) struct Origin {
    pub(super) place: Place,
    pub(super) keys: BTreeMap<&'static str, Place>,
}

impl Origin {
    pub(super) fn new(place: Place) -> Self {
        Self { place, keys: BTreeMap::new() }
    }

    /// The place of a key, or of the declaration if it leaves the key out.
    pub(super) fn of(&self, key: &str) -> &Place {
        self.keys.get(key).unwrap_or(&self.place)
    }
}

/// A table whose keys are taken out one at a time.
pub(super) struct Table<'a> {
    file: &'a SourceFile,
    pub(super) remarks: &'a Remarks,
    path: String,
    entries: DeTable<'a>,
    asked: Vec<&'static str>,
    origin: Origin,
}

impl<'a> Table<'a> {
    /// The top level of `file`, whose keys messages name as lying under `path`.
    pub(super) fn parse(
        file: &'a SourceFile,
        path: &str,
        remarks: &'a Remarks,
    ) -> Result<Self, Diagnostic> {
        let entries = DeTable::parse(file.text()).map_err(|error| syntax_fault(file, &error))?;
        let (entries, origin) = (entries.into_inner(), Origin::new(file.at(0..0)));
        Ok(Self { file, remarks, path: path.into(), entries, asked: Vec::new(), origin })
    }

    /// The dotted path of a key of this table.
    pub(super) fn path_of(&self, key: &str) -> String {
        if self.path.is_empty() { key.into() } else { format!("{}.{key}", self.path) }
    }

    /// A fault in the value of a key that has been taken.
    pub(super) fn refuse(&self, key: &str, fault: &str, hint: &str) -> Diagnostic {
        self.origin.of(key).report(format!("`{}` {fault}", self.path_of(key)), hint)
    }

    pub(super) fn holds_array(&self, key: &str) -> bool {
        self.entries.get(key).is_some_and(|value| value.get_ref().is_array())
    }

    fn take(&mut self, key: &'static str) -> Option<Spanned<DeValue<'a>>> {
        self.asked.push(key);
        let (name, value) = self.entries.remove_entry(key)?;
        self.origin.keys.insert(key, self.file.at(name.span()));
        Some(value)
    }

    /// The value of a key. `form` describes it to someone who wrote something else.
    pub(super) fn value<T: DeserializeOwned>(
        &mut self,
        key: &'static str,
        form: &str,
    ) -> Result<Option<T>, Diagnostic> {
        let Some(value) = self.take(key) else { return Ok(None) };
        if holds_nul(value.get_ref()) {
            return Err(self.refuse(key, "holds a NUL character", "remove it"));
        }
        let span = value.span();
        T::deserialize(ValueDeserializer::from(value)).map(Some).map_err(|error| {
            let message = format!("`{}`: {}", self.path_of(key), error.message());
            self.file.at(error.span().unwrap_or(span)).report(message, format!("write {form}"))
        })
    }

    /// A text. A blank one counts as unset.
    pub(super) fn text(&mut self, key: &'static str) -> Result<Option<String>, Diagnostic> {
        let text: Option<String> = self.value(key, "text in quotes")?;
        Ok(text.filter(|text| !text.trim().is_empty()))
    }

    pub(super) fn required_text(&mut self, key: &'static str) -> Result<String, Diagnostic> {
        self.text(key)?.ok_or_else(|| {
            let hint =
                match self.entries.keys().find(|name| nearest(name.get_ref(), [key]).is_some()) {
                    Some(name) => format!("change `{}` to `{key}`", name.get_ref()),
                    None => format!("set `{key} = \"...\"` in this table"),
                };
            self.refuse(key, "is missing or empty", &hint)
        })
    }

    pub(super) fn texts(&mut self, key: &'static str) -> Result<Option<Vec<String>>, Diagnostic> {
        self.value(key, LIST_OF_TEXTS)
    }

    /// A list of texts, each with its own place.
    pub(super) fn placed_texts(
        &mut self,
        key: &'static str,
    ) -> Result<Vec<(String, Place)>, Diagnostic> {
        let texts: Vec<Spanned<String>> = self.value(key, LIST_OF_TEXTS)?.unwrap_or_default();
        Ok(texts.iter().map(|text| (text.get_ref().clone(), self.file.at(text.span()))).collect())
    }

    pub(super) fn flag(&mut self, key: &'static str) -> Result<Option<bool>, Diagnostic> {
        self.value(key, "true or false, without quotes")
    }

    pub(super) fn count(&mut self, key: &'static str) -> Result<Option<u32>, Diagnostic> {
        self.value(key, "a whole number from 0, without quotes")
    }

    pub(super) fn duration(&mut self, key: &'static str) -> Result<Option<Duration>, Diagnostic> {
        self.parsed(key, "a duration in quotes, such as \"90s\"", parse_duration)
    }

    /// A text, converted by `parse`.
    pub(super) fn parsed<T, E: std::fmt::Display>(
        &mut self,
        key: &'static str,
        form: &str,
        parse: impl FnOnce(&str) -> Result<T, E>,
    ) -> Result<Option<T>, Diagnostic> {
        let text: Option<String> = self.value(key, form)?;
        text.as_deref().map(parse).transpose().map_err(|fault| {
            self.origin
                .of(key)
                .report(format!("`{}`: {fault}", self.path_of(key)), format!("write {form}"))
        })
    }

    pub(super) fn choice<T: Copy>(
        &mut self,
        key: &'static str,
        choices: &[(&str, T)],
    ) -> Result<Option<T>, Diagnostic> {
        let names: Vec<_> = choices.iter().map(|(name, _)| format!("{name:?}")).collect();
        let names = names.join(" or ");
        self.parsed(key, &names, |text| {
            let chosen = choices.iter().find(|(name, _)| *name == text);
            chosen.map(|(_, value)| *value).ok_or_else(|| format!("{text:?} is not {names}"))
        })
    }

    /// A `[key]` table, which is empty if it is left out.
    pub(super) fn table(&mut self, key: &'static str) -> Result<Self, Diagnostic> {
        let absent = Spanned::new(0..0, DeValue::Table(DeTable::new()));
        let value = self.take(key).unwrap_or(absent);
        self.child(key, value, &format!("[{}]", self.path_of(key)))
    }

    /// The `[[key]]` tables.
    pub(super) fn tables(&mut self, key: &'static str) -> Result<Vec<Self>, Diagnostic> {
        let header = format!("[[{}]]", self.path_of(key));
        match self.take(key).map(Spanned::into_inner) {
            None => Ok(Vec::new()),
            Some(DeValue::Array(items)) => {
                items.into_iter().map(|item| self.child(key, item, &header)).collect()
            }
            Some(_) => Err(self.refuse(
                key,
                "must be a list of tables",
                &format!("start each with `{header}`"),
            )),
        }
    }

    /// The `[key.<name>]` tables, with their names.
    pub(super) fn named_tables(
        &mut self,
        key: &'static str,
    ) -> Result<Vec<(String, Self)>, Diagnostic> {
        let mut parent = self.table(key)?;
        let header = format!("[{}.<name>]", parent.path);
        let entries = std::mem::take(&mut parent.entries).into_iter();
        entries
            .map(|(name, value)| {
                Ok((name.get_ref().to_string(), parent.child(name.get_ref(), value, &header)?))
            })
            .collect()
    }

    fn child(
        &self,
        key: &str,
        value: Spanned<DeValue<'a>>,
        header: &str,
    ) -> Result<Self, Diagnostic> {
        let (path, place) = (self.path_of(key), self.file.at(value.span()));
        let DeValue::Table(entries) = value.into_inner() else {
            return Err(place
                .report(format!("`{path}` must be a table"), format!("start it with `{header}`")));
        };
        Ok(Self { path, entries, asked: Vec::new(), origin: Origin::new(place), ..*self })
    }

    /// Reports the keys that nobody took.
    pub(super) fn finish(self, unsupported: &Unsupported) -> Origin {
        for (name, value) in &self.entries {
            let (key, place) = (name.get_ref().as_ref(), self.file.at(name.span()));
            let path = self.path_of(key);
            // `[agents]` is a table of defaults, but `[[agents]]` is a slip for `[[agent]]`.
            let is_slip = path == "agents" && value.get_ref().is_array();
            if unsupported.unapplied().any(|known| known == key) && !is_slip {
                self.remarks.warn(place.report(
                    format!("`{path}` is not supported, so it is not applied"),
                    "declare what it would add or change directly, or include a local pack",
                ));
            } else if !unsupported.inert().any(|known| known == key) {
                let known = self
                    .asked
                    .iter()
                    .copied()
                    .chain(unsupported.inert())
                    .chain(unsupported.unapplied());
                self.remarks.warn(match nearest(key, known.filter(|known| *known != key)) {
                    Some(meant) => place.report(
                        format!("unknown key `{path}`; did you mean `{meant}`?"),
                        format!("change it to `{meant}`, or remove it"),
                    ),
                    None => place.report(
                        format!("unknown key `{path}`"),
                        "remove it, or move it to the table where it belongs",
                    ),
                });
            }
            self.remarks.ignore(path);
        }
        self.origin
    }
}

fn syntax_fault(file: &SourceFile, error: &toml::de::Error) -> Diagnostic {
    let span = error.span().unwrap_or_default();
    // A no-break space or a curly quote looks right on the screen, so it is named.
    let mut letters =
        file.text().get(span.start..).unwrap_or_default().chars().take(span.len().max(1));
    let stray = letters.find(|letter| !letter.is_ascii());
    let stray = stray.map(|letter| format!(" (found U+{:04X})", u32::from(letter)));
    file.at(span).report(
        format!("invalid TOML: {}{}", error.message(), stray.unwrap_or_default()),
        "correct the syntax at the marked place",
    )
}

/// No command, path or variable can carry a NUL.
fn holds_nul(value: &DeValue<'_>) -> bool {
    match value {
        DeValue::String(text) => text.contains('\0'),
        DeValue::Array(items) => items.iter().any(|item| holds_nul(item.get_ref())),
        DeValue::Table(entries) => entries.values().any(|item| holds_nul(item.get_ref())),
        DeValue::Integer(_) | DeValue::Float(_) | DeValue::Boolean(_) | DeValue::Datetime(_) => {
            false
        }
    }
}

/// The known key of which `key` is most likely a misspelling.
fn nearest<'k>(key: &str, known: impl IntoIterator<Item = &'k str>) -> Option<&'k str> {
    let key = key.to_lowercase();
    let distances = known.into_iter().map(|known| (strsim::osa_distance(&key, known), known));
    let near = distances.filter(|(distance, known)| *distance <= (known.len() / 4).clamp(1, 3));
    near.min_by_key(|(distance, _)| *distance).map(|(_, known)| known)
}

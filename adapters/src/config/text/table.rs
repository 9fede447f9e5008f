//! Reads a TOML table key by key, keeping each key's place and reporting the keys left over.

use std::{
    cell::RefCell,
    collections::{BTreeMap, BTreeSet},
    path::PathBuf,
    time::Duration,
};

use gc_core::{likeness::nearest, time::parse_duration};
use serde::de::DeserializeOwned;
use toml::{
    Spanned,
    de::{DeString, DeTable, DeValue, ValueDeserializer},
};

pub(crate) use super::origin::Origin;
use super::{
    diagnostic::{Diagnostic, Place, SourceFile},
    unsupported::{Unsupported, instead_of},
};

const MAX_WARNINGS: usize = 100;
const LIST_OF_TEXTS: &str = "a list of texts, such as [\"a\", \"b\"]";

/// What loading noticed without failing.
#[derive(Default)]
pub(crate) struct Remarks {
    warnings: RefCell<Vec<Diagnostic>>,
    ignored_keys: RefCell<BTreeSet<String>>,
    #[cfg(test)]
    pub(crate) vocabulary: super::vocabulary::Vocabulary,
}

impl Remarks {
    pub(crate) fn warn(&self, mut warning: Diagnostic) {
        let mut warnings = self.warnings.borrow_mut();
        if warnings.len() > MAX_WARNINGS || warnings.contains(&warning) {
            return;
        }
        if warnings.len() == MAX_WARNINGS {
            warning.message =
                format!("there are more than {MAX_WARNINGS} warnings; the rest begin here");
            warning.hint = "see to the others, and check again".into();
        }
        warnings.push(warning);
    }

    pub(crate) fn ignore(&self, key: String) {
        self.ignored_keys.borrow_mut().insert(key);
    }

    /// The warnings in the order of their places, and the ignored keys.
    pub(crate) fn into_parts(self) -> (Vec<Diagnostic>, Vec<String>) {
        let mut warnings = self.warnings.into_inner();
        warnings.sort_by_cached_key(|warning| (warning.file().to_owned(), warning.line()));
        warnings.dedup();
        (warnings, self.ignored_keys.into_inner().into_iter().collect())
    }
}

/// A key and its value.
struct Entry<'a> {
    file: &'a SourceFile,
    name: Spanned<DeString<'a>>,
    value: Spanned<DeValue<'a>>,
}

impl<'a> Entry<'a> {
    fn all(file: &'a SourceFile, table: DeTable<'a>) -> Vec<Self> {
        table.into_iter().map(|(name, value)| Self { file, name, value }).collect()
    }

    fn key(&self) -> &str {
        self.name.get_ref()
    }

    fn place(&self) -> Place {
        self.file.at(self.name.span())
    }
}

/// A table whose keys are taken out one at a time.
///
/// It may be [overlaid](Self::overlaid) from several files. Then the last value of a key counts,
/// except that tables and maps merge, and lists of tables and placed texts add up.
pub(crate) struct Table<'a> {
    pub(crate) remarks: &'a Remarks,
    path: String,
    entries: Vec<Entry<'a>>,
    asked: Vec<&'static str>,
    origin: Origin,
}

impl<'a> Table<'a> {
    /// The top level of `file`, whose keys messages name as lying under `path`.
    pub(crate) fn parse(
        file: &'a SourceFile,
        path: &str,
        remarks: &'a Remarks,
    ) -> Result<Self, Diagnostic> {
        let entries = DeTable::parse(file.text()).map_err(|error| syntax_fault(file, &error))?;
        let (entries, origin) =
            (Entry::all(file, entries.into_inner()), Origin::new(file.at(0..0)));
        Ok(Self { remarks, path: path.into(), entries, asked: Vec::new(), origin })
    }

    /// This table with the keys of `later` on top.
    pub(crate) fn overlaid(mut self, later: Self) -> Self {
        if self.entries.is_empty() && self.asked.is_empty() {
            return later;
        }
        self.entries.extend(later.entries);
        self
    }

    /// The places of the keys taken so far.
    pub(crate) fn origin(&self) -> &Origin {
        &self.origin
    }

    /// The directory of the file in which it starts.
    pub(crate) fn dir(&self) -> PathBuf {
        self.origin.place.file().parent().map(PathBuf::from).unwrap_or_default()
    }

    /// The dotted path of a key of this table.
    pub(crate) fn path_of(&self, key: &str) -> String {
        if self.path.is_empty() { key.into() } else { format!("{}.{key}", self.path) }
    }

    /// A fault in the value of a key that has been taken.
    pub(crate) fn refuse(&self, key: &str, fault: &str, hint: &str) -> Diagnostic {
        self.origin.of(key).report(format!("`{}` {fault}", self.path_of(key)), hint)
    }

    /// Refuses a key that nothing has taken, for a table in which a typo must not pass.
    pub(crate) fn refuse_others(&self, hint: &str) -> Result<(), Diagnostic> {
        let Some(entry) = self.entries.first() else { return Ok(()) };
        let meant = nearest(entry.key(), self.asked.iter().copied());
        let hint = meant.first().map_or(hint.into(), |meant| format!("change it to `{meant}`"));
        Err(entry.place().report(format!("unknown key `{}`", self.path_of(entry.key())), hint))
    }

    /// Refuses the first of these keys that it has, since `gc` lacks what they stand for.
    pub(crate) fn refuse_any(&self, keys: &[&str], hint: &str) -> Result<(), Diagnostic> {
        match self.entries.iter().find(|entry| keys.contains(&entry.key())) {
            Some(entry) => Err(entry
                .place()
                .report(format!("`{}` is not supported", self.path_of(entry.key())), hint)),
            None => Ok(()),
        }
    }

    /// Whether any key is left.
    pub(crate) fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    /// Takes the keys that are left and do not hold tables, each with its value as text.
    pub(crate) fn scalars(&mut self) -> Result<BTreeMap<String, String>, Diagnostic> {
        let plain =
            Vec::from_iter(self.entries.extract_if(.., |it| !it.value.get_ref().is_table()));
        let read = |entry: Entry<'a>| {
            Ok((entry.key().to_owned(), as_text(self.decode(entry, "text in quotes")?)))
        };
        plain.into_iter().map(read).collect()
    }

    pub(crate) fn holds_array(&self, key: &str) -> bool {
        self.entries.iter().any(|entry| entry.key() == key && entry.value.get_ref().is_array())
    }

    /// `form` is what the reference says that the key takes.
    #[cfg_attr(not(test), expect(unused_variables))]
    fn take(&mut self, key: &'static str, form: &str) -> Vec<Entry<'a>> {
        #[cfg(test)]
        self.remarks.vocabulary.read(self, key, form);
        self.asked.push(key);
        let taken: Vec<_> = self.entries.extract_if(.., |entry| entry.key() == key).collect();
        self.origin.keys.extend(taken.last().map(|entry| (key, entry.place())));
        taken
    }

    fn decode<T: DeserializeOwned>(&self, entry: Entry<'a>, form: &str) -> Result<T, Diagnostic> {
        let (path, span) = (self.path_of(entry.key()), entry.value.span());
        if holds_nul(entry.value.get_ref()) {
            return Err(entry
                .place()
                .report(format!("`{path}` holds a NUL character"), "remove it"));
        }
        T::deserialize(ValueDeserializer::from(entry.value)).map_err(|error| {
            let place = entry.file.at(error.span().unwrap_or(span));
            place.report(format!("`{path}`: {}", error.message()), format!("write {form}"))
        })
    }

    /// The value of a key. `form` describes it to someone who wrote something else.
    pub(crate) fn value<T: DeserializeOwned>(
        &mut self,
        key: &'static str,
        form: &str,
    ) -> Result<Option<T>, Diagnostic> {
        self.take(key, form).pop().map(|entry| self.decode(entry, form)).transpose()
    }

    /// A table of texts, which is empty if it is left out.
    pub(crate) fn map(
        &mut self,
        key: &'static str,
        form: &str,
    ) -> Result<BTreeMap<String, String>, Diagnostic> {
        let mut map = BTreeMap::new();
        for entry in self.take(key, form) {
            let file = entry.file;
            for (name, text) in self.decode::<BTreeMap<String, Spanned<String>>>(entry, form)? {
                self.origin.members.insert((key, name.clone()), file.at(text.span()));
                map.insert(name, text.into_inner());
            }
        }
        Ok(map)
    }

    /// A text. A blank one counts as unset.
    pub(crate) fn text(&mut self, key: &'static str) -> Result<Option<String>, Diagnostic> {
        let text: Option<String> = self.value(key, "text in quotes")?;
        Ok(text.filter(|text| !text.trim().is_empty()))
    }

    pub(crate) fn required_text(&mut self, key: &'static str) -> Result<String, Diagnostic> {
        self.text(key)?.ok_or_else(|| {
            let mut names = self.entries.iter().map(Entry::key);
            let hint = match names.find(|name| !nearest(name, [key]).is_empty()) {
                Some(name) => format!("change `{name}` to `{key}`"),
                None => format!("set `{key} = \"...\"` in this table"),
            };
            self.refuse(key, "is missing or empty", &hint)
        })
    }

    pub(crate) fn texts(&mut self, key: &'static str) -> Result<Option<Vec<String>>, Diagnostic> {
        self.value(key, LIST_OF_TEXTS)
    }

    /// A list of texts, each with its own place.
    pub(crate) fn placed_texts(
        &mut self,
        key: &'static str,
    ) -> Result<Vec<(String, Place)>, Diagnostic> {
        let mut all = Vec::new();
        for entry in self.take(key, LIST_OF_TEXTS) {
            let file = entry.file;
            let texts: Vec<Spanned<String>> = self.decode(entry, LIST_OF_TEXTS)?;
            all.extend(texts.iter().map(|text| (text.get_ref().clone(), file.at(text.span()))));
        }
        Ok(all)
    }

    pub(crate) fn flag(&mut self, key: &'static str) -> Result<Option<bool>, Diagnostic> {
        self.value(key, "true or false, without quotes")
    }

    pub(crate) fn count(&mut self, key: &'static str) -> Result<Option<u32>, Diagnostic> {
        self.value(key, "a whole number from 0, without quotes")
    }

    pub(crate) fn duration(&mut self, key: &'static str) -> Result<Option<Duration>, Diagnostic> {
        self.parsed(key, "a duration in quotes, such as \"90s\"", parse_duration)
    }

    /// A text, converted by `parse`.
    pub(crate) fn parsed<T, E: std::fmt::Display>(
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

    pub(crate) fn choice<T: Copy>(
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
    pub(crate) fn table(&mut self, key: &'static str) -> Result<Self, Diagnostic> {
        let entries = self.take(key, "a table");
        self.merged(key, entries, &format!("[{}]", self.path_of(key)))
    }

    /// The same, but only as the last file that has it wrote it.
    pub(crate) fn last_table(&mut self, key: &'static str) -> Result<Self, Diagnostic> {
        let mut entries = self.take(key, "a table");
        let last = entries.pop();
        for replaced in entries {
            self.remarks.warn(replaced.place().report(
                format!("this table is not applied: {} replaces it whole", self.origin.of(key)),
                format!("keep all of `[{key}]` in one file"),
            ));
        }
        self.merged(key, Vec::from_iter(last), &format!("[{}]", self.path_of(key)))
    }

    /// The `[[key]]` tables.
    pub(crate) fn tables(&mut self, key: &'static str) -> Result<Vec<Self>, Diagnostic> {
        let header = format!("[[{}]]", self.path_of(key));
        let mut tables = Vec::new();
        for entry in self.take(key, "a list of tables") {
            let place = entry.place();
            let DeValue::Array(items) = entry.value.into_inner() else {
                let message = format!("`{}` must be a list of tables", self.path_of(key));
                return Err(place.report(message, format!("start each with `{header}`")));
            };
            for item in items {
                tables.push(self.child(key, entry.file, item, &header)?);
            }
        }
        Ok(tables)
    }

    /// What `read` makes of each `[[key]]` table.
    pub(crate) fn each<T>(
        &mut self,
        key: &'static str,
        read: impl FnMut(Self) -> Result<T, Diagnostic>,
    ) -> Result<Vec<T>, Diagnostic> {
        self.tables(key)?.into_iter().map(read).collect()
    }

    /// The `[key.<name>]` tables, sorted by their names.
    pub(crate) fn named_tables(
        &mut self,
        key: &'static str,
    ) -> Result<Vec<(String, Self)>, Diagnostic> {
        self.table(key)?.into_named_tables()
    }

    /// The tables under the keys that are left, sorted by those.
    pub(crate) fn into_named_tables(mut self) -> Result<Vec<(String, Self)>, Diagnostic> {
        let header = format!("[{}.<name>]", self.path);
        let mut by_name = BTreeMap::<String, Vec<_>>::new();
        for entry in std::mem::take(&mut self.entries) {
            by_name.entry(entry.key().into()).or_default().push(entry);
        }
        let table = |(name, entries): (String, _)| {
            self.merged(&name, entries, &header).map(|table| (name, table))
        };
        by_name.into_iter().map(table).collect()
    }

    fn merged(&self, key: &str, entries: Vec<Entry<'a>>, header: &str) -> Result<Self, Diagnostic> {
        let absent = self.under(key, self.origin.place.clone(), Vec::new());
        entries.into_iter().try_fold(absent, |table, entry| {
            Ok(table.overlaid(self.child(key, entry.file, entry.value, header)?))
        })
    }

    fn child(
        &self,
        key: &str,
        file: &'a SourceFile,
        value: Spanned<DeValue<'a>>,
        header: &str,
    ) -> Result<Self, Diagnostic> {
        let place = file.at(value.span());
        let DeValue::Table(entries) = value.into_inner() else {
            let message = format!("`{}` must be a table", self.path_of(key));
            return Err(place.report(message, format!("start it with `{header}`")));
        };
        Ok(self.under(key, place, Entry::all(file, entries)))
    }

    fn under(&self, key: &str, place: Place, entries: Vec<Entry<'a>>) -> Self {
        let (path, origin) = (self.path_of(key), Origin::new(place));
        Self { remarks: self.remarks, path, entries, asked: Vec::new(), origin }
    }

    /// Reports the keys that nobody took.
    pub(crate) fn finish(self, unsupported: &Unsupported) -> Origin {
        #[cfg(test)]
        self.remarks.vocabulary.pass_over(&self, unsupported);
        for entry in &self.entries {
            let (key, place) = (entry.key(), entry.place());
            let path = self.path_of(key);
            if unsupported.unapplied().any(|known| known == key) {
                self.remarks
                    .warn(place.report(format!("`{path}` is not applied"), instead_of(key)));
            } else if !unsupported.inert().any(|known| known == key) {
                let known = self.asked.iter().copied().chain(unsupported.inert());
                self.remarks.warn(
                    match nearest(key, known.filter(|known| *known != key)).first() {
                        Some(meant) => place.report(
                            format!("unknown key `{path}`; did you mean `{meant}`?"),
                            format!("change it to `{meant}`, or remove it"),
                        ),
                        None => place.report(
                            format!("unknown key `{path}`"),
                            "remove it, or move it to the table where it belongs",
                        ),
                    },
                );
            }
            self.remarks.ignore(path);
        }
        self.origin
    }
}

/// People write `3` and `true` for the texts that they mean.
pub(crate) fn as_text(value: toml::Value) -> String {
    match value {
        toml::Value::String(text) => text,
        toml::Value::Integer(number) => number.to_string(),
        toml::Value::Float(number) => number.to_string(),
        toml::Value::Boolean(flag) => flag.to_string(),
        other => serde_json::json!(other).to_string(),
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

//! Adds a rig to `city.toml`.

use std::{
    collections::BTreeMap,
    fs::{self, File, Permissions},
    io::{self, Write},
    os::unix::fs::PermissionsExt,
    path::Path,
};

use gc_core::{
    config::Config,
    error::{Code, Error},
};
use toml_edit::{Array, ArrayOfTables, DocumentMut, Item, value};

use super::CityDir;
use crate::{
    config::{
        load::{build, load},
        read::{city::City, lock::Fetched, pack::Pack, source::Remote},
        resolve::Commands,
        text::{
            diagnostic::{Place, SourceFile},
            files::{CITY_FILE, Files},
            table::Remarks,
        },
    },
    system::io_error,
};

/// A `[[rigs]]` table to write.
pub struct NewRig {
    /// Its name.
    pub name: String,
    /// Its directory: absolute, or relative to the city.
    pub path: String,
    /// Its `prefix`.
    pub prefix: Option<String>,
    /// Its `includes`. With neither these nor imports, it gets the city's defaults for both.
    pub includes: Vec<String>,
    /// The binding and source of each import.
    pub imports: Vec<(String, String)>,
    /// Whether it starts out suspended.
    pub suspended: bool,
}

/// A city with its new rig.
pub struct Added {
    /// The config, without the packs that have yet to be fetched.
    pub config: Config,
    /// Whether there are any of those.
    pub needs_fetch: bool,
}

/// Writes `rig` into `city.toml` and keeps all else, unless the city would then be invalid.
pub fn add_rig(city: &CityDir, mut rig: NewRig) -> Result<Added, Error> {
    let _turn = exclusively(city)?;
    let (mut files, remarks) = (Files::of_city(city.root()), Remarks::default());
    if rig.includes.is_empty() && rig.imports.is_empty() {
        let declared = City::read(&files.city_file()?, &mut files, &remarks)?;
        let own = Pack::read(Path::new(""), &mut files, &remarks)?;
        let imports = own.iter().flat_map(|own| &own.default_rig_imports);
        let imports = imports.chain(&declared.default_rig_imports);
        let imports = imports.filter_map(|it| Some((it.binding_name()?.into(), it.address())));
        rig.imports = BTreeMap::<String, _>::from_iter(imports).into_iter().collect();
        rig.includes = declared.default_rig_includes;
    }
    let path = city.root().join(CITY_FILE);
    let old = fs::read_to_string(&path).map_err(|error| io_error("read", &path, error))?;
    let new = with_rig(&old, rig.table()?)
        .map_err(|error| Error::new(Code::InvalidConfig, error.to_string(), "correct city.toml"))?;

    let (mut fetched, mut needs_fetch) = (Fetched::default(), false);
    let mut checkouts = |remote: &Remote, _: &Place, files: &mut Files| {
        fetched.find(remote, files).inspect(|dir| needs_fetch |= dir.is_none())
    };
    let draft = SourceFile::new(Path::new(CITY_FILE), &new);
    let built = build(&draft, &mut files, &remarks, &mut checkouts, Commands::Required);
    let built = built.map_err(|fault| match load(city.root()) {
        Err(earlier) => earlier.diagnostic.into(),
        // The draft's lines are in no file, so only the cause is given.
        Ok(_) => {
            let cause = if fault.file() == CITY_FILE { &fault.message } else { &fault.summary() };
            Error::new(Code::InvalidConfig, format!("the rig is not added: {cause}"), &fault.hint)
        }
    })?;
    replace_file(&path, &new)?;
    Ok(Added { config: built.config, needs_fetch })
}

impl NewRig {
    fn table(&self) -> Result<toml_edit::Table, Error> {
        let mut table = toml_edit::Table::new();
        table["name"] = value(&self.name);
        table["path"] = value(&self.path);
        if let Some(prefix) = &self.prefix {
            table["prefix"] = value(prefix);
        }
        if self.suspended {
            table["suspended"] = value(true);
        }
        if !self.includes.is_empty() {
            table["includes"] = value(Array::from_iter(&self.includes));
        }
        let mut imports = toml_edit::Table::new();
        imports.set_implicit(true);
        for (binding, source) in &self.imports {
            let import = toml_edit::Table::from_iter([("source", source)]);
            if imports.insert(binding, import.into()).is_some() {
                let message = format!("two imports have the binding `{binding}`");
                return Err(Error::new(Code::InvalidInput, message, "give each its own"));
            }
        }
        if !imports.is_empty() {
            table["imports"] = imports.into();
        }
        Ok(table)
    }
}

/// Appends a table to the text as it stands, so that even closing comments stay with the table
/// above them. Only a `rigs = [...]` list has to be edited in place.
fn with_rig(old: &str, rig: toml_edit::Table) -> Result<String, toml_edit::TomlError> {
    let line_end = if old.contains("\r\n") { "\r\n" } else { "\n" };
    let body = old.trim_start_matches('\u{feff}');
    let mut document: DocumentMut = body.replace("\r\n", "\n").parse()?;
    if let Some(rigs) = document.get_mut("rigs").and_then(Item::as_array_mut) {
        rigs.push(rig.into_inline_table());
        let mark = &old[..old.len() - body.len()];
        return Ok(format!("{mark}{}", document.to_string().replace('\n', line_end)));
    }
    let mut addition = DocumentMut::new();
    addition["rigs"] = ArrayOfTables::from_iter([rig]).into();
    let gap = if old.ends_with('\n') { "\n" } else { "\n\n" };
    Ok(format!("{old}{}", format!("{gap}{addition}").replace('\n', line_end)))
}

/// Makes the commands that rewrite a city's files take turns, until the result is dropped.
pub(super) fn exclusively(city: &CityDir) -> Result<File, Error> {
    File::open(city.root())
        .and_then(|dir| dir.lock().map(|()| dir))
        .map_err(|error| io_error("lock", city.root(), error))
}

/// Replaces a file in one step. A link stays a link, and the permissions stay.
pub(super) fn replace_file(path: &Path, text: &str) -> Result<(), Error> {
    let target = fs::canonicalize(path).unwrap_or_else(|_| path.into());
    let write = || -> io::Result<()> {
        let mut draft = tempfile::Builder::new()
            .permissions(Permissions::from_mode(0o666))
            .tempfile_in(target.parent().unwrap_or(&target))?;
        if let Ok(old) = fs::metadata(&target) {
            draft.as_file().set_permissions(old.permissions())?;
        }
        draft.write_all(text.as_bytes())?;
        draft.as_file().sync_all()?;
        Ok(draft.persist(&target).map(drop)?)
    };
    write().map_err(|error| io_error("write", path, error))
}

//! Reads the `[store]` table.

use std::path::Path;

use crate::{
    config::text::{
        diagnostic::{Diagnostic, Place},
        files::Files,
        table::{Remarks, Table},
        unsupported,
    },
    store::shared,
};

/// A `store.url`. It stays out of the config that is stored, since it may hold a password.
pub(crate) struct StoreUrl {
    url: String,
    pub(crate) place: Place,
}

impl StoreUrl {
    /// Takes it from the top level of `city.toml`.
    pub(crate) fn read(top: &mut Table<'_>) -> Result<Option<Self>, Diagnostic> {
        let mut table = top.table("store")?;
        let url = table.text("url")?;
        let origin = table.finish(&unsupported::STORE);
        Ok(url.map(|url| Self { url, place: origin.of("url").clone() }))
    }

    /// The URL as it may be shown, if this build can use it.
    pub(crate) fn checked(&self) -> Result<String, Diagnostic> {
        let server = shared::server(&self.url, Path::new("")).map_err(|(cause, hint)| {
            self.place.report(format!("`store.url` cannot be used: {cause}"), hint)
        })?;
        Ok(server.describe().into())
    }
}

/// The `store.url` of the city in `city_dir`, whatever else is wrong with its config.
pub(crate) fn declared_store(city_dir: &Path) -> Result<Option<String>, Diagnostic> {
    let (file, remarks) = (Files::of_city(city_dir).city_file()?, Remarks::default());
    let declared = StoreUrl::read(&mut Table::parse(&file, "", &remarks)?)?;
    Ok(declared.map(|declared| declared.url))
}

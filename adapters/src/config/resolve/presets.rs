//! The built-in providers, and the chain of bases that a provider inherits from.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::Path,
    sync::LazyLock,
};

use gc_core::likeness::did_you_mean;

use crate::config::{
    read::{MAX_DEPTH, provider::ProviderDecl},
    text::{
        diagnostic::{Diagnostic, Place, SourceFile},
        table::{Origin, Remarks, Table},
    },
};

type Providers = BTreeMap<String, ProviderDecl>;

const BUILT_IN: &str = "builtin:";
const DECLARED: &str = "provider:";

static PRESETS: LazyLock<Result<Providers, Diagnostic>> = LazyLock::new(|| {
    let file = SourceFile::new(Path::new("(built in)"), include_str!("presets.toml"));
    let remarks = Remarks::default();
    let tables = Table::parse(&file, "", &remarks)?.named_tables("providers")?;
    let read = |(name, table)| Ok((name, ProviderDecl::read(table, Path::new(""))?));
    tables.into_iter().map(read).collect()
});

pub(crate) const PERMISSION_MODE: &str = "permission_mode";

/// The names of the built-in providers.
pub fn preset_names() -> impl Iterator<Item = &'static str> {
    PRESETS.iter().flat_map(BTreeMap::keys).map(String::as_str)
}

/// Whether the built-in provider `name` has permission checks to keep or turn off.
pub fn has_permission_mode(name: &str) -> bool {
    let preset = PRESETS.iter().filter_map(|presets| presets.get(name));
    preset.flat_map(|it| it.options_schema.iter().flatten()).any(|it| it.key == PERMISSION_MODE)
}

/// A provider with everything that it inherits.
pub(crate) struct Lineage {
    pub(crate) provider: ProviderDecl,
    /// Its name, then those of its bases.
    pub(crate) names: Vec<String>,
    /// Whether the last of those is built in.
    pub(crate) has_preset: bool,
}

/// The provider that is chosen as `name` at `place`.
pub(crate) fn lineage(
    name: &str,
    declared: &Providers,
    place: &Place,
) -> Result<Lineage, Diagnostic> {
    let presets = PRESETS.as_ref().map_err(Clone::clone)?;
    let mut chain: Vec<(&str, &ProviderDecl)> = Vec::new();
    let (mut wanted, mut place, mut has_preset) = (name.to_owned(), place, false);
    while !wanted.is_empty() {
        let is_itself = chain.last().is_some_and(|(last, _)| *last == wanted);
        let own = declared.get_key_value(wanted.strip_prefix(DECLARED).unwrap_or(&wanted));
        let Some((name, provider)) = own.filter(|_| !is_itself) else {
            let preset = presets.get_key_value(wanted.strip_prefix(BUILT_IN).unwrap_or(&wanted));
            let (name, preset) = preset.ok_or_else(|| unknown(&wanted, declared, place))?;
            chain.push((name, preset));
            has_preset = true;
            break;
        };
        if chain.iter().any(|(seen, _)| seen == name) {
            let message = format!("provider `{name}` is based on itself");
            return Err(place.report(message, "base it on a built-in one: \"builtin:claude\""));
        }
        if chain.len() == MAX_DEPTH {
            let message = format!("providers are based on one another more than {MAX_DEPTH} deep");
            return Err(place.report(message, "merge some of them"));
        }
        chain.push((name, provider));
        place = provider.origin.of("base");
        wanted = provider.base.clone().unwrap_or_else(|| implied_base(name, provider, presets));
    }
    let mut provider = ProviderDecl::empty(Origin::new(place.clone()));
    chain.iter().rev().for_each(|(_, layer)| provider.merge((*layer).clone()));
    provider.options_schema.iter_mut().for_each(|options| options.retain(|it| !it.is_omitted));
    let mut names: Vec<String> = chain.iter().map(|(name, _)| (*name).into()).collect();
    names.dedup();
    provider.command = provider.command.or_else(|| names.last().cloned());
    Ok(Lineage { provider, names, has_preset })
}

/// The preset that has a provider's name, or else its command.
fn implied_base(name: &str, provider: &ProviderDecl, presets: &Providers) -> String {
    let runs_the_same = |(name, preset): &(&String, &ProviderDecl)| {
        provider.command.as_ref() == Some(preset.command.as_ref().unwrap_or(name))
    };
    let preset = presets.get_key_value(name).or_else(|| presets.iter().find(runs_the_same));
    preset.map(|(name, _)| format!("{BUILT_IN}{name}")).unwrap_or_default()
}

fn unknown(name: &str, declared: &Providers, place: &Place) -> Diagnostic {
    let mut known = BTreeSet::from_iter(preset_names());
    known.extend(declared.keys().map(String::as_str));
    let hint = did_you_mean(name, known.iter().copied()).unwrap_or_else(|| {
        let known = Vec::from_iter(known).join(", ");
        format!("declare it under `[providers.*]`, or choose one of {known}")
    });
    place.report(format!("there is no provider `{name}`"), hint)
}

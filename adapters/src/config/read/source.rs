//! How a file names a pack: `includes`, `[imports.*]` and `[packs.*]`.

use std::{
    collections::BTreeMap,
    fmt,
    path::{Component, Path, PathBuf},
};

use crate::config::text::{
    diagnostic::{Diagnostic, Place},
    table::Table,
    unsupported,
};

/// A pack that a city, a rig or another pack pulls in.
#[derive(Clone)]
pub(crate) struct PackRef {
    pub(crate) written: String,
    pub(crate) source: Source,
    /// Set for an import, and not for an include.
    pub(crate) binding: Option<Binding>,
    /// Whether what the pack itself imports comes along.
    pub(crate) transitive: bool,
    pub(crate) place: Place,
}

#[derive(Clone)]
pub(crate) enum Source {
    /// Relative to the city or pack that names it.
    Local(String),
    /// A directory in a git repository.
    Git(Remote, PathBuf),
}

/// The prefix that an import gives to names.
#[derive(Clone)]
pub(crate) struct Binding {
    pub(crate) name: String,
    /// Whether another agent may take the short name of one of its agents without a warning.
    pub(crate) may_be_shadowed: bool,
}

/// A git repository, and the version of it that is asked for.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Remote {
    pub(crate) url: String,
    /// Without one, the repository's default branch.
    pub(crate) version: Option<String>,
}

impl fmt::Display for Remote {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.url)?;
        self.version.iter().try_for_each(|version| write!(f, "#{version}"))
    }
}

impl PackRef {
    /// The entries of a table's `includes`.
    pub(crate) fn includes(table: &mut Table<'_>) -> Result<Vec<Self>, Diagnostic> {
        let include = |(written, place): (String, Place)| {
            let source = Source::parse(&written, None, &place)?;
            Ok(Self { written, source, binding: None, transitive: true, place })
        };
        table.placed_texts("includes")?.into_iter().map(include).collect()
    }

    /// A table's `[imports.*]`, sorted by binding.
    pub(crate) fn imports(table: &mut Table<'_>) -> Result<Vec<Self>, Diagnostic> {
        let imports = table.named_tables("imports")?.into_iter();
        imports.map(|(name, table)| Self::import(name, table)).collect()
    }

    /// The `[defaults.rig.imports.*]` of a file, which `gc rig add` gives to a new rig.
    pub(crate) fn default_rig_imports(top: &mut Table<'_>) -> Vec<Self> {
        let mut read = || {
            let mut defaults = top.table("defaults")?;
            let mut rig = defaults.table("rig")?;
            let imports = Self::imports(&mut rig)?;
            rig.finish(&unsupported::NONE);
            defaults.finish(&unsupported::NONE);
            Ok(Some(imports))
        };
        let imports = read();
        super::oversight::or_warn(top, imports).unwrap_or_default()
    }

    /// Its source with its version, as one text that means the same.
    pub(crate) fn address(&self) -> String {
        match &self.source {
            Source::Git(Remote { version: Some(version), .. }, _)
                if !self.written.contains('#') =>
            {
                format!("{}#{version}", self.written)
            }
            Source::Git(..) | Source::Local(_) => self.written.clone(),
        }
    }

    fn import(name: String, mut table: Table<'_>) -> Result<Self, Diagnostic> {
        let (written, version) = (table.required_text("source")?, table.text("version")?);
        let transitive = table.flag("transitive")?.unwrap_or(true);
        let silent = table.choice("shadow", &[("warn", false), ("silent", true)])?;
        // It asks that nested names take the outer binding, which they always do.
        table.flag("export")?;
        let place = table.origin().of("source").clone();
        let source = Source::parse(&written, version.clone(), &place)?;
        if version.is_some() && matches!(source, Source::Local(_)) {
            table.remarks.ignore(table.path_of("version"));
        }
        let origin = table.finish(&unsupported::NONE);
        let is_allowed = |letter: char| letter.is_ascii_alphanumeric() || "_-".contains(letter);
        if name.is_empty() || !name.chars().all(is_allowed) {
            return Err(origin.place.report(
                format!("the binding {name:?} is not allowed"),
                "use ASCII letters, digits, `_` and `-`",
            ));
        }
        let binding = Some(Binding { name, may_be_shadowed: silent.unwrap_or(false) });
        Ok(Self { written, source, binding, transitive, place })
    }

    pub(crate) fn binding_name(&self) -> Option<&str> {
        self.binding.as_ref().map(|binding| binding.name.as_str())
    }
}

impl Source {
    /// The `[packs.*]` of a city, by the names that stand for them in its `includes`.
    pub(crate) fn named(top: &mut Table<'_>) -> Result<BTreeMap<String, Self>, Diagnostic> {
        let read = |(name, mut table): (String, Table<'_>)| {
            let (url, version) = (table.required_text("source")?, table.text("ref")?);
            let dir = table.text("path")?.unwrap_or_default();
            let origin = table.finish(&unsupported::NONE);
            Ok((name, Self::git(&url, version, &dir, &origin.place)?))
        };
        top.named_tables("packs")?.into_iter().map(read).collect()
    }

    /// Reads a path, or `<git-url>[//<directory>][#<version>]`.
    fn parse(written: &str, version: Option<String>, place: &Place) -> Result<Self, Diagnostic> {
        let is_scp_like = written
            .split_once(':')
            .is_some_and(|(host, _)| host.contains('@') && !host.contains('/'));
        if !(written.contains("://") || written.starts_with("github.com/") || is_scp_like) {
            return Ok(Self::Local(written.into()));
        }
        let (address, marked) = match written.rsplit_once('#') {
            Some((address, marked)) => (address, Some(marked).filter(|marked| !marked.is_empty())),
            None => (written, None),
        };
        if let (Some(marked), Some(version)) = (marked, &version) {
            return Err(place.report(
                format!("this import asks for both `#{marked}` and version {version:?}"),
                "remove one of the two",
            ));
        }
        let (url, browsed, dir) = split_address(address);
        Self::git(url, version.or(marked.or(browsed).map(String::from)), dir, place)
    }

    fn git(
        url: &str,
        version: Option<String>,
        dir: &str,
        place: &Place,
    ) -> Result<Self, Diagnostic> {
        if let Some(text) =
            [url].into_iter().chain(version.as_deref()).find(|text| text.starts_with('-'))
        {
            return Err(place.report(
                format!("{text:?} starts with `-`, which no git URL or version does"),
                "name a repository, and one of its tags, branches or commits",
            ));
        }
        let dir = Path::new(dir.trim_start_matches('/'));
        if dir.components().any(|part| part == Component::ParentDir) {
            return Err(place.report(
                format!("the directory {dir:?} may lie outside the repository"),
                "give its path from the repository's top, without `..`",
            ));
        }
        let scheme = if url.starts_with("github.com/") { "https://" } else { "" };
        Ok(Self::Git(Remote { url: format!("{scheme}{url}"), version }, dir.into()))
    }
}

/// The repository, the version if the address is that of a page on GitHub, and the directory.
fn split_address(address: &str) -> (&str, Option<&str>, &str) {
    let after_scheme = address.find("://").map_or(0, |scheme| scheme + "://".len());
    let rest = &address[after_scheme..];
    if let Some((repository, dir)) = rest.split_once("//") {
        return (&address[..after_scheme + repository.len()], None, dir);
    }
    match Vec::from_iter(rest.splitn(6, '/'))[..] {
        [host @ "github.com", owner, name, "tree", version, ref dir @ ..] => {
            let end = after_scheme + [host, owner, name].join("/").len();
            (&address[..end], Some(version), dir.first().copied().unwrap_or_default())
        }
        _ => (address, None, ""),
    }
}

/// `name` as an import under `binding` spells it.
pub(crate) fn bound(binding: Option<&str>, name: &str) -> String {
    binding.map_or_else(|| name.into(), |binding| format!("{binding}.{name}"))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::system::fuzz::fuzz;

    #[test]
    fn addresses_split_into_repository_version_and_directory() {
        let cases = [
            ("file:///srv/p.git", "file:///srv/p.git", ""),
            ("file:///srv/p.git//a/b#v1", "file:///srv/p.git#v1", "a/b"),
            ("me@host:o/p.git//a#fix/it", "me@host:o/p.git#fix/it", "a"),
            ("github.com/o/p//a", "https://github.com/o/p", "a"),
            ("https://github.com/o/tree/tree/main/a/b", "https://github.com/o/tree#main", "a/b"),
        ];
        for (written, remote, dir) in cases {
            let place = Place::whole(Path::new(""));
            let Ok(Source::Git(found, found_dir)) = Source::parse(written, None, &place) else {
                panic!("{written} is not read as a git pack");
            };
            assert_eq!((found.to_string(), found_dir), (remote.into(), dir.into()));
        }
    }

    #[test]
    fn fuzz_addresses() {
        let samples =
            ["file:///srv/p.git//a/b#v1", "me@host:o/p.git//a#^1.2", "github.com/o/p/tree/main/a"];
        fuzz(2000, &samples, |written| {
            let parsed = Source::parse(written, None, &Place::whole(Path::new("")));
            let Ok(Source::Git(Remote { url, version }, dir)) = parsed else { return false };
            assert!([url].into_iter().chain(version).all(|argument| !argument.starts_with('-')));
            assert!(dir.is_relative() && dir.iter().all(|part| part != ".."));
            true
        });
    }
}

//! `gc.lock`, which pins each git pack to a commit, and where those commits are checked out.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use toml_edit::{ArrayOfTables, DocumentMut, value};

use super::source::Remote;
use crate::config::text::{
    diagnostic::{Diagnostic, Place},
    files::Files,
    table::{Remarks, Table},
    unsupported,
};

/// The file beside `city.toml` that pins its git packs.
pub(crate) const LOCK_FILE: &str = "gc.lock";
/// Holds a directory for each commit.
pub(crate) const CHECKOUTS_DIR: &str = ".gc/packs";

const HEADER: &str =
    "# Written by `gc pack fetch`. Commit it, so that everyone runs the same packs.\n\n";

/// The commit of each remote.
#[derive(Default, PartialEq, Eq)]
pub(crate) struct Lock(pub(crate) BTreeMap<Remote, String>);

impl Lock {
    pub(crate) fn read(files: &mut Files) -> Result<Self, Diagnostic> {
        let Some(file) = files.read(Path::new(LOCK_FILE))? else { return Ok(Self::default()) };
        let pins = Table::parse(&file, "", &Remarks::default()).and_then(|mut top| {
            top.each("pack", |mut table| {
                let (url, version) = (table.required_text("url")?, table.text("version")?);
                let commit = table.required_text("commit")?;
                if !is_commit(&commit) {
                    return Err(table.refuse("commit", "is not a whole commit hash", ""));
                }
                table.finish(&unsupported::NONE);
                Ok((Remote { url, version }, commit))
            })
        });
        pins.map(|pins| Self(pins.into_iter().collect())).map_err(|mut fault| {
            fault.hint = format!("restore {LOCK_FILE}, or remove it and run `gc pack fetch`");
            fault
        })
    }

    pub(crate) fn text(&self) -> String {
        let pack = |(remote, commit): (&Remote, &String)| {
            let version = remote.version.as_ref().map(|version| ("version", version));
            let keys =
                [("url", &remote.url)].into_iter().chain(version).chain([("commit", commit)]);
            toml_edit::Table::from_iter(keys.map(|(key, text)| (key, value(text))))
        };
        let mut document = DocumentMut::new();
        document["pack"] = ArrayOfTables::from_iter(self.0.iter().map(pack)).into();
        format!("{HEADER}{document}")
    }
}

/// SHA-1 or SHA-256, as git prints them.
pub(crate) fn is_commit(text: &str) -> bool {
    matches!(text.len(), 40 | 64) && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

pub(crate) fn checkout_dir(commit: &str) -> PathBuf {
    Path::new(CHECKOUTS_DIR).join(commit)
}

/// Finds what has been fetched, and runs nothing. The lock is read only if a git pack is named.
#[derive(Default)]
pub(crate) struct Fetched(Option<Lock>);

impl Fetched {
    pub(crate) fn find(
        &mut self,
        remote: &Remote,
        files: &mut Files,
    ) -> Result<Option<PathBuf>, Diagnostic> {
        let lock = match &mut self.0 {
            Some(lock) => lock,
            unread => unread.insert(Lock::read(files)?),
        };
        let dir = lock.0.get(remote).map(|commit| checkout_dir(commit));
        Ok(dir.filter(|dir| files.exists(dir)))
    }

    pub(crate) fn require(
        &mut self,
        remote: &Remote,
        place: &Place,
        files: &mut Files,
    ) -> Result<Option<PathBuf>, Diagnostic> {
        // The message names the command too, since `gc status` and the log show no hint.
        let missing = || {
            let message = format!("{remote} has not been fetched by `gc pack fetch`");
            place.report(message, "run `gc pack fetch`")
        };
        self.find(remote, files)?.map(Some).ok_or_else(missing)
    }
}

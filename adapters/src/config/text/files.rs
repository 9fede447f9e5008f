//! The loader's only access to the disk. It records every path that it consults.

use std::{
    collections::BTreeSet,
    fs,
    io::{self, ErrorKind},
    path::{Component, Path, PathBuf},
};

use super::diagnostic::{Diagnostic, Place, SourceFile};

/// The file that makes a directory a city.
pub const CITY_FILE: &str = "city.toml";

/// The size of the largest file that is read.
const MAX_FILE_MIB: u64 = 4;
/// The size of the whole config, in which what is shared counts each time that it is used.
const MAX_TOTAL_MIB: usize = 64;

/// The files of one city. Paths given to it are absolute, or relative to the city.
pub(crate) struct Files {
    root: Option<PathBuf>,
    sources: BTreeSet<PathBuf>,
    spent: usize,
    /// A file that is read as if it had been written.
    pub(crate) draft: Option<SourceFile>,
}

impl Files {
    pub(crate) fn of_city(dir: &Path) -> Self {
        // A directory that cannot be resolved is reported when its `city.toml` is read.
        let root = dir.canonicalize().or_else(|_| std::path::absolute(dir));
        Self { root: Some(root.unwrap_or_else(|_| dir.into())), ..Self::none() }
    }

    /// No disk at all: every file is missing.
    pub(crate) fn none() -> Self {
        Self { root: None, sources: BTreeSet::new(), spent: 0, draft: None }
    }

    pub(crate) fn into_sources(self) -> Vec<PathBuf> {
        self.sources.into_iter().collect()
    }

    /// Counts `bytes` toward the size of the config, before they are copied where that can be.
    pub(crate) fn spend(&mut self, bytes: usize, place: &Place) -> Result<(), Diagnostic> {
        self.spent = self.spent.saturating_add(bytes);
        if self.spent <= MAX_TOTAL_MIB << 20 {
            return Ok(());
        }
        Err(place.report(
            format!("the config comes to more than {MAX_TOTAL_MIB} MiB"),
            "a pack counts for each rig and binding, and a default for each agent; split the city, or keep long texts in files",
        ))
    }

    pub(crate) fn spent(&self) -> usize {
        self.spent
    }

    pub(crate) fn city_name(&self) -> Option<String> {
        Some(self.root.as_ref()?.file_name()?.to_string_lossy().into_owned())
    }

    pub(crate) fn city_file(&mut self) -> Result<SourceFile, Diagnostic> {
        let path = Path::new(CITY_FILE);
        self.read(path)?.ok_or_else(|| {
            Place::whole(&self.absolute(path).unwrap_or_else(|| path.into())).report(
                "no such file",
                "run `gc init` to create a city, or name another directory with `--city`",
            )
        })
    }

    /// The text of a file, or `None` if there is none.
    pub(crate) fn read(&mut self, path: &Path) -> Result<Option<SourceFile>, Diagnostic> {
        if let Some(draft) = self.draft.as_ref().filter(|draft| draft.path() == path) {
            return Ok(Some(draft.clone()));
        }
        let Some(absolute) = self.consult(path) else { return Ok(None) };
        // Reading a pipe or a device might never end.
        let text = fs::metadata(&absolute).and_then(|metadata| {
            if !metadata.is_file() {
                Err(io::Error::other("it is not a regular file"))
            } else if metadata.len() > MAX_FILE_MIB << 20 {
                let cause = format!("it is larger than {MAX_FILE_MIB} MiB");
                Err(io::Error::new(ErrorKind::FileTooLarge, cause))
            } else {
                fs::read_to_string(&absolute)
            }
        });
        match text {
            Ok(text) => {
                self.spend(text.len(), &Place::whole(path))?;
                Ok(Some(SourceFile::new(path, &text)))
            }
            Err(error) if is_absent(&error) && !absolute.is_symlink() => Ok(None),
            Err(error) => Err(unreadable(path, &error)),
        }
    }

    /// The sorted names of the directories in `path`, which need not exist.
    pub(crate) fn subdirectories(&mut self, path: &Path) -> Result<Vec<String>, Diagnostic> {
        self.names_in(path, |_| true, true)
    }

    /// The same for its TOML files.
    pub(crate) fn toml_files(&mut self, path: &Path) -> Result<Vec<String>, Diagnostic> {
        self.names_in(path, |name| name.ends_with(".toml"), false)
    }

    fn names_in(
        &mut self,
        path: &Path,
        is_wanted: fn(&str) -> bool,
        of_dirs: bool,
    ) -> Result<Vec<String>, Diagnostic> {
        let Some(absolute) = self.consult(path) else { return Ok(Vec::new()) };
        let entries = match fs::read_dir(&absolute).and_then(Iterator::collect) {
            Ok(entries) => entries,
            Err(error) if is_absent(&error) && !absolute.is_symlink() => Vec::new(),
            Err(error) => return Err(unreadable(path, &error)),
        };
        let mut names = Vec::new();
        for entry in entries.iter().map(fs::DirEntry::file_name) {
            let name = entry.to_string_lossy();
            if name.starts_with(['.', '_']) || !is_wanted(&name) {
                continue;
            }
            let metadata = fs::metadata(absolute.join(&entry));
            // A file that cannot be read is reported by itself, when that is tried.
            if !of_dirs
                || metadata.map_err(|error| unreadable(&path.join(&entry), &error))?.is_dir()
            {
                names.push(name.into_owned());
            }
        }
        names.sort();
        Ok(names)
    }

    /// One spelling for a path: relative if it lies within the city, and otherwise absolute.
    pub(crate) fn locate(&self, path: &Path) -> PathBuf {
        let (Some(root), Some(absolute)) = (&self.root, self.absolute(path)) else {
            return path.into();
        };
        absolute.strip_prefix(root).unwrap_or(&absolute).into()
    }

    /// Locates a path written in a file in `dir`. A leading `//` means the city.
    pub(crate) fn locate_from(&self, dir: &Path, written: &str) -> PathBuf {
        self.locate(&written.strip_prefix("//").map_or_else(|| dir.join(written), PathBuf::from))
    }

    pub(crate) fn exists(&mut self, path: &Path) -> bool {
        self.consult(path).is_some_and(|absolute| absolute.exists())
    }

    /// What two paths have in common when links make them the same directory.
    pub(crate) fn identity(&self, dir: &Path) -> PathBuf {
        self.absolute(dir).and_then(|dir| dir.canonicalize().ok()).unwrap_or_else(|| dir.into())
    }

    fn consult(&mut self, path: &Path) -> Option<PathBuf> {
        let absolute = self.absolute(path)?;
        self.sources.insert(absolute.clone());
        Some(absolute)
    }

    /// Resolves `..` by the path's text, so that a linked pack finds its neighbours in the city.
    fn absolute(&self, path: &Path) -> Option<PathBuf> {
        let mut absolute = PathBuf::new();
        for component in self.root.as_ref()?.join(path).components() {
            if component == Component::ParentDir {
                absolute.pop();
            } else {
                absolute.push(component);
            }
        }
        Some(absolute)
    }
}

fn is_absent(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory)
}

fn unreadable(path: &Path, error: &io::Error) -> Diagnostic {
    let hint = match error.kind() {
        ErrorKind::InvalidData => "save the file as UTF-8",
        ErrorKind::FileTooLarge => "check that it is the right file, or split it up",
        ErrorKind::NotFound => "if it is a link, restore its target or remove it",
        _ => "check the path and its permissions",
    };
    Place::whole(path).report(format!("cannot be read: {error}"), hint)
}

//! Where Gas City keeps the work of a city or a rig.

use std::{
    fmt,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use gc_core::{
    city::Detail,
    error::{Code, Error},
    transfer::Import,
};

use super::{load_city, parse_city};
use crate::system::quoted;

/// One such place.
#[non_exhaustive]
pub enum Trove {
    /// A file that an import reads.
    File(PathBuf),
    /// The Dolt database of this directory, which only `bd` can read.
    Database(PathBuf),
}

impl Trove {
    /// Those in the directory of a city or a rig. A database comes first.
    pub fn all_in(home: &Path) -> Vec<Self> {
        let has_database = [".beads/dolt", ".beads/embeddeddolt", ".beads/dolt-server.port"]
            .iter()
            .any(|sign| home.join(sign).exists());
        let files = [".gc/beads.json", ".beads/issues.jsonl"].map(|file| home.join(file));
        let files = files.into_iter().filter(|file| file.is_file()).map(Self::File);
        has_database.then(|| Self::Database(home.into())).into_iter().chain(files).collect()
    }

    /// Whether it is `bd`'s, and so may be the tracker of a project.
    pub fn is_of_bd(&self) -> bool {
        !matches!(self, Self::File(file) if file.ends_with(".gc/beads.json"))
    }

    /// Whether it is a database.
    pub fn is_database(&self) -> bool {
        matches!(self, Self::Database(_))
    }

    /// All that it holds.
    pub fn read(&self) -> Result<(Import, Vec<Detail>), Error> {
        let home = match self {
            Self::File(file) => return load_city(file),
            Self::Database(home) => home,
        };
        let mut export = Command::new("bd");
        export.args(["export", "--all"]).current_dir(home).stdin(Stdio::null());
        // A variable that is meant for another directory would have it export that one's.
        export.env_remove("BEADS_DIR");
        let text = export.output().map_err(|error| error.to_string()).and_then(|output| {
            let complaint = String::from_utf8_lossy(&output.stderr);
            match output.status.success() {
                true => String::from_utf8(output.stdout).map_err(|error| error.to_string()),
                false => Err(complaint.lines().next().unwrap_or_default().into()),
            }
        });
        let text = text.map_err(|cause| {
            let dir = quoted(&home.to_string_lossy());
            let hint = format!("once that works in {dir}, run `gc migrate` again");
            Error::new(
                Code::RuntimeFailed,
                format!("{self} is not imported: `bd export --all`: {cause}"),
                hint,
            )
        })?;
        parse_city(&self.to_string(), &text)
    }
}

impl fmt::Display for Trove {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::File(file) => file.display().fmt(f),
            Self::Database(home) => write!(f, "the database in {}", home.join(".beads").display()),
        }
    }
}

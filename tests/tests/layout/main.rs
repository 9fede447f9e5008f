//! Holds the source to the rules of its layout that the compiler cannot see.

mod layers;
mod manual;
mod transitions;

use std::{
    fs,
    path::{Path, PathBuf},
};

fn workspace() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

fn parse(file: &Path) -> syn::File {
    syn::parse_file(&fs::read_to_string(workspace().join(file)).unwrap()).unwrap()
}

/// The Rust files under `dir`, from the top of the workspace.
fn sources(dir: &str) -> Vec<PathBuf> {
    let entries = walkdir::WalkDir::new(workspace().join(dir)).sort_by_file_name().into_iter();
    let paths = entries.map(|entry| entry.unwrap().into_path());
    let files = paths.filter(|path| path.extension().is_some_and(|it| it == "rs"));
    files.map(|path| path.strip_prefix(workspace()).unwrap().into()).collect()
}

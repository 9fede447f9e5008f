//! The commands that packs add to `gc`: each directory under a pack's `commands/` that has a script.

use std::path::{Path, PathBuf};

use super::{
    read::declaration::Layer,
    text::{
        diagnostic::Diagnostic,
        files::Files,
        table::{Remarks, Table},
    },
};

const COMMANDS_DIR: &str = "commands";
const DEFAULT_SCRIPT: &str = "run.sh";
/// A link that leads back up would otherwise be followed for ever.
const MOST_WORDS: usize = 8;

/// One such command.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct PackCommand {
    /// What follows `gc`: the pack's binding or name, and then the command's own words.
    pub words: Vec<String>,
    /// What it is for.
    pub description: String,
    /// Its script, relative to the city.
    pub script: PathBuf,
    /// Its pack.
    pub layer: Layer,
}

/// The commands of these packs. Of two with the same words, that of the later pack stays.
pub fn pack_commands(city_dir: &Path, layers: &[Layer]) -> Result<Vec<PackCommand>, Diagnostic> {
    let (mut files, mut all) = (Files::of_city(city_dir), Vec::<PackCommand>::new());
    for layer in layers {
        let mut unvisited = vec![Vec::<String>::new()];
        while let Some(words) = unvisited.pop() {
            let dir = layer.dir.join(COMMANDS_DIR).join(words.join("/"));
            if let Some(command) = read(layer, &dir, &words, &mut files)? {
                all.retain(|other| other.words != command.words);
                all.push(command);
            }
            if words.len() < MOST_WORDS {
                let inner = files.subdirectories(&dir)?.into_iter();
                unvisited.extend(inner.map(|word| [&words[..], &[word]].concat()));
            }
        }
    }
    all.sort_by(|left, right| left.words.cmp(&right.words));
    Ok(all)
}

fn read(
    layer: &Layer,
    dir: &Path,
    words: &[String],
    files: &mut Files,
) -> Result<Option<PackCommand>, Diagnostic> {
    let (mut words, mut description, mut script) = (words.to_vec(), None, None);
    if let Some(file) = files.read(&dir.join("command.toml"))? {
        let remarks = Remarks::default();
        let mut table = Table::parse(&file, "", &remarks)?;
        words = table.texts("command")?.unwrap_or(words);
        (description, script) = (table.text("description")?, table.text("run")?);
    }
    let script = files.locate(&dir.join(script.as_deref().unwrap_or(DEFAULT_SCRIPT)));
    Ok((!words.is_empty() && files.exists(&script)).then(|| PackCommand {
        words: [&[layer.handle().to_owned()], &words[..]].concat(),
        description: description.unwrap_or_default(),
        script,
        layer: layer.clone(),
    }))
}

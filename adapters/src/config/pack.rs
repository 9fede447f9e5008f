//! Reads one pack: its `pack.toml` and its `agents/` directory.

use std::path::Path;

use super::{
    declaration::{AgentDecl, Declarations, Include, Namepool},
    diagnostic::{Diagnostic, Place, SourceFile},
    files::Files,
    table::{Remarks, Table},
    unsupported,
};

pub(super) const PACK_FILE: &str = "pack.toml";
pub(super) const AGENTS_DIR: &str = "agents";
const PROMPT_FILES: [&str; 3] = ["prompt.template.md", "prompt.md.tmpl", "prompt.md"];

/// A pack, as written, without the packs that it includes.
#[derive(Clone)]
pub(super) struct Pack {
    pub(super) includes: Vec<Include>,
    pub(super) declared: Declarations,
}

impl Pack {
    /// The pack in `dir`, or `None` if that holds no `pack.toml`.
    pub(super) fn read(
        dir: &Path,
        files: &mut Files,
        remarks: &Remarks,
    ) -> Result<Option<Self>, Diagnostic> {
        let Some(file) = files.read(&dir.join(PACK_FILE))? else { return Ok(None) };
        let mut top = Table::parse(&file, "", remarks)?;
        let includes = read_header(top.table("pack")?)?;
        let mut declared = Declarations::read(&mut top, dir, files)?;
        top.finish(&unsupported::PACK_FILE);
        for name in files.subdirectories(&dir.join(AGENTS_DIR))? {
            if !declared.agents.iter().any(|agent| agent.name == name) {
                declared.agents.push(read_directory_agent(dir, name, files, remarks)?);
            }
        }
        Ok(Some(Self { includes, declared }))
    }
}

fn read_header(mut table: Table<'_>) -> Result<Vec<Include>, Diagnostic> {
    // These only describe the pack, so there is nothing to act on or to report.
    for label in ["name", "version", "description"] {
        table.text(label)?;
    }
    table.count("schema")?;
    let includes = Include::read_all(&mut table)?;
    table.finish(&unsupported::PACK);
    Ok(includes)
}

fn read_directory_agent(
    pack_dir: &Path,
    name: String,
    files: &mut Files,
    remarks: &Remarks,
) -> Result<AgentDecl, Diagnostic> {
    let dir = pack_dir.join(AGENTS_DIR).join(&name);
    let file = files.read(&dir.join("agent.toml"))?.unwrap_or_else(|| SourceFile::new(&dir, ""));
    let mut table = Table::parse(&file, "agent", remarks)?;
    if table.text("name")?.is_some_and(|written| written != name) {
        let fault = format!("is not applied: this agent is named `{name}`, after its directory");
        remarks.warn(table.refuse("name", &fault, "remove the key, or rename the directory"));
        remarks.ignore(table.path_of("name"));
    }
    let mut agent = AgentDecl::read(table, name, pack_dir, files)?;
    agent.origin.place = Place::whole(&dir);
    agent.origin.keys.remove("name");
    let mut prompts = PROMPT_FILES.iter().map(|name| dir.join(name));
    agent.prompt_template = prompts.find(|path| files.exists(path)).or(agent.prompt_template);
    if files.exists(&dir.join("overlay")) {
        agent.overlays = vec![dir.join("overlay")];
    }
    let namepool = dir.join("namepool.txt");
    if let Some(file) = files.read(&namepool)? {
        agent.namepool = Some(Namepool::Names(namepool_entries(&file)));
        agent.origin.keys.insert("namepool", Place::whole(&namepool));
    }
    Ok(agent)
}

/// The names in a namepool file.
pub(super) fn namepool_entries(file: &SourceFile) -> Vec<String> {
    let lines = file.text().lines().map(str::trim);
    lines.filter(|line| !line.is_empty() && !line.starts_with('#')).map(String::from).collect()
}

//! Reads one pack: its `pack.toml` and its `agents/` directory.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};

use super::{
    declaration::{AgentDecl, Declarations, Namepool, PackScope, read_scope},
    patch::{AgentDefaults, Patches},
    source::PackRef,
};
use crate::config::text::{
    diagnostic::{Diagnostic, Place, SourceFile},
    files::Files,
    table::{Remarks, Table},
    unsupported,
};

pub(crate) const PACK_FILE: &str = "pack.toml";
pub(crate) const AGENTS_DIR: &str = "agents";
/// What an agent or named session weighs beyond its text.
const DECLARATION_BYTES: usize = 512;
const PROMPT_FILES: [&str; 3] = ["prompt.template.md", "prompt.md.tmpl", "prompt.md"];

/// A pack, as written, without the packs that it pulls in.
pub(crate) struct Pack {
    pub(crate) dir: PathBuf,
    /// What it calls itself, or else its directory's name.
    pub(crate) name: String,
    pub(crate) default_rig_imports: Vec<PackRef>,
    /// Its includes, then its imports.
    pub(crate) wanted: Vec<PackRef>,
    pub(crate) requires: Vec<Requirement>,
    pub(crate) declared: Declarations,
    pub(crate) patches: Patches,
    pub(crate) defaults: AgentDefaults,
    /// Its `[global] session_live`.
    pub(crate) session_live: Vec<(String, Place)>,
    /// What each use of it adds to the size of the config.
    pub(crate) bytes: usize,
}

/// A `[[pack.requires]]` table.
pub(crate) struct Requirement {
    pub(crate) scope: PackScope,
    pub(crate) agent: String,
    pub(crate) place: Place,
}

impl Pack {
    /// The pack in `dir`, or `None` if that holds no `pack.toml`.
    pub(crate) fn read(
        dir: &Path,
        files: &mut Files,
        remarks: &Remarks,
    ) -> Result<Option<Self>, Diagnostic> {
        let spent = files.spent();
        let Some(file) = files.read(&dir.join(PACK_FILE))? else { return Ok(None) };
        let mut top = Table::parse(&file, "", remarks)?;
        let (mut header, mut global) = (top.table("pack")?, top.table("global")?);
        // These only describe the pack, so there is nothing to act on or to report.
        for label in ["version", "description"] {
            header.text(label)?;
        }
        header.count("schema")?;
        let by_dir = dir.file_name().map(|name| name.to_string_lossy().into_owned());
        let mut pack = Self {
            dir: dir.into(),
            name: header.text("name")?.or(by_dir).or_else(|| files.city_name()).unwrap_or_default(),
            default_rig_imports: PackRef::default_rig_imports(&mut top),
            wanted: [PackRef::includes(&mut header)?, PackRef::imports(&mut top)?].concat(),
            requires: header.each("requires", Requirement::read)?,
            declared: Declarations::read(&mut top, dir, files)?,
            patches: Patches::read(top.table("patches")?, dir == "", files)?,
            defaults: AgentDefaults::read(&mut top)?,
            session_live: global.placed_texts("session_live")?,
            bytes: 0,
        };
        header.finish(&unsupported::PACK);
        global.finish(&unsupported::NONE);
        top.finish(&unsupported::PACK_FILE);
        let agents = &mut pack.declared.agents;
        let inline = BTreeSet::from_iter(agents.iter().map(|agent| agent.name.clone()));
        for name in files.subdirectories(&dir.join(AGENTS_DIR))? {
            if !inline.contains(&name) {
                agents.push(read_directory_agent(dir, name, files, remarks)?);
            }
        }
        let declarations = agents.len() + pack.declared.named_sessions.len();
        pack.bytes = files.spent() - spent + declarations * DECLARATION_BYTES;
        Ok(Some(pack))
    }
}

impl Requirement {
    fn read(mut table: Table<'_>) -> Result<Self, Diagnostic> {
        let scope = read_scope(&mut table)?;
        Ok(Self {
            scope: scope.ok_or_else(|| {
                table.refuse("scope", "is missing", "set it to \"city\" or \"rig\"")
            })?,
            agent: table.required_text("agent")?,
            place: table.finish(&unsupported::NONE).of("agent").clone(),
        })
    }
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
    if let Some(prompt) =
        PROMPT_FILES.iter().map(|name| dir.join(name)).find(|path| files.exists(path))
    {
        agent.origin.keys.insert("prompt_template", Place::whole(&prompt));
        agent.prompt_template = Some(prompt);
    }
    let overlay = dir.join("overlay");
    if files.exists(&overlay) {
        agent.origin.keys.insert("overlay_dir", Place::whole(&overlay));
        agent.overlays = vec![overlay];
    }
    let namepool = dir.join("namepool.txt");
    if let Some(file) = files.read(&namepool)? {
        agent.namepool = Some(Namepool::Names(namepool_entries(&file)));
        agent.origin.keys.insert("namepool", Place::whole(&namepool));
    }
    Ok(agent)
}

/// The names in a namepool file.
pub(crate) fn namepool_entries(file: &SourceFile) -> Vec<String> {
    let lines = file.text().split(['\n', '\r']).map(str::trim);
    lines.filter(|line| !line.is_empty() && !line.starts_with('#')).map(String::from).collect()
}

//! Gathers the declarations of a city and of every pack that it or a rig includes.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
};

use gc_core::names::qualify;

use super::{
    city::City,
    declaration::{Declarations, Include, PackScope},
    diagnostic::{Diagnostic, Place},
    files::Files,
    pack::{AGENTS_DIR, PACK_FILE, Pack},
    table::Remarks,
};

/// How deep packs may include one another.
const MAX_INCLUDE_DEPTH: usize = 32;

/// All declarations of a city, in loading order, with those of rigs' packs stamped.
pub(super) fn compose(
    city: &City,
    files: &mut Files,
    remarks: &Remarks,
) -> Result<Declarations, Diagnostic> {
    let mut packs = Packs { files, remarks, read: BTreeMap::new() };
    let root = Path::new("");
    let mut all = city.declared.clone();

    let mut walk = Walk::default();
    match packs.read(root)? {
        Some(mut own) => {
            let is_overridden = |name: &String, dir: &Option<String>| {
                all.agents.iter().any(|inline| inline.name == *name && inline.dir == *dir)
            };
            own.declared.agents.retain(|agent| !is_overridden(&agent.name, &agent.dir));
            append(&mut all, own.declared);
            walk.open.push((packs.files.identity(root), ".".into()));
            append(&mut all, placed(packs.expand(root, &own.includes, &mut walk)?, None));
            walk.done.extend(walk.open.pop().map(|(identity, _)| identity));
        }
        None => packs.warn_of_unread_agents(),
    }
    append(&mut all, placed(packs.expand(root, &city.workspace.includes, &mut walk)?, None));

    for rig in &city.rigs {
        let declared = packs.expand(root, &rig.includes, &mut Walk::default())?;
        append(&mut all, placed(declared, Some(&rig.name)));
    }
    let dirs: Vec<_> = packs.read.keys().rev().collect();
    for agent in &mut all.agents {
        agent.global_fragments.clone_from(&city.workspace.global_fragments);
        let within = |dir: &&PathBuf| [dir.join("prompts/shared"), dir.join("template-fragments")];
        agent.fragment_dirs = dirs.iter().flat_map(within).collect();
    }
    warn_of_unplaced_agents(&all, remarks);
    Ok(all)
}

/// `scope` filters included packs only, which surprises in the city's own files.
fn warn_of_unplaced_agents(all: &Declarations, remarks: &Remarks) {
    for agent in
        all.agents.iter().filter(|agent| agent.scope == Some(PackScope::Rig) && agent.dir.is_none())
    {
        remarks.warn(agent.origin.of("scope").report(
            format!(
                "`scope` has no effect in the city's own files, so `{}` is a city agent",
                agent.name
            ),
            "set `dir` to a rig's name, or move the agent to a pack that the rig includes",
        ));
    }
}

/// Reads each pack once, however many rigs include it.
struct Packs<'a> {
    files: &'a mut Files,
    remarks: &'a Remarks,
    read: BTreeMap<PathBuf, Option<Pack>>,
}

/// The progress through the includes of the city or of one rig.
#[derive(Default)]
struct Walk {
    /// The chain of packs being expanded: the identity of each, and its name in messages.
    open: Vec<(PathBuf, String)>,
    /// A pack that is reached again adds nothing.
    done: BTreeSet<PathBuf>,
}

impl Packs<'_> {
    fn read(&mut self, dir: &Path) -> Result<Option<Pack>, Diagnostic> {
        if let Some(pack) = self.read.get(dir) {
            return Ok(pack.clone());
        }
        let pack = Pack::read(dir, self.files, self.remarks)?;
        self.read.insert(dir.into(), pack.clone());
        Ok(pack)
    }

    /// What the packs that a file in `base` includes declare, theirs included.
    fn expand(
        &mut self,
        base: &Path,
        includes: &[Include],
        walk: &mut Walk,
    ) -> Result<Declarations, Diagnostic> {
        let mut all = Declarations::default();
        for Include { path, place } in includes {
            let dir = self.files.locate(&base.join(path));
            let Some(mut pack) = self.read(&dir)? else {
                return Err(place.report(
                    format!(
                        "pack {path:?} is missing: there is no {}",
                        dir.join(PACK_FILE).display()
                    ),
                    "name a directory that holds a pack.toml, relative to this file",
                ));
            };
            let identity = self.files.identity(&dir);
            if walk.done.contains(&identity) {
                continue;
            }
            walk.enter(identity, path, place)?;
            let mut nested = self.expand(&dir, &pack.includes, walk)?;
            walk.done.extend(walk.open.pop().map(|(identity, _)| identity));
            // A pack's providers beat those of the packs that it pulls in.
            nested.providers.append(&mut pack.declared.providers);
            append(&mut nested, pack.declared);
            append(&mut all, nested);
        }
        Ok(all)
    }

    fn warn_of_unread_agents(&mut self) {
        let dir = Path::new(AGENTS_DIR);
        // Without a `pack.toml` the directory is not config, so it need not be readable.
        if self.files.subdirectories(dir).is_ok_and(|names| !names.is_empty()) {
            self.remarks.warn(Place::whole(dir).report(
                "this directory is not applied, because the city has no pack.toml",
                "create a pack.toml beside city.toml; it may be empty",
            ));
        }
    }
}

impl Walk {
    fn enter(&mut self, identity: PathBuf, name: &str, place: &Place) -> Result<(), Diagnostic> {
        let cycle = self.open.iter().skip_while(|(open, _)| *open != identity);
        let cycle: Vec<_> = cycle.map(|(_, name)| name.as_str()).collect();
        if !cycle.is_empty() {
            let message = format!("include cycle: {} -> {name}", cycle.join(" -> "));
            return Err(place.report(message, "remove one of these `includes` entries"));
        }
        if self.open.len() >= MAX_INCLUDE_DEPTH {
            let message = format!("packs include one another more than {MAX_INCLUDE_DEPTH} deep");
            return Err(place.report(message, "include the inner packs from the city or the rig"));
        }
        self.open.push((identity, name.into()));
        Ok(())
    }
}

/// Of two providers with one name, the earlier stays.
fn append(all: &mut Declarations, later: Declarations) {
    all.agents.extend(later.agents);
    all.named_sessions.extend(later.named_sessions);
    for (name, provider) in later.providers {
        all.providers.entry(name).or_insert(provider);
    }
}

/// What packs contribute to a rig, or to the city if there is none.
fn placed(mut declared: Declarations, rig: Option<&String>) -> Declarations {
    let here = if rig.is_some() { PackScope::Rig } else { PackScope::City };
    declared.agents.retain(|agent| agent.scope.is_none_or(|scope| scope == here));
    declared.named_sessions.retain(|named| named.scope.is_none_or(|scope| scope == here));
    for agent in &mut declared.agents {
        agent.dir = agent.dir.take().or_else(|| rig.cloned());
        for needed in agent.depends_on.iter_mut().filter(|needed| !needed.contains('/')) {
            *needed = qualify(agent.dir.as_deref(), needed);
        }
    }
    for named in &mut declared.named_sessions {
        named.dir = named.dir.take().or_else(|| rig.cloned());
    }
    declared
}

//! Puts a city together from its own files and the packs that it and its rigs pull in.

pub(crate) mod expand;
pub(crate) mod identity;
pub(crate) mod link;
pub(crate) mod select;

use std::{
    collections::{BTreeMap, BTreeSet, btree_map::Entry},
    path::{Path, PathBuf},
    rc::Rc,
};

use gc_core::config::Dialect;

use self::{
    expand::{Shelf, expand},
    identity::rig_at,
};
use super::{
    read::{
        city::City,
        declaration::{AgentDecl, Declarations, Layer, NamedDecl, PackCommand, PackScope},
        pack::{AGENTS_DIR, Pack},
        patch::Patches,
        source::PackRef,
    },
    text::{
        diagnostic::{Diagnostic, Place},
        files::Files,
        table::Remarks,
    },
};

/// The packs of the city or of one rig, as [`expand`] lists them.
type Packs = Vec<(Rc<Pack>, bool)>;

/// All declarations of a city, patched, with each identity once and every name spelled out.
pub(crate) fn compose(
    city: &mut City,
    shelf: &mut Shelf<'_, '_>,
) -> Result<Declarations, Diagnostic> {
    let own = shelf.pack(Path::new(""))?;
    if own.is_none() {
        warn_of_unread_agents(shelf.files, shelf.remarks);
    }
    let citys = std::mem::take(&mut city.patches);
    let patches: Vec<_> = own.iter().map(|own| &own.patches).chain([&citys]).collect();
    city.settle_rigs(patches.iter().flat_map(|patches| &patches.rigs), shelf.remarks)?;
    let city = &*city;

    let mut all = city.declared.clone();
    if let Some(own) = &own {
        let inline: BTreeSet<_> =
            city.declared.agents.iter().map(|agent| (&agent.dir, &agent.name)).collect();
        let mut declared = own.declared.clone();
        declared.agents.retain(|agent| !inline.contains(&(&agent.dir, &agent.name)));
        all.append(declared);
    }
    if city.workspace.speech.dialect == Dialect::GasCity {
        spread_over_rigs(city, &mut all);
    }
    warn_of_unplaced_agents(&all, shelf.remarks);
    let mut packs = BTreeMap::new();
    let rigs = city.rigs.iter().map(|rig| (Some(rig.name.as_str()), rig.wanted.clone()));
    for (rig, wanted) in [(None, wanted_by_city(city, own.as_deref()))].into_iter().chain(rigs) {
        // Validation refuses a second rig of one name, more clearly than a clash of its agents.
        if let Entry::Vacant(free) = packs.entry(rig) {
            let expansion = expand(city, shelf, &wanted, rig)?;
            all.append(expansion.declared);
            free.insert(expansion.packs);
            all.layers.extend(expansion.layers);
            if rig.is_none() {
                // The city's directory is a layer even without a `pack.toml`.
                let name = own.as_ref().map(|own| own.name.clone()).or(shelf.files.city_name());
                let name = name.unwrap_or_default();
                all.layers.push(Layer { dir: PathBuf::new(), name, binding: None, rig: None });
            }
        }
    }

    let successors = link::drop_fallbacks(city, &mut all.agents)?;
    patches.iter().try_for_each(|patches| apply_patches(city, patches, &mut all))?;
    apply_overrides(city, &mut all.agents)?;
    link::spell_out(city, &mut all, &successors)?;
    link::warn_of_shadows(city, &all.agents, shelf.remarks);

    let own: Packs = own.into_iter().map(|own| (own, true)).collect();
    for (rig, packs) in packs.iter().chain([(&None, &own)]) {
        for (pack, _) in packs.iter().filter(|(_, is_visible)| *is_visible) {
            link::check_requirements(city, pack, *rig, &all.agents)?;
        }
    }
    let mut surroundings = BTreeMap::new();
    for (rig, of_rig) in &packs {
        let layers = packs[&None].iter().chain(of_rig).chain(&own);
        surroundings.insert(*rig, Surroundings::of(layers, shelf.files));
    }
    for agent in &mut all.agents {
        let rig = agent.dir.as_deref().and_then(|dir| rig_at(city, dir));
        link::find_in_packs(agent, &all.layers, shelf.files);
        surroundings[&rig.map(|rig| rig.name.as_str())].give_to(agent);
        own.iter().for_each(|(own, _)| own.defaults.apply(agent));
        city.defaults.apply(agent);
        agent.global_fragments.clone_from(&city.workspace.global_fragments);
        let live = agent.global_live.iter().map(|live| live.command.len());
        let dirs = agent.fragment_dirs.iter().map(|dir| dir.as_os_str().len());
        let given = live.chain(dirs).chain(agent.fragments().iter().map(String::len)).sum();
        shelf.files.spend(given, &agent.origin.place)?;
    }
    Ok(all)
}

/// Includes in order, then imports by binding. Of two imports with one, `city.toml`'s stays.
fn wanted_by_city(city: &City, own: Option<&Pack>) -> Vec<PackRef> {
    let all = own.iter().flat_map(|own| &own.wanted).chain(&city.wanted);
    let (imports, includes): (Vec<_>, Vec<_>) = all.partition(|wanted| wanted.binding.is_some());
    let imports: BTreeMap<_, _> =
        imports.into_iter().map(|import| (import.binding_name(), import)).collect();
    includes.into_iter().chain(imports.into_values()).cloned().collect()
}

fn apply_patches(city: &City, patches: &Patches, all: &mut Declarations) -> Result<(), Diagnostic> {
    patches.providers.iter().try_for_each(|patch| patch.clone().apply(&mut all.providers))?;
    let bindings = Vec::from_iter(all.agents.iter().map(|agent| agent.binding.clone()));
    let names = bindings.iter().map(|binding| binding.as_ref().map(|it| it.name.as_str()));
    select::patch_agents(
        city,
        &patches.agents,
        &mut all.agents,
        &Vec::from_iter(names.enumerate()),
    )?;
    let seen: Vec<_> = (0..all.named_sessions.len()).map(|at| (at, None)).collect();
    select::patch_named(city, &patches.named_sessions, &mut all.named_sessions, &seen)
}

/// A rig's patch selects among the agents of its packs, wherever they are.
fn apply_overrides(city: &City, agents: &mut [AgentDecl]) -> Result<(), Diagnostic> {
    for rig in city.rigs.iter().filter(|rig| !rig.overrides.is_empty()) {
        let own = agents.iter().enumerate().filter(|(_, it)| it.rig.as_ref() == Some(&rig.name));
        let roster = own.map(|(at, agent)| (at, agent.bound_name())).collect();
        for patch in &rig.overrides {
            for at in select::agents(&patch.values.name, &patch.place, agents, &roster)? {
                patch.apply(&mut agents[at]);
                agents[at].dir = patch.values.dir.clone().or(agents[at].dir.take());
            }
        }
    }
    Ok(())
}

/// What packs add to every agent of the city, or of one rig.
#[derive(Default)]
struct Surroundings {
    fragment_dirs: Vec<PathBuf>,
    overlays: Vec<PathBuf>,
    global_live: Vec<PackCommand>,
    live_places: Vec<Place>,
}

impl Surroundings {
    /// A pack that is listed twice takes its last position, where it wins over more.
    fn of<'a>(
        packs: impl DoubleEndedIterator<Item = &'a (Rc<Pack>, bool)> + Clone,
        files: &mut Files,
    ) -> Self {
        let distinct = |only_visible: bool| {
            let mut seen = BTreeSet::new();
            let packs = packs.clone().rev().filter(|(_, is_visible)| *is_visible || !only_visible);
            let packs = packs.map(|(pack, _)| pack).filter(|pack| seen.insert(&pack.dir));
            Vec::from_iter(packs).into_iter().rev()
        };
        let mut all = Self::default();
        // A prompt may use the fragments of a pack whose agents stay hidden.
        let dirs = distinct(false).map(|pack| pack.dir.as_path());
        for dir in dirs.filter(|dir| *dir != "").chain([Path::new("")]) {
            all.fragment_dirs.extend([dir.join("prompts/shared"), dir.join("template-fragments")]);
        }
        for pack in distinct(true) {
            all.overlays.extend(Some(pack.dir.join("overlay")).filter(|dir| files.exists(dir)));
            for (command, place) in pack.session_live.iter().cloned() {
                all.global_live.push(PackCommand { command, config_dir: pack.dir.clone() });
                all.live_places.push(place);
            }
        }
        all
    }

    fn give_to(&self, agent: &mut AgentDecl) {
        agent.fragment_dirs.clone_from(&self.fragment_dirs);
        agent.overlays.splice(0..0, self.overlays.iter().cloned());
        agent.global_live.clone_from(&self.global_live);
        let places = self.live_places.iter().map(|place| ("session_live", place.clone()));
        agent.origin.additions.extend(places);
    }
}

/// Gives each rig its own copy of what the city's files declare with `scope = "rig"` and no `dir`.
fn spread_over_rigs(city: &City, own: &mut Declarations) {
    let is_of_rigs = |scope, dir: &Option<String>| scope == Some(PackScope::Rig) && dir.is_none();
    let agents = Vec::from_iter(own.agents.extract_if(.., |it| is_of_rigs(it.scope, &it.dir)));
    let named = own.named_sessions.extract_if(.., |it| is_of_rigs(it.scope, &it.dir));
    let named = Vec::from_iter(named);
    for rig in city.rig_positions.keys() {
        let dir = Some(rig.clone());
        for agent in &agents {
            let mut copy = AgentDecl { dir: dir.clone(), rig: dir.clone(), ..agent.clone() };
            for needed in &mut copy.depends_on {
                if agents.iter().any(|other| other.name == *needed) {
                    *needed = format!("{rig}/{needed}");
                }
            }
            own.agents.push(copy);
        }
        own.named_sessions
            .extend(named.iter().map(|it| NamedDecl { dir: dir.clone(), ..it.clone() }));
    }
}

/// Outside Gas City's dialect, `scope` filters the packs that are pulled in only, which surprises in the city's own files.
fn warn_of_unplaced_agents(own: &Declarations, remarks: &Remarks) {
    for agent in
        own.agents.iter().filter(|agent| agent.scope == Some(PackScope::Rig) && agent.dir.is_none())
    {
        remarks.warn(agent.origin.of("scope").report(
            format!(
                "`scope` has no effect in the city's own files, so `{}` is a city agent",
                agent.name
            ),
            "set `dir` to a rig's name; or `dialect = \"gascity\"`, for one in each rig",
        ));
    }
}

fn warn_of_unread_agents(files: &mut Files, remarks: &Remarks) {
    let dir = Path::new(AGENTS_DIR);
    // Without a `pack.toml` the directory is not config, so it need not be readable.
    if files.subdirectories(dir).is_ok_and(|names| !names.is_empty()) {
        remarks.warn(Place::whole(dir).report(
            "this directory is not applied, because the city has no pack.toml",
            "create a pack.toml beside city.toml; it may be empty",
        ));
    }
}

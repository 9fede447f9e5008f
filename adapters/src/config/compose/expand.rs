//! Walks the packs that the city or one rig pulls in.
//!
//! The outermost binding replaces all nested ones, so a pack is expanded once for each outermost
//! binding, however many paths lead to it. The work is therefore polynomial in the number of packs.

use std::{
    collections::{BTreeMap, BTreeSet},
    ops::Range,
    path::{Path, PathBuf},
    rc::Rc,
};

use super::select::{self, Seen, within};
use crate::config::{
    read::{
        MAX_DEPTH,
        city::City,
        declaration::{AgentDecl, Declarations, Layer, NamedDecl, PackScope},
        pack::{PACK_FILE, Pack},
        source::{Binding, PackRef, Remote, Source, bound},
    },
    text::{
        diagnostic::{Diagnostic, Place},
        files::Files,
        table::Remarks,
    },
};

/// How many packs the city or one rig may pull in, counting each once for each binding.
const MAX_PACKS: usize = 1000;

/// Gives the directory that holds a repository, or `None` to go on without its packs.
pub(crate) type Checkouts<'a> =
    dyn FnMut(&Remote, &Place, &mut Files) -> Result<Option<PathBuf>, Diagnostic> + 'a;

/// Reads each pack once, however many rigs pull it in.
pub(crate) struct Shelf<'a, 'c> {
    pub(crate) files: &'a mut Files,
    pub(crate) remarks: &'a Remarks,
    pub(crate) checkouts: &'a mut Checkouts<'c>,
    pub(crate) read: BTreeMap<PathBuf, Option<Rc<Pack>>>,
}

impl Shelf<'_, '_> {
    pub(crate) fn pack(&mut self, dir: &Path) -> Result<Option<Rc<Pack>>, Diagnostic> {
        if !self.read.contains_key(dir) {
            let pack = Pack::read(dir, self.files, self.remarks)?.map(Rc::new);
            self.read.insert(dir.into(), pack);
        }
        Ok(self.read[dir].clone())
    }

    fn open(&mut self, base: &Path, wanted: &PackRef) -> Result<Option<Rc<Pack>>, Diagnostic> {
        let PackRef { written, place, .. } = wanted;
        let (dir, hint) = match &wanted.source {
            Source::Local(path) => (
                self.files.locate_from(base, path),
                "name a directory that holds a pack.toml, relative to the city or pack",
            ),
            Source::Git(remote, dir) => match (self.checkouts)(remote, place, self.files)? {
                Some(checkout) => (
                    self.files.locate(&checkout.join(dir)),
                    "name the repository's directory that holds a pack.toml: `<url>//<directory>`",
                ),
                None => return Ok(None),
            },
        };
        self.pack(&dir)?.map(Some).ok_or_else(|| {
            let file = dir.join(PACK_FILE);
            place.report(
                format!("pack {written:?} is missing: there is no {}", file.display()),
                hint,
            )
        })
    }
}

/// What packs give to the city or to one rig.
pub(crate) struct Expansion {
    pub(crate) declared: Declarations,
    /// Each pack after those that it pulls in, and whether it got past `transitive = false`.
    pub(crate) packs: Vec<(Rc<Pack>, bool)>,
    /// The same packs, with their bindings.
    pub(crate) layers: Vec<Layer>,
}

/// Expands `wanted` for the rig of this name, or else for the city.
pub(crate) fn expand(
    city: &City,
    shelf: &mut Shelf<'_, '_>,
    wanted: &[PackRef],
    rig: Option<&str>,
) -> Result<Expansion, Diagnostic> {
    let root = Path::new("");
    // A rig may pull in the city's own pack, but the city has that already.
    let start = if rig.is_some() { PathBuf::new() } else { shelf.files.identity(root) };
    let mut walk = Walk {
        city,
        open: vec![(start, ".".into())],
        entered: 0,
        done: BTreeMap::new(),
        units: Vec::new(),
        agents: Vec::new(),
        named: Vec::new(),
    };
    let reach = walk.reach(shelf, root, wanted, None)?;
    Ok(walk.placed(&reach.into_iter().map(|(unit, _)| unit).collect(), rig))
}

/// A pack under one outermost binding.
struct Unit {
    pack: Rc<Pack>,
    /// Its turn on the way in. Units themselves are kept in the order of the way out.
    entered: usize,
    binding: Option<String>,
    agents: Range<usize>,
    named: Range<usize>,
}

/// The units that a pack sees, each with the binding under which it sees them.
type Reach = BTreeSet<(usize, Option<String>)>;

struct Walk<'a> {
    city: &'a City,
    /// The chain of packs being expanded: the identity of each, and its name in messages.
    open: Vec<(PathBuf, String)>,
    entered: usize,
    done: BTreeMap<(PathBuf, Option<String>), Rc<Reach>>,
    units: Vec<Unit>,
    agents: Vec<AgentDecl>,
    named: Vec<NamedDecl>,
}

impl Walk<'_> {
    /// What a file in `base` sees through the packs that it pulls in.
    fn reach(
        &mut self,
        shelf: &mut Shelf<'_, '_>,
        base: &Path,
        wanted: &[PackRef],
        outer: Option<&Binding>,
    ) -> Result<Reach, Diagnostic> {
        let mut reach = Reach::new();
        for wanted in wanted {
            let Some(pack) = shelf.open(base, wanted)? else { continue };
            let nested = self.visit(shelf, pack, wanted, outer.or(wanted.binding.as_ref()))?;
            let passed = nested.iter().filter(|(_, inner)| wanted.transitive || inner.is_none());
            reach.extend(passed.map(|(unit, inner)| {
                (*unit, wanted.binding_name().or(inner.as_deref()).map(String::from))
            }));
        }
        Ok(reach)
    }

    fn visit(
        &mut self,
        shelf: &mut Shelf<'_, '_>,
        pack: Rc<Pack>,
        wanted: &PackRef,
        binding: Option<&Binding>,
    ) -> Result<Rc<Reach>, Diagnostic> {
        let key = (shelf.files.identity(&pack.dir), binding.map(|binding| binding.name.clone()));
        if let Some(reach) = self.done.get(&key) {
            return Ok(reach.clone());
        }
        self.enter(key.0.clone(), wanted)?;
        shelf.files.spend(pack.bytes, &wanted.place)?;
        let entered = self.entered;
        let mut reach = self.reach(shelf, &pack.dir, &pack.wanted, binding)?;
        self.open.pop();

        reach.insert((self.units.len(), None));
        let (agents, named) = (self.agents.len(), self.named.len());
        self.agents.extend_from_slice(&pack.declared.agents);
        self.named.extend_from_slice(&pack.declared.named_sessions);
        let (agents, named) = (agents..self.agents.len(), named..self.named.len());
        self.units.push(Unit {
            pack: pack.clone(),
            entered,
            binding: key.1.clone(),
            agents,
            named,
        });
        let agents: usize = reach.iter().map(|(unit, _)| self.units[*unit].agents.len()).sum();
        shelf.files.spend(agents * pack.defaults.bytes(), &wanted.place)?;
        self.adjust(&pack, &reach)?;
        if let Some(binding) = binding {
            self.bind(&reach, binding);
        }
        Ok(self.done.entry(key).or_insert(reach.into()).clone())
    }

    fn enter(&mut self, identity: PathBuf, wanted: &PackRef) -> Result<(), Diagnostic> {
        let PackRef { written, place, .. } = wanted;
        let cycle = self.open.iter().skip_while(|(open, _)| *open != identity);
        let cycle: Vec<_> = cycle.map(|(_, name)| name.as_str()).collect();
        if !cycle.is_empty() {
            let message = format!("include cycle: {} -> {written}", cycle.join(" -> "));
            return Err(place.report(message, "remove one of these includes or imports"));
        }
        if self.open.len() > MAX_DEPTH {
            let message = format!("packs pull one another in more than {MAX_DEPTH} deep");
            return Err(place.report(message, "name the inner packs in the city or the rig"));
        }
        if self.entered >= MAX_PACKS {
            let message = format!("the city or one rig pulls in more than {MAX_PACKS} packs");
            return Err(place.report(message, "merge some packs, or use fewer bindings"));
        }
        self.entered += 1;
        self.open.push((identity, written.clone()));
        Ok(())
    }

    fn seen<'r>(&self, reach: &'r Reach, part: fn(&Unit) -> &Range<usize>) -> Vec<Seen<'r>> {
        let positions = |(unit, binding): &'r (usize, Option<String>)| {
            part(&self.units[*unit]).clone().map(|at| (at, binding.as_deref()))
        };
        reach.iter().flat_map(positions).collect()
    }

    /// Applies a pack's defaults and patches to all that it sees.
    fn adjust(&mut self, pack: &Pack, reach: &Reach) -> Result<(), Diagnostic> {
        let agents = self.seen(reach, |unit| &unit.agents);
        select::patch_agents(self.city, &pack.patches.agents, &mut self.agents, &agents)?;
        agents.iter().for_each(|(at, _)| pack.defaults.apply(&mut self.agents[*at]));
        let named = self.seen(reach, |unit| &unit.named);
        select::patch_named(self.city, &pack.patches.named_sessions, &mut self.named, &named)
    }

    /// Puts all that a pack sees under `binding`, which replaces those of the pack's own imports.
    fn bind(&mut self, reach: &Reach, binding: &Binding) {
        let unbind = |name: &mut String| {
            if let Some((inner, short)) = name.split_once('.')
                && reach.iter().any(|(_, seen)| seen.as_deref() == Some(inner))
            {
                *name = short.into();
            }
        };
        for (at, _) in self.seen(reach, |unit| &unit.agents) {
            self.agents[at].binding = Some(binding.clone());
            self.agents[at].depends_on.iter_mut().for_each(unbind);
        }
        for (at, _) in self.seen(reach, |unit| &unit.named) {
            let named = &mut self.named[at];
            named.binding = Some(binding.name.clone());
            [&mut named.name, &mut named.template].into_iter().for_each(unbind);
        }
    }

    /// Keeps what belongs in the rig, or in the city, and spells out the names that it uses.
    fn placed(self, visible: &BTreeSet<usize>, rig: Option<&str>) -> Expansion {
        let here = if rig.is_some() { PackScope::Rig } else { PackScope::City };
        let belongs = |scope: Option<PackScope>| scope.is_none_or(|scope| scope == here);
        let mut units: Vec<_> = visible.iter().map(|unit| &self.units[*unit]).collect();
        let agents = units.iter().flat_map(|unit| &self.agents[unit.agents.clone()]);
        let named = units.iter().flat_map(|unit| &self.named[unit.named.clone()]);
        let mut declared = Declarations {
            agents: agents.filter(|agent| belongs(agent.scope)).cloned().collect(),
            named_sessions: named.filter(|named| belongs(named.scope)).cloned().collect(),
            ..Declarations::default()
        };
        // A pack's providers beat those of the packs that it pulls in.
        units.sort_by_key(|unit| unit.entered);
        for unit in units {
            declared.keep_providers(&unit.pack.declared);
        }

        let names: BTreeSet<_> = declared.agents.iter().map(AgentDecl::bound_name).collect();
        let sibling = |binding: Option<&str>, name: &str| {
            Some(bound(binding, name)).filter(|name| names.contains(name)).unwrap_or(name.into())
        };
        for agent in &mut declared.agents {
            agent.rig = rig.map(String::from);
            agent.dir = agent.dir.take().or(agent.rig.clone());
            let spelled =
                |name: &String| within(agent.dir.as_deref(), &sibling(agent.binding_name(), name));
            agent.depends_on = agent.depends_on.iter().map(spelled).collect();
        }
        for named in &mut declared.named_sessions {
            let binding = named.binding.take();
            named.dir = named.dir.take().or(rig.map(String::from));
            named.name = bound(binding.as_deref(), &named.name);
            named.template = sibling(binding.as_deref(), &named.template);
        }
        let packs = self.units.iter().enumerate();
        let packs = packs.map(|(at, unit)| (unit.pack.clone(), visible.contains(&at))).collect();
        let layer = |Unit { pack, binding, .. }: &Unit| Layer {
            dir: pack.dir.clone(),
            name: pack.name.clone(),
            binding: binding.clone(),
            rig: rig.map(String::from),
        };
        let layers = visible.iter().map(|unit| layer(&self.units[*unit])).collect();
        Expansion { declared, packs, layers }
    }
}

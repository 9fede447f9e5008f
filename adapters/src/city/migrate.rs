//! Gives a Gas City directory what its files lack on this machine. It writes only in `.gc/`, apart
//! from the lock of git packs, and runs nothing of the city's.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::{Path, PathBuf},
};

use gc_core::{
    config::{OrderSpec, Task},
    error::{Code, Error},
    names::qualifier,
};
use regex_lite::Regex;
use tempfile::TempDir;
use toml_edit::{DocumentMut, Item, value};
use walkdir::WalkDir;

use super::{
    CityDir,
    edit::replace_file,
    fetch::{Pins, fetch},
    git::Repository,
};
use crate::{
    config::{
        Layer, Library, Loaded,
        load::{build, load_from, orders_in},
        read::{
            city::{City, SITE_FILE},
            lock::Fetched,
            pack::PACK_FILE,
            source::Remote,
        },
        resolve::Commands,
        text::{
            diagnostic::{Place, SourceFile},
            files::Files,
            table::Remarks,
        },
    },
    system::{expand_path, io_error, quoted},
};

/// Where Gas City writes out the packs that are built into it.
const SYSTEM_PACKS: &str = ".gc/system/packs";
/// Those of them that only look after Dolt, which is not used here.
const OF_DOLT: [&str; 2] = ["bd", "dolt"];

/// What marks the `[orders]` of a migration that has not come to its end.
const UNFINISHED: &str = " # until `gc migrate` has finished";

/// One run of `gc migrate`.
#[derive(Default)]
#[non_exhaustive]
pub struct Migration {
    /// Whether it only says what it would do.
    pub is_dry: bool,
    /// The directories of rigs, by name.
    pub rig_paths: BTreeMap<String, PathBuf>,
    /// The git repositories that are searched for Gas City's own packs, in order.
    pub repositories: Vec<String>,
    /// What it has done, or would do, as orders such as "fetch URL".
    pub steps: Vec<String>,
    /// What it could not do, and has gone on without.
    pub warnings: Vec<String>,
    /// The checkout of each repository that has been needed.
    checkouts: BTreeMap<String, TempDir>,
}

impl Migration {
    /// Sets the dialect and the rigs' paths, and brings the packs. `ask` is asked for the directory
    /// of a rig that is not found. A dry run gives no config while packs are still missing.
    pub fn prepare(
        &mut self,
        city: &CityDir,
        ask: impl Fn(&str) -> Option<PathBuf>,
        cloning: fn(&str),
    ) -> Result<Option<(Loaded, Vec<Layer>)>, Error> {
        let mut site = self.draft_site(city, ask)?;
        // Orders stay off until it is known which of them must be skipped, even if this run ends early.
        let mut guarded = site.clone();
        let is_first = site.get("orders").and_then(|it| it.get("skip")).is_none();
        if is_first && site.get("orders").and_then(|it| it.get("enabled")).is_none() {
            guarded["orders"] = Item::Table(toml_edit::Table::from_iter([("enabled", false)]));
            guarded["orders"]
                .as_table_mut()
                .into_iter()
                .for_each(|it| it.decor_mut().set_suffix(UNFINISHED));
        }
        self.save(city, &guarded)?;
        let files = || drafted(city, &guarded);
        let mut fetched = BTreeSet::new();
        loop {
            let (system, mut remotes) = lacking(city, files())?;
            remotes.retain(|remote| fetched.insert(remote.clone()));
            if system.is_empty() && remotes.is_empty() {
                self.supply_core(city, files(), cloning)?;
                self.choose_orders(city, &mut site, is_first)?;
                self.save(city, &site)?;
                return Ok(Some(
                    load_from(drafted(city, &site)).map_err(|error| error.diagnostic)?,
                ));
            }
            if self.is_dry || system.is_empty() {
                self.steps.extend(remotes.iter().map(|remote| format!("fetch {remote}")));
            }
            if self.is_dry {
                self.steps
                    .extend(system.iter().map(|name| format!("supply {SYSTEM_PACKS}/{name}")));
                return Ok(None);
            }
            if system.is_empty() {
                fetch(city, Pins::Keep, cloning)?;
            } else {
                fetched.retain(|remote| !remotes.contains(remote));
            }
            system.iter().try_for_each(|name| self.supply(city, name, cloning))?;
        }
    }

    fn save(&self, city: &CityDir, site: &DocumentMut) -> Result<(), Error> {
        if !self.is_dry {
            city.make_state_dir()?;
            replace_file(&city.root().join(SITE_FILE), &site.to_string())?;
        }
        Ok(())
    }

    /// Gas City gives every city the formulas of its `core` pack, which others extend.
    fn supply_core(
        &mut self,
        city: &CityDir,
        files: Files,
        cloning: fn(&str),
    ) -> Result<(), Error> {
        let config = load_from(files).map_err(|error| error.diagnostic)?.0.config;
        let mut is_needed = false;
        for rig in [None].into_iter().chain(config.rigs().map(|rig| Some(&rig.name))) {
            let library = Library::of(city.root(), &config, rig)?;
            let of_slings = config.conventions().sling_formulas.iter();
            let mut of_slings = of_slings
                .filter(|(agent, _)| qualifier(agent.as_str()) == rig.map(|it| it.as_str()));
            is_needed |= of_slings.any(|(_, name)| !library.paths().contains_key(name));
            let formulas = library.paths().keys().filter_map(|name| library.formula(name).ok());
            is_needed |= formulas
                .flat_map(|it| it.extends)
                .any(|(parent, _)| !library.paths().contains_key(&parent));
        }
        if !is_needed || city.root().join(SYSTEM_PACKS).join("core").exists() {
            return Ok(());
        }
        if self.is_dry {
            self.steps.push(format!("supply {SYSTEM_PACKS}/core"));
        } else if let Err(error) = self.supply(city, "core", cloning) {
            // The rest of the city can move, and each formula that lacks its parent is reported.
            self.warnings.push(format!("{}; {}", error.message, error.hint));
        }
        Ok(())
    }

    /// Skips the orders that need Dolt, and lists the others. A later run keeps what has been chosen.
    fn choose_orders(
        &mut self,
        city: &CityDir,
        site: &mut DocumentMut,
        is_first: bool,
    ) -> Result<(), Error> {
        let orders = orders_in(drafted(city, site))?;
        let mut skipped = toml_edit::Array::new();
        for (name, order) in orders.sound.iter().filter(|_| orders.are_on) {
            if !is_first {
                self.warnings.extend(needs_dolt(city, order).then(|| {
                    format!("the order {name} is on, and speaks of Dolt; add it to `orders.skip` in {SITE_FILE} if it needs that")
                }));
            } else if needs_dolt(city, order) {
                self.steps.push(format!("skip the order {name}, which needs Dolt"));
                skipped.push(name.as_str());
            } else {
                self.steps
                    .push(format!("turn on the order {name}: {}, {}", order.occasion, order.task));
            }
        }
        if is_first && orders.are_on && !orders.sound.is_empty() {
            site.entry("orders").or_insert(toml_edit::table())["skip"] = value(skipped);
        }
        Ok(())
    }

    /// `site.toml` as it is to be. All that it has stays.
    fn draft_site(
        &mut self,
        city: &CityDir,
        ask: impl Fn(&str) -> Option<PathBuf>,
    ) -> Result<DocumentMut, Error> {
        let (mut files, remarks) = (Files::of_city(city.root()), Remarks::default());
        let mut declared = City::read(&files.city_file()?, &mut files, &remarks)?;
        let patches = declared.patches.rigs.clone();
        // It fails for a rig without a path, which is what is mended here.
        let _ = declared.settle_rigs(patches.iter(), &remarks);
        if let Some(name) =
            self.rig_paths.keys().find(|it| !declared.rig_positions.contains_key(*it))
        {
            let message = format!("there is no rig `{name}`");
            return Err(Error::new(Code::RigNotFound, message, "city.toml has the rigs' names"));
        }
        let text = files.read(Path::new(SITE_FILE))?;
        let mut site: DocumentMut =
            text.as_ref().map_or("", SourceFile::text).parse().map_err(|error| {
                Error::new(
                    Code::InvalidConfig,
                    format!("{SITE_FILE}: {error}"),
                    "correct that file",
                )
            })?;
        if site.get("dialect").and_then(Item::as_str) != Some("gascity") {
            site["dialect"] = value("gascity");
            self.steps.push(format!("set the dialect in {SITE_FILE}"));
        }
        for rig in &declared.rigs {
            let home = city.root().join(&*expand_path(&rig.path)).canonicalize();
            let home = home.ok().filter(|_| !rig.path.is_empty());
            let given = self.rig_paths.get(&rig.name).cloned();
            let found = given.or(home.clone()).or_else(|| find_rig(city, &rig.name, &rig.path));
            let path = match found.or_else(|| ask(&rig.name)) {
                Some(dir) => dir.canonicalize().map_err(|error| io_error("find", &dir, error))?,
                None if self.is_dry => {
                    self.steps.push(format!("ask for the directory of the rig {}", rig.name));
                    set_rig_path(&mut site, &rig.name, &rig.name);
                    continue;
                }
                None => return Err(rig_not_found(&rig.name)),
            };
            if Some(&path) != home.as_ref() {
                let path = path.strip_prefix(city.root()).unwrap_or(&path).to_string_lossy();
                let path = if path.is_empty() { "." } else { &path };
                set_rig_path(&mut site, &rig.name, path);
                self.steps.push(format!("note that the rig {} is in {path}", rig.name));
            }
        }
        let orders = site.get("orders").and_then(Item::as_table);
        if orders.and_then(|it| it.decor().suffix()?.as_str()) == Some(UNFINISHED) {
            site.remove("orders");
        }
        Ok(site)
    }

    /// Puts Gas City's own pack of this name where Gas City would have it.
    pub fn supply(&mut self, city: &CityDir, name: &str, cloning: fn(&str)) -> Result<(), Error> {
        let (parent, step) =
            (city.root().join(SYSTEM_PACKS), format!("supply {SYSTEM_PACKS}/{name}"));
        let target = parent.join(name);
        let unwritable = |error| io_error("write", &target, error);
        fs::create_dir_all(&parent).map_err(unwritable)?;
        if OF_DOLT.contains(&name) {
            self.steps.push(format!("{step} as an empty pack, since there is no Dolt"));
            let written =
                fs::create_dir_all(&target).and_then(|()| fs::write(target.join(PACK_FILE), ""));
            return written.map_err(unwritable);
        }
        for url in self.repositories.clone() {
            let tree = self.check_out(city, &url, cloning)?;
            let entries = WalkDir::new(tree).sort_by_file_name().into_iter().filter_map(Result::ok);
            let packs =
                entries.filter(|it| it.file_name() == name && it.path().join(PACK_FILE).is_file());
            if let Some(pack) = packs.min_by_key(walkdir::DirEntry::depth) {
                self.steps.push(format!("{step} from {url}"));
                return fs::rename(pack.path(), &target).map_err(unwritable);
            }
        }
        let message =
            format!("none of {} has Gas City's pack `{name}`", self.repositories.join(", "));
        let hint =
            format!("name its repository with `--packs URL`, or copy it to {SYSTEM_PACKS}/{name}");
        Err(Error::new(Code::InvalidConfig, message, hint))
    }

    fn check_out(
        &mut self,
        city: &CityDir,
        url: &str,
        cloning: fn(&str),
    ) -> Result<PathBuf, Error> {
        if let Some(scratch) = self.checkouts.get(url) {
            return Ok(scratch.path().join("tree"));
        }
        let parent = city.state_dir();
        let scratch =
            TempDir::new_in(&parent).map_err(|error| io_error("write", &parent, error))?;
        let tree = scratch.path().join("tree");
        cloning(url);
        let check_out = || {
            let repository = Repository::clone_to(scratch.path().join("git"), url, city.root())?;
            let commit = repository.commit_of(None)?.ok_or("it has no commit")?;
            fs::create_dir(&tree).map_err(|error| error.to_string())?;
            repository.check_out(&commit, &tree)
        };
        check_out().map_err(|cause: String| {
            let hint =
                "name a repository of Gas City's packs that you can reach, with `--packs URL`";
            Error::new(Code::RuntimeFailed, format!("cannot fetch {url}: {cause}"), hint)
        })?;
        self.checkouts.insert(url.into(), scratch);
        Ok(tree)
    }
}

/// The city's files, as if `site` had been written.
fn drafted(city: &CityDir, site: &DocumentMut) -> Files {
    let mut files = Files::of_city(city.root());
    files.draft = Some(SourceFile::new(Path::new(SITE_FILE), &site.to_string()));
    files
}

/// Each word of an order's command as a path from its pack. A leading variable is taken for that pack.
pub fn possible_scripts(command: &str) -> impl Iterator<Item = &Path> {
    command.split_whitespace().map(|word| {
        let path = word.trim_matches(['"', '\'']);
        Path::new(
            path.split_once('/').filter(|_| path.starts_with('$')).map_or(path, |(_, rest)| rest),
        )
    })
}

/// Whether the order's name, command or formula, or a script of its pack that it names, speaks of Dolt.
fn needs_dolt(city: &CityDir, order: &OrderSpec) -> bool {
    let (file, task) = (city.root().join(&order.file), order.task.to_string());
    let pack = file.ancestors().nth(2).unwrap_or(city.root());
    let scripts = possible_scripts(&task).map(|path| pack.join(path));
    let read = |path: PathBuf| fs::read_to_string(path).unwrap_or_default().to_lowercase();
    let name = file.file_name().unwrap_or_default().to_string_lossy().into_owned();
    let mut texts = scripts.filter(|it| it.is_file()).map(read).chain([name, task.to_lowercase()]);
    // A formula is prose, so only a command in it counts.
    let runs_dolt = |formula: &str| {
        let files =
            ["toml", "formula.toml"].map(|end| pack.join(format!("formulas/{formula}.{end}")));
        files.map(read).iter().any(|text| text.contains("gc dolt") || text.contains("dolt sql"))
    };
    OF_DOLT.contains(&order.pack.as_str())
        || texts.any(|text| text.contains("dolt"))
        || matches!(&order.task, Task::Formula(formula, _) if runs_dolt(formula))
}

/// The packs under [`SYSTEM_PACKS`] that the config names and that are not there, and the
/// repositories that have not been fetched.
fn lacking(
    city: &CityDir,
    mut files: Files,
) -> Result<(BTreeSet<String>, BTreeSet<Remote>), Error> {
    let (mut fetched, mut remotes) = (Fetched::default(), BTreeSet::new());
    let mut checkouts = |remote: &Remote, _: &Place, files: &mut Files| {
        let found = fetched.find(remote, files)?;
        remotes.extend(found.is_none().then(|| remote.clone()));
        Ok(found)
    };
    let file = files.city_file()?;
    let built = build(&file, &mut files, &Remarks::default(), &mut checkouts, Commands::Optional);
    // A pack that is missing has been looked for, and any other path is in an agent config.
    let processes = built.iter().flat_map(|built| built.config.templates()).map(|it| &it.process);
    let mut sources = files.into_sources();
    // Every city in the dialect looks there, whether or not it needs those formulas.
    sources.retain(|path| !path.ends_with("core/formulas"));
    let mentions = format!("{sources:?} {:?}", Vec::from_iter(processes));
    let pattern = Regex::new(&format!(r"{}/([\w-]+)", regex_lite::escape(SYSTEM_PACKS)));
    let names =
        pattern.iter().flat_map(|it| it.captures_iter(&mentions)).map(|it| it[1].to_owned());
    let is_missing = |name: &String| !city.root().join(SYSTEM_PACKS).join(name).exists();
    Ok((names.filter(is_missing).collect(), remotes))
}

/// Rigs are usually in the city, or beside it, under their name or that of their former directory.
fn find_rig(city: &CityDir, name: &str, former: &str) -> Option<PathBuf> {
    let names = [Path::new(name)].into_iter().chain(Path::new(former).file_name().map(Path::new));
    let places =
        names.flat_map(|name| ["rigs", "", ".."].map(|it| city.root().join(it).join(name)));
    places.filter_map(|dir| dir.canonicalize().ok()).find(|dir| dir.is_dir() && dir != city.root())
}

fn rig_not_found(name: &str) -> Error {
    let hint = format!("nothing was changed; add `--rig-path {}`", quoted(&format!("{name}=DIR")));
    Error::new(Code::InvalidConfig, format!("the directory of the rig `{name}` is not found"), hint)
}

fn set_rig_path(site: &mut DocumentMut, name: &str, path: &str) {
    let written = site.remove("rig").and_then(|rigs| rigs.into_array_of_tables().ok());
    let mut rigs = written.unwrap_or_default();
    let is_it = |rig: &toml_edit::Table| rig.get("name").and_then(Item::as_str) == Some(name);
    if !rigs.iter().any(is_it) {
        rigs.push(toml_edit::Table::from_iter([("name", name)]));
    }
    rigs.iter_mut().filter(|rig| is_it(rig)).for_each(|rig| rig["path"] = value(path));
    site["rig"] = rigs.into();
}

//! Reads `city.toml`, its fragments and `.gc/site.toml`.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use gc_core::config::{Dialect, IdleSleep, RigPolicy, RuntimeKind, Settings, WakeMode};

use super::{
    declaration::{Cap, Declarations, read_env, read_idle_sleep},
    fragments,
    orders::OrdersDecl,
    oversight::{OversightDecl, or_warn, read_rig_policy},
    patch::{AgentDefaults, AgentPatch, Patches, RigPatch},
    source::{PackRef, Source},
    store::StoreUrl,
};
use crate::config::text::{
    diagnostic::{Diagnostic, Place, SourceFile},
    files::Files,
    table::{Origin, Remarks, Table},
    unsupported,
};

/// What holds for a city on one machine only.
pub(crate) const SITE_FILE: &str = ".gc/site.toml";
const MAX_RIGS: usize = 1000;

/// A `city.toml`, as written, with its fragments merged in.
pub(crate) struct City {
    pub(crate) workspace: Workspace,
    pub(crate) settings: Settings,
    /// The keys of `[daemon]`, `[session]` and `[session.k8s]` together.
    pub(crate) settings_origin: Origin,
    pub(crate) oversight: OversightDecl,
    pub(crate) orders: OrdersDecl,
    pub(crate) store: Option<StoreUrl>,
    pub(crate) session_sleep: SleepClasses,
    pub(crate) rigs: Vec<RigDecl>,
    /// The position of the first rig of each name.
    pub(crate) rig_positions: BTreeMap<String, usize>,
    pub(crate) declared: Declarations,
    /// Its includes, then its imports.
    pub(crate) wanted: Vec<PackRef>,
    pub(crate) default_rig_includes: Vec<String>,
    pub(crate) default_rig_imports: Vec<PackRef>,
    pub(crate) patches: Patches,
    pub(crate) defaults: AgentDefaults,
    site_rigs: Vec<RigPatch>,
}

impl City {
    pub(crate) fn read(
        file: &SourceFile,
        files: &mut Files,
        remarks: &Remarks,
    ) -> Result<Self, Diagnostic> {
        let fragments = fragments::of(file, files)?;
        let mut top = Table::parse(file, "", remarks)?;
        let mut declared = Declarations::read(&mut top, Path::new(""), files)?;
        let store = StoreUrl::read(&mut top)?;
        for fragment in &fragments {
            let mut table = Table::parse(fragment, "", remarks)?;
            if let Some(misplaced) = StoreUrl::read(&mut table)? {
                let message = "`store.url` is not read from a fragment";
                return Err(misplaced.place.report(message, "move `[store]` to city.toml"));
            }
            let dir = table.dir();
            declared.merge(Declarations::read(&mut table, &dir, files)?);
            top = top.overlaid(table);
        }
        top.placed_texts("include")?;

        let mut workspace = top.table("workspace")?;
        let wanted = [PackRef::includes(&mut workspace)?, PackRef::imports(&mut top)?].concat();
        let default_rig_includes = workspace.texts("default_rig_includes")?.unwrap_or_default();
        let mut daemon = top.last_table("daemon")?;
        let oversight = OversightDecl::read(&mut top, &mut daemon)?;
        let (settings, settings_origin) =
            read_settings(daemon, top.last_table("session")?, top.last_table("api")?)?;
        let mut city = Self {
            workspace: Workspace::read(workspace)?,
            settings,
            settings_origin,
            oversight,
            orders: OrdersDecl::default(),
            store,
            session_sleep: SleepClasses::read(top.table("session_sleep")?)?,
            rigs: top.each("rigs", |table| RigDecl::read(table, files))?,
            rig_positions: BTreeMap::new(),
            declared,
            wanted,
            default_rig_includes,
            default_rig_imports: PackRef::default_rig_imports(&mut top),
            patches: Patches::read(top.table("patches")?, true, files)?,
            defaults: AgentDefaults::read(&mut top)?,
            site_rigs: Vec::new(),
        };
        if let Some(rig) = city.rigs.get(MAX_RIGS) {
            let message = format!("there are more than {MAX_RIGS} rigs");
            return Err(rig.origin.place.report(message, "spread them over several cities"));
        }
        let positions = city.rigs.iter().enumerate().rev();
        positions.for_each(|(at, rig)| _ = city.rig_positions.insert(rig.name.clone(), at));
        city.orders.read(&mut top);
        let named = Source::named(&mut top)?;
        top.finish(&unsupported::CITY);
        for wanted in city.rigs.iter_mut().flat_map(|rig| &mut rig.wanted).chain(&mut city.wanted) {
            if let Some(source) = named.get(&wanted.written).filter(|_| wanted.binding.is_none()) {
                wanted.source = source.clone();
            }
        }
        if let Some(site) = files.read(Path::new(SITE_FILE))? {
            city.read_site(Table::parse(&site, "", remarks)?)?;
        }
        city.workspace.name = city.workspace.name.or_else(|| files.city_name());
        Ok(city)
    }

    fn read_site(&mut self, mut site: Table<'_>) -> Result<(), Diagnostic> {
        let Workspace { name, prefix, origin, .. } = &mut self.workspace;
        for (key, local, field) in
            [("name", "workspace_name", name), ("prefix", "workspace_prefix", prefix)]
        {
            if let Some(text) = site.text(local)? {
                *field = Some(text);
                origin.keys.insert(key, site.origin().of(local).clone());
            }
        }
        self.workspace.speech.read(&mut site)?;
        self.orders.read(&mut site);
        self.site_rigs = site.each("rig", RigPatch::read)?;
        site.finish(&unsupported::NONE);
        Ok(())
    }

    /// Applies `patches` and then `site.toml`, after which every rig must have a path.
    pub(crate) fn settle_rigs<'a>(
        &mut self,
        patches: impl Iterator<Item = &'a RigPatch>,
        remarks: &Remarks,
    ) -> Result<(), Diagnostic> {
        let unknown = |patch: &RigPatch| {
            let message = format!("there is no rig `{}`", patch.name);
            patch
                .origin
                .of("name")
                .report(message, "declare it under [[rigs]], or remove this table")
        };
        for patch in patches {
            patch.apply(&mut self.rigs).then_some(()).ok_or_else(|| unknown(patch))?;
        }
        // A rig that a teammate removed must not break the city on this machine.
        for local in &self.site_rigs {
            if !local.apply(&mut self.rigs) {
                remarks.warn(unknown(local));
            }
        }
        match self.rigs.iter().find(|rig| rig.path.is_empty()) {
            None => Ok(()),
            Some(rig) => Err(rig.origin.of("path").report(
                format!("`rigs.path` is missing for rig `{}`", rig.name),
                format!("set `path` here, or in a [[rig]] with this `name` in {SITE_FILE}"),
            )),
        }
    }
}

/// `suspended_on_start` means the same, since `gc resume` overrides either.
pub(crate) fn read_suspended(table: &mut Table<'_>) -> Result<Option<bool>, Diagnostic> {
    Ok(table.flag("suspended")?.max(table.flag("suspended_on_start")?))
}

/// The `[workspace]` table.
pub(crate) struct Workspace {
    pub(crate) name: Option<String>,
    pub(crate) prefix: Option<String>,
    pub(crate) global_fragments: Vec<String>,
    pub(crate) provider: Option<String>,
    pub(crate) start_command: Option<String>,
    pub(crate) env: BTreeMap<String, String>,
    pub(crate) suspended: bool,
    pub(crate) cap: Option<Cap>,
    pub(crate) speech: Speech,
    pub(crate) origin: Origin,
}

/// The keys that `[workspace]` and `site.toml` share.
#[derive(Default)]
pub(crate) struct Speech {
    pub(crate) dialect: Dialect,
    pub(crate) keeps_own_bd: bool,
}

impl Speech {
    fn read(&mut self, table: &mut Table<'_>) -> Result<(), Diagnostic> {
        let dialects = Vec::from_iter(Dialect::ALL.iter().map(|it| (it.as_str(), *it)));
        self.dialect = table.choice("dialect", &dialects)?.unwrap_or(self.dialect);
        self.keeps_own_bd = table.flag("keep_own_bd")?.unwrap_or(self.keeps_own_bd);
        Ok(())
    }
}

impl Workspace {
    fn read(mut table: Table<'_>) -> Result<Self, Diagnostic> {
        let mut speech = Speech::default();
        speech.read(&mut table)?;
        Ok(Self {
            speech,
            name: table.text("name")?,
            prefix: table.text("prefix")?,
            global_fragments: table.texts("global_fragments")?.unwrap_or_default(),
            provider: table.text("provider")?,
            start_command: table.text("start_command")?,
            env: read_env(&mut table)?,
            suspended: read_suspended(&mut table)?.unwrap_or(false),
            cap: Cap::read(&mut table)?,
            origin: table.finish(&unsupported::WORKSPACE),
        })
    }
}

/// A `[[rigs]]` table.
pub(crate) struct RigDecl {
    pub(crate) name: String,
    pub(crate) path: String,
    pub(crate) prefix: Option<String>,
    pub(crate) policy: RigPolicy,
    pub(crate) sling_target: Option<String>,
    pub(crate) formulas_dir: Option<PathBuf>,
    pub(crate) formula_vars: BTreeMap<String, String>,
    pub(crate) suspended: bool,
    pub(crate) cap: Option<Cap>,
    pub(crate) session_sleep: SleepClasses,
    /// Its includes, then its imports.
    pub(crate) wanted: Vec<PackRef>,
    /// Its `overrides`, then its `patches`.
    pub(crate) overrides: Vec<AgentPatch>,
    pub(crate) origin: Origin,
}

impl RigDecl {
    fn read(mut table: Table<'_>, files: &Files) -> Result<Self, Diagnostic> {
        let patch = |table| AgentPatch::read(table, "agent", files);
        let sling_target = table.text("default_sling_target");
        let (formulas_dir, formula_vars) =
            (table.text("formulas_dir"), table.map("formula_vars", "a table of texts"));
        Ok(Self {
            formulas_dir: or_warn(&table, formulas_dir)
                .map(|dir| files.locate_from(&table.dir(), &dir)),
            formula_vars: or_warn(&table, formula_vars.map(Some)).unwrap_or_default(),
            sling_target: or_warn(&table, sling_target),
            name: table.required_text("name")?,
            path: table.text("path")?.unwrap_or_default(),
            prefix: table.text("prefix")?,
            policy: read_rig_policy(&mut table)?,
            suspended: read_suspended(&mut table)?.unwrap_or(false),
            cap: Cap::read(&mut table)?,
            session_sleep: SleepClasses::read(table.table("session_sleep")?)?,
            wanted: [PackRef::includes(&mut table)?, PackRef::imports(&mut table)?].concat(),
            overrides: [table.each("overrides", patch)?, table.each("patches", patch)?].concat(),
            origin: table.finish(&unsupported::RIG),
        })
    }
}

/// A `session_sleep` table: the default `sleep_after_idle` for each class of agent.
pub(crate) struct SleepClasses {
    interactive_resume: Option<IdleSleep>,
    interactive_fresh: Option<IdleSleep>,
    noninteractive: Option<IdleSleep>,
    origin: Origin,
}

impl SleepClasses {
    fn read(mut table: Table<'_>) -> Result<Self, Diagnostic> {
        Ok(Self {
            interactive_resume: read_idle_sleep(&mut table, "interactive_resume")?,
            interactive_fresh: read_idle_sleep(&mut table, "interactive_fresh")?,
            noninteractive: read_idle_sleep(&mut table, "noninteractive")?,
            origin: table.finish(&unsupported::NONE),
        })
    }

    /// Where the value for a class was written.
    pub(crate) fn place_of_class(&self, attach: bool, wake_mode: WakeMode) -> Option<&Place> {
        self.origin.keys.get(match (attach, wake_mode) {
            (false, _) => "noninteractive",
            (true, WakeMode::Resume) => "interactive_resume",
            (true, WakeMode::Fresh) => "interactive_fresh",
        })
    }

    pub(crate) fn for_class(&self, attach: bool, wake_mode: WakeMode) -> Option<IdleSleep> {
        match (attach, wake_mode) {
            (false, _) => self.noninteractive,
            (true, WakeMode::Resume) => self.interactive_resume,
            (true, WakeMode::Fresh) => self.interactive_fresh,
        }
    }
}

fn read_settings(
    mut daemon: Table<'_>,
    mut session: Table<'_>,
    api: Table<'_>,
) -> Result<(Settings, Origin), Diagnostic> {
    let default = Settings::default();
    let runtimes = [
        ("tmux", RuntimeKind::Tmux),
        ("subprocess", RuntimeKind::Subprocess),
        ("k8s", RuntimeKind::K8s),
    ];
    let (k8s, pods_origin) = super::pods::read(session.table("k8s")?)?;
    let settings = Settings {
        patrol_interval: daemon.duration("patrol_interval")?.unwrap_or(default.patrol_interval),
        max_restarts: daemon.count("max_restarts")?.unwrap_or(default.max_restarts),
        restart_window: daemon.duration("restart_window")?.unwrap_or(default.restart_window),
        shutdown_timeout: daemon.duration("shutdown_timeout")?.unwrap_or(default.shutdown_timeout),
        auto_reload: daemon.flag("auto_reload")?.unwrap_or(default.auto_reload),
        api: super::api::read(api)?,
        runtime: session.choice("provider", &runtimes)?.unwrap_or(default.runtime),
        startup_timeout: session.duration("startup_timeout")?.unwrap_or(default.startup_timeout),
        setup_timeout: session.duration("setup_timeout")?.unwrap_or(default.setup_timeout),
        k8s,
    };
    if settings.runtime == RuntimeKind::K8s && settings.k8s.is_none() {
        let hint = "set `image` under [session.k8s] to one that has `gc` and the agents";
        return Err(session.refuse(
            "provider",
            "is \"k8s\", but `session.k8s.image` is missing",
            hint,
        ));
    }
    let mut origin = daemon.finish(&unsupported::DAEMON);
    origin.keys.extend(session.finish(&unsupported::SESSION).keys);
    origin.keys.extend(pods_origin.keys);
    Ok((settings, origin))
}

//! Reads `city.toml`, its fragments and `.gc/site.toml`.

use std::{collections::BTreeMap, path::Path};

use gc_core::config::{IdleSleep, RuntimeKind, Settings, WakeMode};

use super::{
    declaration::{Cap, Declarations, read_env, read_idle_sleep},
    diagnostic::{Diagnostic, Place, SourceFile},
    files::Files,
    fragments,
    patch::{AgentDefaults, AgentPatch, Patches, RigPatch},
    source::{PackRef, Source},
    store::StoreUrl,
    table::{Origin, Remarks, Table},
    unsupported,
};

/// What holds for a city on one machine only.
const SITE_FILE: &str = ".gc/site.toml";
const MAX_RIGS: usize = 1000;

/// A `city.toml`, as written, with its fragments merged in.
pub(super) struct City {
    pub(super) workspace: Workspace,
    pub(super) settings: Settings,
    /// The keys of `[daemon]`, `[session]` and `[session.k8s]` together.
    pub(super) settings_origin: Origin,
    pub(super) store: Option<StoreUrl>,
    pub(super) session_sleep: SleepClasses,
    pub(super) rigs: Vec<RigDecl>,
    /// The position of the first rig of each name.
    pub(super) rig_positions: BTreeMap<String, usize>,
    pub(super) declared: Declarations,
    /// Its includes, then its imports.
    pub(super) wanted: Vec<PackRef>,
    pub(super) default_rig_includes: Vec<String>,
    pub(super) patches: Patches,
    pub(super) defaults: AgentDefaults,
    site_rigs: Vec<RigPatch>,
}

impl City {
    pub(super) fn read(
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
        let (settings, settings_origin) = read_settings(
            top.last_table("daemon")?,
            top.last_table("session")?,
            top.last_table("api")?,
        )?;
        let mut city = Self {
            workspace: Workspace::read(workspace)?,
            settings,
            settings_origin,
            store,
            session_sleep: SleepClasses::read(top.table("session_sleep")?)?,
            rigs: top.each("rigs", |table| RigDecl::read(table, files))?,
            rig_positions: BTreeMap::new(),
            declared,
            wanted,
            default_rig_includes,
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
        self.site_rigs = site.each("rig", RigPatch::read)?;
        site.finish(&unsupported::NONE);
        Ok(())
    }

    /// Applies `patches` and then `site.toml`, after which every rig must have a path.
    pub(super) fn settle_rigs<'a>(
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
pub(super) fn read_suspended(table: &mut Table<'_>) -> Result<Option<bool>, Diagnostic> {
    Ok(table.flag("suspended")?.max(table.flag("suspended_on_start")?))
}

/// The `[workspace]` table.
pub(super) struct Workspace {
    pub(super) name: Option<String>,
    pub(super) prefix: Option<String>,
    pub(super) global_fragments: Vec<String>,
    pub(super) provider: Option<String>,
    pub(super) start_command: Option<String>,
    pub(super) env: BTreeMap<String, String>,
    pub(super) suspended: bool,
    pub(super) cap: Option<Cap>,
    pub(super) origin: Origin,
}

impl Workspace {
    fn read(mut table: Table<'_>) -> Result<Self, Diagnostic> {
        Ok(Self {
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
pub(super) struct RigDecl {
    pub(super) name: String,
    pub(super) path: String,
    pub(super) prefix: Option<String>,
    pub(super) default_branch: Option<String>,
    pub(super) suspended: bool,
    pub(super) cap: Option<Cap>,
    pub(super) session_sleep: SleepClasses,
    /// Its includes, then its imports.
    pub(super) wanted: Vec<PackRef>,
    /// Its `overrides`, then its `patches`.
    pub(super) overrides: Vec<AgentPatch>,
    pub(super) origin: Origin,
}

impl RigDecl {
    fn read(mut table: Table<'_>, files: &Files) -> Result<Self, Diagnostic> {
        let patch = |table| AgentPatch::read(table, "agent", files);
        Ok(Self {
            name: table.required_text("name")?,
            path: table.text("path")?.unwrap_or_default(),
            prefix: table.text("prefix")?,
            default_branch: table.text("default_branch")?,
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
pub(super) struct SleepClasses {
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
    pub(super) fn place_of_class(&self, attach: bool, wake_mode: WakeMode) -> Option<&Place> {
        self.origin.keys.get(match (attach, wake_mode) {
            (false, _) => "noninteractive",
            (true, WakeMode::Resume) => "interactive_resume",
            (true, WakeMode::Fresh) => "interactive_fresh",
        })
    }

    pub(super) fn for_class(&self, attach: bool, wake_mode: WakeMode) -> Option<IdleSleep> {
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

//! Reads `city.toml`.

use std::{collections::BTreeMap, path::Path};

use gc_core::config::{IdleSleep, RuntimeKind, Settings, WakeMode};

use super::{
    declaration::{Cap, Declarations, Include, read_env, read_idle_sleep},
    diagnostic::Diagnostic,
    files::Files,
    table::{Origin, Table},
    unsupported,
};

/// A `city.toml`, as written.
pub(super) struct City {
    pub(super) workspace: Workspace,
    pub(super) settings: Settings,
    /// The keys of `[daemon]` and `[session]` together.
    pub(super) settings_origin: Origin,
    pub(super) session_sleep: SleepClasses,
    pub(super) rigs: Vec<RigDecl>,
    pub(super) declared: Declarations,
}

impl City {
    pub(super) fn read(mut top: Table<'_>, files: &Files) -> Result<Self, Diagnostic> {
        let workspace = Workspace::read(top.table("workspace")?)?;
        let (settings, settings_origin) =
            read_settings(top.table("daemon")?, top.table("session")?)?;
        let session_sleep = SleepClasses::read(top.table("session_sleep")?)?;
        let rigs = top.tables("rigs")?.into_iter().map(RigDecl::read).collect::<Result<_, _>>()?;
        let declared = Declarations::read(&mut top, Path::new(""), files)?;
        top.finish(&unsupported::CITY);
        Ok(Self { workspace, settings, settings_origin, session_sleep, rigs, declared })
    }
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
    pub(super) includes: Vec<Include>,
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
            suspended: table.flag("suspended")?.unwrap_or(false),
            cap: Cap::read(&mut table)?,
            includes: Include::read_all(&mut table)?,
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
    pub(super) includes: Vec<Include>,
    pub(super) origin: Origin,
}

impl RigDecl {
    fn read(mut table: Table<'_>) -> Result<Self, Diagnostic> {
        Ok(Self {
            name: table.required_text("name")?,
            path: table.required_text("path")?,
            prefix: table.text("prefix")?,
            default_branch: table.text("default_branch")?,
            suspended: table.flag("suspended")?.unwrap_or(false),
            cap: Cap::read(&mut table)?,
            session_sleep: SleepClasses::read(table.table("session_sleep")?)?,
            includes: Include::read_all(&mut table)?,
            origin: table.finish(&unsupported::RIG),
        })
    }
}

/// A `session_sleep` table: the default `sleep_after_idle` for each class of agent.
pub(super) struct SleepClasses {
    interactive_resume: Option<IdleSleep>,
    interactive_fresh: Option<IdleSleep>,
    noninteractive: Option<IdleSleep>,
}

impl SleepClasses {
    fn read(mut table: Table<'_>) -> Result<Self, Diagnostic> {
        let classes = Self {
            interactive_resume: read_idle_sleep(&mut table, "interactive_resume")?,
            interactive_fresh: read_idle_sleep(&mut table, "interactive_fresh")?,
            noninteractive: read_idle_sleep(&mut table, "noninteractive")?,
        };
        table.finish(&unsupported::NONE);
        Ok(classes)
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
) -> Result<(Settings, Origin), Diagnostic> {
    let default = Settings::default();
    let runtimes = [("tmux", RuntimeKind::Tmux), ("subprocess", RuntimeKind::Subprocess)];
    let settings = Settings {
        patrol_interval: daemon.duration("patrol_interval")?.unwrap_or(default.patrol_interval),
        max_restarts: daemon.count("max_restarts")?.unwrap_or(default.max_restarts),
        restart_window: daemon.duration("restart_window")?.unwrap_or(default.restart_window),
        shutdown_timeout: daemon.duration("shutdown_timeout")?.unwrap_or(default.shutdown_timeout),
        auto_reload: daemon.flag("auto_reload")?.unwrap_or(default.auto_reload),
        runtime: session.choice("provider", &runtimes)?.unwrap_or(default.runtime),
        startup_timeout: session.duration("startup_timeout")?.unwrap_or(default.startup_timeout),
        setup_timeout: session.duration("setup_timeout")?.unwrap_or(default.setup_timeout),
    };
    let mut origin = daemon.finish(&unsupported::DAEMON);
    origin.keys.extend(session.finish(&unsupported::SESSION).keys);
    Ok((settings, origin))
}

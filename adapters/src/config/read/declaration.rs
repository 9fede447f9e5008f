//! What both cities and packs declare: agents, named sessions and providers.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    time::Duration,
};

use gc_core::{
    config::{IdleSleep, Mode, RunLimits, WakeMode},
    time::parse_duration,
};

use super::{
    oversight::{or_warn, read_run_limits},
    provider::ProviderDecl,
    source::{Binding, bound},
};
use crate::config::text::{
    diagnostic::Diagnostic,
    files::Files,
    table::{Origin, Table},
    unsupported,
};

const DURATION_OR_OFF: &str = "a duration in quotes, such as \"10m\", or \"off\"";

/// The declarations of one city or pack, as written.
#[derive(Clone, Default)]
pub(crate) struct Declarations {
    pub(crate) agents: Vec<AgentDecl>,
    pub(crate) named_sessions: Vec<NamedDecl>,
    pub(crate) providers: BTreeMap<String, ProviderDecl>,
    /// The packs in use, once all are composed. A later one wins over an earlier.
    pub(crate) layers: Vec<Layer>,
}

/// A pack, as the city or one rig uses it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Layer {
    /// Its directory: absolute, or relative to the city's.
    pub dir: PathBuf,
    /// What it calls itself.
    pub name: String,
    /// The binding that it is imported under.
    pub binding: Option<String>,
    /// The rig that pulls it in.
    pub rig: Option<String>,
}

impl Layer {
    /// The word by which commands and paths name it.
    pub fn handle(&self) -> &str {
        self.binding.as_ref().unwrap_or(&self.name)
    }
}

impl Declarations {
    /// Takes them from the top level of a file in `config_dir`.
    pub(crate) fn read(
        top: &mut Table<'_>,
        config_dir: &Path,
        files: &Files,
    ) -> Result<Self, Diagnostic> {
        let mut declared = Self::default();
        for mut table in top.tables("agent")? {
            let name = table.required_text("name")?;
            check_unqualified(&table, "name", &name)?;
            declared.agents.push(AgentDecl::read(table, name, config_dir, files)?);
        }
        for table in top.tables("named_session")? {
            declared.named_sessions.push(NamedDecl::read(table)?);
        }
        for (name, table) in top.named_tables("providers")? {
            declared.providers.insert(name, ProviderDecl::read(table, config_dir)?);
        }
        Ok(declared)
    }

    pub(crate) fn append(&mut self, later: Self) {
        self.keep_providers(&later);
        self.agents.extend(later.agents);
        self.named_sessions.extend(later.named_sessions);
    }

    /// Adds a fragment, whose providers merge by field with those of the same name.
    pub(crate) fn merge(&mut self, fragment: Self) {
        for (name, later) in &fragment.providers {
            if let Some(provider) = self.providers.get_mut(name) {
                provider.merge(later.clone());
            }
        }
        self.append(fragment);
    }

    /// Takes the providers of `later`. Of two with one name, the earlier stays.
    pub(crate) fn keep_providers(&mut self, later: &Self) {
        for (name, provider) in &later.providers {
            self.providers.entry(name.clone()).or_insert_with(|| provider.clone());
        }
    }
}

/// Where a pack's entry may be placed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum PackScope {
    City,
    Rig,
}

/// A `max_active_sessions` that is set, and so hides the inherited one.
#[derive(Clone, Copy)]
pub(crate) enum Cap {
    Unlimited,
    AtMost(u32),
}

impl Cap {
    pub(crate) fn read(table: &mut Table<'_>) -> Result<Option<Self>, Diagnostic> {
        Self::read_key(table, "max_active_sessions")
    }

    pub(crate) fn read_key(
        table: &mut Table<'_>,
        key: &'static str,
    ) -> Result<Option<Self>, Diagnostic> {
        const FORM: &str = "a whole number from 0, or -1 for no limit, without quotes";
        match table.value::<i64>(key, FORM)? {
            None => Ok(None),
            Some(-1) => Ok(Some(Self::Unlimited)),
            Some(number) => {
                u32::try_from(number).map(|cap| Some(Self::AtMost(cap))).map_err(|_| {
                    table.refuse(key, &format!("cannot be {number}"), &format!("write {FORM}"))
                })
            }
        }
    }

    pub(crate) fn limit(self) -> Option<u32> {
        match self {
            Self::Unlimited => None,
            Self::AtMost(cap) => Some(cap),
        }
    }
}

#[derive(Clone)]
pub(crate) enum Namepool {
    Names(Vec<String>),
    /// Relative to the city, even in a pack.
    File(PathBuf),
}

/// An `[[agent]]` table or an `agent.toml`. What it leaves unset is inherited later.
#[derive(Clone)]
pub(crate) struct AgentDecl {
    /// Without the binding.
    pub(crate) name: String,
    pub(crate) binding: Option<Binding>,
    /// The rig whose packs it came with.
    pub(crate) rig: Option<String>,
    pub(crate) dir: Option<String>,
    pub(crate) scope: Option<PackScope>,
    pub(crate) fallback: bool,
    pub(crate) suspended: bool,
    pub(crate) provider: Option<String>,
    pub(crate) start_command: Option<String>,
    pub(crate) args: Option<Vec<String>>,
    pub(crate) env: BTreeMap<String, String>,
    pub(crate) work_dir: Option<String>,
    pub(crate) pre_start: Vec<String>,
    pub(crate) session_setup: Vec<String>,
    pub(crate) nudge: Option<String>,
    pub(crate) default_sling_formula: Option<String>,
    pub(crate) cap: Option<Cap>,
    pub(crate) min_active_sessions: u32,
    pub(crate) scale_check: Option<String>,
    pub(crate) work_query: Option<String>,
    pub(crate) namepool: Option<Namepool>,
    pub(crate) depends_on: Vec<String>,
    pub(crate) attach: bool,
    pub(crate) wake_mode: Option<WakeMode>,
    pub(crate) sleep_after_idle: Option<IdleSleep>,
    pub(crate) idle_timeout: Option<Duration>,
    pub(crate) drain_timeout: Option<Duration>,
    pub(crate) run_limits: RunLimits,
    pub(crate) checkout: Checkout,
    pub(crate) prompt_template: Option<PathBuf>,
    pub(crate) global_fragments: Vec<String>,
    pub(crate) inject_fragments: Vec<String>,
    pub(crate) append_fragments: Vec<String>,
    /// Where named templates are defined. Later ones win.
    pub(crate) fragment_dirs: Vec<PathBuf>,
    /// What is copied into the work directory, in order.
    pub(crate) overlays: Vec<PathBuf>,
    pub(crate) session_setup_script: Option<PathBuf>,
    pub(crate) session_live: Vec<String>,
    /// The `[global] session_live` of its packs, which runs after its own.
    pub(crate) global_live: Vec<PackCommand>,
    pub(crate) option_defaults: BTreeMap<String, String>,
    pub(crate) prompt_mode: Option<String>,
    pub(crate) prompt_flag: Option<String>,
    pub(crate) ready_prompt_prefix: Option<String>,
    pub(crate) ready_delay_ms: Option<u32>,
    pub(crate) resume_command: Option<String>,
    pub(crate) process_names: Option<Vec<String>>,
    pub(crate) emits_permission_warning: Option<bool>,
    /// The directory of the city or pack that declares it.
    pub(crate) config_dir: PathBuf,
    pub(crate) origin: Origin,
}

impl AgentDecl {
    pub(crate) fn read(
        mut table: Table<'_>,
        name: String,
        config_dir: &Path,
        files: &Files,
    ) -> Result<Self, Diagnostic> {
        // `PACK//PATH` keeps its two slashes until it is known which packs there are.
        let locate = |path: String| match path.split_once("//") {
            Some((pack, rest)) if !pack.is_empty() && !pack.contains('/') => {
                format!("{}//{rest}", config_dir.join(pack).display()).into()
            }
            _ => files.locate_from(config_dir, &path),
        };
        table.text("description")?;
        let checkouts = [("shared", Checkout::Shared), ("worktree", Checkout::Worktree)];
        let wake_modes = [("resume", WakeMode::Resume), ("fresh", WakeMode::Fresh)];
        Ok(Self {
            name,
            binding: None,
            rig: None,
            dir: read_dir(&mut table)?,
            scope: read_scope(&mut table)?,
            fallback: table.flag("fallback")?.unwrap_or(false),
            suspended: table.flag("suspended")?.unwrap_or(false),
            provider: table.text("provider")?,
            start_command: table.text("start_command")?,
            args: table.texts("args")?,
            env: read_env(&mut table)?,
            work_dir: table.text("work_dir")?,
            pre_start: table.texts("pre_start")?.unwrap_or_default(),
            session_setup: table.texts("session_setup")?.unwrap_or_default(),
            nudge: table.text("nudge")?,
            default_sling_formula: read_sling_formula(&mut table),
            cap: Cap::read(&mut table)?,
            min_active_sessions: table.count("min_active_sessions")?.unwrap_or(0),
            scale_check: table.text("scale_check")?,
            work_query: table.text("work_query")?,
            namepool: match table.holds_array("namepool") {
                true => table.texts("namepool")?.map(Namepool::Names),
                false => table.text("namepool")?.map(|path| Namepool::File(path.into())),
            },
            depends_on: table.texts("depends_on")?.unwrap_or_default(),
            attach: table.flag("attach")?.unwrap_or(true),
            wake_mode: table.choice("wake_mode", &wake_modes)?,
            sleep_after_idle: read_idle_sleep(&mut table, "sleep_after_idle")?,
            idle_timeout: match read_idle_sleep(&mut table, "idle_timeout")? {
                Some(IdleSleep::After(period)) => Some(period).filter(|period| !period.is_zero()),
                Some(IdleSleep::Off | IdleSleep::Default) | None => None,
            },
            drain_timeout: table.duration("drain_timeout")?,
            run_limits: read_run_limits(&mut table)?,
            checkout: table.choice("checkout", &checkouts)?.unwrap_or(Checkout::Shared),
            prompt_template: table.text("prompt_template")?.map(locate),
            global_fragments: Vec::new(),
            inject_fragments: table.texts("inject_fragments")?.unwrap_or_default(),
            append_fragments: table.texts("append_fragments")?.unwrap_or_default(),
            fragment_dirs: Vec::new(),
            overlays: table.text("overlay_dir")?.map(locate).into_iter().collect(),
            session_setup_script: table.text("session_setup_script")?.map(locate),
            session_live: table.texts("session_live")?.unwrap_or_default(),
            global_live: Vec::new(),
            option_defaults: read_option_defaults(&mut table)?,
            prompt_mode: table.text("prompt_mode")?,
            prompt_flag: table.text("prompt_flag")?,
            ready_prompt_prefix: table.value("ready_prompt_prefix", "text in quotes")?,
            ready_delay_ms: table.count("ready_delay_ms")?,
            resume_command: table.text("resume_command")?,
            process_names: table.texts("process_names")?,
            emits_permission_warning: table.flag("emits_permission_warning")?,
            config_dir: config_dir.into(),
            origin: table.finish(&unsupported::AGENT),
        })
    }

    pub(crate) fn binding_name(&self) -> Option<&str> {
        self.binding.as_ref().map(|binding| binding.name.as_str())
    }

    /// The last part of its identity.
    pub(crate) fn bound_name(&self) -> String {
        bound(self.binding_name(), &self.name)
    }

    /// The named templates that are appended to its prompt.
    pub(crate) fn fragments(&self) -> Vec<String> {
        [&self.global_fragments[..], &self.inject_fragments, &self.append_fragments].concat()
    }
}

/// A command with the directory that `{{.ConfigDir}}` means in it.
#[derive(Clone)]
pub(crate) struct PackCommand {
    pub(crate) command: String,
    pub(crate) config_dir: PathBuf,
}

/// A `[[named_session]]` table.
#[derive(Clone)]
pub(crate) struct NamedDecl {
    pub(crate) name: String,
    /// An import's binding, until it has been written into the names.
    pub(crate) binding: Option<String>,
    pub(crate) template: String,
    pub(crate) dir: Option<String>,
    pub(crate) scope: Option<PackScope>,
    pub(crate) mode: Mode,
    pub(crate) default_satisfier: bool,
    pub(crate) origin: Origin,
}

impl NamedDecl {
    fn read(mut table: Table<'_>) -> Result<Self, Diagnostic> {
        let (name, template) = (table.text("name")?, table.required_text("template")?);
        check_unqualified(&table, "name", name.as_deref().unwrap_or_default())?;
        check_unqualified(&table, "template", &template)?;
        Ok(Self {
            name: name.unwrap_or_else(|| template.clone()),
            binding: None,
            template,
            dir: read_dir(&mut table)?,
            scope: read_scope(&mut table)?,
            mode: read_mode(&mut table)?.unwrap_or(Mode::OnDemand),
            default_satisfier: table.flag("default_satisfier")?.unwrap_or(false),
            origin: table.finish(&unsupported::NONE),
        })
    }
}

pub(crate) fn read_idle_sleep(
    table: &mut Table<'_>,
    key: &'static str,
) -> Result<Option<IdleSleep>, Diagnostic> {
    table.parsed(key, DURATION_OR_OFF, |text| match text {
        "off" => Ok(IdleSleep::Off),
        period => parse_duration(period).map(IdleSleep::After),
    })
}

/// Names are checked here, while it is still known which of three tables set them.
pub(crate) fn read_env(table: &mut Table<'_>) -> Result<BTreeMap<String, String>, Diagnostic> {
    let form = "a table of texts, such as { PORT = \"8080\" }";
    let env = table.map("env", form)?;
    match env.keys().find(|name| name.is_empty() || name.contains(['=', '\0'])) {
        None => Ok(env),
        Some(name) => Err(table.refuse(
            "env",
            &format!("sets {name:?}, which cannot name an environment variable"),
            "use a name that is not empty and holds no `=`",
        )),
    }
}

pub(crate) fn read_option_defaults(
    table: &mut Table<'_>,
) -> Result<BTreeMap<String, String>, Diagnostic> {
    table.map("option_defaults", "a table of texts, such as { model = \"small\" }")
}

pub(crate) fn read_mode(table: &mut Table<'_>) -> Result<Option<Mode>, Diagnostic> {
    table.choice("mode", &[("on_demand", Mode::OnDemand), ("always", Mode::Always)])
}

pub(crate) fn read_scope(table: &mut Table<'_>) -> Result<Option<PackScope>, Diagnostic> {
    table.choice("scope", &[("city", PackScope::City), ("rig", PackScope::Rig)])
}

pub(crate) fn read_dir(table: &mut Table<'_>) -> Result<Option<String>, Diagnostic> {
    let dir = table.text("dir")?;
    if dir.as_ref().is_some_and(|dir| dir.contains(char::is_control)) {
        return Err(table.refuse("dir", "holds a control character", "remove it"));
    }
    Ok(dir)
}

fn check_unqualified(table: &Table<'_>, key: &str, name: &str) -> Result<(), Diagnostic> {
    if name.contains('/') {
        let fault = format!("is {name:?}, but cannot hold `/`");
        return Err(table.refuse(key, &fault, "give the bare name here, and the rig in `dir`"));
    }
    Ok(())
}

/// Where the sessions of an agent config have their files.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Checkout {
    Shared,
    Worktree,
}

/// An empty one hides the default.
pub(crate) fn read_sling_formula(table: &mut Table<'_>) -> Option<String> {
    let name = table.value("default_sling_formula", "text in quotes");
    or_warn(table, name)
}

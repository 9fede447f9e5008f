//! Changes to what is declared elsewhere: `[[patches.*]]`, rigs' overrides and `[agent_defaults]`.

use std::collections::BTreeMap;

use gc_core::config::Mode;

use super::{
    city::{RigDecl, read_suspended},
    declaration::{AgentDecl, Cap, read_dir, read_mode, read_sling_formula},
    provider::ProviderPatch,
};
use crate::config::text::{
    diagnostic::{Diagnostic, Place},
    files::Files,
    origin::Origin,
    table::Table,
    unsupported,
};

/// A list that a patch may replace or add to: its key, the key that adds, and its field.
type List = (&'static str, &'static str, fn(&mut AgentDecl) -> &mut Vec<String>);

const LISTS: [List; 4] = [
    ("pre_start", "pre_start_append", |agent| &mut agent.pre_start),
    ("session_setup", "session_setup_append", |agent| &mut agent.session_setup),
    ("session_live", "session_live_append", |agent| &mut agent.session_live),
    ("inject_fragments", "inject_fragments_append", |agent| &mut agent.inject_fragments),
];

/// A `[patches]` table.
#[derive(Clone, Default)]
pub(crate) struct Patches {
    pub(crate) agents: Vec<AgentPatch>,
    pub(crate) named_sessions: Vec<NamedPatch>,
    pub(crate) rigs: Vec<RigPatch>,
    pub(crate) providers: Vec<ProviderPatch>,
}

impl Patches {
    /// Only the city's own files may patch rigs and providers.
    pub(crate) fn read(
        mut table: Table<'_>,
        is_citys: bool,
        files: &Files,
    ) -> Result<Self, Diagnostic> {
        let mut patches = Self {
            agents: table.each("agent", |table| AgentPatch::read(table, "name", files))?,
            named_sessions: table.each("named_session", NamedPatch::read)?,
            ..Self::default()
        };
        if is_citys {
            patches.rigs = table.each("rigs", RigPatch::read)?;
            patches.providers = table.each("providers", |table| {
                let dir = table.dir();
                ProviderPatch::read(table, &dir)
            })?;
        }
        table.finish(&unsupported::PACK_PATCHES);
        Ok(patches)
    }
}

/// A `[[patches.agent]]`, `[[rigs.overrides]]` or `[[rigs.patches]]` table.
#[derive(Clone)]
pub(crate) struct AgentPatch {
    /// Its name and `dir` select the agent. Of the rest, only the keys that were written count.
    pub(crate) values: AgentDecl,
    /// Where it names the agent.
    pub(crate) place: Place,
    env_remove: Vec<String>,
    appended: BTreeMap<&'static str, (Vec<String>, Place)>,
}

impl AgentPatch {
    pub(crate) fn read(
        mut table: Table<'_>,
        selector: &'static str,
        files: &Files,
    ) -> Result<Self, Diagnostic> {
        let name = table.required_text(selector)?;
        let place = table.origin().of(selector).clone();
        let env_remove = table.texts("env_remove")?.unwrap_or_default();
        let mut appended = BTreeMap::new();
        for (key, twin, _) in LISTS {
            if let Some(items) = table.texts(twin)? {
                appended.insert(key, (items, table.origin().of(twin).clone()));
            }
        }
        let (pool, dir) = (table.table("pool")?, table.dir());
        let mut values = AgentDecl::read(table, name, &dir, files)?;
        read_pool(pool, &mut values)?;
        values.origin.keys.retain(|key, _| ![selector, "dir"].contains(key));
        for (key, _, list) in LISTS {
            if list(&mut values).is_empty() {
                values.origin.keys.remove(key);
            }
        }
        Ok(Self { values, place, env_remove, appended })
    }

    pub(crate) fn apply(&self, agent: &mut AgentDecl) {
        let new = &self.values;
        macro_rules! replace {
            ($($key:ident)*) => {$(
                if new.origin.has(stringify!($key)) {
                    agent.$key.clone_from(&new.$key);
                }
            )*};
        }
        replace! {
            scope fallback suspended provider start_command args work_dir pre_start session_setup
            nudge min_active_sessions scale_check work_query namepool depends_on attach wake_mode
            checkout default_sling_formula
            sleep_after_idle idle_timeout drain_timeout prompt_template inject_fragments
            append_fragments session_setup_script session_live prompt_mode prompt_flag
            ready_prompt_prefix ready_delay_ms resume_command process_names emits_permission_warning
        }
        macro_rules! replace_limits {
            ($($key:ident)*) => {$(
                if new.origin.has(stringify!($key)) {
                    agent.run_limits.$key = new.run_limits.$key;
                }
            )*};
        }
        replace_limits! { max_attempts max_session_age stuck_after }
        agent.cap = new.cap.or(agent.cap);
        if new.origin.has("overlay_dir") {
            agent.overlays.clone_from(&new.overlays);
        }
        agent.option_defaults.extend(new.option_defaults.clone());
        agent.env.extend(new.env.clone());
        agent.env.retain(|name, _| !self.env_remove.contains(name));
        agent.origin.absorb(&new.origin);
        for (key, _, list) in LISTS {
            if let Some((items, place)) = self.appended.get(key) {
                list(agent).extend_from_slice(items);
                agent.origin.additions.push((key, place.clone()));
            }
        }
    }
}

/// The older spelling of four keys, which yields to the newer one.
fn read_pool(mut pool: Table<'_>, values: &mut AgentDecl) -> Result<(), Diagnostic> {
    if let Some(min) = pool.count("min")?.filter(|_| !values.origin.has("min_active_sessions")) {
        values.min_active_sessions = min;
    }
    values.cap = values.cap.or(Cap::read_key(&mut pool, "max")?);
    values.scale_check = values.scale_check.take().or(pool.text("check")?);
    values.drain_timeout = values.drain_timeout.or(pool.duration("drain_timeout")?);
    let mut written = pool.finish(&unsupported::POOL).keys;
    for (older, newer) in [
        ("min", "min_active_sessions"),
        ("max", "max_active_sessions"),
        ("check", "scale_check"),
        ("drain_timeout", "drain_timeout"),
    ] {
        if let Some(place) = written.remove(older) {
            values.origin.keys.entry(newer).or_insert(place);
        }
    }
    Ok(())
}

/// A `[[patches.named_session]]` table. All but `mode` select the session.
#[derive(Clone)]
pub(crate) struct NamedPatch {
    pub(crate) dir: Option<String>,
    pub(crate) name: Option<String>,
    pub(crate) template: Option<String>,
    pub(crate) mode: Option<Mode>,
    pub(crate) origin: Origin,
}

impl NamedPatch {
    fn read(mut table: Table<'_>) -> Result<Self, Diagnostic> {
        let template = table.text("template")?;
        Ok(Self {
            dir: read_dir(&mut table)?,
            name: match template {
                Some(_) => table.text("name")?,
                None => Some(table.required_text("name")?),
            },
            template,
            mode: read_mode(&mut table)?,
            origin: table.finish(&unsupported::NONE),
        })
    }
}

/// A `[[patches.rigs]]` table, or a `[[rig]]` of `site.toml`.
#[derive(Clone)]
pub(crate) struct RigPatch {
    pub(crate) name: String,
    path: Option<String>,
    prefix: Option<String>,
    default_branch: Option<String>,
    suspended: Option<bool>,
    pub(crate) origin: Origin,
}

impl RigPatch {
    pub(crate) fn read(mut table: Table<'_>) -> Result<Self, Diagnostic> {
        Ok(Self {
            name: table.required_text("name")?,
            path: table.text("path")?,
            prefix: table.text("prefix")?,
            default_branch: table.text("default_branch")?,
            suspended: read_suspended(&mut table)?,
            origin: table.finish(&unsupported::RIG),
        })
    }

    /// False if there is no such rig.
    pub(crate) fn apply(&self, rigs: &mut [RigDecl]) -> bool {
        let Some(rig) = rigs.iter_mut().find(|rig| rig.name == self.name) else { return false };
        if let Some(path) = &self.path {
            rig.path.clone_from(path);
        }
        rig.prefix = self.prefix.clone().or(rig.prefix.take());
        rig.policy.default_branch =
            self.default_branch.clone().or(rig.policy.default_branch.take());
        rig.suspended = self.suspended.unwrap_or(rig.suspended);
        let mut changed = self.origin.clone();
        changed.keys.remove("name");
        rig.origin.absorb(&changed);
        true
    }
}

/// An `[agent_defaults]` table.
#[derive(Clone)]
pub(crate) struct AgentDefaults {
    append_fragments: Vec<String>,
    sling_formula: Option<String>,
    origin: Origin,
}

impl AgentDefaults {
    pub(crate) fn read(top: &mut Table<'_>) -> Result<Self, Diagnostic> {
        // `[agents]` is the table's older name, but `[[agents]]` is a slip for `[[agent]]`.
        let mut table = match top.holds_array("agents") {
            true => top.table("agent_defaults")?,
            false => top.table("agents")?.overlaid(top.table("agent_defaults")?),
        };
        Ok(Self {
            append_fragments: table.texts("append_fragments")?.unwrap_or_default(),
            sling_formula: read_sling_formula(&mut table),
            origin: table.finish(&unsupported::AGENT_DEFAULTS),
        })
    }

    /// The most that they add to an agent.
    pub(crate) fn bytes(&self) -> usize {
        self.append_fragments.iter().map(String::len).sum()
    }

    pub(crate) fn apply(&self, agent: &mut AgentDecl) {
        agent.default_sling_formula =
            agent.default_sling_formula.take().or(self.sling_formula.clone());
        let mut missing = self.append_fragments.clone();
        missing.retain(|name| !agent.append_fragments.contains(name));
        if !missing.is_empty() {
            agent.append_fragments.extend(missing);
            let place = self.origin.of("append_fragments").clone();
            agent.origin.additions.push(("append_fragments", place));
        }
    }
}

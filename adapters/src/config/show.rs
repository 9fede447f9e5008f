//! The resolved city, value by value, with where each was written.

use std::{collections::BTreeMap, fmt, path::Path, time::Duration};

use gc_core::config::{IdleSleep, Money, Template};
use serde::Serialize;
use serde_json::{Value, json};

use super::{
    compose::identity::{agent_identity, identity, rig_at},
    load::{Built, build_offline},
    read::{
        city::{City, RigDecl},
        declaration::{AgentDecl, Cap, NamedDecl},
        provider::ProviderDecl,
    },
    resolve::{Commands, presets::lineage, process::own_keys},
    text::{
        diagnostic::{Diagnostic, Place},
        files::{CITY_FILE, Files},
        origin::Origin,
        table::Remarks,
    },
};

/// The city itself, or one of the things that it declares.
#[derive(Debug, Serialize)]
pub struct Section {
    /// `city`, `rig`, `provider`, `agent`, `named_session`, `budget` or `price`.
    pub kind: &'static str,
    /// Its name or identity.
    pub name: String,
    /// Where it is declared.
    pub from: Written,
    /// What holds for it. Keys that are unset and have no default are left out.
    pub values: Vec<Setting>,
}

/// One value, after patches and inheritance.
#[derive(Debug, Serialize)]
pub struct Setting {
    /// Its key.
    pub key: String,
    /// The value.
    pub value: Value,
    /// What set it, then what added to it. A default has no place.
    pub from: Vec<Written>,
}

/// A line of a file, or a file or directory as a whole.
#[derive(Debug, Serialize)]
pub struct Written {
    /// Absolute, or relative to the city.
    pub file: String,
    /// From 1.
    pub line: Option<usize>,
}

impl Written {
    fn at(place: &Place) -> Self {
        Self { file: text(place.file()), line: place.line() }
    }
}

impl fmt::Display for Written {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.file)?;
        self.line.iter().try_for_each(|line| write!(f, ":{line}"))
    }
}

impl Section {
    fn new(kind: &'static str, name: &str, place: &Place) -> Self {
        Self { kind, name: name.into(), from: Written::at(place), values: Vec::new() }
    }

    fn put<'a>(&mut self, key: &str, value: Value, from: impl IntoIterator<Item = &'a Place>) {
        let mut from: Vec<_> = from.into_iter().collect();
        from.dedup();
        if !from.is_empty() || !(value.is_null() || value == json!([])) {
            let from = from.into_iter().map(Written::at).collect();
            self.values.push(Setting { key: key.into(), value, from });
        }
    }

    /// Values that only `origin` can have set. The last part of each key is its key there.
    fn put_all<const N: usize>(&mut self, origin: &Origin, values: [(&str, Value); N]) {
        for (key, value) in values {
            self.put(key, value, origin.all_of(key.rsplit('.').next().unwrap_or(key)));
        }
    }

    /// Each entry of a map, from the first of `origins` that has it.
    fn put_map(&mut self, key: &'static str, map: &BTreeMap<String, String>, origins: &[&Origin]) {
        for (name, value) in map {
            let member = (key, name.clone());
            let from = origins.iter().find_map(|origin| origin.members.get(&member));
            self.put(&format!("{key}.{name}"), json!(value), from);
        }
    }

    fn put_suspended(&mut self, suspended: bool, origin: &Origin) {
        let from = [origin.all_of("suspended"), origin.all_of("suspended_on_start")].concat();
        self.put("suspended", json!(suspended), from);
    }
}

/// The resolved city in `city_dir`, with the place at which each value was written.
pub fn show(city_dir: &Path) -> Result<Vec<Section>, Diagnostic> {
    let mut files = Files::of_city(city_dir);
    let file = files.city_file()?;
    sections(&build_offline(&file, &mut files, &Remarks::default(), Commands::Required)?)
}

fn sections(built: &Built) -> Result<Vec<Section>, Diagnostic> {
    let Built { config, city, declared } = built;
    let mut whole = of_city(city, config.name());
    if let Some(store) = &city.store {
        whole.put("store.url", json!(store.checked()?), [&store.place]);
    }
    let mut sections = vec![whole];
    sections.extend(city.rigs.iter().map(of_rig));

    let chosen = declared.agents.iter().map(|agent| (&agent.provider, &agent.origin));
    let chosen = chosen.chain([(&city.workspace.provider, &city.workspace.origin)]);
    let chosen = chosen.filter_map(|(name, origin)| Some((name.as_ref()?, origin.of("provider"))));
    let written = declared.providers.iter().map(|(name, decl)| (name, &decl.origin.place));
    let mut providers = BTreeMap::new();
    for (name, place) in BTreeMap::from_iter(chosen.chain(written)) {
        let keys = lineage(name, &declared.providers, place)?.provider;
        let mut section = Section::new("provider", name, place);
        put_provider_keys(&mut section, &keys);
        section.put_map("env", &keys.env, &[&keys.origin]);
        sections.push(section);
        providers.insert(name, keys);
    }

    let agents: BTreeMap<_, _> =
        declared.agents.iter().map(|decl| (agent_identity(city, decl), decl)).collect();
    sections.extend(config.templates().filter_map(|agent| {
        Some(of_agent(city, agents.get(agent.id.as_str())?, agent, &providers))
    }));
    sections.extend(declared.named_sessions.iter().map(|named| of_named(city, named)));
    sections.extend(of_spending(built));
    Ok(sections)
}

fn of_city(city: &City, name: &str) -> Section {
    let (City { workspace, settings, .. }, oversight) = (city, &city.oversight.plain);
    let mut section = Section::new("city", name, &Place::whole(Path::new(CITY_FILE)));
    section.put_all(
        &workspace.origin,
        [
            ("name", json!(name)),
            ("prefix", json!(workspace.prefix)),
            ("provider", json!(workspace.provider)),
            ("start_command", json!(workspace.start_command)),
            ("max_active_sessions", json!(workspace.cap.and_then(Cap::limit))),
            ("global_fragments", json!(workspace.global_fragments)),
        ],
    );
    section.put_suspended(workspace.suspended, &workspace.origin);
    section.put_map("env", &workspace.env, &[&workspace.origin]);
    section.put_all(
        &city.settings_origin,
        [
            ("daemon.patrol_interval", period(settings.patrol_interval)),
            ("daemon.max_restarts", json!(settings.max_restarts)),
            ("daemon.restart_window", period(settings.restart_window)),
            ("daemon.shutdown_timeout", period(settings.shutdown_timeout)),
            ("daemon.auto_reload", json!(settings.auto_reload)),
            ("daemon.drift_drain_timeout", period(oversight.drift_drain_timeout)),
            ("daemon.reminder_gap", period(oversight.reminder_gap)),
            ("daemon.probe_gap", period(oversight.probe_gap)),
            ("session.provider", json!(settings.runtime)),
            ("session.startup_timeout", period(settings.startup_timeout)),
            ("session.setup_timeout", period(settings.setup_timeout)),
        ],
    );
    section.put_all(
        &city.oversight.notify_origin,
        [
            ("notify.command", json!(oversight.notify_command)),
            ("notify.desktop", json!(oversight.notifies_desktop)),
        ],
    );
    if let Some(pods) = settings.pods() {
        section.put_all(
            &city.settings_origin,
            [
                ("session.k8s.namespace", json!(pods.namespace)),
                ("session.k8s.image", json!(pods.image)),
                ("session.k8s.secret", json!(pods.secret)),
                ("session.k8s.cpu_request", json!(pods.requests.get("cpu"))),
                ("session.k8s.mem_request", json!(pods.requests.get("memory"))),
                ("session.k8s.cpu_limit", json!(pods.limits.get("cpu"))),
                ("session.k8s.mem_limit", json!(pods.limits.get("memory"))),
            ],
        );
    }
    section
}

fn of_rig(rig: &RigDecl) -> Section {
    let mut section = Section::new("rig", &rig.name, &rig.origin.place);
    section.put_all(
        &rig.origin,
        [
            ("path", json!(rig.path)),
            ("prefix", json!(rig.prefix)),
            ("default_branch", json!(rig.policy.default_branch)),
            ("worktree_setup", json!(rig.policy.setup)),
            ("check", json!(rig.policy.check)),
            ("check_timeout", period(rig.policy.check_timeout)),
            ("auto_land", json!(rig.policy.auto_land)),
            ("max_active_sessions", json!(rig.cap.and_then(Cap::limit))),
        ],
    );
    section.put_suspended(rig.suspended, &rig.origin);
    section
}

fn put_provider_keys(section: &mut Section, keys: &ProviderDecl) {
    let style = |by_subcommand| if by_subcommand { "subcommand" } else { "flag" };
    section.put_all(
        &keys.origin,
        [
            ("base", json!(keys.base)),
            ("command", json!(keys.command)),
            ("args", json!(keys.args)),
            ("args_append", json!(keys.args_append)),
            ("prompt_mode", json!(keys.prompt_mode)),
            ("prompt_flag", json!(keys.prompt_flag)),
            ("ready_prompt_prefix", json!(keys.ready_prompt_prefix)),
            ("ready_delay_ms", json!(keys.ready_delay_ms)),
            ("process_names", json!(keys.process_names)),
            ("emits_permission_warning", json!(keys.emits_permission_warning)),
            ("session_id_flag", json!(keys.session_id_flag)),
            ("resume_flag", json!(keys.resume_flag)),
            ("resume_style", json!(keys.resume_by_subcommand.map(style))),
            ("resume_command", json!(keys.resume_command)),
        ],
    );
    section.put_map("option_defaults", &keys.option_defaults, &[&keys.origin]);
}

/// Of the keys that it shares with its provider, only the command and `env` are repeated here.
fn of_agent(
    city: &City,
    decl: &AgentDecl,
    agent: &Template,
    providers: &BTreeMap<&String, ProviderDecl>,
) -> Section {
    let (own, workspace, process) = (&decl.origin, &city.workspace.origin, &agent.process);
    let rig = decl.dir.as_deref().and_then(|dir| rig_at(city, dir));
    let mut section = Section::new("agent", agent.id.as_str(), &own.place);

    let inherited = city.workspace.provider.as_ref().filter(|_| decl.start_command.is_none());
    let name = decl.provider.as_ref().or(inherited);
    let provider = name.and_then(|name| providers.get(name)).map(|keys| &keys.origin);
    let chooser = if decl.provider.is_some() { own } else { workspace };
    section.put("provider", json!(name), name.map(|_| chooser.of("provider")));
    let command = match (&decl.start_command, &city.workspace.start_command) {
        (Some(_), _) => own.all_of("start_command"),
        (None, Some(_)) => workspace.all_of("start_command"),
        (None, None) => {
            let origins = [Some(own), provider];
            let place = |key| origins.iter().flatten().find_map(|origin| origin.keys.get(key));
            ["command", "args", "args_append"].into_iter().filter_map(place).collect()
        }
    };
    section.put("command", json!(process.command), command);
    put_provider_keys(&mut section, &own_keys(decl));
    let origins: Vec<_> = [Some(own), provider, Some(workspace)].into_iter().flatten().collect();
    section.put_map("env", &process.env, &origins);

    let fragments =
        [(workspace, "global_fragments"), (own, "inject_fragments"), (own, "append_fragments")];
    let fragments = fragments.into_iter().flat_map(|(origin, key)| origin.all_of(key));
    section.put("fragments", json!(decl.fragments()), fragments);
    let live: Vec<_> = process.session_live.iter().map(|live| &live.command).collect();
    let work_dir = if decl.work_dir.is_some() { "work_dir" } else { "dir" };
    let from = own.keys.get(work_dir).filter(|_| process.work_dir.is_some());
    section.put("work_dir", json!(process.work_dir), from);
    section.put_all(
        own,
        [
            ("prompt_template", json!(process.prompt.file)),
            ("overlay_dir", json!(process.overlays)),
            ("pre_start", json!(process.pre_start)),
            ("session_setup", json!(process.session_setup)),
            ("session_setup_script", json!(process.setup_script)),
            ("session_live", json!(live)),
            ("nudge", json!(agent.nudge)),
            ("suspended", json!(agent.suspended)),
            ("min_active_sessions", json!(agent.min_active_sessions)),
        ],
    );
    let caps = [Some(own), rig.map(|rig| &rig.origin), Some(workspace)].into_iter().flatten();
    let cap = caps.filter_map(|origin| origin.keys.get("max_active_sessions")).take(1);
    section.put("max_active_sessions", json!(agent.max_active_sessions.map_or(-1, i64::from)), cap);
    section.put_all(
        own,
        [
            ("scale_check", json!(agent.scale_check)),
            ("work_query", json!(agent.work_query)),
            ("namepool", json!(agent.namepool)),
            ("depends_on", json!(agent.depends_on)),
            ("attach", json!(decl.attach)),
            ("wake_mode", json!(agent.wake_mode)),
            ("idle_timeout", agent.idle_timeout.map_or(json!("off"), period)),
            ("drain_timeout", period(agent.drain_timeout)),
            ("checkout", json!(if agent.process.has_worktree() { "worktree" } else { "shared" })),
            ("max_attempts", json!(decl.run_limits.max_attempts)),
            ("max_session_age", decl.run_limits.max_session_age.map_or(json!("off"), period)),
            ("stuck_after", decl.run_limits.stuck_after.map_or(json!("off"), period)),
        ],
    );
    let classes = rig.iter().map(|rig| &rig.session_sleep).chain([&city.session_sleep]);
    let mut classes = classes.filter_map(|it| it.place_of_class(decl.attach, agent.wake_mode));
    let from = own.keys.get("sleep_after_idle").or(classes.next());
    let sleep = match agent.sleep_after_idle {
        IdleSleep::Default => Value::Null,
        IdleSleep::Off => json!("off"),
        IdleSleep::After(idle) => period(idle),
    };
    section.put("sleep_after_idle", sleep, from);
    section
}

fn of_named(city: &City, named: &NamedDecl) -> Section {
    let id = |name| identity(city, named.dir.as_deref(), name);
    let mut section = Section::new("named_session", &id(&named.name), &named.origin.place);
    section.put_all(
        &named.origin,
        [
            ("template", json!(id(&named.template))),
            ("mode", json!(named.mode)),
            ("default_satisfier", json!(named.default_satisfier)),
        ],
    );
    section
}

fn of_spending(Built { config, city, .. }: &Built) -> Vec<Section> {
    let dollars = |money: Option<Money>| json!(money.map(Money::dollars));
    let mut sections = Vec::new();
    for (budget, decl) in config.oversight().budgets.iter().zip(&city.oversight.budgets) {
        let mut section = Section::new("budget", &budget.scope.to_string(), &decl.origin.place);
        section.put_all(
            &decl.origin,
            [
                ("period", json!(budget.period.to_string())),
                ("max_usd", dollars(budget.limit.usd)),
                ("max_tokens", json!(budget.limit.tokens)),
            ],
        );
        sections.push(section);
    }
    for ((model, price), origin) in
        config.oversight().prices.iter().zip(&city.oversight.price_origins)
    {
        let mut section = Section::new("price", model, &origin.place);
        section.put_all(
            origin,
            [
                ("input", dollars(price.input)),
                ("output", dollars(price.output)),
                ("cache_read", dollars(price.cache_read)),
                ("cache_write", dollars(price.cache_write)),
            ],
        );
        sections.push(section);
    }
    sections
}

/// A duration as a config file would have it.
fn period(duration: Duration) -> Value {
    let printer = jiff::fmt::friendly::SpanPrinter::new();
    json!(printer.unsigned_duration_to_string(&duration).replace(' ', ""))
}

fn text(path: &Path) -> String {
    path.to_string_lossy().into_owned()
}

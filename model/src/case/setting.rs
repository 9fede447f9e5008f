//! A world's config and starting records, as a case writes them.

use gc_core::{
    bead::{Bead, Origin},
    city::Identity,
    config::{Config, IdleSleep, Mode, Scope, Template, WakeMode},
    names::{base_name, qualifier},
    store::Record,
    work::Work,
};
use toml::{Table, Value};

use super::{table, text, texts};
use crate::ledger::{Ledger, name_of};

pub(super) fn bead_seed(bead: &Bead) -> Table {
    let flag = |is_set: bool| is_set.then_some(true.into());
    table([
        ("id", text(&bead.id)),
        ("template", text(&bead.template)),
        ("origin", (bead.origin == Origin::Ephemeral).then(|| "ephemeral".into())),
        ("identity", name_of(bead).and_then(text)),
        ("generation", bead.generation().map(Value::from)),
        ("state", text(bead.state)),
        ("alias", text(bead.alias.as_ref().map_or("", |alias| alias.as_str()))),
        ("alias_history", texts(&bead.alias_history).filter(|_| !bead.alias_history.is_empty())),
        ("session_name", text(&bead.session_name)),
        ("created", (bead.created_at.0 > 0).then(|| bead.created_at.0.into())),
        ("eligible", (!bead.eligible).then_some(false.into())),
        ("held", flag(bead.held)),
        ("pinned", flag(bead.pinned)),
        ("closing", flag(bead.closing)),
        ("wake", flag(bead.wake_pending)),
        ("failed_resumes", (bead.failed_resumes > 0).then(|| bead.failed_resumes.into())),
    ])
}

pub(super) fn work_seed(work: &Work) -> Table {
    table([
        ("id", text(&work.id)),
        ("status", text(work.status)),
        ("assignee", work.assignee.as_ref().and_then(text)),
        ("routed_to", work.routed_to.as_ref().and_then(text)),
        ("blocked_by", texts(&work.waiting_for).filter(|_| !work.waiting_for.is_empty())),
        ("rig", work.rig.as_ref().and_then(text)),
    ])
}

/// A record as a line of an export.
pub(super) fn export_line(record: &Record) -> String {
    serde_json::json!({"_type": "gc.v1", "record": record}).to_string()
}

/// The starting records that have no table of their own in a case.
pub(super) fn further_seeds(store: &Ledger) -> Vec<Value> {
    let follows_from_beads = |identity: &Identity| {
        let carries_it = |bead: &Bead| {
            name_of(bead) == Some(&identity.id) && bead.generation() == Some(identity.generation)
        };
        identity.retained.is_none() && store.beads().any(carries_it)
    };
    let further = store.memory.records().filter(|record| match record {
        Record::City(_) | Record::Config(_) | Record::Bead(_) | Record::Work(_) => false,
        Record::Identity(identity) => !follows_from_beads(identity),
        _ => true,
    });
    further.map(|record| export_line(record).into()).collect()
}

fn cap(cap: Option<u32>) -> Option<Value> {
    Some(cap.map_or(-1, i64::from).into())
}

fn scoped(id: &str) -> (Option<Value>, Option<Value>) {
    (qualifier(id).and_then(text), text(base_name(id)))
}

/// The lengths of periods are left out: in a run by hand, a timer is due when a step says so.
pub(super) fn city_toml(config: &Config) -> String {
    let rigs = config.rigs().map(|rig| {
        let (name, path) = (text(&rig.name), text(&rig.path));
        table([
            ("name", name),
            ("path", path),
            ("suspended", Some(rig.suspended.into())),
            ("max_active_sessions", cap(rig.max_active_sessions)),
        ])
    });
    let named = config.named_sessions().map(|named| {
        let (dir, name) = scoped(named.id.as_str());
        let mode = if named.mode == Mode::Always { "always" } else { "on_demand" };
        let satisfier = named.default_satisfier.then_some(true.into());
        table([
            ("dir", dir),
            ("name", name),
            ("template", scoped(named.template.as_str()).1),
            ("mode", text(mode)),
            ("default_satisfier", satisfier),
        ])
    });
    let workspace = table([
        ("max_active_sessions", cap(config.cap(&Scope::City))),
        ("suspended", config.suspends(&Scope::City).map(Value::from)),
    ]);
    let city = [
        ("workspace", Value::from(workspace)),
        ("daemon", table([("max_restarts", Some(config.settings().max_restarts.into()))]).into()),
        ("rigs", Vec::from_iter(rigs).into()),
        ("agent", Vec::from_iter(config.templates().map(agent)).into()),
        ("named_session", Vec::from_iter(named).into()),
    ];
    city.into_iter().map(|(key, value)| format!("{key} = {value}\n")).collect()
}

fn agent(template: &Template) -> Table {
    let (dir, name) = scoped(template.id.as_str());
    let live = Vec::from_iter(template.process.session_live.iter().map(|live| &live.command));
    let sleep = match template.sleep_after_idle {
        IdleSleep::Default => None,
        IdleSleep::Off => text("off"),
        IdleSleep::After(_) => text("1m"),
    };
    table([
        ("dir", dir),
        ("name", name),
        ("start_command", text(&template.process.command)),
        ("resume_command", template.process.resume.style.as_ref().and_then(|_| text("resume"))),
        ("session_live", texts(&live).filter(|_| !live.is_empty())),
        ("suspended", template.suspended.then_some(true.into())),
        ("max_active_sessions", cap(template.max_active_sessions)),
        (
            "min_active_sessions",
            (template.min_active_sessions > 0).then(|| template.min_active_sessions.into()),
        ),
        ("scale_check", template.scale_check.as_ref().and_then(text)),
        ("depends_on", texts(&template.depends_on).filter(|_| !template.depends_on.is_empty())),
        ("namepool", texts(&template.namepool).filter(|_| !template.namepool.is_empty())),
        ("wake_mode", (template.wake_mode == WakeMode::Fresh).then(|| "fresh".into())),
        ("sleep_after_idle", sleep),
        ("idle_timeout", template.idle_timeout.and_then(|_| text("1h"))),
    ])
}

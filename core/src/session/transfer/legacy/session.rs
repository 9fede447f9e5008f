//! Turns one of Gas City's session beads into ours. Canonical fields govern; legacy ones fill gaps,
//! and are kept only as [`Divergence`]s where they disagree.

use alloc::{string::String, vec::Vec};

use super::{LegacyBead, translate::canonical_config};
use crate::{
    base::{
        limits::QUARANTINE,
        names::{AgentId, Alias, base_name, qualifier, qualify, runtime_safe},
        time::Timestamp,
    },
    session::{
        config::Config,
        records::{
            bead::{Bead, Origin, State},
            divergence::Divergence,
            health::{Pause, PauseKind},
            transition::Restored,
        },
    },
};

const NAMED: &str = "named";
const MANUAL: &str = "manual";
const EPHEMERAL: &str = "ephemeral";

/// Each legacy marker, and the origin that it implies.
const MARKERS: [(&str, &str); 5] = [
    ("configured_named_session", NAMED),
    ("manual_session", MANUAL),
    ("pool_managed", EPHEMERAL),
    ("pool_slot", EPHEMERAL),
    ("dependency_only", EPHEMERAL),
];
const OLDER_TEMPLATE_FIELDS: [&str; 2] = ["pool_template", "common_name"];

pub(super) fn translate(legacy: &LegacyBead, config: &Config, now: Timestamp) -> Bead {
    let identity =
        legacy.field("configured_named_identity").or(legacy.field("retired_named_identity"));
    let mut divergences = Vec::new();
    let template = template(legacy, config, identity, &mut divergences);
    // Gas City wrote the names of a rig's sessions with the rig in front, or without it.
    let scope = qualifier(template.as_str()).map(String::from);
    let in_scope = |name: &str| match qualifier(name) {
        Some(_) => String::from(name),
        None => qualify(scope.as_deref(), name),
    };
    let is_configured = |name: &str| config.named_session(name).is_some();
    let identity =
        identity.map(|name| match is_configured(name) && !is_configured(&in_scope(name)) {
            true => name.into(),
            false => in_scope(name),
        });
    let (origin, certain) = origin(legacy, &template, identity.as_deref(), &mut divergences);
    let mut bead = Bead::new(legacy.id.as_str().into(), template, origin, legacy.created_at);
    bead.rested_at = now;
    if let Some(name) = legacy.field("session_name") {
        bead.session_name = runtime_safe(name).into();
    }
    bead.alias = legacy.field("alias").map(in_scope).map(Alias::from);
    bead.alias_is_generated = bead.origin == Origin::Ephemeral && bead.alias.is_some();
    let history = legacy.field("alias_history").into_iter().flat_map(|history| history.split(','));
    bead.alias_history = history
        .map(str::trim)
        .filter(|former| !former.is_empty())
        .map(in_scope)
        .map(Alias::from)
        .collect();
    bead.divergences = divergences;
    let mut lifecycle = lifecycle(&mut bead, legacy, now);
    lifecycle.is_eligible &= certain;
    bead.restore(&lifecycle, now);
    bead
}

fn diverges(legacy: &LegacyBead, field: &str) -> Divergence {
    Divergence { field: field.into(), value: legacy.field(field).unwrap_or_default().into() }
}

fn is_set(legacy: &LegacyBead, flag: &str) -> bool {
    legacy.field(flag).is_some_and(|value| value != "false")
}

/// A bead that has no `template` field keeps the name that it does give, and is orphaned unless
/// that is an agent config.
fn template(
    legacy: &LegacyBead,
    config: &Config,
    identity: Option<&str>,
    divergences: &mut Vec<Divergence>,
) -> AgentId {
    let rig = identity.or(legacy.field("alias")).and_then(qualifier);
    let canonical = |token| canonical_config(config, token, rig);
    let older =
        OLDER_TEMPLATE_FIELDS.into_iter().filter_map(|field| Some((field, legacy.field(field)?)));
    let stated = legacy.field("template").or(older.clone().next().map(|(_, token)| token));
    let template = canonical(
        stated
            .or(legacy.labelled("template:"))
            .or(legacy.field("agent_name"))
            .unwrap_or(&legacy.id),
    );
    let differing = older.filter(|(_, token)| base_name(token) != base_name(template.as_str()));
    divergences.extend(differing.map(|(field, _)| diverges(legacy, field)));
    template
}

/// The origin, and whether it is certain. Markers that contradict each other settle nothing.
fn origin(
    legacy: &LegacyBead,
    template: &AgentId,
    identity: Option<&str>,
    divergences: &mut Vec<Divergence>,
) -> (Origin, bool) {
    let markers: Vec<_> = MARKERS.into_iter().filter(|(field, _)| is_set(legacy, field)).collect();
    let stated =
        legacy.field("session_origin").filter(|origin| [NAMED, MANUAL, EPHEMERAL].contains(origin));
    let canonical = stated.or(identity.map(|_| NAMED));
    let slot = legacy
        .field("agent_name")
        .and_then(|name| name.strip_prefix(template.as_str())?.strip_prefix('-'));
    let by_name =
        if slot.is_some_and(|slot| slot.parse::<u32>().is_ok()) { EPHEMERAL } else { MANUAL };
    let kind = canonical.or(markers.first().map(|(_, kind)| *kind)).unwrap_or(by_name);
    let dissent: Vec<_> = markers
        .iter()
        .filter(|(_, implied)| *implied != kind)
        .map(|(field, _)| diverges(legacy, field))
        .collect();
    let certain = canonical.is_some() || dissent.is_empty();
    divergences.extend(dissent);
    let generation = legacy.field("generation").and_then(|text| text.parse().ok()).unwrap_or(0);
    let origin = match kind {
        NAMED => {
            Origin::Named { identity: identity.unwrap_or(template.as_str()).into(), generation }
        }
        EPHEMERAL => Origin::Ephemeral,
        _ => Origin::Manual,
    };
    (origin, certain)
}

/// The state and the marks that `legacy` stands for. Its quarantine goes straight to `bead`.
fn lifecycle(bead: &mut Bead, legacy: &LegacyBead, now: Timestamp) -> Restored {
    let stated =
        if legacy.is_closed() { "closed" } else { legacy.field("state").unwrap_or_default() };
    let pending = |key: &str| legacy.times.get(key).copied().filter(|until| *until > now);
    let known = match stated {
        "awake" | "draining" => Some(State::Active),
        "asleep" if legacy.field("sleep_reason") == Some("drained") => Some(State::Drained),
        "" | "stopped" | "closing" | "creating" | "start-pending" => Some(State::Asleep),
        "quarantined" | "failed-create" => Some(State::Archived),
        other => State::parse(other),
    };
    if known.is_none() {
        bead.divergences.push(diverges(legacy, "state"));
    }
    let quarantine =
        pending("quarantined_until").or((stated == "quarantined").then(|| now.after(QUARANTINE)));
    if let Some(until) = quarantine.filter(|_| known != Some(State::Closed)) {
        // A longer one would be taken for the clock's having gone back.
        let until = until.min(now.after(QUARANTINE));
        bead.health.pause = Some(Pause { kind: PauseKind::Quarantine, until });
    }
    Restored {
        state: known.unwrap_or(State::Asleep),
        is_eligible: legacy
            .field("continuity_eligible")
            .map_or(!["archived", "closed"].contains(&stated), |value| value == "true"),
        is_closing: stated == "closing",
        is_held: stated == "suspended" || pending("held_until").is_some(),
        is_pinned: is_set(legacy, "pin_awake"),
        is_woken: is_set(legacy, "pending_create_claim")
            || ["creating", "start-pending"].contains(&stated),
    }
}

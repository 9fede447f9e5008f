//! Turns one of Gas City's session beads into ours. Canonical fields govern; legacy ones fill gaps,
//! and are kept only as [`Divergence`]s where they disagree.

use alloc::vec::Vec;

use super::{Divergence, LegacyBead, translate::canonical_config};
use crate::{
    bead::{Bead, Origin, Run, State},
    config::Config,
    health::{Pause, PauseKind},
    limits::QUARANTINE,
    names::{AgentId, Alias, base_name, qualifier, runtime_safe},
    time::Timestamp,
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
    let (origin, certain) = origin(legacy, &template, identity, &mut divergences);
    let mut bead = Bead::new(legacy.id.as_str().into(), template, origin, legacy.created_at);
    bead.rested_at = now;
    if let Some(name) = legacy.field("session_name") {
        bead.session_name = runtime_safe(name).into();
    }
    bead.alias = legacy.field("alias").map(Alias::from);
    bead.alias_is_generated = bead.origin == Origin::Ephemeral && bead.alias.is_some();
    let history = legacy.field("alias_history").into_iter().flat_map(|history| history.split(','));
    bead.alias_history =
        history.map(str::trim).filter(|former| !former.is_empty()).map(Alias::from).collect();
    bead.divergences = divergences;
    set_lifecycle(&mut bead, legacy, now);
    bead.eligible &= certain;
    bead
}

fn diverges(legacy: &LegacyBead, field: &str) -> Divergence {
    Divergence { field: field.into(), value: legacy.field(field).unwrap_or_default().into() }
}

fn is_set(legacy: &LegacyBead, flag: &str) -> bool {
    legacy.field(flag).is_some_and(|value| value != "false")
}

/// A bead that names no template keeps what it does say, and is orphaned unless that is a config.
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

fn set_lifecycle(bead: &mut Bead, legacy: &LegacyBead, now: Timestamp) {
    let stated =
        if legacy.is_closed() { "closed" } else { legacy.field("state").unwrap_or_default() };
    let pending = |key: &str| legacy.times.get(key).copied().filter(|until| *until > now);
    bead.state = match stated {
        "awake" | "draining" => State::Active,
        "asleep" if legacy.field("sleep_reason") == Some("drained") => State::Drained,
        "" | "stopped" | "closing" | "creating" | "start-pending" => State::Asleep,
        "quarantined" | "failed-create" => State::Archived,
        other => State::parse(other).unwrap_or_else(|| {
            bead.divergences.push(diverges(legacy, "state"));
            State::Asleep
        }),
    };
    bead.eligible = legacy
        .field("continuity_eligible")
        .map_or(!["", "archived", "closed"].contains(&stated), |value| value == "true");
    if !bead.is_open() {
        return;
    }
    bead.closing = stated == "closing";
    if !bead.closing {
        bead.held = stated == "suspended" || pending("held_until").is_some();
        bead.pinned = is_set(legacy, "pin_awake");
        bead.wake_pending = is_set(legacy, "pending_create_claim")
            || ["creating", "start-pending"].contains(&stated);
    }
    let quarantine =
        pending("quarantined_until").or((stated == "quarantined").then(|| now.after(QUARANTINE)));
    // A longer one would be taken for the clock's having gone back.
    let quarantine = quarantine.map(|until| until.min(now.after(QUARANTINE)));
    bead.health.pause = quarantine.map(|until| Pause { kind: PauseKind::Quarantine, until });
    if bead.held {
        bead.state = State::Suspended;
    } else if bead.state == State::Active {
        // No runtime of ours has this tag, so the first pass finds the run interrupted and resumes it.
        bead.epoch = 1;
        bead.run = Some(Run::new(now, now, None));
    }
}

//! Why a session does or does not run, and why a config has as many sessions as it has. This puts
//! into words the projection that the controller acts on, and decides nothing.

mod session;
mod template;

use alloc::{format, string::String, vec::Vec};

use serde::Serialize;

pub use self::{
    session::SessionWhy,
    template::{Cap, SCALE_CHECK, TemplateWhy},
};
use crate::{
    config::{Scope, Template},
    dependency::holders_if_full,
    error::{Code, Error},
    fleet::{Fleet, Session},
    health::{Health, PauseKind},
    names::AgentId,
    resolve::{Resolved, TEMPLATE_PREFIX},
    spelling::{list, word},
    standing::{Conflicts, Occupant, Projection},
    store::Snapshot,
    time::Timestamp,
};

/// The most sessions or items that one sentence names.
const NAMED: usize = 5;
const DEPENDENCY: &str = "dependency";

/// The answer to `session why`.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(untagged)]
pub enum Why {
    /// About a bead or a reserved name.
    Session(SessionWhy),
    /// About an agent config.
    Template(TemplateWhy),
}

/// One cause, blocker or circumstance.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize)]
pub struct Factor {
    /// Its fixed spelling, such as `always`, `hold` or `cap`.
    pub kind: &'static str,
    /// The particulars.
    pub detail: String,
    /// When it ends by itself.
    pub until: Option<Timestamp>,
    /// The command that ends it, or that tells more.
    pub remedy: Option<String>,
}

impl Factor {
    fn new(kind: &'static str, detail: impl Into<String>) -> Self {
        Self { kind, detail: detail.into(), until: None, remedy: None }
    }

    fn remedied(self, command: impl Into<Option<String>>) -> Self {
        Self { remedy: command.into(), ..self }
    }

    fn of_pause(health: &Health, last_error: Option<&str>) -> Option<Self> {
        let pause = health.pause?;
        let detail = match (pause.kind, health.failures()) {
            (PauseKind::Rest, _) => "the last run ended without finishing anything".into(),
            (_, 1) => "a start failed".into(),
            (_, failures) => format!("{failures} starts in a row failed"),
        };
        let error = last_error.filter(|_| pause.kind != PauseKind::Rest);
        let detail = error.map(|error| format!("{detail}: {error}")).unwrap_or(detail);
        Some(Self { until: Some(pause.until), ..Self::new(pause.kind.as_str(), detail) })
    }
}

/// Explains one bead or reserved name. Nothing is written.
pub fn session(
    snapshot: &dyn Snapshot,
    target: &Resolved,
    now: Timestamp,
) -> Result<SessionWhy, Error> {
    let mut fleet = Fleet::read(snapshot, None, now)?;
    // No pass reads a retired bead. Its standing is the one that a pass would give it.
    if let Resolved::Bead(bead) = target
        && bead.is_open()
        && let Err(place) = fleet.sessions.binary_search_by(|other| other.bead.id.cmp(&bead.id))
    {
        fleet.sessions.insert(place, Session::new(bead.clone(), &fleet.config));
    }
    let view = View::of(&fleet);
    Ok(match target {
        Resolved::Bead(bead) => {
            fleet.position(&bead.id).map_or_else(|| SessionWhy::closed(bead), |at| view.bead(at))
        }
        Resolved::Reserved(identity) => view.name(identity).ok_or_else(|| unknown(identity))?,
    })
}

/// Explains, from one read, every bead that a pass sees and then every reserved name.
pub fn sessions(snapshot: &dyn Snapshot, now: Timestamp) -> Result<Vec<SessionWhy>, Error> {
    let fleet = Fleet::read(snapshot, None, now)?;
    let view = View::of(&fleet);
    let beads = (0..fleet.sessions.len()).map(|position| view.bead(position));
    let reserved = view.projection.names.iter().filter_map(|(identity, occupant)| match occupant {
        Occupant::Reserved(_) => view.name(identity),
        Occupant::Session(_) => None,
    });
    Ok(beads.chain(reserved).collect())
}

/// Explains one agent config. Nothing is written.
pub fn template(
    snapshot: &dyn Snapshot,
    id: &AgentId,
    now: Timestamp,
) -> Result<TemplateWhy, Error> {
    let fleet = Fleet::read(snapshot, None, now)?;
    let template = fleet.config.template(id.as_str());
    template.and_then(|template| View::of(&fleet).template(template)).ok_or_else(|| unknown(id))
}

fn unknown(name: impl core::fmt::Display) -> Error {
    let message = format!("`{name}` is not in the config");
    Error::new(Code::InvalidInput, message, "`gc config check` lists what is")
}

struct View<'a> {
    fleet: &'a Fleet,
    projection: Projection,
    conflicts: Conflicts,
}

impl<'a> View<'a> {
    fn of(fleet: &'a Fleet) -> Self {
        let conflicts = fleet.conflicts();
        Self { fleet, projection: Projection::as_stored(fleet, &conflicts), conflicts }
    }

    /// Each cap over `template` that leaves no room.
    fn full_caps(&self, template: &Template) -> Vec<Factor> {
        let full = |scope: Scope| {
            let (cap, holders) =
                (self.fleet.config.cap(&scope)?, holders_if_full(self.fleet, &scope)?);
            let key = format!("{} has max_active_sessions = {cap}", describe(&scope));
            if holders.is_empty() {
                return Some(Factor::new("cap", key));
            }
            // An ephemeral that is suspended is only replaced by another.
            let beads = holders.iter().map(|holder| &holder.bead);
            let session = beads.clone().rfind(|bead| !bead.is_supply());
            let agent = beads.map(|bead| &bead.template).rfind(|id| **id != template.id);
            let remedy = session
                .map(|bead| format!("gc session suspend {}", word(bead.id.as_str())))
                .or(agent.map(|id| format!("gc agent suspend {} --no-rig", word(id.as_str()))));
            let holders = some_of(holders.iter().map(|holder| holder.bead.handle()));
            Some(Factor::new("cap", format!("{key}, taken by {holders}")).remedied(remedy))
        };
        template.scopes().filter_map(full).collect()
    }

    /// The dependencies of `template` that have no `active` satisfier, and what holds them up.
    fn missing_dependency(&self, template: &Template) -> Option<Factor> {
        let fleet = self.fleet;
        let missing = template.depends_on.iter();
        let missing: Vec<_> =
            missing.filter(|id| self.projection.satisfier(fleet, id).is_none()).collect();
        let first = fleet.config.template(missing.first()?.as_str())?;
        let stuck = self.projection.stuck_dependency(fleet, template);
        let culprit = stuck.as_ref().map_or(first, |stuck| stuck.dependency);
        let (target, hindrance) = match &culprit.satisfier {
            Some(identity) => {
                let why = self.name(identity)?;
                (format!("{identity}"), firmest(why.blockers.into_iter().chain(why.waits)))
            }
            None => {
                let waits = self.template(culprit)?.waits.into_iter();
                // A satisfier is started whatever the check says.
                let binding = waits.filter(|wait| wait.kind != SCALE_CHECK);
                (format!("{TEMPLATE_PREFIX}{}", culprit.id), firmest(binding))
            }
        };
        let because = hindrance.map(|hindrance| {
            let name = culprit.satisfier.as_ref().map_or(culprit.id.as_str(), |id| id.as_str());
            let verb = if stuck.is_some() { "cannot start" } else { "is not up yet" };
            format!("; {name} {verb}: {}", hindrance.detail)
        });
        let detail = format!("it needs {}{}", list(missing), because.unwrap_or_default());
        let remedy = stuck.and_then(|stuck| stuck.remedy);
        let remedy = remedy.unwrap_or_else(|| format!("gc session why {}", word(&target)));
        Some(Factor::new(DEPENDENCY, detail).remedied(remedy))
    }

    /// The configs whose sessions run, or should, and depend on `template`.
    fn dependents(&self, template: &AgentId) -> String {
        let dependents = self.fleet.config.dependents_first().filter(|dependent| {
            dependent.depends_on.contains(template)
                && self.projection.is_wanted(self.fleet, dependent)
        });
        some_of(dependents.map(|dependent| dependent.id.as_str()))
    }
}

/// The first of a dependency's hindrances, preferring its own to that of what it waits for in turn.
fn firmest(hindrances: impl Iterator<Item = Factor>) -> Option<Factor> {
    hindrances.min_by_key(|hindrance| hindrance.kind == DEPENDENCY)
}

fn describe(scope: &Scope) -> String {
    match scope {
        Scope::City => "the city".into(),
        Scope::Rig(rig) => format!("rig {rig}"),
        Scope::Agent(agent) => format!("agent {agent}"),
    }
}

fn some_of<'a>(mut names: impl Iterator<Item = &'a str>) -> String {
    let shown = list(names.by_ref().take(NAMED));
    match names.count() {
        0 => shown,
        more => format!("{shown} and {more} more"),
    }
}

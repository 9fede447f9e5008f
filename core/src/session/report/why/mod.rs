//! Why a session does or does not run, and why an agent config has as many sessions as it has. This
//! puts into words the projection that the controller acts on, and decides nothing.

mod session;
pub(crate) mod stall;
mod template;

use alloc::{format, string::String, vec::Vec};

use serde::Serialize;

pub use self::{
    session::SessionWhy,
    template::{Cap, SCALE_CHECK, TemplateWhy},
};
use crate::{
    base::{
        error::{Code, Error},
        names::{AgentId, NamedId},
        phrase::{list, word},
        time::Timestamp,
    },
    session::{
        config::{Scope, Template},
        records::health::{Health, Pause, PauseKind},
        resolve::{Resolved, TEMPLATE_PREFIX},
        rules::{
            dependency::holders_if_full,
            fleet::{Conflicts, Fleet},
            gate::{Applicant, Blocker, Gate, Obstacle},
            projection::{Occupant, Projection},
        },
        store::Snapshot,
    },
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

    fn of_pause(gate: &Gate<'_>, pause: Pause) -> Self {
        let last_error = match gate.applicant {
            Applicant::Bead(bead) => bead.last_exit.as_ref().map(|exit| &exit.summary),
            Applicant::Pool(pool) => pool.and_then(|pool| pool.last_error.as_ref()),
            Applicant::ReservedName => None,
        };
        let detail = match (pause.kind, gate.health().map_or(0, Health::failures)) {
            (PauseKind::Rest, _) => "the last run ended without finishing anything".into(),
            (_, 1) => "a start failed".into(),
            (_, failures) => format!("{failures} starts in a row failed"),
        };
        let error = last_error.filter(|_| pause.kind != PauseKind::Rest);
        let detail = error.map(|error| format!("{detail}: {error}")).unwrap_or(detail);
        let wake = gate.bead().map(|bead| format!("gc session wake {}", word(bead.id.as_str())));
        Self { until: Some(pause.until), ..Self::new(pause.kind.as_str(), detail) }.remedied(wake)
    }
}

/// Explains one bead or reserved name. Nothing is written.
pub fn session(
    snapshot: &dyn Snapshot,
    target: &Resolved,
    now: Timestamp,
) -> Result<SessionWhy, Error> {
    let mut fleet = Fleet::read(snapshot, None, now)?;
    // No pass reads a retired bead. Its assessment is the one that a pass would give it.
    if let Resolved::Bead(bead) = target
        && bead.is_open()
    {
        fleet = fleet.including([bead.clone()].into());
    }
    let view = View::of(&fleet);
    Ok(match target {
        Resolved::Bead(bead) => fleet
            .sessions
            .find(&bead.id)
            .map_or_else(|| SessionWhy::closed(bead), |at| view.bead(at)),
        Resolved::Reserved(identity) => view.name(identity).ok_or_else(|| unknown(identity))?,
    })
}

/// Explains, from one read, every bead that a pass sees and then every reserved name.
pub fn sessions(snapshot: &dyn Snapshot, now: Timestamp) -> Result<Vec<SessionWhy>, Error> {
    let fleet = Fleet::read(snapshot, None, now)?;
    let view = View::of(&fleet);
    let beads = fleet.sessions.positions().map(|position| view.bead(position));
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

    /// The words for something that closes a gate.
    fn obstacle(&self, gate: &Gate<'_>, identity: Option<&NamedId>, obstacle: &Obstacle) -> Factor {
        match obstacle {
            Obstacle::Blocker(blocker) => self.blocker(gate, identity, *blocker),
            Obstacle::Pause(pause) => Factor::of_pause(gate, *pause),
            Obstacle::Embargo(ground, embargo) => {
                let factor = Factor::new(ground.as_str(), embargo.why.clone());
                Factor { until: embargo.until, ..factor }.remedied(String::from("gc attention"))
            }
            Obstacle::Pace(pace) => {
                let detail =
                    format!("{} runs in a row were short and finished nothing", pace.short_runs);
                let target = gate.bead().map(|bead| bead.id.as_str());
                let target = target.or(identity.map(NamedId::as_str));
                let wake = target.map(|target| format!("gc session wake {}", word(target)));
                Factor { until: pace.wait_until, ..Factor::new("pace", detail) }.remedied(wake)
            }
        }
    }

    fn blocker(&self, gate: &Gate<'_>, identity: Option<&NamedId>, blocker: Blocker) -> Factor {
        let detail = match blocker {
            Blocker::Closing => "it is closing, and never runs again".into(),
            Blocker::Ineligible => "it is history, and never runs again".into(),
            Blocker::ConfigMissing => {
                "its agent or named session is no longer in the config".into()
            }
            Blocker::Conflict => {
                let holders = identity.and_then(|identity| self.conflicts.get(identity));
                let holders = some_of(holders.into_iter().flatten().map(|id| id.as_str()));
                let detail = format!("its name is held by {holders}");
                return Factor::new(blocker.as_str(), detail).remedied(String::from("gc doctor"));
            }
            Blocker::Hold => "an operator suspended the session".into(),
            Blocker::ConfigSuspended => {
                let scope = gate.backing.suspension.as_ref().unwrap_or(&Scope::City);
                format!("{scope} is suspended")
            }
            Blocker::Quarantine => match gate.health().and_then(|health| health.pause) {
                Some(pause) => return Factor::of_pause(gate, pause),
                None => String::new(),
            },
            Blocker::CityStopped => "the city is stopped".into(),
        };
        Factor::new(blocker.as_str(), detail).remedied(gate.remedy(blocker))
    }

    /// Each cap over `template` that leaves no room.
    fn full_caps(&self, template: &Template) -> Vec<Factor> {
        let full = |scope: Scope| {
            let (cap, holders) =
                (self.fleet.config.cap(&scope)?, holders_if_full(self.fleet, &scope)?);
            let key = format!("{scope} has max_active_sessions = {cap}");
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

    /// The agent configs whose sessions run, or should, and depend on `template`.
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

fn some_of<'a>(mut names: impl Iterator<Item = &'a str>) -> String {
    let shown = list(names.by_ref().take(NAMED));
    match names.count() {
        0 => shown,
        more => format!("{shown} and {more} more"),
    }
}

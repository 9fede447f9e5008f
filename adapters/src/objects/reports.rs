//! What `status` and `doctor` say of the whole city.

use std::sync::Arc;

use gc_core::{
    agent::Activity,
    attention::{Kind, Search},
    bead::Bead,
    city::{Agents, CityView},
    client::Presence,
    doctor::{Finding, doctor},
    error::Error,
    status,
    store::Index,
};
use serde::Serialize;
use utoipa::ToSchema;

use super::{
    agents::{Agent, Attention, attention},
    surroundings::attention_list,
};
use crate::{
    city::{CityDir, presence::summary::Controller},
    launch,
    system::clock,
};

/// The city's named sessions, capacity and health.
#[derive(Serialize, ToSchema)]
pub struct Status {
    /// What the store says.
    #[serde(flatten)]
    #[schema(value_type = Object)]
    pub city: status::Status,
    /// Its controller.
    pub controller: Controller,
    /// Why the controller cannot list the runtimes, or tell whether one runs.
    pub runtime_error: Option<String>,
}

/// What only an operator can put right.
#[derive(Serialize, ToSchema)]
pub struct Findings {
    /// One for each fault.
    #[schema(value_type = Vec<Object>)]
    pub findings: Vec<Finding>,
}

/// What the controllers above the session model add to a status.
#[derive(Serialize, ToSchema)]
#[non_exhaustive]
pub struct Overview {
    /// The running sessions of whose agents anything is known.
    pub agents: Vec<Agent>,
    /// What needs a person.
    pub attention: Vec<Attention>,
    /// How many finished items have a branch that has yet to land.
    pub unlanded: usize,
}

impl Overview {
    /// The overview of `city`, whose store is `view`.
    pub fn of(city: &CityDir, view: CityView<'_>, controller: &Controller) -> Result<Self, Error> {
        let presence = if controller.running { Presence::Running } else { Presence::Absent };
        let known = Agents::running(view, presence)?;
        let beads = match known.is_empty() {
            true => Vec::new(),
            false => view.sessions.values::<Bead>(&Index::WorkingSet)?,
        };
        let agent = |bead: &Arc<Bead>| {
            let activity = known.condition(bead).activity.filter(|it| *it != Activity::Unknown)?;
            let (id, template) = (bead.id.clone(), bead.template.clone());
            Some(Agent { id, name: bead.handle().into(), template, activity })
        };
        let attention = attention(attention_list(city, view, controller, Search::Quick)?);
        let unlanded = view.details.details(gc_core::city::DetailIndex::UnlandedBranches)?.len();
        Ok(Self { agents: beads.iter().filter_map(agent).collect(), attention, unlanded })
    }
}

/// The whole city's status.
#[derive(Serialize, ToSchema)]
#[non_exhaustive]
pub struct CityStatus {
    /// That of the session model.
    #[serde(flatten)]
    pub sessions: Status,
    /// That of the rest.
    #[serde(flatten)]
    pub overview: Overview,
}

impl CityStatus {
    /// The status that has these two parts.
    pub fn new(sessions: Status, overview: Overview) -> Self {
        Self { sessions, overview }
    }
}

/// What only an operator can put right, in the whole city.
#[derive(Serialize, ToSchema)]
#[non_exhaustive]
pub struct Diagnosis {
    /// The faults of the session model's records.
    #[serde(flatten)]
    pub sessions: Findings,
    /// Missing programs, and what else needs a person. It is left out if it is empty.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schema(required = false)]
    pub attention: Vec<Attention>,
}

impl Diagnosis {
    /// The diagnosis of `city`, whose store is `view`, with this process's `PATH`.
    pub fn of(city: &CityDir, view: CityView<'_>, controller: &Controller) -> Result<Self, Error> {
        let mut entries = launch::missing_programs(&view.sessions.city_and_config()?.1);
        entries.extend(attention_list(city, view, controller, Search::Full)?);
        let findings = doctor(view.sessions, clock::now())?;
        // A suspension is no fault, and a finding says more than an entry about the same item.
        entries.retain(|entry| match entry.kind {
            Kind::Suspended => false,
            Kind::Stranded => {
                findings.iter().all(|it| it.object.as_str() != entry.subject.as_str())
            }
            _ => true,
        });
        Ok(Self { sessions: Findings { findings }, attention: attention(entries) })
    }
}

//! What the author of a config expects of it. The model's goals excuse a session that a cap or a
//! dependency holds back, because the controller is right to wait. A promise does not.

use gc_core::{
    bead::Bead,
    config::{Mode, NamedSession, Template},
    error::Error,
    names::{NamedId, Token},
    resolve::Resolved,
    store::Snapshot,
    why,
    work::{Work, WorkStatus},
};
use serde::Serialize;

use super::cut::Cut;
use crate::{clock::NOW, ledger::takes_slot, state::State};

/// The kinds of finding.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Kind {
    /// An `always` session stays down.
    AlwaysDown,
    /// An on-demand session is woken or given work, and stays down.
    WakeUnserved,
    /// An agent stays below its `min_active_sessions`.
    FloorUnmet,
    /// An agent has demand, and gets no ephemeral.
    DemandUnserved,
    /// A session runs on, and what it depends on stays down.
    DependencyLost,
    /// `gc` itself breaks one of the model's properties.
    Bug,
}

pub(super) enum Promise<'a> {
    Always(&'a NamedId),
    Wakes(&'a NamedId),
    Floor(&'a Template),
    Serves(&'a Template),
    Dependency(&'a Template),
}

/// The unfinished item, if it has been given to anyone.
fn placed_work(state: &State) -> Option<&Work> {
    let mut items = state.store.work.iter().map(|work| &**work);
    items.find(|work| {
        work.status != WorkStatus::Closed && (work.assignee.is_some() || work.routed_to.is_some())
    })
}

impl<'a> Promise<'a> {
    pub(super) fn all(cut: &'a Cut<'_>) -> Vec<Self> {
        let of_name = |named: &'a NamedSession| match named.mode {
            Mode::Always => Self::Always(&named.id),
            Mode::OnDemand => Self::Wakes(&named.id),
        };
        let mut promises = Vec::from_iter(cut.own_names().map(of_name));
        if let Some(agent) = cut.config.template(&cut.agent) {
            promises.push(Self::Floor(agent));
            promises.extend(cut.is_pool.then_some(Self::Serves(agent)));
            let dependencies = agent.depends_on.iter().filter_map(|id| cut.config.template(id));
            promises.extend(dependencies.map(Self::Dependency));
        }
        promises
    }

    /// Real work ends, so to wait for a slot that other work holds breaks no promise.
    pub(super) fn is_broken(&self, state: &State) -> bool {
        let (store, work) = (&state.store, placed_work(state));
        let is_asked = state.answer > Some(0);
        let is_idle = work.is_none() && !is_asked;
        match *self {
            Self::Always(name) => is_idle && !store.canonical(name).any(takes_slot),
            Self::Wakes(name) => {
                let is_awaited = |bead: &Bead| {
                    (is_idle && bead.wake_pending) || (!is_asked && store.is_busy(bead))
                };
                store.canonical(name).any(|bead| is_awaited(bead) && !takes_slot(bead))
            }
            Self::Floor(agent) => is_idle && store.supplied(&agent.id) < agent.min_active_sessions,
            Self::Serves(agent) => {
                work.is_none_or(|work| work.assignee.is_none())
                    && !is_idle
                    && store.supplied(&agent.id) == 0
            }
            Self::Dependency(needed) => {
                is_idle && store.is_depended_on(&needed.id) && !store.is_satisfied(&needed.id)
            }
        }
    }

    pub(super) fn kind(&self) -> Kind {
        match self {
            Self::Always(_) => Kind::AlwaysDown,
            Self::Wakes(_) => Kind::WakeUnserved,
            Self::Floor(_) => Kind::FloorUnmet,
            Self::Serves(_) => Kind::DemandUnserved,
            Self::Dependency(_) => Kind::DependencyLost,
        }
    }

    pub(super) fn subject(&self) -> Token {
        match self {
            Self::Always(name) | Self::Wakes(name) => name.token(),
            Self::Floor(agent) | Self::Serves(agent) | Self::Dependency(agent) => agent.id.token(),
        }
    }

    pub(super) fn message(&self, cut: &Cut<'_>) -> String {
        let subject = self.subject();
        match self {
            Self::Always(_) => format!("{subject} has mode = \"always\", and never starts"),
            Self::Wakes(_) => format!("{subject} is asked for, and never starts"),
            Self::Floor(_) => {
                format!("{subject} never reaches min_active_sessions = {}", cut.declared_floor())
            }
            Self::Serves(_) => format!("{subject} has demand, and never gets a session for it"),
            Self::Dependency(_) => format!("{} depends on {subject}, which stays down", cut.agent),
        }
    }

    /// What holds its subject back in `city`.
    pub(super) fn reasons(&self, city: &dyn Snapshot) -> Result<Vec<String>, Error> {
        let factors = match *self {
            Self::Always(name)
            | Self::Wakes(name)
            | Self::Dependency(Template { satisfier: Some(name), .. }) => {
                let why = why::session(city, &Resolved::Reserved(name.clone()), NOW)?;
                [why.blockers, why.waits].concat()
            }
            Self::Floor(agent) | Self::Serves(agent) | Self::Dependency(agent) => {
                why::template(city, &agent.id, NOW)?.waits
            }
        };
        // A dependency's check is left out of the world, and could hold back nothing that is promised.
        let binding = factors.into_iter().filter(|factor| factor.kind != why::SCALE_CHECK);
        Ok(binding.map(|factor| factor.detail).collect())
    }
}

//! What `gc top` shows, read from the city in one go.

use std::{collections::BTreeMap, sync::Arc};

use gc_adapters::{clock, command, journal::Follower, objects, store::Line};
use gc_core::{
    agent::Activity,
    bead::State,
    city::Agents,
    client::Presence,
    error::Error,
    limits::MAX_DEMAND,
    names::Token,
    standing::Desired,
    store::{Index, Stored},
    usage::Cost,
    why::{self, SessionWhy},
    work::{Work, WorkStatus},
};

use crate::{
    commands::status::{Trouble, report, troubles},
    context::Context,
};

/// More events or items than any pane has room for.
const PANE_ROWS: u16 = 32;

pub(super) struct Scene {
    pub(super) report: objects::CityStatus,
    pub(super) troubles: Vec<Trouble>,
    /// Those in trouble, then the named ones, then the others from the oldest.
    pub(super) sessions: Vec<Session>,
    /// The oldest items that nobody has begun, and how many there are.
    pub(super) waiting: (Vec<Arc<Work>>, u32),
    pub(super) events: Vec<Line>,
}

/// A bead or a reserved name, with what its agent is known to be doing and to have spent.
pub(super) struct Session {
    pub(super) why: SessionWhy,
    activity: Option<Activity>,
    pub(super) cost: Option<Cost>,
}

impl Scene {
    pub(super) fn read(context: &Context) -> Result<Self, Error> {
        let mut store = context.city.existing_store()?;
        let (report, sessions, agents, waiting) =
            command::view_city(&context.city, store.as_mut(), |view| {
                let snapshot = view.sessions;
                let (now, open) = (clock::now(), Index::Work(WorkStatus::Open));
                let items =
                    snapshot.scan(&open, PANE_ROWS.into())?.into_iter().filter_map(Work::of);
                let waiting = (items.collect(), snapshot.count(&open, MAX_DEMAND)?);
                let sessions = why::sessions(snapshot, now)?;
                let beads = Vec::from_iter(sessions.iter().filter_map(|why| why.bead.clone()));
                let agents = Agents::of(view, &beads, Presence::Running)?;
                Ok((report(context, view)?, sessions, agents, waiting))
            })?;
        let activities =
            BTreeMap::from_iter(report.overview.agents.iter().map(|it| (&it.id, it.activity)));
        let mut sessions = Vec::from_iter(sessions.into_iter().map(|why| {
            let activity = why.bead.as_ref().and_then(|bead| activities.get(&bead.id)).copied();
            let cost = why.bead.as_ref().and_then(|bead| agents.cost(&bead.id)).cloned();
            Session { why, activity, cost }
        }));
        // A pass also reads the bead whose retention ends next.
        sessions.retain(|Session { why, .. }| {
            why.bead.as_ref().is_none_or(|bead| bead.is_in_working_set() || !why.causes.is_empty())
        });
        sessions.sort_by_cached_key(|session| {
            let bead = session.why.bead.as_ref();
            let is_named = bead.is_none_or(|bead| bead.identity().is_some());
            (!session.is_in_trouble(), !is_named, is_named.then(|| session.why.name.clone()))
        });
        let events = match &store {
            Some(store) => {
                Follower::from_last_lines(store, PANE_ROWS.into(), |_| true)?.read_lines(store)?
            }
            None => Vec::new(),
        };
        Ok(Self { troubles: troubles(&report), report, sessions, waiting, events })
    }
}

impl Session {
    /// What commands call it. Aliases pass from one ephemeral to the next, and IDs do not.
    pub(super) fn target(&self) -> Token {
        self.why.bead.as_ref().map_or_else(|| self.why.name.clone(), |bead| bead.id.token())
    }

    /// What stays the same when a reserved name gets its bead.
    pub(super) fn key(&self) -> Token {
        let candidate =
            self.why.bead.as_ref().filter(|it| it.eligible).and_then(|it| it.identity());
        candidate.map_or_else(|| self.target(), |identity| identity.token())
    }

    pub(super) fn base_state(&self) -> Option<State> {
        self.why.bead.as_ref().map(|bead| bead.state)
    }

    pub(super) fn state(&self) -> &'static str {
        self.activity
            .map_or_else(|| self.base_state().map_or("reserved", State::as_str), Activity::as_str)
    }

    pub(super) fn is_in_trouble(&self) -> bool {
        let failing = self.why.bead.as_ref().is_some_and(|bead| bead.health.failures() > 0);
        let is_held_up = matches!(
            self.activity,
            Some(Activity::Asking | Activity::Limited | Activity::Failing | Activity::Stuck)
        );
        failing || is_held_up || self.why.desired == Desired::Blocked
    }

    pub(super) fn mentions(&self, text: &str) -> bool {
        let (target, reason) = (self.target(), self.why.foremost().map_or("", |it| it.kind));
        let words = [self.why.name.as_str(), target.as_str(), self.why.template.as_str()];
        words.into_iter().chain([self.state(), reason]).any(|word| word.contains(text))
    }
}

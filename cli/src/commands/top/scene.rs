//! What `gc top` shows, read from the city in one go.

use gc_adapters::{clock, command, journal::Follower, objects, store::Entry};
use gc_core::{
    bead::State,
    error::Error,
    limits::MAX_DEMAND,
    names::Token,
    standing::Desired,
    status::status,
    store::{Index, Stored},
    why::{self, SessionWhy},
    work::{Work, WorkStatus},
};
use std::sync::Arc;

use crate::{
    commands::status::{Trouble, report, troubles},
    context::Context,
};

/// More events or items than any pane has room for.
const PANE_ROWS: u16 = 32;

pub(super) struct Scene {
    pub(super) report: objects::Status,
    pub(super) troubles: Vec<Trouble>,
    /// Those in trouble, then the named ones, then the others from the oldest.
    pub(super) sessions: Vec<Session>,
    /// The oldest items that nobody has begun, and how many there are.
    pub(super) waiting: (Vec<Arc<Work>>, u32),
    pub(super) events: Vec<Entry>,
}

/// A bead or a reserved name.
pub(super) struct Session(pub(super) SessionWhy);

impl Scene {
    pub(super) fn read(context: &Context) -> Result<Self, Error> {
        let mut store = context.city.existing_store()?;
        let (status, sessions, waiting) =
            command::view(&context.city, store.as_mut(), |snapshot| {
                let (now, open) = (clock::now(), Index::Work(WorkStatus::Open));
                let items =
                    snapshot.scan(&open, PANE_ROWS.into())?.into_iter().filter_map(Work::of);
                let waiting = (items.collect(), snapshot.count(&open, MAX_DEMAND)?);
                Ok((status(snapshot, now)?, why::sessions(snapshot, now)?, waiting))
            })?;
        let mut sessions = Vec::from_iter(sessions.into_iter().map(Session));
        // A pass also reads the bead whose retention ends next.
        sessions.retain(|Session(why)| {
            why.bead.as_ref().is_none_or(|bead| bead.is_in_working_set() || !why.causes.is_empty())
        });
        sessions.sort_by_cached_key(|session| {
            let bead = session.0.bead.as_ref();
            let is_named = bead.is_none_or(|bead| bead.identity().is_some());
            (!session.is_in_trouble(), !is_named, is_named.then(|| session.0.name.clone()))
        });
        let events = match &store {
            Some(store) => Follower::from_last(store, PANE_ROWS.into(), |_| true)?.read(store)?,
            None => Vec::new(),
        };
        let report = report(context, status)?;
        Ok(Self { troubles: troubles(&report), report, sessions, waiting, events })
    }
}

impl Session {
    /// What commands call it. Aliases pass from one ephemeral to the next, and IDs do not.
    pub(super) fn target(&self) -> Token {
        self.0.bead.as_ref().map_or_else(|| self.0.name.clone(), |bead| bead.id.token())
    }

    /// What stays the same when a reserved name gets its bead.
    pub(super) fn key(&self) -> Token {
        let candidate = self.0.bead.as_ref().filter(|it| it.eligible).and_then(|it| it.identity());
        candidate.map_or_else(|| self.target(), |identity| identity.token())
    }

    pub(super) fn base_state(&self) -> Option<State> {
        self.0.bead.as_ref().map(|bead| bead.state)
    }

    pub(super) fn state(&self) -> &'static str {
        self.base_state().map_or("reserved", State::as_str)
    }

    pub(super) fn is_in_trouble(&self) -> bool {
        let failing = self.0.bead.as_ref().is_some_and(|bead| bead.health.failures() > 0);
        failing || self.0.desired == Desired::Blocked
    }

    pub(super) fn mentions(&self, text: &str) -> bool {
        let (target, reason) = (self.target(), self.0.foremost().map_or("", |it| it.kind));
        let words = [self.0.name.as_str(), target.as_str(), self.0.template.as_str()];
        words.into_iter().chain([self.state(), reason]).any(|word| word.contains(text))
    }
}

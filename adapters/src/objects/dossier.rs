//! All that is known of one work item.

use std::sync::Arc;

use gc_core::{
    checkout,
    city::DetailKey,
    config::{Config, Limit},
    error::Error,
    names::BeadId,
    store::Key,
    tracker::{Item, Tracked},
    work,
};
use serde::Serialize;
use utoipa::ToSchema;

use super::{
    costs::{Allowance, Usage},
    events::{Event, line},
    items,
};
use crate::{
    store::{CityStore, Line, Topic},
    system::clock::rfc3339,
};

/// How many of an item's events are shown. `gc events` has the rest.
const HISTORY: usize = 100;

/// A work item, with what has happened to it.
#[derive(Serialize, ToSchema)]
#[non_exhaustive]
pub struct Dossier {
    #[serde(flatten)]
    item: items::Item,
    /// The latest attempts that it has defeated, oldest first.
    attempts: Vec<Attempt>,
    /// Why it is set aside: `attempts` or `budget`.
    pub set_aside: Option<&'static str>,
    /// What has been spent on it; `null` if nothing is known to have been.
    pub usage: Option<Usage>,
    /// What may be spent on it.
    budget: Option<Allowance>,
    /// Its branch, if a session with a worktree has claimed it.
    pub branch: Option<Branch>,
    /// Its latest events, oldest first.
    history: Vec<Event>,
    /// The same record, limit and events, for a caller that words them itself.
    #[serde(skip)]
    pub source: (Arc<Item>, Limit, Vec<Line>),
    /// The same work and card.
    #[serde(skip)]
    pub tracked: Tracked,
}

#[derive(Serialize, ToSchema)]
struct Attempt {
    #[schema(value_type = String)]
    session: BeadId,
    #[schema(format = DateTime)]
    ended_at: String,
    /// `died`, `gave-up`, `stuck` or `rejected`.
    outcome: &'static str,
}

/// The git branch of a work item.
#[derive(Serialize, ToSchema)]
#[non_exhaustive]
pub struct Branch {
    /// Its name.
    pub name: String,
    /// The rig in whose repository it is.
    pub rig: String,
    /// The item's own commits when it was last closed, oldest first.
    pub commits: Vec<String>,
    /// `unfinished`, `rejected`, `unlanded`, `landing`, `waiting`, `landed` or `abandoned`.
    pub landing: &'static str,
    /// The output of a rejection, what it waits for, or the commit in which it has landed.
    pub detail: Option<String>,
}

impl Branch {
    /// The object for `branch`.
    pub fn of(branch: &checkout::Branch) -> Self {
        Self {
            name: branch.name.clone(),
            rig: branch.rig.name.to_string(),
            commits: branch.commits.clone(),
            landing: branch.landing.as_str(),
            detail: branch.landing.detail().map(String::from),
        }
    }
}

impl Dossier {
    /// The dossier of `subject`. Without a store it has only the item itself.
    pub fn of(subject: &work::Work, store: Option<&mut CityStore>) -> Result<Self, Error> {
        let (mut item, mut branch, mut config, mut lines) = (None, None, None, Vec::new());
        let mut card = None;
        if let Some(store) = store {
            (item, branch, config) = store.read_city(|view| -> Result<_, Error> {
                card = view.get(&DetailKey::Card(subject.id.clone()))?;
                let item = view.get::<Item>(&DetailKey::Item(subject.id.clone()))?;
                let branch =
                    view.get::<checkout::Branch>(&DetailKey::Branch(subject.id.clone()))?;
                Ok((item, branch, view.sessions.value::<Config>(&Key::Config)?))
            })??;
            // The journal is indexed by subject, whether that is a session or an item.
            lines = store.latest_lines(Topic::Bead(&subject.id.as_str().into()), HISTORY)?;
        }
        let item = item.unwrap_or_else(|| Item::new(subject.id.clone()).into());
        let oversight = config.map(|config| config.oversight().clone()).unwrap_or_default();
        let limit = item.limit_under(&oversight);
        let attempt = |it: &gc_core::tracker::Attempt| Attempt {
            session: it.bead.clone(),
            ended_at: rfc3339(it.at),
            outcome: it.defeat.as_str(),
        };
        let tracked = Tracked::new(subject.clone().into(), card);
        Ok(Self {
            item: items::item(&tracked),
            tracked,
            attempts: item.attempts.iter().map(attempt).collect(),
            set_aside: item.aside.as_ref().map(|aside| aside.ground.as_str()),
            usage: (!item.spent.is_empty()).then(|| Usage::of(&item.spent.cost(&oversight.prices))),
            budget: (limit != Limit::default()).then(|| Allowance::of(limit)),
            branch: branch.as_deref().map(Branch::of),
            history: lines.iter().map(line).collect(),
            source: (item, limit, lines),
        })
    }
}

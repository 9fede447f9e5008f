//! The ordered sets of work items that a store keeps for the tracker.
//!
//! Which of them an item is in depends on both its work and its card, so a store works that out
//! anew whenever a commit writes either. No commit is guarded on one.

use alloc::{string::String, vec::Vec};
use core::fmt;

use super::{
    Status, Tracked,
    card::{TASK, as_text},
    filter::{EXECUTION_ROUTE, ROUTE},
};
use crate::{
    base::{
        names::{AgentId, RigName, Token, WorkId},
        time::Timestamp,
    },
    session::{config::Fingerprint, records::restraint::Restraint},
};

/// A set of items: the most urgent first, and among those the oldest. Its `Display` is stable. Where
/// it has a flag, that says whether its members are the closed items or the unfinished ones.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Listing {
    /// The items that are demand for this agent config.
    Queue(AgentId),
    /// The ready items of this rig, or of the whole city.
    Ready(Option<RigName>),
    /// The items of this status in this rig, or in the whole city.
    Status(Option<RigName>, Status),
    /// The items that wait for a time, the soonest first.
    Deferred,
    /// The items whose assignee is this exact text.
    Owner(Token, bool),
    /// The items that have this label, metadata or type, by its digest. Text of any length then
    /// fits an index, and the reader tells apart the few that share one.
    Feature(u64, bool),
    /// The items that depend on this one, in any way.
    Dependents(WorkId, bool),
    /// The roots of workflows.
    Workflows(bool),
    /// The steps and attempts under this root.
    Steps(WorkId, bool),
    /// The steps that wait for the controller to run their check, or to land their work.
    Due,
}

impl Listing {
    pub(crate) fn of_label(label: &str, is_closed: bool) -> Self {
        Self::Feature(Fingerprint::of_texts(["label", label]).bits(), is_closed)
    }

    pub(crate) fn of_metadata(key: &str, value: &str, is_closed: bool) -> Self {
        Self::Feature(Fingerprint::of_texts(["metadata", key, value]).bits(), is_closed)
    }

    pub(crate) fn of_kind(kind: &str, is_closed: bool) -> Self {
        Self::Feature(Fingerprint::of_texts(["type", kind]).bits(), is_closed)
    }
}

impl fmt::Display for Listing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let part = |is_closed: &bool| if *is_closed { "closed" } else { "open" };
        let scope = |rig: &Option<RigName>| String::from(rig.as_ref().map_or("", RigName::as_str));
        match self {
            Self::Queue(template) => write!(f, "by-route:{template}"),
            Self::Ready(rig) => write!(f, "by-ready:{}", scope(rig)),
            Self::Status(rig, status) => write!(f, "by-status:{status}:{}", scope(rig)),
            Self::Deferred => f.write_str("by-time:"),
            Self::Owner(owner, it) => write!(f, "by-owner:{}:{owner}", part(it)),
            Self::Feature(digest, it) => write!(f, "by-feature:{}:{digest:016x}", part(it)),
            Self::Workflows(it) => write!(f, "by-workflow:{}:", part(it)),
            Self::Steps(root, it) => write!(f, "by-root:{}:{root}", part(it)),
            Self::Due => f.write_str("by-due:"),
            Self::Dependents(target, it) => write!(f, "by-link:{}:{target}", part(it)),
        }
    }
}

impl Tracked {
    /// Its place in a listing. Times fit into 56 bits for a million years.
    pub fn rank(&self) -> i64 {
        const HALF: i64 = 1 << 55;
        let age = self.work.created_at.0.clamp(-HALF, HALF - 1) + HALF;
        (i64::from(self.card.priority.level()) << 56) + age
    }

    /// Each listing that it belongs to, with its rank there.
    pub fn postings(&self) -> Vec<(Listing, i64)> {
        let (work, card) = (&self.work, &self.card);
        if work.is_under(Restraint::Deleted) {
            return Vec::new();
        }
        let is_closed = !work.is_unfinished();
        let mut listings = Vec::from_iter(work.demand_for().cloned().map(Listing::Queue));
        let rig = work.ambient_rig().map(|rig| Some(RigName::from(rig)));
        for scope in [None].into_iter().chain(rig) {
            listings.push(Listing::Status(scope.clone(), self.status()));
            listings.extend(self.is_ready(Timestamp(i64::MIN)).then_some(Listing::Ready(scope)));
        }
        listings.extend(work.assignee.clone().map(|owner| Listing::Owner(owner, is_closed)));
        listings.extend(card.labels.iter().map(|label| Listing::of_label(label, is_closed)));
        for (key, value) in &card.metadata {
            listings.push(Listing::of_metadata(key, &as_text(value), is_closed));
        }
        for (key, route) in [(ROUTE, &work.routed_to), (EXECUTION_ROUTE, &work.execution_routed_to)]
        {
            listings
                .extend(route.iter().map(|it| Listing::of_metadata(key, it.as_str(), is_closed)));
        }
        if card.kind() != TASK {
            listings.push(Listing::of_kind(card.kind(), is_closed));
        }
        let targets = self.dependencies().map(|(target, _)| target.clone());
        listings.extend(targets.map(|target| Listing::Dependents(target, is_closed)));
        if let Some(part) = &card.part {
            listings.push(match part.is_root() {
                true => Listing::Workflows(is_closed),
                false => Listing::Steps(part.root.clone(), is_closed),
            });
            listings.extend((part.needs_controller() && self.is_due()).then_some(Listing::Due));
        }
        let mut postings = Vec::from_iter(listings.into_iter().map(|it| (it, self.rank())));
        let time = card.defer_until.filter(|_| !is_closed);
        postings.extend(time.map(|time| (Listing::Deferred, time.0)));
        postings
    }
}

//! Which items a list is to have.

use alloc::{string::String, vec::Vec};

use super::{Listing, Priority, Status, Tracked, card::TASK};
use crate::{
    base::{
        names::{RigName, Token, WorkId},
        time::Timestamp,
    },
    session::records::restraint::Restraint,
};

/// The metadata key under which scripts read and write an item's route.
pub const ROUTE: &str = "gc.routed_to";
/// The same, for its execution route.
pub const EXECUTION_ROUTE: &str = "gc.execution_routed_to";

/// The times between two bounds, either of which may be left out.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Span {
    /// It begins after this.
    pub after: Option<Timestamp>,
    /// It ends before this.
    pub before: Option<Timestamp>,
}

impl Span {
    /// The span with these bounds.
    pub fn new(after: Option<Timestamp>, before: Option<Timestamp>) -> Self {
        Self { after, before }
    }

    /// A time that is not known lies only in a span without bounds.
    fn holds(self, time: Option<Timestamp>) -> bool {
        self.after.is_none_or(|after| time.is_some_and(|time| time > after))
            && self.before.is_none_or(|before| time.is_some_and(|time| time < before))
    }
}

/// Conditions, all of which an item must meet. The default has every unfinished item.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Filter {
    /// It has one of these statuses. With none, it is unfinished.
    pub statuses: Vec<Status>,
    /// It is [ready](Tracked::is_ready).
    pub is_ready: bool,
    /// It waits for another item.
    pub is_blocked: bool,
    /// It is this session's, or is stored under this very text.
    pub assignee: Option<Token>,
    /// It has no owner.
    pub is_unassigned: bool,
    /// It concerns the ambient rig, if there is one.
    pub is_of_own_rig: bool,
    /// It has all of these labels.
    pub labels: Vec<String>,
    /// It has one of these, if there are any.
    pub any_labels: Vec<String>,
    /// It has none of these.
    pub excluded_labels: Vec<String>,
    /// It has all of this metadata.
    pub metadata: Vec<(String, String)>,
    /// It has metadata under each of these keys.
    pub metadata_keys: Vec<String>,
    /// It is of this type.
    pub kind: Option<String>,
    /// It is of none of these.
    pub excluded_kinds: Vec<String>,
    /// It has this priority.
    pub priority: Option<Priority>,
    /// It is a child of this item.
    pub parent: Option<WorkId>,
    /// Its title has this in it, in any case.
    pub words: Option<String>,
    /// When it was created.
    pub created: Span,
    /// When it last changed.
    pub updated: Span,
    /// When it was closed.
    pub closed: Span,
    /// The most items that are wanted.
    pub limit: Option<u32>,
}

impl Filter {
    fn allows(&self, status: Status) -> bool {
        if self.statuses.is_empty() {
            status != Status::Closed
        } else {
            self.statuses.contains(&status)
        }
    }

    /// Listings that have every match between them, and as little else as can be. `owners` are the
    /// texts under which the assignee may be stored.
    pub(crate) fn listings(&self, owners: &[Token], rig: Option<&RigName>) -> Vec<Listing> {
        let statuses = Status::ALL.iter().copied().filter(|status| self.allows(*status));
        let mut parts = Vec::from_iter(statuses.clone().map(|status| status == Status::Closed));
        parts.sort_unstable();
        parts.dedup();
        let each = |listing: &dyn Fn(bool) -> Listing| parts.iter().copied().map(listing).collect();
        if !owners.is_empty() {
            let of_part = |part| owners.iter().map(move |it| Listing::Owner(it.clone(), part));
            parts.iter().copied().flat_map(of_part).collect()
        } else if let Some(parent) = &self.parent {
            each(&|part| Listing::Dependents(parent.clone(), part))
        } else if let Some((key, value)) = self.metadata.iter().find(|(key, _)| key != ROUTE) {
            each(&|part| Listing::of_metadata(key, value, part))
        } else if let Some(label) = self.labels.first() {
            each(&|part| Listing::of_label(label, part))
        } else if let Some((route, value)) = self.metadata.first() {
            // Most items share their route with many others.
            each(&|part| Listing::of_metadata(route, value, part))
        } else if !self.any_labels.is_empty() {
            let of_part = |part| self.any_labels.iter().map(move |it| Listing::of_label(it, part));
            parts.iter().copied().flat_map(of_part).collect()
        } else if let Some(kind) = self.kind.as_ref().filter(|kind| *kind != TASK) {
            each(&|part| Listing::of_kind(kind, part))
        } else if self.is_ready {
            [Listing::Ready(rig.cloned()), Listing::Deferred].into()
        } else {
            statuses.map(|status| Listing::Status(rig.cloned(), status)).collect()
        }
    }

    /// Whether `item` meets the conditions, other than those on its owner's name and its rig.
    pub(crate) fn matches(&self, item: &Tracked, now: Timestamp) -> bool {
        let Tracked { work, card } = item;
        let value_of = |key: &str| match key {
            ROUTE => work.routed_to.as_ref().map(|route| route.as_str().into()),
            EXECUTION_ROUTE => work.execution_routed_to.as_ref().map(|it| it.as_str().into()),
            _ => card.text_of(key),
        };
        let has = |label: &String| card.labels.contains(label);
        let is_in_title =
            |words: &String| work.title.to_lowercase().contains(&words.to_lowercase());
        let is_blocked = || {
            work.open_blockers().next().is_some()
                || [Restraint::Parent, Restraint::Failure].iter().any(|it| work.is_under(*it))
        };
        self.allows(item.status())
            && (!self.is_ready || item.is_ready(now))
            && (!self.is_blocked || is_blocked())
            && (!self.is_unassigned || work.assignee.is_none())
            && self.labels.iter().all(has)
            && (self.any_labels.is_empty() || self.any_labels.iter().any(has))
            && !self.excluded_labels.iter().any(has)
            && self.metadata.iter().all(|(key, value)| value_of(key).as_ref() == Some(value))
            && self.metadata_keys.iter().all(|key| value_of(key).is_some())
            && self.kind.as_ref().is_none_or(|kind| kind == card.kind())
            && self.excluded_kinds.iter().all(|kind| kind != card.kind())
            && self.priority.is_none_or(|priority| priority == card.priority)
            && self.parent.as_ref().is_none_or(|parent| card.parent() == Some(parent))
            && self.words.as_ref().is_none_or(is_in_title)
            && self.created.holds(Some(work.created_at))
            && self.updated.holds(Some(item.updated_at()))
            && self.closed.holds(card.closed_at)
    }
}

//! What people and scripts write about a work item.

use alloc::{
    collections::{BTreeMap, BTreeSet},
    string::{String, ToString},
    sync::Arc,
    vec::Vec,
};
use core::fmt;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Part;
use crate::{
    base::{
        limits::MAX_METADATA_DEPTH,
        names::{AgentId, WorkId},
        time::Timestamp,
    },
    session::records::{
        restraint::Restraint,
        work::{Work, WorkStatus},
    },
};

/// The metadata key that says how an item has ended.
pub const OUTCOME: &str = "gc.outcome";
/// Its value for an item that has done what it was for.
pub const PASSED: &str = "pass";
/// Its value for one that has not.
pub const FAILED: &str = "fail";
/// Its value for a step that was not done, because what it needs has failed or its workflow has ended.
pub const SKIPPED: &str = "skipped";
/// Its value for a workflow that has been called off.
pub const CANCELLED: &str = "cancelled";
/// The metadata of an item that names the root of its workflow of version 2.
pub const WORKFLOW_ID: &str = "workflow_id";
/// The same, for version 1.
pub const MOLECULE_ID: &str = "molecule_id";

/// The type of an item that has no other.
pub(super) const TASK: &str = "task";
/// Types that stand for other items, or for a wait.
const NEVER_WORK: [&str; 2] = ["convoy", "gate"];
/// Types that a search for ready work leaves out.
const MACHINERY: [&str; 10] = [
    "agent",
    "event",
    "merge-request",
    "message",
    "molecule",
    "rig",
    "role",
    "session",
    "step",
    "wait",
];
/// Labels that keep an item from pools.
const HOLDS: [&str; 2] = ["hold:mayor", "hold:external"];

/// How urgent an item is, from 0, the most, to 4.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "u8")]
pub struct Priority(u8);

impl Default for Priority {
    fn default() -> Self {
        Self(2)
    }
}

impl TryFrom<u8> for Priority {
    type Error = &'static str;

    fn try_from(level: u8) -> Result<Self, Self::Error> {
        if level <= 4 {
            Ok(Self(level))
        } else {
            Err("a priority is from 0, the most urgent, to 4")
        }
    }
}

impl Priority {
    /// The priority that is written `1` or `P1`.
    pub fn parse(text: &str) -> Result<Self, &'static str> {
        text.trim_start_matches(['P', 'p']).parse().unwrap_or(u8::MAX).try_into()
    }

    /// Its number.
    pub fn level(self) -> u8 {
        self.0
    }
}

impl fmt::Display for Priority {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "P{}", self.0)
    }
}

spelled_enum! {
    /// Where an item stands. To the session model, each of the last four is open or in progress.
    #[non_exhaustive]
    pub enum Status {
        /// Nobody has begun it.
        Open = "open",
        /// Its owner has.
        InProgress = "in_progress",
        /// It is finished.
        Closed = "closed",
        /// Someone has said that it cannot go on.
        Blocked = "blocked",
        /// It is put off, until a time or until it is opened.
        Deferred = "deferred",
        /// It is kept for reference, and is not to be done.
        Pinned = "pinned",
        /// It is attached to its owner, which counts as in progress.
        Hooked = "hooked",
    }
}

spelled_enum! {
    /// How one item depends on another.
    #[non_exhaustive]
    pub enum Link {
        /// It waits for the other.
        Blocks = "blocks",
        /// The other is its parent.
        Parent = "parent-child",
        /// It is a convoy, and the other is a member.
        Tracks = "tracks",
        /// They have to do with each other.
        Related = "related",
        /// It was found during the work on the other.
        DiscoveredFrom = "discovered-from",
    }
}

/// A remark on an item.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Comment {
    /// Who made it.
    pub author: String,
    /// Its words.
    pub text: String,
    /// When.
    pub created_at: Timestamp,
}

impl Comment {
    /// A comment with these fields.
    pub fn new(author: String, text: String, created_at: Timestamp) -> Self {
        Self { author, text, created_at }
    }
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

macro_rules! card {
    ($($(#[$meta:meta])* $vis:vis $field:ident: $type:ty,)+) => {
        /// What is written about one item. An item that has none counts as having a blank one.
        #[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
        #[non_exhaustive]
        pub struct Card {
            /// The item.
            pub id: WorkId,
            $($(#[$meta])* #[serde(default, skip_serializing_if = "is_default")] $vis $field: $type,)+
        }

        impl Card {
            /// A blank card.
            pub fn new(id: WorkId) -> Self {
                Self { id, $($field: Default::default(),)+ }
            }

            /// Takes each field that is not blank on `other`.
            fn take_written(&mut self, other: &Self) {
                $(if !is_default(&other.$field) { self.$field.clone_from(&other.$field); })+
            }
        }
    };
}

card! {
    /// How urgent it is.
    pub priority: Priority,
    /// Its type, unless that is `task`. Read it through [`Self::kind`].
    kind: Option<String>,
    /// Its labels.
    pub labels: BTreeSet<String>,
    /// What scripts keep on it. Its routes are not among these, but on its work.
    pub metadata: BTreeMap<String, Value>,
    /// Notes on its progress.
    pub notes: String,
    /// How it is to be done.
    pub design: String,
    /// How to tell that it is done.
    pub acceptance: String,
    /// What another tracker calls it.
    pub external_ref: String,
    /// Remarks, oldest first.
    pub comments: Vec<Comment>,
    /// Its dependencies, other than its blockers, which are on its work.
    pub links: BTreeMap<WorkId, Link>,
    /// Its status, if its work cannot say that.
    pub mark: Option<Status>,
    /// The time that it waits for. The controller takes this away once that has come.
    pub defer_until: Option<Timestamp>,
    /// Whether it is not meant to be kept.
    pub is_ephemeral: bool,
    /// Whether it is only a pattern for other items.
    pub is_template: bool,
    /// Who created it.
    pub created_by: String,
    /// When it last changed, if it has.
    pub updated_at: Option<Timestamp>,
    /// When it was closed, if that is known.
    pub closed_at: Option<Timestamp>,
    /// The reason that it was closed with.
    pub close_reason: String,
    /// Its place in a workflow.
    pub part: Option<Part>,
    /// Whether it has come from another tracker, so that a second import has nothing to add.
    pub is_imported: bool,
    /// The title that it was created with, if it has another now. An import knows it by that.
    pub(crate) first_title: Option<String>,
    /// The route that counts again if its owner gives it back, in place of the owner's own config.
    pub(crate) origin: Option<AgentId>,
    /// How many dependencies on it have been added. Whoever lists its dependents is guarded on this,
    /// and so misses none.
    pub(crate) arrivals: u32,
}

impl Card {
    /// Puts all that is written on `later` on top of this card.
    pub(crate) fn keep(&mut self, later: &Self) {
        let mut earlier = self.clone();
        self.take_written(later);
        self.labels.append(&mut earlier.labels);
        earlier.metadata.append(&mut self.metadata);
        earlier.links.retain(|_, link| *link != Link::Parent || later.parent().is_none());
        earlier.links.append(&mut self.links);
        earlier.comments.extend(later.comments.iter().cloned());
        (self.metadata, self.links, self.comments) =
            (earlier.metadata, earlier.links, earlier.comments);
    }

    /// Its type.
    pub fn kind(&self) -> &str {
        self.kind.as_deref().unwrap_or(TASK)
    }

    /// Gives it this type.
    pub fn set_kind(&mut self, kind: &str) {
        self.kind = (!kind.is_empty() && kind != TASK).then(|| kind.into());
    }

    /// The metadata under `key`, as a script would compare it.
    pub fn text_of(&self, key: &str) -> Option<String> {
        self.metadata.get(key).map(as_text)
    }

    /// The root of the latest workflow that has been put on it.
    pub fn workflow(&self) -> Option<WorkId> {
        [WORKFLOW_ID, MOLECULE_ID].iter().find_map(|key| self.text_of(key)).map(Into::into)
    }

    /// The item that it is a part of.
    pub fn parent(&self) -> Option<&WorkId> {
        self.linked_by(Link::Parent).next()
    }

    /// The items that it depends on in this way.
    pub fn linked_by(&self, link: Link) -> impl Iterator<Item = &WorkId> {
        self.links.iter().filter(move |(_, own)| **own == link).map(|(target, _)| target)
    }

    /// Whether its outcome is one that does not release what needs it.
    pub fn has_failed(&self) -> bool {
        // Of a step, only a pass is taken on trust.
        self.text_of(OUTCOME).is_some_and(|outcome| match self.part {
            Some(_) => ![PASSED, ""].contains(&&*outcome),
            None => [FAILED, SKIPPED, CANCELLED].contains(&&*outcome),
        })
    }

    /// Whether a search for ready work leaves it out.
    pub fn is_machinery(&self) -> bool {
        MACHINERY.contains(&self.kind())
    }

    /// Whether it only stands for other items.
    pub fn is_never_work(&self) -> bool {
        // The root of a workflow that Gas City has made is known only by its metadata.
        let is_root = || self.metadata.get("gc.kind").is_some_and(|kind| kind == "workflow");
        NEVER_WORK.contains(&self.kind())
            || self.part.as_ref().map_or_else(is_root, Part::is_control)
    }

    /// The restraints that follow from this card alone, on an unfinished item.
    pub(crate) fn restraints(&self, is_owned: bool) -> BTreeSet<Restraint> {
        let is_held = HOLDS.iter().any(|hold| self.labels.contains(*hold));
        let is_parked = match self.mark {
            Some(Status::Pinned) => true,
            Some(Status::Deferred) => self.defer_until.is_none(),
            Some(Status::Hooked) => !is_owned,
            _ => false,
        };
        let is_not_for_pools = is_held || self.kind() == "epic" || self.is_machinery();
        let candidates = [
            (Restraint::Time, self.defer_until.is_some()),
            (Restraint::Blocked, self.mark == Some(Status::Blocked)),
            (Restraint::Parked, is_parked || self.is_template),
            (Restraint::Owner, is_not_for_pools && !is_owned && !self.is_never_work()),
            (Restraint::Members, self.is_never_work()),
        ];
        candidates.into_iter().filter(|(_, applies)| *applies).map(|(it, _)| it).collect()
    }
}

/// The value that `json` spells. What is no JSON, or is nested too deeply to be read back inside a
/// card, is kept as text.
pub fn metadata_value(json: &str) -> Value {
    serde_json::from_str(json).ok().filter(is_shallow).unwrap_or_else(|| json.into())
}

pub(super) fn is_shallow(value: &Value) -> bool {
    fn depth(value: &Value) -> usize {
        match value {
            Value::Array(items) => 1 + items.iter().map(depth).max().unwrap_or(0),
            Value::Object(entries) => 1 + entries.values().map(depth).max().unwrap_or(0),
            _ => 0,
        }
    }
    depth(value) <= MAX_METADATA_DEPTH
}

/// A string is its own text, and any other value is its JSON.
pub(super) fn as_text(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), String::from)
}

/// A work item, with its card.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Tracked {
    /// What the session model has of it.
    pub work: Arc<Work>,
    /// The rest.
    pub card: Arc<Card>,
}

impl Tracked {
    /// `work` with its card, or else with a blank one.
    pub fn new(work: Arc<Work>, card: Option<Arc<Card>>) -> Self {
        let card = card.unwrap_or_else(|| Card::new(work.id.clone()).into());
        Self { work, card }
    }

    /// Where it stands.
    pub fn status(&self) -> Status {
        match (self.work.status, self.card.mark) {
            (WorkStatus::Closed, _) => Status::Closed,
            (_, Some(mark)) => mark,
            (WorkStatus::Open, None) => Status::Open,
            (WorkStatus::InProgress, None) => Status::InProgress,
        }
    }

    /// When it last changed.
    pub fn updated_at(&self) -> Timestamp {
        self.card.updated_at.unwrap_or(self.work.created_at)
    }

    /// All that it depends on, and how.
    pub fn dependencies(&self) -> impl Iterator<Item = (&WorkId, Link)> {
        let blockers = self.work.blocked_by.iter().map(|blocker| (blocker, Link::Blocks));
        blockers.chain(self.card.links.iter().map(|(target, link)| (target, *link)))
    }

    /// Whether a search for ready work finds it. Its time may have come while no controller ran.
    pub fn is_ready(&self, now: Timestamp) -> bool {
        let is_due = self.card.defer_until.is_some_and(|time| time <= now);
        let is_no_bar = |entry: &WorkId| match Restraint::of(entry) {
            Some(Restraint::Owner) => true,
            Some(Restraint::Time) => is_due,
            _ => false,
        };
        self.work.status == WorkStatus::Open
            && !self.card.is_machinery()
            && self.work.waiting_for.iter().all(is_no_bar)
    }

    /// Whether it stands for other items, and nothing is left that it waits for.
    pub(crate) fn is_due(&self) -> bool {
        self.work.is_unfinished() && self.work.waiting_for.iter().eq([&Restraint::Members.entry()])
    }

    /// Whether its children wait because it does.
    pub(crate) fn holds_children(&self) -> bool {
        let is_passed_on = |entry: &WorkId| {
            use Restraint::{Members, Owner, Parked};
            !matches!(Restraint::of(entry), Some(Owner | Members | Parked))
        };
        self.work.is_unfinished()
            && (self.card.mark == Some(Status::Deferred)
                || self.card.is_template
                || self.work.waiting_for.iter().any(is_passed_on))
    }

    /// Whether it was closed without having passed.
    pub fn has_failed(&self) -> bool {
        !self.work.is_unfinished() && self.card.has_failed()
    }
}

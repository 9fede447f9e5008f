//! The records of the controllers above the session model.

use alloc::{sync::Arc, vec::Vec};
use core::fmt;

use serde::{Deserialize, Serialize};

use crate::{
    agent::{AgentRecord, Stage},
    attention::Notices,
    base::{
        names::{AgentId, BeadId, Token, WorkId},
        time::Timestamp,
    },
    checkout::{Branch, Landing, Upkeep, Worktree},
    session::{
        config::Limit,
        records::work::Work,
        store::{Snapshot, Unreadable},
    },
    tracker::{Card, Ground, Item, Listing},
    usage::{Meter, Outage, Slip, Tally},
    workflow::{Phase, Schedule},
};

/// What those controllers keep of the city as a whole.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Overseer {
    /// When the first of them was elected. A run that began earlier is never too old.
    pub since: Option<Timestamp>,
    /// Whether the city's latest stop lets turns end.
    pub drains: bool,
}

/// A type that a [`Detail`] can hold.
pub trait Detailed: Sized + Clone {
    /// The value in `detail`, if it is of this type.
    fn of(detail: Detail) -> Option<Arc<Self>>;
    /// This value as a detail.
    fn detail(self) -> Detail;
}

macro_rules! details {
    ($($kind:ident($type:ident) $value:pat => $key:expr,)+) => {
        /// One stored value of a controller above the session model.
        #[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
        #[serde(rename_all = "snake_case")]
        #[non_exhaustive]
        pub enum Detail {
            $(#[doc = concat!("A [`", stringify!($type), "`].")] $kind(Arc<$type>),)+
        }

        impl Detail {
            /// Where it is stored.
            pub fn key(&self) -> DetailKey {
                match self { $(Self::$kind($value) => $key,)+ }
            }
        }

        $(
            impl Detailed for $type {
                fn of(detail: Detail) -> Option<Arc<Self>> {
                    if let Detail::$kind(value) = detail { Some(value) } else { None }
                }

                fn detail(self) -> Detail {
                    Detail::$kind(Arc::new(self))
                }
            }
        )+
    };
}

details! {
    Agent(AgentRecord) record => DetailKey::Agent(record.bead.clone()),
    Meter(Meter) meter => DetailKey::Meter(meter.bead.clone()),
    Slip(Slip) slip => DetailKey::Slip(slip.bead.clone(), slip.hour),
    Tally(Tally) tally => DetailKey::Tally(tally.template.clone()),
    Outage(Outage) outage => DetailKey::Outage(outage.account.clone()),
    Item(Item) item => DetailKey::Item(item.id.clone()),
    Card(Card) card => DetailKey::Card(card.id.clone()),
    Branch(Branch) branch => DetailKey::Branch(branch.item.clone()),
    Worktree(Worktree) worktree => DetailKey::Worktree(worktree.bead.clone()),
    Schedule(Schedule) schedule => DetailKey::Schedule(schedule.order.clone()),
    Notices(Notices) _ => DetailKey::Notices,
    Overseer(Overseer) _ => DetailKey::Overseer,
}

/// Where a [`Detail`] is stored. Its `Display` is unique, also among the session model's keys.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum DetailKey {
    /// The agent of this session.
    Agent(BeadId),
    /// The meter of this session.
    Meter(BeadId),
    /// What this session spent in the hour that began then.
    Slip(BeadId, Timestamp),
    /// The tally of this agent config.
    Tally(AgentId),
    /// The latest outage of this account.
    Outage(Token),
    /// The record of this work item.
    Item(WorkId),
    /// The card of this work item.
    Card(WorkId),
    /// The branch of this work item.
    Branch(WorkId),
    /// The worktree of this session.
    Worktree(BeadId),
    /// The record of the order of this name.
    Schedule(Token),
    /// What the operator has been told.
    Notices,
    /// What is kept of the city as a whole.
    Overseer,
}

/// A set of details, ordered by the length of the key's name, then by that name, then by the key.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    strum::IntoStaticStr,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "kebab-case")]
#[non_exhaustive]
pub enum DetailIndex {
    /// Every agent.
    Agents,
    /// The agents whose runs are not known to be over.
    RunningAgents,
    /// Every meter.
    Meters,
    /// The meters that may have charges to read.
    OpenMeters,
    /// Every slip.
    Slips,
    /// Every tally.
    Tallies,
    /// Every outage.
    Outages,
    /// Those that are not over.
    OpenOutages,
    /// Every item.
    Items,
    /// The unfinished items that are set aside, or were left with no route.
    ShelvedItems,
    /// The unfinished items on which something has been spent, or that have a budget of their own.
    SpendingItems,
    /// The unfinished items that have a budget of their own, or are set aside for any.
    LimitedItems,
    /// Every card.
    Cards,
    /// Every branch.
    Branches,
    /// The branches of closed items that have yet to land.
    UnlandedBranches,
    /// Those of them whose landing has been asked for.
    PendingBranches,
    /// Every worktree.
    Worktrees,
    /// Those that are not known to be gone.
    PresentWorktrees,
    /// The record of every order.
    Schedules,
    /// Those whose latest run may be unfinished.
    BusySchedules,
}

impl Detail {
    /// The sets that it belongs to.
    pub fn indexes(&self) -> Vec<DetailIndex> {
        use DetailIndex as In;
        let memberships: &[(DetailIndex, bool)] = match self {
            Self::Agent(it) => &[(In::Agents, true), (In::RunningAgents, it.stage != Stage::Ended)],
            Self::Meter(it) => &[(In::Meters, true), (In::OpenMeters, it.is_open())],
            Self::Slip(_) => &[(In::Slips, true)],
            Self::Tally(_) => &[(In::Tallies, true)],
            Self::Outage(it) => &[(In::Outages, true), (In::OpenOutages, it.is_open())],
            Self::Item(it) if it.is_closed => &[(In::Items, true)],
            Self::Item(it) => {
                let is_limited = it.limit != Limit::default()
                    || it.aside.as_ref().is_some_and(|aside| aside.ground == Ground::Budget);
                let is_shelved = it.aside.is_some() || it.unrouted_since.is_some();
                &[
                    (In::Items, true),
                    (In::ShelvedItems, is_shelved || it.setbacks.are_many()),
                    (In::SpendingItems, is_limited || !it.spent.is_empty()),
                    (In::LimitedItems, is_limited),
                ]
            }
            Self::Card(_) => &[(In::Cards, true)],
            Self::Branch(it) => &[
                (In::Branches, true),
                (In::UnlandedBranches, it.landing.is_outstanding()),
                (In::PendingBranches, matches!(it.landing, Landing::Pending(_))),
            ],
            Self::Worktree(it) => {
                &[(In::Worktrees, true), (In::PresentWorktrees, it.upkeep != Upkeep::Removed)]
            }
            Self::Schedule(it) => {
                &[(In::Schedules, true), (In::BusySchedules, it.phase != Phase::Idle)]
            }
            Self::Notices(_) | Self::Overseer(_) => &[],
        };
        memberships.iter().filter(|(_, is_member)| *is_member).map(|(index, _)| *index).collect()
    }
}

impl DetailKey {
    /// What tells this key from others of its kind, apart from a slip's hour.
    pub fn name(&self) -> &str {
        match self {
            Self::Agent(bead) | Self::Meter(bead) | Self::Slip(bead, _) | Self::Worktree(bead) => {
                bead.as_str()
            }
            Self::Tally(template) => template.as_str(),
            Self::Outage(name) | Self::Schedule(name) => name.as_str(),
            Self::Item(item) | Self::Card(item) | Self::Branch(item) => item.as_str(),
            Self::Notices | Self::Overseer => "",
        }
    }
}

impl fmt::Display for DetailKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let kind = match self {
            Self::Slip(bead, hour) => return write!(f, "slip:{bead}:{}", hour.0),
            Self::Agent(_) => "agent",
            Self::Meter(_) => "meter",
            Self::Tally(_) => "tally",
            Self::Outage(_) => "outage",
            Self::Item(_) => "item",
            Self::Card(_) => "card",
            Self::Branch(_) => "branch",
            Self::Worktree(_) => "worktree",
            Self::Schedule(_) => "schedule",
            Self::Notices => "notices",
            Self::Overseer => "overseer",
        };
        write!(f, "{kind}:{}", self.name())
    }
}

impl fmt::Display for DetailIndex {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:", <&str>::from(self))
    }
}

/// The details of a store, as they were at one instant.
pub trait Details {
    /// The detail under `key`.
    fn detail(&self, key: &DetailKey) -> Result<Option<Detail>, Unreadable>;

    /// The members of `index`, in its order.
    fn details(&self, index: DetailIndex) -> Result<Vec<Detail>, Unreadable>;

    /// The first `limit` members of `listing`, or `None` if the store keeps no listings.
    fn listed(&self, _: &Listing, _limit: u32) -> Result<Option<Vec<Arc<Work>>>, Unreadable> {
        Ok(None)
    }

    /// Whether the store can take details. One that an older controller may be serving cannot.
    fn are_writable(&self) -> Result<bool, Unreadable> {
        Ok(true)
    }
}

/// A whole store at one instant.
#[derive(Clone, Copy)]
#[non_exhaustive]
pub struct CityView<'a> {
    /// The records of the session model.
    pub sessions: &'a dyn Snapshot,
    /// The others.
    pub details: &'a dyn Details,
}

impl<'a> CityView<'a> {
    /// The view of these two, which must be of the same instant.
    pub fn new(sessions: &'a dyn Snapshot, details: &'a dyn Details) -> Self {
        Self { sessions, details }
    }

    /// The value under `key`, if there is one of this type.
    pub fn get<T: Detailed>(&self, key: &DetailKey) -> Result<Option<Arc<T>>, Unreadable> {
        Ok(self.details.detail(key)?.and_then(T::of))
    }

    /// The members of `index`.
    pub fn all<T: Detailed>(&self, index: DetailIndex) -> Result<Vec<Arc<T>>, Unreadable> {
        Ok(self.details.details(index)?.into_iter().filter_map(T::of).collect())
    }

    /// The agent of this session.
    pub fn agent(&self, bead: &BeadId) -> Result<Option<Arc<AgentRecord>>, Unreadable> {
        self.get(&DetailKey::Agent(bead.clone()))
    }

    /// Every detail.
    pub fn every_detail(&self) -> Result<Vec<Detail>, Unreadable> {
        use DetailIndex::{
            Agents, Branches, Cards, Items, Meters, Outages, Schedules, Slips, Tallies, Worktrees,
        };
        let mut all = Vec::new();
        for index in
            [Agents, Meters, Slips, Tallies, Outages, Items, Cards, Branches, Worktrees, Schedules]
        {
            all.extend(self.details.details(index)?);
        }
        for key in [DetailKey::Notices, DetailKey::Overseer] {
            all.extend(self.details.detail(&key)?);
        }
        Ok(all)
    }
}

//! The sets that records belong to. A store maintains them without knowing what they mean.

use core::fmt;

use serde::{Deserialize, Serialize};

use super::Record;
use crate::{
    base::names::{AgentId, Alias, BeadId, NamedId, Token, WorkId},
    session::{
        config::Scope,
        records::{
            bead::Bead,
            delivery::{Mail, Nudge, NudgeStatus, Recipient},
            work::{Work, WorkStatus},
        },
    },
};

/// A set of records, ordered by rank, then by the length of the key's name, then by that name.
/// Its `Display` is unique to it, and stable.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Index {
    /// Beads that are not closed.
    OpenBeads,
    /// Beads that are.
    ClosedBeads,
    /// Beads that every pass reads.
    WorkingSet,
    /// Ephemerals that wait out their retention, longest retired first.
    Retired,
    /// Open, eligible beads that carry this identity.
    Candidates(NamedId),
    /// Beads that hold this alias or runtime name.
    Claimants(Token),
    /// Open beads that once had this alias.
    FormerHolders(Alias),
    /// Beads that take a cap slot in this scope.
    Slots(Scope),
    /// Ephemerals that count toward this agent config's demand.
    Supply(AgentId),
    /// Work items of this status, oldest first.
    Work(WorkStatus),
    /// Unfinished work that has an assignee, oldest first.
    Assigned,
    /// Unfinished work whose assignee is this exact text, oldest first.
    OwnedBy(Token),
    /// Actionable work without an owner that is routed to this agent config, oldest first.
    Queue(AgentId),
    /// Work that waits for this item.
    WaitingFor(WorkId),
    /// All mail, oldest first.
    Mail,
    /// Unarchived mail in this mailbox, oldest first.
    Mailbox(Token),
    /// Nudges of this status, oldest first.
    Nudges(NudgeStatus),
    /// Queued and failed nudges for this bead, oldest first.
    Undelivered(BeadId),
    /// Queued nudges for this identity's next bead, oldest first.
    RetainedNudges(NamedId),
    /// All identity records.
    Identities,
    /// All pool records.
    Pools,
    /// All bindings.
    Bindings,
}

impl Record {
    /// Its rank in `index`, if it belongs to that.
    pub(super) fn rank_in(&self, index: &Index) -> Option<i64> {
        let mut found = None;
        self.postings(|posted, rank| {
            if found.is_none() && posted == *index {
                found = Some(rank);
            }
        });
        found
    }

    /// Calls `post` with each index that this record belongs to, and its rank there.
    pub fn postings(&self, mut post: impl FnMut(Index, i64)) {
        match self {
            Self::City(_) | Self::Config(_) | Self::Fulfilled(_) => {}
            Self::Bead(bead) => post_bead(bead, post),
            Self::Work(work) => post_work(work, |index| post(index, work.created_at.0)),
            Self::Mail(mail) => post_mail(mail, |index| post(index, mail.created_at.0)),
            Self::Nudge(nudge) => post_nudge(nudge, |index| post(index, nudge.created_at.0)),
            Self::Identity(_) => post(Index::Identities, 0),
            Self::Pool(_) => post(Index::Pools, 0),
            Self::Binding(_) => post(Index::Bindings, 0),
        }
    }
}

fn post_bead(bead: &Bead, mut post_ranked: impl FnMut(Index, i64)) {
    if bead.is_retired() {
        post_ranked(Index::Retired, bead.rested_at.0);
    }
    let mut post = |index| post_ranked(index, 0);
    if !bead.is_open() {
        return post(Index::ClosedBeads);
    }
    post(Index::OpenBeads);
    if bead.is_in_working_set() {
        post(Index::WorkingSet);
    }
    if let Some(identity) = bead.candidate_for() {
        post(Index::Candidates(identity.clone()));
    }
    bead.claims().for_each(|name| post(Index::Claimants(name)));
    bead.alias_history.iter().for_each(|alias| post(Index::FormerHolders(alias.clone())));
    if bead.run.is_some() {
        bead.scopes().for_each(|scope| post(Index::Slots(scope)));
    }
    if bead.is_supply() {
        post(Index::Supply(bead.template.clone()));
    }
}

impl Bead {
    /// The scopes in which its run takes a slot.
    pub(crate) fn scopes(&self) -> impl Iterator<Item = Scope> + use<> {
        let rig = self.scope().map(|rig| Scope::Rig(rig.into()));
        [Some(Scope::Agent(self.template.clone())), rig, Some(Scope::City)].into_iter().flatten()
    }
}

fn post_work(work: &Work, mut post: impl FnMut(Index)) {
    post(Index::Work(work.status));
    if let Some(assignee) = work.assignee.as_ref().filter(|_| work.is_unfinished()) {
        post(Index::Assigned);
        post(Index::OwnedBy(assignee.clone()));
    }
    if let Some(template) = work.demand_for() {
        post(Index::Queue(template.clone()));
    }
    work.waiting_for.iter().for_each(|blocker| post(Index::WaitingFor(blocker.clone())));
}

fn post_mail(mail: &Mail, mut post: impl FnMut(Index)) {
    post(Index::Mail);
    if !mail.archived {
        post(Index::Mailbox(mail.to.clone()));
    }
}

fn post_nudge(nudge: &Nudge, mut post: impl FnMut(Index)) {
    post(Index::Nudges(nudge.status));
    match (&nudge.to, nudge.status) {
        (Recipient::Bead(bead), NudgeStatus::Queued | NudgeStatus::Failed) => {
            post(Index::Undelivered(bead.clone()))
        }
        (Recipient::Successor(identity), NudgeStatus::Queued) => {
            post(Index::RetainedNudges(identity.clone()))
        }
        (_, NudgeStatus::Delivered | NudgeStatus::Failed) => {}
    }
}

impl fmt::Display for Index {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (kind, name) = match self {
            Self::OpenBeads => ("open", ""),
            Self::ClosedBeads => ("closed", ""),
            Self::WorkingSet => ("working", ""),
            Self::Retired => ("retired", ""),
            Self::Candidates(identity) => ("candidates", identity.as_str()),
            Self::Claimants(name) => ("claimants", name.as_str()),
            Self::FormerHolders(alias) => ("former", alias.as_str()),
            Self::Slots(Scope::City) => ("city-slots", ""),
            Self::Slots(Scope::Rig(rig)) => ("rig-slots", rig.as_str()),
            Self::Slots(Scope::Agent(template)) => ("slots", template.as_str()),
            Self::Supply(template) => ("supply", template.as_str()),
            Self::Work(status) => ("work", status.as_str()),
            Self::Assigned => ("assigned", ""),
            Self::OwnedBy(owner) => ("owner", owner.as_str()),
            Self::Queue(template) => ("queue", template.as_str()),
            Self::WaitingFor(blocker) => ("waiting", blocker.as_str()),
            Self::Mail => ("mail", ""),
            Self::Mailbox(owner) => ("mailbox", owner.as_str()),
            Self::Nudges(status) => ("nudges", status.as_str()),
            Self::Undelivered(recipient) => ("undelivered", recipient.as_str()),
            Self::RetainedNudges(identity) => ("retained", identity.as_str()),
            Self::Identities => ("identities", ""),
            Self::Pools => ("pools", ""),
            Self::Bindings => ("bindings", ""),
        };
        write!(f, "{kind}:{name}")
    }
}

//! Finds work items through the tracker's listings.

use alloc::{collections::BTreeMap, sync::Arc, vec::Vec};

use super::{CityView, DetailKey};
use crate::{
    base::{
        error::{Code, Error},
        names::{AgentId, RigName, Token, WorkId, id_order},
        time::Timestamp,
    },
    session::{
        command::{Decider, Invocation, Precedence},
        records::{
            restraint::Restraint,
            work::{Work, WorkStatus},
        },
        resolve::{Resolved, surface},
        store::{ALL, Index, Key, Unreadable, transaction::Transaction},
    },
    tracker::{EXECUTION_ROUTE, Filter, Listing, ROUTE, Tracked},
};

impl CityView<'_> {
    /// `work`, with its card.
    pub fn tracked(&self, work: Arc<Work>) -> Result<Tracked, Unreadable> {
        let card = self.get(&DetailKey::Card(work.id.clone()))?;
        Ok(Tracked::new(work, card))
    }

    /// The item of this ID, unless there is none or it has been deleted.
    pub fn item(&self, id: &WorkId) -> Result<Option<Tracked>, Unreadable> {
        let work = self.sessions.value::<Work>(&Key::Id(id.token()))?;
        work.filter(|work| !work.is_under(Restraint::Deleted))
            .map(|it| self.tracked(it))
            .transpose()
    }

    /// The first `limit` members of `listing`. A store that keeps no listings is searched.
    pub fn listed(&self, listing: &Listing, limit: u32) -> Result<Vec<Arc<Work>>, Unreadable> {
        if let Some(members) = self.details.listed(listing, limit)? {
            return Ok(members);
        }
        let mut candidates = Vec::new();
        match listing {
            Listing::Queue(template) => {
                candidates = self.sessions.values(&Index::Queue(template.clone()))?;
            }
            Listing::Deferred => {
                candidates = self.sessions.values(&Index::WaitingFor(Restraint::Time.entry()))?;
            }
            Listing::Due => {
                candidates =
                    self.sessions.values(&Index::WaitingFor(Restraint::Members.entry()))?;
            }
            _ => {
                for status in WorkStatus::ALL {
                    candidates.extend(self.sessions.values(&Index::Work(*status))?);
                }
            }
        }
        self.first_of(candidates, listing, limit)
    }

    /// The first `limit` of those `candidates` that belong to `listing`, in its order.
    pub(super) fn first_of(
        &self,
        candidates: Vec<Arc<Work>>,
        listing: &Listing,
        limit: u32,
    ) -> Result<Vec<Arc<Work>>, Unreadable> {
        let mut members = Vec::new();
        for work in candidates {
            let postings = self.tracked(work.clone())?.postings();
            members.extend(postings.iter().find(|it| it.0 == *listing).map(|it| (it.1, work)));
        }
        members.sort_by(|(left_rank, left), (right_rank, right)| {
            left_rank.cmp(right_rank).then_with(|| id_order(left.id.as_str(), right.id.as_str()))
        });
        Ok(members.into_iter().take(limit as usize).map(|(_, work)| work).collect())
    }

    /// The items that depend on `id`, the unfinished ones first.
    pub fn dependents(&self, id: &WorkId) -> Result<Vec<Tracked>, Unreadable> {
        let mut dependents = Vec::new();
        for is_closed in [false, true] {
            for work in self.listed(&Listing::Dependents(id.clone(), is_closed), ALL)? {
                dependents.push(self.tracked(work)?);
            }
        }
        Ok(dependents)
    }
}

impl Precedence for CityView<'_> {
    fn queue(&self, template: &AgentId, limit: u32) -> Result<Vec<Arc<Work>>, Unreadable> {
        self.listed(&Listing::Queue(template.clone()), limit)
    }

    fn sort(&self, items: &mut Vec<Arc<Work>>) -> Result<(), Unreadable> {
        if items.len() > 1 {
            let tracked = items.drain(..).map(|work| self.tracked(work));
            let mut tracked = tracked.collect::<Result<Vec<_>, _>>()?;
            tracked.sort_by_key(Tracked::rank);
            items.extend(tracked.into_iter().map(|item| item.work));
        }
        Ok(())
    }
}

/// The items that `filter` selects, the most urgent first. Its names are read in the rig of
/// `invocation`, whose command is not looked at.
pub fn select(
    view: CityView<'_>,
    filter: &Filter,
    invocation: &Invocation,
    now: Timestamp,
) -> Result<Vec<Tracked>, Error> {
    let mut names =
        Decider::new(Transaction::begin(view.sessions, now)?, invocation.caller.clone())?;
    names.rig = names.ambient_rig(&invocation.rig)?;
    let mut filter = filter.clone();
    for (_, route) in
        filter.metadata.iter_mut().filter(|it| [ROUTE, EXECUTION_ROUTE].contains(&&*it.0))
    {
        // A route that the config no longer has can still be searched for as it is stored.
        if let Ok(template) = names.template(&surface::WORKFLOW_ROUTE, &route.as_str().into()) {
            *route = template.as_str().into();
        }
    }
    let owners = filter.assignee.as_ref().map(|it| spellings(&mut names, it)).transpose()?;
    let owners = owners.unwrap_or_default();
    // What a session owns is its own in any rig, and so are the parts of an item.
    let is_scoped = filter.is_of_own_rig && owners.is_empty() && filter.parent.is_none();
    let rig = names.rig.filter(|_| is_scoped);
    let is_wanted = |item: &Tracked| {
        let own_rig = item.work.ambient_rig();
        rig.as_ref().is_none_or(|rig| own_rig == Some(RigName::as_str(rig)))
            && filter.matches(item, now)
    };
    let limit = filter.limit.unwrap_or(ALL);
    let mut found = BTreeMap::new();
    for listing in filter.listings(&owners, rig.as_ref()) {
        for item in first_matches(view, &listing, limit, now, &is_wanted)? {
            found.insert((item.rank(), item.work.id.clone()), item);
        }
    }
    Ok(found.into_values().take(limit as usize).collect())
}

/// Reads more and more of `listing`, until that has `limit` matches or has ended.
fn first_matches(
    view: CityView<'_>,
    listing: &Listing,
    limit: u32,
    now: Timestamp,
    is_wanted: &dyn Fn(&Tracked) -> bool,
) -> Result<Vec<Tracked>, Unreadable> {
    // That one is in the order of time, so all of it that is due must be read, and no more.
    let is_by_time = *listing == Listing::Deferred;
    let (mut matches, mut seen, mut length) = (Vec::new(), 0, if is_by_time { 1 } else { limit });
    loop {
        let members = view.listed(listing, length)?;
        let has_ended = members.len() < length as usize || length == ALL;
        for work in members.into_iter().skip(seen) {
            let item = view.tracked(work)?;
            if is_by_time && item.card.defer_until > Some(now) {
                return Ok(matches);
            }
            matches.extend(is_wanted(&item).then_some(item));
            if !is_by_time && matches.len() >= limit as usize {
                return Ok(matches);
            }
        }
        if has_ended {
            return Ok(matches);
        }
        (seen, length) = (length as usize, length.saturating_mul(8).max(1));
    }
}

/// The texts under which the work of `token` may be stored. A name that no session has is no error,
/// since scripts try each name that a session may have had.
fn spellings(names: &mut Decider<'_>, token: &Token) -> Result<Vec<Token>, Error> {
    let mut spellings = Vec::from([token.clone()]);
    match names.session(&surface::OWNER_FILTER, token).map(Resolved::from) {
        Ok(Resolved::Bead(bead)) => spellings.extend([bead.id.token(), bead.handle().into()]),
        Ok(Resolved::Reserved(identity)) => spellings.push(identity.token()),
        Err(error) if error.code == Code::StoreFailed => return Err(error),
        Err(_) => {}
    }
    spellings.sort();
    spellings.dedup();
    Ok(spellings)
}

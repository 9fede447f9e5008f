//! Who owns a work item, when its `assignee` may be a legacy token.

use alloc::{collections::BTreeSet, sync::Arc, vec::Vec};

use super::{Name, Occupancy, Owner, Resolved, SessionTarget, surface::STORED_OWNER};
use crate::{
    base::{
        error::{Code, Error},
        names::{Alias, NamedId, Token, base_name},
    },
    session::{
        records::{
            bead::Bead,
            journal::{Event, Reason},
            work::Work,
        },
        store::{Index, transaction::Transaction},
    },
};

/// The unfinished work of one bead.
#[derive(Default)]
pub(crate) struct Owned {
    /// Items whose assignee denotes the bead exactly.
    pub(crate) certain: Vec<Arc<Work>>,
    /// Items whose assignee may denote it.
    pub(crate) possible: Vec<Arc<Work>>,
}

impl Owned {
    pub(crate) fn all(mut self) -> Vec<Arc<Work>> {
        self.certain.append(&mut self.possible);
        self.certain
    }
}

impl Transaction<'_> {
    /// Who `work`'s assignee denotes, or `None` if it has no assignee. The inner error says why the
    /// assignee cannot be resolved, and the outer one that the store failed.
    pub(crate) fn owner_of(&mut self, work: &Work) -> Result<Option<Result<Owner, Error>>, Error> {
        let Some(assignee) = &work.assignee else { return Ok(None) };
        match self.read_owner(&STORED_OWNER, assignee.as_str(), work.owners_rig()) {
            Err(error) if error.code == Code::StoreFailed => Err(error),
            owner => Ok(Some(owner)),
        }
    }

    /// The bead that `work`'s assignee denotes exactly.
    pub(crate) fn exact_owner(&mut self, work: &Work) -> Result<Option<Arc<Bead>>, Error> {
        Ok(match self.owner_of(work)? {
            Some(Ok(Owner::Current(target))) => match target.into() {
                Resolved::Bead(bead) => Some(bead),
                Resolved::Reserved(_) => None,
            },
            Some(Ok(Owner::Historical(_)) | Err(_)) | None => None,
        })
    }

    /// The unfinished work that `bead` owns or may own. It scans every name that the bead has or
    /// had, so the commit is refused if work is assigned under any of them meanwhile.
    pub(crate) fn work_of(&mut self, bead: &Bead) -> Result<Owned, Error> {
        let aliases = bead.alias.iter().chain(&bead.alias_history).map(Alias::token);
        let names = aliases
            .chain(bead.identity().filter(|_| bead.eligible).map(NamedId::token))
            .chain(bead.claims());
        let spellings: BTreeSet<Token> =
            names.flat_map(|name| [base_name(name.as_str()).into(), name]).collect();
        let mut owned =
            Owned { certain: self.scan(Index::OwnedBy(bead.id.token()))?, possible: Vec::new() };
        for spelling in
            spellings.into_iter().filter(|spelling| spelling.as_str() != bead.id.as_str())
        {
            for work in self.scan::<Work>(Index::OwnedBy(spelling))? {
                match self.owner_of(&work)? {
                    Some(Ok(Owner::Current(target))) => {
                        if matches!(target.into(), Resolved::Bead(owner) if owner.id == bead.id) {
                            owned.certain.push(work);
                        }
                    }
                    Some(Ok(Owner::Historical(owner))) if owner.id != bead.id => {}
                    Some(Ok(Owner::Historical(_)) | Err(_)) | None => owned.possible.push(work),
                }
            }
        }
        Ok(owned)
    }

    /// Rewrites a legacy owner that matches exactly to a bead ID, minting a reserved name's bead if need be.
    pub(crate) fn normalize_owner(&mut self, work: &Arc<Work>) -> Result<Arc<Work>, Error> {
        let owner = match self.owner_of(work)? {
            Some(Ok(Owner::Current(SessionTarget::Bead(bead)))) => bead,
            Some(Ok(Owner::Current(SessionTarget::Name(Name { named, occupancy })))) => {
                match occupancy {
                    Occupancy::Canonical(bead) => bead,
                    Occupancy::Vacant if work.is_unfinished() => self.materialize(&named)?,
                    Occupancy::Vacant | Occupancy::Vacating => return Ok(work.clone()),
                }
            }
            Some(Ok(Owner::Historical(_)) | Err(_)) | None => return Ok(work.clone()),
        };
        if owner.is_receptive() { self.rewrite_owner(work, &owner) } else { Ok(work.clone()) }
    }

    pub(crate) fn rewrite_owner(
        &mut self,
        work: &Arc<Work>,
        owner: &Bead,
    ) -> Result<Arc<Work>, Error> {
        let assignee = Some(owner.id.token());
        if work.assignee == assignee {
            return Ok(work.clone());
        }
        self.note(Event::new(work.id.token(), Reason::OwnerNormalized(owner.id.clone())));
        self.put(Work { assignee, ..Work::clone(work) })
    }
}

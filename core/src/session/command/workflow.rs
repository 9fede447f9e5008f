//! Sets an item's owner and routes in one commit. The owner is resolved among sessions, and the
//! routes among agent configs.

use alloc::sync::Arc;

use super::{Decided, Decider, Outcome, invalid};
use crate::{
    base::{error::Error, names::Token},
    session::{
        records::{
            journal::{Event, Reason},
            work::Work,
        },
        resolve::surface::{self, Registration},
    },
};

/// Where a work item goes. A field that is `None` stays as it is, and `Some(None)` is cleared.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Placement {
    /// The session that owns it.
    pub assignee: Option<Option<Token>>,
    /// The agent config that it is generic demand for.
    pub routed_to: Option<Option<Token>>,
    /// The agent config that will execute it.
    pub execution_routed_to: Option<Option<Token>>,
}

impl Placement {
    pub(super) fn surfaces(&self) -> impl Iterator<Item = Registration> {
        [
            (&self.assignee, surface::WORKFLOW_ASSIGNEE.registration),
            (&self.routed_to, surface::WORKFLOW_ROUTE.registration),
            (&self.execution_routed_to, surface::WORKFLOW_EXECUTION_ROUTE.registration),
        ]
        .into_iter()
        .filter_map(|(field, surface)| matches!(field, Some(Some(_))).then_some(surface))
    }
}

impl Decider<'_> {
    /// Applies `placement` to the work that `item` gives. `item` is called after the owner has been
    /// materialized, so a new owner gets an earlier ID than a new item.
    pub(super) fn place(
        &mut self,
        placement: &Placement,
        item: impl FnOnce(&mut Self) -> Result<Work, Error>,
    ) -> Decided {
        let Placement { assignee, routed_to, execution_routed_to } = placement;
        let owner = match (assignee, routed_to) {
            (Some(Some(_)), Some(Some(_))) => {
                let message = "work that is given to a session carries no route";
                return Err(invalid(message, "give an assignee or a route, not both").into());
            }
            (Some(Some(token)), _) => {
                let target = self.session(&surface::WORKFLOW_ASSIGNEE, token)?;
                Some(self.reach_bead(target)?)
            }
            (Some(None) | None, _) => None,
        };
        let mut work = item(self)?;
        let id = work.id.token();
        match (owner, assignee) {
            (Some(owner), _) => {
                self.hand_over(&mut work, &owner)?;
                self.txn.note(Event::new(id.clone(), Reason::Assigned(owner.id.token())));
            }
            (None, Some(_)) if work.assignee.is_some() => {
                self.release(&mut work)?;
                self.txn.note(Event::new(id.clone(), Reason::Requeued));
            }
            (None, _) => work = Arc::unwrap_or_clone(self.txn.normalize_owner(&Arc::new(work))?),
        }
        for (asked, surface, route) in [
            (routed_to, &surface::WORKFLOW_ROUTE, &mut work.routed_to),
            (
                execution_routed_to,
                &surface::WORKFLOW_EXECUTION_ROUTE,
                &mut work.execution_routed_to,
            ),
        ] {
            let Some(asked) = asked else { continue };
            let template = asked.as_ref().map(|token| self.template(surface, token)).transpose()?;
            if *route != template {
                let reason = template.clone().map_or(Reason::Unrouted, Reason::Routed);
                self.txn.note(Event::new(id.clone(), reason));
                *route = template;
            }
        }
        Ok(Outcome::Work(self.store_and_announce(work)?))
    }
}

//! Which events of the journal concern a session or an agent config.

use super::{Decided, Decider, Outcome};
use crate::{
    base::names::{AgentId, BeadId, NamedId, Token},
    session::{
        records::journal::{Event, Reason},
        resolve::{Occupancy, SessionTarget, surface},
    },
};

/// A selection of events. Every part that is set must match.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct EventFilter {
    /// One bead, with the work, mail and nudges that it was given.
    pub bead: Option<BeadId>,
    /// The configured name that was asked for. It widens `bead` to the name's earlier beads.
    pub identity: Option<NamedId>,
    /// One agent config, with its sessions and the work that was routed to it.
    pub template: Option<AgentId>,
}

impl EventFilter {
    /// Whether `event` is selected.
    pub fn matches(&self, event: &Event) -> bool {
        let of_template = |template: &AgentId| {
            event.template.as_ref() == Some(template)
                || matches!(&event.reason, Reason::Routed(to) if to == template)
        };
        let session =
            [self.bead.as_ref().map(BeadId::as_str), self.identity.as_ref().map(NamedId::as_str)];
        self.template.as_ref().is_none_or(of_template)
            && (session == [None, None] || session.into_iter().flatten().any(|it| names(event, it)))
    }
}

fn names(event: &Event, session: &str) -> bool {
    // An agent config and a named session may have the same name, so an event about the pool must
    // not be taken for one about the session.
    let is_of_pool =
        event.template.as_ref().is_some_and(|it| it.as_str() == event.subject.as_str());
    let party = match &event.reason {
        Reason::Assigned(to) | Reason::MailSent(to) | Reason::NudgeQueued(to) => Some(to.as_str()),
        Reason::Claimed(by) | Reason::OwnerNormalized(by) => Some(by.as_str()),
        _ => None,
    };
    let subject = (!is_of_pool).then(|| event.subject.as_str());
    [subject, event.handle.as_ref().map(Token::as_str), party].contains(&Some(session))
}

impl Decider<'_> {
    pub(super) fn filter_events(
        &mut self,
        session: Option<&Token>,
        template: Option<&Token>,
    ) -> Decided {
        let template = template.map(|it| self.template(&surface::EVENTS_OF_TEMPLATE, it));
        let mut filter = EventFilter { template: template.transpose()?, ..EventFilter::default() };
        let Some(session) = session else { return Ok(Outcome::Events(filter)) };
        match self.session(&surface::EVENTS_OF_SESSION, session)? {
            SessionTarget::Bead(bead) => filter.bead = Some(bead.id.clone()),
            SessionTarget::Name(name) => {
                filter.identity = Some(name.named.id);
                if let Occupancy::Canonical(bead) = name.occupancy {
                    filter.bead = Some(bead.id.clone());
                }
            }
        }
        Ok(Outcome::Events(filter))
    }
}

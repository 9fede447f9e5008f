//! The errands that a controller has given, and their answers.
//!
//! A pass asks for what it needs each time, and gets the answer once there is one. So it decides from
//! what is stored and what is known, and never from the arrival of a report.

use alloc::collections::{BTreeMap, BTreeSet};

use super::Pass;
use crate::{
    agent::DeadlineKind,
    base::{names::Token, time::Timestamp},
    city::controller::Effect,
    session::config::Fingerprint,
    workflow::{Answer, Errand, Ticket},
};

/// Losing this is safe: a question is asked again, and an order's command is reported as interrupted.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(in crate::city) struct Errands {
    calls: BTreeMap<Ticket, Call>,
    /// The orders that a controller which only settles the city has fired. It fires each once.
    pub(super) fired: BTreeSet<Token>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct Call {
    /// What tells it from earlier errands of its ticket.
    round: Fingerprint,
    answer: Option<(Answer, Timestamp)>,
    /// Whether the present pass has asked for it.
    is_wanted: bool,
}

impl Errands {
    pub(in crate::city) fn hear(&mut self, ticket: &Ticket, answer: Answer, now: Timestamp) {
        if let Some(call) = self.calls.get_mut(ticket) {
            call.answer = Some((answer, now));
        }
    }

    pub(in crate::city) fn is_busy(&self) -> bool {
        self.calls.values().any(|call| call.answer.is_none())
    }

    /// An answer that a pass has no use for would be stale by the time that another has one.
    pub(super) fn forget_unwanted(&mut self) {
        self.calls.retain(|_, call| core::mem::take(&mut call.is_wanted) || call.answer.is_none());
    }
}

impl Pass<'_, '_> {
    /// The answer for `ticket` in this round. `errand` is given if none has been in this round, once
    /// that of an earlier round has ended.
    pub(super) fn ask(
        &mut self,
        ticket: &Ticket,
        round: Fingerprint,
        errand: impl FnOnce() -> Option<Errand>,
    ) -> Option<Answer> {
        match self.memory.errands.calls.get_mut(ticket) {
            Some(call) if call.round == round => {
                call.is_wanted = true;
                return call.answer.clone().map(|(answer, _)| answer);
            }
            Some(call) if call.answer.is_none() => return None,
            Some(_) | None => {}
        }
        match errand() {
            Some(errand) => self.give_errand(ticket, round, errand),
            None => return Some(Answer::Undone("it has left the config".into())),
        }
        None
    }

    /// Gives `errand` in place of the one that has been answered, a `patrol_interval` after that.
    pub(super) fn ask_again_later(&mut self, ticket: &Ticket, errand: Errand) {
        let Some(Call { round, answer: Some((_, at)), .. }) = self.memory.errands.calls.get(ticket)
        else {
            return;
        };
        let (round, gap) = (*round, self.facts.config.settings().patrol_interval);
        if self.facts.is_lasting
            && self.alarm.has_passed(DeadlineKind::Errand, ticket.subject.clone(), *at, gap)
        {
            self.give_errand(ticket, round, errand);
        }
    }

    fn give_errand(&mut self, ticket: &Ticket, round: Fingerprint, errand: Errand) {
        self.memory
            .errands
            .calls
            .insert(ticket.clone(), Call { round, answer: None, is_wanted: true });
        self.plan.effects.push(Effect::Errand(ticket.clone(), errand));
    }
}

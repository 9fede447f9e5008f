//! The clock of a desk world, and the errands that its controllers have given.

use std::time::Duration;

use gc_core::{
    agent::{Deadline, DeadlineClock, DeadlineKind},
    city::controller::{Effect, Report},
    time::{Clock, Timer, Timestamp},
    workflow::{Answer, Errand, Ticket},
};

use super::Desk;
use crate::NOW;

const MINUTE: Duration = Duration::from_secs(60);

/// No timer of the session model fires here.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Calendar {
    /// Whether the time of every deferral has come.
    pub(super) has_time_come: bool,
    /// The minutes that have really passed.
    pub(super) elapsed: u8,
    /// Those that the clock shows, and the most that it has ever shown.
    pub(super) shown: u8,
    pub(super) furthest: u8,
}

impl Clock for Calendar {
    fn now(&self) -> Timestamp {
        NOW.after(MINUTE * self.shown.into())
    }

    fn is_due(&self, _: &Timer) -> bool {
        false
    }
}

impl DeadlineClock for Calendar {
    fn has_passed(&self, deadline: &Deadline) -> bool {
        match deadline.kind {
            DeadlineKind::Deferral => self.has_time_come,
            DeadlineKind::Order => deadline.at <= self.now(),
            _ => false,
        }
    }
}

/// What has been set going for one controller.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Errands {
    /// The scripts that run.
    pub(super) running: Vec<Ticket>,
    /// What it has yet to hear.
    pub(super) reports: Vec<Report>,
}

impl Errands {
    /// Performs `effect`, and says whether that has begun the command of an order.
    pub(super) fn perform(&mut self, effect: &Effect, desk: &Desk, is_leader: bool) -> bool {
        let Effect::Errand(ticket, errand) = effect else { return false };
        let answer = match (errand, &desk.formula) {
            _ if !is_leader => Answer::Undone("its controller no longer leads".into()),
            (Errand::Run(_), _) => {
                self.running.push(ticket.clone());
                return ticket.is_task;
            }
            (Errand::NextTime(.., after), _) => Answer::Time(Some(after.after(MINUTE))),
            (Errand::Read(..), Some(formula)) => Answer::Blueprint(formula.clone()),
            _ => Answer::Undone("this world has no such thing".into()),
        };
        self.reports.push(Report::Errand(ticket.clone(), answer));
        false
    }

    /// The oldest script ends.
    pub(super) fn end(&mut self, answer: Answer) {
        self.reports.push(Report::Errand(self.running.remove(0), answer));
    }
}

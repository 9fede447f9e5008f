//! Tells the session model, in its own terms, what is known of each agent.

use super::{Pass, Seen};
use crate::{
    agent::{Activity, AgentRecord, Leave, Stage},
    base::time::{Timer, TimerKind},
    session::{
        config::Template,
        records::bead::{Bead, State},
        runtime::{Condition, Exit, Sighting},
    },
};

impl Pass<'_, '_> {
    pub(super) fn show(&mut self, bead: &Bead, condition: Condition) {
        let sighting = Sighting { tag: bead.tag(), name: bead.session_name.clone(), condition };
        self.plan.shown.insert(bead.tag(), Some(sighting));
    }

    /// Goes by the stored record. What this pass has only just decided may yet fail to be stored,
    /// and is told by the next.
    pub(super) fn present(
        &mut self,
        bead: &Bead,
        template: &Template,
        record: Option<&AgentRecord>,
    ) {
        let (tag, record) = (bead.tag(), record.filter(|record| record.is_current(bead)));
        let condition = match (self.seen(&tag), record.map(|record| &record.stage)) {
            _ if !bead.is_up() => return,
            // The remains are hidden, so that the cause which has been reported is the one that counts.
            (Seen::Listed(Condition::Exited(_)), Some(Stage::Failed(_)))
                if bead.state == State::Creating =>
            {
                self.plan.shown.insert(tag, None);
                return;
            }
            (seen, Some(Stage::Failed(cause))) if seen.is_over() && bead.state == State::Active => {
                Condition::Exited(Exit { status: None, output: cause.clone() })
            }
            (Seen::Listed(Condition::Alive { .. }), _)
                if self.is_held_back(bead, template, record) =>
            {
                Condition::Starting
            }
            (Seen::Listed(&Condition::Alive { last_activity, attached }), _) => {
                let progressed_at = self.facts.looks.get(&tag).map(|look| look.progressed_at);
                let last_activity = match record.map_or(Activity::Unknown, |record| record.activity)
                {
                    // It is for the agent controller to end a hang, and it tries an interrupt first.
                    Activity::Working | Activity::Starting | Activity::Stuck => Some(self.now()),
                    // A redraw is no activity.
                    Activity::Idle => progressed_at.into_iter().chain(last_activity).min(),
                    _ => last_activity,
                };
                Condition::Alive {
                    last_activity,
                    attached: attached || self.is_waiting(template, record),
                }
            }
            _ => return,
        };
        self.show(bead, condition);
    }

    /// Whether it waits for a person, a provider or a budget, and so must not be stopped for its
    /// silence.
    pub(super) fn is_waiting(&self, template: &Template, record: Option<&AgentRecord>) -> bool {
        record.is_some_and(|record| {
            matches!(record.activity, Activity::Asking | Activity::Limited)
                || record.recovery.is_refused
                || record.recovery.neglected().is_some()
                || self.leave(template) != Leave::Free
        })
    }

    /// Whether a live runtime is to count as still starting. One that asks a question is let
    /// through, so that a person can attach. So is one whose lease is over: no controller may have
    /// run meanwhile, and its stage has a deadline of its own.
    fn is_held_back(&self, bead: &Bead, template: &Template, record: Option<&AgentRecord>) -> bool {
        let Some(run) = bead.run.as_ref().filter(|_| bead.state == State::Creating) else {
            return false;
        };
        let lease = Timer { kind: TimerKind::Lease, subject: bead.id.token(), at: run.lease };
        let is_starting = match record {
            Some(record) if record.stage == Stage::Running => false,
            Some(AgentRecord { stage: Stage::Failed(_), .. }) => return true,
            Some(record) => record.open_question().is_none(),
            None => self.is_staged(template),
        };
        is_starting && !self.facts.clock.is_due(&lease)
    }
}

//! Types queued nudges into sessions, and reminds sessions of work that waits for them.

use alloc::{
    collections::{BTreeMap, BTreeSet},
    string::String,
    sync::Arc,
    vec::Vec,
};

use super::{
    Pass, Seen,
    memory::{Reminder, TypeCall},
};
use crate::{
    base::{
        limits::{
            DEFERRED_NUDGE_GAP, FIRST_REMINDER_GAP, LONGEST_REMINDER_GAP, MAX_NUDGE_ATTEMPTS,
            NUDGE_RETRY,
        },
        names::WorkId,
        time::TimerKind,
    },
    session::{
        records::{
            bead::Bead,
            delivery::{Nudge, NudgeStatus, Recipient},
            journal::{Event, Reason},
            tag::Tag,
        },
        rules::projection::Projection,
        runtime::{Condition, Delivery, Effect, Receipt, Typing},
    },
};

const DEFAULT_REMINDER: &str = "Work is waiting for you. Take it with: gc hook --claim";

impl Pass<'_> {
    pub(super) fn is_listening(&self, bead: &Bead) -> bool {
        bead.is_serving() && matches!(self.seen(&bead.tag()), Seen::Listed(Condition::Alive { .. }))
    }

    /// Each bead gets its nudges one at a time, in order.
    pub(super) fn deliver_nudges(&mut self) {
        let receipt = |nudge: &Nudge| Receipt { nudge: nudge.id.clone(), attempt: nudge.attempts };
        let queued = self.fleet.nudges.clone();
        let current: BTreeSet<_> = queued.iter().map(|nudge| receipt(nudge)).collect();
        self.memory
            .deliveries
            .retain(|receipt, call| *call == TypeCall::InFlight || current.contains(receipt));
        let mut served = BTreeSet::new();
        for nudge in &queued {
            let id = match &nudge.to {
                Recipient::Bead(id) => id,
                Recipient::Successor(identity) => {
                    if self.config.named_session(identity.as_str()).is_none() {
                        self.give_up(nudge, "its named session is no longer configured");
                    }
                    continue;
                }
            };
            let bead = self
                .fleet
                .sessions
                .find(id)
                .map(|position| self.bead(position))
                .filter(|bead| bead.is_receptive());
            let first = served.insert(id);
            let call = self.memory.deliveries.get(&receipt(nudge)).cloned();
            let (bead, not_before) = match (call, bead) {
                (Some(TypeCall::InFlight), _) => continue,
                (Some(TypeCall::Ended(Delivery::Done, _)), _) => {
                    self.record_delivery(nudge);
                    continue;
                }
                (Some(TypeCall::Ended(Delivery::Failed(error), _)), _) => {
                    self.record_failure(nudge, error);
                    continue;
                }
                (_, None) => {
                    self.give_up(nudge, "its session will never run again");
                    continue;
                }
                (Some(TypeCall::Ended(Delivery::Deferred(why), at)), Some(bead)) => {
                    self.record_deferral(nudge, why);
                    if !self.memory.persistent {
                        continue;
                    }
                    (bead, Some(at.after(DEFERRED_NUDGE_GAP)))
                }
                (None, Some(bead)) => (bead, nudge.retry_at),
            };
            if !first || !self.is_listening(&bead) {
                continue;
            }
            let is_due = match not_before {
                Some(at) => {
                    self.has_waited(TimerKind::NudgeRetry, nudge.id.token(), at, NUDGE_RETRY)
                }
                None => true,
            };
            if is_due {
                self.type_into(&bead, nudge.text.clone(), Some(receipt(nudge)));
            }
        }
    }

    fn type_into(&mut self, bead: &Bead, text: String, receipt: Option<Receipt>) {
        let template = self.config.template(bead.template.as_str());
        self.plan.effects.push(Effect::Type(Typing {
            tag: bead.tag(),
            name: bead.session_name.clone(),
            text,
            terminal: template
                .map(|template| template.process.terminal.clone())
                .unwrap_or_default(),
            receipt,
        }));
    }

    fn record_delivery(&mut self, nudge: &Arc<Nudge>) {
        let status = NudgeStatus::Delivered;
        let delivered = Nudge { status, retry_at: None, error: None, ..Nudge::clone(nudge) };
        self.put_nudge(nudge, delivered, Reason::NudgeDelivered);
    }

    fn record_failure(&mut self, nudge: &Arc<Nudge>, error: String) {
        let attempts = nudge.attempts.saturating_add(1);
        if attempts >= MAX_NUDGE_ATTEMPTS {
            return self.give_up(nudge, &error);
        }
        let retry_at = Some(self.now().after(NUDGE_RETRY));
        let again = Nudge { attempts, retry_at, error: Some(error.clone()), ..Nudge::clone(nudge) };
        self.put_nudge(nudge, again, Reason::NudgeFailed(error));
    }

    /// Records why a nudge is waiting. A deferral does not count as an attempt, and the reason is
    /// written only when it changes, so a long wait causes no further commits.
    fn record_deferral(&mut self, nudge: &Arc<Nudge>, why: String) {
        if nudge.error.as_ref() != Some(&why) {
            let waiting = Nudge { error: Some(why.clone()), ..Nudge::clone(nudge) };
            self.put_nudge(nudge, waiting, Reason::NudgeDeferred(why));
        }
    }

    fn give_up(&mut self, nudge: &Arc<Nudge>, why: &str) {
        self.put_nudge(nudge, nudge.given_up(why), Reason::NudgeFailed(why.into()));
    }

    fn put_nudge(&mut self, before: &Arc<Nudge>, after: Nudge, reason: Reason) {
        let mut commit = self.begin();
        commit.events.push(Event::new(before.id.token(), reason));
        commit.replace(Some(before), after);
        self.submit(commit);
    }

    /// Reminds each live owner of its newest ready item, and offers each unclaimed item to at most
    /// one idle ephemeral.
    pub(super) fn remind_of_work(&mut self, projection: &Projection) {
        let mut earlier = core::mem::take(&mut self.memory.reminders);
        for position in self.fleet.sessions.positions() {
            let session = &self.fleet.sessions[position];
            let newest =
                session.work.iter().rfind(|work| work.is_ready()).map(|work| work.id.clone());
            if let Some(item) = newest.filter(|_| self.is_listening(&session.bead)) {
                self.remind_of(&self.bead(position), item, &mut earlier);
            }
        }
        for (template, queue) in self.fleet.queues.clone() {
            let supply =
                projection.demand.get(&template).into_iter().flat_map(|demand| &demand.supply);
            let idle = supply
                .map(|position| &self.fleet.sessions[*position])
                .filter(|session| !session.is_busy());
            let idle: Vec<_> = idle
                .map(|session| session.bead.clone())
                .filter(|bead| self.is_listening(bead))
                .collect();
            let mut unoffered: BTreeSet<_> = queue.head.into_iter().collect();
            // An ephemeral keeps the item that it was offered before, because a different item
            // would reset the growing gap between its reminders.
            let mut offers = Vec::new();
            for bead in &idle {
                let item = earlier.get(&bead.tag()).map(|reminder| &reminder.item);
                offers.push(if let Some(item) = item { unoffered.take(item) } else { None });
            }
            for (bead, kept) in idle.iter().zip(offers) {
                let offer = if kept.is_some() { kept } else { unoffered.pop_first() };
                if let Some(item) = offer {
                    self.remind_of(bead, item, &mut earlier);
                }
            }
        }
    }

    /// Reminds `bead` of `item`, if a reminder is due. The next gap is the first gap plus the time
    /// since the first reminder, so the gaps double, up to a limit.
    fn remind_of(&mut self, bead: &Bead, item: WorkId, earlier: &mut BTreeMap<Tag, Reminder>) {
        let now = self.now();
        let earlier = earlier.remove(&bead.tag()).filter(|reminder| reminder.item == item);
        let reminder = match earlier {
            Some(reminder)
                if !self.has_waited(
                    TimerKind::Reminder,
                    bead.id.token(),
                    reminder.next,
                    LONGEST_REMINDER_GAP,
                ) =>
            {
                reminder
            }
            _ => {
                let text = self
                    .config
                    .template(bead.template.as_str())
                    .and_then(|template| template.nudge.as_deref());
                self.type_into(bead, text.unwrap_or(DEFAULT_REMINDER).into(), None);
                let first = earlier.map_or(now, |reminder| reminder.first);
                let gap =
                    now.since(first).saturating_add(FIRST_REMINDER_GAP).min(LONGEST_REMINDER_GAP);
                self.plan.wake_by(now.after(gap));
                Reminder { item, first, next: now.after(gap) }
            }
        };
        self.memory.reminders.insert(bead.tag(), reminder);
    }
}

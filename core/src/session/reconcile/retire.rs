//! What becomes of sessions that nothing needs: idle sleep, scale-down, draining and archiving.

use alloc::{collections::BTreeMap, vec::Vec};
use core::time::Duration;

use super::{Pass, Seen};
use crate::{
    base::{
        limits::{DEFAULT_IDLE, DORMANCY, RETENTION},
        time::{TimerKind, Timestamp},
    },
    session::{
        config::Template,
        records::{
            bead::{Bead, Origin, State, StopReason},
            journal::Reason,
            transition::Phase,
        },
        rules::{
            projection::{Assessment, Demand, Projection},
            sessions::{Position, Session},
        },
        runtime::{Condition, Sighting},
    },
};

/// What is to become of one surplus ephemeral.
enum Fate {
    Stop(StopReason),
    /// It qualifies for scale-down, and its drain timer runs.
    Draining,
    Stays,
}

impl Pass<'_> {
    pub(super) fn retire_sessions(&mut self, projection: &Projection) {
        self.note_terminals();
        for (position, assessment) in projection.sessions.iter() {
            let Session { bead, outline, .. } = &self.fleet.sessions[position];
            if !outline.has_run {
                self.retire_inactive(position, assessment);
            } else if !outline.is_supply
                && let Some(template) = self.config.template(&bead.template)
            {
                if !assessment.causes.is_empty() {
                    self.restart_if_stalled(position, template);
                } else if self.has_idled(&bead.clone(), bead.idle_period(template)) {
                    self.stop_unneeded(template, &[(position, StopReason::Idle)]);
                }
            }
        }
        for (template, demand) in self.config.templates().zip(projection.demand.values()) {
            self.scale_down(projection, template, demand);
        }
    }

    /// An attached terminal is activity, so the idle period begins when it leaves.
    fn note_terminals(&mut self) {
        let mut attended = BTreeMap::new();
        for (_, Sighting { tag, condition, .. }) in self.sightings() {
            let attached = matches!(condition, Condition::Alive { attached: true, .. });
            let earlier = self.memory.attended.get(tag);
            let left =
                if attached { Some(None) } else { earlier.map(|left| left.or(Some(self.now()))) };
            attended.extend(left.map(|left| (tag.clone(), left)));
        }
        self.memory.attended = attended;
    }

    /// The time of the last sign of activity of an `active` bead. `None` if it cannot count as
    /// idle: it is stopping, is not seen alive, or has a terminal attached.
    fn quiet_since(&self, bead: &Bead) -> Option<Timestamp> {
        let (run, tag) = (bead.run.as_ref().filter(|_| bead.is_serving())?, bead.tag());
        let Seen::Listed(Condition::Alive { last_activity, attached: false }) = self.seen(&tag)
        else {
            return None;
        };
        let left = self.memory.attended.get(&tag).copied().flatten();
        let times = [Some(run.started_at), run.woken_at, *last_activity, left];
        if self.memory.jumped_at.is_none() {
            return times.into_iter().max()?;
        }
        // After the clock has gone back, some of these times may lie in the future. They would hide
        // any activity since the jump, so the latest time that is past is preferred.
        let is_past = |time: Timestamp| !time.is_beyond(Duration::ZERO, self.now());
        times.into_iter().flatten().max_by_key(|time| (is_past(*time), *time))
    }

    fn has_idled(&mut self, bead: &Bead, period: Option<Duration>) -> bool {
        let Some(period) = period else { return false };
        self.is_quiet_for(TimerKind::Idle, bead, period)
    }

    fn is_quiet_for(&mut self, kind: TimerKind, bead: &Bead, period: Duration) -> bool {
        let Some(since) = self.quiet_since(bead) else { return false };
        self.has_run_out(kind, bead, since.after(period), period)
    }

    fn restart_if_stalled(&mut self, position: Position, template: &Template) {
        let Some(timeout) = template.idle_timeout else { return };
        if self.is_quiet_for(TimerKind::Stall, &self.bead(position), timeout) {
            self.mark_stopping(position, StopReason::Stalled);
        }
    }

    /// Stops the ephemerals that exceed the target, newest first, sparing any that has a cause to
    /// run. Exceeding a cap is never a reason to stop one.
    fn scale_down(&mut self, projection: &Projection, template: &Template, demand: &Demand) {
        let needed =
            projection.satisfier(&self.fleet, &template.id).filter(|_| demand.satisfies_dependency);
        let needed = needed.map(|session| session.bead.id.clone());
        let mut surplus = demand.surplus();
        let (mut victims, mut staying) = (Vec::new(), Vec::with_capacity(demand.supply.len()));
        for &position in demand.supply.iter().rev() {
            let bead = &self.fleet.sessions[position].bead;
            let has_cause = !projection.sessions[position].causes.is_empty()
                || needed.as_ref() == Some(&bead.id);
            let spare = surplus > 0 && !has_cause;
            match if spare { self.fate(position, template) } else { Fate::Stays } {
                Fate::Stop(reason) => victims.push((position, reason)),
                Fate::Draining => {}
                Fate::Stays => {
                    staying.push((position, spare));
                    continue;
                }
            }
            surplus -= 1;
        }
        self.stop_unneeded(template, &victims);
        for (position, spare) in staying {
            if self.fleet.sessions[position].outline.is_draining
                && let Phase::Running(running) = self.bead(position).phase()
            {
                self.store(position, Reason::NeededAgain, running.cancel_drain());
            }
            if !spare {
                self.restart_if_stalled(position, template);
            }
        }
    }

    fn fate(&mut self, position: Position, template: &Template) -> Fate {
        let bead = self.bead(position);
        let (Phase::Running(running), Some(_)) = (bead.phase(), self.quiet_since(&bead)) else {
            return Fate::Stays;
        };
        let run = running.run();
        let period = bead.idle_period(template);
        let anchored = self.fleet.sessions[position].is_anchored();
        if anchored && self.has_idled(&bead, period) {
            return Fate::Stop(StopReason::Idle);
        }
        if anchored
            || (run.woken_at.is_some() && !self.has_idled(&bead, period.or(Some(DEFAULT_IDLE))))
        {
            return Fate::Stays;
        }
        match run.drain_at {
            Some(at) if self.has_run_out(TimerKind::Drain, &bead, at, template.drain_timeout) => {
                return Fate::Stop(StopReason::ScaleDown);
            }
            Some(_) => {}
            None => {
                let at = self.now().after(template.drain_timeout);
                self.store(position, Reason::Surplus, running.schedule_drain(at));
            }
        }
        Fate::Draining
    }

    /// Marks sessions of one agent config as stopping. The commit is refused if work or demand has
    /// come to need them since the fleet was read.
    fn stop_unneeded(&mut self, template: &Template, victims: &[(Position, StopReason)]) {
        let Some(&(first, _)) = victims.first() else { return };
        let mut commit = self.begin();
        let positions = Vec::from_iter(victims.iter().map(|(position, _)| *position));
        self.guard_dependents(&mut commit, template, &positions);
        if self.fleet.sessions[first].bead.is_supply() {
            self.guard_demand(&mut commit, template, 0);
        }
        for &(position, reason) in victims {
            self.guard_work(&mut commit, position);
            let mut bead = Bead::clone(&self.bead(position));
            bead.mark_stopping(reason);
            self.put_bead(&mut commit, position, bead, Reason::Stopping(reason));
        }
        self.submit(commit);
    }

    fn retire_inactive(&mut self, position: Position, assessment: &Assessment) {
        let session = &self.fleet.sessions[position];
        if session.is_anchored() || !assessment.causes.is_empty() || !session.bead.is_receptive() {
            return;
        }
        let (before, now) = (self.bead(position), self.now());
        let Phase::Inactive(inactive) = before.phase() else { return };
        let mut timer =
            |kind, period| self.is_due(kind, before.id.token(), before.rested_at.after(period));
        let drains = before.state == State::Asleep
            && match before.origin {
                Origin::Ephemeral => true,
                Origin::Named { .. } => timer(TimerKind::Dormancy, DORMANCY),
                Origin::Manual => false,
            };
        let expires = before.is_retired() && timer(TimerKind::Retention, RETENTION);
        if !(drains || expires || (before.is_retired() && before.alias_is_generated)) {
            return;
        }
        let mut commit = self.begin();
        let mut bead = if drains { inactive.drain(now) } else { Bead::clone(&before) };
        self.release_alias(position, &mut bead);
        if expires {
            bead.demote(now);
        }
        self.guard_work(&mut commit, position);
        self.put_bead(
            &mut commit,
            position,
            bead,
            if expires { Reason::RetentionOver } else { Reason::Retired },
        );
        self.submit(commit);
    }

    /// A retired ephemeral that owns nothing gives its generated alias back.
    pub(super) fn release_alias(&self, position: Position, bead: &mut Bead) {
        if bead.alias_is_generated
            && bead.is_retired()
            && self.fleet.sessions[position].work.is_empty()
        {
            bead.alias = None;
            bead.alias_is_generated = false;
        }
    }
}

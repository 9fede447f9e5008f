//! What becomes of sessions that nothing needs: idle sleep, scale-down, draining and archiving.

use alloc::{collections::BTreeMap, vec::Vec};
use core::time::Duration;

use super::{Pass, Seen};
use crate::{
    bead::{Bead, Origin, State, StopReason},
    config::{IdleSleep, Template},
    journal::Reason,
    limits::{DEFAULT_IDLE, DORMANCY, MAX_DEMAND, RETENTION},
    runtime::{Condition, Sighting},
    standing::{Demand, Projection, Standing},
    store::{Commit, Guard, Index},
    time::{TimerKind, Timestamp},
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
        for (position, standing) in projection.sessions.iter().enumerate() {
            let bead = self.bead(position);
            if bead.run.is_none() {
                self.retire_resting(position, standing);
            } else if !bead.is_supply()
                && let Some(template) = self.config.template(&bead.template)
            {
                if !standing.causes.is_empty() {
                    self.restart_if_stalled(position, template);
                } else if self.has_idled(&bead, idle_period(&bead, template)) {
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

    /// Since when an `active` bead has been seen to do nothing; `None` if it cannot be called idle.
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
        // A time from before the clock went back would hide what has happened since.
        let is_past = |time: Timestamp| !time.is_beyond(Duration::ZERO, self.now());
        times.into_iter().flatten().max_by_key(|time| (is_past(*time), *time))
    }

    fn has_idled(&mut self, bead: &Bead, period: Option<Duration>) -> bool {
        period.is_some_and(|period| self.is_quiet_for(TimerKind::Idle, bead, period))
    }

    fn is_quiet_for(&mut self, kind: TimerKind, bead: &Bead, period: Duration) -> bool {
        let since = self.quiet_since(bead);
        since.is_some_and(|since| self.has_run_out(kind, bead, since.after(period), period))
    }

    fn restart_if_stalled(&mut self, position: usize, template: &Template) {
        let Some(timeout) = template.idle_timeout else { return };
        if self.is_quiet_for(TimerKind::Stall, &self.bead(position), timeout) {
            self.change(position, Reason::Stopping(StopReason::Stalled), |bead| {
                bead.mark_stopping(StopReason::Stalled)
            });
        }
    }

    /// Only supply above the target goes, newest first, and never because of a cap.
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
            if self.fleet.sessions[position]
                .bead
                .run
                .as_ref()
                .is_some_and(|run| run.drain_at.is_some())
            {
                self.change(position, Reason::NeededAgain, |bead| {
                    bead.run.iter_mut().for_each(|run| run.drain_at = None)
                });
            }
            if !spare {
                self.restart_if_stalled(position, template);
            }
        }
    }

    fn fate(&mut self, position: usize, template: &Template) -> Fate {
        let bead = self.bead(position);
        let Some(run) = bead.run.as_ref().filter(|_| self.quiet_since(&bead).is_some()) else {
            return Fate::Stays;
        };
        let period = idle_period(&bead, template);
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
                self.change(position, Reason::Surplus, |bead| {
                    bead.run.iter_mut().for_each(|run| run.drain_at = Some(at))
                });
            }
        }
        Fate::Draining
    }

    /// Marks sessions of one config, on the condition that nothing has come to need them.
    fn stop_unneeded(&mut self, template: &Template, victims: &[(usize, StopReason)]) {
        let Some(&(first, _)) = victims.first() else { return };
        let Some(mut commit) = self.begin_unless_depended_on(template) else { return };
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

    /// Dependency demand can come from any session, item or name, so its guard is the whole working
    /// set. That must be as the store has it: a pass that has changed something leaves this to the next.
    fn begin_unless_depended_on(&self, template: &Template) -> Option<Commit> {
        let mut commit = self.begin();
        if self
            .config
            .dependents_first()
            .any(|dependent| dependent.depends_on.contains(&template.id))
        {
            if !self.plan.commits.is_empty() {
                return None;
            }
            let beads = self.fleet.sessions.iter().map(|session| session.bead.clone());
            let working: Vec<_> = beads.filter(|bead| bead.is_in_working_set()).collect();
            commit.guards.push(Guard::members(Index::WorkingSet, &working));
            commit.guards.push(Guard::members(Index::Assigned, &self.fleet.assigned));
            commit.guards.extend(self.config.dependents_first().map(|dependent| {
                Guard::Count(
                    Index::Queue(dependent.id.clone()),
                    MAX_DEMAND,
                    self.fleet.queue_length(&dependent.id),
                )
            }));
        }
        Some(commit)
    }

    fn retire_resting(&mut self, position: usize, standing: &Standing) {
        let session = &self.fleet.sessions[position];
        if session.is_anchored() || !standing.causes.is_empty() || !session.bead.is_receptive() {
            return;
        }
        let (before, now) = (self.bead(position), self.now());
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
        let (mut commit, mut bead) = (self.begin(), Bead::clone(&before));
        if drains {
            bead.rest_in(State::Drained, now);
        }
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
    pub(super) fn release_alias(&self, position: usize, bead: &mut Bead) {
        if bead.alias_is_generated
            && bead.is_retired()
            && self.fleet.sessions[position].work.is_empty()
        {
            bead.alias = None;
            bead.alias_is_generated = false;
        }
    }
}

pub(crate) fn idle_period(bead: &Bead, template: &Template) -> Option<Duration> {
    match template.sleep_after_idle {
        IdleSleep::After(period) => Some(period),
        IdleSleep::Default if bead.origin != Origin::Manual => Some(DEFAULT_IDLE),
        IdleSleep::Default | IdleSleep::Off => None,
    }
}

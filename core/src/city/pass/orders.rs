//! Fires each order once for each of its occasions, and never beside its own unfinished run.
//!
//! A run is stored first. Its command is given only by a later pass that reads the run with this
//! controller's own fence, so no other controller ever gives it. A workflow is made in that very commit.

use alloc::{collections::BTreeMap, format, string::String, sync::Arc, vec::Vec};
use core::{fmt::Debug, time::Duration};

use super::Pass;
use crate::{
    agent::DeadlineKind,
    base::{
        error::{Code, Error},
        limits::CLOCK_JUMP,
        names::{Token, WorkId},
    },
    city::{CityCommit, DetailIndex, DetailKey, News},
    session::{
        command::Halt,
        config::{Fingerprint, Occasion, OrderSpec, Scope, Task},
    },
    tracker::{CANCELLED, OUTCOME},
    workflow::{Answer, Blueprint, Casting, Ending, Errand, Phase, Schedule, Script, Ticket},
};

/// One order, with its record as it was read and as this pass leaves it.
struct Order<'a> {
    spec: Option<&'a OrderSpec>,
    stored: Option<Arc<Schedule>>,
    schedule: Schedule,
    commit: CityCommit,
}

impl Order<'_> {
    fn name(&self) -> Token {
        self.schedule.order.clone()
    }

    fn ticket(&self, is_task: bool) -> Ticket {
        Ticket { subject: self.name(), is_task }
    }

    /// It changes with each run, and with `question`.
    fn round(&self, question: &impl Debug) -> Fingerprint {
        Fingerprint::of_texts([format!("{} {question:?}", self.schedule.count).as_str()])
    }

    fn script(&self, spec: &OrderSpec, text: &str, limit: Duration) -> Errand {
        let (order, rig) = (Some((self.name(), spec.clone())), spec.rig.clone());
        Errand::Run(Script { text: text.into(), order, rig, env: BTreeMap::new(), limit }.into())
    }
}

impl Pass<'_, '_> {
    pub(super) fn follow_orders(&mut self) -> Result<(), Error> {
        let (view, specs) = (self.facts.view, &self.facts.config.conventions().orders);
        // An order that has left the config may still have a run to see through.
        let busy = view.all::<Schedule>(DetailIndex::BusySchedules)?;
        let removed = busy.iter().map(|it| &it.order).filter(|name| !specs.contains_key(*name));
        for name in Vec::from_iter(specs.keys().chain(removed)) {
            let stored = view.get::<Schedule>(&DetailKey::Schedule(name.clone()))?;
            let before = stored.as_deref().cloned().unwrap_or_else(|| Schedule::new(name.clone()));
            let mut order = Order {
                spec: specs.get(name),
                stored,
                schedule: before.clone(),
                commit: self.begin(),
            };
            match &before.phase {
                Phase::Idle => self.await_occasion(&mut order)?,
                Phase::Running(fence, limit) => self.await_command(&mut order, *fence, *limit),
                Phase::Lost(limit) => self.outwait(&mut order, *limit),
                Phase::Working(root) => self.await_workflow(&mut order, root)?,
            }
            if order.schedule != before {
                order.commit.replace(order.stored.as_ref(), order.schedule);
                self.submit(order.commit)?;
            }
        }
        Ok(())
    }

    fn end_run(&self, order: &mut Order<'_>, ending: Ending) {
        order.commit.tell(order.name(), News::OrderEnded(ending.clone()));
        order.schedule.end(ending, self.now());
    }

    fn await_command(&mut self, order: &mut Order<'_>, fence: u64, limit: Duration) {
        if fence != self.facts.city.fence {
            return self.end_run(order, Ending::Interrupted);
        }
        if self.facts.city.stopped {
            return self.end_run(order, Ending::Stopped);
        }
        if !self.facts.is_lasting {
            self.memory.errands.fired.insert(order.name());
        }
        let errand = || match order.spec? {
            spec @ OrderSpec { task: Task::Command(command), .. } => {
                Some(order.script(spec, command, limit))
            }
            _ => None,
        };
        match self.ask(&order.ticket(true), order.round(&"command"), errand) {
            Some(Answer::Passed) => self.end_run(order, Ending::Passed),
            Some(Answer::Failed(why) | Answer::Undone(why)) => {
                self.end_run(order, Ending::Failed(why))
            }
            Some(_) | None => {}
        }
    }

    /// The command may have been given at any time before it was found lost, so its limit counts from then.
    fn outwait(&mut self, order: &mut Order<'_>, limit: Duration) {
        let found = order.schedule.last_end().map_or(self.now(), |(at, _)| *at);
        if self.alarm.has_passed(DeadlineKind::Order, order.name(), found, limit) {
            order.schedule.phase = Phase::Idle;
        }
    }

    fn await_workflow(&mut self, order: &mut Order<'_>, root: &WorkId) -> Result<(), Error> {
        let ending = match self.facts.view.item(root)? {
            Some(item) if item.work.is_unfinished() => {
                self.memory.errands.fired.extend((!self.facts.is_lasting).then(|| order.name()));
                return Ok(());
            }
            Some(item) if item.card.text_of(OUTCOME).as_deref() == Some(CANCELLED) => {
                Ending::Stopped
            }
            Some(item) if item.has_failed() => {
                Ending::Failed(format!("{root}: {}", item.card.close_reason))
            }
            // An agent burns a wisp that it has done.
            Some(_) | None => Ending::Passed,
        };
        self.end_run(order, ending);
        Ok(())
    }

    fn await_occasion(&mut self, order: &mut Order<'_>) -> Result<(), Error> {
        let Some(spec) = order.spec else { return Ok(()) };
        let (city, config) = (self.facts.city, self.facts.config);
        let mut scopes = [Scope::City].into_iter().chain(spec.rig.clone().map(Scope::Rig));
        if city.stopped
            || scopes.any(|scope| city.is_suspended(config, &scope))
            || self.memory.errands.fired.contains(&order.name())
        {
            return Ok(());
        }
        if self.begin_watch(order, spec) {
            return Ok(());
        }
        let is_rested = order.schedule.backoff().is_none_or(|(since, wait)| {
            self.alarm.has_passed(DeadlineKind::Order, order.name(), since, wait)
        });
        let mut fired = order.schedule.clone();
        let is_occasion = is_rested && self.has_occasion(order, spec, &mut fired);
        if !is_occasion && !order.schedule.is_asked {
            return Ok(());
        }
        let (phase, failure) = match &spec.task {
            Task::Command(_) => (Phase::Running(city.fence, spec.timeout), None),
            Task::Formula(formula, pool) => {
                let errand = Errand::Read(formula.clone(), spec.rig.clone());
                let poured = match self
                    .ask(&order.ticket(true), order.round(&errand), || Some(errand.clone()))
                {
                    Some(Answer::Blueprint(blueprint)) => {
                        self.pour(order, spec, blueprint, pool.as_deref())?
                    }
                    Some(Answer::Failed(why) | Answer::Undone(why)) => Some(Err(why)),
                    Some(_) | None => None,
                };
                match poured {
                    Some(Ok(root)) => (Phase::Working(root), None),
                    Some(Err(why)) => (Phase::Idle, Some(why)),
                    None => return Ok(()),
                }
            }
        };
        order.schedule = fired;
        order.schedule.begin(phase, is_occasion, self.now());
        order.commit.tell(order.name(), News::OrderFired(order.schedule.count));
        if let Some(why) = failure {
            self.memory.errands.fired.extend((!self.facts.is_lasting).then(|| order.name()));
            self.end_run(order, Ending::Failed(why));
        }
        Ok(())
    }

    /// A schedule or an event counts from when it is first in force. Says whether that is now.
    fn begin_watch(&mut self, order: &mut Order<'_>, spec: &OrderSpec) -> bool {
        let is_watched = matches!(spec.occasion, Occasion::Cron(..) | Occasion::Event(_));
        let watched = is_watched.then(|| spec.occasion.clone());
        if order.schedule.watched == watched {
            return false;
        }
        let schedule = &mut order.schedule;
        (schedule.watched, schedule.cursor) = (watched, None);
        schedule.through = schedule.through.max(Some(self.now()));
        true
    }

    /// Whether an occasion has come. `fired` gets what is to be stored if the order then fires.
    fn has_occasion(
        &mut self,
        order: &mut Order<'_>,
        spec: &OrderSpec,
        fired: &mut Schedule,
    ) -> bool {
        let (name, ticket, now) = (order.name(), order.ticket(false), self.now());
        let last = order.schedule.through;
        // A condition that holds, or an event that the order causes, must not fire it without pause.
        let gap = match &spec.occasion {
            Occasion::Cooldown(interval) => Some(*interval),
            Occasion::Condition(..) | Occasion::Event(_) => {
                Some(self.facts.config.settings().patrol_interval)
            }
            _ => None,
        };
        if let Some((last, gap)) = last.zip(gap).filter(|_| order.schedule.count > 0) {
            if last > now.after(CLOCK_JUMP) {
                // The clock has gone back. The wait begins anew, and is neither skipped nor lengthened.
                order.schedule.through = Some(now);
                return false;
            }
            if !self.alarm.has_come(DeadlineKind::Order, name.clone(), last.after(gap)) {
                return false;
            }
        }
        let errand = match &spec.occasion {
            Occasion::Cooldown(_) => return true,
            Occasion::Manual => return false,
            Occasion::Cron(schedule, zone) => {
                Errand::NextTime(schedule.clone(), zone.clone(), last.unwrap_or(now))
            }
            Occasion::Condition(check, limit) => order.script(spec, check, *limit),
            Occasion::Event(kind) => Errand::News(kind.clone(), order.schedule.cursor),
        };
        let again = match (self.ask(&ticket, order.round(&errand), || Some(errand.clone())), errand)
        {
            (None, _) => return false,
            (Some(Answer::Passed), _) => return true,
            // A condition that cannot be asked is not false. It counts as a failed run, and so is told.
            (Some(Answer::Undone(why)), Errand::Run(_)) if !order.schedule.is_asked => {
                order.schedule.begin(Phase::Idle, true, now);
                self.end_run(order, Ending::Failed(format!("its check cannot be run: {why}")));
                return false;
            }
            (Some(Answer::Time(next)), _) => {
                return next
                    .is_some_and(|next| self.alarm.has_come(DeadlineKind::Order, name, next));
            }
            (Some(Answer::News(end, true)), _) => {
                fired.cursor = Some(end);
                return true;
            }
            (Some(Answer::News(end, false)), _)
                if order.schedule.cursor.is_none_or(|it| it > end) =>
            {
                order.schedule.cursor = Some(end);
                return false;
            }
            // What has been looked at is not looked at again, and nothing is written for that.
            (Some(Answer::News(end, false)), Errand::News(kind, _)) => {
                Errand::News(kind, Some(end))
            }
            (Some(_), errand) => errand,
        };
        self.ask_again_later(&ticket, again);
        false
    }

    /// Adds the workflow to the order's commit. `None` if it has to wait for a session to close.
    fn pour(
        &self,
        order: &mut Order<'_>,
        spec: &OrderSpec,
        blueprint: Arc<Blueprint>,
        pool: Option<&str>,
    ) -> Result<Option<Result<WorkId, String>>, Error> {
        let (mut commit, mut root) = (self.begin(), None);
        let poured = commit.go_on(self.view(), self.now(), |board| {
            let poured = board.pour_for(&Casting::new(blueprint), pool, spec.rig.clone());
            root = Some(poured.map_err(Halt::into_error)?);
            Ok(())
        });
        match poured {
            Ok(()) => order.commit = commit,
            Err(error) if error.code == Code::StoreFailed => return Err(error),
            Err(error) if error.code == Code::TargetClosing => return Ok(None),
            Err(error) => return Ok(Some(Err(format!("{}; {}", error.message, error.hint)))),
        }
        Ok(root.map(Ok))
    }
}

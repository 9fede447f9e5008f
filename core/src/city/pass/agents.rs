//! One step for the agent of each run.

use alloc::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use super::{Pass, Seen};
use crate::{
    agent::{self, AgentRecord, Duty, Grace, Leave, Manner, Program, Situation, Stage, has_stages},
    base::{
        error::Error,
        names::{AgentId, Token},
    },
    city::{CityCommit, CityEvent, DetailIndex, DetailKey, Overseer},
    session::{
        config::{RuntimeKind, Template},
        records::{
            bead::{Bead, Origin, StopReason},
            embargo::Embargo,
            journal::{Event, Reason},
            work::{Work, WorkStatus},
        },
        runtime::Condition,
        store::{Guard, Index},
    },
    tracker::Listing,
};

/// The work that sessions should be at.
struct Duties {
    /// By owner: an item in progress if it has one, or else one that is ready.
    owned: BTreeMap<Token, Arc<Work>>,
    /// The first item of each queue that has been asked about.
    queued: BTreeMap<AgentId, Option<Arc<Work>>>,
}

impl<'a> Pass<'a, '_> {
    pub(super) fn follow_agents(&mut self) -> Result<(), Error> {
        let (view, config) = (self.facts.view, self.facts.config);
        let records = view.all::<AgentRecord>(DetailIndex::RunningAgents)?;
        let has_agents = config.templates().any(|template| self.is_staged(template));
        if records.is_empty() && self.memory.runs.is_empty() && !has_agents {
            return Ok(());
        }
        let mut records = BTreeMap::from_iter(records.into_iter().map(|it| (it.bead.clone(), it)));
        let (mut duties, mut followed) = (self.duties(), BTreeSet::new());
        for bead in view.sessions.values::<Bead>(&Index::WorkingSet)? {
            let Some(template) = config.template(&bead.template).filter(|_| bead.run.is_some())
            else {
                continue;
            };
            let record = match records.get(&bead.id) {
                Some(record) => Some(record.clone()),
                None if self.is_staged(template) || self.memory.runs.contains_key(&bead.tag()) => {
                    view.agent(&bead.id)?
                }
                None => continue,
            };
            let grace = self.grace(&bead, template, record.as_deref())?;
            if !bead.is_up() && grace.is_none() {
                continue;
            }
            records.remove(&bead.id);
            followed.insert(bead.tag());
            let duty = self.duty(&bead, &mut duties)?;
            self.present(&bead, template, record.as_deref());
            self.follow(&bead, template, record.as_ref(), duty, grace)?;
        }
        for record in records.into_values() {
            let mut commit = self.begin();
            commit.replace(Some(&record), record.ended());
            self.submit(commit)?;
        }
        let over = self.memory.runs.extract_if(.., |tag, _| !followed.contains(tag));
        self.plan.reports.extend(over.flat_map(|(_, memory)| memory.give_up("it is not running")));
        Ok(())
    }

    pub(super) fn is_staged(&self, template: &Template) -> bool {
        let manner = Manner::of(&template.process, self.facts.config);
        has_stages(&template.process, template.nudge.as_ref(), manner)
    }

    fn duties(&self) -> Duties {
        let mut owned = BTreeMap::new();
        let free = self.assigned.iter().filter(|work| work.waiting_for.is_empty());
        for status in [WorkStatus::InProgress, WorkStatus::Open] {
            for work in free.clone().filter(|work| work.status == status) {
                if let Some(owner) = &work.assignee {
                    owned.entry(owner.clone()).or_insert_with(|| work.clone());
                }
            }
        }
        Duties { owned, queued: BTreeMap::new() }
    }

    fn duty(&self, bead: &Bead, duties: &mut Duties) -> Result<Option<Duty>, Error> {
        let mut work = duties.owned.get(&bead.id.token()).cloned();
        if work.is_none() && bead.origin == Origin::Ephemeral {
            if !duties.queued.contains_key(&bead.template) {
                let mut first =
                    self.facts.view.listed(&Listing::Queue(bead.template.clone()), 1)?;
                duties.queued.insert(bead.template.clone(), first.pop());
            }
            work.clone_from(&duties.queued[&bead.template]);
        }
        Ok(work.map(|work| Duty {
            item: work.id.clone(),
            is_begun: work.status == WorkStatus::InProgress,
        }))
    }

    /// Whether the sessions of `template` may be set to work.
    pub(super) fn leave(&self, template: &Template) -> Leave {
        if self.embargoes.is_empty() {
            return Leave::Free;
        }
        if let Some(embargo) =
            template.scopes().find_map(|it| self.embargo(&Embargo::key_of_scope(&it)))
        {
            return Leave::Barred(embargo.why);
        }
        match self.embargo(&Embargo::key_of_account(&template.process.account())) {
            Some(embargo) if embargo.tickets == 0 => Leave::Waiting(embargo.why),
            Some(_) => Leave::ByTicket,
            None => Leave::Free,
        }
    }

    /// What the stop of `bead` may wait for, if it is being stopped.
    fn grace(
        &self,
        bead: &Bead,
        template: &Template,
        record: Option<&AgentRecord>,
    ) -> Result<Option<Grace>, Error> {
        let (city, config) = (self.facts.city, self.facts.config);
        let Some(reason) = bead.stopping().filter(|_| !self.seen(&bead.tag()).is_over()) else {
            return Ok(None);
        };
        let record = record.filter(|record| record.epoch == bead.epoch);
        // An agent can do all of its work while no controller runs. What it has spent would then
        // never be counted, unless one look finds its transcript.
        if reason == StopReason::DrainAck {
            let is_metered = Program::of(&template.process).is_some()
                && config.settings().runtime != RuntimeKind::K8s;
            let is_unseen = !self.facts.looks.contains_key(&bead.tag())
                && record.is_none_or(|it| it.stage != Stage::Ended);
            return Ok((is_metered && is_unseen).then_some(Grace::FirstLook));
        }
        let can_wait = match reason {
            StopReason::Drift | StopReason::ScaleDown | StopReason::CityStop => true,
            StopReason::RestartRequest => self.is_marked_for_age(bead),
            _ => false,
        };
        // These do not always change the mark, and do not wait.
        let is_pressing = bead.closing
            || bead.held
            || !bead.eligible
            || city.suspends(config, template)
            || matches!(self.leave(template), Leave::Barred(_));
        if !can_wait || is_pressing || record.is_none_or(|record| record.stage == Stage::Ended) {
            return Ok(None);
        }
        let is_city_stop = city.stopped || reason == StopReason::CityStop;
        let overseer = || self.facts.view.get::<Overseer>(&DetailKey::Overseer);
        let waits = !is_city_stop || overseer()?.is_some_and(|overseer| overseer.drains);
        Ok(waits.then_some(Grace::EndOfTurn))
    }

    fn follow(
        &mut self,
        bead: &Arc<Bead>,
        template: &Template,
        record: Option<&Arc<AgentRecord>>,
        duty: Option<Duty>,
        grace: Option<Grace>,
    ) -> Result<(), Error> {
        let tag = bead.tag();
        let (is_alive, output_at) = match self.seen(&tag) {
            Seen::Listed(Condition::Alive { last_activity, .. }) => (true, *last_activity),
            Seen::Listed(_) | Seen::Absent => (false, None),
        };
        let is_recorded = record.is_some_and(|record| record.is_current(bead));
        if !is_alive && !is_recorded && !self.memory.runs.contains_key(&tag) {
            return Ok(());
        }
        let situation = Situation {
            bead,
            template,
            config: self.facts.config,
            config_revision: self.facts.city.config_revision,
            record: record.map(Arc::as_ref),
            is_alive,
            output_at,
            look: self.facts.looks.get(&tag),
            duty,
            leave: self.leave(template),
            is_provider_serving: self.is_provider_serving(template, record.map(Arc::as_ref))?,
            grace,
            clock: self.facts.clock,
        };
        let step = agent::step(&situation, self.memory.runs.get(&tag).cloned().unwrap_or_default());
        if grace.is_some() && step.record.stage != Stage::Ended {
            self.plan.draining.insert(tag.clone());
        }
        // Of a program without hints there is nothing to store, unless it needs a person.
        let is_blank = !is_recorded
            && !self.is_staged(template)
            && step.record.question.is_none()
            && step.record.hindrance.is_none();
        let mut commit = self.begin();
        if !is_blank && record.is_none_or(|record| **record != step.record) {
            commit.replace(record, step.record.clone());
        }
        self.note_provider(&mut commit, template, &step)?;
        if let Some(reason) = step.stop {
            stop(&mut commit, bead, reason);
        }
        if commit.is_empty() {
            self.plan.settled.push((tag, step));
            return Ok(());
        }
        commit.sessions.guards.push(Guard::unchanged(bead));
        commit.events.extend(step.notes.iter().map(|note| CityEvent::of_agent(bead, note.clone())));
        self.submit_step(commit, Some((tag, step)))
    }
}

/// Has `commit` mark the run of `bead` as stopping.
pub(super) fn stop(commit: &mut CityCommit, bead: &Arc<Bead>, reason: StopReason) {
    let mut marked = Bead::clone(bead);
    marked.mark_stopping(reason);
    commit.sessions.events.push(Event::of_bead(Some(bead), &marked, Reason::Stopping(reason)));
    commit.sessions.replace(Some(bead), marked);
}

//! The controller of the whole city. It runs the session model's controller inside it, one pass of
//! that for each of its own, and a driver performs its [`Request`]s in the same way.
//!
//! The session model is shown an observation that takes the agents into account. Its starts become
//! staged starts, and what it wants typed goes to the agent controller. A stop that is to wait for
//! the end of a turn is held here.

use alloc::{
    collections::{BTreeMap, BTreeSet},
    string::ToString,
    sync::Arc,
    vec::Vec,
};
use core::mem::take;

pub use super::protocol::{Effect, Reply, Report, Request};
use super::{
    CityCommit, CityView, DetailKey, Overseer,
    pass::{self, Facts, Plan},
};
use crate::{
    agent::{DeadlineClock, Look, Memory, Opening, Order, Step},
    base::{error::Error, limits::RETRY, time::Timestamp},
    session::{
        config::Fingerprint,
        machine::{
            controller as sessions,
            controller::{Role, Wait},
            tape::Frame,
        },
        records::{home::Home, tag::Tag},
        runtime::{self, Launch, Observation, Stop},
        store::{Unreadable, Verdict},
    },
};

/// The state of one controller.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Controller {
    sessions: sessions::Controller,
    role: Role,
    has_resigned: bool,
    host: Fingerprint,
    memory: pass::Memory,
    /// The runs whose stops are to wait, by the last pass.
    draining: BTreeSet<Tag>,
    /// Those of their stops that the session model has issued. To it they are still under way.
    held_stops: Vec<Stop>,
    /// What the session model is to hear when it next wakes.
    unheard: Vec<runtime::Report>,
    /// What the current pass has decided to do, once its commits have been tried.
    effects: Vec<Effect>,
    /// The longest wait that the agents allow after the current pass.
    wait: Option<Wait>,
    phase: Phase,
    fault: Option<Error>,
    /// The session model's own tape, if that is wanted.
    frames: Option<Vec<Frame>>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
enum Phase {
    /// The session model reads, so as to take the fence.
    Unelected,
    Observing,
    Reading(Observation, BTreeMap<Tag, Look>),
    /// The agents' commits are tried, each with the step that counts if it is applied.
    StoringAgents(Vec<CityCommit>, Vec<Option<(Tag, Step)>>),
    /// The session model's are.
    StoringSessions(Vec<CityCommit>),
    /// The records of these starts are read, to see which conversations have begun.
    Opening(Vec<Launch>),
    Issuing(Vec<Effect>),
    Waiting(Wait),
    Done(Result<(), Error>),
}

impl Controller {
    /// A controller that has yet to take the fence. The arguments are those of
    /// [`sessions::Controller::new`] and [`sessions::Controller::at`].
    pub fn new(role: Role, host: Fingerprint, home: Option<Home>) -> Self {
        Self {
            sessions: sessions::Controller::new(role, host).at(home),
            role,
            has_resigned: false,
            host,
            memory: pass::Memory::default(),
            draining: BTreeSet::new(),
            held_stops: Vec::new(),
            unheard: Vec::new(),
            effects: Vec::new(),
            wait: None,
            phase: Phase::Unelected,
            fault: None,
            frames: None,
        }
    }

    /// From now on, keeps what the session model is told and decides, for [`Self::take_frames`].
    pub fn keep_frames(&mut self) {
        self.frames.get_or_insert_default();
    }

    /// The frames of the session model's [tape](crate::tape) since the last call. The driver adds
    /// the first, and those of the store.
    pub fn take_frames(&mut self) -> Vec<Frame> {
        self.frames.as_mut().map(take).unwrap_or_default()
    }

    /// The fence that it has taken.
    pub fn fence(&self) -> Option<u64> {
        self.sessions.fence()
    }

    /// Has it act as if another had taken the fence. See [`sessions::Controller::resign`].
    pub fn resign(&mut self) {
        self.note(|| Frame::Resigned);
        // Its deadlines are the next leader's to keep.
        (self.has_resigned, self.wait) = (true, None);
        self.sessions.resign();
        // The session model awaits the report of each start, so those must still be made.
        if let Phase::Issuing(effects) = &mut self.phase {
            effects.retain(|it| matches!(it, Effect::Session(_) | Effect::Agent(Order::Spawn(_))));
        } else {
            self.effects.retain(|effect| matches!(effect, Effect::Session(_)));
            if !matches!(self.phase, Phase::Opening(_)) {
                self.phase = self.follow_sessions();
            }
        }
    }

    /// The failure of the store that it last carried on from, for the driver to tell someone.
    pub fn take_fault(&mut self) -> Option<Error> {
        self.sessions.take_fault().or(self.fault.take())
    }

    /// Tells it that the clock has jumped to `now`, or that the machine has slept until then.
    pub fn note_jump(&mut self, now: Timestamp) {
        self.note(|| Frame::Jumped(now));
        self.sessions.note_jump(now);
        self.memory.runs.values_mut().for_each(Memory::note_jump);
    }

    /// What it needs next.
    pub fn request(&self) -> Request<'_> {
        match &self.phase {
            Phase::Observing => Request::Observe,
            Phase::Unelected | Phase::Reading(..) | Phase::Opening(_) => Request::Read,
            Phase::StoringAgents(commits, _) | Phase::StoringSessions(commits) => {
                Request::Commit(commits)
            }
            Phase::Issuing(effects) => Request::Issue(effects),
            Phase::Waiting(wait) => Request::Wait(*wait),
            Phase::Done(result) => Request::Exit(result),
        }
    }

    /// Takes the answer to [`request`](Self::request). An answer to anything else is ignored.
    pub fn reply(&mut self, reply: Reply<'_>) {
        let phase = core::mem::replace(&mut self.phase, Phase::Unelected);
        self.phase = match (phase, reply) {
            (Phase::Unelected, Reply::Read(view, clock)) => self.seek_election(view, clock),
            (Phase::Observing, Reply::Observed(observation, looks)) => {
                Phase::Reading(observation, looks)
            }
            (Phase::Reading(observation, looks), Reply::Read(view, clock)) => {
                self.pass(view, observation, &looks, clock)
            }
            (Phase::Reading(observation, _), Reply::Failed(error, now)) => {
                self.show(observation);
                self.fail_sessions(error, now)
            }
            (Phase::StoringAgents(commits, steps), Reply::Committed(verdicts)) => {
                self.stored_agents(commits, steps, verdicts)
            }
            (Phase::StoringAgents(..), Reply::Failed(error, now)) => self.fail_agents(error, now),
            (Phase::StoringSessions(commits), Reply::Committed(verdicts)) => {
                let commits = commits.into_iter().map(|commit| commit.sessions);
                self.note(|| Frame::Committed(commits.collect(), verdicts.to_vec()));
                self.sessions.reply(sessions::Reply::Committed(verdicts));
                self.follow_sessions()
            }
            (Phase::Unelected | Phase::StoringSessions(_), Reply::Failed(error, now)) => {
                self.fail_sessions(error, now)
            }
            (Phase::Opening(launches), Reply::Read(view, clock)) => {
                self.open(launches, Ok(view), clock.now())
            }
            (Phase::Opening(launches), Reply::Failed(error, now)) => {
                self.open(launches, Err(error), now)
            }
            (Phase::Issuing(_), Reply::Issued) => self.follow_sessions(),
            (Phase::Waiting(_), Reply::Woken(reports, now)) => self.wake(reports, now),
            (phase, _) => phase,
        };
    }

    /// The first election of such a controller also stores when that was.
    fn seek_election(&mut self, view: CityView<'_>, clock: &dyn DeadlineClock) -> Phase {
        let mut first = CityCommit::default();
        let note_time = |overseer: &mut Overseer| _ = overseer.since.get_or_insert(clock.now());
        if let Err(error) = first.edit(view, &DetailKey::Overseer, Overseer::default, note_time) {
            return self.fail_sessions(error, clock.now());
        }
        self.note(|| Frame::Read(clock.now()));
        self.sessions.reply(sessions::Reply::Read(view.sessions, clock));
        let mut phase = self.follow_sessions();
        if let Phase::StoringSessions(commits) = &mut phase {
            commits.iter_mut().for_each(|election| election.changes.append(&mut first.changes));
        }
        phase
    }

    /// The controllers above decide first, and the session model then decides from the same snapshot.
    fn pass(
        &mut self,
        view: CityView<'_>,
        observation: Observation,
        looks: &BTreeMap<Tag, Look>,
        clock: &dyn DeadlineClock,
    ) -> Phase {
        let (mut plan, is_ending) = match self.plan(view, &observation, looks, clock) {
            Ok(planned) => planned,
            Err(error) => {
                self.show(observation);
                return self.fail_sessions(Unreadable(error.message), clock.now());
            }
        };
        let shown = plan.show(observation);
        // A controller that is about to end must first see through what it has under way. If the
        // session model would end now, this pass is kept from it.
        let is_busy = !plan.commits.is_empty()
            || plan.is_unfinished
            || self.memory.git.is_busy(self.role.is_lasting() || self.role == Role::Stop)
            || (self.memory.errands.is_busy()
                && !self.role.is_lasting()
                && self.role != Role::Stop)
            || self.memory.metering.is_busy()
            || self.memory.telling.is_busy()
            || (plan.is_busy() && !self.role.is_lasting());
        let would_end_early = is_ending && is_busy && {
            let mut trial = self.sessions.clone();
            trial.reply(sessions::Reply::Observed(shown.clone()));
            trial.reply(sessions::Reply::Read(view.sessions, clock));
            matches!(trial.request(), sessions::Request::Exit(Ok(())))
        };
        if would_end_early || plan.changes_embargo {
            self.wait_at_most(Wait::Until(clock.now().after(RETRY)));
        } else {
            self.show(shown);
            self.note(|| Frame::Read(clock.now()));
            self.sessions.reply(sessions::Reply::Read(view.sessions, clock));
        }
        if plan.is_unfinished {
            self.wait_at_most(Wait::No);
        }
        self.draining = take(&mut plan.draining);
        let released = self.held_stops.extract_if(.., |stop| !self.draining.contains(&stop.tag));
        self.effects.extend(released.map(|stop| Effect::Session(runtime::Effect::Stop(stop))));
        self.effects.append(&mut plan.effects);
        self.unheard.extend(plan.reports);
        plan.next_deadline.into_iter().for_each(|at| self.wait_at_most(Wait::Until(at)));
        plan.settled.into_iter().for_each(|(tag, step)| self.take_step(tag, step));
        if plan.commits.is_empty() {
            self.follow_sessions()
        } else {
            Phase::StoringAgents(plan.commits, plan.pending)
        }
    }

    /// The plan, and whether the controller ends once the city has settled.
    fn plan(
        &mut self,
        view: CityView<'_>,
        observation: &Observation,
        looks: &BTreeMap<Tag, Look>,
        clock: &dyn DeadlineClock,
    ) -> Result<(Plan, bool), Error> {
        // Whatever is wrong with these two, the session model finds too, and reports.
        let Ok((city, config)) = view.sessions.city_and_config() else {
            return Ok((Plan::holding(self.draining.clone()), false));
        };
        if self.has_resigned || Some(city.fence) != self.fence() {
            // The stops that wait are the next leader's to make.
            let left = self.held_stops.drain(..);
            self.unheard.extend(left.map(|stop| runtime::Report::Stopped(stop.tag, Ok(()))));
            return Ok((Plan::default(), false));
        }
        let (host, is_lasting) = (self.host, self.role.is_lasting());
        let facts = Facts {
            view,
            city: &city,
            config: &config,
            observation,
            looks,
            clock,
            host,
            is_lasting,
        };
        // A pass that fails halfway has ordered nothing, and must not remember that it has.
        let pass::Memory { metering, telling, git, errands, .. } = &self.memory;
        let before = (metering.clone(), telling.clone(), git.clone(), errands.clone());
        let plan = pass::run(facts, &mut self.memory).inspect_err(|_| {
            let memory = &mut self.memory;
            (memory.metering, memory.telling, memory.git, memory.errands) = before;
        })?;
        Ok((plan, city.stopped || !is_lasting))
    }

    fn show(&mut self, observation: Observation) {
        self.note(|| Frame::Observed(observation.clone()));
        self.sessions.reply(sessions::Reply::Observed(observation));
    }

    /// Commit, then act: a step's orders are given only once its record is stored.
    fn stored_agents(
        &mut self,
        mut commits: Vec<CityCommit>,
        mut steps: Vec<Option<(Tag, Step)>>,
        verdicts: &[Verdict],
    ) -> Phase {
        let tried = verdicts.len().min(commits.len());
        for (commit, verdict) in commits.drain(..tried).zip(verdicts) {
            // To the session model's tape, these are the writes of someone else.
            if *verdict == Verdict::Applied && !commit.sessions.writes.is_empty() {
                self.note(|| Frame::Store(commit.sessions.writes));
            }
        }
        for (step, verdict) in steps.drain(..tried).zip(verdicts) {
            if let (Some((tag, step)), Verdict::Applied) = (step, verdict) {
                self.take_step(tag, step);
            }
        }
        self.wait_at_most(Wait::No);
        if commits.is_empty() {
            self.follow_sessions()
        } else {
            Phase::StoringAgents(commits, steps)
        }
    }

    fn take_step(&mut self, tag: Tag, step: Step) {
        if step.memory == Memory::default() {
            self.memory.runs.remove(&tag);
        } else {
            self.memory.runs.insert(tag, step.memory);
        }
        self.effects.extend(step.orders.into_iter().map(Effect::Agent));
        self.unheard.extend(step.reports);
        if let Some(deadline) = step.next_deadline {
            self.wait_at_most(Wait::Until(deadline));
        }
    }

    fn wait_at_most(&mut self, wait: Wait) {
        self.wait = Some(self.wait.map_or(wait, |earlier| shorter(earlier, wait)));
    }

    fn fail_sessions(&mut self, error: Unreadable, now: Timestamp) -> Phase {
        self.note(|| Frame::Failed(error.0.clone(), now));
        self.sessions.reply(sessions::Reply::Failed(error, now));
        self.follow_sessions()
    }

    /// The steps that were being stored are dropped, and the next pass decides them anew.
    fn fail_agents(&mut self, error: Unreadable, now: Timestamp) -> Phase {
        if !self.role.is_lasting() {
            return Phase::Done(Err(error.into()));
        }
        self.fault = Some(error.into());
        self.wait_at_most(Wait::Until(now.after(RETRY)));
        self.follow_sessions()
    }

    /// Goes on with whatever the session model needs next, and at the end of its pass with the
    /// effects of both.
    fn follow_sessions(&mut self) -> Phase {
        let wait = match self.sessions.request() {
            sessions::Request::Read => return Phase::Unelected,
            sessions::Request::Commit(commits) => {
                return Phase::StoringSessions(commits.iter().cloned().map(Into::into).collect());
            }
            sessions::Request::Issue(effects) => return self.take_effects(effects.to_vec()),
            sessions::Request::Exit(result) => return Phase::Done(result.clone()),
            sessions::Request::Wait(wait) if self.unheard.is_empty() => Some(wait),
            sessions::Request::Wait(_) => Some(Wait::No),
            sessions::Request::Observe => None,
        };
        if !self.effects.is_empty() {
            return Phase::Issuing(take(&mut self.effects));
        }
        let wait = wait.into_iter().chain(self.wait.take()).reduce(shorter);
        wait.map_or(Phase::Observing, Phase::Waiting)
    }

    fn take_effects(&mut self, effects: Vec<runtime::Effect>) -> Phase {
        self.note(|| Frame::Issued(effects.clone()));
        self.sessions.reply(sessions::Reply::Issued);
        let mut launches = Vec::new();
        for effect in effects {
            match effect {
                runtime::Effect::Start(launch) => launches.push(*launch),
                runtime::Effect::Type(typing) => {
                    self.memory.runs.entry(typing.tag.clone()).or_default().want_typed(typing);
                    self.wait_at_most(Wait::No);
                }
                runtime::Effect::Stop(stop) if self.draining.contains(&stop.tag) => {
                    self.held_stops.push(stop)
                }
                other => self.effects.push(Effect::Session(other)),
            }
        }
        if launches.is_empty() { self.follow_sessions() } else { Phase::Opening(launches) }
    }

    fn open(
        &mut self,
        launches: Vec<Launch>,
        view: Result<CityView<'_>, Unreadable>,
        now: Timestamp,
    ) -> Phase {
        let store = view.map_err(Error::from);
        let store = store.and_then(|view| Ok((view, view.sessions.city_and_config()?.1)));
        for launch in launches {
            let tag = launch.tag.clone();
            let opening = store.clone().and_then(|(view, config)| {
                let record = if launch.resumes() { view.agent(&tag.bead)? } else { None };
                Ok(Opening::new(launch, record.as_deref(), &config, now))
            });
            match opening {
                Ok(opening) => self.effects.push(Effect::Agent(Order::Spawn(Arc::new(opening)))),
                Err(error) => {
                    self.unheard.push(runtime::Report::Started(tag, Err(error.to_string())));
                }
            }
        }
        self.follow_sessions()
    }

    fn wake(&mut self, reports: Vec<Report>, now: Timestamp) -> Phase {
        for report in reports {
            match report {
                Report::Session(report) => self.unheard.push(report),
                Report::Read(readings) => self.memory.metering.hear(readings),
                Report::Notified(result) => self.memory.telling.hear(result, now),
                Report::Git(job, finding) => self.memory.git.hear(&job, finding, now),
                Report::Errand(ticket, answer) => self.memory.errands.hear(&ticket, answer, now),
                Report::Agent(tag, outcome) => {
                    if let Some(memory) = self.memory.runs.get_mut(&tag) {
                        memory.hear(outcome, now);
                    }
                }
            }
        }
        if matches!(self.sessions.request(), sessions::Request::Wait(_)) {
            let reports = take(&mut self.unheard);
            self.note(|| Frame::Woken(reports.clone(), now));
            self.sessions.reply(sessions::Reply::Woken(reports, now));
        }
        self.follow_sessions()
    }

    fn note(&mut self, frame: impl FnOnce() -> Frame) {
        if let Some(frames) = &mut self.frames {
            frames.push(frame());
        }
    }
}

fn shorter(left: Wait, right: Wait) -> Wait {
    match (left, right) {
        (Wait::Until(left), Wait::Until(right)) => Wait::Until(left.min(right)),
        (Wait::No, _) | (_, Wait::No) => Wait::No,
    }
}

//! The controller's sequencing: take the fence, then observe, read, commit, act and wait, over and
//! over. A driver performs each [`Request`] and hands back the [`Reply`].

use alloc::{format, string::String, vec::Vec};

use serde::{Deserialize, Serialize};

use crate::{
    base::{
        error::{Code, Error},
        limits::RETRY,
        time::{Clock, Timestamp},
    },
    session::{
        config::Fingerprint,
        reconcile::{Memory, Plan, reconcile},
        records::{
            city::{City, deposed},
            home::Home,
            journal::{Event, Reason},
        },
        rules::fleet::Fleet,
        runtime::{Condition, Effect, Observation, Report},
        store::{Commit, Snapshot, Unreadable, Verdict},
    },
};

/// Why a controller runs, and so when it ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    /// Clears the stop mark, and runs until the city has been stopped again.
    Serve,
    /// The same, but leaves the stop mark as it is: a standby takes over.
    Relieve,
    /// Clears the stop mark, and runs until there is nothing to do right now.
    Settle,
    /// The same, but leaves the stop mark as it is.
    Stop,
}

impl Role {
    /// Whether it runs until the city is stopped.
    pub fn is_lasting(self) -> bool {
        matches!(self, Self::Serve | Self::Relieve)
    }

    fn keeps_stop_mark(self) -> bool {
        matches!(self, Self::Relieve | Self::Stop)
    }
}

/// What a [`Controller`] needs next.
#[derive(Clone, Copy, Debug)]
pub enum Request<'a> {
    /// Answer with [`Reply::Observed`].
    Observe,
    /// Answer with [`Reply::Read`].
    Read,
    /// Apply the first of these, or the first several in order, and answer with [`Reply::Committed`].
    Commit(&'a [Commit]),
    /// Set these going without waiting for them, and answer with [`Reply::Issued`].
    Issue(&'a [Effect]),
    /// Answer with [`Reply::Woken`] when anything may have changed, and no later than this.
    Wait(Wait),
    /// The controller is over.
    Exit(&'a Result<(), Error>),
}

/// The longest that a controller may be left waiting.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Wait {
    /// Not at all: the last pass changed something.
    No,
    /// Until then.
    Until(Timestamp),
}

/// The answer to a [`Request`].
pub enum Reply<'a> {
    /// The city's runtimes, as they were after the last [`Reply::Woken`].
    Observed(Observation),
    /// The store, and the time.
    Read(&'a dyn Snapshot, &'a dyn Clock),
    /// What became of the commits that were tried.
    Committed(&'a [Verdict]),
    /// The effects are under way.
    Issued,
    /// The effects that have ended since the last such answer, and the time.
    Woken(Vec<Report>, Timestamp),
    /// The store could not be read or written, at this time. A commit may or may not have been applied.
    Failed(Unreadable, Timestamp),
}

/// The state of one controller.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Controller {
    role: Role,
    home: Option<Home>,
    /// The fence that it holds, once it has been elected.
    fence: Option<u64>,
    has_resigned: bool,
    memory: Memory,
    phase: Phase,
    fault: Option<Error>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
enum Phase {
    Unelected,
    Electing(Commit, u64),
    Observing,
    Reading(Observation),
    /// Each commit is removed from the plan once it has been tried. If it was applied, its starts
    /// are added to the plan's effects.
    Committing(Plan),
    Issuing(Vec<Effect>, Wait),
    Waiting(Wait),
    Done(Result<(), Error>),
}

impl Controller {
    /// A controller that has yet to take the fence. `host` stands for its store and its machine's
    /// boot: a run that is found dead under another host was interrupted, and did not fail.
    pub fn new(role: Role, host: Fingerprint) -> Self {
        Self::remembering(role, Memory::new(host))
    }

    pub(crate) fn remembering(role: Role, mut memory: Memory) -> Self {
        memory.persistent = role.is_lasting();
        Self {
            role,
            home: None,
            fence: None,
            has_resigned: false,
            memory,
            phase: Phase::Unelected,
            fault: None,
        }
    }

    /// The same controller, which lists the runtimes of `home` alone. Every controller of a store
    /// that can be reached from several places needs one.
    #[must_use]
    pub fn at(self, home: Option<Home>) -> Self {
        Self { home, ..self }
    }

    /// Whether it has taken the fence.
    pub fn is_elected(&self) -> bool {
        self.fence.is_some()
    }

    /// The fence that it has taken.
    pub fn fence(&self) -> Option<u64> {
        self.fence
    }

    /// Makes it act as if another controller had been elected: it commits nothing more, stops those
    /// of its own starts that land too late, and exits.
    pub fn resign(&mut self) {
        self.has_resigned = true;
        match self.phase {
            Phase::Done(_) => {}
            _ if !self.memory.has_starts() => self.phase = Phase::Done(Err(deposed())),
            // These effects are already recorded as in flight, so they must still be issued, or
            // their reports would never come.
            Phase::Issuing(..) => {}
            _ => self.phase = Phase::Observing,
        }
    }

    /// Takes the last store failure that it survived, so that the driver can report it.
    pub fn take_fault(&mut self) -> Option<Error> {
        self.fault.take()
    }

    /// Tells it that the clock has jumped to `now`, or that the machine has slept until then. A driver
    /// does so before it hands over a time from after the jump.
    pub fn note_jump(&mut self, now: Timestamp) {
        self.memory.note_jump(now);
    }

    /// What it needs next.
    pub fn request(&self) -> Request<'_> {
        match &self.phase {
            Phase::Unelected | Phase::Reading(_) => Request::Read,
            Phase::Electing(commit, _) => Request::Commit(core::slice::from_ref(commit)),
            Phase::Observing => Request::Observe,
            Phase::Committing(plan) => Request::Commit(&plan.commits),
            Phase::Issuing(effects, _) => Request::Issue(effects),
            Phase::Waiting(wait) => Request::Wait(*wait),
            Phase::Done(result) => Request::Exit(result),
        }
    }

    /// Takes the answer to [`request`](Self::request). An answer to anything else is ignored.
    pub fn reply(&mut self, reply: Reply<'_>) {
        let phase = core::mem::replace(&mut self.phase, Phase::Unelected);
        self.phase = match (phase, reply) {
            (Phase::Unelected, Reply::Read(snapshot, _)) => {
                self.seek_election(snapshot).unwrap_or_else(|error| Phase::Done(Err(error)))
            }
            (Phase::Electing(_, fence), Reply::Committed([Verdict::Applied])) => {
                self.fence = Some(fence);
                Phase::Observing
            }
            (Phase::Electing(..), Reply::Committed(_)) => Phase::Unelected,
            (Phase::Observing, Reply::Observed(observation)) => Phase::Reading(observation),
            (Phase::Reading(observation), Reply::Read(snapshot, clock)) => self
                .pass(snapshot, &observation, clock)
                .unwrap_or_else(|error| self.recover(error, Vec::new(), clock.now())),
            (Phase::Committing(plan), Reply::Committed(verdicts)) => self.committed(plan, verdicts),
            (Phase::Committing(plan), Reply::Failed(error, now)) => {
                self.recover(error.into(), plan.effects, now)
            }
            (
                Phase::Unelected | Phase::Electing(..) | Phase::Reading(_),
                Reply::Failed(error, now),
            ) => self.recover(error.into(), Vec::new(), now),
            (Phase::Issuing(_, wait), Reply::Issued) => Phase::Waiting(wait),
            (Phase::Waiting(_), Reply::Woken(reports, now)) => {
                reports.into_iter().for_each(|report| self.memory.hear(report, now));
                Phase::Observing
            }
            (phase, _) => phase,
        };
    }

    fn seek_election(&self, snapshot: &dyn Snapshot) -> Result<Phase, Error> {
        let (city, config) = snapshot.city_and_config()?;
        city.check_home(self.home.as_ref())?;
        if self.home.as_ref().is_some_and(|home| !home.suits(&config)) {
            let message = "the config has just moved the sessions elsewhere";
            return Err(Error::new(Code::RuntimeFailed, message, "run the command again"));
        }
        let mut commit = Commit {
            events: [Event::of_city(Reason::ControllerElected)].into(),
            ..Commit::default()
        };
        let (fence, stopped) = (city.fence + 1, city.stopped && self.role.keeps_stop_mark());
        let home = self.home.clone();
        commit.replace(Some(&city), City { fence, stopped, home, ..City::clone(&city) });
        Ok(Phase::Electing(commit, fence))
    }

    fn pass(
        &mut self,
        snapshot: &dyn Snapshot,
        observation: &Observation,
        clock: &dyn Clock,
    ) -> Result<Phase, Error> {
        let spared = self.memory.spared_ids();
        let fleet = Fleet::read_leaving_ids(snapshot, Some(observation), clock.now(), spared)?;
        if self.has_resigned || Some(fleet.city.fence) != self.fence {
            let wait = Wait::Until(clock.now().after(RETRY));
            let stops = self.memory.withdraw(&fleet, observation);
            return Ok(stops.map_or(Phase::Done(Err(deposed())), |stops| self.issue(stops, wait)));
        }
        let city = fleet.city.clone();
        let patrol = fleet.config.settings().patrol_interval;
        let patrol = if doubt(observation).is_some() { patrol.min(RETRY) } else { patrol };
        let plan = reconcile(fleet, observation, &mut self.memory, clock);
        self.memory.note_plan(&plan.commits);
        if !plan.commits.is_empty() {
            return Ok(Phase::Committing(plan));
        }
        let patrol = clock.now().after(patrol);
        let wait = Wait::Until(plan.next_deadline.map_or(patrol, |deadline| deadline.min(patrol)));
        let next = self.issue(plan.effects, wait);
        let settled = !self.memory.is_acting()
            && (city.stopped || (!self.role.is_lasting() && !self.memory.is_asking()));
        Ok(match (settled, self.trouble(observation), next) {
            // Nothing runs and nothing is under way, so the city gives up its home, and the next
            // controller may run anywhere.
            (true, None, Phase::Waiting(_)) if city.stopped && city.home.is_some() => {
                let mut commit = Commit::default();
                commit.replace(Some(&city), City { home: None, ..City::clone(&city) });
                let (commits, launches) = ([commit].into(), [Vec::new()].into());
                Phase::Committing(Plan { commits, launches, ..Plan::default() })
            }
            (true, None, Phase::Waiting(_)) => Phase::Done(Ok(())),
            (true, Some(trouble), _) if !self.role.is_lasting() => Phase::Done(Err(Error::new(
                Code::RuntimeFailed,
                trouble,
                "correct that, then run the command again",
            ))),
            // Only reminders are left to issue. A delivered one sends no report to wake the
            // controller, so the final pass follows without a wait.
            (true, None, Phase::Issuing(effects, _)) => Phase::Issuing(effects, Wait::No),
            (.., next) => next,
        })
    }

    /// What keeps a city that has nothing to do from counting as settled.
    fn trouble(&self, observation: &Observation) -> Option<String> {
        doubt(observation).or_else(|| self.memory.failed_stop())
    }

    /// Commit, then act: a start is issued only once its epoch is stored.
    fn committed(&mut self, mut plan: Plan, verdicts: &[Verdict]) -> Phase {
        let tried = verdicts.len().min(plan.commits.len());
        let decided = plan.commits.drain(..tried).zip(plan.launches.drain(..tried));
        for ((commit, launches), verdict) in decided.zip(verdicts) {
            let starts = launches.into_iter().map(|launch| Effect::Start(launch.into()));
            match verdict {
                Verdict::Applied => plan.effects.extend(starts),
                Verdict::Conflict => self.memory.note_refusal(&commit),
            }
        }
        if plan.commits.is_empty() {
            self.issue(plan.effects, Wait::No)
        } else {
            Phase::Committing(plan)
        }
    }

    fn issue(&mut self, effects: Vec<Effect>, wait: Wait) -> Phase {
        effects.iter().for_each(|effect| self.memory.issue(effect));
        if effects.is_empty() { Phase::Waiting(wait) } else { Phase::Issuing(effects, wait) }
    }

    /// Handles a failure of the store. An elected controller in a lasting role tries again shortly,
    /// and leaves the sessions running meanwhile. Any other exits with the error.
    fn recover(&mut self, error: Error, effects: Vec<Effect>, now: Timestamp) -> Phase {
        if self.role.is_lasting() && self.is_elected() {
            self.fault = Some(error);
            self.issue(effects, Wait::Until(now.after(RETRY)))
        } else {
            Phase::Done(Err(error))
        }
    }
}

/// What an observation leaves unknown, if anything.
fn doubt(observation: &Observation) -> Option<String> {
    match observation {
        Observation::Unknown(why) => Some(format!("the sessions cannot be listed: {why}")),
        Observation::Listed(sightings) => {
            let unsure = sightings.iter().find(|seen| seen.condition == Condition::Unknown)?;
            Some(format!("it is not known whether session {} still runs", unsure.tag.bead))
        }
    }
}

//! One command from start to finish: read, decide, commit, read again on a conflict, and wait for
//! the outcome. A driver performs each [`Request`] and hands back the [`Reply`].

use alloc::{format, string::String, sync::Arc};

use crate::{
    base::{
        error::{Code, Error},
        limits::CONFIRMATION,
        names::{BeadId, NamedId, Token},
        phrase::word,
        time::{Clock, Timer, TimerKind, Timestamp},
    },
    session::{
        command::{self, Action, Command, Decision, Goal, Halt, Invocation, Outcome},
        config::Config,
        records::{
            backing::Backing,
            bead::{Bead, State},
            pace::Pace,
        },
        rules::gate::{Applicant, Gate},
        runtime::{Condition, Observation},
        store::{Commit, Index, Key, Snapshot, Unreadable, Verdict},
    },
};

/// What a [`Client`] needs next.
#[derive(Clone, Copy, Debug)]
pub enum Request<'a> {
    /// Answer with [`Reply::Read`].
    Read,
    /// Apply this, let the controller know, and answer with [`Reply::Committed`].
    Commit(&'a Commit),
    /// Answer with [`Reply::Observed`].
    Observe,
    /// Answer with [`Reply::Waited`] when the store may have changed, and within a moment in any case.
    Wait,
    /// The command is over.
    Done(&'a Result<Outcome, Error>),
}

/// The answer to a [`Request`].
pub enum Reply<'a> {
    /// The store, the time, and whether a controller is serving.
    Read(&'a dyn Snapshot, &'a dyn Clock, Presence),
    /// What became of the commit.
    Committed(Verdict),
    /// The city's runtimes.
    Observed(Observation),
    /// Time has passed.
    Waited,
    /// The store could not be read or written.
    Failed(Unreadable),
}

/// Whether a controller is serving the city.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Presence {
    /// One is.
    Running,
    /// None is.
    Absent,
}

/// The state of one command.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Client {
    invocation: Arc<Invocation>,
    phase: Phase,
    /// When waiting ends, once it has begun.
    patience: Option<Timestamp>,
    created: Option<BeadId>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
enum Phase {
    Deciding,
    Committing(Arc<Decision>),
    Checking(Goal),
    /// Waits to check the goal again or, with none, to decide again.
    Waiting(Option<Goal>),
    /// With no controller to ask, looks whether this `active` bead really runs.
    Observing(Arc<Bead>),
    Done(Result<Outcome, Error>),
}

impl Client {
    /// A client that is about to run `invocation`.
    pub fn new(invocation: impl Into<Invocation>) -> Self {
        let invocation = Arc::new(invocation.into());
        Self { invocation, phase: Phase::Deciding, patience: None, created: None }
    }

    /// The command being run.
    pub fn invocation(&self) -> &Invocation {
        &self.invocation
    }

    /// The session that a creation has stored. It exists even if the command then fails to start it.
    pub fn created(&self) -> Option<&BeadId> {
        self.created.as_ref()
    }

    /// What it needs next.
    pub fn request(&self) -> Request<'_> {
        match &self.phase {
            Phase::Deciding | Phase::Checking(_) => Request::Read,
            Phase::Committing(decision) => {
                decision.commit.as_ref().map_or(Request::Wait, Request::Commit)
            }
            Phase::Waiting(_) => Request::Wait,
            Phase::Observing(_) => Request::Observe,
            Phase::Done(outcome) => Request::Done(outcome),
        }
    }

    /// Takes the answer to [`request`](Self::request). An answer to anything else is ignored.
    pub fn reply(&mut self, reply: Reply<'_>) {
        let next = match (self.phase.clone(), reply) {
            (Phase::Done(_), _) => return,
            (_, Reply::Failed(error)) => Err(error.into()),
            (Phase::Deciding, Reply::Read(snapshot, clock, presence)) => {
                let decided = command::decide(snapshot, clock.now(), &self.invocation);
                self.follow(decided, snapshot, clock, presence)
            }
            (Phase::Committing(decision), Reply::Committed(Verdict::Applied)) => {
                self.conclude(&decision)
            }
            (Phase::Committing(decision), Reply::Committed(Verdict::Conflict)) => {
                Ok(self.retry(&decision))
            }
            (Phase::Checking(goal), Reply::Read(snapshot, clock, presence)) => {
                self.check(goal, snapshot, clock, presence)
            }
            (Phase::Waiting(goal), Reply::Waited) => {
                Ok(goal.map_or(Phase::Deciding, Phase::Checking))
            }
            (Phase::Observing(bead), Reply::Observed(observation)) => {
                seen_running(bead, &observation)
            }
            _ => return,
        };
        self.phase = next.unwrap_or_else(|error| Phase::Done(Err(error)));
    }

    /// Whether the next read is one to decide from.
    pub(crate) fn is_deciding(&self) -> bool {
        self.phase == Phase::Deciding
    }

    /// Takes what another has decided from that read, in place of the read itself.
    pub(crate) fn adopt(
        &mut self,
        decided: Result<Decision, Halt>,
        snapshot: &dyn Snapshot,
        clock: &dyn Clock,
        presence: Presence,
    ) {
        let next = self.follow(decided, snapshot, clock, presence);
        self.phase = next.unwrap_or_else(|error| Phase::Done(Err(error)));
    }

    fn follow(
        &mut self,
        decided: Result<Decision, Halt>,
        snapshot: &dyn Snapshot,
        clock: &dyn Clock,
        presence: Presence,
    ) -> Result<Phase, Error> {
        match decided {
            Ok(decision) if decision.commit.is_some() => Ok(Phase::Committing(Arc::new(decision))),
            Ok(decision) => self.conclude(&decision),
            Err(Halt::Refused(error)) => Err(error),
            Err(Halt::Barrier(identity)) => {
                let (_, config) = snapshot.city_and_config()?;
                if presence == Presence::Running
                    && self.has_patience(&config, identity.token(), clock)
                {
                    return Ok(Phase::Waiting(None));
                }
                let hint = match presence {
                    Presence::Running => {
                        "nothing was written; try again once `gc session list` no longer shows it"
                    }
                    Presence::Absent => {
                        "nothing was written; `gc start` or `gc reconcile` finishes the close"
                    }
                };
                Err(Error::new(
                    Code::TargetClosing,
                    format!("the session of `{identity}` is still closing"),
                    hint,
                ))
            }
        }
    }

    fn conclude(&mut self, decision: &Decision) -> Result<Phase, Error> {
        if let (Command::New(_) | Command::ProviderCreate(_), Some(Goal::Started(bead, _))) =
            (&self.invocation.command, &decision.goal)
        {
            self.created = Some(bead.clone());
        }
        let outcome = decision.outcome.clone()?;
        Ok(decision
            .goal
            .clone()
            .filter(|_| self.invocation.wait)
            .map_or(Phase::Done(Ok(outcome)), Phase::Checking))
    }

    /// Decides again after a conflict. A close is retried by the ID of the bead that it first
    /// found, because by now the name could lead to that bead's successor.
    fn retry(&mut self, lost: &Decision) -> Phase {
        if let Some(Goal::Closed(bead)) = &lost.goal {
            Arc::make_mut(&mut self.invocation).command =
                Command::Session(Action::Close, bead.token());
        }
        Phase::Deciding
    }

    fn has_patience(&mut self, config: &Config, subject: Token, clock: &dyn Clock) -> bool {
        let longest = config.settings().longest_wait();
        let at = *self.patience.get_or_insert_with(|| clock.now().after(longest));
        let at = at.within(longest, clock.now());
        !clock.is_due(&Timer { kind: TimerKind::Patience, subject, at })
    }

    fn check(
        &mut self,
        goal: Goal,
        snapshot: &dyn Snapshot,
        clock: &dyn Clock,
        presence: Presence,
    ) -> Result<Phase, Error> {
        let (city, config) = snapshot.city_and_config()?;
        let (subject, awaited) = match &goal {
            Goal::Succeeded(identity, generation) => {
                match successor(snapshot, identity, *generation)? {
                    Some(bead) => {
                        return self.check(
                            Goal::Started(bead.id.clone(), 1),
                            snapshot,
                            clock,
                            presence,
                        );
                    }
                    None => (identity.token(), "start"),
                }
            }
            Goal::Closed(id) => {
                match snapshot.value::<Bead>(&Key::Id(id.token()))?.filter(|bead| !bead.is_open()) {
                    Some(bead) => return Ok(Phase::Done(Ok(Outcome::Session(bead)))),
                    None => (id.token(), "close"),
                }
            }
            Goal::Started(id, epoch) => {
                if let Some(bead) = snapshot.value::<Bead>(&Key::Id(id.token()))? {
                    if has_started(&bead, *epoch, Backing::of(&bead, &config, &city), clock)? {
                        return Ok(Phase::Done(Ok(Outcome::Session(bead))));
                    }
                    if presence == Presence::Absent && bead.is_serving() {
                        return Ok(Phase::Observing(bead));
                    }
                }
                (id.token(), "start")
            }
        };
        if presence == Presence::Absent {
            Err(no_controller(&subject, awaited))
        } else if self.has_patience(&config, subject.clone(), clock) {
            Ok(Phase::Waiting(Some(goal)))
        } else {
            let message =
                format!("session {subject} did not {awaited} in time; the intent is kept");
            let hint =
                format!("`gc session why {}` shows what it waits for", word(subject.as_str()));
            Err(Error::new(Code::TimedOut, message, hint))
        }
    }
}

fn successor(
    snapshot: &dyn Snapshot,
    identity: &NamedId,
    after: u32,
) -> Result<Option<Arc<Bead>>, Unreadable> {
    let candidates = snapshot.values::<Bead>(&Index::Candidates(identity.clone()))?;
    Ok(candidates.into_iter().find(|bead| bead.generation() > Some(after)))
}

/// Whether a wake that `epoch` was to serve has been served; an error if it will not be.
fn has_started(
    bead: &Bead,
    epoch: u32,
    backing: Backing<'_>,
    clock: &dyn Clock,
) -> Result<bool, Error> {
    bead.check_not_closing()?;
    if let Some(exit) = bead
        .last_exit
        .as_ref()
        .filter(|exit| exit.failed && exit.epoch >= epoch && !bead.wake_pending)
    {
        let output = if exit.output.is_empty() {
            String::new()
        } else {
            format!("\n{}", exit.output.trim_end())
        };
        let message = format!(
            "session {} ({}) failed to start: {}{output}",
            bead.handle(),
            bead.id,
            exit.summary
        );
        let hint = format!("correct that, then run `gc session wake {}`", word(bead.id.as_str()));
        return Err(Error::new(Code::StartFailed, message, hint));
    }
    let (applicant, pace) = (Applicant::Bead(bead), Pace::default());
    let gate = Gate { applicant, backing, is_contested: false, pace, embargo: None };
    gate.refusal().map_or(Ok(()), Err)?;
    Ok(match &bead.run {
        None => !bead.wake_pending,
        Some(_) if bead.state == State::Creating || (bead.wake_pending && bead.epoch < epoch) => {
            false
        }
        // Even a program that fails at once may be seen alive for an instant, so the run must last
        // a short while before the wake reports success.
        Some(run) => {
            let at = run.started_at.after(CONFIRMATION).within(CONFIRMATION, clock.now());
            clock.is_due(&Timer { kind: TimerKind::Confirmation, subject: bead.id.token(), at })
        }
    })
}

fn seen_running(bead: Arc<Bead>, observation: &Observation) -> Result<Phase, Error> {
    let tag = bead.tag();
    match observation {
        Observation::Listed(sightings)
            if sightings.iter().any(|seen| {
                seen.tag == tag && matches!(seen.condition, Condition::Alive { .. })
            }) =>
        {
            Ok(Phase::Done(Ok(Outcome::Session(bead))))
        }
        Observation::Listed(_) | Observation::Unknown(_) => {
            Err(no_controller(&bead.id.token(), "start"))
        }
    }
}

fn no_controller(subject: &Token, awaited: &str) -> Error {
    let message =
        format!("no controller is running to {awaited} session {subject}; the intent is kept");
    Error::new(
        Code::ControllerNotRunning,
        message,
        "run `gc start`, or `gc reconcile` to act on it once",
    )
}

//! `gc stop`, from start to finish. A driver performs each [`Request`] and hands back the [`Reply`].
//!
//! The stop mark is set, and a controller that serves sees the stop through. Once none is left, this
//! command takes the seat and acts as the controller itself, to end whatever remains.

use alloc::format;
use core::time::Duration;

use crate::{
    base::{
        error::{Code, Error},
        time::{Clock, Timer, TimerKind, Timestamp},
    },
    session::{command::Command, store::Snapshot},
};

/// What a [`CityStop`] needs next.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Request<'a> {
    /// Answer whether this process can list the city's runtimes.
    CanList,
    /// Answer whether the shared store hears from any controller, leading or not.
    HasController,
    /// Try to take the controller's seat, keep it, and answer whether that succeeded.
    TakeSeat,
    /// Run this command, and answer with [`Reply::Done`].
    Run(&'a Command),
    /// Answer with [`Reply::Read`].
    Read,
    /// Run a controller in the role [`Stop`](crate::controller::Role::Stop) to its end, from the seat
    /// that was taken, and answer with [`Reply::Done`].
    ActAsController,
    /// Answer with [`Reply::Waited`] in a moment.
    Wait,
    /// The command is over.
    Exit(&'a Result<(), Error>),
}

/// The answer to a [`Request`].
#[non_exhaustive]
pub enum Reply<'a> {
    /// The answer to a question.
    Answer(bool),
    /// What was asked for has been done.
    Done,
    /// The store.
    Read(&'a dyn Snapshot),
    /// Time has passed.
    Waited(&'a dyn Clock),
    /// What was asked for has failed.
    Failed(Error),
}

/// The state of one `gc stop`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct CityStop {
    store: StoreKind,
    /// How long it waits for other controllers to end.
    patience: Duration,
    gives_up_at: Option<Timestamp>,
    phase: Phase,
}

/// The kind of store that the city has.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum StoreKind {
    /// In its directory, so that all of its controllers are on this machine.
    Embedded,
    /// On a server.
    Shared,
    /// The same, and the command runs where the city's files are not, as in a pod.
    SharedWithoutFiles,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
enum Phase {
    /// Asks whether the runtimes can be listed from here. If they can, they are stopped in the
    /// ordinary way instead of being abandoned.
    LookingBeforeAbandoning,
    AskingBeforeAbandoning,
    Abandoning,
    AskingForControllers,
    Marking(AfterMark),
    ReadingHome,
    /// The city has no home, so nothing is known to run. If this process can list runtimes, it
    /// still looks for strays.
    LookingForStrays,
    TakingSeat,
    Acting,
    Waiting,
    Over(Result<(), Error>),
}

/// What follows once the stop mark is set.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum AfterMark {
    Wait,
    ReadHome,
    Act,
}

impl CityStop {
    /// A stop that waits for at most `patience` for the city's controllers to end.
    pub fn new(store: StoreKind, patience: Duration) -> Self {
        Self { store, patience, gives_up_at: None, phase: first_of_round(store) }
    }

    /// The same stop, which takes the operator's word that sessions which cannot be seen from here
    /// are gone with the place that they ran in.
    #[must_use]
    pub fn abandoning(self) -> Self {
        Self { phase: Phase::LookingBeforeAbandoning, ..self }
    }

    /// What it needs next.
    pub fn request(&self) -> Request<'_> {
        match &self.phase {
            Phase::LookingBeforeAbandoning | Phase::LookingForStrays => Request::CanList,
            Phase::AskingBeforeAbandoning | Phase::AskingForControllers => Request::HasController,
            Phase::Abandoning => Request::Run(&Command::Abandon),
            Phase::Marking(_) => Request::Run(&Command::Stop),
            Phase::ReadingHome => Request::Read,
            Phase::TakingSeat => Request::TakeSeat,
            Phase::Acting => Request::ActAsController,
            Phase::Waiting => Request::Wait,
            Phase::Over(result) => Request::Exit(result),
        }
    }

    /// Takes the answer to [`request`](Self::request). An answer to anything else is ignored.
    pub fn reply(&mut self, reply: Reply<'_>) {
        self.phase = match (&self.phase, reply) {
            (Phase::Over(_), _) => return,
            (_, Reply::Failed(error)) => Phase::Over(Err(error)),
            (Phase::LookingBeforeAbandoning, Reply::Answer(true)) => first_of_round(self.store),
            (Phase::LookingBeforeAbandoning, Reply::Answer(false)) => Phase::AskingBeforeAbandoning,
            (Phase::AskingBeforeAbandoning, Reply::Answer(true)) => {
                Phase::Over(Err(still_served()))
            }
            (Phase::AskingBeforeAbandoning, Reply::Answer(false)) => Phase::Abandoning,
            (Phase::Abandoning, Reply::Done) => first_of_round(self.store),
            // The mark is set in every round, because a controller that was only just starting clears it.
            (Phase::AskingForControllers, Reply::Answer(true)) => Phase::Marking(AfterMark::Wait),
            (Phase::AskingForControllers, Reply::Answer(false)) => {
                Phase::Marking(AfterMark::ReadHome)
            }
            // The mark is set once more after the seat is taken, when no other controller can clear
            // it.
            (Phase::TakingSeat, Reply::Answer(true)) => Phase::Marking(AfterMark::Act),
            (Phase::TakingSeat, Reply::Answer(false)) => Phase::Marking(AfterMark::Wait),
            (Phase::Marking(AfterMark::Wait), Reply::Done) => Phase::Waiting,
            (Phase::Marking(AfterMark::ReadHome), Reply::Done) => Phase::ReadingHome,
            (Phase::Marking(AfterMark::Act), Reply::Done) => Phase::Acting,
            (Phase::ReadingHome, Reply::Read(snapshot)) => self.go_by_home(snapshot),
            (Phase::LookingForStrays, Reply::Answer(true)) => Phase::TakingSeat,
            (Phase::LookingForStrays, Reply::Answer(false)) => Phase::Over(Ok(())),
            (Phase::Acting, Reply::Done) => Phase::Over(Ok(())),
            (Phase::Waiting, Reply::Waited(clock)) => self.try_again(clock),
            _ => return,
        };
    }

    fn go_by_home(&self, snapshot: &dyn Snapshot) -> Phase {
        match snapshot.city_and_config() {
            Err(error) => Phase::Over(Err(error)),
            Ok((city, _)) if city.home.is_some() => Phase::TakingSeat,
            Ok(_) if self.store == StoreKind::SharedWithoutFiles => Phase::Over(Ok(())),
            Ok(_) => Phase::LookingForStrays,
        }
    }

    fn try_again(&mut self, clock: &dyn Clock) -> Phase {
        let at = self.gives_up_at.unwrap_or(clock.now().after(self.patience));
        self.gives_up_at = Some(at);
        let at = at.within(self.patience, clock.now());
        if !clock.is_due(&Timer { kind: TimerKind::Patience, subject: "city".into(), at }) {
            return first_of_round(self.store);
        }
        let message = format!("the controller has not ended within {}s", self.patience.as_secs());
        let hint = "`gc status` or the controller's log says what it cannot stop, and why";
        Phase::Over(Err(Error::new(Code::TimedOut, message, hint)))
    }
}

/// The first phase of each attempt. With an embedded store, trying the seat shows whether a
/// controller is left. With a shared one, the seat is not taken while any controller is heard from,
/// because a standby must get it in order to see the stop and exit too.
fn first_of_round(store: StoreKind) -> Phase {
    match store {
        StoreKind::Embedded => Phase::TakingSeat,
        StoreKind::Shared | StoreKind::SharedWithoutFiles => Phase::AskingForControllers,
    }
}

fn still_served() -> Error {
    let message = "a controller still runs where the sessions do";
    Error::new(Code::ControllerRunning, message, "run `gc stop` without `--abandon`")
}

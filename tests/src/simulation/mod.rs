//! A city on a scripted machine with a clock that stands still, driven one request at a time.

mod by_hand;
mod machine;

use std::{sync::Arc, time::Duration};

use gc_adapters::store::Store;
use gc_core::{
    city::relocation,
    client::{self, Client, Presence},
    command::{Invocation, Outcome},
    config::{Config, Fingerprint},
    controller::{self, Controller, Role, Wait},
    error::Error,
    forecast::{Forecast, Surroundings, forecast},
    home::Home,
    store::{Commit, Verdict, Write},
    tape::Frame,
    time::{Clock, Timestamp},
};

pub use self::machine::{Behaviour, Machine};
use crate::Fallible;

/// When every simulation begins: 2026-01-01T00:00:00Z.
pub const BEGINNING: Timestamp = Timestamp(1_767_225_600_000);
/// A controller that needs more passes than this at one instant is running away.
const MAX_PASSES: usize = 200;
const COMMAND_POLL: Duration = Duration::from_millis(100);

/// A store, a machine, a clock and perhaps a controller.
pub struct Simulation<S> {
    /// The store.
    pub store: S,
    /// Everything else.
    pub machine: Machine,
    /// The time.
    pub now: Timestamp,
    /// How many commits have been applied, apart from elections.
    pub writes: usize,
    /// The journal, in words.
    pub changes: Vec<String>,
    /// Why the last controller gave up, if it did.
    pub failure: Option<Error>,
    /// How many effects have been issued.
    pub effects: usize,
    /// The tape of each controller so far, apart from those that are driven by hand.
    pub tapes: Vec<Vec<Frame>>,
    /// Every write so far, with which a new tape begins.
    log: Vec<Write>,
    /// The second seat is only ever filled by hand.
    seats: [Option<Controller>; 2],
    boots: u32,
}

fn home(place: &[&str]) -> Fallible<Option<Home>> {
    Ok(match *place {
        [] => None,
        ["at", host] => Some(Home { name: host.into(), namespace: None }),
        ["in", namespace] => {
            Some(Home { name: namespace.into(), namespace: Some(namespace.into()) })
        }
        _ => return Err("expected `at HOST` or `in NAMESPACE`".into()),
    })
}

impl<S: Store> Simulation<S> {
    /// A simulation with no controller yet.
    pub fn new(store: S) -> Self {
        Self {
            store,
            machine: Machine::default(),
            now: BEGINNING,
            writes: 0,
            effects: 0,
            changes: Vec::new(),
            failure: None,
            tapes: Vec::new(),
            log: Vec::new(),
            seats: [None, None],
            boots: 0,
        }
    }

    /// What the current boot's controllers start runs under.
    pub fn host(&self) -> Fingerprint {
        Fingerprint::of_texts([self.boots.to_string().as_str()])
    }

    /// Ends the controller, without a word to anything that it has under way.
    pub fn end_controller(&mut self) {
        (0..self.seats.len()).for_each(|seat| self.vacate(seat));
    }

    /// Elects a new controller, in place of any other.
    pub fn start_controller(&mut self, role: Role) -> Fallible<()> {
        self.start_controller_at(role, &[])
    }

    /// The same, at the place that a step names: `at HOST`, `in NAMESPACE`, or none.
    pub fn start_controller_at(&mut self, role: Role, place: &[&str]) -> Fallible<()> {
        self.end_controller();
        let home = home(place)?;
        self.seats[0] = Some(Controller::new(role, self.host()).at(home.clone()));
        let began = Frame::Began(role, self.host(), home);
        self.tapes.push(vec![began, Frame::Store(self.log.clone())]);
        let writes = self.writes;
        self.advance_while(|request| !matches!(request, controller::Request::Observe))?;
        self.writes = writes;
        Ok(())
    }

    /// Replaces the controller. In a city that is being stopped, `gc stop` is what takes over.
    pub fn crash(&mut self) -> Fallible<()> {
        let (city, _) = self.store.read(|snapshot| snapshot.city_and_config())??;
        self.start_controller(if city.stopped { Role::Stop } else { Role::Serve })
    }

    /// Does as `gc stop` does once its mark is set: takes the controller's role if nobody has it.
    pub fn see_stop_through(&mut self) -> Fallible<()> {
        if self.seats[0].is_none() { self.start_controller(Role::Stop) } else { Ok(()) }
    }

    /// Tells the controller that it has lost the lead.
    pub fn resign(&mut self) {
        self.seats[0].iter_mut().for_each(Controller::resign);
        self.record(Frame::Resigned);
    }

    /// Whether a controller runs.
    pub fn has_controller(&self) -> bool {
        self.seats.iter().any(Option::is_some)
    }

    fn vacate(&mut self, seat: usize) {
        self.seats[seat] = None;
        self.machine.lose_controller(seat);
    }

    /// Loses every controller, runtime and effect.
    pub fn cut_power(&mut self) {
        self.end_controller();
        self.boots += 1;
        self.machine.reboot();
    }

    /// Loses every runtime and effect, and starts a controller under a new boot.
    pub fn reboot(&mut self) -> Fallible<()> {
        self.cut_power();
        self.start_controller(Role::Serve)
    }

    /// Sets the clock, as opposed to letting time pass.
    pub fn jump_to(&mut self, now: Timestamp) {
        self.now = now;
        self.seats.iter_mut().flatten().for_each(|controller| controller.note_jump(now));
        if self.has_controller() {
            self.record(Frame::Jumped(now));
        }
    }

    /// How long the controller would sleep if nothing woke it, if it is waiting.
    pub fn controller_sleep(&self) -> Option<Duration> {
        match self.seats[0].as_ref()?.request() {
            controller::Request::Wait(Wait::No) => Some(Duration::ZERO),
            controller::Request::Wait(Wait::Until(deadline)) => Some(deadline.since(self.now)),
            _ => None,
        }
    }

    /// Observes, reads and decides one pass.
    pub fn plan(&mut self) -> Fallible<()> {
        self.finish_pass()?;
        self.advance_while(|request| !matches!(request, controller::Request::Read))?;
        self.advance()
    }

    /// Applies the commits of the pass that is under way.
    pub fn commit(&mut self) -> Fallible<()> {
        self.advance_while(|request| matches!(request, controller::Request::Commit(_)))
    }

    /// Applies the commits of the pass that is under way, and issues its effects.
    pub fn finish_pass(&mut self) -> Fallible<()> {
        use controller::Request::{Commit, Exit, Issue};
        self.advance_while(|request| matches!(request, Commit(_) | Issue(_) | Exit(_)))
    }

    /// Finishes the pass that is under way, or else runs one.
    pub fn pass(&mut self) -> Fallible<()> {
        use controller::Request::{Commit, Issue};
        if !matches!(self.seats[0].as_ref().map(Controller::request), Some(Commit(_) | Issue(_))) {
            self.plan()?;
        }
        self.finish_pass()
    }

    /// Runs passes until one does nothing.
    pub fn settle(&mut self) -> Fallible<()> {
        for _ in 0..MAX_PASSES {
            let effects = self.effects;
            self.pass()?;
            if self.controller_sleep() != Some(Duration::ZERO) && self.effects == effects {
                return Ok(());
            }
        }
        Err(format!("the controller is still busy after {MAX_PASSES} passes").into())
    }

    fn advance_while(&mut self, more: impl Fn(controller::Request<'_>) -> bool) -> Fallible<()> {
        while self.seats[0].as_ref().is_some_and(|controller| more(controller.request())) {
            self.advance()?;
        }
        Ok(())
    }

    /// Performs one request of the controller's.
    fn advance(&mut self) -> Fallible<()> {
        use controller::{Reply, Request};
        let Some(mut controller) = self.seats[0].take() else { return Ok(()) };
        let frame = match controller.request() {
            Request::Observe => {
                controller.reply(Reply::Observed(self.machine.observe()));
                Frame::Observed(self.machine.observe())
            }
            Request::Read => {
                self.store.read(|snapshot| controller.reply(Reply::Read(snapshot, &self.now)))?;
                Frame::Read(self.now)
            }
            Request::Commit(commits) => {
                let (commits, verdicts) = (commits.to_vec(), self.apply(commits)?);
                controller.reply(Reply::Committed(&verdicts));
                Frame::Committed(commits, verdicts)
            }
            Request::Issue(effects) => {
                let effects = effects.to_vec();
                self.effects += effects.len();
                effects.iter().for_each(|effect| self.machine.issue(0, effect.clone(), self.now));
                controller.reply(Reply::Issued);
                Frame::Issued(effects)
            }
            Request::Wait(_) => {
                self.machine.end_checks(self.now);
                let reports = self.machine.take_reports(0, |_| true);
                controller.reply(Reply::Woken(reports.clone(), self.now));
                Frame::Woken(reports, self.now)
            }
            Request::Exit(result) => {
                self.failure = result.clone().err();
                self.vacate(0);
                return Ok(());
            }
        };
        self.record(frame);
        controller.take_fault().map_or(Ok(()), Err)?;
        self.seats[0] = Some(controller);
        Ok(())
    }

    fn record(&mut self, frame: Frame) {
        if let Some(tape) = self.tapes.last_mut() {
            tape.push(frame);
        }
    }

    fn apply(&mut self, commits: &[Commit]) -> Fallible<Vec<Verdict>> {
        let verdicts = self.store.apply(commits, self.now)?;
        for (commit, _) in
            commits.iter().zip(&verdicts).filter(|(_, verdict)| **verdict == Verdict::Applied)
        {
            self.writes += 1;
            self.changes.extend(commit.events.iter().map(ToString::to_string));
            self.log.extend_from_slice(&commit.writes);
        }
        Ok(verdicts)
    }

    /// Starts a controller that finds the city's directory moved.
    pub fn move_directory(&mut self) -> Fallible<()> {
        self.end_controller();
        let commit = self.store.read(|snapshot| relocation(snapshot, self.now))??;
        self.apply(commit.as_slice())?;
        self.start_controller(Role::Serve)
    }

    /// What `gc plan` would say of `offered`.
    pub fn forecast(&mut self, offered: Arc<Config>) -> Fallible<Result<Forecast, Error>> {
        let (presence, host) = (self.presence(), self.host());
        let around =
            Surroundings { sightings: &self.machine.runtimes, presence, host, now: self.now };
        Ok(self.store.read(|snapshot| forecast(snapshot, around, offered))?)
    }

    fn presence(&self) -> Presence {
        if self.has_controller() { Presence::Running } else { Presence::Absent }
    }

    /// Lets a command read and decide.
    pub fn begin(&mut self, invocation: impl Into<Invocation>) -> Fallible<Client> {
        let mut client = Client::new(invocation);
        self.serve(&mut client, &{ self.now })?;
        Ok(client)
    }

    /// Performs one request of a command's.
    fn serve(&mut self, client: &mut Client, clock: &dyn Clock) -> Fallible<()> {
        use client::{Reply, Request};
        let (served, presence) = (self.has_controller(), self.presence());
        match client.request() {
            Request::Read => {
                self.store.read(|snapshot| client.reply(Reply::Read(snapshot, clock, presence)))?
            }
            Request::Commit(commit) => {
                let verdicts = self.apply(std::slice::from_ref(commit))?;
                if verdicts == [Verdict::Applied] && served {
                    self.record(Frame::Store(commit.writes.clone()));
                }
                verdicts.into_iter().for_each(|verdict| client.reply(Reply::Committed(verdict)));
            }
            Request::Observe => client.reply(Reply::Observed(self.machine.observe())),
            Request::Wait | Request::Done(_) => client.reply(Reply::Waited),
        }
        Ok(())
    }

    /// Takes a command to its end. While it waits its own clock runs on, and the controller settles
    /// if the command waits for an outcome; the city's clock stands still.
    pub fn finish(&mut self, mut client: Client) -> Fallible<Result<Outcome, Error>> {
        self.drive(&mut client)
    }

    pub(crate) fn drive(&mut self, client: &mut Client) -> Fallible<Result<Outcome, Error>> {
        let mut waited = Duration::ZERO;
        loop {
            match client.request() {
                client::Request::Done(outcome) => return Ok(outcome.clone()),
                client::Request::Wait => {
                    if client.invocation().wait {
                        self.settle()?;
                    }
                    waited = waited * 2 + COMMAND_POLL;
                }
                client::Request::Read | client::Request::Commit(_) | client::Request::Observe => {}
            }
            self.serve(client, &self.now.after(waited))?;
        }
    }

    /// Runs a command from start to end.
    pub fn run(&mut self, invocation: impl Into<Invocation>) -> Fallible<Result<Outcome, Error>> {
        self.finish(Client::new(invocation))
    }
}

//! The states of one world, and the steps between them.

use std::{mem::take, sync::Arc, time::Duration};

use gc_core::{
    bead::Bead,
    city::City,
    client::{self, Client, Presence},
    command::Command,
    config::Fingerprint,
    controller::{Controller, Reply, Request, Role},
    home::Home,
    runtime::{Effect, Report},
    stop::{self, CityStop, StoreKind},
    store::{MemoryStore, Record, Stored},
    tenure::{Office, Tenure},
    time::{Clock, Timer, TimerKind, Timestamp},
};

use super::{Fault, StopOrder, Succession};
use crate::{
    NOW, Sight,
    runtimes::{Runtime, Runtimes},
};

const INFALLIBLE: &str = "a store in memory cannot fail";

/// One state of a world.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct State {
    store: Arc<MemoryStore>,
    runtimes: Runtimes,
    /// The controllers that lead, or once did.
    pub(super) processes: Vec<Process>,
    pub(super) standbys: u8,
    /// The `gc stop` that is under way.
    pub(super) stop: Option<CityStop>,
    stop_has_seat: bool,
    pub(super) has_given_stop: bool,
    /// Whether there was an instant during that stop at which the mark was set and nothing ran.
    pub(super) was_stopped_meanwhile: bool,
    starts_made: u8,
    faults_suffered: u8,
}

/// One controller.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Process {
    controller: Arc<Controller>,
    role: Role,
    tenure: Tenure,
    reports: Vec<Report>,
    pub(super) has_lead: bool,
    pub(super) is_cut_off: bool,
    pub(super) has_resigned: bool,
}

/// One step.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Action {
    /// The controller at this position has its next request answered.
    Serve(usize),
    /// It asks itself whether it must resign. Any blindness has lasted long by then.
    Review(usize),
    /// A standby takes the lead, which is free.
    TakeOver,
    /// An operator runs `gc start`.
    Start,
    /// An operator gives `gc stop`.
    GiveStop,
    /// That command has its next request answered.
    GoOnStopping,
    Suffer(Fault),
}

/// What a step did that the state does not show.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Happening {
    Nothing,
    /// The controller at this position tried a commit.
    Committed(usize),
    Resigned(usize),
    Abandoned,
    StopSucceeded,
}

impl Action {
    pub(super) fn is_certain(self) -> bool {
        !matches!(self, Self::Start | Self::GiveStop | Self::Suffer(_))
    }
}

/// The clock by which every wait for others is over.
struct Late;

impl Clock for Late {
    fn now(&self) -> Timestamp {
        NOW
    }

    fn is_due(&self, timer: &Timer) -> bool {
        timer.kind == TimerKind::Patience
    }
}

/// A controller, among the others.
struct Seen<'a>(&'a Process, &'a State);

impl Office for Seen<'_> {
    fn still_leads(&self) -> bool {
        self.0.has_lead
    }

    fn is_between_passes(&self) -> bool {
        matches!(self.0.controller.request(), Request::Observe)
    }

    fn has_standby(&self) -> bool {
        self.1.standbys > 0
    }
}

fn cluster(world: &Succession, name: &str) -> Option<Home> {
    let namespace = world.config.settings().pods().map(|pods| pods.namespace.clone());
    world.is_shared.then(|| Home { name: name.into(), namespace })
}

/// Where the operator gives the stop.
fn place_of_stop(world: &Succession) -> Option<Home> {
    cluster(world, if world.stop == Some(StopOrder::Abandon) { "away" } else { "home" })
}

impl State {
    pub(super) fn first(world: &Succession) -> Self {
        let city = City { config_revision: 1, ..City::default() };
        let store = MemoryStore::from_iter([city.into(), Record::Config(world.config.clone())]);
        let mut state = Self {
            store: store.into(),
            runtimes: Runtimes::default(),
            processes: Vec::new(),
            standbys: world.standbys,
            stop: None,
            stop_has_seat: false,
            has_given_stop: false,
            was_stopped_meanwhile: false,
            starts_made: 0,
            faults_suffered: 0,
        };
        state.seat(Role::Serve, cluster(world, "home"));
        while !state.is_session_up() {
            state.serve(0);
        }
        state
    }

    pub(super) fn actions(&self, world: &Succession) -> Vec<Action> {
        let own = (0..self.processes.len()).flat_map(|at| [Action::Serve(at), Action::Review(at)]);
        let others = [Action::TakeOver, Action::Start, Action::GiveStop, Action::GoOnStopping];
        let faults = world.faults.iter().filter(|_| self.faults_suffered < world.fault_budget);
        own.chain(others).chain(faults.copied().map(Action::Suffer)).collect()
    }

    pub(super) fn after(&self, action: Action, world: &Succession) -> Option<(Self, Happening)> {
        let (mut next, mut happening) = (self.clone(), Happening::Nothing);
        match action {
            Action::Serve(position) => happening = next.serve(position),
            Action::Review(position) => {
                let process = &self.processes[position];
                if process.has_resigned {
                    return None;
                }
                process.tenure.reason_to_resign(&Seen(process, self), &Late)?;
                Arc::make_mut(&mut next.processes[position].controller).resign();
                next.processes[position].has_resigned = true;
                happening = Happening::Resigned(position);
            }
            Action::TakeOver if self.standbys > 0 && self.is_lead_free() => {
                next.standbys -= 1;
                next.seat(Role::Relieve, cluster(world, "home"));
            }
            Action::Start if self.starts_made < world.starts && self.is_lead_free() => {
                next.starts_made += 1;
                next.seat(Role::Serve, cluster(world, "home"));
            }
            Action::GiveStop if !self.has_given_stop => next.give_stop(world)?,
            Action::GoOnStopping => happening = next.go_on_stopping(world)?,
            Action::Suffer(fault) => next.suffer(fault)?,
            Action::TakeOver | Action::Start | Action::GiveStop => return None,
        }
        let is_stopping = self.stop.is_some() || next.stop.is_some();
        next.was_stopped_meanwhile |= is_stopping && next.is_stopped();
        Some((next, happening))
    }

    fn is_lead_free(&self) -> bool {
        !self.stop_has_seat && self.processes.iter().all(|process| !process.has_lead)
    }

    fn seat(&mut self, role: Role, home: Option<Home>) {
        self.processes.push(Process {
            tenure: Tenure::new(home.as_ref()),
            controller: Controller::new(role, Fingerprint::of_texts([])).at(home).into(),
            role,
            reports: Vec::new(),
            has_lead: true,
            is_cut_off: false,
            has_resigned: false,
        });
    }

    fn serve(&mut self, position: usize) -> Happening {
        let process = &mut self.processes[position];
        let (before, mut happening) = (process.controller.clone(), Happening::Nothing);
        let controller = Arc::make_mut(&mut process.controller);
        match before.request() {
            Request::Observe => {
                let sight = if process.is_cut_off { Sight::Blind } else { Sight::Clear };
                let observation = self.runtimes.observe(&sight);
                process.tenure.note(&observation, NOW);
                controller.reply(Reply::Observed(observation));
            }
            Request::Read => controller.reply(Reply::Read(&*self.store, &NOW)),
            Request::Commit(commits) => {
                let verdict = Arc::make_mut(&mut self.store).commit(&commits[0]).expect(INFALLIBLE);
                controller.reply(Reply::Committed(&[verdict]));
                happening = Happening::Committed(position);
            }
            Request::Issue(effects) => {
                for effect in effects {
                    process.reports.extend(perform(effect, &mut self.runtimes));
                }
                controller.reply(Reply::Issued);
            }
            Request::Wait(_) => controller.reply(Reply::Woken(take(&mut process.reports), NOW)),
            Request::Exit(result) => {
                let role = self.processes.remove(position).role;
                if let (Role::Stop, Some(stop)) = (role, &mut self.stop) {
                    stop.reply(
                        result.clone().map_or_else(stop::Reply::Failed, |()| stop::Reply::Done),
                    );
                }
            }
        }
        happening
    }

    fn give_stop(&mut self, world: &Succession) -> Option<()> {
        let kind = if world.is_shared { StoreKind::Shared } else { StoreKind::Embedded };
        let stop = CityStop::new(kind, Duration::from_secs(60));
        self.stop = Some(match world.stop? {
            StopOrder::Plain => stop,
            StopOrder::Abandon => stop.abandoning(),
        });
        self.has_given_stop = true;
        Some(())
    }

    fn go_on_stopping(&mut self, world: &Succession) -> Option<Happening> {
        let (before, mut happening) = (self.stop.clone()?, Happening::Nothing);
        let store = self.store.clone();
        let reply = match before.request() {
            stop::Request::CanList => {
                stop::Reply::Answer(self.city().check_home(place_of_stop(world).as_ref()).is_ok())
            }
            stop::Request::HasController => {
                stop::Reply::Answer(self.standbys > 0 || !self.is_lead_free())
            }
            stop::Request::TakeSeat => {
                self.stop_has_seat = self.is_lead_free();
                stop::Reply::Answer(self.stop_has_seat)
            }
            stop::Request::Run(command) => {
                self.run(command);
                if *command == Command::Abandon {
                    happening = Happening::Abandoned;
                }
                stop::Reply::Done
            }
            stop::Request::Read => stop::Reply::Read(&*store),
            stop::Request::ActAsController => {
                // The end of that controller is the reply.
                if take(&mut self.stop_has_seat) {
                    self.seat(Role::Stop, place_of_stop(world));
                }
                return Some(happening);
            }
            // It never runs out of patience here, so that a stop which could only time out is found.
            stop::Request::Wait => stop::Reply::Waited(&NOW),
            stop::Request::Exit(result) => {
                self.stop = None;
                return Some(if result.is_ok() { Happening::StopSucceeded } else { happening });
            }
            other => unreachable!("the model cannot perform {other:?}"),
        };
        self.stop.as_mut()?.reply(reply);
        Some(happening)
    }

    /// A command that reads only the city's record loses no race that it would not simply run again.
    fn run(&mut self, command: &Command) {
        let mut client = Client::new(command.clone());
        client.reply(client::Reply::Read(&*self.store, &NOW, Presence::Absent));
        if let client::Request::Commit(commit) = client.request() {
            Arc::make_mut(&mut self.store).commit(commit).expect(INFALLIBLE);
        }
    }

    fn suffer(&mut self, fault: Fault) -> Option<()> {
        self.faults_suffered += 1;
        // What befalls the stop's own controller befalls that command, which then claims nothing.
        let is_leader = |process: &Process| process.has_lead && process.role != Role::Stop;
        let leader = self.processes.iter().position(is_leader)?;
        match fault {
            Fault::Crash => drop(self.processes.remove(leader)),
            Fault::LostLead => self.processes[leader].has_lead = false,
            Fault::CutOff => self.processes[leader].is_cut_off = true,
            Fault::LostHome => {
                self.processes.clear();
                (self.runtimes, self.standbys) = (Runtimes::default(), 0);
            }
        }
        Some(())
    }

    fn stored<T: Stored>(&self) -> impl Iterator<Item = Arc<T>> {
        self.store.records().cloned().filter_map(T::of)
    }

    fn city(&self) -> Arc<City> {
        self.stored().next().expect("a world begins with the city's record")
    }

    fn is_stopped(&self) -> bool {
        self.city().stopped && self.runtimes.live().next().is_none()
    }

    pub(super) fn is_session_up(&self) -> bool {
        self.stored::<Bead>()
            .any(|bead| bead.is_serving() && self.runtimes.find(&bead.tag()).is_some())
    }

    pub(super) fn describe(&self) -> String {
        let City { stopped, fence, home, .. } = &*self.city();
        let controllers = Vec::from_iter(self.processes.iter().map(|it| (it.role, it.has_lead)));
        format!(
            "stopped: {stopped}, fence: {fence}, home: {:?}, runtimes: {}, controllers: {controllers:?}, stop: {:?}",
            home.as_ref().map(|home| &home.name),
            self.runtimes.live().count(),
            self.stop.as_ref().map(CityStop::request),
        )
    }
}

fn perform(effect: &Effect, runtimes: &mut Runtimes) -> Option<Report> {
    match effect {
        Effect::Start(launch) => {
            Some(Report::Started(launch.tag.clone(), runtimes.start(Runtime::of(launch))))
        }
        Effect::Stop(stop) => {
            runtimes.remove(&stop.tag);
            Some(Report::Stopped(stop.tag.clone(), Ok(())))
        }
        Effect::Check(_) | Effect::Type(_) | Effect::Refresh(_) => None,
    }
}

//! The event loop: performs what a [`Controller`] requests, and sleeps until something happens.

mod api;
mod effects;
mod errands;
mod quitter;
mod recorder;
mod relocation;
mod succession;
mod watch;
mod watchdog;

use std::{
    sync::{
        Arc,
        mpsc::{self, Receiver, Sender},
    },
    time::{Duration, Instant},
};

use gc_core::{
    city::{
        CityEvent, CityView, Controller,
        controller::{Reply, Report, Request},
        tape::Frame,
    },
    controller::{Role, Wait},
    error::Error,
    journal::Reason,
    runtime::Observation,
    store::Unreadable,
    tenure::{Office, Tenure},
    time::Timestamp,
};

use self::{api::Api, effects::Effects, recorder::Recorder, watchdog::Watchdog};
pub use self::{
    quitter::Quitter,
    succession::{check_place, run},
};
use crate::{
    city::{
        CityDir,
        presence::{self, Seat},
    },
    client::{command, journal::Follower},
    launch::Launcher,
    runtime::{OnExit, runtimes::Runtimes},
    store::{CityStore, Entry, Witness},
    system::{
        clock::{self, Reading},
        heap,
    },
};

/// Names a directory in which each controller leaves its [tape](gc_core::tape).
pub const RECORD_VARIABLE: &str = "GC_RECORD";
/// The same for the [tape of the whole city](gc_core::city::tape), which also has the agents.
pub const RECORD_CITY_VARIABLE: &str = "GC_RECORD_CITY";

/// The longest that a pass is put off for starts that are about to spawn.
const GATHERING: Duration = Duration::from_millis(250);

/// How long nothing must happen before free memory is given back.
const LULL: Duration = Duration::from_secs(1);

/// Something for whoever watches the controller.
#[derive(Debug)]
pub enum Notice {
    /// A change was committed, by the controller or by a command.
    Change(Entry),
    /// Something failed that the store has no record of.
    Trouble(String),
    /// Another controller has the lead, and this one waits to take over.
    StandingBy,
}

/// Events only schedule a look; the controller then decides from state.
enum Wake {
    Look,
    Ended(Report),
    Trouble(String),
    Quit,
}

/// One controller's term, from its election to its end, with all that it drives.
struct EventLoop<'a> {
    /// Declared first, so that the wait for the last effects does not count as a stall.
    watchdog: Watchdog,
    city: &'a CityDir,
    controller: Controller,
    role: Role,
    api: Api,
    /// Whether the API is yet to be served, because its port was taken.
    is_api_overdue: bool,
    store: CityStore,
    runtimes: Arc<Runtimes>,
    effects: Effects,
    recorder: Recorder,
    wakes: Receiver<Wake>,
    journal: Follower,
    clock: Reading,
    last_trouble: Option<String>,
    blindness: Option<String>,
    tenure: Tenure,
    /// What the watcher of the config is to be given, until it has been started.
    for_watcher: Option<Sender<Wake>>,
    /// Borrowed, so that the next controller is let in only when the effects have ended.
    seat: &'a mut Seat,
}

/// What the loop is doing while it performs `request`.
fn doing(request: Request<'_>) -> &'static str {
    match request {
        Request::Observe => "listing the runtimes",
        Request::Read => "reading the store",
        Request::Commit(_) => {
            "waiting to write to the store, which another process may hold locked"
        }
        _ => "acting on its last pass, or waiting for its output to be read",
    }
}

impl Office for EventLoop<'_> {
    fn still_leads(&self) -> bool {
        self.seat.tenure()()
    }

    fn is_between_passes(&self) -> bool {
        matches!(self.controller.request(), Request::Observe)
    }

    fn has_standby(&self) -> bool {
        presence::on_roster(self.city).is_ok_and(|it| it.is_some_and(|it| !it.standbys.is_empty()))
    }
}

impl<'a> EventLoop<'a> {
    /// A config must be in force in `store`.
    fn new(
        city: &'a CityDir,
        mut store: CityStore,
        seat: &'a mut Seat,
        role: Role,
        quitter: &Quitter,
    ) -> Result<Self, Error> {
        // The caller holds the city's lock, so no older controller can be serving the store.
        store.migrate()?;
        heap::share_among_threads();
        store.remember_reads();
        // Before the config is read, so that no later one can be missed.
        let journal = Follower::from_now(&store)?;
        let config = command::config_in_force(&mut store)?;
        let address = config.settings().api;
        // The leader that a standby relieves may be paused, with the port in its hands.
        let api = Api::bind(city, address.filter(|_| role == Role::Serve))?;
        let runtimes = Arc::new(Runtimes::of(city, &mut store)?);
        seat.post_api_url(None)?;
        let (sender, wakes) = mpsc::channel();
        quitter.reach(sender.clone());
        let look = sender.clone();
        let look = move || look.send(Wake::Look).is_ok();
        seat.listen(look.clone())?;
        seat.post_blindness(None);
        runtimes.watch(&(Arc::new(move || _ = look()) as OnExit));
        let launcher = Launcher::new(city, store.id(), config)?;
        let (host, home) = (runtimes.host(), runtimes.home().cloned());
        let recorder = Recorder::begin(role, host, home.clone())?;
        let mut controller = Controller::new(role, host, home);
        if recorder.is_on() {
            controller.keep_frames();
        }
        let for_watcher = role.is_lasting().then(|| sender.clone());
        let effects = Effects::new(launcher, runtimes.clone(), sender, seat.tenure());
        Ok(Self {
            watchdog: Watchdog::start(city, effects.herald())?,
            recorder,
            controller,
            for_watcher,
            effects,
            city,
            tenure: Tenure::new(runtimes.home()),
            journal,
            clock: Reading::take(),
            role,
            api,
            is_api_overdue: role == Role::Relieve,
            store,
            runtimes,
            wakes,
            last_trouble: None,
            blindness: None,
            seat,
        })
    }

    /// Runs until the controller's role is fulfilled, which gives true, or it is told to quit.
    fn run(&mut self, mut notify: impl FnMut(Notice)) -> Result<bool, Error> {
        let mut is_in_office = true;
        loop {
            if is_in_office && let Some(why) = self.tenure.reason_to_resign(self, &clock::now()) {
                is_in_office = false;
                notify(Notice::Trouble(why.to_string()));
                self.effects.cancel();
                self.recorder.frame(|| Frame::Resigned);
                self.controller.resign();
            }
            if is_in_office && let Some(fence) = self.controller.fence() {
                self.take_office(fence, &mut notify)?;
            }
            self.watchdog.note_doing(doing(self.controller.request()));
            let is_reading = matches!(self.controller.request(), Request::Read);
            let performed = match self.controller.request() {
                Request::Observe => {
                    let observation = self.observe(&mut notify)?;
                    let looks = self.effects.watcher().looks(&observation);
                    self.recorder.frame(|| {
                        Frame::Observed(observation.clone(), looks.clone().into_iter().collect())
                    });
                    self.controller.reply(Reply::Observed(observation, looks));
                    Ok(())
                }
                Request::Read => {
                    let now = self.now(&mut notify);
                    self.store.read_city(|view| {
                        self.recorder.store(view);
                        self.recorder.frame(|| Frame::Read(now));
                        self.controller.reply(Reply::Read(view, &now));
                    })
                }
                Request::Commit(commits) => {
                    let is_recording = self.recorder.is_on();
                    let mut record = |view: CityView<'_>| self.recorder.store(view);
                    let witness: Witness<'_> = if is_recording { Some(&mut record) } else { None };
                    let verdicts = self.store.apply_before(witness, commits, clock::now());
                    let verdicts =
                        verdicts.inspect(|verdicts| self.recorder.committed(commits, verdicts));
                    verdicts.map(|verdicts| self.controller.reply(Reply::Committed(&verdicts)))
                }
                Request::Issue(effects) => {
                    self.recorder.frame(|| Frame::Issued(effects.to_vec()));
                    // If it cannot be read, the last one serves, and the next pass tells why.
                    if effects.iter().any(Effects::needs_config)
                        && let Ok(config) = command::config_in_force(&mut self.store)
                    {
                        self.effects.follow(config);
                    }
                    effects.iter().for_each(|effect| self.effects.issue(effect.clone()));
                    self.controller.reply(Reply::Issued);
                    Ok(())
                }
                Request::Wait(wait) => {
                    self.tell_changes(&mut notify);
                    self.watchdog.note_waiting();
                    let Some(reports) = self.wait(wait, &mut notify) else { return Ok(false) };
                    let now = self.now(&mut notify);
                    self.recorder.frame(|| Frame::Woken(reports.clone(), now));
                    self.controller.reply(Reply::Woken(reports, now));
                    Ok(())
                }
                Request::Exit(result) => {
                    let result = result.clone();
                    self.tell_changes(&mut notify);
                    return result.map(|()| true);
                }
                other => return Err(crate::client::command::unknown_request(other)),
            };
            let has_read = is_reading && performed.is_ok();
            if let Err(error) = performed {
                let now = self.now(&mut notify);
                self.recorder.frame(|| Frame::Failed(error.0.clone(), now));
                self.controller.reply(Reply::Failed(error, now));
            }
            let fault = self.controller.take_fault().map(|error| error.message);
            // A tape cannot say how far a read had come when the store failed under it.
            if let Some(cause) = fault.as_ref().filter(|_| has_read) {
                self.recorder.end(cause);
            }
            self.recorder.session_frames(self.controller.take_frames());
            fault.iter().for_each(|cause| self.watchdog.note_failure(cause.clone()));
            for trouble in fault.into_iter().chain(self.recorder.take_faults()) {
                self.complain(trouble, &mut notify);
            }
        }
    }

    /// Does whatever is still to be done of what follows the election.
    fn take_office(&mut self, fence: u64, notify: &mut impl FnMut(Notice)) -> Result<(), Error> {
        if let Some(sender) = self.for_watcher.take() {
            watch::spawn(self.city, sender, fence)?;
            presence::post_duty(self.city, true);
        }
        if self.is_api_overdue && matches!(self.controller.request(), Request::Observe) {
            self.is_api_overdue = !self.follow_config(notify);
        }
        self.api.serve(self.seat)?;
        self.seat.announce()
    }

    /// The time, for the controller, which first hears of any jump.
    fn now(&mut self, notify: &mut impl FnMut(Notice)) -> Timestamp {
        let (jumped, now) = (self.clock.renew(), self.clock.time);
        if jumped {
            self.recorder.frame(|| Frame::Jumped(now));
            self.controller.note_jump(now);
            let told = "the clock was set or the machine slept, so idle periods begin again";
            notify(Notice::Trouble(told.into()));
        }
        now
    }

    fn observe(&mut self, notify: &mut impl FnMut(Notice)) -> Result<Observation, Error> {
        let observation = self.runtimes.observe();
        self.seat.check()?;
        self.tenure.note(&observation, clock::now());
        let blindness = self.runtimes.doubt(&observation);
        if blindness != self.blindness {
            self.seat.post_blindness(blindness.as_deref());
            blindness.iter().for_each(|why| notify(Notice::Trouble(why.clone())));
            self.blindness = blindness;
        }
        Ok(observation)
    }

    /// The reports that have come in; `None` if the loop is to quit.
    fn wait(&mut self, wait: Wait, notify: &mut impl FnMut(Notice)) -> Option<Vec<Report>> {
        let first = match wait {
            Wait::No => None,
            Wait::Until(deadline) => {
                let left = || deadline.since(self.clock.carried_forward());
                self.wakes.recv_timeout(left().min(LULL)).ok().or_else(|| {
                    if !left().is_zero() {
                        self.effects.forget_finished();
                        heap::release();
                    }
                    self.wakes.recv_timeout(left()).ok()
                })
            }
        };
        let mut wakes = Vec::from_iter(first.into_iter().chain(self.wakes.try_iter()));
        // A pass now would only take the processor from the starts.
        let began = Instant::now();
        while self.effects.is_spawning()
            && wakes.iter().all(|wake| matches!(wake, Wake::Ended(_)))
            && let Ok(wake) = self.wakes.recv_timeout(GATHERING.saturating_sub(began.elapsed()))
        {
            wakes.push(wake);
        }
        let mut reports = Vec::new();
        for wake in wakes {
            match wake {
                Wake::Look => {}
                Wake::Ended(report) => reports.push(report),
                Wake::Trouble(trouble) => self.complain(trouble, notify),
                Wake::Quit => return None,
            }
        }
        Some(reports)
    }

    fn tell_changes(&mut self, notify: &mut impl FnMut(Notice)) {
        loop {
            let entries = match self.journal.read_lines(&self.store) {
                Ok(entries) if entries.is_empty() => return,
                Ok(entries) => entries,
                Err(Unreadable(cause)) => return self.complain(cause, notify),
            };
            self.last_trouble = None;
            self.api.tell_of_changes();
            for line in entries {
                if let CityEvent::Agent(event) = &line.event
                    && event.note.needs_a_person()
                {
                    notify(Notice::Trouble(line.event.to_string()));
                }
                let Some(entry) = line.into_entry() else { continue };
                let reloaded = matches!(entry.event.reason, Reason::ConfigInForce(_));
                notify(Notice::Change(entry));
                if reloaded && self.role.is_lasting() {
                    self.follow_config(notify);
                }
            }
        }
    }

    /// Takes up the config in force, and says whether the API is now where that wants it.
    fn follow_config(&mut self, notify: &mut impl FnMut(Notice)) -> bool {
        let config = command::config_in_force(&mut self.store);
        config.iter().for_each(|config| self.effects.follow(config.clone()));
        let moved = config.and_then(|config| self.api.move_to(config.settings().api, self.seat));
        if let Err(Error { message, hint, .. }) = &moved {
            self.complain(format!("the API stays as it was: {message}; {hint}"), notify);
        }
        moved.is_ok()
    }

    /// Trouble that goes on is told once.
    fn complain(&mut self, trouble: String, notify: &mut impl FnMut(Notice)) {
        if self.last_trouble.replace(trouble.clone()).as_ref() != Some(&trouble) {
            notify(Notice::Trouble(trouble));
        }
    }
}

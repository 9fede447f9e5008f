//! The event loop: performs what a [`Controller`] requests, and sleeps until something happens.

mod api;
mod effects;
mod quitter;
mod recorder;
mod succession;
mod watch;

use std::{
    env,
    path::Path,
    sync::{
        Arc,
        mpsc::{self, Receiver, Sender},
    },
    time::{Duration, Instant},
};

use gc_core::{
    controller::{Controller, Reply, Request, Role, Wait},
    error::Error,
    journal::Reason,
    runtime::{Observation, Report},
    store::{Snapshot, Unreadable},
    tape::Frame,
    time::Timestamp,
};

use self::{api::Api, effects::Effects, recorder::Recorder};
pub use self::{
    quitter::Quitter,
    succession::{check_place, run},
};
use crate::{
    city::{CityDir, io_error},
    clock::{self, Reading},
    command,
    journal::Follower,
    launch::Launcher,
    presence::{self, Seat},
    runtime::OnExit,
    runtimes::Runtimes,
    store::{CityStore, Entry, Store, Witness},
};

/// Names a directory in which each controller leaves its [tape](gc_core::tape).
pub const RECORD_VARIABLE: &str = "GC_RECORD";

/// The longest that a pass is put off for starts that are about to spawn.
const GATHERING: Duration = Duration::from_millis(250);

/// How long a leader that cannot list its pods keeps a standby waiting. By then, one that cannot
/// reach the cluster either has left the roster.
const LONGEST_BLINDNESS: Duration = Duration::from_secs(25);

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
    blind_since: Option<Instant>,
    /// What the watcher of the config is to be given, until it has been started.
    for_watcher: Option<Sender<Wake>>,
    /// Borrowed, so that the next controller is let in only when the effects have ended.
    seat: &'a mut Seat,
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
        store.remember_reads();
        // Before the config is read, so that no later one can be missed.
        let journal = Follower::from_now(&store)?;
        let address = command::config_in_force(&mut store)?.settings().api;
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
        let launcher = Launcher::new(city, store.id())?;
        let (host, home) = (runtimes.host(), runtimes.home().cloned());
        let mut recorder = match env::var_os(RECORD_VARIABLE).filter(|dir| !dir.is_empty()) {
            Some(dir) => Recorder::create(Path::new(&dir))
                .map_err(|error| io_error("record in", Path::new(&dir), error))?,
            None => Recorder::default(),
        };
        recorder.frame(|| Frame::Began(role, host, home.clone()));
        Ok(Self {
            recorder,
            controller: Controller::new(role, host).at(home),
            for_watcher: role.is_lasting().then(|| sender.clone()),
            effects: Effects::new(launcher, runtimes.clone(), sender, seat.tenure()),
            city,
            blind_since: None,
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
        let (still_leads, mut is_in_office) = (self.seat.tenure(), true);
        loop {
            if is_in_office && let Some(why) = self.reason_to_resign(still_leads()) {
                is_in_office = false;
                notify(Notice::Trouble(why.into()));
                self.effects.cancel();
                self.recorder.frame(|| Frame::Resigned);
                self.controller.resign();
            }
            if is_in_office && let Some(fence) = self.controller.fence() {
                self.take_office(fence, &mut notify)?;
            }
            let performed = match self.controller.request() {
                Request::Observe => {
                    let observation = self.observe(&mut notify)?;
                    self.recorder.frame(|| Frame::Observed(observation.clone()));
                    self.controller.reply(Reply::Observed(observation));
                    Ok(())
                }
                Request::Read => {
                    let now = self.now(&mut notify);
                    self.store.read(|snapshot| {
                        self.recorder.store(snapshot);
                        self.recorder.frame(|| Frame::Read(now));
                        self.controller.reply(Reply::Read(snapshot, &now));
                    })
                }
                Request::Commit(commits) => {
                    let is_recording = self.recorder.is_on();
                    let mut record = |snapshot: &dyn Snapshot| self.recorder.store(snapshot);
                    let witness: Witness<'_> = if is_recording { Some(&mut record) } else { None };
                    let verdicts = self.store.apply_before(witness, commits, clock::now());
                    let verdicts =
                        verdicts.inspect(|verdicts| self.recorder.committed(commits, verdicts));
                    verdicts.map(|verdicts| self.controller.reply(Reply::Committed(&verdicts)))
                }
                Request::Issue(effects) => {
                    self.recorder.frame(|| Frame::Issued(effects.to_vec()));
                    effects.iter().for_each(|effect| self.effects.issue(effect.clone()));
                    self.controller.reply(Reply::Issued);
                    Ok(())
                }
                Request::Wait(wait) => {
                    self.tell_changes(&mut notify);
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
            };
            if let Err(error) = performed {
                let now = self.now(&mut notify);
                self.recorder.frame(|| Frame::Failed(error.0.clone(), now));
                self.controller.reply(Reply::Failed(error, now));
            }
            let fault = self.controller.take_fault().map(|error| error.message);
            for trouble in fault.into_iter().chain(self.recorder.fault.take()) {
                self.complain(trouble, &mut notify);
            }
        }
    }

    /// Does whatever is still to be done of what follows the election.
    fn take_office(&mut self, fence: u64, notify: &mut impl FnMut(Notice)) -> Result<(), Error> {
        if let Some(sender) = self.for_watcher.take() {
            watch::spawn(self.city, sender, fence)?;
        }
        if self.is_api_overdue && matches!(self.controller.request(), Request::Observe) {
            self.is_api_overdue = !self.move_api(notify);
        }
        self.api.serve(self.seat)?;
        self.seat.announce()
    }

    fn reason_to_resign(&self, still_leads: bool) -> Option<&'static str> {
        if !still_leads {
            return Some("the store has lost touch with this controller");
        }
        let is_stuck = self.runtimes.is_remote()
            && self.blind_since.is_some_and(|since| since.elapsed() > LONGEST_BLINDNESS)
            && matches!(self.controller.request(), Request::Observe);
        let has_standby = || {
            presence::on_roster(self.city)
                .is_ok_and(|it| it.is_some_and(|it| !it.standbys.is_empty()))
        };
        (is_stuck && has_standby())
            .then_some("a standby can reach the cluster, and this controller cannot")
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
        let is_blind = matches!(observation, Observation::Unknown(_));
        self.blind_since = is_blind.then(|| self.blind_since.unwrap_or_else(Instant::now));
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
                self.wakes.recv_timeout(deadline.since(self.clock.carried_forward())).ok()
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
            let entries = match self.journal.read(&self.store) {
                Ok(entries) if entries.is_empty() => return,
                Ok(entries) => entries,
                Err(Unreadable(cause)) => return self.complain(cause, notify),
            };
            self.last_trouble = None;
            self.api.tell_of_changes();
            for entry in entries {
                let reloaded = matches!(entry.event.reason, Reason::ConfigInForce(_));
                notify(Notice::Change(entry));
                if reloaded && self.role.is_lasting() {
                    self.move_api(notify);
                }
            }
        }
    }

    /// Says whether the API is now where the config wants it.
    fn move_api(&mut self, notify: &mut impl FnMut(Notice)) -> bool {
        let config = command::config_in_force(&mut self.store);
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

//! The event loop: performs what a [`Controller`] requests, and sleeps until something happens.

mod api;
mod effects;
mod recorder;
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
    store::Unreadable,
    tape::Frame,
    time::Timestamp,
};

use self::{api::Api, effects::Effects, recorder::Recorder};
use crate::{
    city::{CityDir, io_error},
    clock::{self, Reading},
    command,
    journal::Follower,
    launch::Launcher,
    presence::Seat,
    runtime::OnExit,
    runtimes::{self, Runtimes},
    store::{Entry, Sqlite, Store},
};

/// Names a directory in which each controller leaves its [tape](gc_core::tape).
pub const RECORD_VARIABLE: &str = "GC_RECORD";

/// The longest that a pass is put off for starts that are about to spawn.
const GATHERING: Duration = Duration::from_millis(250);

/// Something for whoever watches the controller.
#[derive(Debug)]
pub enum Notice {
    /// A change was committed, by the controller or by a command.
    Change(Entry),
    /// Something failed that the store has no record of.
    Trouble(String),
}

/// Events only schedule a look; the controller then decides from state.
enum Wake {
    Look,
    Ended(Report),
    Trouble(String),
    Quit,
}

/// Ends a running [`EventLoop`] from another thread, and leaves its sessions running.
#[derive(Clone)]
pub struct Quitter(Sender<Wake>);

impl Quitter {
    /// Asks the loop to end.
    pub fn quit(&self) {
        let _ = self.0.send(Wake::Quit);
    }
}

/// The controller of one city, with all that it drives.
pub struct EventLoop {
    controller: Controller,
    role: Role,
    api: Api,
    store: Sqlite,
    runtimes: Arc<Runtimes>,
    effects: Effects,
    recorder: Recorder,
    sender: Sender<Wake>,
    wakes: Receiver<Wake>,
    journal: Follower,
    clock: Reading,
    last_trouble: Option<String>,
    blindness: Option<String>,
    /// Declared last, so that the next controller is let in only when the effects have ended.
    seat: Seat,
}

impl EventLoop {
    /// A loop for the holder of `seat`. A config must be in force in `store`.
    pub fn new(city: &CityDir, mut store: Sqlite, seat: Seat, role: Role) -> Result<Self, Error> {
        store.remember_reads();
        // Before the config is read, so that no later one can be missed.
        let journal = Follower::from_now(&store)?;
        let address = command::config_in_force(&mut store)?.settings().api;
        let api = Api::bind(city, address.filter(|_| role == Role::Serve))?;
        seat.post_api_url(None)?;
        let (sender, wakes) = mpsc::channel();
        let look = sender.clone();
        let look = move || look.send(Wake::Look).is_ok();
        seat.listen(look.clone())?;
        seat.post_blindness(None);
        let runtimes = Arc::new(Runtimes::new(city, store.id()));
        runtimes.watch(&(Arc::new(move || _ = look()) as OnExit));
        if role == Role::Serve {
            watch::spawn(city, sender.clone())?;
        }
        let launcher = Launcher::new(city, store.id())?;
        let host = runtimes::host(store.id());
        let mut recorder = match env::var_os(RECORD_VARIABLE).filter(|dir| !dir.is_empty()) {
            Some(dir) => Recorder::create(Path::new(&dir))
                .map_err(|error| io_error("record in", Path::new(&dir), error))?,
            None => Recorder::default(),
        };
        recorder.frame(|| Frame::Began(role, host));
        Ok(Self {
            recorder,
            controller: Controller::new(role, host),
            effects: Effects::new(launcher, runtimes.clone(), sender.clone()),
            journal,
            clock: Reading::take(),
            role,
            api,
            store,
            runtimes,
            sender,
            wakes,
            last_trouble: None,
            blindness: None,
            seat,
        })
    }

    /// What ends this loop.
    pub fn quitter(&self) -> Quitter {
        Quitter(self.sender.clone())
    }

    /// Runs until the controller's role is fulfilled, which gives true, or it is told to quit.
    pub fn run(mut self, mut notify: impl FnMut(Notice)) -> Result<bool, Error> {
        loop {
            if self.controller.is_elected() {
                self.api.serve(&self.seat)?;
                self.seat.announce()?;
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
                    let verdicts = self.store.apply_after(
                        |snapshot| self.recorder.store(snapshot),
                        commits,
                        clock::now(),
                    );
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
        let blindness = match &observation {
            Observation::Unknown(why) => Some(why.clone()),
            Observation::Listed(_) => None,
        };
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
                if reloaded
                    && self.role == Role::Serve
                    && let Err(Error { message, hint, .. }) = self.move_api()
                {
                    self.complain(format!("the API stays as it was: {message}; {hint}"), notify);
                }
            }
        }
    }

    fn move_api(&mut self) -> Result<(), Error> {
        let address = command::config_in_force(&mut self.store)?.settings().api;
        self.api.move_to(address, &self.seat)
    }

    /// Trouble that goes on is told once.
    fn complain(&mut self, trouble: String, notify: &mut impl FnMut(Notice)) {
        if self.last_trouble.replace(trouble.clone()).as_ref() != Some(&trouble) {
            notify(Notice::Trouble(trouble));
        }
    }
}

//! A store, a controller and runtimes, under commands that each take one step.

use std::sync::Arc;

use gc_core::{
    client::{self, Client, Presence},
    command::{Caller, Command, Invocation, Outcome, Reload, Trigger},
    config::{Config, Fingerprint},
    controller::{Controller, Reply, Request, Role},
    runtime::{Delivery, Effect, Report, Tag},
    store::MemoryStore,
    time::{Clock, Timer, TimerKind, Timestamp},
};

use crate::{
    NOW,
    ledger::Ledger,
    runtimes::{Runtime, Runtimes},
    step::Sight,
};

const INFALLIBLE: &str = "a store in memory cannot fail";

/// A time, at which exactly these kinds of timer are due.
struct Due<'a>(Timestamp, &'a [TimerKind]);

impl Clock for Due<'_> {
    fn now(&self) -> Timestamp {
        self.0
    }

    fn is_due(&self, timer: &Timer) -> bool {
        self.1.contains(&timer.kind)
    }
}

/// Starts and nudges land at once here. A stop waits, since its session can act until it lands.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Town {
    pub(super) store: MemoryStore,
    controller: Arc<Controller>,
    pub(super) runtimes: Runtimes,
    pub(super) stops: Vec<Tag>,
    reports: Vec<Report>,
    /// How many runtimes have been started.
    pub(super) starts: u32,
    /// A millisecond passes after each start, so that runs side by side can be told from later ones.
    now: Timestamp,
}

impl Town {
    /// A city under `config`, whose controller has been elected and has made no pass.
    pub(super) fn new(config: &Arc<Config>) -> Self {
        let controller = Controller::new(Role::Serve, Fingerprint::of_texts([])).into();
        let (store, runtimes, stops, reports) = Default::default();
        let mut town = Self { store, controller, runtimes, stops, reports, starts: 0, now: NOW };
        let offered = Ok(config.clone());
        town.run(
            Command::Reload(Reload { offered, trigger: Trigger::Explicit, fence: None }),
            None,
        );
        Arc::make_mut(&mut town.controller).reply(Reply::Read(&town.store, &NOW));
        town.commit();
        town
    }

    pub(super) fn ledger(&self, config: &Arc<Config>) -> Ledger {
        Ledger::new(self.store.clone(), config)
    }

    /// Gives a command, as an operator or from a runtime. A refused one has no outcome.
    pub(super) fn run(&mut self, command: Command, from: Option<&Tag>) -> Option<Outcome> {
        let caller = from.map(|tag| Caller { bead: tag.bead.clone(), epoch: Some(tag.epoch) });
        let mut client = Client::new(Invocation { caller, ..command.into() });
        client.reply(client::Reply::Read(&self.store, &self.now, Presence::Absent));
        if let client::Request::Commit(commit) = client.request() {
            client.reply(client::Reply::Committed(self.store.commit(commit).expect(INFALLIBLE)));
        }
        match client.request() {
            client::Request::Done(outcome) => outcome.clone().ok(),
            _ => None,
        }
    }

    /// The first half of a pass: the controller wakes, observes, reads and decides.
    pub(super) fn decide(&mut self, due: &[TimerKind]) {
        let controller = Arc::make_mut(&mut self.controller);
        controller.reply(Reply::Woken(std::mem::take(&mut self.reports), self.now));
        controller.reply(Reply::Observed(self.runtimes.observe(&Sight::Clear)));
        controller.reply(Reply::Read(&self.store, &Due(self.now, due)));
    }

    /// The second half: its commits are tried, and its effects issued.
    pub(super) fn commit(&mut self) {
        let controller = Arc::make_mut(&mut self.controller);
        if let Request::Commit(commits) = controller.request() {
            let verdicts = commits.iter().map(|it| self.store.commit(it).expect(INFALLIBLE));
            controller.reply(Reply::Committed(&Vec::from_iter(verdicts)));
        }
        let Request::Issue(effects) = controller.request() else { return };
        for effect in effects {
            match effect {
                Effect::Start(launch) => {
                    let started = self.runtimes.start(Runtime::of(launch));
                    self.reports.push(Report::Started(launch.tag.clone(), started));
                    self.starts += 1;
                    self.now.0 += 1;
                }
                Effect::Stop(stop) => self.stops.push(stop.tag.clone()),
                Effect::Type(typing) => self.reports.extend(typing.report(Delivery::Done)),
                Effect::Check(_) | Effect::Refresh(_) => {}
            }
        }
        controller.reply(Reply::Issued);
    }

    pub(super) fn land_stops(&mut self) {
        for tag in self.stops.drain(..) {
            self.runtimes.remove(&tag);
            self.reports.push(Report::Stopped(tag, Ok(())));
        }
    }

    pub(super) fn live(&self) -> Vec<Tag> {
        self.runtimes.live().map(|runtime| runtime.tag.clone()).collect()
    }

    pub(super) fn describe(&self, config: &Arc<Config>) -> String {
        let ledger = self.ledger(config);
        let beads = ledger.beads().filter(|bead| bead.is_open());
        let beads = beads.map(|it| format!("{} {} #{}", it.handle(), it.state, it.epoch));
        let work = ledger.work.iter().map(|it| format!("{} {}", it.id, it.status));
        format!("{} starts; {}", self.starts, Vec::from_iter(beads.chain(work)).join(", "))
    }
}

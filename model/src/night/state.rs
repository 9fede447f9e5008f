//! The states of one world, and the steps of its controller.

use std::{
    cell::RefCell,
    collections::{BTreeMap, BTreeSet},
    mem::take,
    sync::Arc,
};

use gc_core::{
    agent::{Deadline, DeadlineClock, DeadlineKind, Input},
    attention::{Entry, Notices, Search},
    bead::{Bead, StopReason},
    city::{
        self, Client, Controller, DetailIndex, DetailKey, MemoryCity, client,
        controller::{Effect, Reply, Report, Request},
    },
    client::Presence,
    command::{Command, Reload, Trigger},
    config::{Config, Fingerprint},
    controller::{Role, Wait},
    names::{AgentId, BeadId, Token, WorkId},
    runtime,
    store::Stored,
    time::{Clock, Timer, TimerKind, Timestamp},
    usage::{Outage, OutageStage},
    work::Work,
};

use super::{Fault, Nature, Night, moves::Move};
use crate::{
    NOW,
    agent::{Deed, Machine, Mode},
};

pub(super) const INFALLIBLE: &str = "a store in memory cannot fail";

/// One state of a world.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct State {
    pub(super) store: Arc<MemoryCity>,
    controller: Arc<Controller>,
    pub(super) machine: Arc<Machine>,
    reports: Vec<Report>,
    /// Whether something has changed that the controller has yet to look at.
    pub(super) is_stirred: bool,
    /// Whether it has begun to answer that, and has not come to rest since.
    is_reacting: bool,
    /// What its last pass was waiting for.
    awaited: Vec<Alarm>,
    pub(super) truth: Truth,
    faults_suffered: u8,
}

/// What has really happened, for the properties to hold the store to.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Truth {
    pub(super) natures: BTreeMap<WorkId, Nature>,
    /// How many runs each item has defeated outside an outage.
    pub(super) defeats: BTreeMap<WorkId, u32>,
    /// How many answers were given to a session that held each item.
    pub(super) answers: BTreeMap<WorkId, u64>,
    /// The sessions that have had an answer since the controller was last at rest.
    pub(super) answered: BTreeSet<BeadId>,
    /// How many sessions have been set going since the present probe began.
    pub(super) probes: u8,
    /// The IDs of the entries that the operator has been told of.
    pub(super) told: BTreeSet<String>,
    /// Whether a controller has died between a notice and the record of it.
    pub(super) may_repeat: bool,
    pub(super) is_edited: bool,
    pub(super) is_mended: bool,
}

/// A timer or a deadline.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Alarm {
    Timer(TimerKind, Token),
    Deadline(DeadlineKind, Token),
}

/// One step.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Action {
    /// The controller has its next request answered.
    Serve,
    /// What it awaits at this position passes.
    Ring(usize),
    /// This happens to the running puppet at this position.
    Move(usize, Move),
    Crash,
    /// The effects that the controller is about to issue land, apart from a notice.
    FailNotice,
    /// The user does this in the rig's own checkout.
    Intrude(Fault),
    /// An operator puts the edited config in force.
    Edit,
    /// An operator gives `gc stop --drain`.
    Drain,
    /// An operator takes away each cause, and does as each entry says.
    Mend,
}

/// What a step did that the state does not show.
#[derive(Default)]
pub(super) struct Happening {
    /// Each deed, with the reason of the stop that it is, if it is one.
    pub(super) deeds: Vec<(Deed, Option<StopReason>)>,
    /// Whether the operator was told of an entry for a second time.
    pub(super) has_repeated: bool,
    pub(super) fault: Option<Fault>,
}

impl Action {
    /// Whether it happens by itself, sooner or later. People and faults are never waited for.
    pub(super) fn is_certain(self) -> bool {
        !matches!(self, Self::Edit | Self::Drain | Self::Mend)
    }
}

/// Time stands still. The waits that only space attempts out are always over, a hang is always
/// long, and of the other waits one may be over.
struct StillClock<'a> {
    ringing: Option<&'a Alarm>,
    hung: BTreeSet<Token>,
    asked: RefCell<BTreeSet<Alarm>>,
}

impl StillClock<'_> {
    fn rings(&self, alarm: Alarm) -> bool {
        let rings = self.ringing == Some(&alarm);
        self.asked.borrow_mut().insert(alarm);
        rings
    }
}

impl Clock for StillClock<'_> {
    fn now(&self) -> Timestamp {
        NOW
    }

    fn is_due(&self, timer: &Timer) -> bool {
        match timer.kind {
            TimerKind::Retry | TimerKind::NudgeRetry | TimerKind::Pause => true,
            TimerKind::Drain | TimerKind::Reminder => {
                self.rings(Alarm::Timer(timer.kind, timer.subject.clone()))
            }
            _ => false,
        }
    }
}

impl DeadlineClock for StillClock<'_> {
    fn has_passed(&self, deadline: &Deadline) -> bool {
        use DeadlineKind::*;
        match deadline.kind {
            Retry | Survey => true,
            Stuck => self.hung.contains(&deadline.subject),
            Reminder | Interrupt | Outage | Notice | Input | Receipt | Git => {
                self.rings(Alarm::Deadline(deadline.kind, deadline.subject.clone()))
            }
            _ => false,
        }
    }
}

impl State {
    pub(super) fn first(night: &Night) -> Self {
        let is_metered = !night.config.oversight().budgets.is_empty();
        let mut state = Self {
            store: Arc::default(),
            controller: new_controller(),
            machine: Machine { is_metered, ..Machine::default() }.into(),
            reports: Vec::new(),
            is_stirred: true,
            is_reacting: false,
            awaited: Vec::new(),
            truth: Truth::default(),
            faults_suffered: 0,
        };
        state.reload(&night.config);
        for nature in &night.items {
            state.run(Command::Sling {
                target: format!("template:{}", state.pool()).into(),
                work: format!("{nature:?}"),
            });
        }
        let items = Vec::from_iter(state.records::<Work>().map(|work| work.id.clone()));
        state.truth.natures = items.into_iter().zip(night.items.iter().copied()).collect();
        state
    }

    fn is_at_rest(&self) -> bool {
        match self.controller.request() {
            Request::Wait(Wait::Until(_)) => !self.is_stirred && self.reports.is_empty(),
            Request::Exit(_) => true,
            _ => false,
        }
    }

    pub(super) fn actions(&self, night: &Night) -> Vec<Action> {
        let mut actions = Vec::new();
        for (position, tag) in self.running().iter().enumerate() {
            actions.extend(self.moves_of(tag).into_iter().map(|it| Action::Move(position, it)));
        }
        // A wait is long, and ends only when no agent has anything left to do. An outage is the
        // exception, since its stages follow each other while agents are at work.
        let is_busy =
            actions.iter().any(|it| matches!(it, Action::Move(_, it) if it.fault().is_none()));
        let is_probing = self.outage().is_some_and(|stage| stage == OutageStage::Probing);
        if self.is_at_rest() {
            for (position, alarm) in self.awaited.iter().enumerate() {
                let is_stage =
                    matches!(alarm, Alarm::Deadline(DeadlineKind::Outage, _)) && !is_probing;
                actions.extend((!is_busy || is_stage).then_some(Action::Ring(position)));
            }
            actions.extend((!is_busy && !self.truth.is_mended).then_some(Action::Mend));
        } else {
            actions.push(Action::Serve);
        }
        if !self.is_reacting && !self.truth.is_edited {
            actions.extend(night.edit.as_ref().map(|_| Action::Edit));
            actions.extend(night.may_drain.then_some(Action::Drain));
        }
        actions.extend([Action::Crash, Action::FailNotice]);
        actions.extend([Fault::UserCommit, Fault::UserEdit].map(Action::Intrude));
        actions
    }

    /// The state that `action` leads to, if it is possible.
    pub(super) fn after(&self, action: Action, night: &Night) -> Option<(Self, Happening)> {
        let fault = match action {
            Action::Move(_, it) if self.is_reacting => {
                it.fault().is_none().then_some(Some(Fault::Race))?
            }
            Action::Move(_, it) => it.fault(),
            Action::Crash => Some(Fault::Crash),
            Action::FailNotice => Some(Fault::FailedNotice),
            Action::Intrude(fault) => Some(fault),
            _ => None,
        };
        let may_suffer = self.faults_suffered < night.fault_budget && !self.truth.is_mended;
        if fault.is_some_and(|fault| !may_suffer || !night.faults.contains(&fault)) {
            return None;
        }
        let (mut next, mut happening) = (self.clone(), Happening { fault, ..Happening::default() });
        next.faults_suffered += u8::from(fault.is_some());
        match action {
            Action::Serve => next.serve(None, &mut happening),
            Action::Ring(position) => next.serve(self.awaited.get(position), &mut happening),
            Action::Move(position, it) => next.make_move(&self.running()[position], it),
            Action::Crash => next.crash()?,
            Action::FailNotice => {
                let Request::Issue(effects) = self.controller.request() else { return None };
                effects.iter().find(|effect| matches!(effect, Effect::Notify(..)))?;
                Arc::make_mut(&mut next.machine).fails_to_notify = true;
                next.serve(None, &mut happening);
                Arc::make_mut(&mut next.machine).fails_to_notify = false;
            }
            Action::Intrude(fault) => {
                let repository = &mut Arc::make_mut(&mut next.machine).repository;
                repository.is_obstructed |= fault == Fault::UserEdit;
                let commit = format!("user-{}", self.faults_suffered);
                repository.landed.extend((fault == Fault::UserCommit).then_some(commit));
            }
            Action::Edit => next.reload(night.edit.as_ref()?),
            Action::Drain => _ = next.run(client::Command::Drain(Command::Stop.into())),
            Action::Mend => next.mend(night)?,
        }
        next.truth.is_edited |= matches!(action, Action::Edit | Action::Drain);
        if next.is_at_rest() {
            (next.is_reacting, next.truth.answered) = Default::default();
        }
        Some((next, happening))
    }

    /// Takes the controller on to its next commit, issue or wait.
    fn serve(&mut self, ringing: Option<&Alarm>, happening: &mut Happening) {
        let before = self.controller.clone();
        let clock = StillClock { ringing, hung: self.hung(), asked: RefCell::default() };
        self.is_reacting = true;
        match before.request() {
            Request::Commit(commits) => {
                let store = Arc::make_mut(&mut self.store);
                let verdicts =
                    Vec::from_iter(commits.iter().map(|it| store.commit(it).expect(INFALLIBLE)));
                Arc::make_mut(&mut self.controller).reply(Reply::Committed(&verdicts));
                if self.outage() != Some(OutageStage::Probing) {
                    self.truth.probes = 0;
                }
            }
            Request::Issue(effects) => {
                effects.iter().for_each(|effect| self.perform(effect, happening));
                Arc::make_mut(&mut self.controller).reply(Reply::Issued);
            }
            Request::Wait(_) | Request::Observe => {
                let controller = Arc::make_mut(&mut self.controller);
                controller.reply(Reply::Woken(take(&mut self.reports), NOW));
                controller.reply(Reply::Observed(self.machine.observe(), self.machine.looks()));
                controller.reply(Reply::Read(self.store.view(), &clock));
                (self.is_stirred, self.awaited) = (false, clock.asked.take().into_iter().collect());
            }
            _ => {}
        }
        while matches!(self.controller.request(), Request::Read) {
            Arc::make_mut(&mut self.controller).reply(Reply::Read(self.store.view(), &clock));
        }
    }

    fn perform(&mut self, effect: &Effect, happening: &mut Happening) {
        let stopped = match effect {
            Effect::Session(runtime::Effect::Stop(stop)) => {
                self.records::<Bead>().find(|it| it.tag() == stop.tag)
            }
            _ => None,
        };
        let reason = stopped.as_ref().and_then(|bead| bead.stopping());
        let machine = Arc::make_mut(&mut self.machine);
        let (report, deed) = machine.perform(effect);
        machine.running().for_each(|(_, puppet)| puppet.catch_up());
        self.reports.extend(report);
        self.is_stirred = true;
        match &deed {
            Some(Deed::Spawned(None) | Deed::Typed(Input::Paste(_), _)) => {
                self.truth.probes += u8::from(self.outage() == Some(OutageStage::Probing));
            }
            Some(Deed::Told(notice)) => {
                happening.has_repeated |= !self.truth.told.insert(notice.entry.id())
            }
            _ => {}
        }
        happening.deeds.extend(deed.map(|deed| (deed, reason)));
    }

    fn crash(&mut self) -> Option<()> {
        (!matches!(self.controller.request(), Request::Exit(_)) && !self.is_stopped())
            .then_some(())?;
        let notices = self.store.view().get::<Notices>(&DetailKey::Notices).expect(INFALLIBLE);
        let mut pending = notices.iter().flat_map(|notices| &notices.pending);
        self.truth.may_repeat |= pending.any(|notice| self.truth.told.contains(&notice.entry.id()));
        Arc::make_mut(&mut self.machine).watched.clear();
        (self.controller, self.reports, self.awaited) = (new_controller(), Vec::new(), Vec::new());
        (self.is_stirred, self.is_reacting) = (true, false);
        Some(())
    }

    /// Gives a command, which takes one step. Says whether it has succeeded.
    pub(super) fn run(&mut self, command: impl Into<client::Command>) -> bool {
        let mut client = Client::new(command);
        self.is_stirred = true;
        loop {
            match client.request() {
                client::Request::Read => {
                    client.reply(client::Reply::Read(self.store.view(), &NOW, Presence::Running))
                }
                client::Request::Commit(commit) => {
                    let verdict = Arc::make_mut(&mut self.store).commit(commit).expect(INFALLIBLE);
                    client.reply(client::Reply::Committed(verdict));
                }
                client::Request::Git(job) => {
                    let finding = Arc::make_mut(&mut self.machine).repository.perform(job);
                    client.reply(client::Reply::Git(finding));
                }
                client::Request::Done(outcome) => return outcome.is_ok(),
                other => unreachable!("no command of these worlds asks for {other:?}"),
            }
        }
    }

    pub(super) fn reload(&mut self, config: &Arc<Config>) {
        self.run(Command::Reload(Reload {
            offered: Ok(config.clone()),
            trigger: Trigger::Explicit,
            fence: None,
        }));
    }

    pub(super) fn records<T: Stored>(&self) -> impl Iterator<Item = Arc<T>> {
        self.store.sessions.records().cloned().filter_map(T::of)
    }

    pub(super) fn details<T: city::Detailed>(&self, index: DetailIndex) -> Vec<Arc<T>> {
        self.store.view().all(index).expect(INFALLIBLE)
    }

    pub(super) fn config(&self) -> Arc<Config> {
        self.records().next().expect("every world has a config")
    }

    pub(super) fn pool(&self) -> AgentId {
        let config = self.config();
        let pool = config.templates().find(|template| template.max_active_sessions.is_some());
        pool.expect("every world has a pool").id.clone()
    }

    pub(super) fn is_stopped(&self) -> bool {
        self.records::<city::City>().any(|city| city.stopped)
    }

    /// The stage of the stored outage, while that is open.
    pub(super) fn outage(&self) -> Option<OutageStage> {
        self.details::<Outage>(DetailIndex::OpenOutages).first().map(|outage| outage.stage)
    }

    pub(super) fn attention(&self) -> Vec<Entry> {
        city::attention(self.store.view(), Search::Full, NOW).expect(INFALLIBLE)
    }

    pub(super) fn describe(&self) -> String {
        let agents =
            self.machine.puppets.iter().filter(|(_, (_, puppet))| puppet.mode != Mode::Gone);
        let agents = agents.map(|(tag, (_, puppet))| format!("{tag} {:?}", puppet.mode));
        let beads =
            self.records::<Bead>().map(|it| format!("{} {} {:?}", it.id, it.state, it.stopping()));
        let work =
            self.records::<Work>().map(|it| format!("{} {} {:?}", it.id, it.status, it.assignee));
        let entries =
            self.attention().into_iter().map(|it| format!("! {} {}", it.kind, it.subject));
        let outage = self.outage().map(|stage| format!("{stage:?}"));
        Vec::from_iter(agents.chain(beads).chain(work).chain(entries).chain(outage)).join(", ")
    }
}

fn new_controller() -> Arc<Controller> {
    Controller::new(Role::Serve, Fingerprint::of_texts([]), None).into()
}

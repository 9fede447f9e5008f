//! What a desk world is at one instant, and its steps.

use std::{collections::BTreeMap, sync::Arc};

use gc_core::{
    attention::{Entry, Search},
    city::{
        self, CityCommit, Client, Controller, Detail, MemoryCity,
        client::{self, Command},
        controller::{Reply, Request},
    },
    client::Presence,
    command::{self, Reload, Trigger},
    config::Fingerprint,
    controller::Role,
    names::WorkId,
    runtime::Observation,
    store::{Stored, Verdict},
    time::Clock,
    tracker::{Card, Edit, Status},
    transfer::export,
    work::{Work, WorkStatus},
    workflow::{Answer, Change},
};

use super::{
    Desk,
    outside::{Calendar, Errands},
};

const INFALLIBLE: &str = "a store in memory cannot fail";

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct State {
    pub(super) store: Arc<MemoryCity>,
    /// For each racer, its client, until that is done.
    clients: Vec<Option<Arc<Client>>>,
    /// The latest comes last. One that has been replaced goes on until it finds that out.
    controllers: Vec<(Arc<Controller>, Errands)>,
    /// The workers that are in the middle of closing an item, each with that item.
    workers: Vec<(WorkId, Arc<Client>)>,
    pub(super) calendar: Calendar,
    /// How many commands of orders have been begun.
    pub(super) launches: u8,
    /// How many of them have outlived their controller, and still run.
    orphans: u8,
    failures: u8,
    faults: u8,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Action {
    /// The racer of these words and this position reads, or tries its commit.
    Racer(&'static str, usize),
    /// This controller reads, or tries its next commit.
    Controller(usize),
    /// A worker decides to close the offered item of this position, with this ending.
    Work(usize, Ending),
    /// This worker reads again, or tries its commit.
    Worker(usize),
    /// The oldest script of this controller ends.
    Script(usize, Ending),
    TimeComes,
    /// No command outlasts this, since each has a time limit.
    MinutePasses,
    ClockBack,
    Crash,
    /// Another controller starts, while the former lives on.
    Failover,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Ending {
    Passes,
    Fails,
    /// A worker reports no outcome, or a script cannot be run.
    SaysNothing,
}

impl Action {
    pub(super) fn fault(self) -> Option<&'static str> {
        match self {
            Self::Crash => Some("Crash"),
            Self::Failover => Some("Failover"),
            Self::ClockBack => Some("ClockBack"),
            _ => None,
        }
    }

    fn is_failure(self) -> bool {
        matches!(self, Self::Work(_, ending) | Self::Script(_, ending) if ending != Ending::Passes)
    }

    pub(super) fn is_certain(self) -> bool {
        self.fault().is_none() && !self.is_failure()
    }
}

/// One step, with what properties need to know of it.
pub(super) struct Step<'a> {
    pub(super) desk: &'a Desk,
    pub(super) before: &'a State,
    pub(super) after: State,
    /// The command whose step it is.
    pub(super) command: Option<&'a Command>,
    /// The commit that this command has just decided on, and has yet to try.
    pub(super) decided: Option<CityCommit>,
    /// The commit that has been applied.
    pub(super) applied: Option<CityCommit>,
}

/// A work item and its card, as they are stored.
pub(super) type Items = BTreeMap<WorkId, (Arc<Work>, Arc<Card>)>;

fn new_controller() -> (Arc<Controller>, Errands) {
    (Controller::new(Role::Serve, Fingerprint::of_texts([]), None).into(), Errands::default())
}

/// `gc work close`, the same with `--failed`, or `bd close`.
fn closing(id: WorkId, ending: Ending) -> Command {
    let (finish, mut edit) = (command::Command::Finish(id.clone()), Edit::default());
    (edit.status, edit.fails) = (Some(Status::Closed), ending == Ending::Fails);
    match ending {
        Ending::Passes => finish.into(),
        Ending::Fails | Ending::SaysNothing => {
            Command::Track(finish.into(), Change::Update(id, edit).into())
        }
    }
}

impl State {
    pub(super) fn first(desk: &Desk) -> Self {
        let clients = desk.racers.iter().map(|(_, it)| Some(Client::new(it.clone()).into()));
        let mut state = Self {
            store: Arc::default(),
            clients: clients.collect(),
            controllers: Vec::from_iter(desk.has_controller.then(new_controller)),
            workers: Vec::new(),
            calendar: Calendar::default(),
            launches: 0,
            orphans: 0,
            failures: 0,
            faults: 0,
        };
        let reload =
            Reload { offered: Ok(desk.config.clone()), trigger: Trigger::Explicit, fence: None };
        for command in [command::Command::Reload(reload).into()].iter().chain(&desk.setting) {
            state.run(command.clone()).expect("the setting of a world can be made");
        }
        state
    }

    /// Runs `command` to its end, in one step.
    fn run(&mut self, command: Command) -> Result<(), gc_core::error::Error> {
        let mut client = Client::new(command);
        loop {
            match client.request() {
                client::Request::Done(outcome) => return outcome.clone().map(drop),
                _ => drop(self.advance(&mut client)),
            }
        }
    }

    /// Performs one request of `client`, and gives the commit if that has applied one.
    fn advance(&mut self, client: &mut Client) -> Option<CityCommit> {
        if let client::Request::Commit(commit) = client.request() {
            let commit = commit.clone();
            let verdict = Arc::make_mut(&mut self.store).commit(&commit).expect(INFALLIBLE);
            client.reply(client::Reply::Committed(verdict));
            return (verdict == Verdict::Applied).then_some(commit);
        }
        client.reply(client::Reply::Read(
            self.store.view(),
            &self.calendar.now(),
            Presence::Absent,
        ));
        None
    }

    pub(super) fn actions(&self, desk: &Desk) -> Vec<Action> {
        let racers = desk.racers.iter().enumerate().filter(|(at, _)| self.clients[*at].is_some());
        let mut actions = Vec::from_iter(racers.map(|(at, (words, _))| Action::Racer(words, at)));
        actions.extend((0..self.controllers.len()).map(Action::Controller));
        actions.extend((0..self.workers.len()).map(Action::Worker));
        let endings = [Ending::Passes, Ending::Fails, Ending::SaysNothing];
        for ending in
            endings.into_iter().take(if self.failures < desk.failure_budget { 3 } else { 1 })
        {
            if self.workers.len() < desk.workers {
                actions.extend((0..self.offered().len()).map(|at| Action::Work(at, ending)));
            }
            let busy =
                self.controllers.iter().enumerate().filter(|(_, it)| !it.1.running.is_empty());
            actions.extend(busy.map(|(at, _)| Action::Script(at, ending)));
        }
        let has_deferrals = desk.has_controller && desk.formula.is_none() && desk.minutes == 0;
        actions
            .extend((has_deferrals && !self.calendar.has_time_come).then_some(Action::TimeComes));
        actions.extend((self.calendar.elapsed < desk.minutes).then_some(Action::MinutePasses));
        if self.faults < desk.fault_budget {
            actions.extend([Action::Crash, Action::Failover]);
            actions.extend((self.calendar.shown > 0).then_some(Action::ClockBack));
        }
        actions
    }

    /// The items that a worker would be given.
    pub(super) fn offered(&self) -> Vec<WorkId> {
        let is_offered = |work: &Work| {
            work.status == WorkStatus::Open
                && work.waiting_for.is_empty()
                && work.routed_to.is_some()
        };
        self.items()
            .into_iter()
            .filter(|(_, (work, _))| is_offered(work))
            .map(|(id, _)| id)
            .collect()
    }

    /// How many commands of orders run.
    pub(super) fn commands(&self) -> usize {
        let running = self.controllers.iter().flat_map(|(_, errands)| &errands.running);
        running.filter(|ticket| ticket.is_task).count() + usize::from(self.orphans)
    }

    pub(super) fn attention(&self) -> Vec<Entry> {
        city::attention(self.store.view(), Search::Full, self.calendar.now()).expect(INFALLIBLE)
    }

    pub(super) fn after<'a>(&'a self, action: Action, desk: &'a Desk) -> Option<Step<'a>> {
        let mut step = Step {
            desk,
            before: self,
            after: self.clone(),
            command: None,
            decided: None,
            applied: None,
        };
        let next = &mut step.after;
        next.faults += u8::from(action.fault().is_some());
        next.failures += u8::from(action.is_failure());
        match action {
            Action::Racer(_, at) => {
                let mut client = Client::clone(self.clients[at].as_ref()?);
                step.command = Some(&desk.racers[at].1);
                step.applied = next.advance(&mut client);
                if let client::Request::Commit(commit) = client.request() {
                    step.decided = Some(commit.clone());
                }
                let is_done = matches!(client.request(), client::Request::Done(_));
                next.clients[at] = (!is_done).then(|| client.into());
            }
            Action::Controller(at) => step.applied = next.drive(at, desk),
            Action::Work(at, ending) => {
                let id = self.offered().into_iter().nth(at)?;
                next.go_on(id.clone(), Client::new(closing(id, ending)));
            }
            Action::Worker(at) => {
                let (id, client) = next.workers.remove(at);
                step.applied = next.go_on(id, Arc::unwrap_or_clone(client));
            }
            Action::Script(at, ending) => next.controllers[at].1.end(match ending {
                Ending::Passes => Answer::Passed,
                Ending::Fails => Answer::Failed("exit status 1".into()),
                Ending::SaysNothing => Answer::Undone("it is missing".into()),
            }),
            Action::TimeComes => next.calendar.has_time_come = true,
            Action::MinutePasses => {
                let Calendar { elapsed, shown, furthest, .. } = &mut next.calendar;
                (*elapsed, *shown, next.orphans) = (*elapsed + 1, *shown + 1, 0);
                *furthest = (*furthest).max(*shown);
                for (_, errands) in
                    next.controllers.iter_mut().filter(|it| !it.1.running.is_empty())
                {
                    errands.end(Answer::Passed);
                }
            }
            Action::ClockBack => next.calendar.shown -= 1,
            Action::Crash => {
                next.end_controller(self.controllers.len().checked_sub(1)?);
                next.controllers.push(new_controller());
            }
            Action::Failover => next.controllers.push(new_controller()),
        }
        Some(step)
    }

    /// Takes a worker through one read or commit.
    fn go_on(&mut self, id: WorkId, mut client: Client) -> Option<CityCommit> {
        let applied = self.advance(&mut client);
        if !matches!(client.request(), client::Request::Done(_)) {
            self.workers.insert(
                self.workers.partition_point(|(other, _)| *other <= id),
                (id, client.into()),
            );
        }
        applied
    }

    fn end_controller(&mut self, at: usize) {
        let (_, errands) = self.controllers.remove(at);
        self.orphans += u8::from(errands.running.iter().any(|ticket| ticket.is_task));
    }

    /// Takes a controller through its next read or commit, and on to the one after that.
    fn drive(&mut self, at: usize, desk: &Desk) -> Option<CityCommit> {
        let mut controller = Controller::clone(&self.controllers[at].0);
        let (calendar, mut applied) = (self.calendar.clone(), None);
        let mut has_used_store = false;
        loop {
            match controller.request() {
                Request::Read | Request::Commit(_) | Request::Wait(_) if has_used_store => break,
                Request::Wait(_) => {
                    let reports = std::mem::take(&mut self.controllers[at].1.reports);
                    controller.reply(Reply::Woken(reports, calendar.now()));
                }
                Request::Observe => controller
                    .reply(Reply::Observed(Observation::Unknown(String::new()), BTreeMap::new())),
                Request::Read => {
                    controller.reply(Reply::Read(self.store.view(), &calendar));
                    has_used_store = true;
                }
                Request::Commit(commits) => {
                    let commit = commits[0].clone();
                    let verdict = Arc::make_mut(&mut self.store).commit(&commit).expect(INFALLIBLE);
                    controller.reply(Reply::Committed(&[verdict]));
                    (has_used_store, applied) =
                        (true, (verdict == Verdict::Applied).then_some(commit));
                }
                Request::Issue(effects) => {
                    let city = self.store.view().sessions.city_and_config().expect(INFALLIBLE).0;
                    let is_leader = controller.fence() == Some(city.fence);
                    for effect in effects {
                        self.launches +=
                            u8::from(self.controllers[at].1.perform(effect, desk, is_leader));
                    }
                    controller.reply(Reply::Issued);
                }
                _ => {
                    self.end_controller(at);
                    return applied;
                }
            }
        }
        self.controllers[at].0 = controller.into();
        applied
    }

    pub(super) fn items(&self) -> Items {
        let records = export(&self.store.sessions).expect(INFALLIBLE);
        let with_card = |work: Arc<Work>| {
            let mut cards = self.store.details.values().filter_map(|detail| match detail {
                Detail::Card(card) if card.id == work.id => Some(card.clone()),
                _ => None,
            });
            let card = cards.next().unwrap_or_else(|| Card::new(work.id.clone()).into());
            (work.id.clone(), (work, card))
        };
        records.into_iter().filter_map(Work::of).map(with_card).collect()
    }

    pub(super) fn describe(&self) -> String {
        let describe = |(work, card): &(Arc<Work>, Arc<Card>)| {
            let owner = work.assignee.as_ref().map(|it| format!(" @{it}")).unwrap_or_default();
            let outcome = card.text_of("gc.outcome").map(|it| format!(" {it}")).unwrap_or_default();
            format!(
                "{} {}{outcome}{owner} needs {:?} waits {:?}",
                work.id, work.status, work.blocked_by, work.waiting_for
            )
        };
        let order = super::orders::schedule(self).map(|it| {
            format!(
                "minute {}, run {} {:?}, {} commands begun",
                self.calendar.shown, it.count, it.phase, self.launches
            )
        });
        Vec::from_iter(self.items().values().map(describe).chain(order)).join("; ")
    }
}

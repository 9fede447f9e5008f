//! The states of one scenario, and the steps between them.

use std::{collections::BTreeMap, sync::Arc};

use gc_core::{
    agent::{AgentRecord, Deadline, DeadlineClock, DeadlineKind, Look, Order},
    attention::Search,
    bead::{Bead, State as BaseState},
    city::{
        self, Client, Controller, MemoryCity,
        client::{self, Answering},
        controller::{Effect, Reply, Report, Request},
    },
    client::Presence,
    command::{Command, Reload, Trigger},
    config::{Config, Fingerprint},
    controller::Role,
    delivery::Nudge,
    runtime::Tag,
    store::{Record, Stored},
    time::{Clock, Timer, TimerKind, Timestamp},
};

use super::{Deed, Dialog, Fault, Machine, Mode, Puppet, Scenario};
use crate::NOW;

const MAYOR: &str = "mayor";
const INFALLIBLE: &str = "a store in memory cannot fail";

/// One state of a scenario.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct State {
    store: MemoryCity,
    controller: Arc<Controller>,
    machine: Machine,
    /// The looks that the controller is given, which are stale until they are renewed.
    looks: BTreeMap<Tag, Look>,
    /// How many requests for permission had been answered when those were taken.
    looked_at: u32,
    /// The same for the looks that the controller's commits were decided from.
    decided_at: u32,
    /// The effects that are under way, each with whether its controller is there to hear of it.
    effects: Vec<(Effect, bool)>,
    reports: Vec<Report>,
    /// An operator's answer that has been decided and not yet stored.
    answering: Option<Arc<Client>>,
    /// The number of the stored question, and the request that it was read from.
    shown: Option<(u32, u32)>,
    /// The request that each of the operator's answers was meant for, and its option.
    pub(super) answers: Vec<(u32, usize)>,
    /// Whether a fault has happened after which a message may be typed again.
    pub(super) may_repeat: bool,
    nudges_sent: u8,
    requests_made: u8,
    faults_suffered: u8,
}

/// One step.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Action {
    /// The controller wakes, observes, reads and decides, while this is overdue.
    Decide(Overdue),
    /// The controller's commits are tried, and if they are its last, its effects are issued.
    Store,
    /// The effect at this position lands.
    Perform(usize),
    /// The looks are renewed.
    Look,
    /// The agent takes the next step of its start.
    Load,
    /// The agent reads one input.
    Read,
    /// The agent writes its transcript.
    Record,
    /// The agent ends its turn.
    Finish,
    /// The agent asks for permission.
    Request,
    /// An operator sends a nudge.
    Nudge,
    /// An operator reads the open question, and chooses the option at this position.
    Choose(usize),
    /// The operator's answer is stored, or decided anew.
    Answer,
    Suffer(Fault),
}

/// The one timer or deadline that has passed, besides those that only space attempts out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Overdue {
    Nothing,
    Lease,
    Deadline(DeadlineKind),
}

/// What a step did that the state does not show.
#[derive(Default)]
pub(super) struct Happening {
    pub(super) deed: Option<Deed>,
    /// The request for permission that our key answered, and the option that it took.
    pub(super) permission: Option<(u32, usize)>,
    pub(super) fault: Option<Fault>,
}

impl Clock for Overdue {
    fn now(&self) -> Timestamp {
        NOW
    }

    fn is_due(&self, timer: &Timer) -> bool {
        matches!(timer.kind, TimerKind::Retry | TimerKind::NudgeRetry | TimerKind::Pause)
            || (timer.kind == TimerKind::Lease && *self == Self::Lease)
    }
}

impl DeadlineClock for Overdue {
    fn has_passed(&self, deadline: &Deadline) -> bool {
        // Only time tells a hindrance from a delay, and nothing is done about one but to show it.
        matches!(deadline.kind, DeadlineKind::Retry | DeadlineKind::Hindrance)
            || *self == Self::Deadline(deadline.kind)
    }
}

impl Action {
    /// Whether it happens by itself, sooner or later. People and faults are never waited for.
    pub(super) fn is_certain(self) -> bool {
        !matches!(self, Self::Request | Self::Nudge | Self::Choose(_) | Self::Suffer(_))
    }
}

impl State {
    pub(super) fn first(scenario: &Scenario) -> Self {
        let mut state = Self {
            store: MemoryCity::default(),
            controller: new_controller(),
            machine: Machine {
                dialogs: scenario.dialogs.clone(),
                lacks_transcripts: scenario.lacks_transcripts,
                ..Machine::default()
            },
            looks: BTreeMap::new(),
            looked_at: 0,
            decided_at: 0,
            effects: Vec::new(),
            reports: Vec::new(),
            answering: None,
            shown: None,
            answers: Vec::new(),
            may_repeat: false,
            nudges_sent: 0,
            requests_made: 0,
            faults_suffered: 0,
        };
        let offered = Ok(scenario.config.clone());
        state.run(Command::Reload(Reload { offered, trigger: Trigger::Explicit, fence: None }));
        state.elect();
        while scenario.begins_running
            && let Some(next) = state.go_on(scenario)
        {
            state = next;
        }
        state
    }

    /// The next state of a run in which nothing goes wrong, until that is at rest.
    fn go_on(&self, scenario: &Scenario) -> Option<Self> {
        let mut actions = self.prompt_actions();
        actions.extend([Action::Store, Action::Decide(Overdue::Nothing)]);
        let mut states = actions.into_iter().filter_map(|action| self.after(action, scenario));
        states.find(|(next, _)| next != self).map(|(next, _)| next)
    }

    /// What the agent and the adapter are about to do.
    fn prompt_actions(&self) -> Vec<Action> {
        let mut actions = Vec::from_iter((0..self.effects.len()).map(Action::Perform));
        if let Some(puppet) = self.puppet() {
            actions.extend((puppet.mode == Mode::Loading).then_some(Action::Load));
            actions.extend((!puppet.unread.is_empty()).then_some(Action::Read));
            actions.extend((puppet.recorded < puppet.heard.len()).then_some(Action::Record));
            actions.extend((puppet.mode == Mode::Working).then_some(Action::Finish));
        }
        actions.extend((self.looks != self.machine.looks()).then_some(Action::Look));
        actions
    }

    /// Every action that may be tried. [`Self::after`] says which of them are possible.
    pub(super) fn actions(&self, scenario: &Scenario) -> Vec<Action> {
        let deadlines =
            [DeadlineKind::Stage, DeadlineKind::Input, DeadlineKind::Answer, DeadlineKind::Receipt];
        let overdue = deadlines.map(Overdue::Deadline).into_iter();
        let mut actions = self.prompt_actions();
        actions.extend(overdue.chain([Overdue::Nothing, Overdue::Lease]).map(Action::Decide));
        actions.extend([Action::Store, Action::Request, Action::Nudge, Action::Answer]);
        actions.extend([0, 1].map(Action::Choose));
        actions.extend(scenario.faults.iter().copied().map(Action::Suffer));
        actions
    }

    /// The state that `action` leads to, if it is possible.
    pub(super) fn after(&self, action: Action, scenario: &Scenario) -> Option<(Self, Happening)> {
        let (mut next, mut happening) = (self.clone(), Happening::default());
        match action {
            Action::Decide(Overdue::Nothing) => next.decide(Overdue::Nothing)?,
            Action::Decide(overdue) => {
                let (calm, _) = self.after(Action::Decide(Overdue::Nothing), scenario)?;
                next.decide(overdue)?;
                (next != calm).then_some(())?;
                // A deadline is long: it passes when all that could happen first has happened.
                let has_news = !self.reports.is_empty() || calm.is_storing();
                if has_news || !self.prompt_actions().is_empty() {
                    happening.fault = Some(Fault::Haste);
                }
            }
            Action::Store => next.store()?,
            Action::Perform(position) => {
                let (effect, is_heard) = next.effects.remove(position);
                let (report, deed) = next.machine.perform(&effect);
                next.reports.extend(report.filter(|_| is_heard));
                happening.deed = deed;
            }
            Action::Look => {
                next.looks = next.machine.looks();
                next.looked_at = next.puppet().map_or(0, |puppet| puppet.results);
            }
            Action::Load => next.puppet_mut()?.load(),
            Action::Read => {
                let puppet = next.puppet_mut()?;
                let request = puppet.results;
                if let Some((Dialog::Permission, option)) = puppet.read() {
                    happening.permission = Some((request, option));
                }
            }
            Action::Record => {
                let puppet = next.puppet_mut()?;
                puppet.recorded = puppet.heard.len();
            }
            Action::Finish => next.puppet_mut()?.mode = Mode::Idle,
            Action::Request => next.request_permission(scenario)?,
            Action::Nudge => {
                (self.nudges_sent < scenario.nudges && self.bead().is_some()).then_some(())?;
                next.nudges_sent += 1;
                let text = format!("nudge {}", next.nudges_sent);
                next.run(Command::Nudge { target: MAYOR.into(), text });
            }
            Action::Choose(option) => next.choose(option, scenario)?,
            Action::Answer => next.answer()?,
            Action::Suffer(fault) => {
                happening.fault = Some(fault);
                next.suffer(fault)?;
            }
        }
        if let Some(fault) = happening.fault {
            let is_allowed =
                scenario.faults.contains(&fault) && self.faults_suffered < scenario.fault_budget;
            is_allowed.then_some(())?;
            next.faults_suffered += 1;
            next.may_repeat |= matches!(fault, Fault::Haste | Fault::Exit);
        }
        Some((next, happening))
    }

    fn is_storing(&self) -> bool {
        matches!(self.controller.request(), Request::Commit(_))
    }

    fn decide(&mut self, overdue: Overdue) -> Option<()> {
        (!self.is_storing()).then_some(())?;
        let controller = Arc::make_mut(&mut self.controller);
        controller.reply(Reply::Woken(std::mem::take(&mut self.reports), NOW));
        controller.reply(Reply::Observed(self.machine.observe(), self.looks.clone()));
        controller.reply(Reply::Read(self.store.view(), &overdue));
        self.decided_at = if self.is_storing() { self.looked_at } else { 0 };
        self.issue();
        Some(())
    }

    fn store(&mut self) -> Option<()> {
        let Request::Commit(commits) = self.controller.request() else { return None };
        let verdicts = commits.iter().map(|commit| self.store.commit(commit).expect(INFALLIBLE));
        let verdicts = Vec::from_iter(verdicts);
        Arc::make_mut(&mut self.controller).reply(Reply::Committed(&verdicts));
        let stored = self.current().and_then(|(record, _)| Some(record.question.as_ref()?.number));
        if stored != self.shown.map(|(number, _)| number) {
            self.shown = stored.map(|number| (number, self.decided_at));
        }
        self.issue();
        Some(())
    }

    /// Takes the controller on to its next commit or wait.
    fn issue(&mut self) {
        let controller = Arc::make_mut(&mut self.controller);
        loop {
            match controller.request() {
                Request::Read => {
                    controller.reply(Reply::Read(self.store.view(), &Overdue::Nothing))
                }
                Request::Issue(effects) => {
                    for effect in effects {
                        match effect {
                            Effect::Agent(Order::Watch(..)) => _ = self.machine.perform(effect),
                            _ => self.effects.push((effect.clone(), true)),
                        }
                    }
                    controller.reply(Reply::Issued);
                }
                _ => return,
            }
        }
    }

    fn elect(&mut self) {
        self.controller = new_controller();
        (self.reports, self.looks, self.machine.watched) = Default::default();
        self.issue();
        self.store();
    }

    fn run(&mut self, command: Command) {
        let mut client = Client::new(command);
        while self.serve(&mut client) {}
    }

    /// Performs one request of a command's, and says whether there was one.
    fn serve(&mut self, client: &mut Client) -> bool {
        match client.request() {
            client::Request::Read => {
                client.reply(client::Reply::Read(self.store.view(), &NOW, Presence::Running));
            }
            client::Request::Commit(commit) => {
                client
                    .reply(client::Reply::Committed(self.store.commit(commit).expect(INFALLIBLE)));
            }
            _ => return false,
        }
        true
    }

    /// A request follows a call of the model, by when the agent has read its input.
    fn request_permission(&mut self, scenario: &Scenario) -> Option<()> {
        (self.requests_made < scenario.requests).then_some(())?;
        self.requests_made += 1;
        let puppet = self.puppet_mut().filter(|puppet| puppet.unread.is_empty())?;
        matches!(puppet.mode, Mode::Idle | Mode::Working).then_some(())?;
        puppet.mode = Mode::Asking(Dialog::Permission, 0);
        Some(())
    }

    fn choose(&mut self, option: usize, scenario: &Scenario) -> Option<()> {
        let has_room = self.answering.is_none() && self.answers.len() < scenario.answers.into();
        let number = self.current().filter(|_| has_room)?.0.open_question()?.number;
        let (_, request) = self.shown.filter(|(shown, _)| *shown == number)?;
        self.answers.push((request, option));
        let answering = Answering::new(MAYOR.into(), (option + 1).to_string());
        let mut client = Client::new(client::Command::Answer(answering));
        self.serve(&mut client);
        self.answering = Some(client.into());
        Some(())
    }

    fn answer(&mut self) -> Option<()> {
        let mut client = Arc::unwrap_or_clone(self.answering.take()?);
        self.serve(&mut client);
        let is_over = matches!(client.request(), client::Request::Done(_));
        self.answering = (!is_over).then(|| client.into());
        Some(())
    }

    fn suffer(&mut self, fault: Fault) -> Option<()> {
        if matches!(fault, Fault::Crash | Fault::Failover) {
            self.effects.retain(|_| fault == Fault::Failover);
            self.effects.iter_mut().for_each(|(_, is_heard)| *is_heard = false);
            self.elect();
            return Some(());
        }
        let puppet = self.puppet_mut()?;
        let is_calm = puppet.unread.is_empty();
        match (fault, puppet.mode) {
            (Fault::LostInput, _) => drop(puppet.unread.pop_front()?),
            (Fault::LostArgument, _) => drop(puppet.argument.take()?),
            (Fault::Offer, Mode::Idle) => puppet.mode = Mode::Asking(Dialog::Offer, 0),
            (Fault::OwnTurn, Mode::Idle) => puppet.mode = Mode::Working,
            (Fault::StrangeScreen, Mode::Loading | Mode::Idle) => puppet.mode = Mode::Strange,
            (Fault::Exit, _) => puppet.mode = Mode::Gone,
            (Fault::Draft, Mode::Idle) if is_calm => puppet.draft += "half a thought",
            (Fault::Erasure, Mode::Idle) if !puppet.draft.is_empty() => puppet.draft.clear(),
            (Fault::AnswerByHand, Mode::Asking(dialog, _)) if is_calm => puppet.choose(dialog, 1),
            _ => return None,
        }
        Some(())
    }

    fn puppet(&self) -> Option<&Puppet> {
        self.machine.puppets.values().map(|(_, puppet)| puppet).find(|it| it.mode != Mode::Gone)
    }

    fn puppet_mut(&mut self) -> Option<&mut Puppet> {
        Some(self.machine.running().next()?.1)
    }

    fn records<T: Stored + 'static>(&self) -> impl Iterator<Item = Arc<T>> {
        self.store.sessions.records().cloned().filter_map(|record: Record| T::of(record))
    }

    fn bead(&self) -> Option<Arc<Bead>> {
        self.records().next()
    }

    pub(super) fn config(&self) -> Arc<Config> {
        self.records().next().expect("every scenario has a config")
    }

    pub(super) fn nudges(&self) -> impl Iterator<Item = Arc<Nudge>> {
        self.records()
    }

    pub(super) fn is_active(&self) -> bool {
        self.bead().is_some_and(|bead| bead.state == BaseState::Active)
    }

    /// The stored record of the mayor's current run, with the puppet of that run.
    pub(super) fn current(&self) -> Option<(Arc<AgentRecord>, &Puppet)> {
        let bead = self.bead()?;
        let record = self.store.view().agent(&bead.id).expect(INFALLIBLE)?;
        let (_, puppet) = self.machine.puppets.get(&bead.tag())?;
        (record.epoch == bead.epoch).then_some((record, puppet))
    }

    /// How often the model has been told exactly `text`, in any conversation.
    pub(super) fn times_heard(&self, text: &str) -> usize {
        let mut conversations = BTreeMap::from_iter(&self.machine.conversations);
        conversations.extend(self.machine.puppets.values().map(|(_, it)| (&it.key, &it.heard)));
        conversations.into_values().flatten().filter(|heard| *heard == text).count()
    }

    pub(super) fn needs_a_person(&self) -> bool {
        !city::attention(self.store.view(), Search::Full, NOW).expect(INFALLIBLE).is_empty()
    }

    /// What the agent does and what is stored of it, for a story.
    pub(super) fn describe(&self) -> String {
        let puppet = self.puppet().map(|Puppet { mode, draft, unread, heard, .. }| {
            format!("{mode:?}, draft {draft:?}, unread {unread:?}, heard {heard:?}")
        });
        let record = self.current().map(|(record, _)| {
            let progress = Vec::from_iter(record.outbox.iter().map(|message| message.progress));
            let answer = record.question.as_ref().map(|it| (it.number, it.answer));
            format!("{:?}, {}, {progress:?}, {answer:?}", record.stage, record.activity)
        });
        format!("agent: {}; stored: {}", puppet.unwrap_or_default(), record.unwrap_or_default())
    }
}

fn new_controller() -> Arc<Controller> {
    Controller::new(Role::Serve, Fingerprint::of_texts([]), None).into()
}

//! One step of the agent controller for one run.

mod activity;
mod drain;
mod duty;
mod interrupt;
mod message;
mod question;
mod refusal;
mod start;

use alloc::{string::String, sync::Arc, vec::Vec};
use core::time::Duration;

use super::{
    Act, Activity, AgentRecord, Alarm, DeadlineClock, DeadlineKind, Input, Interest, Look, Manner,
    Note, Opening, Order, Outcome, Recovery, Refusal, Scene, Screen, Stage, manner,
};
use crate::{
    base::{
        limits::{LONG_TYPING_PAUSE, RETRY, TYPING_PAUSE},
        names::WorkId,
        time::Timestamp,
    },
    session::{
        config::{Config, Template},
        records::bead::{Bead, State, StopReason},
        runtime::{Delivery, Launch, Report, Typing},
    },
};

/// What a controller knows of one run that the store does not. Losing it is safe.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Memory {
    /// How closely the adapter has been told to look.
    interest: Interest,
    /// The revision of the config that it was told that under. Rules change with the config.
    watched_under: u64,
    /// The last order that has an answer. No other is given until that has come.
    call: Option<Call>,
    /// What the session model wants typed, oldest first.
    typings: Vec<Typing>,
    /// When the current stage began, or a person last held it up.
    stage_began: Option<Timestamp>,
    /// The scene on which an arrow key was last pressed, and when.
    moved_from: Option<(Scene, Timestamp)>,
    /// Since when messages have been held up in a way that only a person can clear.
    hindered_since: Option<Timestamp>,
    /// Since when an answer has been on its way to the terminal.
    answering_since: Option<Timestamp>,
    /// Whether an answer could not be entered. From then on, every menu is a person's.
    has_given_up: bool,
    /// Since when a message has waited for a look that can be believed.
    unsettled_since: Option<Timestamp>,
    /// Whether Enter is known to have been pressed on the first message.
    has_entered: bool,
    /// Whether a turn has been seen under way.
    has_worked: bool,
    /// Since when its turn is being interrupted.
    interrupting_since: Option<Timestamp>,
    /// When the interrupt key was last pressed.
    interrupted_at: Option<Timestamp>,
    /// Since when it has left a ticket to others.
    giving_way_since: Option<Timestamp>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
enum Call {
    InFlight(Order),
    Ended(Order, Outcome, Timestamp),
}

impl Memory {
    pub(crate) fn want_typed(&mut self, typing: Typing) {
        if !self.typings.contains(&typing) {
            self.typings.push(typing);
        }
    }

    pub(crate) fn hear(&mut self, outcome: Outcome, now: Timestamp) {
        if let Some(Call::InFlight(order)) = self.call.clone() {
            self.call = Some(Call::Ended(order, outcome, now));
        }
    }

    /// A stage that the clock jumped in gets its whole time again.
    pub(crate) fn note_jump(&mut self) {
        self.stage_began = None;
    }

    /// What the session model is to hear when the run is over, or is no longer this controller's.
    pub(crate) fn give_up(&self, why: &str) -> Vec<Report> {
        let deferred = |typing: &Typing| typing.report(Delivery::Deferred(why.into()));
        self.typings.iter().filter_map(deferred).collect()
    }
}

/// Everything that a step is decided from.
pub(crate) struct Situation<'a> {
    pub(crate) bead: &'a Bead,
    pub(crate) template: &'a Template,
    pub(crate) config: &'a Config,
    pub(crate) config_revision: u64,
    /// The bead's record, which may be that of an earlier run.
    pub(crate) record: Option<&'a AgentRecord>,
    /// Whether its runtime was listed as alive.
    pub(crate) is_alive: bool,
    /// When that last showed output of any kind.
    pub(crate) output_at: Option<Timestamp>,
    pub(crate) look: Option<&'a Look>,
    /// The item that it should be at work on.
    pub(crate) duty: Option<Duty>,
    pub(crate) leave: Leave,
    /// Whether a session of its account has been served since the last was refused.
    pub(crate) is_provider_serving: bool,
    /// What its stop waits for, if it is being stopped.
    pub(crate) grace: Option<Grace>,
    pub(crate) clock: &'a dyn DeadlineClock,
}

/// An item that an agent should be at work on.
pub(crate) struct Duty {
    pub(crate) item: WorkId,
    /// Whether it has claimed it. Until then, it is the session model that reminds it.
    pub(crate) is_begun: bool,
}

/// Whether an agent may be set to work.
#[derive(Clone, PartialEq, Eq)]
pub(crate) enum Leave {
    Free,
    /// Its provider is coming back, and it may take one of the tickets.
    ByTicket,
    /// Its provider is out, as these words say. Only what others send it is typed.
    Waiting(String),
    /// Its budget is spent, as these words say. Nothing is typed, and a turn is interrupted.
    Barred(String),
}

/// What a stop waits for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Grace {
    EndOfTurn,
    FirstLook,
}

/// What an agent has learnt of its provider.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Verdict {
    Served,
    /// In these words, and until this time if that is known.
    Refused(Refusal, String, Option<Timestamp>),
}

/// What one step decided. The rest counts only once the record is stored.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Step {
    pub(crate) record: AgentRecord,
    pub(crate) notes: Vec<Note>,
    pub(crate) memory: Memory,
    pub(crate) orders: Vec<Order>,
    /// What the session model is to hear.
    pub(crate) reports: Vec<Report>,
    /// When the earliest deadline that the step looked at will pass.
    pub(crate) next_deadline: Option<Timestamp>,
    pub(crate) verdict: Option<Verdict>,
    /// Whether it has taken a ticket of its provider's embargo.
    pub(crate) takes_ticket: bool,
    /// Why its run is to be stopped.
    pub(crate) stop: Option<StopReason>,
    /// Whether something that lasts is in the way of its messages.
    is_obstructed: bool,
}

impl Step {
    /// Whether something is under way that will end without anyone's help.
    pub(crate) fn is_busy(&self) -> bool {
        let (record, memory) = (&self.record, &self.memory);
        let is_answering = record.question.as_ref().is_some_and(|it| it.answer.is_some());
        let is_typing = record.outbox.first().is_some_and(|it| it.is_under_way());
        matches!(memory.call, Some(Call::InFlight(_)))
            || !memory.typings.is_empty()
            || is_answering
            || memory.interrupting_since.is_some()
            || (record.stage.is_starting() && record.question.is_none())
            || (is_typing && !self.is_obstructed)
    }
}

/// Decides one step for a run.
pub(crate) fn step(situation: &Situation<'_>, memory: Memory) -> Step {
    let manner = Manner::of(&situation.template.process, situation.config);
    let step = Step {
        record: current_record(situation, manner),
        notes: Vec::new(),
        memory,
        orders: Vec::new(),
        reports: Vec::new(),
        next_deadline: None,
        verdict: None,
        takes_ticket: false,
        stop: None,
        is_obstructed: false,
    };
    let mut stepper = Stepper { situation, manner, step, alarm: Alarm::new(situation.clock) };
    stepper.run();
    Step { next_deadline: stepper.alarm.next, ..stepper.step }
}

/// The record of the bead's current run. A run that was `active` before it had one was started by
/// a controller that kept none, and is taken as it is.
fn current_record(situation: &Situation<'_>, manner: Manner) -> AgentRecord {
    let Situation { bead, template, config, record, clock, .. } = *situation;
    if let Some(record) = record.filter(|record| record.is_current(bead)) {
        return record.clone();
    }
    let launch = Launch::new(bead, template, config);
    let is_new = bead.state == State::Creating
        && manner::has_stages(&template.process, template.nudge.as_ref(), manner);
    let resumed = manner::resumable(&launch, record);
    let mut recovery = Recovery::default();
    // A run that starts during an outage is its probe.
    if situation.leave != Leave::Free && resumed.is_none() {
        recovery.doubted_after = Some(0);
    }
    AgentRecord {
        recovery,
        bead: bead.id.clone(),
        epoch: bead.epoch,
        stage: if is_new { Stage::Opening } else { Stage::Running },
        is_resumed: resumed.is_some(),
        activity: if is_new { Activity::Starting } else { Activity::Unknown },
        since: clock.now(),
        cause: None,
        question: None,
        questions: record.map_or(0, |record| record.questions),
        answered: None,
        outbox: Vec::new(),
        received: record.and_then(|record| record.received.clone()),
        hindrance: None,
        conversation: if is_new { resumed } else { resumed.or_else(|| manner::assumed(&launch)) },
    }
}

/// One step under way.
struct Stepper<'a> {
    situation: &'a Situation<'a>,
    manner: Manner,
    step: Step,
    alarm: Alarm<'a>,
}

impl Stepper<'_> {
    fn run(&mut self) {
        self.take_outcome();
        let look = self.situation.look.filter(|_| self.situation.is_alive);
        if let Some(grace) = self.situation.grace {
            return self.drain(grace, look);
        }
        if let Some(look) = look {
            self.note_conversation(look);
            self.follow_question(look);
        }
        self.follow_start(look);
        self.deliver(look);
        self.judge_activity(look);
        if let Some(look) = look {
            self.judge_provider(look);
            self.end_unwanted_turn(look);
            self.keep_at_work(look);
        }
        self.adjust_interest();
    }

    /// Takes in how the last order ended. After a failure, the next one waits a moment.
    fn take_outcome(&mut self) {
        let Some(Call::Ended(order, outcome, at)) = self.step.memory.call.clone() else { return };
        let is_refused = matches!(outcome, Outcome::Failed(_) | Outcome::Stale);
        if let Order::Act(act) = &order {
            self.note_message_input(&act.input, &outcome);
            self.note_answer_input(&act.input, &outcome);
        }
        if is_refused && !self.has_passed(DeadlineKind::Retry, at, RETRY) {
            return;
        }
        self.step.memory.call = None;
        match (order, outcome) {
            (Order::SetUp(_), Outcome::SetUp(prompt)) => self.begin_prompting(prompt),
            (Order::SetUp(_), Outcome::Failed(error)) => self.fail(error),
            (Order::Act(Act { input: Input::Send(text), .. }), outcome) => {
                self.note_sending(&text, outcome);
            }
            _ => {}
        }
    }

    fn adjust_interest(&mut self) {
        let Step { record, memory, .. } = &self.step;
        let has_input = !record.outbox.is_empty()
            || !memory.typings.is_empty()
            || record.question.as_ref().is_some_and(|question| question.answer.is_some());
        let is_interrupting = memory.interrupting_since.is_some();
        let interest = if has_input || is_interrupting || record.stage.is_starting() {
            Interest::Keen
        } else if self.manner != Manner::Plain || record.question.is_some() {
            Interest::Passing
        } else {
            Interest::None
        };
        let revision = if interest == Interest::None { 0 } else { self.situation.config_revision };
        let is_news = (interest, revision) != (memory.interest, memory.watched_under);
        if is_news && self.situation.is_alive {
            (self.step.memory.interest, self.step.memory.watched_under) = (interest, revision);
            self.step.orders.insert(0, Order::Watch(self.opening(), interest));
        }
    }

    fn launch(&self) -> Launch {
        Launch::new(self.situation.bead, self.situation.template, self.situation.config)
    }

    fn opening(&self) -> Arc<Opening> {
        let Situation { bead, config, .. } = *self.situation;
        let started_at = bead.run.as_ref().map_or(self.now(), |run| run.started_at);
        let mut opening = Opening::new(self.launch(), Some(&self.step.record), config, started_at);
        // A conversation that this very run has begun is not one that it resumes.
        if !self.step.record.is_resumed {
            opening.launch.conversation = bead.epoch;
        }
        Arc::new(opening)
    }

    fn now(&self) -> Timestamp {
        self.situation.clock.now()
    }

    /// Whether `period` has gone by since `began`. If not, the controller wakes when it has.
    fn has_passed(&mut self, kind: DeadlineKind, began: Timestamp, period: Duration) -> bool {
        self.alarm.has_passed(kind, self.situation.bead.id.token(), began, period)
    }

    /// Whether an order can be given now.
    fn is_free(&self) -> bool {
        self.step.memory.call.is_none()
    }

    fn give(&mut self, order: Order) {
        self.step.memory.call = Some(Call::InFlight(order.clone()));
        self.step.orders.push(order);
    }

    fn act(&mut self, look: &Look, input: Input) {
        let bead = self.situation.bead;
        let (tag, name) = (bead.tag(), bead.session_name.clone());
        self.give(Order::Act(Act { tag, name, scene: look.scene(), input }));
    }

    /// Whether a person has the terminal. One who left text or is reading gets longer.
    fn is_in_use(&mut self, look: &Look) -> bool {
        let is_ours =
            |draft: &str| self.step.record.outbox.first().is_some_and(|it| it.is_draft(draft));
        let has_draft =
            matches!(&look.screen, Screen::Prompt(it) if !it.is_empty() && !is_ours(it));
        let pause = if look.is_scrolled || has_draft { LONG_TYPING_PAUSE } else { TYPING_PAUSE };
        look.touched_at.is_some_and(|at| !self.has_passed(DeadlineKind::Person, at, pause))
    }
}

//! Sessions that may do anything to themselves and to each other, in every run and without end.
//!
//! No timer fires here. So every wait that is earned lasts, and the starts must come to an end.

use std::sync::Arc;

use gc_core::{
    bead::{Bead, Origin, State as BaseState},
    city::Pool,
    command::{Action as Verb, Command, Creation, Suspendable},
    config::Config,
    limits::FREE_SHORT_RUNS,
    runtime::Tag,
    store::Write,
    time::Timestamp,
    work::{Work, WorkStatus},
};

use super::town::Town;
use crate::{
    NOW,
    ledger::Ledger,
    study::{Named, Rules, Study, Taken, Verdict, named},
};

/// Enough for the controller to do all that it can. Its races with commands are checked elsewhere.
const PASSES_PER_STEP: usize = 4;

/// One world.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Unruly {
    /// Its name.
    pub name: &'static str,
    /// Its config.
    pub config: Arc<Config>,
    /// What an operator does at first.
    pub opening: Vec<Command>,
    /// What an operator may do later, once.
    pub intervention: Option<Command>,
    /// What each session may do.
    pub deeds: Vec<Deed>,
    /// The most starts that there may be between two steps of progress, or of an operator's.
    pub most_starts: u32,
}

/// What a session does. Those that need an item take the first that is unfinished and nobody else's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Deed {
    /// `gc hook --claim`.
    Claim,
    /// `gc work requeue`.
    Requeue,
    /// `gc work route`, to its own agent config.
    Route,
    /// `gc work close`.
    Finish,
    /// `gc runtime drain-ack`.
    Ack,
    /// `gc runtime request-restart`.
    Restart,
    /// It exits with this status.
    Exit(i32),
    /// It does this to itself.
    Own(Verb),
    /// It does this to another session.
    Other(Verb),
    /// It suspends its own agent config, or resumes that.
    Suspend(bool),
    /// `gc session new` of its own agent config, while no session waits for its start.
    Create,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Action {
    Passes,
    LandStops,
    /// The live runtime at this position does this.
    Do(usize, Deed),
    Intervene,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct State {
    town: Town,
    has_intervened: bool,
}

struct Step<'a> {
    world: &'a Unruly,
    action: Action,
    before: &'a Ledger,
    after: &'a Ledger,
    /// The starts since the last progress or intervention.
    starts: u32,
    /// How many runtimes live.
    live: usize,
}

type Judge = fn(&Step<'_>) -> Verdict;

const SAFETY: &[Named<Judge>] = named![
    u1_starts_are_bounded,
    u2_the_first_restarts_are_immediate,
    u3_an_operator_ends_the_wait,
];

/// The waits that short runs have earned.
fn waits(store: &Ledger) -> usize {
    let paces = store.pools.iter().filter(|pool| pool.template.as_str().ends_with("-pace"));
    paces.filter(|pace| pace.health.pause.is_some()).count()
}

/// While no timer fires and no work is finished, the starts are bounded.
fn u1_starts_are_bounded(step: &Step<'_>) -> Verdict {
    (step.starts > FREE_SHORT_RUNS).then_some(step.starts <= step.world.most_starts)
}

/// No wait is earned before there have been a few starts.
fn u2_the_first_restarts_are_immediate(step: &Step<'_>) -> Verdict {
    let runs = step.starts as usize + step.live;
    (waits(step.after) > waits(step.before)).then_some(runs > FREE_SHORT_RUNS as usize)
}

/// What an operator asks of a session that waits ends that wait.
fn u3_an_operator_ends_the_wait(step: &Step<'_>) -> Verdict {
    (step.action == Action::Intervene).then(|| waits(step.after) < waits(step.before))
}

impl Unruly {
    /// A world in which nothing happens yet.
    pub fn new(name: &'static str, config: Arc<Config>, most_starts: u32) -> Self {
        let (opening, intervention, deeds) = Default::default();
        Self { name, config, opening, intervention, deeds, most_starts }
    }

    fn command(&self, deed: Deed, tag: &Tag, store: &Ledger) -> Option<Command> {
        let is_free_or_own =
            |work: &Work| work.assignee.as_ref().is_none_or(|owner| *owner == tag.bead.token());
        let item = || {
            let mut unfinished = store.work.iter().filter(|work| work.is_unfinished());
            unfinished.find(|work| is_free_or_own(work)).map(|work| work.id.clone())
        };
        let template = store.bead(tag.bead.as_str())?.template.token();
        Some(match deed {
            Deed::Claim => Command::Hook { claim: true },
            Deed::Requeue => Command::Requeue(item()?),
            Deed::Route => Command::Route { work: item()?, template, execution: false },
            Deed::Finish => Command::Finish(item()?),
            Deed::Ack => Command::DrainAck,
            Deed::Restart => Command::RequestRestart,
            Deed::Own(verb) => Command::Session(verb, tag.bead.token()),
            Deed::Other(verb) => {
                let other = store.beads().filter(|it| it.is_open() && it.id != tag.bead).last()?;
                Command::Session(verb, other.id.token())
            }
            Deed::Suspend(is_on) => Command::SetSuspended(Suspendable::Agent(template), is_on),
            Deed::Create if store.beads().any(|bead| bead.wake_pending) => return None,
            Deed::Create => Command::New(Creation::of(template.as_str())),
            Deed::Exit(_) => return None,
        })
    }
}

/// Removes what no decision about a start reads, so that states do not differ by their past alone.
fn forget_history(town: &mut Town, store: &Ledger) {
    for bead in store.beads() {
        let is_over = !bead.is_in_working_set()
            && store.work_of(bead).next().is_none()
            && town.runtimes.live().all(|runtime| runtime.tag.bead != bead.id);
        let mut kept = Bead { last_exit: None, conversation: None, ..bead.clone() };
        (kept.created_at, kept.rested_at) = (NOW, NOW);
        kept.health.failed_at.fill(NOW);
        kept.health.pause.iter_mut().for_each(|pause| pause.until = NOW);
        if is_over {
            let blank = Bead::new(bead.id.clone(), bead.template.clone(), Origin::Manual, NOW);
            kept = Bead { state: BaseState::Closed, ..blank };
        }
        town.store.write(&Write::Put(kept.into()));
    }
    let runs = Vec::from_iter(store.beads().filter_map(|bead| bead.run.as_ref()));
    for pool in &store.pools {
        let mut kept = Pool { last_error: None, ..Pool::clone(pool) };
        // Such a time matters only to a run that began before it.
        let is_past = |at: &&mut Timestamp| runs.iter().all(|run| run.started_at >= **at);
        kept.health.failed_at.iter_mut().filter(is_past).for_each(|at| *at = NOW);
        kept.health.pause.iter_mut().for_each(|pause| pause.until = NOW);
        town.store.write(&Write::Put(kept.into()));
    }
}

impl Rules for Unruly {
    type State = State;
    type Action = Action;

    fn first(&self) -> State {
        let mut town = Town::new(&self.config);
        for command in &self.opening {
            town.run(command.clone(), None).expect("a world's opening is accepted");
        }
        State { town, has_intervened: false }
    }

    fn actions(&self, state: &State) -> Vec<Action> {
        let live = 0..state.town.runtimes.live().count();
        let deeds = live.flat_map(|at| self.deeds.iter().map(move |deed| Action::Do(at, *deed)));
        deeds.chain([Action::Passes, Action::LandStops, Action::Intervene]).collect()
    }

    fn take(&self, state: &State, action: Action) -> Option<Taken<State>> {
        let (mut next, before) = (state.clone(), state.town.ledger(&self.config));
        let town = &mut next.town;
        match action {
            Action::Passes => {
                for _ in 0..PASSES_PER_STEP {
                    town.decide(&[]);
                    town.commit();
                }
            }
            Action::LandStops => town.land_stops(),
            Action::Do(at, Deed::Exit(status)) => {
                town.runtimes.edit(&town.live()[at], |runtime| runtime.status = Some(status));
            }
            Action::Do(at, deed) => {
                let tag = &town.live()[at];
                town.run(self.command(deed, tag, &before)?, Some(tag));
            }
            Action::Intervene if state.has_intervened || waits(&before) == 0 => return None,
            Action::Intervene => {
                town.run(self.intervention.clone()?, None)?;
                next.has_intervened = true;
            }
        }
        let after = town.ledger(&self.config);
        let finished =
            |store: &Ledger| store.work.iter().filter(|it| it.status == WorkStatus::Closed).count();
        if action == Action::Intervene || finished(&after) > finished(&before) {
            town.starts = 0;
        }
        let (starts, live) = (town.starts, town.runtimes.live().count());
        let step = Step { world: self, action, before: &before, after: &after, starts, live };
        let verdicts = SAFETY.iter().map(|it| (it.name, (it.judge)(&step))).collect();
        forget_history(town, &after);
        (next != *state).then_some(Taken { next, verdicts, fault: None, is_certain: false })
    }

    fn goals(&self, _: &State) -> Vec<(&'static str, Verdict)> {
        Vec::new()
    }

    fn describe(&self, state: &State) -> String {
        state.town.describe(&self.config)
    }

    fn exercises(&self) -> &[&'static str] {
        if self.intervention.is_some() { &["U1", "U2", "U3"] } else { &["U1"] }
    }

    fn faults(&self) -> Vec<String> {
        Vec::new()
    }

    fn with_more_faults(&self, _: u8) -> Self {
        self.clone()
    }
}

impl From<Unruly> for Study {
    fn from(world: Unruly) -> Self {
        let deeds = Vec::from_iter(world.deeds.iter().map(|deed| format!("{deed:?}"))).join(", ");
        let bounds = format!("at most {} starts, under any number of {deeds}", world.most_starts);
        Self::bounded_by(world.name, bounds, world)
    }
}

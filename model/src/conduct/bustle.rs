//! A city that is never quiet: commands may come between the read and the commit of every pass.
//!
//! Such a run has no end, so each goal has a deadline, counted in passes. Idle periods and drain
//! timers are always over. A worker takes one step after each pass: it claims an item, finishes the
//! one that it has, or, if it is offered none and leaves of its own accord, says that it is done.

use std::sync::Arc;

use gc_core::{
    bead::{Bead, Origin},
    command::{Command, Outcome},
    config::Config,
    names::WorkId,
    runtime::Tag,
    time::TimerKind,
    work::{Work, WorkStatus},
};

use super::town::Town;
use crate::{
    ledger::{Ledger, is_up},
    study::{Named, Rules, Study, Taken, Verdict, named},
};

/// One world.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Bustle {
    /// Its name.
    pub name: &'static str,
    /// Its config.
    pub config: Arc<Config>,
    /// Commands, each followed by enough passes for its starts, before the clock of passes begins.
    pub history: Vec<Command>,
    /// What then happens at once. The work that exists after it is what must be served.
    pub opening: Vec<Command>,
    /// What may come in the middle of each pass. The passes take these lists in turn.
    pub noise: Vec<Vec<Command>>,
    /// Whether a worker that is offered nothing says that it is done.
    pub workers_leave: bool,
    /// The number of passes by which the goals are met.
    pub deadline: u8,
    /// The numbers of the properties whose premises must be reached.
    pub exercises: Vec<&'static str>,
}

/// One pass, and a step of each worker.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Round {
    Calm,
    Noisy,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct State {
    town: Town,
    passes: u8,
}

struct Step<'a> {
    first: &'a Ledger,
    before: &'a Ledger,
    after: &'a Ledger,
    is_deadline: bool,
}

type Judge = fn(&Step<'_>) -> Verdict;

const SAFETY: &[Named<Judge>] = named![
    q1_every_demand_is_served,
    q2_every_surplus_drains,
    q3_the_oldest_demand_is_served_first,
];

fn queue<'a>(store: &'a Ledger, template: &'a str) -> impl Iterator<Item = &'a Work> {
    let waits = move |work: &&Work| work.demand_for().is_some_and(|it| it.as_str() == template);
    store.work.iter().map(|work| &**work).filter(waits)
}

/// The first item that waited for each agent config is finished by the deadline.
fn q1_every_demand_is_served(step: &Step<'_>) -> Verdict {
    let oldest = step.first.config.templates();
    let oldest = oldest.filter_map(|it| queue(step.first, it.id.as_str()).map(|it| &it.id).min());
    let is_finished = |id: &WorkId| {
        step.after.work.iter().any(|it| it.id == *id && it.status == WorkStatus::Closed)
    };
    oldest.filter(|_| step.is_deadline).map(is_finished).reduce(|all, next| all && next)
}

/// An agent config that had ephemerals and no use for them has none by the deadline.
fn q2_every_surplus_drains(step: &Step<'_>) -> Verdict {
    let Step { first, after, .. } = *step;
    let unused = first.config.templates().filter(|template| {
        first.supplied(&template.id) > 0
            && first.target(template, None) == Some(0)
            && !first.is_depended_on(&template.id)
    });
    let is_drained = unused.map(|template| after.supplied(&template.id) == 0);
    is_drained.filter(|_| step.is_deadline).reduce(|all, next| all && next)
}

/// No ephemeral is minted while an agent config with an older item is left with none.
fn q3_the_oldest_demand_is_served_first(step: &Step<'_>) -> Verdict {
    let Step { before, after, .. } = *step;
    let oldest = |template: &str| queue(before, template).map(|work| work.id.clone()).min();
    let is_minted =
        |bead: &&Bead| bead.origin == Origin::Ephemeral && before.bead(bead.id.as_str()).is_none();
    let served =
        after.beads().filter(is_minted).filter_map(|it| oldest(it.template.as_str())).max()?;
    let rivals =
        before.config.templates().filter(|it| oldest(it.id.as_str()).is_some_and(|it| it < served));
    Some(
        rivals
            .into_iter()
            .all(|rival| after.beads().any(|it| it.template == rival.id && it.run.is_some())),
    )
}

impl Bustle {
    /// A world in which nothing happens yet.
    pub fn new(name: &'static str, config: Arc<Config>, deadline: u8) -> Self {
        let (history, opening, noise, exercises) = Default::default();
        Self { name, config, history, opening, noise, workers_leave: true, deadline, exercises }
    }

    fn work(&self, town: &mut Town, worker: &Tag) {
        let store = town.ledger(&self.config);
        let bead = store.bead(worker.bead.as_str());
        let Some(bead) = bead.filter(|it| it.origin == Origin::Ephemeral && is_up(it)) else {
            return;
        };
        if let Some(item) = store.work_of(bead).next() {
            town.run(Command::Finish(item.id.clone()), Some(worker));
        } else if town.run(Command::Hook { claim: true }, Some(worker))
            == Some(Outcome::Items(Vec::new()))
            && self.workers_leave
        {
            town.run(Command::DrainAck, Some(worker));
        }
    }
}

impl Rules for Bustle {
    type State = State;
    type Action = Round;

    fn first(&self) -> State {
        const PASSES_PER_START: usize = 4;
        let mut town = Town::new(&self.config);
        for command in &self.history {
            town.run(command.clone(), None).expect("a world's history is accepted");
            for _ in 0..PASSES_PER_START {
                town.decide(&[]);
                town.commit();
                town.land_stops();
            }
        }
        for command in &self.opening {
            town.run(command.clone(), None).expect("a world's opening is accepted");
        }
        State { town, passes: 0 }
    }

    fn actions(&self, state: &State) -> Vec<Round> {
        if state.passes < self.deadline { vec![Round::Calm, Round::Noisy] } else { Vec::new() }
    }

    fn take(&self, state: &State, round: Round) -> Option<Taken<State>> {
        let mut next = State { town: state.town.clone(), passes: state.passes + 1 };
        let town = &mut next.town;
        town.decide(&[TimerKind::Idle, TimerKind::Drain]);
        let noise = self.noise.iter().cycle().nth(state.passes.into());
        for command in noise.into_iter().flatten().filter(|_| round == Round::Noisy) {
            town.run(command.clone(), None);
        }
        town.commit();
        town.land_stops();
        town.live().iter().for_each(|worker| self.work(town, worker));
        let [first, before, after] =
            [&self.first().town, &state.town, town].map(|town| town.ledger(&self.config));
        let is_deadline = next.passes == self.deadline;
        let step = Step { first: &first, before: &before, after: &after, is_deadline };
        let verdicts = SAFETY.iter().map(|it| (it.name, (it.judge)(&step))).collect();
        Some(Taken { next, verdicts, fault: None, is_certain: false })
    }

    fn goals(&self, _: &State) -> Vec<(&'static str, Verdict)> {
        Vec::new()
    }

    fn describe(&self, state: &State) -> String {
        state.town.describe(&self.config)
    }

    fn exercises(&self) -> &[&'static str] {
        &self.exercises
    }

    fn faults(&self) -> Vec<String> {
        Vec::new()
    }

    fn with_more_faults(&self, _: u8) -> Self {
        self.clone()
    }
}

impl From<Bustle> for Study {
    fn from(world: Bustle) -> Self {
        let bounds =
            format!("{} passes, each with or without commands in its middle", world.deadline);
        Self::bounded_by(world.name, bounds, world)
    }
}

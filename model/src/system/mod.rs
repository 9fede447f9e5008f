//! A world as a transition system.

mod clients;
mod controllers;
mod environment;
mod replay;
mod seed;

use std::sync::Arc;

use gc_core::{
    runtime::{Effect, Report},
    store::{Commit, Verdict},
};
use stateright::{Model, Property};

pub use self::replay::replay;
use self::{clients::Clients, controllers::Controllers};
use crate::{
    guards::{Author, Probe},
    history::History,
    interned::{Interned, Table},
    ledger::Ledger,
    runtimes::Runtimes,
    safety::{self, Judgement},
    state::State,
    step::{Action, Remarks, Step},
    story,
    world::{Defect, World},
};

/// A [`World`] as a stateright model. Clones share their tables, so their states can be compared.
#[derive(Clone)]
pub struct System {
    pub(crate) world: Arc<World>,
    tables: Arc<Tables>,
    /// The only safety property to report, so that the search ends at its shortest violation.
    focus: Option<usize>,
    /// For a study of the guards: what the store notes of them, and the kind that it ignores.
    probe: Option<Arc<Probe>>,
}

#[derive(Default)]
struct Tables {
    stores: Table<Ledger>,
    runtimes: Table<Runtimes>,
    histories: Table<History>,
    effects: Table<Effect>,
    reports: Table<Report>,
    controllers: Controllers,
    clients: Clients,
}

impl System {
    /// The system of `world`.
    pub fn new(world: World) -> Self {
        Self { world: Arc::new(world), tables: Arc::default(), focus: None, probe: None }
    }

    pub(crate) fn probed(world: World, probe: Arc<Probe>) -> Self {
        Self { probe: Some(probe), ..Self::new(world) }
    }

    pub(crate) fn focused_on(&self, property: usize) -> Self {
        Self { focus: Some(property), ..self.clone() }
    }

    /// Takes one step, judges it, and shows it to `inspect`.
    pub(crate) fn advance<T>(
        &self,
        before: &State,
        action: &Action,
        inspect: impl FnOnce(&Step<'_>, Judgement) -> T,
    ) -> (State, T) {
        let mut after = before.clone();
        let remarks = match action {
            Action::Give(errand) => self.give(&mut after, errand),
            Action::Client(errand, due) => self.serve_client(&mut after, errand, due),
            Action::Controller(seat, turn) => self.serve_controller(&mut after, *seat, turn),
            _ => {
                self.let_happen(&mut after, action);
                Remarks::default()
            }
        };
        after.calls.sort_unstable();
        after.errands.sort_unstable();
        self.remember(before, action, &mut after, &remarks);
        self.charge_command(before, action, &mut after);

        let step = Step::new(&self.world, before, action, &after, &remarks);
        let judgement = safety::judge(&step);
        let inspected = inspect(&step, judgement);
        after.broken = judgement.broken;
        (after, inspected)
    }

    /// Brings what only the properties read up to date.
    fn remember(&self, before: &State, action: &Action, after: &mut State, remarks: &Remarks) {
        let step = Step::new(&self.world, before, action, after, remarks);
        let history = before.history.after(&step);
        let active = gc_core::bead::State::Active;
        let promoted: Vec<_> = step
            .edited()
            .filter(|(old, new)| old.state != active && new.state == active)
            .map(|(_, bead)| bead.tag())
            .collect();
        if let Some(history) = history {
            after.history = self.tables.histories.intern(history);
        }
        for tag in promoted {
            self.edit_runtimes(after, |runtimes| {
                runtimes.edit(&tag, |runtime| runtime.promoted = runtime.status.is_none())
            });
        }
    }

    fn edit_runtimes<T>(&self, state: &mut State, edit: impl FnOnce(&mut Runtimes) -> T) -> T {
        let mut runtimes = Runtimes::clone(&state.runtimes);
        let result = edit(&mut runtimes);
        state.runtimes = self.tables.runtimes.intern(runtimes);
        result
    }

    /// Tries `commit` on the reference store.
    fn apply(
        &self,
        store: &Interned<Ledger>,
        commit: &Commit,
        author: Author,
    ) -> (Interned<Ledger>, Verdict) {
        let mut memory = store.memory.clone();
        let is_waved_through = |probe: &Arc<Probe>| probe.waves_through(commit, author, &memory);
        if self.world.defect == Some(Defect::GuardsIgnored)
            || self.probe.as_ref().is_some_and(is_waved_through)
        {
            commit.writes.iter().for_each(|write| memory.write(write));
        } else if memory.commit(commit) != Ok(Verdict::Applied) {
            return (store.clone(), Verdict::Conflict);
        }
        (self.tables.stores.intern(Ledger::new(memory, &store.config)), Verdict::Applied)
    }
}

impl Model for System {
    type State = State;
    type Action = Action;

    fn init_states(&self) -> Vec<State> {
        let seeded = self.world.seeds.iter().map(|records| self.seed(records));
        seeded.map(|state| self.advance(&state, &Action::Begin, |_, _| ()).0).collect()
    }

    fn actions(&self, state: &State, actions: &mut Vec<Action>) {
        if state.broken == 0 {
            self.client_actions(state, actions);
            self.controller_actions(state, actions);
            self.environment_actions(state, actions);
        }
    }

    fn next_state(&self, state: &State, action: Action) -> Option<State> {
        Some(self.advance(state, &action, |_, _| ()).0)
    }

    fn format_action(&self, action: &Action) -> String {
        match action {
            Action::Give(errand) | Action::Client(errand, _) => {
                self.world.orders[errand.order].words.clone()
            }
            Action::Land(_, effect, _) => effect.label(),
            _ => format!("{action:?}"),
        }
    }

    fn format_step(&self, state: &State, action: Action) -> Option<String> {
        Some(self.advance(state, &action, |step, _| story::tell(step)).1)
    }

    fn properties(&self) -> Vec<Property<Self>> {
        // stateright takes plain function pointers, so each property needs a function of its own.
        macro_rules! unbroken {
            ($($bit:literal)+) => { [$(|_, state| state.broken & (1 << $bit) == 0),+] };
        }
        let conditions: [fn(&Self, &State) -> bool; safety::COUNT] = unbroken!(0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30 31 32 33 34 35 36 37 38 39 40 41 42 43 44);
        let all = safety::all().zip(conditions).enumerate();
        all.filter(|(position, _)| self.focus.is_none_or(|focus| focus == *position))
            .map(|(_, (property, condition))| Property::always(property.name, condition))
            .collect()
    }
}

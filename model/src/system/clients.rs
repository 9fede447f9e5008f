//! Gives commands, and answers their requests, one per step.

use std::sync::Arc;

use gc_core::{
    client::{Client, Presence, Reply, Request},
    command::{self, Ambient, Caller, Command, Invocation},
    runtime::Tag,
    store::{Commit, Snapshot, Verdict, Write},
    time::Clock,
};

use super::System;
use crate::{
    clock::{Due, NOW, under_every_clock},
    guards::Author,
    interned::{Interned, Memo, Table},
    ledger::Ledger,
    runtimes::Runtimes,
    state::{Errand, State},
    step::{Action, Remarks, Sight},
    world::Order,
};

type Store = Interned<Ledger>;

#[derive(Default)]
pub(super) struct Clients {
    errands: Table<Errand>,
    beginnings: Memo<(usize, Option<Tag>, Store), Interned<Errand>>,
    moves: Memo<Surroundings, Arc<[(Due, Move)]>>,
}

/// All that the answer to a client's request can depend on.
#[derive(PartialEq, Eq, Hash)]
struct Surroundings {
    errand: Interned<Errand>,
    store: Store,
    served: bool,
    /// Only if the request is to observe them.
    runtimes: Option<Interned<Runtimes>>,
}

struct Move {
    /// `None` once the command is over.
    errand: Option<Interned<Errand>>,
    store: Store,
    remarks: Remarks,
}

impl System {
    pub(super) fn client_actions(&self, state: &State, actions: &mut Vec<Action>) {
        for errand in &state.errands {
            actions.extend(
                self.moves(state, errand)
                    .iter()
                    .map(|(due, _)| Action::Client(errand.clone(), due.clone())),
            );
        }
        if state.budget.commands == 0 || state.errands.len() >= self.world.clients {
            return;
        }
        for (position, order) in self
            .world
            .orders
            .iter()
            .enumerate()
            .filter(|(position, _)| state.given & (1 << position) == 0)
        {
            let mut offer = |caller| {
                actions.push(Action::Give(self.begin(position, order, caller, &state.store)))
            };
            if order.from_session {
                state.runtimes.live().for_each(|runtime| offer(Some(runtime.tag.clone())));
            } else {
                offer(None);
            }
        }
    }

    fn begin(
        &self,
        position: usize,
        order: &Order,
        caller: Option<Tag>,
        store: &Store,
    ) -> Interned<Errand> {
        self.tables.clients.beginnings.get(
            (position, caller, store.clone()),
            |(_, caller, store)| {
                let caller =
                    caller.clone().map(|Tag { bead, epoch }| Caller { bead, epoch: Some(epoch) });
                let aimed_at = match &order.invocation.command {
                    Command::Session(command::Action::Close, target) => {
                        let in_rig = || match &order.invocation.rig {
                            Ambient::Rig(rig) => store.denoted(&format!("{rig}/{target}")),
                            Ambient::None | Ambient::CallerOr(_) => None,
                        };
                        store.denoted(target.as_str()).or_else(in_rig).map(|bead| bead.id.clone())
                    }
                    _ => None,
                };
                let client = Client::new(Invocation { caller, ..order.invocation.clone() });
                self.tables.clients.errands.intern(Errand { order: position, client, aimed_at })
            },
        )
    }

    pub(super) fn give(&self, state: &mut State, errand: &Interned<Errand>) -> Remarks {
        state.errands.push(errand.clone());
        self.serve_client(state, errand, &Due::new())
    }

    /// A command that was over at once and left no trace is free, which only adds runs.
    pub(super) fn charge_command(&self, before: &State, action: &Action, after: &mut State) {
        if let Action::Give(errand) = action
            && after != before
        {
            after.budget.commands -= 1;
            let recorded = !self.world.repeats && after.budget.commands > 0;
            after.given = if recorded { after.given | 1 << errand.order } else { 0 };
        }
    }

    pub(super) fn serve_client(
        &self,
        state: &mut State,
        errand: &Interned<Errand>,
        due: &Due,
    ) -> Remarks {
        let moves = self.moves(state, errand);
        let chosen = moves.iter().find(|(fired, _)| fired == due);
        let Some((position, (_, chosen))) =
            state.errands.iter().position(|other| other == errand).zip(chosen)
        else {
            return Remarks::default();
        };
        state.errands.swap_remove(position);
        state.errands.extend(chosen.errand.clone());
        state.store = chosen.store.clone();
        chosen.remarks.clone()
    }

    fn moves(&self, state: &State, errand: &Interned<Errand>) -> Arc<[(Due, Move)]> {
        let surroundings = Surroundings {
            errand: errand.clone(),
            store: state.store.clone(),
            served: state.controllers() > 0,
            runtimes: matches!(errand.client.request(), Request::Observe)
                .then(|| state.runtimes.clone()),
        };
        self.tables.clients.moves.get(surroundings, |surroundings| {
            under_every_clock(
                |kind| self.world.fires(kind),
                |clock| self.make_move(surroundings, clock),
            )
            .into()
        })
    }

    fn make_move(&self, surroundings: &Surroundings, clock: &dyn Clock) -> Move {
        let Surroundings { errand, store, served, runtimes } = surroundings;
        let (mut next, mut written, mut verdict) =
            (Errand::clone(errand), store.clone(), None::<Verdict>);
        let mut is_serial = None;
        let presence = if *served { Presence::Running } else { Presence::Absent };
        next.client.reply(match (errand.client.request(), runtimes) {
            (Request::Read, _) => Reply::Read(&store.memory, clock, presence),
            (Request::Commit(commit), _) => {
                let (after, given) = self.apply(store, commit, Author::Command);
                if given == Verdict::Applied {
                    is_serial = decides_alike(&errand.client, commit, store, presence);
                }
                written = after;
                Reply::Committed(*verdict.insert(given))
            }
            (Request::Observe, Some(runtimes)) => Reply::Observed(runtimes.observe(&Sight::Clear)),
            (Request::Observe | Request::Wait | Request::Done(_), _) => Reply::Waited,
        });
        let outcome = match next.client.request() {
            Request::Done(outcome) => Some(Arc::new(outcome.clone())),
            _ => None,
        };
        Move {
            errand: outcome.is_none().then(|| self.tables.clients.errands.intern(next)),
            store: written,
            remarks: Remarks { verdict, outcome, stays_idle: None, is_serial },
        }
    }
}

/// Whether `client` would write the same as `commit` if it read `store` only now. `None` where it
/// need not: a prune takes what was retired when it looked, and any free ID is as good as another.
fn decides_alike(
    client: &Client,
    commit: &Commit,
    store: &Ledger,
    presence: Presence,
) -> Option<bool> {
    let last_serial = store.memory.last_serial().ok()?;
    let is_overtaken = |write: &Write| match write {
        Write::Put(record) => {
            let key = record.key();
            key.serial().is_some_and(|it| it < last_serial) && store.memory.get(&key) == Ok(None)
        }
        Write::Delete(_) => false,
    };
    let invocation = client.invocation();
    if matches!(invocation.command, Command::Prune { .. }) || commit.writes.iter().any(is_overtaken)
    {
        return None;
    }
    let mut fresh = Client::new(invocation.clone());
    fresh.reply(Reply::Read(&store.memory, &NOW, presence));
    Some(matches!(fresh.request(), Request::Commit(now) if now.writes == commit.writes))
}

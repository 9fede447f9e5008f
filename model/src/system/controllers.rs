//! Answers a controller's requests, one per step.

use std::{collections::BTreeMap, sync::Arc};

use gc_core::{
    config::Fingerprint,
    controller::{Controller, Reply, Request, Role},
    home::Home,
    runtime::{Effect, Report, Tag},
    store::{Unreadable, Verdict},
    time::{Clock, TimerKind},
};

use super::System;
use crate::{
    clock::{Due, NOW, under_every_clock},
    guards::Author,
    interned::{Interned, Memo, Table},
    ledger::Ledger,
    runtimes::Runtimes,
    state::{Call, Post, Seat, State},
    step::{Action, Remarks, Sight, Turn},
    world::{Defect, Fault},
};

type Seated = Interned<Seat>;
type Store = Interned<Ledger>;
/// One pass, under each set of timers that may be due.
type Passes = Arc<[(Due, Pass)]>;

#[derive(Default)]
pub(super) struct Controllers {
    seats: Table<Seat>,
    wakings: Memo<(Seated, Vec<Interned<Report>>), Seated>,
    observations: Memo<(Seated, Interned<Runtimes>, Sight), Seated>,
    passes: Memo<(Seated, Store), Passes>,
    commits: Memo<(Seated, Store), (Seated, Store, Verdict)>,
    issues: Memo<Seated, (Seated, Vec<Interned<Effect>>)>,
}

struct Pass {
    seat: Seated,
    stays_idle: Option<bool>,
}

pub(super) fn host(boot: u8) -> Fingerprint {
    Fingerprint::of_texts([boot.to_string().as_str()])
}

/// How many faults it takes for these timers to fire.
fn cost(due: &Due) -> u8 {
    due.iter().map(|(kind, _)| u8::from(Fault::behind(*kind).is_some())).sum()
}

fn is_waiting(controller: &Controller) -> bool {
    matches!(controller.request(), Request::Wait(_))
}

impl System {
    pub(super) fn new_seat(&self, boot: u8, post: Post) -> Seated {
        let role = if post == Post::Standby { Role::Relieve } else { Role::Serve };
        let is_away = post == Post::Away && self.world.defect != Some(Defect::HostsAlike);
        let name = if is_away { "away" } else { "home" };
        let home = self.world.shared.then(|| Home { name: name.into(), namespace: None });
        self.tables.controllers.seats.intern(Seat {
            controller: Controller::new(role, host(boot)).at(home),
            post,
            observed: None,
            idled: Due::new(),
            answers: BTreeMap::new(),
        })
    }

    pub(super) fn controller_actions(&self, state: &State, actions: &mut Vec<Action>) {
        let may = |fault| state.budget.faults > 0 && self.world.allows(fault);
        for (position, seat) in state.seats.iter().enumerate() {
            let Some(seat) = seat else { continue };
            let mut offer = |turn| actions.push(Action::Controller(position, turn));
            match seat.controller.request() {
                Request::Wait(_) => {
                    let waiting = state
                        .calls
                        .iter()
                        .filter(|call| matches!(call, Call::Ended(owner, _) if *owner == position));
                    (0..1 << waiting.count()).rev().map(Turn::Wake).for_each(offer);
                }
                Request::Observe => {
                    offer(Turn::Observe(Sight::Clear));
                    let new =
                        state.runtimes.live().filter(|it| !it.promoted && may(Fault::PendingPod));
                    new.for_each(|it| offer(Turn::Observe(Sight::Starting(it.tag.clone()))));
                    if may(Fault::Blindness) {
                        let unsure = state
                            .runtimes
                            .live()
                            .map(|runtime| Sight::UnsureOf(runtime.tag.clone()));
                        unsure.chain([Sight::Blind]).map(Turn::Observe).for_each(offer);
                    }
                }
                Request::Read => {
                    for (due, _) in self.passes(seat, &state.store).iter() {
                        if cost(due) <= state.budget.faults {
                            offer(Turn::Read(due.clone()));
                        }
                    }
                }
                Request::Commit(_) => {
                    offer(Turn::Commit);
                    if may(Fault::StoreError) && seat.controller.is_elected() {
                        [false, true]
                            .into_iter()
                            .for_each(|reached| offer(Turn::CommitFails { reached }));
                    }
                }
                Request::Issue(_) => offer(Turn::Issue),
                Request::Exit(_) => {}
            }
        }
    }

    pub(super) fn serve_controller(
        &self,
        state: &mut State,
        position: usize,
        turn: &Turn,
    ) -> Remarks {
        let mut remarks = Remarks::default();
        let Some(seat) = state.seats[position].take() else { return remarks };
        let next = match turn {
            Turn::Wake(heard) => self.wake(seat, take_reports(state, position, *heard)),
            Turn::Observe(sight) => {
                state.budget.faults -= u8::from(*sight != Sight::Clear);
                let runtimes = self.runtimes_in_sight(state, &seat);
                self.observe(seat, runtimes, sight.clone())
            }
            Turn::Read(due) => {
                state.budget.faults -= cost(due);
                let passes = self.passes(&seat, &state.store);
                let pass = passes.iter().find(|(fired, _)| fired == due).map(|(_, pass)| pass);
                remarks.stays_idle = pass.and_then(|pass| pass.stays_idle);
                pass.map_or(seat, |pass| pass.seat.clone())
            }
            Turn::Commit => {
                let (next, store, verdict) = self.commit(seat, state.store.clone());
                (state.store, remarks.verdict) = (store, Some(verdict));
                next
            }
            Turn::CommitFails { reached } => {
                state.budget.faults -= 1;
                if *reached {
                    let (_, store, verdict) = self.commit(seat.clone(), state.store.clone());
                    (state.store, remarks.verdict) = (store, Some(verdict));
                }
                self.answer(Seat::clone(&seat), Reply::Failed(Unreadable("disk error".into()), NOW))
            }
            Turn::Issue => {
                let (next, effects) = self.issue(seat);
                for effect in effects.iter().filter(|_| next.post == Post::Away) {
                    if let Effect::Start(launch) = &**effect {
                        state.started_away.push(launch.tag.clone());
                    }
                }
                state.calls.extend(
                    effects.into_iter().map(|effect| Call::Pending(Some(position), effect)),
                );
                next
            }
        };
        match next.controller.request() {
            Request::Exit(_) => state.vacate(position),
            _ => state.seats[position] = Some(next),
        }
        remarks
    }

    fn answer(&self, mut seat: Seat, reply: Reply<'_>) -> Seated {
        seat.controller.reply(reply);
        self.seat(seat)
    }

    /// What a pass was told is kept only until its last commit has been judged.
    pub(super) fn seat(&self, mut seat: Seat) -> Seated {
        if !matches!(seat.controller.request(), Request::Read | Request::Commit(_)) {
            (seat.observed, seat.idled) = (None, Due::new());
        }
        self.tables.controllers.seats.intern(seat)
    }

    fn wake(&self, seat: Seated, reports: Vec<Interned<Report>>) -> Seated {
        self.tables.controllers.wakings.get((seat, reports), |(seat, reports)| {
            let mut seat = Seat::clone(seat);
            seat.wake(reports.iter().map(|report| Report::clone(report)).collect(), NOW);
            self.seat(seat)
        })
    }

    fn runtimes_in_sight(&self, state: &State, seat: &Seat) -> Interned<Runtimes> {
        if !self.world.shared {
            return state.runtimes.clone();
        }
        let is_near = |tag: &Tag| state.started_away.contains(tag) == (seat.post == Post::Away);
        self.tables.runtimes.intern(state.runtimes.only(is_near))
    }

    fn observe(&self, seat: Seated, runtimes: Interned<Runtimes>, sight: Sight) -> Seated {
        self.tables.controllers.observations.get(
            (seat, runtimes, sight),
            |(seat, runtimes, sight)| {
                let observation = runtimes.observe(sight);
                self.answer(
                    Seat { observed: Some(observation.clone()), ..Seat::clone(seat) },
                    Reply::Observed(observation),
                )
            },
        )
    }

    fn passes(&self, seat: &Seated, store: &Store) -> Passes {
        self.tables.controllers.passes.get((seat.clone(), store.clone()), |(seat, store)| {
            let decide = |clock: &dyn Clock| {
                let mut controller = seat.controller.clone();
                controller.reply(Reply::Read(&store.memory, clock));
                controller
            };
            let decided = under_every_clock(|kind| self.world.fires(kind), decide);
            let pass = |(due, controller): (Due, Controller)| {
                let stays_idle = seat
                    .observed
                    .clone()
                    .filter(|_| due.is_empty() && is_waiting(&controller))
                    .map(|observation| {
                        let mut again = controller.clone();
                        again.reply(Reply::Woken(Vec::new(), NOW));
                        again.reply(Reply::Observed(observation));
                        again.reply(Reply::Read(&store.memory, &NOW));
                        is_waiting(&again)
                    });
                let idled =
                    due.iter().filter(|(kind, _)| *kind == TimerKind::Idle).cloned().collect();
                let seat = self.seat(Seat { controller, idled, ..Seat::clone(seat) });
                (due, Pass { seat, stays_idle })
            };
            decided.into_iter().map(pass).collect()
        })
    }

    fn commit(&self, seat: Seated, store: Store) -> (Seated, Store, Verdict) {
        self.tables.controllers.commits.get((seat, store), |(seat, store)| {
            let (store, verdict) = match seat.controller.request() {
                Request::Commit([commit, ..]) => self.apply(store, commit, Author::Controller),
                _ => (store.clone(), Verdict::Conflict),
            };
            (self.answer(Seat::clone(seat), Reply::Committed(&[verdict])), store, verdict)
        })
    }

    fn issue(&self, seat: Seated) -> (Seated, Vec<Interned<Effect>>) {
        self.tables.controllers.issues.get(seat, |seat| {
            let effects = match seat.controller.request() {
                Request::Issue(effects) => effects,
                _ => &[],
            };
            // A reminder changes nothing and sends no report, so it is over once it is issued.
            let lasting = effects.iter().filter(
                |effect| !matches!(effect, Effect::Type(typing) if typing.receipt.is_none()),
            );
            let effects =
                lasting.map(|effect| self.tables.effects.intern(effect.clone())).collect();
            (self.answer(Seat::clone(seat), Reply::Issued), effects)
        })
    }
}

fn take_reports(state: &mut State, seat: usize, mut heard: u32) -> Vec<Interned<Report>> {
    let mut reports = Vec::new();
    state.calls.retain(|call| match call {
        Call::Ended(owner, report) if *owner == seat => {
            let taken = heard & 1 == 1;
            heard >>= 1;
            reports.extend(taken.then(|| report.clone()));
            !taken
        }
        Call::Ended(..) | Call::Pending(..) => true,
    });
    reports
}

//! The controller crashes, is stopped, is replaced, or is misinformed.

use gc_core::{
    bead::{Origin, State},
    command::Action::{Close, Suspend, Wake},
    config::Mode,
    journal::Reason,
};
use gc_model::{Action, Budget, Fault, Step, World};

use crate::{orders::*, setting::*};

pub(super) fn worlds() -> Vec<World> {
    vec![
        crash(),
        crashed_wake(),
        city_stop(),
        pool_stop(),
        reboot(),
        takeover(),
        takeover_during_a_wake(),
        pool_takeover(),
        blindness(),
        store_errors(),
    ]
}

fn crashes(step: &Step<'_>) -> bool {
    *step.action == Action::Strike(Fault::Crash)
}

fn crash() -> World {
    World {
        orders: vec![session(Close, MAYOR), session(Wake, MAYOR)],
        faults: vec![Fault::Crash],
        budget: budget(2, 1),
        exercises: numbers("S2 S4 S5 S8 S11 S19 S20 L1 L2 L4 L8"),
        witnesses: vec![
            witness(
                "recovery adopts a runtime that was started before the crash",
                &[
                    |step| {
                        crashes(step) && step.after.runtimes.live().any(|runtime| !runtime.promoted)
                    },
                    |step| promotes(step, "gc-1") && step.edited().all(|(_, bead)| bead.epoch == 1),
                ],
            ),
            witness(
                "recovery finishes a half-done close",
                &[
                    |step| crashes(step) && step.after.store.beads().any(|bead| bead.closing),
                    |step| moves(step, State::Active, State::Closed),
                ],
            ),
        ],
        ..World::new("controller-crash", valid(mayor_on(agent(WORKER), Mode::Always)))
    }
}

fn crashed_wake() -> World {
    World {
        orders: vec![session(Wake, MAYOR), session(Suspend, MAYOR)],
        faults: vec![Fault::Crash],
        budget: budget(2, 1),
        exercises: numbers("S2 S4 S13 S20 S33 L2 L3 L8"),
        witnesses: vec![witness(
            "a wake that a lost start had spent is restored, and served",
            &[
                |step| {
                    step.says(&Reason::StartLost)
                        && step.edited().all(|(_, bead)| bead.wake_pending)
                },
                |step| promotes(step, "gc-1"),
            ],
        )],
        ..World::new("controller-crashed-wake", valid(mayor_on(agent(WORKER), Mode::OnDemand)))
    }
}

fn city_stop() -> World {
    World {
        seeds: vec![vec![active(mayor("gc-1", 1))]],
        orders: vec![
            stop(),
            waiting(session(Wake, MAYOR)),
            session(Suspend, MAYOR),
            session(Close, MAYOR),
        ],
        faults: vec![Fault::FailedStop, Fault::Death],
        budget: Budget { starts: 1, ..budget(2, 1) },
        exercises: numbers("S4 S13 S15 S19 L3 L8"),
        witnesses: vec![witness(
            "the controller ends once the session has stopped, and the next one resumes it",
            &[
                |step| step.after.controllers() == 0 && step.after.runtimes.live().next().is_none(),
                |step| promotes(step, "gc-1"),
            ],
        )],
        ..World::new("controller-stop", valid(mayor_on(agent(WORKER), Mode::OnDemand)))
    }
}

/// `gc stop` meets a worker at every stage of its start.
fn pool_stop() -> World {
    World {
        seeds: vec![vec![routed(ITEM)]],
        orders: vec![stop(), claim()],
        repeats: false,
        faults: vec![Fault::LateStart, Fault::Blindness],
        budget: Budget { starts: 1, ..budget(2, 1) },
        exercises: numbers("S4 S15 S16 S17 L6 L7 L8"),
        witnesses: vec![witness(
            "a worker that owns work is resumed as itself",
            &[|step| step.after.controllers() == 0, |step| promotes(step, "gc-1")],
        )],
        ..World::new("controller-stop-pool", valid(spec([capped(1, agent(WORKER))], [])))
    }
}

fn reboot() -> World {
    World {
        seeds: vec![
            vec![active(mayor("gc-1", 1))],
            vec![active(unnamed("gc-1", WORKER, Origin::Manual))],
            vec![active(unnamed("gc-1", WORKER, Origin::Ephemeral)), owned_by("gc-1")],
        ],
        orders: [Wake, Suspend, Close].map(|action| session(action, "gc-1")).into(),
        faults: vec![Fault::Reboot],
        budget: budget(2, 1),
        exercises: numbers("S4 S5 S13 S20 L3 L4 L6 L12"),
        witnesses: vec![witness(
            "an interrupted session comes back, with no failure counted",
            &[
                |step| step.says(&Reason::Interrupted),
                |step| {
                    promotes(step, "gc-1")
                        && step.edited().all(|(_, bead)| bead.health.failures() == 0)
                },
            ],
        )],
        ..World::new("controller-reboot", valid(mayor_on(agent(WORKER), Mode::OnDemand)))
    }
}

fn is_fenced_out(step: &Step<'_>) -> bool {
    matches!(step.action, Action::Controller(0, _))
        && step.lost()
        && step.before.store.city.fence == 2
}

/// Two controllers, of which one is stale.
fn takeover() -> World {
    World {
        orders: vec![session(Close, MAYOR), session(Wake, MAYOR)],
        repeats: false,
        faults: vec![Fault::Takeover],
        budget: budget(2, 1),
        exercises: numbers("S1 S2 S4 S10 S19 S20 L1 L2 L4 L8"),
        witnesses: vec![
            witness(
                "the stale controller's commit is refused, and it ends",
                &[is_fenced_out, |step| step.after.controllers() == 1],
            ),
            witness(
                "the stale controller still issues a start",
                &[|step| {
                    matches!(step.action, Action::Controller(0, _))
                        && step.before.store.city.fence == 2
                        && !step.issued().is_empty()
                }],
            ),
        ],
        ..World::new("stale-controller", valid(mayor_on(agent(WORKER), Mode::Always)))
    }
}

fn takeover_during_a_wake() -> World {
    World {
        orders: vec![session(Wake, MAYOR), session(Suspend, MAYOR)],
        faults: vec![Fault::Takeover],
        budget: budget(2, 1),
        exercises: numbers("S2 S4 S13 S15 S20 S36 L2 L3 L8"),
        witnesses: vec![witness(
            "the new controller serves a wake that the stale one could not",
            &[is_fenced_out, |step| promotes(step, "gc-1")],
        )],
        ..World::new("stale-controller-wake", valid(mayor_on(agent(WORKER), Mode::OnDemand)))
    }
}

fn pool_takeover() -> World {
    World {
        seeds: vec![vec![routed(ITEM)]],
        orders: vec![claim(), finish()],
        repeats: false,
        faults: vec![Fault::Takeover, Fault::Crash],
        budget: budget(2, 1),
        exercises: numbers("S4 S14 S16 S17 S18 L7 L8"),
        witnesses: vec![witness(
            "a stray's claim is refused",
            &[|step| step.refused(gc_core::error::Code::StaleRuntime)],
        )],
        ..World::new("stale-controller-pool", valid(spec([capped(1, agent(WORKER))], [])))
    }
}

/// A failed listing, or a runtime whose condition is unknown.
fn blindness() -> World {
    World {
        seeds: vec![vec![active(mayor("gc-1", 1))], Vec::new()],
        orders: vec![session(Wake, MAYOR), session(Close, MAYOR)],
        faults: vec![Fault::Blindness],
        budget: budget(2, 1),
        exercises: numbers("S2 S4 S5 S13 S18 S19 L2 L3 L4 L8"),
        witnesses: vec![witness(
            "a close completes after a listing has failed",
            &[
                |step| {
                    matches!(
                        step.action,
                        Action::Controller(_, gc_model::Turn::Observe(gc_model::Sight::Blind))
                    ) && step.after.store.beads().any(|bead| bead.closing)
                },
                |step| moves(step, State::Active, State::Closed),
            ],
        )],
        ..World::new("unknown-observations", valid(mayor_on(agent(WORKER), Mode::OnDemand)))
    }
}

fn store_errors() -> World {
    World {
        orders: vec![session(Wake, MAYOR), session(Close, MAYOR)],
        faults: vec![Fault::StoreError],
        budget: budget(2, 1),
        exercises: numbers("S4 S13 S20 S22 L2 L3 L4"),
        witnesses: vec![witness(
            "a start whose commit seemed to fail is made again",
            &[|step| step.says(&Reason::StartLost), |step| promotes(step, "gc-1")],
        )],
        ..World::new("store-errors", valid(mayor_on(agent(WORKER), Mode::OnDemand)))
    }
}

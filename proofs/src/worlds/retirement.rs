//! Idle sleep, `idle_timeout`, retention, pruning and quarantine.

use std::time::Duration;

use gc_core::{
    bead::{Origin, State, StopReason},
    command::Action::{Pin, Wake},
    config::{Agent, CitySpec, IdleSleep, Mode},
    health::PauseKind,
    journal::Reason,
};
use gc_model::{Fault, World, ledger::is_quarantined};

use crate::{orders::*, setting::*};

pub(super) fn worlds() -> Vec<World> {
    vec![idleness(), retention(), quarantine(), crash_loop(), pool_quarantine()]
}

fn idleness() -> World {
    let minute = Duration::from_secs(60);
    let worker = Agent {
        sleep_after_idle: IdleSleep::After(minute),
        idle_timeout: Some(minute),
        ..agent(WORKER)
    };
    let bead = |origin| vec![active(unnamed("gc-1", WORKER, origin))];
    World {
        seeds: vec![bead(Origin::Manual), bead(Origin::Ephemeral)],
        orders: vec![session(Wake, "gc-1"), session(Pin, "gc-1")],
        faults: vec![Fault::Stall, Fault::Terminal],
        budget: budget(2, 1),
        exercises: numbers("S13 S18 L3 L6 L7 L10"),
        witnesses: vec![
            witness(
                "a silent pinned session is restarted as itself",
                &[|step| step.says(&Reason::Restarting(StopReason::Stalled))],
            ),
            witness(
                "a session with no cause sleeps",
                &[|step| step.says(&Reason::Stopped(StopReason::Idle))],
            ),
        ],
        ..World::new("idleness", valid(spec([worker], [])))
    }
}

fn retention() -> World {
    let bead = |bead: gc_core::bead::Bead| vec![bead.into(), item(ITEM).into()];
    World {
        seeds: vec![bead(unnamed("gc-1", WORKER, Origin::Ephemeral)), bead(mayor("gc-1", 1))],
        orders: vec![session(Wake, "gc-1"), assign("gc-1"), requeue(), prune()],
        faults: vec![Fault::FailedStart],
        budget: budget(3, 1),
        lasts_for_days: true,
        exercises: numbers("S6 S7 S8 S9 S13 L3 L6"),
        witnesses: vec![
            witness(
                "an ephemeral is archived after its retention, and pruned",
                &[
                    |step| step.says(&Reason::RetentionOver),
                    |step| moves(step, State::Archived, State::Closed),
                ],
            ),
            witness(
                "a dormant name is drained, and woken again",
                &[
                    |step| {
                        step.says(&Reason::Retired)
                            && step.edited().all(|(_, bead)| bead.identity().is_some())
                    },
                    |step| promotes(step, "gc-1"),
                ],
            ),
        ],
        ..World::new("retention", valid(mayor_on(agent(WORKER), Mode::OnDemand)))
    }
}

fn quarantining_at(failures: u32, mut city: CitySpec) -> CitySpec {
    city.settings.max_restarts = failures;
    city
}

fn quarantine() -> World {
    World {
        orders: vec![session(Wake, MAYOR), session(Pin, MAYOR), mail(MAYOR, true)],
        faults: vec![Fault::FailedStart],
        budget: budget(2, 3),
        lasts_for_days: true,
        exercises: numbers("S13 S15 L1 L10 L12"),
        witnesses: vec![
            witness(
                "backoff, then quarantine, which lifts",
                &[
                    |step| step.says(&Reason::PauseOver(PauseKind::Backoff)),
                    |step| step.says(&Reason::PauseOver(PauseKind::Quarantine)),
                    |step| promotes(step, "gc-1"),
                ],
            ),
            witness(
                "a wake lifts a quarantine",
                &[|step| {
                    step.command().is_some()
                        && step
                            .edited()
                            .any(|(old, new)| is_quarantined(old) && !is_quarantined(new))
                }],
            ),
        ],
        ..World::new(
            "quarantine-by-failed-starts",
            valid(quarantining_at(3, mayor_on(agent(WORKER), Mode::Always))),
        )
    }
}

/// The owner of an item keeps dying.
fn crash_loop() -> World {
    World {
        seeds: vec![vec![active(unnamed("gc-1", WORKER, Origin::Ephemeral)), owned_by("gc-1")]],
        orders: vec![session(Wake, "gc-1"), session(Pin, "gc-1")],
        faults: vec![Fault::Death],
        budget: budget(2, 2),
        exercises: numbers("S15 L6 L10 L12"),
        witnesses: vec![witness(
            "a quarantined owner keeps its work, and runs again",
            &[
                |step| {
                    step.edited()
                        .any(|(_, bead)| is_quarantined(bead) && step.after.store.is_busy(bead))
                },
                |step| promotes(step, "gc-1"),
            ],
        )],
        ..World::new("quarantine-by-deaths", valid(quarantining_at(2, spec([agent(WORKER)], []))))
    }
}

fn pool_quarantine() -> World {
    World {
        seeds: vec![vec![routed(ITEM)]],
        orders: vec![claim(), session(Wake, "gc-1"), requeue()],
        repeats: false,
        faults: vec![Fault::FailedStart],
        budget: budget(2, 2),
        exercises: numbers("S15 S16 S17 L6 L7 L10"),
        witnesses: vec![witness(
            "a config's quarantine lifts, and it mints again",
            &[
                |step| {
                    step.says(&Reason::PauseOver(PauseKind::Quarantine)) && step.changes.is_empty()
                },
                |step| step.says(&Reason::Minted),
            ],
        )],
        ..World::new(
            "quarantine-of-a-pool",
            valid(quarantining_at(2, spec([capped(1, agent(WORKER))], []))),
        )
    }
}

//! The config is edited, and edited back, while commands hold what they read before.

use gc_core::{
    bead::{Bead, Origin, State, StopReason},
    command::Action::{Close, Suspend, Wake},
    config::{Agent, CitySpec, Mode, Process},
    journal::Reason,
    store::Record,
};
use gc_model::{Fault, Order, World};

use crate::{orders::*, setting::*};

pub(super) fn worlds() -> Vec<World> {
    vec![
        drift(),
        removal(),
        reserved_name(),
        template_change(),
        removal_while_closing(),
        invalid_edits(),
        pool_edits(),
    ]
}

/// A cap of one, and generic demand for one.
fn pooled() -> Agent {
    Agent { min_active_sessions: 1, ..capped(1, agent(WORKER)) }
}

fn on_demand(worker: Agent) -> CitySpec {
    mayor_on(worker, Mode::OnDemand)
}

fn new_command(worker: Agent) -> Order {
    edit(
        "new command",
        on_demand(Agent {
            process: Process { command: "v2".into(), ..Process::default() },
            ..worker
        }),
    )
}

fn remove(worker: Agent) -> Order {
    edit("mayor removed", spec([worker], []))
}

fn rename(worker: Agent) -> Order {
    edit("mayor renamed to chief", spec([worker], [name("chief", WORKER, Mode::OnDemand)]))
}

fn revert(worker: Agent) -> Order {
    edit("as at first", on_demand(worker))
}

fn pinned_mayor() -> Vec<Vec<Record>> {
    vec![vec![active(Bead { pinned: true, ..mayor("gc-1", 1) })]]
}

fn drift() -> World {
    World {
        seeds: pinned_mayor(),
        orders: vec![
            new_command(pooled()),
            revert(pooled()),
            session(Wake, MAYOR),
            session(Suspend, MAYOR),
        ],
        repeats: false,
        faults: vec![Fault::FailedStop],
        budget: budget(3, 1),
        exercises: numbers("S13 S15 S16 S24 S27 L6 L7 L8 L9"),
        witnesses: vec![witness(
            "a drift restart admits no ephemeral",
            &[
                |step| step.says(&Reason::Restarting(StopReason::Drift)),
                |step| {
                    promotes(step, "gc-1")
                        && step.after.store.beads().all(|bead| bead.origin != Origin::Ephemeral)
                },
            ],
        )],
        ..World::new("edit-drift", valid(on_demand(pooled())))
    }
}

fn removal() -> World {
    World {
        seeds: pinned_mayor(),
        orders: vec![
            remove(pooled()),
            rename(pooled()),
            revert(pooled()),
            session(Wake, MAYOR),
            session(Suspend, MAYOR),
        ],
        repeats: false,
        faults: vec![Fault::Blindness],
        budget: budget(3, 1),
        exercises: numbers("S3 S13 S15 S16 S25 S27 L6 L7 L8"),
        witnesses: vec![witness(
            "a re-added name resumes the same bead",
            &[|step| moves(step, State::Active, State::Orphaned), |step| promotes(step, "gc-1")],
        )],
        ..World::new("edit-removal", valid(on_demand(pooled())))
    }
}

fn reserved_name() -> World {
    let worker = || agent(WORKER);
    World {
        orders: vec![
            new_command(worker()),
            remove(worker()),
            revert(worker()),
            session(Wake, MAYOR),
            session(Suspend, MAYOR),
        ],
        repeats: false,
        faults: vec![Fault::LateStart],
        budget: budget(3, 1),
        exercises: numbers("S13 S15 S24 S25 L3 L8 L9"),
        witnesses: vec![witness(
            "a wake that read the old config loses, and then finds no such name",
            &[|step| step.lost(), |step| step.refused(gc_core::error::Code::SessionNotFound)],
        )],
        ..World::new("edit-reserved-name", valid(on_demand(worker())))
    }
}

/// The name moves to another agent config, or its config goes away with it.
fn template_change() -> World {
    let city =
        |template| spec([agent(WORKER), agent("other")], [name(MAYOR, template, Mode::Always)]);
    World {
        seeds: vec![vec![active(mayor("gc-1", 1)), owned_by("gc-1")]],
        orders: vec![
            edit("mayor on other", city("other")),
            edit("worker removed", spec([agent("other")], [])),
            edit("as at first", city(WORKER)),
        ],
        faults: vec![Fault::Death, Fault::LateStart, Fault::Terminal],
        budget: budget(2, 1),
        exercises: numbers("S2 S15 S24 S25 L1 L6 L8 L9"),
        witnesses: vec![witness(
            "the same bead runs under the other config",
            &[|step| {
                promotes(step, "gc-1")
                    && step
                        .after
                        .runtimes
                        .live()
                        .any(|runtime| runtime.template.as_str() == "other")
            }],
        )],
        ..World::new("edit-template-change", valid(city(WORKER)))
    }
}

fn removal_while_closing() -> World {
    let worker = || agent(WORKER);
    World {
        seeds: vec![vec![active(mayor("gc-1", 1))]],
        orders: vec![remove(worker()), revert(worker()), session(Close, MAYOR), mail(MAYOR, true)],
        repeats: false,
        faults: vec![Fault::FailedStop],
        budget: budget(4, 1),
        exercises: numbers("S5 S12 S13 S25 L3 L4"),
        witnesses: vec![witness(
            "retained demand is dropped with its name",
            &[|step| step.says(&Reason::RetainedDemandDropped)],
        )],
        ..World::new("edit-removal-while-closing", valid(on_demand(worker())))
    }
}

/// An ephemeral's config drifts, goes away and comes back.
fn pool_edits() -> World {
    let city = |worker| spec([worker, agent("other")], []);
    let changed =
        Agent { process: Process { command: "v2".into(), ..Process::default() }, ..pooled() };
    World {
        seeds: vec![vec![active(unnamed("gc-1", WORKER, Origin::Ephemeral))]],
        orders: vec![
            edit("new command", city(changed)),
            edit("worker removed", spec([agent("other")], [])),
            edit("as at first", city(pooled())),
            session(Wake, "gc-1"),
            prune(),
        ],
        repeats: false,
        faults: vec![Fault::FailedStop],
        budget: budget(3, 1),
        exercises: numbers("S8 S13 S16 S17 S24 L3 L7 L8 L9"),
        witnesses: vec![witness(
            "an orphaned ephemeral is replaced, and not revived, when its config returns",
            &[|step| moves(step, State::Active, State::Orphaned), |step| promotes(step, "gc-2")],
        )],
        ..World::new("edit-pool", valid(city(pooled())))
    }
}

fn invalid_edits() -> World {
    let worker = || capped(1, agent(WORKER));
    let needing = |id, other: &str| Agent { depends_on: [other.into()].into(), ..agent(id) };
    let names = |second| [name(MAYOR, WORKER, Mode::Always), second];
    World {
        seeds: pinned_mayor(),
        orders: vec![
            edit("a name twice", spec([worker()], names(name(MAYOR, WORKER, Mode::OnDemand)))),
            edit(
                "two always names under a cap of one",
                spec([worker()], names(name("chief", WORKER, Mode::Always))),
            ),
            edit("a dependency cycle", spec([needing(WORKER, "db"), needing("db", WORKER)], [])),
            new_command(worker()),
            session(Wake, MAYOR),
        ],
        faults: vec![Fault::Death],
        budget: budget(2, 1),
        exercises: numbers("S24 S27 L6 L9"),
        witnesses: vec![
            witness(
                "the last good config restarts the session after an edit was refused",
                &[|step| promotes(step, "gc-1") && step.after.store.city.rejected_config.is_some()],
            ),
            // A config in force cannot hold a name twice, so S27 would not see one of them dropped.
            witness(
                "a name that is declared twice is refused",
                &[
                    |step| matches!(step.outcome(), Some(Err(error)) if error.message.contains("declared twice")),
                ],
            ),
        ],
        ..World::new("edit-invalid-edits", valid(on_demand(worker())))
    }
}

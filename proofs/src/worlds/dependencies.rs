//! The mayor's config depends on `db`, under caps.

use gc_core::{
    bead::{Bead, Origin, State, StopReason},
    command::Action::{Close, Pin, Suspend, Wake},
    config::{Agent, CitySpec, Mode},
    journal::Reason,
    standing::Cause,
};
use gc_model::{Fault, NOW, World};

use crate::{orders::*, setting::*};

pub(super) fn worlds() -> Vec<World> {
    vec![
        ephemeral_satisfier(),
        named_satisfier(),
        waiting_owner(),
        satisfier_across_a_close(),
        city_cap(),
    ]
}

fn needing(dependency: &str, agent: Agent) -> Agent {
    Agent { depends_on: [dependency.into()].into(), ..agent }
}

fn city(keeper: bool) -> CitySpec {
    let mut names = vec![name(MAYOR, WORKER, Mode::OnDemand)];
    names.extend(keeper.then(|| name("keeper", "db", Mode::OnDemand)));
    spec([needing("db", agent(WORKER)), capped(1, agent("db"))], names)
}

fn ephemeral_satisfier() -> World {
    World {
        orders: vec![session(Wake, MAYOR), session(Suspend, MAYOR)],
        faults: vec![Fault::Death],
        budget: budget(2, 1),
        exercises: numbers("S13 S16 S17 S18 S26 L3 L7"),
        witnesses: vec![witness(
            "an ephemeral starts first, and is drained once its dependent sleeps",
            &[
                |step| promotes(step, "gc-2"),
                |step| promotes(step, "gc-1"),
                |step| step.says(&Reason::Stopped(StopReason::ScaleDown)),
            ],
        )],
        ..World::new("dependency-ephemeral", valid(city(false)))
    }
}

/// A manual session can take the only slot of `db`, and satisfies nothing.
fn named_satisfier() -> World {
    World {
        orders: vec![session(Pin, MAYOR), session(Suspend, "keeper"), new_session("db", None)],
        repeats: false,
        faults: vec![Fault::Death],
        budget: budget(3, 1),
        exercises: numbers("S15 S16 S26 L6"),
        witnesses: vec![witness(
            "the named satisfier is started for its dependent",
            &[
                |step| step.says(&Reason::Starting(Cause::Dependency)),
                |step| step.says(&Reason::Starting(Cause::Pin)),
            ],
        )],
        ..World::new("dependency-named", valid(city(true)))
    }
}

/// The mayor is given work while its dependency is held, or has its only slot taken.
fn waiting_owner() -> World {
    World {
        seeds: vec![vec![item(ITEM).into()]],
        orders: vec![assign(MAYOR), session(Suspend, "keeper"), new_session("db", None)],
        repeats: false,
        faults: vec![Fault::FailedStart],
        budget: budget(2, 1),
        exercises: numbers("S26 L6"),
        witnesses: vec![witness(
            "the owner of an item waits for a held satisfier",
            &[|step| {
                let store = &step.after.store;
                store.beads().any(|bead| bead.held)
                    && store.beads().any(|bead| store.is_busy(bead) && bead.run.is_none())
            }],
        )],
        ..World::new("dependency-of-an-owner", valid(city(true)))
    }
}

fn satisfier_across_a_close() -> World {
    let keeper = Bead::new(
        "gc-2".into(),
        "db".into(),
        Origin::Named { identity: "keeper".into(), generation: 1 },
        NOW,
    );
    World {
        seeds: vec![vec![active(mayor("gc-1", 1)), active(keeper)]],
        orders: vec![session(Close, MAYOR), session(Wake, MAYOR), session(Close, "keeper")],
        repeats: false,
        faults: vec![Fault::FailedStart],
        budget: budget(2, 1),
        exercises: numbers("S16 S18 S26 L3 L4 L10"),
        witnesses: vec![witness(
            "a closed satisfier is replaced while its dependent runs on",
            &[|step| {
                promotes(step, "gc-3")
                    && step
                        .after
                        .store
                        .bead("gc-1")
                        .is_some_and(|mayor| mayor.state == State::Active)
            }],
        )],
        ..World::new("dependency-across-a-close", valid(city(true)))
    }
}

/// Routed work needs a chain of three configs, and the city has room for exactly those.
fn city_cap() -> World {
    let agents = [needing("db", agent(WORKER)), needing("disk", agent("db")), agent("disk")];
    World {
        seeds: vec![vec![item(ITEM).into()]],
        orders: vec![sling("template:worker"), finish(), new_session("disk", None)],
        repeats: false,
        faults: vec![Fault::Death],
        budget: budget(2, 1),
        exercises: numbers("S16 S17 S18 S26 L7"),
        witnesses: vec![witness(
            "the chain starts from its far end",
            &[
                |step| step.minted().any(|bead| bead.template.as_str() == "disk"),
                |step| step.minted().any(|bead| bead.template.as_str() == "db"),
                |step| step.minted().any(|bead| bead.template.as_str() == WORKER),
            ],
        )],
        ..World::new(
            "dependency-chain",
            valid(CitySpec { max_active_sessions: Some(3), ..spec(agents, []) }),
        )
    }
}

//! Aliases that race each other and the config, and names in rigs.

use gc_core::{
    bead::{Bead, Origin},
    command::Action::{Close, Pin, Wake},
    config::{Agent, CitySpec, Mode, Rig},
    error::Code,
    journal::Reason,
};
use gc_model::{Fault, World};

use crate::{orders::*, setting::*};

pub(super) fn worlds() -> Vec<World> {
    vec![
        alias_races(),
        alias_against_config(),
        alias_of_a_removed_name(),
        legacy_alias(),
        hidden_name(),
        rigs(),
    ]
}

pub(super) fn rig(name: &str, cap: Option<u32>) -> Rig {
    Rig { name: name.into(), path: name.into(), suspended: false, max_active_sessions: cap }
}

fn manual(alias: Option<&str>) -> Bead {
    Bead { alias: alias.map(Into::into), ..unnamed("gc-1", WORKER, Origin::Manual) }
}

/// A rename, a creation and the namepool all want `ada`.
fn alias_races() -> World {
    let worker = Agent { namepool: vec!["ada".into()], min_active_sessions: 1, ..agent(WORKER) };
    World {
        seeds: vec![vec![manual(None).into()]],
        orders: vec![alias("gc-1", "ada"), new_session(WORKER, Some("ada")), session(Close, "ada")],
        repeats: false,
        faults: vec![Fault::FailedStart],
        budget: budget(3, 1),
        exercises: numbers("S3 S8 S17 S23 L7"),
        witnesses: vec![witness(
            "the loser of a race for an alias is refused",
            &[
                |step| step.lost() && step.command().is_some(),
                |step| step.refused(Code::AliasTaken),
            ],
        )],
        ..World::new("alias-races", valid(spec([worker], [])))
    }
}

/// An alias is taken while the config gains a name of the same spelling.
fn alias_against_config() -> World {
    World {
        seeds: vec![
            vec![manual(None).into()],
            vec![
                manual(None).into(),
                Bead {
                    alias: None,
                    pinned: true,
                    state: gc_core::bead::State::Orphaned,
                    ..mayor("gc-2", 1)
                }
                .into(),
            ],
        ],
        orders: vec![
            alias("gc-1", MAYOR),
            alias("gc-1", "ada"),
            edit("mayor added", mayor_on(agent(WORKER), Mode::Always)),
            session(Wake, MAYOR),
        ],
        repeats: false,
        faults: vec![Fault::LateStart],
        budget: budget(4, 1),
        exercises: numbers("S3 S15 S23 S25 L1"),
        witnesses: vec![witness(
            "a contested name starts once the alias is given up",
            &[
                |step| step.refused(Code::ConfiguredNamedConflict),
                |step| step.says(&Reason::Renamed),
                |step| promotes(step, "gc-2"),
            ],
        )],
        ..World::new("alias-against-config", valid(spec([agent(WORKER)], [])))
    }
}

/// A name leaves the config, is taken as an alias, and comes back.
fn alias_of_a_removed_name() -> World {
    let city = || mayor_on(agent(WORKER), Mode::Always);
    World {
        seeds: vec![vec![manual(None).into(), active(mayor("gc-2", 1))]],
        orders: vec![
            edit("mayor removed", spec([agent(WORKER)], [])),
            alias("gc-1", MAYOR),
            edit("as at first", city()),
            session(Close, "gc-1"),
        ],
        repeats: false,
        faults: vec![Fault::LateStart],
        budget: budget(4, 1),
        exercises: numbers("S3 S15 S25 L1 L8"),
        witnesses: vec![witness(
            "the first bead comes back once the alias holder is closed",
            &[
                |step| step.says(&Reason::Renamed),
                |step| step.says(&Reason::CloseAccepted),
                |step| promotes(step, "gc-2"),
            ],
        )],
        ..World::new("alias-of-a-removed-name", valid(city()))
    }
}

/// Work is owned by an alias that is renamed, and then taken by a new session.
fn legacy_alias() -> World {
    World {
        seeds: vec![vec![manual(Some("ada")).into(), owned_by("ada")]],
        orders: vec![
            alias("gc-1", "bob"),
            new_session(WORKER, Some("ada")),
            session(Close, "gc-1"),
            finish(),
        ],
        repeats: false,
        faults: vec![Fault::FailedStart],
        budget: budget(3, 1),
        exercises: numbers("S3 S9 S14 L6 L11"),
        witnesses: vec![witness(
            "a rename rewrites the owner first",
            &[|step| {
                step.says(&Reason::Renamed) && step.says(&Reason::OwnerNormalized("gc-1".into()))
            }],
        )],
        ..World::new("alias-as-legacy-owner", valid(spec([agent(WORKER)], [])))
    }
}

/// An operator and a namepool want `mayor` as an alias, in a rig and beside `crew.mayor`.
fn hidden_name() -> World {
    let namepool = vec![MAYOR.into(), "ada".into()];
    let worker = Agent { namepool, min_active_sessions: 1, ..agent("a/worker") };
    let city = spec([agent(WORKER), worker], [name("crew.mayor", WORKER, Mode::OnDemand)]);
    World {
        orders: vec![new_session(WORKER, Some(MAYOR)), new_session(WORKER, Some("bob"))],
        faults: vec![Fault::FailedStart],
        budget: budget(2, 1),
        exercises: numbers("S42"),
        witnesses: vec![witness("the alias is refused", &[|step| step.refused(Code::AliasTaken)])],
        ..World::new("alias-hiding-a-name", valid(CitySpec { rigs: vec![rig("a", None)], ..city }))
    }
}

/// Two rigs each have a mayor.
fn rigs() -> World {
    let names =
        [name("a/mayor", "a/worker", Mode::OnDemand), name("b/mayor", "b/worker", Mode::OnDemand)];
    let city = CitySpec {
        rigs: vec![rig("a", None), rig("b", None)],
        ..spec([agent("a/worker"), agent("b/worker")], names)
    };
    World {
        seeds: vec![vec![item(ITEM).into()]],
        orders: vec![
            in_rig("b", sling(MAYOR)),
            assign(MAYOR),
            in_rig("a", session(Pin, MAYOR)),
            in_rig("a", session(Pin, "b/mayor")),
            in_rig("b", session(Close, MAYOR)),
            in_rig("b", new_session(WORKER, None)),
            session(Pin, MAYOR),
            in_rig("a", session(Wake, WORKER)),
            in_rig("a", session(Wake, "template:worker")),
            in_rig("a", new_session(MAYOR, None)),
        ],
        repeats: false,
        faults: vec![Fault::FailedStart],
        budget: budget(2, 1),
        exercises: numbers("S3 S8 S23 L6"),
        witnesses: vec![
            witness(
                "a bare name with no rig is refused",
                &[|step| step.refused(Code::QualificationRequired)],
            ),
            witness("a config is no session", &[|step| step.refused(Code::InvalidSurfaceClass)]),
            witness("a name is no config", &[|step| step.refused(Code::FactoryNotFound)]),
        ],
        ..World::new("rigs", valid(city))
    }
}

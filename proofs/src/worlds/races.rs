//! The smallest world for each race that one guard exists for, where no larger world has that race.
//! `gc-proofs guards` shows which guard fails where.

use std::time::Duration;

use gc_core::{
    bead::{Bead, Origin, State},
    city::{Identity, Pool, Retained},
    command::Action::{Close, Kill, Pin, Wake},
    config::{Agent, CitySpec, Mode},
    delivery::{Mail, Nudge, NudgeStatus, Recipient},
    health::{Health, Pause, PauseKind},
    store::Record,
    work::Work,
};
use gc_model::{Fault, NOW, Order, World};

use super::names::rig;
use crate::{orders::*, setting::*};

pub(super) fn worlds() -> Vec<World> {
    [commands(), names(), pools(), dependencies()].concat()
}

/// Two commands race each other and the controller, and the runtimes cannot be listed once.
fn race(name: &'static str, city: CitySpec, seed: Vec<Record>, orders: Vec<Order>) -> World {
    World {
        seeds: vec![seed],
        repeats: orders.len() < 2,
        orders,
        faults: vec![Fault::Blindness],
        budget: budget(2, 1),
        ..World::new(name, valid(city))
    }
}

/// The same, but a runtime dies. The commit that says so can lose, while those after it would not.
fn with_death(world: World) -> World {
    World { faults: vec![Fault::Death], ..world }
}

fn workers() -> CitySpec {
    spec([agent(WORKER)], [])
}

fn manual(id: &str, template: &str) -> Bead {
    unnamed(id, template, Origin::Manual)
}

fn ephemeral(id: &str) -> Bead {
    unnamed(id, WORKER, Origin::Ephemeral)
}

fn commands() -> Vec<World> {
    let two = vec![manual("gc-1", WORKER).into(), manual("gc-2", WORKER).into()];
    let once_ada =
        |id| Record::from(Bead { alias_history: vec!["ada".into()], ..manual(id, WORKER) });
    let ada = Bead { alias: Some("a/ada".into()), ..manual("gc-1", "a/worker") };
    let rigged =
        CitySpec { rigs: vec![rig("a", None)], ..spec([agent(WORKER), agent("a/worker")], []) };
    let unplaced = vec![item(ITEM).into(), item("w-2").into()];
    let route = |item| keyed(sling_item("template:worker", item));
    let idle = || spec([capped(0, agent(WORKER)), capped(0, agent("other"))], []);
    vec![
        race("race-bindings", workers(), two, vec![bind("gc-1"), bind("gc-2")]),
        race(
            "race-keys",
            idle(),
            unplaced,
            vec![route(ITEM), keyed(sling_item("template:other", "w-2"))],
        ),
        race(
            "race-claim-and-older-item",
            spec([capped(1, agent(WORKER))], []),
            vec![active(ephemeral("gc-1")), item(ITEM).into(), routed("w-2")],
            vec![claim(), sling("template:worker")],
        ),
        race(
            "race-close-and-former-alias",
            rigged,
            vec![ada.into(), once_ada("gc-2"), owned_by("ada")],
            vec![session(Close, "gc-1"), import("another former ada", vec![once_ada("old-1")])],
        ),
    ]
}

fn names() -> Vec<World> {
    let on_demand = || mayor_on(agent(WORKER), Mode::OnDemand);
    let closing = || Record::from(Bead { closing: true, ..mayor("gc-1", 1) });
    let identity = |retained| Record::from(Identity { id: MAYOR.into(), generation: 5, retained });
    let kept = || identity(Some(Retained::Delivery));
    let rival = |id, generation| {
        Record::from(Bead { alias: None, session_name: "old".into(), ..mayor(id, generation) })
    };
    let squatter = Bead { alias: Some(MAYOR.into()), ..manual("old-2", WORKER) };
    let with_aide = [name("aide", WORKER, Mode::Always), name(MAYOR, WORKER, Mode::OnDemand)];
    let damaged = |world| World { damaged: true, ..world };
    vec![
        race(
            "race-retained-demand",
            on_demand(),
            vec![closing()],
            vec![session(Wake, MAYOR), mail(MAYOR, false)],
        ),
        race(
            "race-retained-nudges",
            spec([agent(WORKER)], with_aide),
            vec![closing(), kept()],
            vec![nudge(MAYOR)],
        ),
        race("race-retained-notice", on_demand(), waiting_notice(kept()), vec![read_mail("gc-2")]),
        race(
            "race-removed-name",
            workers(),
            waiting_notice(kept()),
            vec![read_mail("gc-2"), import("a later mayor", vec![closed(mayor("old-1", 9))])],
        ),
        damaged(race(
            "race-mint-and-duplicate",
            mayor_on(agent(WORKER), Mode::Always),
            vec![identity(None)],
            vec![session(Pin, MAYOR), import("an earlier mayor", vec![rival("old-1", 1)])],
        )),
        damaged(race(
            "race-repair-and-import",
            on_demand(),
            vec![rival("gc-1", 2), rival("gc-2", 1)],
            vec![
                import("a later mayor", vec![rival("old-1", 3)]),
                import("a squatter", vec![squatter.into()]),
            ],
        )),
    ]
}

/// Mail for the mayor, whose notice waits for the next bead of `identity`.
fn waiting_notice(identity: Record) -> Vec<Record> {
    let mail = Mail {
        id: "gc-2".into(),
        from: "human".into(),
        to: MAYOR.into(),
        subject: "hello".into(),
        body: String::new(),
        reply_to: None,
        read: false,
        archived: false,
        created_at: NOW,
    };
    let notice = Nudge {
        id: "gc-3".into(),
        to: Recipient::Successor(MAYOR.into()),
        text: "You have mail. Read it with: gc mail read gc-2".into(),
        status: NudgeStatus::Queued,
        attempts: 0,
        retry_at: None,
        error: None,
        created_at: NOW,
    };
    vec![identity, mail.into(), notice.into()]
}

fn pools() -> Vec<World> {
    let floor = || spec([Agent { min_active_sessions: 1, ..agent(WORKER) }], []);
    let blockers = || ["w-0".into()].into();
    let blocked = Work { blocked_by: blockers(), waiting_for: blockers(), ..item(ITEM) };
    let with_blocked = |bead| vec![bead, item("w-0").into(), blocked.clone().into()];
    let pause =
        Some(Pause { kind: PauseKind::Quarantine, until: NOW.after(Duration::from_secs(1)) });
    let quarantined =
        Pool { health: Health { pause, ..Health::default() }, ..Pool::new(WORKER.into()) };
    let pair = vec![active(ephemeral("gc-1")), active(ephemeral("gc-2"))];
    let asleep = Bead { state: State::Asleep, ..ephemeral("gc-1") };
    vec![
        // An item that is blocked changes nothing on the bead that it is given to.
        World {
            seeds: vec![with_blocked(active(ephemeral("gc-1"))), with_blocked(asleep.into())],
            exercises: numbers("S18 S44"),
            ..race("race-blocked-assignment", workers(), Vec::new(), vec![assign("gc-1")])
        },
        race(
            "race-surplus-and-demand",
            spec([capped(1, agent(WORKER))], []),
            vec![active(ephemeral("gc-1")), item(ITEM).into()],
            vec![sling("template:worker")],
        ),
        race("race-surplus-and-kill", floor(), pair, vec![session(Kill, "gc-1")]),
        with_death(race(
            "race-replacement",
            floor(),
            vec![active(ephemeral("gc-1"))],
            vec![session(Pin, "gc-1")],
        )),
        race(
            "race-end-of-quarantine",
            spec([capped(1, agent(WORKER))], []),
            vec![quarantined.into(), item(ITEM).into(), routed("w-2")],
            vec![sling("template:worker")],
        ),
    ]
}

/// Sessions of `app` need the mayor.
fn dependencies() -> Vec<World> {
    let city = |app: Agent| {
        let app = Agent { depends_on: [WORKER.into()].into(), ..app };
        spec([agent(WORKER), agent("other"), app], [name(MAYOR, WORKER, Mode::OnDemand)])
    };
    let pinned = Bead { pinned: true, ..manual("gc-3", "app") };
    vec![
        race(
            "race-wave-and-dependency",
            city(Agent { min_active_sessions: 1, ..agent("app") }),
            vec![active(mayor("gc-1", 1))],
            vec![session(Kill, MAYOR)],
        ),
        with_death(race(
            "race-idle-dependency",
            city(agent("app")),
            vec![active(mayor("gc-1", 1)), active(manual("gc-2", "app"))],
            vec![session(Pin, "gc-2")],
        )),
        with_death(race(
            "race-last-slot",
            CitySpec { max_active_sessions: Some(1), ..city(agent("app")) },
            vec![mayor("gc-1", 1).into(), active(manual("gc-2", "other")), pinned.into()],
            vec![session(Wake, "gc-2")],
        )),
    ]
}

//! The worlds of unruly sessions, and of a city that is never quiet.

use gc_core::{
    command::{
        Action::{Close, Kill, Pin, Reset, Suspend, Unpin, Wake},
        Command, Creation,
    },
    config::{Agent, CitySpec, Mode},
};
use gc_model::conduct::{Bustle, Deed, Unruly};

use crate::setting::*;

fn job(template: &str) -> Command {
    Command::Sling { target: format!("template:{template}").into(), work: "job".into() }
}

pub(super) fn unruly() -> Vec<Unruly> {
    use Deed::{Ack, Claim, Exit, Finish, Other, Own, Requeue, Restart, Route};

    let pool = |name, most_starts, deeds: &[Deed]| {
        let mut world = Unruly::new(name, valid(spec([capped(1, agent(WORKER))], [])), most_starts);
        (world.opening, world.deeds) = (vec![job(WORKER)], deeds.into());
        world
    };
    // Commands and exits together have too many states, so each has a world with the ack in it.
    let commands = [Claim, Requeue, Route, Ack, Restart, Own(Kill), Own(Close)];
    let worker = pool("unruly-worker", 4, &commands);
    let quitter = pool("unruly-quitter", 24, &[Claim, Requeue, Ack, Exit(0), Exit(1)]);
    let finisher = pool("unruly-finisher", 8, &[Claim, Requeue, Finish, Ack, Restart]);

    // With no cap, the next worker starts while the last is still being stopped.
    let mut uncapped = Unruly::new("unruly-uncapped", valid(spec([agent(WORKER)], [])), 4);
    uncapped.opening = vec![job(WORKER)];
    uncapped.deeds = vec![Claim, Requeue, Ack];

    let always = || valid(mayor_on(agent(WORKER), Mode::Always));
    let mut named = Unruly::new("unruly-name", always(), 20);
    named.deeds = [Kill, Close, Reset, Wake, Suspend].map(Own).into();
    named.deeds.extend([Ack, Restart, Exit(0), Exit(1)]);

    let mut suspending = Unruly::new("unruly-suspension", always(), 4);
    suspending.deeds = vec![Deed::Suspend(true), Deed::Suspend(false), Restart];
    suspending.intervention = Some(Command::Session(Wake, MAYOR.into()));

    let mut manual = Unruly::new("unruly-manual", valid(spec([agent(WORKER)], [])), 20);
    manual.opening = vec![Command::New(Creation::of(WORKER))];
    manual.deeds = vec![Ack, Restart, Exit(1), Own(Kill), Own(Wake), Own(Pin)];
    manual.intervention = Some(Command::Session(Wake, "gc-1".into()));

    let mut creator = Unruly::new("unruly-creator", valid(spec([agent(WORKER)], [])), 4);
    creator.opening = vec![Command::New(Creation::of(WORKER))];
    creator.deeds = vec![Deed::Create, Exit(0), Exit(1)];

    let pair = |world, most_starts, deeds: &[Deed]| {
        let names = [MAYOR, "deputy"].map(|id| name(id, WORKER, Mode::Always));
        let mut world = Unruly::new(world, valid(spec([agent(WORKER)], names)), most_starts);
        world.deeds = deeds.into();
        world
    };
    let killers = pair("unruly-killers", 8, &[Other(Kill), Other(Wake)]);
    let wakers = pair("unruly-wakers", 4, &[Exit(1), Other(Wake)]);
    vec![worker, quitter, finisher, uncapped, named, suspending, manual, creator, killers, wakers]
}

pub(super) fn bustling() -> Vec<Bustle> {
    let mail = || Command::SendMail {
        to: "human".into(),
        subject: None,
        body: "hi".into(),
        notify: false,
    };

    // Every command here takes the next ID, and every job is an arrival for the pool.
    let mut mint = Bustle::new("bustle-mint", valid(spec([capped(1, agent(WORKER))], [])), 8);
    (mint.opening, mint.noise) = (vec![job(WORKER)], vec![vec![mail(), job(WORKER)]]);
    mint.exercises = numbers("Q1");

    // `alpha` has the only slot, and its queue never runs dry.
    let city =
        CitySpec { max_active_sessions: Some(1), ..spec([agent("alpha"), agent("zeta")], []) };
    let mut shared = Bustle::new("bustle-shared-cap", valid(city), 11);
    (shared.history, shared.opening) = (vec![job("alpha")], vec![job("zeta"), job("alpha")]);
    (shared.noise, shared.exercises) = (vec![vec![job("alpha")]], numbers("Q1 Q3"));

    // `db` was started for a session that is gone, while the mayor is pinned and nudged.
    let app = Agent { depends_on: ["db".into()].into(), ..agent("app") };
    let city = spec([app, agent("db"), agent(WORKER)], [name(MAYOR, WORKER, Mode::Always)]);
    let mut surplus = Bustle::new("bustle-surplus", valid(city), 6);
    let session = |verb, target: &str| Command::Session(verb, target.into());
    let nudge = || Command::Nudge { target: MAYOR.into(), text: "hi".into() };
    surplus.history = vec![Command::New(Creation::of("app")), session(Close, "gc-1")];
    surplus.noise = [Pin, Unpin].map(|verb| vec![session(verb, MAYOR), nudge()]).into();
    (surplus.workers_leave, surplus.exercises) = (false, numbers("Q2"));
    vec![mint, shared, surplus]
}

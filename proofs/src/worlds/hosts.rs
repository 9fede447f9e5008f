//! A store that several controllers share: one stands by, or starts on another host.

use gc_core::{bead::State, command::Action::Wake, config::Mode};
use gc_model::{Action, Budget, Fault, Step, World};

use crate::{orders::*, setting::*};

pub(super) fn worlds() -> Vec<World> {
    vec![standby(), other_host()]
}

fn home<'a>(step: &Step<'a>) -> Option<&'a str> {
    step.after.store.city.home.as_ref().map(|home| home.name.as_str())
}

fn shared(name: &'static str, fault: Fault) -> World {
    World {
        seeds: vec![vec![active(mayor("gc-1", 1))]],
        orders: vec![stop(), session(Wake, MAYOR)],
        repeats: false,
        faults: vec![fault],
        budget: Budget { starts: 1, ..budget(2, 1) },
        shared: true,
        ..World::new(name, valid(mayor_on(agent(WORKER), Mode::OnDemand)))
    }
}

fn standby() -> World {
    World {
        exercises: numbers("S2 S4 S13 S19 S29 L3 L8"),
        witnesses: vec![witness(
            "the standby finishes a stop that the leader had begun",
            &[
                |step| {
                    *step.action == Action::Strike(Fault::Relief)
                        && step.after.store.beads().any(|bead| bead.stopping().is_some())
                },
                |step| {
                    matches!(step.action, Action::Controller(1, _))
                        && moves(step, State::Active, State::Asleep)
                },
                |step| step.after.controllers() == 0 && home(step).is_none(),
            ],
        )],
        ..shared("standby", Fault::Relief)
    }
}

fn other_host() -> World {
    World {
        exercises: numbers("S2 S4 S13 S19 L3 L8"),
        witnesses: vec![
            witness(
                "a controller on another host is turned away while a session runs",
                &[|step| {
                    matches!(step.action, Action::Controller(1, _))
                        && step.after.controllers() < step.before.controllers()
                        && step.after.runtimes.live().next().is_some()
                }],
            ),
            witness(
                "a city that has been stopped resumes on another host",
                &[|step| promotes(step, "gc-1") && home(step) == Some("away")],
            ),
        ],
        ..shared("other-host", Fault::Stranger)
    }
}

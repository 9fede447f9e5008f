//! A store that several controllers share: one stands by, or starts on another host. Their sessions
//! may be pods, which take time to start.

use gc_core::{
    bead::State,
    command::Action::{Close, Suspend, Wake},
    config::{Agent, Mode, Process},
    error::Code,
    runtime::Effect,
};
use gc_model::{Action, Budget, Fault, Sight, Step, Turn, World};

use crate::{orders::*, setting::*};

pub(super) fn worlds() -> Vec<World> {
    vec![standby(), other_host(), stale_edit(), pending_pod()]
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
        witnesses: vec![
            witness(
                "the deposed leader stops a runtime whose start landed after the standby had ended",
                &[
                    |step| {
                        step.after.store.city.fence == 2
                            && home(step).is_none()
                            && matches!(step.action, Action::Land(..))
                    },
                    |step| {
                        matches!(step.action, Action::Controller(0, _))
                            && step.after.controllers() == 1
                            && matches!(step.issued(), [Effect::Stop(_)])
                    },
                ],
            ),
            witness(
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
            ),
        ],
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

fn stale_edit() -> World {
    let edited =
        Agent { process: Process { command: "v2".into(), ..Process::default() }, ..agent(WORKER) };
    World {
        seeds: vec![vec![active(mayor("gc-1", 1))]],
        orders: vec![
            noticed_edit("new command", mayor_on(edited, Mode::OnDemand)),
            session(Suspend, MAYOR),
        ],
        repeats: false,
        faults: vec![Fault::Takeover],
        budget: budget(2, 1),
        exercises: numbers("S2 S4 S24 S27 L8 L9"),
        witnesses: vec![witness(
            "an edit that a deposed controller had read the store for is refused",
            &[|step| {
                matches!(step.action, Action::Client(..)) && step.refused(Code::ControllerRunning)
            }],
        )],
        ..World::new("stale-controller-edit", valid(mayor_on(agent(WORKER), Mode::OnDemand)))
    }
}

fn pending_pod() -> World {
    World {
        orders: vec![session(Suspend, MAYOR), session(Close, MAYOR), stop()],
        faults: vec![Fault::PendingPod],
        budget: Budget { starts: 1, ..budget(2, 1) },
        exercises: numbers("S2 S4 S19 S20 L1 L2 L4 L8"),
        witnesses: vec![witness(
            "a runtime is stopped before it has ever been seen to run",
            &[
                |step| {
                    matches!(step.action, Action::Controller(_, Turn::Observe(Sight::Starting(_))))
                        && step.after.store.beads().any(|bead| bead.stopping().is_some())
                },
                |step| matches!(step.issued(), [Effect::Stop(_)]),
            ],
        )],
        ..World::new("pending-pod", valid(mayor_on(agent(WORKER), Mode::Always)))
    }
}

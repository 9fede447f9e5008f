//! Situations that take two faults of different kinds.

use gc_core::{
    bead::State,
    command::Action::{Pin, Wake},
    config::Mode,
    journal::Reason,
};
use gc_model::{Action, Fault, Sight, Step, Turn, World};

use crate::{orders::*, setting::*};

pub(super) fn worlds() -> Vec<World> {
    vec![death_and_return(), blind_recovery(), blind_deadline()]
}

fn two_faults(name: &'static str) -> World {
    World {
        orders: vec![session(Wake, MAYOR), session(Pin, MAYOR)],
        repeats: false,
        budget: budget(2, 2),
        exercises: numbers("S2 S4 S13 S19 S20 L2 L3 L6"),
        ..World::new(name, valid(mayor_on(agent(WORKER), Mode::OnDemand)))
    }
}

/// Between two observations a runtime ends, and a start of a revoked epoch takes its name.
fn death_and_return() -> World {
    fn returns(step: &Step<'_>) -> bool {
        let is_active_without = |epoch| {
            step.after.store.beads().any(|bead| bead.state == State::Active && bead.epoch > epoch)
        };
        step.before.runtimes.live().next().is_none()
            && step.after.runtimes.live().any(|stray| is_active_without(stray.tag.epoch))
    }
    World {
        faults: vec![Fault::LateStart, Fault::Death],
        witnesses: vec![witness(
            "a stray takes the place of an active session, whose death is noticed all the same",
            &[returns, |step| moves(step, State::Active, State::Asleep)],
        )],
        ..two_faults("death-and-return")
    }
}

fn is_unsure(step: &Step<'_>) -> bool {
    matches!(step.action, Action::Controller(_, Turn::Observe(Sight::UnsureOf(_))))
}

/// A new controller cannot tell whether the start that it finds under way has landed.
fn blind_recovery() -> World {
    World {
        faults: vec![Fault::Crash, Fault::Blindness],
        witnesses: vec![witness(
            "a runtime from before the crash is promoted once it can be seen",
            &[
                |step| {
                    *step.action == Action::Strike(Fault::Crash)
                        && step.after.runtimes.live().any(|runtime| !runtime.promoted)
                },
                is_unsure,
                |step| {
                    step.says(&Reason::SeenAlive) && step.edited().all(|(_, bead)| bead.epoch == 1)
                },
            ],
        )],
        ..two_faults("blind-recovery")
    }
}

/// A lease expires while the condition of its runtime is unknown.
fn blind_deadline() -> World {
    fn revokes_a_live_start(step: &Step<'_>) -> bool {
        moves(step, State::Creating, State::Archived) && step.after.runtimes.live().next().is_some()
    }
    World {
        faults: vec![Fault::Blindness, Fault::LateStart],
        witnesses: vec![witness(
            "a start that cannot be seen is revoked, and the next one is promoted",
            &[is_unsure, revokes_a_live_start, |step| promotes(step, "gc-1")],
        )],
        ..two_faults("blind-deadline")
    }
}

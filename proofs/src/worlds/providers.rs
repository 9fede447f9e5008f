//! A provider's conversation, and the commands that are applied to a running session.

use gc_core::{
    bead::Bead,
    command::Action::{Kill, Reset},
    config::{Agent, CitySpec, LiveCommand, Mode, ResumeStyle},
    journal::Reason,
    limits::MAX_RESUME_ATTEMPTS,
    runtime::Effect,
};
use gc_model::{Fault, Step, World};

use crate::{orders::*, setting::*};

pub(super) fn worlds() -> Vec<World> {
    vec![rejected_resume(), session_live()]
}

fn always(edit: impl FnOnce(&mut Agent)) -> CitySpec {
    let mut worker = agent(WORKER);
    edit(&mut worker);
    mayor_on(worker, Mode::Always)
}

fn launches(step: &Step<'_>, resumes: bool) -> bool {
    step.issued().iter().any(|it| matches!(it, Effect::Start(it) if it.resumes() == resumes))
}

/// The mayor's conversation has one try left.
fn rejected_resume() -> World {
    let mayor = Bead {
        epoch: 1,
        conversation: Some(1),
        failed_resumes: MAX_RESUME_ATTEMPTS - 1,
        ..mayor("gc-1", 1)
    };
    let city = valid(always(|worker| {
        worker.process.resume.style = Some(ResumeStyle::Command("resume".into()));
    }));
    let fingerprint = city.template(WORKER).map(|template| template.fingerprint);
    World {
        seeds: vec![vec![Bead { fingerprint, ..mayor }.into()]],
        orders: vec![session(Kill, MAYOR), session(Reset, MAYOR)],
        repeats: false,
        faults: vec![Fault::Death],
        budget: budget(2, 1),
        exercises: numbers("S2 L1"),
        witnesses: vec![
            witness(
                "a conversation that cannot be resumed gives way to a new one",
                &[
                    |step| launches(step, true),
                    |step| step.reasons().any(|it| matches!(it, Reason::Unresumable(_))),
                    |step| launches(step, false),
                ],
            ),
            witness(
                "a conversation that was resumed is kept",
                &[|step| step.says(&Reason::Recovered), |step| launches(step, true)],
            ),
        ],
        ..World::new("rejected-resume", city)
    }
}

fn session_live() -> World {
    let city = |command: &str| {
        let live = LiveCommand { command: command.into(), ..LiveCommand::default() };
        always(|worker| worker.process.session_live = vec![live])
    };
    fn applies(step: &Step<'_>, command: &str) -> bool {
        step.issued().iter().any(|effect| {
            matches!(effect, Effect::Refresh(it) if it.process.session_live[0].command == command)
        })
    }
    World {
        seeds: vec![vec![active(mayor("gc-1", 1))]],
        orders: vec![edit("other session_live", city("b")), session(Kill, MAYOR)],
        repeats: false,
        faults: vec![Fault::Crash],
        budget: budget(2, 1),
        exercises: numbers("S2 S22 L1 L12"),
        witnesses: vec![witness(
            "an edit is applied to the run that had the earlier commands",
            &[
                |step| applies(step, "a"),
                |step| applies(step, "b") && step.after.store.beads().all(|bead| bead.epoch == 1),
            ],
        )],
        ..World::new("session-live", valid(city("a")))
    }
}

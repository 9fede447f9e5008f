//! What happens outside `gc`: effects land, runtimes end, machines fail, and at last all goes quiet.

use gc_core::runtime::{Delivery, Effect, Launch, Report, Tag};

use super::System;
use crate::{
    interned::Interned,
    runtimes::{Runtime, Runtimes},
    state::{Call, Post, State},
    step::Action,
    world::{Budget, Defect, Fault},
};

impl System {
    pub(super) fn environment_actions(&self, state: &State, actions: &mut Vec<Action>) {
        let may = |fault: &Fault| state.budget.faults > 0 && self.world.allows(*fault);
        for call in &state.calls {
            let Call::Pending(owner, effect) = call else { continue };
            let failures: &[Fault] = match **effect {
                Effect::Start(_) => &[Fault::FailedStart],
                Effect::Stop(_) => &[Fault::FailedStop],
                Effect::Type(_) => &[Fault::FailedNudge, Fault::Busy],
                Effect::Check(_) | Effect::Refresh(_) => &[],
            };
            actions.push(Action::Land(*owner, effect.clone(), None));
            actions.extend(
                failures
                    .iter()
                    .copied()
                    .filter(may)
                    .map(|fault| Action::Land(*owner, effect.clone(), Some(fault))),
            );
        }
        if state.is_quiet() {
            return;
        }
        for fault in [Fault::Death, Fault::CleanExit, Fault::Vanishing, Fault::Terminal]
            .into_iter()
            .filter(may)
        {
            actions.extend(
                state.runtimes.live().map(|runtime| Action::Befall(runtime.tag.clone(), fault)),
            );
        }
        if state.controllers() == 1 {
            actions.extend(
                [Fault::Crash, Fault::Reboot, Fault::Takeover, Fault::Relief, Fault::Stranger]
                    .into_iter()
                    .filter(may)
                    .map(Action::Strike),
            );
        } else if state.controllers() == 0 && state.budget.starts > 0 {
            actions.push(Action::Start);
        }
        if state.budget.answers > 0 {
            actions.extend(
                self.world
                    .answers
                    .iter()
                    .filter(|answer| **answer != state.answer)
                    .copied()
                    .map(Action::Answer),
            );
        }
        actions.push(Action::Quiesce);
    }

    pub(super) fn let_happen(&self, state: &mut State, action: &Action) {
        match action {
            Action::Land(owner, effect, fault) => {
                state.budget.faults -= u8::from(fault.is_some());
                self.land(state, *owner, effect, *fault);
            }
            Action::Befall(tag, fault) => {
                state.budget.faults -= 1;
                self.edit_runtimes(state, |runtimes| befall(runtimes, tag, *fault));
            }
            Action::Strike(fault) => {
                state.budget.faults -= 1;
                self.strike(state, *fault);
            }
            Action::Start => {
                state.budget.starts -= 1;
                self.start_controller(state, Post::Started);
            }
            Action::Answer(answer) => {
                state.budget.answers -= 1;
                state.answer = *answer;
            }
            Action::Quiesce => (state.budget, state.given) = (Budget::default(), 0),
            Action::Begin | Action::Give(_) | Action::Client(..) | Action::Controller(..) => {}
        }
    }

    fn land(
        &self,
        state: &mut State,
        owner: Option<usize>,
        effect: &Interned<Effect>,
        fault: Option<Fault>,
    ) {
        let fails = fault.is_some();
        let call = Call::Pending(owner, effect.clone());
        if let Some(position) = state.calls.iter().position(|other| *other == call) {
            state.calls.remove(position);
        }
        let result = if fails { Err("the runtime failed".to_owned()) } else { Ok(()) };
        let report = match &**effect {
            Effect::Start(launch) => Some(Report::Started(
                launch.tag.clone(),
                result.and_then(|()| self.start_runtime(state, launch)),
            )),
            Effect::Stop(stop) => {
                if !fails && self.world.defect != Some(Defect::StopsIgnored) {
                    self.edit_runtimes(state, |runtimes| runtimes.remove(&stop.tag));
                }
                Some(Report::Stopped(stop.tag.clone(), result))
            }
            Effect::Check(script) => {
                let output = state
                    .answer
                    .map(|answer| answer.to_string())
                    .ok_or_else(|| "it failed".to_owned());
                Some(Report::Checked(script.template.clone(), output))
            }
            Effect::Refresh(launch) => {
                // A dead controller starts no further command.
                if owner.is_some() {
                    self.edit_runtimes(state, |runtimes| {
                        runtimes.edit(&launch.tag, |runtime| {
                            runtime.process.session_live.clone_from(&launch.process.session_live)
                        })
                    });
                }
                Some(Report::Refreshed(launch.tag.clone()))
            }
            Effect::Type(typing) => {
                typing.report(match (state.runtimes.find(&typing.tag), result) {
                    _ if fault == Some(Fault::Busy) => Delivery::Deferred("it is busy".into()),
                    (_, Err(error)) => Delivery::Failed(error),
                    (None, Ok(())) => Delivery::Failed("its runtime is gone".into()),
                    (Some(_), Ok(())) => Delivery::Done,
                })
            }
        };
        state.calls.extend(
            owner
                .zip(report)
                .map(|(owner, report)| Call::Ended(owner, self.tables.reports.intern(report))),
        );
    }

    fn start_runtime(&self, state: &mut State, launch: &Launch) -> Result<(), String> {
        let runtime = Runtime::of(launch);
        let is_away = |tag: &Tag| state.started_away.contains(tag);
        let unseen = (state.runtimes.live())
            .any(|it| it.name == launch.name && is_away(&it.tag) != is_away(&launch.tag));
        self.edit_runtimes(state, |runtimes| {
            if unseen || self.world.defect == Some(Defect::NamesShared) {
                runtimes.add(runtime);
                return Ok(());
            }
            runtimes.start(runtime)
        })
    }

    fn strike(&self, state: &mut State, fault: Fault) {
        if matches!(fault, Fault::Crash | Fault::Reboot) {
            (0..state.seats.len()).for_each(|seat| state.vacate(seat));
        }
        if fault == Fault::Reboot {
            state.boot += 1;
            state.calls.clear();
            state.errands.clear();
            state.runtimes = self.tables.runtimes.intern(Runtimes::default());
        }
        let post = match fault {
            Fault::Relief => Post::Standby,
            Fault::Stranger => Post::Away,
            _ => Post::Started,
        };
        self.start_controller(state, post);
    }

    fn start_controller(&self, state: &mut State, post: Post) {
        if let Some(free) = state.seats.iter_mut().find(|seat| seat.is_none()) {
            *free = Some(self.new_seat(state.boot, post));
        }
    }
}

fn befall(runtimes: &mut Runtimes, tag: &Tag, fault: Fault) {
    match fault {
        Fault::Vanishing => runtimes.remove(tag),
        Fault::Terminal => runtimes.edit(tag, |runtime| runtime.attached ^= true),
        _ => runtimes.edit(tag, |runtime| {
            runtime.status = Some(i32::from(fault != Fault::CleanExit));
            (runtime.attached, runtime.promoted) = (false, false);
        }),
    }
}

//! What `gc plan` and `gc session why` say is what the controller does.

use std::{collections::BTreeMap, sync::Arc};

use gc_adapters::config;
use gc_core::{
    bead::{Bead, State},
    city::Pool,
    forecast::Verb,
    names::{AgentId, BeadId},
    standing::Desired,
    store::{MemoryStore, Stored},
    why,
};
use gc_tests::matrix::{Stage, Step};
use proptest::prelude::*;

use crate::{
    seeded,
    stories::{beads, declarations, play, stage, steps, work},
};

type City = Stage<MemoryStore>;

fn act(stage: &mut City, actions: &[&str]) {
    for action in actions {
        play(stage, &Step { action: (*action).into(), ..Step::default() });
    }
}

/// From now on every effect lands and succeeds.
fn end_faults(stage: &mut City) {
    act(stage, &["perform", "starts ok", "stops ok", "listing ok", "by-hand off"]);
}

fn all<T: Stored>(stage: &City) -> Vec<Arc<T>> {
    stage.city.store.records().cloned().filter_map(T::of).collect()
}

/// Each `scale_check` answers as it last did, apart from those that a plan could not ask.
fn repeat_answers(stage: &mut City, unknown: &[AgentId]) {
    let answers = all::<Pool>(stage).into_iter().filter_map(|pool| {
        let answer = pool.check.clone()?.ok().filter(|_| !unknown.contains(&pool.template))?;
        Some((pool.template.clone(), Ok(answer.to_string())))
    });
    stage.city.machine.checks = answers.collect();
}

/// What happened to a bead, as the machine's runtimes show it. Only retirement is read off the bead.
fn fate(before: Option<&Bead>, after: &Bead, stage: &City, launched: usize) -> Option<Verb> {
    let machine = &stage.city.machine;
    let Some(before) = before else { return Some(Verb::Create) };
    let started = machine.launched[launched..].iter().any(|launch| launch.tag.bead == after.id);
    let lives = machine.live().any(|runtime| runtime.tag.bead == after.id);
    let retired = [State::Drained, State::Orphaned, State::Archived, State::Closed];
    let held_a_slot = matches!(before.state, State::Active | State::Creating);
    match (held_a_slot, lives) {
        (true, true) => started.then_some(Verb::Restart),
        (false, true) => Some(Verb::Start),
        _ if after.state != before.state && retired.contains(&after.state) => Some(Verb::Retire),
        _ => held_a_slot.then_some(Verb::Stop),
    }
}

proptest! {
    #![proptest_config(seeded(400))]

    #[test]
    fn the_plan_is_what_the_reload_then_does(
        config in declarations(), edited in declarations(), beads in beads(), work in work(), steps in steps(), served: bool,
    ) {
        let mut stage = stage(&config, &beads, &work, MemoryStore::default());
        steps.iter().for_each(|step| play(&mut stage, step));
        end_faults(&mut stage);
        act(&mut stage, if served { &["advance 40s", "settle"] } else { &["controller off"] });

        let offered = Arc::new(config::parse(&edited.text()).unwrap());
        let plan = stage.city.forecast(offered).unwrap().unwrap();
        let planned = plan.actions.iter().chain(&plan.regardless).filter(|action| !action.later);
        let mut planned: Vec<_> = planned.map(|it| (it.action, it.bead.clone(), it.target.to_string())).collect();

        let before: BTreeMap<BeadId, _> = all::<Bead>(&stage).into_iter().map(|it| (it.id.clone(), it)).collect();
        let launched = stage.city.machine.launched.len();
        repeat_answers(&mut stage, &plan.unknown_demand);
        play(&mut stage, &Step { action: "reload".into(), config: Some(edited.text()), ..Step::default() });
        act(&mut stage, if served { &["settle"] } else { &["controller on", "settle"] });
        let mut done = Vec::new();
        for after in all::<Bead>(&stage) {
            let before = before.get(&after.id).map(|bead| &**bead);
            let known = before.unwrap_or(&after);
            let name = known.identity().map_or(known.handle(), |identity| identity.as_str());
            let fate = fate(before, &after, &stage, launched);
            done.extend(fate.map(|verb| (verb, before.map(|bead| bead.id.clone()), name.to_owned())));
        }

        planned.sort();
        done.sort();
        prop_assert_eq!(planned, done);
    }

    #[test]
    fn why_has_a_reason_for_all_that_a_settled_city_has_not_started(
        config in declarations(), beads in beads(), work in work(), steps in steps(),
    ) {
        let mut stage = stage(&config, &beads, &work, MemoryStore::default());
        steps.iter().for_each(|step| play(&mut stage, step));
        end_faults(&mut stage);
        act(&mut stage, &["advance 1s", "settle"]);
        let (store, now) = (&stage.city.store, stage.city.now);
        for why in why::sessions(store, now).unwrap() {
            let runs = why.bead.as_ref().is_some_and(|bead| bead.is_up());
            prop_assert!(runs || why.desired != Desired::Running || !why.waits.is_empty(), "{why:?}");
        }
        for template in config::parse(&config.text()).unwrap().templates() {
            let why = why::template(store, &template.id, now).unwrap();
            prop_assert!(why.demand == Some(why.supply) || !why.waits.is_empty(), "{why:?}");
        }
    }
}

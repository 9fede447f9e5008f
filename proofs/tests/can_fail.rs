//! A checker that cannot fail shows nothing. Each test breaks one assumption and expects the alarm.

use gc_model::{Defect, Failure, Fault, Story, Witness, World, check};

fn world(name: &str) -> World {
    gc_proofs::worlds().into_iter().find(|world| world.name == name).expect("the world exists")
}

fn violation(name: &str, defect: Defect) -> (&'static str, Story) {
    match check(World { defect: Some(defect), ..world(name) }) {
        Err(Failure::Violated(property, story)) => (property, *story),
        other => panic!("expected a violation, and got {other:?}"),
    }
}

#[test]
fn a_store_that_ignores_guards_yields_the_shortest_counterexample() {
    let (property, story) = violation("close-on-demand", Defect::GuardsIgnored);
    assert_eq!(property, "s5_close_is_final", "{story}");
    assert_eq!(
        story.steps,
        [
            "`session close mayor` is given and reads the store",
            "`session wake mayor` is given and reads the store",
            "`session close mayor` commits [mayor (gc-1): close accepted]; it succeeds",
            "`session wake mayor` commits [mayor (gc-1): wake requested]; it succeeds",
        ]
    );
}

/// Two equal requests would write the same records, which S37 alone would notice. These differ.
#[test]
fn a_store_that_ignores_guards_lets_two_requests_share_a_key() {
    let defect = Some(Defect::GuardsIgnored);
    let result = check(World { defect, repeats: false, ..world("idempotent-creation") });
    assert!(
        matches!(result, Err(Failure::Violated("s28_one_key_gives_one_session", _))),
        "{result:?}"
    );
}

#[test]
fn a_runtime_that_shares_names_lets_a_late_start_run_twice() {
    let (property, story) = violation("life-failed-starts", Defect::NamesShared);
    assert_eq!(property, "s2_one_live_runtime", "{story}");
    assert!(story.steps.iter().any(|step| step.contains("Lease timer of gc-1 due")), "{story}");
}

#[test]
fn two_hosts_of_one_name_take_each_others_sessions_for_gone() {
    let (property, story) = violation("other-host", Defect::HostsAlike);
    assert_eq!(property, "s4_runtimes_are_accounted_for", "{story}");
    assert_eq!(story.steps[0], "a controller starts on another host", "{story}");
}

#[test]
fn stops_that_end_nothing_yield_a_lasso() {
    let (property, story) = violation("close-always", Defect::StopsIgnored);
    assert_eq!(property, "l1_always_names_run", "{story}");
    let cycle = story.cycle.expect("a liveness failure has a cycle");
    assert!(cycle.iter().any(|step| step == "the stop of gc-1#1 lands"), "{cycle:?}");
}

/// Every goal is met here, for the remains of a runtime are in nobody's way.
#[test]
fn remains_that_no_stop_clears_keep_the_controller_from_resting() {
    let world = World {
        orders: Vec::new(),
        defect: Some(Defect::StopsIgnored),
        ..world("kill-and-reset-pool")
    };
    let result = check(world);
    let Err(Failure::Violated("s22_a_settled_pass_does_nothing", story)) = result else {
        panic!("{result:?}");
    };
    let cycle = story.cycle.expect("it is a cycle that is at fault");
    assert_eq!(cycle[0], "the controller issues the stop of gc-1#1", "{cycle:?}");
}

#[test]
fn a_world_that_never_reaches_its_stated_bounds_fails() {
    let result = check(World {
        faults: vec![Fault::StoreError, Fault::FailedNudge],
        clients: 3,
        ..world("store-errors")
    });
    assert!(
        matches!(&result, Err(Failure::Vacuous(missing)) if *missing == ["the fault FailedNudge", "3 commands at a time"]),
        "{result:?}"
    );
}

#[test]
fn every_world_has_two_clients_two_commands_and_a_fault() {
    for World { name, clients, budget, faults, .. } in gc_proofs::worlds() {
        assert!(
            clients >= 2 && budget.commands >= 2 && budget.faults >= 1 && !faults.is_empty(),
            "{name}"
        );
    }
}

#[test]
fn a_world_that_misses_a_premise_or_a_witness_fails() {
    let backwards = Witness {
        claim: "a mint before the close",
        steps: vec![|step| step.minted().next().is_some(), |step| {
            step.edited().any(|(_, bead)| bead.closing && bead.id.as_str() == "gc-1")
        }],
    };
    let result = check(World {
        exercises: vec!["S5", "S26", "L9"],
        witnesses: vec![backwards],
        ..world("close-always")
    });
    assert!(
        matches!(&result, Err(Failure::Vacuous(missing)) if *missing == ["S26", "L9", "a mint before the close"]),
        "{result:?}"
    );
}

#[test]
fn every_property_is_exercised_by_some_world() {
    let worlds = gc_proofs::worlds();
    let numbers = (1..=44)
        .map(|number| format!("S{number}"))
        .chain((1..=12).map(|number| format!("L{number}")));
    let missing: Vec<_> = numbers
        .filter(|number| !worlds.iter().any(|world| world.exercises.contains(&number.as_str())))
        .collect();
    assert!(missing.is_empty(), "{missing:?}");
}

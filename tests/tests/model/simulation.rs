//! Seeded random runs of a city that is far too large to explore. Faults are injected, then healed,
//! and the city must converge. Each step of each controller is held to the safety properties.

use std::{collections::BTreeSet, env};

use fastrand::Rng;
use gc_core::store::MemoryStore;
use gc_tests::matrix::{Case, Stage, Step};
use serde_json::{Value, json};

const RIGS: usize = 6;
const STEPS: usize = 300;
/// The deep tier raises the number of runs through this variable.
const RUNS_VARIABLE: &str = "GC_SIMULATION_RUNS";
const QUICK_RUNS: u64 = 2;

/// Each rig has four `always` names, two on demand, and a floor of five workers: 54 sessions at rest.
fn config(command: &str) -> String {
    let rig = |rig| {
        let named = |(name, mode)| {
            format!(
                "[[named_session]]\ndir = 'r{rig}'\nname = 'n{name}'\ntemplate = 'lead'\nmode = '{mode}'\n"
            )
        };
        let modes = ["always", "always", "always", "always", "on_demand", "on_demand"];
        format!(
            "[[rigs]]\nname = 'r{rig}'\npath = 'r{rig}'\n\
             [[agent]]\ndir = 'r{rig}'\nname = 'lead'\nstart_command = '{command}'\n\
             [[agent]]\ndir = 'r{rig}'\nname = 'worker'\nmin_active_sessions = 5\nmax_active_sessions = 7\n{}",
            modes.into_iter().enumerate().map(named).collect::<String>()
        )
    };
    (0..RIGS).map(rig).collect()
}

fn entries<'a>(view: &'a Value, collection: &str) -> Vec<(&'a str, &'a Value)> {
    view[collection].as_object().unwrap().iter().map(|(key, value)| (key.as_str(), value)).collect()
}

fn running(view: &Value) -> Vec<&str> {
    view["running"].as_array().unwrap().iter().filter_map(Value::as_str).collect()
}

fn next_step(random: &mut Rng, view: &Value) -> Step {
    let live = random.choice(running(view));
    let mut any =
        |collection| random.choice(entries(view, collection)).map_or("gc-1", |(id, _)| id);
    let (bead, item) = (any("beads"), any("work"));
    let rig = random.usize(..RIGS);
    let name = format!("r{rig}/n{}", random.usize(..6));
    let verb = random
        .choice(["wake", "wake", "suspend", "pin", "unpin", "kill", "reset", "close"])
        .unwrap();
    let mood = random.choice(["ok", "ok", "fail", "hang"]).unwrap();
    let mut step = Step::default();
    step.action = match (random.u8(..24), live) {
        (0..=2, _) => format!("session {verb} {name}"),
        (3, _) => format!("session {verb} {bead}"),
        (4 | 5, _) => format!("sling template:r{rig}/worker job"),
        (6, _) => format!("sling {name} job"),
        (7, _) => format!("mail send {name} hello --notify"),
        (8, _) => format!("work {} {item}", random.choice(["close", "close", "requeue"]).unwrap()),
        (9 | 10, Some(live)) => {
            step.caller = Some(live.into());
            random.choice(["hook --claim", "hook --claim", "runtime drain-ack"]).unwrap().into()
        }
        (11, Some(live)) => format!("exit {live} {}", random.u8(..2)),
        (12, _) => format!("{} {mood}", random.choice(["starts", "stops"]).unwrap()),
        (13, _) => format!("listing {}", if mood == "fail" { "fail" } else { "ok" }),
        (14, _) => "by-hand off".into(),
        (15, _) => format!("advance {}s", random.u8(..)),
        (16, _) if random.bool() => {
            step.config = Some(config(random.choice(["one", "two"]).unwrap()));
            random.choice(["crash", "crash", "reboot", "reload"]).unwrap().into()
        }
        (16..=19, _) => "plan".into(),
        _ => "pass".into(),
    };
    step
}

fn run(seed: u64) {
    let mut random = Rng::with_seed(seed);
    let case = json!({"name": "simulation", "rule": "", "config": config("one")});
    let mut stage =
        Stage::new(&serde_json::from_value::<Case>(case).unwrap(), MemoryStore::default()).unwrap();
    let mut play = |step: Step| {
        stage.play(&step).unwrap_or_else(|error| panic!("seed {seed}, {}: {error}", step.action))
    };
    let plain = |action: &str| Step { action: action.into(), ..Step::default() };
    let mut view = play(plain("settle"));
    assert_eq!(running(&view).len(), 54);
    let mut was_upset = false;
    for _ in 0..STEPS {
        view = play(next_step(&mut random, &view));
        was_upset |= has_converged(&view).is_err();
    }
    assert!(was_upset, "seed {seed}: the city never left its goal");
    let healing = ["starts ok", "stops ok", "listing ok", "by-hand off", "settle"];
    for action in healing.into_iter().chain(["advance 6m", "settle"].repeat(4)) {
        view = play(plain(action));
    }
    has_converged(&view).unwrap_or_else(|fault| panic!("seed {seed}: {fault}"));
    let judged =
        stage.city.tapes.iter().map(|tape| {
            gc_model::replay(tape).unwrap_or_else(|fault| panic!("seed {seed}: {fault}"))
        });
    assert!(judged.sum::<usize>() > 0, "seed {seed}: nothing was recorded");
}

fn has_converged(view: &Value) -> Result<(), String> {
    let running = running(view);
    let unfinished =
        entries(view, "work").into_iter().filter(|(_, work)| work["status"] != "closed");
    let owners: BTreeSet<_> =
        unfinished.filter_map(|(_, work)| work["assignee"].as_str()).collect();
    let is_wrong = |(id, bead): &(&str, &Value)| {
        let (is_free, runs) = (bead["held"] == false, running.contains(id));
        let in_flux =
            bead["state"] == "creating" || bead["closing"] == true || bead["stopping"] == true;
        let is_owed = bead["wake_pending"] == true
            || (!runs && (bead["pinned"] == true || owners.contains(id)));
        in_flux || runs != (bead["state"] == "active") || (is_free && is_owed) || (runs && !is_free)
    };
    let is_down = |(_, named): &(&str, &Value)| {
        named["mode"] == "always"
            && named["state"] != "active"
            && named["blockers"] != json!(["hold"])
    };
    let is_short = |(_, config): &(&str, &Value)| {
        config["active"].as_u64()
            < config["demand"].as_u64().min(config["max_active_sessions"].as_u64())
    };
    let fault = (entries(view, "beads").into_iter().find(is_wrong))
        .or(entries(view, "named").into_iter().find(is_down))
        .or(entries(view, "configs").into_iter().find(is_short));
    fault.map_or(Ok(()), |(name, value)| Err(format!("{name} is {value}")))
}

#[test]
fn a_large_city_stays_safe_under_faults_and_converges_without_them() {
    (0..env::var(RUNS_VARIABLE).map_or(QUICK_RUNS, |runs| runs.parse().unwrap())).for_each(run);
}

//! Routed and assigned work, done by real workers.

use std::{collections::BTreeSet, path::Path, process::Stdio};

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::city::{City, SCRIBE, eventually, gate, is_alive, signal, succeed, text, until};

fn as_session(city: &City, bead: &str, args: &[&str]) -> std::process::Command {
    let mut command = city.command(args);
    command.env("GC_SESSION_ID", bead);
    command
}

#[test]
fn sixty_routed_items_under_a_cap_of_four_are_each_done_once_by_short_lived_workers() {
    let city = City::new(
        "[[agent]]\nname = 'worker'\nmax_active_sessions = 4\nstart_command = 'sh worker.sh'",
    )
    .start();
    city.write(
        "worker.sh",
        r#"item=$(gc hook --claim) || exit 0
           mkdir -p busy; touch "busy/$$"; ls busy | wc -l >> crowd
           echo "${item%% *}" >> done
           rm "busy/$$"; gc work close "${item%% *}""#,
    );
    let slung: BTreeSet<_> = (0..60)
        .map(|number| {
            city.gc(&format!("sling template:worker job{number}"))["id"]
                .as_str()
                .unwrap()
                .to_owned()
        })
        .collect();
    until("all work is closed", || city.gc("work list") == json!([]));
    let done = city.read("done");
    assert_eq!((done.lines().count(), done.lines().map(String::from).collect()), (60, slung));
    assert!(city.read("crowd").lines().all(|count| count.trim().parse::<u32>().unwrap() <= 4));
    until("the workers are gone", || city.config_status("worker")["active"] == 0);
    assert_eq!(city.gc("doctor"), json!({"findings": []}));
}

#[test]
fn the_demo_scales_workers_up_and_back_to_zero() {
    let city = City::empty("subprocess");
    city.copy_in(&Path::new(env!("CARGO_MANIFEST_DIR")).join("../examples/demo/agents"));
    let demo = std::fs::read_to_string(
        Path::new(env!("CARGO_MANIFEST_DIR")).join("../examples/demo/city.toml"),
    )
    .unwrap();
    city.write("city.toml", &demo.replace("agents/", ""));
    city.gc("start");
    until("three workers run", || city.config_status("worker")["active"] == 3);
    until("they have drained", || {
        city.config_status("worker")["active"] == 0 && city.gc("work list") == json!([])
    });
    until("the reviewer has read their mail", || {
        let count = city.gc("mail count reviewer");
        count["total"].as_u64() >= Some(5) && count["unread"] == 0
    });
}

#[test]
fn close_lists_the_work_that_stands_in_its_way() {
    let city = City::new(SCRIBE).start();
    let item = city.gc("sling scribe minutes");
    assert_eq!((&item["assignee"], &item["routed_to"]), (&json!("gc-1"), &json!(null)));
    until("the owner is told", || city.read("heard-gc-1").contains("gc hook --claim"));
    let refusal = city.refused("session close scribe", "session_owns_work");
    assert!(
        refusal.contains("gc-2 (minutes)") && refusal.contains("gc work requeue gc-2"),
        "{refusal}"
    );
    city.gc("work requeue gc-2");
    assert_eq!(city.gc("session close scribe")["state"], "closed");
}

#[test]
fn a_custom_work_query_replaces_the_default_and_is_bounded() {
    let city = City::new(&format!("{SCRIBE}work_query = '. ./query'"));
    city.gc("session suspend scribe");
    let id = city.gc("work create loose")["id"].clone();
    let hook = |args: &[&str]| as_session(&city, "gc-1", args).output().unwrap();
    city.write("query", "echo '[]'");
    assert_eq!(hook(&["hook"]).status.code(), Some(1));
    city.write("query", "yes");
    assert!(text(&hook(&["hook"]).stderr).contains("printed more than 1 MiB"));
    city.write("query", "echo '[{\"id\": \"gc-2\"}]'");
    let claimed = succeed(&mut as_session(&city, "gc-1", &["hook", "--claim"]));
    assert_eq!((&claimed[0]["id"], &claimed[0]["assignee"]), (&id, &json!("gc-1")));
}

#[test]
fn a_stray_cannot_act() {
    let city = City::new(&format!(
        "{SCRIBE}start_command = 'echo $GC_INSTANCE_TOKEN >> tokens; exec cat'"
    ))
    .start();
    city.gc("session pin scribe");
    let first =
        eventually("the first token", || city.read("tokens").lines().next().map(String::from));
    city.gc("session kill scribe");
    until("the second start", || city.read("tokens").lines().count() == 2);
    let output =
        city.command(&["runtime", "drain-ack"]).env("GC_INSTANCE_TOKEN", first).output().unwrap();
    assert!(text(&output.stderr).starts_with("error[stale_runtime]"));
    assert_eq!(city.once("scribe", "active")["epoch"], 2);
}

#[test]
fn a_start_that_spans_several_passes_is_one_worker() {
    let city = City::new(&format!(
        "session.setup_timeout = '5m'\n{SCRIBE}[[agent]]\nname = 'worker'\npre_start = ['{}']",
        gate("go")
    ))
    .start();
    city.gc("sling template:worker job");
    city.wait_at_gate("go");
    (0..3).for_each(|_| city.pass("scribe"));
    city.write("go", "");
    assert_eq!(city.once("worker-1", "active")["epoch"], 1);
    assert_eq!(city.gc("session list --template worker").as_array().unwrap().len(), 1);
}

#[test]
fn an_owner_runs_again_after_stop_and_start() {
    let city = City::new(SCRIBE).start();
    city.gc("sling scribe minutes");
    city.once("scribe", "active");
    city.gc("stop");
    city.gc("start");
    let bead = city.once("scribe", "active");
    assert_eq!((&bead["id"], &bead["epoch"]), (&json!("gc-1"), &json!(2)));
}

#[test]
fn a_failing_pre_start_is_tried_a_handful_of_times_across_a_controller_restart() {
    let city = City::new("daemon.max_restarts = 3\n[[agent]]\nname = 'worker'\npre_start = ['echo no disk >&2; false']").start();
    city.gc("sling template:worker job");
    until("two waves have failed", || city.config_status("worker")["failures"].as_u64() >= Some(2));
    city.kill_controller();
    city.gc("start");
    until("the config is quarantined", || city.config_status("worker")["pause"] == "quarantine");
    // One more if the kill fell between a commit and its start.
    assert!((3..=4).contains(&city.sessions().len()));
    assert!(text(&city.run("status").stdout).contains("no disk"));
}

#[test]
fn of_two_workers_that_claim_one_item_one_gets_it() {
    let city =
        City::new("[[agent]]\nname = 'worker'\nmin_active_sessions = 2\nmax_active_sessions = 2");
    city.gc("reconcile");
    for round in 0..10 {
        let item = city.gc(&format!("sling template:worker job{round}"));
        let claim = |bead| {
            as_session(&city, bead, &["hook", "--claim", "--json"])
                .stdout(Stdio::piped())
                .spawn()
                .unwrap()
        };
        let outputs = ["gc-1", "gc-2"].map(claim).map(|claim| claim.wait_with_output().unwrap());
        let mut answers = outputs.map(|output| {
            (
                output.status.code(),
                serde_json::from_slice::<Vec<Value>>(&output.stdout).unwrap().len(),
            )
        });
        answers.sort_unstable();
        assert_eq!(answers, [(Some(0), 1), (Some(1), 0)]);
        city.gc(&format!("work close {}", item["id"].as_str().unwrap()));
    }
}

#[test]
fn a_worker_that_dies_with_work_resumes_or_doctor_names_the_work() {
    let city = City::new("daemon.max_restarts = 2\n[[agent]]\nname = 'worker'").start();
    city.gc("sling template:worker job");
    city.once("gc-2", "active");
    succeed(&mut as_session(&city, "gc-2", &["hook", "--claim"]));
    signal(city.start_number(1), Signal::KILL);
    let second = city.start_number(2);
    assert!(is_alive(second));
    assert_eq!((city.sessions().len(), &city.once("gc-2", "active")["epoch"]), (1, &json!(2)));
    signal(second, Signal::KILL);
    city.once("gc-2", "archived");
    let doctor = city.run("doctor --json");
    let finding = &serde_json::from_slice::<Value>(&doctor.stdout).unwrap()["findings"][0];
    assert_eq!(
        (doctor.status.code(), &finding["kind"], &finding["object"]),
        (Some(1), &json!("blocked-owner"), &json!("gc-1"))
    );
}

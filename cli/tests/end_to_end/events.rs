//! `gc events`.

use std::{
    io::{BufRead, BufReader},
    process::Stdio,
};

use gc_adapters::controller::RECORD_VARIABLE;
use serde_json::{Value, json};

use crate::city::{City, SCRIBE, succeed, text, until};

#[track_caller]
fn events(city: &City, options: &str) -> Vec<Value> {
    let output = city.run(format!("events --json {options}").trim_end());
    assert!(output.status.success(), "{}", text(&output.stderr));
    text(&output.stdout).lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[track_caller]
fn subjects(city: &City, options: &str) -> Vec<String> {
    let mut subjects = Vec::from_iter(
        events(city, options).iter().map(|event| event["subject"].as_str().unwrap().to_owned()),
    );
    subjects.dedup();
    subjects
}

#[test]
fn events_are_filtered_by_session_and_by_config() {
    let city = City::new(&format!("{SCRIBE}\n[[agent]]\nname = 'other'"));
    assert!(events(&city, "").is_empty() && !city.root.join(".gc").exists());
    for line in ["session suspend scribe", "session close scribe --no-wait", "reconcile"] {
        city.gc(line);
    }
    for line in ["session suspend scribe", "sling scribe minutes", "sling template:other job"] {
        city.gc(line);
    }
    assert_eq!(subjects(&city, "--session scribe"), ["gc-1", "gc-2", "gc-3"]);
    assert_eq!(subjects(&city, "--session gc-1"), ["gc-1"]);
    assert_eq!(subjects(&city, "--session gc-2"), ["gc-2", "gc-3"]);
    assert_eq!(subjects(&city, "--template helper"), ["gc-1", "gc-2"]);
    assert_eq!(subjects(&city, "--config other"), ["gc-4"]);
    assert_eq!(subjects(&city, "--session scribe --template other"), [""; 0]);
    assert!(city.refused("events --session scrbe", "session_not_found").contains("mean scribe?"));
    assert!(text(&city.run("events -n 1").stdout).ends_with("  gc-4: routed to other\n"));
}

#[test]
fn events_are_filtered_by_time() {
    let city = City::new(SCRIBE);
    city.gc("work create first");
    let at = |event: &Value| event["at"].as_str().unwrap().to_owned();
    let earlier = events(&city, "");
    until("the clock has moved", || {
        gc_adapters::clock::rfc3339(gc_adapters::clock::now()) > at(earlier.last().unwrap())
    });
    city.gc("work create second");
    let all = events(&city, "");
    let later = &all[earlier.len()..];
    assert_eq!(events(&city, &format!("--since {}", at(&later[0]))), later);
    assert_eq!(events(&city, &format!("--until {}", at(&later[0]))), earlier);
    assert_eq!(events(&city, "--since 2d --until 2999-01-01T09:30"), all);
    assert!(
        events(&city, "--until 2d").is_empty() && events(&city, "--since 2999-01-01").is_empty()
    );
    assert_eq!(city.run("events --since yesterday").status.code(), Some(2));
}

#[test]
fn the_last_events_are_found_however_far_back_they_lie() {
    let city = City::new(SCRIBE);
    city.gc("session suspend scribe");
    let item = |n| json!({"id": format!("w-{n}"), "status": "open", "assignee": "scribe"});
    city.write("work.json", &Value::from_iter((0..600).map(item)).to_string());
    city.gc("import work.json");
    // Each owner is rewritten, which a tape would record with the whole store.
    succeed(city.command(&["reconcile"]).env_remove(RECORD_VARIABLE));
    city.gc("sling template:helper job");
    for filter in ["", "--template helper"] {
        let all = events(&city, filter);
        assert!(all.len() > if filter.is_empty() { 600 } else { 2 });
        for count in [0, 1, 2, 255, 256, 257, 513, 9999] {
            let last = events(&city, &format!("--last {count} {filter}"));
            assert_eq!(last, all[all.len().saturating_sub(count)..], "{count} {filter}");
        }
    }
}

#[test]
fn following_begins_before_the_store_and_ends_with_its_reader() {
    let city = City::new(SCRIBE);
    let mut command = city.command(&["events", "--follow", "--template", "helper"]);
    let mut follower = command.stdout(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(follower.stdout.take().unwrap()).lines();
    for id in ["gc-1", "gc-2"] {
        city.gc("sling template:helper job");
        assert!(lines.next().unwrap().unwrap().ends_with(&format!("{id}: routed to helper")));
    }
    drop(lines);
    until("it has ended", || {
        city.gc("sling template:helper job");
        follower.try_wait().unwrap().is_some()
    });
    assert!(follower.wait().unwrap().success());
}

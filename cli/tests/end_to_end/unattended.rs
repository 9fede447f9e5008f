//! What a city that is left alone tells its operator, and what the operator can do about it.

use std::fs;

use serde_json::{Value, json};

use crate::{
    api::AUTO_PORT,
    city::{City, MAYOR, eventually, gate, succeed, text, until},
};

/// Its workers die of each item while the file `poison` exists.
const POOL: &str = r#"
[[agent]]
name = 'worker'
max_active_sessions = 1
max_attempts = 2
start_command = '''
while item=$(gc hook --claim); do
  case $item in *poison*) [ -e "$GC_CITY/poison" ] && exit 1;; esac
  gc work close "${item%% *}" --reason 'all is well'
done
'''
"#;
const HOSTILE: &str = "poison $(touch pwned) <b>`touch pwned`";

fn poisoned(head: &str) -> City {
    let city = City::new(&format!("{head}\n{POOL}"));
    city.write("poison", "");
    succeed(&mut city.command(&["sling", "template:worker", HOSTILE]));
    city
}

fn attention(city: &City) -> Vec<Value> {
    serde_json::from_slice(&city.run("attention --json").stdout).unwrap()
}

#[track_caller]
fn entry(city: &City, kind: &str) -> Value {
    eventually(kind, || attention(city).into_iter().find(|entry| entry["kind"] == kind))
}

fn told(city: &City) -> Vec<Value> {
    let lines = city.read("told");
    let notices = lines.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
    notices.filter(|notice| notice["kind"] == "set_aside").collect()
}

#[test]
fn a_poisonous_item_is_set_aside_told_of_once_and_done_after_a_retry() {
    let city = poisoned("notify.command = 'cat >> told'");
    let sound = city.gc("sling template:worker sound")["id"].as_str().unwrap().to_owned();
    let city = city.start();
    assert_eq!(entry(&city, "set_aside")["remedy"], "gc work retry gc-1");
    let notice = eventually("the operator is told", || told(&city).pop());
    assert!(notice["city"] == "test" && notice["message"].as_str().unwrap().contains(HOSTILE));
    assert!(text(&city.run("status").stdout).contains("gc work retry gc-1"));
    assert!(text(&city.run("events").stdout).contains("is set aside"));
    until("the queue moves", || city.gc(&format!("work show {sound}"))["status"] == "closed");
    let item = city.gc("work show gc-1");
    assert!(item["attempts"][1]["outcome"] == "died" && item["usage"].is_null(), "{item}");

    // A controller that ends before it has stored that it has told may be followed by one that tells again.
    until("the telling is stored", || {
        let query = "SELECT value FROM records WHERE key = 'notices:'";
        let record: String = city.database().query_row(query, [], |row| row.get(0)).unwrap();
        record.contains(r#""pending":[]"#)
    });
    // A second item shows that the next controller has told all that it will.
    city.leave_unattended();
    city.gc("start");
    city.gc("sling template:worker poison");
    until("the next is told", || told(&city).iter().any(|notice| notice["subject"] != "gc-1"));
    assert_eq!(told(&city).len(), 2);

    fs::remove_file(city.root.join("poison")).unwrap();
    city.gc("work retry gc-1");
    until("it is done", || city.gc("work show gc-1")["close_reason"] == "all is well");
    assert!(!city.root.join("pwned").exists());
}

#[test]
fn a_notice_that_hangs_or_fails_delays_nothing_and_is_given_in_the_end() {
    let command = format!("{}; test -e mended && cat >> told", gate("answer"));
    let city = poisoned(&format!("notify.command = '''{command}'''")).start();
    city.wait_at_gate("answer");
    city.gc("sling template:worker sound");
    until("the work goes on", || city.gc("work list").as_array().unwrap().len() == 1);
    city.write("answer", "");
    entry(&city, "notify_failed");
    city.write("mended", "");
    until("it is told", || told(&city).len() == 1);
    until("the failure is gone", || {
        attention(&city).iter().all(|it| it["kind"] != "notify_failed")
    });
}

#[test]
#[cfg(target_os = "linux")]
fn the_desktop_gets_an_entry_as_plain_text() {
    use std::os::unix::fs::PermissionsExt;

    let mut city = poisoned("notify.desktop = true");
    city.write("bin/notify-send", "#!/bin/sh\nprintf '%s\\n' \"$@\" >> shown\n");
    let program = city.root.join("bin/notify-send");
    fs::set_permissions(&program, fs::Permissions::from_mode(0o755)).unwrap();
    city.env
        .push(("PATH", format!("{}/bin:{}", city.root.display(), std::env::var("PATH").unwrap())));
    let city = city.start();
    until("it is shown", || city.read("shown").contains("$(touch pwned) &lt;b&gt;"));
    assert!(city.read("shown").contains("gc test: set_aside") && !city.root.join("pwned").exists());
}

#[test]
fn a_controller_that_has_died_needs_a_person_and_a_stopped_city_does_not() {
    let city = City::new(MAYOR).start_with_mayor();
    city.kill_controller();
    assert_eq!(entry(&city, "stalled_controller")["remedy"], "gc start");
    city.gc("start");
    assert_eq!(attention(&city), [json!(null); 0]);
    city.gc("stop --drain");
    let status = text(&city.run("status").stdout);
    assert!(
        status.contains("stopped") && !status.contains('!') && !status.contains("DEGRADED"),
        "{status}"
    );
}

#[test]
fn attempts_budgets_and_what_was_told_go_through_an_export() {
    let city = poisoned("notify.command = 'cat >> told'").start();
    until("it is told", || told(&city).len() == 1);
    city.gc("work update gc-1 --max-usd 2.50");
    city.gc("stop");

    let other = City::new(POOL);
    other.write("export", &text(&city.run("export").stdout));
    other.gc("import export");
    let (before, after) = (city.gc("work show gc-1"), other.gc("work show gc-1"));
    for key in ["attempts", "set_aside", "budget"] {
        assert!(!before[key].is_null() && before[key] == after[key], "{key}: {after}");
    }
    assert_eq!(other.gc("work retry gc-1")["routed_to"], "worker");
}

#[test]
fn the_api_shows_the_same_list_and_takes_the_same_remedies() {
    let city = poisoned(AUTO_PORT).start();
    let (api, listed) = (city.api(), entry(&city, "set_aside"));
    assert!(api.expect(200, "GET /v0/attention", "").as_array().unwrap().contains(&listed));
    assert_eq!(api.expect(200, "GET /v0/costs?by=item", ""), city.gc("costs --by item"));
    assert_eq!(api.refusal("GET /v0/costs?since=soon", &[], ""), "400 invalid_input");
    assert!(api.expect(200, "GET /v0/session/gc-2/logs", "").is_array());
    assert_eq!(api.expect(200, "POST /v0/agent/worker/retry", "")["name"], "worker");

    api.expect(200, "POST /v0/work/gc-1/budget", r#"{"max_tokens": 5}"#);
    assert_eq!(api.expect(200, "GET /v0/work/gc-1", "")["budget"]["max_tokens"], 5);
    assert_eq!(
        api.refusal("POST /v0/work/gc-1/budget", &[], r#"{"max_usd": -1}"#),
        "400 invalid_input"
    );
    city.gc("agent suspend worker");
    assert_eq!(api.expect(200, "POST /v0/work/gc-1/retry", "")["routed_to"], "worker");
    api.expect(200, "POST /v0/work/gc-1/close?reason=given%20up", "");
    assert_eq!(city.gc("work show gc-1")["close_reason"], "given up");
}

#[test]
fn the_log_of_a_plain_program_is_what_it_has_printed() {
    let city = City::new(
        &MAYOR.replace("'helper'\n\n", "'helper'\nstart_command = 'echo hello; exec cat'\n"),
    );
    let city = city.start();
    until("it has printed", || text(&city.run("session logs mayor").stdout).contains("hello"));
    city.refused("session logs nobody", "session_not_found");
}

#[test]
fn work_that_cannot_move_is_listed_until_the_config_lets_it() {
    let config = |cap: u32| format!("{MAYOR}[[agent]]\nname = 'idle'\nmax_active_sessions = {cap}");
    let city = City::new(&config(0)).start();
    city.gc("sling template:idle job");
    assert!(entry(&city, "unworkable")["remedy"].as_str().unwrap().contains("max_active_sessions"));
    assert!(text(&city.run("session why template:idle").stdout).contains("gets no worker"));
    city.configure(&config(1));
    until("it is off the list", || attention(&city).is_empty());
}

#[test]
fn max_session_age_spares_a_run_that_began_before_the_upgrade() {
    let city = City::new(MAYOR).start_with_mayor();
    city.leave_unattended();
    // The released `gc` kept no record of when it took charge.
    let forgotten = city.database().execute("DELETE FROM records WHERE key LIKE '%overseer%'", []);
    assert_eq!(forgotten, Ok(1));
    city.configure(&MAYOR.replace("'helper'\n\n", "'helper'\nmax_session_age = '1s'\n"));
    city.gc("start");
    city.gc("session new helper --alias young");
    until("the younger is restarted", || city.gc("session show young")["epoch"] != 1);
    assert_eq!(city.gc("session show mayor")["epoch"], 1);
}

#[test]
fn a_budget_or_a_price_that_would_mean_something_else_is_refused() {
    for (tables, words) in [
        ("[[budget]]\nmax_usd = 1\nperoid = 'total'", "change it to `period`"),
        ("[[budget]]\nmax_usd = 1\nagent = ''", "there is no agent ``"),
        ("[[budget]]\nmax_usd = 1\nagent = 'wroker'", "did you mean `worker`?"),
        ("[[budget]]\nmax_usd = '$5'", "without quotes"),
        ("[[budget]]\nmax_usd = -1", "cannot be -1"),
        ("[[budget]]\nperiod = 'day'", "has no limit"),
        ("[prices.gpt-5.2]\ninput = 1", "[prices.\"gpt-5.2\"]"),
    ] {
        let city = City::new(POOL);
        city.configure(&format!("{POOL}{tables}"));
        let refusal = city.refused("config check", "invalid_config");
        assert!(refusal.contains(words), "{refusal}");
    }
}

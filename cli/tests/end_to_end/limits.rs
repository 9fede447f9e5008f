//! What happens at the stated limits.

use gc_adapters::{city::CityDir, journal::Follower};
use gc_core::{error::Code, limits::MAX_QUEUED_NUDGES};
use serde_json::json;

use crate::city::{City, MAYOR, SCRIBE, text, until};

#[test]
fn a_full_controller_log_becomes_the_old_one() {
    let city = City::new(MAYOR);
    city.write(".gc/controller.log", &"x".repeat((8 << 20) - 1));
    let city = city.start_with_mayor();
    city.gc("session close mayor");
    city.logs("closed");
    assert!(city.read(".gc/controller.log.old").starts_with('x'));
    assert!(!city.read(".gc/controller.log").contains("xx"));
}

#[test]
fn the_journal_keeps_a_million_events_and_tells_a_follower_what_it_missed() {
    let city = City::new(MAYOR);
    city.gc("work create first");
    let pretend = "WITH RECURSIVE n(i) AS (SELECT max(sequence) + 1 FROM journal UNION ALL SELECT i + 1 FROM n WHERE i < 1010)
        INSERT INTO journal (sequence, at, event) SELECT i, at, event FROM (SELECT i FROM n UNION SELECT 1000999), journal WHERE sequence = 1";
    city.database().execute(pretend, []).unwrap();
    let store = CityDir::at(&city.root).unwrap().store().unwrap();
    let mut slow = Follower::after(&store, 1).unwrap();
    city.gc("work create second");

    assert!(slow.read(&store).unwrap_err().0.contains("events 2 to 1000 are no longer kept"));
    assert_eq!(Follower::after(&store, 999).unwrap_err().code, Code::InvalidInput);
    let fresh = [0, 1000].map(|after| Follower::after(&store, after).unwrap());
    for mut follower in fresh.into_iter().chain([slow]) {
        assert_eq!(follower.read(&store).unwrap()[0].sequence, 1001);
    }
}

/// Linux takes no single argument above 128 KiB, and macOS no command line of 1 MiB.
#[test]
#[cfg(target_os = "linux")]
fn a_message_may_be_one_mebibyte_and_no_more() {
    let city = City::new(MAYOR);
    let longest = vec!["x".repeat((1 << 16) - 1); 16].join(" ") + "x";
    let sent = city.gc(&format!("mail send human {longest}"));
    assert!(sent["body"] == longest && longest.len() == 1 << 20);
    for command in ["mail send human", "session nudge mayor"] {
        assert!(
            city.refused(&format!("{command} {longest}x"), "invalid_input").contains("longer than")
        );
    }
}

#[test]
fn one_wide_cell_does_not_widen_every_row() {
    let city = City::new(MAYOR);
    let ids = Vec::from_iter((0..2000).map(|number| format!("old-{number}")));
    let items = ids.iter().map(|id| json!({"id": id}));
    let wide = json!({"id": "all", "title": "x".repeat(50_000), "needs": ids});
    city.write("beads.json", &json!(Vec::from_iter(items.chain([wide]))).to_string());
    city.gc("import beads.json");
    let listed = text(&city.run("work list").stdout);
    assert!(listed.lines().count() == 2002 && listed.len() < 400_000, "{}", listed.len());
}

#[test]
fn nudges_that_wait_have_a_limit_and_mail_has_none() {
    let city = City::serving(SCRIBE);
    let (api, nudge) = (city.api(), "POST /v0/session/scribe/messages");
    city.gc("session suspend scribe");
    (0..MAX_QUEUED_NUDGES).for_each(|_| drop(api.expect(202, nudge, r#"{"message": "hi"}"#)));
    assert!(city.refused("session nudge scribe more", "session_blocked").contains("256 nudges"));
    city.gc("mail send scribe hello --notify");
    city.gc("session new helper --alias other");
    city.gc("session nudge other hello");
}

#[test]
fn a_page_in_the_middle_of_a_list_is_current() {
    let city = City::serving(SCRIBE);
    (0..7).for_each(|_| drop(city.gc("work create task")));
    let (api, mut seen) = (city.api(), Vec::new());
    let mut page = api.expect(200, "GET /v0/work?limit=2", "");
    city.gc("work close gc-4");
    city.gc("work create late");
    loop {
        seen.extend(page["items"].as_array().unwrap().iter().map(|item| item["id"].clone()));
        let Some(cursor) = page["next_cursor"].as_str() else { break };
        page = api.expect(200, &format!("GET /v0/work?limit=2&cursor={cursor}"), "");
    }
    assert_eq!(seen, ["gc-1", "gc-2", "gc-3", "gc-5", "gc-6", "gc-7", "gc-8"]);
}

#[test]
#[cfg(target_os = "linux")]
fn an_import_of_tiny_objects_fits_in_little_memory() {
    let city = City::new(MAYOR);
    let padding = vec![r#"{"a":1}"#; 1 << 20].join(",");
    city.write("beads.json", &format!(r#"{{"id": "old-1", "unknown": [{padding}]}}"#));
    let script = r#"ulimit -v 400000 && exec "$0" import beads.json --json"#;
    let output = city.program("sh", &["-c", script, env!("CARGO_BIN_EXE_gc")]).output().unwrap();
    assert!(text(&output.stdout).contains(r#""work": 1"#), "{}", text(&output.stderr));
}

#[test]
fn more_sessions_than_descriptors_are_stopped_without_a_failure() {
    let agent = "[[agent]]\nname = 'helper'\nmin_active_sessions = 150\n";
    let city =
        City::new(&format!("{agent}start_command = 'trap \"sleep 0.3; exit\" TERM; read -r _'"));
    let script = r#"ulimit -n 128 && exec "$0" start"#;
    assert!(
        city.program("sh", &["-c", script, env!("CARGO_BIN_EXE_gc")])
            .output()
            .unwrap()
            .status
            .success()
    );
    until("they run", || city.gc("session list --state active").as_array().unwrap().len() == 150);
    city.gc("stop");
    assert!(!city.read(".gc/controller.log").contains("cannot stop"));
}

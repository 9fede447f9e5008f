//! Import and export.

use serde_json::{Value, json};

use crate::city::{City, MAYOR, text};

fn session(id: &str, status: &str, metadata: Value) -> Value {
    json!({"id": id, "title": id, "status": status, "issue_type": "session", "created_at": "2026-04-01T10:00:00.123456789+02:00", "metadata": metadata})
}

fn used_store() -> String {
    let mayor = |generation| json!({"template": "helper", "session_origin": "named", "configured_named_identity": "mayor", "alias": "mayor", "session_name": "mayor", "generation": generation, "state": "awake"});
    let held = json!({"template": "helper", "alias": "pad", "manual_session": "true", "state": "asleep", "held_until": "2199-01-01T00:00:00Z"});
    let beads = json!([
        session("gc-1", "closed", mayor("3")),
        session("gc-2", "open", mayor("4")),
        session("gc-3", "open", held),
        {"id": "gc-4", "title": "Lunch?", "description": "At noon.", "status": "open", "issue_type": "message", "assignee": "pad", "from": "mayor"},
        {"id": "gc-5", "title": "first", "status": "open", "issue_type": "task", "assignee": "mayor"},
        {"id": "gc-6", "title": "second", "status": "open", "issue_type": "task", "metadata": {"gc.routed_to": "helper"}},
        {"id": "gc-7", "title": "batch", "status": "open", "issue_type": "convoy", "labels": null},
    ]);
    serde_json::to_string_pretty(&json!({"seq": 7, "beads": beads, "deps": [{"issue_id": "gc-6", "depends_on_id": "gc-5", "type": "blocks"}]})).unwrap()
}

#[test]
fn a_used_store_imports_once_and_runs() {
    let city = City::new(MAYOR);
    city.write("beads.json", &format!("\u{feff}{}", used_store().replace('\n', "\r\n")));
    let counts = json!({"session": 3, "mail": 1, "work": 2});
    assert_eq!(
        city.gc("import beads.json"),
        json!({"imported": counts, "already_present": {}, "skipped": {"convoy": 1}})
    );
    city.gc("reconcile");
    assert_eq!(
        (&city.once("mayor", "active")["id"], &city.once("pad", "suspended")["held"]),
        (&json!("gc-2"), &json!(true))
    );
    assert_eq!(city.gc("mail inbox pad")[0]["body"], "At noon.");
    assert_eq!(
        (&city.gc("work show gc-5")["assignee"], &city.gc("work show gc-6")["ready"]),
        (&json!("gc-2"), &json!(false))
    );
    let before = city.run("export").stdout;
    assert_eq!(city.gc("import beads.json")["already_present"], counts);
    assert_eq!(text(&city.run("export").stdout), text(&before));
}

#[test]
fn an_export_imported_into_an_empty_city_is_the_same_city() {
    let (old, new) = (City::new(MAYOR), City::new(MAYOR));
    old.write("beads.json", &used_store());
    for command in
        ["import beads.json", "reconcile", "session nudge pad hello", "agent suspend helper"]
    {
        old.gc(command);
    }
    let export = text(&old.run("export").stdout);
    new.write("export.jsonl", &export);
    new.gc("import export.jsonl");
    assert_eq!(text(&new.run("export").stdout), export);
    assert_eq!((new.gc("status"), new.sessions()), (old.gc("status"), old.sessions()));
}

#[test]
fn an_import_is_all_or_nothing() {
    let city = City::new(MAYOR);
    city.write("bad.jsonl", "{\"id\": \"a-1\", \"title\": \"fine\"}\n{\"id\": \"a-2\", \"created_at\": \"yesterday\"}\n");
    assert!(city.refused("import bad.jsonl", "invalid_input").contains("line 2"));
    city.gc("work create mine");
    city.write("beads.json", &used_store());
    assert!(city.refused("import beads.json", "import_conflict").contains("gc-1"));
    assert_eq!((city.sessions().len(), city.gc("work list").as_array().unwrap().len()), (0, 1));
}

#[test]
fn an_array_of_beads_imports_but_a_retyped_status_does_not() {
    let city = City::new(MAYOR);
    let list =
        |status| json!([{"id": "a-1", "status": "deferred"}, {"id": "a-2", "status": status}]);
    for retyped in ["Closed", "closed ", "closed."] {
        city.write("list.json", &list(retyped).to_string());
        assert!(city.refused("import list.json", "invalid_input").contains("\"a-2\": the status"));
    }
    city.write("list.json", &list("closed").to_string());
    city.gc("import list.json");
    let status = |id| city.gc(&format!("work show {id}"))["status"].take();
    assert_eq!(["a-1", "a-2"].map(status), ["open", "closed"]);
}

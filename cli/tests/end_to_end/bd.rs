//! `gc bd`, and the tracker under `gc work`.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::city::{City, SCRIBE, text, until};

fn ids(list: &Value) -> Vec<&str> {
    list.as_array().unwrap().iter().map(|item| item["id"].as_str().unwrap()).collect()
}

fn keys(object: &Value) -> String {
    Vec::from_iter(object.as_object().unwrap().keys().map(String::as_str)).join(" ")
}

#[test]
fn the_objects_have_the_shapes_of_bd() {
    let city = City::new(SCRIBE);
    let plain = city.gc("bd create plain");
    assert_eq!(
        keys(&plain),
        "created_at created_by id issue_type priority status title updated_at"
    );
    assert_eq!((&plain["priority"], &plain["issue_type"]), (&json!(2), &json!("task")));
    let full = r#"bd create --title 'a "b"' -t bug -p P1 -l x,y --metadata '{"n": [1]}' -d words"#;
    assert_eq!(city.gc(full)["labels"], json!(["x", "y"]));
    let set =
        "--set-metadata five=5 --set-metadata yes=true --set-metadata a.b=007 --set-metadata e=1e5";
    let updated = city.gc(&format!("bd update gc-2 {set} --notes one --append-notes two"));
    assert_eq!(
        updated[0]["metadata"],
        json!({"n": [1], "five": 5, "yes": true, "a.b": "007", "e": "1e5"})
    );
    assert_eq!(updated[0]["notes"], "one\ntwo");

    let edge = json!({"issue_id": "gc-2", "depends_on_id": "gc-1", "type": "blocks"});
    assert_eq!(city.gc("bd dep add gc-2 gc-1")["status"], "added");
    let listed = city.gc("bd list");
    assert_eq!(ids(&listed), ["gc-2", "gc-1"]);
    assert_eq!((&listed[0]["dependencies"][0], &listed[1]["dependent_count"]), (&edge, &json!(1)));
    assert_eq!(city.gc("bd show gc-1")[0]["dependents"][0]["dependency_type"], "blocks");
    assert_eq!(ids(&city.gc("bd dep list gc-1 --direction up")), ["gc-2"]);
    assert_eq!(city.gc("bd blocked")[0]["blocked_by"], json!(["gc-1"]));
    assert_eq!(ids(&city.gc("bd ready")), ["gc-1"]);
    assert_eq!(city.gc("bd list --label nothing"), json!([]));
    assert_eq!(ids(&city.gc("bd list --metadata-field five=5 --exclude-type task")), ["gc-2"]);

    assert_eq!(city.gc("bd close gc-1 --reason done")[0]["close_reason"], "done");
    assert_eq!(city.gc("bd close gc-1")[0]["status"], "closed");
    assert_eq!(ids(&city.gc("bd list --all --closed-after 1h")), ["gc-1"]);
    assert_eq!(city.gc("bd comment gc-2 so it is")["text"], "so it is");
    assert_eq!(city.gc("work show gc-2")["comments"][0]["author"], "human");
    assert_eq!(text(&city.run("bd create child --parent gc-2 --silent").stdout), "gc-2.1\n");
    assert_eq!(ids(&city.gc("work list --parent gc-2 --ready")), ["gc-2.1"]);
}

#[test]
fn a_failure_is_status_1_and_says_what_to_use() {
    let city = City::new(SCRIBE);
    city.gc("bd create first");
    for (line, words) in [
        ("bd show gc-9", "there is no work item `gc-9`"),
        ("bd show gc-1 gc-9", "there is no work item `gc-9`"),
        ("bd update gc-1 --status done", "write one of open, in_progress"),
        ("bd update gc-1 --assignee helper", "is an agent config"),
        ("bd update gc-1 --claim", "acts for the calling session"),
        ("bd create x --set-metadata a=b", "use `--metadata"),
        ("bd create x --id gc-1", "cannot be the ID"),
        ("bd list --search x", "use `--title-contains`"),
        ("bd list --lable x", "did you mean `--label`"),
        ("bd dolt push", "there is no Dolt here"),
        ("bd delete gc-1", "add `--force`"),
    ] {
        let output = city.run(line);
        assert_eq!(output.status.code(), Some(1), "{line}");
        assert!(text(&output.stderr).contains(words), "{line}: {}", text(&output.stderr));
    }
    let error: Value = serde_json::from_slice(&city.run("bd show gc-9 --json").stdout).unwrap();
    assert!(error["error"].is_string());
    assert_eq!(ids(&city.gc("bd list --all")), ["gc-1"]);
}

#[test]
fn a_deferred_item_wakes_its_owner_when_its_time_comes() {
    let city = City::new(SCRIBE).start();
    let item = city.gc("work create later --defer +8s --assignee scribe");
    assert_eq!(item["ready"], false);
    city.once("scribe", "active");
    let history = text(&city.run("events").stdout);
    let (waiting, _) = history.split_once("its time has come").unwrap();
    assert!(!waiting.contains("starting"), "{history}");
}

const EXPORT: &str = r#"
{"id":"x-1","title":"deferred","status":"deferred","metadata":{"gc.routed_to":"helper"}}
{"id":"x-2","title":"blocked","status":"blocked","metadata":{"gc.routed_to":"helper"}}
{"id":"x-3","title":"pinned","status":"open","pinned":true,"metadata":{"gc.routed_to":"helper"}}
{"id":"x-4","title":"held","status":"open","labels":["hold:mayor"],"metadata":{"gc.routed_to":"helper"}}
{"id":"x-5","title":"template","status":"open","is_template":true,"metadata":{"gc.routed_to":"helper"}}
{"id":"x-6","title":"later","status":"open","defer_until":"2999-01-01T00:00:00Z","metadata":{"gc.routed_to":"helper"}}
{"id":"x-7","title":"child","status":"open","dependencies":[{"depends_on_id":"x-2","type":"parent-child"}],"metadata":{"gc.routed_to":"helper"}}
{"id":"x-8","title":"own","status":"in_review","metadata":"{\"gc.routed_to\":\"helper\"}"}
{"id":"x-9","title":"whole","status":"open","priority":0,"design":"so","acceptance_criteria":"thus","metadata":[1],"comments":[{"author":"a","text":"b"}]}
{"id":"x-9","title":"whole","status":"open","priority":0,"design":"so","acceptance_criteria":"thus","metadata":[1],"comments":[{"author":"a","text":"b"}]}
{"id":"x-10","title":"hello","status":"open","issue_type":"message","sender":"scribe"}
"#;

fn assert_all_is_kept(city: &City) {
    assert_eq!(city.config_status("helper")["demand"], 0);
    let whole = &city.gc("bd show x-9")[0];
    assert_eq!([&whole["design"], &whole["acceptance_criteria"]], ["so", "thus"]);
    assert_eq!((&whole["priority"], &whole["metadata"]["value"]), (&json!(0), &json!([1])));
    assert_eq!(whole["comments"].as_array().unwrap().len(), 1);
    assert_eq!(city.gc("mail peek x-10")["from"], "scribe");
    assert_eq!(ids(&city.gc("bd ready")), ["x-9", "x-4"]);
}

#[test]
fn an_import_keeps_what_restricts() {
    let city = City::new(SCRIBE);
    city.write("export.jsonl", EXPORT);
    assert_eq!(city.gc("import export.jsonl")["imported"], json!({"mail": 1, "work": 9}));
    assert_all_is_kept(&city);

    let moved = City::new(SCRIBE);
    moved.write("own.jsonl", &text(&city.run("export").stdout));
    moved.gc("import own.jsonl");
    assert_all_is_kept(&moved);

    // What has been done here since is not undone by the same file.
    city.gc("bd update x-2 --status open --title free");
    city.gc("bd delete x-1 --force");
    assert_eq!(city.gc("import export.jsonl")["imported"], json!({}));
    assert_eq!(ids(&city.gc("bd ready --exclude-label hold:mayor")), ["x-9", "x-2", "x-7"]);
}

#[test]
fn a_second_import_adds_what_the_release_left_out() {
    let city = City::new(SCRIBE);
    let bare = |line: &str| {
        let bead: Value = serde_json::from_str(line).unwrap();
        let route = json!({"gc.routed_to": (bead["id"] != "x-9").then_some("helper")});
        let (id, title, kind) = (&bead["id"], &bead["title"], &bead["issue_type"]);
        json!({"id": id, "title": title, "issue_type": kind, "metadata": route}).to_string() + "\n"
    };
    city.write("bare.jsonl", &String::from_iter(EXPORT.trim().lines().map(bare)));
    city.gc("import bare.jsonl");
    let as_released = "DELETE FROM records WHERE key LIKE 'card:%';
        DELETE FROM postings WHERE name LIKE 'by-%' OR name = 'cards:'; PRAGMA user_version = 1";
    city.database().execute_batch(as_released).unwrap();
    assert_eq!(city.config_status("helper")["demand"], 8);
    assert_eq!(ids(&city.gc("bd ready")).len(), 9);

    city.write("export.jsonl", EXPORT);
    assert_eq!(city.gc("import export.jsonl")["already_present"], json!({"mail": 1, "work": 9}));
    assert_all_is_kept(&city);
}

#[test]
fn bd_on_a_sessions_path_is_ours_only_in_the_dialect() {
    let agent = "[[named_session]]\ntemplate = 'probe'\nmode = 'always'\n[[agent]]\nname = 'probe'
        start_command = 'echo \"$(command -v bd) $BEADS_ACTOR $GC_CITY_NAME.\" > found; exec cat'";
    for (keys, is_ours) in [
        ("", false),
        ("dialect = 'gascity'", true),
        ("dialect = 'gascity'\nkeep_own_bd = true", false),
    ] {
        let city = City::new(agent);
        city.write(".gc/site.toml", keys);
        let city = city.start();
        until("the session has looked", || city.read("found").contains(" test."));
        assert_eq!(city.read("found").contains(".gc/bin/bd probe"), is_ours, "{keys}");
    }
}

#[test]
fn an_import_keeps_what_other_items_hang_on() {
    let city = City::new(SCRIBE);
    let routed = json!({"gc.routed_to": "helper"});
    let needs = |id: &str, kind: &str, target: &str| json!([{"issue_id": id, "depends_on_id": target, "type": kind}]);
    let beads = json!([
        {"id": "gate", "title": "t", "issue_type": "gate"},
        {"id": "gated", "title": "t", "metadata": routed, "dependencies": needs("gated", "blocks", "gate")},
        {"id": "later", "title": "t", "issue_type": "molecule", "status": "deferred"},
        {"id": "later.1", "title": "t", "metadata": routed, "parent": "later"},
        {"id": "form", "title": "t", "is_template": true},
        {"id": "form.1", "title": "t", "metadata": routed, "parent": "form"},
        {"id": "root", "title": "t", "metadata": {"gc.routed_to": "helper", "gc.kind": "workflow"}},
        {"id": "batch", "title": "t", "issue_type": "convoy", "dependencies": needs("batch", "tracks", "gated")},
        {"id": "alone", "title": "t", "issue_type": "convoy"},
    ]);
    city.write("beads.json", &beads.to_string());
    assert_eq!(city.gc("import beads.json")["skipped"], json!({"convoy": 1}));
    assert_eq!(city.gc("bd ready"), json!([]));
    city.gc("bd close gate");
    city.gc("bd update form --status open");
    let ready = city.gc("bd ready");
    assert_eq!(BTreeSet::from_iter(ids(&ready)), ["form", "form.1", "gated"].into());
    city.gc("bd close gated");
    assert_eq!(city.gc("bd show batch")[0]["status"], "closed");
    assert_eq!(
        city.gc("bd update gated --unset-metadata gc.routed_to")[0]["metadata"],
        Value::Null
    );
}

#[test]
fn a_dependency_that_says_blocks_holds_the_other_item() {
    let city = City::new(SCRIBE);
    city.gc("bd create first");
    city.gc("bd create second --deps blocks:gc-1");
    city.gc("bd create third --deps gc-2");
    assert_eq!(ids(&city.gc("bd ready")), ["gc-2"]);
    assert!(text(&city.run("bd create loop --deps gc-3,blocks:gc-2").stderr).contains("cycle"));
}

//! The HTTP surfaces, on a real controller. The matrix has the rules of each route.

use std::{collections::BTreeSet, sync::Barrier, thread};

use serde_json::{Value, json};

use crate::city::{City, SCRIBE, gate, until};

/// A provider whose program records its arguments, and then acts as the stand-in does.
const BOT: &str = r#"
[providers.bot]
command = '''sh -c 'echo "$@" > "args-$GC_SESSION_ID"; echo "$GC_SESSION_ID $$" >> starts; exec cat >> "heard-$GC_SESSION_ID"' bot'''
options_schema = [{ key = "model", default = "small", flag = "--model", values = ["small", "large"] }]
"#;
const CREATE: &str =
    r#"{"kind": "provider", "name": "bot", "options": {"model": "large"}, "message": "hello"}"#;
const KEY: [(&str, &str); 1] = [("Idempotency-Key", "k")];

/// The workspace's `start_command` would stand in for the provider's own.
fn city_of_bots() -> City {
    let city = City::empty("subprocess");
    let head = "api.port = 'auto'\nsession.provider = 'subprocess'\ndaemon.patrol_interval = '1h'";
    city.write("city.toml", &format!("{head}\n{BOT}"));
    city.start()
}

fn ids(page: &Value) -> Vec<&str> {
    page["items"].as_array().unwrap().iter().map(|item| item["id"].as_str().unwrap()).collect()
}

#[test]
fn thirty_two_creations_with_one_key_give_one_session() {
    let city = city_of_bots();
    let (api, together) = (city.api(), Barrier::new(32));
    let create = || {
        together.wait();
        let (status, session) = api.send("POST /v0/sessions", &KEY, CREATE);
        json!([status, session["id"], session["state"], session["start_error"]]).to_string()
    };
    let answers: BTreeSet<_> = thread::scope(|scope| {
        let threads = Vec::from_iter((0..32).map(|_| scope.spawn(create)));
        threads.into_iter().map(|thread| thread.join().unwrap()).collect()
    });
    assert_eq!(Vec::from_iter(answers), [r#"[201,"gc-1","active",null]"#]);
    until("the message is delivered", || city.gc("session show gc-1")["nudges"] == json!([]));
    until("the message is heard", || city.read("heard-gc-1") == "hello\n");
    assert_eq!((city.sessions().len(), city.starts().len()), (1, 1));
    assert_eq!(city.read("args-gc-1"), "--model large\n");

    let reordered =
        r#"{"message":"hello","options":{"model":"large"},"name":"bot","kind":"provider"}"#;
    let (_, repeated) = api.send("POST /v0/sessions", &KEY, reordered);
    assert_eq!((&repeated["id"], &repeated["kind"]), (&json!("gc-1"), &json!("provider")));
    let other = CREATE.replace("hello", "goodbye");
    assert_eq!(api.refusal("POST /v0/sessions", &KEY, &other), "422 idempotency_mismatch");
    assert_eq!(api.send("POST /v0/session/gc-1/messages", &KEY, r#"{"message": "more"}"#).0, 202);
}

#[test]
fn a_retry_after_the_controller_was_killed_gets_the_same_session() {
    let city = City::serving(&format!("{SCRIBE}pre_start = ['{}']", gate("go")));
    let (api, create) = (city.api(), r#"{"kind": "provider", "name": "helper"}"#);
    thread::scope(|scope| {
        let unanswered = scope.spawn(|| api.open("POST /v0/sessions", &KEY, create).is_err());
        city.wait_at_gate("go");
        city.kill_controller();
        assert!(unanswered.join().unwrap());
    });
    city.write("go", "");
    city.gc("start");
    assert_eq!(city.api().token, api.token);
    let (status, session) = city.api().send("POST /v0/sessions", &KEY, create);
    assert_eq!(
        (status, &session["id"], &session["state"]),
        (201, &json!("gc-1"), &json!("active"))
    );
    assert_eq!(city.sessions().len(), 1);
}

#[test]
fn a_key_counts_however_its_path_is_spelled() {
    let city = City::serving(SCRIBE);
    let send = |target: &str| {
        let line = format!("POST /v0/session/{target}/messages");
        city.api().send(&line, &[("Idempotency-Key", "k")], r#"{"message": "hi"}"#)
    };
    let (first, second) = (send("scribe"), send("%73cribe"));
    assert_eq!((first.0, &first.1["id"]), (202, &second.1["id"]));
}

#[test]
fn provider_create_stores_what_session_new_does() {
    let city = city_of_bots();
    city.api().expect(201, "POST /v0/sessions", &CREATE.replace(r#", "message": "hello""#, ""));
    city.gc("session new bot --option model=large");
    let mut sessions = city.sessions();
    for session in &mut sessions {
        for own in ["id", "session_name", "created_at", "conversation_key"] {
            session[own].take();
        }
    }
    assert_eq!(sessions[0], sessions[1]);
    assert_eq!(sessions[0]["options"], json!({"model": "large"}));
    city.refused("session new bot --option model=huge", "invalid_option_value");
}

#[test]
fn a_session_that_cannot_start_is_still_handed_over_with_its_message() {
    let city = City::serving(&format!("{SCRIBE}pre_start = ['exit 3']"));
    let create = r#"{"kind": "provider", "name": "helper", "message": "hello"}"#;
    let session = city.api().expect(201, "POST /v0/sessions", create);
    assert_eq!(session["id"], "gc-1");
    assert_eq!(session["start_error"]["code"], "start_failed");
    assert_eq!(session["nudges"][0]["text"], "hello");
    assert_eq!(city.api().refusal("POST /v0/session/gc-1/wake", &[], ""), "502 start_failed");
}

#[test]
fn a_bound_conversation_wakes_a_sleeping_session() {
    let city = City::serving(SCRIBE);
    let api = city.api();
    let room =
        json!({"provider": "chat", "account_id": "acme", "conversation_id": "7", "kind": "room"});
    let message = json!({"message": {
        "conversation": room, "text": "hello", "actor": {"id": "u1", "display_name": "Ann"}, "dedup_key": "m1",
    }});
    let inbound = || api.expect(200, "POST /v0/extmsg/inbound", &message.to_string());
    assert_eq!(inbound(), json!({"session_id": null}));

    let bind = json!({"conversation": room, "session_id": "scribe"}).to_string();
    let binding = api.expect(201, "POST /v0/extmsg/bind", &bind);
    assert_eq!(binding, json!({"conversation": "chat/acme/7", "session_id": "gc-1"}));
    let listed = api.expect(200, "GET /v0/extmsg/bindings?session_id=scribe", "");
    assert_eq!(listed["items"], json!([binding]));
    assert_eq!(api.expect(200, "GET /v0/session/scribe", "")["state"], "asleep");

    assert_eq!(
        [inbound(), inbound()],
        [json!({"session_id": "gc-1"}), json!({"session_id": "gc-1"})]
    );
    api.expect(202, "POST /v0/session/scribe/messages", r#"{"message": "end"}"#);
    until("it hears the last", || city.read("heard-gc-1").ends_with("end\n"));
    assert_eq!(city.read("heard-gc-1"), "Message from Ann in chat/acme/7: hello\nend\n");
}

#[test]
fn the_api_and_the_cli_give_the_same_objects() {
    let city = City::serving(SCRIBE);
    let api = city.api();
    api.expect(200, "POST /v0/session/scribe/wake", "");
    let work = api.expect(201, "POST /v0/work", r#"{"title": "task", "description": "more"}"#);
    assert_eq!((&work["id"], &work["description"]), (&json!("gc-2"), &json!("more")));
    city.gc("work assign gc-2 nobody --raw");
    let findings = api.expect(200, "GET /v0/doctor", "");
    assert_eq!(findings["findings"][0]["kind"], "missing-bead-owner");
    for (path, command) in [
        ("status", "status"),
        ("doctor", "doctor"),
        ("session/scribe", "session show scribe"),
        ("work/gc-2", "work show gc-2"),
    ] {
        let printed = city.run(&format!("{command} --json")).stdout;
        let printed: Value = serde_json::from_slice(&printed).unwrap();
        assert_eq!(api.expect(200, &format!("GET /v0/{path}"), ""), printed);
    }
    assert_eq!(api.expect(200, "GET /v0/work", "")["items"], city.gc("work list"));
    let document = api.expect(200, "GET /openapi.json", "");
    assert!(document["paths"]["/v0/extmsg/inbound"]["post"].is_object());
}

#[test]
fn paging_skips_nothing_while_the_list_changes() {
    let city = City::serving(SCRIBE);
    let api = city.api();
    for _ in 0..11 {
        api.expect(202, "POST /v0/sessions", r#"{"kind": "agent", "name": "helper"}"#);
    }
    let first = api.expect(200, "GET /v0/sessions?limit=9", "");
    assert_eq!((ids(&first).len(), &first["total"]), (9, &json!(11)));
    api.expect(200, "POST /v0/session/gc-9/close", "");
    let cursor = first["next_cursor"].as_str().unwrap();
    let second = api.expect(200, &format!("GET /v0/sessions?limit=2&cursor={cursor}"), "");
    assert_eq!((ids(&second), &second["next_cursor"]), (vec!["gc-10", "gc-11"], &Value::Null));
    assert_eq!(ids(&api.expect(200, "GET /v0/sessions?state=closed", "")), ["gc-9"]);
    assert_eq!(api.expect(200, "GET /v0/sessions?state=all", "")["total"], 11);
}

#[test]
fn the_event_stream_is_woken_and_resumes_across_controllers() {
    let city = City::serving(SCRIBE);
    let mut live = city.api().events("", &[]);
    city.gc("work create first");
    let (last_seen, event) = live.find(|(_, event)| event["reason"] == "work_created").unwrap();
    assert_eq!(event["sequence"].to_string(), last_seen);
    assert_eq!(event["message"], "gc-1: work created");

    city.gc("stop --keep-sessions");
    assert_eq!(live.count(), 0, "the stream ends with its controller");
    city.gc("start");
    let api = city.api();
    // More than one batch of the journal.
    for _ in 0..150 {
        api.expect(201, "POST /v0/work", r#"{"title": "task", "execution_routed_to": "helper"}"#);
    }
    let resumed = api.events("?after=0", &[("Last-Event-ID", &last_seen)]);
    let numbers = resumed.take(301).map(|(id, _)| id.parse::<u32>().unwrap());
    assert!(numbers.eq((last_seen.parse::<u32>().unwrap() + 1..).take(301)));
    assert_eq!(api.events("?after=0", &[]).next().unwrap().0, "1");
    for id in ["99999", "soon"] {
        let refusal = api.refusal("GET /v0/events/stream", &[("Last-Event-ID", id)], "");
        assert_eq!(refusal, "400 invalid_input");
    }
}

#[test]
fn a_bad_request_is_refused_and_stores_nothing() {
    let city = City::serving(SCRIBE);
    let api = city.api();
    for (line, body, expected) in [
        ("POST /v0/session/helper/wake", "", "404 session_not_found"),
        ("POST /v0/sessions", r#"{"kind": "agent", "name": "scribe"}"#, "404 factory_not_found"),
        ("POST /v0/session/template:helper/wake", "", "400 invalid_surface_class"),
        ("GET /v0/session/scribe?rig=ghost", "", "404 rig_not_found"),
        ("POST /v0/work?rig=a", r#"{"title": "task", "rig": "b"}"#, "400 invalid_input"),
        ("POST /v0/work", r#"{"title": "task", "asignee": "scribe"}"#, "400 invalid_input"),
        ("POST /v0/work", r#"["task"]"#, "400 invalid_input"),
        ("POST /v0/work", "{", "400 invalid_input"),
        (
            "POST /v0/mail",
            r#"{"to": "scribe", "from": "ghost", "body": "hi"}"#,
            "404 session_not_found",
        ),
        ("POST /v0/session/scribe/close", r#"{"rig": "ghost"}"#, "404 rig_not_found"),
        ("POST /v0/session/scribe/pin", r#"{"rig": "ghost"}"#, "404 rig_not_found"),
        ("POST /v0/session/scribe/pin", r#"{"rigg": "app"}"#, "400 invalid_input"),
        ("GET /v0/sessions?limit=0", "", "400 invalid_input"),
        ("GET /v0/sessions?state=dozing", "", "400 invalid_input"),
        ("GET /v0/session/%ff", "", "400 invalid_input"),
        ("POST /v0/session/scribe/close?delete=true", "", "400 invalid_input"),
        ("GET /v0/nothing", "", "404 route_not_found"),
        ("DELETE /v0/sessions", "", "405 method_not_allowed"),
    ] {
        assert_eq!(api.refusal(line, &[], body), expected, "{line} {body}");
    }
    assert_eq!((city.sessions(), city.gc("work list")), (Vec::new(), json!([])));
}

#[test]
fn the_tracker_is_there_over_http() {
    let city = City::serving(SCRIBE);
    let api = city.api();
    let urgent =
        r#"{"title": "a", "card": {"priority": 0, "add_labels": ["x"], "metadata": {"k": 5}}}"#;
    for _ in 0..2 {
        assert_eq!(api.send("POST /v0/work", &KEY, urgent).1["id"], "gc-1");
    }
    let child = r#"{"title": "b", "blocked_by": ["gc-1"], "card": {"parent": "gc-1"}}"#;
    assert_eq!(api.expect(201, "POST /v0/work", child)["ready"], false);
    for filter in ["label=x", "metadata=k%3D5", "priority=0", "ready=true"] {
        assert_eq!(
            ids(&api.expect(200, &format!("GET /v0/work?{filter}"), "")),
            ["gc-1"],
            "{filter}"
        );
    }
    let cycle = r#"{"card": {"add_dependencies": [{"id": "gc-1.1", "type": "blocks"}]}}"#;
    assert!(
        api.expect(400, "PATCH /v0/work/gc-1", cycle)["message"]
            .as_str()
            .unwrap()
            .contains("cycle")
    );
    let parked = api.expect(
        200,
        "PATCH /v0/work/gc-1",
        r#"{"assignee": "scribe", "card": {"status": "pinned"}}"#,
    );
    assert_eq!([&parked["status"], &parked["tracker_status"]], ["open", "pinned"]);
    assert_eq!(ids(&api.expect(200, "GET /v0/work?status=pinned&assignee=scribe", "")), ["gc-1"]);
    api.expect(200, "DELETE /v0/work/gc-1", "");
    api.expect(404, "GET /v0/work/gc-1", "");
    assert_eq!(ids(&api.expect(200, "GET /v0/work?ready=true", "")), ["gc-1.1"]);
}

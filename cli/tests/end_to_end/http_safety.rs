//! Who may use the HTTP API, how much of it, and where it listens.

use std::{
    fs::{self, Permissions},
    io::Write,
    net::TcpListener,
    os::unix::fs::PermissionsExt,
    sync::mpsc,
    thread,
};

use gc_adapters::{city::CityDir, presence};
use serde_json::Value;

use crate::{
    api::{AUTO_PORT, rest},
    city::{City, MAYOR, SCRIBE, eventually, gate, until},
};

#[test]
fn only_a_local_holder_of_the_token_gets_in() {
    let city = City::serving(SCRIBE);
    let api = city.api();
    let (longer, shorter) =
        (format!("Bearer {}0", api.token), format!("Bearer {}", &api.token[..63]));
    for (header, expected) in [
        (("Authorization", ""), "401 unauthorized"),
        (("Authorization", &longer), "401 unauthorized"),
        (("Authorization", &shorter), "401 unauthorized"),
        (("Authorization", &api.token), "401 unauthorized"),
        (("X-GC-Request", ""), "403 csrf"),
        (("Host", "example.test"), "403 foreign_host"),
        (("Host", "127.0.0.1.example.test"), "403 foreign_host"),
        (("Origin", "http://localhost.example.test"), "403 foreign_origin"),
        (("Origin", "null"), "403 foreign_origin"),
    ] {
        assert_eq!(
            api.refusal("POST /v0/session/scribe/pin", &[header], ""),
            expected,
            "{header:?}"
        );
    }
    assert_eq!(city.sessions(), [Value::Null; 0]);
    for line in ["GET /openapi.json", "GET /v0/events/stream", "GET /v0/nothing"] {
        assert_eq!(api.refusal(line, &[("Authorization", "")], ""), "401 unauthorized");
    }
    assert_eq!(api.send("GET /health", &[("Authorization", "")], "").0, 200);
    assert_eq!(api.refusal("GET /health", &[("Host", "example.test")], ""), "403 foreign_host");
    let local = [("Host", "[::1]:80"), ("Origin", "http://localhost:3000")];
    assert_eq!(api.send("POST /v0/session/scribe/pin", &local, "").0, 200);
}

#[test]
fn the_token_stays_in_its_private_file() {
    let city =
        City::serving(&format!("{SCRIBE}start_command = 'env > draft; mv draft env; exec cat'"));
    let (api, path) = (city.api(), city.root.join(".gc/api-token"));
    api.expect(200, "POST /v0/session/scribe/wake", "");
    until("it has written its environment", || city.read("env").contains("GC_SESSION_ID"));
    city.gc("stop");
    assert!(!(city.read("env") + &city.read(".gc/controller.log")).contains(&api.token));
    assert_eq!(fs::metadata(&path).unwrap().permissions().mode() & 0o777, 0o600);

    fs::set_permissions(&path, Permissions::from_mode(0o644)).unwrap();
    let refusal = city.refused("start", "invalid_config");
    assert!(refusal.contains("0600") && !refusal.contains(&api.token), "{refusal}");
    fs::set_permissions(&path, Permissions::from_mode(0o600)).unwrap();
    fs::write(&path, "\n").unwrap();
    assert!(city.refused("start", "invalid_config").contains("at least 32"));

    let own = "x".repeat(32);
    fs::write(&path, format!("{own}\r\n")).unwrap();
    city.gc("start");
    assert_eq!(city.api_with(&own).send("GET /v0/status", &[], "").0, 200);
    assert_eq!(city.api_with(&api.token).send("GET /v0/status", &[], "").0, 401);
}

#[test]
fn a_port_that_is_taken_starts_nothing() {
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = taken.local_addr().unwrap();
    let city = City::new(&format!("api.port = {}\n{MAYOR}", address.port()));
    for start in ["start", "start --foreground"] {
        let refusal = city.refused(start, "runtime_failed");
        assert!(refusal.contains(&format!("cannot serve the API on {address}")), "{refusal}");
    }
    assert_eq!(city.gc("status")["controller"]["running"], false);
    assert_eq!(city.sessions(), [Value::Null; 0]);
}

/// The test holds the port as a dying controller would, until the next one has its seat.
#[test]
fn a_start_after_a_kill_waits_for_the_port() {
    let city = City::serving(MAYOR);
    city.kill_controller();
    let lingering = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = lingering.local_addr().unwrap();
    city.configure(&format!("api.port = {}\n{MAYOR}", address.port()));
    let dir = CityDir::at(&city.root).unwrap();
    thread::scope(|scope| {
        let start = scope.spawn(|| city.gc("start"));
        until("it is seated", || start.is_finished() || presence::seated(&dir).unwrap().is_some());
        assert_eq!(city.gc("status")["controller"]["running"], false);
        drop(lingering);
        assert_eq!(start.join().unwrap()["controller"]["api"], format!("http://{address}"));
    });
}

#[test]
fn only_loopback_and_real_ports_pass_the_config_check() {
    for (keys, cause) in [
        (
            "api = { port = 'auto', bind = '0.0.0.0', allow_mutations = true }",
            "not a loopback address",
        ),
        ("api.port = 70000", "up to 65535"),
        ("api.port = '9443'", "without quotes"),
    ] {
        let refusal = City::new(keys).refused("config check", "invalid_config");
        assert!(refusal.contains(cause), "{refusal}");
    }
}

#[test]
fn the_api_follows_a_reload() {
    let city = City::new(&format!("api.port = 0\n{SCRIBE}")).start();
    let url = || city.gc("status")["controller"]["api"].clone();
    let reload = |api: &str| {
        city.configure(&format!("{api}\n{SCRIBE}"));
        city.gc("reload");
    };
    assert!(url().is_null() && !city.root.join(".gc/api-token").exists());
    reload(AUTO_PORT);
    until("it is served", || url().is_string());
    let api = city.api();

    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    reload(&format!("api.port = {}", taken.local_addr().unwrap().port()));
    until("it says why", || city.read(".gc/controller.log").contains("the API stays as it was"));
    assert_eq!(api.expect(200, "GET /v0/status", "")["controller"]["api"], url());

    let stream = api.events("", &[]);
    reload("");
    stream.for_each(drop);
    until("it is off", || url().is_null());
    city.pass("scribe");
}

#[test]
fn oversized_and_slow_requests_are_refused_and_delay_nothing() {
    let city = City::serving(SCRIBE);
    let api = city.api();
    let mut half_a_head = api.connect();
    half_a_head.write_all(b"GET /health HT").unwrap();
    let no_body = api.begin("POST /v0/work", "Content-Length: 10\r\n");
    city.pass("scribe");

    let too_large = rest(api.begin("POST /v0/work", "Content-Length: 1048577\r\n"));
    assert!(
        too_large.starts_with("HTTP/1.1 413") && too_large.contains("too_large"),
        "{too_large}"
    );
    let largest = format!(r#"{{"title": "{}"}}"#, "x".repeat((1 << 20) - 13));
    api.expect(201, "POST /v0/work", &largest);
    assert!(rest(no_body).starts_with("HTTP/1.1 408"));
    assert_eq!(rest(half_a_head), "");
}

#[test]
fn streams_and_connections_are_bounded() {
    let city = City::serving(SCRIBE);
    let api = city.api();
    let streams = Vec::from_iter((0..32).map(|_| api.events("", &[])));
    assert_eq!(api.refusal("GET /v0/events/stream", &[], ""), "503 busy");
    api.expect(200, "POST /v0/session/scribe/wake", "");
    drop(streams);
    until("a stream is admitted again", || {
        api.open("GET /v0/events/stream", &[], "").unwrap().status() == 200
    });

    // On a slow machine the first of them may have timed out before the last is made.
    let idle = eventually("a connection is turned away", || {
        let idle = Vec::from_iter((0..192).map(|_| api.connect()));
        let answer = rest(api.begin("GET /health", ""));
        answer.contains("192 connections are open").then_some(idle)
    });
    city.pass("scribe");
    drop(idle);
    until("it answers again", || {
        api.open("GET /health", &[], "").is_ok_and(|it| it.status() == 200)
    });
}

#[test]
fn waiting_requests_are_bounded_and_hold_up_nothing() {
    let slow = format!("[[agent]]\nname = 'slow'\npre_start = ['{}']", gate("go"));
    let city = City::serving(&format!("session.setup_timeout = '1m'\n{SCRIBE}{slow}"));
    let api = city.api();
    api.expect(202, "POST /v0/sessions", r#"{"kind": "agent", "name": "slow"}"#);
    let (tell, statuses) = mpsc::channel();
    thread::scope(|scope| {
        for _ in 0..65 {
            scope.spawn(|| tell.send(api.send("POST /v0/session/gc-1/wake", &[], "").0).unwrap());
        }
        assert_eq!(statuses.recv(), Ok(503));
        assert_eq!(api.refusal("POST /v0/session/scribe/wake", &[], ""), "503 busy");
        assert_eq!(api.expect(200, "GET /v0/sessions", "")["total"], 1);
        city.pass("scribe");
        city.write("go", "");
    });
    assert_eq!(Vec::from_iter(statuses.try_iter()), [200; 64]);
}

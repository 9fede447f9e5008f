//! A city whose store is a real PostgreSQL, reached over TLS.

use std::{
    fs,
    io::{self, Read, Write},
    net::{Shutdown, TcpListener, TcpStream},
    sync::atomic::{AtomicBool, Ordering},
    thread,
};

use gc_stand_in::servers::{Database, Servers};
use rustix::process::Signal;
use serde_json::{Value, json};

use crate::city::{City, MAYOR, SCRIBE, eventually, gate, is_alive, signal, succeed, text, until};

pub(crate) fn credentials(servers: &Servers) -> Vec<(&'static str, String)> {
    vec![("GC_STORE_PASSWORD", servers.read("password")), ("GC_STORE_CA", servers.read("ca.pem"))]
}

pub(crate) fn city_on(servers: &Servers, database: &Database, body: &str) -> City {
    let mut city = City::empty("subprocess");
    (city.preamble, city.env) = (format!("store.url = '{}'\n", database.url), credentials(servers));
    city.configure(body);
    city
}

/// The process of the one standby, once there is one beside a leader.
pub(crate) fn standby(city: &City) -> i32 {
    eventually("one leads and one stands by", || {
        let status: Value = serde_json::from_slice(&city.run("status --json").stdout).ok()?;
        let [only] = &status["controller"]["standbys"].as_array()?[..] else { return None };
        status["controller"]["pid"].as_i64()?;
        only.as_str()?.split_once('@')?.0.parse().ok()
    })
}

pub(crate) fn await_leader(city: &City, pid: i32) {
    until("the standby leads", || city.gc("status")["controller"]["pid"] == pid);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn commands_wake_the_leader_and_the_password_shows_nowhere() {
    let servers = Servers::shared();
    let database = servers.database();
    let city = city_on(&servers, &database, SCRIBE);
    assert_eq!(city.gc("status")["controller"]["running"], false);
    assert_eq!(database.sql("SELECT to_regclass('gc_store')"), "\n", "a look creates nothing");
    city.gc("start");
    assert_eq!(city.gc("session wake scribe")["state"], "active");
    city.gc("session nudge scribe hello");
    until("it hears", || city.read("heard-gc-1") == "hello\n");
    assert!(text(&city.run("session why scribe").stdout).contains("wake requested"));
    assert!(text(&city.run("events").stdout).contains("scribe (gc-1)"));
    assert_eq!(city.gc("plan")["actions"], json!([]));
    assert!(city.store_files().is_empty());
    let encrypted = "SELECT bool_and(ssl) FROM pg_stat_ssl JOIN pg_stat_activity USING (pid)";
    let leader = city.gc("status")["controller"]["leader"].as_str().unwrap().to_owned();
    assert_eq!(database.sql(&format!("{encrypted} WHERE application_name = 'gc {leader}'")), "t\n");

    city.gc("stop");
    city.write("city.toml", &city.read("city.toml").replace(&database.url, &database.plain_url));
    city.gc("start");
    let shown = ["config show", "config show --json", "status", "export", "events"];
    let shown = shown.map(|line| text(&city.run(line).stdout)).concat();
    let stored = database.sql("SELECT value FROM gc_records");
    assert!(shown.contains("postgres://gc@127.0.0.1:"));
    assert!(
        ![shown, stored, city.read(".gc/controller.log")]
            .concat()
            .contains(&servers.read("password"))
    );
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_server_that_cannot_be_trusted_or_entered_gives_the_cause() {
    let servers = Servers::shared();
    let database = servers.database();
    let city = city_on(&servers, &database, MAYOR);
    let nobody = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    let url = |from: &str, to: &str| ("GC_STORE_URL", database.url.replace(from, to));
    for ((variable, value), words) in [
        (("GC_STORE_PASSWORD", "hunter2".into()), "check GC_STORE_PASSWORD"),
        (("GC_STORE_PASSWORD", String::new()), "set GC_STORE_PASSWORD"),
        (("GC_STORE_CA", String::new()), "`sslrootcert`"),
        (("GC_STORE_CA", "nonsense".into()), "holds no certificate"),
        (url("127.0.0.1", "localhost"), "as its certificate does"),
        (url("/postgres?", "/absent?"), "create it first"),
        (url("search_path%3D", "search_path%3Dabsent"), "`search_path` names"),
        (url(&format!(":{}", servers.read("postgres.port")), &format!(":{nobody}")), "refused"),
    ] {
        let mut command = city.command(&["sling", "mayor", "job"]);
        let told =
            text(&command.env_remove("PGPASSWORD").env(variable, value).output().unwrap().stderr);
        assert!(told.contains("error[store_failed]") && told.contains(words), "{words}: {told}");
        assert!(!told.contains("hunter2"), "{told}");
    }
    city.gc("sling mayor job");
    database.sql("UPDATE gc_store SET format = 3");
    assert!(city.refused("status", "store_failed").contains("use a newer `gc`"));
    database.sql("UPDATE gc_store SET format = 2");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_store_of_format_1_is_migrated_by_its_next_controller_alone() {
    let servers = Servers::shared();
    let database = servers.database();
    let body = format!("{SCRIBE}nudge = 'hello'");
    let city = city_on(&servers, &database, &body);
    city.gc("reload");
    database.sql("UPDATE gc_store SET format = 1");
    city.gc("sling scribe job");
    city.gc("status");
    assert_eq!(database.sql("SELECT format FROM gc_store"), "1\n");
    city.gc("start");
    until("its first message arrives", || city.read("heard-gc-1").starts_with("hello\n"));
    assert_eq!(database.sql("SELECT format FROM gc_store"), "2\n");
    assert!(text(&city.run("export").stdout).contains("gc.v2"));
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_standby_takes_over_from_a_dead_leader_and_ends_with_the_city() {
    let servers = Servers::shared();
    let body = format!("api.port = 'auto'\n{MAYOR}");
    let city = city_on(&servers, &servers.database(), &body).start_with_mayor();
    assert!(city.refused("start", "controller_running").contains("--standby"));
    city.refused("reconcile", "controller_running");
    assert!(text(&city.run("start --standby").stdout).contains("stands by"));
    let second = standby(&city);
    signal(city.controller(), Signal::KILL);
    await_leader(&city, second);
    city.assert_mayor_is_unharmed();

    city.gc("start --standby");
    let (third, api) = (standby(&city), city.gc("status")["controller"]["api"].clone());
    let request = ureq::Agent::config_builder().proxy(None).build().new_agent();
    let request = request.get(format!("{}/v0/status", api.as_str().unwrap()));
    let token = format!("Bearer {}", city.read(".gc/api-token"));
    let served = request.header("Authorization", token).call().unwrap().into_body().into_reader();
    let served: Value = serde_json::from_reader(served).unwrap();
    assert_eq!(served["controller"], city.gc("status")["controller"]);

    city.gc("stop");
    until("both have ended", || !is_alive(second) && !is_alive(third));
    assert_eq!((city.gc("status")["stopped"].clone(), city.starts().len()), (json!(true), 1));
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_paused_leader_comes_back_as_a_standby() {
    let servers = Servers::shared();
    let city = city_on(&servers, &servers.database(), MAYOR).start_with_mayor();
    city.gc("start --standby");
    let (first, second) = (city.controller(), standby(&city));
    signal(first, Signal::STOP);
    await_leader(&city, second);
    city.assert_mayor_is_unharmed();
    until("the nudge is booked", || city.gc("session show mayor")["nudges"] == json!([]));
    let before = city.run("events").stdout;
    signal(first, Signal::CONT);
    assert_eq!((standby(&city), city.controller()), (first, second));
    assert_eq!(text(&city.run("events").stdout), text(&before));
    city.gc("stop --keep-sessions");
    until("both have ended", || !is_alive(first) && !is_alive(second));
    assert!(is_alive(city.start_number(1)));
}

/// Another directory has other records of its runtimes, and so is as good as another host.
#[test]
#[ignore = "needs PostgreSQL"]
fn another_host_gives_commands_but_does_not_take_over() {
    let servers = Servers::shared();
    let database = servers.database();
    let here = city_on(&servers, &database, MAYOR).start_with_mayor();
    let there = city_on(&servers, &database, "agent = [{ name = 'of-an-old-checkout' }]");
    assert!(there.refused("start", "sessions_elsewhere").contains("my café"));
    there.refused("session peek mayor", "sessions_elsewhere");
    there.refused("stop --abandon", "controller_running");
    here.kill_controller();
    there.gc("session nudge mayor from-afar");
    assert_eq!(there.gc("status")["configs"][0]["name"], "helper");
    for line in ["start", "start --foreground", "reconcile", "plan", "stop"] {
        there.refused(line, "sessions_elsewhere");
    }
    assert_eq!(text(&here.run("events").stdout).matches("is in force").count(), 1);
    here.gc("start");
    here.assert_mayor_is_unharmed();
    assert!(here.read("heard-gc-1").contains("from-afar") && there.starts().is_empty());

    there.configure(MAYOR);
    there.gc("stop");
    there.gc("start");
    assert_eq!(there.once("mayor", "active")["epoch"], 2);
    there.kill_controller();
    signal(there.start_number(1), Signal::KILL);
    here.gc("stop --abandon");
    here.gc("start");
    here.start_number(2);
    assert_eq!(here.once("mayor", "active")["epoch"], 3);

    here.gc("stop --keep-sessions");
    here.gc("stop --abandon");
    assert!(!is_alive(here.start_number(2)), "what can be seen is stopped, not given up");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn export_and_import_move_a_city_there_and_back() {
    let servers = Servers::shared();
    let mut city = City::new(MAYOR).start_with_mayor();
    city.env = credentials(&servers);
    city.gc("sling mayor job");
    city.gc("mail send mayor hello");
    for (preamble, start) in
        [(format!("store.url = '{}'\n", servers.database().url), 2), (String::new(), 3)]
    {
        city.gc("stop");
        let exported = text(&city.run("export").stdout);
        city.write("moved.jsonl", &exported);
        city.preamble = preamble;
        city.configure(MAYOR);
        city.store_files().iter().for_each(|file| fs::remove_file(file).unwrap());
        assert_eq!(city.gc("import moved.jsonl")["imported"]["work"], 1);
        assert_eq!(text(&city.run("export").stdout), exported);
        city.gc("start");
        city.start_number(start);
        assert_eq!(city.once("mayor", "active")["id"], "gc-1");
    }
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_running_city_keeps_its_store_through_any_edit() {
    let servers = Servers::shared();
    let city = city_on(&servers, &servers.database(), MAYOR).start_with_mayor();
    let good = city.read("city.toml");
    city.write("city.toml", &good.replace("store.url", "# store.url"));
    city.logs("the city keeps its store until `gc stop`");
    city.assert_mayor_is_unharmed();
    city.write("city.toml", "not TOML");
    city.kill_controller();
    assert_eq!(city.gc("session show mayor")["state"], "active");
    city.write("city.toml", &good.replace("store.url", "# store.url"));
    for line in ["stop", "start", "status", "work create job"] {
        assert!(city.refused(line, "store_failed").contains("started on another store"));
    }
    assert!(city.store_files().is_empty());
    city.write("city.toml", &good);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn the_variable_is_neither_forgotten_nor_taken_to_another_city() {
    let servers = Servers::shared();
    let (mut shared, mut embedded) = (City::new(MAYOR), City::new(MAYOR).start_with_mayor());
    let variable = vec![("GC_STORE_URL", servers.database().plain_url)];
    shared.env.clone_from(&variable);
    shared = shared.start_with_mayor();
    (shared.env, embedded.env) = (Vec::new(), variable);
    for line in ["work create job", "reload", "stop"] {
        shared.refused(line, "store_failed");
        embedded.refused(line, "invalid_config");
    }
    std::mem::swap(&mut shared.env, &mut embedded.env);
    [&shared, &embedded].into_iter().for_each(City::assert_mayor_is_unharmed);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_leader_that_was_paused_in_a_start_does_not_finish_it_after_the_city_has_moved() {
    let servers = Servers::shared();
    let database = servers.database();
    let body = format!("{}pre_start = ['{}']", SCRIBE, gate("go"));
    let (here, there) =
        (city_on(&servers, &database, &body).start(), city_on(&servers, &database, SCRIBE));
    here.gc("session wake scribe --no-wait");
    here.wait_at_gate("go");
    let paused = here.controller();
    signal(paused, Signal::STOP);
    here.write("go", "");
    here.gc("stop");
    there.gc("start");
    there.gc("session wake scribe");
    signal(paused, Signal::CONT);
    until("it has found that it is out of place", || !is_alive(paused));
    assert_eq!((here.starts().len(), there.starts().len()), (0, 1));
    there.gc("stop");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn the_url_alone_is_enough_for_a_command() {
    let servers = Servers::shared();
    let database = servers.database();
    let city = city_on(&servers, &database, MAYOR);
    city.gc("reload");
    let nowhere = city.root.join("not/here");
    let mut command = city.command(&["sling", "mayor", "a\u{1} café's job"]);
    let work = succeed(command.env("GC_STORE_URL", &database.url).env("GC_CITY", &nowhere));
    assert_eq!(city.gc("work list"), json!([work]));
    for line in ["start", "reconcile", "reload"] {
        let mut command = city.command(&[line]);
        command.env("GC_STORE_URL", &database.url).env("GC_CITY", &nowhere);
        assert!(
            text(&command.output().unwrap().stderr).contains("error[city_not_found]"),
            "{line}"
        );
    }
    assert!(!nowhere.exists() && city.gc("status")["config_error"].is_null());
}

/// Relays one connection. At the first `COMMIT` of all, it cuts the client off, and hands that to
/// the server or not.
fn relay(
    mut client: TcpStream,
    port: &str,
    has_cut: &AtomicBool,
    delivers: bool,
) -> io::Result<()> {
    let mut server = TcpStream::connect(format!("127.0.0.1:{port}"))?;
    let (mut from_server, mut to_client) = (server.try_clone()?, client.try_clone()?);
    thread::spawn(move || io::copy(&mut from_server, &mut to_client));
    let mut bytes = [0; 1 << 16];
    while let length @ 1.. = client.read(&mut bytes)? {
        let is_commit = bytes[..length].ends_with(b"COMMIT\0");
        let cuts = is_commit && !has_cut.swap(true, Ordering::Relaxed);
        if cuts {
            client.shutdown(Shutdown::Both)?;
        }
        if !cuts || delivers {
            server.write_all(&bytes[..length])?;
        }
    }
    server.shutdown(Shutdown::Write)
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_commit_whose_answer_is_lost_is_applied_once() {
    let servers = Servers::shared();
    let (database, port) = (servers.database(), servers.read("postgres.port"));
    let city = city_on(&servers, &database, MAYOR);
    city.gc("reload");
    let mut created = Vec::new();
    for delivers in [true, false] {
        let (listener, has_cut) =
            (TcpListener::bind("127.0.0.1:0").unwrap(), AtomicBool::new(false));
        let url = database
            .plain_url
            .replace(&format!("127.0.0.1:{port}"), &listener.local_addr().unwrap().to_string());
        let output = thread::scope(|scope| {
            let command = scope.spawn(|| {
                city.command(&["work", "create", "job", "--json"]).env("GC_STORE_URL", url).output()
            });
            listener.set_nonblocking(true).unwrap();
            until("the command has ended", || {
                if let Ok((client, _)) = listener.accept() {
                    client.set_nonblocking(false).unwrap();
                    scope.spawn(|| relay(client, &port, &has_cut, delivers));
                }
                command.is_finished()
            });
            command.join().unwrap().unwrap()
        });
        assert!(output.status.success() && has_cut.into_inner(), "{output:?}");
        created.push(serde_json::from_slice::<Value>(&output.stdout).unwrap());
        assert_eq!(city.gc("work list"), json!(created));
    }
}

#[test]
#[ignore = "needs PostgreSQL and PgBouncer"]
fn a_pooler_serves_in_session_mode_and_is_refused_in_transaction_mode() {
    let servers = Servers::shared();
    servers.database().sql("CREATE DATABASE pooled");
    let mut city = City::empty("subprocess");
    let mut put_behind = |pool: &str| {
        let port = servers.read("pgbouncer.port");
        city.preamble = format!("store.url = 'postgres://gc@127.0.0.1:{port}/{pool}'\n");
        city.configure(MAYOR);
        let output = city.run("start");
        (output.status.success(), text(&output.stderr))
    };
    for (pool, words) in [
        ("by_transaction", "transaction mode"),
        ("by_session?options=-csearch_path%3Dother", "ALTER ROLE"),
    ] {
        let (has_started, told) = put_behind(pool);
        assert!(!has_started && told.contains(words), "{told}");
    }
    assert!(put_behind("by_session").0);
    city.start_number(1);
    city.assert_mayor_is_unharmed();
}

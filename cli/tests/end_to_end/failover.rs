//! 200 pods on PostgreSQL with two controllers, while each part fails in turn under load.
//! With `--nocapture` it prints how long each recovery took.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    os::unix::fs::symlink,
    sync::atomic::{AtomicBool, Ordering},
    thread,
    time::{Duration, Instant},
};

use gc_adapters::controller::RECORD_VARIABLE;
use gc_stand_in::servers::Servers;
use rustix::process::Signal;
use serde_json::Value;

use crate::{
    city::{City, signal, text, until},
    kills::{AGENT, records, running},
    kubernetes::Deployment,
    postgres::{await_leader, standby},
};

const SESSIONS: usize = 200;
/// The first so many are restarted again and again. The others must never notice a thing.
const RESTLESS: usize = 20;
const CLIENTS: usize = 3;
const PACE: Duration = Duration::from_millis(50);

fn config() -> String {
    let named = (0..SESSIONS)
        .map(|n| format!("{{ name = 's{n}', template = 'helper', mode = 'always' }},"));
    format!(
        "daemon = {{ patrol_interval = '1h', max_restarts = 0, restart_window = '10s' }}
        session.startup_timeout = '3m'
        agent = [{{ name = 'helper', start_command = '. ./agent.sh' }}]
        named_session = [{}]",
        named.collect::<String>()
    )
}

/// Creates work and kills sessions until told to end. Returns each title, with its ID if the
/// creation was acknowledged.
fn load(city: &City, client: usize, is_over: &AtomicBool) -> BTreeMap<String, Option<String>> {
    let mut created = BTreeMap::new();
    for number in (0..).take_while(|_| !is_over.load(Ordering::Relaxed)) {
        let title = format!("job{client}-{number}");
        let answer: Value =
            serde_json::from_slice(&city.run(&format!("work create {title} --json")).stdout)
                .unwrap();
        assert!(answer["id"].is_string() || answer["error"]["code"] == "store_failed", "{answer}");
        created.insert(title, answer["id"].as_str().map(String::from));
        city.run(&format!("session kill s{}", (number * CLIENTS + client) % RESTLESS));
        thread::sleep(PACE);
    }
    created
}

fn is_whole(city: &City) -> bool {
    let sessions: Value = serde_json::from_slice(&city.run("session list --json").stdout).unwrap();
    let is_up = |it: &&Value| it["state"] == "active" && it["stopping"].is_null();
    sessions.as_array().is_some_and(|all| all.iter().filter(is_up).count() == SESSIONS)
}

/// Returns once a controller has started a session that was asked for after this call.
fn await_service(city: &City) {
    until("a session starts", || city.run("session new helper").status.success());
}

fn timed(what: &str, work: impl FnOnce()) {
    let began = Instant::now();
    work();
    println!("{what}: {:.2} s", began.elapsed().as_secs_f64());
}

/// Ends the load even if the test fails.
struct Over<'a>(&'a AtomicBool);

impl Drop for Over<'_> {
    fn drop(&mut self) {
        self.0.store(true, Ordering::Relaxed);
    }
}

#[test]
#[ignore = "needs PostgreSQL and a Kubernetes API server"]
fn two_hundred_pods_outlast_their_leader_their_database_and_their_api_server() {
    let servers = Servers::alone();
    let mut deployment = Deployment::new(&servers, &config());
    deployment.city.env.push((RECORD_VARIABLE, String::new()));
    let city = &deployment.city;
    city.write("agent.sh", AGENT);
    symlink(gc_stand_in::LOCK, city.root.join("lock")).unwrap();
    fs::create_dir(city.root.join("locks")).unwrap();
    city.gc("start");
    city.gc("start --standby");
    timed("all 200 are up", || until("all are up", || is_whole(city)));

    let is_over = AtomicBool::new(false);
    let created = thread::scope(|scope| {
        let over = Over(&is_over);
        let clients =
            Vec::from_iter((0..CLIENTS).map(|n| scope.spawn(move || load(city, n, over.0))));
        await_service(city);
        let (first, second) = (city.controller(), standby(city));
        signal(first, Signal::KILL);
        timed("the leader is killed, until the standby serves", || await_leader(city, second));
        await_service(city);

        city.gc("start --standby");
        let third = standby(city);
        signal(second, Signal::STOP);
        timed("the leader is paused, until the standby serves", || await_leader(city, third));
        await_service(city);
        signal(second, Signal::CONT);
        assert_eq!(standby(city), second);

        servers.control("stop postgres");
        city.logs("refused");
        servers.control("start postgres");
        timed("PostgreSQL is back, until both controllers are", || _ = standby(city));
        await_service(city);

        servers.control("stop apiserver");
        until("the leader is blind", || !city.gc("status")["runtime_error"].is_null());
        servers.control("start apiserver");
        timed("the API server is back, until the leader sees", || {
            until("it sees", || city.gc("status")["runtime_error"].is_null())
        });
        await_service(city);
        drop(over);
        Vec::from_iter(clients.into_iter().flat_map(|client| client.join().unwrap()))
    });

    let manual = city.sessions().into_iter().filter(|session| session["origin"] == "manual");
    manual.for_each(|it| _ = city.gc(&format!("session close {}", it["id"].as_str().unwrap())));
    let names = BTreeSet::from_iter((0..SESSIONS).map(|n| format!("s{n}")));
    until("each name has its one process", || is_whole(city) && running(city) == names);
    assert_eq!(city.read("doubles"), "", "two runtimes at once");
    assert_eq!(deployment.pods().len(), SESSIONS);
    let (sessions, mut restarts) = (city.sessions(), 0);
    for (number, name) in (0..SESSIONS).map(|n| (n, format!("s{n}"))) {
        let session = sessions.iter().find(|session| session["identity"] == name).unwrap();
        assert!(number < RESTLESS || session["epoch"] == 1, "{session}");
        restarts += session["epoch"].as_u64().unwrap() - 1;
    }
    let records = records(city);
    for (title, id) in &created {
        let stored = records.iter().filter(|(_, record)| record["title"] == **title);
        let stored = Vec::from_iter(stored.map(|(id, _)| id));
        assert!(
            stored.len() <= 1 && id.iter().all(|id| stored == [id]),
            "{title} {id:?}: {stored:?}"
        );
    }
    let acknowledged = created.iter().filter(|(_, id)| id.is_some()).count();
    assert!(acknowledged > 0 && restarts > 0);
    println!("{acknowledged} of {} writes acknowledged; {restarts} restarts", created.len());
    timed("all 200 are stopped", || assert_eq!(text(&city.run("stop").stdout), "City stopped.\n"));
    assert_eq!((running(city).len(), deployment.pods().len()), (0, 0));
}

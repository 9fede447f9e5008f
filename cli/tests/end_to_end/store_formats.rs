//! A store of each format, as the `gc` of its day wrote it, which every later one must open whole.
//!
//! They lie in `cli/tests/stores`, each beside its export. With `GC_WRITE_STORE` set, the test first
//! writes those of the current format.

use std::{
    env, fs,
    path::{Path, PathBuf},
};

use gc_adapters::{
    city::CityDir,
    command::{self, Served},
    store::Store,
    transfer,
};
use gc_core::{
    command::{Command, Idempotency, Invocation},
    config::Fingerprint,
    store::{ALL, Key},
};
use serde_json::Value;

use crate::city::{City, text, until};

const CONFIG: &str = "
daemon.max_restarts = 2
rigs = [{ name = 'app', path = '.' }]
agent = [
    { name = 'helper', env.TONE = 'dry', idle_timeout = '1h', nudge = 'hello' },
    { name = 'worker', dir = 'app', max_active_sessions = 1, scale_check = 'echo 1' },
    { name = 'broken', start_command = 'echo oh no; exit 3' },
]
named_session = [
    { name = 'mayor', template = 'helper', mode = 'always' },
    { name = 'wreck', template = 'broken', mode = 'always' },
]
";
const REQUEST: &str = "request-1";

fn fixture(version: i64, ending: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("tests/stores/v{version}.{ending}"))
}

/// Runs a city until it has records of every kind, and keeps it as a power cut would.
fn write_fixture(version: i64) {
    let city = City::new(CONFIG).start();
    city.once("mayor", "active");
    city.once("wreck", "archived");
    let first = city.gc("work create first")["id"].take();
    for line in [
        "session close mayor",
        "session wake mayor",
        "session pin mayor",
        "session new helper --alias pad",
        "session suspend pad",
        "session nudge pad later",
        "session nudge mayor now",
        "mail send mayor café ☕",
        "sling mayor owned",
        "sling template:app/worker routed",
        &format!("work create second --blocked-by {}", first.as_str().unwrap()),
        &format!("work update {} --max-tokens 5", first.as_str().unwrap()),
        &format!(
            "work close {} --reason early",
            city.gc("work create done")["id"].as_str().unwrap()
        ),
        "agent suspend broken",
    ] {
        city.gc(line);
    }
    let dir = CityDir::at(&city.root).unwrap();
    let bind = Command::Bind { conversation: "chat".into(), target: "mayor".into() };
    let new = Command::CreateWork {
        title: "once".into(),
        description: "only".into(),
        blocked_by: Vec::new(),
        placement: Default::default(),
    };
    let idempotency = Some(Idempotency { key: REQUEST.into(), request: Fingerprint::of_texts([]) });
    for invocation in [bind.into(), Invocation { idempotency, ..new.into() }] {
        command::run(&dir, &mut dir.store().unwrap(), invocation, Served::Elsewhere).unwrap();
    }
    city.logs("nudge delivered");
    city.leave_unattended();
    fs::copy(city.root.join(".gc/store.db"), fixture(version, "db")).unwrap();
    fs::write(fixture(version, "jsonl"), city.run("export").stdout).unwrap();
}

fn city_of(version: i64) -> City {
    let city = City::new(CONFIG);
    fs::create_dir(city.root.join(".gc")).unwrap();
    fs::copy(fixture(version, "db"), city.root.join(".gc/store.db")).unwrap_or_else(|error| {
        panic!("format {version}: {error}; write it with GC_WRITE_STORE=1")
    });
    city
}

/// Whether `now` has all that `then` had. A later format may add fields.
fn holds(now: &Value, then: &Value) -> bool {
    match (now, then) {
        (Value::Object(now), Value::Object(then)) => {
            then.iter().all(|(key, then)| now.get(key).is_some_and(|now| holds(now, then)))
        }
        _ => now == then,
    }
}

fn assert_opens_whole(version: i64) {
    let city = city_of(version);
    let events: i64 =
        city.database().query_row("SELECT count(*) FROM journal", [], |row| row.get(0)).unwrap();
    let (then, now) =
        (fs::read_to_string(fixture(version, "jsonl")).unwrap(), text(&city.run("export").stdout));
    assert_eq!(now.lines().count(), then.lines().count());
    for (now, then) in now.lines().zip(then.lines()) {
        let [new, old] = [now, then].map(|line| serde_json::from_str::<Value>(line).unwrap());
        assert!(holds(&new["record"], &old["record"]), "{then}\nhas become\n{now}");
    }

    // What an export does not show: the journal, the indexes, the config and the requests.
    let mut store = CityDir::at(&city.root).unwrap().store().unwrap();
    let printed = text(&city.run("events --json").stdout);
    assert_eq!(printed.lines().count(), usize::try_from(events).unwrap());
    let read = store.read(|snapshot| {
        for record in transfer::parse("export", &now).unwrap().native {
            record.postings(|index, _| {
                assert!(snapshot.scan(&index, ALL).unwrap().contains(&record), "{index}");
            });
        }
        assert!(snapshot.get(&Key::Fulfilled(REQUEST.into())).unwrap().is_some());
        snapshot.city_and_config().unwrap().1
    });
    assert_eq!(read.unwrap().named_sessions().count(), 2);

    let mayor = city.gc("session show mayor");
    city.gc("start");
    city.start_number(1);
    until("the mayor is back", || city.once("mayor", "active")["epoch"] != mayor["epoch"]);
    assert_eq!(city.gc("session show mayor")["id"], mayor["id"]);
    city.assert_store_is_sound();
}

#[test]
fn a_store_is_migrated_only_under_the_controllers_lock() {
    let city = city_of(1);
    let format = || city.database().pragma_query_value(None, "user_version", |row| row.get(0));
    for line in ["status", "sling mayor more", "session show mayor", "export", "costs"] {
        assert!(city.run(line).status.success(), "{line}");
    }
    assert!(text(&city.run("attention").stdout).contains("wreck"));
    let other = City::new(CONFIG);
    fs::create_dir(other.root.join(".gc")).unwrap();
    other.gc("reload");
    other.database().pragma_update(None, "user_version", 1).unwrap();
    fs::copy(fixture(2, "jsonl"), other.root.join("new.jsonl")).unwrap();
    // The controller that holds the lock may be an older one, which could not read the new format.
    let seat =
        gc_adapters::presence::Seat::take(&gc_adapters::city::CityDir::at(&other.root).unwrap());
    assert!(other.refused("import new.jsonl", "store_failed").contains("a controller"));
    assert_eq!((format(), other.sessions().len()), (Ok(1), 0));
    drop(seat);
    other.gc("import new.jsonl");
    city.gc("start");
    assert_eq!(format(), Ok(2));
}

fn tables(city: &City) -> String {
    let select = "SELECT group_concat(sql, ';' ORDER BY name) FROM sqlite_schema";
    city.database().query_row(select, [], |row| row.get(0)).unwrap()
}

#[test]
fn a_store_of_every_format_opens_whole() {
    let new = City::new(CONFIG);
    new.gc("reload");
    let current =
        new.database().pragma_query_value(None, "user_version", |row| row.get(0)).unwrap();
    if env::var_os("GC_WRITE_STORE").is_some() {
        write_fixture(current);
    }
    assert_eq!(tables(&city_of(current)), tables(&new), "other tables need another version");
    (1..=current).for_each(assert_opens_whole);
}

//! Orders, with real commands and the real clock.

use jiff::Timestamp;
use rustix::process::Signal;
use serde_json::{Value, json};

use crate::city::{City, SCRIBE, gate, signal, text, until};

const ON: &str = "orders.enabled = true\n";

fn outcomes(city: &City, order: &str) -> Value {
    let runs = city.gc(&format!("order history {order}"));
    runs.as_array().unwrap().iter().map(|run| run["outcome"].clone()).collect()
}

#[test]
fn each_rig_gets_its_packs_orders_once_the_city_has_opted_in() {
    let body = "rigs = [{ name = 'a', path = 'a', includes = ['deck'] }, { name = 'b', path = 'b', includes = ['deck'] }]
        orders.skip = ['b/sweep']\norders.overrides = [{ name = 'sweep', rig = '*', env.WORD = '$(id)' }]\n";
    let city = City::new(&format!("{body}{SCRIBE}"));
    ["a/file", "b/file", "deck/pack.toml"].iter().for_each(|file| city.write(file, ""));
    let command = r#"echo "$GC_RIG ${PACK_DIR#$GC_CITY/} $WORD $(gc work create swept)" >> log"#;
    city.write(
        "deck/orders/sweep.toml",
        &format!("[order]\r\ngate = 'cooldown'\r\ninterval = '1h'\r\nexec = '{command}'\r\n"),
    );
    city.gc("reconcile");
    assert_eq!(
        [&city.gc("order list")[0]["state"], &city.gc("order list")[1]["state"]],
        ["off", "skipped"]
    );
    assert_eq!(city.read("a/log"), "");

    city.configure(&format!("{ON}{body}{SCRIBE}"));
    assert_eq!(city.gc("order check")[0]["name"], "a/sweep");
    city.gc("reconcile");
    city.gc("reconcile");
    assert!(city.read("a/log").starts_with("a deck $(id) gc-1 is open"), "{}", city.read("a/log"));
    assert_eq!(
        (outcomes(&city, "a/sweep"), city.read("b/log")),
        (json!(["passed"]), String::new())
    );
    let order = city.gc("--rig a order show sweep");
    let time = |value: &Value| value.as_str().unwrap().parse::<Timestamp>().unwrap();
    assert_eq!(
        time(&order["next_at"]).duration_since(time(&order["last_run"]["began_at"])).as_hours(),
        1
    );
}

#[test]
fn a_command_that_outlives_its_controller_is_reported_and_gets_no_twin() {
    let city = City::new(&format!("{ON}{SCRIBE}"));
    let order = format!(
        "order = {{ trigger = 'manual', timeout = '10s', exec = 'echo run >> log; {}' }}",
        gate("go")
    );
    city.write("orders/o.toml", &order);
    let city = city.start();
    let controller = city.controller();
    city.gc("order run o");
    city.wait_at_gate("go");
    signal(controller, Signal::KILL);
    until("it starts again", || city.run("start").status.success());
    until("it is reported", || text(&city.run("status").stdout).contains("was cut off"));
    city.gc("order run o");
    until("the next run is refused", || outcomes(&city, "o") == json!(["interrupted", "failed"]));
    assert!(city.gc("order history")[1]["reason"].as_str().unwrap().contains("still goes on"));
    assert_eq!(city.read("log"), "run\n");
    city.write("go", "");
}

#[test]
fn a_real_event_fires_an_order_whose_failure_is_kept() {
    let city = City::new(&format!("{ON}daemon.patrol_interval = '1s'\n{SCRIBE}"));
    city.write(
        "orders/o.toml",
        "order = { trigger = 'event', on = 'mail.sent', exec = 'echo no luck; exit 3' }",
    );
    let city = city.start();
    until("it has fired", || {
        city.gc("mail send human hello");
        outcomes(&city, "o")[0] == "failed"
    });
    assert_eq!(city.gc("order history o")[0]["reason"], "exit status 3\nno luck");
}

#[test]
fn a_faulty_order_gets_its_file_its_line_and_its_cause() {
    let city = City::new(&format!("{ON}{SCRIBE}"));
    for (keys, words) in [
        ("trigger = 'cron'\nschedule = '61 * * * *'", "o.toml:4: `order.schedule` cannot be read"),
        ("trigger = 'cron'\nschedule = '0 0 31 2 *'", "no time that ever comes"),
        ("trigger = 'cron'\nschedule = '0 3 * * *'\ntz = 'Mars/Olympus'", "o.toml:5: `order.tz`"),
        ("trigger = 'event'\non = 'bead.shut'", "write one of bead.closed"),
        ("trigger = 'cooldown'", "o.toml:1: `order.interval` is missing"),
        ("trigger = 'manual'\nformula = 'f'", "o.toml:2: `exec` excludes `formula`"),
    ] {
        city.write("orders/o.toml", &format!("[order]\nexec = 'true'\n{keys}"));
        let fault = city.gc("order show o")["fault"].clone();
        assert!(fault.as_str().unwrap().contains(words), "{fault}");
        assert!(text(&city.run("status").stdout).contains("the order o is not in force"));
    }
}

#[test]
fn a_migration_names_the_orders_that_it_turns_on_and_skips_dolts() {
    let city = City::new(&format!("workspace.includes = ['deck']\n{SCRIBE}"));
    city.write("deck/pack.toml", "");
    for (name, script) in [("reap", "dolt gc"), ("sweep", "touch \"$GC_CITY/swept\"")] {
        city.write(&format!("deck/scripts/{name}.sh"), script);
        let order = format!(
            "order = {{ trigger = 'cooldown', interval = '1h', exec = 'sh \"$PACK_DIR/scripts/{name}.sh\"' }}"
        );
        city.write(&format!("deck/orders/{name}.toml"), &order);
    }
    let steps = city.gc("migrate --dry-run")["steps"].clone();
    assert_eq!(steps[1], "skip the order reap, which needs Dolt");
    assert!(
        steps[2].as_str().unwrap().starts_with("turn on the order sweep: every hour"),
        "{steps}"
    );
    assert_eq!(
        (city.gc("migrate")["steps"].clone(), city.root.join("swept").exists()),
        (steps, false)
    );
    city.gc("reconcile");
    assert_eq!((outcomes(&city, "reap"), outcomes(&city, "sweep")), (json!([]), json!(["passed"])));
    assert!(city.root.join("swept").exists());
}

#[test]
#[cfg(feature = "postgres")]
#[ignore = "needs PostgreSQL"]
fn a_nightly_order_fires_once_across_a_failover() {
    use gc_stand_in::servers::Servers;
    use jiff::{SignedDuration, tz::TimeZone};

    use crate::postgres::{await_leader, city_on, standby};

    let servers = Servers::shared();
    let database = servers.database();
    let city = city_on(&servers, &database, &format!("{ON}{SCRIBE}"));
    city.write("orders/marker.toml", "order = { trigger = 'manual', exec = 'true' }");
    let night = Timestamp::now() + SignedDuration::from_secs(25);
    let schedule =
        night.to_zoned_datetime(TimeZone::get("Asia/Tokyo").unwrap()).strftime("%-S %-M %-H * * *");
    let order = format!(
        "order = {{ trigger = 'cron', schedule = '{schedule}', tz = 'Asia/Tokyo', exec = 'echo run >> log' }}"
    );
    city.write("orders/nightly.toml", &order);
    // Each leader runs the marker, and has then had the chance to run the other.
    let run_marker = |count| {
        city.gc("order run marker");
        until("the leader is at work", || {
            outcomes(&city, "marker") == json!(vec!["passed"; count])
        });
    };
    let fail_over = || {
        city.gc("start --standby");
        let next = standby(&city);
        signal(city.controller(), Signal::KILL);
        await_leader(&city, next);
    };
    city.gc("start");
    run_marker(1);
    fail_over();
    until("it has run", || outcomes(&city, "nightly") == json!(["passed"]));
    fail_over();
    run_marker(2);
    assert_eq!((city.read("log"), outcomes(&city, "nightly")), ("run\n".into(), json!(["passed"])));
}

//! SIGKILL to the controller and to commands, at random moments, while the city is under load.
//!
//! `GC_KILLS` says how often the controller is killed. `GC_SEED` fixes the commands and the delays;
//! what those meet depends on the scheduler too.

use std::{
    collections::{BTreeMap, BTreeSet},
    env,
    fs::{self, File},
    os::unix::{fs::symlink, process::ExitStatusExt},
    process::{Child, Output, Stdio},
    thread,
    time::{Duration, Instant},
};

use fastrand::Rng;
use gc_adapters::{city::CityDir, controller::RECORD_VARIABLE, presence};
use serde_json::Value;

use crate::city::{City, eventually, text, until};

const CLIENTS: usize = 3;
/// The longest that a controller is left to serve.
const LONGEST_TERM: Duration = Duration::from_millis(250);
/// What racing commands may be told. Any other error fails the test.
const REFUSALS: [&str; 4] =
    ["session_not_found", "session_not_running", "session_closed", "target_closing"];

/// A runtime holds its identity's lock for as long as any of its processes lives.
pub(crate) const AGENT: &str = r#"
identity=$GC_SESSION_ID
[ "$GC_SESSION_ORIGIN" = named ] && identity=$GC_ALIAS
exec 9>>"locks/$identity"
./lock <&9 || echo "$identity" >>doubles
echo "$GC_SESSION_ID $GC_RUNTIME_EPOCH" >>runs
[ "$GC_TEMPLATE" = worker ] || exec cat >>heard
while item=$(gc hook --claim); do
    echo "${item%% *} $GC_SESSION_ID" >>claims
    gc work close "${item%% *}"
done
gc runtime drain-ack
"#;

/// The patrol is what makes up for a command that is killed before it rings the bell.
const CONFIG: &str = "
daemon = { patrol_interval = '500ms', max_restarts = 0, restart_window = '10s' }
agent = [
    { name = 'helper', start_command = '. ./agent.sh' },
    { name = 'worker', start_command = '. ./agent.sh', max_active_sessions = 3 },
]
named_session = [
    { name = 'mayor', template = 'helper', mode = 'always' },
    { name = 'scribe', template = 'helper' },
    { name = 'porter', template = 'helper', mode = 'always' },
]
";

fn furnish(city: City) -> City {
    city.configure(CONFIG);
    city.write("agent.sh", AGENT);
    symlink(gc_stand_in::LOCK, city.root.join("lock")).unwrap();
    fs::create_dir(city.root.join("locks")).unwrap();
    city
}

/// Unrecorded, or a controller would spend its short life on its tape.
fn spawn(city: &City, line: &str) -> Child {
    let mut command = city.command(&Vec::from_iter(line.split(' ')));
    command.arg("--json").env_remove(RECORD_VARIABLE);
    command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
}

fn kill_within(mut child: Child, longest: Duration, rng: &mut Rng) -> Output {
    thread::sleep(longest.mul_f64(rng.f64()));
    child.kill().unwrap();
    child.wait_with_output().unwrap()
}

fn was_killed(output: &Output) -> bool {
    output.status.signal() == Some(9)
}

/// One in four dies while it comes up, and the others while they serve.
fn kill_controllers(city: &City, kills: u64, rng: &mut Rng) {
    let (dir, mut coming_up) = (CityDir::at(&city.root).unwrap(), Duration::ZERO);
    for _ in 0..kills {
        let (began, mut controller) = (Instant::now(), spawn(city, "start --foreground"));
        let early = rng.u8(..4) == 0;
        if !early {
            until("the controller serves", || {
                presence::serving(&dir).unwrap().is_some()
                    || controller.try_wait().unwrap().is_some()
            });
            coming_up = began.elapsed();
        }
        let output = kill_within(controller, if early { coming_up } else { LONGEST_TERM }, rng);
        assert!(was_killed(&output) && output.stderr.is_empty(), "{output:?}");
    }
}

/// Someone who runs commands, and remembers what was acknowledged.
struct Client<'a> {
    city: &'a City,
    rng: Rng,
    /// How long the last command that was left alone took.
    usual: Duration,
    killed: usize,
    /// The ID of each record that was created, with text that it must hold.
    created: Vec<(String, String)>,
    closed: Vec<String>,
    /// A manual session that was created, and that nobody has tried to close.
    manual: Option<String>,
}

impl<'a> Client<'a> {
    fn new(city: &'a City, rng: Rng) -> Self {
        let (created, closed) = (Vec::new(), Vec::new());
        Self { city, rng, usual: Duration::ZERO, killed: 0, created, closed, manual: None }
    }

    /// The ID in the answer, if the command lived to give one.
    fn run(&mut self, line: &str) -> Option<String> {
        let (began, child) = (Instant::now(), spawn(self.city, line));
        let output = if self.rng.u8(..3) == 0 {
            kill_within(child, self.usual, &mut self.rng)
        } else {
            child.wait_with_output().inspect(|_| self.usual = began.elapsed()).unwrap()
        };
        if was_killed(&output) {
            self.killed += 1;
            return None;
        }
        let answer: Value = serde_json::from_slice(&output.stdout).unwrap_or_default();
        let refused = REFUSALS.iter().any(|code| answer["error"]["code"] == *code);
        assert!(output.status.success() || refused, "{line}: {}", text(&output.stderr));
        answer["id"].as_str().map(String::from)
    }

    fn create(&mut self, line: &str) -> Option<String> {
        let mark = format!("m{:x}", self.rng.u64(..));
        self.run(&format!("{line} {mark}")).inspect(|id| self.created.push((id.clone(), mark)))
    }

    fn close(&mut self, target: &str) {
        let closed = self.run(&format!("session close {target} --no-wait"));
        self.closed.extend(closed);
    }

    fn act(&mut self) {
        let name = ["mayor", "scribe"][self.rng.usize(..2)];
        match self.rng.u8(..12) {
            0..3 => drop(self.create("sling template:worker")),
            3 => drop(self.create(&format!("mail send {name}"))),
            4 => drop(self.create("session nudge porter")),
            5 | 6 => drop(self.run(&format!("session wake {name} --no-wait"))),
            7 => drop(self.run(&format!("session kill {name}"))),
            8 => drop(self.run(&format!("session reset {name}"))),
            9 | 10 => self.close(name),
            _ => match self.manual.take() {
                Some(id) => self.close(&id),
                None => self.manual = self.create("session new helper --no-wait --alias"),
            },
        }
        // Leaves the workers time to keep up.
        thread::sleep(self.usual.mul_f64(2.0 * self.rng.f64()));
    }

    fn assert_nothing_is_lost(&self, records: &BTreeMap<String, Value>) {
        for (id, mark) in &self.created {
            let record = records.get(id).unwrap_or_else(|| panic!("{id} is lost"));
            assert!(record.to_string().contains(mark), "{id} should hold {mark}: {record}");
        }
        self.closed.iter().for_each(|id| assert_eq!(records[id]["state"], "closed", "{id}"));
        self.manual.iter().for_each(|id| assert_eq!(records[id]["state"], "active", "{id}"));
    }
}

pub(crate) fn records(city: &City) -> BTreeMap<String, Value> {
    let record = |line: &str| {
        let line: Value = serde_json::from_str(line).unwrap();
        let record = line["record"].as_object().unwrap().values().next().unwrap().clone();
        Some((
            record["id"].as_str().filter(|_| !line.to_string().contains("gc.v2"))?.to_owned(),
            record,
        ))
    };
    text(&city.run("export").stdout).lines().filter_map(record).collect()
}

/// The identities that are active, once nothing is left to do.
fn converge(city: &City) -> BTreeSet<String> {
    let mut left = usize::MAX;
    while left > 0 {
        left = eventually("the workers get on", || {
            Some(city.gc("work list").as_array().unwrap().len()).filter(|now| *now < left)
        });
    }
    eventually("the city has converged", || {
        let (sessions, runs) = (city.gc("session list"), city.read("runs"));
        let has_run = |session: &Value| {
            runs.contains(&format!("{} {}\n", session["id"].as_str().unwrap(), session["epoch"]))
        };
        let mut active = BTreeSet::new();
        for session in sessions.as_array().unwrap() {
            let steady = session["closing"] == false
                && session["wake_pending"] == false
                && session["stopping"].is_null()
                && session["state"] != "creating";
            steady.then_some(())?;
            if session["state"] == "active" {
                (session["origin"] != "ephemeral" && has_run(session)).then_some(())?;
                let identity = session["identity"].as_str().or(session["id"].as_str());
                assert!(active.insert(identity.unwrap().to_owned()), "{sessions}");
            }
        }
        let nudges = city.gc("session show porter")["nudges"].clone();
        let delivered = nudges.as_array().is_some_and(Vec::is_empty);
        (active.contains("mayor") && active.contains("porter") && delivered).then_some(active)
    })
}

/// The identities that have a runtime, by the agents' own account.
pub(crate) fn running(city: &City) -> BTreeSet<String> {
    let locks = fs::read_dir(city.root.join("locks")).unwrap().map(Result::unwrap);
    let held = locks.filter(|lock| File::open(lock.path()).unwrap().try_lock().is_err());
    held.map(|lock| lock.file_name().into_string().unwrap()).collect()
}

fn assert_no_identity_ran_twice(city: &City) {
    assert_eq!(city.read("doubles"), "", "two runtimes at once");
}

fn survive(city: City) -> City {
    let number = |name, default| env::var(name).map_or(default, |text| text.parse().unwrap());
    let (kills, seed) = (number("GC_KILLS", 25), number("GC_SEED", 1));
    let (city, mut rng) = (furnish(city), Rng::with_seed(seed));
    let mut clients = [(); CLIENTS].map(|()| Client::new(&city, rng.fork()));
    thread::scope(|scope| {
        let killer = scope.spawn(|| kill_controllers(&city, kills, &mut rng));
        thread::scope(|scope| {
            for client in &mut clients {
                scope.spawn(|| {
                    while !killer.is_finished() || client.killed == 0 || client.created.is_empty() {
                        client.act();
                    }
                });
            }
        });
    });
    assert!(spawn(&city, "start").wait().unwrap().success());
    let active = converge(&city);
    assert_no_identity_ran_twice(&city);
    assert_eq!(running(&city), active);
    assert_eq!(city.gc("status")["degraded"], false);
    let records = records(&city);
    // What has been typed may not have been read yet.
    let nudges = records.values().filter(|record| record["status"] == "delivered");
    let typed = Vec::from_iter(nudges.map(|nudge| nudge["text"].as_str().unwrap()));
    until("every nudge has arrived", || {
        let heard = city.read("heard");
        typed.iter().all(|text| heard.contains(text))
    });
    clients.iter().for_each(|client| client.assert_nothing_is_lost(&records));
    let (claims, mut owners) = (city.read("claims"), BTreeMap::new());
    for (item, owner) in claims.lines().filter_map(|claim| claim.split_once(' ')) {
        assert_eq!(*owners.entry(item).or_insert(owner), owner, "{item} was claimed twice");
    }
    assert!(spawn(&city, "stop").wait().unwrap().success());
    assert_eq!(running(&city), BTreeSet::new());
    let total = |count: fn(&Client) -> usize| clients.iter().map(count).sum::<usize>();
    println!(
        "seed {seed}: {kills} controllers and {} commands killed; {} records and {} closes acknowledged; {} runtimes",
        total(|client| client.killed),
        total(|client| client.created.len()),
        total(|client| client.closed.len()),
        city.read("runs").lines().count(),
    );
    city
}

#[test]
fn a_city_survives_kills_at_random_moments() {
    survive(City::empty("subprocess")).assert_store_is_sound();
}

#[test]
#[ignore = "needs tmux"]
fn a_city_under_tmux_survives_them_too() {
    survive(City::empty("tmux")).assert_store_is_sound();
}

#[cfg(feature = "postgres")]
#[test]
#[ignore = "needs PostgreSQL"]
fn a_city_on_postgres_survives_them_too() {
    let servers = gc_stand_in::servers::Servers::shared();
    let (mut city, database) = (City::empty("subprocess"), servers.database());
    city.preamble = format!("store.url = '{}'\n", database.plain_url);
    survive(city);
    let dangling = "SELECT count(*) FROM gc_postings WHERE key NOT IN (SELECT key FROM gc_records)";
    let gaps = "SELECT journal_end - (SELECT count(*) FROM gc_journal) FROM gc_store";
    assert_eq!([dangling, gaps].map(|query| database.sql(query)), ["0\n"; 2]);
}

#[test]
#[should_panic(expected = "two runtimes at once")]
fn the_agents_notice_a_second_runtime() {
    let (city, twin) =
        (furnish(City::empty("subprocess")).start(), furnish(City::empty("subprocess")));
    converge(&city);
    fs::remove_dir(twin.root.join("locks")).unwrap();
    symlink(city.root.join("locks"), twin.root.join("locks")).unwrap();
    twin.gc("start");
    converge(&twin);
    assert_no_identity_ran_twice(&twin);
}

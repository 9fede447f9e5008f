//! Runs the release `gc` beside runit and supervisord, and prints ratios. `benches/peers.sh` builds
//! and starts it. Arguments choose among the groups of measurements.

mod bench;
mod history;
mod supervisors;
mod work;

use std::{
    env, fs,
    process::Command,
    thread,
    time::{Duration, Instant, SystemTime},
};

use gc_benches::{Fallible, Scenario, Situation};

use self::{
    bench::{Bench, children_of, last_write, medians, proc_number, run, sibling},
    supervisors::{Kind, Supervisor},
};

const SESSIONS: usize = 100;
const SAMPLES: usize = 41;
const SUBPROCESS: Kind = Kind::Gc { runtime: "subprocess" };
/// runit waits before it restarts a service that ran for less than a second.
const SETTLING: Duration = Duration::from_secs(2);
/// Longer than a patrol.
const IDLE_WATCH: Duration = Duration::from_secs(35);

type Group = (&'static str, fn() -> Fallible<()>);
const GROUPS: [Group; 9] = [
    ("running", running),
    ("tmux", under_tmux),
    ("cold", cold_start),
    ("idle", idle),
    ("instructions", instructions),
    ("pass", pass_time),
    ("history", with_history),
    ("claim", claims),
    ("work", at_work),
];

fn main() -> Fallible<()> {
    let chosen = Vec::from_iter(env::args().skip(1));
    if let Some(word) = chosen.iter().find(|word| GROUPS.iter().all(|(name, _)| name != word)) {
        return Err(format!("`{word}` is none of {:?}", GROUPS.map(|(name, _)| name)).into());
    }
    println!("| Work | gc | Against | | Ratio | Target | |\n|---|--:|---|--:|--:|--:|---|");
    let is_chosen = |name: &str| chosen.is_empty() || chosen.iter().any(|word| word == name);
    GROUPS.iter().filter(|(name, _)| is_chosen(name)).try_for_each(|(_, group)| group())
}

fn row(work: &str, ours: f64, (peer, theirs): (&str, f64), unit: &str, target: Option<f64>) {
    let digits = if unit == "ms" { 2 } else { 0 };
    let ratio = ours / theirs;
    let verdict = target.map_or("", |target| if ratio <= target { "met" } else { "missed" });
    let target = target.map(|target| target.to_string()).unwrap_or_default();
    println!(
        "| {work} | {ours:.digits$} {unit} | {peer} | {theirs:.digits$} {unit} | {ratio:.3} | {target} | {verdict} |"
    );
}

fn timed(work: &str, ours: Duration, (peer, theirs): (&str, Duration), target: f64) {
    let ms = |time: Duration| time.as_secs_f64() * 1e3;
    row(work, ms(ours), (peer, ms(theirs)), "ms", Some(target));
}

fn running() -> Fallible<()> {
    let start = |kind| Supervisor::start(kind, SESSIONS);
    let (gc, runit, supervisord) =
        (start(SUBPROCESS)?, start(Kind::Runit)?, start(Kind::Supervisord)?);
    thread::sleep(SETTLING);
    let [ours, sv, ctl] =
        medians(SAMPLES, |_| Ok([gc.status()?, runit.status()?, supervisord.status()?]))?;
    timed("`gc status`", ours, ("`sv status`", sv), 1.25);
    timed("`gc status`", ours, ("`supervisorctl status`", ctl), 0.04);
    let [replaced, theirs, woken] = medians(SAMPLES, |number| {
        Ok([gc.replacement(number)?, runit.replacement(number)?, gc.wake()?])
    })?;
    timed("Kill to replacement", replaced, ("runit", theirs), 2.0);
    timed("Wake to a live process", woken, ("kill to replacement", replaced), 3.0);
    Ok(())
}

fn under_tmux() -> Fallible<()> {
    let (gc, bare) = (Supervisor::start(Kind::Gc { runtime: "tmux" }, SESSIONS)?, Bench::new()?);
    let tmux = || {
        let mut command = Command::new("tmux");
        command.args(["-f", "/dev/null", "-S"]).arg(bare.path("tmux")).env("SHELL", "/bin/sh");
        command
    };
    let child = format!("exec {}", bare.child()?);
    let new_session = || bare.launch(tmux().args(["new-session", "-d", &child]));
    let measured = (0..SESSIONS).try_for_each(|_| new_session().map(drop)).and_then(|()| {
        medians(SAMPLES, |number| Ok([gc.replacement(number)?, new_session()?, gc.wake()?]))
    });
    run(tmux().arg("kill-server"))?;
    let [replaced, theirs, woken] = measured?;
    timed("Kill to replacement, tmux", replaced, ("`tmux new-session`", theirs), 5.0);
    timed("Wake to a live process, tmux", woken, ("kill to replacement", replaced), 3.0);
    Ok(())
}

fn cold_start() -> Fallible<()> {
    let cold = |kind, count| Supervisor::start(kind, count).map(|it| it.cold_start);
    let [ours, runit, supervisord, large] = medians(5, |_| {
        let peers = (cold(Kind::Runit, SESSIONS)?, cold(Kind::Supervisord, SESSIONS)?);
        Ok([cold(SUBPROCESS, SESSIONS)?, peers.0, peers.1, cold(SUBPROCESS, 10 * SESSIONS)?])
    })?;
    timed("Cold start", ours, ("runit", runit), 1.0);
    timed("Cold start", ours, ("supervisord", supervisord), 1.0);
    timed("Cold start of 1,000", large, ("of 100", ours), 12.0);
    Ok(())
}

fn idle() -> Fallible<()> {
    let start = |kind| Supervisor::start(kind, SESSIONS);
    let (gc, supervisord) = (start(SUBPROCESS)?, start(Kind::Supervisord)?);
    let under_tmux = start(Kind::Gc { runtime: "tmux" })?;
    thread::sleep(SETTLING);
    // A child adds its page faults to its parent's count when it is reaped.
    let doings = |gc: &Supervisor| -> Fallible<(SystemTime, u64)> {
        let stat = fs::read_to_string(format!("/proc/{}/stat", gc.process.id()))?;
        let faults_of_children = stat.split(' ').nth(10).ok_or("no such field")?.parse()?;
        Ok((last_write(&gc.bench.path(""))?, faults_of_children))
    };
    let before = [doings(&gc)?, doings(&under_tmux)?];
    thread::sleep(IDLE_WATCH);
    let quiet = before == [doings(&gc)?, doings(&under_tmux)?];
    let verdict = if quiet { "none | | | | none | met" } else { "some | | | | none | missed" };
    println!("| Idle: writes and processes, both runtimes | {verdict} |");

    // It would share the pages of the program, and halve their part in the other's figure.
    drop(under_tmux);
    let memory = |pid, kind| proc_number(pid, "smaps_rollup", kind).map(|size| size as f64);
    let (ours, theirs) = (gc.process.id(), supervisord.process.id());
    let peer = ("supervisord", memory(theirs, "Rss:")?);
    row("Idle: resident memory of the controller", memory(ours, "Rss:")?, peer, "KiB", Some(0.5));
    let (mut whole, mut helpers) = (0.0, vec![ours]);
    while let Some(pid) = helpers.pop() {
        if gc.children.iter().all(|child| child.as_raw_pid().cast_unsigned() != pid) {
            whole += memory(pid, "Pss:")?;
            helpers.extend(children_of(pid)?);
        }
    }
    let peer = ("supervisord", memory(theirs, "Pss:")?);
    row("Idle: proportional memory, with the keepers", whole, peer, "KiB", Some(0.5));
    Ok(())
}

fn instructions() -> Fallible<()> {
    let bench = Bench::new()?;
    let per_session = |sessions: u32| -> Fallible<f64> {
        let counts = bench.path("counts");
        run(Command::new("valgrind")
            .args(["--quiet", "--tool=callgrind"])
            .arg("--toggle-collect=*counted_pass*")
            .arg(format!("--callgrind-out-file={}", counts.display()))
            .arg(sibling("steady-pass")?)
            .arg(sessions.to_string()))?;
        let counts = fs::read_to_string(counts)?;
        let total = counts.lines().find_map(|line| line.strip_prefix("totals: "));
        Ok(total.ok_or("callgrind gave no total")?.parse::<f64>()? / f64::from(sessions))
    };
    let mut smaller = None;
    for sessions in [100, 1_000, 10_000] {
        let (work, cost) =
            (format!("Steady pass of {sessions}, a session"), per_session(sessions)?);
        row(&work, cost, ("the budget", 2000.0), "instructions", Some(1.0));
        if let Some(smaller) = smaller.replace(cost) {
            row(&work, cost, ("of a tenth as many", smaller), "instructions", Some(1.2));
        }
    }
    Ok(())
}

fn pass_time() -> Fallible<()> {
    let per_session = |sessions: u32| -> Fallible<f64> {
        let scenario = Scenario::new(Situation::Steady, sessions.into())?;
        let store = scenario.prefetched()?;
        let [time] = medians(SAMPLES, |_| {
            let began = Instant::now();
            scenario.pass(&store).map(|_| [began.elapsed()])
        })?;
        Ok(time.as_secs_f64() * 1e9 / f64::from(sessions))
    };
    let (large, small) = (per_session(100_000)?, per_session(1_000)?);
    row("Steady pure pass of 100,000, a session", large, ("of 1,000", small), "ns", Some(2.0));
    Ok(())
}

fn with_history() -> Fallible<()> {
    let start = |past| Supervisor::start_on(history::with_past(past)?, SUBPROCESS, SESSIONS);
    let (old, new) = (start(1_000_000)?, start(0)?);
    thread::sleep(SETTLING);
    let mut passes = (history::pass_timer(&old.bench)?, history::pass_timer(&new.bench)?);
    let [ours, theirs] = medians(10 * SAMPLES, |_| Ok([passes.0()?, passes.1()?]))?;
    timed("A pass after a million records", ours, ("after none", theirs), 1.2);
    let [ours, theirs] = medians(SAMPLES, |_| Ok([old.wake()?, new.wake()?]))?;
    timed("A wake after a million records", ours, ("after none", theirs), 1.2);
    Ok(())
}

fn claims() -> Fallible<()> {
    let (long, short) = (history::with_queue(100_000)?, history::with_queue(100)?);
    let [ours, theirs] =
        medians(SAMPLES, |_| Ok([history::claim(&long)?, history::claim(&short)?]))?;
    timed("`gc hook --claim` of 100,000 items", ours, ("of 100", theirs), 1.5);
    Ok(())
}

fn at_work() -> Fallible<()> {
    let untargeted = |work: &str, [ours, theirs]: [Duration; 2], peer| {
        row(work, ours.as_secs_f64() * 1e3, (peer, theirs.as_secs_f64() * 1e3), "ms", None)
    };
    for runtime in ["subprocess", "tmux"] {
        let times = work::reminder(runtime, SAMPLES)?;
        untargeted(&format!("`gc sling` to the reminder, {runtime}"), times, "a nudge");
    }
    untargeted("Closing a step to the claim of the next", work::next_step(SAMPLES)?, "a wake");
    let (many, one) = (work::throughput(50, 2000)?, work::throughput(1, 2000)?);
    row("Through 50 workers", many, ("through one", one), "items/s", None);
    Ok(())
}

//! The paths that users feel: from a command to the agent that it is meant for.

use std::{
    fmt::Write,
    thread,
    time::{Duration, Instant},
};

use gc_benches::Fallible;

use crate::{
    bench::{BREATH, Bench, medians, run},
    supervisors::{Supervisor, gc},
};

/// From `gc sling` to the reminder as a line of an idle session's input, and the same for a nudge.
pub(crate) fn reminder(runtime: &'static str, samples: usize) -> Fallible<[Duration; 2]> {
    let bench = Bench::new()?;
    let names = (0..samples)
        .map(|it| format!("{{ name = 's{it}', template = 'child', mode = 'always' }},"));
    let city = format!(
        "session.provider = '{runtime}'\nagent = [{{ name = 'child', start_command = 'exec {} listens' }}]\n\
         named_session = [{}]",
        bench.child()?,
        String::from_iter(names)
    );
    let city = Supervisor::of_city(bench, &city, samples)?;
    thread::sleep(10 * BREATH);
    let told = |words: String| city.bench.launch(&mut gc(&city.bench, &words)?);
    medians(samples, |it| {
        Ok([told(format!("sling s{it} job"))?, told(format!("session nudge s{it} hi"))?])
    })
}

/// From closing a step to the claim of the next by a worker that has to be started for it, and to the
/// life of a session that is only woken.
pub(crate) fn next_step(samples: usize) -> Fallible<[Duration; 2]> {
    let bench = Bench::new()?;
    let child = bench.child()?;
    let mut city = format!(
        "session.provider = 'subprocess'\nnamed_session = [{{ name = 'sleeper', template = 'child' }}]\n\
         agent = [{{ name = 'child', start_command = 'exec {child}' }},\n"
    );
    let mut formula = String::from("formula = 'chain'\ncontract = 'graph.v2'\n");
    for step in 0..=samples {
        writeln!(
            city,
            "{{ name = 'a{step}', start_command = 'gc hook --claim && exec {child}' }},"
        )?;
        writeln!(formula, "[[steps]]\nid = 's{step}'\nmetadata.gc.run_target = 'a{step}'")?;
        formula.extend(step.checked_sub(1).map(|before| format!("needs = ['s{before}']\n")));
    }
    bench.write("formulas/chain.toml", &formula)?;
    let city = Supervisor::of_city(bench, &(city + "]"), 0)?;
    city.bench.launch(&mut gc(&city.bench, "sling template:child chain --formula")?)?;
    let close =
        |step| city.bench.launch(&mut gc(&city.bench, &format!("work close gc-1.s{step}"))?);
    medians(samples, |step| Ok([close(step)?, city.wake()?]))
}

/// How many items a second so many workers claim and close, from the first claim until all are done.
pub(crate) fn throughput(workers: usize, items: usize) -> Fallible<f64> {
    let bench = Bench::new()?;
    let child = bench.child()?;
    // Each reports when it is up and when it is done, and begins on the word that it is sent.
    let script = format!(
        "{child} &\nread word\nwhile item=$(gc hook --claim); do gc work close \"${{item%% *}}\"; done\nexec {child}"
    );
    bench.write("worker.sh", &script)?;
    let item = |it| {
        format!(
            "{{\"id\":\"x-{it}\",\"title\":\"job\",\"metadata\":{{\"gc.routed_to\":\"worker\"}}}}\n"
        )
    };
    let queue = bench.write("queue", &String::from_iter((0..items).map(item)))?;
    let city = format!(
        "session.provider = 'subprocess'\nagent = [{{ name = 'worker', start_command = '. ./worker.sh', \
         min_active_sessions = {workers}, max_active_sessions = {workers} }}]"
    );
    let city = Supervisor::of_city(bench, &city, workers)?;
    run(gc(&city.bench, "import")?.arg(queue))?;
    let began = Instant::now();
    run(&mut gc(&city.bench, "mail send --all --notify go")?)?;
    (0..workers).try_for_each(|_| city.bench.birth().map(drop))?;
    let rate = items as f64 / began.elapsed().as_secs_f64();
    let left = gc(&city.bench, "work list --json")?.output()?.stdout;
    (left.trim_ascii() == b"[]").then_some(rate).ok_or("not every item was closed".into())
}

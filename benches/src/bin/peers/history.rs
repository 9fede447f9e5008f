//! Cities with a long past, and with a long queue.

use std::time::{Duration, Instant};

use gc_adapters::{city::CityDir, clock, store::Store};
use gc_benches::{Fallible, fill};
use gc_core::{
    bead::{Bead, Origin, State},
    config::Fingerprint,
    fleet::Fleet,
    names::{BeadId, WorkId},
    reconcile::{Memory, reconcile},
    runtime::Observation,
    store::Record,
    work::{Work, WorkStatus},
};

use crate::{
    bench::{Bench, run},
    supervisors::{configure_gc, gc},
};

/// A city that has never run, with `records` in its store.
fn city_of(records: impl Iterator<Item = Record>) -> Fallible<Bench> {
    let bench = Bench::new()?;
    configure_gc(&bench, "subprocess", 0)?;
    fill(&mut CityDir::at(&bench.path(""))?.store()?, records)?;
    Ok(bench)
}

fn ephemeral(serial: u64) -> Bead {
    Bead::new(BeadId::from_serial(serial), "child".into(), Origin::Ephemeral, clock::now())
}

fn routed(serial: u64) -> Work {
    let work = Work::new(WorkId::from_serial(serial), "an item".into(), clock::now());
    Work { routed_to: Some("child".into()), ..work }
}

/// A third each of closed beads, retired beads and finished items.
pub(crate) fn with_past(records: u64) -> Fallible<Bench> {
    city_of((1..=records).map(|serial| match serial % 3 {
        0 => Bead { state: State::Closed, ..ephemeral(serial) }.into(),
        1 => Bead { state: State::Drained, ..ephemeral(serial) }.into(),
        _ => {
            let assignee = Some(BeadId::from_serial(serial - 1).token());
            Work { status: WorkStatus::Closed, assignee, ..routed(serial) }.into()
        }
    }))
}

/// What times the reading and deciding of one pass over a running city. Its plan is dropped.
pub(crate) fn pass_timer(bench: &Bench) -> Fallible<impl FnMut() -> Fallible<Duration> + use<>> {
    let city = CityDir::at(&bench.path(""))?;
    let mut store = city.store()?;
    store.remember_reads();
    let observation: Observation =
        gc_adapters::runtimes::Runtimes::local(&city, store.id()).observe();
    Ok(move || {
        let (began, now) = (Instant::now(), clock::now());
        let fleet = store.read(|snapshot| Fleet::read(snapshot, Some(&observation), now))??;
        reconcile(fleet, &observation, &mut Memory::new(Fingerprint::of_texts([])), &now);
        Ok(began.elapsed())
    })
}

/// A worker, `gc-1`, and `items` that are routed to its config.
pub(crate) fn with_queue(items: u64) -> Fallible<Bench> {
    let queue = (2..items + 2).map(|serial| routed(serial).into());
    city_of(queue.chain([ephemeral(1).into()]))
}

/// Times a claim, and then gives the item back, so that the queue keeps its length.
pub(crate) fn claim(bench: &Bench) -> Fallible<Duration> {
    let took = run(gc(bench, "hook --claim")?.env("GC_SESSION_ID", "gc-1"))?;
    run(gc(bench, "work requeue gc-2")?.env("GC_SESSION_ID", "gc-1"))?;
    Ok(took)
}

//! Makes one steady pass over a city of the given size, for callgrind to count.

use std::env;

use gc_benches::{Fallible, Prefetched, Scenario, Situation};

fn main() -> Fallible<()> {
    let sessions = env::args().nth(1).ok_or("give the number of sessions")?.parse()?;
    let scenario = Scenario::new(Situation::Steady, sessions)?;
    counted_pass(&scenario, &scenario.prefetched()?)
}

#[inline(never)]
fn counted_pass(scenario: &Scenario, store: &Prefetched) -> Fallible<()> {
    scenario.pass(store).map(drop)
}

//! Makes one steady pass over a city of the given size, for callgrind to count.

use std::{env, hint::black_box};

use gc_benches::{Fallible, Input, Scenario, Situation};

fn main() -> Fallible<()> {
    let sessions = env::args().nth(1).ok_or("give the number of sessions")?.parse()?;
    counted_pass(Scenario::new(Situation::Steady, sessions)?.input()?);
    Ok(())
}

#[inline(never)]
fn counted_pass(input: Input) {
    black_box(input.reconcile());
}

//! The pure pass, on a city that is already read.

use std::error::Error;

use criterion::{BatchSize, BenchmarkId, Criterion};
use gc_benches::{Input, Scenario};

fn main() -> Result<(), Box<dyn Error>> {
    let mut criterion = Criterion::default().configure_from_args();
    for sessions in [100, 1_000, 10_000] {
        let Scenario { cold, steady } = Scenario::of(sessions)?;
        for (name, input) in [("steady pass", steady), ("first pass", cold)] {
            criterion.bench_with_input(
                BenchmarkId::new(name, sessions),
                &input,
                |bencher, input| {
                    bencher.iter_batched(|| input.clone(), Input::reconcile, BatchSize::LargeInput);
                },
            );
        }
    }
    criterion.final_summary();
    Ok(())
}

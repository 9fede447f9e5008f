//! Properties of random cities and random stories. Every run uses the same seed.

#[cfg(feature = "postgres")]
mod concurrency;
mod explanations;
mod listings;
mod pass;
mod resolver;
mod store;
mod stories;
mod verification;

use proptest::test_runner::{Config, RngSeed};

fn seeded(cases: u32) -> Config {
    Config {
        cases,
        rng_seed: RngSeed::Fixed(0x6763),
        failure_persistence: None,
        ..Config::default()
    }
}

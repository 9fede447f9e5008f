//! Benchmarks of `gc-core`.

#!/usr/bin/env bash
# The deep tier: every world under larger budgets, then many random runs of a large city.
set -euo pipefail
cd "$(dirname "$0")/.."

cargo run --profile test -p gc-proofs -- check --deep
GC_SIMULATION_RUNS=50 cargo test -p gc-tests --test model simulation

#!/usr/bin/env bash
# Has clippy read the code as it is compiled for a Mac. Nothing is run.
set -euo pipefail
cd "$(dirname "$0")/.."

tools=$(realpath -m "${CARGO_TARGET_DIR:-target}/macos")
if [[ ! -x $tools/zig/bin/cargo-zigbuild ]]; then
  # The toolchain and its library for macOS must be of one build, and conda-forge has both.
  micromamba create --quiet --yes --prefix "$tools/rust" --channel conda-forge \
    rust=1.96 rust-std-aarch64-apple-darwin=1.96
  python3 -m venv "$tools/zig"
  "$tools/zig/bin/pip" install --quiet cargo-zigbuild==0.24.1 ziglang==0.17.1
fi
PATH=$tools/rust/bin:$tools/zig/bin:$PATH CARGO_TARGET_DIR=$tools/build CARGO_PROFILE_DEV_DEBUG=false \
  cargo-zigbuild clippy --quiet --target aarch64-apple-darwin --workspace --all-targets -- -D warnings

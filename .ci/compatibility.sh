#!/usr/bin/env bash
# Checks that a program written against the last release still builds and runs.
set -euo pipefail
cd "$(dirname "$0")/.."

release=9789fd4
tools=$(realpath -m "${CARGO_TARGET_DIR:-target}/compatibility")
if [[ ! -x $tools/bin/cargo-semver-checks ]]; then
  # Unoptimized, since it takes far longer to build than to run. Its own profile would optimize its libraries.
  CARGO_PROFILE_DEV_DEBUG=false CARGO_TARGET_DIR=$tools/build \
    cargo install --quiet --locked --debug --root "$tools" cargo-semver-checks@0.51.0 \
    --config 'profile.dev.package."*".opt-level = 0'
  rm -rf "$tools/build"
fi
PATH=$tools/bin:$PATH cargo semver-checks --baseline-rev "$release" --release-type minor \
  --all-features -p gc-core -p gc-adapters -p gc-model

# The release's own embedding example, as a doctest of a crate that depends on today's gc-core.
example=$tools/example
mkdir -p "$example/src"
git show "$release:core/src/embedding.md" >"$example/src/embedding.md"
echo '#![doc = include_str!("embedding.md")]' >"$example/src/lib.rs"
cat >"$example/Cargo.toml" <<END
[package]
name = "released-example"
edition = "2024"

[dependencies]
gc-core.path = "$PWD/core"

[workspace]
END
cp Cargo.lock "$example"
cargo test --quiet --doc --manifest-path "$example/Cargo.toml" | tee "$example/result"
grep -qE '^test result: ok\. [1-9]' "$example/result"

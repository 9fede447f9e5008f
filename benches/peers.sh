#!/usr/bin/env bash
# Runs the gc of the release archive beside runit and supervisord, and prints ratios. It needs Linux, what
# contrib/release.sh does, and Debian's procps, runit, supervisor and valgrind. Arguments choose groups:
# running, tmux, cold, idle, instructions, pass, history, claim, work.
set -euo pipefail
cd "$(dirname "$0")/.."

dist=${CARGO_TARGET_DIR:-target}/dist
archive=$(contrib/release.sh)
cargo build --profile dist -p gc-benches
# How a program's file was written decides how much of it is mapped, so it is unpacked as a user's is.
tar -xzf "$archive" -C "$dist" --strip-components 2 --wildcards '*/bin/gc'
# Not /tmp, which may be in memory, where a sync costs nothing.
TMPDIR=/var/tmp exec "$dist/peers" "$@"

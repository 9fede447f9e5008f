#!/usr/bin/env bash
# Runs the release gc beside runit and supervisord, and prints ratios. It needs Linux, and Debian's
# procps, runit, supervisor, tmux and valgrind. Arguments choose groups: running, tmux, cold, idle,
# instructions, history, claim.
set -euo pipefail
cd "$(dirname "$0")/.."

cargo build --release -p gc-cli -p gc-benches
# Not /tmp, which may be in memory, where a sync costs nothing.
TMPDIR=/var/tmp exec "${CARGO_TARGET_DIR:-target}/release/peers" "$@"

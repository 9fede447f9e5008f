#!/usr/bin/env bash
# Runs the gc of the release archive beside runit and supervisord, and prints ratios. It needs Linux, and Debian's
# procps, runit, supervisor, tmux and valgrind. Arguments choose groups: running, tmux, cold, idle,
# instructions, pass, history, claim, work.
set -euo pipefail
cd "$(dirname "$0")/.."

contrib/release.sh
cargo build --profile dist -p gc-benches
# Not /tmp, which may be in memory, where a sync costs nothing.
TMPDIR=/var/tmp exec "${CARGO_TARGET_DIR:-target}/dist/peers" "$@"

#!/usr/bin/env bash
# Times commands of `bd` beside `gc hook --claim`, in a city with so many open items.
#
# usage: tracker.sh GC ITEMS [ROUNDS]
set -euo pipefail
# shellcheck source=benches/timing.sh
source "$(dirname "$0")/timing.sh"
gc=$(realpath "$1") items=$2 rounds=${3:-21}
dir=$(mktemp -d)
trap '"$gc" stop "$dir" >/dev/null; rm -rf "$dir"' EXIT
export XDG_STATE_HOME=$dir/state
cd "$dir"
cat >city.toml <<'TOML'
session.provider = "subprocess"
agent = [{ name = "worker", start_command = "exec cat", max_active_sessions = 1 }]
TOML
seq "$items" | awk '{
  printf "{\"id\":\"x-%d\",\"title\":\"item\",\"priority\":%d,\"labels\":[\"l%d\"],", $1, $1 % 5, $1
  print "\"metadata\":{\"gc.routed_to\":\"worker\"}}"
}' | "$gc" import - >/dev/null
"$gc" reconcile >/dev/null
export GC_SESSION_ID=gc-1

finish() { "$gc" work close "$("$gc" hook --claim | cut -d' ' -f1)" >/dev/null; }
for ((round = 0; round < rounds; round++)); do
  timed "$gc" hook --claim >>'hook --claim'
  finish
  # The hook takes the most urgent items, so one of the least urgent is still free.
  item=x-$((round % 19 * 5 + 4))
  timed "$gc" bd ready --json >>'bd ready'
  timed "$gc" bd ready --unassigned --metadata-field gc.routed_to=worker --limit 1 --json >>'ready --limit 1'
  timed "$gc" bd show "$item" --json >>'bd show'
  timed "$gc" bd list --label l99 --json >>'list --label'
  timed "$gc" bd update "$item" --claim >>'update --claim'
  "$gc" work requeue "$item" >/dev/null 2>&1
done
for command in 'bd ready' 'ready --limit 1' 'bd show' 'list --label' 'update --claim'; do
  compare "$command" 'hook --claim'
done

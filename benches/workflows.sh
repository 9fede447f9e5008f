#!/usr/bin/env bash
# Times a workflow of 1,000 steps beside one of 100, and counts what idle orders write.
#
# usage: workflows.sh GC [ROUNDS]
set -euo pipefail
# shellcheck source=benches/timing.sh
source "$(dirname "$0")/timing.sh"
gc=$(realpath "$1") rounds=${2:-5}
dir=$(mktemp -d)
trap '"$gc" stop "$dir" >/dev/null; rm -rf "$dir"' EXIT
export XDG_STATE_HOME=$dir/state
cd "$dir"
mkdir formulas orders
cat >city.toml <<'TOML'
session.provider = "subprocess"
daemon.patrol_interval = "1s"
orders.enabled = true
agent = [{ name = "worker", start_command = "exec cat", max_active_sessions = 0 }]
TOML

close_all() { for ((step = 0; step < $1; step++)); do "$gc" work close "gc-1.s$step"; done; }
for ((round = 0; round < rounds; round++)); do
  for steps in 1000 100; do
    # Each step needs the two that are nine and ten before it.
    seq 0 $((steps - 1)) | awk 'BEGIN { print "formula = \"f\"\ncontract = \"graph.v2\"" }
      { printf "[[steps]]\nid = \"s%d\"\n", $1 }
      $1 >= 10 { printf "needs = [\"s%d\", \"s%d\"]\n", $1 - 10, $1 - 9 }' >formulas/f.toml
    "$gc" start >/dev/null
    timed "$gc" sling template:worker f --formula >>"make $steps"
    timed "$gc" workflow show gc-1 >>"show $steps"
    timed close_all "$steps" >>"run $steps"
    "$gc" workflow show gc-1 | grep ": passed, $steps of" >/dev/null
    "$gc" stop >/dev/null
    rm -r .gc
  done
done
for part in make show run; do compare "$part 1000" "$part 100"; done

triggers=('"cooldown"\ninterval = "1h"' '"cron"\nschedule = "0 0 29 2 *"' '"event"\non = "mail.sent"'
  '"condition"\ncheck = "false"' '"manual"')
for ((order = 0; order < 50; order++)); do
  printf '[order]\nexec = "true"\ntrigger = %b\n' "${triggers[order % 5]}" >"orders/o$order.toml"
done
"$gc" start >/dev/null
sleep 5
before=$(cksum .gc/store.db .gc/store.db-wal)
sleep 20
changed=$(diff <(echo "$before") <(cksum .gc/store.db .gc/store.db-wal) | grep -c '^>' || true)
echo "50 idle orders, 20 patrols: $changed of the store's files changed"

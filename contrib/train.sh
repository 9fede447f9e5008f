#!/usr/bin/env bash
# Puts a gc through what cities commonly do, so that the compiler can learn which code runs. It needs git
# and tmux. What is left out here still works in the archive, but is compiled for size and not for speed.
#
# usage: train.sh GC
set -euo pipefail
program=$(cd "$(dirname "$1")" && pwd)/$(basename "$1")
examples=$(cd "$(dirname "$0")/../examples" && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
export XDG_STATE_HOME=$scratch/state GIT_CONFIG_GLOBAL=/dev/null GIT_{AUTHOR,COMMITTER}_{NAME,EMAIL}=training
unset GC_CITY GC_SESSION_ID GC_INSTANCE_TOKEN

gc() { "$program" "$@"; }

# Waits until gc, with the arguments after the first, prints the first.
await() {
  for _ in {1..600}; do
    if gc "${@:2}" | grep -F "$1"; then return; fi
    sleep 0.2
  done
  echo "gc ${*:2} has not printed \"$1\"" >&2
  return 1
}

# Goes to a new copy of an example.
enter() {
  cp -R "$examples/$1" "$scratch/$2"
  cd "$scratch/$2"
  rm -rf .gc
}

start() {
  trap 'gc stop' EXIT
  gc start
}

report() {
  gc status
  gc status --json
  gc session list
  gc work list
  gc events --last 50
  gc costs
  gc plan
}

agents_on() (
  enter demo "demo-$1"
  sed "s/^provider = \"subprocess\"/provider = \"$1\"/" "$examples/demo/city.toml" >city.toml
  start
  await "another batch" status
  gc session why mayor
  gc session peek mayor
  gc session answer mayor yes
  await "another batch" status
  report
)

workflow() (
  enter change change
  git init app && git -C app commit --allow-empty -m first
  gc verify --commands 1 --faults 0
  start
  gc sling template:app/worker "Greet the user" --on change
  await ": passed" workflow show gc-1
  report
)

busy_fleet() (
  mkdir "$scratch/fleet"
  cd "$scratch/fleet"
  {
    echo 'session.provider = "subprocess"'
    echo 'agent = [{ name = "worker", start_command = "exec head -n 2", max_active_sessions = 0 }]'
    printf '[[named_session]]\nname = "s%d"\ntemplate = "worker"\nmode = "always"\n' {1..60}
  } >city.toml
  start
  gc session wake s60
  for round in {1..30}; do
    item=$(gc work create "item $round" --label training)
    item=${item%% *}
    gc sling "s$round" "$item"
    gc mail send "s$round" hello
    session=$(gc session show "s$round" | grep -Eo 'gc-[0-9]+' | sed -n 1p)
    GC_SESSION_ID=$session gc hook --claim
    GC_SESSION_ID=$session gc mail inbox
    gc bd ready --json
    gc bd show "$item" --json
    gc bd update "$item" --set-metadata round="$round"
    gc work close "$item"
    # Its second line of input ends it.
    gc session nudge "s$((round + 30))" one
    gc session nudge "s$((round + 30))" two
    gc session kill "s$round"
    report
  done
)

{
  agents_on subprocess
  agents_on tmux
  workflow
  busy_fleet
} >/dev/null

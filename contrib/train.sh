#!/usr/bin/env bash
# Puts a gc through what cities commonly do, so that the compiler can learn which code runs. It needs git
# and tmux. What is left out, such as HTTP, PostgreSQL and pods, is compiled for size and not for speed.
#
# usage: train.sh GC [COUNTS]
#
# A gc that counts what it runs leaves a file in the directory COUNTS for each group of processes. They
# sort by need: a controller of plain processes, a controller of agents, and then the commands.
set -euo pipefail
program=$(cd "$(dirname "$1")" && pwd)/$(basename "$1")
examples=$(cd "$(dirname "$0")/../examples" && pwd)
scratch=$(mktemp -d)
counts=${2:-$scratch}
trap 'rm -rf "$scratch"' EXIT
# A trap waits for the subshell, which has a city to stop before its directory goes.
trap 'exit 1' HUP INT TERM
# None of it may reach the caller's own city or repository.
unset "${!GC_@}" "${!GIT_@}"
export XDG_STATE_HOME=$scratch/state GIT_CONFIG_GLOBAL=/dev/null GIT_{AUTHOR,COMMITTER}_{NAME,EMAIL}=training
export LLVM_PROFILE_FILE=$counts/3-commands-%m.profraw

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

# Goes to a new copy of an example, on a runtime. Its sessions' own commands are not counted: one that is
# stopped while it writes would spoil the counts of the others.
enter() {
  cp -R "$examples/$1" "$scratch/$1-$2"
  cd "$scratch/$1-$2"
  rm -rf .gc
  sed "s/^provider = \"subprocess\"/provider = \"$2\"/" "$examples/$1/city.toml" >city.toml
  printf '[workspace.env]\nLLVM_PROFILE_FILE = "/dev/null"\n' >>city.toml
}

# Starts a controller, whose counts go to this group.
start() {
  trap 'gc stop; wait' EXIT
  LLVM_PROFILE_FILE=$counts/$1-%m.profraw "$program" start --foreground &
  await "controller $!" status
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
  enter demo "$1"
  start 2-agents
  await "another batch" status
  gc session why mayor
  gc session peek mayor
  gc session answer mayor yes
  await "another batch" status
  report
)

workflow() (
  enter change subprocess
  git init -b main app && git -C app commit --allow-empty -m first
  gc verify --commands 1 --faults 0
  start 2-agents
  gc sling template:app/worker "Greet the user" --on change
  await ": passed" workflow show gc-1
  report
)

busy_fleet() (
  mkdir "$scratch/fleet"
  cd "$scratch/fleet"
  {
    echo 'session.provider = "subprocess"'
    echo 'agent = [{ name = "worker", start_command = "read -r _; read -r _" }]'
    printf '[[named_session]]\nname = "s%d"\ntemplate = "worker"\nmode = "always"\n' {1..60}
  } >city.toml
  start 1-plain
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
    GC_SESSION_ID=$session gc runtime drain-ack
    report
  done
  gc export >"$scratch/export"
)

move() (
  gc init "$scratch/moved"
  cd "$scratch/moved"
  gc config check
  gc import "$scratch/export"
  printf '{"id":"x-%d","title":"item","priority":1,"labels":["imported"]}\n' {1..200} | gc import -
)

{
  agents_on subprocess
  agents_on tmux
  workflow
  busy_fleet
  move
} >/dev/null

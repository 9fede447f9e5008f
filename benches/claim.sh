#!/usr/bin/env bash
# Times the claim of a next item in a worktree, beside a bare `git switch` in the same repository.
#
# usage: claim.sh GC [FILES] [ROUNDS]
set -euo pipefail
# shellcheck source=benches/timing.sh
source "$(dirname "$0")/timing.sh"
gc=$(realpath "$1") files=${2:-20000} rounds=${3:-31}
dir=$(mktemp -d)
trap '"$gc" stop "$dir/city" >/dev/null; rm -rf "$dir"' EXIT
export GIT_{AUTHOR,COMMITTER}_{NAME,EMAIL}=bench XDG_STATE_HOME=$dir/state

git init -q -b main "$dir/repo"
cd "$dir/repo"
for ((file = 0; file < files; file++)); do
  ((file % 100)) || mkdir "$((file / 100))"
  echo "$file" >"$((file / 100))/$file"
done
git add -A
git -c gc.auto=0 commit -qm first
git worktree add -q --detach "$dir/bare"

mkdir "$dir/city"
cd "$dir/city"
cat >city.toml <<'TOML'
session.provider = "subprocess"
rigs = [{ name = "app", path = "../repo" }]
agent = [{ name = "worker", dir = "app", checkout = "worktree", start_command = "exec cat" }]
TOML
{ "$gc" start && "$gc" session new app/worker; } >/dev/null
export GC_CITY=$dir/city GC_SESSION_ID=gc-1

change() { touch "$2/item-$1" && git -C "$2" add -A && git -C "$2" -c gc.auto=0 commit -qm "$1"; }

for ((round = 0; round < rounds; round++)); do
  item=$("$gc" work create "item $round")
  timed "$gc" work claim "${item%% *}" >>'gc work claim'
  change "$round" .gc/worktrees/gc-1
  "$gc" work close "${item%% *}" >/dev/null
  timed git -C "$dir/bare" switch -qc "bare-$round" main >>'git switch'
  change "$round" "$dir/bare"
done
compare 'gc work claim' 'git switch'

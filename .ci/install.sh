#!/usr/bin/env bash
# Installs gc in each of the ways that users do, and runs the demo with it, outside the checkout.
# The builds are unoptimized. Arguments choose among: archive, packages, git, upgrade.
set -euo pipefail
cd "$(dirname "$0")/.."

mkdir -p "${CARGO_TARGET_DIR:=target/install}"
CARGO_TARGET_DIR=$(cd "$CARGO_TARGET_DIR" && pwd)
export CARGO_TARGET_DIR CARGO_PROFILE_DEV_DEBUG=false CARGO_INCREMENTAL=0
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
export XDG_STATE_HOME=$scratch/state

# Builds give way to other work. The cities that are run have time limits, and do not.
cargo() { nice -n 19 cargo "$@"; }
export -f cargo

# Takes a prefix that has bin/gc, and a directory with the demo.
run_demo() (
  gc=$1/bin/gc
  "$gc" --version | grep -F "commit $(git rev-parse --short=12 HEAD)"
  cp -R "$2" "$1/city"
  cd "$1/city"
  rm -rf .gc
  trap '"$gc" stop' EXIT
  "$gc" start
  "$gc" events --watch --type bead.closed --after 0 --timeout 2m | grep -F bead.closed
)

archive() {
  rm -rf "$CARGO_TARGET_DIR/archives"
  local file prefix=$scratch/archive
  file=$(PROFILE=dev contrib/release.sh)
  (cd "${file%/*}" && shasum -a 256 -c SHA256SUMS)
  mkdir "$prefix"
  tar -xzf "$file" -C "$prefix" --strip-components 1
  if [[ $(uname) == Linux ]] && ldd "$prefix/bin/gc"; then
    echo "the archive's gc is not static" >&2
    exit 1
  fi
  grep -q 'mail' "$prefix/share/man/man1/gc-mail-send.1"
  bash -n "$prefix/share/bash-completion/completions/gc"
  run_demo "$prefix" "$prefix/share/gc/examples/demo"
  # The optimized archive is not built without this.
  contrib/train.sh "$prefix/bin/gc"
}

packages() {
  local prefix=$scratch/packages name patches=()
  cargo package --quiet --workspace --allow-dirty --no-verify
  for name in gc-core gc-adapters gc-model gc-cli; do
    mkdir -p "$prefix/$name"
    tar -xzf "$CARGO_TARGET_DIR/package/$name"-[0-9]*.crate -C "$prefix/$name" --strip-components 1 -m
    # No registry has them yet.
    [[ $name == gc-cli ]] || patches+=(--config "patch.crates-io.$name.path = '$prefix/$name'")
  done
  (cd "$prefix/gc-cli" && cargo build --quiet "${patches[@]}")
  mkdir "$prefix/bin"
  cp "$CARGO_TARGET_DIR/debug/gc" "$prefix/bin"
  run_demo "$prefix" examples/demo
}

from_git() {
  cargo install --quiet --locked --debug --git "file://$PWD" --rev "$(git rev-parse HEAD)" --root "$scratch/git" gc-cli
  run_demo "$scratch/git" examples/demo
}

# Waits until gc, with the arguments after the first, prints the first.
await() {
  for _ in {1..300}; do
    if gc "${@:2}" | grep -F "$1"; then return; fi
    sleep 0.1
  done
  return 1
}

# Sessions that the last release has started are taken over, with their input, output and exit status.
upgrade() (
  cargo install --quiet --locked --debug --git "file://$PWD" --rev 9789fd4 --root "$scratch/old" gc-cli
  cargo install --quiet --locked --debug --path cli --root "$scratch/new"
  PATH=$scratch/new/bin:$PATH
  for runtime in subprocess tmux; do (
    mkdir "$scratch/$runtime"
    cd "$scratch/$runtime"
    cat >city.toml <<END
session.provider = "$runtime"
agent = [{ name = "a", start_command = 'echo \$\$ >>pids; read line; echo "got \$line"; read line; exit 7' }]
named_session = [{ template = "a", mode = "always" }]
END
    trap 'gc stop' EXIT
    "$scratch/old/bin/gc" start
    "$scratch/old/bin/gc" session wake a
    "$scratch/old/bin/gc" stop --keep-sessions
    gc start
    gc session nudge a hello
    await "got hello" session peek a
    (($(wc -l <pids) == 1))
    gc session nudge a leave
    await "status 7" events
  ); done
)

(($#)) || set -- archive packages git upgrade
for way; do
  case $way in
    archive) archive ;;
    packages) packages ;;
    git) from_git ;;
    upgrade) upgrade ;;
    *) echo "$way is none of archive, packages, git and upgrade" >&2 && exit 2 ;;
  esac
done

#!/usr/bin/env bash
# Generates requests from the OpenAPI document, and checks the answers against it. The city is a
# temporary one on loopback, and `cat` stands in for its agents. Arguments go to `schemathesis run`.
# GC names a binary to use in place of a fresh build.
set -euo pipefail
cd "$(dirname "$0")/.."
root=$PWD

venv=${SCHEMATHESIS_VENV:-${TMPDIR:-/tmp}/gc-schemathesis-$UID}
if [[ ! -x $venv/bin/schemathesis ]]; then
  python3 -m venv "$venv"
  "$venv/bin/pip" install --quiet schemathesis==4.32.5
fi
[[ -n ${GC:-} ]] || cargo build --quiet -p gc-cli
gc=$(realpath "${GC:-${CARGO_TARGET_DIR:-target}/debug/gc}")

city=$(mktemp -d)
trap '"$gc" stop "$city" >/dev/null; rm -rf "$city"' EXIT
cd "$city"
mkdir app
cat >city.toml <<'TOML'
api.port = "auto"
session.provider = "subprocess"
workspace.start_command = "exec cat >/dev/null"
rigs = [{ name = "app", path = "app" }]
agent = [{ name = "worker", max_active_sessions = 2 }, { name = "coder", dir = "app", max_active_sessions = 2 }]
named_session = [{ name = "mayor", template = "worker" }, { name = "lead", template = "coder", dir = "app" }]
TOML
{ "$gc" start && "$gc" work create task && "$gc" mail send mayor hello; } >/dev/null

GC_API_TOKEN=$(<.gc/api-token) NO_PROXY=127.0.0.1 timeout 600 \
  "$venv/bin/schemathesis" --config-file "$root/.ci/schemathesis.toml" \
  run "$(<.gc/api-url)/openapi.json" "$@"
"$gc" status | grep -q 'controller [0-9]' || { cat .gc/controller.log >&2; exit 1; }

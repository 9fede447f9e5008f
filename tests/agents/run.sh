#!/usr/bin/env bash
# Runs the tests of the real coding agents, against a scripted model and without a network.
#
#   run.sh [FILTER]            with the pinned versions
#   run.sh --newest [FILTER]   with the newest
#   run.sh --record            records the pinned versions' screens and transcripts anew
set -euo pipefail
cd "$(dirname "$0")/../.."

packages=(
  @anthropic-ai/claude-code@2.1.358
  @openai/codex@0.177.3
  @google/gemini-cli@0.72.0
  opencode-ai@1.19.5
)
installed=$(realpath -m "${CARGO_TARGET_DIR:-target}/agents/pinned")
if [[ ${1-} == --newest ]]; then
  shift
  packages=("${packages[@]/%@[0-9]*/@latest}")
  installed=${installed%/*}/newest
  rm -rf "$installed"
fi
if [[ $(cat "$installed/packages" 2>/dev/null) != "${packages[*]}" ]]; then
  npm install --prefix "$installed" --no-audit --no-fund --loglevel error "${packages[@]}"
  echo "${packages[*]}" >"$installed/packages"
fi
export PATH=$installed/node_modules/.bin:$PATH

if [[ ${1-} == --record ]]; then
  tests/agents/isolate.sh tests/agents/record.sh | tar -x --no-same-owner -C tests/agents
  exit
fi
runner="target.'cfg(all())'.runner = ['$PWD/tests/agents/isolate.sh']"
# The same build as the other tests that need an outside program.
cargo test --profile dev --all-features -p gc-adapters -p gc-cli -p gc-tests --config "$runner" \
  --tests -- --ignored --test-threads 2 "real_agents::${1-}"

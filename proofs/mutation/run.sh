#!/usr/bin/env bash
# Measures how many small changes to the session model the quick tests notice.
#
#   proofs/mutation/run.sh [SEED [COUNT [NUMBER...]]]
#
# It prints a line for each mutant, with the first judge that caught it, and then the totals. Give
# numbers to judge only those mutants of the sample.
set -euo pipefail
cd "$(dirname "$0")/../.."
export CARGO_TARGET_DIR=$PWD/target/mutation

scratch=$CARGO_TARGET_DIR/source
rm -rf "$scratch"
mkdir -p "$scratch"
git ls-files -z --cached --others --exclude-standard | tar --null -T - -cf - | tar -xf - -C "$scratch"
cd "$scratch"

# The worlds are slow unless these two crates are optimized.
options=(--quiet --profile dev --config profile.dev.debug=false)
for crate in gc-core gc-model; do options+=(--config "profile.dev.package.$crate.opt-level=2"); done
cargo run "${options[@]}" -p gc-mutation -- core/src "${1:-1}" "${2:-300}" >mutants.tsv
sed -i.original '1i\
#![allow(warnings)]
' core/src/lib.rs
cargo build "${options[@]}" -p gc-tests -p gc-proofs --bin gc-proofs --test matrix --test commands \
  --test properties --message-format json-render-diagnostics >built.json
cargo test "${options[@]}" -p gc-tests -p gc-proofs -p gc-adapters --lib --no-run \
  --message-format json-render-diagnostics >>built.json
built() { sed -n "s|.*\"executable\":\"\([^\"]*/$1[^/\"]*\)\".*|\1|p" built.json; }
MATRIX=$(built matrix-) COMMANDS=$(built commands-) PROPERTIES=$(built properties-)
UNITS=$(built gc_adapters-) PROOFS=$(built gc-proofs)
export MATRIX COMMANDS PROPERTIES UNITS PROOFS

# Succeeds if the command does. It is cut short at its first failure, and a loop counts as one.
passes() {
  (ulimit -v 4000000 && exec timeout 120 "$@" 2>&1) | awk '/FAILED/ { exit 1 }'
}

# The quickest judge comes first. The last is slow, and so judges only the code that it is about.
judge() {
  set -o pipefail
  export GC_MUTANT=$1 RUST_BACKTRACE=0
  mutant=$(awk -F '\t' -v number="$1" '$1 == number' mutants.tsv)
  if ! passes "$MATRIX" --test-threads 1 ::memory; then
    verdict=matrix
  elif ! passes "$COMMANDS" || ! (cd adapters && passes "$UNITS" transfer:: --skip fuzz_); then
    verdict=units
  elif ! passes "$PROOFS" check race- import- bustle- close-always duplicates- mint-commands \
    unruly-worker unruly-creator stop- resignation; then
    verdict=worlds
  elif [[ $mutant =~ session/(forecast|report/why)/ ]] && ! passes "$PROPERTIES" explanations::; then
    verdict=explanations
  else
    verdict=SURVIVED
  fi
  printf '%s\t%s\n' "$verdict" "$mutant"
}
export -f passes judge

if [[ $(judge none) != SURVIVED* ]]; then
  echo "the tests fail with no mutant; mend that first" >&2
  exit 1
fi
if (($# > 2)); then printf '%s\n' "${@:3}"; else cut -f1 mutants.tsv; fi |
  xargs -P "$(getconf _NPROCESSORS_ONLN)" -n 1 bash -c 'judge "$@"' judge | tee verdicts.tsv
cut -f1 verdicts.tsv | sort | uniq -c

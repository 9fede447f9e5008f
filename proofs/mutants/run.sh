#!/usr/bin/env bash
# Applies each seeded bug to a scratch copy of the workspace, and requires the checker to report one
# of the properties that the patch names.
#
#   proofs/mutants/run.sh              every bug
#   proofs/mutants/run.sh m04 m17      some of them
#   proofs/mutants/run.sh --one-in 20  every twentieth, beginning at one that the commit's hash picks
#   proofs/mutants/run.sh --apply      only whether every patch still applies
set -euo pipefail
cd "$(dirname "$0")/../.."
root=$PWD

if [[ ${1-} == --apply ]]; then
  for patch in proofs/mutants/m*.patch; do
    git apply --check "$patch" || { echo "$patch no longer applies; fit it to core again" >&2; exit 1; }
  done
  exit
fi

if [[ ${1-} == --one-in ]]; then
  stride=${2:?--one-in needs a number}
  position=$((16#$(git rev-parse HEAD | cut -c1-6)))
  set --
  for patch in proofs/mutants/m*.patch; do
    if ((position++ % stride == 0)); then set -- "$@" "$(basename "$patch" .patch)"; fi
  done
fi

patches=()
for prefix in "${@:-m}"; do
  patches+=("$root/proofs/mutants/$prefix"*.patch)
  [[ -f ${patches[${#patches[@]} - 1]} ]] || { echo "there is no seeded bug $prefix; see proofs/mutants" >&2; exit 2; }
done

# One fixed place, so that a second run can reuse the first one's build.
scratch=$root/target/mutants/source
rm -rf "$scratch"
mkdir -p "$scratch"
trap 'rm -rf "$scratch"' EXIT
git ls-files -z --cached --others --exclude-standard | tar --null -T - -cf - | tar -xmf - -C "$scratch"
cd "$scratch"
git init -q
# Counterexamples are short, so a quick build matters more than a quick search.
export CARGO_TARGET_DIR=$root/target/mutants CARGO_PROFILE_DEV_DEBUG=false

missed=0
for patch in "${patches[@]}"; do
  name=$(basename "$patch" .patch)
  world=$(sed -n 's/^World: //p' "$patch")
  expected=$(sed -n 's/^Breaks: //p' "$patch")
  git apply "$patch"
  cargo build --quiet -p gc-proofs 2>build.log || { cat build.log >&2; echo "$name does not compile" >&2; exit 1; }
  story=$CARGO_TARGET_DIR/$name.txt
  "$CARGO_TARGET_DIR/debug/gc-proofs" check "$world" >"$story" 2>&1 || true
  found=$(sed -n 's/^[^ ]*: \([a-z][0-9]*\)_.* is violated\.$/\1/p' "$story" | tr '[:lower:]' '[:upper:]')
  if [[ -n $found && " $expected " == *" $found "* ]]; then
    echo "caught  $name: $found in $world"
  else
    echo "MISSED  $name: expected $expected, found ${found:-nothing}; see $story"
    missed=1
  fi
  git apply --reverse "$patch"
done
exit "$missed"

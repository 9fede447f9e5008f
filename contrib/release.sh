#!/usr/bin/env bash
# Builds the release archive for this machine in target/archives, and notes its checksum in SHA256SUMS.
#
#   contrib/release.sh                 with the embedded store
#   contrib/release.sh kubernetes      with this feature too
#   PROFILE=dev contrib/release.sh     unoptimized, to try the archive itself
#
# The optimized build needs git and tmux, and `rustup component add llvm-tools`. Without rustup, set
# LLVM_PROFDATA to an llvm-profdata of the LLVM version that `rustc -vV` names.
set -euo pipefail
cd "$(dirname "$0")/.."

feature=${1-} profile=${PROFILE:-dist} target=${CARGO_TARGET_DIR:-target}
host=$(rustc -vV | sed -n 's/^host: //p')
tools=$(rustc --print sysroot)/lib/rustlib/$host/bin
# Linked statically, it runs on any Linux, and has nothing to load or relocate at its start.
linking=()
[[ $host != *-linux-* ]] || linking=(-Ctarget-feature=+crt-static -Crelocation-model=static)

build() {
  cargo rustc --locked --profile "$profile" -p gc-cli --bin gc --features "$feature" "$@" \
    -- ${linking[@]+"${linking[@]}"}
}

# Builds gc once to count what runs, and then again by those counts.
build_by_counts() {
  local profdata=${LLVM_PROFDATA:-$tools/llvm-profdata}
  command -v "$profdata" >/dev/null ||
    { echo "there is no $profdata; run \`rustup component add llvm-tools\`, or set LLVM_PROFDATA" >&2 && exit 1; }
  mkdir -p "$target/counts"
  local built=$target/$host/$profile/gc counts group
  counts=$(cd "$target/counts" && pwd)/gc$feature
  # With a target named, these flags spare the macros and the build scripts.
  CARGO_ENCODED_RUSTFLAGS=-Cprofile-generate build --target "$host"
  if [[ ! -f $counts.profdata || $(find "$built" contrib/train.sh examples -newer "$counts.profdata") ]]; then
    rm -rf "$counts"
    contrib/train.sh "$built" "$counts"
    for group in "$counts"/*.profraw; do "$profdata" show --covered "$group"; done | sed 's/.*;//' >"$counts.order"
    "$profdata" merge -o "$counts.profdata" "$counts"
  fi
  # The kernel maps a program in large pieces, so a controller is smaller if the functions that it runs
  # lie together. lld can put them in order. Rust links with it on this target, if it has its own.
  if [[ $host == x86_64-unknown-linux-gnu && -x $tools/gcc-ld/ld.lld ]]; then
    linking+=("-Clink-arg=-Wl,--symbol-ordering-file=$counts.order,--no-warn-symbol-ordering")
  fi
  CARGO_ENCODED_RUSTFLAGS=-Cprofile-use=$counts.profdata build --target "$host"
  mkdir -p "${gc%/*}"
  rm -f "$gc"
  cp "$built" "$gc"
}

gc=$target/${profile/#dev/debug}/gc
if [[ $profile == dist ]]; then build_by_counts; else build; fi

name=gc-$("$gc" --version | cut -d' ' -f2)-$host${feature:+-$feature}
archives=$target/archives
tree=$archives/$name
rm -rf "$tree"
mkdir -p "$tree"/{bin,share/{bash-completion/completions,zsh/site-functions,fish/vendor_completions.d,gc}}
cp "$gc" "$tree/bin/gc"
strip "$tree/bin/gc"
"$gc" completion bash >"$tree/share/bash-completion/completions/gc"
"$gc" completion zsh >"$tree/share/zsh/site-functions/_gc"
"$gc" completion fish >"$tree/share/fish/vendor_completions.d/gc.fish"
"$gc" man-pages "$tree/share/man/man1"
# Only what is tracked, so that no state of a city that has run gets in.
git ls-files -z LICENSE README.md proofs/README.md docs examples contrib |
  tar --null -T - -cf - | tar -xf - -C "$tree/share/gc"
sed 's|%h/.cargo/bin/gc|%h/.local/bin/gc|' contrib/gc@.service >"$tree/share/gc/contrib/gc@.service"

cd "$archives"
tar -czf "$name.tar.gz" "$name"
rm -r "$name"
shasum -a 256 gc-*.tar.gz >SHA256SUMS
echo "$PWD/$name.tar.gz"
